"""One line of a cassette, and the digest that ties it to a request."""

import json
from datetime import UTC, datetime
from hashlib import sha256
from ipaddress import ip_address
from typing import Any
from urllib.parse import urlsplit

import msgspec
from msgspec import Raw, Struct

from judgetape.core.judgment import JudgmentKey

FORMAT = 1

_as_json = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode


class Response(Struct, omit_defaults=True):
    status: int
    body: Any = None
    """The provider's JSON, whole."""
    text: str | None = None
    """In place of `body`: text that a user's own code received, where `body` would change it."""
    headers: dict[str, str] = {}
    """A header that was sent several times has a line for each."""
    base64: str | None = None
    """In place of `body`: bytes that are no text."""
    packed: bool = False
    """Whether the body reached the user's HTTP library compressed. It is stored plain."""
    reason: str | None = None
    version: str | None = None
    raised: dict[str, Any] | None = None
    """With status 0: the exception, such as a timeout, that came in place of a response."""
    edition: int = 1
    """The edition of the rules by which a study reads it: those in force when it was recorded."""

    def header(self, name: str) -> str:
        """By its name in lower case. Empty if there is none."""
        return next((text for key, text in self.headers.items() if key.lower() == name), "")


class Provenance(Struct, omit_defaults=True, gc=False):
    time: str = ""
    model: str = ""
    """The model that served the call, which may not be the one that was asked for."""
    request_id: str = ""
    url: str = ""
    """Where the call went, with its port and without its query."""
    batch: str = ""
    run: str = ""
    """The run of `use_cassette` that met this fault, or recorded this call afresh."""
    matched: str = ""
    """The digest of the request after `ignore` and `normalize`, where those were in force."""


class Heading(Struct, kw_only=True, omit_defaults=True, gc=False):
    """The part of a line that is indexed."""

    format: int
    judge: str
    protocol: str
    dataset: str
    comparison: str
    order: str
    repeat: int
    stage: str
    attempt: int
    digest: str
    id: str
    """Tells apart replies that share an identity and a digest."""
    fed: dict[str, str]
    """For each earlier stage behind this request, the id of the reply that was passed on."""
    marks: dict[str, str] = {}
    """Whose reply it is, beyond what the request shows. See `Judge.marks`."""
    provenance: Provenance
    request: Raw
    """JSON with the `api`, the `url` and the `body`: exactly what the digest covers."""
    response: Any

    def request_value(self) -> Any:
        return msgspec.json.decode(self.request)

    def is_intact(self) -> bool:
        """Whether the stored request still has the stored digest."""
        if digest_of(self.request) == self.digest:
            return True
        # Another tool may have written the same JSON in another way.
        return digest_of(encode_request(self.request_value())) == self.digest

    def has_its_reply(self) -> bool:
        """Whether the stored reply is still the one that the id was made from."""
        return _id_of(self.digest, self.attempt, self.response, self.provenance) == self.id

    @property
    def key(self) -> JudgmentKey:
        return JudgmentKey(
            self.judge, self.protocol, self.dataset, self.comparison, self.order, self.repeat
        )


class Recording(Heading, kw_only=True):
    response: Response


def new_recording(
    key: JudgmentKey,
    stage: str,
    attempt: int,
    request: bytes,
    response: Response,
    provenance: Provenance,
    fed: dict[str, str] | None = None,
    marks: dict[str, str] | None = None,
) -> Recording:
    digest = digest_of(request)
    try:
        reply_id = _id_of(digest, attempt, response, provenance)
    except UnicodeEncodeError:
        response, provenance = well_formed(response), well_formed(provenance)
        reply_id = _id_of(digest, attempt, response, provenance)
    return Recording(
        format=FORMAT,
        **key._asdict(),
        stage=stage,
        attempt=attempt,
        digest=digest,
        id=reply_id,
        fed=fed or {},
        marks=marks or {},
        provenance=provenance,
        request=Raw(request),
        response=response,
    )


def _id_of(digest: str, attempt: int, response: Response | Raw, provenance: Provenance) -> str:
    return digest_of(msgspec.json.encode((digest, attempt, response, provenance)))[:12]


def well_formed(value: Any) -> Any:
    """`value` with text that UTF-8 can hold, which is all that a cassette stores.

    Two halves of a character that stand together are joined, and a lone half becomes U+FFFD.
    """
    if isinstance(value, str):
        return value.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    if isinstance(value, dict):
        return {well_formed(key): well_formed(inner) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return [well_formed(inner) for inner in value]
    if isinstance(value, Struct):
        return type(value)(*well_formed(msgspec.structs.astuple(value)))
    return value


def encode_request(request: Any) -> bytes:
    """The frozen form that is hashed. Keys keep their order: a schema's order steers the reply."""
    return _as_json(request).encode()


def digest_of(encoded_request: bytes | Raw) -> str:
    return sha256(encoded_request).hexdigest()


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds")


def public_url(url: str) -> str:
    """`url` without the parts that can hold a secret: user, password and query."""
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2].lower()}{parts.path}"


def endpoint_of(url: str) -> str:
    """`url` as the digest covers it. A local server gets another port on each run."""
    parts = urlsplit(public_url(url))
    if parts.port is not None and is_loopback(url):
        return f"{parts.scheme}://{parts.netloc.rpartition(':')[0]}{parts.path}"
    return parts.geturl()


def is_loopback(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
