"""The one parser of JSON replies. When in doubt a reply is unreadable, never guessed."""

import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any, Literal, TypeVar

import msgspec

from judgetape.core.verdict import Position
from judgetape.protocols.json_objects import ObjectFinder, members_of, strict_json
from judgetape.protocols.schema import python_type

Parsed = TypeVar("Parsed")

Pick = Literal["only", "first", "last"]

VERDICT_SCHEMA = {"type": "string", "enum": [position.value for position in Position]}

_UNREADABLE = (ValueError, msgspec.MsgspecError, RecursionError)


def record_parser(schema: dict[str, Any]) -> Callable[[str, str], str | None]:
    """Make the function that turns a reply into the record that later stages are shown.

    Recordings depend on this form, so it is frozen: the schema's properties alone, in its order,
    indented by two. Whatever else the judge wrote, such as a winner, is not passed on.
    """
    decode = msgspec.json.Decoder(python_type(schema)).decode

    def parse(text: str, prompt: str) -> str | None:
        record = parse_object(text, prompt, decode)
        if record is None:
            return None
        return msgspec.json.format(msgspec.json.encode(record), indent=2).decode()

    return parse


def parse_object(
    text: str, prompt: str, decode: Callable[[str], Parsed], pick: Pick = "only"
) -> Parsed | None:
    """The object that ends the reply, or else the first or last that `decode` takes."""
    try:
        return decode(text)
    except _UNREADABLE:
        pass
    # A server that ignores the schema may put a sentence or a code fence around the object.
    text = text.rstrip().removesuffix("```").rstrip()
    spans = [span for span in ObjectFinder(text).spans() if pick != "only" or span[1] == len(text)]
    for start, end in spans if pick == "first" else reversed(spans):
        found = text[start:end]
        follows_prose = text[:start].strip().lower() not in ("", "```", "```json")
        # The judge may only be quoting an object that an answer planted.
        if not (follows_prose and "".join(found.split()) in "".join(prompt.split())):
            with suppress(*_UNREADABLE):
                return decode(strict_json(found))
    return None


def values_named(field: str, text: str) -> list[str]:
    """Each value that the last object of `text`, or anything before it, gives `field`.

    That object may nest the name, as in a verdict for each criterion, and this does not count.
    """
    start, end = [(len(text), len(text)), *ObjectFinder(text).spans()][-1]
    before = [quoted or bare for quoted, bare in _member(field).findall(text, 0, start)]
    own = [
        label_text(value) for name, value in members_of(text[start:end] or "{}") if name == field
    ]
    return [*before, *own]


def label_text(value: object) -> str:
    """A field's value as a key of `verdict.labels`, which TOML has as text."""
    return str(value).lower() if isinstance(value, bool) else str(value)


@cache
def _member(field: str) -> re.Pattern[str]:
    return re.compile(rf'"{re.escape(field)}"\s*:\s*(?:"([^"]{{1,80}})"|([\w.+-]+))')
