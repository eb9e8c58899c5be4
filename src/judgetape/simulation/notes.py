"""The simulated judge's words, and how to read them back. Recordings depend on them: frozen.

A record has one note for each criterion that it keeps, such as

    [sim 3fa2c1] accuracy: weight 0.512, gap +0.340

A gap is the first answer's value less the second's; an assessment of one answer gives a level. The
tag is the same within a record, so records can be told apart wherever a pipeline pastes them.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

from judgetape.simulation.world import CRITERIA, EQUAL_WEIGHT, UNIT, K

_NOTHING = "nothing"
_NUMBER = r"[-+]?[0-9]{1,25}(?:\.[0-9]+)?"
_NOTE = re.compile(
    rf"\[sim ([0-9a-f]{{6}})\] ({'|'.join((*CRITERIA, _NOTHING))}): "
    rf"weight ({_NUMBER}), (gap|level) ({_NUMBER})"
)
_WEIGHT = re.compile(f"weight {_NUMBER}")
_BUILT_IN = "A record of criteria and of the evidence in answer"
_ROWS = {name: row for row, name in enumerate(CRITERIA)}

CONCESSION = "On the other hand,"
"""What follows this in an explanation is no reason for the verdict."""


class Note(NamedTuple):
    criterion: str
    weight: float
    text: str


OUTLINE = tuple(Note(name, UNIT / 3, f"Look at {name}.") for name in CRITERIA)
"""What a stage writes before anything is known of the answers."""


def record_notes(
    key: int, of_both: bool, weights: Sequence[float], values: Sequence[float]
) -> list[Note]:
    tag, measure = f"[sim {key >> 40:06x}]", "gap" if of_both else "level"
    kept = [row for row in zip(CRITERIA, weights, values, strict=True) if row[1]]
    return [
        # Adding 0.0 turns a negative zero into a plain one.
        Note(name, w, f"{tag} {name}: weight {w / UNIT:.3f}, {measure} {value / UNIT + 0.0:+.3f}")
        for name, w, value in kept or [(_NOTHING, 0, 0)]
    ]


def read_record(text: str) -> tuple[bool, list[float]] | None:
    """Whether the record is of both answers, and its K weights followed by its K values."""
    found = _NOTE.findall(text)
    if not found:
        return None
    numbers = [0.0] * (2 * K)
    for _, name, weight, _, value in found:
        if name != _NOTHING:
            numbers[_ROWS[name]] = round(float(weight) * UNIT)
            numbers[K + _ROWS[name]] = round(float(value) * UNIT)
    return found[0][3] == "gap", numbers


def find_records(prompt: str) -> dict[str, str]:
    """Our records within anyone's prompt, in their order there, ready to be a Question's inputs.

    Assessments of one answer are named for the answer that their position gives them, as in
    "assessment 1 of first" and "assessment 2 of second". Others are "record 1" and so on.
    """
    records: list[dict[str, re.Match[str]]] = []
    tag = None
    for note in _NOTE.finditer(prompt):
        if note[1] != tag or note[2] in records[-1]:
            records.append({})
        tag = note[1]
        records[-1][note[2]] = note
    named: dict[str, str] = {}
    assessments = 0
    # With no protocol to go by, only a built-in record is known to have had an importance.
    is_unweighted = _BUILT_IN in prompt and '"evidence' in prompt and '"importance"' not in prompt
    for number, notes in enumerate(records, 1):
        name = f"record {number}"
        if next(iter(notes.values()))[4] == "level":
            name = f"assessment {number} of {side_by_position(assessments)}"
            assessments += 1
        named[name] = "\n".join(note[0] for note in notes.values())
        if is_unweighted:
            named[name] = _WEIGHT.sub(f"weight {EQUAL_WEIGHT / UNIT}", named[name])
    return named


def side_by_position(earlier_assessments: int) -> str:
    return "second" if earlier_assessments % 2 else "first"


def decision_notes(terms: Sequence[float]) -> list[Note]:
    return [
        Note(name, abs(term) / UNIT, f"{name}: weighted gap {term / UNIT**2 + 0.0:+.3f}")
        for name, term in zip(CRITERIA, terms, strict=True)
    ]


def explanation(verdict: int, terms: Sequence[float]) -> str:
    """Name the one or two criteria that carried the decision, and the strongest against it."""
    if not verdict:
        return "Simulated decision: neither answer is ahead."
    winner, loser = "AB" if verdict > 0 else "BA"
    ranked = sorted(zip([term * verdict for term in terms], CRITERIA, strict=True), reverse=True)
    (most, main), (next_most, runner_up), (least, against) = ranked[0], ranked[1], ranked[-1]
    reasons = f"{main} and {runner_up}" if next_most * 2 > most else main
    text = f"Simulated decision: answer {winner} is better on "
    text += f"{reasons}." if most > 0 else "overall impression."
    return f"{text} {CONCESSION} answer {loser} has more {against}." if least < 0 else text
