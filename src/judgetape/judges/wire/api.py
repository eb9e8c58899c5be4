"""What the three APIs have in common."""

from abc import ABC, abstractmethod
from codecs import BOM_UTF8
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, dropwhile
from math import inf
from typing import Any

import msgspec
from msgspec import Struct

from judgetape.cassettes.recording import well_formed
from judgetape.core.verdict import Outcome
from judgetape.judges.wire.streams import decoded, events_in

Json = dict[str, Any]

SIMULATED_MODEL = "judgetape-simulated"
"""Starts the served model's name in every simulated reply, so the mark travels with the reply."""

SCHEMA_NAME = "reply"
"""The same for every stage: a stage's name would tell the judge its position or protocol."""

_CORRECTION = "judgetape"


class Decoding(Struct, frozen=True):
    """The settings that can change a reply."""

    model: str
    max_tokens: int | None = None
    thinking_budget: int | None = None
    effort: str | None = None
    temperature: float | None = None
    at_sdk_maker: bool = True


class Reply(Struct, gc=False):
    """A judge's reply, as in `Reply("ok", text, input_tokens=900, output_tokens=40)`.

    A count of tokens is None if it was not reported.
    """

    outcome: Outcome
    """How the call ended: "ok", "truncated", "refused", "unreadable" or "rejected"."""
    text: str = ""
    """The text of the reply, without any thinking, refusal or commentary."""
    model: str = ""
    """The model that served the call."""
    input_tokens: int | None = None
    """The tokens of the prompt, including those that were cached."""
    output_tokens: int | None = None
    """The tokens of the reply, including those of its reasoning."""
    reasoning_tokens: int | None = None
    """The part of `output_tokens` that the model spent on reasoning."""
    cached_tokens: int | None = None
    """The part of `input_tokens` that was read from the provider's cache."""
    cache_write_tokens: int | None = None
    """The part of `input_tokens` that was written to the provider's cache."""
    refusal: str = ""
    """What the model said when it refused."""
    stop: str = ""
    """The provider's own word for why it stopped."""
    tier: str = ""
    """The service tier at which the provider says that it served the call, such as "flex"."""
    cost: float | None = None
    """What the provider says that the call cost, in US dollars. It goes before any price."""
    host: str = ""
    """Who ran the model, where a router such as OpenRouter passed the call on."""
    logprobs: list[Json] | None = None
    """Its tokens as OpenAI lists them, each with `token`, `logprob` and `top_logprobs`."""
    probabilities: dict[str, float] | None = None
    """In place of `logprobs`, the probability of each label, as in `{"A": 0.8, "B": 0.2}`."""

    @property
    def simulated(self) -> bool:
        """Whether `model` names a simulated judge."""
        return self.model.startswith(SIMULATED_MODEL)


class Correction(Struct, frozen=True, omit_defaults=True):
    """The true outcome of a reply that the server passed off as whole, or as an error.

    Recording stores it in the body under the key "judgetape", and replay takes its word.
    """

    outcome: Outcome
    why: str
    finish_reason: str = ""
    """The server's, if that is what cannot be trusted."""
    probe_tokens: int = 0
    """The input of the calls that checked whether the prompt was read whole. It counts as cost."""

    def beside(self, body: Any) -> Json:
        whole = body if isinstance(body, dict) else {"error": body}
        return {_CORRECTION: msgspec.to_builtins(self), **whole}


def correction_in(body: Any) -> Correction | None:
    noted = body.get(_CORRECTION) if type(body) is dict else None
    try:
        return msgspec.convert(noted, Correction) if noted else None
    except msgspec.ValidationError:
        return None


class NotAReply(Exception):
    """The server sent an error, a part of a reply, or something else altogether."""

    def __init__(self, cause: str, body: Any = None) -> None:
        super().__init__(cause)
        self.body = body


