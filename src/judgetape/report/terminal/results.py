"""Results as terminal tables."""

import textwrap
from collections.abc import Iterator

from judgetape.analysis.intervals import FEWEST_COMPARISONS, RESAMPLES
from judgetape.analysis.results import SIMULATED_WARNING, Results
from judgetape.core.text import counted
from judgetape.report.content import Content
from judgetape.report.tables.numbers import NO_VALUE, ResultRow
from judgetape.report.tables.table import Table
from judgetape.report.terminal.layout import heading, paragraph, table

_NARROWEST_HEADING = 7


def results_text(content: Content, everything: bool = True) -> str:
    """Every table that the results have numbers for, with the notes at the end."""
    results = content.results
    parts = [
        heading(SIMULATED_WARNING) if results.simulated else "",
        paragraph(_introduction(results)),
        *map(table_text, content.tables.values()),
        ""
        if any(row.invalid_judgments for row in results.validity_rows)
        else "No judgment is invalid.",
        *map(paragraph, _footnotes(content)),
    ]
    return "\n\n".join(filter(None, parts))


def table_text(shown: Table) -> str:
    """A chart's headings say enough. Any other table is followed by its caption."""
    rows = [row for row in shown.grid if not isinstance(row, str)]
    widths = (max(map(len, map(str, column))) for column in zip(*rows, strict=True))
    header = [
        textwrap.fill(name, max(width, _NARROWEST_HEADING), break_long_words=False)
        for name, width in zip(shown.header, widths, strict=True)
    ]
    text = table(shown.title, header, shown.grid)
    return text if shown.is_chart else f"{text}\n{paragraph(shown.caption)}"


def _introduction(results: Results) -> str:
    comparisons = len({(row.dataset, row.comparison_id) for row in results.rows})
    datasets = len({row.dataset for row in results.rows})
    return (
        f"{counted(len(results.rows), 'judgment')} of {counted(comparisons, 'comparison')} in "
        f"{counted(datasets, 'data set')}. Brackets hold 95% intervals from {RESAMPLES:,} "
        "resamples of comparisons."
    )


def _footnotes(content: Content) -> Iterator[str]:
    results = content.results
    rows: list[ResultRow] = [*results.estimate_rows, *results.contrast_rows]
    sizes = {row.n for row in rows if row.metric == "agreement"}
    if 0 in sizes:
        yield f'"{NO_VALUE}" means that no comparison counts, so there is no value.'
    if any(0 < n < FEWEST_COMPARISONS for n in sizes):
        yield f"Below {FEWEST_COMPARISONS} comparisons there is no interval: it would mislead."
    yield from (f"Note: {note}" for note in content.notes)
    if results.simulated:
        yield SIMULATED_WARNING
