"""A report's tables, before they take the form of HTML, Markdown, LaTeX or CSV."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from msgspec.structs import asdict

from judgetape.analysis import metrics
from judgetape.analysis.results import POOLED, Results
from judgetape.paper.claims import PaperComparison
from judgetape.paper.withdrawn_figures import REPORTED
from judgetape.report.charts import Chart, Row, marks_of
from judgetape.report.terminal.layout import NO_VALUE, amount, one_line, percent
from judgetape.report.terminal.results import grouped, interval_text, judge_name, label_name


@dataclass(frozen=True)
class Sheet:
    name: str
    title: str
    caption: str
    header: Sequence[str]
    lines: Sequence[Sequence[str] | str]
    """A line that is a string heads a group."""
    records: Sequence[dict[str, object]]
    """The same numbers, unrounded and as fractions."""
    marks: Sequence[str]


def sheets_of(
    results: Results, charts: dict[str, Chart], paper: PaperComparison | None
) -> dict[str, Sheet]:
    sheets = [
        *map(_chart_sheet, charts.values()),
        *_invalid(results),
        *(_beside_paper(results, paper) if paper else ()),
    ]
    return {sheet.name: sheet for sheet in sheets}


def _cell(row: Row | None) -> str:
    if row is None:
        return NO_VALUE
    if row.metric in metrics.COSTS:
        return amount(row.value, 2 if row.metric == "calls" else 0)
    return percent(row.value) if row.metric in metrics.AUDIT else interval_text(row)


def _chart_sheet(chart: Chart) -> Sheet:
    placed = [(group, line) for group, own in chart.groups.items() for line in own]
    if chart.rows[0].model_labelled:
        # Six intervals side by side would fit no page.
        header = ["", "n", "Points" if chart.is_contrast else "%"]
        lines = grouped(
            (f"{group}: {label_name(metric)}", [line.label, amount(row.n), _cell(row)])
            for group, line in placed
            for metric, row in line.cells.items()
        )
    else:
        header = ["", "n", *map(chart.heading, chart.metrics)]
        lines = grouped(
            (
                group,
                [
                    line.label,
                    amount(next(iter(line.cells.values())).n),
                    *(_cell(line.cells.get(metric)) for metric in chart.metrics),
                ],
            )
            for group, line in placed
        )
    records = list(map(asdict, chart.rows))
    return Sheet(chart.name, chart.title, chart.caption, header, lines, records, chart.marks)


def tally(counts: dict[str, int]) -> str:
    return ", ".join(f"{count:,} {reason}" for reason, count in counts.items())


def _invalid(results: Results) -> Iterator[Sheet]:
    pooled = (row for row in results.validity_rows if row.dataset == POOLED)
    rows = [row for row in pooled if row.invalid_judgments or row.left_out]
    if not rows:
        return
    rule = "counts as wrong" if results.invalid == "wrong" else "leaves its comparison out"
    yield Sheet(
        "invalid",
        "Invalid judgments and comparisons left out",
        f"An invalid judgment {rule}. The range is what agreement would be, had the comparisons "
        "left out all been wrong, or all right.",
        ["", "Judgments", "Invalid", "Comparisons", "Left out", "Agreement range (%)"],
        grouped(
            (
                one_line(judge_name(row)),
                [
                    one_line(row.protocol),
                    amount(row.judgments),
                    tally(row.outcomes) or "0",
                    amount(row.comparisons),
                    tally(row.reasons) or "0",
                    f"{percent(row.agreement_if_wrong)} to {percent(row.agreement_if_right)}",
                ],
            )
            for row in rows
        ),
        [
            asdict(row) | {"outcomes": tally(row.outcomes), "reasons": tally(row.reasons)}
            for row in rows
        ],
        marks_of(results, any(row.simulated for row in rows)),
    )


def _beside_paper(results: Results, paper: PaperComparison) -> Iterator[Sheet]:
    judges = {f"v1 {judge.name}": judge.name for judge in REPORTED.values()}

    def sheet(
        name: str,
        title: str,
        caption: str,
        found: list[tuple[Row, dict[str, float], dict[str, str]]],
    ) -> Sheet:
        lines, records = [], []
        for row, reported, words in found:
            then = {column: reported.get(judge) for column, judge in judges.items()}
            reference = getattr(row, "reference", "")
            group = f"{judge_name(row)}: {label_name(row.metric)}"
            group += f" against {reference}" if reference else ""
            label = row.protocol + ("" if row.dataset == POOLED else f", {row.dataset}")
            figures = [
                amount(value) if row.metric in metrics.COSTS else percent(value, bool(reference))
                for value in then.values()
            ]
            lines.append(
                (one_line(group), [one_line(label), *figures, _cell(row), *words.values()])
            )
            records.append(asdict(row) | then | words)
        rows = [row for row, _, _ in found]
        marks = marks_of(
            results, any(row.simulated for row in rows), any(row.model_labelled for row in rows)
        )
        header = ["", *judges, "Here", *map(str.capitalize, found[0][2])]
        marks.append(f"The paper's figures were {paper.status}.")
        return Sheet(
            name, f"{title} ({paper.status})", caption, header, grouped(lines), records, marks
        )

    if paper.claims:
        yield sheet(
            "paper-claims",
            "The paper's claims",
            "Differences in points, each claimed to be below, above or close to zero. Only a whole "
            f"interval decides a claim. Close means within {100 * paper.margin:g} points.",
            [
                (one.measured, one.reported, {"claim": one.claim.expects, "finding": one.finding})
                for one in paper.claims
            ],
        )
    if paper.figures:
        yield sheet(
            "paper-figures",
            "Beside the paper's figures",
            "Rates in percent, and mean tokens for a judgment.",
            [(one.measured, one.reported, {}) for one in paper.figures],
        )
