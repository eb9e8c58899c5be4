"""A study's table for a judge that is a Python function."""

from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from judgetape.core.settings import Settings
from judgetape.judges.hosted.settings import PriceOverride


def _as_text(version: Any) -> Any:
    return str(version) if type(version) is int else version


def _checked_name(text: str) -> str:
    module, _, name = text.partition(":")
    if not all(part.isidentifier() for part in f"{module}.{name}".split(".")) or ".py:" in text:
        raise ValueError('write it as "module:name", such as "my_judge:ask" for my_judge.py.')
    return text


_Name = Annotated[str, AfterValidator(_checked_name)]


class FunctionSettings(Settings):
    version: Annotated[str, Field(min_length=1), BeforeValidator(_as_text)]
    concurrency: int | None = Field(None, ge=1)
    price: PriceOverride | None = None
    max_tokens: int | None = Field(None, ge=1)


class PythonTable(FunctionSettings):
    provider: str
    function: _Name | None = None
    scorer: _Name | None = None

    @model_validator(mode="after")
    def _name_one_function(self) -> Self:
        if (self.function is None) == (self.scorer is None):
            raise ValueError(
                'give either function = "module:name", which answers prompts, or '
                'scorer = "module:name", which scores one answer.'
            )
        if self.scorer and self.max_tokens:
            raise ValueError("max_tokens: a scorer writes no text. Take it out.")
        return self
