"""Another protocol's deciding prompt, set over a base's records."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from judgetape.core.errors import InputError
from judgetape.core.text import counted
from judgetape.protocols.protocol import Protocol, Stage
from judgetape.protocols.variants.variant import (
    answers_covered,
    assessments,
    has_record,
    records_seen,
)

_SUBJECTS = ("neither answer", "one answer", "both answers")

_Records = Sequence[tuple[list[str], str]]
"""Each record that a deciding call sees: the answers that it covers, and its name."""


def decision_as(donor: Protocol, base: Protocol) -> Stage:
    """The deciding stage of `donor`, with the records of `base` in the places of its own."""
    ours, theirs = _by_subject(base), _by_subject(donor)
    subjects = [about for about, _ in theirs] if has_record(donor) else []
    fills: dict[str, list[str]]
    if subjects == [about for about, _ in ours]:
        fills = {old: [new] for (_, old), (_, new) in zip(theirs, ours, strict=True)}
    elif subjects == [["first", "second"]] and len(ours) == 2 and assessments(base):
        fills = {theirs[0][1]: [name for _, name in ours]}
    else:
        raise InputError(
            f"decide_as: the deciding prompt of {donor.name} takes "
            f"{_takes(theirs if subjects else ())}, but {base.name} gives {_takes(ours)}. Name a "
            "protocol that decides from the same kind of record. It may be a .toml file."
        )
    if clash := {*donor.inputs} & {stage.name for stage in base.stages}:
        raise InputError(
            f"decide_as: {min(clash)!r} is an input of {donor.name}, and a stage of {base.name}. "
            "Rename the input."
        )
    return _refilled(donor.decision, fills, base.decision.name)


def _refilled(stage: Stage, fills: Mapping[str, Sequence[str]], name: str) -> Stage:
    texts = {slot: _slots_for(names) for slot, names in fills.items()}
    return replace(
        stage,
        name=name,
        sees=tuple(new for old in stage.sees for new in fills.get(old, [old])),
        template=stage.template.with_slots(texts),
        system=stage.system and stage.system.with_slots(texts),
    )


def _slots_for(names: Sequence[str]) -> str:
    """One record, or the two answers' assessments. Recordings depend on these words: frozen."""
    slots = [f"{{{{ {name} }}}}" for name in names]
    return slots[0] if len(slots) == 1 else "On answer A:\n{}\n\nOn answer B:\n{}".format(*slots)


def _by_subject(protocol: Protocol) -> _Records:
    covered = answers_covered(protocol)
    seen = [(sorted(covered[stage.name]), stage.name) for stage in records_seen(protocol)]
    return sorted(seen, key=lambda pair: pair[0])


def _takes(records: _Records) -> str:
    about = " and ".join(dict.fromkeys(_SUBJECTS[len(sides)] for sides, _ in records))
    return f"{counted(len(records), 'record')} of {about}" if records else "no record"
