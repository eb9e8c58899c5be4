"""The executor of batched calls. Each wave holds all that can be asked at that time."""

import os
import time
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from judgetape.cassettes.file import Entry
from judgetape.cassettes.locks import acquired_at_once, cassette_lock
from judgetape.cassettes.recording import Provenance, Response, digest_of, new_recording, now
from judgetape.core.errors import InputError, JudgetapeError, RecordingIncomplete
from judgetape.core.text import counted
from judgetape.judges.failures import FATAL_KINDS, Failure, Kind
from judgetape.judges.judge import Answer, Batches
from judgetape.judges.retry import with_retries
from judgetape.recording.scheduler import Executor, Finished
from judgetape.recording.session import Account, Session
from judgetape.recording.tickets import Ticket, read_ticket, saved_tickets
from judgetape.study.tape import Pending, Task
from judgetape.study.walk import Walk, in_families

MOST_ITEMS = 50_000
"""OpenAI's limit. Anthropic's is higher."""
MOST_BYTES = 16_000_000
"""Far below the providers' limits, since a batch is held several times over while it is sent."""
FIRST_POLL_SECONDS = 0.25
_LONGEST_POLL_SECONDS = 60
_TRIES_AN_ITEM = 3


@dataclass(slots=True)
class _Item:
    """A call that is due. A wave can be large, so its request is written again when it is sent."""

    pending: Pending
    worst: float
    failures: int = 0


class _Result(NamedTuple):
    custom_id: str
    """Empty for a failure of the whole batch."""
    outcome: Answer | Failure
    batch_id: str = ""


