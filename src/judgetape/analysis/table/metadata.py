"""The other columns of a judgment table. Those that describe a comparison are its metadata."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from judgetape.analysis.table.columns import KNOWN_COLUMNS
from judgetape.core.comparison import group_name
from judgetape.tabular.cells import folded, object_cell
from judgetape.tabular.column_names import bare_name
from judgetape.tabular.other_columns import other_cells
from judgetape.tabular.rows import Row

_KNOWN = frozenset(KNOWN_COLUMNS)


class _Seen(NamedTuple):
    cells: list[Any]
    metadata: dict[str, str]


class MetadataReader:
    """All judgments of a comparison share one dict, which `finish` rids of their own columns."""

    def __init__(self, asked_for: Iterable[str]) -> None:
        self._asked_for = set(map(bare_name, asked_for))
        self._seen: dict[tuple[str, str], _Seen] = {}
        self._varying: set[str] = set()
        self._columns: list[str] = []
        self._others: list[str] = []

    def __len__(self) -> int:
        return len(self._seen)

    def __call__(self, row: Row, comparison: tuple[str, str]) -> dict[str, str]:
        if (columns := list(row.cells)) != self._columns:
            self._columns = columns
            self._others = [name for name in columns if name not in _KNOWN | self._varying]
        cells = [self._others, *map(row.cells.get, self._others)]
        if (seen := self._seen.get(comparison)) is None:
            seen = self._seen[comparison] = _Seen(cells, self._groups(row) if self._others else {})
        elif cells != seen.cells:
            seen.cells[:] = cells
            for key, group in self._groups(row).items():
                first = seen.metadata.setdefault(key, group)
                if first != group and folded(first) != folded(group):
                    self._note_varying(row, key, first, group)
        return seen.metadata

    def _note_varying(self, row: Row, key: str, first: str, group: str) -> None:
        if bare_name(key) in self._asked_for:
            raise row.error(
                f"{key} is {group!r}, but was {first!r} for the same comparison. Results can "
                "only be sliced by what is the same in all of a comparison's rows."
            )
        self._varying.add(key)
        self._columns = []

    def _groups(self, row: Row) -> dict[str, str]:
        cells = {name: row.cells[name] for name in self._others}
        values = other_cells(cells, ("metadata",))
        values |= {name: cell for name, cell in cells.items() if bare_name(name) in self._asked_for}
        if str(cells.get("metadata", "{")).startswith("{"):
            values |= object_cell(row, "metadata", "{}")
        return {key: text for key, value in values.items() if (text := group_name(value))}

    def finish(self) -> None:
        for seen in self._seen.values() if self._varying else ():
            for key in self._varying:
                seen.metadata.pop(key, None)
