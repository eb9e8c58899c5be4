"""Following one judgment through a cassette, as far as its recordings go.

Replay, planning and every way of recording drive the protocol's step through here alone.
"""

import typing
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from operator import attrgetter

from msgspec import Struct, structs

from judgetape.cassettes.file import Entry, damaged
from judgetape.cassettes.recording import (
    Provenance,
    Recording,
    Response,
    digest_of,
    new_recording,
)
from judgetape.core.comparison import Comparison
from judgetape.core.judgment import JudgmentKey
from judgetape.core.verdict import ORDERS, Choice, Order
from judgetape.judges.judge import Judge, JudgeCall
from judgetape.judges.wire.api import NotAReply
from judgetape.protocols.labelling import labelling_protocol, labelling_sources
from judgetape.protocols.protocol import Protocol, Stage
from judgetape.protocols.step import Reading, read_reply, sources_shown, step
from judgetape.protocols.variants.variant import Variant, own_stages
from judgetape.study.chains import Played as Played
from judgetape.study.chains import fed_to, find_reply, leads_among, reopened_stages
from judgetape.study.definition import StudyDefinition
from judgetape.study.marks import Marks

_request_of = attrgetter("stage", "digest")


class Stored(typing.Protocol):
    """A cassette, or a view of one in which renamed calls stand under their new names."""

    marks: Marks

    def entries_of(self, key: JudgmentKey) -> Sequence[Entry]: ...

    def entries_with(self, digest: str) -> Sequence[Entry]: ...


class Task(Struct, frozen=True, gc=False):
    """A judgment to be made, or to be labelled."""

    key: JudgmentKey
    roster: Mapping[str, Judge]
    protocol: Protocol
    comparison: Comparison
    attempts: int
    to_label: Reading | None = None
    again: frozenset[str] = frozenset()
    """The ids of useless replies after which their stage is to get a new round of attempts."""

    @property
    def order(self) -> Order:
        return self.key.order  # type: ignore[return-value]

    def judge_of(self, stage: Stage) -> str:
        """Who answers a stage's calls. They are filed under `key` whoever that is."""
        return stage.judge or self.key.judge

    def judges(self) -> set[str]:
        return set(map(self.judge_of, own_stages(self.protocol)))

    @property
    def may_wait(self) -> bool:
        """Whether its calls can depend on another judge's, or on another task's."""
        return isinstance(self.protocol, Variant) or len(self.judges()) > 1

    def sources(self) -> dict[str, str]:
        judged = self.to_label
        if judged is None or judged.verdict is None:
            return sources_shown(self.comparison, self.order, self.protocol.inputs)
        return labelling_sources(self.comparison, self.order, judged.text, judged.verdict)


class Pending(JudgeCall, frozen=True, gc=False):
    judge: str
    task: Task
    fed: dict[str, str]
    marks: dict[str, str]

    def recording(self, response: Response, provenance: Provenance) -> Recording:
        identity = (self.task.key, self.call.stage.name, self.call.attempt)
        return new_recording(*identity, self.request, response, provenance, self.fed, self.marks)


class Trace(Struct, gc=False):
    task: Task
    sources: dict[str, str]
    played: list[Played]
    """The calls that are filed under the task's own key."""
    pending: list[Pending]
    """The calls that can be made now.

    There are none once there is an ending, nor while a variant waits for its base's record. Only
    the base ever asks for that record, so no way of recording can buy it twice.
    """
    ending: Reading | None
    base: "Trace | None" = None
    """For a variant, the judgment whose record it reads."""

    @property
    def borrowed(self) -> list[Played]:
        """For a variant, the calls of its base that wrote the record."""
        decision = self.task.protocol.stages[-1].name
        shared = self.base.played if self.base else ()
        return [each for each in shared if each.call.stage.name != decision]

    @property
    def calls(self) -> list[Played]:
        """Every call that the verdict rests on."""
        return [*self.borrowed, *self.played] if self.base else self.played

    @property
    def simulated(self) -> bool:
        """A hosted judge's replies are too, if they came from the mock server."""
        roster = self.task.roster
        for each in self.calls:
            if each.reply.simulated or roster[each.judge].simulated:
                return True
        return bool(self.pending) and any(roster[it.judge].simulated for it in self.pending)

    def records(self) -> dict[str, str]:
        """What each stage that is done passed on, by its name."""
        return {
            each.call.stage.name: each.reading.text
            for each in self.calls
            if each.reading.outcome == "ok"
        }

    def records_shown(self) -> dict[str, str]:
        """`records`, with a variant's edit made to those that its deciding call sees."""
        protocol, records = self.task.protocol, self.records()
        if isinstance(protocol, Variant) and protocol.record_stages.keys() <= records.keys():
            return records | protocol.shown(records, self.task.key)
        return records

    def calls_left(self) -> int:
        """If every reply to come is readable."""
        return len(self.stages_left())

    def stages_left(self) -> list[Stage]:
        """The stages that this task has still to buy."""
        if self.ending:
            return []
        done = self.records()
        return [stage for stage in own_stages(self.task.protocol) if stage.name not in done]


