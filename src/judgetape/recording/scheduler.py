"""The one scheduler: it follows judgments to their pending calls, and has each call made once.

It knows nothing of stages. A `Walk` says which calls can be made now, each call names its judge,
and that judge's `Executor` makes it: live, in a batch, or simulated. The reply goes back to every
walk that waits for it, which may uncover more calls.
"""

from abc import ABC, abstractmethod
from collections import defaultdict, deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, groupby, zip_longest
from operator import attrgetter

from judgetape.cassettes.file import Entry
from judgetape.protocols.function import FunctionProtocol
from judgetape.recording.brake import SIDE_BY_SIDE
from judgetape.recording.session import Session
from judgetape.study.tape import Pending, Played, Task
from judgetape.study.walk import Walk, in_families

MOST_HELD_BYTES = 10_000_000
"""Of requests in memory. Beyond it, a walk that waits for a batch is dropped and made again."""

_MANY_ASKS = 10
"""A protocol in Python that asks more may never end. One judgment finds out, and the rest wait."""

Identity = tuple[object, ...]
Finished = tuple[Pending, Entry | None]
"""A call and its stored reply. With no reply, the call is left for the next run."""


class Executor(ABC):
    """One way to make calls. Only the scheduler's thread calls these methods."""

    is_slow = False
    """Whether it gathers every call that it can get before it makes any."""

    @abstractmethod
    def has_room(self, judge: str) -> bool:
        """Whether more of this judge's calls should be looked for. It must still take any."""

    @abstractmethod
    def add(self, pending: Pending) -> None: ...

    @property
    @abstractmethod
    def is_busy(self) -> bool: ...

    @abstractmethod
    def work(self) -> Iterator[Finished]:
        """Wait for some of its calls to finish. More may be added meanwhile."""


@dataclass(slots=True, eq=False)
class _Family:
    """Judgments that one walk follows."""

    tasks: Sequence[Task]
    walk: Walk | None = None
    held_bytes: int = 0
    awaited: dict[Identity, Executor] = field(default_factory=dict)
    is_queued: bool = True

    @property
    def judge(self) -> str:
        return self.tasks[0].key.judge


class Scheduler:
    def __init__(self, session: Session, executors: Mapping[str, Executor]) -> None:
        """`executors` has the one for each judge."""
        self._session = session
        self._executors = executors
        # A batch goes out only when nothing else can add to it.
        self._turns = sorted(dict.fromkeys(executors.values()), key=attrgetter("is_slow"))
        self._queues: dict[str, deque[_Family]] = defaultdict(deque)
        self._answerers: dict[str, set[str]] = defaultdict(set)
        """By judge: the judges that have been asked on behalf of its judgments."""
        self._waiting: dict[Identity, list[_Family]] = {}
        self._given_up: set[Identity] = set()
        self._held_bytes = 0
        self._scout: _Family | None = None
        self._behind_scout: list[_Family] = []
        self._seen_to_end: set[str] = set()
        """The protocols whose scout has come back."""

    def run(self, tasks: Sequence[Task]) -> None:
        """Take `tasks`, which come comparison by comparison, as far as their calls can be made."""
        self._session.brake.expect(tasks)
        for family in map(_Family, _side_by_side(tasks)):
            self._queues[family.judge].append(family)
        while True:
            self._feed()
            self._session.raise_if_stopped()
            busy = next((executor for executor in self._turns if executor.is_busy), None)
            if busy is None:
                return
            for pending, entry in busy.work():
                self._finish(pending, entry)

    def _feed(self) -> None:
        """Start judgments, from each judge in turn, while those who answer them have room."""
        while not self._scout and (
            hungry := [
                queue
                for judge, queue in self._queues.items()
                if queue
                and all(self._executors[name].has_room(name) for name in self._answerers[judge])
            ]
        ):
            for queue in hungry:
                family = queue.popleft()
                family.is_queued = False
                self._advance(family)

    def _advance(self, family: _Family) -> None:
        walk = self._walk_of(family)
        if self._waits_for_scout(family, walk):
            return
        for pending in walk.pending:
            identity, executor = pending.identity, self._executors.get(pending.judge)
            if identity in family.awaited or identity in self._given_up or executor is None:
                continue
            family.awaited[identity] = executor
            self._answerers[family.judge].add(pending.judge)
            waiting = self._waiting.setdefault(identity, [])
            waiting.append(family)
            if len(waiting) == 1:
                executor.add(pending)
        if not family.awaited:
            self._session.note_endings(walk.traces)
        self._release(family)
        if family is self._scout and not family.awaited:
            self._seen_to_end.add(family.tasks[0].key.protocol)
            self._scout, waiting, self._behind_scout = None, self._behind_scout, []
            for other in waiting:
                other.is_queued = True
                self._queues[other.judge].appendleft(other)

    def _waits_for_scout(self, family: _Family, walk: Walk) -> bool:
        protocol = family.tasks[0].protocol
        if not isinstance(protocol, FunctionProtocol) or protocol.name in self._seen_to_end:
            return False
        if not walk.pending or all(len(trace.records()) < _MANY_ASKS for trace in walk.traces):
            return False
        self._scout = self._scout or family
        if family is not self._scout and not family.awaited:
            self._behind_scout.append(family)
        return family is not self._scout

    def _finish(self, made: Pending, entry: Entry | None) -> None:
        identity = made.identity
        if entry is None:
            self._given_up.add(identity)
        for number, family in enumerate(self._waiting.pop(identity)):
            del family.awaited[identity]
            played = entry and _played(self._walk_of(family), identity, entry)
            if played and not number:
                self._session.note_reply(made, played)
            is_useless = played and played.reading.outcome != "ok"
            if is_useless and not family.is_queued and family is not self._scout:
                # If the others fail too, the brake trips before any of them is paid for twice.
                family.is_queued = True
                self._queues[family.judge].insert(SIDE_BY_SIDE, family)
            if family.is_queued:
                self._release(family)
            else:
                self._advance(family)

    def _walk_of(self, family: _Family) -> Walk:
        if family.walk is None:
            family.walk = Walk(family.tasks, self._session.playback)
            family.held_bytes = sum(len(pending.request) for pending in family.walk.pending)
            self._held_bytes += family.held_bytes
        return family.walk

    def _release(self, family: _Family) -> None:
        """Drop a walk that waits for nothing, or only for batches while too many are held."""
        is_crowded = self._held_bytes > MOST_HELD_BYTES
        if all(is_crowded and executor.is_slow for executor in family.awaited.values()):
            self._held_bytes -= family.held_bytes
            family.walk, family.held_bytes = None, 0


def _played(walk: Walk, identity: Identity, entry: Entry) -> Played | None:
    """Hand a reply to `walk`. One that was made again has found it in the cassette already."""
    for pending in walk.pending:
        if pending.identity == identity:
            walk.take(pending, entry)
    plays = (played for trace in walk.traces for played in trace.played)
    return next((played for played in plays if played.entry is entry), None)


def _side_by_side(tasks: Sequence[Task]) -> Iterator[list[Task]]:
    """A few comparisons at a time, in turns, so that a hard one cannot pass for a broken judge."""
    by_comparison = groupby(in_families(tasks), lambda family: id(family[0].comparison))
    groups = [list(families) for _, families in by_comparison]
    for start in range(0, len(groups), SIDE_BY_SIDE):
        turns = chain.from_iterable(zip_longest(*groups[start : start + SIDE_BY_SIDE]))
        yield from filter(None, turns)
