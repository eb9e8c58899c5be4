"""A user's own HTTP call as a cassette holds it: what is matched, and what is kept."""

import re
from base64 import b64decode, b64encode
from collections.abc import Iterator, Mapping, Sequence
from http import HTTPStatus
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, urlencode, urljoin, urlsplit

import msgspec

from judgetape.cassettes.recording import (
    Provenance,
    Recording,
    Response,
    digest_of,
    encode_request,
    endpoint_of,
    new_recording,
    public_url,
)
from judgetape.cassettes.secrets import credentials_in, redacted
from judgetape.core import limits
from judgetape.core.errors import InputError
from judgetape.core.judgment import JudgmentKey
from judgetape.judges.failures import Kind, failure_from
from judgetape.judges.wire import api_at
from judgetape.judges.wire.api import Api, Json, NotAReply
from judgetape.judges.wire.stored import reply_in

_KEPT_HEADERS = ("content-type", "request-id", "x-request-id", "location")
_KEPT_QUERY = ("api-version", "beta")
_KEY_HEADERS = ("authorization", "x-api-key", "api-key")
_PUBLIC_HEADER = re.compile(
    r"host|accept.*|connection|user-agent|content-.*|x-stainless-.*|(anthropic|openai)-(beta|version)"
)
_SECRET_PARAMETER = re.compile("key|token|sig|secret|auth|pass|credential|code", re.IGNORECASE)
_BASE64 = {"content-transfer-encoding": "base64"}
_NOT_JSON = (ValueError, RecursionError)
_PHRASES = {status.value: status.phrase for status in HTTPStatus}


class CapturedRequest(NamedTuple):
    """A request as it was sent, with the form of it that is stored and matched."""

    url: str
    headers: Mapping[str, str]
    api: Api | None
    value: Json
    encoded: bytes
    digest: str


def captured_from(request: Any, secrets: Sequence[str]) -> CapturedRequest:
    """Read one of vcrpy's requests. Recordings depend on this form, so it is frozen."""
    url, headers = request.uri, request.headers
    parts = urlsplit(url)
    api = api_at(parts.path) if request.method == "POST" else None
    value: Json = {"api": api.name if api else request.method, "url": endpoint_of(url)}
    if parts.query:
        value |= _query(parse_qsl(parts.query, keep_blank_values=True), api)
    if content := request.body_bytes:
        value |= _content(bytes(content), headers.get("content-type", ""))
    value = redacted(value, [*secrets, *_keys_in(headers), *credentials_in(content or b"")])
    encoded = encode_request(value)
    return CapturedRequest(url, headers, api, value, encoded, digest_of(encoded))


def _keys_in(headers: Mapping[str, str]) -> list[str]:
    return [str(headers[name]).split(" ")[-1] for name in _KEY_HEADERS if name in headers]


def _query(parameters: list[tuple[str, str]], api: Api | None) -> Json:
    """A query can hold a secret, so most of it is matched by its hash or not at all."""
    kept = sorted(pair for pair in parameters if pair[0] in _KEPT_QUERY)
    rest = sorted(
        pair
        for pair in parameters
        if not (api or pair[0] in _KEPT_QUERY or _SECRET_PARAMETER.search(pair[0]))
    )
    fields = {"query": urlencode(kept), "query_sha256": rest and digest_of(encode_request(rest))}
    return {name: text for name, text in fields.items() if text}


def _content(content: bytes, content_type: str) -> Json:
    try:
        return {"body": in_fixed_order(msgspec.json.decode(content))}
    except _NOT_JSON:
        # An upload's boundary is drawn anew for each call.
        boundary = content_type.partition("boundary=")[2].strip('"').encode()
        return {"body_sha256": digest_of(content.replace(boundary, b"") if boundary else content)}


def in_fixed_order(value: Any, keeps_order: bool = False, depth: int = 0) -> Any:
    """Sort keys, which SDKs reorder. A schema's properties stay: their order steers the reply."""
    if depth > limits.NESTING:
        raise InputError(f"The request is nested over the limit of {limits.NESTING} levels.")
    if type(value) is dict:
        return {
            key: in_fixed_order(value[key], key == "properties" and not keeps_order, depth + 1)
            for key in (value if keeps_order else sorted(value))
        }
    if type(value) is list:
        return [in_fixed_order(inner, False, depth + 1) for inner in value]
    return value


