"""The fast path: a protocol's verdicts on many comparisons, with no text and no cassette."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from judgetape.core.errors import InputError
from judgetape.core.files import PathLike
from judgetape.core.verdict import Position
from judgetape.protocols.protocol import BUILT_IN_PROTOCOLS, Protocol, load_protocol
from judgetape.protocols.variants.loading import load_variants
from judgetape.protocols.variants.variant import Variant
from judgetape.simulation import stages
from judgetape.simulation.draws import Draws, Keys, key_of
from judgetape.simulation.parameters import Parameters
from judgetape.simulation.replies import importance_fields
from judgetape.simulation.roles import Role, check_protocol
from judgetape.simulation.stages import BOTH, FIRST, SIDES, Record, Sight
from judgetape.simulation.world import K, World

Verdicts = NDArray[np.int8]

_SIGNS = {Position.TIE: 0, Position.FIRST: 1, Position.SECOND: -1}
_AS_MEANT = tuple(_SIGNS.values())


class Step(NamedTuple):
    """All that the model knows of a stage."""

    name: str
    sees: tuple[str, ...]
    """In the order of its prompt."""
    structured: bool = False
    can_tie: bool = True
    marks: int = 0
    """How many scores it can give, if it gives one."""
    taken_as: tuple[int, ...] = _AS_MEANT
    """What the protocol's label map makes of a tie, the first answer and the second."""


class Change(NamedTuple):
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
    change: Change | None = None

    @classmethod
    def of(cls, protocol: Protocol | PathLike, trust_labels: bool = False) -> "Flow":
        """Of a protocol, a built-in one's name, or a protocol file's path.

        With `trust_labels`, the judge means by each label what the protocol's map says.
        """
        if not isinstance(protocol, Protocol):
            protocol = load_protocol(str(protocol))
        roles = check_protocol(protocol)
        steps = []
        for stage in protocol.stages:
            voice = roles[stage.name].voice
            step = Step(stage.name, stage.slots, marks=len(voice.scale.marks) if voice.scale else 0)
            if stage.verdict:
                mapped = {
                    meant: stage.verdict.labels[own[0]] for meant, own in voice.labels.items()
                }
                taken_as = tuple(_SIGNS[mapped.get(meant, meant)] for meant in _SIGNS)
                taken_as = _AS_MEANT if trust_labels else taken_as
                step = Step(stage.name, stage.slots, voice.has_notes, voice.can_tie, 0, taken_as)
            steps.append(step)
        change = _change_of(protocol, roles) if isinstance(protocol, Variant) else None
        return cls(protocol.name, tuple(steps), protocol.compare, change)

    @property
    def calls(self) -> int:
        """Those that a judgment adds to a study. A variant's base has paid for the record."""
        return 1 if self.change else len(self.stages)

    @property
    def passes_a_record(self) -> bool:
        knowing = set(SIDES)
        for step in self.stages:
            if knowing.intersection(step.sees):
                knowing.add(step.name)
        return any(name in knowing - set(SIDES) for step in self.stages for name in step.sees)


