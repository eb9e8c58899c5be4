"""Plain-text tables for a terminal. Users' text stays text, and no number is ever cut."""

import re
import shutil
import textwrap
from collections.abc import Iterable, Sequence

import click
from rich.cells import cell_len, chop_cells

from judgetape.core.text import printable

NO_VALUE = "-"

_GAP = "  "
_NARROWEST_LABEL = 8
_WIDEST_PARAGRAPH = 100
_INTERVAL = re.compile(r"([-+]?[\d.]+) \[([-+]?[\d.]+), ([-+]?[\d.]+)\]")


def terminal_width() -> int:
    return max(shutil.get_terminal_size().columns, 20)


def one_line(text: str) -> str:
    """A name as it can stand in a table: it can neither start a row nor act on the terminal."""
    return printable(text).replace("\n", "\\n").replace("\t", "\\t")


def paragraph(text: str) -> str:
    return "\n".join(_wrapped(printable(text), min(terminal_width(), _WIDEST_PARAGRAPH)))


def _wrapped(text: str, width: int) -> list[str]:
    lines = textwrap.wrap(text, width, break_on_hyphens=False)
    # textwrap counts characters, and some take two columns.
    return [part for line in lines for part in chop_cells(line, width)]


def heading(text: str) -> str:
    """Bold on a terminal. `click.echo` takes the style out anywhere else."""
    return click.style(paragraph(text), bold=True)


def table(title: str, header: Sequence[str], rows: Iterable[Sequence[str] | str]) -> str:
    """Lay out rows of a label and its right-aligned cells. A row that is a string heads a group.

    A header may have several lines. A label that does not fit gets a line of its own.
    """
    width = terminal_width()
    body = [one_line(row) if isinstance(row, str) else list(map(one_line, row)) for row in rows]
    indent = "  " if any(isinstance(row, str) for row in body) else ""
    body = [row if isinstance(row, str) else [indent + row[0], *row[1:]] for row in body]
    names = [list(map(one_line, name.split("\n"))) for name in header]
    depth = max(map(len, names))
    top = list(zip(*([""] * (depth - len(name)) + name for name in names), strict=True))
    cell_rows = [row for row in body if not isinstance(row, str)]
    for index in range(1, len(header)):
        _align_intervals(cell_rows, index)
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


def _align_intervals(rows: list[list[str]], column: int) -> None:
    found = [(row, parts) for row in rows if (parts := _INTERVAL.fullmatch(row[column]))]
    low, high = (max((len(parts[end]) for _, parts in found), default=0) for end in (2, 3))
    for row, parts in found:
        row[column] = f"{parts[1]} [{parts[2]:>{low}}, {parts[3]:>{high}}]"


def percent(value: float | None, signed: bool = False) -> str:
    """A fraction as a percentage, or a difference as points, with one decimal."""
    if value is None:
        return NO_VALUE
    return f"{100 * value:{'+' if signed and value else ''}.1f}"


def with_interval(
    value: float | None, low: float | None, high: float | None, signed: bool = False
) -> str:
    """Such as `75.3 [73.2, 77.3]`. `table` lines up a column of them."""
    if low is None or high is None:
        return percent(value, signed)
    return f"{percent(value, signed)} [{percent(low, signed)}, {percent(high, signed)}]"


def amount(value: float | None, decimals: int = 0) -> str:
    return NO_VALUE if value is None else f"{value:,.{decimals}f}"
