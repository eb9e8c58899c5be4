"""A call, described once for `Study.calls`, for `judgetape show` and for the page."""

from msgspec import Struct

from judgetape.core.verdict import Outcome, to_canonical
from judgetape.study.tape import Played, Task
from judgetape.study.walk import is_simulated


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
        reply=reply.text or reply.refusal,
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
