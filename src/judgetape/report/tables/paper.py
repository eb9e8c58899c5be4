"""Results beside the paper's withdrawn figures."""

from collections.abc import Iterator

from msgspec.structs import asdict

from judgetape.analysis.result_rows import POOLED, Contrast
from judgetape.analysis.results import Results
from judgetape.core.text import one_line
from judgetape.paper.claims import MOSTLY_INVALID, TOO_SMALL, JudgedClaim, PaperComparison
from judgetape.paper.withdrawn_figures import REPORTED
from judgetape.report.tables.marks import marks_of
from judgetape.report.tables.numbers import Number, ResultRow, number_of
from judgetape.report.tables.rates import EXPLORATORY
from judgetape.report.tables.table import Column, Line, Table, judge_name, label_name

NOTHING_TO_COMPARE = (
    "Nothing can be set beside the paper: no protocol here is called "
    f"{', '.join(REPORTED['claude'].agreement)}."
)

_JUDGES = {f"v1 {judge.name}": judge.name for judge in REPORTED.values()}

_REASONS = {
    TOO_SMALL: ' "Too small" means that the study is too small to decide the claim: an effect '
    "of the paper's size would have left it open too.",
    MOSTLY_INVALID: ' "Invalid" means that too many comparisons lack valid verdicts.',
}

_Found = list[tuple[ResultRow, dict[str, float], dict[str, str]]]
"""Each of our rows, with the paper's figures by judge, and further words by column."""


def paper_tables(results: Results, paper: PaperComparison) -> Iterator[Table]:
    def table(name: str, title: str, caption: str, found: _Found) -> Table:
        lines, records = [], []
        for row, reported, words in found:
            here = number_of(row)
            then = {column: reported.get(judge) for column, judge in _JUDGES.items()}
            figures = [
                Number(figure, signed=here.signed, decimals=here.decimals)
                for figure in then.values()
            ]
            group = f"{judge_name(row)}: {label_name(row.metric)}"
            group += f" against {row.reference}" if isinstance(row, Contrast) else ""
            group += f" ({EXPLORATORY})" if row.model_labelled else ""
            label = row.protocol + ("" if row.dataset == POOLED else f", {row.dataset}")
            lines.append(Line(one_line(group), one_line(label), [*figures, here, *words.values()]))
            records.append(asdict(row) | then | words)
        rows = [row for row, _, _ in found]
        marks = marks_of(
            results, any(row.simulated for row in rows), any(row.model_labelled for row in rows)
        )
        marks.append(f"The paper's figures were {paper.status}.")
        columns = list(map(Column, [*_JUDGES, "Here", *map(str.capitalize, found[0][2])]))
        title += f" ({paper.status})"
        return Table(name, title, caption, columns, lines, records, marks, reach="screen")

    if paper.claims:
        reasons = {one.reason for one in paper.claims}
        yield table(
            "paper-claims",
            "The paper's claims",
            "Differences in points or tokens, each claimed to be below, above or close to zero. "
            "Only a whole interval decides a claim, and never one that is missing or has no "
            "width. Close means "
            f"within {100 * paper.margin:g} points."
            + "".join(text for reason, text in _REASONS.items() if reason in reasons),
            [
                (one.measured, one.reported, {"claim": one.claim.expects, "finding": _finding(one)})
                for one in paper.claims
            ],
        )
    if paper.figures:
        yield table(
            "paper-figures",
            "Beside the paper's figures",
            "Rates in percent, and mean tokens for a judgment.",
            [(one.measured, one.reported, {}) for one in paper.figures],
        )


def _finding(tested: JudgedClaim) -> str:
    return f"{tested.finding}: {tested.reason}" if tested.reason else tested.finding
