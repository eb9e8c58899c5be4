"""A study file, read and checked: its comparisons, protocols and judges."""

import shlex
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from hashlib import sha256
from itertools import chain, zip_longest
from pathlib import Path
from typing import Any, Self

from judgetape.analysis.contrasts import choose_contrasts
from judgetape.analysis.options import IntervalMethod, InvalidRule
from judgetape.analysis.panels import check_panels
from judgetape.analysis.result_rows import Claim
from judgetape.analysis.slices import check_keys
from judgetape.core.comparison import Comparison
from judgetape.core.errors import InputError, choices, spelled
from judgetape.core.files import PathLike
from judgetape.core.settings import read_toml
from judgetape.core.text import counted, one_line
from judgetape.data.reader import check_count, read_comparisons
from judgetape.data.sheets import with_labels
from judgetape.judges.judge import Judge
from judgetape.judges.loading import load_judge, share_world
from judgetape.protocols.inputs import check_slot, stored_name, visible_inputs
from judgetape.protocols.protocol import SOURCES, Protocol
from judgetape.study.advice import python_call, shell_command
from judgetape.study.cells import check_answerers, load_protocols
from judgetape.study.claims import claims_of
from judgetape.study.settings import StudySettings
from judgetape.tabular.column_names import advising

_OWN_LABELLER = "labeller"


