"""The table of invalid judgments, and of the comparisons that they leave out."""

from collections.abc import Iterator, Mapping

from msgspec.structs import asdict

from judgetape.analysis.result_rows import POOLED, Validity
from judgetape.analysis.results import Results
from judgetape.core.text import one_line
from judgetape.report.tables.marks import marks_of
from judgetape.report.tables.numbers import Number, Value, whole
from judgetape.report.tables.rows import pooled, rows_table
from judgetape.report.tables.table import Column, Line, Table, judge_name

_HEADINGS = (
    "Invalid judgments",
    "Comparisons left out",
    "Agreement if all wrong (%)",
    "If all right (%)",
)


def by_reason(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{count:,} {reason}" for reason, count in counts.items())


def validity_tables(results: Results) -> Iterator[Table]:
    cells = (row for row in results.validity_rows if row.dataset == POOLED)
    if not (rows := [row for row in cells if row.invalid_judgments or row.left_out]):
        return
    rule = "counts as wrong" if results.invalid == "wrong" else "leaves its comparison out"
    is_partial = any(row.left_out for row in rows)
    headings = _HEADINGS if is_partial else _HEADINGS[:1]
    bounds = (
        " The last columns give what agreement would be, had the comparisons left out all been "
        "wrong, or all right."
    )
    yield Table(
        "invalid",
        "Invalid judgments" + " and comparisons left out" * is_partial,
        f"An invalid judgment {rule}.{bounds * is_partial}",
        list(map(Column, headings)),
        [
            line._replace(entries=line.entries[: len(headings)])
            for row in rows
            for line in _lines(row)
        ],
        [
            asdict(row) | {"outcomes": by_reason(row.outcomes), "reasons": by_reason(row.reasons)}
            for row in rows
        ],
        marks_of(results, any(row.simulated for row in rows)),
        short="Invalid",
    )
    yield from rows_table(
        results,
        "invalid-contrasts",
        "Paired contrasts of the invalid rate",
        "The share of judgments that have no verdict: each protocol or judge minus its reference.",
        ("invalid_rate",),
        pooled([*results.contrast_rows, *results.judge_contrast_rows]),
        is_chart=False,
        under="invalid",
        short="Paired contrasts",
    )


def _lines(row: Validity) -> Iterator[Line]:
    """The totals, and then a line for each reason."""
    totals: list[Value] = [
        f"{row.invalid_judgments:,} of {row.judgments:,}",
        f"{row.left_out:,} of {row.comparisons:,}",
        Number(row.agreement_if_wrong),
        Number(row.agreement_if_right),
    ]
    yield Line(judge_name(row), one_line(row.protocol), totals)
    for reason in row.reasons | row.outcomes:
        counts = (whole(tally.get(reason, 0)) for tally in (row.outcomes, row.reasons))
        yield Line(judge_name(row), f"of which {reason}", [*counts, "", ""])