class Kept(NamedTuple):
    response: Response
    provenance: Provenance

    def recording(self, asked: CapturedRequest, label: str, draw: int) -> Recording:
        return new_recording(JudgmentKey("", "", "", label, "", draw), "", 1, asked.encoded, *self)


def kept_of(asked: CapturedRequest, answer: Json, secrets: Sequence[str], time: str) -> Kept | None:
    """What to store of one of vcrpy's responses. None if the call failed."""
    status, content = answer["status"]["code"], answer["body"]["string"] or b""
    received = {name.lower(): values for name, values in answer["headers"].items()}
    content = _unpacked(content, received.get("content-encoding", ()))
    headers = {name: received[name][0] for name in _KEPT_HEADERS if received.get(name)}
    if "location" in headers:
        headers["location"] = public_url(urljoin(asked.url, headers["location"]))
    response = _response(status, content, headers)
    if status >= 400 and failure_from(status, response.body).kind is not Kind.REJECTED:
        return None
    try:
        reply = reply_in(asked.api, response)
    except NotAReply:
        return None
    cookies = received.get("set-cookie", ())
    hidden = [*secrets, *_secrets_in(asked, cookies), *credentials_in(content)]
    fields = redacted(msgspec.structs.asdict(response), hidden, is_error=status >= 400)
    response = Response(status, fields["body"], fields["text"], redacted(headers, hidden))
    request_id = response.headers.get("request-id") or response.headers.get("x-request-id", "")
    model, url = redacted([reply.model if reply else "", public_url(asked.url)], hidden)
    return Kept(response, Provenance(time, model, request_id, url))


def _unpacked(content: bytes, encodings: Sequence[str]) -> bytes:
    # As the SDKs do it, since they may ask for zstd, which vcrpy cannot unpack.
    import httpx2

    headers = [("content-encoding", name) for name in encodings]
    try:
        return httpx2.Response(200, headers=headers, content=content).content
    except httpx2.DecodingError:
        # Some HTTP libraries hand vcrpy the plain text, and leave the header on.
        return content


def _response(status: int, content: bytes, headers: dict[str, str]) -> Response:
    try:
        if headers.get("content-type", "").partition(";")[0].endswith("json"):
            return Response(status, msgspec.json.decode(content, type=dict), None, headers)
    except _NOT_JSON:
        pass
    try:
        return Response(status, None, content.decode(), headers)
    except UnicodeDecodeError:
        headers.update(_BASE64)
        return Response(status, None, b64encode(content).decode(), headers)


def _secrets_in(asked: CapturedRequest, cookies: Sequence[str]) -> Iterator[str]:
    """Whatever a server could echo that was not in the request's body."""
    parts = urlsplit(asked.url)
    yield from (parts.password or "", *_keys_in(asked.headers))
    yield from (value for name, value in parse_qsl(parts.query) if name not in _KEPT_QUERY)
    for name, value in asked.headers.items():
        if not _PUBLIC_HEADER.fullmatch(name.lower()):
            yield str(value)
    sent = str(asked.headers.get("cookie", "")).split(";")
    for cookie in (*sent, *(each.partition(";")[0] for each in cookies)):
        yield cookie.partition("=")[2]


def content_of(response: Response) -> bytes:
    if response.text is None:
        return msgspec.json.encode(response.body)
    is_binary = _BASE64.items() <= response.headers.items()
    return b64decode(response.text) if is_binary else response.text.encode()


def answer_of(response: Response) -> Json:
    """A stored response as vcrpy plays it."""
    headers = {"content-type": "application/json"} if response.text is None else {}
    headers |= {name: text for name, text in response.headers.items() if name in _KEPT_HEADERS}
    return {
        "status": {"code": response.status, "message": _PHRASES.get(response.status, "")},
        "headers": {name: [text] for name, text in headers.items()},
        "body": {"string": content_of(response)},
    }
