"""Calling a user's function while recording. Whatever it raises is a failed call."""

import inspect
import sys
import threading
import traceback
from collections.abc import Callable
from typing import Any

from judgetape.cassettes.secrets import redacted
from judgetape.core.errors import JudgetapeError, RecordingIncomplete
from judgetape.core.text import printable, shortened
from judgetape.judges.failures import Failure, Kind
from judgetape.judges.judge import Answer, Connection, JudgeCall
from judgetape.judges.providers import secrets_in_environment

FAILED_COMPARISONS = 16
"""After so many in a row the run stops: the function may be paying for replies that it loses."""


class WrongResult(Exception):
    """The function returned, but not what a judge of its kind must."""


class FunctionConnection(Connection):
    def __init__(self, ask: Callable[[JudgeCall], Answer], concurrency: int, place: str) -> None:
        self._ask = ask
        self._place = place
        self._turns = threading.Semaphore(concurrency)
        self._lock = threading.Lock()
        self._has_shown_traceback = False
        self._failing: set[tuple[str, str]] = set()

    def answer(self, asked: JudgeCall) -> Answer:
        with self._turns:
            try:
                answer = self._ask(asked)
            # A call of sys.exit would otherwise end its thread unseen, and the run would hang.
            except BaseException as error:
                raise self._failure(asked, error) from error
        with self._lock:
            self._failing.clear()
        return answer

    def _failure(self, asked: JudgeCall, error: BaseException) -> Failure:
        is_raised = not isinstance(error, WrongResult)
        with self._lock:
            if is_raised and not self._has_shown_traceback:
                self._has_shown_traceback = True
                sys.stderr.write(printable(f"\n{self._place}: failed on {asked.key}.\n"))
                sys.stderr.write(printable(_without_keys(_own_traceback(error))))
            self._failing.add(asked.key.full_id)
            kind = Kind.SETTING if len(self._failing) >= FAILED_COMPARISONS else Kind.UNEXPLAINED
        cause = f"raised {type(error).__name__}: {error}" if is_raised else str(error)
        return Failure(
            kind, f"the function {shortened(' '.join(_without_keys(cause).split()), 300)}"
        )

    def explain(self, failure: Failure, place: str) -> JudgetapeError:
        return RecordingIncomplete(f"{place}: keeps failing: {failure}\nMend the function.")


def _without_keys(text: str) -> str:
    return str(redacted(text, secrets_in_environment(), is_error=True))


def _own_traceback(error: BaseException) -> str:
    """From the user's function down."""
    frames = error.__traceback__
    while frames and frames.tb_frame.f_globals.get("__package__") == __package__:
        frames = frames.tb_next
    return "".join(traceback.format_exception(type(error), error, frames))


def awaited(result: Any) -> Any:
    """The result of a function that may be async. No loop runs in a worker thread."""
    if not inspect.iscoroutine(result):
        return result
    import asyncio

    return asyncio.run(result)
