"""A user's own HTTP request: the form in which it is stored, and what it is matched by."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from io import IOBase
from itertools import combinations
from operator import itemgetter
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, unquote_plus, urlencode, urlsplit

import msgspec

from judgetape.cassettes.credentials import REDACTED, Suspect, suspect, suspects_in, without
from judgetape.cassettes.draws import HINT
from judgetape.cassettes.recording import digest_of, encode_request, endpoint_of
from judgetape.cassettes.secrets import redacted
from judgetape.core import limits
from judgetape.core.errors import InputError
from judgetape.judges.headers import steering_headers
from judgetape.judges.wire import api_at
from judgetape.judges.wire.api import Api, Json
from judgetape.testing.intercept.credentials import credentials_in_environment, keys_sent
from judgetape.testing.intercept.rules import Rules

HIDDEN = "hidden"
"""The mark that names a request's hidden fields. Calls of releases before 0.3 lack it."""

_KEPT_QUERY = ("api-version", "beta")
_SIGNING = re.compile(r"x-(amz|goog)-(date|expires|signedheaders|algorithm)", re.IGNORECASE)
"""No secrets, but they change with a signed address's signature."""
_MOST_GROUPS = 8
"""Of fields that may be credentials. Every choice among them is looked up."""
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
    hidden: list[Suspect]
    """The fields that were taken for credentials, and so are neither stored nor matched."""

    @property
    def marks(self) -> dict[str, str]:
        """What its line says of the hidden fields, beside the digest."""
        marks = {HIDDEN: ",".join(sorted({field.name for field in self.hidden}))}
        if doubtful := [field.value for field in self.hidden if not field.is_settled_by_name]:
            marks[HINT] = digest_of(ascii(doubtful).encode())[:4]
        return marks


def captured_from(
    sent: Sent, secrets: Sequence[str], rules: Rules = _NO_RULES, cut: Sequence[str] = ()
) -> CapturedRequest:
    """Recordings depend on this form. `cut` is what was taken out of earlier replies."""
    return _captured(sent, secrets, rules, cut, _credentials_of(sent, [*secrets, *cut]))


def likely_digest(sent: Sent, secrets: Sequence[str], rules: Rules) -> str:
    """The digest unless the request holds a secret or an unusual number, in a third of the time.

    A stored request that has this digest is the same request, so it serves for looking one up.
    """
    value = _value_of(sent, secrets, rules, (), _credentials_of(sent, secrets))
    return digest_of(msgspec.json.encode(value))


def other_forms(
    sent: Sent, secrets: Sequence[str], rules: Rules, cut: Sequence[str]
) -> Iterator[CapturedRequest]:
    """Those in which the same request may be stored, the most exact first.

    Its recording settled which fields are credentials. That cannot be told from this request,
    whose key may be a stand-in such as "none", so each choice of fields is tried. This also finds
    the calls of releases before 0.3, which knew fewer names and matched no header.
    """
    groups: dict[object, list[Suspect]] = {}
    for field in _suspects_of(sent):
        is_long = len(field.value) >= 16 and " " not in field.value
        groups.setdefault((field.place, field.name, is_long), []).append(field)
    sizes = range(len(groups) + 1) if len(groups) <= _MOST_GROUPS else (0, len(groups))
    choices = [
        [field for group in chosen for field in group]
        for size in sizes
        for chosen in combinations(groups.values(), size)
    ]
    for hidden in choices:
        form = _captured(sent, secrets, rules, cut, hidden)
        for variant in (form, *_with_keys_cut(form)):
            yield variant
            if "headers" in variant.value:
                value = {name: part for name, part in variant.value.items() if name != "headers"}
                yield _in_form(variant, value)


def _with_keys_cut(form: CapturedRequest) -> Iterator[CapturedRequest]:
    """A body may quote its key. A real one is cut out, but a short stand-in is not."""
    keys = [*keys_sent(form.sent.url, form.sent.headers), *(field.value for field in form.hidden)]
    if "body" in form.value:
        body = whole = encode_request(form.value["body"])
        for key in filter(None, keys):
            if key not in REDACTED:
                body = body.replace(encode_request(key)[1:-1], REDACTED.encode())
        with suppress(ValueError):
            if body != whole:
                yield _in_form(form, form.value | {"body": msgspec.json.decode(body)})


def _in_form(form: CapturedRequest, value: Json) -> CapturedRequest:
    encoded = encode_request(value)
    return form._replace(value=value, encoded=encoded, digest=digest_of(encoded))


