"""Finding the JSON object in a reply. When in doubt a reply is unreadable, never guessed.

Models write it inside prose, as a Python dict, and with LaTeX's backslashes and raw line breaks.
"""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from typing import Literal, TypeVar

import msgspec

Parsed = TypeVar("Parsed")

Pick = Literal["only", "first", "last"]

MOST_OBJECTS = 50
"""In one reply. It keeps the time that a reply takes in proportion to its length."""

OBJECT_START = re.compile(r'\{\s*"')

_ESCAPE = re.compile(r'\\(?:(["\\/bfnrt]|u[0-9a-fA-F]{4})|)')
_DECODER = json.JSONDecoder(strict=False)

_DICT_START = re.compile(r"\{\s*'")
_EITHER_START = re.compile(r"""\{\s*['"]""")
_PYTHON_TOKEN = re.compile(
    r""""(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'|[{}]|True|False|None|(?P<unclosed>["'])""", re.S
)
_WITHIN_QUOTES = re.compile(r'\\.|"', re.S)
_JSON_SPELLING = {"True": "true", "False": "false", "None": "null", "\\'": "'", '"': '\\"'}

_UNREADABLE = (ValueError, msgspec.MsgspecError, RecursionError)
_skip_object = msgspec.json.Decoder(msgspec.defstruct("AnyObject", [])).decode


def is_one_object(text: str) -> bool:
    """Whether `text` is a valid JSON object and nothing else, as nearly every reply is."""
    try:
        _skip_object(text)
    except _UNREADABLE:
        return False
    return True


def parse_object(
    text: str, sources: str, decode: Callable[[str], Parsed], pick: Pick = "only"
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
        if not (follows_prose and "".join(found.split()) in "".join(sources.split())):
            with suppress(*_UNREADABLE):
                return decode(_strict_json(found))
    return None


def values_named(field: str, text: str) -> list[str]:
    """Each value that the last object of `text`, or anything before it, gives `field`.

    That object may nest the name, as in a verdict for each criterion, and this does not count.
    """
    start, end = [(len(text), len(text)), *ObjectFinder(text).spans()][-1]
    before = [quoted or bare for quoted, bare in _member(field).findall(text, 0, start)]
    within = [
        label_text(value) for name, value in members_of(text[start:end] or "{}") if name == field
    ]
    return [*before, *within]


def label_text(value: object) -> str:
    """A field's value as a key of `verdict.labels`, which TOML has as text."""
    return str(value).lower() if isinstance(value, bool) else str(value)


@cache
def _member(field: str) -> re.Pattern[str]:
    return re.compile(rf'"{re.escape(field)}"\s*:\s*(?:"([^"]{{1,80}})"|([\w.+-]+))')


class ObjectFinder:
    def __init__(self, text: str) -> None:
        # A space for each stray backslash, so that positions stay those of `text`.
        self._text = _ESCAPE.sub(lambda found: found[0] if found[1] else " ", text)

    def end_of(self, start: int) -> int | None:
        """Where the object at `start` ends, or None if it is broken."""
        try:
            return _DECODER.raw_decode(self._text, start)[1]
        except (ValueError, RecursionError):
            return None

    def spans(self) -> Iterator[tuple[int, int]]:
        """The outermost objects, up to a broken one: what lies within that is a fragment."""
        position = 0
        for _ in range(MOST_OBJECTS):
            found = OBJECT_START.search(self._text, position)
            end = found and self.end_of(found.start())
            if not found or not end:
                return
            yield found.start(), end
            position = end


def with_dicts_as_json(text: str) -> str:
    """`text` with each Python dict, such as {'verdict': 'A'}, spelled as a JSON object."""
    if not _DICT_START.search(text):
        return text
    parts: list[str] = []
    position = 0
    while opening := _EITHER_START.search(text, position):
        depth = 0
        for token in _PYTHON_TOKEN.finditer(text, opening.start()):
            if token["unclosed"]:
                return "".join([*parts, text[position:]])
            parts += text[position : token.start()], _as_json(token[0])
            position = token.end()
            depth += {"{": 1, "}": -1}.get(token[0], 0)
            if not depth:
                break
    return "".join([*parts, text[position:]])


def _as_json(token: str) -> str:
    if not token.startswith("'"):
        return _JSON_SPELLING.get(token, token)
    inner = _WITHIN_QUOTES.sub(lambda found: _JSON_SPELLING.get(found[0], found[0]), token[1:-1])
    return f'"{inner}"'


def with_object_last(text: str) -> str:
    """`text` with any remark that follows its object moved to the front.

    The object must start the reply or have its lines to itself. One within a sentence is only
    mentioned, as in: It ends with {"verdict": "A"}, but B is better.
    """
    for start, end in reversed(list(ObjectFinder(text).spans())):
        before, after = text[:start], text[end:]
        if not after.strip("` \t\r\n"):
            break
        beside = before.rpartition("\n")[2], after.partition("\n")[0]
        is_fenced = after.lstrip().startswith("```")
        if is_fenced or not before.strip() or not "".join(beside).strip():
            return f"{after}\n{text[:end]}"
    return text


def _strict_json(text: str) -> str:
    """An object that `ObjectFinder` found, as valid JSON. Half an emoji becomes U+FFFD."""
    strict = json.dumps(_DECODER.decode(_escaped(text)), ensure_ascii=False)
    return strict.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def members_of(text: str) -> list[tuple[str, object]]:
    """The names and values of an object that `ObjectFinder` found. A name may come twice."""
    members: list[tuple[str, object]] = json.loads(
        _escaped(text), strict=False, object_pairs_hook=list
    )
    return members


def _escaped(text: str) -> str:
    return _ESCAPE.sub(lambda found: found[0] if found[1] else r"\\", text)
