"""A protocol file, checked so that no stage can be shown what it does not declare."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from pydantic import Field

from judgetape.core import limits
from judgetape.core.errors import InputError, choices
from judgetape.core.settings import Settings, read_toml
from judgetape.core.verdict import Position
from judgetape.protocols.asking import Showing, ask_in_turn
from judgetape.protocols.call import Reading
from judgetape.protocols.stage import NAME, StageTable, stage_of
from judgetape.protocols.stage import Stage as Stage
from judgetape.protocols.template import TAG_SLOT

SOURCES = ("context", "first", "second")
"""With its `inputs`, all that a judgment can know of a comparison."""

PAPER_PROTOCOLS = ("standard", "structured", "evidence-lock", "pointwise-lock")
BUILT_IN_PROTOCOLS = (
    *PAPER_PROTOCOLS,
    *("record-with-sources", "record-with-context", "revisable-lock"),
)
"""Those of the experiment on locks, whose prompts differ only in the intervention."""

STARTER_PROTOCOLS = ("free-text", "five-level", "reference-guided", "rating", "verdict-only")
"""Built in too, as starting points for a user's own. No command runs them unasked."""

_FOLDER = Path(__file__).parent
HIDDEN = ("gold", "rationale", "metadata", "answer_a", "answer_b", TAG_SLOT)
"""Never taken for one of a comparison's `inputs`."""


@dataclass(frozen=True, eq=False)
class Protocol:
    """A protocol, with the `name`, the `description` and the `stages` that its file gives."""

    name: str
    description: str
    stages: tuple[Stage, ...]
    compare: tuple[str, str] | None = None
    """The stages that score the first and the second answer. With them, no stage decides."""

    def decide(self, showing: Showing) -> Reading | None:
        """The reading that ends the judgment. None while a reply is to come. @private"""
        readings = ask_in_turn(showing.tape, self.stages, showing.sources)
        if self.compare and len(readings) > 1:
            by_name = dict(zip((stage.name for stage in self.stages), readings, strict=True))
            return _higher_score(*(by_name[name] for name in self.compare))
        return readings[-1] if readings else None

    def around(self, stage: Stage) -> "Protocol":
        """What the judge that answers `stage` is told of the protocol. @private"""
        return self

    @property
    def root(self) -> "Protocol":
        """The protocol itself or, for a variant, its base. @private"""
        return self

    @property
    def decision(self) -> Stage:
        """The stage that gives the verdict, unless two scores are compared. @private"""
        return self.stages[-1]

    @property
    def own_stages(self) -> tuple[Stage, ...]:
        """The stages whose calls are bought, and filed, under this protocol's name. @private"""
        return self.stages

    @cached_property
    def final_stages(self) -> tuple[Stage, ...]:
        """Those that the verdict comes from: the deciding stage, or the two that are compared."""
        by_name = {stage.name: stage for stage in self.stages}
        return tuple(by_name[name] for name in self.compare) if self.compare else self.stages[-1:]

    @cached_property
    def inputs(self) -> tuple[str, ...]:
        """The names that it needs among each comparison's `inputs`."""
        reserved = {*SOURCES, *HIDDEN, *(stage.name for stage in self.stages)}
        seen = (name for stage in self.stages for name in stage.sees)
        return tuple(dict.fromkeys(name for name in seen if name not in reserved))

    @cached_property
    def sides(self) -> dict[str, str]:
        """The slots that show an answer or an input of its own, each with its side. @private"""
        names = (name.removeprefix("first_") for name in self.inputs if name.startswith("first_"))
        paired = [f"_{name}" for name in names if f"second_{name}" in self.inputs]
        return {side + ending: side for side in ("first", "second") for ending in ("", *paired)}

    @cached_property
    def seen_last(self) -> tuple[str, ...]:
        """All that the final stages see."""
        return tuple(dict.fromkeys(name for stage in self.final_stages for name in stage.sees))

    @property
    def is_locked(self) -> bool:
        """Whether the verdict comes from calls that see neither answer."""
        return self.sides.keys().isdisjoint(self.seen_last)


