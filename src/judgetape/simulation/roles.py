"""What the model makes of each stage of a protocol, and what it refuses to act on."""

from collections.abc import Mapping
from typing import NamedTuple

from judgetape.core.errors import InputError
from judgetape.protocols.protocol import Protocol, Stage
from judgetape.protocols.variants.edits import importance_fields
from judgetape.protocols.variants.variant import answers_covered
from judgetape.simulation.labels import labels_meant
from judgetape.simulation.notes import read_record, record_notes
from judgetape.simulation.stages import BOTH, SIDES, covered
from judgetape.simulation.voice import Voice
from judgetape.simulation.world import UNIT, K

NO_ROOM = (
    "a simulated judge writes its evidence as text, and this reply has no place for any. "
    'Add a property such as evidence = { type = "string" }.'
)


class SeenRecord(NamedTuple):
    """A record in a prompt, as far as the words around it tell a reader what it is."""

    subject: int
    """Which answers it is about."""
    importance: frozenset[str]
    """The fields in which it was to say how much each criterion matters."""

    def is_unweighted(self, text: str) -> bool:
        return bool(self.importance) and not any(f'"{name}"' in text for name in self.importance)


class Role(NamedTuple):
    voice: Voice
    records: Mapping[str, SeenRecord]
    """The earlier stages that it sees and that know of an answer, by name."""


def check_protocol(protocol: Protocol) -> dict[str, Role]:
    """Refuse a protocol that cannot be simulated, or else give each stage's role by name."""
    about = answers_covered(protocol)
    read = {name for stage in protocol.stages for name in stage.sees if about.get(name)}
    sources: dict[str, SeenRecord] = {}
    roles = {}
    for stage in protocol.stages:
        subject = covered(SIDES[side] for side in about[stage.name])
        try:
            voice = _voice(protocol, stage, subject, stage.name in read)
        except ValueError as error:
            raise InputError(f"Protocol {protocol.name!r}: stage {stage.name!r}: {error}") from None
        roles[stage.name] = Role(
            voice, {name: sources[name] for name in stage.sees if name in sources}
        )
        if subject:
            sources[stage.name] = SeenRecord(subject, importance_fields(stage.schema))
    return roles


def _voice(protocol: Protocol, stage: Stage, subject: int, is_read: bool) -> Voice:
    if stage.score and subject not in SIDES.values():
        raise ValueError(
            f"it gives a score, but knows of {'both answers' if subject == BOTH else 'no answer'}, "
            "so a simulated judge cannot tell which to score. Let it see just one."
        )
    labels = labels_meant(protocol) if stage.decides else None
    voice = Voice(stage.schema, labels, stage.verdict or stage.score)
    if is_read and not read_record(voice.record(record_notes(0, False, [UNIT] * K, [UNIT] * K))):
        raise ValueError(
            NO_ROOM
            if stage.schema
            else "a later stage reads it, so a simulated judge must write its evidence beside the "
            r"score. Give a score.pattern that tells the two apart, such as 'Score: (\d+)'."
        )
    return voice
