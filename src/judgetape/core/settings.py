"""TOML files that people type: studies, protocols and presets."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from judgetape.core import limits
from judgetape.core.errors import InputError, choices
from judgetape.core.files import reading


class Settings(BaseModel):
    """A table in which an unknown key is an error, since a typo would change a study unseen."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, strict=True, allow_inf_nan=False, defer_build=True
    )

    @model_validator(mode="before")
    @classmethod
    def _name_the_valid_keys(cls, table: Any) -> Any:
        if isinstance(table, dict):
            valid = [field.alias or name for name, field in cls.model_fields.items()]
            for key in table:
                if key not in valid:
                    raise ValueError(f"unknown key {key!r}. {choices(str(key), valid)}")
        return table

    @classmethod
    def checked(cls, table: Mapping[str, Any], place: object) -> Self:
        """Validate `table`. Errors start with `place`, and never echo a value: it may be a key."""
        try:
            return cls.model_validate(table)
        except ValidationError as error:
            problems = [_describe(problem) for problem in error.errors()[:5]]
            raise InputError("\n".join(f"{place}: {problem}" for problem in problems)) from None


def _describe(problem: Mapping[str, Any]) -> str:
    key = "".join(
        f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in problem["loc"]
    ).lstrip(".")
    if problem["type"] == "missing":
        return f"{key} is missing. Add it."
    message = problem["msg"].removeprefix("Value error, ").replace("Input should", "should")
    return f"{key}: {message}" if key else str(message)


def read_toml(path: Path) -> dict[str, Any]:
    with reading(path), path.open(encoding="utf-8-sig") as stream:
        text = stream.read(limits.SETTINGS_BYTES + 1)
        if len(text) > limits.SETTINGS_BYTES:
            raise InputError(
                f"{path}: is over the limit of {limits.SETTINGS_BYTES // limits.MB} MB for a "
                "TOML file. Is this the right file?"
            )
        try:
            return tomllib.loads(text)
        except ValueError as error:
            remedy = " Put text that holds a backslash in single quotes." * ("\\" in str(error))
            raise InputError(f"{path}: is not valid TOML: {error}.{remedy}") from None
