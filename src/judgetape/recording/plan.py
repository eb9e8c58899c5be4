"""What a study has recorded, what it has yet to ask, and what that may cost."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from math import sqrt
from typing import NamedTuple

from judgetape.cassettes.recording import digest_of
from judgetape.cassettes.store import Cassette
from judgetape.core.json_text import json_text
from judgetape.judges.judge import Judge
from judgetape.protocols.call import render_call
from judgetape.protocols.labelling import LABEL_STAGE, labelling_protocol
from judgetape.protocols.protocol import Protocol, Stage
from judgetape.protocols.variants.variant import Variant
from judgetape.recording.brake import Group
from judgetape.recording.tickets import WaitingBatch, waiting_batches
from judgetape.study.definition import StudyDefinition
from judgetape.study.misses import check_intact
from judgetape.study.playback import Doubt, Playback
from judgetape.study.tape import Played, Task
from judgetape.study.walk import Trace

# Guesses, until a stage has enough recorded usage to go by.
_ENOUGH_REPLIES = 5
_TOKENS_A_BYTE = (1 / 5, 1 / 2.5)
_VISIBLE_TOKENS = (150, 1500)
_RECORD_BYTES = 2500
_LEAST_SPREAD = 0.1


class Range(NamedTuple):
    """An estimate that is expected to lie between `low` and `high`."""

    low: float
    high: float

    def times(self, factor: float) -> "Range":
        """Return the range with both ends multiplied by `factor`."""
        return Range(self.low * factor, self.high * factor)


def total_of(ranges: list[Range]) -> Range:
    return Range(sum(each.low for each in ranges), sum(each.high for each in ranges))


@dataclass
class PlanRow:
    """The part of a plan for one `judge` under one `protocol`."""

    judge: str
    protocol: str
    simulated: bool
    """Whether the judge is simulated, so that its calls are free."""
    recorded: int
    """The number of calls that the cassette already holds."""
    stale: int
    """The number of calls to make again, because their request has changed."""
    missing: int
    """The number of calls that were never recorded."""
    input_tokens: Range
    """The tokens that the calls to make are expected to send."""
    output_tokens: Range
    """The tokens that they are expected to get back, thinking included."""
    cost: Range | None
    """What they are expected to cost in US dollars, or None if the price is unknown."""
    from_usage: bool
    """Whether the ranges rest on recorded usage, and not on a guess."""

    @property
    def calls(self) -> int:
        """The number of calls to make, which are the stale ones and the missing ones."""
        return self.stale + self.missing


@dataclass
class Work:
    """What recording needs of a plan, beyond what a user reads in it."""

    playback: Playback
    is_pilot: bool = False
    unfinished: list[Task] = field(default_factory=list)
    troubled: set[tuple[str, str]] = field(default_factory=set)
    """The data set and id of each comparison that has a judgment with no verdict."""
    last_replies: set[str] = field(default_factory=set)
    """The ids of those judgments' useless replies."""
    usefulness: Counter[Group] = field(default_factory=Counter)
    shared: set[tuple[str, str, int]] = field(default_factory=set)
    """The judge, digest and repeat of each call to make that several judgments may wait for."""
    unlimited: set[str] = field(default_factory=set)
    """The judges that are to make a call whose reply may be of any length."""

    @property
    def proven(self) -> list[Group]:
        return [group for group, balance in self.usefulness.items() if balance > 0]


@dataclass(repr=False)
class Plan:
    """The calls that a study has yet to make, and their cost. `print` shows it as a table."""

    rows: list[PlanRow]
    """There is a row for each judge and protocol."""
    renamed: int
    """The number of calls that are stored under an old name. They count as recorded."""
    doubts: list[Doubt]
    """Each `judge` whose missing calls are `stored_under` another name, or for an earlier text of
    its function. `record` then needs `reuse`."""
    batches: list[WaitingBatch]
    """The batches that await collection. Their calls count as missing, but are paid for."""
    work: Work
    """What recording needs beyond the above. @private"""

    @property
    def calls(self) -> int:
        """The number of calls to make."""
        return sum(row.calls for row in self.rows)

    @property
    def paid_calls(self) -> int:
        """The number of calls to make to judges that are not simulated."""
        return sum(row.calls for row in self.rows if not row.simulated)

    @property
    def cost(self) -> Range | None:
        """The range of their cost in US dollars, or None if any judge's price is unknown."""
        known = [row.cost for row in self.rows if row.cost]
        return total_of(known) if len(known) == len(self.rows) else None

    def to_json(self) -> str:
        """Return the JSON that `judgetape plan --json` prints."""
        names = ("rows", "calls", "cost", "renamed", "doubts", "batches")
        return json_text({name: getattr(self, name) for name in names})

    # The table is laid out in a layer above, which is imported only to display it.
    def __str__(self) -> str:
        from judgetape.report.display import plain_plan

        return plain_plan(self)

    __repr__ = __str__


