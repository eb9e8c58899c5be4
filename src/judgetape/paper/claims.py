"""The paper's claims, each tested on a set of results."""

import math
from typing import Literal

from msgspec import Struct

from judgetape.analysis.claims import (
    DEFAULT_MARGIN,
    MOST_LEFT_OUT,
    Expectation,
    expecting,
    lost_comparisons,
    status_of,
)
from judgetape.analysis.metrics import AMOUNTS
from judgetape.analysis.result_rows import POOLED, Contrast, Estimate
from judgetape.analysis.results import Results
from judgetape.analysis.summaries import FEWEST_FOR_AMOUNTS
from judgetape.paper.withdrawn_figures import REPORTED, STATUS, ReportedJudge

TOO_SMALL = "too small"
MOSTLY_INVALID = "invalid"

Support = Literal["supported", "contradicted", "undecided"]
_SUPPORT: dict[str, Support] = {"holds": "supported", "fails": "contradicted"}


class PaperClaim(Struct, frozen=True):
    protocol: str
    reference: str
    metric: str
    expects: Expectation
    dataset: str = POOLED


PAPER_CLAIMS = (
    PaperClaim("structured", "standard", "agreement", "close"),
    PaperClaim("evidence-lock", "standard", "agreement", "below"),
    PaperClaim("pointwise-lock", "standard", "agreement", "below"),
    PaperClaim("evidence-lock", "structured", "agreement", "below"),
    PaperClaim("structured", "standard", "inconsistency", "close"),
    PaperClaim("evidence-lock", "standard", "inconsistency", "above"),
    PaperClaim("pointwise-lock", "standard", "inconsistency", "above"),
    PaperClaim("evidence-lock", "structured", "inconsistency", "above"),
    *(
        PaperClaim(lock, "standard", "agreement", "below", dataset)
        for lock in ("evidence-lock", "pointwise-lock")
        for dataset in REPORTED["claude"].lock_effects
    ),
    PaperClaim("evidence-lock", "standard", "output_tokens", "above"),
    PaperClaim("pointwise-lock", "standard", "output_tokens", "above"),
    PaperClaim("evidence-lock", "standard", "recalls_decisive_criterion", "below"),
    PaperClaim("pointwise-lock", "standard", "recalls_decisive_criterion", "below"),
    # Among right verdicts: the plain rate falls with accuracy, whatever the reasons are.
    PaperClaim("evidence-lock", "standard", "wrong_reason_when_right", "above"),
    PaperClaim("pointwise-lock", "standard", "wrong_reason_when_right", "above"),
)


class JudgedClaim(Struct, frozen=True):
    claim: PaperClaim
    measured: Contrast
    finding: Support
    reported: dict[str, float]
    """The difference for each of the paper's judges that has a figure."""
    reason: str = ""
    """Why it is undecided, if that is known: TOO_SMALL or MOSTLY_INVALID."""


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
        _judged(claim, row, results, margin)
        for claim in PAPER_CLAIMS
        for row in by_subject.get(
            (claim.protocol, claim.reference, claim.metric, claim.dataset), []
        )
    ]
    claims.sort(key=lambda tested: tested.measured.judge)
    return PaperComparison(STATUS, margin, figures, claims)


def _judged(claim: PaperClaim, row: Contrast, results: Results, margin: float) -> JudgedClaim:
    names = {key: getattr(row, key) for key in ("judge", "protocol", "reference", "dataset")}
    stated, reported = expecting(claim.expects, margin, **names), _reported_gaps(claim)
    finding = _SUPPORT.get(status_of(stated, row.low, row.high), "undecided")
    lost, judged = lost_comparisons(stated, results.verdicts, results.options)
    # A judge that often fails to answer says little of the paper, however its failures count.
    failing = (
        max(
            results.estimate(row.judge, protocol, "invalid_rate", row.dataset).value or 0
            for protocol in (row.protocol, row.reference)
        )
        if row.n
        else 0
    )
    if max(lost / judged, failing) > MOST_LEFT_OUT and claim.metric not in AMOUNTS:
        return JudgedClaim(claim, row, "undecided", reported, MOSTLY_INVALID)
    # Too small: an interval this wide would have left it open even had the paper been right.
    sizes = [] if claim.expects == "close" else list(map(abs, reported.values()))
    needed = min(sizes, default=math.inf if claim.metric in AMOUNTS else margin)
    if row.low is None or row.high is None:
        is_small = 0 < row.n < FEWEST_FOR_AMOUNTS
    else:
        is_small = (row.high - row.low) / 2 > needed
    reason = TOO_SMALL if finding == "undecided" and is_small else ""
    return JudgedClaim(claim, row, finding, reported, reason)


def _levels(judge: ReportedJudge, metric: str) -> dict[str, float]:
    return getattr(judge, metric, {})


def _reported_levels(row: Estimate) -> dict[str, float]:
    return {
        judge.name: levels[row.protocol.lower()]
        for judge in REPORTED.values()
        if row.protocol.lower() in (levels := _levels(judge, row.metric))
    }


def _reported_gaps(claim: PaperClaim) -> dict[str, float]:
    if claim.dataset != POOLED:
        if claim.protocol != "evidence-lock":
            return {}
        return {judge.name: judge.lock_effects[claim.dataset] for judge in REPORTED.values()}
    return {
        judge.name: round(levels[claim.protocol] - levels[claim.reference], 3)
        for judge in REPORTED.values()
        if claim.protocol in (levels := _levels(judge, claim.metric))
    }
