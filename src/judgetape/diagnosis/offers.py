"""The variants that a study lacks, what each would cost, and which would tell most."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from judgetape.core.errors import InputError
from judgetape.diagnosis.measures import Diagnosis, LockDiagnosis, Role, Symptom
from judgetape.diagnosis.roles import locks_among, reader_of
from judgetape.protocols.protocol import Protocol
from judgetape.protocols.variants.loading import load_variants
from judgetape.protocols.variants.variant import weight_fields
from judgetape.recording.plan import Range, plan_of, total_of
from judgetape.study.definition import StudyDefinition

_OMISSIONS = [0.25, 0.5, 0.75]
_PURPOSES: dict[Role, str] = {
    "reader": "has another judge read the same evidence records, to tell writer from reader",
    "again": "reads each evidence record again, to show how often its verdict is left to chance",
    "unweighted": "shows whether the weights of the criteria help the reader",
    "with-sources": "shows how much better the reader does if it also sees the answers",
    "swap": "shows whether the verdict follows the place of an assessment",
    "omit": "shows how fast the lock gets worse as more of its evidence record is left out",
}
_FOLLOW_UPS: dict[Symptom, Role] = {"unsteady": "again", "position": "swap", "steady": "unweighted"}
"""What looks closer at a symptom, once its stage is known."""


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
    role: Role
    """What it tests, as in `Experiment`."""
    new_judge: str | None = None
    """The name of a judge that must be added to the study first. `calls` and `cost` are then those
    of the study's own judges in its place."""


def offers_for(study: StudyDefinition, diagnosis: Diagnosis) -> list[Offer]:
    taken = {protocol.name for protocol in study.protocols}
    wanted = []
    for lock in locks_among(study.protocols):
        accounts = [account for account in diagnosis.locks if account.lock == lock.name]
        for role, keys in _lacking(lock, accounts, study) if accounts else ():
            name = _free_name("second-reader" if role == "reader" else role, lock.name, taken)
            table, new_judge = {"of": lock.name, **keys}, None
            planned = dict(table)
            if role == "reader" and keys["decider"] is None:
                new_judge = table["decider"] = _free_name("second", "a", set(study.roster))
                del planned["decider"]
            try:
                variants = load_variants(
                    {name: planned}, study.protocols, study.prompted, study.seed, study.path
                )
            except InputError:
                # This record does not allow it: it has no list to thin out, say.
                continue
            taken |= {name, *(variant.name for variant in variants)}
            wanted.append(
                (Offer(name, table, _PURPOSES[role], 0, False, None, role, new_judge), variants)
            )
    if added := [variant for _, variants in wanted for variant in variants]:
        plan = plan_of(replace(study, protocols=[*study.protocols, *added]))
        for offer, variants in wanted:
            # A lock that stopped early must write the rest of its records for a variant.
            names = {offer.table["of"], *(variant.name for variant in variants)}
            rows = [row for row in plan.rows if row.protocol in names and row.calls]
            costs = [row.cost for row in rows if row.cost]
            offer.calls = sum(row.calls for row in rows)
            offer.simulated = all(row.simulated for row in rows)
            offer.cost = total_of(costs) if len(costs) == len(rows) else None
    return [offer for offer, _ in wanted]


def best_offer(diagnosis: Diagnosis, offers: Sequence[Offer]) -> Offer | None:
    """A second reader for the largest loss that needs one, or else a closer look at a symptom."""
    by_role = {(offer.table["of"], offer.role): offer for offer in offers}
    worst_first = sorted(diagnosis.locks, key=lambda account: -account.size)
    wishes = [(account.lock, "reader") for account in worst_first if _needs_a_reader(account)]
    for account in worst_first:
        if roles := [_FOLLOW_UPS[name] for name in account.symptoms if name in _FOLLOW_UPS]:
            # What a writer left out shows best to a reader that can check it.
            roles.insert(0 if account.blames == ["writer"] else len(roles), "with-sources")
            wishes += [(account.lock, role) for role in roles]
    return next((by_role[wish] for wish in wishes if wish in by_role), None)


def _needs_a_reader(account: LockDiagnosis) -> bool:
    """Failed calls show their own stage, and a sound second reader has said all that one can."""
    second, kinds = account.second_reader, {evidence.kind for evidence in account.evidence}
    if second:
        return second.is_poor and account.blames != ["reader"]
    shown = {evidence.stage for evidence in account.evidence}
    return bool(account.blames) and not (kinds == {"invalid"} and shown == set(account.blames))


def _lacking(
    lock: Protocol, accounts: list[LockDiagnosis], study: StudyDefinition
) -> Iterator[tuple[Role, dict[str, Any]]]:
    unread = [account for account in accounts if not account.experiment("reader")]
    if needy := [*filter(_needs_a_reader, accounts)] or unread:
        worst = max(needy, key=lambda account: account.size)
        yield (
            "reader",
            {"decider": _reader_for(worst, reader_of(lock, worst.judge), accounts, study)},
        )
    candidates: dict[Role, dict[str, Any] | None] = {
        "again": {},
        "unweighted": {"drop": weight_fields(lock)} if weight_fields(lock) else None,
        "with-sources": {"decide_as": "record-with-sources"} if lock.is_locked else None,
        "swap": {"swap": True},
        "omit": {"omit": _OMISSIONS},
    }
    for role, keys in candidates.items():
        if keys is not None and not all(account.experiment(role) for account in accounts):
            yield role, keys


def _reader_for(
    account: LockDiagnosis, first: str, accounts: list[LockDiagnosis], study: StudyDefinition
) -> str | None:
    """The judge least likely to share the fault. After one poor reader, it must be sound."""
    losses = {other.judge: other.size for other in accounts}
    heard = [trial.reader for trial in account.experiments if trial.role == "reader"]
    others = [
        judge
        for judge in study.prompted
        if judge not in (first, *heard)
        and (judge != study.labeller or judge in study.judges)
        and not (heard and losses.get(judge))
    ]
    return min(others, key=lambda judge: losses.get(judge, 0), default=None)


def _free_name(name: str, lock: str, taken: set[str]) -> str:
    """Free for the members of a series too."""
    options = [name, f"{lock}-{name}", *(f"{name}{count}" for count in range(2, len(taken) + 3))]
    return next(
        option
        for option in options
        if not any(used == option or used.startswith(f"{option}-") for used in taken)
    )
