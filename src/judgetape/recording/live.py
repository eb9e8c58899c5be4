"""Recording with live calls. Worker threads call and store; this thread decides what is next."""

import threading
import time
from collections import Counter, defaultdict, deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import chain, groupby, zip_longest
from queue import Empty, SimpleQueue

from judgetape.cassettes.recording import now
from judgetape.core.judgment import JudgmentKey
from judgetape.judges.failures import FATAL_KINDS, Failure
from judgetape.judges.retry import (
    LONGEST_RETRY_AFTER_SECONDS,
    Stopped,
    Throttle,
    with_retries,
)
from judgetape.recording.brake import SIDE_BY_SIDE
from judgetape.recording.following import follow, judges_of
from judgetape.recording.session import Account, Session
from judgetape.study.tape import Pending, Task


@dataclass
class _Lane:
    account: Account
    throttle: Throttle
    tasks: deque[Task] = field(default_factory=deque)
    ready: deque[Pending] = field(default_factory=deque)
    in_flight: int = 0


class LiveRun:
    def __init__(self, session: Session, accounts: Mapping[str, Account]) -> None:
        self._session = session
        self._concurrency = concurrency = session.options.concurrency
        self._lanes = {
            judge: _Lane(account, Throttle(concurrency)) for judge, account in accounts.items()
        }
        self._jobs: SimpleQueue[Pending | None] = SimpleQueue()
        self._finished: SimpleQueue[tuple[Pending, Exception | None]] = SimpleQueue()
        self._workers: list[threading.Thread] = []
        self._stop = threading.Event()
        self._cause: Exception | None = None
        self._calls_out: Counter[int] = Counter()
        self._given_up: set[int] = set()
        self._waiting: dict[JudgmentKey, list[Task]] = defaultdict(list)
        """Variants, by the judgment whose record they need."""

    def run(self, tasks: Sequence[Task]) -> None:
        for task in _side_by_side(tasks):
            lane = self._lane_of(task)
            lane.tasks.append(task)
            lane.account.counts.start()
        with self._calls_in_flight_finish():
            while self._start_calls():
                try:
                    # With a time-out, since Windows delivers Ctrl-C to no endless wait.
                    self._handle(*self._finished.get(timeout=0.5))
                except Empty:
                    continue
        if self._cause:
            raise self._cause

    def _lane_of(self, task: Task) -> _Lane:
        return self._lanes[min(judges_of(task) & self._lanes.keys())]

    @contextmanager
    def _calls_in_flight_finish(self) -> Iterator[None]:
        try:
            yield
        except BaseException as error:
            self._stop.set()
            if isinstance(error, KeyboardInterrupt):
                self._session.progress.say(
                    "Finishing the calls in flight. Ctrl-C again leaves now."
                )
            # Not in a `finally`, which a second Ctrl-C would have to wait for too.
            self._dismiss_workers()
            raise
        self._dismiss_workers()

    def _dismiss_workers(self) -> None:
        for _ in self._workers:
            self._jobs.put(None)
        for worker in self._workers:
            while worker.is_alive():
                worker.join(0.5)

    def _start_calls(self) -> bool:
        """Fill the free places, fairly among judges. False when nothing is left in flight."""
        lanes = self._lanes.values()
        in_flight = sum(lane.in_flight for lane in lanes)
        while in_flight < self._concurrency and not self._stop.is_set():
            free = [lane for lane in lanes if lane.in_flight < lane.throttle.width]
            # Advancing one lane's task can hand a variant to a lane that was already looked at.
            while idle := [lane for lane in free if lane.tasks and not lane.ready]:
                for each in idle:
                    self._advance(each.tasks.popleft())
            lane = min((it for it in free if it.ready), key=lambda it: it.in_flight, default=None)
            if lane is None:
                break
            lane.in_flight += 1
            in_flight += 1
            if len(self._workers) < in_flight:
                # Listed first: Ctrl-C during `start` must leave no worker that is never dismissed.
                self._workers.append(threading.Thread(target=self._work, daemon=True))
                self._workers[-1].start()
            self._jobs.put(lane.ready.popleft())
        return in_flight > 0

    def _advance(self, task: Task, may_defer: bool = False) -> None:
        trace = follow(task, self._session.playback)
        if trace.base and not (trace.ending or trace.pending):
            self._waiting[trace.base.task.key].append(task)
            return
        if may_defer and trace.pending and trace.pending[0].call.attempt > 1:
            # If the others fail too, the brake trips before any of them is paid for twice.
            self._lane_of(task).tasks.insert(SIDE_BY_SIDE, task)
            return
        for pending in trace.pending:
            if lane := self._lanes.get(pending.judge):
                self._calls_out[id(task)] += 1
                lane.ready.append(pending)
        for variant in self._waiting.pop(task.key, ()):
            self._lane_of(variant).tasks.appendleft(variant)

    def _handle(self, pending: Pending, error: Exception | None) -> None:
        task = pending.task
        lane = self._lanes[pending.judge]
        lane.in_flight -= 1
        self._calls_out[id(task)] -= 1
        if isinstance(error, Failure):
            self._session.note_failed(lane.account, task.key, error)
        if error:
            self._given_up.add(id(task))
        if not self._calls_out[id(task)]:
            del self._calls_out[id(task)]
            if id(task) not in self._given_up:
                self._advance(task, may_defer=True)

    def _work(self) -> None:
        while pending := self._jobs.get():
            self._finished.put((pending, self._call(pending)))

    def _call(self, pending: Pending) -> Exception | None:
        lane = self._lanes[pending.judge]
        try:
            with_retries(lambda: self._attempt(lane, pending), self._stop)
            if self._session.tripped:
                raise self._session.tripped
        except (Failure, Stopped) as error:
            return error
        except Exception as error:
            self._cause = self._cause or error
            self._stop.set()
            return error
        return None

    def _attempt(self, lane: _Lane, pending: Pending) -> None:
        session, account = self._session, lane.account
        worst = account.at_worst(pending)
        cost: float | None = 0
        markup = 1.0
        session.budget.reserve(account.name, worst)
        try:
            with lane.throttle.attempt():
                if self._stop.is_set():
                    raise Stopped
                cost, sent = None, time.time()
                answer = account.connection.answer(pending)
            answer = account.connection.reviewed(pending.call, answer)
            recording = pending.recording(*answer.stored(now()))
            cost, markup, _ = session.keep(account, recording, pending, sent)
        except Failure as failure:
            cost = None if failure.maybe_billed else 0
            if failure.maybe_billed:
                session.note_maybe_billed(account, pending)
            if (
                failure.kind in FATAL_KINDS
                or failure.retry_after > LONGEST_RETRY_AFTER_SECONDS
                or lane.throttle.is_dead(failure)
            ):
                raise account.fatal(failure) from None
            raise
        finally:
            session.budget.settle(account.name, worst, cost, markup)


def _side_by_side(tasks: Sequence[Task]) -> Iterator[Task]:
    """A few comparisons at a time, in turns, so that a hard one cannot pass for a broken judge."""
    groups = [list(own) for _, own in groupby(tasks, lambda task: id(task.comparison))]
    for start in range(0, len(groups), SIDE_BY_SIDE):
        turns = chain.from_iterable(zip_longest(*groups[start : start + SIDE_BY_SIDE]))
        yield from filter(None, turns)
