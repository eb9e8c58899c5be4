"""Finding a credential by its name, in a query, a header, JSON, a form or XML.

Each format only says where its names and values stand. `suspect` is the one rule that judges them,
for recording and for `cassette verify` alike. Some names settle it, such as `password`. Others,
such as `key` and `token`, hold ordinary data as often, and then the value decides.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from html import unescape
from itertools import chain
from typing import Literal, NamedTuple
from urllib.parse import unquote_plus

import msgspec

REDACTED = "[redacted]"

Place = Literal["query", "form", "body"]
"""`body` is JSON, XML or lines of text."""

# Names are compared as lower-case words, so `SecretAccessKey` is `secret-access-key`.
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+")
_A_SWITCH = ("is-", "has-", "with-", "include-", "show-")
_NO_CURSOR = "(?!.*(idempotency|cache|page|next|continuation|cursor|partition|routing|surrogate))"
_SURE = re.compile(
    r"(.*-)?([a-z]*pass-?(word|phrase|code)(-\d|-confirm\w*)?|connection-string|passwd|pwd|authorization|jwt"
    r"|code-verifier"
    r"|(api|access|secret|subscription|auth|private|app|client|license|functions|user)-?key(-id)?"
    r"|(secretaccess|accesskey)(key|id)|secret-(string|binary)|(client|saml)-?assertion"
    r"|(access|auth|api|id|refresh|session|security|bearer|private|oauth|subject|app)-?token)"
    r"|.+-secret|(client|api|app)secret|(x-amz-|x-goog-|oauth-|hmac-)(signature|sig|credentials?)"
    rf"|sig|{_NO_CURSOR}x-(.*-)?(key|token|auth)"
)
_LIKELY = re.compile(
    rf"{_NO_CURSOR}(?!(bos|eos|pad|stop)-)(.*-)?token|secret|auth|credentials?|(set-)?cookie|bearer"
    r"|(.*-)?(pass|api-keys|(session|consumer|encryption|signing|master|admin|account|service)-key)"
)
_ONLY_IN_A_QUERY = re.compile(r"key|signature|assertion")
"""A body holds these as ids and as a model's signed thinking, which look as random as a key."""
_HEADER = re.compile(
    rf"{_NO_CURSOR}(.*-)?(key|token|auth|secret|signature)|credentials?"
    r"|(openai|anthropic)-(organization|project|workspace)(-id)?"
)

_KEY_STARTS = ("sk-", "eyJ", "AIza", "Basic ")
_KEY_CHARACTERS = re.compile(r"[\w.~+/=:;|%!*$-]{8,}", re.ASCII)
_UNLIKE_WORDS = re.compile(r"\d{7}|\d[A-Za-z]+\d|[A-Za-z]{21}|[a-z][A-Z]{2}\w*[a-z]|(?i:secret)")
_LONG = 16