def matched_digest(encoded: bytes, rules: Rules) -> str:
    """The digest of a stored form, less what `ignore` and `normalize` take out of its body."""
    value = msgspec.json.decode(encoded)
    if "body" in value:
        value["body"] = in_fixed_order(rules.matched_part(value["body"], value["url"]))
    try:
        return digest_of(encode_request(value))
    except (TypeError, ValueError) as error:
        raise InputError(f"normalize must return what JSON can hold: {error}.") from None


def _suspects_of(sent: Sent) -> list[Suspect]:
    found = [suspect("query", *pair) for pair in _pairs(_address(sent.method, sent.url)[2])]
    if _is_a_form(sent):
        return list(filter(None, found + list(map(_form_suspect, sent.content.split(b"&")))))
    return [*filter(None, found), *suspects_in(sent.content)]


def _credentials_of(sent: Sent, secrets: Sequence[str]) -> list[Suspect]:
    """A key that the environment holds is one, however ordinary it looks."""
    suspects = _suspects_of(sent)
    known = {*secrets, *credentials_in_environment(), REDACTED} if suspects else ()
    return [field for field in suspects if field.is_credential or field.value in known]


def _is_a_form(sent: Sent) -> bool:
    """urllib calls every body a form, JSON too."""
    is_named = sent.headers.get("content-type", "").startswith("application/x-www-form-urlencoded")
    return is_named and not sent.content.lstrip().startswith((b"{", b"[", b"<"))


def _form_suspect(field: bytes) -> Suspect | None:
    name, _, value = field.decode("latin-1").partition("=")
    return suspect("form", unquote_plus(name), unquote_plus(value))


def _captured(
    sent: Sent, secrets: Sequence[str], rules: Rules, cut: Sequence[str], hidden: list[Suspect]
) -> CapturedRequest:
    value = _value_of(sent, secrets, rules, cut, hidden)
    # A key is cut out wherever else the request quotes it. A phrase may be there by chance.
    keys = [field.value for field in hidden if field.place == "query" or " " not in field.value]
    value = redacted(value, [*secrets, *keys_sent(sent.url, sent.headers), *keys])
    if cut:
        value = redacted(value, cut, is_error=True)
    api, encoded = _address(sent.method, sent.url)[0], encode_request(value)
    return CapturedRequest(sent, api, value, encoded, digest_of(encoded), hidden)


def _value_of(
    sent: Sent, secrets: Sequence[str], rules: Rules, cut: Sequence[str], hidden: list[Suspect]
) -> Json:
    api, endpoint, query = _address(sent.method, sent.url)
    value: Json = {"api": api.name if api else sent.method, "url": endpoint}
    if query:
        # A parameter of any name is a credential if it holds one of the keys.
        keys = {*secrets, *keys_sent("", sent.headers)} - {""}
        pairs = [
            (name, REDACTED if text in cut else text)
            for name, text in _pairs(query)
            if not (rules.ignores_parameter(name) or _SIGNING.fullmatch(name))
            and not (text in keys and "key" in name.lower())
            and suspect("query", name, text) not in hidden
        ]
        value |= _query(redacted(pairs, keys))
    if headers := steering_headers(sent.headers, rules.match_headers):
        value["headers"] = headers
    if sent.content:
        value |= _content(sent, [field for field in hidden if field.place != "query"])
    return value


@lru_cache(256)
def _address(method: str, url: str) -> tuple[Api | None, str, str]:
    parts = urlsplit(url)
    return api_at(parts.path) if method == "POST" else None, endpoint_of(url), parts.query


def _pairs(query: str) -> Pairs:
    """By name. The values of one name keep their order, which may mean something."""
    pairs = parse_qsl(query, keep_blank_values=True, errors="backslashreplace") if query else []
    return sorted(pairs, key=itemgetter(0))


def _query(pairs: Pairs) -> Json:
    """A parameter may be a secret under a name that we do not know, so only a hash is stored."""
    kept = [(name, text) for name, text in pairs if name in _KEPT_QUERY]
    rest = [pair for pair in pairs if pair[0] not in _KEPT_QUERY]
    fields = {"query": urlencode(kept), "query_sha256": rest and digest_of(encode_request(rest))}
    return {name: text for name, text in fields.items() if text}


def _content(sent: Sent, hidden: list[Suspect]) -> Json:
    content, content_type = sent.content, sent.headers.get("content-type", "")
    if _is_a_form(sent):
        fields = [it for it in content.split(b"&") if not _SIGNING.match(it[:30].decode("latin-1"))]
        content = b"&".join(field for field in fields if _form_suspect(field) not in hidden)
    elif hidden:
        content = without(content, sorted(hidden, key=lambda field: field.span))
    with suppress(ValueError, RecursionError):
        return {"body": in_fixed_order(msgspec.json.decode(content))}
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
