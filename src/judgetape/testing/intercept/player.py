"""One cassette while it is in use: which reply each call gets, and what a miss says."""

import asyncio
import threading
from collections import Counter, defaultdict
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import msgspec

from judgetape.cassettes.difference import describe_difference
from judgetape.cassettes.file import Entry
from judgetape.cassettes.recording import Response
from judgetape.cassettes.store import Cassette
from judgetape.cassettes.tidy import finish
from judgetape.core.errors import CassetteMiss
from judgetape.core.text import counted, printable
from judgetape.judges.providers import secrets_in_environment
from judgetape.judges.wire.api import Json
from judgetape.testing.intercept.draws import current_label, in_draw_order
from judgetape.testing.intercept.exchange import CapturedRequest, captured_from, kept_of
from judgetape.testing.intercept.raising import Block

_MOST_COMPARED = 50_000
"""Code that swallows misses can make thousands, and each diff reads the whole cassette."""

_Slot = tuple[str, str]
"""A label and a digest."""


class Player(Block):
    """What `use_cassette` gives. `played` and `recorded` count calls."""

    def __init__(self, folder: Path, record: bool) -> None:
        super().__init__(folder, record)
        self.played = self.recorded = 0
        self.is_open = True
        self._secrets = secrets_in_environment()
        self._lock = threading.Lock()
        self._store = Cassette(folder)
        self._stored: dict[_Slot, list[Entry]] = defaultdict(list)
        for entry in self._store:
            if not entry.key.judge:
                self._stored[entry.key.comparison, entry.digest].append(entry)
        self._last_draw: Counter[_Slot] = Counter()
        for slot, entries in self._stored.items():
            if len(entries) > 1 or entries[0].key.repeat > 1:
                draws = in_draw_order(entries)
                entries[:], self._last_draw[slot] = draws.values(), max(draws)
        self._times_played: Counter[_Slot] = Counter()
        self._unanswered: dict[tuple[object, _Slot], int] = {}

    def play(self, request: Any) -> Response | None:
        """The next stored reply to `request`. None lets the call go live."""
        asked = captured_from(request, self._secrets)
        slot = (current_label.get(), asked.digest)
        entries = self._stored.get(slot, ())
        with self._lock:
            position = self._times_played[slot]
            if position < len(entries):
                self._times_played[slot] += 1
                self.played += 1
            elif self.record:
                self._claim(slot)
                return None
        if position >= len(entries):
            raise self._miss(asked, slot)
        return entries[position].read().response

    def keep(self, request: Any, answer: Json) -> None:
        asked = captured_from(request, self._secrets)
        kept = kept_of(asked, answer, self._secrets, precise_time(datetime.now(UTC)))
        if kept is None:
            return
        slot = (current_label.get(), asked.digest)
        with self._lock:
            recording = kept.recording(asked, slot[0], self._claim(slot))
            del self._unanswered[_caller(), slot]
            if self.is_open:
                self._store.append(recording)
                self._store.sync()
            else:
                # A thread has outlived the block, and its reply is paid for.
                with Cassette(self.folder, []) as late:
                    late.append(recording)
            self.recorded += 1

    def close(self) -> None:
        with self._lock:
            self.is_open = False
            self._store.close()
        if self.record:
            finish(self.folder)

    def _claim(self, slot: _Slot) -> int:
        """Draws are numbered as calls start, and a caller that retries keeps its number."""
        claim = (_caller(), slot)
        if claim not in self._unanswered:
            number = max(self._last_draw[slot], len(self._stored.get(slot, ()))) + 1
            self._unanswered[claim] = self._last_draw[slot] = number
        return self._unanswered[claim]

    def _miss(self, asked: CapturedRequest, slot: _Slot) -> CassetteMiss:
        label = f", draw {slot[0]!r}" if slot[0] else ""
        if slot in self._stored:
            cause = (
                f"It was recorded {counted(len(self._stored[slot]), 'time')}, and this is one "
                "more. Each repeat of a request is a draw of its own."
            )
        elif not self._stored:
            cause = f"The cassette {'is empty' if self.folder.exists() else 'does not exist'}."
        elif self.errors and len(self.errors) * len(self._stored) > _MOST_COMPARED:
            cause = "The first miss shows a difference."
        else:
            cause = self._against_the_nearest(asked, slot[0])
        lines = [
            f"{self.folder} has no recording of this call:",
            f"  {asked.value['url']}{label}",
            cause,
            "To record it, run pytest with --judgetape-record, or pass record=True.",
        ]
        return CassetteMiss(printable("\n".join(lines)))

    def _against_the_nearest(self, asked: CapturedRequest, label: str) -> str:
        from judgetape.study.misses import check_intact

        words = _words(asked.encoded)

        def distance(slot: _Slot) -> tuple[object, ...]:
            unshared = len(words ^ _words(bytes(self._stored[slot][0].read().request)))
            is_spent = self._times_played[slot] >= len(self._stored[slot])
            return slot[1] != asked.digest, unshared, slot[0] != label, is_spent, slot

        nearest = self._stored[min(self._stored, key=distance)][0]
        check_intact(nearest)
        theirs = {"draw": nearest.key.comparison, **nearest.read().request_value()}
        ours = {"draw": label, **msgspec.json.decode(asked.encoded)}
        difference = describe_difference(theirs, ours)
        return f"The nearest recording, {nearest.place}, differs in:\n{difference}"


def precise_time(moment: datetime) -> str:
    """An export lists calls by time, and several can share a millisecond."""
    return moment.isoformat(timespec="microseconds")


def _words(request: bytes) -> set[bytes]:
    return set(request.replace(b'"', b" ").split())


def _caller() -> object:
    try:
        return asyncio.current_task() or threading.current_thread()
    except RuntimeError:
        return threading.current_thread()
