"""The lines of `use_cassette`. Repeats of a request are separate draws, numbered from 1."""

from collections.abc import Iterable
from itertools import count

from judgetape.cassettes.file import Entry
from judgetape.core.judgment import JudgmentKey

FAULT = "fault"
"""The `stage` of a call that failed in a way that may pass. The next recording asks it again."""
PASSED_OVER = "passed-over"
"""The `stage` of a line that voids a fault, since a later draw of its request has a reply."""
HINT = "hint"
"""The mark with 16 bits of a hash of values that were hidden only because they looked like keys.

They may have been ids, so a request takes first the draw that was recorded with its own.
"""


def draw_key(label: str, number: int) -> JudgmentKey:
    return JudgmentKey("", "", "", label, "", number)


def in_draw_order(entries: Iterable[Entry]) -> dict[int, Entry]:
    """One request's replies by draw. Recording only adds lines, so this settles which ones count.

    A higher attempt was recorded afresh, and replaces a lower one. A reply replaces a fault, and
    a fault an earlier fault. Where two branches each have a reply, the earlier keeps the draw and
    the other takes the first free one, so that every paid reply can be played.
    """
    distinct = {(entry.time, entry.id, entry.key.repeat): entry for entry in entries}
    draws: dict[int, Entry] = {}
    ordered = [entry for _, entry in sorted(distinct.items())]
    for entry in ordered:
        held = draws.setdefault(entry.key.repeat, entry)
        if _rank(entry) > _rank(held):
            draws[entry.key.repeat] = entry
    spares = [
        entry
        for entry in sorted(ordered, key=lambda entry: entry.key.repeat)
        if (held := draws[entry.key.repeat]) is not entry
        and not entry.stage
        and _rank(entry) == _rank(held)
    ]
    free = (number for number in count(1) if number not in draws)
    draws |= dict(zip(free, spares, strict=False))
    return {number: draws[number] for number in sorted(draws) if draws[number].stage != PASSED_OVER}


def _rank(entry: Entry) -> tuple[int, bool, str]:
    is_a_reply = not entry.stage
    return entry.attempt, is_a_reply, "" if is_a_reply else entry.time


def _hint_of(entry: Entry) -> str | None:
    return (entry.marks or {}).get(HINT)


class StoredDraws:
    """One request's stored replies, and how far a block has come through them."""

    def __init__(self, entries: list[Entry]) -> None:
        is_plain = len(entries) == 1 and not entries[0].stage
        self.stored = {entries[0].key.repeat: entries[0]} if is_plain else in_draw_order(entries)
        self._ahead = dict(self.stored)
        self.has_hints = any(map(_hint_of, entries))
        self.last = 0

    def take(self, hint: str | None = None, may_add: bool = False) -> int:
        """The number of the next draw, stored or not.

        A draw that was recorded with this `hint`, or with none, comes first. Failing that, replay
        takes one with another hint, since only the API key may have changed. With `may_add`, as in
        a recording, a new draw is numbered instead.
        """
        fitting = (
            n for n, entry in self._ahead.items() if not hint or _hint_of(entry) in (hint, None)
        )
        number = next(fitting, 0) or (0 if may_add else next(iter(self._ahead), 0))
        number = number or max([self.last, *self._ahead]) + 1
        self._ahead.pop(number, None)
        self.last = max(self.last, number)
        return number

    def has_reply_after(self, number: int) -> bool:
        hint = _hint_of(self.stored[number])
        later = self._ahead.values()
        return any(not entry.stage and _hint_of(entry) == hint for entry in later)

    def add(self, entry: Entry) -> None:
        """A line that was written since, or a known one in a newer file."""
        if entry.stage == PASSED_OVER:
            return
        held = self.stored.setdefault(entry.key.repeat, entry)
        if held.id == entry.id or _rank(entry) > _rank(held):
            self.stored[entry.key.repeat] = entry

    def attempt_for(self, number: int) -> int:
        """The attempt under which a new line takes the place of the stored one."""
        held = self.stored.get(number)
        return held.attempt + (held.stage != FAULT) if held else 1
