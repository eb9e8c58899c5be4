"""Blocks in a terminal: one screen of them, or all."""

import textwrap
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import accumulate

from judgetape.analysis.results import SIMULATED_WARNING
from judgetape.core.text import counted, one_line, printable
from judgetape.report.blocks import Block, Facts, Paragraph, Section, Verbatim, reaches
from judgetape.report.content import Content
from judgetape.report.outline import outline
from judgetape.report.sections.basis import introduction
from judgetape.report.tables.table import Reach, Table
from judgetape.report.terminal.layout import heading, paragraph, table

_NARROWEST_HEADING = 7
_SECTION_LINES = 16
_TABLE_LINES = 20


def results_text(content: Content, everything: bool = False) -> str:
    """One screen, with any slices or claims that were asked for. Or else `everything`."""
    opening = [paragraph(introduction(content.results))]
    ending = []
    if content.results.simulated:
        opening.insert(0, heading(SIMULATED_WARNING))
        ending += [SIMULATED_WARNING] * everything
    if not everything:
        ending.append(
            "For every finding and table, run `judgetape replay` or `analyze` with --all."
        )
    body = blocks_text(outline(content), everything)
    return "\n".join([*opening, "", body, *map(paragraph, ending)])


def blocks_text(blocks: Iterable[Block], everything: bool) -> str:
    extent: Reach = "all" if everything else "screen"
    parts: list[str] = []
    footnotes: list[str] = []
    for block in blocks:
        if not reaches(block, extent):
            continue
        if isinstance(block, Section) and block.is_aside:
            footnotes += _lines(block, extent, is_titled=False)
        elif isinstance(block, Table) and block.reach == "glance" and not everything:
            parts.append(_first_lines(block))
        elif isinstance(block, Section) and block.reach == "glance" and not everything:
            parts.append(_first_parts(block))
        else:
            parts.append("\n".join(_lines(block, extent)).strip("\n"))
    return "\n\n".join(filter(None, [*parts, "\n".join(footnotes)]))


def _lines(block: Block, extent: Reach, is_titled: bool = True, depth: int = 0) -> Iterator[str]:
    """A figure gives none."""
    match block:
        case Paragraph():
            yield paragraph(block.parts)
        case Verbatim():
            yield f"\n{printable(block.text)}"
        case Facts():
            for name, statements in block.about.items():
                yield from (paragraph([f"{name}: ", *said.parts], 2) for said in statements)
        case Table():
            yield f"\n{_table_text(block)}\n"
        case Section():
            inner = [part for part in block.blocks if reaches(part, extent, "glance")]
            lines = [line for part in inner for line in _lines(part, extent, is_titled, depth + 1)]
            if block.title and is_titled and not block.is_folded and (lines or depth):
                yield (paragraph if depth else heading)(one_line(block.title))
            yield from lines


def _table_text(shown: Table) -> str:
    """A chart's headings say enough. Any other table is followed by its caption."""
    rows = [row for row in shown.grid if not isinstance(row, str)]
    widths = (max(map(len, map(str, column))) for column in zip(*rows, strict=True))
    header = [
        textwrap.fill(name, max(width, _NARROWEST_HEADING), break_long_words=False)
        for name, width in zip(shown.header, widths, strict=True)
    ]
    text = table(shown.title, header, shown.grid)
    caption = paragraph(" ".join([shown.caption, *shown.cautions]))
    return text if shown.is_chart else f"{text}\n{caption}"


def _first_lines(shown: Table) -> str:
    """Every judge before any judge's further protocols."""
    groups = list(shown.groups.values())
    fits = len(shown.lines) + len(groups) <= _TABLE_LINES
    depth = None if fits else max(_TABLE_LINES // len(groups) - 1, 1)
    kept = [line for lines in groups[: _TABLE_LINES // 2] for line in lines[:depth]]
    more = len(shown.lines) - len(kept)
    text = _table_text(replace(shown, lines=kept))
    return text + (f"\n  and {counted(more, 'more line')}" if more else "")


def _first_parts(section: Section) -> str:
    """As many of its paragraphs as fit."""
    _, *parts = [*_lines(section, "screen")] or [""]
    taken = accumulate(len(part.splitlines()) for part in parts)
    fitting = max(sum(lines <= _SECTION_LINES for lines in taken), 1)
    more = [f"  and {len(parts) - fitting:,} more"] * (len(parts) > fitting)
    return "\n".join([heading(section.title), *parts[:fitting], *more]) if parts else ""
