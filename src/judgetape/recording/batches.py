"""Recording through batch APIs, in a small first wave and then one for each stage."""

import os
import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from functools import partial

from msgspec import Raw
from msgspec.structs import replace

from judgetape.cassettes.locks import acquired_at_once, cassette_lock
from judgetape.cassettes.recording import Provenance, Recording, Response, new_recording, now
from judgetape.core.errors import InputError, JudgetapeError, RecordingIncomplete
from judgetape.core.text import counted
from judgetape.judges.failures import FATAL_KINDS, Failure, Kind
from judgetape.judges.judge import Batches, ItemResult
from judgetape.judges.retry import with_retries
from judgetape.recording.brake import Group, Trials, group_of
from judgetape.recording.invalid import Useless
from judgetape.recording.session import Account, Session
from judgetape.recording.tickets import Ticket, saved_tickets
from judgetape.recording.wave import Wave
from judgetape.study.tape import Pending, Task

MOST_ITEMS = 50_000
"""OpenAI's limit. Anthropic's is higher."""
MOST_BYTES = 16_000_000
"""Far below the providers' limits, since a batch is held several times over while it is sent."""
FIRST_POLL_SECONDS = 0.25
_LONGEST_POLL_SECONDS = 60
_TRIES_AN_ITEM = 3


