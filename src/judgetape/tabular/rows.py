"""The one reader and writer of rows, whatever their format."""

import gzip
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import msgspec

from judgetape.core.errors import InputError
from judgetape.core.files import PathLike, reading, replacing
from judgetape.core.text import shortened
from judgetape.tabular.column_names import ColumnNames, MissingColumns
from judgetape.tabular.csv_rows import csv_rows, csv_text
from judgetape.tabular.json_rows import json_rows, values_as_typed
from judgetape.tabular.object_rows import (
    SPREADSHEET_SUFFIXES,
    memory_rows,
    parquet_rows,
    spreadsheet_rows,
)
from judgetape.tabular.text_files import open_text

if TYPE_CHECKING:
    import pandas as pd

Table: TypeAlias = "PathLike | pd.DataFrame | Iterable[Mapping[str, Any]]"

_JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
_PARQUET_SUFFIXES = (".parquet", ".pq")
_FOREIGN_SUFFIXES = (*SPREADSHEET_SUFFIXES, *_PARQUET_SUFFIXES, ".zip")

_TOTAL = re.compile(r"\W*(?:grand |sub-?)?totals?[\d\s.,:()%$-]*", re.IGNORECASE)


class Row(msgspec.Struct, gc=False):
    path: Path
    line: int
    cells: dict[str, Any]
    """Text from CSV; any JSON value from elsewhere."""
    json: str = ""
    """The row as it stands in a JSON file."""
    unit: str = "line"
    """What `line` counts: "row" where there are no lines."""

    @property
    def place(self) -> str:
        return f"{self.path}, {self.unit} {self.line}"

    def with_cells(self, cells: dict[str, Any]) -> "Row":
        """Other cells, for which errors name this row's place."""
        return Row(self.path, self.line, cells, unit=self.unit)

    def error(self, message: str) -> InputError:
        return InputError(f"{self.place}: {message}")

    def require(self, *columns: str) -> None:
        if missing := [column for column in columns if column not in self.cells]:
            raise MissingColumns(
                f"{self.place}: found no {', '.join(missing)}. Add or rename columns. "
                f"The row has: {shortened(', '.join(self.cells), 200) or 'nothing'}."
            )

    def text(self, column: str) -> str:
        """The cell as typed. JSON's true and numbers are text too; null and no cell are empty."""
        value = self.cells.get(column)
        if type(value) is str:
            return value
        if value is None:
            return ""
        if isinstance(value, dict | list):
            raise self.error(f"{column} holds a list or an object. It must be text.")
        if isinstance(value, float) and self.json:
            # 3.10 is not 3.1 when it is an id or an answer.
            typed = dict(zip(self.cells, values_as_typed(self.json), strict=False))
            return str(typed[column])
        return msgspec.json.encode(value).decode()


def format_suffix(path: Path) -> str:
    """The suffix that names the format, in lower case: ".csv" for pairs.CSV.gz."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def stem_of(path: Path) -> str:
    """The name without its format: "pairs" for pairs.jsonl and for pairs.jsonl.gz."""
    return Path(path.stem).stem if path.suffix.lower() == ".gz" else path.stem


def names_of_files(paths: Sequence[Path]) -> list[str]:
    """What to call a judge or a model after its file: the stem, or the path if two share one."""
    stems = Counter(map(stem_of, paths))
    return [stem_of(path) if stems[stem_of(path)] == 1 else path.as_posix() for path in paths]


def read_rows(path: Path, columns: Iterable[str]) -> Iterator[Row]:
    """Stream the rows of a file. A file with none yields nothing.

    `columns` are the names by which a table's header is found; none of them is required. Cells
    are keyed by those names however the file spells them, and otherwise in snake case.
    """
    wanted, suffix = ColumnNames(columns), format_suffix(path)
    if suffix == ".zip":
        raise InputError(f"{path}: is an archive. Unpack it, and name the file within.")
    if suffix in _FOREIGN_SUFFIXES:
        read = parquet_rows if suffix in _PARQUET_SUFFIXES else spreadsheet_rows
        for number, cells in read(path, wanted):
            if not _is_total(cells):
                yield Row(path, number, cells, unit="row")
        return
    with open_text(path) as (stream, first):
        is_json = suffix in _JSON_SUFFIXES or (
            first in (b"{", b"[") and suffix not in (".csv", ".tsv")
        )
        rows = (
            json_rows(stream, path, wanted, first == b"[")
            if is_json
            else csv_rows(stream, path, wanted)
        )
        for line, cells, json in rows:
            if json or not _is_total(cells):
                yield Row(path, line, cells, json)


def _is_total(cells: Mapping[str, Any]) -> bool:
    """Whether a table's row is the word Total, and then only gaps and numbers."""
    values = cells.values()
    return "" in values and bool(_TOTAL.fullmatch(" ".join(map(str, values))))


def table_rows(table: "Table", columns: Iterable[str], name: str = "") -> Iterator[Row]:
    """The rows of a file, a DataFrame or a list of dicts. Errors call the last two `name`."""
    if isinstance(table, str | os.PathLike):
        yield from read_rows(Path(table), columns)
        return
    source = table_name(table, name)
    for number, cells in memory_rows(table, source, ColumnNames(columns)):
        yield Row(source, number, cells, unit="row")


def table_name(table: "Table", name: str = "") -> Path:
    """What an error message calls the table."""
    if isinstance(table, str | os.PathLike):
        return Path(table)
    return Path(name or f"The {type(table).__name__}")


def encoded_rows(
    path: Path, columns: Sequence[str], rows: Iterable[Iterable[Any]], default_suffix: str
) -> bytes:
    """Rows of JSON values, in the format that the file's name asks for."""
    suffix = format_suffix(path)
    if suffix in _FOREIGN_SUFFIXES:
        raise InputError(f"{path}: rows are written as .csv, .tsv, .jsonl or .json.")
    if suffix not in (".csv", ".tsv", *_JSON_SUFFIXES):
        suffix = default_suffix
    if suffix in _JSON_SUFFIXES:
        lines = [msgspec.json.encode(dict(zip(columns, row, strict=True))) for row in rows]
        content = (
            b"[\n%b\n]\n" % b",\n".join(lines) if suffix == ".json" else b"\n".join([*lines, b""])
        )
    else:
        cells = (map(_as_cell, row) for row in rows)
        content = csv_text(columns, cells, "," if suffix == ".csv" else "\t").encode()
    # With no time in the gzip header, the same rows give the same bytes.
    return gzip.compress(content, 6, mtime=0) if path.suffix.lower() == ".gz" else content


def _as_cell(value: object) -> object:
    return msgspec.json.encode(value).decode() if isinstance(value, dict | list | tuple) else value


def save(files: Mapping[Path, bytes], remedy: str | None = None) -> None:
    """Write the files. With a `remedy`, write none if one would replace other content."""
    for path, content in files.items() if remedy else ():
        with reading(path):
            if path.is_file() and path.read_bytes() not in (b"", content):
                raise InputError(f"{path}: is already there, and would be lost. {remedy}")
    for path, content in files.items():
        with replacing(path) as file:
            file.write(content)
