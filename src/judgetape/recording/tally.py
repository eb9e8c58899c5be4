"""Counting a study's calls, recorded and still to make, in one pass over its judgments."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from math import sqrt

from judgetape.judges.judge import Judge
from judgetape.protocols.call import render_call
from judgetape.protocols.function import FunctionProtocol
from judgetape.protocols.labelling import LABEL_STAGE, labelling_protocol
from judgetape.protocols.stage import Stage
from judgetape.recording.brake import Group
from judgetape.study.misses import check_intact
from judgetape.study.playback import Playback
from judgetape.study.tape import Pending, Played, Task
from judgetape.study.walk import Trace

RECORD_BYTES = 2500
"""A guess at the size of a record, until its stage has written one."""


@dataclass(slots=True, eq=False)
class StageCount:
    """The calls that one judge answers at one stage of one protocol."""

    stage: Stage
    judge: Judge
    recorded: int = 0
    usable: int = 0
    record_bytes: int = 0
    metered_bytes: int = 0
    """The size of the requests whose replies report their tokens."""
    input_tokens: int = 0
    outputs: list[int] = field(default_factory=list)
    """The output tokens of each of those replies."""
    stale: int = 0
    missing: int = 0
    avoidable: int = 0
    """Those of the calls to make that `stop_early` may yet leave out."""
    bytes_to_send: int = 0
    unseen_records: Counter["StageCount"] = field(default_factory=Counter)
    """How often a call to make will be shown a record that is not yet written, by its stage."""
    recorded_bytes: int = 0
    further: tuple[float, float] = (0, 0)
    """The fewest and the most calls that a protocol in Python may go on to ask."""
    like: "StageCount | None" = None
    """For a variant, its base's deciding stage, whose usage is a guide until it has its own."""

    @property
    def to_make(self) -> int:
        return self.stale + self.missing

    def add(self, played: Played) -> None:
        self.recorded += 1
        self.recorded_bytes += played.request_size
        self.usable += played.reading.outcome == "ok"
        self.record_bytes += len(played.reading.text)
        reply = played.reply
        if reply.input_tokens and reply.output_tokens is not None and not reply.simulated:
            self.metered_bytes += played.request_size
            self.input_tokens += reply.input_tokens
            self.outputs.append(reply.output_tokens)


@dataclass
class _Asking:
    """How often one judge's protocol in Python asks each stage, in judgments `done` and `open`."""

    done: int = 0
    open: int = 0
    in_done: Counter[StageCount] = field(default_factory=Counter)
    in_open: Counter[StageCount] = field(default_factory=Counter)

    def add(self, asked: set[StageCount], is_done: bool) -> None:
        self.done, self.open = self.done + is_done, self.open + (not is_done)
        (self.in_done if is_done else self.in_open).update(asked)

    def foretell(self) -> None:
        """With nothing to go by, the guess is up to as many calls again as are known."""
        for count in (self.in_done or self.in_open) if self.open else ():
            low, high = 0.0, float(self.in_open[count])
            if self.done:
                # The two orders of a comparison tend to ask alike, so they count as one.
                share, pairs = self.in_done[count] / self.done, self.done / 2
                doubtful = (share * pairs + 2) / (pairs + 4)
                spread = 2 * sqrt(doubtful * (1 - doubtful) * (1 / pairs + 2 / self.open))
                low, high = (
                    max(0, min(end, 1) * self.open - self.in_open[count])
                    for end in (share - spread, share + spread)
                )
            count.further = (count.further[0] + low, count.further[1] + high)


