"""The interface through which every judge is planned, recorded and replayed."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any

from msgspec import Struct

from judgetape.cassettes.recording import Provenance, Response, encode_request
from judgetape.core.comparison import Comparison
from judgetape.core.errors import JudgetapeError, RecordingIncomplete
from judgetape.core.judgment import JudgmentKey
from judgetape.core.verdict import Outcome
from judgetape.judges.failures import Failure
from judgetape.judges.prices import Price
from judgetape.judges.wire.api import Json, Reply
from judgetape.protocols.call import EDITION, Call
from judgetape.protocols.protocol import Protocol, Stage

HEADERS = "headers"
"""The name of the mark for a request's headers. Other headers always make another judge."""


class JudgeCall(Struct, frozen=True, gc=False):
    """A call that the cassette lacks, which `Connection.answer` is asked to make."""

    key: JudgmentKey
    """The judgment that the call is part of."""
    comparison: Comparison
    """The comparison that is being judged."""
    protocol: Protocol
    """The protocol that the call belongs to."""
    call: Call
    """The messages to send, and the stage that they come from."""
    request: bytes
    """What `Judge.request` returned for this call, encoded as JSON."""


class Answer(Struct, frozen=True, gc=False):
    """What `Connection.answer` returns, and the cassette stores: `Answer({"choice": "A"})`."""

    body: Any
    """A JSON value with no secret in it. `Judge.read` is given it in each replay."""
    model: str = ""
    """The model that served the call."""
    request_id: str = ""
    """The provider's id for the call, if it gave one."""
    url: str = ""
    """The address that was called, if there was one."""
    status: int = 200
    """An HTTP status. Any but 200 marks the prompt as rejected, so it is not asked again."""

    def stored(self, time: str = "", batch: str = "") -> tuple[Response, Provenance]:
        """The form that a cassette keeps, with the call's `time` and its `batch`. @private"""
        provenance = Provenance(time, self.model, self.request_id, self.url, batch)
        return Response(self.status, self.body, edition=EDITION), provenance


ItemResult = tuple[str, Answer | Failure]
"""A batch item's custom id and what it brought. An empty id marks a failure of the whole batch."""


class Batches(ABC):
    """A provider's batch API. A `Connection` offers it as its `batches`.

    A method raises `Failure` if its request fails, and must not try again by itself.
    """

    @abstractmethod
    def submit(self, name: str, requests: Mapping[str, bytes]) -> str:
        """Start a batch called `name`, and return its id.

        `requests` holds each call's request as JSON, under an id that its result must carry.
        """

    @abstractmethod
    def results(self, batch_id: str) -> list[ItemResult] | None:
        """Return the results of the batch `batch_id`, or None while it is still running.

        Each result is a pair: the request's id, and an `Answer` or a `Failure`. An empty id marks a
        failure of the whole batch.
        """

    @abstractmethod
    def find(self, name: str, size: int, since: float) -> list[str]:
        """Return the ids of the batches that a `submit` may have started before it failed.

        The batch was called `name`, had `size` requests, and was sent at the Unix time `since`.
        """


class Connection(ABC):
    """The object that makes a judge's calls during one recording. A subclass gives `answer`."""

    batches: Batches | None = None
    """The judge's batch API. If it is None, calls are made live even when batches are asked for."""
    repeats = 1
    """How many times the study makes each judgment. Recording sets it. @private"""

    @abstractmethod
    def answer(self, asked: JudgeCall) -> Answer:
        """Make one attempt at the call `asked`. Several threads call this at once.

        Raise `Failure` if the call brings no reply. Any other exception ends the run.
        """

    def answer_all(self, wave: Sequence[JudgeCall]) -> list[Answer]:
        """Answer each call in the list `wave`. Only a simulated judge is asked in this way."""
        return list(map(self.answer, wave))

    def reviewed(self, call: Call, answer: Answer) -> Answer:
        """Return the `answer` to store for `call`. By default it is returned unchanged.

        Override this to mark a fault that shows only beside the call, such as a prompt that the
        server cut short. It is applied to the answers of batches too.
        """
        return answer

    def explain(self, failure: Failure, place: str) -> JudgetapeError:
        """Return the error with which a run ends after `failure`.

        `place` names the judge in its study, and should start the error's message.
        """
        return RecordingIncomplete(f"{place}: keeps failing: {failure}")

    def close(self) -> None:  # noqa: B027
        """Release whatever the connection holds."""


