"""Large cassettes stay open between tests, or each test that shares one would read it all."""

import os
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from judgetape.cassettes.store import cassette_paths
from judgetape.testing.intercept.rules import Rules
from judgetape.testing.intercept.shelf import Shelf

_FEWEST_CALLS = 200
"""A smaller cassette is read again in less time than pytest spends on a test."""
_MOST_KEPT = 3


class SpareShelves:
    """Only for replay. A shelf is lent to one block at a time."""

    def __init__(self) -> None:
        self._kept: dict[object, Shelf] = {}

    def lend(self, folder: Path, rules: Rules) -> tuple[Shelf, Callable[[], None]]:
        """A shelf, and the function that gives it back."""
        # A forked process would share each open file's position with its parent.
        key = folder, os.getpid(), _state_of(folder)
        shelf = self._kept.pop(key, None)
        if shelf and shelf.rules == rules:
            shelf.rewind()
        else:
            if shelf:
                shelf.store.close()
            shelf = Shelf(folder, rules)
        return shelf, partial(self._keep, key, shelf)

    def _keep(self, key: object, shelf: Shelf) -> None:
        if len(shelf.ids) < _FEWEST_CALLS or self._kept.setdefault(key, shelf) is not shelf:
            shelf.store.close()
        self.close(keeping=_MOST_KEPT)

    def close(self, keeping: int = 0) -> None:
        for key in list(self._kept)[: max(len(self._kept) - keeping, 0)]:
            if shelf := self._kept.pop(key, None):
                shelf.store.close()


def _state_of(folder: Path) -> object:
    """It differs once any file has been added, removed or written to."""
    with suppress(OSError):
        files = ((path.name, path.stat()) for path in cassette_paths(folder))
        return tuple(
            (name, it.st_ino, it.st_size, it.st_ctime_ns, it.st_mtime_ns) for name, it in files
        )
    return object()
