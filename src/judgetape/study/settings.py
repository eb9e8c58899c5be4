"""The keys of a study, and what each must be before anything is loaded."""

import os
from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field

from judgetape.analysis.options import IntervalMethod, InvalidRule
from judgetape.core.seed import DEFAULT_SEED
from judgetape.core.settings import Settings
from judgetape.protocols.protocol import PAPER_PROTOCOLS
from judgetape.study.claims import ClaimTable


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str | dict) or callable(value) else value


def _names_or_tables(protocols: list[Any]) -> list[Any]:
    if not all(callable(given) or (isinstance(given, dict | str) and given) for given in protocols):
        raise ValueError(
            'each must be a built-in name, the path of a .toml file, a table, or "module:function".'
        )
    return protocols


_Text = Annotated[str, Field(pattern=r"^[^\x00-\x1f]+$")]
_Texts = Annotated[list[_Text], Field(min_length=1), BeforeValidator(_listed)]
_Protocols = Annotated[list[Any], BeforeValidator(_listed), AfterValidator(_names_or_tables)]


class JudgeProtocols(Settings):
    protocols: _Protocols


class PanelTable(Settings):
    judges: list[_Text]


class StudySettings(Settings):
    data: _Texts
    cassette: _Text = "cassette"
    baseline: _Text | None = None
    labels: Annotated[list[_Text], BeforeValidator(_listed)] = []  # noqa: RUF012
    protocols: _Protocols = Field(list(PAPER_PROTOCOLS), min_length=1)
    seed: int = Field(DEFAULT_SEED, ge=0, lt=2**32)
    repeats: int = Field(1, ge=1, le=100)
    attempts: int = Field(3, ge=1, le=20)
    contrasts: list[Annotated[list[str], Field(min_length=2, max_length=2)]] | None = None
    intervals: IntervalMethod = "robust"
    invalid: InvalidRule = "wrong"
    random_labels: bool = False
    by: Annotated[list[_Text], BeforeValidator(_listed)] | None = None
    reference_judge: _Text | None = None
    judges: dict[_Text, Any] = Field(min_length=1)
    panels: dict[_Text, PanelTable] = {}  # noqa: RUF012
    claims: dict[_Text, ClaimTable] = {}  # noqa: RUF012
    stop_early: bool = False
    labeller: Any = None
    variants: dict[_Text, Any] = {}  # noqa: RUF012


def as_in_a_file(value: Any) -> Any:
    """A program's settings as TOML would hold them: paths as text, and tuples as lists."""
    if isinstance(value, Mapping):
        return {key: as_in_a_file(inner) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return list(map(as_in_a_file, value))
    return os.fspath(value) if isinstance(value, os.PathLike) else value
