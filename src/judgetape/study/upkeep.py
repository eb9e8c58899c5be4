"""Changing a cassette: tidying, pruning and renaming. A crash at any point loses no call."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, Literal, NamedTuple

import msgspec
from msgspec.structs import replace

from judgetape.cassettes.file import SUFFIXES, Entry
from judgetape.cassettes.locks import acquired_at_once, cassette_lock, lock_names
from judgetape.cassettes.store import Cassette, cassette_paths
from judgetape.cassettes.tidy import tidy
from judgetape.core.errors import InputError, choices
from judgetape.core.files import replacing, writing
from judgetape.core.text import counted
from judgetape.study.design import Design
from judgetape.study.usage import CallName, distinct_calls, pruning_of

Field = Literal["judge", "dataset"]


def cassette_at(path: Path, must_exist: bool = True) -> tuple[Path, Design | None]:
    """The cassette that `path` is, or that the study there names."""
    if path.suffix.lower() == ".toml" or (path / "study.toml").is_file():
        design = Design.load(path)
        return design.cassette, design
    if path.is_file():
        raise InputError(f"{path}: is no study file, and a cassette is a folder. Name one of them.")
    if must_exist and not path.exists():
        raise InputError(f"{path}: no such cassette or study. Check the path.")
    files_below = (file for suffix in SUFFIXES for file in path.rglob(f"*{suffix}"))
    if must_exist and not cassette_paths(path) and (below := next(files_below, None)):
        # Otherwise `verify cassettes/` would pass without reading a line.
        raise InputError(f"{path}: holds no calls itself. Name a cassette, such as {below.parent}.")
    return path, None


class Tidied(NamedTuple):
    calls: int
    files: int
    pruned: int
    rejected: int
    sharers: list[Path]


def tidy_up(
    folder: Path,
    compress: bool | None = None,
    prune_for: Design | None = None,
    drop_rejected: bool = False,
    force: bool = False,
) -> Tidied:
    pruned: set[CallName] = set()
    rejected: set[CallName] = set()
    sharers: list[Path] = []
    with ExitStack() as stack:
        with Cassette(folder) as cassette:
            if not cassette.files:
                return Tidied(0, 0, 0, 0, [])
            if prune_for:
                pruning = pruning_of(prune_for, cassette)
                pruned, sharers = pruning.calls, pruning.sharers
                if pruned and pruning.doubts and not force:
                    cause = f"{folder}: --prune would drop {counted(len(pruned), 'call')}"
                    lines = [f"{cause} that may still be needed.", *pruning.doubts]
                    raise InputError("\n".join([*lines, "To drop them anyway, add --force."]))
            if drop_rejected:
                rejected = {each.sort_key() for each in cassette if _is_rejected(each)} - pruned
        dropped = pruned | rejected
        stack.enter_context(writing(folder))
        if dropped:
            stack.enter_context(_without_recorders(folder))
        tidy(folder, compress, lambda entry: entry.sort_key() in dropped)
    with Cassette(folder) as cassette:
        calls = len(distinct_calls(cassette))
        return Tidied(calls, len(cassette.files), len(pruned), len(rejected), sharers)


def _is_rejected(entry: Entry) -> bool:
    return entry.read().response.status >= 400


def rename(folder: Path, field: Field, old: str, new: str, force: bool = False) -> int:
    """Move calls to another name, and return their number.

    Every copy is stored before any original goes, so running it again completes it.
    """
    if old == new or not (old and new.strip() and new.isprintable()):
        raise InputError(f"Give two different names for --{field}: the old, then the new.")
    change: dict[str, Any] = {field: new}
    with writing(folder), _without_recorders(folder):
        with Cassette(folder) as cassette:
            calls = distinct_calls(cassette)
            moving = [entry for entry in calls if getattr(entry.key, field) == old]
            copies = [replace(entry, key=entry.key._replace(**change)) for entry in moving]
            there = {entry.sort_key() for entry in calls}
            copies = [copy for copy in copies if copy.sort_key() not in there]
            taken = {name[:4] for name in there}
            clashes = sum(copy.sort_key()[:4] in taken for copy in copies)
            if clashes and not force:
                raise InputError(
                    f"{folder}: {field} {new!r} has replies of its own to "
                    f"{counted(clashes, 'call')} of {old!r}.\nTo keep both replies under one "
                    "name, of which replay plays one, add --force."
                )
            if not (_rename_in_tickets(folder, field, old, new) or moving):
                names = sorted({getattr(entry.key, field) for entry in calls} - {""})
                remedy = choices(old, names) if names else "It holds no study's calls."
                raise InputError(f"{folder}: no call has the {field} {old!r}. {remedy}")
            for copy in copies:
                cassette.append(replace(copy.read(), **change))
            cassette.sync()
        is_packed = bool(moving) and all(entry.file.is_compressed for entry in moving)
        gone = {entry.sort_key() for entry in moving}
        tidy(folder, is_packed or None, lambda entry: entry.sort_key() in gone)
    return len(moving)


def _rename_in_tickets(folder: Path, field: Field, old: str, new: str) -> bool:
    """A batch that is paid for but not collected must arrive under the new name."""
    from judgetape.study.batches import TICKET_FOLDER, read_ticket

    tickets = {path: read_ticket(path) for path in (folder / TICKET_FOLDER).glob("*.json")}
    has_changed = False
    for path, ticket in tickets.items():
        parts = (ticket, *ticket.items.values())
        holders = [part for part in parts if getattr(part, field, None) == old]
        for holder in holders:
            setattr(holder, field, new)
        if holders:
            has_changed = True
            with replacing(path) as stream:
                stream.write(msgspec.json.encode(ticket))
    return has_changed


@contextmanager
def _without_recorders(folder: Path) -> Iterator[None]:
    """A run that is recording counts on the calls that it found when it began."""
    with ExitStack() as held:
        for name in lock_names(folder, "record-"):
            lock = cassette_lock(folder, name)
            if not acquired_at_once(lock):
                raise InputError(f"{folder}: a study is recording here. Try again when it ends.")
            held.callback(lock.release)
        yield
