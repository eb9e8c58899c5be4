"""What a user is told of replies that gave no verdict: one of them, the remedy, and the command."""

from collections import Counter
from collections.abc import Set
from textwrap import indent
from typing import Any, NamedTuple

from msgspec import structs

from judgetape.cassettes.store import Cassette
from judgetape.core.errors import RecordingIncomplete
from judgetape.core.json_text import texts_in
from judgetape.core.judgment import JudgmentKey
from judgetape.core.text import counted, shortened
from judgetape.core.verdict import ORDERS, Outcome
from judgetape.recording.options import RecordOptions
from judgetape.study.definition import StudyDefinition
from judgetape.study.playback import Playback
from judgetape.study.tape import Played
from judgetape.study.walk import Trace

_SHOWN_CHARACTERS = 400
_REMEDIES = {
    "refused": "Use another `model`, or reword the prompt or the comparisons that it refuses.",
    "rejected": "Shorten or take out the comparisons that it rejects, or use another `model`.",
    "unreadable": "Make the prompt ask for the form that the stage reads, or use another `model`.",
}


class NoVerdicts(RecordingIncomplete):
    """Running the same command again would not mend this, so its message gives another."""


class Useless(NamedTuple):
    """A reply that gave its stage nothing to go on with."""

    key: JudgmentKey
    played: Played

    @property
    def outcome(self) -> Outcome:
        return self.played.reading.outcome

    def explained(self, study: StudyDefinition) -> str:
        reply, body = self.played.reply, self.played.entry.read().response.body
        text = reply.refusal or reply.text.strip() or max(texts_in(body), key=len, default="")
        if self.outcome == "truncated" and not reply.text.strip():
            text = "(It was cut off before it wrote any answer.)"
        shown = indent(shortened(text or "(It is empty.)", _SHOWN_CHARACTERS), "  | ")
        return f"This one is {self.outcome} ({self.key}):\n{shown}\n{self._remedy(study, body)}"

    def _remedy(self, study: StudyDefinition, body: Any) -> str:
        judge, stage = study.roster[self.played.judge], self.played.call.stage
        if known := judge.remedy(self.played.call, self.outcome, body):
            return known
        rule = stage.verdict or stage.score
        if self.outcome == "unreadable" and rule and rule.pattern:
            return (
                f"The stage {stage.name!r} looks for the pattern '{rule.pattern.pattern}'. If the "
                "reply does give an answer, change the pattern or its labels to fit: the stored "
                "replies are then read again, at no cost. Otherwise, make the prompt ask for that "
                "form, or use another `model`."
            )
        if self.outcome != "truncated":
            return _REMEDIES[self.outcome]
        limit = judge.token_limit_in(stage)
        where = f" in the stage {stage.name!r}" if stage.max_tokens else ""
        return f"Raise max_tokens{f' from {limit:,}' if limit else ''}{where}."


def stopped(
    study: StudyDefinition,
    options: RecordOptions,
    cause: str,
    example: Useless,
    is_final: bool = False,
) -> NoVerdicts:
    """With `is_final`, no option would let the run go on."""
    lines = [f"{study.place_of(example.played.judge)}: {cause}.", example.explained(study)]
    if not is_final:
        allow = "--allow-truncated" if example.outcome == "truncated" else "--allow-invalid"
        way = f"pass {allow[2:].replace('-', '_')}=True" if study.in_code else f"add {allow}"
        lines.append(f"To accept such replies and go on, {way}.")
    lines.append(f"Stored replies are kept. {_asking_again(study, options)}")
    return NoVerdicts("\n".join(lines))


def _asking_again(study: StudyDefinition, options: RecordOptions) -> str:
    command = options.command(study, "--retry-invalid")
    return f"Once the cause is mended, this asks the invalid calls again:\n  {command}"


def account_of_invalid(
    study: StudyDefinition, cassette: Cassette, options: RecordOptions, among: Set[tuple[str, str]]
) -> str | None:
    """A word on the invalid judgments of a finished study, which are all `among` these comparisons.

    It raises if a judge and protocol are left with no verdict, or with none in one data set.
    """
    troubled = [pair for pair in study.comparisons if pair.full_id in among]
    lost: Counter[tuple[str, ...]] = Counter()
    examples: dict[tuple[str, ...], Trace] = {}
    paid, paid_example = 0, None
    for trace in Playback(study.only(troubled), cassette).traces():
        key = trace.task.key
        if trace.ending and trace.ending.outcome != "ok":
            for name in (key.cell, key[:3]):
                lost[name] += 1
                examples[name] = trace
            if not trace.simulated:
                paid, paid_example = paid + 1, trace
    sizes = Counter(comparison.dataset for comparison in study.comparisons)
    for cell, count in sorted(lost.items(), key=lambda item: len(item[0])):
        _, protocol, *dataset = cell
        size = sizes[dataset[0]] if dataset else sizes.total()
        if count == size * len(ORDERS) * study.repeats:
            example = _ending_of(examples[cell])
            if not (dataset and options.accepts(example.outcome)):
                where = f" in the data set {dataset[0]!r}" if dataset else ""
                cause = f"{protocol} has no valid verdict{where}"
                raise stopped(study, options, cause, example, is_final=not dataset)
    if paid_example is None:
        return None
    example = _ending_of(paid_example)
    return (
        f"{counted(paid, 'judgment')} ended with no verdict. {example.explained(study)}\n"
        f"{_asking_again(study, options)}"
    )


def _ending_of(trace: Trace) -> Useless:
    assert trace.ending
    calls = [*(trace.swapped.played if trace.swapped else ()), *trace.calls]
    failed = (call for call in reversed(calls) if call.reading.outcome == trace.ending.outcome)
    # A reply that gave its verdict ends a judgment too, if a function reads `data` that it lacks.
    return Useless(trace.task.key, next(failed, structs.replace(calls[-1], reading=trace.ending)))
