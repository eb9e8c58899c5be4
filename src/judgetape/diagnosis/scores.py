"""The study's verdicts as scores that line up across protocols, and their paired intervals."""

from typing import NamedTuple

import numpy as np

from judgetape.analysis import metrics
from judgetape.analysis.arrays import Cell, Floats, VerdictTable
from judgetape.analysis.robust import robust_interval
from judgetape.diagnosis.measures import Both, Measure


class Scored(NamedTuple):
    """One judge under one protocol. A score is by comparison and repeat, and NaN if unknown."""

    cell: Cell
    agreement: Floats
    inconsistency: Floats
    lead: Floats
    """Its verdicts for the first-shown answer less those for the second, as a share of both."""

    @property
    def scores(self) -> Floats:
        """Agreement, and then inconsistency."""
        return np.stack([self.agreement, self.inconsistency])

    @property
    def simulated(self) -> bool:
        return bool(self.cell.marked("simulated").any())

    @property
    def changed(self) -> Floats:
        """For a variant: the share of its two verdicts that differ from its base's."""
        changed = self.cell.values("changed")
        return self.lead * np.nan if changed is None else np.asarray(changed.mean(axis=-1))


class Scorebook:
    """Gives any cell of a study's verdicts as scores, and any scores as a `Measure`."""

    def __init__(self, table: VerdictTable) -> None:
        self._table = table

    def scored(self, judge: str, protocol: str) -> Scored | None:
        if (judge, protocol) not in self._table.cells:
            return None
        cell = self._table.aligned(judge, protocol).treating("exclude")
        agreement, lead = (
            score(cell).mean(axis=-1) for score in (metrics.agreement, metrics.position_lead)
        )
        return Scored(cell, agreement, metrics.inconsistency(cell), lead)

    def measure(self, scores: Floats, signed: bool = True, reach: int = 1) -> Measure | None:
        """The mean of `scores`, which lie within `reach` of zero."""
        clusters = self._table.comparisons.cluster
        found = robust_interval(scores.mean(axis=1) / reach, clusters, signed=signed)
        if found is None:
            return None
        return Measure(reach * found.value, reach * found.low, reach * found.high, found.n, found.p)

    def both(self, scores: Floats, signed: bool = True, reach: int = 1) -> Both:
        agreement, inconsistency = (self.measure(metric, signed, reach) for metric in scores)
        return Both(agreement, inconsistency)
