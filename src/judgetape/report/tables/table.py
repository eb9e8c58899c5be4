"""What a result table is, before it takes the form of text, HTML, a figure or a file."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

from judgetape.analysis.result_rows import Validity, WinRate
from judgetape.core.text import one_line
from judgetape.report.tables.numbers import Number, ResultRow, Value, whole

Grid = list[Sequence[Value] | str]
"""Rows of a label and its entries. A row that is a string heads a group."""

Reach = Literal["glance", "screen", "all", "page"]
"""The shortest output that shows a block. Every longer one shows it too.

A command's first screen has "glance" cut to a few lines, and "screen" whole. With --all it prints
"all" as well, and only the page has "page".
"""


class Column(NamedTuple):
    heading: str
    metric: str = ""
    """A chart has a panel for each column that names one."""
    neutral: float | None = None
    """Where no effect lies on its axis, in percent."""


class Line(NamedTuple):
    group: str
    label: str
    entries: Sequence[Value]
    protocol: str = ""
    """Gives the line its colour."""
    is_part: bool = False
    """Whether it is about one data set, and not the pool."""


@dataclass(frozen=True)
class Table:
    name: str
    title: str
    caption: str
    columns: Sequence[Column]
    lines: Sequence[Line]
    records: Sequence[dict[str, object]]
    """The same numbers, unrounded and as fractions."""
    marks: Sequence[str]
    """What must travel with it when it leaves the report."""
    is_chart: bool = False
    """Whether it is also drawn, with a point and an interval for each number."""
    stacked_under: str = ""
    """The one heading of a table whose metrics would fit no page side by side."""
    plot: tuple[int, int] | None = None
    """The columns to draw across and up, in place of a panel for each."""
    joined: bool = False
    """Whether each group's points are joined into a curve."""
    under: str = ""
    """The name of the table that it is a detail of."""
    short: str = ""
    """A title for a list of contents."""
    reach: Reach = "all"
    cautions: Sequence[str] = ()
    """Those of its marks that concern this table alone, which a terminal prints too."""

    @cached_property
    def groups(self) -> dict[str, list[Line]]:
        groups: dict[str, list[Line]] = {}
        for line in self.lines:
            groups.setdefault(line.group, []).append(line)
        return groups

    @property
    def panels(self) -> dict[int, Column]:
        return {index: column for index, column in enumerate(self.columns) if column.metric}

    @property
    def header(self) -> list[str]:
        if self.stacked_under:
            return ["", "n", self.stacked_under]
        return ["", *(column.heading for column in self.columns)]

    @cached_property
    def grid(self) -> Grid:
        if not self.stacked_under:
            return grouped((line.group, [line.label, *line.entries]) for line in self.lines)
        return grouped(
            (f"{line.group}: {label_name(column.metric)}", [line.label, whole(entry.n), entry])
            for line in self.lines
            for column, entry in zip(self.columns, line.entries, strict=True)
            if column.metric and isinstance(entry, Number) and entry.n is not None
        )


def grouped(rows: Iterable[tuple[str, Sequence[Value]]]) -> Grid:
    """Rows under their groups' headings, each group where it first appears."""
    groups: dict[str, Grid] = {}
    for group, entries in rows:
        groups.setdefault(group, [group]).append(entries)
    return [line for lines in groups.values() for line in lines]


def judge_name(row: ResultRow | Validity | WinRate) -> str:
    return one_line(f"{row.judge} (simulated)" if row.simulated else row.judge)


def label_name(metric: str) -> str:
    return metric.replace("_", " ")
