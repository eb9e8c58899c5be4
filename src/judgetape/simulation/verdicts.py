"""The fast path: a protocol's verdicts on many comparisons, with no text and no cassette."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from judgetape.simulation import stages
from judgetape.simulation.draws import Draws, Keys, key_of
from judgetape.simulation.flows import AS_MEANT, Flow, RecordChange, Step
from judgetape.simulation.parameters import Parameters
from judgetape.simulation.stages import BOTH, FIRST, SIDES, Record, Sight
from judgetape.simulation.world import K, World

Picks = NDArray[np.int8]
"""For each comparison: 1 for the answer that people preferred, -1 for the other, 0 for a tie."""


class SimulatedPairs:
    """Some comparisons before one judge. It keeps its draws, so asking again is cheap."""

    def __init__(self, keys: Keys, judge: str) -> None:
        self._keys = keys
        self._judge = judge
        self.world = World(keys, key_of(judge))
        self._draws: dict[int, Draws] = {}

    def verdicts(self, parameters: Parameters, flow: Flow, preferred_leads: bool) -> Picks:
        return self._judged(parameters, flow, preferred_leads, {})

    def in_both_orders(
        self, parameters: Parameters, flows: Sequence[Flow]
    ) -> list[tuple[Picks, Picks]]:
        """For each flow, its `verdicts` when the preferred answer leads and when it trails."""
        bases = {flow.change.base for flow in flows if flow.change}
        shared: _Written = {}
        found = []
        for flow in flows:
            written = shared if flow.change or flow.name in bases else {}
            leading, trailing = (
                self._judged(parameters, flow, leads, written) for leads in (True, False)
            )
            found.append((leading, trailing))
        return found

    def _judged(
        self, parameters: Parameters, flow: Flow, leads: bool, written: "_Written"
    ) -> Picks:
        change = flow.change or RecordChange(flow.name)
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
            if last.taken_as != AS_MEANT:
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
        self, records: dict[str, Record], change: RecordChange, leads: bool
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