# Within a prompt or a reply's text the quotes are escaped, so only JSON's own fields match.
_JSON_NAME = re.compile(rb'"([\w.\[\] -]{3,80}+)"\s*+:\s*+(?:\[\s*+)?+"')
_JSON_VALUE = re.compile(rb'(?:Bearer )?((?:[^"\\]|\\.)*+)"')
_JSON_NUMBER = re.compile(rb'"([\w.-]{0,40}(?i:password|passwd))"\s*+:\s*+(\d++)(?=\s*[,}])')
# These two start with rare fixed characters, which makes the search fast.
_JSON_ADDRESS = re.compile(rb'://[^"\s@?#]*+[@?#][^"\s]*+(?=")')
_JSON_WITHIN = re.compile(rb'\{(?<="\{)\s*+\\"')
_A_SCHEME = re.compile(rb'"[a-z][\w+.-]+\Z')
_A_MODELS_WORDS = re.compile(rb'(content|text|arguments|prompt|input|output|delta|_json)":\s*"\Z')
_NAMED_NEARBY = re.compile(rb'"(?:name|key|type)"\s*:\s*"([\w -]+)"|"([\w -]+)"\s*:\s*\{')
_OF_A_MODELS_TOKEN = re.compile(rb'(?i)"\w*(probs?|probability|logit|offset|token_id)"\s*:')
_FORM = re.compile(rb'[\w.%\[\]-]+=[^\n"<]*\s*')
_FORM_FIELD = re.compile(rb"(?:^|&)([^=&]{3,80})=([^&\s]*)")
_ADDRESS_FIELD = re.compile(rb"(?:[?&#]|\\u0026)([\w.-]{3,80})=([^&#\\]*)")
_ADDRESS_PASSWORD = re.compile(rb"://[^/:@]*:([^/@]+)@")
_UPLOADED_FIELD = re.compile(rb'; name="([^"]{3,80})"\r\n\r\n([^\r]*)')
# A line of YAML, INI or a .env file. Several bare words are more likely a sentence than a value.
_LINE_FIELDS = [
    re.compile(rb"(?m)^[ \t-]*+(?:export )?([\w.-]{3,80}+)[ \t]*+[:=][ \t]*+" + value + rb"\s*?$")
    for value in (rb"""(?:Bearer )?([^\s"']++)""", rb"""["']([^\n"']++)["']""")
]
_STARTS_OF_JSON = (b"{", b"[", b"data:", b"event:")
_XML_FIELDS = (
    re.compile(rb"<(?:[\w.-]+:)?([\w.-]{3,80})(?:\s[^<>]*)?>\s*+(?:<!\[CDATA\[)?([^<]+?)(?:<|]]>)"),
    re.compile(rb"""\s(?:[\w.-]+:)?([\w.-]{3,80})=["']([^"'<]*)["']"""),
)


class Suspect(NamedTuple):
    """A value under a name that a credential may have."""

    place: Place
    name: str
    value: str
    is_credential: bool
    span: tuple[int, int] = (0, 0)
    """Where the value stands in a body's bytes."""
    is_a_number: bool = False

    @property
    def is_doubtful(self) -> bool:
        """Whether only its looks make it a credential, so that it may be an id after all."""
        return _kind_of(self.name) is not _SURE and self.name.lower() != "signature"


def suspect(place: Place, name: str, value: str, span: tuple[int, int] = (0, 0)) -> Suspect | None:
    """Judge whether a field holds a credential. None if no credential goes by its name."""
    kind = _kind_of(name)
    if kind is None:
        return None
    if place == "body" and name in ("pwd", "sig") and (" " in value or value.startswith("/")):
        is_credential = False  # A working directory, or a prescription.
    elif kind is _SURE or value.startswith(_KEY_STARTS):
        is_credential = True
    elif not _KEY_CHARACTERS.fullmatch(value):
        is_credential = False
    elif kind is _LIKELY:
        is_credential = len(value) >= _LONG or bool(re.search(r"\d{3}|(?i:secret)", value))
    else:
        is_credential = place != "body" and bool(_UNLIKE_WORDS.search(value))
    return Suspect(place, name, value, is_credential, span)


@lru_cache(4096)
def _kind_of(name: str | bytes) -> re.Pattern[str] | None:
    words = _in_words(name if isinstance(name, str) else name.decode("latin-1"))
    kinds = () if words.startswith(_A_SWITCH) else (_SURE, _LIKELY, _ONLY_IN_A_QUERY)
    return next((kind for kind in kinds if kind.fullmatch(words)), None)


def _in_words(name: str) -> str:
    return "-".join(_WORD.findall(name[-100:])).lower()


@lru_cache(4096)
def is_secret_header(name: str) -> bool:
    """A header's name always settles it, since few headers are matched or read."""
    return _kind_of(name) is _SURE or bool(_HEADER.fullmatch(_in_words(name)))


def suspects_in(content: bytes) -> list[Suspect]:
    """The suspect fields of a body. Its bytes show its format, since servers often misname it."""
    start = content[:100].lstrip(b"\xef\xbb\xbf \t\r\n")
    if _FORM.fullmatch(content):
        found = _in_fields(content, "form", [_FORM_FIELD], unquote_plus)
    elif content.startswith(b"--") and not content.startswith((b"---\n", b"---\r")):
        found = _in_fields(content, "body", [_UPLOADED_FIELD], str)
    elif start.startswith(b"<"):
        found = _in_fields(content, "body", _XML_FIELDS, lambda text: unescape(text).strip())
    else:
        found = chain(_in_json(content), _in_json_texts(content))
        if not start.startswith(_STARTS_OF_JSON):
            found = chain(found, _in_fields(content, "body", _LINE_FIELDS, str))
    return list(filter(None, found))


