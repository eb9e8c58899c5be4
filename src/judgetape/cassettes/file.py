"""One file of a cassette: scanned once for an index, then read a line at a time."""

import codecs
import re
import shlex
from collections.abc import Callable, Iterator
from io import BufferedReader
from pathlib import Path
from sys import intern
from typing import Any

import msgspec
from msgspec import Raw, Struct

from judgetape.cassettes.recording import FORMAT, Heading, Recording, Response
from judgetape.cassettes.streams import Location, NotZstd, Streams
from judgetape.core import limits
from judgetape.core.errors import InputError
from judgetape.core.judgment import JudgmentKey

SUFFIXES = (".jsonl", ".jsonl.zst")
ROLLOVER_BYTES = 45_000_000
"""GitHub warns of files over 50 MB."""

_DAMAGE = (ValueError, msgspec.MsgspecError, RecursionError)
_CONFLICT_MARKER = re.compile(rb"(<{7,}|={7,}|>{7,}|\|{7,})(\s|$)")
_SCAN_BYTES = 256 * 1024
_LINE_END = len(b"}\n")


class Scanned(Heading, kw_only=True):
    """A line as a scan sees it, with the request and the reply still as bytes."""

    response: Raw


class _Version(Struct):
    format: int


_decode_heading = msgspec.json.Decoder(Scanned).decode
_decode_recording = msgspec.json.Decoder(Recording).decode
_decode_response = msgspec.json.Decoder(Response).decode


class Entry(Struct, gc=False):
    """A recorded call as the index holds it: all but its request and reply, which stay on disk.

    A scan has the file locked, so its `Visit` must pass the `line` that it was shown.
    """

    key: JudgmentKey
    stage: str
    attempt: int
    digest: str
    time: str
    id: str
    fed: dict[str, str] | None
    marks: dict[str, str] | None
    file: "CassetteFile"
    line_number: int
    offset: int
    size: int
    matched: str = ""
    response_size: int = 0
    """Of the response, if it ends the line as usual and the scan found that it has its hash."""

    @property
    def place(self) -> str:
        return f"{self.file.path}, line {self.line_number}"

    def sort_key(self) -> tuple[Any, ...]:
        return (self.key, self.stage, self.attempt, self.digest, self.time, self.id)

    def line(self) -> bytes:
        return self.file.streams.bytes_at(self.file.location, self.offset, self.size)

    def read_unchecked(self, line: bytes | None = None) -> Recording:
        """The line as it stands, even if someone has edited its reply."""
        try:
            return _decode_recording(line or self.line())
        except _DAMAGE as error:
            raise damaged(self.place, error) from None

    def read(self, line: bytes | None = None) -> Recording:
        """The whole call, with its reply checked against its hash."""
        call = self.read_unchecked(line)
        if not (self.response_size or call.has_its_reply()):
            raise damaged(self.place, "the reply is not the one that was recorded")
        return call

    def response(self, line: bytes | None = None) -> Response:
        """That of `read`, without a second pass over the request, which is most of a line."""
        size, file = self.response_size, self.file
        if not size:
            return self.read(line).response
        start = self.size - _LINE_END - size
        try:
            if line:
                return _decode_response(line[start:-_LINE_END])
            return _decode_response(file.streams.bytes_at(file.location, self.offset + start, size))
        except _DAMAGE as error:
            raise damaged(self.place, error) from None


Visit = Callable[[Entry, bytes, Scanned], None]
"""Is shown each line of a scan."""


def damaged(place: str, cause: object) -> InputError:
    return InputError(
        f"{place}: the cassette is damaged: {cause}.\n"
        "Restore the file from version control, or delete the line and record that call again. "
        "`judgetape cassette verify` finds any other damage."
    )


class CassetteFile:
    def __init__(self, location: Location, streams: Streams) -> None:
        self.location = location
        self.streams = streams
        self.path = location.path
        self.is_compressed = location.end is not None
        self.torn_line: int | None = None
        self._scanned_lines = 0
        self._scanned_to = location.start

    @classmethod
    def at(cls, path: Path, streams: Streams) -> "CassetteFile":
        try:
            return cls(streams.locate(path), streams)
        except NotZstd as error:
            raise damaged(str(path), error) from None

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
        return Entry(
            key,
            intern(heading.stage),
            heading.attempt,
            heading.digest,
            heading.provenance.time,
            heading.id,
            heading.fed or None,
            heading.marks or None,
            self,
            line_number,
            offset,
            size,
            heading.provenance.matched,
        )

    def scan(self, skip_markers: bool = False, visit: Visit | None = None) -> Iterator[Entry]:
        """The lines that no earlier scan has given.

        With `skip_markers`, both sides of a git conflict are read: each line stands alone.
        `visit` is shown each line, for a job that would otherwise read them all again.
        """
        self.torn_line = None
        for number, (start, line) in enumerate(self._lines(), self._scanned_lines + 1):
            is_skipped = skip_markers and _CONFLICT_MARKER.match(line)
            heading = None if is_skipped else self._decoded(line, number)
            if self.torn_line:
                # Its writer may be alive, and the rest of the line must not be read as one.
                break
            self._scanned_lines, self._scanned_to = number, start + len(line)
            if heading is not None:
                entry = self.entry(heading, number, start, len(line))
                if line.endswith(heading.response, 0, -_LINE_END) and heading.has_its_reply():
                    entry.response_size = len(heading.response)
                if visit:
                    visit(entry, line, heading)
                yield entry

    def _lines(self) -> Iterator[tuple[int, bytes]]:
        offset, end = self._scanned_to, self.location.end
        with self.streams.opened(self.location) as stream:
            stream.seek(offset)
            buffered = BufferedReader(stream, _SCAN_BYTES)
            try:
                if buffered.peek(3).startswith(codecs.BOM_UTF8) and offset != end:
                    offset += len(buffered.read(3))
                most = limits.LINE_BYTES + 1
                while line := buffered.readline(most if end is None else min(most, end - offset)):
                    yield offset, line
                    offset += len(line)
            finally:
                buffered.detach()

    def _decoded(self, line: bytes, number: int) -> Scanned | None:
        """None for a blank line, or for a last line that a crash cut short."""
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
        if _CONFLICT_MARKER.match(line):
            raise InputError(
                f"{self.path}, line {number}: holds git's conflict markers. To keep the calls of "
                f"both sides, run: judgetape cassette tidy {shlex.quote(str(self.path.parent))}"
            )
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
