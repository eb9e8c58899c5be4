"""Worker processes of `multiprocessing` that work for a block.

A worker intercepts its own calls, and asks its parent for each reply. So draws are counted, misses
are heard and the cassette is written in one place, whichever worker takes a job.
One that starts within the block joins it for life. One of an older pool joins it for each task.
"""

import multiprocessing
import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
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
from judgetape.testing.intercept.exchange import Sent
from judgetape.testing.intercept.offline import FOR_LIFE, offline_unless_recording
from judgetape.testing.intercept.player import Busy, Player
from judgetape.testing.intercept.raising import Block
from judgetape.testing.intercept.rules import Rules
from judgetape.testing.intercept.vcr_hooks import PlayerAsCassette

_INHERITED_AS = "judgetape_block"
_TASK_TAKERS = (
    ("concurrent.futures.process", "ProcessPoolExecutor", "submit", 0),
    ("joblib.externals.loky.process_executor", "ProcessPoolExecutor", "submit", 0),
    ("multiprocessing.pool", "Pool", "apply_async", 0),
    ("multiprocessing.pool", "Pool", "_guarded_task_generation", 1),
)
"""The methods through which every task of a pool goes, with the place of its function."""


class Remote(Block):
    """A worker's line to the Player in its parent."""

    def __init__(self, address: Any, name: int, folder: Path, record: bool, rules: Rules) -> None:
        super().__init__(folder, record, replace(rules, normalize=None))
        self._address, self._name = address, name

    def __reduce__(self) -> tuple[Any, ...]:
        """A spawned worker unpickles this before its work begins."""
        return _join, self.whose

    @property
    def whose(self) -> tuple[Any, ...]:
        return self._address, self._name, self.folder, self.record, self.rules

    @contextmanager
    def in_use(self) -> Iterator[None]:
        with offline_unless_recording(self), patch_cassette(PlayerAsCassette(lambda: self)):
            yield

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


def _join(*whose: Any) -> Remote:
    remote = Remote(*whose)
    FOR_LIFE.enter_context(remote.in_use())
    return remote


def _run_within(whose: tuple[Any, ...], task: Any, /, *arguments: Any, **options: Any) -> Any:
    with Remote(*whose).in_use():
        return task(*arguments, **options)


def _with_tasks_in_the_block(take: Callable[..., Any], place: int) -> Callable[..., Any]:
    @wraps(take)
    def taking(pool: object, /, *arguments: Any, **options: Any) -> Any:
        pools = sys.modules.get("multiprocessing.pool")
        if not _PARENT.open or (pools and isinstance(pool, pools.ThreadPool)):
            return take(pool, *arguments, **options)
        given = [*arguments, *([options.pop("func")] if len(arguments) == place else [])]
        given[place] = partial(
            _run_within, _PARENT.remote_for(_PARENT.open[-1]).whose, given[place]
        )
        return take(pool, *given, **options)

    return taking


def _patch_pools() -> None:
    for module, kind, method, place in _TASK_TAKERS:
        if pool := getattr(sys.modules.get(module), kind, None):
            taking = _with_tasks_in_the_block(getattr(pool, method), place)
            _POOL_PATCHES.enter_context(mock.patch.object(pool, method, taking))


def _outlived(folder: object) -> CassetteMiss:
    return CassetteMiss(
        f"{folder}: a worker process made a call after the block that started it had ended, and "
        "was stopped. End the pool within the block, or start it outside."
    )


class _Parent:
    """Answers this process's workers. It starts to listen when the first is started."""

    def __init__(self) -> None:
        self.open: list[Player] = []
        self._lock = threading.Lock()
        self._listener: Listener | None = None
        self._is_serving = False
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(
                before=lambda: self.open and self._listen(),
                after_in_parent=self._serve,
                after_in_child=self._become_a_worker,
            )

    def remote_for(self, player: Player) -> Remote:
        address = self._listen().address
        self._serve()
        return Remote(address, id(player), player.folder, player.record, player.rules)

    def _listen(self) -> Listener:
        with self._lock:
            key = multiprocessing.current_process().authkey
            self._listener = self._listener or Listener(backlog=128, authkey=key)
            return self._listener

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
            players = sorted(self.open, key=lambda player: id(player) == name)
            try:
                if not players:
                    raise _outlived("judgetape")
                answer = getattr(players[-1], method)(*arguments)
            except (JudgetapeError, Busy) as error:
                answer = error
            line.send(answer)

    def _become_a_worker(self) -> None:
        for player in self.open if self._listener else ():
            assert self._listener
            whose = (id(player), player.folder, player.record, player.rules)
            player.elsewhere = Remote(self._listener.address, *whose)
            _config()[_INHERITED_AS] = player.elsewhere
        self.open, self._lock = [], threading.Lock()
        self._listener, self._is_serving = None, False


_PARENT = _Parent()
_POOL_PATCHES = ExitStack()


class _Invitation:
    """Costs nothing until a worker is spawned."""

    def __init__(self, player: Player) -> None:
        self._player = player

    def __reduce__(self) -> tuple[Callable[..., Any], ...]:
        return _PARENT.remote_for(self._player).__reduce__()


def _config() -> dict[str, object]:
    """What each new Process copies from the one that makes it, and takes along when spawned."""
    config: dict[str, object] = multiprocessing.current_process()._config  # type: ignore[attr-defined]
    return config


@contextmanager
def shared_with_workers(player: Player) -> Iterator[None]:
    inherited = _config().get(_INHERITED_AS)
    if not _PARENT.open:
        _patch_pools()
    _PARENT.open.append(player)
    _config()[_INHERITED_AS] = _Invitation(player)
    try:
        yield
    finally:
        with suppress(ValueError):
            _PARENT.open.remove(player)
        _config().pop(_INHERITED_AS, None)
        if _PARENT.open:
            _config()[_INHERITED_AS] = _Invitation(_PARENT.open[-1])
        else:
            _POOL_PATCHES.close()
            if isinstance(inherited, Remote):
                _config()[_INHERITED_AS] = inherited
