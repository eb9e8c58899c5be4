"""A table as Markdown or CSV. Names stay text in each."""

import re
from collections.abc import Iterable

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


def csv(table: Table) -> str:
    # On every row, so that a row that is copied out keeps it.
    note = " ".join(table.marks)
    names = list(dict.fromkeys(name for record in table.records for name in record))
    return csv_text([*names, "note"], ([*map(each.get, names), note] for each in table.records))
