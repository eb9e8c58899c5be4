"""CSV and its relatives: read as spreadsheets save them, and written so that they open safely."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple, TextIO

from judgetape.core import limits
from judgetape.core.errors import InputError
from judgetape.core.text import counted, shortened
from judgetape.tabular.column_names import HEADER_WITHIN_ROWS, ColumnNames, MissingColumns
from judgetape.tabular.text_files import lines_of, place, row_too_long

_SEPARATORS = ",\t;|"
_EXCEL_HINT = re.compile(r'"?sep=(.)', re.IGNORECASE)

# Leading apostrophes count too, so that the guard can be told from the text's own and removed.
_FORMULA = re.compile(r"'*(?:[\t\r]|\s*[=+\-@＝＋－＠])")
_NUMBER = re.compile(r"'*[+-](?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][+-]?[0-9]+)?")
# Every separator is quoted: a spreadsheet that splits on another would expose a formula.
_NEEDS_QUOTES = re.compile(r'[",;|\t\r\n]|^\s')


def _is_formula(text: str) -> bool:
    return bool(_FORMULA.match(text)) and not _NUMBER.fullmatch(text)


def _written(text: str) -> str:
    if _is_formula(text):
        text = f"'{text}"
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text


def csv_text(columns: Sequence[str], rows: Iterable[Iterable[object]], separator: str = ",") -> str:
    """A table whose rows list their values in the order of `columns`. None is an empty cell.

    Text that a spreadsheet would run gets a leading apostrophe, which `read_rows` removes.
    """
    # Most cells repeat one that came shortly before.
    written = lru_cache(maxsize=1024)(_written)
    return "".join(
        separator.join(["" if cell is None else written(str(cell)) for cell in row]) + "\n"
        for row in chain([columns], rows)
    )


class _Header(NamedTuple):
    matches: int
    line: int
    separator: str


def _split(line: str, separator: str) -> list[str]:
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])


def _find_header(
    path: Path, lines: Iterator[str], columns: ColumnNames
) -> tuple[_Header, list[str]] | None:
    """The early line that names most of the columns, and the lines read from there on."""
    best = _Header(0, 0, "")
    separators = _SEPARATORS
    seen: list[str] = []
    for line in islice(lines, HEADER_WITHIN_ROWS):
        seen.append(line)
        if len(seen) == 1 and (hint := _EXCEL_HINT.match(line)) and hint[1] not in '"\r':
            separators = hint[1] + separators
        if sum(map(len, seen)) > limits.MB:
            break
        for separator in separators:
            matches = columns.count_in(_split(line, separator))
            if matches > best.matches:
                best = _Header(matches, len(seen), separator)
        if best.matches * 2 > len(columns.wanted):
            break
    if best.matches:
        return best, seen[best.line - 1 :]
    first = next((line.strip() for line in seen if line.strip()), None)
    if first is None and next(lines, None) is None:
        return None
    raise MissingColumns(
        f"{path}: found no header with columns such as {columns}.\n"
        f"The file starts with {shortened(first or '')!r}. Add a header row, or correct its names."
    )


def _records(
    path: Path, lines: Iterable[str], header: _Header, padded: bool
) -> Iterator[tuple[int, list[str]]]:
    """Each record that is not blank, with the line on which it starts."""
    start = header.line
    size = 0

    def measured() -> Iterator[str]:
        nonlocal size
        for line in lines:
            size += len(line)
            if size > limits.LINE_BYTES:
                raise row_too_long(path, start)
            yield line

    reader = csv.reader(
        measured(), delimiter=header.separator, skipinitialspace=padded, strict=True
    )
    try:
        for values in reader:
            if any(map(str.strip, values)):
                yield start, values
            start, size = header.line + reader.line_num, 0
    except csv.Error as error:
        cause = "is never closed" if "end of data" in str(error) else "closes before its cell ends"
        raise InputError(
            f"{place(path, start)}: a quote in this row {cause}. "
            'Put the whole cell in quotes, and double ("") each quote inside it.'
        ) from None


def csv_rows(
    stream: TextIO, path: Path, columns: ColumnNames
) -> Iterator[tuple[int, dict[str, str], str]]:
    """Each row's line and cells. It has no JSON text."""
    # The library's limit on a cell is 128 KB, and can only be set for the whole process.
    csv.field_size_limit(max(csv.field_size_limit(), limits.LINE_BYTES + 1))
    lines = lines_of(stream, path)
    if not (found := _find_header(path, lines, columns)):
        return
    header, seen = found
    top = seen[0].rstrip("\r\n")
    line_end = seen[0][len(top) :]
    padded = all(part.startswith(" ") for part in top.split(header.separator)[1:] if part)
    records = _records(path, chain(seen, lines), header, padded)
    _, typed = next(records)
    names = columns.names(typed, place(path, header.line))
    while not names[-1]:
        names.pop()
    width = len(names)
    for line, values in records:
        if len(values) != width and (len(values) < width or any(map(str.strip, values[width:]))):
            raise InputError(
                f"{place(path, line)}: the row has {counted(len(values), 'cell')}, but the header "
                f"on line {header.line} names {counted(width, 'column')}. Give each column one "
                f"cell, and put quotes around text that holds {header.separator!r} or a line break."
            )
        if values[-1] == typed[-1] and values[1:] == typed[1:] and columns.count_in(values) > 1:
            continue  # The header again, where two files were joined.
        joined = "".join(values)
        if "\r" in joined and line_end != "\n":
            # Whatever changed the file's line ends changed those within cells too.
            values = [value.replace(line_end, "\n") for value in values]
        if "'" in joined:
            values = [v[1:] if v.startswith("'") and _is_formula(v) else v for v in values]
        cells = dict(zip(names, values, strict=False))
        cells.pop("", None)  # A column with no name, such as a data frame's index.
        yield line, cells, ""
