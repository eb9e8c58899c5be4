"""What the ways of recording share within one run: the cassette, the cap and the accounts."""

import threading
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from judgetape.cassettes.recording import Recording
from judgetape.cassettes.store import Cassette
from judgetape.core.errors import JudgetapeError, RecordingIncomplete
from judgetape.judges.failures import Failure
from judgetape.judges.judge import Judge, RemoteJudge
from judgetape.judges.prices import BATCH_DISCOUNT, Price
from judgetape.recording.budget import Budget
from judgetape.recording.progress import CallCounts, Progress
from judgetape.study.definition import StudyDefinition

if TYPE_CHECKING:
    from judgetape.judges.hosted.client import Client

# A run stops when at least this many, and this share, of a judge's first replies are truncated.
_EARLY_REPLIES = 200
_MANY_TRUNCATED = 10
_TRUNCATED_SHARE = 0.25


@dataclass
class Account:
    """A remote judge's connection, price and counts."""

    judge: RemoteJudge
    client: "Client"
    price: Price | None
    counts: CallCounts

    def at_worst(self, request: bytes) -> float:
        return self.price.at_worst(request) if self.price else 0


@dataclass
class Session:
    study: StudyDefinition
    cassette: Cassette
    budget: Budget
    progress: Progress
    allow_truncated: bool
    accounts: dict[Judge, Account] = field(default_factory=dict)
    last_failure: str = ""
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def keep(self, account: Account, recording: Recording, batch: bool = False) -> float | None:
        """Store a paid reply. Return its cost, or None if that is unknown."""
        self.cassette.append(recording)
        if not batch:
            self.cassette.sync()
        reply = account.judge.read(recording.response)
        cost = account.price.of_reply(reply) if account.price else None
        cost = cost * BATCH_DISCOUNT if cost and batch else cost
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
            limit = account.judge.settings.token_limit
            now = f"from {limit:,}" if limit else "or the server's context size"
            raise RecordingIncomplete(
                f"{self.study.place_of(account.judge)}: {counts.truncated:,} of the first "
                f"{counts.done:,} replies were truncated, which is money for no verdict.\n"
                f"Raise max_tokens {now}, or go on as it is with --allow-truncated."
            )

    def fatal(self, account: Account, failure: Failure) -> JudgetapeError:
        from judgetape.judges.hosted.preflight import fatal_error

        return fatal_error(failure, account.judge, self.study.place_of(account.judge))
