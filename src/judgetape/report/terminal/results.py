"""Results as terminal tables."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from judgetape.analysis.intervals import FEWEST_COMPARISONS, RESAMPLES
from judgetape.analysis.results import (
    POOLED,
    SIMULATED_WARNING,
    Contrast,
    Estimate,
    Results,
    Validity,
)
from judgetape.core.judgment import RATIONALE_LABELS
from judgetape.core.text import counted
from judgetape.report.terminal.layout import (
    NO_VALUE,
    amount,
    heading,
    paragraph,
    percent,
    table,
    with_interval,
)

_Row = Estimate | Contrast
_Lines = list[Sequence[str] | str]

_EXPLORATORY = "model-labelled, exploratory"


def interval_text(row: _Row) -> str:
    signed = isinstance(row, Contrast) or row.metric == "excess_inconsistency"
    return with_interval(row.value, row.low, row.high, signed)


def judge_name(row: _Row | Validity) -> str:
    return f"{row.judge} (simulated)" if row.simulated else row.judge


def label_name(metric: str) -> str:
    return metric.replace("_", " ")


def grouped(rows: Iterable[tuple[str, Sequence[str]]]) -> _Lines:
    """Table rows under their groups' headings, each group where it first appears."""
    groups: dict[str, _Lines] = {}
    for group, cells in rows:
        groups.setdefault(group, [group]).append(cells)
    return [line for lines in groups.values() for line in lines]


class _Column(NamedTuple):
    header: str
    metric: str
    text: Callable[[_Row], str] = interval_text


def _n(metric: str, header: str = "n") -> _Column:
    return _Column(header, metric, lambda row: amount(row.n))


def _rate(header: str, metric: str) -> _Column:
    return _Column(header, metric, lambda row: percent(row.value))


def _mean(header: str, metric: str, decimals: int = 0) -> _Column:
    return _Column(header, metric, lambda row: amount(row.value, decimals))


_HEADLINE = (_Column("agreement", "agreement"), _Column("inconsistency", "inconsistency"))
_ESTIMATES = (
    _n("agreement"),
    *_HEADLINE,
    _rate("ties", "tie_rate"),
    _rate("first", "first_position_rate"),
)
_CONTRASTS = (
    _n("agreement"),
    _Column("left out", "agreement", lambda row: amount(row.left_out)),
    *_HEADLINE,
)
_REPEATS = (
    _n("repeat_flip_rate"),
    _rate("order\ninconsistency", "inconsistency"),
    _Column("same-order\nflips", "repeat_flip_rate"),
    _Column("excess", "excess_inconsistency"),
)
_COSTS = (
    _mean("calls", "calls", 2),
    _mean("input\ntokens", "input_tokens"),
    _mean("output\ntokens", "output_tokens"),
    _mean("of which\nreasoning", "reasoning_tokens"),
)
_AUDIT = (
    _rate("names a\nwinner", "names_winner"),
    _rate("copied", "copied_share"),
    _rate("length\nto sources", "length_ratio"),
    _rate("leaks", "leak_rate"),
    _rate("agreement\nwith leak", "agreement_with_leak"),
    _rate("without\nleak", "agreement_without_leak"),
)


def results_text(results: Results) -> str:
    """Every table that the results have numbers for, with the notes at the end."""
    estimates, estimates_apart = _split(results.estimate_rows)
    contrasts, contrasts_apart = _split(results.contrast_rows)
    parts = [
        heading(SIMULATED_WARNING) if results.simulated else "",
        paragraph(_introduction(results)),
        _pivot(
            "Agreement with the human label, and order inconsistency (%)", estimates, _ESTIMATES
        ),
        _pivot("Paired contrasts (points)", contrasts, _CONTRASTS),
        _pivot("By data set (%)", estimates_apart, _ESTIMATES),
        _pivot("Paired contrasts by data set (points)", contrasts_apart, _CONTRASTS),
        _pivot("Repeats: order inconsistency beyond sampling noise (%)", estimates, _REPEATS),
        _pivot("Mean cost of a judgment", estimates, _COSTS),
        _pivot("Lock audit (%)", estimates, _AUDIT),
        _rationale(f"Rationale analysis (%; {_EXPLORATORY})", estimates),
        _rationale(f"Rationale contrasts (points; {_EXPLORATORY})", contrasts),
        *_validity(results),
        *map(paragraph, _footnotes(results)),
    ]
    return "\n\n".join(filter(None, parts))


