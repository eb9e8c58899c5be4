"""The one brake on replies that give no verdict: truncated, refused, unreadable or rejected.

A hard comparison fails in every order, protocol and attempt, and a truncated reply is the slowest
to arrive. So neither a count of replies nor their order of arrival tells a broken judge from one
that fails now and then. The brake counts the comparisons that were asked about, in the study's
order, and trips where too many of them fail close together.

A batch cannot be stopped half way, so the brake also says how much may be sent in one.
"""

from bisect import bisect_left, insort
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from judgetape.study.tape import Pending, Task

# So many comparisons among so many in a row. Where one in ten fails, each has a chance below 1e-7.
_TOO_DENSE = ((9, 10), (15, 30), (32, 100))
SIDE_BY_SIDE = _TOO_DENSE[0][1]
"""The comparisons that live calls take in turns, so that the first few calls can trip it."""
_LONG_STREAK = 24
_TRIAL_CALLS = 30

Group = tuple[str, str, str, str]
"""Calls that are likely to fail alike: of one judge, protocol, stage and data set."""


def group_of(pending: Pending) -> Group:
    return pending.judge, pending.protocol.name, pending.call.stage.name, pending.key.dataset


@dataclass(slots=True)
class _Series:
    """Some calls, in which each comparison counts once: by the first call that asked about it."""

    first_calls: dict[int, object] = field(default_factory=dict)
    asked: list[int] = field(default_factory=list)
    failed: list[int] = field(default_factory=list)

    def too_dense_near(self, rank: int) -> str | None:
        failed, place = self.failed, bisect_left(self.failed, rank)
        for count, span in _TOO_DENSE:
            for start in range(max(0, place - count + 1), min(place, len(failed) - count) + 1):
                first, last = failed[start], failed[start + count - 1]
                among = bisect_left(self.asked, last) - bisect_left(self.asked, first) + 1
                if among <= span:
                    return f"{count} of {among} comparisons in a row"
        return None


@dataclass
class _Streak:
    replies: int = 0
    comparisons: set[int] = field(default_factory=set)


class Brake:
    def __init__(self, proven: Iterable[Group] = ()) -> None:
        """The groups in `proven` gave useful replies in an earlier run."""
        self._proven = set(proven)
        self._ranks: dict[tuple[str, ...], int] = {}
        self._series: dict[object, _Series] = defaultdict(_Series)
        self._streaks: dict[object, _Streak] = defaultdict(_Streak)
        self._useful: Counter[Group] = Counter()
        self._useless: Counter[Group] = Counter()

    def expect(self, tasks: Iterable[Task]) -> None:
        for task in tasks:
            self._ranks.setdefault(task.key.full_id, len(self._ranks))

    def note_asked(self, pending: Pending) -> None:
        if _is_first_try(pending):
            rank, name = self._ranks[pending.key.full_id], (pending.key, pending.call.stage.name)
            for series in self._series_of(pending):
                if rank not in series.first_calls:
                    series.first_calls[rank] = name
                    insort(series.asked, rank)

    def note_reply(self, pending: Pending, is_useful: bool) -> str | None:
        """Why the run should stop, if it should."""
        group = group_of(pending)
        if _is_first_try(pending):
            (self._useful if is_useful else self._useless)[group] += 1
        if is_useful:
            self._streaks.pop(group[:3], None)
            self._streaks.pop(pending.judge, None)
            return None
        rank, stage = self._ranks[pending.key.full_id], pending.call.stage.name
        # A study may have too few comparisons for the other rule, and many repeats of each.
        for streak in (self._streaks[group[:3]], self._streaks[pending.judge]):
            streak.replies += 1
            streak.comparisons.add(rank)
            if streak.replies >= _LONG_STREAK and len(streak.comparisons) >= len(self._ranks):
                return f"{streak.replies} replies in a row were useless"
        where = f" at stage {stage!r} of {pending.protocol.name}"
        for series, place in zip(self._series_of(pending), (where, where, ""), strict=True):
            if _is_first_try(pending) and series.first_calls.get(rank) == (pending.key, stage):
                insort(series.failed, rank)
                if density := series.too_dense_near(rank):
                    return f"the reply{place} was useless for {density}"
        return None

    def admitted(self, wave: Sequence[Pending]) -> list[Pending]:
        """The calls of `wave` to send in batches now. A group is first tried with a few."""
        waiting = Counter(pending.judge for pending in wave)
        untried: dict[Group, list[Pending]] = defaultdict(list)
        for pending in wave:
            is_few = waiting[pending.judge] <= _TRIAL_CALLS
            if _is_first_try(pending) and not (is_few or self._is_proven(group_of(pending))):
                untried[group_of(pending)].append(pending)
        chosen = [pending for pending in wave if group_of(pending) not in untried]
        groups = Counter(group[0] for group in untried)
        for turn, (group, calls) in enumerate(untried.items()):
            # A trial that settled nothing is followed by a larger one.
            tried = self._useful[group] + self._useless[group]
            size = max(1, _TRIAL_CALLS // groups[group[0]], tried)
            chosen += calls if len(calls) <= size else _spread(calls, size, turn)
        return chosen

    def _is_proven(self, group: Group) -> bool:
        useful, useless = self._useful[group], self._useless[group]
        return group in self._proven or useful >= max(1, 2 * useless - 1)

    def _series_of(self, pending: Pending) -> tuple[_Series, _Series, _Series]:
        """A fault may show in one order or repeat, in one data set, or all through a judge."""
        group, key, series = group_of(pending), pending.key, self._series
        return series[group[:3], key.order, key.repeat], series[group], series[pending.judge]


def _is_first_try(pending: Pending) -> bool:
    return pending.call.attempt == 1 or pending.call.stage.name in pending.fed


def _spread(calls: Sequence[Pending], size: int, turn: int) -> list[Pending]:
    """`size` calls from end to end. Each `turn` takes others, as groups share their comparisons."""
    stride = len(calls) / size
    shift = turn * 0.618 % 1
    return [calls[int((number + shift) * stride)] for number in range(size)]
