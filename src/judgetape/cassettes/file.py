"""One file of a cassette: scanned once for an index, then read a line at a time."""

import codecs
import tempfile
import threading
from collections.abc import Iterator
from functools import partial
from io import BufferedReader, RawIOBase
from pathlib import Path
from sys import intern
from typing import Any

import msgspec
from msgspec import Raw, Struct

from judgetape.cassettes.recording import FORMAT, Heading, Recording
from judgetape.core import limits
from judgetape.core.errors import InputError
from judgetape.core.judgment import JudgmentKey

SUFFIXES = (".jsonl", ".jsonl.zst")
ROLLOVER_BYTES = 45_000_000
"""GitHub warns of files over 50 MB."""

_DAMAGE = (ValueError, msgspec.MsgspecError, RecursionError)


class _Unread(Heading):
    response: Raw


class _Version(Struct):
    format: int


_decode_heading = msgspec.json.Decoder(_Unread).decode
_decode_recording = msgspec.json.Decoder(Recording).decode


class Entry(Struct, gc=False):
    """A recorded call as the index holds it: all but its request and reply, which stay on disk."""

    key: JudgmentKey
    stage: str
    attempt: int
    digest: str
    time: str
    id: str
    fed: dict[str, str] | None
    file: "CassetteFile"
    line_number: int
    offset: int
    size: int

    @property
    def place(self) -> str:
        return f"{self.file.path}, line {self.line_number}"

    def sort_key(self) -> tuple[Any, ...]:
        return (self.key, self.stage, self.attempt, self.digest, self.time, self.id)

    def line(self) -> bytes:
        return self.file.bytes_at(self.offset, self.size)

    def read(self) -> Recording:
        try:
            return _decode_recording(self.line())
        except _DAMAGE as error:
            raise damaged(self.place, error) from None


def damaged(place: str, cause: object) -> InputError:
    return InputError(
        f"{place}: the cassette is damaged: {cause}.\n"
        "Restore the file from version control, or delete the line and record that call again."
    )


class CassetteFile:
    """It stays open, so that its lines can be read even if another process tidies it away."""

    def __init__(self, path: Path, create: bool = False) -> None:
        self.path = path
        self.is_compressed = path.suffix == ".zst"
        self.torn_line: int | None = None
        self.lock = threading.Lock()
        self.stream: RawIOBase = path.open("x+b" if create else "rb", buffering=0)
        if self.is_compressed:
            self.stream = _unpacked(self.stream, path)

    def bytes_at(self, offset: int, size: int) -> bytes:
        with self.lock:
            self.stream.seek(offset)
            return self.stream.read(size) or b""

    def entry(self, heading: Heading, line_number: int, offset: int, size: int) -> Entry:
        # Interned, since a large index would otherwise be mostly copies of a few names.
        key = JudgmentKey(
            intern(heading.judge),
            intern(heading.protocol),
            intern(heading.dataset),
            intern(heading.comparison),
            intern(heading.order),
            heading.repeat,
        )
        call = (intern(heading.stage), heading.attempt, heading.digest, heading.provenance.time)
        return Entry(key, *call, heading.id, heading.fed or None, self, line_number, offset, size)

    def scan(self) -> Iterator[Entry]:
        buffered = BufferedReader(self.stream, limits.MB)
        try:
            buffered.seek(0)
            end = len(codecs.BOM_UTF8) if buffered.read(3) == codecs.BOM_UTF8 else 0
            buffered.seek(end)
            lines = iter(partial(buffered.readline, limits.LINE_BYTES + 1), b"")
            for number, line in enumerate(lines, 1):
                start, end = end, end + len(line)
                heading = self._heading(line, number)
                if heading is not None:
                    yield self.entry(heading, number, start, len(line))
                elif self.torn_line:
                    # Its writer may be alive, and the rest of the line must not be read as one.
                    break
        finally:
            buffered.detach()

    def _heading(self, line: bytes, number: int) -> Heading | None:
        if len(line) > limits.LINE_BYTES:
            raise InputError(
                f"{self.path}, line {number}: is over the limit of "
                f"{limits.LINE_BYTES // limits.MB} MB for a line. Is this a cassette?"
            )
        cause: object = "its format version is unknown"
        try:
            heading = _decode_heading(line)
            if heading.format == FORMAT:
                return heading
        except _DAMAGE as error:
            cause = error
        if line.isspace():
            return None
        version = _version_of(line)
        if version is None and not line.endswith(b"\n") and not self.is_compressed:
            self.torn_line = number
            return None
        if version is not None and version > FORMAT:
            raise InputError(
                f"{self.path}, line {number}: has cassette format {version}, and this judgetape "
                f"reads up to {FORMAT}. Upgrade judgetape."
            )
        raise damaged(f"{self.path}, line {number}", cause)


def _version_of(line: bytes) -> int | None:
    """None for the start of a line that a crash cut short; 0 for any other unknown line."""
    try:
        return msgspec.json.decode(line, type=_Version).format
    except msgspec.ValidationError:
        return 0
    except _DAMAGE:
        # After a power cut, the unwritten end of a file can read as zeros.
        return None if line.startswith((b"{", b"\0")) else 0


def _unpacked(packed: RawIOBase, path: Path) -> RawIOBase:
    """Lines are read by offset, which needs the plain text. On disk it costs no memory."""
    import zstandard

    plain = tempfile.TemporaryFile()  # noqa: SIM115
    unpacker = zstandard.ZstdDecompressor().decompressobj()
    try:
        # Small reads, because a few packed bytes can unpack to very many.
        while chunk := packed.read(2048):
            plain.write(unpacker.decompress(chunk))
            if plain.tell() > limits.CASSETTE_FILE_BYTES:
                raise InputError(
                    f"{path}: unpacks to over {limits.CASSETTE_FILE_BYTES // limits.MB} MB, the "
                    "limit for one cassette file. Split it into smaller files."
                )
        if not unpacker.eof or unpacker.unused_data:
            raise zstandard.ZstdError("it is not one whole zstd frame")
        return plain.detach()
    except zstandard.ZstdError as error:
        raise damaged(str(path), error) from None
    finally:
        packed.close()
