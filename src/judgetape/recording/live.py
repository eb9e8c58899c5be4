"""The executor of live calls. Worker threads make them, and store each reply as it comes."""

import threading
import time
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from operator import attrgetter
from queue import Empty, SimpleQueue
from typing import Self

from judgetape.cassettes.file import Entry
from judgetape.cassettes.recording import now
from judgetape.judges.failures import FATAL_KINDS, Failure
from judgetape.judges.retry import LONGEST_RETRY_AFTER_SECONDS, Stopped, Throttle, with_retries
from judgetape.recording.scheduler import Executor, Finished
from judgetape.recording.session import Account, Session
from judgetape.study.tape import Pending


@dataclass
class _Lane:
    account: Account
    throttle: Throttle
    ready: deque[Pending] = field(default_factory=deque)
    in_flight: int = 0
    failing: set[tuple[str, ...]] = field(default_factory=set)
    """The comparisons whose calls have failed since the last reply."""


class LiveCalls(Executor):
    """Use it in a `with` block, at whose end the calls in flight are finished and stored."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._concurrency = concurrency = session.options.concurrency
        self._lanes = {
            judge: _Lane(account, Throttle(concurrency))
            for judge, account in session.accounts.items()
        }
        self._in_flight = 0
        self._jobs: SimpleQueue[Pending | None] = SimpleQueue()
        self._finished: SimpleQueue[tuple[Pending, Entry | None]] = SimpleQueue()
        self._workers: list[threading.Thread] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind:
            self._session.stopping.set()
        if kind is KeyboardInterrupt and self._in_flight:
            self._session.progress.say("Finishing the calls in flight. Ctrl-C again leaves now.")
        for _worker in self._workers:
            self._jobs.put(None)
        for worker in self._workers:
            while worker.is_alive():
                worker.join(0.5)

    def has_room(self, judge: str) -> bool:
        return not self._lanes[judge].ready

    def add(self, pending: Pending) -> None:
        self._lanes[pending.judge].ready.append(pending)
        self._start_calls()

    @property
    def is_busy(self) -> bool:
        return self._in_flight > 0

    def work(self) -> Iterator[Finished]:
        try:
            # With a time-out, since Windows delivers Ctrl-C to no endless wait.
            pending, entry = self._finished.get(timeout=0.5)
        except Empty:
            return
        self._lanes[pending.judge].in_flight -= 1
        self._in_flight -= 1
        yield pending, entry
        self._start_calls()

    def _start_calls(self) -> None:
        """Fill the free places, fairly among judges."""
        while self._in_flight < self._concurrency and not self._session.stopping.is_set():
            lanes = self._lanes.values()
            free = [lane for lane in lanes if lane.ready and lane.in_flight < lane.throttle.width]
            if not free:
                return
            lane = min(free, key=attrgetter("in_flight"))
            lane.account.counts.start()
            lane.in_flight += 1
            self._in_flight += 1
            if len(self._workers) < self._in_flight:
                # Listed first: Ctrl-C during `start` must leave no worker that is never dismissed.
                self._workers.append(threading.Thread(target=self._serve, daemon=True))
                self._workers[-1].start()
            self._session.brake.note_asked(lane.ready[0])
            self._jobs.put(lane.ready.popleft())

    def _serve(self) -> None:
        while pending := self._jobs.get():
            self._finished.put((pending, self._call(pending)))

    def _call(self, pending: Pending) -> Entry | None:
        session, lane = self._session, self._lanes[pending.judge]
        try:
            return with_retries(lambda: self._attempt(lane, pending), session.stopping)
        except Failure as failure:
            session.note_failed(lane.account, pending.key, failure)
        except Stopped:
            pass
        except Exception as error:
            session.stop(error)
        return None

    def _attempt(self, lane: _Lane, pending: Pending) -> Entry:
        session, account = self._session, lane.account
        worst = account.at_worst(pending)
        cost: float | None = 0
        markup = 1.0
        session.budget.reserve(account.name, worst)
        try:
            with lane.throttle.attempt():
                if session.stopping.is_set():
                    raise Stopped
                cost, sent = None, time.time()
                answer = account.connection.answer(pending)
            lane.failing.clear()
            answer = account.connection.reviewed(pending.call, answer)
            recording = pending.recording(*answer.stored(now()))
            entry, cost, markup = session.keep(account, recording, sent)
        except Failure as failure:
            cost = None if failure.maybe_billed else 0
            if failure.maybe_billed:
                session.note_maybe_billed(account, pending, worst)
            lane.failing.add(pending.key.full_id)
            if (
                failure.kind in FATAL_KINDS
                or failure.retry_after > LONGEST_RETRY_AFTER_SECONDS
                # One comparison can have many calls, and fail in them all.
                or (len(lane.failing) > 1 and lane.throttle.is_dead(failure))
            ):
                raise account.fatal(failure) from None
            raise
        finally:
            session.budget.settle(account.name, worst, cost, markup)
        return entry
