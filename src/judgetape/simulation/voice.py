"""How a simulated judge words the reply that a stage asks for: an object or free text."""

import math
import re
from collections.abc import Mapping, Sequence
from decimal import Decimal
from functools import lru_cache
from typing import Any, NamedTuple

import msgspec

from judgetape.core.verdict import Position
from judgetape.protocols.rules import ScoreRule, VerdictRule
from judgetape.simulation.notes import Note
from judgetape.simulation.phrases import phrase
from judgetape.simulation.replies import ReplyForm, Schema
from judgetape.simulation.world import UNIT

Labels = Mapping[Position, Sequence[str]]
"""What the judge calls each verdict, from the weakest way of saying it to the strongest."""

Logprobs = list[dict[str, Any]]

PLAIN_WORDS: Labels = {position: (position.value,) for position in Position}

_POSITIONS = {1: Position.FIRST, -1: Position.SECOND, 0: Position.TIE}
_STRENGTH_STEP = UNIT**2
"""A lean of one standard deviation more earns the next stronger label."""
_TOKEN = re.compile(r"\w+|\s+|[^\w\s]")
_LEAST_GAP = 0.01
_USUAL_RANGES = ((1, 10), (1, 5), (0, 1))
_DECIMALS = (6, 2, 1, 0)


class Scale(NamedTuple):
    """The scores that can be written, each as a whole number of its last decimal place."""

    marks: Sequence[int]
    decimals: int = 0

    def label(self, place: int) -> str:
        return f"{Decimal(self.marks[place]).scaleb(-self.decimals):f}"


