"""Plain-text tables for a terminal. Users' text stays text, and no number is ever cut."""

import shutil
import textwrap
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import starmap

import click
from rich.cells import cell_len, chop_cells

from judgetape.core.text import one_line, printable
from judgetape.report.tables.numbers import Number, Value

_GAP = "  "
_UNBROKEN = "\N{FIGURE SPACE}"
_NARROWEST_LABEL = 4
_WIDEST_PARAGRAPH = 100


def terminal_width() -> int:
    return max(shutil.get_terminal_size().columns, 20)


def paragraph(text: str | Sequence[Value], indent: int = 0) -> str:
    """Wrapped to the terminal. Given as a list of parts, no `Number` in it is parted."""
    if not isinstance(text, str):
        text = "".join(
            one_line(part) if isinstance(part, str) else str(part).replace(" ", _UNBROKEN)
            for part in text
        )
    width = min(terminal_width(), _WIDEST_PARAGRAPH) - indent
    lines = _wrapped(printable(text), width)
    return "\n".join(" " * indent + line.replace(_UNBROKEN, " ") for line in lines)


def _wrapped(text: str, width: int) -> list[str]:
    lines = textwrap.wrap(text, width, break_on_hyphens=False)
    # textwrap counts characters, and some take two columns. Each new line could start a command.
    return [printable(part) for line in lines for part in chop_cells(line, width)]


def heading(text: str) -> str:
    """Bold on a terminal. `click.echo` takes the style out anywhere else."""
    return click.style(paragraph(text), bold=True)


def table(title: str, header: Sequence[str], rows: Iterable[Sequence[Value] | str]) -> str:
    """Lay out rows of a label and its right-aligned cells. A row that is a string heads a group.

    A header may have several lines. A label that does not fit gets a line of its own.
    """
    width = terminal_width()
    body = _written(list(rows))
    indent = "  " if any(isinstance(row, str) for row in body) else ""
    body = [row if isinstance(row, str) else [indent + row[0], *row[1:]] for row in body]
    names = [list(map(one_line, name.split("\n"))) for name in header]
    depth = max(map(len, names))
    top = list(zip(*([""] * (depth - len(name)) + name for name in names), strict=True))
    cell_rows = [row for row in body if not isinstance(row, str)]
    grid = [*top, *cell_rows]
    widths = [max(map(cell_len, column)) for column in zip(*grid, strict=True)]
    numbers = sum(widths[1:]) + len(_GAP) * (len(widths) - 1)
    label_width = min(widths[0], max(width - numbers, _NARROWEST_LABEL))

    def lines(row: Sequence[str] | str) -> list[str]:
        if isinstance(row, str):
            return _wrapped(row, width)
        cells = "".join(
            _GAP + " " * (room - cell_len(cell)) + cell
            for cell, room in zip(row[1:], widths[1:], strict=True)
        )
        if (spare := label_width - cell_len(row[0])) >= 0:
            return [(row[0] + " " * spare + cells).rstrip()]
        return [*_wrapped(row[0], width), (" " * label_width + cells).rstrip()]

    return "\n".join(
        [
            *([heading(title)] if title else []),
            *(line for row in top for line in lines(row)),
            "-" * (label_width + numbers),
            *(line for row in body for line in lines(row)),
        ]
    )


def _written(rows: Sequence[Sequence[Value] | str]) -> list[list[str] | str]:
    """Each entry as text, with the ends of a column's intervals lined up."""
    widths: dict[int, tuple[int, int]] = defaultdict(lambda: (0, 0))
    for row in rows:
        for index, entry in enumerate(row):
            if isinstance(entry, Number) and entry.interval():
                low, high = (len(entry.written(end)) for end in (entry.low, entry.high))
                widths[index] = max(widths[index][0], low), max(widths[index][1], high)

    def text(index: int, entry: Value) -> str:
        if isinstance(entry, str):
            return one_line(entry)
        return f"{entry.written(entry.value)} {entry.interval(widths[index])}".rstrip()

    return [
        one_line(row) if isinstance(row, str) else list(starmap(text, enumerate(row)))
        for row in rows
    ]