class Tally:
    def __init__(self, playback: Playback) -> None:
        self.playback = playback
        self.rows: dict[tuple[str, str], dict[str, StageCount]] = defaultdict(dict)
        """By the judge that answers and the protocol, and then by stage."""
        self.unfinished: list[Task] = []
        self.troubled: set[tuple[str, str]] = set()
        """The data set and id of each comparison that has a judgment with no verdict."""
        self.last_replies: set[str] = set()
        """The ids of those judgments' useless replies."""
        self._usefulness: Counter[Group] = Counter()
        self._counted: set[object] = set()
        for judge, protocol in playback.study.cells:
            for stage in protocol.own_stages:
                self.rows.setdefault((stage.judge or judge, protocol.name), {})
        self._functions: dict[tuple[str, str], _Asking] = defaultdict(_Asking)
        for trace in playback.traces():
            self._add(trace)
        for asking in self._functions.values():
            asking.foretell()

    @property
    def proven(self) -> list[Group]:
        """The groups of calls whose recorded replies were mostly usable."""
        return [group for group, balance in self._usefulness.items() if balance > 0]

    @property
    def open_ended(self) -> dict[str, bool]:
        """The protocols in Python that are unfinished, and whether recordings foretell the rest."""
        cells = [(name, asking) for (_, name), asking in self._functions.items() if asking.open]
        return {
            name: all(asking.done for protocol, asking in cells if protocol == name)
            for name, _ in cells
        }

    @property
    def unlimited(self) -> set[str]:
        """The judges that are to make a call whose reply may be of any length."""
        return {
            judge
            for (judge, _), counts in self.rows.items()
            for count in counts.values()
            if count.to_make and count.judge.token_limit_in(count.stage) is None
        }

    def _add(self, trace: Trace) -> None:
        task, key = trace.task, trace.task.key
        for played in trace.played:
            self._count_of(task, played.call.stage).add(played)
            group = (played.judge, key.protocol, played.call.stage.name, key.dataset)
            self._usefulness[group] += 1 if played.reading.outcome == "ok" else -1
        if isinstance(task.protocol, FunctionProtocol):
            stages = {*(played.call.stage for played in trace.played), *trace.stages_left()}
            counts = {self._count_of(task, stage) for stage in stages}
            self._functions[key.judge, key.protocol].add(counts, trace.is_finished)
        if not trace.is_finished:
            self.unfinished.append(task)
            for pending in trace.pending:
                self._add_call_to_make(trace, pending.call.stage, pending)
            asked = {pending.call.stage for pending in trace.pending}
            for stage in trace.stages_left():
                if stage not in asked:
                    self._add_call_to_make(trace, stage, None)
        elif any(reading and reading.outcome != "ok" for reading in (trace.ending, trace.labels)):
            self.troubled.add(key.full_id)
            for tape in trace.tapes:
                last = {played.call.stage: played for played in tape.played}.values()
                self.last_replies.update(
                    played.entry.id for played in last if played.reading.outcome != "ok"
                )

    def _add_call_to_make(self, trace: Trace, stage: Stage, pending: Pending | None) -> None:
        """A call is not yet `pending` while it waits for an earlier stage."""
        count = self._count_of(trace.task, stage)
        if pending and count.judge.shares_replies:
            if pending.identity in self._counted:
                return
            self._counted.add(pending.identity)
        if self._is_stale(trace.task, stage, pending):
            count.stale += 1
        else:
            count.missing += 1
        count.avoidable += trace.task.key.cell not in self.playback.looks.certain
        if trace.base:
            count.like = self._count_of(trace.base.task, trace.base.task.protocol.decision)
        if not count.judge.simulated:
            count.bytes_to_send += len(pending.request) if pending else self._size(trace, count)

    def _is_stale(self, task: Task, stage: Stage, pending: Pending | None) -> bool:
        """Whether the stage was recorded, but for another request or by another judge."""
        earlier = [
            entry for entry in self.playback.entries_of(task.key) if entry.stage == stage.name
        ]
        if not earlier or any(
            pending
            and entry.digest == pending.digest
            and self.playback.marks.fit(entry, pending.judge)
            for entry in earlier
        ):
            return False
        check_intact(earlier[0])
        return True

    def _size(self, trace: Trace, count: StageCount) -> int:
        """The bytes of a later call's request, less the records that are still to be written."""
        stage, writer = count.stage, (trace.base or trace).task
        if stage.name == LABEL_STAGE:
            return sum(map(len, trace.sources.values())) + 2 * RECORD_BYTES
        known = trace.sources | trace.records_shown()
        for earlier in writer.protocol.stages:
            if earlier.name in stage.sees and earlier.name not in known:
                count.unseen_records[self._count_of(writer, earlier)] += 1
        call = render_call(stage, {name: known.get(name, "") for name in stage.sees})
        return len(count.judge.encoded_request(call, trace.task.comparison))

    def _count_of(self, task: Task, stage: Stage) -> StageCount:
        judge = task.judge_of(stage)
        protocol = labelling_protocol() if stage.name == LABEL_STAGE else task.protocol
        counts = self.rows[judge, protocol.name]
        if stage.name not in counts:
            counts[stage.name] = StageCount(stage, task.study.roster[judge])
        return counts[stage.name]
