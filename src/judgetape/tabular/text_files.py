"""A text file, gzipped or not, within the limits on size."""

import gzip
import io
import zlib
from codecs import BOM_UTF8
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TextIO

from judgetape.core import limits
from judgetape.core.errors import InputError
from judgetape.core.files import reading

_GZIP_MAGIC = b"\x1f\x8b"
_BEST_GZIP_RATIO = 1032


def place(path: Path, line: int) -> str:
    return f"{path}, line {line}"


def row_too_long(path: Path, line: int) -> InputError:
    return InputError(
        f"{place(path, line)}: the row is over the limit of {limits.LINE_BYTES // limits.MB} MB. "
        "Check for a quote or bracket that is never closed, or shorten the row."
    )


def check_size(path: Path, size: int) -> None:
    if size > limits.DECOMPRESSED_BYTES:
        raise InputError(
            f"{path}: holds more than the limit of {limits.DECOMPRESSED_BYTES // limits.MB:,} MB "
            "of text. Split it into smaller files."
        )


def check_row_size(text: str, path: Path, line: int) -> None:
    # A character takes at most four bytes, so nearly every text is cleared without encoding it.
    if len(text) > limits.LINE_BYTES // 4 and len(text.encode()) > limits.LINE_BYTES:
        raise row_too_long(path, line)


def lines_of(stream: TextIO, path: Path) -> Iterator[str]:
    """With their line ends as they are in the file."""
    size = 0
    for number, line in enumerate(iter(partial(stream.readline, limits.LINE_BYTES + 1), ""), 1):
        check_row_size(line, path, number)
        check_size(path, size := size + len(line))
        yield line


@contextmanager
def open_text(path: Path) -> Iterator[tuple[TextIO, bytes]]:
    """The text, and its first byte that is not white space, if one comes early."""
    with reading(path), path.open("rb") as file:
        check_size(path, size := path.stat().st_size)
        try:
            binary = gzip.GzipFile(fileobj=file) if file.peek(2).startswith(_GZIP_MAGIC) else file
            if binary is not file and size * _BEST_GZIP_RATIO > limits.DECOMPRESSED_BYTES:
                # Measured first, so that a file past the limit is refused before it fills memory.
                check_size(path, binary.seek(limits.DECOMPRESSED_BYTES + 1))
                binary.seek(0)
            first = binary.peek(4096).removeprefix(BOM_UTF8).lstrip()[:1]
            yield io.TextIOWrapper(binary, encoding="utf-8-sig", newline=""), first
        except (EOFError, zlib.error, gzip.BadGzipFile):
            raise InputError(
                f"{path}: the gzip data is damaged or cut short. Copy or download it again."
            ) from None
