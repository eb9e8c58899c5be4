"""A protocol file, checked so that no stage can be shown what it does not declare."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from pydantic import Field

from judgetape.core import limits
from judgetape.core.errors import InputError, choices
from judgetape.core.settings import Settings, read_toml
from judgetape.protocols.parsing import VERDICT_SCHEMA, record_parser
from judgetape.protocols.schema import completed
from judgetape.protocols.template import TAG_SLOT, Template

SOURCES = ("context", "first", "second")
"""All that a judgment can know of a comparison. The label and the rationale are not among them."""

PAPER_PROTOCOLS = ("standard", "structured", "evidence-lock", "pointwise-lock")
BUILT_IN_PROTOCOLS = (
    *PAPER_PROTOCOLS,
    *("record-with-sources", "record-with-context", "revisable-lock"),
)

_FOLDER = Path(__file__).parent
_NAME = r"^\w[\w.-]{0,63}$"


@dataclass(frozen=True, eq=False)
class Stage:
    name: str
    sees: tuple[str, ...]
    """Sources, and earlier stages by name."""
    template: Template
    schema: dict[str, Any]
    decides: bool
    parse_record: Callable[[str, str], str | None]
    judge: str | None = None
    """Who answers it, by name. None is the judge whose judgment it is."""


@dataclass(frozen=True, eq=False)
class Protocol:
    name: str
    description: str
    stages: tuple[Stage, ...]

    @property
    def is_locked(self) -> bool:
        """Whether the deciding call sees neither answer."""
        return not {"first", "second"} & set(self.stages[-1].sees)


class _StageTable(Settings):
    name: str = Field(pattern=_NAME)
    sees: list[str] = Field(min_length=1)
    prompt: str
    reply_schema: dict[str, Any] = Field(alias="schema")


class _ProtocolFile(Settings):
    name: str = Field(pattern=_NAME)
    description: str = ""
    stages: list[_StageTable] = Field(min_length=1, max_length=limits.STAGES)


def load_protocol(name_or_path: str, folder: Path = Path()) -> Protocol:
    """A built-in protocol by name, or a user's by its path from `folder`."""
    if name_or_path.lower() in BUILT_IN_PROTOCOLS:
        return _built_in(name_or_path.lower())
    path = folder / name_or_path
    if path.suffix.lower() != ".toml":
        raise InputError(
            f"Unknown protocol {name_or_path!r}. {choices(name_or_path, BUILT_IN_PROTOCOLS)} "
            "Or give the path of a .toml file."
        )
    return read_protocol(path, SOURCES, decides=True)


@cache
def _built_in(name: str) -> Protocol:
    return read_protocol(_FOLDER / "builtin" / f"{name}.toml", SOURCES, decides=True)


def read_protocol(path: Path, sources: Sequence[str], decides: bool) -> Protocol:
    file = _ProtocolFile.checked({"name": path.stem, **read_toml(path)}, path)
    stages: list[Stage] = []
    for table in file.stages:
        is_last = table is file.stages[-1]
        try:
            available = [*sources, *(stage.name for stage in stages)]
            stages.append(_stage(table, available, decides and is_last))
            if not is_last and not any(table.name in other.sees for other in file.stages):
                raise ValueError("no later stage sees it, so its calls would be wasted.")
        except ValueError as error:
            raise InputError(f"{path}: stage {table.name!r}: {error}") from None
    return Protocol(file.name, file.description, tuple(stages))


def _stage(table: _StageTable, available: list[str], decides: bool) -> Stage:
    if table.name in (*available, TAG_SLOT):
        raise ValueError("that name is taken. Choose another.")
    for name in table.sees:
        if name not in available:
            raise ValueError(f"it cannot see {name!r}. {choices(name, available)}")
    template = Template(table.prompt)
    for name in template.slots:
        if name not in table.sees:
            raise ValueError(
                f"its prompt names {name!r}, but it sees only {', '.join(table.sees)}. "
                "Take the slot out, or add it to `sees`."
            )
    for name in table.sees:
        if name not in template.slots:
            raise ValueError(f"it sees {name!r}, but its prompt has no {{{{ {name} }}}}. Add one.")
    schema = completed(table.reply_schema)
    if schema["type"] != "object":
        raise ValueError('its schema must have type = "object".')
    verdict = schema["properties"].get("verdict", {})
    if decides and sorted(map(str, verdict.get("enum", []))) != VERDICT_SCHEMA["enum"]:
        raise ValueError(
            "the last stage decides, so its schema needs the property "
            'verdict = { type = "string", enum = ["A", "B", "tie"] }.'
        )
    sees = tuple(dict.fromkeys(table.sees))
    return Stage(table.name, sees, template, schema, decides, record_parser(schema))
