"""The tape answers one question: what is the reading of this call?

It holds one judgment's stored replies, and settles which of them a call gets. Attempts, rounds of
retries and rival replies are all dealt with here, so a protocol knows nothing of them. Where the
tape has no reply, it notes the call as pending.
"""

import typing
from collections.abc import Hashable, Mapping, Sequence
from operator import attrgetter

from msgspec import Struct, structs

from judgetape.cassettes.file import Entry, damaged
from judgetape.cassettes.recording import (
    Provenance,
    Recording,
    Response,
    digest_of,
    new_recording,
)
from judgetape.core.comparison import Comparison
from judgetape.core.judgment import JudgmentKey
from judgetape.core.verdict import Order
from judgetape.judges.judge import JudgeCall
from judgetape.judges.wire.api import NotAReply, Reply
from judgetape.protocols.call import Call, Reading, read_reply, render_call
from judgetape.protocols.labelling import LABEL_STAGE
from judgetape.protocols.protocol import Protocol, Stage
from judgetape.study.cells import check_answerers
from judgetape.study.definition import StudyDefinition
from judgetape.study.marks import Marks


class Stored(typing.Protocol):
    """A cassette as a study plays it. `Playback` is the one that every command uses."""

    marks: Marks
    again: frozenset[str]
    """The ids of useless replies after which `--retry-invalid` asks their stage again."""

    def entries_of(self, key: JudgmentKey) -> Sequence[Entry]: ...

    def entries_with(self, digest: str) -> Sequence[Entry]: ...


class Task(Struct, frozen=True, gc=False):
    """A judgment to be made."""

    key: JudgmentKey
    protocol: Protocol
    comparison: Comparison
    study: StudyDefinition

    @property
    def order(self) -> Order:
        return self.key.order  # type: ignore[return-value]

    def judge_of(self, stage: Stage) -> str:
        """Who answers a stage's calls. They are filed under `key` whoever that is."""
        return stage.judge or self.key.judge


class Played(Struct, frozen=True, gc=False):
    """A call that the cassette holds, with what its reply means."""

    judge: str
    call: Call
    entry: Entry
    reply: Reply
    reading: Reading
    request_size: int

    @property
    def is_label(self) -> bool:
        return self.call.stage.name == LABEL_STAGE


class Pending(JudgeCall, frozen=True, gc=False):
    """A call that the cassette lacks, and that can be made now."""

    judge: str
    task: Task
    digest: str
    fed: dict[str, str]
    marks: dict[str, str]

    @property
    def is_label(self) -> bool:
        return self.call.stage.name == LABEL_STAGE

    @property
    def identity(self) -> tuple[object, ...]:
        """Equal for the pending calls that one reply answers."""
        if self.task.study.roster[self.judge].shares_replies:
            return self.judge, self.key.repeat, self.digest
        return self.key, self.judge, self.call.stage.name, self.call.attempt, self.digest

    def recording(self, response: Response, provenance: Provenance) -> Recording:
        name = (self.key, self.call.stage.name, self.call.attempt)
        return new_recording(*name, self.request, response, provenance, self.fed, self.marks)


class Ask(Struct, gc=False):
    """One stage's question, over all its attempts."""

    call: Call
    """The attempt that is next to be played."""
    reading: Reading | None = None
    """Set once a reply is usable, or no attempt is left."""
    reply_text: str = ""
    pending: Pending | None = None
    behind: Sequence[str] | None = None
    """The stages whose replies it rests on, if those are not the ones that it sees."""
    round_follows: Entry | None = None
    """The failed reply after which this round of attempts began, unless it is the first round."""