def _change_of(variant: Variant, roles: Mapping[str, Role]) -> Change:
    edit, records = variant.edit, variant.record_stages
    weights = {name: importance_fields(stage.schema) for name, stage in records.items()}
    others = [name for name in edit.drop if not any(name in own for own in weights.values())]
    listed = all(roles[name].voice.lists_notes for name in roles[variant.stages[-1].name].records)
    beyond = {
        f"drop = {others!r}, which is not a criterion's importance": others,
        f"cut = {edit.cut}, which acts on text": edit.cut is not None,
        f"decider = {variant.decider!r}, which takes a second judge": variant.decider,
        "omit, where the record is no list of criteria": edit.omit and not listed,
    }
    for words, applies in beyond.items():
        if applies:
            raise InputError(
                f"Variant {variant.name!r}: the model's arrays cannot express {words}. "
                "Record it with a simulated judge, which reads the edited text."
            )
    return Change(
        variant.base.name,
        tuple(name for name, own in weights.items() if own and own <= set(edit.drop)),
        edit.omit,
        tuple(name for name, stage in records.items() if stage.name != name),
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
    loaded = [it if isinstance(it, Protocol) else load_protocol(str(it)) for it in listed]
    for table in variants.values():
        base = str(table.get("of", "")).lower() if isinstance(table, dict) else ""
        if base in BUILT_IN_PROTOCOLS and base not in (each.name for each in loaded):
            loaded.append(load_protocol(base))
    deciders = [str(it.get("decider")) for it in variants.values() if isinstance(it, dict)]
    return [*loaded, *load_variants(variants, loaded, deciders, 0, Path("simulate"))]


def distinct(listed: Iterable[Flow]) -> tuple[Flow, ...]:
    flows = tuple(dict.fromkeys(listed))
    names = [flow.name for flow in flows]
    if not flows:
        raise InputError("There is no protocol to simulate. Name one, such as standard.")
    for name in names:
        if names.count(name) > 1:
            raise InputError(f"Two protocols are called {name!r}. Change `name` in your file.")
    return flows


class SimulatedPairs:
    """Some comparisons before one judge. It keeps its draws, so asking again is cheap."""

    def __init__(self, keys: Keys, judge: str) -> None:
        self._keys = keys
        self._judge = judge
        self.world = World(keys, key_of(judge))
        self._draws: dict[int, Draws] = {}

    def verdicts(self, parameters: Parameters, flow: Flow, preferred_leads: bool) -> Verdicts:
        """1 where the judge picks the answer that people preferred, -1 the other, 0 for a tie."""
        return self._judged(parameters, flow, preferred_leads, {})

    def in_both_orders(
        self, parameters: Parameters, flows: Sequence[Flow]
    ) -> list[tuple[Verdicts, Verdicts]]:
        """For each flow, its `verdicts` when the preferred answer leads and when it trails."""
        bases = {flow.change.base for flow in flows if flow.change}
        shared: _Written = {}
        found = []
        for flow in flows:
            written = shared if flow.change or flow.name in bases else {}
            leading, trailing = (
                self._judged(parameters, flow, it, written) for it in (True, False)
            )
            found.append((leading, trailing))
        return found

    def _judged(
        self, parameters: Parameters, flow: Flow, leads: bool, written: "_Written"
    ) -> Verdicts:
        change = flow.change or Change(flow.name)
        origin = change.base, leads != bool(change.swapped)
        if origin not in written:
            written[origin] = self._earlier_stages(parameters, flow, *origin)
        records, scores = written[origin]
        if flow.compare:
            first, second = (scores[name] for name in flow.compare)
            verdicts = (first > second).view(np.int8) - (first < second).view(np.int8)
        else:
            last = flow.stages[-1]
            if flow.change:
                records = self._changed(records, change, origin[1])
            sight, draws = (
                self._sight(last, leads, records),
                self._call(flow.name, last.name, leads),
            )
            decision = stages.decide(parameters, sight, draws, last.structured, last.can_tie)
            verdicts = decision.verdicts
            if last.taken_as != _AS_MEANT:
                verdicts = np.array(last.taken_as, np.int8)[verdicts]
        return verdicts if leads else -verdicts

    def _earlier_stages(
        self, parameters: Parameters, flow: Flow, name: str, leads: bool
    ) -> tuple[dict[str, Record], dict[str, NDArray[np.int64]]]:
        records: dict[str, Record] = {}
        scores = {}
        for step in flow.stages if flow.compare else flow.stages[:-1]:
            sight, draws = self._sight(step, leads, records), self._call(name, step.name, leads)
            if step.marks:
                scores[step.name] = stages.rate(parameters, sight, draws, step.marks)
            if record := stages.write(parameters, sight, draws):
                records[step.name] = record
        return records, scores

    def _changed(
        self, records: dict[str, Record], change: Change, leads: bool
    ) -> dict[str, Record]:
        changed = {}
        for name, record in records.items():
            if change.omit:
                kept = self._call(change.base, name, leads).uniform("edit", K) >= change.omit
                record = Record(record.subject, record.weights * kept, record.values)
            changed[name] = stages.unweighted(record) if name in change.unweighted else record
        swapped = {
            name: changed[other]._replace(subject=BOTH - changed[other].subject)
            for name, other in zip(change.swapped, reversed(change.swapped), strict=True)
        }
        return changed | swapped

    def _sight(self, step: Step, leads: bool, records: Mapping[str, Record]) -> Sight:
        shown = [side for source, side in SIDES.items() if source in step.sees]
        return Sight(
            self.world,
            "context" in step.sees,
            {side: (side == FIRST) == leads for side in shown},
            [records[earlier] for earlier in step.sees if earlier in records],
        )

    def _call(self, protocol: str, stage: str, leads: bool) -> Draws:
        salt = stages.call_salt(self._judge, protocol, stage, leads)
        if salt not in self._draws:
            self._draws[salt] = Draws(self._keys, salt)
        return self._draws[salt]


_Written = dict[tuple[str, bool], tuple[dict[str, Record], dict[str, NDArray[np.int64]]]]
"""A protocol's records and scores by stage, for its name and whether the preferred answer leads."""
