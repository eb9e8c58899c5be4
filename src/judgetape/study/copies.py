"""A reply that was copied to a new name must not serve two draws when the old name returns."""

from collections import defaultdict
from collections.abc import Iterable

from judgetape.cassettes.file import Entry
from judgetape.cassettes.store import Cassette
from judgetape.core.judgment import JudgmentKey

COPY_MARK = "copied:from"
"""A key of a copy's `fed`, which no stage can have as its name."""


def _is_copy(entry: Entry) -> bool:
    return entry.fed is not None and COPY_MARK in entry.fed


def copied_ids(cassette: Cassette) -> set[str]:
    return {entry.id for entry in cassette if _is_copy(entry)}


def with_rivals(
    cassette: Cassette, copied: set[str], keys: Iterable[JudgmentKey]
) -> set[JudgmentKey]:
    """Those of `keys` that hold one of the `copied` replies which another of them holds too."""
    holders: dict[str, set[JudgmentKey]] = defaultdict(set)
    for key in keys:
        for entry in cassette.entries_of(key):
            if entry.id in copied:
                holders[entry.id].add(key)
    return {key for rivals in holders.values() if len(rivals) > 1 for key in rivals}


def set_second_copies_aside(cassette: Cassette, played: Iterable[Entry]) -> None:
    """Of a reply that would be `played` twice, the original stays, or else the first copy."""
    holders: dict[str, list[Entry]] = defaultdict(list)
    for entry in played:
        holders[entry.id].append(entry)
    for entries in holders.values():
        _, *others = sorted(entries, key=lambda entry: (_is_copy(entry), entry.key))
        for entry in filter(_is_copy, others):
            cassette.set_aside(entry)