class Tape:
    __slots__ = (
        "_asks",
        "_borrowed",
        "_entries",
        "_lead",
        "_stored",
        "is_recording",
        "played",
        "task",
    )

    def __init__(
        self,
        task: Task,
        stored: Stored,
        entries: Sequence[Entry],
        lead: Entry | None = None,
        borrowed: Sequence[Played] = (),
    ) -> None:
        """`entries` and `lead` come from `chains_of`. `borrowed` is what a variant builds on."""
        self.task = task
        self.played: list[Played] = []
        self.is_recording = False
        """Whether it has been handed a new reply."""
        self._asks: dict[Hashable, Ask] = {}
        self._stored = stored
        self._entries = entries
        self._lead = lead
        self._borrowed = borrowed

    @property
    def pending(self) -> list[Pending]:
        return [ask.pending for ask in self._asks.values() if ask.pending]

    def ask(self, stage: Stage, known: Mapping[str, str]) -> Ask:
        """Put a stage's question, from what it sees of `known`. Asking again changes nothing."""
        ask = self._asks.get(stage.name)
        if ask is None:
            ask = self._asks[stage.name] = Ask(render_call(stage, known))
        return ask

    def ask_at_once(self, name: Hashable, call: Call, behind: Sequence[str]) -> Ask:
        """Put a question by itself, and play its attempts as far as they are stored."""
        ask = self._asks.get(name)
        if ask is None:
            if call.stage.judge and call.stage.judge not in self.task.study.prompted:
                self._check_judge(call.stage)
            ask = self._asks[name] = Ask(call, behind=behind)
        while not (ask.reading or ask.pending):
            if not self._play(ask):
                self._check_judge(call.stage)
        return ask

    def _check_judge(self, stage: Stage) -> None:
        task = self.task
        check_answerers(task.key.judge, task.protocol.around(stage), task.study.roster)

    def play(self, asks: Sequence[Ask]) -> bool:
        """Play one attempt at each of `asks`. False means that some reply is still to come.

        They go in step, so that no ask is retried while another may yet end the judgment.
        """
        for ask in asks:
            if ask.pending:
                return False
        is_played = True
        for ask in asks:
            is_played &= self._play(ask)
        return is_played

    def take(self, pending: Pending, entry: Entry) -> None:
        """Play a reply that has just been stored for a pending call."""
        ask = next(ask for ask in self._asks.values() if ask.pending is pending)
        ask.pending, self.is_recording = None, True
        self._read(ask, pending.judge, entry, len(pending.request))

    def _play(self, ask: Ask) -> bool:
        task, call = self.task, ask.call
        name = task.judge_of(call.stage)
        judge = task.study.roster[name]
        request = judge.encoded_request(call, task.comparison)
        digest = digest_of(request)
        entry = self._reply(call.stage, call.attempt, digest, name)
        if entry is None and judge.shares_replies:
            entry = self._shared_reply(digest)
        if entry:
            self._read(ask, name, entry, len(request))
            return True
        asked = (task.key, task.comparison, task.protocol.around(call.stage), call, request)
        ask.pending = Pending(
            *asked, name, task, digest, self._fed(ask), self._stored.marks.of(name)
        )
        return False

    def _reply(self, stage: Stage, attempt: int, digest: str, judge: str) -> Entry | None:
        """Of rival replies, the one on the lead's chain, or else the first."""
        lead, first = self._lead, None
        for entry in self._entries:
            if (
                entry.digest == digest
                and entry.stage == stage.name
                and entry.attempt == attempt
                and self._stored.marks.fit(entry, judge)
            ):
                if lead is None or entry.id in (lead.id, _fed_id(lead, stage.name)):
                    return entry
                first = first or entry
        return first

    def _shared_reply(self, digest: str) -> Entry | None:
        """The judge's earliest reply to this request, whichever judgment it was made for."""
        key = self.task.key
        replies = (
            entry
            for entry in self._stored.entries_with(digest)
            if (entry.key.judge, entry.key.repeat) == (key.judge, key.repeat)
            and self._stored.marks.fit(entry, key.judge)
        )
        return min(replies, key=attrgetter("time", "id"), default=None)

    def _read(self, ask: Ask, judge: str, entry: Entry, request_size: int) -> None:
        response = entry.response()
        try:
            reply = self.task.study.roster[judge].reply_in(response)
        except NotAReply as error:
            raise damaged(entry.place, error) from None
        reading = read_reply(
            ask.call,
            reply.outcome,
            reply.text,
            response.edition,
            reply.probabilities or reply.logprobs,
        )
        if self._lead and reading.outcome == "ok" and self._was_passed_over(entry, self._lead):
            reading = Reading("unreadable")
        played = Played(judge, ask.call, entry, reply, reading, request_size)
        self.played.append(played)
        if reading.outcome != "ok" and self._tries_again(ask, played):
            ask.call = structs.replace(ask.call, attempt=ask.call.attempt + 1)
        else:
            ask.reading, ask.reply_text = reading, reply.text

    def _was_passed_over(self, entry: Entry, lead: Entry) -> bool:
        """Whether the next stage was fed a later attempt, as this one could not be read then."""
        fed_id = _fed_id(lead, entry.stage)
        return any(
            later.id == fed_id and later.digest == entry.digest and later.attempt > entry.attempt
            for later in self._entries
        )

    def _tries_again(self, ask: Ask, failed: Played) -> bool:
        entry, reading, study = failed.entry, failed.reading, self.task.study
        # A round's first call has the failed reply in its `fed`, so replay finds the round too.
        if entry.id in self._stored.again or any(
            _fed_id(later, later.stage) == entry.id for later in self._entries
        ):
            ask.round_follows = entry
            return True
        attempts = entry.attempt - (ask.round_follows.attempt if ask.round_follows else 0)
        if attempts >= study.attempts or reading.outcome == "rejected" or reading.is_final:
            return False
        if reading.outcome == "truncated" and study.roster[failed.judge].repeats_itself:
            # Another attempt would end in the same way, but one that is stored still counts.
            return bool(self._reply(ask.call.stage, entry.attempt + 1, entry.digest, failed.judge))
        return True

    def _fed(self, ask: Ask) -> dict[str, str]:
        """The id of each reply behind a call, by its stage."""
        stage, fed = ask.call.stage, {}
        seen = stage.sees if ask.behind is None else ask.behind
        wanted = set(seen if stage.name != LABEL_STAGE else ())
        for played in reversed([*self._borrowed, *self.played]):
            earlier = played.call.stage
            if earlier.name in wanted and played.reading.outcome == "ok":
                fed[earlier.name] = played.entry.id
                wanted.update(earlier.sees)
        fed = dict(sorted(fed.items()))
        if ask.round_follows and ask.call.attempt == ask.round_follows.attempt + 1:
            fed[stage.name] = ask.round_follows.id
        return fed


def chains_of(entries: Sequence[Entry]) -> tuple[Sequence[Entry], Sequence[Entry | None]]:
    """A judgment's replies, and the leads with which to try playing them, the best first.

    A request has rival replies when two machines recorded one judgment:

        machine 1, killed early:   record r1
        machine 2:                 record r2  ->  decision d2, whose `fed` is {record: r2}

    Taking the earliest reply at each stage would take r1, on which nobody decided, and buy a
    second decision. So each entry in turn leads a try, the deepest and earliest first, and at each
    earlier stage the tape takes the reply that the lead was fed: d2 leads, and picks r2. `fed`
    names every stage behind a call, not just those it saw, so this holds at any depth.
    """
    if len(entries) < 2 or len({(entry.stage, entry.digest) for entry in entries}) == len(entries):
        return entries, (None,)
    leads = sorted(entries, key=lambda entry: (-len(entry.fed or ()), entry.time, entry.id))
    return leads, leads


def _fed_id(entry: Entry, stage: str) -> str | None:
    return entry.fed.get(stage) if entry.fed else None
