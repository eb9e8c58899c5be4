"""Sorting a cassette's lines into files that are named by their content.

New files are whole before any old one goes, so a crash at any point leaves at worst two copies of
a line, which the next run merges.
"""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cache
from hashlib import sha256
from itertools import groupby
from operator import itemgetter
from pathlib import Path

from judgetape.cassettes.file import ROLLOVER_BYTES, Entry
from judgetape.cassettes.locks import acquired_at_once, cassette_lock
from judgetape.cassettes.store import WRITING, Cassette, cassette_paths
from judgetape.core.files import replacing, writing

_FINISHED = re.compile(r"(?P<group>.+)\.\d{3,}\.[0-9a-f]{12}\.jsonl(\.zst)?")


def finish(folder: Path) -> None:
    """Sort what writers have left, dead ones too, into new files. No other file is touched.

    Each process's calls get files of their own. So two git branches only add files, and if both
    finish the same dead writer's file, they add the same ones.
    """
    if not any(path.name.startswith(WRITING) for path in cassette_paths(folder)):
        return
    with cassette_lock(folder, "tidy"):
        paths = _idle_paths(folder)
        is_packed = _packed_as(paths)
        loose = [path for path in paths if path.name.startswith(WRITING)]
        for _, of_one_writer in groupby(loose, key=lambda path: path.name.split("-")[1]):
            left = list(of_one_writer)
            with Cassette(folder, left) as new:
                written = _write_sorted(folder, new, is_packed)
            _remove(left, written)


def add_sorted(folder: Path, entries: Iterable[Entry]) -> None:
    """Copy calls from another cassette into new files, as if a writer had left them to `finish`."""
    with writing(folder), cassette_lock(folder, "tidy"):
        _write_sorted(folder, entries, _packed_as(cassette_paths(folder)))


def _packed_as(paths: list[Path]) -> Callable[[str, list[Entry]], bool]:
    packed = {_group_of_file(path) for path in paths if path.suffix == ".zst"}
    return lambda group, _: group in packed


def tidy(
    folder: Path, compress: bool | None = None, drop: Callable[[Entry], bool] | None = None
) -> int:
    """Merge and sort every file that has no writer, and return the number of calls dropped.

    With `compress` None, the files stay packed or plain as they are.
    """
    with cassette_lock(folder, "tidy"):
        paths = _idle_paths(folder)
        with Cassette(folder, paths, skip_markers=True) as cassette:
            kept = [entry for entry in cassette if not (drop and drop(entry))]
            dropped = len({entry.sort_key() for entry in cassette if drop(entry)}) if drop else 0
            is_packed = _has_packed if compress is None else lambda *_: compress
            written = _write_sorted(folder, kept, is_packed)
        # Drafts are written under this lock alone, so any that are here are a crash's.
        _remove([*paths, *folder.glob(f".{'[0-9a-f]' * 12}.tmp")], written)
    return dropped


def _has_packed(_: str, members: list[Entry]) -> bool:
    return any(entry.file.is_compressed for entry in members)


def _idle_paths(folder: Path) -> list[Path]:
    idle = []
    for path in cassette_paths(folder):
        if path.name.startswith(WRITING):
            writer = cassette_lock(folder, path.name)
            if not acquired_at_once(writer):
                continue
            writer.release()
            Path(writer.lock_file).unlink(missing_ok=True)
        idle.append(path)
    return idle


@cache
def _group_of(judge: str, protocol: str) -> str:
    """One group of files for each judge and protocol, so that adding one leaves the rest alone."""
    words = (re.sub(r"[^a-z0-9]+", "-", name.lower())[:40].strip("-") for name in (judge, protocol))
    return "_".join(filter(None, words)) or "calls"


def is_finished(path: Path) -> bool:
    return _group_of_file(path) is not None


def _group_of_file(path: Path) -> str | None:
    finished = _FINISHED.fullmatch(path.name)
    return finished["group"] if finished else None


def _write_sorted(
    folder: Path, entries: Iterable[Entry], is_packed: Callable[[str, list[Entry]], bool]
) -> set[Path]:
    groups: dict[str, list[Entry]] = defaultdict(list)
    for entry in entries:
        groups[_group_of(*entry.key.cell)].append(entry)
    written = set()
    for group, members in groups.items():
        packed = is_packed(group, members)
        for number, lines in groupby(_numbered_lines(members), key=itemgetter(0)):
            texts = map(itemgetter(1), lines)
            written.add(_write_file(folder, f"{group}.{number:03}", texts, packed))
    return written


def _numbered_lines(entries: list[Entry]) -> Iterator[tuple[int, bytes]]:
    """Each distinct line, after the number of the file that it goes to."""
    number, size = 1, 0
    for _, alike in groupby(sorted(entries, key=Entry.sort_key), key=Entry.sort_key):
        for line in sorted({entry.line().strip() for entry in alike}):
            if size and size + len(line) >= ROLLOVER_BYTES:
                number, size = number + 1, 0
            size += len(line) + 1
            yield number, line + b"\n"


def _write_file(folder: Path, stem: str, lines: Iterable[bytes], is_packed: bool) -> Path:
    """It is named by its content, so that copying cassettes together overwrites nothing."""
    unnamed, digest = folder / f".{os.urandom(6).hex()}.tmp", sha256()
    with replacing(unnamed) as stream:
        for line in lines:
            digest.update(line)
            stream.write(line)
    path = folder / f"{stem}.{digest.hexdigest()[:12]}.jsonl{'.zst' if is_packed else ''}"
    if is_packed:
        with replacing(unnamed) as stream:
            stream.write(_packed(unnamed.read_bytes()))
    with writing(path):
        return unnamed.replace(path)


def _packed(text: bytes) -> bytes:
    """In one call, so that the frame gives its size, without which some readers refuse it."""
    import zstandard

    return zstandard.ZstdCompressor(write_checksum=True).compress(text)


def _remove(paths: list[Path], written: set[Path]) -> None:
    if paths:
        # The new names must reach the disk before the old ones leave it. Windows has no such call.
        with suppress(OSError):
            descriptor = os.open(paths[0].parent, os.O_RDONLY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)
    for path in paths:
        if path not in written:
            # Windows refuses while another process reads the file. The copy does no harm.
            with suppress(PermissionError):
                path.unlink()
