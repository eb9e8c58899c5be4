"""Recording with live calls. Worker threads call and store; this thread decides what is next."""

import threading
from collections import Counter, deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import takewhile
from queue import Empty, SimpleQueue

from judgetape.cassettes.recording import now
from judgetape.judges.failures import FATAL_KINDS, Failure
from judgetape.judges.retry import (
    LONGEST_RETRY_AFTER_SECONDS,
    Stopped,
    Throttle,
    with_retries,
)
from judgetape.recording.session import Account, Session
from judgetape.study.trace import Pending, Task, follow


@dataclass
class _Lane:
    account: Account
    throttle: Throttle
    tasks: deque[Task] = field(default_factory=deque)
    ready: deque[Pending] = field(default_factory=deque)
    in_flight: int = 0


class LiveRun:
    def __init__(self, session: Session, accounts: Mapping[str, Account], concurrency: int) -> None:
        self._session = session
        self._concurrency = concurrency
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

    def run(self, tasks: Sequence[Task]) -> None:
        for task in tasks:
            lane = self._lanes[min(task.judges() & self._lanes.keys())]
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
            for each in free:
                while each.tasks and not each.ready:
                    self._advance(each.tasks.popleft())
            lane = min((it for it in free if it.ready), key=lambda it: it.in_flight, default=None)
            if lane is None:
                break
            lane.in_flight += 1
            in_flight += 1
            if len(self._workers) < in_flight:
                worker = threading.Thread(target=self._work, daemon=True)
                worker.start()
                self._workers.append(worker)
            self._jobs.put(lane.ready.popleft())
        return in_flight > 0

    def _advance(self, task: Task) -> None:
        for pending in follow(task, self._session.cassette).pending:
            if lane := self._lanes.get(pending.judge):
                self._calls_out[id(task)] += 1
                lane.ready.append(pending)

    def _handle(self, pending: Pending, error: Exception | None) -> None:
        task = pending.task
        lane = self._lanes[pending.judge]
        lane.in_flight -= 1
        self._calls_out[id(task)] -= 1
        if isinstance(error, Failure):
            self._session.note_failed(lane.account, task.key, error)
            # One comparison that always fails must not pass for a dead server, run after run.
            alike = takewhile(lambda other: other.comparison is task.comparison, lane.tasks)
            lane.tasks.rotate(-len(list(alike)))
        if error:
            self._given_up.add(id(task))
        if not self._calls_out[id(task)]:
            del self._calls_out[id(task)]
            if id(task) not in self._given_up:
                self._advance(task)

    def _work(self) -> None:
        while pending := self._jobs.get():
            self._finished.put((pending, self._call(pending)))

    def _call(self, pending: Pending) -> Exception | None:
        lane = self._lanes[pending.judge]
        try:
            with_retries(lambda: self._attempt(lane, pending), self._stop)
            self._session.check_truncation(lane.account)
        except (Failure, Stopped) as error:
            return error
        except Exception as error:
            self._cause = self._cause or error
            self._stop.set()
            return error
        return None

    def _attempt(self, lane: _Lane, pending: Pending) -> None:
        session, account = self._session, lane.account
        worst = account.at_worst(pending.request)
        cost: float | None = 0
        session.budget.reserve(worst)
        try:
            with lane.throttle.attempt():
                if self._stop.is_set():
                    raise Stopped
                cost = None
                answer = account.connection.answer(pending)
            cost = session.keep(account, pending.recording(*answer.stored(now())))
        except Failure as failure:
            cost = None if failure.maybe_billed else 0
            if (
                failure.kind in FATAL_KINDS
                or failure.retry_after > LONGEST_RETRY_AFTER_SECONDS
                or lane.throttle.is_dead(failure)
            ):
                raise account.fatal(failure) from None
            raise
        finally:
            session.budget.settle(worst, cost)
