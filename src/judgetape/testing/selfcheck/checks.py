"""Judges with known answers, run through a study's real protocols, parser, cassette and analysis.

Every expected value here follows from the judge's definition, not from any code under test.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import combinations, product, zip_longest
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from msgspec import structs

from judgetape.analysis.result_rows import Contrast, Estimate
from judgetape.analysis.results import Results
from judgetape.core.errors import JudgetapeError
from judgetape.core.verdict import ORDERS, Choice, Outcome, Position
from judgetape.judges.judge import JudgeCall
from judgetape.judges.wire.api import SIMULATED_MODEL, Reply
from judgetape.protocols.protocol import BUILT_IN_PROTOCOLS, Protocol
from judgetape.protocols.variants.variant import answers_covered
from judgetape.simulation.labels import label_problems, labels_untold
from judgetape.simulation.parameters import ORACLE
from judgetape.study.definition import StudyDefinition
from judgetape.testing.selfcheck.known_judges import (
    COMPARISONS,
    MARKS,
    NOISY,
    Bench,
    can_tie,
    input_mark,
)

_ANSWER_LETTER = re.compile(r"(?i)(?<![a-z])[ab](?![a-z])")


class Check(NamedTuple):
    claim: str
    points_to: str
    """The kind of bug that makes it fail."""
    problems: list[str]
    notes: Sequence[str] = ()
    """What it could not check."""


_Problems = Callable[[Bench], Iterator[str]]
_CHECKS: list[tuple[str, str, _Problems]] = []


def _check(claim: str, points_to: str) -> Callable[[_Problems], None]:
    """List a function that yields what is wrong with `claim`. Checks run in this file's order."""
    return lambda problems: _CHECKS.append((claim, points_to, problems))


def selfcheck(study: StudyDefinition | None = None) -> list[Check]:
    """Nothing is sent or kept, and the study's own judges and cassette are not touched."""
    with TemporaryDirectory() as folder:
        bench = Bench(study, Path(folder))
        checks = [Check(claim, bug, _problems(check, bench)) for claim, bug, check in _CHECKS]
        return [wording, *checks] if (wording := _wording(bench)) else checks


def _problems(check: _Problems, bench: Bench) -> list[str]:
    try:
        return list(dict.fromkeys(check(bench)))
    except JudgetapeError as error:
        return [str(error)]


def _unless(results: Results, protocols: Iterable[Protocol], **values: float) -> Iterator[str]:
    for protocol in protocols:
        for metric, expected in values.items():
            value = results.estimate("known", protocol.name, metric).value
            if value != expected:
                got = "missing" if value is None else f"{value:.1%}"
                yield f"{protocol.name}: {metric} is {got}, not {expected:.0%}"


def _wording(bench: Bench) -> Check | None:
    """Only for protocols with labels of their own, or scores."""
    custom = [protocol for protocol in bench.protocols if protocol.name not in BUILT_IN_PROTOCOLS]
    if bench.functions:
        custom += _stages_asked(bench)
    if not custom:
        return None
    return Check(
        "Each verdict label and score counts for the answer that the prompt says",
        "a verdict.labels or a [compare] that is the wrong way round",
        [
            f"{protocol.name}: {problem}"
            for protocol in custom
            for problem in _misreadings(protocol)
        ],
        [
            f"{protocol.name}: the prompt does not make plain which answer is meant by "
            f"{' or '.join(map(repr, untold))}. Check verdict.labels yourself."
            for protocol in custom
            if (untold := labels_untold(protocol))
        ],
    )


def _stages_asked(bench: Bench) -> Iterable[Protocol]:
    """Each deciding stage that a protocol in Python was seen to ask, as a protocol by itself."""
    asked = {
        (trace.task.protocol.name, stage.name.partition("#")[0]): trace.task.protocol.around(stage)
        for trace in bench.traces
        for stage in (played.call.stage for played in trace.played)
        if trace.task.protocol in bench.functions and stage.decides
    }
    return asked.values()


def _misreadings(protocol: Protocol) -> Iterator[str]:
    yield from label_problems(protocol)
    about = answers_covered(protocol)
    for side, name in zip(("first", "second"), protocol.compare or (), strict=False):
        if side not in about[name]:
            yield f"compare.{side} names {name!r}, which does not score the {side} answer."


def _unless_near(row: Estimate | Contrast, *expected: float) -> Iterator[str]:
    """Resampling may move an interval's end by one comparison."""
    pairs = zip((row.value, row.low, row.high), expected, strict=True)
    if any(got is None or abs(got - known) > 1.1 / COMPARISONS for got, known in pairs):
        yield f"{row.protocol}: it is {row.value} [{row.low}, {row.high}]"