@dataclass(frozen=True, repr=False, eq=False)
class StudyDefinition:
    path: Path
    data: Sequence[Path]
    """The files of comparisons and of labels."""
    comparisons: Sequence[Comparison]
    protocols: Sequence[Protocol]
    """All that any judge follows. `protocols_of` gives one judge's."""
    judges: Sequence[str]
    """The names of those that are being studied."""
    labeller: str | None
    roster: Mapping[str, Judge]
    """Everyone that a call can name: the judges, those with no protocols, and the labeller."""
    cassette: Path
    baseline: Path
    seed: int
    repeats: int
    attempts: int
    contrasts: Sequence[tuple[str, str]] | None
    intervals: IntervalMethod = "robust"
    invalid: InvalidRule = "wrong"
    by: Sequence[str] | None = None
    reference_judge: str | None = None
    panels: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """Each panel's judges."""
    first_repeat: int = 1
    """The number from which its repeats count."""
    followed: Mapping[str, Set[str]] = field(default_factory=dict)
    """The names of each judge's protocols, less variants. A judge that is left out has all."""
    in_code: bool = False
    """If so, there is no file at `path`."""
    pilot_of: int | None = None
    """The number of all the comparisons, if these are only the first."""
    selection: str = ""
    """The command-line options that pick this part of the study, if it is a part."""
    part: tuple[int, int] | None = None
    """Which shard it is, of how many."""
    whole: "StudyDefinition | None" = None
    """The study that these comparisons were picked from, if they are not all."""
    claims: Sequence[Claim] = ()
    """One for each judge and protocol that a claim covers."""
    random_labels: bool = False
    label_notes: Sequence[str] = ()
    """What to know of the sheets of labels."""
    stop_early: bool = False
    """Never true of a part of a study."""

    @classmethod
    def load(cls, path: PathLike) -> Self:
        path = study_file(Path(path))
        return cls.of(read_toml(path), path)

    @classmethod
    def of(
        cls, table: Mapping[str, Any], path: Path, in_memory: Mapping[str, Any] | None = None
    ) -> Self:
        """Check the keys of a study file, as if they stood in the file `path`.

        A study in code gives `in_memory`: its tables, by the names that stand for them in `data`.
        """
        file = StudySettings.checked(table, path)
        folder, held = path.parent, in_memory or {}
        judges = {
            name: load_judge(keys, file.seed, folder, f"{path}: judges.{name}")
            for name, keys in file.judges.items()
        }
        protocols, followed = load_protocols(file, judges, path)
        data = [folder / name for name in file.data if name not in held]
        cassette = folder / file.cassette
        if cassette.resolve() in {source.resolve().parent for source in (path, *data)}:
            raise InputError(f"{path}: cassette: that folder holds other files. Give it its own.")
        tables = [
            (name, held[name]) if name in held else (folder / name,) * 2 for name in file.data
        ]
        sheets = [folder / name for name in file.labels]
        comparisons, label_notes = with_labels(_comparisons(tables, path), sheets, file.seed)
        _check_inputs(protocols, comparisons, path)
        labeller = _labeller(file, judges, comparisons, path)
        study = cls(
            path,
            [*data, *sheets],
            comparisons,
            protocols,
            [name for name in judges if followed[name]],
            next(iter(labeller), None),
            judges | labeller,
            cassette,
            folder / (file.baseline or f"{path.stem}.baseline.json"),
            file.seed,
            file.repeats,
            file.attempts,
            None if file.contrasts is None else [(one, other) for one, other in file.contrasts],
            file.intervals,
            file.invalid,
            file.by,
            file.reference_judge,
            {name: table.judges for name, table in file.panels.items()},
            followed=followed,
            in_code=in_memory is not None,
            label_notes=label_notes,
            random_labels=file.random_labels,
        )
        _check_analysis(study)
        for name, protocol in study.cells:
            check_answerers(name, protocol, study.roster)
        if file.stop_early and (not file.claims or file.intervals != "robust"):
            raise InputError(f'{path}: stop_early needs a claim to settle, and "robust" intervals.')
        return replace(study, claims=claims_of(file.claims, study), stop_early=file.stop_early)

    @property
    def file(self) -> Path | None:
        """The study file, which a study that is built in code lacks."""
        return None if self.in_code else self.path

    def protocols_of(self, judge: str) -> list[Protocol]:
        names = self.followed.get(judge)
        return [
            protocol for protocol in self.protocols if names is None or protocol.root.name in names
        ]

    @cached_property
    def prompted(self) -> list[str]:
        """Everyone who can answer a stage, which is all but the scorers."""
        return [name for name, judge in self.roster.items() if not judge.own_protocol]

    @cached_property
    def cells(self) -> list[tuple[str, Protocol]]:
        """Each judge with each protocol that it follows."""
        return [(judge, protocol) for judge in self.judges for protocol in self.protocols_of(judge)]

    def only(self, comparisons: Sequence[Comparison]) -> Self:
        return replace(self, comparisons=comparisons, whole=self.whole or self, stop_early=False)

    def pilot(self, limit: int) -> Self:
        """The first `limit` comparisons, taken from the data sets in turn."""
        if limit < 1:
            raise InputError("A pilot needs at least 1 comparison.")
        chosen = self.in_turn()[:limit]
        whole = self.pilot_of or (len(self.comparisons) if limit < len(self.comparisons) else None)
        selection = f"{self.selection} --limit {limit}"
        return replace(self.only(chosen), selection=selection, pilot_of=whole)

    def shuffled_clusters(self) -> list[list[Comparison]]:
        """In an order that depends on the seed and the clusters' names alone. It is frozen."""
        clusters = defaultdict(list)
        for comparison in self.comparisons:
            clusters[f"{self.seed} {comparison.cluster_name}"].append(comparison)
        order = sorted(clusters, key=lambda name: sha256(name.encode()).digest())
        return [clusters[name] for name in order]

    def in_turn(self) -> list[Comparison]:
        """The order in which a pilot takes comparisons, so that the study will play its calls."""
        if self.stop_early:
            return list(chain.from_iterable(self.shuffled_clusters()))
        by_dataset: dict[str, list[Comparison]] = defaultdict(list)
        for comparison in self.comparisons:
            by_dataset[comparison.dataset].append(comparison)
        return list(filter(None, chain.from_iterable(zip_longest(*by_dataset.values()))))

    def shard(self, index: int, count: int) -> Self:
        """Part `index` (from 1) of `count`. A comparison's part follows from its id alone."""
        if self.stop_early:
            raise InputError(
                f"{self.path}: a shard cannot tell when claims are settled, as that takes every "
                "part's replies. Record on one machine, or take stop_early out."
            )
        if not 1 <= index <= count:
            raise InputError(f"There is no shard {index}/{count}. Shards count from 1/{count}.")
        chosen = [
            comparison
            for comparison in self.comparisons
            if int.from_bytes(sha256(comparison.id.encode()).digest()) % count == index - 1
        ]
        selection = f"{self.selection} --shard {index}/{count}"
        return replace(self.only(chosen), selection=selection, part=(index, count))

    def command(self, name: str, *options: str) -> str:
        """How the user runs `name` on this study, with `options` such as "--max-cost 5"."""
        given = [option.strip() for option in (self.selection, *options) if option]
        return python_call(name, given) if self.in_code else shell_command(name, self.path, given)

    def rename_command(self, old: str, new: str) -> str:
        return shlex.join(
            ["judgetape", "cassette", "rename", str(self.cassette), "--judge", old, new]
        )

    def guard_output(self, path: Path) -> None:
        """Refuse to write where the study would lose a file, or its cassette gain a stray one."""
        target = path.resolve()
        kept = [file.resolve() for file in (self.path, self.baseline, *self.data)]
        if target in kept or target.parent == self.cassette.resolve():
            raise InputError(f"{path}: belongs to the study or its cassette. Name another file.")

    def place_of(self, judge: str) -> str:
        return f"{self.path}: {'judges.' if judge in self.followed else ''}{judge}"


