"""The one reader of verdicts, scores and records, in free text or in a JSON object."""

import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Generic, TypeVar

import msgspec

from judgetape.core.verdict import Position
from judgetape.protocols.json_objects import Pick, label_text, parse_object, values_named
from judgetape.protocols.quotations import is_quoted
from judgetape.protocols.schema import python_type

Value = TypeVar("Value")

PLAIN_LABELS = {position.value: position for position in Position}

_NUMBER = re.compile(r"[+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][+-]?\d+)?")


class Found(msgspec.Struct, Generic[Value], frozen=True, gc=False):
    value: Value
    label: str
    """As the protocol spells it."""
    explanation: str


@dataclass(frozen=True, eq=False, kw_only=True)
class _Rule(Generic[Value]):
    pattern: re.Pattern[str] | None = None
    """Has one group. With neither this nor `field`, the whole reply is the label."""
    field: str | None = None
    pick: Pick = "only"
    explanation_field: str = "explanation"

    def meaning(self, written: str) -> tuple[Value, str] | None:
        """What a label that the judge wrote stands for, and the protocol's spelling of it."""
        raise NotImplementedError

    def read(self, text: str, sources: str = "") -> Found[Value] | None:
        """`text` holds no thinking, and may quote `sources`. None means that it is unreadable."""
        if self.field is not None:
            return self._in_field(self.field, text, sources)
        written = [text]
        if self.pattern:
            markers = (marker for marker in self.pattern.finditer(text) if marker[1] is not None)
            written = [marker[1] for marker in markers if not is_quoted(marker, sources)]
        if not written or (self.pick == "only" and self._differ(written)):
            return None
        meant = self.meaning(written[0 if self.pick == "first" else -1])
        return meant and Found(*meant, text.strip())

    def _in_field(self, field: str, text: str, sources: str) -> Found[Value] | None:
        reply = parse_object(text, sources, self._decode, self.pick)
        if reply is None:
            return None
        is_repeated = self.pick == "only" and text.count(f'"{field}"') > 1
        if is_repeated and self._is_contradicted(field, text):
            return None
        value = reply.value
        meant = self.meaning(value if type(value) is str else label_text(value))
        return meant and Found(*meant, reply.explanation if type(reply.explanation) is str else "")

    def _is_contradicted(self, field: str, text: str) -> bool:
        return self._differ(list(filter(self.meaning, values_named(field, text))))

    def _differ(self, written: list[str]) -> bool:
        return len({meant and meant[0] for meant in map(self.meaning, set(written))}) > 1

    @cached_property
    def _decode(self) -> Callable[[str], Any]:
        fields: list[Any] = [("value", str | int | float | bool), ("explanation", Any, "")]
        names = {"value": self.field or "", "explanation": self.explanation_field}
        return msgspec.json.Decoder(msgspec.defstruct("Decision", fields, rename=names)).decode


@dataclass(frozen=True, eq=False, kw_only=True)
class VerdictRule(_Rule[Position]):
    labels: Mapping[str, Position]
    """What the judge writes, and the position that it means."""

    def meaning(self, written: str) -> tuple[Position, str] | None:
        if position := self.labels.get(written):
            return position, written
        # Letter case counts only where it tells two labels apart, as with "m" and "M".
        alike = [label for label in self.labels if _loosely(label) == _loosely(written)]
        alike = [label for label in alike if label == written.strip()] or alike
        return (self.labels[alike[0]], alike[0]) if len(alike) == 1 else None


@dataclass(frozen=True, eq=False, kw_only=True)
class ScoreRule(_Rule[float]):
    range: tuple[float, float] | None = None

    def meaning(self, written: str) -> tuple[float, str] | None:
        written = written.strip()
        if not _NUMBER.fullmatch(written) or not math.isfinite(score := float(written)):
            return None
        low, high = self.range or (score, score)
        return (score, written) if low <= score <= high else None


def record_parser(schema: dict[str, Any]) -> Callable[[str, str], str | None]:
    """Make the function that turns a reply into the record that later stages are shown.

    Recordings depend on this form, so it is frozen: the schema's properties alone, in its order,
    indented by two. Whatever else the judge wrote, such as a winner, is not passed on.
    """
    decode = msgspec.json.Decoder(python_type(schema)).decode

    def parse(text: str, sources: str) -> str | None:
        record = parse_object(text, sources, decode)
        if record is None:
            return None
        return msgspec.json.format(msgspec.json.encode(record), indent=2).decode()

    return parse


def _loosely(label: str) -> str:
    return " ".join(label.split()).casefold()
