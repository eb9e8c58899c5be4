"""What a run's scheduler and executors share: the cassette, the cap, the brake and the counts."""

import threading
import time
from collections.abc import Iterable
from dataclasses import dataclass, field

from msgspec.structs import replace

from judgetape.cassettes.file import Entry
from judgetape.cassettes.recording import Recording
from judgetape.cassettes.store import Cassette
from judgetape.core.errors import InputError, JudgetapeError
from judgetape.judges.failures import Failure
from judgetape.judges.judge import Connection, Judge
from judgetape.judges.prices import Price
from judgetape.judges.wire.api import Reply
from judgetape.recording.brake import Brake
from judgetape.recording.budget import Budget
from judgetape.recording.invalid import Useless, stopped
from judgetape.recording.options import RecordOptions
from judgetape.recording.progress import CallCounts, Progress
from judgetape.study.definition import StudyDefinition
from judgetape.study.playback import Playback
from judgetape.study.tape import Pending, Played
from judgetape.study.walk import Trace

# A quicker reply is cheaper to get again after a power cut than to force onto the disk alone.
_SECONDS_WORTH_A_SYNC = 0.01
_NOTABLE_MARKUP = 1.02


def uncappable(place: str) -> InputError:
    return InputError(
        f"{place}: a reply may be of any length, so a cap on cost cannot hold.\nSet max_tokens."
    )


@dataclass
class Account:
    """A judge's connection, price and calls in this run."""

    name: str
    place: str
    judge: Judge
    connection: Connection
    price: Price | None
    counts: CallCounts
    is_capped: bool = False
    is_marked_up: bool = False

    def at_worst(self, pending: Pending, batch: bool = False) -> float:
        if self.price is None:
            return 0
        limit = self.judge.token_limit_in(pending.call.stage)
        if limit is None and self.is_capped:
            # The plan cannot see the later stages of a protocol in Python.
            raise uncappable(self.place)
        worst = self.price.at_worst(pending.request, limit or 0)
        return worst * self.price.batch_share if batch else worst

    def cost_of(self, reply: Reply, sent: float | None) -> tuple[float | None, float]:
        """The cost, and how many times the foreseen cost that is. A batch's reply has no `sent`."""
        if self.price is None:
            return reply.cost, 1
        share = self.price.batch_share if sent is None else 1
        # A batch has its own discount, whatever it calls its tier.
        cost = self.price.of_reply(replace(reply, tier="") if sent is None else reply, sent)
        if cost is None:
            return None, 1
        cost *= share if reply.cost is None else 1
        foreseen = (self.price.foreseen(reply) or 0) * share
        return cost, cost / foreseen if foreseen else 1

    def fatal(self, failure: Failure) -> JudgetapeError:
        return self.connection.explain(failure, self.place)


@dataclass
class Session:
    study: StudyDefinition
    cassette: Cassette
    options: RecordOptions
    progress: Progress
    budget: Budget
    playback: Playback
    accounts: dict[str, Account] = field(default_factory=dict)
    brake: Brake = field(default_factory=Brake)
    troubled: set[tuple[str, str]] = field(default_factory=set)
    """The data set and id of each comparison that has a judgment with no verdict."""
    cut_prompt: Useless | None = None
    copied: int = 0
    """The number of stored replies that were copied to new names."""
    last_failure: str = ""
    stopping: threading.Event = field(default_factory=threading.Event)
    """Once it is set, no call is started."""
    _cause: Exception | None = None
    _unsynced_seconds: float = 0
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def stop(self, cause: Exception) -> None:
        """End the run, once the replies that are already paid for are stored."""
        self._cause = self._cause or cause
        self.stopping.set()

    def raise_if_stopped(self) -> None:
        if self._cause:
            raise self._cause

    def keep(
        self, account: Account, recording: Recording, sent: float | None
    ) -> tuple[Entry, float | None, float]:
        """Store a paid reply, and only then price it, as `Account.cost_of` does."""
        entry = self.cassette.append(recording)
        if sent is not None:
            self._unsynced_seconds += abs(time.time() - sent)
            if self._unsynced_seconds >= _SECONDS_WORTH_A_SYNC:
                self._unsynced_seconds = 0
                self.cassette.sync()
        reply = account.judge.reply_in(recording.response)
        cost, markup = account.cost_of(reply, sent)
        with self._lock:
            account.counts.done += 1
            account.counts.spent += cost or 0
            account.counts.is_cost_known &= cost is not None
            if markup > _NOTABLE_MARKUP and not account.is_marked_up:
                account.is_marked_up = True
                why = "by its own account" if reply.cost else f"at the tier {reply.tier!r}"
                self.progress.say(
                    f"{account.name}: the server charges {markup:.2f} times the price that the "
                    f"plan assumed, {why}. That is what is counted."
                )
        return entry, cost, markup

    def note_reply(self, pending: Pending, played: Played) -> None:
        """Show the brake what a reply was worth. A simulated one is free, and never stops a run."""
        if self.accounts[pending.judge].judge.simulated:
            return
        is_useful = self.options.accepts(played.reading.outcome)
        if not is_useful and played.reading.outcome == "rejected" and played.reply.input_tokens:
            self.cut_prompt = Useless(pending.key, played)
        if cause := self.brake.note_reply(pending, is_useful):
            cause = f"{cause}, which is money for no verdict"
            self.stop(stopped(self.study, self.options, cause, Useless(pending.key, played)))

    def note_endings(self, traces: Iterable[Trace]) -> None:
        for trace in traces:
            if trace.ending and trace.ending.outcome != "ok":
                self.troubled.add(trace.task.key.full_id)

    def note_maybe_billed(self, account: Account, pending: Pending, worst: float) -> None:
        counts, limit = account.counts, account.judge.token_limit_in(pending.call.stage)
        with self._lock:
            counts.maybe_billed += 1
            counts.maybe_spent += worst
            counts.is_cost_known &= limit is not None and account.price is not None

    def note_failed(self, account: Account, call: object, failure: Failure) -> None:
        with self._lock:
            account.counts.failed += 1
            self.last_failure = f"{call}: {failure}"
