"""A diagnosis in sentences. A claim is worded as found only where its interval allows."""

from collections.abc import Iterator
from dataclasses import replace

from judgetape.core.text import counted, one_line
from judgetape.diagnosis.measures import (
    Both,
    Cause,
    Crossing,
    Diagnosis,
    Experiment,
    LockDiagnosis,
    Measure,
)
from judgetape.report.tables.numbers import Number

PART_NAMES: dict[Cause, str] = {
    "reader_noise": "the reader's noise",
    "writer_noise": "the writer's noise",
    "noise": "the writer's and reader's noise",
    "position": "position",
    "steady": "steady error",
}
_STEADY = "The lock gives the same wrong verdict in both orders"
_CAUSES: dict[Cause, tuple[str, str]] = {
    "reader_noise": (
        "the reader's noise",
        "The deciding call gives different verdicts when it reads the same record twice.",
    ),
    "writer_noise": (
        "the writer's noise",
        "The same two answers get a different record each time, as when things are left out.",
    ),
    "noise": (
        "noise",
        "Verdicts change at random. To learn whether the call that writes the record or the call "
        "that reads it is at fault, record the variant `again`.",
    ),
    "position": ("position bias", "The verdict follows the order in which the answers are shown."),
    "steady": ("steady error", f"{_STEADY}."),
    "weights": (
        "the weights that the record gives to its criteria",
        f"{_STEADY}, and the weights are not shown to help the reader much.",
    ),
    "sources": (
        "that the reader cannot see the answers",
        f"{_STEADY} although the record's weights help, and a reader that sees the answers does "
        "better.",
    ),
}
"""Each cause's name, and what it means."""


def number(measure: Measure | None, unit: str = "") -> Number:
    if measure is None:
        return Number(None)
    is_signed = measure.p is not None
    return Number(measure.value, measure.low, measure.high, is_signed, n=measure.n, unit=unit)


def title_of(lock: LockDiagnosis) -> str:
    return one_line(f"{lock.judge}{' (simulated)' if lock.simulated else ''}, {lock.lock}")


def diagnosis_sentences(diagnosis: Diagnosis) -> dict[str, list[str]]:
    """Paragraphs of plain text, under a title for each judge and lock."""
    said = {title_of(lock): list(filter(None, _account(lock))) for lock in diagnosis.locks}
    for crossing in diagnosis.crossings:
        mark = " (simulated)" if crossing.simulated else ""
        title = one_line(f"Writer against reader{mark}, {crossing.lock}")
        said.setdefault(title, []).append(_crossed(crossing))
    return said


def _account(lock: LockDiagnosis) -> Iterator[str]:
    if lock.level.inconsistency is None:
        yield "No comparison has a valid verdict in both orders, so nothing can be measured."
        return
    yield f"{_loss(lock)} {_conclusion(lock)}".strip()
    yield _topic("The reader's noise", _reader(lock), _part(lock, "reader_noise"))
    yield _topic("The writer's noise", _part(lock, "writer_noise"))
    yield _topic("Noise", _part(lock, "noise"))
    yield _topic("Position", _lead(lock), _swap(lock), _part(lock, "position"))
    yield _topic("Steady error", _part(lock, "steady"))
    yield _topic("The missing sources", _sources(lock))
    yield _topic("The weights", _weights(lock))
    yield _topic("Shorter records", *map(_omission, lock.curve))
    readers = (each for each in lock.experiments if each.role == "reader")
    yield _topic(
        "Other readers", *(_effect(f"Letting {it.reader} read the record", it) for it in readers)
    )


def _topic(name: str, *sentences: str) -> str:
    return one_line(f"{name}: {' '.join(filter(None, sentences))}") if any(sentences) else ""


def _points(measure: Measure | None) -> Number:
    return number(measure, " points")


def _size(measure: Measure) -> Number:
    """After a verb that gives the direction."""
    return replace(_points(measure), signed=False)


def _directed(measure: Measure, up: str, down: str) -> str:
    if measure.value >= 0:
        return f"{up} {_size(measure)}"
    turned = replace(measure, value=-measure.value, low=-measure.high, high=-measure.low)
    return f"{down} {_size(turned)}"


def _moves(both: Both) -> str:
    """Such as "agreement by -4.0 points [-6.1, -1.9] and inconsistency by …"."""
    metrics = {"agreement": both.agreement, "inconsistency": both.inconsistency}
    return " and ".join(f"{name} by {_points(own)}" for name, own in metrics.items() if own)


def _amounts(both: Both) -> str:
    kinds = {"the lost agreement": both.agreement, "the added inconsistency": both.inconsistency}
    return " and ".join(f"{_size(own)} of {kind}" for kind, own in kinds.items() if own)


