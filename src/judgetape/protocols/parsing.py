"""The one parser of replies' text. When in doubt a reply is unreadable, never guessed."""

import json
import re
from collections.abc import Callable
from typing import Any, TypeVar

import msgspec

from judgetape.core.verdict import Position
from judgetape.protocols.schema import python_type

Parsed = TypeVar("Parsed")

VERDICT_SCHEMA = {"type": "string", "enum": [position.value for position in Position]}

_MOST_OBJECTS = 50
_OBJECT_START = re.compile(r'\{\s*"')
_NAMED_VERDICT = re.compile(r'"verdict"\s*:\s*"([^"]{1,8})"')
_UNREADABLE = (ValueError, msgspec.MsgspecError, RecursionError)

_decode_decision: Callable[[str], Any] = msgspec.json.Decoder(
    msgspec.defstruct(
        "Decision", [("verdict", python_type(VERDICT_SCHEMA)), ("explanation", Any, "")]
    )
).decode


def parse_verdict(text: str, prompt: str = "") -> tuple[Position, str] | None:
    """The position that a deciding reply names, and its explanation."""
    decision = _parse(text, prompt, _decode_decision)
    if decision is None:
        return None
    explanation = decision.explanation if isinstance(decision.explanation, str) else ""
    return Position(decision.verdict.value), explanation


def record_parser(schema: dict[str, Any]) -> Callable[[str, str], str | None]:
    """Make the function that turns a reply into the record that later stages are shown.

    Recordings depend on this form, so it is frozen: the schema's properties alone, in its order,
    indented by two. Whatever else the judge wrote, such as a winner, is not passed on.
    """
    decode = msgspec.json.Decoder(python_type(schema)).decode

    def parse(text: str, prompt: str) -> str | None:
        record = _parse(text, prompt, decode)
        if record is None:
            return None
        return msgspec.json.format(msgspec.json.encode(record), indent=2).decode()

    return parse


def _parse(text: str, prompt: str, decode: Callable[[str], Parsed]) -> Parsed | None:
    try:
        return decode(text)
    except _UNREADABLE:
        pass
    # A server that ignores the schema may put a sentence or a code fence around the object.
    try:
        own = _closing_object(text, prompt)
        return None if own is None else decode(own)
    except _UNREADABLE:
        return None


def _closing_object(text: str, prompt: str) -> str | None:
    """The JSON object that ends the reply, unless the judge may only be quoting it."""
    text = text.rstrip().removesuffix("```").rstrip()
    if len({verdict.strip().lower() for verdict in _NAMED_VERDICT.findall(text)}) > 1:
        return None
    position = 0
    for _ in range(_MOST_OBJECTS):
        start = _OBJECT_START.search(text, position)
        if start is None:
            break
        # Broken JSON raises here: an object within it is a fragment, not the reply.
        _, position = json.JSONDecoder().raw_decode(text, start.start())
        if position == len(text):
            found = text[start.start() :]
            follows_prose = text[: start.start()].strip() not in ("", "```", "```json")
            is_quotation = follows_prose and "".join(found.split()) in "".join(prompt.split())
            return None if is_quotation else found
    return None
