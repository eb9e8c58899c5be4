"""A call, described once for `Study.calls`, for `judgetape show` and for the report."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from judgetape.core.verdict import Outcome, to_canonical
from judgetape.report.content import CallSummary
from judgetape.study.tape import Played, Task
from judgetape.study.walk import Trace, is_simulated

_LONGEST_SETTING = 120
_NOT_SETTINGS = frozenset(
    {"url", "schema", "response_format", "format", "python", "judge", "store"}
)
"""The server's address, the form of the reply, which is the protocol's, and bookkeeping."""


class DescribedCall(Struct, gc=False):
    """Its fields are the columns of `Study.calls`, after those that name the judgment."""

    stage: str
    attempt: int
    answered_by: str
    model: str
    simulated: bool
    system: str | None
    prompt: str
    reply: str
    outcome: Outcome
    record: str | None
    """What was passed on, if the stage does not decide."""
    explanation: str | None
    verdict_label: str | None
    shown_verdict: str | None
    canonical_verdict: str | None
    score: float | None
    input_tokens: int | None
    output_tokens: int | None
    reasoning_tokens: int | None


def describe(played: Played, task: Task) -> DescribedCall:
    call, reply, reading = played.call, played.reply, played.reading
    text, shown = reading.text if reading.outcome == "ok" else None, reading.verdict
    return DescribedCall(
        stage=call.stage.name,
        attempt=call.attempt,
        answered_by=played.judge,
        model=reply.model or task.study.roster[played.judge].model,
        simulated=is_simulated(played, task.study),
        system=call.system or None,
        prompt=call.prompt,
        reply=reply_text(played),
        outcome=reading.outcome,
        record=None if call.stage.decides else text,
        explanation=text if call.stage.decides else None,
        verdict_label=reading.label if shown else None,
        shown_verdict=shown.value if shown else None,
        canonical_verdict=to_canonical(shown, task.order).value if shown else None,
        score=reading.score,
        input_tokens=reply.input_tokens,
        output_tokens=reply.output_tokens,
        reasoning_tokens=reply.reasoning_tokens,
    )


def reply_text(played: Played) -> str:
    """The reply as it came, or the words in which the model refused."""
    return played.reply.text or played.reply.refusal


def remarks_on(played: Played, task: Task) -> list[str]:
    """What a reader must know of a call beyond its texts. An ordinary call has none."""
    remarks = []
    if played.is_label:
        remarks += ["model-labelled", *["simulated"] * is_simulated(played, task.study)]
    elif played.judge != task.key.judge:
        remarks.append(f"answered by {played.judge}")
    if played.reply.outcome == "truncated" and played.reading.outcome == "ok":
        remarks.append("cut off, and kept")
    if played.reading.score is not None:
        remarks.append(f"score {played.reading.label}")
    return remarks


class CallLog:
    """Give `add` to a replay. It sums up each judge's calls, for the report's methods."""

    def __init__(self) -> None:
        self.by_judge: dict[str, CallSummary] = defaultdict(CallSummary)
        self._stages_seen: set[tuple[str, str, str]] = set()

    def add(self, trace: Trace) -> None:
        study, protocol = trace.task.study, trace.task.key.protocol
        for played in trace.played:
            summary, reply = self.by_judge[played.judge], played.reply
            summary.total += 1
            summary.days.add(played.entry.time[:10])
            summary.models[reply.model] += 1
            summary.hosts[reply.host] += 1
            summary.is_simulated |= is_simulated(played, study)
            # Every call of a stage has the same settings, so one stored request is read for each.
            if (stage := (played.judge, protocol, played.call.stage.name)) not in self._stages_seen:
                self._stages_seen.add(stage)
                if not study.roster[played.judge].simulated:
                    _note_settings(played, summary.settings)


def _note_settings(played: Played, settings: dict[str, list[Any]]) -> None:
    """A request is any JSON that a judge likes, so its texts are told from settings by content."""
    call = played.call
    texts = (call.prompt, call.system, *call.inputs.values())
    for name, value in _leaves(played.entry.read().request_value()):
        is_text = isinstance(value, str) and (
            not 0 < len(value) <= _LONGEST_SETTING or value in texts
        )
        if not is_text and value not in settings.get(name := name.removeprefix("body."), ()):
            settings.setdefault(name, []).append(value)


def _leaves(table: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    for key, value in table.items():
        if key in _NOT_SETTINGS:
            continue
        if isinstance(value, dict):
            yield from ((f"{key}.{name}", leaf) for name, leaf in _leaves(value))
        elif isinstance(value, str | int | float):
            yield key, value