def tasks_of(
    study: StudyDefinition,
    again: frozenset[str] = frozenset(),
    comparisons: Iterable[Comparison] = (),
) -> Iterator[Task]:
    # By comparison first, so that a run that stops early leaves whole comparisons.
    for comparison in comparisons or study.comparisons:
        name = (comparison.dataset, comparison.id)
        for judge, protocol in study.cells:
            for repeat in range(1, study.repeats + 1):
                for order in ORDERS:
                    key = JudgmentKey(judge, protocol.name, *name, order, repeat)
                    yield Task(key, study.roster, protocol, comparison, study.attempts, None, again)


def traces_on(
    study: StudyDefinition,
    comparison: Comparison,
    cassette: Stored,
    again: frozenset[str] = frozenset(),
) -> list[Trace]:
    """Each judgment's trace, followed by that of its labelling where it has one."""
    traces = []
    for trace in follow_each(tasks_of(study, again, [comparison]), cassette):
        traces.append(trace)
        task, ending = trace.task, trace.ending
        if ending and ending.verdict and is_labelled(study, task):
            asked = (study.roster, labelling_protocol(study.labeller), comparison, task.attempts)
            traces.append(follow(Task(task.key, *asked, to_label=ending, again=again), cassette))
    return traces


def follow_each(tasks: Iterable[Task], cassette: Stored) -> Iterator[Trace]:
    """A base is followed once for all the variants of its comparison that come together."""
    followed: dict[JudgmentKey, Trace] = {}
    comparison = None
    for task in tasks:
        if task.comparison is not comparison:
            comparison = task.comparison
            followed.clear()
        trace = follow(task, cassette, followed)
        if task.to_label is None:
            followed[task.key] = trace
        yield trace


def is_labelled(study: StudyDefinition, task: Task) -> bool:
    """Whether the labeller is asked about this judgment. A variant pays for one call, no more."""
    return bool(
        study.labeller
        and task.comparison.rationale
        and task.comparison.gold in (Choice.A, Choice.B)
        and task.to_label is None
        and not isinstance(task.protocol, Variant)
        # A scorer explains nothing.
        and not task.roster[task.key.judge].own_protocol
    )


def in_waves(
    tasks: Iterable[Task], cassette: Stored, answer: Callable[[list[Trace]], Iterable[Trace]]
) -> None:
    """Hand `answer` the unfinished traces again and again, as its replies uncover later calls.

    It stores what replies it can, and returns the traces that are worth following again.
    """
    while True:
        unfinished = [trace for trace in follow_each(tasks, cassette) if trace.ending is None]
        ready = [trace for trace in unfinished if trace.pending]
        if not ready:
            return
        again = list(answer(ready))
        waiting = [trace for trace in unfinished if not trace.pending] if again else []
        tasks = [trace.task for trace in (*again, *waiting)]


def follow(task: Task, cassette: Stored, followed: dict[JudgmentKey, Trace] | None = None) -> Trace:
    """`followed` keeps the trace of a variant's base, which saves reading it again."""
    trace = _follow(task, cassette, followed)
    if trace.ending is None and (context := task.comparison.released_context):
        # An earlier release may have paid for this judgment, with the context as it read it.
        as_released = structs.replace(task.comparison, context=context)
        released = _follow(structs.replace(task, comparison=as_released), cassette, followed)
        if len(released.played) > len(trace.played):
            return released
    return trace


