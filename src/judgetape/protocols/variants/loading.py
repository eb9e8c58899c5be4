"""A study's [variants] tables, checked against their bases before any call is made."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import fields, replace
from functools import cache
from itertools import product
from pathlib import Path
from typing import Any

from pydantic import create_model

from judgetape.core.errors import InputError, choices, spelled
from judgetape.core.settings import Settings
from judgetape.protocols.function import need_file
from judgetape.protocols.protocol import Protocol, load_protocol
from judgetape.protocols.stage import NAME
from judgetape.protocols.variants.decisions import decision_as
from judgetape.protocols.variants.edits import EDITS, Edit, one_or_more
from judgetape.protocols.variants.variant import (
    Variant,
    assessments,
    has_record,
    records_seen,
)

_LONGEST_SERIES = 50


class _OtherKeys(Settings):
    of: str
    swap: bool = False


@cache
def _table_type() -> type[_OtherKeys]:
    kinds = {kind.key: _values_of(kind) for kind in EDITS}
    kinds |= dict.fromkeys(("decide_as", "decider"), one_or_more(str))
    keys: dict[str, Any] = {key: (kind | None, None) for key, kind in kinds.items()}
    return create_model("VariantTable", __base__=_OtherKeys, **keys)


def _values_of(kind: type[Edit]) -> Any:
    return one_or_more(kind.accepts) if kind.makes_series else kind.accepts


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
        table = _table_type().checked(given, place)
        try:
            if table.of in tables and table.of not in {other.name for other in protocols}:
                raise InputError(
                    f"of: {table.of!r} is a variant itself. Name its base, and give both changes."
                )
            base = _base(table.of, protocols)
            for own_name, values in _series(name, table, given):
                if own_name.lower() in {other.name.lower() for other in (*protocols, *variants)}:
                    raise InputError(f"the name {own_name!r} is taken. Choose another.")
                donor = values["decide_as"] and _donor(values["decide_as"], protocols, path.parent)
                decider = values["decider"] and spelled(values["decider"], judges, "judge")
                edits = [kind(values[kind.key]) for kind in EDITS if values[kind.key] is not None]
                edits = [edit for edit in edits if not edit.changes_nothing]
                variants.append(_variant(base, own_name, edits, table.swap, donor, decider, seed))
        except InputError as error:
            raise InputError(f"{place}: {error}") from None
    return variants


def _variant(
    base: Protocol,
    name: str,
    edits: Sequence[Edit],
    swap: bool,
    decide_as: Protocol | None,
    decider: str | None,
    seed: int,
) -> Variant:
    """Build one variant, or raise InputError if the records of `base` do not allow it."""
    for protocol in filter(None, (base, decide_as)):
        need_file(protocol, "A variant")
    if not has_record(base):
        raise InputError(
            f"of: no deciding call of {base.name} reads a record, so there is none to reuse. "
            "Name a protocol such as evidence-lock. To ask a judge twice, set repeats = 2."
        )
    for edit in edits:
        if objection := edit.objection([stage.schema for stage in records_seen(base)]):
            raise InputError(f"{edit.key}: the record of {base.name} {objection}")
    if swap and not assessments(base):
        raise InputError(
            f"swap: {base.name} does not decide from one assessment of each answer, as "
            "pointwise-lock does, so there is nothing to swap."
        )
    decision = base.decision if decide_as is None else decision_as(decide_as, base)
    decision = replace(decision, judge=decider or base.decision.judge, names_judge=bool(decider))
    changed: dict[str, Any] = {
        "name": name,
        "description": _description(base, edits, swap, decide_as, decider),
        "stages": (*base.stages[:-1], decision),
    }
    inherited = {field.name: getattr(base, field.name) for field in fields(Protocol) if field.init}
    donor = decide_as.name if decide_as and decide_as is not base else None
    return Variant(
        **inherited | changed, base=base, edits=tuple(edits), swap=swap, decide_as=donor, seed=seed
    )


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
        listed = next((protocol for protocol in protocols if protocol.name == name), None)
        return listed or load_protocol(name, folder)
    except InputError as error:
        raise InputError(f"decide_as: {error}") from None


def _series(
    name: str, table: _OtherKeys, given: Mapping[str, Any]
) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each member's name, and its value of every key."""
    if not re.fullmatch(NAME, name):
        raise InputError("a name has up to 64 letters, digits, dots and hyphens. Rename it.")
    keys = [*(kind.key for kind in EDITS if kind.makes_series), "decide_as", "decider"]
    options = [getattr(table, key) or [None] for key in keys]
    for count, chosen in enumerate(product(*options), 1):
        if count > _LONGEST_SERIES:
            raise InputError(f"its lists make more than {_LONGEST_SERIES} variants. Shorten them.")
        values = dict(zip(keys, chosen, strict=True))
        varied = (_word(key, values[key]) for key in values if isinstance(given.get(key), list))
        yield "-".join((name, *varied)), dict(table) | values


def _word(key: str, value: Any) -> str:
    if key == "decide_as":
        return Path(value).name.removesuffix(".toml")
    return f"{value:g}" if isinstance(value, float) else str(value)


def _description(
    base: Protocol,
    edits: Sequence[Edit],
    swap: bool,
    decide_as: Protocol | None,
    decider: str | None,
) -> str:
    changes = {
        **{edit.description: True for edit in edits},
        "with the two assessments swapped": swap,
        f"decided as in {decide_as and decide_as.name}": decide_as,
        f"read by {decider}": decider,
    }
    said = [words for words, applies in changes.items() if applies] or ["decided once more"]
    return f"The record of {base.name}, {', '.join(said)}."
