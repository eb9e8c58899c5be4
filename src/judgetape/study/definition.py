"""A study file, read and checked: its comparisons, protocols and judges."""

import shlex
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from hashlib import sha256
from itertools import chain, product, zip_longest
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field

from judgetape.analysis.contrasts import choose_contrasts
from judgetape.core.comparison import Comparison
from judgetape.core.errors import InputError, choices
from judgetape.core.files import PathLike
from judgetape.core.seed import DEFAULT_SEED
from judgetape.core.settings import Settings, read_toml
from judgetape.data.reader import check_count, read_comparisons
from judgetape.judges.judge import Judge
from judgetape.judges.loading import load_judge, share_world
from judgetape.protocols.protocol import PAPER_PROTOCOLS, Protocol, load_protocol

_Text = Annotated[str, Field(pattern=r"^[^\x00-\x1f]+$")]
_Texts = Annotated[
    list[_Text],
    Field(min_length=1),
    BeforeValidator(lambda value: [value] if isinstance(value, str) else value),
]
_OWN_LABELLER = "labeller"


class _StudyFile(Settings):
    data: _Texts
    cassette: _Text = "cassette"
    baseline: _Text | None = None
    protocols: _Texts = list(PAPER_PROTOCOLS)  # noqa: RUF012
    seed: int = Field(DEFAULT_SEED, ge=0, lt=2**32)
    repeats: int = Field(1, ge=1, le=100)
    attempts: int = Field(3, ge=1, le=20)
    contrasts: list[Annotated[list[str], Field(min_length=2, max_length=2)]] | None = None
    judges: dict[_Text, Any] = Field(min_length=1)
    labeller: Any = None


@dataclass(frozen=True, repr=False, eq=False)
class StudyDefinition:
    path: Path
    data: Sequence[Path]
    comparisons: Sequence[Comparison]
    protocols: Sequence[Protocol]
    judges: Sequence[str]
    """The names of those that are being studied."""
    labeller: str | None
    roster: Mapping[str, Judge]
    """Everyone that a call can name: the judges, and the labeller."""
    cassette: Path
    baseline: Path
    seed: int
    repeats: int
    attempts: int
    contrasts: Sequence[tuple[str, str]] | None
    selection: str = ""
    """The command-line options that pick this part of the study, if it is a part."""
    part: tuple[int, int] | None = None
    """Which shard it is, of how many."""

    @classmethod
    def load(cls, path: PathLike) -> Self:
        path = study_file(Path(path))
        return cls.of(read_toml(path), path)

    @classmethod
    def of(cls, table: Mapping[str, Any], path: Path) -> Self:
        """Check the keys of a study file, as if they stood in the file `path`."""
        file = _StudyFile.checked(table, path)
        folder = path.parent
        protocols = _protocols(file, path)
        judges = {
            name: load_judge(own, file.seed, folder, f"{path}: judges.{name}")
            for name, own in file.judges.items()
        }
        for judge, protocol in product(judges.values(), protocols):
            judge.check_protocol(protocol)
        data = [folder / name for name in file.data]
        cassette = folder / file.cassette
        if cassette.resolve() in {each.resolve().parent for each in (path, *data)}:
            raise InputError(f"{path}: cassette: that folder holds other files. Give it its own.")
        comparisons = _comparisons(data, path)
        labeller = _labeller(file, judges, comparisons, path)
        return cls(
            path,
            data,
            comparisons,
            protocols,
            list(judges),
            next(iter(labeller), None),
            judges | labeller,
            cassette,
            folder / (file.baseline or f"{path.stem}.baseline.json"),
            file.seed,
            file.repeats,
            file.attempts,
            _contrasts(file, protocols, path),
        )

    def pilot(self, limit: int) -> Self:
        """The first `limit` comparisons, taken from the data sets in turn."""
        if limit < 1:
            raise InputError("A pilot needs at least 1 comparison.")
        by_dataset: dict[str, list[Comparison]] = defaultdict(list)
        for comparison in self.comparisons:
            by_dataset[comparison.dataset].append(comparison)
        in_turn = filter(None, chain.from_iterable(zip_longest(*by_dataset.values())))
        chosen = list(in_turn)[:limit]
        return replace(self, comparisons=chosen, selection=f"{self.selection} --limit {limit}")

    def shard(self, index: int, count: int) -> Self:
        """Part `index` (from 1) of `count`. A comparison's part follows from its id alone."""
        if not 1 <= index <= count:
            raise InputError(f"There is no shard {index}/{count}. Shards count from 1/{count}.")
        chosen = [
            comparison
            for comparison in self.comparisons
            if int.from_bytes(sha256(comparison.id.encode()).digest()) % count == index - 1
        ]
        selection = f"{self.selection} --shard {index}/{count}"
        return replace(self, comparisons=chosen, selection=selection, part=(index, count))

    def command(self, name: str) -> str:
        return f"judgetape {name} {shlex.quote(str(self.path))}{self.selection}"

    def guard_output(self, path: Path) -> None:
        """Refuse to write where the study would lose a file, or its cassette gain a stray one."""
        target = path.resolve()
        own = [each.resolve() for each in (self.path, self.baseline, *self.data)]
        if target in own or target.parent == self.cassette.resolve():
            raise InputError(f"{path}: belongs to the study or its cassette. Name another file.")

    def place_of(self, judge: str) -> str:
        return f"{self.path}: {'judges.' if judge in self.judges else ''}{judge}"


