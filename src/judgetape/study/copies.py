"""A reply that was copied to a new name must not serve two draws when the old name returns."""

from collections import defaultdict
from collections.abc import Callable, Iterable

from judgetape.cassettes.file import Entry
from judgetape.cassettes.store import Cassette
from judgetape.core.judgment import JudgmentKey

COPY_MARK = "copied:from"
"""A key of a copy's `fed`, which no stage can have as its name."""


def _is_copy(entry: Entry) -> bool:
    return entry.fed is not None and COPY_MARK in entry.fed


def set_second_copies_aside(
    cassette: Cassette, played_under: Callable[[set[JudgmentKey]], Iterable[Entry]]
) -> None:
    """Of a reply that would be played twice, the original stays, or else the first copy.

    `played_under` gives what the study plays for those of these judgments that it has.
    """
    copied = {entry.id for entry in cassette if _is_copy(entry)}
    if not copied:
        return
    holders: dict[str, list[Entry]] = defaultdict(list)
    for entry in played_under({entry.key for entry in cassette if entry.id in copied}):
        holders[entry.id].append(entry)
    for entries in holders.values():
        _, *others = sorted(entries, key=lambda entry: (_is_copy(entry), entry.key))
        for entry in filter(_is_copy, others):
            cassette.set_aside(entry)
