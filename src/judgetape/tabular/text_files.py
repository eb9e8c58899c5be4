"""A text file, gzipped or not, as a stream that keeps within the limits on size."""

import gzip
import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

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


def over_line_limit(text: str) -> bool:
    # A character takes at most four bytes, so nearly every text is cleared without encoding it.
    return len(text) > limits.LINE_BYTES // 4 and len(text.encode()) > limits.LINE_BYTES


def _check_size(path: Path, size: int) -> None:
    if size > limits.DECOMPRESSED_BYTES:
        raise InputError(
            f"{path}: holds more than the limit of {limits.DECOMPRESSED_BYTES // limits.MB:,} MB "
            "of text. Split it into smaller files."
        )


class TextSource:
    """Read by lines or by blocks. Line ends stay as they are in the file."""

    def __init__(self, path: Path, stream: io.TextIOBase) -> None:
        self.path = path
        self._stream = stream
        self._size = 0
        self._ahead = ""

    def first_character(self) -> str:
        """The first that is not white space, if one comes early. Call it before reading."""
        self._ahead = self.block(4096)
        return self._ahead.lstrip()[:1]

    def block(self, size: int) -> str:
        ahead, self._ahead = self._ahead, ""
        text = self._stream.read(size)
        self._size += len(text)
        _check_size(self.path, self._size)
        return ahead + text

    def lines(self) -> Iterator[str]:
        readline, longest = self._stream.readline, limits.LINE_BYTES + 1
        ahead = io.StringIO(self._ahead + readline(longest), newline="").readline
        number = 0
        while line := ahead() or readline(longest):
            number += 1
            self._size += len(line)
            if over_line_limit(line):
                raise row_too_long(self.path, number)
            _check_size(self.path, self._size)
            yield line


def _unpacked(path: Path, file: io.BufferedReader) -> gzip.GzipFile:
    unpacked = gzip.GzipFile(fileobj=file)
    if file.seekable() and path.stat().st_size * _BEST_GZIP_RATIO > limits.DECOMPRESSED_BYTES:
        # Measured first, so that a file past the limit is refused before its rows fill memory.
        _check_size(path, unpacked.seek(limits.DECOMPRESSED_BYTES + 1))
        unpacked.rewind()
    return unpacked


@contextmanager
def open_text(path: Path) -> Iterator[TextSource]:
    with reading(path), path.open("rb") as file:
        _check_size(path, path.stat().st_size)
        try:
            binary = _unpacked(path, file) if file.peek(2).startswith(_GZIP_MAGIC) else file
            with io.TextIOWrapper(binary, encoding="utf-8-sig", newline="") as stream:
                yield TextSource(path, stream)
        except (EOFError, zlib.error, gzip.BadGzipFile):
            raise InputError(
                f"{path}: the gzip data is damaged or cut short. Copy or download it again."
            ) from None
