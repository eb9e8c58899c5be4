"""One call of a stage: the messages that it sends, and what its reply means."""

import json
from collections.abc import Mapping

from msgspec import Struct

from judgetape.core.verdict import Outcome, Position
from judgetape.protocols.inputs import SIDES
from judgetape.protocols.json_objects import (
    is_one_object,
    members_of,
    parse_object,
    with_dicts_as_json,
    with_object_last,
)
from judgetape.protocols.probabilities import CREDIT, Chances, mean_score, preference_of
from judgetape.protocols.rules import ScoreRule, VerdictRule
from judgetape.protocols.stage import Stage
from judgetape.protocols.template import Template
from judgetape.protocols.thinking import may_hold_tokens, without_leaked_tokens, without_thinking

EDITION = 2
"""The edition of the rules for reading a reply, which is stored with each reply.

A reply is always read by its own edition. Stricter rules would ask for an attempt that its cassette
lacks, and more lenient ones for a later stage that was never recorded.
"""


class Call(Struct, frozen=True, gc=False):
    """One `attempt`, counted from 1, at one `stage`."""

    stage: Stage
    attempt: int
    inputs: Mapping[str, str]
    """The texts that fill the stage's slots, by name, in the order of their appearance."""

    @property
    def prompt(self) -> str:
        """The text of the user message."""
        return self._rendered(self.stage.template)

    @property
    def system(self) -> str:
        """The text of the system message. It is empty if there is none."""
        return self._rendered(self.stage.system) if self.stage.system else ""

    @property
    def messages(self) -> list[dict[str, str]]:
        """The messages to send, as dicts with a `role` and a `content`."""
        system = [{"role": "system", "content": text}] if (text := self.system) else []
        return [*system, {"role": "user", "content": self.prompt}]

    def _rendered(self, template: Template) -> str:
        text = template.render(self.inputs)
        return text.strip() if self.stage.strip else text


class Reading(Struct, frozen=True, gc=False):
    """What a reply means to the protocol."""

    outcome: Outcome
    text: str = ""
    """The record that is passed on or, from a deciding stage, the explanation."""
    verdict: Position | None = None
    label: str = ""
    """The judge's own word for its verdict or score. After a comparison it is like "7 vs 5"."""
    score: float | None = None
    is_final: bool = False
    """Whether an unreadable reply ends its judgment, however many attempts are left."""
    chance: float | None = None
    """From the labels' probabilities, where the stage asks for them. See `preference`."""

    @property
    def preference(self) -> float | None:
        """The chance that the first answer is the better: 1, 0 or 0.5 without probabilities."""
        return CREDIT[self.verdict] if self.chance is None and self.verdict else self.chance


def render_call(stage: Stage, known: Mapping[str, str]) -> Call:
    """A stage's first attempt, which holds what the stage sees of `known` and nothing else."""
    inputs = {}
    for name in stage.slots:
        inputs[name] = known[name]
    return Call(stage, 1, inputs)


def read_reply(
    call: Call, outcome: Outcome, text: str, edition: int = EDITION, chances: Chances | None = None
) -> Reading:
    """Parse the visible text of a reply that the provider ended with `outcome`."""
    stage = call.stage
    rule = stage.verdict or stage.score
    if outcome != "ok":
        is_label = edition > 1 and rule and not stage.schema and rule.is_all_of(text)
        if outcome != "truncated" or not (is_label or stage.keep_truncated):
            return Reading(outcome)
    if stage.schema and is_one_object(text):
        answer, sources = text, ""
    else:
        answer, sources = (_first_edition_answer if edition == 1 else _answer)(call, text)
    if rule and rule.probabilities and not chances:
        # A server that gives none will give none the next time either.
        return Reading("unreadable", is_final=True)
    if stage.verdict:
        reading = _verdict(stage.verdict, answer, sources, chances or ())
    elif record := stage.parse_record(answer, sources):
        reading = _scored(stage.score, record, answer, sources, chances or ())
    else:
        reading = None
    if reading or outcome != "ok":
        return reading or Reading(outcome)
    return Reading("unreadable", is_final=edition == 1 and _was_once_read(call, text))


def _verdict(rule: VerdictRule, answer: str, sources: str, chances: Chances) -> Reading | None:
    found = rule.read(answer, sources)
    if found is None:
        return None
    chance = preference_of(rule, found, answer, chances) if rule.probabilities else None
    if rule.probabilities and chance is None:
        return None
    return Reading("ok", found.explanation, found.value, found.label, None, False, chance)


def _scored(
    rule: ScoreRule | None, record: str, answer: str, sources: str, chances: Chances
) -> Reading | None:
    if rule is None:
        return Reading("ok", record)
    found = rule.read(answer, sources)
    if found is None:
        return None
    if rule.probabilities:
        mean = mean_score(rule, found, answer, chances)
        return None if mean is None else Reading("ok", record, None, f"{mean:.4g}", mean)
    return Reading("ok", record, None, found.label, found.value)


def visible_text(call: Call, text: str) -> str:
    """A reply without the thinking, or the chat template's tokens, that a server left in it."""
    if not may_hold_tokens(text):
        return text
    shown = call.system + call.prompt
    return without_thinking(without_leaked_tokens(text, shown), shown)


def record_in(call: Call, text: str) -> str | None:
    """The reply in the form in which a record is passed on, even if its stage decides."""
    return call.stage.parse_record(*_answer(call, text))


def _answer(call: Call, text: str) -> tuple[str, str]:
    """The answer within a reply, and the inputs from which it may only be quoting a verdict."""
    text = visible_text(call, text)
    if call.stage.schema:
        sources = map(with_dicts_as_json, call.inputs.values())
        return with_object_last(with_dicts_as_json(text)), "\n".join(sources)
    # A judge that repeats the marker of an earlier stage agrees with it, and does not quote it.
    return text, "\n".join([shown for name, shown in call.inputs.items() if name.startswith(SIDES)])


# Replies from releases 0.1 and 0.2


def _first_edition_answer(call: Call, text: str) -> tuple[str, str]:
    shown = call.system + call.prompt
    return without_thinking(text, shown), shown if call.stage.schema else ""


def _was_once_read(call: Call, text: str) -> bool:
    """Whether release 0.1 took this unreadable reply for an answer, and so stored no retry.

    It did so with an object in unclosed thinking, `<think>Perhaps {"verdict": "A"}`, and with one
    that gives a name twice, `{"verdict": "A", "verdict": "B"}`.
    """
    if not call.stage.schema:
        return False
    prompt = call.prompt
    found = parse_object(text, prompt, lambda part: isinstance(json.loads(part), dict) and part)
    if not found:
        return False
    if found is text:
        names = [name for name, _ in members_of(text)]
        return len(set(names)) < len(names)
    return parse_object(without_thinking(text, prompt), prompt, json.loads) is None
