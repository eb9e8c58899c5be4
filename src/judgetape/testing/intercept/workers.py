"""Answering a block's calls: in this process, and in the workers of `multiprocessing`.

A worker intercepts its own calls, and asks its parent for each reply. So draws are counted, misses
are heard and the cassette is written in one place, whichever worker takes a job. One that starts
within the block joins it for life. One of an older pool joins it for each task.
"""

import multiprocessing
import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from dataclasses import replace
from functools import partial, wraps
from multiprocessing.connection import Client, Connection, Listener
from pathlib import Path
from typing import Any
from unittest import mock

from vcr.patch import patch_cassette

from judgetape.cassettes.recording import Response
from judgetape.core.errors import CassetteMiss, JudgetapeError
from judgetape.judges.wire.api import Json
from judgetape.testing.intercept.block import Answerer, Busy
from judgetape.testing.intercept.offline import FOR_LIFE, offline_unless_recording
from judgetape.testing.intercept.rules import Rules
from judgetape.testing.intercept.sent import Sent
from judgetape.testing.intercept.vcr_hooks import PlayerAsCassette

_TASK_TAKERS = (
    ("concurrent.futures.process", "ProcessPoolExecutor", "submit", 0),
    ("joblib.externals.loky.process_executor", "ProcessPoolExecutor", "submit", 0),
    ("multiprocessing.pool", "Pool", "apply_async", 0),
    ("multiprocessing.pool", "Pool", "_guarded_task_generation", 1),
)
"""The methods through which every task of a pool goes, with the place of its function."""

_innermost: ContextVar[Answerer | None] = ContextVar("judgetape_block", default=None)


@contextmanager
def answering(block: Answerer) -> Iterator[None]:
    """Send `block` every HTTP call of this process and of its workers."""
    __tracebackhide__ = True

    def answerer() -> Answerer:
        # vcrpy tells blocks apart by thread, but the tasks of one thread may each have one.
        innermost = _innermost.get()
        current = innermost if innermost and innermost.is_open else block
        return current.elsewhere or current

    with (
        offline_unless_recording(block),
        patch_cassette(PlayerAsCassette(answerer)),
        _PARENT.sharing(block),
    ):
        outer = _innermost.get()
        _innermost.set(block)
        try:
            yield
        finally:
            # Not by token: an async fixture may end in another context than it began in.
            _innermost.set(outer)


class _Remote(Answerer):
    """A worker's line to a block in its parent."""

    def __init__(self, address: Any, name: int, folder: Path, record: bool, rules: Rules) -> None:
        # The parent does the matching, and a function may not survive pickling.
        super().__init__(folder, record, replace(rules, normalize=None))
        self._address, self._name = address, name

    def play(self, sent: Sent, insist: bool = False) -> Response | None:
        response: Response | None = self._ask("play", sent, insist)
        return response

    def keep(self, sent: Sent, answer: Json) -> None:
        self._ask("keep", sent, answer)

    def note(self, error: JudgetapeError) -> None:
        with suppress(CassetteMiss):
            self._ask("note", error)

    def _ask(self, method: str, *arguments: object) -> Any:
        try:
            with Client(self._address, authkey=multiprocessing.current_process().authkey) as line:
                line.send((self._name, method, arguments))
                answer = line.recv()
        except (OSError, EOFError):
            answer = _outlived(self.folder)
        if isinstance(answer, Exception):
            raise answer
        return answer


def _outlived(folder: object) -> CassetteMiss:
    return CassetteMiss(
        f"{folder}: a worker process made a call after the block that started it had ended, and "
        "was stopped. End the pool within the block, or start it outside."
    )


class _Parent:
    """Answers this process's workers. It starts to listen when the first is started."""

    def __init__(self) -> None:
        self._open: list[Answerer] = []
        self._pool_patches = ExitStack()
        self._lock = threading.Lock()
        self._listener: Listener | None = None
        self._is_serving = False
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(
                before=lambda: self._listen() if self._open else None,
                after_in_parent=self._serve,
                after_in_child=self._become_a_worker,
            )

    @contextmanager
    def sharing(self, block: Answerer) -> Iterator[None]:
        # Each new Process copies this dict, and takes it along when it is spawned.
        multiprocessing.current_process()._config["judgetape"] = _Invitation()  # type: ignore[attr-defined]
        for module, kind, method, place in () if self._open else _TASK_TAKERS:
            if pool := getattr(sys.modules.get(module), kind, None):
                taking = _with_tasks_in_the_block(getattr(pool, method), place)
                self._pool_patches.enter_context(mock.patch.object(pool, method, taking))
        self._open.append(block)
        try:
            yield
        finally:
            with suppress(ValueError):  # A forked worker has a list of its own.
                self._open.remove(block)
            if not self._open:
                self._pool_patches.close()

    def remote(self) -> _Remote | None:
        """A line to the innermost block, if one is open."""
        if not self._open:
            return None
        self._listen()
        self._serve()
        return self._line_to(self._open[-1])

    def _line_to(self, block: Answerer) -> _Remote:
        assert self._listener
        return _Remote(self._listener.address, id(block), block.folder, block.record, block.rules)

    def _listen(self) -> None:
        with self._lock:
            key = multiprocessing.current_process().authkey
            self._listener = self._listener or Listener(backlog=128, authkey=key)

    def _serve(self) -> None:
        with self._lock:
            if self._listener and not self._is_serving:
                self._is_serving = True
                threading.Thread(target=self._accept, args=[self._listener], daemon=True).start()

    def _accept(self, listener: Listener) -> None:
        while True:
            # A worker may be killed at any point.
            with suppress(OSError, EOFError, multiprocessing.AuthenticationError):
                line = listener.accept()
                threading.Thread(target=self._answer, args=[line], daemon=True).start()

    def _answer(self, line: "Connection[Any, Any]") -> None:
        with line, suppress(OSError, EOFError):
            name, method, arguments = line.recv()
            # A pool that is kept from one test to the next serves the test that is running.
            blocks = sorted(self._open, key=lambda block: id(block) == name)
            try:
                if not blocks:
                    raise _outlived("judgetape")
                answer = getattr(blocks[-1], method)(*arguments)
            except (JudgetapeError, Busy) as error:
                answer = error
            line.send(answer)

    def _become_a_worker(self) -> None:
        for block in self._open:
            block.elsewhere = self._line_to(block)
        self._open = [block.elsewhere for block in self._open]
        self._lock, self._listener, self._is_serving = threading.Lock(), None, False


_PARENT = _Parent()


class _Invitation:
    """A spawned worker unpickles this before its work begins, and so joins the open block."""

    def __reduce__(self) -> tuple[Any, ...]:
        remote = _PARENT.remote()
        return (_join_for_life, (remote,)) if remote else (type(None), ())


def _join_for_life(remote: _Remote) -> _Invitation:
    FOR_LIFE.enter_context(answering(remote))
    return _Invitation()


def _run_within(remote: _Remote, task: Any, /, *arguments: Any, **options: Any) -> Any:
    with answering(remote):
        return task(*arguments, **options)


def _with_tasks_in_the_block(take: Callable[..., Any], place: int) -> Callable[..., Any]:
    @wraps(take)
    def taking(pool: object, /, *arguments: Any, **options: Any) -> Any:
        threads = getattr(sys.modules.get("multiprocessing.pool"), "ThreadPool", ())
        if isinstance(pool, threads) or not (remote := _PARENT.remote()):
            return take(pool, *arguments, **options)
        given = [*arguments, *([options.pop("func")] if len(arguments) == place else [])]
        given[place] = partial(_run_within, remote, given[place])
        return take(pool, *given, **options)

    return taking
