"""A study's [variants] tables, checked against their bases before any call is made."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import fields, replace
from itertools import product
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from judgetape.core.errors import InputError, choices, spelled
from judgetape.core.settings import Settings
from judgetape.core.text import counted
from judgetape.protocols.protocol import Protocol, load_protocol
from judgetape.protocols.stage import NAME
from judgetape.protocols.variants.decisions import decision_as
from judgetape.protocols.variants.edits import Edit, fields_of, is_text
from judgetape.protocols.variants.variant import (
    Variant,
    assessments,
    has_record,
    records_seen,
)

_LONGEST_SERIES = 50
_SERIES_KEYS = ("omit", "cut", "decide_as", "decider")
_listed = BeforeValidator(lambda value: value if isinstance(value, list) else [value])
_some = Field(min_length=1)


class _VariantTable(Settings):
    of: str
    drop: Annotated[list[str], _some, _listed] | None = None
    omit: Annotated[list[Annotated[float, Field(ge=0, le=1)]], _some, _listed] | None = None
    cut: Annotated[list[Annotated[int, Field(ge=0)]], _some, _listed] | None = None
    swap: bool = False
    decide_as: Annotated[list[str], _some, _listed] | None = None
    decider: Annotated[list[str], _some, _listed] | None = None


def load_variants(
    tables: Mapping[str, Any],
    protocols: Sequence[Protocol],
    judges: Collection[str],
    seed: int,
    path: Path,
) -> list[Variant]:
    """The variants that `tables` describe by name, as if they stood in the study file `path`.

    A key with a list of values makes a series, whose members are called NAME-VALUE.
    """
    variants: list[Variant] = []
    for name, given in tables.items():
        place = f"{path}: variants.{name}"
        if not isinstance(given, dict):
            raise InputError(f'{place}: must be a table, with of = "PROTOCOL" in it.')
        table = _VariantTable.checked(given, place)
        try:
            if table.of in tables and table.of not in {each.name for each in protocols}:
                raise InputError(
                    f"of: {table.of!r} is a variant itself. Name its base, and give both changes."
                )
            base = _base(table.of, protocols)
            for own_name, values in _series(name, table, given):
                if own_name.lower() in {each.name.lower() for each in (*protocols, *variants)}:
                    raise InputError(f"the name {own_name!r} is taken. Choose another.")
                donor = values["decide_as"] and _donor(values["decide_as"], protocols, path.parent)
                decider = values["decider"] and spelled(values["decider"], judges, "judge")
                edit = Edit(tuple(table.drop or ()), values["omit"] or 0.0, values["cut"])
                variants.append(variant_of(base, own_name, edit, table.swap, donor, decider, seed))
        except InputError as error:
            raise InputError(f"{place}: {error}") from None
    return variants


def variant_of(
    base: Protocol,
    name: str,
    edit: Edit = Edit(),  # noqa: B008
    swap: bool = False,
    decide_as: Protocol | None = None,
    decider: str | None = None,
    seed: int = 0,
) -> Variant:
    """Build one variant, or raise InputError if the records of `base` do not allow it."""
    if not has_record(base):
        raise InputError(
            f"of: no deciding call of {base.name} reads a record, so there is none to reuse. "
            "Name a protocol such as evidence-lock. To ask a judge twice, set repeats = 2."
        )
    _check_edit(edit, base)
    if swap and not assessments(base):
        raise InputError(
            f"swap: {base.name} does not decide from one assessment of each answer, as "
            "pointwise-lock does, so there is nothing to swap."
        )
    decision = base.stages[-1] if decide_as is None else decision_as(decide_as, base)
    own: dict[str, Any] = {
        "name": name,
        "description": _description(base, edit, swap, decide_as, decider),
        "stages": (*base.stages[:-1], replace(decision, judge=decider)),
    }
    inherited = {field.name: getattr(base, field.name) for field in fields(Protocol) if field.init}
    donor = decide_as.name if decide_as and decide_as is not base else None
    return Variant(**inherited | own, base=base, edit=edit, swap=swap, decide_as=donor, seed=seed)


def _base(name: str, protocols: Sequence[Protocol]) -> Protocol:
    by_name = {protocol.name: protocol for protocol in protocols}
    try:
        return by_name[spelled(name, by_name, "protocol")]
    except InputError:
        raise InputError(
            f"of: the study has no protocol {name!r}. {choices(name, by_name)} "
            "Or add it to `protocols`."
        ) from None


def _donor(name: str, protocols: Sequence[Protocol], folder: Path) -> Protocol:
    try:
        own = next((protocol for protocol in protocols if protocol.name == name), None)
        return own or load_protocol(name, folder)
    except InputError as error:
        raise InputError(f"decide_as: {error}") from None


def _series(
    name: str, table: _VariantTable, given: Mapping[str, Any]
) -> Iterator[tuple[str, dict[str, Any]]]:
    if not re.fullmatch(NAME, name):
        raise InputError("a name has up to 64 letters, digits, dots and hyphens. Rename it.")
    options = [getattr(table, key) or [None] for key in _SERIES_KEYS]
    for count, chosen in enumerate(product(*options), 1):
        if count > _LONGEST_SERIES:
            raise InputError(f"its lists make more than {_LONGEST_SERIES} variants. Shorten them.")
        values = dict(zip(_SERIES_KEYS, chosen, strict=True))
        varied = (_word(key, values[key]) for key in values if isinstance(given.get(key), list))
        yield "-".join((name, *varied)), values


def _word(key: str, value: Any) -> str:
    if key == "decide_as":
        return Path(value).name.removesuffix(".toml")
    return f"{value:g}" if key == "omit" else str(value)


def _check_edit(edit: Edit, base: Protocol) -> None:
    """An edit that can change nothing would pass for an experiment with no effect."""
    schemas = [stage.schema for stage in records_seen(base)]
    found = [field for schema in schemas for field in fields_of(schema)]
    names = list(dict.fromkeys(name for name, _ in found))
    if (edit.drop or edit.omit) and not found:
        raise InputError(
            f"the record of {base.name} is free text, with no fields to drop or items to omit. "
            "Use `cut`, or give its stage a schema."
        )
    for name in edit.drop:
        if name not in names:
            raise InputError(
                f"drop: the record of {base.name} has no field {name!r}. {choices(name, names)}"
            )
    if edit.omit and not any(schema["type"] == "array" for _, schema in found):
        raise InputError(f"omit: the record of {base.name} has no list. Use `drop` or `cut`.")
    if edit.cut is not None and all(schemas) and not any(is_text(each) for _, each in found):
        raise InputError(f"cut: the record of {base.name} has no text. Use `drop`.")


def _description(
    base: Protocol, edit: Edit, swap: bool, decide_as: Protocol | None, decider: str | None
) -> str:
    changes = {
        f"without {' and '.join(edit.drop)}": edit.drop,
        f"less {edit.omit * 100:g}% of its list items": edit.omit,
        f"with each text cut to {counted(edit.cut or 0, 'character')}": edit.cut is not None,
        "with the two assessments swapped": swap,
        f"decided as in {decide_as and decide_as.name}": decide_as,
        f"read by {decider}": decider,
    }
    said = [words for words, applies in changes.items() if applies] or ["decided once more"]
    return f"The record of {base.name}, {', '.join(said)}."
