"""A report is a list of blocks. The terminal, the page and the exports only render them.

`outline.py` lists the functions that make the blocks. A `Table` is a block too, and the same one
becomes a chart on the page and a figure in an export.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, get_args

from judgetape.core.text import one_line
from judgetape.report.tables.numbers import Value
from judgetape.report.tables.table import Reach, Table

if TYPE_CHECKING:
    from judgetape.protocols.protocol import Protocol


@dataclass(frozen=True)
class Paragraph:
    text: str | Sequence[Value]
    """A renderer escapes it. In a list, each `Number` is kept on one line."""
    tone: Literal["plain", "muted", "caution"] = "plain"

    @property
    def parts(self) -> Sequence[Value]:
        """Its numbers, and between them its words, which cannot start a line of their own."""
        parts = [self.text] if isinstance(self.text, str) else self.text
        return [one_line(part) if isinstance(part, str) else part for part in parts]

    def __str__(self) -> str:
        return "".join(map(str, self.parts))


@dataclass(frozen=True)
class Verbatim:
    """Lines to be copied as they are, such as a command."""

    text: str


@dataclass(frozen=True)
class Facts:
    """Short statements, under the name of whatever each is about."""

    about: Mapping[str, Sequence[Paragraph]]


@dataclass(frozen=True)
class Flows:
    """A figure of what each call of each protocol sees."""

    protocols: Sequence["Protocol"]
    is_described: bool = True
    """Whether the protocols' descriptions, which users write, stand above the diagrams."""


@dataclass(frozen=True)
class Section:
    """A heading, which may be empty, and the blocks under it."""

    title: str
    blocks: Sequence["Block"]
    name: str = ""
    """Its address on the page."""
    short: str = ""
    """With it, the page's list of contents links to the section in these words."""
    reach: Reach | None = None
    """By default that of the section around it, or else "all"."""
    is_folded: bool = False
    """Whether the page shows just the title, until it is clicked."""
    is_aside: bool = False
    """An aside stands beside the findings on the page, and as footnotes in a terminal."""


Block = Paragraph | Verbatim | Facts | Flows | Section | Table


def reaches(block: Block, extent: Reach, default: Reach = "all") -> bool:
    """Whether output that is as long as `extent` shows the block."""
    reach = block.reach if isinstance(block, Section | Table) else None
    order = get_args(Reach)
    return order.index(reach or default) <= order.index(extent)


def flattened(blocks: Iterable[Block]) -> Iterator[Block]:
    """Every block, at whatever depth, in the order of reading."""
    for block in blocks:
        yield block
        if isinstance(block, Section):
            yield from flattened(block.blocks)


def tables_in(blocks: Iterable[Block]) -> dict[str, Table]:
    return {block.name: block for block in flattened(blocks) if isinstance(block, Table)}
