"""Recording through batch APIs, in one wave for each stage."""

import os
import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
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
from judgetape.recording.session import Account, Session
from judgetape.recording.tickets import Ticket, saved_tickets
from judgetape.study.misses import rename_command
from judgetape.study.trace import Pending, Task, Trace, follow, in_waves

# Within both providers' limits: 50,000 requests and 200 MB at OpenAI, more at Anthropic.
MOST_ITEMS = 50_000
MOST_BYTES = 150_000_000
FIRST_POLL_SECONDS = 0.25
_LONGEST_POLL_SECONDS = 60
_TRIES_AN_ITEM = 3


class BatchRun:
    def __init__(self, session: Session, accounts: Mapping[str, Account]) -> None:
        self._session = session
        self._accounts = accounts
        self._folder = session.cassette.folder
        self._reserved: dict[str, float] = {}
        self._failures: Counter[str] = Counter()
        self._cause: JudgetapeError | None = None

    def collect_earlier(self, tasks: Sequence[Task]) -> None:
        """Collect what an earlier run submitted, whether or not this run uses batches."""
        session, accounts = self._session, self._accounts
        own_ids = {comparison.id for comparison in session.study.comparisons}
        for ticket in saved_tickets(self._folder):
            path, keys = ticket.path(self._folder), {blank.key for blank in ticket.items.values()}
            self._refuse_if_renamed(ticket, tasks)
            # If we took another shard's batch, that shard would miss the replies and ask again.
            if ticket.judge not in accounts or own_ids.isdisjoint(key.comparison for key in keys):
                session.progress.say(
                    f"{path}: a batch of judge {ticket.judge!r} is not collected, "
                    "as it holds none of this run's calls."
                )
                continue
            lock = cassette_lock(self._folder, f"batch-{ticket.name}")
            if acquired_at_once(lock):
                try:
                    self._collect(accounts[ticket.judge], ticket)
                finally:
                    lock.release()
            elif any(task.key in keys for task in tasks):
                raise RecordingIncomplete(
                    f"{path}: another process is waiting for this batch, which holds some of "
                    "this run's calls. Let it end first."
                )
        # Those items failed as they were asked then. If they still do, this run will see it.
        self._cause = None

    def _refuse_if_renamed(self, ticket: Ticket, tasks: Sequence[Task]) -> None:
        study = self._session.study
        owners = {blank.digest: blank.key.judge for blank in ticket.items.values()}
        if not set(study.judges).isdisjoint(owners.values()):
            return
        for task in tasks:
            for pending in follow(task, self._session.cassette).pending:
                if old := owners.get(digest_of(pending.request)):
                    raise InputError(
                        f"{ticket.path(self._folder)}: a batch that is paid for holds these calls "
                        f"under the name {old!r}. Collect it with that judge's study, or rename "
                        "it:\n"
                        f"  {rename_command(study, 'judge', old, task.key.judge)}"
                    )

    def run(self, tasks: Sequence[Task]) -> None:
        in_waves(tasks, self._session.cassette, self._run_wave)

    def _run_wave(self, traces: list[Trace]) -> list[Trace]:
        chosen: dict[str, dict[str, Pending]] = defaultdict(dict)
        accounts = self._accounts
        unaffordable = None
        for pending in (each for trace in traces for each in trace.pending):
            custom_id = _custom_id(pending)
            if pending.judge not in accounts or self._failures[custom_id] >= _TRIES_AN_ITEM:
                continue
            worst = accounts[pending.judge].at_worst(pending.request, batch=True)
            if not self._session.budget.try_reserve(worst):
                unaffordable = worst
                break
            self._reserved[custom_id] = worst
            chosen[pending.judge][custom_id] = pending
        if not chosen and unaffordable is not None:
            raise self._session.budget.exhausted(unaffordable)
        early = [account for account in accounts.values() if not account.counts.done]
        with ExitStack() as locks:
            tickets = [
                (account, self._submit(account, items, locks))
                for account in accounts.values()
                for items in _within_limits(chosen.get(account.name, {}))
            ]
            for account, ticket in tickets:
                self._collect(account, ticket)
        if self._cause:
            raise self._cause
        for account in early:
            self._session.check_truncation(account, is_early=True)
        return traces if chosen else []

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
                    "Record without --batch."
                ) from None
            raise self._refused(account, failure) from None
        ticket.save(self._folder)
        return ticket

    def _refused(self, account: Account, failure: Failure) -> JudgetapeError:
        if failure.kind in (*FATAL_KINDS, Kind.PASSING):
            return account.fatal(failure)
        return RecordingIncomplete(
            f"{account.place}: a batch was refused: {failure}\n"
            "If the account's queue is too small for it, record one --shard I/N after another, "
            "or without --batch."
        )

    def _collect(self, account: Account, ticket: Ticket) -> None:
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
                    self._take(account, ticket, batch_id, result, unanswered)
        except Failure as failure:
            remedy = "Keep that file, and the next run collects the batch."
            if failure.kind is Kind.MODEL:
                remedy = "Use the key that submitted it. If the batch is gone, delete that file."
            raise RecordingIncomplete(
                f"{ticket.path(self._folder)}: this batch cannot be collected: {failure}\n{remedy}"
            ) from None
        for custom_id, blank in unanswered.items():
            self._fail(account, custom_id, blank, Failure(Kind.PASSING, "the batch had no reply"))
        self._session.cassette.sync()
        ticket.path(self._folder).unlink(missing_ok=True)

    def _take(
        self,
        account: Account,
        ticket: Ticket,
        batch_id: str,
        result: ItemResult,
        unanswered: dict[str, Recording],
    ) -> None:
        custom_id, answer = result
        blank = unanswered.pop(custom_id, None)
        if blank is None:
            if not custom_id and isinstance(answer, Failure):
                self._cause = self._cause or self._refused(account, answer)
        elif isinstance(answer, Failure):
            self._fail(account, custom_id, blank, answer)
        else:
            identity = (blank.key, blank.stage, blank.attempt, bytes(blank.request))
            # With the ticket's time, a batch that is collected twice gives the very same lines.
            recording = new_recording(*identity, *answer.stored(ticket.time, batch_id), blank.fed)
            self._settle(custom_id, self._session.keep(account, recording, batch=True))

    def _fail(self, account: Account, custom_id: str, blank: Recording, failure: Failure) -> None:
        self._settle(custom_id, None if failure.maybe_billed else 0)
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
