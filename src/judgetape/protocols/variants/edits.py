"""What a variant does to a record. Recordings depend on the edited form, so it is frozen."""

from collections.abc import Iterator
from dataclasses import dataclass
from hashlib import sha256
from typing import Any

import msgspec

Schema = dict[str, Any]


@dataclass(frozen=True)
class Edit:
    drop: tuple[str, ...] = ()
    """Fields to take out, wherever they stand in the record."""
    omit: float = 0.0
    """The chance that a list item is taken out."""
    cut: int | None = None
    """The characters that are kept of each text. A value from an enum is a label, and is whole."""

    def __bool__(self) -> bool:
        return bool(self.drop or self.omit or self.cut is not None)

    def applied(self, record: str, schema: Schema | None, draws: str) -> str:
        """`record` in the form in which it was passed on, less what this edit takes from it.

        A list item's draw follows from `draws` and from its place alone, so a larger `omit` takes
        out every item that a smaller one does.
        """
        if not self:
            return record
        if schema is None:
            return record[: self.cut]
        value = self._edited(msgspec.json.decode(record), schema, draws)
        return msgspec.json.format(msgspec.json.encode(value), indent=2).decode()

    def _edited(self, value: Any, schema: Schema, place: str) -> Any:
        if type(value) is dict:
            for name in self.drop:
                value.pop(name, None)
            for name, inner in value.items():
                if self.cut is not None or type(inner) is not str:
                    value[name] = self._edited(inner, schema["properties"][name], f"{place}/{name}")
            return value
        if type(value) is list:
            return [
                self._edited(item, schema["items"], f"{place}/{index}")
                for index, item in enumerate(value)
                if not self.omit or _uniform(f"{place}/{index}") >= self.omit
            ]
        return value[: self.cut] if is_text(schema) else value


def _uniform(place: str) -> float:
    return int.from_bytes(sha256(place.encode()).digest()[:6]) / 2**48


def is_text(schema: Schema) -> bool:
    return schema["type"] == "string" and "enum" not in schema


def fields_of(schema: Schema | None) -> Iterator[tuple[str, Schema]]:
    """Every property at any depth, with its schema. A list's items have the list's name."""
    for name, inner in (schema or {}).get("properties", {}).items():
        yield name, inner
        while inner["type"] == "array":
            inner = inner["items"]
            yield name, inner
        yield from fields_of(inner)
