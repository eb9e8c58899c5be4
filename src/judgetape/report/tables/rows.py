"""A table from estimates or contrasts: a line for each subject, and a column for each metric."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from msgspec.structs import asdict

from judgetape.analysis.contrasts import in_order
from judgetape.analysis.metrics import METRICS
from judgetape.analysis.result_rows import (
    POOLED,
    Contrast,
    JudgeContrast,
    SameVerdict,
    Slice,
    SliceContrast,
)
from judgetape.analysis.results import Results
from judgetape.core.text import one_line
from judgetape.report.tables.marks import marks_of
from judgetape.report.tables.numbers import Number, ResultRow, Value, number_of, whole
from judgetape.report.tables.table import Column, Line, Table, judge_name

Place = Callable[[Any], tuple[str, str]]
"""Gives a row its group and its label."""


def against(row: ResultRow) -> str:
    if isinstance(row, JudgeContrast | SameVerdict):
        other = "" if row.reference == row.protocol else f" under {row.reference}"
        return f" against {row.reference_judge}{other}"
    return f" against {row.reference}" if isinstance(row, Contrast) else ""


def by_protocol(row: ResultRow) -> tuple[str, str]:
    return judge_name(row) + (against(row) and f",{against(row)}"), row.protocol


def by_part(row: ResultRow) -> tuple[str, str]:
    label = "pooled" if row.dataset == POOLED else row.dataset
    subject = f"{judge_name(row)}: {row.protocol}{against(row)}"
    return subject, row.group if isinstance(row, Slice) else label


def side_by_side(rows: Sequence[Slice] | Sequence[SliceContrast]) -> tuple[list[ResultRow], Place]:
    """The rows, and their places: a group for each slice, with a protocol's judges together."""
    protocols = in_order(row.protocol for row in rows)

    def place(row: Slice | SliceContrast) -> tuple[str, str]:
        under = f", {row.protocol}" * (len(protocols) > 1)
        return row.group + (against(row) and f",{against(row)}"), judge_name(row) + under

    groups = {name: at for at, name in enumerate(dict.fromkeys(row.group for row in rows))}
    return sorted(rows, key=lambda row: (groups[row.group], protocols.index(row.protocol))), place


def pooled(rows: Iterable[ResultRow]) -> list[ResultRow]:
    return [row for row in rows if row.dataset == POOLED]


def column_of(name: str, is_contrast: bool = False) -> Column:
    metric = METRICS[name]
    is_difference = is_contrast or metric.unit.is_signed
    unit = "" if metric.unit.decimals is not None else " (points)" if is_difference else " (%)"
    neutral = 0.0 if is_difference else metric.neutral and 100 * metric.neutral
    return Column(metric.title + unit, name, neutral)


def rows_table(
    results: Results,
    name: str,
    title: str,
    caption: str,
    wanted: Sequence[str],
    among: Iterable[ResultRow],
    place: Place = by_protocol,
    *,
    is_chart: bool = True,
    cautions: Sequence[str] = (),
    keeps_empty: bool = False,
    **looks: Any,
) -> Iterator[Table]:
    """The table, unless no `wanted` metric has a value. `looks` are further fields of it."""
    rows = [row for row in among if row.metric in wanted]
    valued = {row.metric for row in rows if row.value is not None}
    if not valued and not (keeps_empty and rows):
        return
    present = [metric for metric in wanted if metric in valued or not valued]
    is_contrast, is_labelled = isinstance(rows[0], Contrast), rows[0].model_labelled
    # Keyed by data set too, since one may be called "pooled".
    placed: dict[tuple[str, ...], dict[str, ResultRow]] = defaultdict(dict)
    for row in rows:
        if row.metric in present:
            placed[*place(row), row.protocol, row.dataset][row.metric] = row
    if is_labelled:
        looks["stacked_under"] = "Points" if is_contrast else "%"
    counted = _needing_n(present, list(placed.values()))
    shows_left_out = is_contrast and any(
        by_metric[present[0]].left_out for by_metric in placed.values() if present[0] in by_metric
    )
    columns: list[Column] = []
    for metric in present:
        columns += [Column("n")] * (metric in counted)
        columns += [Column("Left out")] * (shows_left_out and metric == present[0])
        columns.append(column_of(metric, is_contrast))
    lines = []
    for (group, label, protocol, dataset), of_line in placed.items():
        entries: list[Value] = []
        for metric in present:
            row = of_line.get(metric) or next(iter(of_line.values()))
            entries += [whole(row.n)] * (metric in counted)
            entries += [whole(row.left_out)] * (shows_left_out and metric == present[0])
            entries.append(_entry(of_line.get(metric)))
        lines.append(Line(one_line(group), one_line(label), entries, protocol, dataset != POOLED))
    marks = [*marks_of(results, any(row.simulated for row in rows), is_labelled), *cautions]
    records = list(map(asdict, rows))
    yield Table(
        name, title, caption, columns, lines, records, marks, is_chart, cautions=cautions, **looks
    )


def _needing_n(present: Sequence[str], lines: Sequence[dict[str, ResultRow]]) -> list[str]:
    """The metrics that get a column of n: no number stands beside an n that is not its own."""
    needing = [present[0]]
    for metric in present[1:]:
        pairs = ((by_metric.get(needing[-1]), by_metric.get(metric)) for by_metric in lines)
        if any(one and other and other.n not in (0, one.n) for one, other in pairs):
            needing.append(metric)
    return needing


def _entry(row: ResultRow | None) -> Number:
    # These intervals would fit no page beside the others. They are in the table's records.
    is_bare = row is not None and row.metric in ("names_winner", "leak_rate", "valid_agreement")
    return replace(number_of(row), low=None, high=None) if is_bare else number_of(row)