def _follow(task: Task, cassette: Stored, followed: dict[JudgmentKey, Trace] | None) -> Trace:
    base = None
    if isinstance(task.protocol, Variant):
        key = task.protocol.base_key(task.key)
        followed = {} if followed is None else followed
        if key not in followed:
            own = structs.replace(task, key=key, protocol=task.protocol.base)
            followed[key] = follow(own, cassette)
        base = followed[key]
    entries = cassette.entries_of(task.key)
    if len(entries) < 2 or len(set(map(_request_of, entries))) == len(entries):
        return _walk(task, cassette, entries, None, base)
    entries, traces = leads_among(entries), []
    for lead in entries:
        traces.append(_walk(task, cassette, entries, lead, base))
        if traces[-1].ending:
            return traces[-1]
    return max(traces, key=lambda trace: len(trace.played))


def _walk(
    task: Task, cassette: Stored, entries: Sequence[Entry], lead: Entry | None, base: Trace | None
) -> Trace:
    sources, protocol, comparison = task.sources(), task.protocol, task.comparison
    readings: dict[str, list[Reading]] = {}
    played: list[Played] = []
    pending: list[Pending] = []
    trace = Trace(task, sources, played, pending, None, base)
    if base:
        shown = trace.records_shown()
        if len(shown) < len(protocol.stages) - 1:
            # The record is still to come, or its failure ends the variant as it ended the base.
            trace.ending = base.ending
            return trace
        readings = {name: [Reading("ok", text)] for name, text in shown.items()}
    after: dict[str, Entry] = {}
    while not pending:
        calls = step(protocol, sources, readings, task.attempts)
        if isinstance(calls, Reading):
            reopened = calls.outcome != "ok" and reopened_stages(task.again, played, entries)
            if not reopened or reopened.keys().isdisjoint(readings):
                trace.ending = calls
                break
            after |= reopened
            readings = {name: tried for name, tried in readings.items() if name not in reopened}
            continue
        is_given_up = False
        for call in calls:
            stage = call.stage
            if before := after.get(stage.name):
                call = structs.replace(call, attempt=before.attempt + call.attempt)
            name = task.judge_of(stage)
            judge = task.roster[name]
            request = judge.encoded_request(call, comparison)
            digest, fit = digest_of(request), cassette.marks.fit
            own = [entry for entry in entries if entry.digest == digest and fit(entry, name)]
            entry, is_passed_over = find_reply(call, digest, own, lead)
            if entry is None and judge.shares_replies:
                entry = _shared_reply(task.key, digest, cassette)
            tried = readings.get(stage.name)
            if (
                entry is None
                and judge.repeats_itself
                and tried
                and tried[-1].outcome == "truncated"
            ):
                tried[-1] = structs.replace(tried[-1], is_final=True)
                is_given_up = True
            elif entry is None:
                fed = fed_to(stage.sees, trace.calls)
                if before and call.attempt == before.attempt + 1:
                    fed[stage.name] = before.id
                asked = (task.key, comparison, protocol, call, request)
                pending.append(Pending(*asked, name, task, fed, cassette.marks.of(name)))
            if entry is None:
                continue
            response = entry.response()
            try:
                reply = judge.reply_in(response)
            except NotAReply as error:
                raise damaged(entry.place, error) from None
            reading = read_reply(call, reply.outcome, reply.text, response.edition)
            if is_passed_over and reading.outcome == "ok":
                # A better parser can read it now, but a later attempt fed the next stage.
                reading = Reading("unreadable")
            readings.setdefault(stage.name, []).append(reading)
            played.append(Played(name, call, entry, reply, reading, len(request)))
        if is_given_up:
            pending.clear()
    return trace


def _shared_reply(key: JudgmentKey, digest: str, cassette: Stored) -> Entry | None:
    """The judge's earliest reply to this request, whichever judgment it was made for."""
    replies = (
        entry
        for entry in cassette.entries_with(digest)
        if (entry.key.judge, entry.key.repeat) == (key.judge, key.repeat)
        and cassette.marks.fit(entry, key.judge)
    )
    return min(replies, key=attrgetter("time", "id"), default=None)
