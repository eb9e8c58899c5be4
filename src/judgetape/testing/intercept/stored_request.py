"""The form in which a user's own request is stored and matched. Recordings depend on it.

The form is JSON with the `api` or the method, the `url`, a hash of the query, the headers that
steer the reply, and the `body` or a hash of it. It holds no credential.
"""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import combinations
from operator import itemgetter
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, unquote_plus, urlencode, urlsplit

import msgspec

from judgetape.cassettes.credentials import REDACTED, Suspect, suspect, suspects_in, without
from judgetape.cassettes.draws import HINT
from judgetape.cassettes.recording import digest_of, encode_request, endpoint_of
from judgetape.cassettes.secrets import STAND_IN, redacted
from judgetape.core import limits
from judgetape.core.errors import InputError
from judgetape.judges.headers import steering_headers
from judgetape.judges.providers import secrets_in_environment
from judgetape.judges.wire import api_at
from judgetape.judges.wire.api import Api, Json
from judgetape.testing.intercept.rules import Rules
from judgetape.testing.intercept.sent import Sent

HIDDEN = "hidden"
"""The mark that names a request's hidden fields. Calls of releases before 0.3 lack it."""
ANY_FIELD = "*"

_KEPT_QUERY = ("api-version", "beta")
_SIGNING = re.compile(r"x-(amz|goog)-(date|expires|signedheaders|algorithm)", re.IGNORECASE)
"""No secrets, but they change with a signed address's signature."""
_MOST_GROUPS = 8
"""Of fields that may be credentials. Every choice among them is looked up."""
_SECRET_VARIABLES = ("_KEY", "_TOKEN", "_SECRET", "_PASSWORD")


class StoredRequest(NamedTuple):
    """A request as it was sent, with the form of it that is stored."""

    sent: Sent
    value: Json
    encoded: bytes
    digest: str
    hidden: list[Suspect]
    """The fields that were taken for credentials, and so are neither stored nor matched."""

    @classmethod
    def of(cls, sent: Sent, value: Json, hidden: list[Suspect]) -> "StoredRequest":
        encoded = encode_request(value)
        return cls(sent, value, encoded, digest_of(encoded), hidden)

    @property
    def api(self) -> Api | None:
        return _address(self.sent)[0]


class RequestForms:
    """Gives requests their stored forms, with what one block knows of secrets."""

    def __init__(self, rules: Rules) -> None:
        self.rules = rules
        self.secrets = secrets_in_environment()
        self.cut: list[str] = []
        """Secrets taken out of replies. Replay cannot send them on, so none is matched."""

    def of(self, sent: Sent) -> StoredRequest:
        suspects = _suspects_of(sent)
        hidden = [field for field in suspects if field.is_credential or self._is_known(field)]
        return self._hiding(sent, hidden)

    def marks_of(self, request: StoredRequest) -> dict[str, str]:
        """What a line says of its request's hidden fields, beside the digest."""
        marks = {HIDDEN: ",".join(sorted({field.name for field in request.hidden}))}
        if doubtful := [
            field.value
            for field in request.hidden
            if field.is_doubtful and not self._is_known(field)
        ]:
            marks[HINT] = digest_of(ascii(doubtful).encode())[:4]
        return marks

    def others_of(self, sent: Sent) -> Iterator[StoredRequest]:
        """The forms in which the same request may be stored, the most exact first.

        Its recording settled which fields are credentials. That cannot be told from this request,
        whose key may be a stand-in such as "none", so each choice of fields is tried. This also
        finds the calls of releases before 0.3, which knew fewer names and matched no header.
        """
        for hidden in _choices_among(_suspects_of(sent)):
            plain = self._hiding(sent, hidden)
            for form in (plain, *_with_short_keys_cut(plain)):
                yield form
                if "headers" in form.value:
                    value = {name: part for name, part in form.value.items() if name != "headers"}
                    yield StoredRequest.of(sent, value, hidden)

    def _is_known(self, field: Suspect) -> bool:
        """A key that is known from elsewhere is one however it looks, and so is a stand-in."""
        if field.place != "body" and STAND_IN.fullmatch(field.value):
            return True
        return field.value in (*self.secrets, *self.cut, *keys_in_environment(), REDACTED)

    def _hiding(self, sent: Sent, hidden: list[Suspect]) -> StoredRequest:
        # A key is cut out wherever else the request quotes it. A phrase may be there by chance.
        keys = [field.value for field in hidden if field.place == "query" or " " not in field.value]
        value = redacted(self._value_of(sent, hidden), [*self.secrets, *sent.keys, *keys])
        if self.cut:
            value = redacted(value, self.cut, is_error=True)
        return StoredRequest.of(sent, value, hidden)

    def _value_of(self, sent: Sent, hidden: list[Suspect]) -> Json:
        api, endpoint, pairs = _address(sent)
        value: Json = {"api": api.name if api else sent.method, "url": endpoint}
        if pairs:
            public = [pair for pair in pairs if suspect("query", *pair) not in hidden]
            value |= self._query_of(sent, public)
        if headers := steering_headers(sent.headers, self.rules.match_headers):
            value["headers"] = headers
        if sent.content:
            value |= _body_of(sent, [field for field in hidden if field.place != "query"])
        return value

    def _query_of(self, sent: Sent, pairs: list[tuple[str, str]]) -> Json:
        """A parameter may be a secret under a name that we do not know, so it is only hashed."""
        keys = {*self.secrets, *sent.keys}
        pairs = [
            (name, REDACTED if text in self.cut else redacted(text, keys))
            for name, text in pairs
            if not (self.rules.ignores_parameter(name) or _SIGNING.fullmatch(name))
            and not (text in keys and "key" in name.lower())
        ]
        kept = urlencode([pair for pair in pairs if pair[0] in _KEPT_QUERY])
        rest = [pair for pair in pairs if pair[0] not in _KEPT_QUERY]
        fields = {"query": kept, "query_sha256": rest and digest_of(encode_request(rest))}
        return {name: text for name, text in fields.items() if text}


