"""A cassette: a folder of JSON Lines files, indexed on load and appended to as replies arrive."""

import os
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Self

import msgspec

from judgetape.cassettes.file import ROLLOVER_BYTES, SUFFIXES, CassetteFile, Entry
from judgetape.cassettes.locks import cassette_lock
from judgetape.cassettes.recording import Recording
from judgetape.core import limits
from judgetape.core.errors import InputError, RecordingIncomplete
from judgetape.core.files import reading
from judgetape.core.judgment import JudgmentKey


def cassette_paths(folder: Path) -> list[Path]:
    if not folder.exists():
        return []
    if not folder.is_dir():
        raise InputError(f"{folder}: is a file, but a cassette is a folder. Name a folder.")
    with reading(folder):
        names = sorted(path.name for path in folder.iterdir())
    return [folder / name for name in names if name.endswith(SUFFIXES) and name[0] != "."]


class Cassette:
    """Safe to share between threads. Opening one writes nothing."""

    def __init__(self, folder: Path, paths: Sequence[Path] | None = None) -> None:
        self.folder = folder
        self.files: list[CassetteFile] = []
        self._by_judgment: dict[JudgmentKey, list[Entry]] = {}
        self._held = ExitStack()
        self._append_lock = threading.Lock()
        self._own_file: CassetteFile | None = None
        self._own_size = self._own_lines = 0
        self.appended = 0
        try:
            self._open_files(paths)
            for file in self.files:
                with reading(file.path):
                    for entry in file.scan():
                        self._index(entry)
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
            self._held.close()

    def entries_of(self, key: JudgmentKey) -> Sequence[Entry]:
        return self._by_judgment.get(key, ())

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

    def sync(self) -> None:
        """Make what has been appended survive a power cut too."""
        file = self._own_file
        try:
            if file:
                os.fsync(file.stream.fileno())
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
            with file.lock:
                file.stream.seek(self._own_size)
                written = 0
                while written < len(line):
                    written += file.stream.write(line[written:]) or 0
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
        name = f"writing-{os.urandom(8).hex()}.jsonl"
        # The lock tells `tidy` that this file still has a writer.
        self._held.enter_context(cassette_lock(self.folder, name))
        self._own_size = self._own_lines = 0
        return self._keep(CassetteFile(self.folder / name, create=True))

    def _open_files(self, paths: Sequence[Path] | None) -> None:
        for path in cassette_paths(self.folder) if paths is None else paths:
            with reading(path):
                try:
                    self._keep(CassetteFile(path))
                except FileNotFoundError:
                    if paths is not None or path.is_symlink():
                        raise
                    # Another process has just tidied it into a file that we did not list.
                    self.files.clear()
                    self._open_files(None)
                    return

    def _keep(self, file: CassetteFile) -> CassetteFile:
        self._held.callback(file.stream.close)
        self.files.append(file)
        return file

    def _index(self, entry: Entry) -> None:
        self._by_judgment.setdefault(entry.key, []).append(entry)
