"""A user's own HTTP response: what is stored of it, and how it is given back."""

import gzip
import re
import zlib
from base64 import b64decode, b64encode
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import datetime
from functools import partial
from http import HTTPStatus
from importlib import import_module
from typing import NamedTuple
from urllib.parse import quote, unquote_plus

import msgspec

from judgetape.cassettes.credentials import (
    REDACTED,
    credentials_in,
    is_secret_header,
    suspect,
    without,
)
from judgetape.cassettes.draws import FAULT, draw_key
from judgetape.cassettes.recording import (
    Provenance,
    Recording,
    Response,
    new_recording,
    public_url,
)
from judgetape.cassettes.secrets import long_enough, redacted
from judgetape.core import limits
from judgetape.core.errors import InputError
from judgetape.judges.failures import Kind, failure_from
from judgetape.judges.wire.api import Json, NotAReply
from judgetape.judges.wire.stored import reply_in
from judgetape.testing.intercept.sent import Sent
from judgetape.testing.intercept.stored_request import (
    RequestForms,
    StoredRequest,
    keys_in_environment,
)

_RELEASED_BINARY = ("content-transfer-encoding", "base64")
"""The header with which the first release marked `text` as base64."""
_NOT_JSON = (ValueError, RecursionError)
_PHRASES = {status.value: status.phrase for status in HTTPStatus}
_LASTING = (Kind.REJECTED, Kind.MODEL, Kind.SETTING, Kind.UNEXPLAINED)
_PACKERS: dict[str, Callable[[bytes], bytes]] = {
    "gzip": partial(gzip.compress, mtime=0),
    "deflate": zlib.compress,
    "zstd": lambda content: import_module("zstandard").compress(content),
    "br": lambda content: import_module("brotli").compress(content, quality=4),
}


class StoredCall(NamedTuple):
    """A request with its response, before it has a place among the draws."""

    request: StoredRequest
    response: Response
    provenance: Provenance
    marks: dict[str, str]
    is_fault: bool
    """Whether it failed in a way that may pass, so that the next recording asks again."""

    def recording(self, label: str, draw: int, attempt: int = 1) -> Recording:
        identity = (draw_key(label, draw), FAULT if self.is_fault else "", attempt)
        call = (self.request.encoded, self.response, self.provenance)
        return new_recording(*identity, *call, marks=self.marks)


def stored_call(forms: RequestForms, sent: Sent, answer: Json, moment: datetime) -> StoredCall:
    """What to store of one of vcrpy's responses, or of an exception in its place.

    `forms` learns of the secrets that are taken out of the response.
    """
    request, time = forms.of(sent), precise_time(moment)
    marks = forms.marks_of(request)
    secrets = [*forms.secrets, *forms.cut, *sent.keys, *(field.value for field in request.hidden)]
    secrets += _cookie_values(sent.headers.get("cookie", "").split(";"))
    # A variable that this request does not carry cannot be echoed, whatever the reply holds.
    carried = "\n".join([sent.url, *sent.headers.values()])
    secrets += [value for value in keys_in_environment() if value in carried]
    url = redacted(public_url(sent.url), secrets)
    if "raised" in answer:
        raised = Response(0, raised=redacted(answer["raised"], secrets, is_error=True))
        return StoredCall(request, raised, Provenance(time, url=url), marks, is_fault=True)
    response, cut = _response(answer, secrets)
    forms.cut += [secret for secret in dict.fromkeys(cut) if secret not in forms.cut]
    model, is_fault = _outcome(request, response)
    request_id = response.header("request-id") or response.header("x-request-id")
    return StoredCall(request, response, Provenance(time, model, request_id, url), marks, is_fault)


def precise_time(moment: datetime) -> str:
    """An export lists calls by time, and several can share a millisecond."""
    return moment.isoformat(timespec="microseconds")


def _outcome(asked: StoredRequest, response: Response) -> tuple[str, bool]:
    """The model that answered, and whether the call met a fault that may pass."""
    status = response.status
    # The SDKs try these again, whatever they say.
    if status in (408, 409, 429) or status >= 500 or response.header("x-should-retry") == "true":
        return "", status >= 400
    if status >= 400:
        kind = failure_from(status, json_in(response)).kind
        return "", kind not in _LASTING or (status in (401, 403) and kind is not Kind.REJECTED)
    try:
        reply = reply_in(asked.api, response)
    except NotAReply:
        # Other services have a path that ends in /messages too.
        body = asked.value.get("body")
        return "", isinstance(body, dict) and not body.keys().isdisjoint({"model", "messages"})
    return reply.model if reply else "", False


def json_in(response: Response) -> object:
    try:
        return msgspec.json.decode(content_of(response))
    except _NOT_JSON:
        return response.text


