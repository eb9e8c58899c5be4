"""Results beside the paper's withdrawn figures, as terminal tables."""

from judgetape.analysis.results import POOLED
from judgetape.paper.claims import FigureBesidePaper, JudgedClaim, PaperComparison
from judgetape.paper.withdrawn_figures import REPORTED
from judgetape.report.terminal.layout import amount, paragraph, percent, table
from judgetape.report.terminal.results import grouped, interval_text, judge_name, label_name

_PAPER_JUDGES = [judge.name for judge in REPORTED.values()]
_EXPECTED = {"below": "lower", "above": "higher", "close": "close"}


def paper_text(paper: PaperComparison) -> str:
    if not paper.figures:
        return paragraph(
            "Nothing can be set beside the paper: no protocol here is called "
            f"{', '.join(REPORTED['claude'].agreement)}."
        )
    parts = [
        table(
            f"Beside the paper's figures ({paper.status})",
            ["", "here", *(f"v1\n{name}" for name in _PAPER_JUDGES)],
            grouped(map(_figure, paper.figures)),
        )
    ]
    if paper.claims:
        parts += [
            table(
                f"The paper's claims, in points ({paper.status})",
                ["", "claim", *(f"v1\n{name}" for name in _PAPER_JUDGES), "here", "finding"],
                grouped(map(_claim, paper.claims)),
            ),
            paragraph(
                "A claim is supported or contradicted only by its whole interval, and never by "
                'one that is missing or has no width. "Close" means within '
                f"{100 * paper.margin:g} points."
            ),
        ]
    return "\n\n".join(parts)


def _figure(figure: FigureBesidePaper) -> tuple[str, list[str]]:
    row = figure.measured
    reported = [figure.reported.get(name) for name in _PAPER_JUDGES]
    if row.metric == "output_tokens":
        measure, cells = "output tokens", list(map(amount, [row.value, *reported]))
    else:
        measure, cells = f"{row.metric} (%)", [interval_text(row), *map(percent, reported)]
    return f"{judge_name(row)}: {measure}", [row.protocol, *cells]


def _claim(tested: JudgedClaim) -> tuple[str, list[str]]:
    row = tested.measured
    group = f"{judge_name(row)}: {label_name(row.metric)} against {row.reference}"
    if row.dataset != POOLED:
        group += f", {row.protocol} by data set"
    if row.model_labelled:
        group += " (model-labelled, exploratory)"
    return group, [
        row.protocol if row.dataset == POOLED else row.dataset,
        _EXPECTED[tested.claim.expects],
        *(percent(tested.reported.get(name), signed=True) for name in _PAPER_JUDGES),
        interval_text(row),
        tested.finding,
    ]
