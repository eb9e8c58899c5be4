"""The paper's claims, each tested on a set of results."""

from msgspec import Struct

from judgetape.analysis.claims import DEFAULT_MARGIN, Expectation, Finding, evaluate_claim
from judgetape.analysis.results import POOLED, Contrast, Estimate, Results
from judgetape.paper.withdrawn_figures import REPORTED, STATUS, ReportedJudge


class Claim(Struct, frozen=True):
    protocol: str
    reference: str
    metric: str
    expects: Expectation
    dataset: str = POOLED


PAPER_CLAIMS = (
    Claim("structured", "standard", "agreement", "close"),
    Claim("evidence-lock", "standard", "agreement", "below"),
    Claim("pointwise-lock", "standard", "agreement", "below"),
    Claim("evidence-lock", "structured", "agreement", "below"),
    Claim("structured", "standard", "inconsistency", "close"),
    Claim("evidence-lock", "standard", "inconsistency", "above"),
    Claim("pointwise-lock", "standard", "inconsistency", "above"),
    Claim("evidence-lock", "structured", "inconsistency", "above"),
    *(
        Claim("evidence-lock", "standard", "agreement", "below", dataset)
        for dataset in REPORTED["claude"].lock_effects
    ),
    Claim("evidence-lock", "standard", "recalls_decisive_criterion", "below"),
    Claim("pointwise-lock", "standard", "recalls_decisive_criterion", "below"),
    Claim("evidence-lock", "standard", "right_for_wrong_reason", "above"),
    Claim("pointwise-lock", "standard", "right_for_wrong_reason", "above"),
)


class JudgedClaim(Struct, frozen=True):
    claim: Claim
    measured: Contrast
    finding: Finding
    reported: dict[str, float]
    """The difference for each of the paper's judges that has a figure."""


class FigureBesidePaper(Struct, frozen=True):
    measured: Estimate
    reported: dict[str, float]


class PaperComparison(Struct, frozen=True):
    status: str
    margin: float
    figures: list[FigureBesidePaper]
    claims: list[JudgedClaim]


def compare_with_paper(results: Results, margin: float = DEFAULT_MARGIN) -> PaperComparison:
    """Set every judge beside both of the paper's, on whichever protocols the results share."""
    figures = [
        FigureBesidePaper(row, reported)
        for row in results.estimate_rows
        if row.dataset == POOLED and (reported := _reported_levels(row))
    ]
    by_subject: dict[tuple[str, ...], list[Contrast]] = {}
    for row in results.contrast_rows:
        subject = (row.protocol, row.reference, row.metric, row.dataset)
        by_subject.setdefault(tuple(map(str.lower, subject)), []).append(row)
    claims = [
        JudgedClaim(claim, row, evaluate_claim(row, claim.expects, margin), _reported_gaps(claim))
        for claim in PAPER_CLAIMS
        for row in by_subject.get(
            (claim.protocol, claim.reference, claim.metric, claim.dataset), []
        )
    ]
    claims.sort(key=lambda tested: tested.measured.judge)
    return PaperComparison(STATUS, margin, figures, claims)


def _levels(judge: ReportedJudge, metric: str) -> dict[str, float]:
    return getattr(judge, metric, {})


def _reported_levels(row: Estimate) -> dict[str, float]:
    return {
        judge.name: levels[row.protocol.lower()]
        for judge in REPORTED.values()
        if row.protocol.lower() in (levels := _levels(judge, row.metric))
    }


def _reported_gaps(claim: Claim) -> dict[str, float]:
    if claim.dataset != POOLED:
        return {judge.name: judge.lock_effects[claim.dataset] for judge in REPORTED.values()}
    return {
        judge.name: round(levels[claim.protocol] - levels[claim.reference], 3)
        for judge in REPORTED.values()
        if claim.protocol in (levels := _levels(judge, claim.metric))
    }
