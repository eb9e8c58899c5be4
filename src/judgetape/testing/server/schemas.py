"""A caller's reply schema, from its request or its prompt, reduced to what the simulator fills."""

import json
import re
from contextlib import suppress
from itertools import islice
from typing import Any

from judgetape.core import limits
from judgetape.core.errors import InputError
from judgetape.judges.wire.api import Json
from judgetape.testing.server.wording import PASTED

_MOST_PARTS = 5000
_MOST_TRIES = 50
_BOUNDS = ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum")
_NO_BOUND = 2**31 - 1
"""Some libraries give every integer the bounds of its type."""
# Anthropic's SDK moves the bounds that its API does not take into the description.
_MOVED_BOUND = re.compile(r"\b(minimum|maximum|exclusiveM(?:in|ax)imum): (-?[0-9]+(?:\.[0-9]+)?)")
_EXAMPLE = re.compile(r"""\{\s*["'][\w -]+["']\s*:[^{}]*\}""")
_KEY = re.compile(r"""[{,\n]\s*["']([\w -]+)["']\s*:""")
_ALTERNATIVES = re.compile(r"\s*(?:\||/|,? or |,)\s*")


def plain_schema(schema: Json) -> Json:
    plain = _Simplifier(schema).plain(schema)
    if plain["type"] != "object":
        raise InputError("The reply schema must be that of an object.")
    return plain


class _Simplifier:
    """Follows references, and takes the first real choice of a union."""

    def __init__(self, root: Json) -> None:
        self._root = root
        self._parts = 0

    def plain(self, schema: Json, depth: int = 0) -> Json:
        self._parts += 1
        if depth > 3 * limits.SCHEMA_NESTING or self._parts > _MOST_PARTS:
            raise InputError("The reply schema is recursive, or too large to be filled.")
        moved = _MOVED_BOUND.findall(schema.get("description") or "")
        facts = {key: float(value) for key, value in moved}
        facts |= {
            key: schema[key] for key in _BOUNDS if abs(schema.get(key, _NO_BOUND)) < _NO_BOUND
        }
        facts |= {"description": schema["description"]} if schema.get("description") else {}
        return self._shape(schema, depth + 1) | facts

    def _shape(self, schema: Json, depth: int) -> Json:
        if "$ref" in schema:
            target = self._root
            for name in schema["$ref"].split("/")[1:]:
                target = target[name]
            return self.plain(target, depth)
        if union := schema.get("anyOf") or schema.get("oneOf") or schema.get("allOf"):
            parts = [self.plain(choice, depth) for choice in union if choice.get("type") != "null"]
            options = [option for part in parts for option in part.get("enum", ())]
            return parts[0] | {"enum": options} if "enum" in parts[0] else parts[0]
        kind = schema.get("type", "object" if "properties" in schema else "string")
        kind = kind if isinstance(kind, str) else next(name for name in kind if name != "null")
        if kind == "object":
            inner = schema.get("properties", {}).items()
            return {"type": kind, "properties": {k: self.plain(v, depth) for k, v in inner}}
        if kind == "array":
            return {"type": kind, "items": self.plain(schema.get("items", {}), depth)}
        listed = [schema["const"]] if "const" in schema else schema.get("enum") or ()
        options = [option for option in listed if option is not None]
        return {"type": kind, "enum": options} if options else {"type": kind}


def schema_pasted(prompt: str) -> Json | None:
    """A JSON Schema that the prompt holds, as libraries paste one for a server that takes none."""
    if '"properties"' not in prompt:
        return None
    decoder = json.JSONDecoder()
    for opening in islice(re.finditer(r'\{\s*"', prompt), _MOST_TRIES):
        with suppress(ValueError):
            found = decoder.raw_decode(prompt, opening.start())[0]
            if isinstance(found.get("properties"), dict):
                return dict(found)
    return None


def schema_shown(prompt: str) -> Json | None:
    """The schema of the prompt's last flat example, such as {"winner": "A" or "B", "why": "…"}."""
    for found in reversed(list(_EXAMPLE.finditer(prompt))):
        if PASTED not in found[0]:
            if (
                prompt[: found.start()].rstrip("[ \n").endswith('":')
                and "}" in prompt[found.end() :]
            ):
                return None  # It is only the inside of a larger one.
            _, *parts = _KEY.split(found[0][:-1])
            values = map(_value_schema, parts[1::2])
            return {"type": "object", "properties": dict(zip(parts[::2], values, strict=True))}
    return None


def options_in(text: str) -> list[str]:
    """The alternatives of `"A" | "B"`, of `<A or B>`, or of a sentence that quotes them."""
    quoted = [text for _, text in re.findall(r"""(?<!\w)(["'`])([^"'`]{1,40})\1""", text)]
    if len(quoted) > 1:
        return quoted
    options = _ALTERNATIVES.split(text.strip(" \n,\"'<>"))
    are_short = all(len(option.split()) <= 2 for option in options)
    return options if len(options) > 1 and are_short else []


def _value_schema(example: str) -> Json:
    text = example.strip(" \n,")
    if text.startswith("["):
        return {"type": "array", "items": _value_schema(text.strip("[]").partition(",")[0])}
    options: list[Any] = options_in(text)
    kind = "string"
    if text[:1] not in ("'", '"'):
        if re.search(r"\b(?:true|false|bool(?:ean)?)\b", text, re.I):
            kind, options = "boolean", []
        elif options and all(map(str.isdecimal, options)):
            kind, options = "integer", list(map(int, options))
        elif re.search(r"[0-9]|\b(?:int(?:eger)?|number|float|score)\b", text):
            kind, options = "number" if re.search(r"[0-9]\.[0-9]|float", text) else "integer", []
    return {"type": kind, "description": text} | ({"enum": options} if options else {})
