"""Drawing a sample of comparisons from a source's files."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import IO, Any

import msgspec

from judgetape.core import limits
from judgetape.core.comparison import Comparison
from judgetape.core.errors import InputError
from judgetape.core.files import reading
from judgetape.core.seed import DEFAULT_SEED
from judgetape.core.text import counted, shortened
from judgetape.core.verdict import Choice
from judgetape.data import hub
from judgetape.data.reader import check_count
from judgetape.data.sources.source import IDENTICAL, Dropped, Pair, Source, digest, pair_id
from judgetape.tabular.rows import read_rows

_decode = msgspec.json.Decoder(Comparison).decode


@dataclass(frozen=True)
class DrawnComparisons:
    comparisons: list[Comparison]
    usable: int
    """How many the sample was drawn from."""
    dropped: dict[str, int]
    """By reason, in the source's units."""


def _comparison(pair: Pair, id_: str, dataset: str, seed: int) -> Comparison:
    winner_first = pair.winner_first
    if winner_first is None:
        winner_first = digest(seed, "order", id_)[0] < 128
    a, b = (pair.winner, pair.loser) if winner_first else (pair.loser, pair.winner)
    names = {"names": {"A": a.name, "B": b.name}} if pair.rationale else {}
    gold = Choice.A if winner_first else Choice.B
    metadata = pair.metadata | names
    return Comparison(id_, pair.context, a.text, b.text, gold, dataset, pair.rationale, metadata)


class _Entry(msgspec.Struct, gc=False):
    place: str
    winner: bytes
    version: bytes = b""
    offset: int = 0
    copies: int = 0
    contested: bool = False


class _Pool:
    """The usable comparisons. Their texts wait in a file, so a large source fits in memory."""

    def __init__(self, spool: IO[bytes], dataset: str, seed: int) -> None:
        self._spool = spool
        self._dataset = dataset
        self._seed = seed
        self._entries: dict[str, _Entry] = {}
        self._dropped: Counter[str] = Counter()
        self._tied: set[str | None] = set()

    def add(self, pair: Pair | Dropped) -> None:
        if isinstance(pair, Dropped):
            self._dropped[pair.reason] += 1
            self._tied.add(pair.tied_id)
        elif pair.winner.text == pair.loser.text:
            self._dropped[IDENTICAL] += 1
        else:
            self._keep(pair)

    def _keep(self, pair: Pair) -> None:
        id_ = pair.id or pair_id(pair.context, pair.winner.text, pair.loser.text)
        if pair.id and id_ in self._entries:
            raise InputError(
                f"{pair.place}: the id {shortened(id_)!r} is already used at "
                f"{self._entries[id_].place}. Give each row an id of its own."
            )
        winner = digest(pair.winner.text)
        entry = self._entries.setdefault(id_, _Entry(pair.place, winner))
        check_count(len(self._entries), pair.place)
        entry.copies += 1
        entry.contested |= winner != entry.winner
        comparison = _comparison(pair, id_, self._dataset, self._seed)
        # Copies can differ in order or rationale. Which one stays must not depend on row order.
        version = digest(self._seed, comparison.gold, comparison.rationale, comparison.metadata)
        if version > entry.version:
            entry.version, entry.offset = version, self._spool.tell()
            self._spool.write(msgspec.json.encode(comparison) + b"\n")

    def draw(self, n: int | None) -> DrawnComparisons:
        dropped = self._dropped.copy()
        usable = []
        for id_, entry in self._entries.items():
            if entry.contested or id_ in self._tied:
                dropped["repeated with different labels"] += entry.copies
            else:
                dropped["repeated"] += entry.copies - 1
                usable.append(id_)
        usable.sort(key=lambda id_: digest(self._seed, "sample", id_))
        comparisons = []
        for id_ in usable[:n]:
            self._spool.seek(self._entries[id_].offset)
            comparisons.append(_decode(self._spool.readline()))
        return DrawnComparisons(comparisons, len(usable), dict(sorted((+dropped).items())))


def _file_hash(path: Path) -> str | None:
    if not path.is_file():
        return None  # A pipe can be read only once.
    with reading(path), path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _drawn(
    pairs: Iterable[Pair | Dropped], dataset: str, n: int | None, seed: int
) -> DrawnComparisons:
    try:
        with SpooledTemporaryFile(16 * limits.MB) as spool:
            pool = _Pool(spool, dataset, seed)
            for pair in pairs:
                pool.add(pair)
            return pool.draw(n)
    except OSError as error:
        raise InputError(
            f"Cannot write a temporary file: {error.strerror}. Set TMPDIR to a folder with room."
        ) from None


def sample(
    source: Source,
    dataset: str,
    files: Sequence[Path] = (),
    n: int | None = None,
    seed: int = DEFAULT_SEED,
    revision: str | None = None,
) -> DrawnComparisons:
    """Up to `n` comparisons from `files`, or else from the hub. They start any larger sample."""
    provenance: dict[str, Any] = {"seed": seed}
    if not files:
        if not source.hub_repository:
            raise InputError("This source is read from a file. Name it with --from FILE.")
        files, revision = hub.download(source.hub_repository, source.hub_files, revision)
        provenance["repository"] = source.hub_repository
    if revision:
        provenance["revision"] = revision
    rows = (row for path in files for row in read_rows(path, source.columns))
    drawn = _drawn(source.pairs(rows, seed), dataset, n, seed)
    if not drawn.usable:
        reasons = [f"{counted(k, source.unit)} dropped: {why}" for why, k in drawn.dropped.items()]
        raise InputError(
            f"{', '.join(map(str, files))}: gives no comparisons "
            f"({'; '.join(reasons) or 'it has no rows'}). Check the file and the options."
        )
    provenance["files"] = [
        {"name": path.name, "sha256": _file_hash(path)} for path in sorted(files)
    ]
    for comparison in drawn.comparisons:
        comparison.metadata["provenance"] = provenance
    return drawn
