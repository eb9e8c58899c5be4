"""Keeping secrets out of cassettes and messages."""

import re
from collections.abc import Iterable
from typing import Any

import msgspec

from judgetape.cassettes.credentials import REDACTED, credentials_in
from judgetape.cassettes.recording import well_formed

_SHORTEST_IN_ERRORS = 6
# Local servers take any word as a key, and a reply that uses that word must stay as it is.
_SHORTEST_IN_REPLIES = 16
# Each starts with a rare fixed character, which makes the search fast. "task-specific-…" is no key.
_KEY_SHAPES = (
    re.compile(rb"-(?<=sk-)(?:(?<![A-Za-z0-9]sk-)|(?<=\\[nrt]sk-))(?=[\w-]*[A-Z0-9])[\w-]{20,}"),
    re.compile(rb"Bearer (?=[\w.~+/-]*\d)[\w.~+/-]{20,}"),
)
_PLACEHOLDER = re.compile(
    rb"(.)\1{7}|x{5}|your.?(own|api|key|open|secret|token|access)|example|placeholder|key.?here"
    rb"|replace.?(me|this|with)|redacted",
    re.IGNORECASE,
)
STAND_IN = re.compile(r"\W*(redacted|none|null|empty|dummy\w*|filtered|x{3,})?\W*", re.IGNORECASE)


def redacted(value: Any, secrets: Iterable[str], is_error: bool = False) -> Any:
    """A JSON value without `secrets`, which some servers echo."""
    try:
        encoded = msgspec.json.encode(value)
    except UnicodeEncodeError:
        encoded = msgspec.json.encode(value := well_formed(value))
    found = [
        secret
        for secret in long_enough(secrets, is_error)
        if msgspec.json.encode(secret)[1:-1] in encoded
    ]
    return _replaced(value, found) if found else value


def long_enough(secrets: Iterable[str], is_error: bool = False) -> list[str]:
    """Those that cannot be an ordinary word of a reply, the longest first."""
    shortest = _SHORTEST_IN_ERRORS if is_error else _SHORTEST_IN_REPLIES
    found = dict.fromkeys(secret for secret in secrets if len(secret) >= shortest)
    return sorted(found, key=len, reverse=True)


def secret_in(line: bytes, secrets: Iterable[str], bodies: Iterable[bytes]) -> str | None:
    """The kind of secret that a cassette's line holds, if any. Never the secret itself.

    `bodies` are the parts of it in which to look for credentials by their names.
    """
    for secret in secrets:
        if len(secret) >= _SHORTEST_IN_REPLIES and msgspec.json.encode(secret)[1:-1] in line:
            return "a key or id that is set in the environment"
    is_shaped = any(
        not _PLACEHOLDER.search(found) for shape in _KEY_SHAPES for found in shape.findall(line)
    )
    if is_shaped:
        return "text in the shape of an API key"
    for field in (field for body in bodies for field in credentials_in(body)):
        if not STAND_IN.fullmatch(field.value):
            return f"a credential in the field {field.name!r}"
    return None


def _replaced(value: Any, secrets: list[str]) -> Any:
    if isinstance(value, dict):
        return {_replaced(key, secrets): _replaced(inner, secrets) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return [_replaced(inner, secrets) for inner in value]
    if isinstance(value, str):
        for secret in secrets:
            value = value.replace(secret, REDACTED)
    return value
