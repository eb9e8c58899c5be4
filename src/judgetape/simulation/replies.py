"""Fill any reply schema with the simulated judge's notes, explanation and verdict."""

from collections.abc import Iterator, Sequence
from typing import Any

import msgspec

from judgetape.protocols.variants.edits import GRADES, grades_importance, is_text
from judgetape.simulation.notes import Note
from judgetape.simulation.world import UNIT

Schema = dict[str, Any]
_Path = tuple[str | None, ...]
"""Property names from the root. None steps into an array."""

_HEADINGS = ("name", "criterion", "title", "aspect", "dimension")
_NON_COMMITTAL = ("tie", "none", "neither", "equal", "unknown", "unclear")


class ReplyForm:
    """A schema, compiled to format strings. One text property carries the notes."""

    def __init__(self, schema: Schema, decides: bool, field: str | None = None) -> None:
        """`field` is the property that holds the verdict or the score."""
        self._field = (field or "verdict",) if decides or field else None
        texts = [path for path in _free_texts(schema) if path != self._field]
        self._explanation = None
        if decides:
            plain = [path for path in texts if len(path) == 1]
            self._explanation = ("explanation",) if ("explanation",) in plain else (*plain, None)[0]
            texts = [path for path in texts if path != self._explanation]
        self._carrier = max(texts, key=_suits_notes, default=None)
        self.has_notes = self._carrier is not None
        """For a deciding stage, this is what it means to write out criteria and evidence."""
        self._list: _Path | None = self._carrier
        while self._list and self._list[-1] is not None:
            self._list = self._list[:-1]
        self.lists_notes = bool(self._list)
        self._item = ""
        self._whole = self._compiled(schema, (), in_item=False)

    def filled(self, notes: Sequence[Note], explanation: str = "", label: str = "") -> str:
        """`label` is in JSON already. None of our other texts needs escaping."""
        if not self._list:
            body = "; ".join(note.text for note in notes)
        else:
            body = ",".join(
                self._item.format(text, name, GRADES[min(int(weight * 4 / UNIT), 2)])
                for name, weight, text in notes
            )
        return self._whole.format(body, explanation, label)

    def _compiled(self, schema: Schema, path: _Path, in_item: bool) -> str:
        if schema["type"] == "object":
            members = (
                f"{_literal(name)}:{self._compiled(inner, (*path, name), in_item)}"
                for name, inner in schema["properties"].items()
            )
            return "{{" + ",".join(members) + "}}"
        if schema["type"] == "array" and (*path, None) == self._list:
            self._item = self._compiled(schema["items"], (*path, None), in_item=True)
            return "[{0}]"
        if schema["type"] == "array":
            return f"[{self._compiled(schema['items'], (*path, None), in_item)}]"
        if path == self._carrier:
            return '"{0}"'
        if path == self._explanation or (in_item and _is_heading(path) and is_text(schema)):
            return '"{1}"'
        if path == self._field:
            return "{2}"
        if in_item and grades_importance(schema):
            return '"{2}"'
        return _literal(_filler(schema))


def _free_texts(schema: Schema, path: _Path = ()) -> Iterator[_Path]:
    if is_text(schema):
        yield path
    elif schema["type"] == "array":
        yield from _free_texts(schema["items"], (*path, None))
    for name, inner in schema.get("properties", {}).items():
        yield from _free_texts(inner, (*path, name))


def _is_heading(path: _Path) -> bool:
    return str(path[-1]).lower() in _HEADINGS


def _suits_notes(path: _Path) -> tuple[bool, bool]:
    return not _is_heading(path), None in path


def _filler(schema: Schema) -> object:
    """A value that says as little as the schema allows."""
    options = schema.get("enum")
    if options:
        middle = options[len(options) // 2]
        return next((option for option in options if str(option).lower() in _NON_COMMITTAL), middle)
    return {"string": "As noted.", "integer": 0, "number": 0, "boolean": False}[schema["type"]]


def _literal(value: object) -> str:
    return msgspec.json.encode(value).decode().replace("{", "{{").replace("}", "}}")
