"""A cassette: a folder of JSON Lines files, indexed on load and appended to as replies arrive."""

import os
import tempfile
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Self

import msgspec

from judgetape.cassettes.file import ROLLOVER_BYTES, SUFFIXES, CassetteFile, Entry, Visit
from judgetape.cassettes.locks import cassette_lock
from judgetape.cassettes.recording import Recording
from judgetape.cassettes.streams import Streams, write_all
from judgetape.core import limits
from judgetape.core.errors import InputError, RecordingIncomplete
from judgetape.core.files import is_lfs_pointer, reading
from judgetape.core.judgment import JudgmentKey

WRITING = "writing-"
"""Starts the name of a file that replies are appended to. The writing process's mark follows."""

_PROBE_BYTES = 16_384
_PROCESS_MARK = os.urandom(6).hex()


def cassette_paths(folder: Path) -> list[Path]:
    return [folder / name for name in _names_in(folder)]


def _names_in(folder: Path) -> list[str]:
    if not folder.exists():
        return []
    if not folder.is_dir():
        raise InputError(f"{folder}: is a file, but a cassette is a folder. Name a folder.")
    with reading(folder):
        names = sorted(os.listdir(folder))  # noqa: PTH208 (twice as fast)
    return [name for name in names if name.endswith(SUFFIXES) and name[0] != "."]


