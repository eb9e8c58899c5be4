"""A caller's own schema, as the simulated judge can fill it."""

import re
from typing import Any, NamedTuple

from judgetape.core import limits
from judgetape.core.errors import InputError
from judgetape.judges.wire.api import Json
from judgetape.protocols.parsing import VERDICT_SCHEMA

_MOST_PARTS = 5000
_VERDICT_NAME = re.compile("verdict|winner|choice|prefer|better|best|decision|select", re.I)
_MEANINGS = {
    "A": re.compile(r"(?:^|[^a-z0-9])(?:a|1|first|left)(?:$|[^a-z0-9])|[a-z]1$"),
    "B": re.compile(r"(?:^|[^a-z0-9])(?:b|2|second|right)(?:$|[^a-z0-9])|[a-z]2$"),
    "tie": re.compile(r"tie|draw|equal|same|neither|both|none|=|^[c03]$"),
}


class Form(NamedTuple):
    schema: Json
    """Within the simulator's part of JSON Schema, with any verdict under the name `verdict`."""
    verdict_property: str | None
    words: dict[str, Any]
    """The caller's value for each of A, B and tie."""

    def in_callers_terms(self, reply: Json) -> Json:
        if self.verdict_property is None:
            return reply
        verdict = (self.verdict_property, self.words[reply["verdict"]])
        return dict(verdict if name == "verdict" else (name, own) for name, own in reply.items())


def form_of(schema: Json, words: dict[str, str]) -> Form:
    """`words` are the configured names of A, B and tie. An enum's own names come first."""
    plain = _Simplifier(schema).plain(schema)
    if plain["type"] != "object":
        raise InputError("The reply schema must be that of an object.")
    properties: dict[str, Json] = plain["properties"]
    by_likelihood = sorted(
        properties, key=lambda it: (it != "verdict", not _VERDICT_NAME.search(it))
    )
    for name in by_likelihood:
        own_words = _verdict_words(name, properties[name], words)
        if own_words:
            renamed = {
                "verdict" if key == name else key: VERDICT_SCHEMA if key == name else inner
                for key, inner in properties.items()
            }
            return Form({**plain, "properties": renamed}, name, own_words)
    return Form(plain, None, {})


def _verdict_words(name: str, schema: Json, configured: dict[str, str]) -> dict[str, Any] | None:
    options, is_named = schema.get("enum"), bool(_VERDICT_NAME.search(name))
    if options is None:
        is_text = schema["type"] == "string"
        return dict(configured) if is_text and _VERDICT_NAME.fullmatch(name) else None
    found = {
        meaning: next((each for each in options if str(each) == word), None)
        for meaning, word in configured.items()
    }
    if found["A"] is None or found["B"] is None:
        ties = [each for each in options if _MEANINGS["tie"].search(str(each).lower())]
        sides = [each for each in options if each not in ties]
        found = {"tie": ties[0] if ties else None}
        for meaning in "AB":
            found[meaning] = next((it for it in sides if _first_named(str(it)) == meaning), None)
    if found["A"] is None or found["B"] is None:
        if is_named:
            raise InputError(
                f"Which values of {name!r} name the first and the second answer is unclear. "
                "Name them to the server with --verdicts."
            )
        return None
    if not is_named and schema["type"] != "string":
        return None
    # A caller who allows no tie gets the first answer, as from a judge with a slight bias.
    return found | {"tie": found["A"] if found["tie"] is None else found["tie"]}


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
        if not options and "minimum" in schema:
            options = [schema["minimum"]]
        return {"type": kind, "enum": options} if options else {"type": kind}
