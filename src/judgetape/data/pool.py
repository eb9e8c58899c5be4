"""A source's usable comparisons: each pair once, with the label that its rows give it."""

from collections import Counter
from dataclasses import dataclass
from typing import IO

import msgspec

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
    pair_id,
)
from judgetape.tabular.labels import folded

_decode = msgspec.json.Decoder(Comparison).decode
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
    sides: dict[bytes | str, _Side] = {}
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
        if pair.winner.text == pair.loser.text:
            self._dropped[TIE if pair.label == TIE and not self._keep_ties else IDENTICAL] += 1
            return
        texts = pair_id(pair.context, pair.winner.text, pair.loser.text)
        texts = content_id(texts, pair.inputs) if pair.inputs else texts
        id_ = pair.id or texts
        entry = self._entry(pair, id_, texts)
        key = digest(pair.winner.text) if pair.label == "win" else pair.label
        side = entry.sides.setdefault(key, _Side())
        side.rows += 1
        comparison = self._comparison(pair, id_)
        # Copies can differ in order or rationale. Which one stays must not depend on row order.
        version = digest(self._seed, comparison.gold, comparison.rationale, comparison.metadata)
        comparison.metadata.update(_writers(pair, comparison))
        version += digest(comparison.metadata, pair.cluster, comparison.answer_a)
        version = bytes([self._votes and bool(pair.rationale)]) + version
        if version > side.version:
            side.version, side.offset = version, self._spool.tell()
            kept = msgspec.structs.replace(comparison, metadata=pair.columns | comparison.metadata)
            self._spool.write(msgspec.json.encode(kept) + b"\n")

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

    def _comparison(self, pair: Pair, id_: str) -> Comparison:
        winner_first = pair.winner_first
        if winner_first is None:
            winner_first = digest(self._seed, "order", id_)[0] < 128
        a, b = (pair.winner, pair.loser) if winner_first else (pair.loser, pair.winner)
        names = {"names": {"A": a.name, "B": b.name}} if pair.rationale else {}
        golds = {"win": Choice.A if winner_first else Choice.B, TIE: Choice.TIE, "none": None}
        return Comparison(
            *(id_, pair.context, a.text, b.text, golds[pair.label], self._dataset),
            *(pair.rationale, pair.metadata | names, pair.inputs, pair.cluster),
        )

    def _verdict(self, entry: _Entry, dropped: Counter[str]) -> _Side | None:
        """The side that stands for the pair. Its other rows are counted as dropped."""
        rows = sum(side.rows for side in entry.sides.values())
        voted = {key: side for key, side in entry.sides.items() if key != "none"} or entry.sides
        key, best = max(voted.items(), key=lambda item: item[1].rows)
        if self._votes and best.rows * 2 <= sum(side.rows for side in voted.values()):
            dropped[NO_MAJORITY] += rows
        elif not self._votes and len(voted) > 1:
            ties = voted[TIE].rows if TIE in voted and not self._keep_ties else 0
            dropped.update({TIE: ties, _CONTESTED: rows - ties})
        elif key == TIE and not self._keep_ties:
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
            votes = sum(each.rows for key, each in entry.sides.items() if key != "none")
            comparison.metadata.update(votes_for_winner=side.rows, votes=votes)
        return comparison


def _writers(pair: Pair, comparison: Comparison) -> dict[str, str]:
    answers = sorted((pair.winner, pair.loser), key=lambda it: it.text != comparison.answer_a)
    return {key: each.writer for key, each in zip(WRITERS, answers, strict=True) if each.writer}
