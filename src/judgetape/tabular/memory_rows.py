"""Rows that a program holds, as the JSON values that a file would hold."""

import datetime
import math
import sys
from collections.abc import Iterable, Iterator, Mapping
from decimal import Decimal
from enum import Enum
from functools import partial
from pathlib import Path
from typing import Any
from uuid import UUID

from judgetape.core import limits
from judgetape.core.errors import InputError
from judgetape.tabular.column_names import ColumnNames


def plain(value: Any, room: int = limits.NESTING) -> Any:
    """A cell as a JSON value. Each library's mark for a gap becomes None."""
    if type(value) is str:
        # Half of a surrogate pair could be neither sent nor stored, so it becomes U+FFFD.
        return value.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    if value is None or type(value) in (int, bool):
        return value
    if not room:
        raise ValueError(f"lists or objects are nested past the limit of {limits.NESTING} levels")
    if isinstance(value, Enum):
        return plain(value.value, room - 1)
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    if isinstance(value, Mapping):
        return {plain(str(key)): plain(part, room - 1) for key, part in value.items()}
    if isinstance(value, list | tuple):
        return [plain(part, room - 1) for part in value]
    if (pandas := sys.modules.get("pandas")) and (value is pandas.NA or value is pandas.NaT):
        return None
    if hasattr(value, "tolist"):
        return plain(value.tolist(), room - 1)
    if isinstance(value, bytes):
        return value.decode()
    if isinstance(
        value, str | Decimal | UUID | Path | datetime.date | datetime.time | datetime.timedelta
    ):
        return plain(str(value))
    raise ValueError(f"a {type(value).__name__} is no text, number, list or dict")


def _place(source: Path, number: int) -> str:
    return f"{source}, row {number}"


def object_rows(
    objects: Iterable[Any], source: Path, columns: ColumnNames, start: int = 0
) -> Iterator[tuple[int, dict[str, Any]]]:
    """The number and cells of each dict that is not blank."""
    for number, row in enumerate(objects, start):
        place = partial(_place, source, number)
        if type(row) is not dict and not isinstance(row, Mapping):
            raise InputError(f"{place()}: a row must be a dict, and not a {type(row).__name__}.")
        cells = columns.keyed(row, place)
        for name, value in list(cells.items()):
            if type(value) is int or (type(value) is str and value.isascii()):
                continue
            try:
                cells[name] = plain(value)
            except ValueError as error:
                cause = "it is not valid Unicode" if isinstance(error, UnicodeError) else error
                if name in columns.wanted.values():
                    raise InputError(
                        f"{place()}: cannot read {name}: {cause}. Correct it."
                    ) from None
                del cells[name]
        if any(value is not None and value != "" for value in cells.values()):
            yield number, cells


def memory_rows(
    table: Any, source: Path, columns: ColumnNames
) -> Iterator[tuple[int, dict[str, Any]]]:
    """The rows of a DataFrame or a list of dicts, numbered from 0 as Python numbers them."""
    # Whoever holds a DataFrame has imported pandas, and nobody else should pay for it.
    if (pandas := sys.modules.get("pandas")) and isinstance(table, pandas.DataFrame):
        if indexed := [name for name in table.index.names if name and name not in table.columns]:
            table = table.reset_index(indexed)
        names = columns.names(map(str, table.columns), str(source))
        values = table.astype(object).to_numpy().tolist()
        table = (dict(zip(names, row, strict=True)) for row in values)
    elif isinstance(table, Mapping) or not isinstance(table, Iterable):
        raise InputError(
            f"A table is a path, a DataFrame or a list of dicts, and not a {type(table).__name__}."
        )
    return object_rows(table, source, columns)
