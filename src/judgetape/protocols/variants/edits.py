"""What a variant takes out of a record before the deciding call reads it.

To add an edit, write a subclass of `Edit` and list it in `EDITS`. It then has a key in the study
file, a description and a box in the figures. Code that interprets edits must ask for the classes
that it knows, so a new one is refused by `simulate`, and is no evidence of anything to `diagnose`.

Recordings depend on the edited form, so each edit is frozen once it is released.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from hashlib import sha256
from typing import Annotated, Any, ClassVar

import msgspec
from pydantic import BeforeValidator, Field

from judgetape.core.errors import choices
from judgetape.core.text import counted

Schema = dict[str, Any]

GRADES = ("low", "medium", "high")
_WEIGHT_WORDS = ("importance", "weight", "priority")


def one_or_more(kind: Any) -> Any:
    """The type of a key that takes a value or a list of them, and reads either as a list."""
    listed = BeforeValidator(lambda value: value if isinstance(value, list) else [value])
    return Annotated[list[kind], Field(min_length=1), listed]


@dataclass(frozen=True)
class Edit(ABC):
    """One change to a record. A subclass overrides `keeps_field`, `keeps_item` or `text_kept`."""

    value: Any
    key: ClassVar[str]
    """Its key in a variant's table."""
    accepts: ClassVar[Any]
    """The type of `value`, as pydantic checks it."""
    makes_series: ClassVar[bool] = True
    """Whether a list of values makes a variant of each."""

    @property
    @abstractmethod
    def description(self) -> str:
        """The words that follow "The record of evidence-lock,"."""

    @property
    def label(self) -> str:
        """Its text in a flow diagram."""
        return f"{self.key} {self.value}"

    @property
    def changes_nothing(self) -> bool:
        return False

    @abstractmethod
    def objection(self, schemas: Sequence[Schema | None]) -> str | None:
        """Why it could not change such records, and so would pass for an experiment with no effect.

        The words follow "the record of evidence-lock". A record in free text has no schema.
        """

    def keeps_field(self, name: str) -> bool:
        return True

    def keeps_item(self, index: int, draws: str) -> bool:
        """`draws` is the same in every run, and differs for each item of each record."""
        return True

    def text_kept(self, text: str) -> str:
        return text


class Drop(Edit):
    """Take out some fields, wherever they stand in the record."""

    value: list[str]
    key, accepts, makes_series = "drop", one_or_more(str), False

    @property
    def description(self) -> str:
        return f"without {' and '.join(self.value)}"

    @property
    def label(self) -> str:
        return f"drop\n{', '.join(self.value)}"

    def objection(self, schemas: Sequence[Schema | None]) -> str | None:
        names = list(dict.fromkeys(name for name, _ in fields_of(*schemas)))
        if not names:
            return _FREE_TEXT
        absent = [name for name in self.value if name not in names]
        return f"has no field {absent[0]!r}. {choices(absent[0], names)}" if absent else None

    def keeps_field(self, name: str) -> bool:
        return name not in self.value


class Omit(Edit):
    """Take out each list item with some chance. A larger one takes all that a smaller one does."""

    value: float
    key, accepts = "omit", Annotated[float, Field(ge=0, le=1)]

    @property
    def description(self) -> str:
        return f"less {self.value * 100:g}% of its list items"

    @property
    def label(self) -> str:
        return f"omit {self.value * 100:g}%"

    @property
    def changes_nothing(self) -> bool:
        return not self.value

    def objection(self, schemas: Sequence[Schema | None]) -> str | None:
        kinds = {field["type"] for _, field in fields_of(*schemas)}
        if "array" in kinds:
            return None
        return "has no list. Use `drop` or `cut`." if kinds else _FREE_TEXT

    def keeps_item(self, index: int, draws: str) -> bool:
        return int.from_bytes(sha256(draws.encode()).digest()[:6]) / 2**48 >= self.value


class Cut(Edit):
    """Keep so many characters of each text. A value from an enum is a label, and stays whole."""

    value: int
    key, accepts = "cut", Annotated[int, Field(ge=0)]

    @property
    def description(self) -> str:
        return f"with each text cut to {counted(self.value, 'character')}"

    @property
    def label(self) -> str:
        return f"cut to {self.value}"

    def objection(self, schemas: Sequence[Schema | None]) -> str | None:
        has_text = not all(schemas) or any(is_text(field) for _, field in fields_of(*schemas))
        return None if has_text else "has no text. Use `drop`."

    def text_kept(self, text: str) -> str:
        return text[: self.value]


EDITS: tuple[type[Edit], ...] = (Drop, Omit, Cut)

_FREE_TEXT = (
    "is free text, with no fields to drop or items to omit. Use `cut`, or give its stage a schema."
)


def edited(record: str, schema: Schema | None, edits: Sequence[Edit], draws: str) -> str:
    """`record` in the form in which it was passed on, less what `edits` take from it."""
    if not edits:
        return record
    value = msgspec.json.decode(record) if schema else record
    for edit in edits:
        value = _edited(value, schema or {"type": "string"}, edit, draws)
    return msgspec.json.format(msgspec.json.encode(value), indent=2).decode() if schema else value


def _edited(value: Any, schema: Schema, edit: Edit, place: str) -> Any:
    if type(value) is dict:
        return {
            name: _edited(inner, schema["properties"][name], edit, f"{place}/{name}")
            for name, inner in value.items()
            if edit.keeps_field(name)
        }
    if type(value) is list:
        return [
            _edited(item, schema["items"], edit, f"{place}/{index}")
            for index, item in enumerate(value)
            if edit.keeps_item(index, f"{place}/{index}")
        ]
    return edit.text_kept(value) if is_text(schema) else value


def is_text(schema: Schema) -> bool:
    return schema["type"] == "string" and "enum" not in schema


def fields_of(*schemas: Schema | None) -> Iterator[tuple[str, Schema]]:
    """Every property at any depth, with its schema. A list's items have the list's name."""
    for schema in filter(None, schemas):
        for name, inner in schema.get("properties", {}).items():
            yield name, inner
            while inner["type"] == "array":
                inner = inner["items"]
                yield name, inner
            yield from fields_of(inner)


def importance_fields(*schemas: Schema | None) -> frozenset[str]:
    """The properties in which records of these shapes say how much a criterion matters."""
    return frozenset(
        name
        for name, inner in fields_of(*schemas)
        if any(word in name.lower() for word in _WEIGHT_WORDS) or grades_importance(inner)
    )


def grades_importance(schema: Schema) -> bool:
    return set(schema.get("enum", ())) == set(GRADES)
