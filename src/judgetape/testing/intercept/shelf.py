"""The calls of `use_cassette` in one folder, found by what a request is matched by."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path

from judgetape.cassettes.draws import StoredDraws
from judgetape.cassettes.file import Entry
from judgetape.cassettes.recording import Recording
from judgetape.cassettes.store import Cassette, cassette_paths
from judgetape.core.errors import InputError
from judgetape.testing.intercept.rules import Rules
from judgetape.testing.intercept.sent import Sent
from judgetape.testing.intercept.stored_request import (
    ANY_FIELD,
    HIDDEN,
    RequestForms,
    StoredRequest,
    matched_digest,
)
from judgetape.testing.intercept.suite import Mode

_FEWEST_CALLS = 200
"""A smaller cassette is read again in less time than pytest spends on a test."""
_MOST_KEPT = 3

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
        self.rewind()
        try:
            self._add(self.store)
        except BaseException:
            self.store.close()
            raise

    def rewind(self) -> None:
        """Forget what a block has played, so that another can begin."""
        self.forms = RequestForms(self.rules)
        self.draws: dict[Slot, StoredDraws] = {}
        # A user's `normalize` may answer differently in another test.
        self._is_matched_again = False

    def slot_of(self, sent: Sent, mode: Mode) -> Slot:
        """Unless it is recorded afresh, it may be that of the same request in another form."""
        request = self.forms.of(sent)
        exact = self._slot_for(request)
        if not (self._is_by_digest or self._is_matched_again or self._has_first_draw(exact)):
            self._match_again()
        if mode.afresh or self._has_first_draw(exact):
            return exact
        for form in self.forms.others_of(sent):
            slot = exact if form.digest == request.digest else self._slot_for(form)
            if slot != exact and slot in self.entries and self._fits(slot, form, request, mode):
                # Draws that were added later are stored in the request's exact form.
                for entry in self.entries.pop(exact, ()):
                    self._put(slot, entry)
                return slot
        return exact

    def _slot_for(self, form: StoredRequest) -> Slot:
        digest = form.digest if self._is_by_digest else matched_digest(form.encoded, self.rules)
        return form.sent.label, digest

    def _has_first_draw(self, slot: Slot) -> bool:
        return any(entry.key.repeat == 1 for entry in self.entries.get(slot, ()))

    def _fits(self, slot: Slot, form: StoredRequest, request: StoredRequest, mode: Mode) -> bool:
        """Whether the slot's calls left out what `form` does, and did not merely lack it."""
        first = min(self.entries[slot], key=lambda entry: (entry.key.repeat, entry.time))
        hidden = (first.marks or {}).get(HIDDEN)
        if hidden is None:
            return True  # It is from a release before 0.3, and matches as it did.
        if mode.record and any(field not in request.hidden for field in form.hidden):
            return False  # Only replay takes an ordinary word for a key's stand-in.
        names = {field.name for field in form.hidden}
        hid_the_same = hidden == ANY_FIELD or names <= set(hidden.split(","))
        return hid_the_same and form.value.get("headers") == request.value.get("headers")

    def draws_of(self, slot: Slot) -> StoredDraws:
        if slot not in self.draws:
            self.draws[slot] = StoredDraws(self.entries.get(slot, []))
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
            if entry.key.judge:
                continue
            digest = entry.digest if self._is_by_digest else entry.matched or self._matched(entry)
            self._put((entry.key.comparison, digest), entry)

    def _match_again(self) -> None:
        """File the calls under today's rules too, which may differ from their recording's."""
        self._is_matched_again = True
        for entry in self.store:
            if not entry.key.judge:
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


class SpareShelves:
    """Large cassettes stay open between tests, or each test that shares one would read it all.

    This is only for replay. A shelf is lent to one block at a time.
    """

    def __init__(self) -> None:
        self._kept: dict[object, Shelf] = {}

    def lend(self, folder: Path, rules: Rules) -> tuple[Shelf, Callable[[], None]]:
        """A shelf, and the function that gives it back."""
        # A forked process would share each open file's position with its parent.
        key = folder, os.getpid(), state_of(folder)
        shelf = self._kept.pop(key, None)
        if shelf and shelf.rules == rules:
            shelf.rewind()
        else:
            if shelf:
                shelf.store.close()
            shelf = Shelf(folder, rules)
        return shelf, partial(self._keep, key, shelf)

    def _keep(self, key: object, shelf: Shelf) -> None:
        if len(shelf.ids) < _FEWEST_CALLS or self._kept.setdefault(key, shelf) is not shelf:
            shelf.store.close()
        self.close(keeping=_MOST_KEPT)

    def close(self, keeping: int = 0) -> None:
        for key in list(self._kept)[: max(len(self._kept) - keeping, 0)]:
            if shelf := self._kept.pop(key, None):
                shelf.store.close()


def state_of(folder: Path) -> object:
    """A value that changes once any file of a cassette is added, removed or written to."""
    with suppress(OSError):
        files = ((path.name, path.stat()) for path in cassette_paths(folder))
        return tuple(
            (name, stat.st_ino, stat.st_size, stat.st_ctime_ns, stat.st_mtime_ns)
            for name, stat in files
        )
    return object()