def keys_in_environment() -> list[str]:
    """Those of any service, such as SEARCH_API_KEY, under whatever name they are then sent."""
    return [os.getenv(name, "") for name in os.environ if name.endswith(_SECRET_VARIABLES)]


def matched_part(encoded: bytes, rules: Rules) -> Json:
    """A stored form, less what `ignore` and `normalize` take out of its body."""
    value: Json = msgspec.json.decode(encoded)
    if "body" in value:
        value["body"] = in_fixed_order(rules.matched_part(value["body"], value["url"]))
    return value


def matched_digest(encoded: bytes, rules: Rules) -> str:
    value = matched_part(encoded, rules)
    try:
        return digest_of(encode_request(value))
    except (TypeError, ValueError) as error:
        raise InputError(f"normalize must return what JSON can hold: {error}.") from None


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


def _address(sent: Sent) -> tuple[Api | None, str, list[tuple[str, str]]]:
    return _parsed_address(sent.method, sent.url)


@lru_cache(256)
def _parsed_address(method: str, url: str) -> tuple[Api | None, str, list[tuple[str, str]]]:
    """The query is sorted by name. One name's values keep their order, which may mean something."""
    parts = urlsplit(url)
    pairs = parse_qsl(parts.query, keep_blank_values=True, errors="backslashreplace")
    api = api_at(parts.path) if method == "POST" else None
    return api, endpoint_of(url), sorted(pairs, key=itemgetter(0))


def _body_of(sent: Sent, hidden: list[Suspect]) -> Json:
    if sent.is_a_form:
        content = "&".join(
            field
            for field in _form_fields(sent)
            if not _SIGNING.match(field) and _form_suspect(field) not in hidden
        ).encode("latin-1")
    else:
        content = without(sent.content, hidden)
    with suppress(ValueError, RecursionError):
        return {"body": in_fixed_order(msgspec.json.decode(content))}
    # An upload's boundary is drawn anew for each call.
    boundary = sent.headers.get("content-type", "").partition("boundary=")[2].strip('"').encode()
    return {"body_sha256": digest_of(content.replace(boundary, b"") if boundary else content)}


def _suspects_of(sent: Sent) -> list[Suspect]:
    in_query = [suspect("query", *pair) for pair in _address(sent)[2]]
    in_body = (
        map(_form_suspect, _form_fields(sent)) if sent.is_a_form else suspects_in(sent.content)
    )
    return [field for field in (*in_query, *in_body) if field]


def _form_fields(sent: Sent) -> list[str]:
    return sent.content.decode("latin-1").split("&")


def _form_suspect(field: str) -> Suspect | None:
    name, _, value = field.partition("=")
    return suspect("form", unquote_plus(name), unquote_plus(value))


def _choices_among(suspects: list[Suspect]) -> Iterator[list[Suspect]]:
    """Each set of fields that a recording may have hidden, from none to all.

    Fields of one name go together, unless only some are as long as a key.
    """
    groups: dict[object, list[Suspect]] = {}
    for field in suspects:
        is_long = len(field.value) >= 16 and " " not in field.value
        groups.setdefault((field.place, field.name, is_long), []).append(field)
    for size in range(len(groups) + 1) if len(groups) <= _MOST_GROUPS else (0, len(groups)):
        for chosen in combinations(groups.values(), size):
            yield [field for group in chosen for field in group]


def _with_short_keys_cut(form: StoredRequest) -> Iterator[StoredRequest]:
    """A body may quote its key. A real one is cut out, but a short stand-in is not."""
    if "body" not in form.value:
        return
    body = whole = encode_request(form.value["body"])
    for key in (*form.sent.keys, *(field.value for field in form.hidden)):
        if key not in REDACTED:
            body = body.replace(encode_request(key)[1:-1], REDACTED.encode())
    with suppress(ValueError):
        if body != whole:
            value = form.value | {"body": msgspec.json.decode(body)}
            yield StoredRequest.of(form.sent, value, form.hidden)
