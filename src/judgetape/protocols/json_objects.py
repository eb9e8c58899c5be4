"""JSON as models write it: inside prose, with LaTeX's backslashes and raw line breaks."""

import json
import re
from collections.abc import Iterator

MOST_OBJECTS = 50
"""In one reply. It keeps the time that a reply takes in proportion to its length."""

OBJECT_START = re.compile(r'\{\s*"')

_ESCAPE = re.compile(r'\\(?:(["\\/bfnrt]|u[0-9a-fA-F]{4})|)')
_DECODER = json.JSONDecoder(strict=False)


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


def strict_json(text: str) -> str:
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
