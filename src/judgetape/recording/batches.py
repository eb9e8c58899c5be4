"""Recording through batch APIs, in one wave for each stage.

A ticket is saved before a batch is submitted and again once it has an id. Whenever a run ends,
the next one finds the ticket and collects the batch, so that none is bought twice.
"""

import os
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import msgspec
from msgspec import Struct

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
from judgetape.core.files import reading, replacing
from judgetape.core.text import counted
from judgetape.judges.failures import FATAL_KINDS, Failure, Kind
from judgetape.judges.hosted.batches import MOST_BYTES, MOST_ITEMS, ItemResult, batches_of
from judgetape.judges.hosted.client import rejection
from judgetape.judges.prices import BATCH_DISCOUNT
from judgetape.judges.retry import with_retries
from judgetape.recording.session import Account, Session
from judgetape.study.misses import rename_command
from judgetape.study.trace import Pending, Task, follow

TICKET_FOLDER = "batches"
FIRST_POLL_SECONDS = 0.25
_LONGEST_POLL_SECONDS = 60
_TRIES_AN_ITEM = 3


class Ticket(Struct):
    format: int
    name: str
    judge: str
    submitted: float
    time: str
    batch_ids: list[str]
    """Empty until the provider has answered. Several if its answer was lost and they look alike."""
    items: dict[str, Recording]
    """By custom id: each call's recording, still without its reply."""