class Api(ABC):
    name: str
    path: str
    """From the SDK's base URL."""
    stream_options: Json = {"stream": True}  # noqa: RUF012
    limit_fields: tuple[str, ...]
    """Its names for the limit on a reply's tokens, the oldest first."""
    json_mode: Json | None = None
    """The fields that ask for JSON of any shape."""

    @abstractmethod
    def request_body(
        self, decoding: Decoding, prompt: str, schema: Json | None, system: str | None = None
    ) -> Json:
        """Recordings depend on this form, the order of its keys included, so it is frozen.

        With no `schema`, the reply is free text.
        """

    def logprob_fields(self, alternatives: int) -> Json:
        """The fields that ask for so many `alternatives` at each token. They too are frozen."""
        return {}

    @abstractmethod
    def reply_body(self, reply: Reply, reply_id: str) -> Json:
        """The body that a server would send for `reply`."""

    @abstractmethod
    def events_of(self, body: Json) -> Iterator[Json]:
        """The events that a server would stream for `body`."""

    @abstractmethod
    def _read(self, body: Json) -> Reply: ...

    @abstractmethod
    def _fold(self, events: Iterable[Json]) -> Json | None:
        """The body that a stream adds up to, or None if it never ended."""

    @abstractmethod
    def _is_output(self, event: Json) -> bool:
        """Whether the event shows the model at work, as a greeting or a ping does not."""

    def read(self, body: Any) -> Reply:
        found = correction_in(body)
        try:
            reply = self._read(body)
            is_sound = isinstance(reply.text, str) and isinstance(reply.model, str)
        except (AttributeError, LookupError, TypeError):
            is_sound = False
        except NotAReply:
            if not found:
                raise
            is_sound = False
        if found:
            reply = reply if is_sound else Reply(found.outcome)
            if reply.input_tokens:
                reply.input_tokens += found.probe_tokens
            return msgspec.structs.replace(reply, outcome=found.outcome, refusal=found.why)
        if not is_sound:
            raise NotAReply(f"the body is not a {self.name} reply", body)
        return reply

    def body_of(self, content: bytes, content_type: str) -> Any:
        """The whole reply within an HTTP 200, streamed or not."""
        return self.body_from([content], content_type, lambda: None)

    def body_from(
        self, chunks: Iterable[bytes], content_type: str, on_output: Callable[[], None]
    ) -> Any:
        """The whole reply in a body that is arriving. `on_output` is told as the model writes."""

        def watched(parts: Iterable[Any], is_output: Callable[[Any], Any]) -> Iterator[Any]:
            for part in parts:
                if is_output(part):
                    on_output()
                yield part

        rest = dropwhile(lambda chunk: not chunk.strip(), chunks)
        first = next(rest, b"").removeprefix(BOM_UTF8).lstrip()
        try:
            # The SDKs read a stream whatever its label, so some gateways get that wrong unnoticed.
            if first.startswith((b"{", b"[")):
                body = decoded(b"".join([first, *watched(rest, bytes.strip)]))
            else:
                body = self._fold(watched(events_in(chain([first], rest)), self._is_output))
            if body is not None:
                return _with_whole_characters(body)
        except (AttributeError, LookupError, TypeError, ValueError, RecursionError):
            pass
        if "event-stream" in content_type or first.startswith((b"data:", b"event:")):
            raise NotAReply("the stream was cut")
        raise NotAReply(f"the body ({content_type}) is not a {self.name} reply")

    def stream_of(self, body: Json) -> bytes:
        return b"".join(
            b"event: %s\ndata: %s\n\n" % (event["type"].encode(), msgspec.json.encode(event))
            for event in self.events_of(body)
        )


def _with_whole_characters(body: Any) -> Any:
    try:
        msgspec.json.encode(body)
    except UnicodeEncodeError:
        return well_formed(body)
    return body


def is_error(body: Any) -> bool:
    """Whether an event, or the body of an HTTP 200, reports an error."""
    return isinstance(body, dict) and bool(
        body.get("error") or "error" in (body.get("type"), body.get("object"))
    )


def count(usage: Any, key: str, inner: str | None = None) -> int | None:
    """A token count in `usage`, or a level deeper. A missing one is unknown, not zero."""
    found = usage.get(key) if type(usage) is dict else None
    if found is not None and inner:
        return count(found, inner)
    return found if type(found) is int else None


def tier_in(fields: Any, key: str = "service_tier") -> str:
    tier = fields.get(key) if type(fields) is dict else None
    return tier if type(tier) is str else ""


def stated_cost(usage: Any) -> float | None:
    """The cost that OpenRouter or Perplexity states. Gateways write zero for an unknown cost."""
    if type(usage) is not dict or "cost" not in usage:
        return None
    cost = usage["cost"]
    parts: list[Any] = [cost.get("total_cost") if type(cost) is dict else cost]
    if usage.get("is_byok"):
        # With the user's own key, `cost` is only a fee, and the model's host bills the rest.
        parts.append((usage.get("cost_details") or {}).get("upstream_inference_cost"))
    is_known = all(type(part) in (int, float) and 0 <= part < inf for part in parts)
    return (sum(parts) or None) if is_known else None


def without_none(**fields: Any) -> Json:
    return {name: value for name, value in fields.items() if value is not None}


def turns(prompt: str, system: str | None = None) -> list[Json]:
    user = {"role": "user", "content": prompt}
    return [user] if system is None else [{"role": "system", "content": system}, user]


def pieces(text: str, size: int = 200) -> list[str]:
    return [text[start : start + size] for start in range(0, len(text), size)]