class BatchedCalls(Executor):
    is_slow = True

    def __init__(self, session: Session) -> None:
        self._session = session
        self._folder = session.cassette.folder
        self._batch_option = "batch=True" if session.study.in_code else "--batch"
        self._due: dict[str, _Item] = {}
        """By the id that the call has in a batch."""

    def has_room(self, judge: str) -> bool:
        return True

    def add(self, pending: Pending) -> None:
        name = msgspec.json.encode((pending.key, pending.call.stage.name, pending.call.attempt))
        worst = self._session.accounts[pending.judge].at_worst(pending, batch=True)
        self._due[digest_of(name + pending.request)[:40]] = _Item(_outline(pending), worst)

    @property
    def is_busy(self) -> bool:
        return bool(self._due)

    def work(self) -> Iterator[Finished]:
        session = self._session
        due, stored, failed = len(self._due), session.cassette.appended, self._failed_calls()
        chosen = self._reserved()
        with ExitStack() as locks:
            tickets = [
                (account, self._submit(account, batch, locks))
                for judge, account in session.accounts.items()
                for batch in self._within_limits(account, chosen.get(judge, ()))
            ]
            for account, path in tickets:
                yield from self._settled(account, read_ticket(path))
        # A trial that can get no reply at all would be followed by one for every few calls left.
        is_trial = sum(map(len, chosen.values())) < due
        if is_trial and session.cassette.appended == stored and self._failed_calls() > failed:
            while self._due:
                yield self._due.popitem()[1].pending, None

    def _failed_calls(self) -> int:
        return sum(account.counts.failed for account in self._session.accounts.values())

    def _reserved(self) -> dict[str, list[str]]:
        """The calls that the brake and the cap let into this wave, by judge."""
        session = self._session
        chosen: dict[str, list[str]] = defaultdict(list)
        custom_ids = {id(item.pending): custom_id for custom_id, item in self._due.items()}
        wave = [item.pending for item in self._due.values()]
        for pending in wave if session.options.allow_invalid else session.brake.admitted(wave):
            custom_id = custom_ids[id(pending)]
            worst = self._due[custom_id].worst
            if not session.budget.try_reserve(pending.judge, worst):
                if not chosen:
                    raise session.budget.exhausted(pending.judge, worst)
                break
            session.brake.note_asked(pending)
            chosen[pending.judge].append(custom_id)
        return chosen

    def _within_limits(
        self, account: Account, custom_ids: Iterable[str]
    ) -> Iterator[dict[str, Pending]]:
        batch: dict[str, Pending] = {}
        size = 0
        for custom_id in custom_ids:
            pending = self._due[custom_id].pending
            request = account.judge.encoded_request(pending.call, pending.comparison)
            if batch and (len(batch) == MOST_ITEMS or size + len(request) > MOST_BYTES):
                yield batch
                batch, size = {}, 0
            batch[custom_id] = replace(pending, request=request)
            size += len(request)
        if batch:
            yield batch

    def _submit(self, account: Account, batch: dict[str, Pending], locks: ExitStack) -> Path:
        """Return the path of its ticket."""
        name = os.urandom(8).hex()
        locks.enter_context(cassette_lock(self._folder, f"batch-{name}"))
        blanks = {key: call.recording(Response(0), Provenance()) for key, call in batch.items()}
        ticket = Ticket(1, name, account.name, time.time(), now(), [], blanks)
        ticket.save(self._folder)
        requests = {key: call.request for key, call in batch.items()}
        try:
            # Never retried: the providers would take a second submission as a second batch.
            ticket.batch_ids = [_batches_of(account).submit(name, requests)]
        except Failure as failure:
            if not failure.maybe_billed and (failure.status or 0) < 500:
                ticket.path(self._folder).unlink()
            if failure.kind is Kind.MODEL and failure.status != 400:
                raise InputError(
                    f"{account.place}: its server has no batch API ({failure}).\n"
                    f"Record without {self._batch_option}."
                ) from None
            raise self._refused(account, failure) from None
        ticket.save(self._folder)
        return ticket.path(self._folder)

    def _refused(self, account: Account, failure: Failure) -> JudgetapeError:
        if failure.kind in (*FATAL_KINDS, Kind.PASSING):
            return account.fatal(failure)
        shard = "study.shard(i, n)" if self._session.study.in_code else "--shard I/N"
        return RecordingIncomplete(
            f"{account.place}: a batch was refused: {failure}\n"
            f"If the account's queue is too small for it, record one {shard} after another, "
            f"or without {self._batch_option}."
        )

    def _settled(self, account: Account, ticket: Ticket) -> Iterator[Finished]:
        """Collect a batch of this run. A call that failed stays due, for a few more tries."""
        session = self._session
        for returned in self._results(account, ticket):
            custom_id, result, _ = returned
            item = self._due.get(custom_id)
            if item is None:
                assert isinstance(result, Failure)
                session.stop(self._refused(account, result))
            elif isinstance(result, Answer):
                entry, cost, markup = self._keep(account, ticket, returned, item.pending)
                session.budget.settle(account.name, item.worst, cost, markup)
                yield self._due.pop(custom_id).pending, entry
            else:
                session.budget.settle(account.name, item.worst, None if result.maybe_billed else 0)
                if result.maybe_billed:
                    session.note_maybe_billed(account, item.pending, item.worst)
                if result.kind in FATAL_KINDS:
                    session.stop(account.fatal(result))
                item.failures += 1
                if item.failures == _TRIES_AN_ITEM:
                    session.note_failed(account, item.pending.key, result)
                    yield self._due.pop(custom_id).pending, None

    def collect_earlier(self, tasks: Sequence[Task]) -> bool:
        """Store what earlier runs submitted, whether or not this one uses batches.

        Return whether that added any reply. Calls that failed then are simply asked again.
        """
        session = self._session
        if next(saved_tickets(self._folder), None) is None:
            return False
        stored = session.cassette.appended
        wanted = {
            (pending.judge, pending.digest): _outline(pending)
            for family in in_families(tasks)
            for pending in Walk(family, session.playback).pending
        }
        for ticket in saved_tickets(self._folder):
            path, keys = ticket.path(self._folder), {blank.key for blank in ticket.items.values()}
            account = self._collector_of(ticket, wanted)
            if account is None:
                session.progress.say(
                    f"{path}: a batch of judge {ticket.judge!r} is not collected, "
                    "as it holds none of this run's calls."
                )
                continue
            lock = cassette_lock(self._folder, f"batch-{ticket.name}")
            if acquired_at_once(lock):
                try:
                    for result in self._results(account, ticket):
                        if isinstance(result.outcome, Answer):
                            digest = ticket.items[result.custom_id].digest
                            self._keep(account, ticket, result, wanted.get((account.name, digest)))
                finally:
                    lock.release()
            elif any(task.key in keys for task in tasks):
                raise RecordingIncomplete(
                    f"{path}: another process is waiting for this batch, which holds some of "
                    "this run's calls. Let it end first."
                )
        return session.cassette.appended > stored

    def _collector_of(self, ticket: Ticket, wanted: Container[tuple[str, str]]) -> Account | None:
        """The judge that needs the batch's replies, whatever it was called when it asked."""
        study, blanks = self._session.study, ticket.items.values()
        ids = {comparison.id for comparison in study.comparisons}
        is_own = any(blank.comparison in ids for blank in blanks)
        # If we took another shard's batch, that shard would miss the replies and ask again.
        if study.selection and not is_own:
            return None
        accounts = self._session.accounts.items()
        able = {name: account for name, account in accounts if account.connection.batches}
        for name in sorted(able, key=lambda name: name != ticket.judge):
            if any((name, blank.digest) in wanted for blank in blanks):
                return able[name]
        return able.get(ticket.judge) if is_own else None

    def _results(self, account: Account, ticket: Ticket) -> Iterator[_Result]:
        """Wait for a batch, and give one result for each of its calls. Then the ticket goes."""
        api = _batches_of(account)
        unanswered = dict.fromkeys(ticket.items, True)
        try:
            if not ticket.batch_ids:
                find = partial(api.find, ticket.name, len(ticket.items), ticket.submitted)
                ticket.batch_ids = with_retries(find)
            for batch_id in ticket.batch_ids:
                self._session.progress.say(
                    f"{ticket.judge}: waiting for batch {batch_id} of "
                    f"{counted(len(ticket.items), 'call')}. Stopping now loses nothing."
                )
                pause = FIRST_POLL_SECONDS
                while (results := with_retries(partial(api.results, batch_id))) is None:
                    time.sleep(pause)
                    pause = min(pause * 1.5, _LONGEST_POLL_SECONDS)
                for custom_id, result in results:
                    is_refusal = not custom_id and isinstance(result, Failure)
                    if unanswered.pop(custom_id, False) or is_refusal:
                        yield _Result(custom_id, result, batch_id)
        except Failure as failure:
            remedy = "Keep that file, and the next run collects the batch."
            if failure.kind is Kind.MODEL:
                remedy = "Use the key that submitted it. If the batch is gone, delete that file."
            elif failure.status == 200:
                remedy += " If it never can, delete the file to ask its calls again."
            raise RecordingIncomplete(
                f"{ticket.path(self._folder)}: this batch cannot be collected: {failure}\n{remedy}"
            ) from None
        # Unless the whole batch was refused, a call's line may have been lost on the way.
        has_run = len(unanswered) < len(ticket.items)
        lost = Failure(Kind.PASSING, "the batch had no reply", maybe_billed=has_run)
        yield from (_Result(custom_id, lost) for custom_id in unanswered)
        self._session.cassette.sync()
        ticket.path(self._folder).unlink(missing_ok=True)

    def _keep(
        self, account: Account, ticket: Ticket, result: _Result, alike: Pending | None
    ) -> tuple[Entry, float | None, float]:
        """`alike` is a call with the same request. There is none if the study has changed."""
        blank, answer = ticket.items[result.custom_id], result.outcome
        assert isinstance(answer, Answer)
        if alike:
            answer = account.connection.reviewed(alike.call, answer)
        name = (blank.key, blank.stage, blank.attempt, bytes(blank.request))
        # With the ticket's time, a batch that is collected twice gives the very same lines.
        stored = answer.stored(ticket.time, result.batch_id)
        recording = new_recording(*name, *stored, blank.fed, blank.marks)
        return self._session.keep(account, recording, None)


def _outline(pending: Pending) -> Pending:
    return replace(pending, request=b"")


def _batches_of(account: Account) -> Batches:
    assert account.connection.batches
    return account.connection.batches
