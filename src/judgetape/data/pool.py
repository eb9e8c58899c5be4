"""The pairs that a source gives, pooled: each pair once, with the label that its rows give it."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from hashlib import sha256
from itertools import starmap
from operator import attrgetter
from typing import IO, Any, NamedTuple

import msgspec
from msgspec.structs import replace

from judgetape.core.comparison import WRITERS, Comparison, majority, mirrored_votes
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
    is_listed: bool = False
    """Whether it is one of several from a row's lists, which a sample takes all together."""


class Dropped(NamedTuple):
    reason: str
    name: str = ""
    """The id or the prompt, where the user is to be told which it was."""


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
    keeps_identical: bool = False
    """Two models that give the same answer have tied, and a win rate must count that."""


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
    named: Mapping[str, list[str]]
    """By reason, the names of those that were dropped, if the source gives them."""
    withheld: list[str] = field(default_factory=list)
    """The columns that were not kept, since they may tell who the rater was."""


class _Side(msgspec.Struct, gc=False):
    """The rows of a pair that give it one label, and where the one that stands for them is."""

    rows: int = 0
    rank: bytes = b""
    offset: int = 0


class _PooledPair(msgspec.Struct, gc=False):
    place: str
    texts: str
    columns: dict[str, int]
    """A hash of each cell on which all the rows so far agree."""
    group: str
    """The comparisons that share it are sampled together."""
    sides: dict[Choice | None, _Side] = {}
    """By the label that the pair has when its answers are in alphabetical order."""


class Pool:
    """Texts wait in the file `spool`, so that a large source fits in memory."""

    def __init__(
        self, spool: IO[bytes], source: DataSource, seed: int, keep_ties: bool, keep_split: bool
    ) -> None:
        self._spool = spool
        self._seed = seed
        self._votes = source.votes
        self._keep_identical = source.keeps_identical
        self._keep_ties = keep_ties
        self._keep_split = keep_split
        self._entries: dict[str, _PooledPair] = {}
        self._dropped: Counter[str] = Counter()
        self._named: dict[str, list[str]] = defaultdict(list)
        self._varying: set[str] = set()
        self._has_repeats = False

    def add(self, pair: Pair | Dropped) -> None:
        if isinstance(pair, Dropped):
            self._dropped[pair.reason] += 1
            self._named[pair.reason] += filter(None, [pair.name])
            return
        given = pair.comparison
        if given.votes and not (given.gold or self._keep_split):
            self._dropped[NO_MAJORITY] += 1
            return
        if _answer(given, "a") == _answer(given, "b") and not self._keep_identical:
            is_tie = given.gold is Choice.TIE and not self._keep_ties
            self._dropped[TIE if is_tie else IDENTICAL] += 1
            return
        texts = content_id(given.context, *sorted((given.answer_a, given.answer_b)))
        id_ = given.id or (content_id(texts, given.inputs) if given.inputs else texts)
        in_order = _mirrored(given) if _is_reversed(given) else given
        entry = self._entry(pair, id_, content_id(texts, sorted(in_order.inputs.items())))
        if pair.is_shuffled and digest(self._seed, "order", id_)[0] >= 128:
            given = _mirrored(given)
        if not given.rationale:
            given.metadata.pop("names", None)
        side = entry.sides.setdefault(in_order.gold, _Side())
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

    def _entry(self, pair: Pair, id_: str, texts: str) -> _PooledPair:
        columns = {name: hash(folded(value)) for name, value in pair.columns.items()}
        if (entry := self._entries.get(id_)) is None:
            group = pair.comparison.cluster_name if pair.is_listed else id_
            entry = self._entries[id_] = _PooledPair(pair.place, texts, columns, group)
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

    def _verdict(self, entry: _PooledPair, dropped: Counter[str]) -> _Side | None:
        """The side that stands for the pair. Its other rows are counted as dropped."""
        rows, votes = sum(side.rows for side in entry.sides.values()), _votes_of(entry)
        gold = majority(votes)
        if self._votes and votes and not (gold or self._keep_split):
            dropped[NO_MAJORITY] += rows
        elif not self._votes and len(votes) > 1:
            ties = 0 if self._keep_ties else votes.get(TIE, 0)
            dropped.update({TIE: ties, _CONTESTED: rows - ties})
        elif gold is Choice.TIE and not self._keep_ties:
            dropped[TIE] += rows
        else:
            dropped["further votes on a pair" if self._votes else "repeated"] += rows - 1
            return entry.sides.get(gold) or max(entry.sides.values(), key=attrgetter("rank"))
        return None

    def draw(self, n: int | None) -> DrawnComparisons:
        dropped = self._dropped.copy()
        groups: dict[str, list[tuple[_PooledPair, _Side]]] = defaultdict(list)
        for _, entry in sorted(self._entries.items()):
            if side := self._verdict(entry, dropped):
                groups[entry.group].append((entry, side))
        comparisons: list[Comparison] = []
        for group in sorted(groups, key=lambda group: digest(self._seed, "sample", group)):
            if n and comparisons and len(comparisons) + len(groups[group]) > n:
                break
            comparisons += starmap(self._read, groups[group])
        usable = sum(map(len, groups.values()))
        return DrawnComparisons(comparisons, usable, dict(sorted((+dropped).items())), self._named)

    def _read(self, entry: _PooledPair, side: _Side) -> Comparison:
        self._spool.seek(side.offset)
        comparison = msgspec.json.decode(self._spool.readline(), type=Comparison)
        # What differs between the votes on one pair describes the raters, in every pair.
        for name in self._varying if self._votes else self._varying - entry.columns.keys():
            comparison.metadata.pop(name, None)
        if not (self._votes and self._has_repeats and (votes := _votes_of(entry))):
            return comparison
        votes = mirrored_votes(votes) if _is_reversed(comparison) else votes
        if gold := majority(votes):
            comparison.metadata.update(votes_for_winner=side.rows, votes=sum(votes.values()))
        return replace(comparison, gold=gold, votes=dict(sorted(votes.items())))


