"""Protocols and variants as the fast path knows them: what each stage sees, and no text."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from judgetape.core.errors import InputError
from judgetape.core.files import PathLike
from judgetape.core.verdict import Position
from judgetape.protocols.function import function_protocol, need_file
from judgetape.protocols.protocol import BUILT_IN_PROTOCOLS, Protocol, load_protocol
from judgetape.protocols.variants.edits import Drop, Omit, importance_fields
from judgetape.protocols.variants.loading import load_variants
from judgetape.protocols.variants.variant import Variant
from judgetape.simulation.roles import Role, check_protocol

_SIGNS = {Position.TIE: 0, Position.FIRST: 1, Position.SECOND: -1}
_SECOND_JUDGE = "decider, which takes a second judge"
AS_MEANT = tuple(_SIGNS.values())


class Step(NamedTuple):
    """All that the model knows of a stage."""

    name: str
    sees: tuple[str, ...]
    """In the order of its prompt."""
    structured: bool = False
    can_tie: bool = True
    marks: int = 0
    """How many scores it can give, if it gives one."""
    taken_as: tuple[int, ...] = AS_MEANT
    """What the protocol's label map makes of a tie, the first answer and the second."""


class RecordChange(NamedTuple):
    """What a variant does to the records of the protocol called `base`."""

    base: str
    unweighted: tuple[str, ...] = ()
    """The records that lose their importance."""
    omit: float = 0.0
    swapped: tuple[str, ...] = ()
    """The two records that change places."""


class Flow(NamedTuple):
    """All that the model knows of a protocol. Unlike a Protocol, it can be sent to a worker."""

    name: str
    stages: tuple[Step, ...]
    compare: tuple[str, str] | None = None
    change: RecordChange | None = None

    @classmethod
    def of(cls, protocol: Protocol | PathLike, trust_labels: bool = False) -> "Flow":
        """Of a protocol, a built-in one's name, or a protocol file's path.

        With `trust_labels`, the judge means by each label what the protocol's map says.
        """
        protocol = _loaded(protocol)
        roles = check_protocol(protocol)
        steps = []
        for stage in protocol.stages:
            voice = roles[stage.name].voice
            sees = tuple(protocol.sides.get(name, name) for name in stage.slots)
            step = Step(stage.name, sees, marks=len(voice.scale.marks) if voice.scale else 0)
            if stage.verdict:
                mapped = {
                    meant: stage.verdict.labels[words[0]] for meant, words in voice.labels.items()
                }
                taken_as = tuple(_SIGNS[mapped.get(meant, meant)] for meant in _SIGNS)
                taken_as = AS_MEANT if trust_labels else taken_as
                step = Step(stage.name, sees, voice.has_notes, voice.can_tie, 0, taken_as)
            steps.append(step)
        change = _change_of(protocol, roles) if isinstance(protocol, Variant) else None
        return cls(protocol.name, tuple(steps), protocol.compare, change)

    @property
    def calls(self) -> int:
        """Those that a judgment adds to a study. A variant's base has paid for the record."""
        return 1 if self.change else len(self.stages)


def _loaded(given: object) -> Protocol:
    if not isinstance(given, Protocol):
        given = function_protocol(given) if callable(given) else load_protocol(str(given))
    need_file(given, "Simulating from parameters")
    return given


def _change_of(variant: Variant, roles: Mapping[str, Role]) -> RecordChange:
    """What the arrays make of a variant. Whatever they cannot express is refused."""
    if variant.decider:
        raise _beyond(variant.name, _SECOND_JUDGE)
    records = variant.record_stages
    weights = {name: importance_fields(stage.schema) for name, stage in records.items()}
    are_lists = all(roles[name].voice.lists_notes for name in roles[variant.decision.name].records)
    swapped = tuple(name for name, stage in records.items() if stage.name != name)
    change = RecordChange(variant.base.name, swapped=swapped)
    for edit in variant.edits:
        if isinstance(edit, Drop) and set(edit.value) <= set().union(*weights.values()):
            emptied = (name for name, fields in weights.items() if fields <= set(edit.value))
            change = change._replace(unweighted=tuple(filter(weights.get, emptied)))
        elif isinstance(edit, Omit) and are_lists:
            change = change._replace(omit=edit.value)
        else:
            raise _beyond(
                variant.name,
                f"{edit.key} = {edit.value!r}. It can only drop the criteria's importance, and "
                "omit from a list of criteria",
            )
    return change


def _beyond(variant: str, edit: str) -> InputError:
    return InputError(
        f"Variant {variant!r}: a simulation without texts cannot run {edit}. "
        "To try it, record a study with a simulated judge."
    )


def load_flows(
    protocols: "Protocol | PathLike | Iterable[Protocol | PathLike]",
) -> tuple[Flow, ...]:
    """Built-in protocols by name, and users' own by path."""
    return distinct(map(Flow.of, with_variants(protocols, {})))


def with_variants(
    protocols: "Protocol | PathLike | Iterable[Protocol | PathLike]", variants: Mapping[str, Any]
) -> list[Protocol]:
    """`variants` are tables as in a study file. A base that is not listed is added."""
    is_several = isinstance(protocols, Iterable) and not isinstance(protocols, str)
    listed = list(protocols) if is_several else [protocols]  # type: ignore[arg-type]
    loaded = list(map(_loaded, listed))
    for table in variants.values():
        base = str(table.get("of", "")).lower() if isinstance(table, dict) else ""
        if base in BUILT_IN_PROTOCOLS and base not in (protocol.name for protocol in loaded):
            loaded.append(load_protocol(base))
    for name, table in variants.items():
        if isinstance(table, dict) and "decider" in table:
            raise _beyond(name, _SECOND_JUDGE)
    return [*loaded, *load_variants(variants, loaded, (), 0, Path("simulate"))]


def distinct(listed: Iterable[Flow]) -> tuple[Flow, ...]:
    flows = tuple(dict.fromkeys(listed))
    names = [flow.name for flow in flows]
    if not flows:
        raise InputError("There is no protocol to simulate. Name one, such as standard.")
    for name in names:
        if names.count(name) > 1:
            raise InputError(f"Two protocols are called {name!r}. Change `name` in your file.")
    return flows
