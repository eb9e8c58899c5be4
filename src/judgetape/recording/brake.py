"""The one brake on replies that give no verdict: truncated, refused, unreadable or rejected.

A hard comparison fails in every order, protocol and attempt, and a truncated reply is the slowest
to arrive. So neither a count of replies nor their order of arrival tells a broken judge from one
that fails now and then. The brake counts comparisons, in the order in which they are asked.
"""

from bisect import bisect
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from judgetape.study.tape import Pending, Task

# So many comparisons among so many in a row. Where one in ten fails, each has a chance below 1e-7.
_TOO_DENSE = ((9, 10), (15, 30), (32, 100))
SIDE_BY_SIDE = _TOO_DENSE[0][1]
"""The comparisons that live calls take in turns, so that the first few calls can trip it."""
_LONG_STREAK = 24

_FIRST_WAVE = 30
_FAILED_TRIAL = 12

Group = tuple[str, str, str, str]
"""Calls that are likely to fail alike: of one judge, protocol, stage and data set."""


def group_of(pending: Pending) -> Group:
    return pending.judge, pending.protocol.name, pending.call.stage.name, pending.key.dataset


def _is_first_try(pending: Pending) -> bool:
    return pending.call.attempt == 1 or pending.call.stage.name in pending.fed


def _stage_named(pending: Pending) -> str:
    return f"stage {pending.call.stage.name!r} of {pending.protocol.name}"


def _series_of(task: Task) -> tuple[object, ...]:
    """Tasks that differ in their comparison alone."""
    key = task.key
    return key.judge, key.protocol, key.order, key.repeat


@dataclass
class _Streak:
    replies: int = 0
    comparisons: set[int] = field(default_factory=set)


class Brake:
    """It watches the replies to `tasks`, which are in the study's order."""

    def __init__(self, tasks: Sequence[Task]) -> None:
        lengths: Counter[object] = Counter()
        self._ranks = {}
        for task in tasks:
            series = _series_of(task)
            self._ranks[id(task)] = lengths[series]
            lengths[series] += 1
        self._comparisons = max(lengths.values(), default=0)
        self._failed: dict[object, list[int]] = defaultdict(list)
        self._streaks: dict[object, _Streak] = defaultdict(_Streak)

    def note(self, pending: Pending, is_useful: bool) -> str | None:
        """Why the run should stop, if it should."""
        stage = group_of(pending)[:3]
        if is_useful:
            self._streaks.pop(stage, None)
            self._streaks.pop(pending.judge, None)
            return None
        # A study may have too few comparisons for the other rule, and many repeats of each.
        for streak in (self._streaks[stage], self._streaks[pending.judge]):
            streak.replies += 1
            streak.comparisons.add(id(pending.comparison))
            if streak.replies >= _LONG_STREAK and len(streak.comparisons) >= self._comparisons:
                return f"{streak.replies} replies in a row were useless"
        return self._density(pending) if _is_first_try(pending) else None

    def _density(self, pending: Pending) -> str | None:
        rank = self._ranks[id(pending.task)]
        failed = self._failed[_series_of(pending.task), pending.call.stage.name]
        place = bisect(failed, rank)
        failed.insert(place, rank)
        for count, span in _TOO_DENSE:
            for start in range(max(0, place - count + 1), min(place, len(failed) - count) + 1):
                if (among := failed[start + count - 1] - failed[start] + 1) <= span:
                    return (
                        f"the reply at {_stage_named(pending)} was useless for {count} of "
                        f"{among} comparisons in a row"
                    )
        return None


class Trials:
    """A batch cannot be stopped half way, so each group of calls first proves itself in a few."""

    def __init__(self, proven: Iterable[Group]) -> None:
        self._proven = set(proven)
        self._useful: Counter[Group] = Counter()
        self._useless: Counter[Group] = Counter()

    def admitted(self, wave: Sequence[Pending]) -> list[Pending]:
        """All the calls of groups that are proven, and a few of each judge's others."""
        untried: dict[Group, list[Pending]] = defaultdict(list)
        for pending in wave:
            if _is_first_try(pending) and not self._is_proven(group := group_of(pending)):
                untried[group].append(pending)
        chosen = [pending for pending in wave if group_of(pending) not in untried]
        groups = Counter(group[0] for group in untried)
        for number, (group, calls) in enumerate(untried.items()):
            size = max(1, _FIRST_WAVE // groups[group[0]])
            chosen += calls if len(calls) <= size else _spread(calls, size, number)
        waiting = Counter(pending.judge for pending in wave)
        small = [pending for pending in wave if waiting[pending.judge] <= _FIRST_WAVE]
        return [*small, *(pending for pending in chosen if waiting[pending.judge] > _FIRST_WAVE)]

    def note(self, pending: Pending, is_useful: bool) -> None:
        if _is_first_try(pending):
            (self._useful if is_useful else self._useless)[group_of(pending)] += 1

    def failure(self, pending: Pending) -> str | None:
        """Why the run should stop after a wave in which the reply to `pending` was useless."""
        group = group_of(pending)
        if self._is_proven(group):
            return None
        of_judge = [it for it in self._useless | self._useful if it[0] == pending.judge]
        for groups, where in ((of_judge, ""), ([group], f" at {_stage_named(pending)}")):
            useless = sum(self._useless[each] for each in groups)
            useful = sum(self._useful[each] for each in groups)
            if useless >= _FAILED_TRIAL and useful < 2 * useless:
                return f"{useless:,} of {useless + useful:,} first attempts{where} were useless"
        return None

    def _is_proven(self, group: Group) -> bool:
        useful, useless = self._useful[group], self._useless[group]
        return group in self._proven or useful >= max(1, 2 * useless - 1)


def _spread(calls: Sequence[Pending], size: int, turn: int) -> list[Pending]:
    """`size` calls from end to end. Each `turn` takes others, as groups share their comparisons."""
    stride = len(calls) / size
    shift = turn * 0.618 % 1
    return [calls[int((number + shift) * stride)] for number in range(size)]
