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
from judgetape.protocols.protocol import Protocol, Stage
from judgetape.protocols.step import Call


class JudgeCall(Struct, frozen=True, gc=False):
    """A call that the cassette lacks."""

    key: JudgmentKey
    """The judgment that it is part of."""
    comparison: Comparison
    """The comparison that is being judged."""
    protocol: Protocol
    """The protocol that the call belongs to."""
    call: Call
    """Its `messages`, its `attempt`, and its `stage`, whose `schema` is None for free text."""
    request: bytes
    """What `Judge.request` gave for it, as JSON."""


class Answer(Struct, frozen=True, gc=False):
    """What a call brought, as it is to be stored."""

    body: Any
    """A JSON value with no secret in it, which `Judge.read` is given in each replay."""
    model: str = ""
    """The model that served the call."""
    request_id: str = ""
    """The provider's id for the call, if it gave one."""
    url: str = ""
    """The address that was called, if there was one."""
    status: int = 200
    """A status other than 200 marks a prompt that the judge will never take."""

    def stored(self, time: str = "", batch: str = "") -> tuple[Response, Provenance]:
        """The form that a cassette keeps, with the `time` of the call and its `batch`, if any."""
        provenance = Provenance(time, self.model, self.request_id, self.url, batch)
        return Response(self.status, self.body), provenance


ItemResult = tuple[str, Answer | Failure]
"""A batch item's custom id and what it brought. An empty id marks a failure of the whole batch."""


class Batches(ABC):
    """A way to hand over many calls and collect them later. No method retries."""

    @abstractmethod
    def submit(self, name: str, requests: Mapping[str, bytes]) -> str:
        """Start a batch called `name` of `requests` by custom id, and return its id."""

    @abstractmethod
    def results(self, batch_id: str) -> list[ItemResult] | None:
        """What the batch brought, or None while it is running."""

    @abstractmethod
    def find(self, name: str, size: int, since: float) -> list[str]:
        """The batches that a submission may have started, when its answer never reached us."""


class Connection(ABC):
    """Answers a judge's calls during one recording."""

    batches: Batches | None = None
    """The judge's batch API. If it is None, calls are made live even when batches are asked for."""

    @abstractmethod
    def answer(self, asked: JudgeCall) -> Answer:
        """Make one attempt at `asked`, or raise Failure. Several threads call this at once."""

    def answer_all(self, wave: Sequence[JudgeCall]) -> list[Answer]:
        """Answer each call of `wave`. A simulated judge is asked in this way."""
        return list(map(self.answer, wave))

    def reviewed(self, call: Call, answer: Answer) -> Answer:
        """`answer`, live or from a batch, with whatever only its `call` shows to be wrong."""
        return answer

    def explain(self, failure: Failure, place: str) -> JudgetapeError:
        """The error that ends a run after `failure`. `place` names the judge in its study."""
        return RecordingIncomplete(f"{place}: keeps failing: {failure}")

    def close(self) -> None:  # noqa: B027
        """Release whatever the connection holds."""


class Judge(ABC):
    """Whatever answers a protocol's calls. A study knows it by a name, which it need not know.

    A subclass gives `request`, `connect` and `read`. Replay uses only `request` and `read`, so
    they must need no key and no network.
    """

    model = ""
    """What reports call it, beside its name."""
    simulated = False
    """Whether it is simulated. If so, its calls are free and its results are marked everywhere."""
    token_limit: int | None = None
    """The most output tokens that a call can bring. A cap on cost needs it."""
    thinking_tokens = 0
    """A guess at the most that it thinks in a call, for a plan that has no usage to go by."""
    own_protocol: Protocol | None = None
    """For a judge that takes no prompts: the one that it follows, in place of the study's."""

    @abstractmethod
    def request(self, call: Call, comparison: Comparison) -> Json:
        """All that can change the reply to `call`, as a JSON object. Any change is a new call.

        `comparison` is for a simulation, which needs the label. Any other judge must take nothing
        from it, since `call.messages` hold all that the stage may see.
        """

    @abstractmethod
    def connect(self, place: str) -> Connection:
        """Open what answers the calls. An error's message starts with `place`."""

    @abstractmethod
    def read(self, body: Any) -> Reply:
        """The reply within the `body` of a stored Answer."""

    def price(self) -> Price | None:
        """What its tokens cost. None means that this is unknown, and never that they are free."""
        return None

    def token_limit_in(self, stage: Stage) -> int | None:
        """`token_limit` for the calls of one `stage`."""
        return self.token_limit

    def remedy(self, call: Call, outcome: Outcome, body: Any) -> str | None:
        """Advice for a `call` that gave no verdict, or None for the usual advice.

        `outcome` says how the call ended, and `body` is that of its stored Answer.
        """
        return None

    def check_protocol(self, protocol: Protocol) -> None:  # noqa: B027
        """Raise InputError if it cannot follow `protocol`. A study asks this as it loads."""

    def check_ready(self, place: str) -> None:  # noqa: B027
        """Raise InputError if it lacks something, such as a key, before consent is asked for.

        The error's message starts with `place`, which names the judge in its study.
        """

    def recognises(self, response: Response) -> bool:
        """Whether `response`, filed for the same request under another name, can be its own."""
        return True

    def encoded_request(self, call: Call, comparison: Comparison) -> bytes:
        """The `request` for `call` and `comparison`, in the form that is stored and hashed."""
        return encode_request(self.request(call, comparison))

    def reply_in(self, response: Response) -> Reply:
        """`read` of a stored `response`, unless the prompt was rejected."""
        if response.status != 200:
            return Reply("rejected", input_tokens=0, output_tokens=0, reasoning_tokens=0)
        return self.read(response.body)
