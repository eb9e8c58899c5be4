"""One call of a stage: writing its messages, and reading its reply."""

import json
from collections.abc import Iterable, Mapping

from msgspec import Struct

from judgetape.core.comparison import Comparison
from judgetape.core.verdict import Order, Outcome, Position
from judgetape.protocols.json_objects import members_of, with_dicts_as_json, with_object_last
from judgetape.protocols.parsing import parse_object
from judgetape.protocols.stage import Stage
from judgetape.protocols.template import context_text
from judgetape.protocols.thinking import without_leaked_tokens, without_thinking

EDITION = 2
"""The edition of the rules for reading a reply, which is stored with each reply.

A reply is always read by its own edition. Stricter rules would ask for an attempt that its cassette
lacks, and more lenient ones for a later stage that was never recorded.
"""


class Call(Struct, frozen=True, gc=False):
    """One `attempt`, counted from 1, at one `stage`. `prompt` is the text of its user message."""

    stage: Stage
    attempt: int
    prompt: str
    system: str = ""
    """The text of the system message. It is empty if there is none."""
    inputs: Mapping[str, str] = {}
    """The texts that were set into the messages, by name, in the order of their appearance."""

    @property
    def messages(self) -> list[dict[str, str]]:
        """The messages to send, as dicts with a `role` and a `content`."""
        system = [{"role": "system", "content": self.system}] if self.system else []
        return [*system, {"role": "user", "content": self.prompt}]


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


_UNREADABLE = Reading("unreadable")


def sources_shown(
    comparison: Comparison, order: Order, inputs: Iterable[str] = ()
) -> dict[str, str]:
    """`inputs` names those of the comparison's inputs that the protocol needs."""
    first, second = comparison.answer_a, comparison.answer_b
    if order == "BA":
        first, second = second, first
    sources = {"context": context_text(comparison.context), "first": first, "second": second}
    for name in inputs:
        sources[name] = comparison.inputs[name]
    return sources


def render_call(stage: Stage, known: Mapping[str, str], attempt: int = 1) -> Call:
    """A stage's messages, made from what it sees of `known` and nothing else."""
    inputs = {}
    for name in stage.slots:
        inputs[name] = known[name]
    prompt = stage.template.render(inputs)
    system = stage.system.render(inputs) if stage.system else ""
    if stage.strip:
        prompt, system = prompt.strip(), system.strip()
    return Call(stage, attempt, prompt, system, inputs)


def read_reply(call: Call, outcome: Outcome, text: str, edition: int = EDITION) -> Reading:
    """Parse the visible text of a reply that the provider ended with `outcome`."""
    reading = _read(call, outcome, text, edition)
    is_doubtful = edition == 1 and reading is _UNREADABLE and call.stage.schema
    if is_doubtful and _passes_for_an_answer(text, call.prompt):
        return Reading("unreadable", is_final=True)
    return reading


def _passes_for_an_answer(text: str, prompt: str) -> bool:
    """Whether it ends in an object within unclosed thinking, or is one that gives a name twice.

    Format 1 cassettes hold no attempt after such a reply, so asking for one would be a miss.
    """
    found = parse_object(text, prompt, lambda own: isinstance(json.loads(own), dict) and own)
    if not found:
        return False
    if found is text:
        names = [name for name, _ in members_of(text)]
        return len(set(names)) < len(names)
    return parse_object(without_thinking(text, prompt), prompt, json.loads) is None


def _read(call: Call, outcome: Outcome, text: str, edition: int) -> Reading:
    stage = call.stage
    if outcome != "ok" and not (outcome == "truncated" and stage.keep_truncated):
        return Reading(outcome)
    shown = call.system + call.prompt
    if edition == 1:
        text, shown = without_thinking(text, shown), shown if stage.schema else ""
    else:
        text = without_thinking(without_leaked_tokens(text, shown), shown)
        shown = _quotable(call)
        if stage.schema:
            text = with_object_last(with_dicts_as_json(text))
    if stage.verdict:
        found = stage.verdict.read(text, shown)
        return Reading("ok", found.explanation, found.value, found.label) if found else _UNREADABLE
    record = stage.parse_record(text, shown)
    if not record:
        return _UNREADABLE if outcome == "ok" else Reading(outcome)
    if stage.score:
        score = stage.score.read(text, shown)
        return Reading("ok", record, None, score.label, score.value) if score else _UNREADABLE
    return Reading("ok", record)


def _quotable(call: Call) -> str:
    """The inputs in which a verdict may have been planted.

    A judge that repeats the marker of an earlier stage agrees with it, and does not quote it.
    """
    if call.stage.schema:
        return "\n".join(map(with_dicts_as_json, call.inputs.values()))
    names = ("context", "first", "second")
    return "\n".join([text for name, text in call.inputs.items() if name.startswith(names)])
