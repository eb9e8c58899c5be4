"""A diagnosis in sentences. A claim is worded as found only where its interval allows."""

from collections.abc import Iterator
from dataclasses import replace

from judgetape.core.text import counted, one_line
from judgetape.diagnosis.measures import (
    Both,
    Crossing,
    Diagnosis,
    Evidence,
    LockDiagnosis,
    Measure,
    Symptom,
)
from judgetape.diagnosis.scores import turned
from judgetape.report.tables.numbers import Number

SYMPTOM_NAMES: dict[Symptom, str] = {
    "unsteady": "unsteady",
    "position": "follows position",
    "steady": "steadily wrong",
    "missing": "missing",
}
_SYMPTOMS: dict[Symptom, str] = {
    "unsteady": "The verdict is unsteady, and flips toward either position.",
    "position": "The verdict follows the answers' position.",
    "steady": "The verdict is steadily wrong, in both orders.",
    "missing": "The verdict is missing, because a reply is invalid.",
}


def number(measure: Measure | None, unit: str = "") -> Number:
    if measure is None:
        return Number(None)
    is_signed = measure.p is not None
    return Number(measure.value, measure.low, measure.high, is_signed, n=measure.n, unit=unit)


def title_of(lock: LockDiagnosis) -> str:
    return one_line(f"{lock.judge}{' (simulated)' if lock.simulated else ''}, {lock.lock}")


def diagnosis_sentences(diagnosis: Diagnosis) -> dict[str, list[str]]:
    """Paragraphs of plain text, under a title for each judge and lock."""
    said = {title_of(lock): [*conclusions(lock), *details(lock)] for lock in diagnosis.locks}
    return said | crossing_sentences(diagnosis)


def conclusions(lock: LockDiagnosis) -> Iterator[str]:
    """The loss, the symptom and the blame."""
    if lock.reference is None:
        yield (
            "The study has no protocol that decides from the answers, to compare this lock with. "
            'Add "structured" to its `protocols`.'
        )
    elif not lock.losses:
        yield one_line(f"No comparison was judged under both this lock and {lock.reference}.")
    else:
        over = counted(max(loss.n for loss in lock.losses), "comparison")
        yield one_line(f"Loss: Against {lock.reference}, on {over}, the lock {_loss(lock)}.")
        if lock.blames:
            symptoms = " ".join(_SYMPTOMS[symptom] for symptom in lock.symptoms)
            yield f"Symptom: {symptoms or 'None stands out. More comparisons would show it.'}"
            yield one_line(f"Blame: {_blamed(lock).capitalize()}. {' '.join(_grounds(lock))}")
        else:
            yield "Blame: None. No loss is shown beyond chance, given the number of tests."


def summary(lock: LockDiagnosis) -> str:
    """The conclusions for a lock that has a loss, in one line."""
    names = ("of agreement lost", "of inconsistency added", "more invalid")
    name, loss = next(
        (name, loss)
        for name, loss in zip(names, (*lock.loss, lock.invalid), strict=True)
        if loss and loss.is_found
    )
    symptoms = " and ".join(SYMPTOM_NAMES[symptom] for symptom in lock.symptoms)
    parts = f"{_size(loss)} {name}", symptoms, f"blame {_blamed(lock)}"
    return f"{title_of(lock)}: {'; '.join(filter(None, parts))}."


def details(lock: LockDiagnosis) -> Iterator[str]:
    """What the tables do not hold."""
    if lock.position_lead and lock.reference_position_lead:
        yield one_line(
            f"The lock's lead for the answer that is shown first is {_points(lock.position_lead)}, "
            f"against {_points(lock.reference_position_lead)} under {lock.reference}."
        )
    if (again := lock.experiment("again")) and again.changed:
        yield (
            f"A second reading of the same record changes {number(again.changed, '%')} of "
            "verdicts. An erratic reader gives such changes, but so does a record that leaves the "
            "verdict open."
        )
    for experiment in lock.experiments:
        if beyond := experiment.changed_beyond_again:
            yield one_line(
                f"Beyond that, {experiment.variant} changes {_points(beyond)} of verdicts."
            )