def study_file(path: Path) -> Path:
    return path / "study.toml" if path.is_dir() else path


def _check_inputs(
    protocols: Sequence[Protocol], comparisons: Sequence[Comparison], path: Path
) -> None:
    for protocol in protocols:
        for name in protocol.inputs:
            lacking = []
            for comparison in comparisons:
                try:
                    check_slot(name, comparison.inputs)
                except ValueError as error:
                    raise InputError(f"{path}: protocol {protocol.name!r}: {error}") from None
                if stored_name(name, "AB", comparison.inputs) not in comparison.inputs:
                    lacking.append(comparison)
            if not lacking:
                continue
            first = lacking[0]
            remedy = f'Give each "inputs": {{"{name}": "…"}}, or a column called inputs.{name}.'
            if name in protocol.sides:
                stem = name.partition("_")[2]
                remedy = f"Give each the two inputs {stem}_a and {stem}_b."
            if len(lacking) == len(comparisons):
                stages = [stage.name for stage in protocol.stages[:-1]]
                known = choices(name, [*SOURCES, *stages, *visible_inputs(first.inputs)])
                remedy += f"\nIf the name in `sees` is a slip: {known}"
            raise InputError(
                f"{path}: protocol {protocol.name!r} sees the input {name!r}, missing from "
                f"{counted(len(lacking), 'comparison')} of {len(comparisons):,}, such as "
                f"{one_line(f'{first.dataset}/{first.id}')}. {remedy}"
            )


def _labeller(
    file: StudySettings, judges: Mapping[str, Judge], comparisons: Sequence[Comparison], path: Path
) -> dict[str, Judge]:
    """The labeller under its name, ready to join the roster. Empty if the study has none."""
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
    if labeller.own_protocol:
        raise InputError(f"{place}: a scorer cannot answer questions. Name a judge that can.")
    is_bare = isinstance(given, dict) and len(given) == 1
    share_world(labeller, judges, {pair.dataset for pair in comparisons}, is_bare, place)
    return {name: labeller}


def _comparisons(tables: Iterable[tuple[object, Any]], study: Path) -> list[Comparison]:
    """Each of `tables` is a file or a program's rows, after the name that messages give it."""
    comparisons = []
    origins: dict[tuple[str, str], object] = {}
    for origin, table in tables:
        with advising("`judgetape sample table --from FILE` converts a table with other names."):
            read = read_comparisons(table, name=str(origin))
        for comparison in read:
            name = comparison.full_id
            if name in origins:
                raise InputError(
                    f"{origin}: the id {comparison.id!r} of data set {comparison.dataset!r} is in "
                    f"{origins[name]} too. Change the id, or give each file its own `dataset`."
                )
            origins[name] = origin
            comparisons.append(comparison)
        check_count(len(comparisons), study)
    return comparisons


@contextmanager
def _at_key(path: Path, key: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}: {key}: {error}") from None


def _check_analysis(study: StudyDefinition) -> None:
    """Now, and not first in the analysis, after the calls have been paid for."""
    with _at_key(study.path, "contrasts"):
        choose_contrasts([protocol.name for protocol in study.protocols], None, study.contrasts)
    with _at_key(study.path, "panels"):
        check_panels(study.panels, study.judges)
    with _at_key(study.path, "by"):
        check_keys(study.by, (pair.groups for pair in study.comparisons))
    if study.reference_judge:
        with _at_key(study.path, "reference_judge"):
            spelled(study.reference_judge, [*study.judges, *study.panels], "judge")