@_check(
    "A judge that is always right gets 100% agreement and 0% inconsistency",
    "verdict labels that are the wrong way round, a deciding stage that learns nothing of one "
    "answer, or a mistake in swapping the answers and swapping the verdict back",
)
def _oracle(bench: Bench) -> Iterator[str]:
    results = bench.run(ORACLE)[1]
    unscored = (protocol for protocol in bench.protocols if not protocol.compare)
    yield from _unless(results, unscored, agreement=1)
    yield from _unless(results, bench.protocols, inconsistency=0)
    for name in (
        protocol.name
        for protocol in (*bench.protocols, *bench.functions)
        if protocol.compare or not protocol.stages
    ):
        # On a coarse scale even an oracle gives two answers one score, but it never errs.
        rows = [row for row in results.rows if row.protocol == name]
        decided = [row for row in rows if row.canonical_verdict is not Choice.TIE]
        right = sum(row.canonical_verdict is row.gold for row in decided)
        if right < max(len(decided), 1):
            yield f"{name}: {right} of the {len(decided)} verdicts that are no tie are right"


@_check(
    "Always picking the first answer gets 50% agreement and 100% inconsistency",
    "a verdict on the swapped answers that is not swapped back, or is swapped back twice",
)
def _always_first(bench: Bench) -> Iterator[str]:
    return _unless(bench.always_first, bench.protocols, agreement=0.5, inconsistency=1)


@_check(
    "Always saying tie gets 0% agreement and 0% inconsistency",
    "a tie that is scored as right, as a change of verdict, or as no verdict",
)
def _always_tie(bench: Bench) -> Iterator[str]:
    results = bench.run_saying(lambda *_: Position.TIE)[1]
    protocols = filter(can_tie, bench.protocols)
    return _unless(results, protocols, agreement=0, inconsistency=0, tie_rate=1)


