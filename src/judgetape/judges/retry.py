"""The one retry policy, and the brake that rate limits put on a judge's concurrency."""

import random
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from judgetape.judges.failures import Failure, Kind

Result = TypeVar("Result")

TRIES = 8
MOST_TIMEOUTS = 3
FIRST_WAIT_SECONDS = 0.25
LONGEST_RETRY_AFTER_SECONDS = 120
"""A server that asks for more has stopped serving us, and the run stops too."""
DEAD_AFTER_SECONDS = {
    Kind.PASSING: 30,
    Kind.UNEXPLAINED: 30,
    Kind.CROWDED: 300,
    Kind.RATE_LIMIT: 300,
}
"""How long a judge may do nothing but fail. Rate limits are counted by the minute."""

_MAY_PASS = (Kind.PASSING, Kind.RATE_LIMIT, Kind.CROWDED)


class Stopped(Exception):
    """The run is ending, so this call was not made."""


def with_retries(
    attempt: Callable[[], Result], stop: threading.Event | None = None, tries: int | None = None
) -> Result:
    """Make the `attempt` until it succeeds, with random waits that double. `stop` ends a wait."""
    failures = timeouts = 0
    while True:
        try:
            return attempt()
        except Failure as failure:
            failures, timeouts = failures + 1, timeouts + failure.timed_out
            is_spent = failures >= (tries or TRIES) or timeouts >= MOST_TIMEOUTS
            if is_spent or failure.kind not in _MAY_PASS:
                raise
            if failure.retry_after > LONGEST_RETRY_AFTER_SECONDS:
                raise
            is_unguided_limit = failure.kind is Kind.RATE_LIMIT and not failure.retry_after
            longest = (
                FIRST_WAIT_SECONDS * (4 if is_unguided_limit else 1) * min(2 ** (failures - 1), 16)
            )
            seconds = failure.retry_after + random.uniform(0, longest)
        if (threading.Event() if stop is None else stop).wait(seconds):
            raise Stopped


class Throttle:
    """Admits a judge's attempts. It narrows under rate limits and widens slowly with success."""

    def __init__(self, most: int) -> None:
        self._most = most
        self._width = float(most)
        self._active = 0
        self._narrowed_at = 0.0
        self._failing_since = 0.0
        self._failures_in_a_row = 0
        self._changed = threading.Condition()

    @property
    def width(self) -> int:
        return int(self._width)

    def is_dead(self, failure: Failure) -> bool:
        """Whether every attempt has failed for so long that more would be pointless."""
        patience = DEAD_AFTER_SECONDS.get(failure.kind, 0) + failure.retry_after
        return self._failures_in_a_row >= 3 and time.monotonic() - self._failing_since >= patience

    @contextmanager
    def attempt(self) -> Iterator[None]:
        with self._changed:
            self._changed.wait_for(lambda: self._active < self.width)
            self._active += 1
        started = time.monotonic()
        try:
            yield
        except Failure as failure:
            with self._changed:
                self._note_failure(failure, started)
            raise
        else:
            with self._changed:
                self._failures_in_a_row = 0
                self._width = min(self._most, self._width + 1 / 8)
        finally:
            with self._changed:
                self._active -= 1
                self._changed.notify_all()

    def _note_failure(self, failure: Failure, started: float) -> None:
        if not self._failures_in_a_row:
            self._failing_since = time.monotonic()
        self._failures_in_a_row += 1
        # One burst of refusals is one signal: only an attempt since the last cut cuts again.
        if failure.kind in (Kind.RATE_LIMIT, Kind.CROWDED) and started >= self._narrowed_at:
            self._width = max(1, self._width * 0.6)
            self._narrowed_at = time.monotonic()
            if failure.kind is Kind.CROWDED:
                # The server will be no larger later, and each crowd loses every call in it.
                self._most = self.width
