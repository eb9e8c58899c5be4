"""A block of the caller's code, and how a miss is made heard in it.

A miss must get past an SDK's retries, and past code that catches everything. So the block notes
each one as it is raised, and raises the first again at its end unless a test expected it.
"""

import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache, wraps
from pathlib import Path
from typing import Any
from unittest import mock

from judgetape.cassettes.recording import Response
from judgetape.core.errors import JudgetapeError
from judgetape.judges.wire.api import Json
from judgetape.testing.intercept.rules import Rules
from judgetape.testing.intercept.sent import Sent

_LIBRARIES = ("anthropic", "openai", "httpx", "httpx2", "vcr")


class Block:
    """A stretch of the caller's code that runs under a cassette or, with no folder, offline."""

    def __init__(self, folder: Path | None, record: bool, rules: Rules) -> None:
        self.folder: Any = folder
        self.record = record
        self.rules = rules
        self.errors: list[JudgetapeError] = []
        """Misses and other faults that were raised into the caller's code."""
        self.elsewhere: Any = None
        """In a forked worker, the line to the process whose block this is."""

    def stops(self, place: str) -> bool:
        """Whether to stop a call to `place` that no rule lets pass."""
        return True

    def note(self, error: JudgetapeError) -> None:
        if self.elsewhere:
            self.elsewhere.note(error)
        else:
            self.errors.append(error)


class Busy(Exception):
    """Another process is making this very call. Ask again shortly."""


class Answerer(Block, ABC):
    """A block with a cassette: its Player, or a worker process's line to that."""

    is_open = True

    @abstractmethod
    def play(self, sent: Sent, insist: bool = False) -> Response | None:
        """The next stored reply to a request. None lets the call go live, and `keep` follows.

        It raises `Busy` unless told to `insist`. @private
        """

    @abstractmethod
    def keep(self, sent: Sent, answer: Json) -> None:
        """Store vcrpy's response to a call that went live. @private"""


def raised_past_retries(block: Block, error: JudgetapeError) -> JudgetapeError:
    """`error` as it is to be raised inside an SDK. The block remembers it."""
    if sdk_error := getattr(sys.modules.get("anthropic"), "AnthropicError", None):
        # That SDK retries any other exception, and then reports a connection error.
        kind: type = type(error)
        error = _also(kind, sdk_error)(str(error))
    block.note(error)
    return error


@contextmanager
def raising_swallowed(block: Block) -> Iterator[None]:
    """At the end, raise the first error that the caller's code caught."""
    __tracebackhide__ = True
    try:
        yield
    except Exception as ending:
        _raise_first(block, ending)
        raise
    _raise_first(block, None)


def _raise_first(block: Block, ending: Exception | None) -> None:
    __tracebackhide__ = True
    errors = [error for error in block.errors if not hasattr(error, "was_expected")]
    block.errors.clear()
    for error in errors:
        _end_at_the_callers_line(error)
    if errors and not any(_is_same(error, ending) for error in errors):
        errors[0].add_note(
            f"The code under the cassette caught this error ({len(errors):,} in all), so what it "
            "computed cannot be trusted."
        )
        raise errors[0]


def _is_same(noted: JudgetapeError, raised: BaseException | None) -> bool:
    """An error that was raised in a worker process arrives twice, as two copies."""
    return isinstance(raised, JudgetapeError) and noted.args == raised.args


def _end_at_the_callers_line(error: Exception) -> None:
    """The dozen frames within the SDK say nothing of a miss."""
    frame = error.__traceback__
    while frame and frame.tb_next:
        if frame.tb_next.tb_frame.f_globals.get("__name__", "").partition(".")[0] in _LIBRARIES:
            frame.tb_next = None
        frame = frame.tb_next


@cache
def _also(ours: type[JudgetapeError], theirs: type[Exception]) -> type[JudgetapeError]:
    members = {"__module__": ours.__module__, "__reduce__": lambda error: (ours, error.args)}
    return type(ours.__name__, (ours, theirs), members)


def letting_tests_expect_errors(blocks: Callable[[], list[Block]]) -> ExitStack:
    """What `pytest.raises` takes was expected, not swallowed.

    pytest has no hook to say so, so its class is patched for as long as a block is open.
    """
    patches = ExitStack()
    if raises := getattr(sys.modules.get("pytest"), "RaisesExc", None):
        real_exit = raises.__exit__

        @wraps(real_exit)
        def noting_exit(self: Any, kind: Any, error: Any, traceback: Any) -> Any:
            __tracebackhide__ = True
            is_taken = real_exit(self, kind, error, traceback)
            if is_taken and isinstance(error, JudgetapeError):
                # An SDK's retries, or a worker process, may have noted it more than once.
                for noted in (noted for block in blocks() for noted in block.errors):
                    if _is_same(noted, error):
                        noted.__dict__["was_expected"] = True
            return is_taken

        patches.enter_context(mock.patch.object(raises, "__exit__", noting_exit))
    return patches
