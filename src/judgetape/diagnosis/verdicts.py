"""The judgments as arrays that line up comparison by comparison, and their paired intervals."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from judgetape.analysis.robust import robust_interval
from judgetape.core.judgment import Judgment
from judgetape.core.verdict import ORDERS, Choice, Position
from judgetape.diagnosis.measures import Both, Measure

Scores = NDArray[np.float64]
"""By comparison and repeat. NaN where a verdict or the label that it needs is lacking."""

_CHOICES = {Choice.A: 1.0, Choice.B: -1.0, Choice.TIE: 0.0, None: np.nan}
_POSITIONS = {Position.FIRST: 1.0, Position.SECOND: -1.0, Position.TIE: 0.0, None: np.nan}


class Verdicts(NamedTuple):
    """One judge's verdicts under one protocol."""

    choices: NDArray[np.float64]
    """By comparison, repeat and order."""
    lead: Scores
    """Its verdicts for the first-shown answer less those for the second, as a share of both."""
    agreement: Scores
    inconsistency: Scores
    simulated: bool

    @property
    def scores(self) -> NDArray[np.float64]:
        """Agreement, and then inconsistency."""
        return np.stack([self.agreement, self.inconsistency])

    def differing_from(self, base: "Verdicts", swapped: bool = False) -> Scores:
        """The share of its two verdicts that differ from those of `base` on the same record."""
        on_same_record = base.choices[..., ::-1] if swapped else base.choices
        shares: Scores = _differ(self.choices, on_same_record).mean(axis=-1)
        return shares


class Sample:
    """All judgments of a study."""

    def __init__(self, judgments: Sequence[Judgment]) -> None:
        numbers: dict[tuple[str, str], int] = {}
        firsts: list[Judgment] = []
        self._cells: dict[tuple[str, str], list[tuple[int, Judgment]]] = defaultdict(list)
        for row in judgments:
            number = numbers.setdefault((row.dataset, row.comparison_id), len(firsts))
            if number == len(firsts):
                firsts.append(row)
            self._cells[row.judge, row.protocol].append((number, row))
        self._shape = (len(firsts), max((row.repeat for row in judgments), default=1), len(ORDERS))
        self._gold = np.array([_CHOICES[row.gold] for row in firsts]).reshape(-1, 1, 1)
        named: dict[str, int] = {}
        self._clusters = np.array(
            [named.setdefault(it.cluster, at) if it.cluster else at for at, it in enumerate(firsts)]
        )

    def verdicts(self, judge: str, protocol: str) -> Verdicts | None:
        cell = self._cells.get((judge, protocol))
        if not cell:
            return None
        places = tuple(np.array([(at, it.repeat - 1, it.order == "BA") for at, it in cell]).T)
        choices, shown = np.full((2, *self._shape), np.nan)
        choices[places] = [_CHOICES[row.canonical_verdict] for _, row in cell]
        shown[places] = [_POSITIONS[row.shown_verdict] for _, row in cell]
        return Verdicts(
            choices,
            shown.mean(axis=-1),
            1 - _differ(choices, self._gold).mean(axis=-1),
            _differ(choices[..., 0], choices[..., 1]),
            any(row.simulated for _, row in cell),
        )

    def measure(self, scores: Scores, signed: bool = True, reach: int = 1) -> Measure | None:
        """The mean of `scores`, which lie within `reach` of zero."""
        found = robust_interval(scores.mean(axis=1) / reach, self._clusters, signed=signed)
        if found is None:
            return None
        return Measure(reach * found.value, reach * found.low, reach * found.high, found.n, found.p)

    def both(self, scores: NDArray[np.float64], signed: bool = True, reach: int = 1) -> Both:
        agreement, inconsistency = (self.measure(each, signed, reach) for each in scores)
        return Both(agreement, inconsistency)


def _differ(one: NDArray[np.float64], other: NDArray[np.float64]) -> NDArray[np.float64]:
    """1 or 0, and NaN where either is unknown."""
    return np.asarray(np.minimum(np.abs(one - other), 1))
