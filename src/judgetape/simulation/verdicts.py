"""The fast path: a protocol's verdicts on many comparisons, with no text and no cassette."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from judgetape.core.errors import InputError
from judgetape.core.files import PathLike
from judgetape.protocols.protocol import Protocol, load_protocol
from judgetape.simulation import stages
from judgetape.simulation.draws import Draws, Keys, key_of
from judgetape.simulation.judge import check_protocol
from judgetape.simulation.parameters import Parameters
from judgetape.simulation.replies import ReplyForm
from judgetape.simulation.stages import FIRST, SIDES, Record, Sight
from judgetape.simulation.world import World

Verdicts = NDArray[np.int8]


class Flow(NamedTuple):
    """All that the model knows of a protocol. Unlike a Protocol, it can be sent to a worker."""

    name: str
    stages: tuple[tuple[str, tuple[str, ...]], ...]
    """Each stage's name, and what it sees in the order of its prompt."""
    ends_structured: bool

    @classmethod
    def of(cls, protocol: Protocol) -> "Flow":
        check_protocol(protocol)
        return cls(
            protocol.name,
            tuple(
                (each.name, tuple(dict.fromkeys(each.template.slots))) for each in protocol.stages
            ),
            ReplyForm(protocol.stages[-1].schema, decides=True).has_notes,
        )


def load_flows(protocols: PathLike | Iterable[PathLike]) -> tuple[Flow, ...]:
    """Built-in protocols by name, and users' own by path."""
    listed = (
        protocols
        if isinstance(protocols, Iterable) and not isinstance(protocols, str)
        else [protocols]
    )
    return distinct(Flow.of(load_protocol(str(each))) for each in listed)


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
        self._world = World(keys, key_of(judge))
        self._draws: dict[int, Draws] = {}

    def verdicts(
        self, parameters: Parameters, flow: Flow, preferred_leads: bool, repeat: int = 1
    ) -> Verdicts:
        """1 where the judge picks the answer that people preferred, -1 the other, 0 for a tie."""
        written: dict[str, Record] = {}
        for name, sees in flow.stages:
            salt = stages.call_salt(self._judge, flow.name, name, preferred_leads, repeat)
            if salt not in self._draws:
                self._draws[salt] = Draws(self._keys, salt)
            draws = self._draws[salt]
            shown = [side for source, side in SIDES.items() if source in sees]
            sight = Sight(
                self._world,
                "context" in sees,
                {side: (side == FIRST) == preferred_leads for side in shown},
                [written[earlier] for earlier in sees if earlier in written],
            )
            if name != flow.stages[-1][0] and (record := stages.write(parameters, sight, draws)):
                written[name] = record
        verdicts = stages.decide(parameters, sight, draws, flow.ends_structured).verdicts
        return verdicts if preferred_leads else -verdicts
