"""From arrays of canonical verdicts to scores. Each function works element by element.

A verdict is coded as the sign of A's lead, so a simulated margin becomes one with `np.sign`.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from judgetape.analysis.intervals import Floats

A, TIE, B = 1, 0, -1
INVALID = 2
"""Never equal to a gold label, and a verdict of its own beside the other order's."""
UNLABELLED = 3
"""In place of a gold label."""
VERDICTS = (A, TIE, B, INVALID)

Verdicts = NDArray[Any]


def agreement(ab: Verdicts, ba: Verdicts, gold: Verdicts | int) -> Floats:
    """The share of the two orders whose verdict is the label. A tie is right only against a tie."""
    return np.asarray(np.add(ab == gold, ba == gold, dtype=np.float64) / 2)


def inconsistency(ab: Verdicts, ba: Verdicts) -> Floats:
    """1 where the verdict changes with the order. Tie against A is a change."""
    return np.asarray(ab != ba, dtype=np.float64)


def tie_rate(ab: Verdicts, ba: Verdicts) -> Floats:
    return agreement(ab, ba, TIE)


def first_position_rate(ab: Verdicts, ba: Verdicts) -> Floats:
    """The share of the two orders whose verdict is the answer that was shown first."""
    return np.asarray(np.add(ab == A, ba == B, dtype=np.float64) / 2)


def position_lead(ab: Verdicts, ba: Verdicts) -> Floats:
    """The share of the two orders won by the answer shown first, less that won by the second."""
    return first_position_rate(ab, ba) - first_position_rate(ba, ab)


def flip_rate(tallies: NDArray[Any]) -> Floats:
    """The share of pairs of repeats, in one order, whose verdicts differ. NaN below two repeats.

    `tallies[v]` counts the repeats that gave the v-th kind of verdict.
    """
    repeats = tallies.sum(axis=0)
    return ratio(repeats**2 - (tallies**2).sum(axis=0), repeats * (repeats - 1))


def ratio(totals: NDArray[Any], counts: NDArray[Any]) -> Floats:
    """`totals / counts`, and NaN where there is nothing to count."""
    return np.asarray(
        np.divide(totals, counts, out=np.full(counts.shape, np.nan), where=counts > 0)
    )
