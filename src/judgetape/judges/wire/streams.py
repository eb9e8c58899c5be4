"""Bytes from a server as JSON and as events, and a stream's pieces as the whole that they make."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Any

import msgspec

DONE = {"type": "[DONE]"}
"""Stands for the event that ends a Chat stream, which is not JSON."""

# Some servers repeat these in every piece.
_LABELS = frozenset(("role", "type", "id", "index", "format", "name", "finish_reason"))
_TEXT_PARTS = ("text", "thinking")

_decode = msgspec.json.Decoder().decode


def decoded(content: bytes) -> Any:
    """JSON that may hold half a character, as when an emoji is split between two events."""
    try:
        return _decode(content)
    except ValueError:
        try:
            text = content.decode(errors="surrogatepass")
        except UnicodeDecodeError:
            text = content.decode(errors="replace")
        return json.loads(text, strict=False)


def events_in(chunks: Iterable[bytes]) -> Iterator[dict[str, Any]]:
    """A stream's events, as they arrive. One that is damaged ends it, as a cut would."""
    parts: list[bytes] = []
    for line in chain.from_iterable(_lines_in(chunks)):
        if line.startswith(b"data:"):
            parts.append(line[5:].strip())
        elif parts and not line.strip():
            data, parts = b"\n".join(parts), []
            if data == b"[DONE]":
                yield DONE
            elif data.startswith(b"{"):
                try:
                    yield decoded(data)
                except ValueError:
                    return


def _lines_in(chunks: Iterable[bytes]) -> Iterator[list[bytes]]:
    """The lines that each chunk completes. A CR may be half of a CR LF, so its line must wait."""
    rest = b""
    for chunk in chunks:
        lines = (rest + chunk).splitlines(keepends=True)
        rest = lines.pop() if lines and not lines[-1].endswith(b"\n") else b""
        yield lines
    yield [rest, b""]


def joined(pieces: Sequence[Any]) -> Any:
    """The value that a stream sent in `pieces`: texts run on, and lists and objects grow."""
    pieces = [piece for piece in pieces if piece is not None]
    kinds = set(map(type, pieces))
    if kinds == {str}:
        return "".join(pieces)
    if kinds == {dict}:
        fields: dict[str, list[Any]] = defaultdict(list)
        for name, value in chain.from_iterable(map(dict.items, pieces)):
            fields[name].append(value)
        return {
            name: next(filter(None, values), values[0]) if name in _LABELS else joined(values)
            for name, values in fields.items()
        }
    if list in kinds and kinds <= {list, str}:
        return list(map(joined, _runs_of_parts(pieces)))
    return pieces[-1] if pieces else None


def _runs_of_parts(pieces: Iterable[list[Any] | str]) -> Iterable[list[Any]]:
    """A list's items, each with those that continue it: by its `index`, or as more of a text."""
    runs: dict[object, list[Any]] = {}
    last_kind = None
    for piece in filter(None, pieces):
        for part in [{"type": "text", "text": piece}] if isinstance(piece, str) else piece:
            kind, index = (
                (part.get("type"), part.get("index")) if type(part) is dict else ("", None)
            )
            if type(index) is int:
                # A tool call names its type only once, and a thought's two forms share an index.
                key: object = (None if "function" in part else kind, index)
            else:
                key = next(reversed(runs)) if kind == last_kind in _TEXT_PARTS else len(runs)
            runs.setdefault(key, []).append(part)
            last_kind = kind
    return runs.values()
