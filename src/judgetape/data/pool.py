"""A source's usable comparisons: each pair once, with the label that its rows give it."""

from collections import Counter
from dataclasses import dataclass
from typing import IO

import msgspec
from msgspec.structs import replace

from judgetape.core.comparison import WRITERS, Comparison
from judgetape.core.errors import InputError
from judgetape.core.text import shortened
from judgetape.core.verdict import Choice
from judgetape.data.reader import check_count
from judgetape.data.sources.source import (
    IDENTICAL,
    NO_MAJORITY,
    TIE,
    Dropped,
    Pair,
    content_id,
    digest,
)
from judgetape.tabular.cells import folded

_decode = msgspec.json.Decoder(Comparison).decode
_OTHER: dict[Choice | None, Choice] = {Choice.A: Choice.B, Choice.B: Choice.A}
_CONTESTED = "repeated with different labels"


@dataclass(frozen=True)
class DrawnComparisons:
    comparisons: list[Comparison]
    usable: int
    """How many the sample was drawn from."""
    dropped: dict[str, int]
    """By reason, in the source's units."""
    withheld: tuple[str, ...] = ()
    """The columns that were not kept, since they may tell who the rater was."""


class _Side(msgspec.Struct, gc=False):
    """The rows of a pair that give it one label, and where the one that stands for them is."""

    rows: int = 0
    version: bytes = b""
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

    def __init__(
        self, spool: IO[bytes], dataset: str, seed: int, votes: bool, keep_ties: bool
    ) -> None:
        self._spool = spool
        self._dataset = dataset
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
        if pair.a.text == pair.b.text:
            self._dropped[
                TIE if pair.gold is Choice.TIE and not self._keep_ties else IDENTICAL
            ] += 1
            return
        texts = content_id(pair.context, *sorted((pair.a.text, pair.b.text)))
        texts = content_id(texts, pair.inputs) if pair.inputs else texts
        id_ = pair.id or texts
        entry = self._entry(pair, id_, texts)
        if pair.is_shuffled and digest(self._seed, "order", id_)[0] >= 128:
            pair = replace(pair, a=pair.b, b=pair.a, gold=_OTHER.get(pair.gold, pair.gold))
        winner = {Choice.A: pair.a, Choice.B: pair.b}.get(pair.gold or Choice.TIE)
        side = entry.sides.setdefault(digest(winner.text) if winner else pair.gold, _Side())
        side.rows += 1
        names = {"names": {"A": pair.a.name, "B": pair.b.name}} if pair.rationale else {}
        metadata = pair.metadata | names
        # Copies can differ in order or rationale. Which one stays must not depend on row order.
        version = digest(self._seed, pair.gold, pair.rationale, metadata)
        writers = zip(WRITERS, (pair.a.writer, pair.b.writer), strict=True)
        metadata |= {key: writer for key, writer in writers if writer}
        version += digest(metadata, pair.cluster, pair.a.text)
        version = bytes([self._votes and bool(pair.rationale)]) + version
        if version > side.version:
            side.version, side.offset = version, self._spool.tell()
            comparison = Comparison(
                *(id_, pair.context, pair.a.text, pair.b.text, pair.gold, self._dataset),
                *(pair.rationale, pair.columns | metadata, pair.inputs, pair.cluster),
            )
            self._spool.write(msgspec.json.encode(comparison) + b"\n")

    def _entry(self, pair: Pair, id_: str, texts: str) -> _Entry:
        columns = {name: hash(folded(value)) for name, value in pair.columns.items()}
        if (entry := self._entries.get(id_)) is None:
            entry = self._entries[id_] = _Entry(pair.place, texts, columns)
            check_count(len(self._entries), pair.place)
        elif pair.id and not (self._votes and entry.texts == texts):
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
        comparison = _decode(self._spool.readline())
        # What differs between the votes on one pair describes the raters, in every pair.
        for name in self._varying if self._votes else self._varying - entry.columns.keys():
            comparison.metadata.pop(name, None)
        if self._votes and comparison.gold and self._has_repeats:
            votes = sum(other.rows for key, other in entry.sides.items() if key)
            comparison.metadata.update(votes_for_winner=side.rows, votes=votes)
        return comparison
