"""Rows that come as Python objects: from a program, a Parquet file or a spreadsheet."""

import datetime
import math
import re
import sys
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from decimal import Decimal
from enum import Enum
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any
from uuid import UUID

from judgetape.core import limits
from judgetape.core.errors import InputError
from judgetape.core.files import reading
from judgetape.core.text import shortened
from judgetape.tabular.column_names import HEADER_WITHIN_ROWS, ColumnNames, MissingColumns
from judgetape.tabular.text_files import check_size

if TYPE_CHECKING:
    from python_calamine import CalamineSheet

SPREADSHEET_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")

_Rows = Iterator[tuple[int, dict[str, Any]]]

_FILLED_CELL = re.compile(rb'<(?:\w+:)?c [^<>]*?\br="([A-Z]+)([0-9]+)"[^<>]*(?<!/)>')
_NEVER_CALCULATED = re.compile(rb'<c r="(\w+)"(?: s="\d+")?><f>[^<]*</f>(?:<v ?/>|<v></v>)?</c>')
_MOST_EMPTY_CELLS = 5_000_000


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
) -> _Rows:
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


def memory_rows(table: Any, source: Path, columns: ColumnNames) -> _Rows:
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


def _unreadable(path: Path, kind: str, error: Exception) -> InputError:
    return InputError(
        f"{path}: cannot be read as {kind}: {shortened(str(error), 160).rstrip('.')}.\n"
        "Check that the file is whole, and that its name ends as its format asks."
    )


def parquet_rows(path: Path, columns: ColumnNames) -> _Rows:
    return object_rows(_parquet_objects(path, columns), path, columns, start=1)


