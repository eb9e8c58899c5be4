"""What a study has recorded, what it has yet to ask, and what that may cost."""

from dataclasses import dataclass
from math import sqrt
from operator import mul
from statistics import fmean, stdev
from typing import NamedTuple

from judgetape.cassettes.store import Cassette
from judgetape.core.json_text import json_text
from judgetape.judges.judge import Judge
from judgetape.recording.tally import RECORD_BYTES, StageCount, Tally
from judgetape.recording.tickets import WaitingBatch, waiting_batches
from judgetape.study.definition import StudyDefinition
from judgetape.study.marks import Doubt
from judgetape.study.playback import Playback

# Guesses, until a stage has enough recorded usage to go by.
_ENOUGH_REPLIES = 5
_TOKENS_A_BYTE = (1 / 5, 1 / 2.5)
_VISIBLE_TOKENS = (150, 1500)
_LEAST_SPREAD = 0.1


class Range(NamedTuple):
    """An estimate that is expected to lie between `low` and `high`."""

    low: float
    high: float

    def times(self, factor: "float | Range") -> "Range":
        """Return the range with both ends multiplied by `factor`, or each by that end of it."""
        low, high = factor if isinstance(factor, Range) else (factor, factor)
        return Range(self.low * low, self.high * high)


def total_of(ranges: list[Range]) -> Range:
    return Range(sum(part.low for part in ranges), sum(part.high for part in ranges))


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
    further: Range
    """The calls beyond those that a protocol in Python is expected to ask, as its replies come."""
    input_tokens: Range
    """The tokens that the calls to make are expected to send."""
    output_tokens: Range
    """The tokens that they are expected to get back, thinking included."""
    cost: Range | None
    """What they are expected to cost in US dollars, or None if the price is unknown."""
    from_usage: bool
    """Whether the ranges rest on recorded usage, and not on a guess."""
    avoidable: int = 0
    """The number of calls to make that `stop_early` may leave out. The ranges' low ends do so."""

    @property
    def calls(self) -> int:
        """The number of calls to make, which are the stale ones and the missing ones."""
        return self.stale + self.missing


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
    work: Tally
    """What recording needs beyond the above. @private"""

    @property
    def calls(self) -> int:
        """The number of calls to make. A protocol in Python may ask `further` ones."""
        return sum(row.calls for row in self.rows)

    @property
    def least_calls(self) -> int:
        """The number of calls to make if `stop_early` settles every claim at its first chance."""
        return self.calls - sum(row.avoidable for row in self.rows)

    @property
    def paid_calls(self) -> int:
        """The most calls that are expected to go to judges that are not simulated."""
        return sum(row.calls + int(row.further.high) for row in self.rows if not row.simulated)

    @property
    def cost(self) -> Range | None:
        """The range of their cost in US dollars, or None if any judge's price is unknown."""
        known = [row.cost for row in self.rows if row.cost]
        return total_of(known) if len(known) == len(self.rows) else None

    def to_json(self) -> str:
        """Return the JSON that `judgetape plan --json` prints."""
        names = ("rows", "calls", "least_calls", "cost", "renamed", "doubts", "batches")
        return json_text({name: getattr(self, name) for name in names})

    # The table is laid out in a layer above, which is imported only to display it.
    def __str__(self) -> str:
        from judgetape.report.display import plain_plan

        return plain_plan(self)

    __repr__ = __str__


def plan_of(
    study: StudyDefinition, batch: bool = False, retry_invalid: bool = False, reuse: bool = False
) -> Plan:
    with Cassette(study.cassette) as cassette:
        return make_plan(study, Playback(study, cassette, reuse), batch, retry_invalid)


def make_plan(
    study: StudyDefinition, playback: Playback, batch: bool = False, retry_invalid: bool = False
) -> Plan:
    tally = Tally(playback)
    if retry_invalid and tally.last_replies:
        playback.again = frozenset(tally.last_replies)
        tally = Tally(playback)
    rows = [
        _row(name, study.roster[name], protocol, list(counts.values()), batch)
        for (name, protocol), counts in tally.rows.items()
    ]
    batches = waiting_batches(study.cassette)
    return Plan(rows, len(playback.found()), sorted(playback.doubts), batches, tally)


def _row(name: str, judge: Judge, protocol: str, counts: list[StageCount], batch: bool) -> PlanRow:
    inputs, outputs, costs = [], [], []
    to_make = [count for count in counts if count.to_make or count.further[1]]
    to_buy = [] if judge.simulated else to_make
    price = judge.price() if to_buy else None
    for count in to_buy:
        attempts, prompt, reply = _tokens_a_call(count)
        # Where a study may stop early, its further calls are as avoidable as its first ones.
        sure = 1 - count.avoidable / count.to_make if count.to_make else 1
        fewest, most_calls = (count.to_make + further for further in count.further)
        calls = Range(fewest * sure, most_calls).times(attempts)
        inputs.append(Range(*map(mul, prompt, calls)))
        outputs.append(Range(*map(mul, reply, calls)))
        if price:
            least = min(price.expected(prompt.low, reply.low, batch))
            most = max(price.expected(prompt.high, reply.high, batch))
            costs.append(Range(least * calls.low, most * calls.high))
    return PlanRow(
        name,
        protocol,
        simulated=judge.simulated,
        recorded=sum(count.recorded for count in counts),
        stale=sum(count.stale for count in counts),
        missing=sum(count.missing for count in counts),
        further=Range(*map(round, total_of([Range(*count.further) for count in counts]))),
        input_tokens=Range(*map(round, total_of(inputs))),
        output_tokens=Range(*map(round, total_of(outputs))),
        cost=None if inputs and price is None else total_of(costs),
        from_usage=all(map(_guide_to, to_make)),
        avoidable=sum(count.avoidable for count in counts),
    )


def _guide_to(count: StageCount) -> StageCount | None:
    """The count whose recorded usage foretells this one's, if there is enough."""
    guides = (guide for guide in (count, count.like) if guide)
    return next((guide for guide in guides if len(guide.outputs) >= _ENOUGH_REPLIES), None)


def _tokens_a_call(count: StageCount) -> tuple[float, Range, Range]:
    """The attempts to expect of a call, and each one's input and output tokens."""
    calls, guide = count.to_make + count.further[1], _guide_to(count)
    unseen_bytes = sum(
        times * (writer.record_bytes / writer.usable if writer.usable else RECORD_BYTES)
        for writer, times in count.unseen_records.items()
    )
    if count.to_make:
        size = (count.bytes_to_send + unseen_bytes) / count.to_make
    else:
        size = count.recorded_bytes / count.recorded
    if guide is None:
        most = _VISIBLE_TOKENS[1] + count.judge.thinking_tokens
        most = min(most, count.judge.token_limit_in(count.stage) or most)
        return 1, Range(*_TOKENS_A_BYTE).times(size), Range(min(_VISIBLE_TOKENS[0], most), most)
    prompt = size * guide.input_tokens / guide.metered_bytes
    mean, error = fmean(guide.outputs), sqrt(1 / len(guide.outputs) + 1 / calls)
    spread = max(_LEAST_SPREAD * mean, 2 * stdev(guide.outputs) * error)
    attempts_a_call = guide.recorded / max(guide.usable, 1)
    return (
        attempts_a_call,
        Range(1 - _LEAST_SPREAD, 1 + _LEAST_SPREAD).times(prompt),
        Range(max(0, mean - spread), mean + spread),
    )