class Judge(ABC):
    """The base class of every judge. Most programs need only `FunctionJudge` or `Scorer`.

    A subclass gives `request`, `connect` and `read`. Replay uses only `request` and `read`, so
    those two must need no key and no network.
    """

    model = ""
    """The model's name, which reports show beside the judge's name."""
    simulated = False
    """Whether it is simulated. If so, its calls are free and its results are marked everywhere."""
    token_limit: int | None = None
    """The most output tokens that a reply can have. The cost cannot be capped without it."""
    thinking_tokens = 0
    """A guess at the most tokens that it thinks in a call. A plan uses it until usage is known."""
    protocols: Sequence[Any] | None = None
    """Those that it is run under, in place of the study's. It may be empty."""
    repeats_itself = False
    """Whether a request always gets the same reply, so that a truncated one is not asked again."""
    shares_replies = False
    """Whether one reply serves every call with the same request in a repeat. @private"""
    own_protocol: Protocol | None = None
    """For a judge that takes no prompts, the protocol that replaces the study's. @private"""

    @abstractmethod
    def request(self, call: Call, comparison: Comparison) -> Json:
        """Return everything that can change the reply to `call`, as a JSON object.

        A recorded reply is played only for the same object, so any change to it makes a new call.

        `comparison` is there for a simulated judge, which needs the gold label. Any other judge
        must take nothing from it, because `call.messages` hold all that the stage may see.
        """

    @abstractmethod
    def connect(self, place: str) -> Connection:
        """Open the `Connection` that makes the calls.

        `place` names the judge in its study, and should start the message of any error.
        """

    @abstractmethod
    def read(self, body: Any) -> Reply:
        """Turn the `body` of a stored `Answer` into a `Reply`."""

    def price(self) -> Price | None:
        """Return what its tokens cost. None means that the price is unknown, and never free."""
        return None

    def token_limit_in(self, stage: Stage) -> int | None:
        """Return the most output tokens for a call of `stage`. By default it is `token_limit`."""
        return self.token_limit

    def remedy(self, call: Call, outcome: Outcome, body: Any) -> str | None:
        """Return advice for a `call` that gave no verdict, or None for the usual advice.

        `outcome` says how the call ended, and `body` is that of its stored `Answer`.
        """
        return None

    def check_protocol(self, protocol: Protocol) -> None:  # noqa: B027
        """Raise `InputError` if the judge cannot follow `protocol`. A study asks as it loads."""

    def check_ready(self, place: str) -> None:  # noqa: B027
        """Raise `InputError` if the judge lacks something that it needs to record, such as a key.

        This is called before the user is asked to agree to the cost. `place` names the judge in its
        study, and should start the error's message.
        """

    def marks(self) -> dict[str, str]:
        """Return what else can change its replies, as short texts by name. By default, nothing.

        Marks are for what replay may be unable to know, such as a function's source: leave out one
        that is unknown. They are stored with each reply, which is not played if one has changed.
        """
        return {}

    def encoded_request(self, call: Call, comparison: Comparison) -> bytes:
        """The `request` for `call` and `comparison`, as it is stored and hashed. @private"""
        return encode_request(self.request(call, comparison))

    def reply_in(self, response: Response) -> Reply:
        """`read` of a stored `response`, unless the prompt was rejected. @private"""
        if response.status != 200:
            return Reply("rejected", input_tokens=0, output_tokens=0, reasoning_tokens=0)
        return self.read(response.body)
