"""One cassette while it is in use: which reply each call gets, and what is stored."""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime

from msgspec.structs import replace

from judgetape.cassettes.draws import FAULT, HINT, PASSED_OVER
from judgetape.cassettes.file import Entry
from judgetape.cassettes.locks import CallLocks
from judgetape.cassettes.recording import Recording, Response, new_recording
from judgetape.cassettes.store import Cassette
from judgetape.core.errors import InputError
from judgetape.core.text import counted, one_line, shortened
from judgetape.judges.wire.api import Json
from judgetape.testing.intercept.block import Answerer, Busy
from judgetape.testing.intercept.misses import miss_of
from judgetape.testing.intercept.sent import Sent
from judgetape.testing.intercept.shelf import Shelf, Slot
from judgetape.testing.intercept.stored_response import StoredCall, precise_time, stored_call
from judgetape.testing.intercept.suite import Mode, failure_lines

_CallerAndSlot = tuple[object, Slot]
"""A caller and its request. A caller has one call in flight at a time."""


@dataclass
class _FailedCall:
    """A failed call, which the SDK may try again under the same draw."""

    number: int
    was_played: bool


class Player(Answerer):
    """What `with use_cassette(path) as player` gives. It counts what happens in the block."""

    def __init__(self, shelf: Shelf, release: Callable[[], None], mode: Mode) -> None:
        super().__init__(shelf.store.folder, mode.record, shelf.rules)
        self.played: int = 0
        """The number of calls that were answered from the cassette."""
        self.recorded: int = 0
        """The number of calls that were added to the cassette."""
        self.failed: list[str] = []
        """A line of text for each added call that ended in an error."""
        # These three hold ids: of calls played or added, of the faults among them, and of the
        # faults that took a reply's place when it was recorded afresh.
        self.used: set[str] = set()
        self.faults_met: set[str] = set()
        self.hiding: set[str] = set()
        self._mode = mode
        self._lock = threading.Lock()
        self._shelf, self._release = shelf, release
        self._claims: CallLocks | None = None
        self._in_flight: dict[_CallerAndSlot, int] = {}
        self._failures: dict[_CallerAndSlot, _FailedCall] = {}
        self._unwritten: dict[_CallerAndSlot, tuple[Recording, str]] = {}
        """A fault is written only once it is plain that the SDK is not trying again."""

    @property
    def held(self) -> set[str]:
        """The ids of the stored calls, as `used` has those that were played or added."""
        return self._shelf.ids

    @property
    def unplayed(self) -> int:
        """The number of stored calls that the block has not needed so far."""
        return len(self.held - self.used)

    def play(self, sent: Sent, insist: bool = False) -> Response | None:
        with self._lock:
            slot = self._shelf.slot_of(sent, self._mode)
            call = (sent.caller, slot)
            number, failure = self._number_of(call, sent)
            entry = self._playable(slot, number, failure)
            if entry is None and self.record:
                self._in_flight[call] = number
                entry = self._claim(slot, number, failure, insist)
                if entry is None:
                    return None
                del self._in_flight[call]
            if entry is None:
                raise miss_of(self._shelf, self._shelf.forms.of(sent), slot, len(self.errors))
            response = self._read(slot, number).response
            self.played += not (failure and failure.was_played)
            self.used.add(entry.id)
            if entry.stage == FAULT:
                self.faults_met.add(entry.id)
            if sent.retries is not None and (entry.stage == FAULT or response.status >= 400):
                self._failures[call] = _FailedCall(number, was_played=True)
            return response

    def keep(self, sent: Sent, answer: Json) -> None:
        stored = stored_call(self._shelf.forms, sent, answer, datetime.now(UTC))
        if stored.is_fault or self._mode.afresh:
            stored.provenance.run = self._mode.run
        with self._lock:
            slot = self._shelf.slot_of(sent, self._mode)
            call, draws = (sent.caller, slot), self._shelf.draws_of(slot)
            if self.rules.change_bodies:
                stored.provenance.matched = slot[1]
            number = self._in_flight.pop(call, None) or draws.take()
            recording = stored.recording(sent.label, number, draws.attempt_for(number))
            if stored.is_fault and sent.retries is not None and self.is_open:
                self._failures[call] = _FailedCall(number, was_played=False)
                self._unwritten[call] = recording, _account(stored)
            else:
                self._write(slot, recording, _account(stored))

    def close(self) -> None:
        with self._lock:
            try:
                self._write_failures()
            finally:
                self.is_open = False
                self._release()
                if self._claims:
                    self._claims.close()

    def account(self) -> str:
        """What a recording stored, and which calls failed."""
        stored = f"judgetape stored {counted(self.recorded, 'call')} in {self.folder}."
        return "\n".join([stored, *failure_lines(self.failed)])

    def _number_of(self, call: _CallerAndSlot, sent: Sent) -> tuple[int, _FailedCall | None]:
        """Draws are numbered as calls start, and a call that the SDK retries keeps its number."""
        if call in self._failures and sent.retries not in (None, "0"):
            self._unwritten.pop(call, None)
            failure = self._failures.pop(call)
            return failure.number, failure
        self._write_failures(sent.caller)
        self._failures.pop(call, None)
        return self._in_flight.get(call) or self._next_draw(call[1], sent), None

    def _next_draw(self, slot: Slot, sent: Sent) -> int:
        """A recording passes over an old fault that a reply follows, and gives that reply.

        The caller's own loop may have retried the call, and then the reply is paid for already.
        Code that wants more draws asks for them, and they are added at the end.
        """
        draws, forms = self._shelf.draws_of(slot), self._shelf.forms
        hint = forms.marks_of(forms.of(sent)).get(HINT) if draws.has_hints else None
        while True:
            number = draws.take(hint, self.record)
            entry = draws.stored.get(number)
            may_pass = entry and entry.stage == FAULT and self.record and not self._mode.afresh
            if (
                not may_pass
                or not draws.has_reply_after(number)
                or self._playable(slot, number, None)
            ):
                return number
            fault = self._read(slot, number)
            provenance = replace(fault.provenance, time=precise_time(datetime.now(UTC)))
            call = (bytes(fault.request), fault.response, provenance)
            voiding = new_recording(fault.key, PASSED_OVER, fault.attempt, *call, marks=fault.marks)
            self._shelf.append(slot, voiding)

    def _playable(self, slot: Slot, number: int, retried: _FailedCall | None) -> Entry | None:
        """A recording asks again for a fault, or afresh for any call, but once in a run."""
        entry = self._shelf.draws_of(slot).stored.get(number)
        if entry is None or not self.record:
            return entry
        if entry.stage == FAULT and retried:
            return entry if retried.was_played else None
        if entry.stage == FAULT or self._mode.afresh:
            return entry if self._read(slot, number).provenance.run == self._mode.run else None
        return entry

    def _claim(
        self, slot: Slot, number: int, retried: _FailedCall | None, insist: bool
    ) -> Entry | None:
        """Become the one to make a call, unless another process turns out to have made it."""
        self._shelf.store.check_writable()
        self._claims = self._claims or CallLocks(self.folder)
        if not (self._claims.take((slot, number)) or insist):
            # The other process may be waiting for one of these in turn.
            self._write_failures()
            raise Busy
        self._shelf.refresh()
        if entry := self._playable(slot, number, retried):
            self._claims.give_up((slot, number))
        return entry

    def _read(self, slot: Slot, number: int) -> Recording:
        stored = self._shelf.draws_of(slot).stored
        try:
            return stored[number].read()
        except InputError:
            # Another process may have sorted the line into a new file.
            self._shelf.refresh()
            return stored[number].read()

    def _write_failures(self, caller: object = None) -> None:
        """Store the failures of a caller that has moved on or, by default, of every caller."""
        for call in sorted(self._unwritten, key=lambda call: call[1]):
            if caller in (None, call[0]):
                self._write(call[1], *self._unwritten.pop(call))

    def _write(self, slot: Slot, recording: Recording, account: str) -> None:
        if recording.stage == FAULT:
            self.faults_met.add(recording.id)
            # Only a call that is asked afresh, and so has had a reply, has a later attempt.
            if self._mode.afresh and recording.attempt > 1:
                self.hiding.add(recording.id)
        if self.is_open:
            self._shelf.append(slot, recording)
            if self._claims:
                self._claims.give_up((slot, recording.repeat))
        else:
            # A thread has outlived the block, and its reply is paid for.
            with Cassette(self.folder, []) as late:
                late.append(recording)
        self.used.add(recording.id)
        self.recorded += 1
        self.failed += [account] * bool(account)


def _account(call: StoredCall) -> str:
    """A line about a call that failed. Empty for any other."""
    request, response, provenance, _, is_fault = call
    if response.raised:
        kinds = [name.partition(":")[2] for name in response.raised["types"][:1]]
        cause = shortened(": ".join(filter(None, [*kinds, response.raised["message"]])), 80)
    elif response.status >= 400 or is_fault:
        cause = f"HTTP {response.status}" + " without a whole reply" * (response.status < 400)
    else:
        return ""
    later = "the next recording asks again" if is_fault else "kept until it is recorded afresh"
    body = request.value.get("body")
    model = f", model {body['model']}" if isinstance(body, dict) and "model" in body else ""
    return one_line(f"{request.sent.method} {provenance.url}: {cause}{model} ({later})")
