"""The one pure step: from the replies so far to the next calls, or to the judgment."""

from collections.abc import Mapping, Sequence

from msgspec import Struct

from judgetape.core.comparison import Comparison
from judgetape.core.verdict import Order, Outcome, Position
from judgetape.protocols.parsing import parse_verdict
from judgetape.protocols.protocol import Protocol, Stage
from judgetape.protocols.quoting import context_text


class Call(Struct, frozen=True, gc=False):
    stage: Stage
    attempt: int
    prompt: str


class Reading(Struct, frozen=True, gc=False):
    """What a reply means to the protocol."""

    outcome: Outcome
    text: str = ""
    """The record that is passed on or, from a deciding stage, the explanation."""
    verdict: Position | None = None


def sources_shown(comparison: Comparison, order: Order) -> dict[str, str]:
    first, second = comparison.answer_a, comparison.answer_b
    if order == "BA":
        first, second = second, first
    return {"context": context_text(comparison.context), "first": first, "second": second}


def read_reply(call: Call, outcome: Outcome, text: str) -> Reading:
    """Parse the visible text of a reply that the provider ended with `outcome`."""
    if outcome != "ok":
        return Reading(outcome)
    if call.stage.decides:
        decision = parse_verdict(text, call.prompt)
        return Reading("ok", decision[1], decision[0]) if decision else Reading("unreadable")
    record = call.stage.parse_record(text, call.prompt)
    return Reading("ok", record) if record else Reading("unreadable")


def step(
    protocol: Protocol,
    sources: Mapping[str, str],
    readings: Mapping[str, Sequence[Reading]],
    attempts: int,
) -> list[Call] | Reading:
    """The calls that can be made now, or the reading that ends the judgment, valid or not.

    `readings` holds each stage's attempts so far, by stage name.
    """
    known = dict(sources)
    ready: list[tuple[Stage, int]] = []
    for stage in protocol.stages:
        tried = readings.get(stage.name, ())
        if tried and tried[-1].outcome == "ok":
            known[stage.name] = tried[-1].text
        elif tried and (len(tried) >= attempts or tried[-1].outcome == "rejected"):
            return tried[-1]
        elif all(name in known for name in stage.sees):
            ready.append((stage, len(tried) + 1))
    if not ready:
        return readings[protocol.stages[-1].name][-1]
    return [
        Call(stage, attempt, stage.template.render({name: known[name] for name in stage.sees}))
        for stage, attempt in ready
    ]
