"""Rows as JSON objects: one on each line, or all in one array."""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any, TextIO

import jiter
import msgspec

from judgetape.core import limits
from judgetape.core.errors import InputError
from judgetape.core.text import shortened
from judgetape.tabular.column_names import ColumnNames
from judgetape.tabular.text_files import check_row_size, check_size, lines_of, place

_split_array = msgspec.json.Decoder(list[msgspec.Raw]).decode
_decode_as_typed = msgspec.json.Decoder(float_hook=str).decode
_OFFSET = re.compile(r" \(byte (\d+)\)$")
_ESCAPES = re.compile(r"(?i)\\(?:\\|ud[89ab]..\\ud[c-f]..|(?P<half>ud[89a-f][0-9a-f]{2}))")


def _mended(json: str) -> str:
    """U+FFFD for each half of a surrogate pair, which JavaScript leaves when it cuts an emoji."""
    return _ESCAPES.sub(lambda found: r"\ufffd" if found["half"] else found[0], json)


def parse_json(text: str, path: Path, line: int) -> Any:
    """One JSON value. A key that appears twice is an error: the other value would be lost."""
    try:
        value = jiter.from_json(text.encode(), allow_inf_nan=False, catch_duplicate_keys=True)
    except ValueError as error:
        if (mended := _mended(text)) != text:
            return parse_json(mended, path, line)
        if "recursion limit" not in str(error):
            raise InputError(
                f"{place(path, line)}: is not valid JSON: {shortened(str(error), 99)} of the row.\n"
                "A row is one whole object, with double quotes, each key once, and null for a "
                "missing value. In JSON Lines, it stays on one line."
            ) from None
    else:
        if text.count("[") + text.count("{") <= limits.NESTING or not _is_too_deep(value):
            return value
    raise InputError(
        f"{place(path, line)}: lists or objects are nested past the limit of {limits.NESTING} "
        "levels. Flatten them."
    )


def values_as_typed(json: str) -> list[Any]:
    """An object's values, with each decimal number as its own digits."""
    return list(_decode_as_typed(_mended(json)).values())


def _is_too_deep(value: Any, room: int = limits.NESTING) -> bool:
    if type(value) is dict:
        value = value.values()
    elif type(value) is not list:
        return False
    return not room or any(type(part) is not str and _is_too_deep(part, room - 1) for part in value)


def _items(stream: TextIO, path: Path) -> Iterator[tuple[int, str]]:
    # JSON has line ends only between its values, so they can all become line feeds.
    content = _mended(stream.read()).replace("\r\n", "\n").replace("\r", "\n").encode()
    check_size(path, len(content))
    try:
        items = _split_array(content)
    except msgspec.DecodeError as error:
        offset = _OFFSET.search(str(error))
        line = 1 + content.count(b"\n", 0, int(offset[1]) if offset else len(content.rstrip()))
        cause = _OFFSET.sub("", str(error)).removeprefix("JSON is malformed: ")
        raise InputError(
            f"{place(path, line)}: is not valid JSON: {cause}. "
            "The file must be one array of objects, or have one object on each line."
        ) from None
    line, start, end = 1, 0, content.index(b"[") + 1
    for item in map(bytes, items):
        before, start = start, content.index(item[:1], end)
        line, end = line + content.count(b"\n", before, start), start + len(item)
        check_row_size(text := item.decode(), path, line)
        yield line, text


def _lines(stream: TextIO, path: Path) -> Iterator[tuple[int, str]]:
    for number, line in enumerate(lines_of(stream, path), 1):
        # Files that were joined end to end have a byte-order mark at each seam.
        if (text := line.removeprefix("\ufeff")) and not text.isspace():
            yield number, text


def json_rows(
    stream: TextIO, path: Path, columns: ColumnNames, is_array: bool
) -> Iterator[tuple[int, dict[str, Any], str]]:
    """Each object's line, cells and JSON text."""
    for line, text in (_items if is_array else _lines)(stream, path):
        cells = parse_json(text, path, line)
        if type(cells) is not dict:
            raise InputError(
                f"{place(path, line)}: a row must be a JSON object, such as "
                '{"id": "q1", …}. Is this the right file?'
            )
        yield line, columns.keyed(cells, partial(place, path, line)), text
