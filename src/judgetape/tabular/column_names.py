"""Matching the column names in a file with those that its reader asks for."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from judgetape.core.errors import InputError
from judgetape.core.text import shortened

HEADER_WITHIN_ROWS = 100

# A leading underscore is no gap: database exports have an _id beside the user's own id.
_GAPS = re.compile(r"(?!^_)[\s_\-\ufeff]+")
_MOST_NAMED = 4
_ALSO_LABELS = {"modela", "modelb"}
"""Arena's tables have model_a and model_b as columns, and as the winner in each row."""


class MissingColumns(InputError):
    """A reader that can be told the table's own names adds how, with `advising`."""


@contextmanager
def advising(remedy: str) -> Iterator[None]:
    try:
        yield
    except MissingColumns as error:
        raise InputError(f"{error}\n{remedy}") from None


def bare_name(name: str) -> str:
    return _GAPS.sub("", name).casefold()


def snake_name(name: str) -> str:
    return "_".join(_GAPS.sub(" ", name).lower().split())


class ColumnNames:
    """Letter case, spaces, hyphens and underscores make no difference to a name."""

    def __init__(self, wanted: Iterable[str]) -> None:
        self.wanted = {bare_name(name): name for name in wanted if bare_name(name)}
        self._keys: list[str] = []
        self._names: list[str] = []

    def __str__(self) -> str:
        return shortened(", ".join(list(self.wanted.values())[:_MOST_NAMED]), 120)

    def count_in(self, header: Iterable[str]) -> int:
        """How far a row looks like the header."""
        return len((self.wanted.keys() & map(bare_name, header)) - _ALSO_LABELS)

    def keyed(self, cells: Mapping[Any, Any], place: Callable[[], str]) -> dict[str, Any]:
        """An object's cells under their `names`. Rows tend to repeat the keys of the last."""
        if (keys := list(cells)) != self._keys:
            plain = self.names(map(str, keys), place())
            self._keys = keys
            self._names = [name or str(key) for name, key in zip(plain, keys, strict=True)]
        if self._names == keys:
            return dict(cells)
        return dict(zip(self._names, cells.values(), strict=True))

    def names(self, header: Iterable[str], place: str) -> list[str]:
        """Wanted names in the caller's spelling, others in snake case, and blank ones empty."""
        names = []
        seen = set()
        for typed in header:
            bare = bare_name(typed)
            if bare and bare in seen:
                raise InputError(
                    f"{place}: the column {shortened(typed.strip())!r} appears twice. "
                    "Remove or rename one."
                )
            seen.add(bare)
            names.append(self.wanted.get(bare) or snake_name(typed))
        return names
