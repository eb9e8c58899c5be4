"""A study file, read and checked: its comparisons, protocols and judges."""

import shlex
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from hashlib import sha256
from itertools import chain, zip_longest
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
from judgetape.judges.hosted.settings import PROVIDER_URLS, RemoteSettings
from judgetape.judges.judge import Judge, RemoteJudge
from judgetape.judges.simulated import SimulatedJudge
from judgetape.protocols.protocol import PAPER_PROTOCOLS, Protocol, load_protocol
from judgetape.simulation.parameters import load_judge_model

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
    judges: dict[_Text, dict[str, Any]] = Field(min_length=1)
    labeller: Any = None


@dataclass(frozen=True, repr=False)
class StudyDefinition:
    path: Path
    data: Sequence[Path]
    comparisons: Sequence[Comparison]
    protocols: Sequence[Protocol]
    judges: Sequence[Judge]
    labeller: Judge | None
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

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.path}{self.selection}>"

    @classmethod
    def load(cls, path: PathLike) -> Self:
        path = study_file(Path(path))
        file = _StudyFile.checked(read_toml(path), path)
        folder = path.parent
        protocols = _protocols(file, path)
        judges = [
            _judge(name, table, file.seed, protocols, path) for name, table in file.judges.items()
        ]
        data = [folder / name for name in file.data]
        cassette = folder / file.cassette
        if cassette.resolve() in {each.resolve().parent for each in (path, *data)}:
            raise InputError(f"{path}: cassette: that folder holds other files. Give it its own.")
        comparisons = _comparisons(data, path)
        return cls(
            path,
            data,
            comparisons,
            protocols,
            judges,
            _labeller(file, judges, comparisons, path),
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

    def place_of(self, judge: Judge) -> str:
        return f"{self.path}: {'judges.' if judge in self.judges else ''}{judge.name}"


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


def _judge(
    name: str,
    table: dict[str, Any],
    seed: int,
    protocols: Sequence[Protocol],
    path: Path,
    prefix: str = "judges.",
) -> Judge:
    place = f"{path}: {prefix}{name}"
    table = {
        key: value.lower() if key in ("provider", "api", "effort") and type(value) is str else value
        for key, value in table.items()
    }
    provider = str(table.get("provider", ""))
    if provider in PROVIDER_URLS:
        return RemoteJudge(name, RemoteSettings.checked(table, place))
    if provider != "simulated":
        cause = f"unknown provider {provider!r}" if provider else "provider is missing"
        raise InputError(f"{place}: {cause}. {choices(provider, [*PROVIDER_URLS, 'simulated'])}")
    del table["provider"]
    return SimulatedJudge(name, load_judge_model(table, path.parent, place), seed, protocols)


def _labeller(
    file: _StudyFile, judges: Sequence[Judge], comparisons: Sequence[Comparison], path: Path
) -> Judge | None:
    if file.labeller is None:
        return None
    if not any(comparison.rationale for comparison in comparisons):
        raise InputError(f"{path}: labeller: no comparison has a rationale. Take `labeller` out.")
    simulated = [judge for judge in judges if isinstance(judge, SimulatedJudge)]
    if isinstance(file.labeller, dict):
        if _OWN_LABELLER in file.judges:
            raise InputError(f"{path}: a judge is called {_OWN_LABELLER!r} too. Rename it.")
        labeller = _judge(_OWN_LABELLER, file.labeller, file.seed, (), path, prefix="")
        if isinstance(labeller, SimulatedJudge) and simulated and len(file.labeller) == 1:
            labeller.model = simulated[0].model
    elif isinstance(file.labeller, str) and file.labeller in file.judges:
        labeller = next(judge for judge in judges if judge.name == file.labeller)
    else:
        raise InputError(
            f"{path}: labeller: names no judge. {choices(str(file.labeller), file.judges)} "
            "Or give it a [labeller] table of its own."
        )
    if isinstance(labeller, SimulatedJudge):
        for dataset in {comparison.dataset for comparison in comparisons}:
            if len({judge.model.on(dataset).label_noise for judge in (labeller, *simulated)}) > 1:
                raise InputError(
                    f"{path}: labeller: it and the simulated judges differ in label_noise, so it "
                    "would label from another world than theirs. Give them all the same."
                )
    return labeller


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
