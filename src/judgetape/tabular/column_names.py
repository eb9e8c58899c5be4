"""Matching the column names in a file with those that its reader asks for."""

import re
from collections.abc import Callable, Iterable
from typing import Any

from judgetape.core.errors import InputError
from judgetape.core.text import shortened

# A leading underscore is no gap: database exports have an _id beside the user's own id.
_GAPS = re.compile(r"(?!^_)[\s_\-\ufeff]+")


def bare_name(name: str) -> str:
    return _GAPS.sub("", name).casefold()


class ColumnNames:
    """Letter case, spaces, hyphens and underscores make no difference to a name."""

    def __init__(self, wanted: Iterable[str]) -> None:
        self.wanted = {bare_name(name): name for name in wanted if bare_name(name)}
        self._keys: list[str] = []
        self._names: list[str] = []

    def count_in(self, header: Iterable[str]) -> int:
        return len(self.wanted.keys() & map(bare_name, header))

    def keyed(self, cells: dict[str, Any], place: Callable[[], str]) -> dict[str, Any]:
        """An object's cells under their `names`. Rows tend to repeat the keys of the last."""
        if (keys := list(cells)) != self._keys:
            plain = self.names(keys, place())
            self._keys = keys
            self._names = [name or key for name, key in zip(plain, keys, strict=True)]
        return cells if self._names == keys else dict(zip(self._names, cells.values(), strict=True))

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
            names.append(self.wanted.get(bare) or "_".join(_GAPS.sub(" ", typed).lower().split()))
        return names