def _parquet_objects(path: Path, columns: ColumnNames) -> Iterator[dict[str, Any]]:
    import pyarrow
    from pyarrow.parquet import ParquetFile

    with reading(path), path.open("rb") as stream:
        try:
            file = ParquetFile(stream)
            columns.names(file.schema_arrow.names, str(path))
            groups = map(file.metadata.row_group, range(file.num_row_groups))
            check_size(path, sum(group.total_byte_size for group in groups))
            # That size counts a repeated text once. So the rows are measured too, a small share
            # at a time, before any of them is kept.
            batch_size, size = min(file.metadata.num_rows // 256 + 1, 1024), 0
            for batch in file.iter_batches(batch_size, use_threads=False):
                for column in batch.columns:
                    is_coded = pyarrow.types.is_dictionary(column.type)
                    size += (column.dictionary_decode() if is_coded else column).nbytes
                check_size(path, size)
            for batch in file.iter_batches(batch_size, use_threads=False):
                yield from batch.to_pylist(maps_as_pydicts="strict")
        except (pyarrow.ArrowException, OSError, KeyError, OverflowError, ValueError) as error:
            raise _unreadable(path, "Parquet", error) from None


def spreadsheet_rows(path: Path, columns: ColumnNames) -> _Rows:
    """The rows of the one sheet that has the columns, numbered as the sheet numbers them."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    with reading(path), path.open("rb") as stream:
        with suppress(zipfile.BadZipFile), zipfile.ZipFile(stream) as archive:
            check_size(path, sum(part.file_size for part in archive.infolist()))
            for name in archive.namelist():
                if name.startswith("xl/worksheets/"):
                    _check_cells(path, archive, name)
        stream.seek(0)
        try:
            book = CalamineWorkbook.from_filelike(stream)
            sheets = [
                book.get_sheet_by_name(sheet.name, load_merged_cells=True)
                for sheet in book.sheets_metadata
                if sheet.visible == SheetVisibleEnum.Visible
            ]
        except CalamineError as error:
            raise _unreadable(path, "a spreadsheet", error) from None
    sheet, top = _header(path, sheets, columns)
    return object_rows(_sheet_objects(path, sheet, top, columns), path, columns, start=top + 2)


def _check_cells(path: Path, archive: zipfile.ZipFile, sheet: str) -> None:
    """Refuse a formula with no value, which the library reads as empty, and a stray cell.

    The library allocates every cell up to the last row and column that hold anything.
    """
    filled, lowest, rightmost = 0, (b"A", b"1"), (b"A", b"1")
    with archive.open(sheet) as xml:
        rest = b""
        while block := xml.read(limits.MB):
            rows, _, rest = (rest[-limits.LINE_BYTES :] + block).rpartition(b"row>")
            if formula := _NEVER_CALCULATED.search(rows):
                raise InputError(
                    f"{path}: the cell {formula[1].decode()} is a formula with no saved value. "
                    "If it is text that begins with =, write the table as CSV or JSON Lines. "
                    "Otherwise open the workbook, and save it again."
                )
            cells = _FILLED_CELL.findall(rows)
            filled += len(cells)
            lowest = max([lowest, *cells], key=lambda cell: int(cell[1]))
            rightmost = max([rightmost, *cells], key=lambda cell: (len(cell[0]), cell[0]))
    width = sum(26**at * (letter - 64) for at, letter in enumerate(reversed(rightmost[0])))
    if width * int(lowest[1]) > _MOST_EMPTY_CELLS + 4 * filled:
        far = " and ".join(b"".join(cell).decode() for cell in dict.fromkeys([lowest, rightmost]))
        raise InputError(
            f"{path}: a sheet reaches as far as {far}, with millions of empty cells on the way. "
            "Clear the stray cell, or copy the table to a new workbook."
        )


def _header(
    path: Path, sheets: "list[CalamineSheet]", columns: ColumnNames
) -> "tuple[CalamineSheet, int]":
    """The sheet, and the index of the early row, that name most of the columns."""
    found = [
        (columns.count_in(map(str, row)), sheet, index)
        for sheet in sheets
        for index, row in enumerate(sheet.to_python(False, HEADER_WITHIN_ROWS))
    ]
    most = max((matches for matches, _, _ in found), default=0)
    if not most:
        rows = (row for sheet in sheets for row in sheet.to_python(False, HEADER_WITHIN_ROWS))
        first = next(filter(any, rows), [])
        raise MissingColumns(
            f"{path}: no sheet has a header with columns such as {columns}.\n"
            f"The workbook starts with {shortened(', '.join(map(str, first)))!r}. "
            "Add a header row, or correct its names."
        )
    best = [(sheet, index) for matches, sheet, index in found if matches == most]
    if others := [sheet.name for sheet, _ in best if sheet is not best[0][0]]:
        raise InputError(
            f"{path}: the sheets {best[0][0].name!r} and {others[0]!r} both have the columns. "
            "Hide the one that is not meant, or save each as a file of its own."
        )
    return best[0]


def _sheet_objects(
    path: Path, sheet: "CalamineSheet", top: int, columns: ColumnNames
) -> Iterator[dict[str, Any]]:
    from python_calamine import CellError, MergedCellsNotSupported

    rows: list[list[Any]] = sheet.to_python(False, preserve_errors=True)
    with suppress(MergedCellsNotSupported):
        # A cell that is merged down a column, such as one question's, is meant for each row.
        for (first, column), (last, _) in sheet.merged_cell_ranges:
            for row in rows[first + 1 : last + 1] if first > top else ():
                row[column : column + 1] = rows[first][column : column + 1]
    names = columns.names(map(str, rows[top]), f"{path}, row {top + 1}")
    for number, row in enumerate(rows[top + 1 :], top + 2):
        cells: dict[str, Any] = {}
        for name, value in zip(names, row, strict=True) if row != rows[top] else ():
            if isinstance(value, CellError):
                if name in columns.wanted.values():
                    raise InputError(
                        f"{path}, row {number}: {name} holds the error {value.value}. If it was "
                        "text that began with =, + or -, type an apostrophe before it."
                    )
            elif name:
                # A sheet has no whole numbers of its own.
                cells[name] = int(value) if type(value) is float and value.is_integer() else value
        yield cells
