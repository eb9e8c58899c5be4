"""What the ways of recording share in one run: the cassette, the cap, the brake and the counts."""

import threading
from dataclasses import dataclass, field
from typing import NamedTuple

from msgspec.structs import replace

from judgetape.cassettes.recording import Recording
from judgetape.cassettes.store import Cassette
from judgetape.core.errors import JudgetapeError
from judgetape.judges.failures import Failure
from judgetape.judges.judge import Connection, Judge
from judgetape.judges.prices import Price
from judgetape.judges.wire.api import Reply
from judgetape.protocols.call import read_reply
from judgetape.recording.brake import Brake
from judgetape.recording.budget import Budget
from judgetape.recording.invalid import NoVerdicts, Useless, stopped
from judgetape.recording.options import RecordOptions
from judgetape.recording.progress import CallCounts, Progress
from judgetape.study.definition import StudyDefinition
from judgetape.study.playback import Playback
from judgetape.study.tape import Pending

_NOTABLE_MARKUP = 1.02


@dataclass
class Account:
    """A judge's connection, price and calls in this run."""

    name: str
    place: str
    judge: Judge
    connection: Connection
    price: Price | None
    counts: CallCounts
    is_marked_up: bool = False

    def at_worst(self, pending: Pending, batch: bool = False) -> float:
        if self.price is None:
            return 0
        limit = self.judge.token_limit_in(pending.call.stage)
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


class Kept(NamedTuple):
    cost: float | None
    """None if that is unknown."""
    markup: float
    useless: Useless | None
    """None unless the reply counts towards the brake."""


@dataclass
class Session:
    study: StudyDefinition
    cassette: Cassette
    options: RecordOptions
    progress: Progress
    budget: Budget
    playback: Playback
    brake: Brake = field(default_factory=lambda: Brake([]))
    troubled: set[tuple[str, str]] = field(default_factory=set)
    """The data set and id of each comparison that may have a judgment with no verdict."""
    cut_prompt: Useless | None = None
    tripped: NoVerdicts | None = None
    last_failure: str = ""
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def keep(
        self, account: Account, recording: Recording, pending: Pending | None, sent: float | None
    ) -> Kept:
        """Store a paid reply, and only then read it. `pending` is None if the study has changed."""
        self.cassette.append(recording)
        if sent is not None:
            self.cassette.sync()
        reply = account.judge.reply_in(recording.response)
        cost, markup = account.cost_of(reply, sent)
        outcome = read_reply(pending.call, reply.outcome, reply.text).outcome if pending else None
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
            if outcome != "ok":
                self.troubled.add((recording.dataset, recording.comparison))
            if pending is None or outcome is None:
                return Kept(cost, markup, None)
            useless = None
            if not self.options.accepts(outcome):
                body = recording.response.body
                useless = Useless(account.name, pending.key, pending.call, outcome, reply, body)
                if outcome == "rejected" and reply.input_tokens:
                    self.cut_prompt = useless
            if (cause := self.brake.note(pending, useless is None)) and useless:
                self.trip(cause, useless)
        return Kept(cost, markup, useless)

    def trip(self, cause: str, example: Useless) -> None:
        cause = f"{cause}, which is money for no verdict"
        self.tripped = self.tripped or stopped(self.study, self.options, cause, example)

    def note_maybe_billed(self, account: Account, pending: Pending, batch: bool = False) -> None:
        counts = account.counts
        with self._lock:
            counts.maybe_billed += 1
            counts.maybe_spent += account.at_worst(pending, batch)
            limit = account.judge.token_limit_in(pending.call.stage)
            counts.is_cost_known &= limit is not None and account.price is not None

    def note_failed(self, account: Account, call: object, failure: Failure) -> None:
        account.counts.failed += 1
        self.last_failure = f"{call}: {failure}"
