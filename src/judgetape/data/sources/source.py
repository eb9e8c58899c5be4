"""What sources have in common."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from hashlib import sha256
from typing import Any, NamedTuple, TypeVar

import msgspec

from judgetape.core.text import shortened
from judgetape.data.cells import Context
from judgetape.tabular.rows import Row

T = TypeVar("T")

TIE = "tie"
IDENTICAL = "identical answers"


class NamedText(NamedTuple):
    text: str
    name: str
    """What the rationale calls it."""


class Pair(msgspec.Struct, frozen=True, kw_only=True):
    """A comparison before it has its id, if the source gives none, and its order."""

    place: str
    context: Context
    winner: NamedText
    loser: NamedText
    winner_first: bool | None = None
    """None where the source has no order of its own."""
    id: str | None = None
    rationale: str = ""
    metadata: dict[str, Any] = {}


class Dropped(NamedTuple):
    reason: str
    tied_id: str | None = None
    """For a tie with no id of its own, the id that any other row of the same pair gets."""


@dataclass(frozen=True)
class Source:
    columns: tuple[str, ...]
    pairs: Callable[[Iterable[Row], int], Iterator[Pair | Dropped]]
    """Given the rows and the seed, one result for each unit."""
    unit: str = "row"
    hub_repository: str = ""
    hub_files: tuple[str, ...] = ()


def digest(*parts: object) -> bytes:
    """Stands in for a random draw, but depends on neither row order nor a library's version."""
    return sha256(msgspec.json.encode(parts)).digest()


def content_id(*parts: object) -> str:
    return digest(*parts).hex()[:16]


def pair_id(context: Context, one: str, other: str) -> str:
    return content_id(context, *sorted((one, other)))


def parsed(row: Row, schema: type[T], name: str) -> T:
    try:
        return msgspec.convert(row.cells, schema, strict=False)
    except msgspec.ValidationError as error:
        raise row.error(
            f"is not a row of {name}: {shortened(str(error), 200)}.\n"
            "Check that this is the right file. `judgetape sample table` reads other layouts."
        ) from None
