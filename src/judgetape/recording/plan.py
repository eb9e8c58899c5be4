"""What a study has recorded, what it has yet to ask, and what that may cost."""

from collections import defaultdict
from dataclasses import dataclass, field
from math import sqrt
from typing import NamedTuple

from judgetape.cassettes.recording import digest_of
from judgetape.cassettes.store import Cassette
from judgetape.core.json_text import json_text
from judgetape.judges.judge import Judge
from judgetape.protocols.labelling import labelling_protocol
from judgetape.protocols.protocol import Protocol, Stage
from judgetape.protocols.step import render_call
from judgetape.protocols.variants.variant import own_stages
from judgetape.study.definition import StudyDefinition
from judgetape.study.misses import Renames, check_intact
from judgetape.study.trace import Played, Task, Trace, is_labelled, traces_of

# Guesses, until a stage has enough recorded usage to go by.
_ENOUGH_REPLIES = 5
_TOKENS_A_BYTE = (1 / 5, 1 / 2.5)
_VISIBLE_TOKENS = (150, 1500)
_RECORD_BYTES = 2500
_LEAST_SPREAD = 0.1


class Range(NamedTuple):
    low: float
    high: float

    def times(self, factor: float) -> "Range":
        return Range(self.low * factor, self.high * factor)


def total_of(ranges: list[Range]) -> Range:
    return Range(sum(each.low for each in ranges), sum(each.high for each in ranges))


@dataclass
class PlanRow:
    judge: str
    protocol: str
    simulated: bool
    recorded: int
    stale: int
    """Calls to make again, because their request has changed since they were recorded."""
    missing: int
    input_tokens: Range
    output_tokens: Range
    cost: Range | None
    """US dollars for the calls to make. None if the price is unknown."""
    from_usage: bool
    """Whether the ranges rest on recorded usage, and not on a guess."""

    @property
    def calls(self) -> int:
        return self.stale + self.missing


@dataclass
class Plan:
    rows: list[PlanRow]
    renames: list[str]
    """Commands that would keep recordings whose judge or data set was only renamed."""
    unfinished: list[Task] = field(repr=False)

    @property
    def calls(self) -> int:
        return sum(row.calls for row in self.rows)

    @property
    def paid_calls(self) -> int:
        return sum(row.calls for row in self.rows if not row.simulated)

    @property
    def cost(self) -> Range | None:
        known = [row.cost for row in self.rows if row.cost]
        return total_of(known) if len(known) == len(self.rows) else None

    def to_json(self) -> str:
        whole = {"rows": self.rows, "calls": self.calls, "cost": self.cost, "renames": self.renames}
        return json_text(whole)


@dataclass(slots=True)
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
    unseen_records: dict[str, int] = field(default_factory=lambda: defaultdict(int))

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


def plan_of(study: StudyDefinition, batch: bool = False) -> Plan:
    with Cassette(study.cassette) as cassette:
        return make_plan(study, cassette, batch)


def make_plan(study: StudyDefinition, cassette: Cassette, batch: bool = False) -> Plan:
    asked = [
        (stage.judge or judge, protocol)
        for judge in study.judges
        for protocol in study.protocols_of(judge)
        for stage in own_stages(protocol)
    ]
    if study.labeller:
        asked.append((study.labeller, labelling_protocol(study.labeller)))
    counts = {pair: {stage.name: _StageCount() for stage in pair[1].stages} for pair in asked}
    renames = Renames(study, cassette)
    unfinished = []
    for trace in traces_of(study, cassette):
        task = trace.task
        for played in trace.played:
            counts[played.judge, task.protocol][played.call.stage.name].add(played)
        if trace.ending is None:
            unfinished.append(task)
            renames.look_for(trace.pending)
            _count_calls_left(trace, counts, cassette)
            if is_labelled(study, task):
                (labels,) = counts[asked[-1]].values()
                labels.missing += 1
                labels.bytes_to_send += sum(map(len, trace.sources.values())) + 2 * _RECORD_BYTES
    rows = [
        _row(name, study.roster[name], protocol, stages, batch)
        for (name, protocol), stages in counts.items()
    ]
    return Plan(rows, renames.commands(), unfinished)


def _count_calls_left(
    trace: Trace, counts: dict[tuple[str, Protocol], _Counts], cassette: Cassette
) -> None:
    task, known = trace.task, trace.sources | trace.records_shown()
    requests = {each.call.stage.name: each.request for each in trace.pending}
    for stage in trace.stages_left():
        judge = task.judge_of(stage)
        count, request = counts[judge, task.protocol][stage.name], requests.get(stage.name)
        earlier = [entry for entry in cassette.entries_of(task.key) if entry.stage == stage.name]
        if earlier and not (request and digest_of(request) in {each.digest for each in earlier}):
            check_intact(earlier[0])
            count.stale += 1
        else:
            count.missing += 1
        if request:
            count.bytes_to_send += len(request)
        elif not task.roster[judge].simulated:
            call = render_call(stage, {name: known.get(name, "") for name in stage.sees})
            count.bytes_to_send += len(task.roster[judge].encoded_request(call, task.comparison))
            for name in set(stage.sees) - known.keys():
                count.unseen_records[name] += 1


def _row(name: str, judge: Judge, protocol: Protocol, stages: _Counts, batch: bool) -> PlanRow:
    counts = stages.values()
    inputs, outputs, costs = [], [], []
    to_make = [
        each for each in protocol.stages if stages[each.name].stale + stages[each.name].missing
    ]
    price = None
    if to_make and not judge.simulated:
        price = judge.price()
        for stage in to_make:
            calls, prompt, reply = _tokens_a_call(judge, stage, stages)
            inputs.append(prompt.times(calls))
            outputs.append(reply.times(calls))
            if price:
                share = price.batch_share if batch else 1
                costs.append(Range(*map(price.of_tokens, prompt, reply)).times(calls * share))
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
        from_usage=all(stages[stage.name].metered >= _ENOUGH_REPLIES for stage in to_make),
    )


def _tokens_a_call(judge: Judge, stage: Stage, stages: _Counts) -> tuple[float, Range, Range]:
    """The calls to expect of a stage, and each one's input and output tokens."""
    count = stages[stage.name]
    calls = count.stale + count.missing
    unseen_bytes = sum(
        times * (stages[name].record_bytes / stages[name].usable)
        if stages[name].usable
        else times * _RECORD_BYTES
        for name, times in count.unseen_records.items()
    )
    size = (count.bytes_to_send + unseen_bytes) / calls
    if count.metered < _ENOUGH_REPLIES:
        most = _VISIBLE_TOKENS[1] + judge.thinking_tokens
        most = min(most, judge.token_limit or most)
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
