"""The calls of `use_cassette` in one folder, found by what a request is matched by."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from judgetape.cassettes.draws import Draws
from judgetape.cassettes.file import Entry
from judgetape.cassettes.recording import Recording
from judgetape.cassettes.store import Cassette
from judgetape.core.errors import InputError
from judgetape.judges.providers import secrets_in_environment
from judgetape.testing.intercept.exchange import (
    CapturedRequest,
    Sent,
    captured_from,
    matched_digest,
    other_digests,
)
from judgetape.testing.intercept.rules import Rules

Slot = tuple[str, str]
"""A label, and the digest of what is matched."""


class Shelf:
    """Requests are stored whole, so a rule that is added later finds the calls of before."""

    def __init__(self, folder: Path, rules: Rules) -> None:
        self.rules = rules
        self.secrets = secrets_in_environment()
        self.cut: list[str] = []
        """Secrets taken out of replies. Replay cannot send them on, so none is matched."""
        self.store = Cassette(folder)
        self.entries: dict[Slot, list[Entry]] = defaultdict(list)
        self.draws: dict[Slot, Draws] = {}
        self._is_by_digest = not rules.change_bodies
        try:
            self._add(self.store)
        except BaseException:
            self.store.close()
            raise

    def find(self, sent: Sent) -> tuple[CapturedRequest, Slot]:
        asked = captured_from(sent, self.secrets, self.rules, self.cut)
        if not self._is_by_digest:
            return asked, (sent.label, matched_digest(asked.encoded, self.rules))
        slot = (sent.label, asked.digest)
        if slot not in self.entries:
            others = ((sent.label, each) for each in other_digests(sent, self.secrets, self.rules))
            slot = next((other for other in others if other in self.entries), slot)
        return asked, slot

    def draws_of(self, slot: Slot) -> Draws:
        if slot not in self.draws:
            self.draws[slot] = Draws(self.entries.get(slot, []))
        return self.draws[slot]

    def append(self, slot: Slot, recording: Recording) -> Entry:
        entry = self.store.append(recording)
        self.store.sync()
        self._put(slot, entry)
        return entry

    def refresh(self) -> None:
        """Take in what other processes have stored since."""
        self._add(self.store.refresh())

    def _add(self, entries: Iterable[Entry]) -> None:
        for entry in entries:
            if not entry.key.judge:
                digest = entry.digest if self._is_by_digest else self._matched(entry)
                self._put((entry.key.comparison, digest), entry)

    def _put(self, slot: Slot, entry: Entry) -> None:
        self.entries[slot].append(entry)
        if slot in self.draws:
            self.draws[slot].add(entry)

    def _matched(self, entry: Entry) -> str:
        request = bytes(entry.read().request)
        try:
            return matched_digest(request, self.rules)
        except InputError:
            # It may be another test's. If this block sends it too, the error is raised then.
            return entry.digest
