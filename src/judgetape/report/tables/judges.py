"""Judges side by side: their ranking, and what their agreement costs."""

import math
from collections.abc import Iterator

from msgspec.structs import asdict

from judgetape.analysis.contrasts import in_order, line_ups
from judgetape.analysis.results import Results
from judgetape.core.text import listed, one_line
from judgetape.report.tables.marks import marks_of
from judgetape.report.tables.numbers import ResultRow, Value, number_of, whole
from judgetape.report.tables.rows import column_of, pooled
from judgetape.report.tables.table import Column, Line, Table, judge_name

_ByCell = dict[tuple[str, str], ResultRow]


def _levels(results: Results, metric: str) -> _ByCell:
    rows = pooled(row for row in results.estimate_rows if row.metric == metric)
    return {(row.judge, row.protocol): row for row in rows if row.value is not None}


def ranking_tables(results: Results) -> Iterator[Table]:
    """Under each protocol, the judges by their agreement."""
    levels, reference = _levels(results, "agreement"), results.options.reference_judge
    paired = pooled(row for row in results.judge_contrast_rows if row.metric == "agreement")
    gaps = {(row.judge, row.protocol): row for row in paired}
    lines, records = [], []
    for name, protocols in (line_ups(levels) if levels else {}).items():
        if len(protocols) < 2:
            continue
        ranked = sorted(
            map(levels.__getitem__, protocols.items()), key=lambda level: -(level.value or 0)
        )
        for row in ranked:
            gap = number_of(gaps.get((row.judge, row.protocol)))
            entries: list[Value] = [whole(row.n), number_of(row), gap]
            if row.judge == reference:
                entries[-1] = "reference"
            lines.append(
                Line(
                    one_line(f"Under {listed(in_order(protocols.values()))}"),
                    judge_name(row),
                    entries,
                    row.protocol,
                )
            )
            ends = {"difference": gap.value, "difference_low": gap.low, "difference_high": gap.high}
            records.append({"line_up": name, **asdict(row), "reference_judge": reference, **ends})
    if lines:
        yield Table(
            "ranking",
            "Judges, ranked by agreement",
            f"The difference is from {one_line(reference or '')}, on the comparisons that both "
            "judged. Go by it, and not by the order: neighbours may differ by chance alone.",
            [Column("n"), column_of("agreement"), Column("Difference (points)", "difference", 0)],
            lines,
            records,
            marks_of(results, any(row.simulated for row in levels.values())),
            is_chart=True,
            short="Ranking",
        )


def agreement_cost_tables(results: Results) -> Iterator[Table]:
    """Against dollars if every judge has a price, and against output tokens."""
    levels, dollars = _levels(results, "agreement"), _levels(results, "cost")
    if all(cell in dollars and dollars[cell].value for cell in levels):
        yield from _against(results, levels, "cost", "agreement-cost", "dollars")
    yield from _against(results, levels, "output_tokens", "tokens", "tokens")


def _against(
    results: Results, levels: _ByCell, metric: str, name: str, unit: str
) -> Iterator[Table]:
    costs = _levels(results, metric)
    if len(cells := [cell for cell in levels if cell in costs]) < 2:
        return
    frontier, best = set(), -math.inf
    by_cost = sorted(cells, key=lambda cell: (costs[cell].value or 0, -(levels[cell].value or 0)))
    for cell in by_cost:
        if (value := levels[cell].value or 0) > best:
            frontier.add(cell)
            best = value
    lines, records = [], []
    for cell in cells:
        row, is_best = levels[cell], cell in frontier
        entries: list[Value] = [number_of(costs[cell]), number_of(row), "yes" if is_best else ""]
        lines.append(Line(judge_name(row), one_line(row.protocol), entries, row.protocol))
        records.append(asdict(row) | {metric: costs[cell].value, "on_frontier": is_best})
    yield Table(
        name,
        f"Agreement against cost in {unit}",
        "The cost is the mean for one judgment. A judge and protocol is on the frontier if nothing "
        "cheaper agreed as often in this study.",
        [column_of(metric), column_of("agreement"), Column("On the frontier")],
        lines,
        records,
        marks_of(results, any(levels[cell].simulated for cell in cells)),
        plot=(0, 1),
        short=f"Value for {unit}",
    )
