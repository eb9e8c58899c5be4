"""A lock's loss, and its symptoms: what happens to the verdicts on which it arises.

Each comparison's loss goes to one symptom, so the parts add up to the whole. The lock and its
reference are treated alike, so two protocols that judge equally well leave every part at zero.
A symptom says nothing of which stage is at fault. That is for `blame.py`.
"""

import numpy as np

from judgetape.analysis.arrays import Floats
from judgetape.diagnosis.measures import Both, LockDiagnosis, Symptom
from judgetape.diagnosis.scores import Scorebook, Scored, mean_of

TRACE = 1 / 10
"""A share of the loss so small that any fault can leave it elsewhere."""
SIZEABLE = 1 / 3
"""A share of the loss that is too large to pass over."""


class Split:
    """Each array holds the lost agreement and the added inconsistency, by comparison and repeat."""

    def __init__(self, book: Scorebook, lock: Scored, reference: Scored) -> None:
        self.book, self.lock, self.reference = book, lock, reference
        self.whole = np.stack(
            [reference.agreement - lock.agreement, lock.inconsistency - reference.inconsistency]
        )
        self.missing = self.whole * (lock.invalid + reference.invalid > 0)
        self.among_valid = self.whole - self.missing
        flips = np.maximum(lock.inconsistency, reference.inconsistency)
        # Chance flips a verdict toward either position equally often, and a bias toward one alone.
        leaning = np.abs(self.whole[1]) * (_toward_its_side(lock) + _toward_its_side(reference))
        self.unsteady = self.among_valid * (flips - leaning)
        self.position = self.among_valid * leaning
        self.steady = self.among_valid[0] * (1 - flips)

    def parts(self) -> dict[Symptom, Both]:
        parts: dict[Symptom, Both] = {
            "unsteady": self.book.both(self.unsteady, reach=2),
            "position": self.book.both(self.position),
            "steady": Both(self.book.measure(self.steady), None),
        }
        if np.nansum(np.abs(self.missing)):
            parts["missing"] = self.book.both(self.missing)
        return parts

    @property
    def beyond_flips(self) -> Floats:
        """The lost agreement that the added flips cannot explain.

        A flip costs half a point. A judge that guesses is also wrong twice as often as it flips
        one way, so each flip by chance can stand for a whole point.
        """
        return np.asarray(self.among_valid[0] - self.unsteady[1] - self.position[1] / 2)

    def harms_valid_verdicts(self, account: LockDiagnosis) -> tuple[bool, bool]:
        """Whether the loss of agreement, and that of consistency, lie in valid verdicts too."""
        agreement, consistency = (
            bool(loss and loss.is_found) and self.book.is_positive(valid - self.missing[at] * TRACE)
            for at, (loss, valid) in enumerate(zip(account.loss, self.among_valid, strict=True))
        )
        return agreement, consistency

    def symptoms(self, account: LockDiagnosis) -> list[Symptom]:
        """The symptoms that the evidence shows, the one that costs most agreement first."""
        harms, sizes = self.harms_valid_verdicts(account), {}
        candidates: list[tuple[Symptom, int, Floats, float]] = [
            ("steady", 0, self.beyond_flips, 1),
            ("unsteady", 1, self.unsteady[1], 1),
            ("position", 1, self.position[1], 1 / 2),
        ]
        for symptom, metric, part, cost in candidates:
            is_sizeable = mean_of(part) >= mean_of(self.among_valid[metric]) * SIZEABLE
            if harms[metric] and is_sizeable and self.book.is_positive(part):
                sizes[symptom] = mean_of(part) * cost
        if account.invalid and account.invalid.is_found:
            sizes["missing"] = account.invalid.value
        return sorted(sizes, key=sizes.__getitem__, reverse=True)


def _toward_its_side(scored: Scored) -> Floats:
    """1 for a flip toward the position that the protocol favours overall, and -1 against it."""
    side = -1 if np.nansum(scored.lead) < 0 else 1
    return np.asarray(np.sign(scored.lead) * side)
