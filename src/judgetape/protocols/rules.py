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
    written: str
    """The label as the judge spelled it."""
    start: int = 0
    """Where it stands in a reply in free text."""


@dataclass(frozen=True, eq=False, kw_only=True)
class _Rule(Generic[Value]):
    pattern: re.Pattern[str] | None = None
    """Has one group. With neither this nor `field`, the whole reply is the label."""
    field: str | None = None
    pick: Pick = "only"
    explanation_field: str = "explanation"
    probabilities: bool = False
    """Whether the stage asks for log-probabilities, and weighs the labels by them."""

    def meaning(self, written: str) -> tuple[Value, str] | None:
        """What a label that the judge wrote stands for, and the protocol's spelling of it."""
        raise NotImplementedError

    def read(self, text: str, sources: str = "") -> Found[Value] | None:
        """`text` holds no thinking, and may quote `sources`. None means that it is unreadable."""
        if self.field is not None:
            return self._in_field(self.field, text, sources)
        if self.pattern is None:
            meant = self.meaning(text)
            return meant and Found(*meant, text.strip(), text)
        markers = [
            marker
            for marker in self.pattern.finditer(text)
            if marker[1] is not None and not is_quoted(marker, sources)
        ]
        if not markers or (self.pick == "only" and self._differ([marker[1] for marker in markers])):
            return None
        # Where a verdict is repeated, the judge made up its mind at the first.
        marker = markers[-1 if self.pick == "last" else 0]
        meant = self.meaning(markers[0 if self.pick == "first" else -1][1])
        return meant and Found(*meant, text.strip(), marker[1], marker.start(1))

    def is_all_of(self, text: str) -> bool:
        """Whether `text` is one whole label and no more, so that a limit can have cut nothing."""
        text = text.strip()
        marker = self.pattern.fullmatch(text) if self.pattern else re.fullmatch("(.+)", text)
        meant = marker and marker[1] is not None and self.meaning(marker[1])
        # A loose pattern could match a whole explanation along with its tentative verdict.
        if not (marker and meant) or len(text.split()) > len(marker[1].split()) + 2:
            return False
        return marker.end(1) < len(text) or not self._may_go_on(meant[1])

    def _may_go_on(self, label: str) -> bool:
        """Whether `label` is also the start of a longer one."""
        raise NotImplementedError

    def _in_field(self, field: str, text: str, sources: str) -> Found[Value] | None:
        reply = parse_object(text, sources, self._decode, self.pick)
        if reply is None:
            return None
        is_repeated = self.pick == "only" and text.count(f'"{field}"') > 1
        if is_repeated and self._is_contradicted(field, text):
            return None
        written = reply.value if type(reply.value) is str else label_text(reply.value)
        explanation = reply.explanation if type(reply.explanation) is str else ""
        meant = self.meaning(written)
        return meant and Found(*meant, explanation, written)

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

    def _may_go_on(self, label: str) -> bool:
        return any(other != label and other.startswith(label) for other in self.labels)


@dataclass(frozen=True, eq=False, kw_only=True)
class ScoreRule(_Rule[float]):
    range: tuple[float, float] | None = None

    def meaning(self, written: str) -> tuple[float, str] | None:
        written = written.strip()
        if not _NUMBER.fullmatch(written) or not math.isfinite(score := float(written)):
            return None
        low, high = self.range or (score, score)
        return (score, written) if low <= score <= high else None

    def _may_go_on(self, label: str) -> bool:
        return (
            self.range is None
            or self.range[1] <= 1
            or (label != "0" and bool(self.meaning(f"{label}0")))
        )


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
