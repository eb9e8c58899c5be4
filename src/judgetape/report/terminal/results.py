"""Results in a terminal: the findings and the main table, and the rest on request."""

import textwrap
from collections.abc import Iterator
from dataclasses import replace

from judgetape.analysis.intervals import FEWEST_COMPARISONS
from judgetape.analysis.results import POOLED, SIMULATED_WARNING, Results
from judgetape.core.text import counted, one_line
from judgetape.report.content import Content
from judgetape.report.findings import SUGGESTIVE, Finding, findings_of
from judgetape.report.tables.marks import method_note
from judgetape.report.tables.numbers import NO_VALUE, Number
from judgetape.report.tables.rates import AUDIT_CAVEAT
from judgetape.report.tables.table import Table
from judgetape.report.terminal.layout import heading, paragraph, table

_NARROWEST_HEADING = 7
_FINDING_LINES = 12
_TABLE_LINES = 20


def results_text(content: Content, everything: bool = False) -> str:
    """One screen, with any slices or claims that were asked for. Or else `everything`."""
    results = content.results
    findings = [finding for finding in findings_of(results) if finding.kind != "level"]
    asked = ("paper-", "slices-") if results.options.by else ("paper-",)
    tables = [it for name, it in content.tables.items() if everything or name.startswith(asked)]
    main = None if everything else content.tables.get("agreement")
    opening = [heading(SIMULATED_WARNING)] * results.simulated + [paragraph(_introduction(results))]
    parts = [
        "\n".join(opening),
        _all_findings(findings) if everything else _first_findings(findings),
        _first_lines(main) if main else "",
        *map(table_text, tables),
        "\n".join(map(paragraph, _footnotes(content, everything))),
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


def _first_lines(shown: Table) -> str:
    """Every judge before any judge's further protocols."""
    groups = list(shown.groups.values())
    fits = len(shown.lines) + len(groups) <= _TABLE_LINES
    depth = None if fits else max(_TABLE_LINES // len(groups) - 1, 1)
    kept = [line for lines in groups[: _TABLE_LINES // 2] for line in lines[:depth]]
    more = len(shown.lines) - len(kept)
    text = table_text(replace(shown, lines=kept))
    return text + (f"\n  and {counted(more, 'more line')}" if more else "")


def _headline(finding: Finding) -> str:
    return paragraph(("Suggestive: " if finding.kind == "suggestive" else "") + finding.headline)


def _details(finding: Finding, only_clear: bool = False) -> list[str]:
    return [
        line
        for judge, sentences in finding.details.items()
        for sentence in sentences
        if sentence.is_clear or not only_clear
        for line in paragraph(f"{judge}: {sentence.text}", indent=2).splitlines()
    ]


def _all_findings(findings: list[Finding]) -> str:
    lines = [line for finding in findings for line in (_headline(finding), *_details(finding))]
    if any(finding.kind == "suggestive" for finding in findings):
        lines.append(paragraph(f"On the suggestive results: {SUGGESTIVE}"))
    return "\n".join([heading("Findings"), *lines]) if lines else ""


def _first_findings(findings: list[Finding]) -> str:
    """The headlines that fit, and then the figures behind the first ones, while there is room."""
    blocks: list[list[str]] = []
    room = _FINDING_LINES
    for finding in findings:
        if len(lines := _headline(finding).splitlines()) > room and blocks:
            break
        blocks.append(lines)
        room -= len(lines)
    for finding, block in zip(findings, blocks, strict=False):
        if len(lines := _details(finding, finding.kind == "finding")) > room:
            break
        block += lines
        room -= len(lines)
    if more := len(findings) - len(blocks):
        blocks.append([f"  and {more:,} more"])
    lines = [line for block in blocks for line in block]
    return "\n".join([heading("Findings"), *lines]) if lines else ""


def _introduction(results: Results) -> str:
    clusters = {(row.dataset, row.comparison_id): row.cluster for row in results.rows}
    datasets = len({dataset for dataset, _ in clusters})
    count = len({cluster or name for name, cluster in clusters.items()})
    grouped = f" ({counted(count, 'cluster')})" if count < len(clusters) else ""
    return (
        f"{counted(len(results.rows), 'judgment')} of {counted(len(clusters), 'comparison')}"
        f"{grouped} in {counted(datasets, 'data set')}. Brackets hold 95% "
        f"{results.options.intervals} intervals."
    )


def _validity(results: Results) -> str:
    cells = [row for row in results.validity_rows if row.dataset == POOLED]
    if not (invalid := sum(row.invalid_judgments for row in cells)):
        return "No judgment is invalid."
    worst = max(cells, key=lambda row: row.left_out / row.comparisons)
    said = (
        f"{invalid:,} of {len(results.rows):,} judgments {'are' if invalid > 1 else 'is'} invalid"
    )
    if results.invalid == "wrong":
        return f"{said}, and an invalid verdict counts as wrong."
    return one_line(
        f"{said}. Up to {worst.left_out:,} of {worst.comparisons:,} comparisons are left out, "
        f"for {worst.judge} under {worst.protocol}."
    )


def _footnotes(content: Content, everything: bool) -> Iterator[str]:
    results, main = content.results, content.tables.get("agreement")
    entries = [entry for line in (main.lines if main else ()) for entry in line.entries]
    sizes = {entry.n for entry in entries if isinstance(entry, Number) and entry.n is not None}
    yield _validity(results)
    if 0 in sizes:
        yield f'"{NO_VALUE}" means that no comparison counts, so there is no value.'
    if everything:
        yield method_note(results)
        yield from [AUDIT_CAVEAT] * ("audit" in content.tables)
    elif results.options.intervals == "bootstrap" and any(
        0 < n < FEWEST_COMPARISONS for n in sizes
    ):
        yield f"Below {FEWEST_COMPARISONS} comparisons there is no bootstrap interval."
    yield from (f"Note: {note}" for note in content.notes)
    if not everything:
        yield "For every finding and table, run `judgetape replay` or `analyze` with --all."
    if results.simulated and everything:
        yield SIMULATED_WARNING