class Cassette:
    """Safe to share between threads. Opening one writes nothing."""

    def __init__(
        self,
        folder: Path,
        paths: Sequence[Path] | None = None,
        skip_markers: bool = False,
        visit: Visit | None = None,
        on_damage: Callable[[InputError], None] | None = None,
    ) -> None:
        """With `on_damage`, a file that cannot be read is reported to it, and the next is read."""
        self.folder = folder
        self.files: list[CassetteFile] = []
        self._by_judgment: dict[JudgmentKey, list[Entry]] = {}
        self._by_digest: dict[str, list[Entry]] | None = None
        self._streams = Streams()
        self._locks = ExitStack()
        self._append_lock = threading.Lock()
        self._own_file: CassetteFile | None = None
        self._own_size = self._own_lines = 0
        self._own_names: set[str] = set()
        self.appended = 0
        try:
            scan = partial(CassetteFile.scan, skip_markers=skip_markers, visit=visit)
            while not self._read_files(paths, scan, on_damage):
                self._streams.close()
                self._streams, self.files, self._by_judgment = Streams(), [], {}
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __iter__(self) -> Iterator[Entry]:
        for entries in self._by_judgment.values():
            yield from entries

    def close(self) -> None:
        with self._append_lock:
            self._streams.close()
            self._locks.close()

    def entries_of(self, key: JudgmentKey) -> Sequence[Entry]:
        return self._by_judgment.get(key, ())

    def entries_with(self, digest: str) -> Sequence[Entry]:
        """The replies to one request, under whatever names they are filed."""
        if self._by_digest is None:
            with self._append_lock:
                by_digest: dict[str, list[Entry]] = {}
                for entry in self:
                    by_digest.setdefault(entry.digest, []).append(entry)
                self._by_digest = by_digest
        return self._by_digest.get(digest, ())

    def set_aside(self, entry: Entry) -> None:
        """Leave a call out of this view of the cassette. It stays on disk."""
        entries = self._by_judgment[entry.key]
        entries[:] = [other for other in entries if other.sort_key() != entry.sort_key()]

    def refresh(self) -> list[Entry]:
        """Index and return the lines that other writers have added, or sorted into new files."""
        added: list[Entry] = []
        known = {file.path.name: file for file in self.files}
        while unread := [
            name for name in _names_in(self.folder) if name not in known or self._may_grow(name)
        ]:
            try:
                for name in unread:
                    if name not in known:
                        known[name] = CassetteFile.at(self.folder / name, self._streams)
                        self.files.append(known[name])
                    for entry in known[name].scan():
                        self._index(entry)
                        added.append(entry)
                break
            except FileNotFoundError:
                # Its lines are now in a file that was not listed.
                if os.path.lexists(self.folder / name):
                    raise
        return added

    def _may_grow(self, name: str) -> bool:
        return name.startswith(WRITING) and name not in self._own_names

    def append(self, recording: Recording) -> Entry:
        """Store a reply, so that it survives a kill."""
        line = msgspec.json.encode(recording) + b"\n"
        if len(line) > limits.LINE_BYTES:
            raise InputError(
                f"The call for {recording.key} is over the limit of "
                f"{limits.LINE_BYTES // limits.MB} MB for a cassette line. Shorten its input."
            )
        with self._append_lock:
            try:
                return self._write(recording, line)
            except OSError as error:
                raise self._unwritable(error) from None

    def check_writable(self) -> None:
        """Fail now, before a call is paid for, if its reply could not be stored."""
        with self._append_lock:
            try:
                self._own_file = self._own_file or self._start_file()
                # A full disk or a spent quota still lets an empty file be made.
                with tempfile.TemporaryFile(dir=self.folder) as probe:
                    probe.write(bytes(_PROBE_BYTES))
            except OSError as error:
                raise self._unwritable(error) from None

    def sync(self) -> None:
        """Make what has been appended survive a power cut too."""
        file = self._own_file
        try:
            if file and file.location.stream:
                os.fsync(file.location.stream.fileno())
        except OSError as error:
            raise self._unwritable(error) from None

    def _unwritable(self, error: OSError) -> RecordingIncomplete:
        return RecordingIncomplete(
            f"{self.folder}: cannot be written: {error.strerror or error}. "
            "Make room, or fix the permissions."
        )

    def _write(self, recording: Recording, line: bytes) -> Entry:
        file = self._own_file
        if file is None or self._own_size + len(line) > ROLLOVER_BYTES:
            self.sync()
            file = self._own_file = self._start_file()
        try:
            assert file.location.stream
            with self._streams.lock:
                file.location.stream.seek(self._own_size)
                write_all(file.location.stream, line)
        except BaseException:
            # A torn line must stay its file's last.
            self._own_file = None
            raise
        self._own_lines += 1
        entry = file.entry(recording, self._own_lines, self._own_size, len(line))
        self._own_size += len(line)
        self.appended += 1
        self._index(entry)
        return entry

    def _start_file(self) -> CassetteFile:
        name = f"{WRITING}{_PROCESS_MARK}-{os.urandom(6).hex()}.jsonl"
        # The lock tells `tidy` that this file still has a writer.
        self._locks.enter_context(cassette_lock(self.folder, name))
        self._own_size = self._own_lines = 0
        self._own_names.add(name)
        self.files.append(CassetteFile(self._streams.create(self.folder / name), self._streams))
        return self.files[-1]

    def _read_files(
        self,
        paths: Sequence[Path] | None,
        scan: Callable[[CassetteFile], Iterator[Entry]],
        on_damage: Callable[[InputError], None] | None,
    ) -> bool:
        """False if another process has just sorted one of them into a file that was not listed."""
        listed = cassette_paths(self.folder) if paths is None else paths
        # A writer's file goes when its run ends, so those are the first to be held open.
        for path in sorted(listed, key=lambda path: not path.name.startswith(WRITING)):
            try:
                with reading(path):
                    self.files.append(file := CassetteFile.at(path, self._streams))
                    for entry in scan(file):
                        self._index(entry)
            except InputError as error:
                if paths is None and not os.path.lexists(path):
                    return False
                if on_damage is None or is_lfs_pointer(path):
                    raise
                on_damage(error)
        return True

    def _index(self, entry: Entry) -> None:
        self._by_judgment.setdefault(entry.key, []).append(entry)
        if self._by_digest is not None:
            self._by_digest.setdefault(entry.digest, []).append(entry)
