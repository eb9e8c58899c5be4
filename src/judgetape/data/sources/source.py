"""What sources have in common."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from hashlib import sha256
from typing import Any, NamedTuple, TypeVar

import msgspec

from judgetape.core.text import shortened
from judgetape.core.verdict import Choice
from judgetape.data.cells import Context
from judgetape.tabular.rows import Row

T = TypeVar("T")

TIE = "tie"
NO_MAJORITY = "no strict majority"
IDENTICAL = "identical answers"


class NamedText(NamedTuple):
    text: str
    name: str
    """What the rationale calls it."""
    writer: str = ""
    """The model that wrote it."""


class Pair(msgspec.Struct, frozen=True, kw_only=True):
    """A comparison as a source gives it. The fields that it shares with one mean the same."""

    place: str
    context: Context
    a: NamedText
    b: NamedText
    gold: Choice | None
    is_shuffled: bool = False
    """Whether the seed decides which answer becomes A, since the source puts the winner first."""
    id: str = ""
    """If it is empty, the id is made from the texts."""
    rationale: str = ""
    metadata: dict[str, Any] = {}
    columns: dict[str, Any] = {}
    """The row's other cells. They become metadata where all rows of the pair agree."""
    inputs: dict[str, str] = {}
    cluster: str = ""


class Dropped(NamedTuple):
    reason: str


@dataclass(frozen=True)
class DataSource:
    columns: tuple[str, ...]
    pairs: Callable[[Iterable[Row], int], Iterator[Pair | Dropped]]
    """Given the rows and the seed, one result for each unit."""
    unit: str = "row"
    hub_repository: str = ""
    hub_files: tuple[str, ...] = ()
    votes: bool = False
    """Whether the rows of one pair are votes, of which the majority counts."""


def digest(*parts: object) -> bytes:
    """Stands in for a random draw, but depends on neither row order nor a library's version."""
    return sha256(msgspec.json.encode(parts)).digest()


def content_id(*parts: object) -> str:
    return digest(*parts).hex()[:16]


def parsed(row: Row, schema: type[T], name: str) -> T:
    try:
        return msgspec.convert(row.cells, schema, strict=False)
    except msgspec.ValidationError as error:
        raise row.error(
            f"is not a row of {name}: {shortened(str(error), 200)}.\n"
            "Check that this is the right file. `judgetape sample table` reads other layouts."
        ) from None
