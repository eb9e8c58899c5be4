"""A lock's loss, split by the comparisons on which it arises, and the causes that this supports.

Each comparison's loss goes to one part, so the parts add up to the whole. The lock and its
reference are treated alike, so two protocols that judge equally well leave every part at zero.
"""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from judgetape.analysis.robust import holm
from judgetape.diagnosis.measures import Both, Cause, LockDiagnosis, Measure
from judgetape.diagnosis.scores import Scorebook, Scored

_LEAST_SHARE = 1 / 3
"""Of the loss, for a part to be named. Any cause also leaves a trace in the other parts."""
_FLIP_COST = 1 / 2
"""The most agreement that a flip can cost, since one of its two verdicts is as it was."""


def split_loss(
    book: Scorebook, lock: Scored, reference: Scored, again: Scored | None
) -> tuple[Both, dict[Cause, Both]]:
    loss: NDArray[np.float64] = np.stack(
        [reference.agreement - lock.agreement, lock.inconsistency - reference.inconsistency]
    )
    # A second reading that is invalid makes this NaN, which takes its comparison out of all.
    wavers = np.ceil(again.changed) if again else np.zeros_like(lock.lead)
    loss += 0 * wavers
    flips = np.maximum(lock.inconsistency, reference.inconsistency)
    # Chance flips a verdict toward either position equally often, and a bias toward one alone.
    one_flips = np.abs(lock.inconsistency - reference.inconsistency)
    leaning = one_flips * (_toward_its_side(lock) + _toward_its_side(reference))
    rest = loss * (1 - wavers)
    parts: dict[Cause, Both] = {"reader_noise": book.both(loss * wavers)} if again else {}
    parts["writer_noise" if again else "noise"] = book.both(rest * (flips - leaning), reach=2)
    parts["position"] = book.both(rest * leaning)
    parts["steady"] = Both(book.measure(rest[0] * (1 - flips)), None)
    return book.both(loss), parts


def _toward_its_side(verdicts: Scored) -> NDArray[np.float64]:
    """1 for a flip toward the position that the protocol favours overall, and -1 against it."""
    side = -1 if np.nansum(verdicts.lead) < 0 else 1
    return np.asarray(np.sign(verdicts.lead) * side)


def name_causes(locks: list[LockDiagnosis]) -> None:
    """Fill in each lock's `causes`, but only for a loss that passes Holm's correction.

    So a study in which no lock loses anything names a cause at most one time in twenty.
    """
    losses = [it for lock in locks for it in (lock.loss.agreement, lock.loss.inconsistency) if it]
    for loss, adjusted in zip(losses, holm([loss.p or 0.0 for loss in losses]), strict=True):
        loss.p_adjusted = adjusted
    for lock in locks:
        sizes = {
            cause: part.value * (1 if cause == "steady" else _FLIP_COST)
            for cause, part, whole in _evidence(lock)
            if whole.is_found and part.sign > 0 and part.value >= whole.value * _LEAST_SHARE
        }
        named = sorted(sizes, key=sizes.__getitem__, reverse=True)
        if not named and _is_beyond_flips(lock.loss):
            named = ["steady"]
        lock.causes = [_behind_steady_loss(lock) if it == "steady" else it for it in named]


def _is_beyond_flips(loss: Both) -> bool:
    """Whether the lock adds too few flips to explain the agreement that it loses."""
    lost, added = loss.agreement, loss.inconsistency
    if not (lost and added and lost.is_found):
        return False
    return lost.value - added.high * _FLIP_COST > lost.value * _LEAST_SHARE


def _evidence(lock: LockDiagnosis) -> Iterator[tuple[Cause, Measure, Measure]]:
    """Each part, and the loss of which it is a part. Noise and position show as inconsistency."""
    for cause, both in lock.parts.items():
        metric = "agreement" if cause == "steady" else "inconsistency"
        part, whole = getattr(both, metric), getattr(lock.loss, metric)
        if part and whole:
            yield cause, part, whole


def _behind_steady_loss(lock: LockDiagnosis) -> Cause:
    """The weights, unless they are shown to be worth more than all that the lock loses."""
    unweighted, with_sources = lock.experiment("unweighted"), lock.experiment("with-sources")
    dropped = unweighted.difference.agreement if unweighted else None
    if dropped is None or lock.loss.agreement is None:
        return "steady"
    if -dropped.high < lock.loss.agreement.high:
        return "weights"
    regained = with_sources.difference.agreement if with_sources else None
    return "sources" if regained and regained.sign > 0 else "steady"
