"""Reply schemas: the part of JSON Schema that both providers enforce, compiled to a decoder."""

from enum import Enum
from typing import Annotated, Any, Literal

from msgspec import Meta, defstruct

from judgetape.core import limits
from judgetape.core.errors import choices

_SCALARS: dict[str, Any] = {"string": str, "integer": int, "number": float, "boolean": bool}
_KEYWORDS = {
    "object": ("properties", "required", "additionalProperties"),
    "array": ("items", "minItems"),
    "string": ("enum",),
    "integer": ("enum",),
    "number": (),
    "boolean": (),
}


class _AnyCase(Enum):
    """Anthropic does not promise an enum's letter case, nor does a server that ignores schemas."""

    @classmethod
    def _missing_(cls, value: object) -> Enum | None:
        typed = str(value).strip().lower()
        return next((member for member in cls if member.value.lower() == typed), None)


def completed(schema: Any, place: str = "schema", depth: int = 1) -> dict[str, Any]:
    """Check `schema`, and spell out what providers demand: no optional or extra properties."""
    if depth > limits.SCHEMA_NESTING:
        raise ValueError(f"{place}: is nested more than {limits.SCHEMA_NESTING} levels deep.")
    kind = schema.get("type") if isinstance(schema, dict) else None
    if not isinstance(kind, str) or kind not in _KEYWORDS:
        raise ValueError(f"{place}: needs a type. {choices(str(kind), _KEYWORDS)}")
    allowed = ("type", "title", "description", *_KEYWORDS[kind])
    for keyword in schema:
        if keyword not in allowed:
            raise ValueError(
                f"{place}: {keyword!r} does not work at both providers. {choices(keyword, allowed)}"
            )
    if not all(isinstance(schema.get(keyword, ""), str) for keyword in ("title", "description")):
        raise ValueError(f"{place}: a title or description must be text.")
    if kind == "object":
        return _completed_object(schema, place, depth)
    if kind == "array":
        if type(schema.get("minItems", 0)) is not int or schema.get("minItems", 0) not in (0, 1):
            raise ValueError(f"{place}: minItems must be 0 or 1, as Anthropic takes no other.")
        return {**schema, "items": completed(schema.get("items"), f"{place}.items", depth + 1)}
    if "enum" in schema:
        values = schema["enum"]
        if not isinstance(values, list) or {type(value) for value in values} != {_SCALARS[kind]}:
            raise ValueError(f"{place}: enum must be a list of {kind} values.")
    return dict(schema)


def _completed_object(schema: dict[str, Any], place: str, depth: int) -> dict[str, Any]:
    properties = schema.get("properties")
    if not isinstance(properties, dict) or not properties:
        raise ValueError(f"{place}: an object needs properties.")
    names = list(properties)
    if not all(name.isprintable() and '"' not in name and "\\" not in name for name in names):
        raise ValueError(f"{place}: a property's name holds a quote, backslash or control code.")
    required = schema.get("required", names)
    if not isinstance(required, list) or sorted(map(str, required)) != sorted(names):
        raise ValueError(f"{place}: OpenAI requires every property. Leave `required` out.")
    if schema.get("additionalProperties", False) is not False:
        raise ValueError(f"{place}: additionalProperties must be false. Leave it out.")
    return {
        **schema,
        "properties": {
            name: completed(inner, f"{place}.{name}", depth + 1)
            for name, inner in properties.items()
        },
        "required": names,
        "additionalProperties": False,
    }


def python_type(schema: dict[str, Any]) -> Any:
    """The type that msgspec decodes a completed schema to. Properties outside it are dropped."""
    kind = schema["type"]
    if kind == "object":
        names = {f"field_{index}": name for index, name in enumerate(schema["properties"])}
        fields = [(field, python_type(schema["properties"][name])) for field, name in names.items()]
        return defstruct("Reply", fields, rename=names, gc=False)
    if kind == "array":
        items = list.__class_getitem__(python_type(schema["items"]))
        return Annotated[items, Meta(min_length=schema.get("minItems", 0))]
    if "enum" not in schema:
        return _SCALARS[kind]
    if kind == "integer":
        return Literal[tuple(schema["enum"])]
    members = {f"option_{index}": value for index, value in enumerate(schema["enum"])}
    return _AnyCase("Option", members)  # type: ignore[call-arg]