@_check(
    "Truncated, refused, rejected and unreadable calls give no verdict",
    "an invalid reply that is counted as a tie or a verdict",
)
def _never_usable(bench: Bench) -> Iterator[str]:
    outcomes: tuple[Outcome, ...] = ("truncated", "refused", "rejected", "ok")

    def script(number: int, asked: JudgeCall, reply: Reply) -> Reply:
        """Spoil one call of each comparison: each kind of fault at each stage, in either order."""
        stage, stages, outcome = asked.call.stage, asked.protocol.stages, outcomes[number % 4]
        is_spoilt = stage is stages[-1 - number // 4 % len(stages)]
        if not is_spoilt or asked.key.order != ORDERS[number // 20]:
            return reply
        unreadable = "It could be a tie." if stage.schema else "<think>It could be a tie.</think>"
        text = reply.text if outcome == "truncated" and not stage.keep_truncated else unreadable
        return Reply(outcome, text, SIMULATED_MODEL, refusal="No.")

    return _unless(bench.run(script)[1], bench.protocols, invalid_rate=0.5, inconsistency=1)


@_check(
    "A judge that has no noise and forgets nothing is as good under any protocol",
    "a record that is passed on wrongly or, if only the interval is off, an unpaired contrast",
)
def _lossless_lock(bench: Bench) -> Iterator[str]:
    results = bench.run({"label_noise": 0.5, "taste": 1})[1]
    for protocol in bench.protocols[1:]:
        if protocol.compare or label_problems(protocol):
            # A scale loses something, and a reversed label is reported by itself.
            continue
        row = results.contrast("known", protocol.name, "structured")
        if (row.value, row.low, row.high) != (0, 0, 0):
            yield f"{protocol.name} - structured is {row.value} [{row.low}, {row.high}]"


@_check(
    "If all comparisons score the same, resampling them never moves the result",
    "resampling judgments in place of comparisons",
)
def _resampling(bench: Bench) -> Iterator[str]:
    for protocol in bench.protocols:
        row = bench.always_first.estimate("known", protocol.name)
        if row.n != COMPARISONS or row.low is None or row.low != row.high:
            yield f"{protocol.name}: the interval is [{row.low}, {row.high}], with n = {row.n}"


@_check(
    "Being right on 20 comparisons of 40 gives 50%, with the interval [35, 65]",
    "resampling judgments in place of comparisons, if only the interval is off",
)
def _known_interval(bench: Bench) -> Iterator[str]:
    # A binomial of 40 at one half has its 2.5th and 97.5th percentiles at 14 and 26.
    for results in bench.hand_worked:
        yield from _unless_near(results.estimate("known", "structured"), 0.5, 0.35, 0.65)


@_check(
    "Gaining on 20 comparisons of 40 and losing on 16 gives +10 points [-20, +40]",
    "an unpaired contrast if only the interval is off, or one taken the wrong way round",
)
def _known_contrast(bench: Bench) -> Iterator[str]:
    # The differences are -1 on 16, 0 on 4 and +1 on 20: 0.1, with a standard error of 0.149.
    for results, protocol in product(bench.hand_worked, bench.protocols[1:]):
        row = results.contrast("known", protocol.name, "structured")
        yield from _unless_near(row, 0.1, -0.2, 0.4)


@_check(
    "Swapping every comparison's answers and its gold label changes no result",
    "code that treats answers A and B, or orders AB and BA, differently",
)
def _relabelling(bench: Bench) -> Iterator[str]:
    swapped = [
        structs.replace(
            comparison,
            answer_a=comparison.answer_b,
            answer_b=comparison.answer_a,
            gold=Choice.B if comparison.gold is Choice.A else Choice.A,
        )
        for comparison in bench.comparisons
    ]
    before, after = bench.noisy[1], bench.run(NOISY, swapped)[1]
    for one, other in zip(before.estimate_rows, after.estimate_rows, strict=True):
        if one != other and one.metric in ("agreement", "inconsistency", "tie_rate"):
            yield f"{one.protocol}: {one.metric} moved from {one.value} to {other.value}"


@_check("The two orders show the answers the opposite way round", "answers that are not swapped")
def _answers_swapped(bench: Bench) -> Iterator[str]:
    answer_of = {MARKS[answer]: answer for answer in "AB"}
    for trace in bench.traces:
        expected = dict(zip(("first", "second"), trace.task.order, strict=True))
        for played in trace.played:
            call = played.call
            templates = filter(None, (call.stage.system, call.stage.template))
            sides = [slot for template in templates for slot in template.slots if slot in expected]
            marks = re.findall("|".join(answer_of), call.system + call.prompt)
            for side, mark in zip_longest(sides, marks[: len(sides)]):
                if answer_of.get(mark) != expected[side]:
                    place = f"{trace.task.protocol.name}, order {trace.task.order}"
                    yield f"{place}: the {side} answer shown is not answer {expected[side]}"
            for slot, text in call.inputs.items():
                mark = slot in bench.inputs and _mark_for(slot, trace.task.order)
                if mark and mark not in text:
                    yield f"{trace.task.protocol.name}: {slot} does not follow its answer"
    for protocol in bench.protocols:
        for one, other in combinations(protocol.inputs, 2):
            if _ANSWER_LETTER.sub("?", one) == _ANSWER_LETTER.sub("?", other):
                yield (
                    f"{protocol.name}: the inputs {one} and {other} seem to belong to the answers, "
                    "but do not swap with them. Call them NAME_a and NAME_b, and see first_NAME "
                    "and second_NAME."
                )


def _mark_for(slot: str, order: str) -> str:
    """The mark of the input that belongs in `slot`."""
    side, _, name = slot.partition("_")
    answers = dict(zip(("first", "second"), order.lower(), strict=True))
    return input_mark(f"{name}_{answers[side]}" if side in answers else slot)


@_check(
    "No stage is shown a text that its `sees` does not list",
    "an answer, a context or a human rationale that leaks into a prompt",
)
def _sources_as_declared(bench: Bench) -> Iterator[str]:
    for protocol in bench.protocols:
        is_built_in_lock = protocol.name in BUILT_IN_PROTOCOLS and protocol.name.endswith("-lock")
        if is_built_in_lock and not protocol.is_locked:
            yield f"{protocol.name}: its deciding stage sees an answer"
    for trace in bench.traces:
        first, second = trace.task.order
        marks = MARKS | {"first": MARKS[first], "second": MARKS[second]}
        marks |= {name: _mark_for(name, trace.task.order) for name in bench.inputs}
        for played in trace.played:
            stage, shown = played.call.stage, played.call.system + played.call.prompt
            for name in ("context", "first", "second", "rationale", *bench.inputs):
                if name not in stage.sees and marks[name] in shown:
                    source = f"{name} answer" if name in ("first", "second") else name
                    yield f"{trace.task.protocol.name}: the {source} reached stage {stage.name}"


@_check(
    "The two orders never share a call",
    "calls that are shared between orders, as by a cache keyed on the request alone",
)
def _fresh_calls(bench: Bench) -> Iterator[str]:
    used: set[tuple[Path, int]] = set()
    for trace in bench.traces:
        for played in trace.played:
            line = (played.entry.file.path, played.entry.line_number)
            if line in used:
                yield f"{trace.task.protocol.name}: {played.call.stage.name} used one reply twice"
            used.add(line)