def study_file(path: Path) -> Path:
    return path / "study.toml" if path.is_dir() else path


def _protocols(file: _StudyFile, path: Path) -> list[Protocol]:
    try:
        protocols = [load_protocol(name, path.parent) for name in file.protocols]
    except InputError as error:
        raise InputError(f"{path}: protocols: {error}") from None
    names = [protocol.name for protocol in protocols]
    for name in names:
        if names.count(name) > 1:
            raise InputError(f"{path}: protocols: two are called {name!r}. Drop or rename one.")
    return protocols


def _labeller(
    file: _StudyFile, judges: Mapping[str, Judge], comparisons: Sequence[Comparison], path: Path
) -> dict[str, Judge]:
    """It alone by its name, or nothing."""
    given, place = file.labeller, f"{path}: labeller"
    if given is None:
        return {}
    if not any(comparison.rationale for comparison in comparisons):
        raise InputError(f"{place}: no comparison has a rationale. Take `labeller` out.")
    if isinstance(given, dict | Judge):
        if _OWN_LABELLER in judges:
            raise InputError(f"{path}: a judge is called {_OWN_LABELLER!r} too. Rename it.")
        name, labeller = _OWN_LABELLER, load_judge(given, file.seed, path.parent, place)
    elif isinstance(given, str) and given in judges:
        name, labeller = given, judges[given]
    else:
        raise InputError(
            f"{place}: names no judge. {choices(str(given), judges)} "
            "Or give it a [labeller] table of its own."
        )
    is_bare = isinstance(given, dict) and len(given) == 1
    share_world(labeller, judges, {each.dataset for each in comparisons}, is_bare, place)
    return {name: labeller}


def _comparisons(paths: Sequence[Path], study: Path) -> list[Comparison]:
    comparisons = []
    origins: dict[tuple[str, str], Path] = {}
    for path in paths:
        for comparison in read_comparisons(path):
            name = (comparison.dataset, comparison.id)
            if name in origins:
                raise InputError(
                    f"{path}: the id {comparison.id!r} of data set {comparison.dataset!r} is in "
                    f"{origins[name]} too. Change the id, or give each file its own `dataset`."
                )
            origins[name] = path
            comparisons.append(comparison)
        check_count(len(comparisons), study)
    return comparisons


def _contrasts(
    file: _StudyFile, protocols: Sequence[Protocol], path: Path
) -> list[tuple[str, str]] | None:
    if file.contrasts is None:
        return None
    pairs = [(protocol, reference) for protocol, reference in file.contrasts]
    try:
        # Now, and not first in the analysis, after the calls have been paid for.
        choose_contrasts([protocol.name for protocol in protocols], None, pairs)
    except InputError as error:
        raise InputError(f"{path}: contrasts: {error}") from None
    return pairs
