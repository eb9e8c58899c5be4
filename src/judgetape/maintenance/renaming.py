"""Moving calls to another judge's or data set's name. A crash at any point loses no call."""

from pathlib import Path
from typing import Any, Literal

from msgspec.json import encode
from msgspec.structs import replace

from judgetape.cassettes.file import Entry
from judgetape.cassettes.recording import Recording
from judgetape.cassettes.store import Cassette
from judgetape.cassettes.tidy import tidy
from judgetape.core.errors import InputError, choices
from judgetape.core.files import writing
from judgetape.core.text import counted
from judgetape.recording.sole_recorder import without_recorders
from judgetape.recording.tickets import saved_tickets

Field = Literal["judge", "dataset"]


def rename(folder: Path, field: Field, old: str, new: str, force: bool = False) -> int:
    """Move calls to another name, and return their number.

    Every copy is stored before any original goes, so running it again completes it.
    """
    if old == new or not (old and new.strip() and new.isprintable()):
        raise InputError(f"Give two different names for --{field}: the old, then the new.")
    change: dict[str, Any] = {field: new}
    with writing(folder), without_recorders(folder):
        with Cassette(folder) as cassette:
            # An edited function's replies can stand twice, with different marks.
            calls = list(
                {(entry.sort_key(), str(entry.marks)): entry for entry in cassette}.values()
            )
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
            # A decider's or a labeller's calls are filed under another judge, and stay there.
            answered = [
                entry
                for entry in calls
                if entry.key.judge != old and (entry.marks or {}).get(field) == old
            ]
            if not (_rename_in_tickets(folder, field, old, new) or moving or answered):
                names = sorted({getattr(entry.key, field) for entry in calls} - {""})
                remedy = choices(old, names) if names else "It holds no study's calls."
                raise InputError(f"{folder}: no call has the {field} {old!r}. {remedy}")
            for copy in (*copies, *answered):
                cassette.append(_renamed(copy.read(), field, old, new))
            cassette.sync()
        is_packed = bool(moving) and all(entry.file.is_compressed for entry in moving)
        gone = {entry.sort_key() for entry in moving}

        def is_gone(entry: Entry) -> bool:
            return entry.sort_key() in gone or (entry.marks or {}).get(field) == old

        tidy(folder, is_packed or None, is_gone)
    return len(moving) + len(answered)


def _renamed(call: Recording, field: Field, old: str, new: str) -> Recording:
    if getattr(call, field) == old:
        setattr(call, field, new)
    if call.marks.get(field) == old:
        call.marks[field] = new
    return call


def _rename_in_tickets(folder: Path, field: Field, old: str, new: str) -> bool:
    """A batch that is paid for but not collected must arrive under the new name."""
    has_changed = False
    for ticket in list(saved_tickets(folder)):
        before = encode(ticket)
        for call in ticket.items.values():
            _renamed(call, field, old, new)
        if field == "judge" and ticket.judge == old:
            ticket.judge = new
        if encode(ticket) != before:
            has_changed = True
            ticket.save(folder)
    return has_changed
