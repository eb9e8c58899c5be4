"""Rows as JSON objects: one on each line, or all in one array."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import msgspec

from judgetape.core import limits
from judgetape.core.errors import InputError
from judgetape.core.text import shortened
from judgetape.tabular.column_names import ColumnNames
from judgetape.tabular.text_files import TextSource, over_line_limit, place, row_too_long

_decode = msgspec.json.Decoder().decode
_NOT_SPACE = re.compile(r"[^ \t\r\n]")
_CONTAINERS = frozenset({dict, list})


def parse_json(text: str, path: Path, line: int) -> Any:
    """One JSON value, within the limit on nesting."""
    try:
        value = _decode(text)
        keys = _count_keys(value)
        if keys is not None:
            # Decoders keep the last of two equal keys unseen. Counting is the quick way to tell.
            if keys != text.count('":'):
                json.loads(text, parse_int=str, object_pairs_hook=partial(_check_keys, path, line))
            return value
    except msgspec.DecodeError as error:
        raise InputError(
            f"{place(path, line)}: is not valid JSON: {_cause(error, text)}.\n"
            "A row is one whole object, with double quotes, and null for a missing value."
        ) from None
    except RecursionError:
        pass
    raise _nested_too_deeply(path, line)


def _cause(error: msgspec.DecodeError, text: str) -> str:
    """The decoder's words, with the text at the fault in place of its offset."""
    cause = str(error).removeprefix("JSON is malformed: ")
    if not (offset := re.search(r" \(byte ([0-9]+)\)$", cause)):
        return f"{cause[:1].lower()}{cause[1:]} (in JSON Lines, an object stays on one line)"
    rest = text.encode()[int(offset[1]) :].decode(errors="ignore").strip()
    return f"{cause[: offset.start()]} at {shortened(rest, 20)!r}"


def _check_keys(path: Path, line: int, pairs: list[tuple[str, Any]]) -> None:
    if len(dict(pairs)) != len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise InputError(
            f"{place(path, line)}: the key {shortened(key)!r} appears twice. Remove one."
        )


def _count_keys(value: Any) -> int | None:
    """The number of keys at all levels, or None if the levels are too many."""
    keys = 0
    level = [value] if type(value) in _CONTAINERS else []
    for _ in range(limits.NESTING):
        below = []
        for parent in level:
            if type(parent) is dict:
                keys += len(parent)
                parent = parent.values()
            for child in parent:
                if type(child) in _CONTAINERS:
                    below.append(child)
        if not below:
            return keys
        level = below
    return None


def _nested_too_deeply(path: Path, line: int) -> InputError:
    return InputError(
        f"{place(path, line)}: lists or objects are nested past the limit of {limits.NESTING} "
        "levels. Flatten them."
    )


def _lines(source: TextSource) -> Iterator[tuple[int, str]]:
    for number, line in enumerate(source.lines(), 1):
        # Files that were joined end to end have a byte-order mark at each seam.
        if (text := line.removeprefix("\ufeff")) and not text.isspace():
            yield number, text


class _Array:
    """Cuts an array into its items' texts, holding only a window of the file."""

    # msgspec cannot stop at the end of a value, so the standard library finds where that is.
    _scan = json.JSONDecoder(parse_int=str).raw_decode

    def __init__(self, source: TextSource) -> None:
        self._source = source
        self._window = ""
        self._at = 0
        self._line = 1

    def items(self) -> Iterator[tuple[int, str]]:
        self._next_character()
        self._advance(self._at + 1)
        while self._next_character() != "]":
            yield self._line, self._item()
            following = self._next_character()
            if following == ",":
                self._advance(self._at + 1)
            elif following != "]":
                raise self._invalid("expected , or ]" if following else "the array is cut short")
        self._advance(self._at + 1)
        if self._next_character():
            raise self._invalid("more follows the array's closing ]")

    def _item(self) -> str:
        while True:
            try:
                end = self._scan(self._window, self._at)[1]
            except json.JSONDecodeError as error:
                cut_by_window = error.msg.startswith("Unterminated") or (
                    len(self._window) - error.pos < 16
                )
                if cut_by_window and len(self._window) - self._at > limits.LINE_BYTES:
                    raise row_too_long(self._source.path, self._line) from None
                if cut_by_window and self._extend():
                    continue
                self._advance(error.pos)
                cause = error.msg.lower().removesuffix(" at").removesuffix(" starting")
                raise self._invalid(cause) from None
            except RecursionError:
                raise _nested_too_deeply(self._source.path, self._line) from None
            item = self._window[self._at : end]
            if over_line_limit(item):
                raise row_too_long(self._source.path, self._line)
            self._advance(end)
            return item

    def _next_character(self) -> str:
        while not (found := _NOT_SPACE.search(self._window, self._at)):
            # The last character stays, since it may be the first half of a CRLF.
            if len(self._window) - self._at > 2:
                self._advance(len(self._window) - (2 if self._window.endswith("\r\n") else 1))
            if not self._extend():
                return ""
        self._advance(found.start())
        return found[0]

    def _extend(self) -> bool:
        # Doubling keeps the rescanning of a long item linear.
        more = self._source.block(max(limits.MB, len(self._window) - self._at))
        if more:
            self._window, self._at = self._window[self._at :] + more, 0
        return bool(more)

    def _advance(self, end: int) -> None:
        passed = self._window[self._at : end]
        self._line += passed.count("\n")
        if "\r" in passed:
            self._line += passed.count("\r") - passed.count("\r\n")
        self._at = end

    def _invalid(self, cause: str) -> InputError:
        return InputError(
            f"{place(self._source.path, self._line)}: is not valid JSON: {cause}. "
            "The file must be one array of objects, or have one object on each line."
        )


def json_rows(
    source: TextSource, columns: ColumnNames, is_array: bool
) -> Iterator[tuple[int, dict[str, Any], str]]:
    """Each object's line, cells and JSON text."""
    path = source.path
    keys: list[str] = []
    names: list[str] = []
    for line, text in _Array(source).items() if is_array else _lines(source):
        cells = parse_json(text, path, line)
        if type(cells) is not dict:
            raise InputError(
                f"{place(path, line)}: a row must be a JSON object, such as "
                '{"id": "q1", …}. Is this the right file?'
            )
        if list(cells) != keys:
            keys = list(cells)
            plain = columns.names(keys, place(path, line))
            names = [name or key for name, key in zip(plain, keys, strict=True)]
        yield line, cells if names == keys else dict(zip(names, cells.values(), strict=True)), text