def _loss(lock: LockDiagnosis) -> str:
    if lock.reference is None:
        return (
            "The study has no protocol that decides from the answers, to compare this lock with. "
            'Add "structured" to its `protocols`.'
        )
    if lock.loss.inconsistency is None:
        return one_line(f"No comparison has valid verdicts under both it and {lock.reference}.")
    over = counted(lock.loss.inconsistency.n, "comparison")
    lost, added = lock.loss.agreement, lock.loss.inconsistency
    said = f"{_directed(lost, 'loses', 'gains')} of agreement and " if lost else ""
    said += f"{_directed(added, 'adds', 'removes')} of order inconsistency"
    return one_line(f"Against {lock.reference}, on {over}, the lock {said}.")


def _conclusion(lock: LockDiagnosis) -> str:
    losses = [each for each in (lock.loss.agreement, lock.loss.inconsistency) if each]
    if not losses:
        return ""
    if not any(each.sign > 0 for each in losses):
        return "The intervals do not show that the lock is worse, so no cause is named."
    if not any(each.is_found for each in losses):
        return "Among this many tests that could still be chance, so no cause is named."
    if not lock.causes:
        return "No one cause stands out. More comparisons would narrow the intervals below."
    return " ".join(
        f"{'Another likely' if rank else 'The likeliest'} cause is {name}. {meaning}"
        for rank, (name, meaning) in enumerate(_CAUSES[cause] for cause in lock.causes)
    )


def _part(lock: LockDiagnosis, cause: Cause) -> str:
    subjects: dict[Cause, str] = {
        "reader_noise": "The comparisons on which it changes one",
        "writer_noise": "The remaining changes of verdict between the two orders",
        "noise": "Changes of verdict between the two orders that favour neither position",
        "position": "Changes of verdict toward the favoured position",
        "steady": "Comparisons whose verdict never changes",
    }
    amounts = _amounts(lock.parts[cause]) if cause in lock.parts else ""
    return f"{subjects[cause]} account for {amounts}." if amounts else ""


def _reader(lock: LockDiagnosis) -> str:
    again = lock.experiment("again")
    if again is None or again.changed is None:
        return ""
    return f"A second reading of the same record changes {number(again.changed, '%')} of verdicts."


def _lead(lock: LockDiagnosis) -> str:
    said = f"The lock's lead for the answer that is shown first is {_points(lock.position_lead)}"
    if lock.reference_position_lead:
        said += f", against {_points(lock.reference_position_lead)} under {lock.reference}"
    return f"{said}."


def _changes(experiment: Experiment) -> str:
    said = f"changes {number(experiment.changed, '%')} of verdicts"
    if beyond := experiment.changed_beyond_again:
        said += f" ({_points(beyond)} more than a second reading does)"
    return said


def _effect(subject: str, experiment: Experiment | None) -> str:
    if experiment is None or experiment.changed is None:
        return ""
    return f"{subject} {_changes(experiment)}. It moves {_moves(experiment.difference)}."


def _swap(lock: LockDiagnosis) -> str:
    swap = lock.experiment("swap")
    return f"Swapping the two assessments {_changes(swap)}." if swap and swap.changed else ""


def _sources(lock: LockDiagnosis) -> str:
    experiment = lock.experiment("with-sources")
    said = _effect("Showing the reader the answers beside the same record", experiment)
    if experiment and (gain := experiment.difference.agreement) and gain.sign > 0:
        loss = lock.loss.agreement
        if loss and loss.sign > 0:
            share = "all" if gain.value >= loss.value else f"about {gain.value / loss.value:.0%}"
            said += f" That wins back {share} of the agreement lost."
    return said


def _weights(lock: LockDiagnosis) -> str:
    experiment = lock.experiment("unweighted")
    said = _effect("Taking the criteria's weights out of the record", experiment)
    if experiment and (change := experiment.difference.agreement):
        said += {
            -1: " So the weights help the reader.",
            0: " So the weights are not shown to help the reader.",
            1: " So the weights mislead the reader.",
        }[change.sign]
    return said


def _omission(experiment: Experiment) -> str:
    moves = _moves(experiment.difference)
    return (
        f"Omitting {experiment.omit * 100:g}% of a record's list items moves {moves}."
        if moves
        else ""
    )


def _crossed(crossing: Crossing) -> str:
    judge, other = crossing.judge, crossing.other
    if crossing.as_writer.inconsistency is None:
        return one_line(f"No comparison has valid verdicts from both {judge} and {other}.")
    return one_line(
        f"Having {judge} write the record in place of {other} moves {_moves(crossing.as_writer)}. "
        f"Having it read the record in place of {other} moves {_moves(crossing.as_reader)}."
    )
