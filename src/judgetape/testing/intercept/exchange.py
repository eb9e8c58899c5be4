"""A user's own HTTP request: the form in which it is stored, and what it is matched by."""

import json
from collections.abc import Iterator, Sequence
from functools import lru_cache
from io import IOBase
from operator import itemgetter
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, urlencode, urlsplit

import msgspec

from judgetape.cassettes.recording import digest_of, encode_request, endpoint_of
from judgetape.cassettes.secrets import credentials_in, redacted
from judgetape.core import limits
from judgetape.core.errors import InputError
from judgetape.judges.wire import api_at
from judgetape.judges.wire.api import Api, Json
from judgetape.testing.intercept.credentials import (
    REDACTED,
    is_credential,
    is_credential_field,
    keys_sent,
    without_credential_fields,
)
from judgetape.testing.intercept.rules import Rules

_KEPT_QUERY = ("api-version", "beta")
_NO_RULES = Rules()

Pairs = list[tuple[str, str]]


class Sent(NamedTuple):
    """A request as plain values, which a worker process can hand on."""

    method: str
    url: str
    headers: dict[str, str]
    """By their names in lower case."""
    content: bytes
    label: str = ""
    caller: object = None
    """Tells apart the threads and tasks that have calls in flight."""

    @property
    def retries(self) -> str | None:
        """How often the SDK has tried this call already. None if the sender does not say."""
        return self.headers.get("x-stainless-retry-count")


def sent_of(request: Any, label: str = "", caller: object = None) -> Sent:
    """Read one of vcrpy's requests."""
    headers = {
        name: value if type(value) is str else _text_of(value)
        for name, value in request.headers.lower_items()
    }
    content = _bytes_of(request.body)
    return Sent(request.method.upper(), request.uri, headers, content, label, caller)


def _text_of(value: object) -> str:
    return value.decode("latin-1") if isinstance(value, bytes) else str(value)


def _bytes_of(body: Any) -> bytes:
    if body is None or isinstance(body, bytes | bytearray):
        return bytes(body or b"")
    if isinstance(body, str):
        return body.encode(errors="surrogatepass")
    if isinstance(body, IOBase):
        return _bytes_of(body.read())
    if isinstance(body, Iterator):
        parts = list(body)
        # vcrpy makes a list of whatever can be iterated, a memoryview and a form's pairs too.
        if all(isinstance(part, bytes | bytearray | str) for part in parts):
            return b"".join(map(_bytes_of, parts))
        body = parts
    # aiohttp's `json=` and `data=` arrive as the caller gave them.
    return json.dumps(body, default=_plain).encode()


def _plain(value: Any) -> Any:
    """What stands for a part of a body that is no JSON: a file, a form or a date."""
    if isinstance(value, bytes | bytearray):
        return digest_of(bytes(value))
    if isinstance(value, IOBase) and value.seekable():
        start, content = value.tell(), _bytes_of(value.read())
        value.seek(start)
        return content
    if hasattr(value, "items"):
        return list(value.items())
    for name in ("_fields", "_parts", "_value"):
        # aiohttp's FormData, MultipartWriter and Payload.
        if type(value).__module__.startswith("aiohttp") and hasattr(value, name):
            return getattr(value, name)
    if " at 0x" in (text := str(value)):
        raise InputError(
            f"A request body with a {type(value).__name__} cannot be matched. "
            "Send bytes in its place, or name the address in passthrough."
        )
    return text


class CapturedRequest(NamedTuple):
    """A request as it was sent, with the form of it that is stored."""

    sent: Sent
    api: Api | None
    value: Json
    encoded: bytes
    digest: str


def captured_from(
    sent: Sent, secrets: Sequence[str], rules: Rules = _NO_RULES, cut: Sequence[str] = ()
) -> CapturedRequest:
    """Recordings depend on this form. `cut` is what was taken out of earlier replies."""
    api, value = _with_secrets(sent, secrets, rules, cut)
    value = redacted(value, [*secrets, *keys_sent(sent.url, sent.headers), *_fields_in(sent)])
    whole = encode_request(redacted(value, cut, is_error=True) if cut else value)
    encoded = without_credential_fields(whole)
    if cut or encoded != whole:
        value = msgspec.json.decode(encoded)
    return CapturedRequest(sent, api, value, encoded, digest_of(encoded))


