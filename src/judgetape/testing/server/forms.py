"""A caller's own schema, as the simulated judge fills it."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import msgspec

from judgetape.core.verdict import Position
from judgetape.judges.wire.api import Json
from judgetape.simulation.notes import Note
from judgetape.simulation.voice import PLAIN_WORDS, Scale, Voice
from judgetape.testing.server.slots import Leaf, Path, Values

_POSITIONS = {1: Position.FIRST, -1: Position.SECOND, 0: Position.TIE}
_SCALE = Scale(range(10_000))
_OWN = "verdict"
_ASIDE = "verdict "
"""The caller's own property of that name, while the simulator has the name for itself."""


class JudgedReply(NamedTuple):
    """A reply, and the judgment behind it."""

    reply: Json
    verdict: Position | None = None
    lean: float = 0
    """Toward the first answer, in millionths of a standard deviation."""


class Form(Voice):
    """Prose and notes are the simulator's. Verdicts and scores are then set in the caller's terms.

    `verdicts` and `scores` are the properties that take them. A form with verdicts decides.
    """

    def __init__(
        self,
        schema: Json,
        verdicts: Mapping[Path, Values],
        scores: Mapping[Path, Sequence[Any]],
    ) -> None:
        self._verdicts, self._scores = verdicts, scores
        properties = _for_the_simulator(schema, {*verdicts, *scores})["properties"]
        properties = {_ASIDE if name == _OWN else name: inner for name, inner in properties.items()}
        labels = None
        if verdicts:
            properties[_OWN] = {"type": "string", "enum": [position.value for position in Position]}
            says_tie = any(Position.TIE in values for values in verdicts.values()) and all(
                Position.TIE in values or _is_yes_or_no(values) for values in verdicts.values()
            )
            labels = {
                position: PLAIN_WORDS[position]
                for position in Position
                if says_tie or position is not Position.TIE
            }
        super().__init__({"type": "object", "properties": properties}, labels)
        self.scale = _SCALE if scores else None

    def decision(self, notes: Sequence[Note], explanation: str, verdict: int, lean: float) -> str:
        reply = self._reply(super().decision(notes, explanation, verdict, lean))
        set_verdict(reply, self._verdicts, _POSITIONS[verdict])
        return msgspec.json.encode(JudgedReply(reply, _POSITIONS[verdict], lean)).decode()

    def record(self, notes: Sequence[Note], place: int = 0) -> str:
        reply = self._reply(super().record(notes, place))
        for path, steps in self._scores.items():
            _set(reply, path, steps[place * len(steps) // len(_SCALE.marks)])
        return msgspec.json.encode(JudgedReply(reply)).decode()

    @staticmethod
    def _reply(text: str) -> Json:
        filled = msgspec.json.decode(text)
        return {
            _OWN if name == _ASIDE else name: value
            for name, value in filled.items()
            if name != _OWN
        }


def _is_yes_or_no(values: Values) -> bool:
    return all(isinstance(value, bool) for value in values.values())


def set_verdict(reply: Json, slots: Mapping[Path, Values], verdict: Position) -> None:
    for path, values in slots.items():
        # In a tie, neither "A is better" nor "B is better" is true.
        _set(reply, path, values.get(verdict, False))


def _set(reply: Json, path: Path, value: Any) -> None:
    """A list of single values is set whole."""
    if path[-1] is None:
        path, value = path[:-1], value if isinstance(value, list) else [value]
    for holder in _holders(reply, path[:-1]):
        holder[path[-1]] = value


def _holders(value: Any, path: Sequence[str | None]) -> Iterator[Any]:
    if not path:
        yield value
        return
    for inner in value if path[0] is None else [value[path[0]]]:
        yield from _holders(inner, path[1:])


def _for_the_simulator(schema: Json, taken: set[Path], path: Path = ()) -> Json:
    kind = schema["type"]
    if kind == "object":
        inner = schema["properties"].items()
        properties = {name: _for_the_simulator(part, taken, (*path, name)) for name, part in inner}
        return {"type": kind, "properties": properties}
    if kind == "array":
        return {"type": kind, "items": _for_the_simulator(schema["items"], taken, (*path, None))}
    if path in taken:
        return {"type": "boolean"}
    options = schema.get("enum")
    if not options and kind in ("integer", "number"):
        # Most scales include 1.
        steps = Leaf(path, schema).steps(None)
        options = [steps[0] if steps else schema.get("minimum", schema.get("maximum", 1))]
    return {"type": kind, "enum": options} if options else {"type": kind}