class BatchRun:
    def __init__(
        self, session: Session, accounts: Mapping[str, Account], proven: Iterable[Group]
    ) -> None:
        self._session = session
        self._accounts = accounts
        self._folder = session.cassette.folder
        self._trials = Trials(proven)
        self._batch_option = "batch=True" if session.study.in_code else "--batch"
        self._wave = Wave((), session.playback)
        self._reserved: dict[str, float] = {}
        self._useless: dict[Group, tuple[Pending, Useless]] = {}
        self._failures: Counter[str] = Counter()
        self._cause: JudgetapeError | None = None

    def collect_earlier(self, tasks: Sequence[Task]) -> bool:
        """Collect what an earlier run submitted, whether or not this run uses batches."""
        session = self._session
        if next(saved_tickets(self._folder), None) is None:
            return False
        appended = session.cassette.appended
        self._wave = Wave(tasks, session.playback)
        for ticket in saved_tickets(self._folder):
            path, keys = ticket.path(self._folder), {blank.key for blank in ticket.items.values()}
            account = self._collector_of(ticket)
            if account is None:
                session.progress.say(
                    f"{path}: a batch of judge {ticket.judge!r} is not collected, "
                    "as it holds none of this run's calls."
                )
                continue
            lock = cassette_lock(self._folder, f"batch-{ticket.name}")
            if acquired_at_once(lock):
                try:
                    self._collect(account, ticket)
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

    def _collector_of(self, ticket: Ticket) -> Account | None:
        """The judge that needs the batch's replies, whatever it was called when it asked."""
        study, blanks = self._session.study, ticket.items.values()
        is_own = not {it.id for it in study.comparisons}.isdisjoint(it.comparison for it in blanks)
        # If we took another shard's batch, that shard would miss the replies and ask again.
        if study.selection and not is_own:
            return None
        for name in sorted(self._accounts, key=lambda name: name != ticket.judge):
            if any((name, blank.digest) in self._wave.by_digest for blank in blanks):
                return self._accounts[name]
        return self._accounts.get(ticket.judge) if is_own else None

    def run(self, tasks: Sequence[Task]) -> None:
        while tasks:
            self._wave = Wave(tasks, self._session.playback)
            tasks = self._wave.unfinished if self._run_wave() else []

    def _run_wave(self) -> bool:
        """Whether another wave is worth a try."""
        accounts, session, wave = self._accounts, self._session, self._wave
        custom_ids = {id(outline): custom_id for custom_id, outline in wave.outlines.items()}
        due = [
            outline
            for custom_id, outline in wave.outlines.items()
            if outline.judge in accounts and self._failures[custom_id] < _TRIES_AN_ITEM
        ]
        chosen: dict[str, list[str]] = defaultdict(list)
        admitted = due if session.options.allow_invalid else self._trials.admitted(due)
        stored = session.cassette.appended
        for outline in admitted:
            custom_id = custom_ids[id(outline)]
            worst = accounts[outline.judge].at_worst(wave[custom_id], batch=True)
            if not session.budget.try_reserve(outline.judge, worst):
                if not chosen:
                    raise session.budget.exhausted(outline.judge, worst)
                break
            self._reserved[custom_id] = worst
            chosen[outline.judge].append(custom_id)
        with ExitStack() as locks:
            tickets = [
                (account, self._submit(account, items, locks))
                for account in accounts.values()
                for items in _within_limits(wave, chosen.get(account.name, ()))
            ]
            for account, ticket in tickets:
                self._collect(account, ticket)
        self._end_wave()
        # A trial that can get no reply at all would be followed by one for every few calls left.
        is_hopeless = session.cassette.appended == stored and session.last_failure
        return bool(chosen) and not (is_hopeless and len(admitted) < len(due))

    def _end_wave(self) -> None:
        """Every reply of the wave is stored by now, so stopping loses none."""
        for pending, useless in self._useless.values():
            if cause := self._trials.failure(pending):
                self._session.trip(cause, useless)
                break
        self._useless = {}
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
        # The wave can write the requests again.
        return replace(
            ticket, items={key: replace(it, request=Raw()) for key, it in blanks.items()}
        )

    def _refused(self, account: Account, failure: Failure) -> JudgetapeError:
        if failure.kind in (*FATAL_KINDS, Kind.PASSING):
            return account.fatal(failure)
        shard = "study.shard(i, n)" if self._session.study.in_code else "--shard I/N"
        return RecordingIncomplete(
            f"{account.place}: a batch was refused: {failure}\n"
            f"If the account's queue is too small for it, record one {shard} after another, "
            f"or without {self._batch_option}."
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
    ) -> None:
        custom_id, answer = result
        blank = unanswered.pop(custom_id, None)
        if blank is None:
            if not custom_id and isinstance(answer, Failure):
                self._cause = self._cause or self._refused(account, answer)
        elif isinstance(answer, Failure):
            self._fail(account, custom_id, blank, answer)
        else:
            wave = self._wave
            pending = wave.get(custom_id)
            if alike := pending or wave.get(wave.by_digest.get((account.name, blank.digest), "")):
                answer = account.connection.reviewed(alike.call, answer)
            request = pending.request if pending else bytes(blank.request)
            identity = (blank.key, blank.stage, blank.attempt, request)
            # With the ticket's time, a batch that is collected twice gives the very same lines.
            stored = answer.stored(ticket.time, batch_id)
            recording = new_recording(*identity, *stored, blank.fed, blank.marks)
            cost, markup, useless = self._session.keep(account, recording, pending, None)
            self._settle(account, custom_id, cost, markup)
            if pending:
                self._trials.note(pending, useless is None)
                if useless:
                    self._useless.setdefault(group_of(pending), (pending, useless))

    def _fail(self, account: Account, custom_id: str, blank: Recording, failure: Failure) -> None:
        self._settle(account, custom_id, None if failure.maybe_billed else 0)
        if failure.maybe_billed and (pending := self._wave.get(custom_id)):
            self._session.note_maybe_billed(account, pending, batch=True)
        self._failures[custom_id] += 1
        if failure.kind in FATAL_KINDS:
            self._cause = self._cause or account.fatal(failure)
        if self._failures[custom_id] == _TRIES_AN_ITEM:
            self._session.note_failed(account, blank.key, failure)

    def _settle(
        self, account: Account, custom_id: str, cost: float | None, markup: float = 1
    ) -> None:
        if custom_id in self._reserved:
            self._session.budget.settle(account.name, self._reserved.pop(custom_id), cost, markup)


def _batches_of(account: Account) -> Batches:
    assert account.connection.batches
    return account.connection.batches


def _within_limits(wave: Wave, custom_ids: Iterable[str]) -> Iterator[dict[str, Pending]]:
    batch: dict[str, Pending] = {}
    size = 0
    for custom_id in custom_ids:
        pending = wave[custom_id]
        if batch and (len(batch) == MOST_ITEMS or size + len(pending.request) > MOST_BYTES):
            yield batch
            batch, size = {}, 0
        batch[custom_id] = pending
        size += len(pending.request)
    if batch:
        yield batch
