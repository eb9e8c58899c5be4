"""Recording through batch APIs, in a small first wave and then one for each stage."""

import os
import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from functools import partial

import msgspec

from judgetape.cassettes.locks import acquired_at_once, cassette_lock
from judgetape.cassettes.recording import (
    Provenance,
    Recording,
    Response,
    digest_of,
    new_recording,
    now,
)
from judgetape.core.errors import InputError, JudgetapeError, RecordingIncomplete
from judgetape.core.text import counted
from judgetape.judges.failures import FATAL_KINDS, Failure, Kind
from judgetape.judges.judge import Batches, ItemResult
from judgetape.judges.retry import with_retries
from judgetape.recording.brake import Group, Trials
from judgetape.recording.invalid import Useless
from judgetape.recording.session import Account, Session
from judgetape.recording.tickets import Ticket, saved_tickets
from judgetape.study.trace import Pending, Task, Trace, follow, in_waves

# Within both providers' limits: 50,000 requests and 200 MB at OpenAI, more at Anthropic.
MOST_ITEMS = 50_000
MOST_BYTES = 150_000_000
FIRST_POLL_SECONDS = 0.25
_LONGEST_POLL_SECONDS = 60
_TRIES_AN_ITEM = 3

_ByDigest = Mapping[tuple[str, str], Pending]
"""The calls that are missing, by their judge and their digest."""