def _votes_of(entry: _PooledPair) -> dict[str, int]:
    return {label.value: side.rows for label, side in entry.sides.items() if label}


def _answer(comparison: Comparison, side: str) -> tuple[str, list[tuple[str, str]]]:
    """Answer "a" or "b", with the inputs that belong to it."""
    inputs = comparison.inputs
    paired = (name for name in inputs if name.endswith(f"_{side}") and _partner(name) in inputs)
    return getattr(comparison, f"answer_{side}"), sorted(
        (name[:-2], inputs[name]) for name in paired
    )


def _is_reversed(comparison: Comparison) -> bool:
    return _answer(comparison, "a") > _answer(comparison, "b")


def _partner(name: str) -> str:
    """The name of the same thing for the other answer: model_b for model_a."""
    return name[:-2] + {"_a": "_b", "_b": "_a"}.get(name[-2:], name[-2:])


def _mirrored(comparison: Comparison) -> Comparison:
    """The same comparison with answers A and B changing places."""
    given, inputs = comparison.metadata, comparison.inputs
    metadata = {key: value for key, value in given.items() if key not in WRITERS}
    if names := metadata.get("names"):
        metadata["names"] = {"A": names["B"], "B": names["A"]}
    metadata |= {key: given[_partner(key)] for key in WRITERS if _partner(key) in given}
    return replace(
        comparison,
        answer_a=comparison.answer_b,
        answer_b=comparison.answer_a,
        gold=comparison.gold and to_canonical(Position(comparison.gold.value), "BA"),
        metadata=metadata,
        inputs={name: inputs.get(_partner(name), text) for name, text in inputs.items()},
        votes=mirrored_votes(comparison.votes),
    )
