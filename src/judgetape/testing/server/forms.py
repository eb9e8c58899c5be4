"""A caller's own schema, as the simulated judge can fill it."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from judgetape.core import limits
from judgetape.core.errors import InputError
from judgetape.judges.wire.api import Json
from judgetape.protocols.parsing import VERDICT_SCHEMA

_MOST_PARTS = 5000
_VERDICT_NAME = re.compile("verdict|winner|choice|prefer|better|best|decision|select", re.I)
_TEXT_VERDICT_NAME = re.compile(
    rf"(final|overall)?_?({_VERDICT_NAME.pattern})(ence|red|ion|ed)?_?(answer|response|output)?",
    re.I,
)
_MEANINGS = {
    "A": re.compile(r"(?:^|[^a-z0-9])(?:a|1|first|left)(?:$|[^a-z0-9])|[a-z]1$"),
    "B": re.compile(r"(?:^|[^a-z0-9])(?:b|2|second|right)(?:$|[^a-z0-9])|[a-z]2$"),
    "tie": re.compile(r"tie|draw|equal|same|neither|both|none|=|^[c03]$"),
}


class Form(NamedTuple):
    schema: Json
    """Within the simulator's part of JSON Schema, with any verdict under the name `verdict`."""
    names: list[str]
    """The caller's properties."""
    words: dict[str, dict[str, Any]]
    """For each property that takes the verdict, the caller's values for A, B and tie."""

    def in_callers_terms(self, reply: Json) -> Json:
        verdicts = {name: words[reply["verdict"]] for name, words in self.words.items()}
        return {name: (reply | verdicts)[name] for name in self.names}


def form_of(schema: Json, configured: dict[str, str]) -> Form:
    """`configured` has the server's names for A, B and tie."""
    plain = _Simplifier(schema).plain(schema)
    if plain["type"] != "object":
        raise InputError("The reply schema must be that of an object.")
    properties: dict[str, Json] = plain["properties"]
    found = {name: _verdict_words(name, inner, configured) for name, inner in properties.items()}
    words = {name: own for name, own in found.items() if own}
    others = {name: inner for name, inner in properties.items() if name not in words}
    for name in _verdict_like(others):
        # Filler would be taken for a verdict.
        if not words or name == "verdict":
            raise InputError(
                f"How {name!r} names the first and the second answer is unclear. Make it a "
                "top-level enum, and name its values to the server with --verdicts."
            )
    own = others | {"verdict": VERDICT_SCHEMA} if words else others
    return Form({**plain, "properties": own}, list(properties), words)


def _verdict_like(properties: dict[str, Json]) -> Iterator[str]:
    for name, inner in properties.items():
        is_prose = inner["type"] == "array" or inner == {"type": "string"}
        if _TEXT_VERDICT_NAME.fullmatch(name) or (_VERDICT_NAME.search(name) and not is_prose):
            yield name
        yield from _verdict_like(inner.get("properties", {}))


def _verdict_words(name: str, schema: Json, configured: dict[str, str]) -> dict[str, Any] | None:
    if schema == {"type": "string"}:
        return configured if _TEXT_VERDICT_NAME.fullmatch(name) else None
    if schema["type"] != "string" and not _VERDICT_NAME.search(name):
        return None
    options = schema.get("enum", ())
    found = {
        meaning: next((each for each in options if str(each) == word), None)
        for meaning, word in configured.items()
    }
    ties = [each for each in options if _MEANINGS["tie"].search(str(each).lower())]
    if found["A"] is None or found["B"] is None:
        sides = [each for each in options if each not in ties]
        for meaning in "AB":
            found[meaning] = next((it for it in sides if _first_named(str(it)) == meaning), None)
    if found["A"] is None or found["B"] is None:
        return None
    # A caller who allows no tie gets the first answer, as from a judge with a slight bias.
    ties = [each for each in (found["tie"], *ties) if each not in (None, found["A"], found["B"])]
    return found | {"tie": (*ties, found["A"])[0]}


def _first_named(option: str) -> str | None:
    """Which answer an option such as "model_a" or "B>A" puts first."""
    found = {meaning: _MEANINGS[meaning].search(option.lower()) for meaning in "AB"}
    starts = {meaning: match.start() for meaning, match in found.items() if match}
    return min(starts, key=starts.__getitem__, default=None)


class _Simplifier:
    """Follows references, and takes the first real choice of a union."""

    def __init__(self, root: Json) -> None:
        self._root = root
        self._parts = 0

    def plain(self, schema: Json, depth: int = 0) -> Json:
        self._parts += 1
        if depth > 3 * limits.SCHEMA_NESTING or self._parts > _MOST_PARTS:
            raise InputError("The reply schema is recursive, or too large to be filled.")
        if "$ref" in schema:
            target = self._root
            for name in schema["$ref"].split("/")[1:]:
                target = target[name]
            return self.plain(target, depth + 1)
        if union := schema.get("anyOf") or schema.get("oneOf") or schema.get("allOf"):
            return self.plain(next(it for it in union if it.get("type") != "null"), depth + 1)
        options = [schema["const"]] if "const" in schema else schema.get("enum")
        kind = schema.get("type", "object" if "properties" in schema else "string")
        kind = kind if isinstance(kind, str) else next(it for it in kind if it != "null")
        if kind == "object":
            inner = schema.get("properties", {}).items()
            return {"type": kind, "properties": {k: self.plain(v, depth + 1) for k, v in inner}}
        if kind == "array":
            return {"type": kind, "items": self.plain(schema.get("items", {}), depth + 1)}
        if not options and kind in ("integer", "number"):
            # Anthropic's SDK checks bounds that it does not send, and most scales include 1.
            options = [schema.get("minimum", schema.get("maximum", 1))]
        return {"type": kind, "enum": options} if options else {"type": kind}
