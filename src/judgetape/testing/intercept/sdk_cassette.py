"""`use_cassette`: vcrpy intercepts the HTTP calls, and a Player answers them."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

from judgetape.cassettes.tidy import finish
from judgetape.core.errors import InputError
from judgetape.core.files import PathLike
from judgetape.testing.intercept.block import raising_swallowed
from judgetape.testing.intercept.player import Player
from judgetape.testing.intercept.rules import Normalize, Rules
from judgetape.testing.intercept.shelf import Shelf
from judgetape.testing.intercept.suite import SUITES, Mode, Suite
from judgetape.testing.intercept.workers import answering


def use_cassette(
    path: PathLike,
    record: bool = False,
    ignore: Iterable[str] = (),
    normalize: Normalize | None = None,
    passthrough: Iterable[str] = (),
    match_headers: Iterable[str] = (),
) -> AbstractContextManager[Player]:
    """Within a `with` block, answer every HTTP call from a cassette.

    ```python
    with use_cassette("cassettes/mine", record=True):
        client.responses.create(model="gpt-5.5", input="Which is better?")
    ```

    On replay, your code sees the statuses, bytes, headers and errors that it saw while recording,
    with secrets removed. A call that the cassette lacks raises `CassetteMiss`. Under pytest, the
    suite's settings apply as well: this block's lists are added to them, and its `normalize`
    replaces theirs.

    A stream is read to its end before your code sees it, so that a kill loses no paid reply. On
    replay the SDKs do not sleep between tries, and a call that an `asyncio` timeout cancelled times
    out again. With openai 1.x, a miss reaches your code as a connection error, and `CassetteMiss`
    is raised when the block ends.

    Args:
        path: The cassette's folder.
        record: Make the calls that the cassette lacks, and store them. Calls that met a temporary
            fault, such as a 503, are asked again. pytest's `--judgetape-record` sets this too.
        ignore: Dotted paths in a JSON body that are not matched, such as "metadata.run". `*` stands
            for every key or item, and "?name" is a query parameter.
        normalize: A function that takes a request's JSON body and returns the one to match, for
            text that changes in every run. It gets a copy, so the request is sent and stored as it
            was.
        passthrough: URL patterns that are neither recorded nor blocked, such as "huggingface.co" or
            `"https://*.example.com/files"`. A pattern covers every address below it.
        match_headers: Names of headers that must match, beside those that are known to change a
            reply or to choose a model, such as `anthropic-beta`.

    Returns:
        A context manager. It gives a `Player`, which counts the calls that were played and added.
    """
    rules = Rules.of(ignore, normalize, passthrough, match_headers)
    return _WithOnly(in_use(Path(path).absolute(), checked_record(record), rules))


def checked_record(record: object) -> bool:
    if not isinstance(record, bool):
        raise InputError(f"record is True or False, and {record!r} is neither.")
    return record


class _WithOnly(AbstractContextManager[Player]):
    """Not a decorator, as `contextmanager` would make it: one would end before a coroutine ran."""

    def __init__(self, block: AbstractContextManager[Player]) -> None:
        self._block = block

    def __enter__(self) -> Player:
        return self._block.__enter__()

    def __exit__(self, *ending: Any) -> bool | None:
        __tracebackhide__ = True
        return self._block.__exit__(*ending)


@contextmanager
def in_use(folder: Path, record: bool, rules: Rules, by_mark: bool = False) -> Iterator[Player]:
    """`by_mark` says that the block is a marked test, and not a call of `use_cassette`."""
    __tracebackhide__ = True
    if folder.suffix.lower() in (".yaml", ".yml") and folder.is_file():
        raise InputError(
            f"{folder}: is one of vcrpy's files, and a cassette is a folder. To convert it:\n"
            "  judgetape cassette import FILE FOLDER"
        )
    suite = SUITES[-1] if SUITES else None
    player = _player_for(folder, record, rules, suite, by_mark)
    try:
        with answering(player), raising_swallowed(player):
            yield player
    finally:
        if not player.elsewhere:
            _end(player, suite, by_mark)


def _player_for(
    folder: Path, record: bool, rules: Rules, suite: Suite | None, by_mark: bool
) -> Player:
    mode = Mode(record)
    if suite:
        rules, mode = suite.rules() | rules, Mode(record or suite.mode.record)
        if by_mark or suite.mode.afresh:
            mode = Mode(mode.record, suite.mode.afresh, suite.mode.run)
        if not (mode.record or suite.prunes):
            return Player(*suite.shelves.lend(folder, rules), mode)
    shelf = Shelf(folder, rules)
    return Player(shelf, shelf.store.close, mode)


def _end(player: Player, suite: Suite | None, by_mark: bool) -> None:
    player.close()
    if suite:
        suite.note(player, by_mark or suite.mode.record)
    if player.record and not by_mark:
        # Marked tests' calls are sorted when the run ends, so a shared cassette gets few files.
        finish(player.folder)
        if player.recorded:
            print(player.account(), file=sys.stderr)
