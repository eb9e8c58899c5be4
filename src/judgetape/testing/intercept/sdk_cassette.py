"""`use_cassette`: vcrpy intercepts the HTTP calls, and a Player answers them."""

import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any

from vcr.cassette import Cassette
from vcr.patch import patch_cassette

from judgetape.core.errors import InputError, JudgetapeError
from judgetape.core.files import PathLike
from judgetape.judges.wire.api import Json
from judgetape.testing.intercept.exchange import answer_of
from judgetape.testing.intercept.offline import offline_unless_recording
from judgetape.testing.intercept.player import Player
from judgetape.testing.intercept.raising import (
    let_tests_expect_errors,
    raised_past_retries,
    raising_swallowed,
)
from judgetape.testing.plugin.run import RUNS

_own_player: ContextVar[Player | None] = ContextVar("judgetape_player", default=None)


def use_cassette(path: PathLike, record: bool = False) -> AbstractContextManager[Player]:
    """Within a `with` block, answer every HTTP call from the cassette in the folder `path`.

    A call that it lacks raises CassetteMiss, unless `record` is set or pytest was given
    --judgetape-record. Then the call is made, and its reply is stored.
    """
    if not isinstance(record, bool):
        raise InputError(f"record is True or False, and {record!r} is neither.")
    return _Block(_in_use(Path(path).absolute(), record))


class _Block(AbstractContextManager[Player]):
    """Not a decorator, as `contextmanager` would make it: one would end before a coroutine ran."""

    def __init__(self, block: AbstractContextManager[Player]) -> None:
        self._block = block

    def __enter__(self) -> Player:
        return self._block.__enter__()

    def __exit__(self, *ending: Any) -> bool | None:
        __tracebackhide__ = True
        return self._block.__exit__(*ending)


@contextmanager
def _in_use(folder: Path, record: bool) -> Iterator[Player]:
    __tracebackhide__ = True
    if folder.suffix.lower() in (".yaml", ".yml") and folder.is_file():
        raise InputError(
            f"{folder}: is one of vcrpy's files, and a cassette is a folder. To convert it:\n"
            "  judgetape cassette import FILE FOLDER"
        )
    if "pytest" in sys.modules:
        let_tests_expect_errors()
    run = RUNS[-1] if RUNS else None
    player = Player(folder, record or bool(run and run.record))
    with ExitStack() as stack:
        stack.callback(player.close)
        stack.enter_context(offline_unless_recording(player))
        stack.enter_context(patch_cassette(PlayerAsCassette(player)))
        # Not by token: an async fixture may end in another context than it began in.
        stack.callback(_own_player.set, _own_player.get())
        _own_player.set(player)
        try:
            with raising_swallowed(player):
                yield player
        finally:
            if run and (player.played or player.recorded):
                run.opened.used.add(str(folder.resolve()))


class PlayerAsCassette(Cassette):  # type: ignore[misc]
    """The part of vcrpy's cassette that its HTTP stubs call. It holds no calls itself."""

    def __init__(self, player: Player) -> None:
        super().__init__(str(player.folder))
        self._player = player

    @property
    def player(self) -> Player:
        """vcrpy tells blocks apart by thread, but the tasks of one thread may each have one."""
        own = _own_player.get()
        return own if own and own.is_open else self._player

    @property
    def write_protected(self) -> bool:
        return not self.player.record

    def can_play_response_for(self, request: Any) -> bool:
        """Always: looking for a reply and taking it must be one step."""
        return True

    def play_response(self, request: Any) -> Json | None:
        __tracebackhide__ = True
        try:
            response = self.player.play(request)
        except JudgetapeError as error:
            raise raised_past_retries(self.player, error) from None
        return None if response is None else answer_of(response)

    def _append_filtered_request(self, request: Any, response: Json) -> None:
        try:
            self.player.keep(request, response)
        except JudgetapeError as error:
            raise raised_past_retries(self.player, error) from None