class BatchRun:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._folder = session.cassette.folder / TICKET_FOLDER
        self._reserved: dict[str, float] = {}
        self._failures: Counter[str] = Counter()
        self._cause: JudgetapeError | None = None

    def collect_earlier(self, tasks: Sequence[Task]) -> None:
        """Collect what an earlier run submitted, whether or not this run uses batches."""
        session = self._session
        accounts = {judge.name: account for judge, account in session.accounts.items()}
        own_ids = {comparison.id for comparison in session.study.comparisons}
        for ticket in self._saved_tickets():
            path, keys = self._path(ticket), {blank.key for blank in ticket.items.values()}
            self._refuse_if_renamed(ticket, tasks)
            # If we took another shard's batch, that shard would miss the replies and ask again.
            if ticket.judge not in accounts or own_ids.isdisjoint(key.comparison for key in keys):
                session.progress.say(
                    f"{path}: a batch of judge {ticket.judge!r} is not collected, "
                    "as it holds none of this run's calls."
                )
                continue
            lock = cassette_lock(session.cassette.folder, f"batch-{ticket.name}")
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
        if not {judge.name for judge in study.judges}.isdisjoint(owners.values()):
            return
        for task in tasks:
            for pending in follow(task, self._session.cassette).pending:
                if old := owners.get(digest_of(pending.request)):
                    raise InputError(
                        f"{self._path(ticket)}: a batch that is paid for holds these calls under "
                        f"the name {old!r}. Collect it with that judge's study, or rename it:\n"
                        f"  {rename_command(study, 'judge', old, task.key.judge)}"
                    )

    def _saved_tickets(self) -> Iterator[Ticket]:
        for path in sorted(self._folder.glob("*.json")):
            try:
                yield read_ticket(path)
            except InputError:
                # Unless another process has just collected it.
                if path.exists():
                    raise

    def run(self, tasks: Sequence[Task]) -> None:
        while tasks:
            traces = [follow(task, self._session.cassette) for task in tasks]
            tasks = [trace.task for trace in traces if trace.pending]
            wave = [each for trace in traces for each in trace.pending]
            if not self._run_wave(wave):
                return

    def _run_wave(self, wave: list[Pending]) -> bool:
        chosen: dict[str, dict[str, Pending]] = defaultdict(dict)
        accounts = self._session.accounts
        unaffordable = None
        for pending in wave:
            custom_id = _custom_id(pending)
            if self._failures[custom_id] >= _TRIES_AN_ITEM:
                continue
            worst = accounts[pending.task.judge].at_worst(pending.request) * BATCH_DISCOUNT
            if not self._session.budget.try_reserve(worst):
                unaffordable = worst
                break
            self._reserved[custom_id] = worst
            chosen[pending.task.judge.name][custom_id] = pending
        if not chosen and unaffordable is not None:
            raise self._session.budget.exhausted(unaffordable)
        early = [account for account in accounts.values() if not account.counts.done]
        with ExitStack() as locks:
            tickets = [
                (account, self._submit(account, items, locks))
                for account in accounts.values()
                for items in _within_limits(chosen.get(account.judge.name, {}))
            ]
            for account, ticket in tickets:
                self._collect(account, ticket)
        if self._cause:
            raise self._cause
        for account in early:
            self._session.check_truncation(account, is_early=True)
        return bool(chosen)

    def _submit(self, account: Account, items: dict[str, Pending], locks: ExitStack) -> Ticket:
        name = os.urandom(8).hex()
        locks.enter_context(cassette_lock(self._session.cassette.folder, f"batch-{name}"))
        blanks = {key: each.recording(Response(0), Provenance()) for key, each in items.items()}
        ticket = Ticket(1, name, account.judge.name, time.time(), now(), [], blanks)
        self._save(ticket)
        bodies = {key: blank.request_value()["body"] for key, blank in blanks.items()}
        try:
            # Never retried: the providers would take a second submission as a second batch.
            ticket.batch_ids = [batches_of(account.client).submit(name, bodies)]
        except Failure as failure:
            if not failure.maybe_billed and (failure.status or 0) < 500:
                self._path(ticket).unlink()
            if failure.kind is Kind.MODEL and failure.status != 400:
                raise InputError(
                    f"{self._session.study.place_of(account.judge)}: {account.judge.base_url} "
                    f"has no batch API ({failure}).\nRecord without --batch."
                ) from None
            raise self._refused(account, failure) from None
        self._save(ticket)
        return ticket

    def _refused(self, account: Account, failure: Failure) -> JudgetapeError:
        if failure.kind in (*FATAL_KINDS, Kind.PASSING):
            return self._session.fatal(account, failure)
        return RecordingIncomplete(
            f"{self._session.study.place_of(account.judge)}: a batch was refused: {failure}\n"
            "If the account's queue is too small for it, record one --shard I/N after another, "
            "or without --batch."
        )

    def _collect(self, account: Account, ticket: Ticket) -> None:
        api, never = batches_of(account.client), threading.Event()
        unanswered = dict(ticket.items)
        try:
            if not ticket.batch_ids:
                find = partial(api.find, ticket.name, len(ticket.items), ticket.submitted)
                ticket.batch_ids = with_retries(find, never)
            for batch_id in ticket.batch_ids:
                self._session.progress.say(
                    f"{ticket.judge}: waiting for batch {batch_id} of "
                    f"{counted(len(ticket.items), 'call')}. Stopping now loses nothing."
                )
                pause = FIRST_POLL_SECONDS
                while (results := with_retries(partial(api.results, batch_id), never)) is None:
                    time.sleep(pause)
                    pause = min(pause * 1.5, _LONGEST_POLL_SECONDS)
                for result in results:
                    self._take(account, ticket, batch_id, result, unanswered)
        except Failure as failure:
            remedy = "Keep that file, and the next run collects the batch."
            if failure.kind is Kind.MODEL:
                remedy = "Use the key that submitted it. If the batch is gone, delete that file."
            raise RecordingIncomplete(
                f"{self._path(ticket)}: this batch cannot be collected: {failure}\n{remedy}"
            ) from None
        for custom_id, blank in unanswered.items():
            self._fail(account, custom_id, blank, Failure(Kind.PASSING, "the batch had no reply"))
        self._session.cassette.sync()
        self._path(ticket).unlink(missing_ok=True)

    def _take(
        self,
        account: Account,
        ticket: Ticket,
        batch_id: str,
        result: ItemResult,
        unanswered: dict[str, Recording],
    ) -> None:
        custom_id, body, request_id = result
        blank = unanswered.pop(custom_id, None)
        if blank is None:
            if not custom_id and isinstance(body, Failure):
                self._cause = self._cause or self._refused(account, body)
            return
        # With the ticket's time, a batch that is collected twice gives the very same lines.
        provenance = Provenance(ticket.time, "", request_id, account.judge.url, batch_id)
        try:
            if isinstance(body, Failure):
                response = rejection(body)
            else:
                response = account.client.accepted(body, provenance)
        except Failure as failure:
            self._fail(account, custom_id, blank, failure)
            return
        identity = (blank.key, blank.stage, blank.attempt, bytes(blank.request))
        recording = new_recording(*identity, response, provenance, blank.fed)
        self._settle(custom_id, self._session.keep(account, recording, batch=True))

    def _fail(self, account: Account, custom_id: str, blank: Recording, failure: Failure) -> None:
        self._settle(custom_id, None if failure.maybe_billed else 0)
        self._failures[custom_id] += 1
        if failure.kind in FATAL_KINDS:
            self._cause = self._cause or self._session.fatal(account, failure)
        if self._failures[custom_id] == _TRIES_AN_ITEM:
            self._session.note_failed(account, blank.key, failure)

    def _settle(self, custom_id: str, cost: float | None) -> None:
        if custom_id in self._reserved:
            self._session.budget.settle(self._reserved.pop(custom_id), cost)

    def _path(self, ticket: Ticket) -> Path:
        return self._folder / f"{ticket.name}.json"

    def _save(self, ticket: Ticket) -> None:
        with replacing(self._path(ticket)) as stream:
            stream.write(msgspec.json.encode(ticket))


def read_ticket(path: Path) -> Ticket:
    with reading(path):
        try:
            ticket = msgspec.json.decode(path.read_bytes(), type=Ticket)
        except msgspec.MsgspecError as error:
            raise InputError(
                f"{path}: this batch ticket is damaged: {error}.\n"
                "Restore it, or delete it to ask its calls again."
            ) from None
    ticket.name = path.stem
    return ticket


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