@dataclass(slots=True, eq=False)
class _StageCount:
    recorded: int = 0
    stale: int = 0
    missing: int = 0
    bytes_to_send: int = 0
    usable: int = 0
    record_bytes: int = 0
    metered: int = 0
    metered_bytes: int = 0
    input_tokens: int = 0
    outputs: list[int] = field(default_factory=list)
    unseen_records: dict["_StageCount", int] = field(default_factory=lambda: defaultdict(int))
    """How often a call to make will be shown a record that is not yet written, by its stage."""
    like: "_StageCount | None" = None
    """For a variant, its base's deciding stage, whose usage is a guide until it has its own."""

    @property
    def to_make(self) -> int:
        return self.stale + self.missing

    @property
    def guide(self) -> "_StageCount":
        """The count whose usage foretells this one's."""
        return self.like if self.like and self.metered < _ENOUGH_REPLIES else self

    def add(self, played: Played) -> None:
        self.recorded += 1
        self.usable += played.reading.outcome == "ok"
        self.record_bytes += len(played.reading.text)
        reply = played.reply
        if reply.input_tokens and reply.output_tokens is not None and not reply.simulated:
            self.metered += 1
            self.metered_bytes += played.request_size
            self.input_tokens += reply.input_tokens
            self.outputs.append(reply.output_tokens)


_Counts = dict[str, _StageCount]
"""By stage, for the calls that one judge answers under one protocol."""


def plan_of(
    study: StudyDefinition, batch: bool = False, retry_invalid: bool = False, reuse: bool = False
) -> Plan:
    with Cassette(study.cassette) as cassette:
        return make_plan(study, Playback(study, cassette, reuse), batch, retry_invalid)


def make_plan(
    study: StudyDefinition, playback: Playback, batch: bool = False, retry_invalid: bool = False
) -> Plan:
    counts = _counted(study, work := Work(playback), batch)
    if retry_invalid and work.last_replies:
        playback.again = frozenset(work.last_replies)
        counts = _counted(study, work := Work(playback), batch)
    work.is_pilot = study.pilot_of is not None
    rows = [
        _row(name, study.roster[name], protocol, stages, batch)
        for (name, protocol), stages in counts.items()
    ]
    batches = waiting_batches(study.cassette)
    return Plan(rows, len(playback.found()), sorted(playback.doubts), batches, work)


def _counted(
    study: StudyDefinition, work: Work, batch: bool
) -> dict[tuple[str, Protocol], _Counts]:
    asked = [
        (stage.judge or judge, protocol)
        for judge in study.judges
        for protocol in study.protocols_of(judge)
        for stage in protocol.own_stages
    ]
    if study.labeller:
        asked.append((study.labeller, labelling_protocol(study.labeller)))
    counts = {pair: {stage.name: _StageCount() for stage in pair[1].stages} for pair in asked}
    for (judge, protocol), stages in counts.items():
        if isinstance(protocol, Variant) and (base := counts.get((judge, protocol.base))):
            stages[protocol.decision.name].like = base[protocol.base.decision.name]
    for trace in work.playback.traces():
        task = trace.task
        for played in trace.played:
            stage = played.call.stage.name
            _count_of(counts, task, played.call.stage).add(played)
            if batch:
                group = (played.judge, task.protocol.name, stage, task.key.dataset)
                work.usefulness[group] += 1 if played.reading.outcome == "ok" else -1
        if not trace.is_finished:
            work.unfinished.append(task)
            _count_calls_left(trace, counts, work)
        elif any(reading and reading.outcome != "ok" for reading in (trace.ending, trace.labels)):
            work.troubled.add((task.key.dataset, task.key.comparison))
            last = {each.call.stage.name: each for each in trace.played}.values()
            work.last_replies.update(it.entry.id for it in last if it.reading.outcome != "ok")
    work.unlimited.update(
        judge
        for (judge, protocol), stages in counts.items()
        for stage in protocol.stages
        if stages[stage.name].to_make and study.roster[judge].token_limit_in(stage) is None
    )
    return counts