class BatchRun:
    def __init__(
        self, session: Session, accounts: Mapping[str, Account], proven: Iterable[Group]
    ) -> None:
        self._session = session
        self._accounts = accounts
        self._folder = session.cassette.folder
        self._trials = Trials(proven)
        self._batch_option = "batch=True" if session.study.in_code else "--batch"
        self._asked: dict[str, Pending] = {}
        self._reserved: dict[str, float] = {}
        self._useless: list[tuple[Pending, Useless]] = []
        self._failures: Counter[str] = Counter()
        self._cause: JudgetapeError | None = None

    def collect_earlier(self, tasks: Sequence[Task]) -> bool:
        """Collect what an earlier run submitted, whether or not this run uses batches."""
        session = self._session
        if not (tickets := list(saved_tickets(self._folder))):
            return False
        appended = session.cassette.appended
        wave = [each for task in tasks for each in follow(task, session.cassette).pending]
        self._asked = {_custom_id(each): each for each in wave}
        by_digest = {(each.judge, digest_of(each.request)): each for each in wave}
        for ticket in tickets:
            path, keys = ticket.path(self._folder), {blank.key for blank in ticket.items.values()}
            account = self._collector_of(ticket, by_digest)
            if account is None:
                session.progress.say(
                    f"{path}: a batch of judge {ticket.judge!r} is not collected, "
                    "as it holds none of this run's calls."
                )
                continue
            lock = cassette_lock(self._folder, f"batch-{ticket.name}")
            if acquired_at_once(lock):
                try:
                    self._collect(account, ticket, by_digest)
                finally:
                    lock.release()
            elif any(task.key in keys for task in tasks):
                raise RecordingIncomplete(
                    f"{path}: another process is waiting for this batch, which holds some of "
                    "this run's calls. Let it end first."
                )
        # Those items failed as they were asked then. If they still do, this run will see it.
        self._cause = None
        self._end_wave()
        return session.cassette.appended > appended

    def _collector_of(self, ticket: Ticket, wanted: _ByDigest) -> Account | None:
        """The judge that needs the batch's replies, whatever it was called when it asked."""
        study, blanks = self._session.study, ticket.items.values()
        is_own = not {it.id for it in study.comparisons}.isdisjoint(it.comparison for it in blanks)
        # If we took another shard's batch, that shard would miss the replies and ask again.
        if study.selection and not is_own:
            return None
        for name in sorted(self._accounts, key=lambda name: name != ticket.judge):
            if any((name, blank.digest) in wanted for blank in blanks):
                return self._accounts[name]
        return self._accounts.get(ticket.judge) if is_own else None

    def run(self, tasks: Sequence[Task]) -> None:
        in_waves(tasks, self._session.cassette, self._run_wave)

    def _run_wave(self, traces: list[Trace]) -> list[Trace]:
        accounts, session = self._accounts, self._session
        wave = [each for trace in traces for each in trace.pending if each.judge in accounts]
        if self._failures:
            wave = [each for each in wave if self._failures[_custom_id(each)] < _TRIES_AN_ITEM]
        chosen: dict[str, dict[str, Pending]] = defaultdict(dict)
        admitted = wave if session.options.allow_invalid else self._trials.admitted(wave)
        stored = session.cassette.appended
        for pending in admitted:
            worst = accounts[pending.judge].at_worst(pending, batch=True)
            if not session.budget.try_reserve(worst):
                if not chosen:
                    raise session.budget.exhausted(worst)
                break
            custom_id = _custom_id(pending)
            self._reserved[custom_id] = worst
            chosen[pending.judge][custom_id] = self._asked[custom_id] = pending
        with ExitStack() as locks:
            tickets = [
                (account, self._submit(account, items, locks))
                for account in accounts.values()
                for items in _within_limits(chosen.get(account.name, {}))
            ]
            for account, ticket in tickets:
                self._collect(account, ticket, {})
        self._end_wave()
        # A trial that can get no reply at all would be followed by one for every few calls left.
        is_hopeless = session.cassette.appended == stored and session.last_failure
        return traces if chosen and not (is_hopeless and len(admitted) < len(wave)) else []

    def _end_wave(self) -> None:
        """Every reply of the wave is stored by now, so stopping loses none."""
        for pending, useless in self._useless:
            if cause := self._trials.failure(pending):
                self._session.trip(cause, useless)
                break
        self._asked, self._useless = {}, []
        if error := self._cause or self._session.tripped:
            raise error

    def _submit(self, account: Account, items: dict[str, Pending], locks: ExitStack) -> Ticket:
        name = os.urandom(8).hex()
        locks.enter_context(cassette_lock(self._folder, f"batch-{name}"))
        blanks = {key: each.recording(Response(0), Provenance()) for key, each in items.items()}
        ticket = Ticket(1, name, account.name, time.time(), now(), [], blanks)
        ticket.save(self._folder)
        requests = {key: each.request for key, each in items.items()}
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
        return ticket

    def _refused(self, account: Account, failure: Failure) -> JudgetapeError:
        if failure.kind in (*FATAL_KINDS, Kind.PASSING):
            return account.fatal(failure)
        shard = "study.shard(i, n)" if self._session.study.in_code else "--shard I/N"
        return RecordingIncomplete(
            f"{account.place}: a batch was refused: {failure}\n"
            f"If the account's queue is too small for it, record one {shard} after another, "
            f"or without {self._batch_option}."
        )

    def _collect(self, account: Account, ticket: Ticket, wanted: _ByDigest) -> None:
        api = _batches_of(account)
        unanswered = dict(ticket.items)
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
                for result in results:
                    self._take(account, ticket, batch_id, result, unanswered, wanted)
        except Failure as failure:
            remedy = "Keep that file, and the next run collects the batch."
            if failure.kind is Kind.MODEL:
                remedy = "Use the key that submitted it. If the batch is gone, delete that file."
            elif failure.status == 200:
                remedy += " If it never can, delete the file to ask its calls again."
            raise RecordingIncomplete(
                f"{ticket.path(self._folder)}: this batch cannot be collected: {failure}\n{remedy}"
            ) from None
        is_run = len(unanswered) < len(ticket.items)
        for custom_id, blank in unanswered.items():
            # Unless the whole batch was refused, its line may have been lost on the way.
            lost = Failure(Kind.PASSING, "the batch had no reply", maybe_billed=is_run)
            self._fail(account, custom_id, blank, lost)
        self._session.cassette.sync()
        ticket.path(self._folder).unlink(missing_ok=True)

    def _take(
        self,
        account: Account,
        ticket: Ticket,
        batch_id: str,
        result: ItemResult,
        unanswered: dict[str, Recording],
        wanted: _ByDigest,
    ) -> None:
        custom_id, answer = result
        blank = unanswered.pop(custom_id, None)
        if blank is None:
            if not custom_id and isinstance(answer, Failure):
                self._cause = self._cause or self._refused(account, answer)
        elif isinstance(answer, Failure):
            self._fail(account, custom_id, blank, answer)
        else:
            pending = self._asked.get(custom_id)
            if alike := pending or wanted.get((account.name, blank.digest)):
                answer = account.connection.reviewed(alike.call, answer)
            identity = (blank.key, blank.stage, blank.attempt, bytes(blank.request))
            # With the ticket's time, a batch that is collected twice gives the very same lines.
            recording = new_recording(*identity, *answer.stored(ticket.time, batch_id), blank.fed)
            cost, useless = self._session.keep(account, recording, pending, batch=True)
            self._settle(custom_id, cost)
            if pending:
                self._trials.note(pending, useless is None)
                self._useless += [(pending, useless)] if useless else []

    def _fail(self, account: Account, custom_id: str, blank: Recording, failure: Failure) -> None:
        self._settle(custom_id, None if failure.maybe_billed else 0)
        if failure.maybe_billed and (pending := self._asked.get(custom_id)):
            self._session.note_maybe_billed(account, pending, batch=True)
        self._failures[custom_id] += 1
        if failure.kind in FATAL_KINDS:
            self._cause = self._cause or account.fatal(failure)
        if self._failures[custom_id] == _TRIES_AN_ITEM:
            self._session.note_failed(account, blank.key, failure)

    def _settle(self, custom_id: str, cost: float | None) -> None:
        if custom_id in self._reserved:
            self._session.budget.settle(self._reserved.pop(custom_id), cost)


def _batches_of(account: Account) -> Batches:
    assert account.connection.batches
    return account.connection.batches


def _custom_id(pending: Pending) -> str:
    identity = (pending.task.key, pending.call.stage.name, pending.call.attempt)
    return digest_of(msgspec.json.encode(identity) + pending.request)[:40]


def _within_limits(items: dict[str, Pending]) -> Iterator[dict[str, Pending]]:
    batch: dict[str, Pending] = {}
    size = 0
    for custom_id, pending in items.items():
        if batch and (len(batch) == MOST_ITEMS or size + len(pending.request) > MOST_BYTES):
            yield batch
            batch, size = {}, 0
        batch[custom_id] = pending
        size += len(pending.request)
    if batch:
        yield batch
