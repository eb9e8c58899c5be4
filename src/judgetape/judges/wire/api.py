"""What the three APIs have in common."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from typing import Any

import msgspec
from msgspec import Struct

from judgetape.core.verdict import Outcome

Json = dict[str, Any]

SIMULATED_MODEL = "judgetape-simulated"
"""Starts the served model's name in every simulated reply, so the mark travels with the reply."""

SCHEMA_NAME = "reply"
"""The same for every stage: a stage's name would tell the judge its position or protocol."""

_STREAM_STARTS = (b"data:", b"event:", b":")


class Decoding(Struct, frozen=True):
    """The settings that can change a reply."""

    model: str
    max_tokens: int | None = None
    thinking_budget: int | None = None
    effort: str | None = None
    temperature: float | None = None
    at_provider: bool = True


class Reply(Struct, gc=False):
    """A provider's reply as we read it. Tokens are None where they were not reported."""

    outcome: Outcome
    text: str = ""
    """What is visible: no thinking, refusal or commentary."""
    model: str = ""
    input_tokens: int | None = None
    """Cached tokens included."""
    output_tokens: int | None = None
    """Reasoning tokens included."""
    reasoning_tokens: int | None = None
    cached_tokens: int | None = None
    cache_write_tokens: int | None = None
    refusal: str = ""
    stop: str = ""
    """The provider's own word for why it stopped."""

    @property
    def simulated(self) -> bool:
        return self.model.startswith(SIMULATED_MODEL)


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

    @abstractmethod
    def request_body(
        self, decoding: Decoding, prompt: str, schema: Json | None, system: str | None = None
    ) -> Json:
        """Recordings depend on this form, the order of its keys included, so it is frozen.

        With no `schema`, the reply is free text.
        """

    @abstractmethod
    def reply_body(self, reply: Reply, reply_id: str) -> Json:
        """The body that a server would send for `reply`."""

    @abstractmethod
    def events_of(self, body: Json) -> Iterator[Json]:
        """The events that a server would stream for `body`."""

    @abstractmethod
    def _read(self, body: Json) -> Reply: ...

    @abstractmethod
    def _fold(self, events: Iterable[bytes]) -> Json | None:
        """The body that a stream adds up to, or None if it never ended."""

    def read(self, body: Any) -> Reply:
        if isinstance(body, dict) and body.get("error"):
            raise NotAReply("the server sent an error", body)
        try:
            reply = self._read(body)
        except (AttributeError, LookupError, TypeError):
            raise NotAReply(f"the body is not a {self.name} reply") from None
        if not (isinstance(reply.text, str) and isinstance(reply.model, str)):
            raise NotAReply(f"the body is not a {self.name} reply")
        return reply

    def body_of(self, content: bytes, content_type: str) -> Any:
        """The whole reply within an HTTP 200, streamed or not."""
        try:
            # The SDKs read a stream whatever its label, so some gateways get that wrong unnoticed.
            if "event-stream" not in content_type and not content.startswith(_STREAM_STARTS):
                return msgspec.json.decode(content)
            body = self._fold(_event_data(content))
        except (AttributeError, LookupError, TypeError, ValueError, RecursionError):
            raise NotAReply(f"the body ({content_type}) is not a {self.name} reply") from None
        if body is None:
            raise NotAReply("the stream was cut")
        return body

    def stream_of(self, body: Json) -> bytes:
        return b"".join(
            b"event: %s\ndata: %s\n\n" % (event["type"].encode(), msgspec.json.encode(event))
            for event in self.events_of(body)
        )


def _event_data(content: bytes) -> Iterator[bytes]:
    data: list[bytes] = []
    for line in [*content.splitlines(), b""]:
        if line.startswith(b"data:"):
            data.append(line[5:].strip())
        elif data and not line:
            yield b"\n".join(data)
            data = []


def decoded_event(data: bytes) -> Json:
    event: Json = msgspec.json.decode(data)
    if event.get("error") or event.get("type") == "error":
        raise NotAReply("the stream held an error", event)
    return event


def count(usage: Any, *keys: str) -> int | None:
    """A token count from deep in `usage`. A missing one is unknown, not zero."""
    for key in keys:
        usage = usage.get(key) if type(usage) is dict else None
    return usage if type(usage) is int else None


def without_none(**fields: Any) -> Json:
    return {name: value for name, value in fields.items() if value is not None}


def turns(prompt: str, system: str | None = None) -> list[Json]:
    user = {"role": "user", "content": prompt}
    return [user] if system is None else [{"role": "system", "content": system}, user]


def pieces(text: str, size: int = 200) -> list[str]:
    return [text[start : start + size] for start in range(0, len(text), size)]
