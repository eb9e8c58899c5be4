"""Keeping secrets out of cassettes and messages."""

import os
from collections.abc import Iterable
from typing import Any

import msgspec

_VARIABLES = (
    *("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"),
    *("OPENAI_API_KEY", "OPENAI_ADMIN_KEY", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID"),
)
_SHORTEST_IN_ERRORS = 6
# Local servers take any word as a key, and a reply that uses that word must stay as it is.
_SHORTEST_IN_REPLIES = 16


def secrets_in_environment() -> list[str]:
    found = [os.environ.get(name, "") for name in _VARIABLES]
    for name in ("ANTHROPIC_CUSTOM_HEADERS", "OPENAI_CUSTOM_HEADERS"):
        found += [line.partition(":")[2] for line in os.environ.get(name, "").splitlines()]
    return [secret.strip() for secret in found if secret.strip()]


def redacted(value: Any, secrets: Iterable[str], is_error: bool = False) -> Any:
    """A JSON value without `secrets`, which some servers echo."""
    shortest = _SHORTEST_IN_ERRORS if is_error else _SHORTEST_IN_REPLIES
    encoded = msgspec.json.encode(value)
    found = [
        secret
        for secret in secrets
        if len(secret) >= shortest and msgspec.json.encode(secret)[1:-1] in encoded
    ]
    return _replaced(value, sorted(found, key=len, reverse=True)) if found else value


def _replaced(value: Any, secrets: list[str]) -> Any:
    if isinstance(value, dict):
        return {_replaced(key, secrets): _replaced(inner, secrets) for key, inner in value.items()}
    if isinstance(value, list):
        return [_replaced(inner, secrets) for inner in value]
    if isinstance(value, str):
        for secret in secrets:
            value = value.replace(secret, "[redacted]")
    return value
