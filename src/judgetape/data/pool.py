"""The pairs that a source gives, pooled: each pair once, with the label that its rows give it."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from hashlib import sha256
from typing import IO, Any, NamedTuple

import msgspec
from msgspec.structs import replace

from judgetape.core.comparison import WRITERS, Comparison
from judgetape.core.errors import InputError
from judgetape.core.text import shortened
from judgetape.core.verdict import Choice, Position, to_canonical
from judgetape.data.reader import check_count
from judgetape.tabular.cells import folded
from judgetape.tabular.rows import Row

TIE = "tie"
NO_MAJORITY = "no strict majority"
IDENTICAL = "identical answers"


class Pair(NamedTuple):
    """A comparison as a source gives it: with no data set yet, and perhaps with no id."""

    place: str
    comparison: Comparison
    is_shuffled: bool = False
    """Whether the seed decides which answer becomes A, since the source puts the winner first."""
    columns: Mapping[str, Any] = {}
    """The row's other cells. They become metadata where all rows of the pair agree."""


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


_CONTESTED = "repeated with different labels"


@dataclass(frozen=True)
class DrawnComparisons:
    comparisons: list[Comparison]
    usable: int
    """How many the sample was drawn from."""
    dropped: dict[str, int]
    """By reason, in the source's units."""
    withheld: list[str] = field(default_factory=list)
    """The columns that were not kept, since they may tell who the rater was."""


class _Side(msgspec.Struct, gc=False):
    """The rows of a pair that give it one label, and where the one that stands for them is."""

    rows: int = 0
    rank: bytes = b""
    offset: int = 0


class _Entry(msgspec.Struct, gc=False):
    place: str
    texts: str
    columns: dict[str, int]
    """A hash of each cell on which all the rows so far agree."""
    sides: dict[bytes | Choice | None, _Side] = {}
    """By the winner's digest, or else by the label."""


class Pool:
    """Texts wait in the file `spool`, so that a large source fits in memory."""

    def __init__(self, spool: IO[bytes], seed: int, votes: bool, keep_ties: bool) -> None:
        self._spool = spool
        self._seed = seed
        self._votes = votes
        self._keep_ties = keep_ties
        self._entries: dict[str, _Entry] = {}
        self._dropped: Counter[str] = Counter()
        self._varying: set[str] = set()
        self._has_repeats = False

    def add(self, pair: Pair | Dropped) -> None:
        if isinstance(pair, Dropped):
            self._dropped[pair.reason] += 1
            return
        given = pair.comparison
        if given.answer_a == given.answer_b:
            is_tie = given.gold is Choice.TIE and not self._keep_ties
            self._dropped[TIE if is_tie else IDENTICAL] += 1
            return
        texts = content_id(given.context, *sorted((given.answer_a, given.answer_b)))
        texts = content_id(texts, given.inputs) if given.inputs else texts
        id_ = given.id or texts
        entry = self._entry(pair, id_, texts)
        if pair.is_shuffled and digest(self._seed, "order", id_)[0] >= 128:
            given = _mirrored(given)
        if not given.rationale:
            given.metadata.pop("names", None)
        winners = {Choice.A: given.answer_a, Choice.B: given.answer_b}
        key = digest(winners[given.gold]) if given.gold in winners else given.gold
        side = entry.sides.setdefault(key, _Side())
        side.rows += 1
        if (rank := self._rank(given)) > side.rank:
            side.rank, side.offset = rank, self._spool.tell()
            kept = replace(given, id=id_, metadata={**pair.columns, **given.metadata})
            self._spool.write(msgspec.json.encode(kept) + b"\n")

    def _rank(self, copy: Comparison) -> bytes:
        """Copies can differ in order or rationale. Which one stays must not depend on row order."""
        anonymous = {key: value for key, value in copy.metadata.items() if key not in WRITERS}
        return (
            bytes([self._votes and bool(copy.rationale)])
            + digest(self._seed, copy.gold, copy.rationale, anonymous)
            + digest(copy.metadata, copy.cluster, copy.answer_a)
        )

    def _entry(self, pair: Pair, id_: str, texts: str) -> _Entry:
        columns = {name: hash(folded(value)) for name, value in pair.columns.items()}
        if (entry := self._entries.get(id_)) is None:
            entry = self._entries[id_] = _Entry(pair.place, texts, columns)
            check_count(len(self._entries), pair.place)
        elif pair.comparison.id and not (self._votes and entry.texts == texts):
            remedy = (
                "If the rows are different raters' votes, name the column with --item."
                if entry.texts == texts
                else "The texts differ, so give each pair an id of its own, or repeat --item "
                "with the columns that tell them apart."
            )
            raise InputError(
                f"{pair.place}: the id {shortened(id_)!r} is already used at {entry.place}.\n"
                + remedy
            )
        else:
            self._has_repeats = True
            self._varying.update(name for name, _ in entry.columns.items() ^ columns.items())
            entry.columns = dict(entry.columns.items() & columns.items())
        return entry

    def _verdict(self, entry: _Entry, dropped: Counter[str]) -> _Side | None:
        """The side that stands for the pair. Its other rows are counted as dropped."""
        rows = sum(side.rows for side in entry.sides.values())
        voted = {key: side for key, side in entry.sides.items() if key} or entry.sides
        key, best = max(voted.items(), key=lambda item: item[1].rows)
        if self._votes and best.rows * 2 <= sum(side.rows for side in voted.values()):
            dropped[NO_MAJORITY] += rows
        elif not self._votes and len(voted) > 1:
            ties = voted[Choice.TIE].rows if Choice.TIE in voted and not self._keep_ties else 0
            dropped.update({TIE: ties, _CONTESTED: rows - ties})
        elif key is Choice.TIE and not self._keep_ties:
            dropped[TIE] += rows
        else:
            dropped["further votes on a pair" if self._votes else "repeated"] += rows - 1
            return best
        return None

    def draw(self, n: int | None) -> DrawnComparisons:
        dropped = self._dropped.copy()
        usable = {
            id_: side
            for id_, entry in self._entries.items()
            if (side := self._verdict(entry, dropped))
        }
        chosen = sorted(usable, key=lambda id_: digest(self._seed, "sample", id_))[:n]
        comparisons = [self._read(self._entries[id_], usable[id_]) for id_ in chosen]
        return DrawnComparisons(comparisons, len(usable), dict(sorted((+dropped).items())))

    def _read(self, entry: _Entry, side: _Side) -> Comparison:
        self._spool.seek(side.offset)
        comparison = msgspec.json.decode(self._spool.readline(), type=Comparison)
        # What differs between the votes on one pair describes the raters, in every pair.
        for name in self._varying if self._votes else self._varying - entry.columns.keys():
            comparison.metadata.pop(name, None)
        if self._votes and comparison.gold and self._has_repeats:
            votes = sum(other.rows for key, other in entry.sides.items() if key)
            comparison.metadata.update(votes_for_winner=side.rows, votes=votes)
        return comparison


def _mirrored(comparison: Comparison) -> Comparison:
    """The same comparison with answers A and B changing places."""
    metadata = {key: value for key, value in comparison.metadata.items() if key not in WRITERS}
    if names := metadata.get("names"):
        metadata["names"] = {"A": names["B"], "B": names["A"]}
    for key, other in zip(WRITERS, WRITERS[::-1], strict=True):
        if other in comparison.metadata:
            metadata[key] = comparison.metadata[other]
    return replace(
        comparison,
        answer_a=comparison.answer_b,
        answer_b=comparison.answer_a,
        gold=comparison.gold and to_canonical(Position(comparison.gold.value), "BA"),
        metadata=metadata,
    )
