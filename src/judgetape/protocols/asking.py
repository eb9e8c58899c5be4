"""What a protocol is run on. It asks a tape for readings, and knows nothing of cassettes."""

import typing
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

from msgspec import Struct

from judgetape.core.judgment import JudgmentKey
from judgetape.protocols.call import Call, Reading
from judgetape.protocols.stage import Stage


class Asked(typing.Protocol):
    call: Call
    reply_text: str
    reading: Reading | None
    """None until a reply is usable, or no attempt is left."""


class Asker(typing.Protocol):
    """What a protocol uses of `study.tape.Tape`."""

    is_recording: bool

    def ask(self, stage: Stage, known: Mapping[str, str]) -> Asked: ...

    def play(self, asks: Sequence[Any]) -> bool: ...

    def ask_at_once(self, name: Hashable, call: Call, behind: Sequence[str]) -> Asked: ...


class Lender(typing.Protocol):
    """The judgment whose records a variant borrows."""

    ending: Reading | None

    def records(self) -> dict[str, str]: ...


class Showing(Struct, frozen=True, gc=False):
    """One comparison in one order."""

    key: JudgmentKey
    sources: Mapping[str, str]
    """The texts that a stage may see, by name. The gold label is never among them."""
    tape: Asker
    base: Lender | None = None
    swapped: "Showing | None" = None
    """For a protocol in Python, the same comparison in the other order."""


def ask_in_turn(tape: Asker, stages: Sequence[Stage], known: Mapping[str, str]) -> list[Reading]:
    """Ask each stage once all that it sees is known. Stages that are ready go out together.

    Return every stage's reading, or just the first useless one, or none while a reply is to come.
    """
    known = dict(known)
    while True:
        readings, wave = [], []
        for stage in stages:
            if known.keys() >= stage.needs:
                ask = tape.ask(stage, known)
                if ask.reading is None:
                    wave.append(ask)
                elif ask.reading.outcome == "ok":
                    readings.append(ask.reading)
                    known[stage.name] = ask.reading.text
                else:
                    return [ask.reading]
        if not wave:
            return readings
        if not tape.play(wave):
            return []
