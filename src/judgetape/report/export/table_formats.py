"""A table as Markdown or CSV, and prose as Markdown. Names stay text in each."""

import re
from collections.abc import Iterable, Iterator, Sequence

from judgetape.core.text import one_line, printable
from judgetape.report.blocks import Facts, Paragraph, Section, Verbatim
from judgetape.report.tables.numbers import Number, Value
from judgetape.report.tables.table import Table
from judgetape.tabular.csv_rows import csv_text

# Markup, and what would turn an address into a link.
_MARKDOWN_SPECIAL = re.compile(r"[\\`*_\[\]<>|&~$#^{}@]|:(?=\S)|(?<=www)\.", re.IGNORECASE)


def caption_of(table: Table) -> str:
    entries = (entry for line in table.lines for entry in line.entries)
    has_intervals = any(isinstance(entry, Number) and entry.interval() for entry in entries)
    return table.caption + (" Brackets hold 95% intervals." if has_intervals else "")


def _markdown_text(text: Value) -> str:
    return str(text) if isinstance(text, Number) else _MARKDOWN_SPECIAL.sub(r"\\\g<0>", text)


def markdown(table: Table) -> str:
    def row(cells: Iterable[str]) -> str:
        return f"| {' | '.join(cells)} |"

    others = len(table.header) - 1
    grid = [
        row(map(_markdown_text, table.header)),
        row([":--", *["--:"] * others]),
        *(
            row([f"**{_markdown_text(line.strip())}**", *[""] * others])
            if isinstance(line, str)
            else row(map(_markdown_text, line))
            for line in table.grid
        ),
    ]
    marks = (f"**{_markdown_text(mark)}**" for mark in table.marks)
    return (
        "\n\n".join(
            [
                f"**{_markdown_text(table.title)}.** {_markdown_text(caption_of(table))}",
                *marks,
                "\n".join(grid),
            ]
        )
        + "\n"
    )


def prose_in(section: Section) -> Iterator[Section | Paragraph | Verbatim]:
    """Its headings and paragraphs. Tables have their own files, and what is folded is left out."""
    if section.title:
        yield section
    for block in section.blocks:
        if isinstance(block, Section) and not block.is_folded:
            yield from prose_in(block)
        elif isinstance(block, Paragraph | Verbatim):
            yield block
        elif isinstance(block, Facts):
            for name, statements in block.about.items():
                yield from (Paragraph([f"{name}: ", *said.parts]) for said in statements)


def markdown_prose(section: Section, marks: Sequence[str]) -> str:
    parts = []
    for block in prose_in(section):
        if isinstance(block, Section):
            level = "##" if block is section else "###"
            parts.append(f"{level} {_markdown_text(one_line(block.title))}")
        elif isinstance(block, Verbatim):
            parts.append("    " + printable(block.text).replace("\n", "\n    "))
        else:
            parts.append("".join(map(_markdown_text, block.parts)))
    return "\n\n".join([*parts, *(f"**{_markdown_text(mark)}**" for mark in marks)]) + "\n"


def csv(table: Table) -> str:
    return records_csv(table.records, table.marks)


def records_csv(records: Sequence[dict[str, object]], marks: Sequence[str]) -> str:
    # On every row, so that a row that is copied out keeps it.
    note = " ".join(marks)
    names = list(dict.fromkeys(name for record in records for name in record))
    return csv_text([*names, "note"], ([*map(record.get, names), note] for record in records))