def _higher_score(first: Reading, second: Reading) -> Reading:
    one, other = first.score or 0, second.score or 0
    verdict = Position.TIE if one == other else Position.FIRST if one > other else Position.SECOND
    explanation = f"On answer A: {first.text}\n\nOn answer B: {second.text}"
    return Reading("ok", explanation, verdict, f"{first.label} vs {second.label}")


class _CompareTable(Settings):
    first: str
    second: str


class _ProtocolFile(Settings):
    name: str = Field(pattern=NAME)
    description: str = ""
    stages: list[StageTable] = Field(min_length=1, max_length=limits.STAGES)
    compare: _CompareTable | None = None


def load_protocol(name_or_path: str, folder: Path = Path()) -> Protocol:
    """A built-in protocol by name, or a user's by its path from `folder`."""
    built_in = (*BUILT_IN_PROTOCOLS, *STARTER_PROTOCOLS)
    if name_or_path.lower() in built_in:
        return _built_in(name_or_path.lower())
    path = folder / name_or_path
    if path.suffix.lower() != ".toml":
        if ":" in name_or_path:
            raise InputError(
                f"This needs a protocol file, and {name_or_path} names a function in Python. "
                "Write its stages as a file, or record it with a simulated judge."
            )
        raise InputError(
            f"Unknown protocol {name_or_path!r}. {choices(name_or_path, built_in)} "
            "Or give the path of a .toml file."
        )
    return read_protocol(path)


@cache
def _built_in(name: str) -> Protocol:
    return read_protocol(_FOLDER / "builtin" / f"{name}.toml")


def read_protocol(path: Path, sources: Sequence[str] = SOURCES, decides: bool = True) -> Protocol:
    return protocol_of({"name": path.stem, **read_toml(path)}, path, sources, decides)


def protocol_of(
    keys: Mapping[str, Any], place: object, sources: Sequence[str] = SOURCES, decides: bool = True
) -> Protocol:
    """Check the `keys` of a protocol file. An error's message starts with `place`."""
    file = _ProtocolFile.checked(keys, place)
    compare = _compared(file, place)
    last = file.stages[-1]
    used = {*(compare or [last.name]), *(name for table in file.stages for name in table.sees)}
    stages: list[Stage] = []
    for index, table in enumerate(file.stages):
        try:
            available = [*sources, *(stage.name for stage in stages)]
            _check_sight(table, available, [later.name for later in file.stages[index:]])
            stages.append(stage_of(table, decides and table is last and not compare))
            if table.name not in used:
                remedy = "name it in [compare]" if table.score else "add it to a later `sees`"
                raise ValueError(
                    f"no later stage sees it, so its calls would be wasted. Drop it, or {remedy}."
                )
        except ValueError as error:
            raise InputError(f"{place}: stage {table.name!r}: {error}") from None
    return Protocol(file.name, file.description, tuple(stages), compare)


def _check_sight(table: StageTable, available: list[str], unfinished: list[str]) -> None:
    if table.name in (*available, TAG_SLOT):
        raise ValueError("that name is taken. Choose another.")
    for name in table.sees:
        if name not in available and name in (*HIDDEN, *unfinished):
            raise ValueError(
                f"it cannot see {name!r}. {choices(name, available)} Or name one of the "
                "comparisons' `inputs`."
            )


def _compared(file: _ProtocolFile, place: object) -> tuple[str, str] | None:
    if file.compare is None:
        return None
    scoring = [table.name for table in file.stages if table.score]
    for key, name in file.compare:
        if name not in scoring:
            remedy = choices(name, scoring) if scoring else "Give two stages a `score`."
            raise InputError(f"{place}: compare.{key}: {name!r} is no stage with a score. {remedy}")
    if file.compare.first == file.compare.second:
        raise InputError(f"{place}: compare: names one stage twice. Name one for each answer.")
    return file.compare.first, file.compare.second