def _count_of(counts: dict[tuple[str, Protocol], _Counts], task: Task, stage: Stage) -> _StageCount:
    protocol = labelling_protocol(stage.judge) if stage.name == LABEL_STAGE else task.protocol
    return counts[task.judge_of(stage), protocol][stage.name]


def _count_calls_left(
    trace: Trace, counts: dict[tuple[str, Protocol], _Counts], work: Work
) -> None:
    task, known = trace.task, trace.sources | trace.records_shown()
    requests = {each.call.stage.name: each.request for each in trace.pending}
    for stage in trace.stages_left():
        judge = task.judge_of(stage)
        count, request = _count_of(counts, task, stage), requests.get(stage.name)
        digest, playback = digest_of(request or b""), work.playback
        if task.study.roster[judge].shares_replies:
            if (judge, digest, task.key.repeat) in work.shared:
                continue
            work.shared.add((judge, digest, task.key.repeat))
        earlier = [entry for entry in playback.entries_of(task.key) if entry.stage == stage.name]
        if earlier and not any(
            entry.digest == digest and playback.marks.fit(entry, judge) for entry in earlier
        ):
            check_intact(earlier[0])
            count.stale += 1
        else:
            count.missing += 1
        if request:
            count.bytes_to_send += len(request)
        elif stage.name == LABEL_STAGE:
            count.bytes_to_send += sum(map(len, trace.sources.values())) + 2 * _RECORD_BYTES
        elif not task.study.roster[judge].simulated:
            call = render_call(stage, {name: known.get(name, "") for name in stage.sees})
            count.bytes_to_send += len(
                task.study.roster[judge].encoded_request(call, task.comparison)
            )
            writer = (trace.base or trace).task
            for earlier_stage in writer.protocol.stages:
                if earlier_stage.name in stage.sees and earlier_stage.name not in known:
                    count.unseen_records[_count_of(counts, writer, earlier_stage)] += 1


def _row(name: str, judge: Judge, protocol: Protocol, stages: _Counts, batch: bool) -> PlanRow:
    counts = stages.values()
    inputs, outputs, costs = [], [], []
    to_make = [each for each in protocol.stages if stages[each.name].to_make]
    price = None
    if to_make and not judge.simulated:
        price = judge.price()
        for stage in to_make:
            calls, prompt, reply = _tokens_a_call(judge, stage, stages[stage.name])
            inputs.append(prompt.times(calls))
            outputs.append(reply.times(calls))
            if price:
                least = min(price.expected(prompt.low, reply.low, batch))
                most = max(price.expected(prompt.high, reply.high, batch))
                costs.append(Range(least, most).times(calls))
    return PlanRow(
        name,
        protocol.name,
        simulated=judge.simulated,
        recorded=sum(count.recorded for count in counts),
        stale=sum(count.stale for count in counts),
        missing=sum(count.missing for count in counts),
        input_tokens=Range(*map(round, total_of(inputs))),
        output_tokens=Range(*map(round, total_of(outputs))),
        cost=None if inputs and price is None else total_of(costs),
        from_usage=all(stages[stage.name].guide.metered >= _ENOUGH_REPLIES for stage in to_make),
    )


def _tokens_a_call(judge: Judge, stage: Stage, own: _StageCount) -> tuple[float, Range, Range]:
    """The calls to expect of a stage, and each one's input and output tokens."""
    calls, count = own.to_make, own.guide
    unseen_bytes = sum(
        times * (writer.record_bytes / writer.usable if writer.usable else _RECORD_BYTES)
        for writer, times in own.unseen_records.items()
    )
    size = (own.bytes_to_send + unseen_bytes) / calls
    if count.metered < _ENOUGH_REPLIES:
        most = _VISIBLE_TOKENS[1] + judge.thinking_tokens
        most = min(most, judge.token_limit_in(stage) or most)
        return calls, Range(*_TOKENS_A_BYTE).times(size), Range(min(_VISIBLE_TOKENS[0], most), most)
    prompt = size * count.input_tokens / count.metered_bytes
    mean = sum(count.outputs) / count.metered
    deviation = sqrt(sum((tokens - mean) ** 2 for tokens in count.outputs) / (count.metered - 1))
    spread = max(_LEAST_SPREAD * mean, 2 * deviation * sqrt(1 / count.metered + 1 / calls))
    attempts_a_call = count.recorded / max(count.usable, 1)
    return (
        calls * attempts_a_call,
        Range(1 - _LEAST_SPREAD, 1 + _LEAST_SPREAD).times(prompt),
        Range(max(0, mean - spread), mean + spread),
    )
