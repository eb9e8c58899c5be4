"""Reading a cassette's files by offset, with few of them open however many there are."""

import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from io import RawIOBase
from pathlib import Path
from typing import NamedTuple

from judgetape.core import limits
from judgetape.core.errors import InputError

MOST_HELD = 32
"""macOS allows a process 256 open files, and a recording needs most of them for connections."""


class NotZstd(Exception):
    """A packed file cannot be unpacked."""


class Location(NamedTuple):
    """Where a file's plain text lies: in an open stream, or else at its path."""

    path: Path
    stream: RawIOBase | None
    start: int = 0
    end: int | None = None


class Streams:
    """The open files of one cassette. One that is held outlasts another process's `tidy`."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self._held = ExitStack()
        self._count = 0
        self._unpacked: RawIOBase | None = None

    def close(self) -> None:
        with self.lock:
            self._held.close()

    def create(self, path: Path) -> Location:
        return Location(path, self._held.enter_context(path.open("x+b", buffering=0)))

    def locate(self, path: Path) -> Location:
        if path.suffix == ".zst":
            return self._unpack(path)
        self._count += 1
        if self._count > MOST_HELD:
            return Location(path, None)
        return Location(path, self._held.enter_context(path.open("rb", buffering=0)))

    @contextmanager
    def opened(self, location: Location) -> Iterator[RawIOBase]:
        """For a scan, during which no line can be read by its offset."""
        if location.stream:
            with self.lock:
                yield location.stream
        else:
            with location.path.open("rb", buffering=0) as stream:
                yield stream

    def bytes_at(self, location: Location, offset: int, size: int) -> bytes:
        if stream := location.stream:
            with self.lock:
                stream.seek(offset)
                return stream.read(size) or b""
        try:
            with location.path.open("rb", buffering=0) as reopened:
                reopened.seek(offset)
                return reopened.read(size)
        except OSError as error:
            raise InputError(
                f"{location.path}: can no longer be read: {error.strerror}. "
                "If the cassette was being tidied meanwhile, run this again."
            ) from None

    def _unpack(self, path: Path) -> Location:
        """Lines are read by offset, which needs the plain text. On disk it costs no memory."""
        import zstandard

        if self._unpacked is None:
            self._unpacked = self._held.enter_context(tempfile.TemporaryFile().detach())  # noqa: SIM115
        plain, unpacker = self._unpacked, zstandard.ZstdDecompressor().decompressobj()
        start = end = plain.seek(0, 2)
        try:
            with path.open("rb") as packed:
                # Small reads, because a few packed bytes can unpack to very many.
                while chunk := packed.read(2048):
                    end += write_all(plain, unpacker.decompress(chunk))
                    if end - start > limits.CASSETTE_FILE_BYTES:
                        raise InputError(
                            f"{path}: unpacks to over {limits.CASSETTE_FILE_BYTES // limits.MB} "
                            "MB, the limit for one cassette file. Split it into smaller files."
                        )
        except zstandard.ZstdError as error:
            raise NotZstd(str(error)) from None
        if not unpacker.eof or unpacker.unused_data:
            raise NotZstd("it is not one whole zstd frame")
        return Location(path, plain, start, end)


def write_all(stream: RawIOBase, data: bytes) -> int:
    """An unbuffered stream may take only a part at a time."""
    written = 0
    while written < len(data):
        written += stream.write(data[written:]) or 0
    return written
