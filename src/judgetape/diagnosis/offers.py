"""The useful variants that a study lacks, and what recording them would cost."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from judgetape.core.errors import InputError
from judgetape.diagnosis.measures import Role
from judgetape.diagnosis.roles import locks_among, role_of, variants_of, weight_fields
from judgetape.protocols.protocol import Protocol
from judgetape.protocols.variants.loading import load_variants
from judgetape.recording.plan import Range, plan_of, total_of
from judgetape.study.definition import StudyDefinition

_OMISSIONS = [0.25, 0.5, 0.75]
_PURPOSES: dict[Role, str] = {
    "again": "reads each record again, to show whether its writer or its reader is erratic",
    "unweighted": "shows whether the weights of a record's criteria help the reader",
    "with-sources": "shows how much better the reader does if it also sees the answers",
    "swap": "shows whether the reader favours a position",
    "omit": "shows how fast the lock gets worse as more of its record is left out",
    "reader": "shows whether a judge writes or reads records badly, and can replace `again`",
}


@dataclass
class Offer:
    """A variant that the study lacks, and that would add to its diagnosis."""

    name: str
    """A name for the variant that the study does not use yet."""
    table: dict[str, Any]
    """The variant's keys, as they would stand under `[variants.NAME]` in a study file."""
    purpose: str
    """What it would show, in words."""
    calls: int
    """The number of calls that recording it would take."""
    simulated: bool
    """Whether simulated judges would answer them all."""
    cost: Range | None
    """What they would cost in US dollars, or None if a judge's price is unknown."""


def offers_for(study: StudyDefinition) -> list[Offer]:
    judges = [name for name in study.judges if not study.roster[name].own_protocol]
    taken = {protocol.name for protocol in study.protocols}
    wanted = []
    for lock in locks_among(study.protocols):
        for role, name, table in _lacking(lock, study, judges):
            name = _free_name(name, lock.name, taken)
            try:
                variants = load_variants(
                    {name: table}, study.protocols, judges, study.seed, study.path
                )
            except InputError:
                # This record does not allow it: it has no list to thin out, say.
                continue
            taken |= {name, *(variant.name for variant in variants)}
            wanted.append((name, table, _PURPOSES[role], variants))
    if not wanted:
        return []
    added = [variant for *_, variants in wanted for variant in variants]
    plan = plan_of(replace(study, protocols=[*study.protocols, *added]))
    offers = []
    for name, table, purpose, variants in wanted:
        rows = [row for row in plan.rows if row.protocol in {each.name for each in variants}]
        costs = [row.cost for row in rows if row.cost]
        calls, simulated = sum(row.calls for row in rows), all(row.simulated for row in rows)
        cost = total_of(costs) if len(costs) == len(rows) else None
        offers.append(Offer(name, table, purpose, calls, simulated, cost))
    return offers


def _lacking(
    lock: Protocol, study: StudyDefinition, judges: list[str]
) -> Iterator[tuple[Role, str, dict[str, Any]]]:
    variants = variants_of(lock, study.protocols)
    readers = {each.decider for each in variants if role_of(each, "") == "reader"}
    # Two readers are enough to give every judge one besides itself.
    unheard = [judge for judge in judges[:2] if judge not in readers] if len(judges) > 1 else []
    candidates: dict[Role, dict[str, Any] | None] = {
        "again": {},
        "unweighted": {"drop": weight_fields(lock)} if weight_fields(lock) else None,
        "with-sources": {"decide_as": "record-with-sources"} if lock.is_locked else None,
        "swap": {"swap": True},
        "omit": {"omit": _OMISSIONS},
    }
    for role, keys in candidates.items():
        is_there = all(any(role_of(it, judge) == role for it in variants) for judge in judges)
        if keys is not None and not is_there:
            yield role, role, {"of": lock.name, **keys}
    if unheard:
        yield "reader", "read-by", {"of": lock.name, "decider": unheard}


def _free_name(name: str, lock: str, taken: set[str]) -> str:
    """Free for the members of a series too."""
    options = [name, f"{lock}-{name}", *(f"{name}{count}" for count in range(2, len(taken) + 3))]
    return next(
        option
        for option in options
        if not any(each == option or each.startswith(f"{option}-") for each in taken)
    )
