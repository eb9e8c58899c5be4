"""What `@pytest.mark.judgetape` says of a test."""

import os
import re
from pathlib import Path
from typing import Any
from zlib import crc32

import pytest

from judgetape.testing.plugin.usage import FOLDER

ARGUMENTS = ("path", "record", "ignore", "normalize", "passthrough", "match_headers")
_LONGEST_NAME = 100


def arguments_of(item: pytest.Item) -> list[dict[str, Any]]:
    """Those of each of its marks by name, the module's first and its own last."""
    marks = reversed(list(item.iter_markers("judgetape")))
    return [
        dict(zip((*ARGUMENTS, "more"), mark.args, strict=False)) | {**mark.kwargs} for mark in marks
    ]


def named_path(item: pytest.Item) -> object:
    """Only the closest mark's, so a bare mark takes a test out of its module's cassette."""
    return next((own.get("path") for own in reversed(arguments_of(item))), None)


def folder_of(item: pytest.Item) -> Path:
    if isinstance(named := named_path(item), str | os.PathLike):
        return item.path.parent / named
    classes = [node.name for node in item.listchain() if isinstance(node, pytest.Class)]
    test_name = ".".join([*classes, item.name])
    name = re.sub(r"[^A-Za-z0-9_.\[\]-]", "-", test_name)[:_LONGEST_NAME]
    if name != test_name:
        name += f"-{crc32(ascii(test_name).encode()):08x}"
    return item.path.parent / FOLDER / item.path.stem / name