def _response(answer: Json, hidden: list[str]) -> tuple[Response, list[str]]:
    """The response without any secret, and the secrets that its body held."""
    status, received = answer["status"]["code"], answer["body"].get("string") or b""
    named = {name.lower(): values for name, values in answer["headers"].items()}
    content = _unpacked(received, named.get("content-encoding", ()))
    if len(content) > limits.LINE_BYTES:
        raise InputError(
            f"A response is over the limit of {limits.LINE_BYTES // limits.MB} MB for a recorded "
            "call. If it is a download, name its address in passthrough."
        )
    cookies = [cookie.partition(";")[0] for cookie in named.get("set-cookie", ())]
    fields = credentials_in(content)
    given = [field.value for field in fields if field.value != REDACTED]
    hidden = [*hidden, *_cookie_values(cookies), *given]
    hidden += [value for name in filter(is_secret_header, named) for value in named[name]]
    public, cut = _without(without(content, fields), long_enough(hidden, is_error=status >= 400))
    cut += long_enough(given, is_error=True)
    headers = {
        name: "\n".join(_public_header(name, str(value)) for value in values)
        for name, values in answer["headers"].items()
    }
    response = Response(status, headers=redacted(headers, hidden), packed=content != received)
    if public != content and not response.packed:
        lengths = [name for name in headers if name.lower() == "content-length"]
        response.headers.update(dict.fromkeys(lengths, str(len(public))))
    if (reason := answer["status"].get("message")) != "OK":
        response.reason = redacted(reason, hidden)
    if (version := answer.get("http_version")) != "HTTP/1.1":
        response.version = version
    _put_content(response, public)
    return response, cut


def _cookie_values(pairs: list[str]) -> list[str]:
    return [pair.partition("=")[2].strip() for pair in pairs]


def _public_header(name: str, value: str) -> str:
    """A response's header as it is stored."""
    if name.lower() == "set-cookie":
        return re.sub("=[^;]+", f"={REDACTED}", value, count=1)
    if is_secret_header(name):
        return REDACTED
    # A redirect or a link to the next page may carry a key in its query.
    without_user = re.sub(r"(?<=://)[^/@\s]*@", "", value)
    return re.sub(r"([?&#])([\w.-]+)=([^&#>;\s]*)", _public_parameter, without_user)


def _public_parameter(parameter: re.Match[str]) -> str:
    field = suspect("query", parameter[2], unquote_plus(parameter[3]))
    return (
        f"{parameter[1]}{parameter[2]}=redacted" if field and field.is_credential else parameter[0]
    )


def _unpacked(content: bytes, encodings: Sequence[str]) -> bytes:
    if not encodings:
        return content
    # As the SDKs do it, since they may ask for zstd, which vcrpy cannot unpack.
    import httpx2

    headers = [("content-encoding", name) for name in encodings]
    try:
        return httpx2.Response(200, headers=headers, content=content).content
    except httpx2.DecodingError:
        # Some HTTP libraries hand vcrpy the plain text, and leave the header on.
        return content


def _without(content: bytes, secrets: list[str]) -> tuple[bytes, list[str]]:
    """`content` with all its bytes but the secrets', and the secrets that it held."""
    cut = []
    for secret in secrets:
        before, escaped = content, msgspec.json.encode(secret)[1:-1]
        for form in (secret.encode(), escaped, quote(secret, safe="").encode()):
            content = content.replace(form, REDACTED.encode())
        cut += [secret] * (content != before)
    if secrets and (b"\\u00" in content or b"\\/" in content):
        # JSON has other ways of spelling a key's characters.
        with suppress(*_NOT_JSON):
            value = msgspec.json.decode(content)
            if (public := redacted(value, secrets, is_error=True)) is not value:
                return msgspec.json.encode(public), secrets
    return content, cut


def _put_content(response: Response, content: bytes) -> None:
    """As JSON only where that gives the same bytes back."""
    with suppress(*_NOT_JSON):
        body = msgspec.json.decode(content, type=dict)
        if "json" in response.header("content-type") and msgspec.json.encode(body) == content:
            response.body = body
            return
    with suppress(UnicodeDecodeError):
        if _RELEASED_BINARY not in response.headers.items():
            response.text = content.decode()
            return
    response.base64 = b64encode(content).decode()


def content_of(response: Response) -> bytes:
    if response.base64 is not None:
        return b64decode(response.base64)
    if response.text is None:
        return msgspec.json.encode(response.body)
    is_binary = _RELEASED_BINARY in response.headers.items()
    return b64decode(response.text) if is_binary else response.text.encode()


def answer_of(response: Response, packed: bool | None = None) -> Json:
    """A stored response as vcrpy plays it.

    `packed` says whether the HTTP library expects a body that is still compressed. By default, it
    is taken to be the library that recorded.
    """
    content = content_of(response)
    headers = {name: text.split("\n") for name, text in response.headers.items()}
    if response.base64 is None:
        if _RELEASED_BINARY in response.headers.items():
            del headers[_RELEASED_BINARY[0]]
        if response.text is None and not response.header("content-type"):
            headers["content-type"] = ["application/json"]
    if content and (response.packed if packed is None else packed):
        content = _packed(content, headers)
    reason = _PHRASES.get(response.status, "") if response.reason is None else response.reason
    answer = {
        "status": {"code": response.status, "message": reason},
        "headers": headers,
        "body": {"string": content},
    }
    return answer | {"http_version": response.version} if response.version else answer


def _packed(content: bytes, headers: dict[str, list[str]]) -> bytes:
    """The header stays as it was sent, so the body must be as the header says."""
    for name in [name for name in headers if name.lower() == "content-encoding"]:
        try:
            packed = content
            for encoding in ",".join(headers[name]).lower().split(","):
                packed = _PACKERS.get(encoding.strip(), bytes)(packed)
            return packed
        except ImportError:
            del headers[name]
    return content