class Voice:
    """A ValueError says why no reply that the stage's own reader accepts can be written."""

    def __init__(
        self,
        schema: Schema | None,
        labels: Labels | None = None,
        rule: VerdictRule | ScoreRule | None = None,
    ) -> None:
        """`labels` are for a stage that decides. Without a `rule`, its field is "verdict"."""
        self._schema, self._rule, self.labels = schema, rule, labels or {}
        self._field = rule.field if rule else "verdict" if labels else None
        self._form = ReplyForm(schema, bool(labels), self._field) if schema else None
        self.worded = lru_cache(maxsize=4096)(self._worded)
        self.has_notes = self._form.has_notes if self._form else not labels
        """For a deciding stage, this is what it means to write out criteria and evidence."""
        self.lists_notes = bool(self._form and self._form.lists_notes)
        self.scale = self._finest_scale(rule) if isinstance(rule, ScoreRule) else None
        for label in (label for words in self.labels.values() for label in words):
            if rule and not self._reads_back(self.worded("", label), label):
                raise ValueError(
                    f"a simulated judge can write no reply in which the verdict reads {label!r}. "
                    "Check that verdict.pattern can match it, or take it out of verdict.labels."
                )

    @property
    def can_tie(self) -> bool:
        return bool(self.labels.get(Position.TIE))

    def decision(self, notes: Sequence[Note], explanation: str, verdict: int, lean: float) -> str:
        words = self.labels[_POSITIONS[verdict]]
        label = words[min(int(abs(lean) / _STRENGTH_STEP), len(words) - 1)]
        if self._form and notes:
            return self._form.filled(notes, explanation, self._in_json(label))
        return self.worded(explanation, label)

    def logprobs(
        self, notes: Sequence[Note], explanation: str, verdict: int, lean: float
    ) -> Logprobs | None:
        """The log-probabilities that go with `decision`, if the stage asks for them."""
        if not (self._rule and self._rule.probabilities):
            return None
        texts: dict[Position | None, str] = {
            position: self.decision(notes, explanation, sign, lean)
            for sign, position in _POSITIONS.items()
            if position in self.labels
        }
        return token_chances(texts, _POSITIONS[verdict], lean, len(texts))

    def record(self, notes: Sequence[Note], place: int = 0) -> str:
        """`place` is on the scale, for a stage that gives a score too."""
        label = self.scale.label(place) if self.scale else ""
        if self._form:
            return self._form.filled(notes, "", label and self._in_json(label))
        text = "\n".join(note.text for note in notes)
        return self._worded(text, label) if label else text

    def _worded(self, prose: str, label: str) -> str:
        """The label with `prose` before it or after it, unless that would confuse the reader."""
        if self._form:
            return self._form.filled((), prose, self._in_json(label))
        bare = phrase(self._rule.pattern, label) if self._rule and self._rule.pattern else label
        layouts = (f"{prose}\n\n{bare}", f"{bare}\n\n{prose}") if prose else ()
        return next((text for text in layouts if self._reads_back(text, label)), bare)

    def _in_json(self, label: str) -> str:
        is_text = self._property().get("type", "string") == "string"
        return msgspec.json.encode(label).decode() if is_text else label

    def _property(self) -> Schema:
        field: Schema = self._schema["properties"].get(self._field, {}) if self._schema else {}
        return field

    def _reads_back(self, text: str, label: str) -> bool:
        found = self._rule.read(text) if self._rule else None
        return found is not None and found.label == label

    def _finest_scale(self, rule: ScoreRule) -> Scale:
        for scale in self._scales(rule):
            count = len(scale.marks)
            tried = (
                [scale.label(place) for place in (0, count // 3, count - 1)] if count > 1 else []
            )
            if tried and all(self._reads_back(self._alone(score), score) for score in tried):
                return scale
        raise ValueError(
            "a simulated judge can write no score that is read back as written. Give "
            "score.range, and check that the pattern or the field allows both of its ends."
        )

    def _alone(self, label: str) -> str:
        if self._field:
            return f'{{"{self._field}":{self._in_json(label)}}}'
        return self._worded("", label)

    def _scales(self, rule: ScoreRule) -> list[Scale]:
        field = self._property()
        if "enum" in field:
            scores = (rule.meaning(str(option)) for option in field["enum"])
            whole = (
                int(value) for value, label in filter(None, scores) if label == str(int(value))
            )
            return [Scale(sorted(whole))]
        return [
            Scale(range(math.ceil(low * 10**places), math.floor(high * 10**places) + 1), places)
            for low, high in ([rule.range] if rule.range else _USUAL_RANGES)
            for places in ((0,) if field.get("type") == "integer" else _DECIMALS)
            if (high - low) * 10**places < 2**53
        ]


def token_chances(
    texts: Mapping[Position | None, str], said: Position | None, lean: float, top: int
) -> Logprobs:
    """The log-probabilities of a reply, with the `top` alternatives at each token.

    `texts` has the reply as each verdict would word it. The verdict `said` is the likeliest, by
    odds that grow with the judge's `lean`, and all else in the reply is certain.
    """
    tokens = {verdict: _TOKEN.findall(text) for verdict, text in texts.items()}
    chosen = tokens.pop(said)
    strength = abs(lean) / UNIT**2
    rivals: dict[int, dict[str, float]] = {}
    for verdict, other in tokens.items():
        pairs = enumerate(zip(chosen, other, strict=False))
        if (at := next((at for at, (one, two) in pairs if one != two), None)) is not None:
            gap = 1 if said is Position.TIE else strength * (2 if verdict is Position.TIE else 4)
            rivals.setdefault(at, {})[other[at]] = -min(max(gap, _LEAST_GAP), 100)
    entries = []
    for at, token in enumerate(chosen):
        logits = {token: 0.0} | rivals.get(at, {})
        total = math.log(sum(map(math.exp, logits.values())))
        ranked = [
            {"token": text, "logprob": logits[text] - total, "bytes": list(text.encode())}
            for text in sorted(logits, key=logits.__getitem__, reverse=True)
        ]
        entries.append(ranked[0] | {"top_logprobs": ranked[:top]})
    return entries


def certain_tokens(text: str) -> Logprobs:
    """The log-probabilities of a reply that could not have been any other."""
    return token_chances({None: text}, None, 0, 1)