def credentials_in(content: bytes) -> list[Suspect]:
    return [field for field in suspects_in(content) if field.is_credential and field.value]


def without(content: bytes, fields: Iterable[Suspect]) -> bytes:
    """`content` with all its bytes but the values of these fields."""
    parts, position = [], 0
    for field in sorted(fields, key=lambda field: (field.span[0], -field.span[1])):
        start, end = field.span
        if start >= position:
            stand_in = f'"{REDACTED}"' if field.is_a_number else REDACTED
            parts += [content[position:start], stand_in.encode()]
            position = end
    return b"".join([*parts, content[position:]])


def _in_fields(
    content: bytes,
    place: Place,
    patterns: Iterable[re.Pattern[bytes]],
    decoded: Callable[[str], str],
) -> Iterator[Suspect | None]:
    for pattern in patterns:
        for field in pattern.finditer(content):
            name, value = (decoded(part.decode(errors="replace")) for part in field.groups())
            yield suspect(place, name, value, field.span(2))


def _in_json(content: bytes) -> Iterator[Suspect | None]:
    """The suspect fields of JSON, which may be a stream of events and not one document."""
    names = _JSON_NAME.findall(content)
    for field in (
        _JSON_NAME.finditer(content) if b"value" in names or any(map(_kind_of, names)) else ()
    ):
        name = field[1]
        if not (
            (_kind_of(name) or name == b"value")
            and (value := _JSON_VALUE.match(content, field.end()))
        ):
            continue
        beside = _rest_of_object(content, field.start(), value.end())
        if name in (b"value", b"key"):
            # As in {"name": "X-Api-Key", "value": …} and "client_secret": {"value": …}.
            nearby = map(b"".join, _NAMED_NEARBY.findall(beside))
            name = next((other for other in nearby if _kind_of(other) is _SURE), name)
        if not (name == b"token" and _OF_A_MODELS_TOKEN.search(beside)):
            yield suspect("body", name.decode(), _unescaped(value[1]), value.span(1))
    for number in _JSON_NUMBER.finditer(content) if b"assw" in content else ():
        found = suspect("body", number[1].decode(), number[2].decode(), number.span(2))
        yield found and found._replace(is_a_number=True)


def _in_json_texts(content: bytes) -> Iterator[Suspect | None]:
    """The suspect fields within a JSON string that is a URL, or an object that no model wrote."""
    for address in _JSON_ADDRESS.finditer(content):
        if not _A_SCHEME.search(content, max(address.start() - 32, 0), address.start()):
            continue
        if password := _ADDRESS_PASSWORD.search(content, *address.span()):
            yield suspect("body", "password", _unescaped(password[1]), password.span(1))
        for field in _ADDRESS_FIELD.finditer(content, *address.span()):
            value = unquote_plus(_unescaped(field[2]))
            yield suspect("form", field[1].decode(), value, field.span(2))
    for opening in _JSON_WITHIN.finditer(content):
        at = opening.start()
        if _A_MODELS_WORDS.search(content, max(at - 16, 0), at):
            continue
        if text := _JSON_VALUE.match(content, at):
            inner = _unescaped(text[1]).encode()
            for found in credentials_in(inner):
                escaped = msgspec.json.encode(inner[slice(*found.span)].decode())[1:-1]
                if start := content.find(b'"%s\\"' % escaped, *text.span()) + 1:
                    yield found._replace(span=(start, start + len(escaped)))


def _unescaped(text: bytes) -> str:
    try:
        return msgspec.json.decode(b'"%s"' % text, type=str)
    except ValueError:
        return text.decode(errors="replace")


def _rest_of_object(content: bytes, start: int, end: int) -> bytes:
    """What stands beside a field: the name of its object, and that object's nearest fields."""
    outer, brace, before = content[max(start - 200, 0) : start].rpartition(b"{")
    if b"}" in before:
        outer, brace, before = b"", b"", before.rpartition(b"}")[2]
    after = re.split(rb"[{}]", content[end : end + 200])[0]
    return re.split(rb"[,{]", outer)[-1] + brace + before + after
