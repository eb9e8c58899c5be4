"""What the ways of recording share within one run: the cassette, the cap and the counts."""

import threading
from dataclasses import dataclass, field

from judgetape.cassettes.recording import Recording
from judgetape.cassettes.store import Cassette
from judgetape.core.errors import JudgetapeError, RecordingIncomplete
from judgetape.judges.failures import Failure
from judgetape.judges.judge import Connection, Judge
from judgetape.judges.prices import Price
from judgetape.judges.wire.api import Reply
from judgetape.recording.budget import Budget
from judgetape.recording.progress import CallCounts, Progress
from judgetape.study.definition import StudyDefinition

# A run stops when at least this many, and this share, of a judge's first replies are truncated.
_EARLY_REPLIES = 200
_MANY_TRUNCATED = 10
_TRUNCATED_SHARE = 0.25


@dataclass
class Account:
    """A judge's connection, price and calls in this run."""

    name: str
    place: str
    judge: Judge
    connection: Connection
    price: Price | None
    counts: CallCounts

    def at_worst(self, request: bytes, batch: bool = False) -> float:
        if self.price is None:
            return 0
        worst = self.price.at_worst(request, self.judge.token_limit or 0)
        return worst * self.price.batch_share if batch else worst

    def cost_of(self, reply: Reply, batch: bool) -> float | None:
        if self.price is None or (cost := self.price.of_reply(reply)) is None:
            return None
        return cost * self.price.batch_share if batch else cost

    def fatal(self, failure: Failure) -> JudgetapeError:
        return self.connection.explain(failure, self.place)


@dataclass
class Session:
    study: StudyDefinition
    cassette: Cassette
    budget: Budget
    progress: Progress
    allow_truncated: bool
    last_failure: str = ""
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def keep(self, account: Account, recording: Recording, batch: bool = False) -> float | None:
        """Store a paid reply. Return its cost, or None if that is unknown."""
        self.cassette.append(recording)
        if not batch:
            self.cassette.sync()
        reply = account.judge.reply_in(recording.response)
        cost = account.cost_of(reply, batch)
        counts = account.counts
        with self._lock:
            counts.done += 1
            counts.truncated += reply.outcome == "truncated"
            counts.spent += cost or 0
            counts.is_cost_known &= cost is not None
        return cost

    def note_failed(self, account: Account, call: object, failure: Failure) -> None:
        account.counts.failed += 1
        self.last_failure = f"{call}: {failure}"

    def check_truncation(self, account: Account, is_early: bool | None = None) -> None:
        counts = account.counts
        is_early = counts.done <= _EARLY_REPLIES if is_early is None else is_early
        many = max(_MANY_TRUNCATED, _TRUNCATED_SHARE * counts.done)
        if is_early and counts.truncated >= many and not self.allow_truncated:
            limit = account.judge.token_limit
            now = f"from {limit:,}" if limit else "or the server's context size"
            raise RecordingIncomplete(
                f"{account.place}: {counts.truncated:,} of the first "
                f"{counts.done:,} replies were truncated, which is money for no verdict.\n"
                f"Raise max_tokens {now}, or go on as it is with --allow-truncated."
            )