def _split(rows: Sequence[_Row]) -> tuple[list[_Row], list[_Row]]:
    """The pooled rows, and the others if there are several data sets."""
    apart = [row for row in rows if row.dataset != POOLED]
    several = len({row.dataset for row in apart}) > 1
    return [row for row in rows if row.dataset == POOLED], apart if several else []


def _introduction(results: Results) -> str:
    comparisons = len({(row.dataset, row.comparison_id) for row in results.rows})
    datasets = len({row.dataset for row in results.rows})
    return (
        f"{counted(len(results.rows), 'judgment')} of {counted(comparisons, 'comparison')} in "
        f"{counted(datasets, 'data set')}. Brackets hold 95% intervals from {RESAMPLES:,} "
        'resamples of comparisons. "First" is how often the answer shown first won.'
    )


def _group(row: _Row) -> str:
    dataset = "" if row.dataset == POOLED else f", {row.dataset}"
    reference = f", against {row.reference}" if isinstance(row, Contrast) else ""
    return judge_name(row) + dataset + reference


def _pivot(title: str, rows: Sequence[_Row], columns: Sequence[_Column]) -> str:
    """A line for each protocol that has the first column's metric, or any cost."""
    cells: dict[tuple[str, str], dict[str, _Row]] = {}
    for row in rows:
        cells.setdefault((_group(row), row.protocol), {})[row.metric] = row
    needed = {column.metric for column in (columns if columns is _COSTS else columns[:1])}
    cells = {key: found for key, found in cells.items() if needed & found.keys()}
    columns = [one for one in columns if any(one.metric in found for found in cells.values())]
    lines = grouped(
        (group, [protocol, *(_cell(column, found) for column in columns)])
        for (group, protocol), found in cells.items()
    )
    return table(title, ["", *(column.header for column in columns)], lines) if lines else ""


def _cell(column: _Column, found: dict[str, _Row]) -> str:
    return column.text(found[column.metric]) if column.metric in found else NO_VALUE


def _rationale(title: str, rows: Sequence[_Row]) -> str:
    """Two labels to a table, which is what 80 columns hold."""
    tables = []
    for start in range(0, len(RATIONALE_LABELS), 2):
        labels = RATIONALE_LABELS[start : start + 2]
        columns = [_Column(label_name(label).replace(" ", "\n", 1), label) for label in labels]
        tables.append(_pivot("" if start else title, rows, [_n(labels[0]), *columns]))
    return "\n\n".join(filter(None, tables))


def _validity(results: Results) -> list[str]:
    rows = [row for row in results.validity_rows if row.dataset == POOLED]
    invalid = grouped(
        (judge_name(row), cells)
        for row in rows
        for cells in _tally(row.protocol, row.outcomes, row.judgments)
    )
    left_out = grouped(
        (judge_name(row), cells)
        for row in rows
        for cells in _tally(
            row.protocol,
            row.reasons,
            row.comparisons,
            percent(row.agreement_if_wrong),
            percent(row.agreement_if_right),
        )
    )
    counted_as = ", counted as wrong" if results.invalid == "wrong" else ""
    range_header = ["agreement (%)\nif all wrong", "if all\nright"]
    return [
        table(f"Invalid judgments{counted_as}", ["", "judgments", "why"], invalid)
        if invalid
        else "No judgment is invalid.",
        table("Comparisons left out", ["", "comparisons", "why", *range_header], left_out)
        if left_out
        else "",
    ]


def _tally(label: str, counts: dict[str, int], total: int, *more: str) -> Iterator[list[str]]:
    """A line for each reason. The first also has the label, the sum and `more`."""
    for index, (reason, count) in enumerate(counts.items()):
        why = f"{count:,} {reason}"
        if index:
            yield ["", "", why, *[""] * len(more)]
        else:
            yield [label, f"{sum(counts.values()):,} of {total:,}", why, *more]


def _footnotes(results: Results) -> Iterator[str]:
    rows: list[_Row] = [*results.estimate_rows, *results.contrast_rows]
    sizes = {row.n for row in rows if row.metric == "agreement"}
    if 0 in sizes:
        yield f'"{NO_VALUE}" means that no comparison counts, so there is no value.'
    if any(0 < n < FEWEST_COMPARISONS for n in sizes):
        yield f"Below {FEWEST_COMPARISONS} comparisons there is no interval: it would mislead."
    if any(row.metric == "names_winner" for row in rows):
        yield (
            "The lock audit finds a named winner by rules for English wording. They miss about "
            "a third of the ways to name one, so a rate of zero proves nothing."
        )
    yield from (f"Note: {note}" for note in results.notes)
    if results.simulated:
        yield SIMULATED_WARNING