def crossing_sentences(diagnosis: Diagnosis) -> dict[str, list[str]]:
    said: dict[str, list[str]] = {}
    for crossing in diagnosis.crossings:
        mark = " (simulated)" if crossing.simulated else ""
        title = one_line(f"Writer against reader{mark}, {crossing.lock}")
        said.setdefault(title, []).append(_crossed(crossing))
    return said


def _loss(lock: LockDiagnosis) -> str:
    kinds = (
        (lock.loss.agreement, "loses", "gains", "agreement"),
        (lock.loss.inconsistency, "adds", "removes", "order inconsistency"),
        (lock.invalid, "adds", "removes", "invalid judgments"),
    )
    *others, last = (
        f"{up} {_size(loss)} of {name}"
        if loss.value >= 0
        else f"{down} {_size(turned(loss))} of {name}"
        for loss, up, down, name in kinds
        if loss
    )
    return " and ".join(filter(None, [", ".join(others), last]))


def _blamed(lock: LockDiagnosis) -> str:
    shown = {evidence.stage for evidence in lock.evidence}
    if not shown:
        return "the writer or the reader"
    if len(shown) < len(lock.blames):
        (stage,), (other,) = shown, set(lock.blames) - shown
        return f"the {stage}, and perhaps the {other} too"
    return " and ".join(f"the {stage}" for stage in lock.blames)


def _grounds(lock: LockDiagnosis) -> Iterator[str]:
    yield from (_ground(found) for found in lock.evidence if found.kind != "second_reader")
    shown = {evidence.stage for evidence in lock.evidence if evidence.kind == "second_reader"}
    is_open = len({evidence.stage for evidence in lock.evidence}) < len(lock.blames)
    if second := lock.second_reader:
        yield (
            f"Reading the same evidence records, {second.reader} wins back "
            f"{_size(second.regained)} and leaves {_size(second.left)}, with a tie as half right."
        )
        if "writer" in shown:
            yield "That points to the writer, unless the two readers share a fault."
        elif is_open and second.is_poor:
            yield f"But {second.reader} does badly too, and the two readers may share a fault."
        elif is_open:
            yield "More comparisons would narrow that."
    elif is_open:
        yield (
            "Either can give these verdicts. A second reader of the evidence records would "
            "tell them apart, unless the two readers share a fault."
        )


def _ground(evidence: Evidence) -> str:
    share = number(evidence.measure, "%")
    if evidence.kind == "flat_weights":
        return f"Only {share} of its evidence records give their criteria different weights."
    if evidence.kind == "ignored_weights":
        return (
            f"The criteria's weights vary, yet dropping them changes only {share} of verdicts, so "
            "the reader ignores them."
        )
    reply = "evidence record" if evidence.stage == "writer" else "reader's reply"
    return f"The {reply} is invalid in {share} of judgments."


def _points(measure: Measure | None) -> Number:
    return number(measure, " points")


def _size(measure: Measure | None) -> Number:
    """After a verb that gives the direction."""
    return replace(_points(measure), signed=False)


def _moves(both: Both) -> str:
    """Such as "agreement by -4.0 points [-6.1, -1.9] and inconsistency by …"."""
    metrics = zip(("agreement", "inconsistency"), both, strict=True)
    return " and ".join(f"{name} by {_points(measure)}" for name, measure in metrics if measure)


def _crossed(crossing: Crossing) -> str:
    judge, other = crossing.judge, crossing.other
    if crossing.as_writer.inconsistency is None:
        return one_line(f"No comparison has valid verdicts from both {judge} and {other}.")
    return one_line(
        f"Having {judge} write the record in place of {other} moves {_moves(crossing.as_writer)}. "
        f"Having it read the record in place of {other} moves {_moves(crossing.as_reader)}."
    )