def likely_digest(sent: Sent, secrets: Sequence[str], rules: Rules) -> str:
    """The digest unless the request holds a secret or an unusual number, in a third of the time.

    A stored request that has this digest is the same request, so it serves for looking one up.
    """
    return digest_of(msgspec.json.encode(_with_secrets(sent, secrets, rules, ())[1]))


def other_digests(sent: Sent, secrets: Sequence[str], rules: Rules) -> Iterator[str]:
    """Those under which the same request may have been recorded, had its key another length."""
    _, value = _with_secrets(sent, secrets, rules, ())
    keys = [key for key in keys_sent(sent.url, sent.headers) if key]
    if "body" in value:
        body = encode_request(value["body"])
        for key in keys:
            body = body.replace(encode_request(key)[1:-1], REDACTED.encode())
        start = encode_request({name: value[name] for name in value if name != "body"})[:-1]
        yield digest_of(without_credential_fields(b'%s,"body":%s}' % (start, body)))
    elif "body_sha256" in value:
        value["body_sha256"] = digest_of(sent.content)
    # The first release cut long credentials only, and none from a form.
    yield digest_of(encode_request(redacted(value, [*secrets, *keys, *_fields_in(sent)])))


def matched_digest(encoded: bytes, rules: Rules) -> str:
    """The digest of a stored form, less what `ignore` and `normalize` take out of its body."""
    value = msgspec.json.decode(without_credential_fields(encoded))
    if "body" in value:
        value["body"] = in_fixed_order(rules.matched_part(value["body"], value["url"]))
    try:
        return digest_of(encode_request(value))
    except (TypeError, ValueError) as error:
        raise InputError(f"normalize must return what JSON can hold: {error}.") from None


def _fields_in(sent: Sent) -> list[str]:
    return credentials_in(sent.content)


def _with_secrets(
    sent: Sent, secrets: Sequence[str], rules: Rules, cut: Sequence[str]
) -> tuple[Api | None, Json]:
    api, endpoint, query = _address(sent.method, sent.url)
    value: Json = {"api": api.name if api else sent.method, "url": endpoint}
    if query:
        # A parameter of any name is a credential if it holds one of the keys.
        keys = {*secrets, *keys_sent("", sent.headers)} - {""}
        pairs = [
            (name, REDACTED if text in cut else text)
            for name, text in _public_pairs(query)
            if not (rules.ignores_parameter(name) or (text in keys and "key" in name.lower()))
        ]
        value |= _query(redacted(pairs, keys))
    if sent.content:
        value |= _content(sent.content, sent.headers.get("content-type", ""))
    return api, value


@lru_cache(256)
def _address(method: str, url: str) -> tuple[Api | None, str, str]:
    parts = urlsplit(url)
    return api_at(parts.path) if method == "POST" else None, endpoint_of(url), parts.query


def _public_pairs(query: str) -> Pairs:
    """By name. The values of one name keep their order, which may mean something."""
    pairs = parse_qsl(query, keep_blank_values=True, errors="backslashreplace")
    return sorted((pair for pair in pairs if not is_credential(pair[0])), key=itemgetter(0))


def _query(pairs: Pairs) -> Json:
    """A parameter may be a secret under a name that we do not know, so only a hash is stored."""
    kept = [(name, text) for name, text in pairs if name in _KEPT_QUERY]
    rest = [pair for pair in pairs if pair[0] not in _KEPT_QUERY]
    fields = {"query": urlencode(kept), "query_sha256": rest and digest_of(encode_request(rest))}
    return {name: text for name, text in fields.items() if text}


def _content(content: bytes, content_type: str) -> Json:
    try:
        return {"body": in_fixed_order(msgspec.json.decode(content))}
    except (ValueError, RecursionError):
        pass
    if content_type.startswith("application/x-www-form-urlencoded"):
        content = b"&".join(
            field for field in content.split(b"&") if not is_credential_field(field)
        )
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
