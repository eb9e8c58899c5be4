"""What `@pytest.mark.judgetape` says of a test."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import TYPE_CHECKING, Any
from zlib import crc32

import pytest

from judgetape.testing.plugin.usage import FOLDER

if TYPE_CHECKING:
    from judgetape.testing.intercept.rules import Rules

ARGUMENTS = ("path", "record", "ignore", "normalize", "passthrough", "match_headers")
_LONGEST_NAME = 100


def _arguments_of(item: pytest.Item) -> list[dict[str, Any]]:
    """Those of each of its marks by name, the module's first and its own last."""
    marks = reversed(list(item.iter_markers("judgetape")))
    return [
        dict(zip((*ARGUMENTS, "more"), mark.args, strict=False)) | {**mark.kwargs} for mark in marks
    ]


def asked_by_marks(item: pytest.Item) -> tuple[bool, Rules]:
    """Whether the test records, and its own rules."""
    __tracebackhide__ = True
    from judgetape.testing.intercept.rules import Rules
    from judgetape.testing.intercept.sdk_cassette import checked_record

    record, rules = False, Rules()
    for given in _arguments_of(item):
        is_a_path = isinstance(given.get("path"), str | os.PathLike | None)
        if not is_a_path or given.keys() - set(ARGUMENTS):
            pytest.fail(
                "pytest.mark.judgetape takes a cassette's path, and record, ignore, normalize, "
                f"passthrough and match_headers. It was given {given!r}.",
                pytrace=False,
            )
        record = checked_record(given.get("record", record))
        rules |= Rules.of(**{name: given[name] for name in ARGUMENTS[2:] if name in given})
    return record, rules


def named_path(item: pytest.Item) -> object:
    """Only the closest mark's, so a bare mark takes a test out of its module's cassette."""
    return next((given.get("path") for given in reversed(_arguments_of(item))), None)


def folder_of(item: pytest.Item) -> Path:
    if isinstance(named := named_path(item), str | os.PathLike):
        return item.path.parent / named
    classes = [node.name for node in item.listchain() if isinstance(node, pytest.Class)]
    test_name = ".".join([*classes, item.name])
    name = re.sub(r"[^A-Za-z0-9_.\[\]-]", "-", test_name)[:_LONGEST_NAME]
    if name != test_name:
        name += f"-{crc32(ascii(test_name).encode()):08x}"
    return item.path.parent / FOLDER / item.path.stem / name
