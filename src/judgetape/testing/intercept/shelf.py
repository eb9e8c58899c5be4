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
    HIDDEN,
    CapturedRequest,
    Sent,
    captured_from,
    likely_digest,
    matched_digest,
    other_forms,
)
from judgetape.testing.intercept.rules import Rules

Slot = tuple[str, str]
"""A label, and the digest of what is matched."""


class Shelf:
    """A request is stored whole, with the digest that it was matched by.

    The digest serves a `normalize` that knows only today's date. The whole request serves a rule
    that is added or changed later.
    """

    def __init__(self, folder: Path, rules: Rules) -> None:
        self.rules = rules
        self.store = Cassette(folder)
        self.entries: dict[Slot, list[Entry]] = defaultdict(list)
        self.ids: set[str] = set()
        self._is_by_digest = not rules.change_bodies
        self._to_match_again: list[Entry] = []
        self.rewind()
        try:
            self._add(self.store)
        except BaseException:
            self.store.close()
            raise

    def rewind(self) -> None:
        """Forget what a block has played, so that another can begin."""
        self.secrets = secrets_in_environment()
        self.cut: list[str] = []
        """Secrets taken out of replies. Replay cannot send them on, so none is matched."""
        self._added: set[str] = set()
        self.draws: dict[Slot, Draws] = {}
        # A user's `normalize` may answer differently in another test.
        self._is_matched_afresh = not (self.rules.normalize and self.entries)

    def captured(self, sent: Sent) -> CapturedRequest:
        return captured_from(sent, self.secrets, self.rules, self.cut)

    def slot_of(self, sent: Sent, is_exact: bool = False) -> Slot:
        """Unless `is_exact`, it may be that of the same request in another form."""
        if self._is_by_digest:
            slot = (sent.label, likely_digest(sent, self.secrets, self.rules))
            if self._has_first_draw(slot):
                return slot
        asked = self.captured(sent)
        if self._has_first_draw(own := self._slot_for(asked)) or not self.entries:
            return own
        if not self._is_by_digest:
            self._match_again()
            if self._has_first_draw(own):
                return own
        for form in () if is_exact else other_forms(sent, self.secrets, self.rules, self.cut):
            if form.digest == asked.digest:
                continue
            slot = self._slot_for(form)
            if slot in self.entries and self._was_stored_as(form, asked, slot):
                # Draws that were added later are stored in the request's own form.
                for entry in self.entries.pop(own, ()) if slot != own else ():
                    self._put(slot, entry)
                return slot
        return own

    def _slot_for(self, form: CapturedRequest) -> Slot:
        digest = form.digest if self._is_by_digest else matched_digest(form.encoded, self.rules)
        return form.sent.label, digest

    def _has_first_draw(self, slot: Slot) -> bool:
        return any(entry.key.repeat == 1 for entry in self.entries.get(slot, ()))

    def _was_stored_as(self, form: CapturedRequest, asked: CapturedRequest, slot: Slot) -> bool:
        """Whether the slot's calls left out what `form` does, and did not merely lack it."""
        first = min(self.entries[slot], key=lambda entry: (entry.key.repeat, entry.time))
        hidden = (first.marks or {}).get(HIDDEN)
        if hidden is None:
            return True
        return (
            # A block that has just sent a real key is not now sending a stand-in.
            first.id not in self._added
            and form.value.get("headers") == asked.value.get("headers")
            and {field.name for field in form.hidden} <= set(hidden.split(","))
        )

    def draws_of(self, slot: Slot) -> Draws:
        if slot not in self.draws:
            self.draws[slot] = Draws(self.entries.get(slot, []))
        return self.draws[slot]

    def append(self, slot: Slot, recording: Recording) -> Entry:
        entry = self.store.append(recording)
        self.store.sync()
        self._added.add(entry.id)
        self._put(slot, entry)
        return entry

    def refresh(self) -> None:
        """Take in what other processes have stored since."""
        self._add(self.store.refresh())

    def _add(self, entries: Iterable[Entry]) -> None:
        for entry in entries:
            if entry.key.judge:
                continue
            digest = entry.digest if self._is_by_digest else entry.matched or self._matched(entry)
            self._put((entry.key.comparison, digest), entry)
            if entry.matched and not self._is_by_digest:
                self._to_match_again.append(entry)

    def _match_again(self) -> None:
        if not self._is_matched_afresh:
            self._is_matched_afresh = True
            self._to_match_again = [entry for entry in self.store if not entry.key.judge]
        while self._to_match_again:
            entry = self._to_match_again.pop()
            slot = (entry.key.comparison, self._matched(entry))
            if entry not in self.entries.get(slot, ()):
                self._put(slot, entry)

    def _put(self, slot: Slot, entry: Entry) -> None:
        self.entries[slot].append(entry)
        self.ids.add(entry.id)
        if slot in self.draws:
            self.draws[slot].add(entry)

    def _matched(self, entry: Entry) -> str:
        request = bytes(entry.read().request)
        try:
            return matched_digest(request, self.rules)
        except InputError:
            # It may be another test's. If this block sends it too, the error is raised then.
            return entry.digest
