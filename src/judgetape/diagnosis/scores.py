"""The study's verdicts as scores that line up across protocols, and their paired intervals."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from judgetape.analysis import metrics
from judgetape.analysis.arrays import Cell, Floats, by_comparison
from judgetape.analysis.intervals import bootstrap_interval
from judgetape.analysis.results import Results
from judgetape.analysis.robust import Interval, robust_interval
from judgetape.diagnosis.measures import Both, Measure


class Scored(NamedTuple):
    """One judge under one protocol. A score is by comparison and repeat, and NaN if unknown."""

    cell: Cell
    agreement: Floats
    inconsistency: Floats
    lead: Floats
    """Its verdicts for the first-shown answer less those for the second, as a share of both."""
    invalid: Floats
    """The share of its two judgments that are invalid."""

    @property
    def scores(self) -> Floats:
        """Agreement, and then inconsistency."""
        return np.stack([self.agreement, self.inconsistency])

    @property
    def simulated(self) -> bool:
        return bool(self.cell.marked("simulated").any())

    @property
    def votes(self) -> Floats:
        """By comparison, repeat and order: 1 for answer A, -1 for B, 0 for a tie, or NaN."""
        return np.where(self.cell.is_valid, self.cell.verdicts, np.nan)

    def noted(self, field: str) -> Floats:
        """A field of each judgment, such as `changed`, with NaN where it is unknown."""
        values = self.cell.values(field)
        return self.votes * np.nan if values is None else values


class Scorebook:
    """Scores and measures under the options of `results`, so that the two never disagree."""

    def __init__(self, results: Results) -> None:
        self._table, self._options = results.verdicts, results.options

    def scored(self, judge: str, protocol: str) -> Scored | None:
        if (judge, protocol) not in self._table.cells:
            return None
        cell = self._table.aligned(judge, protocol)
        agreement, lead = metrics.agreement(cell), metrics.position_lead(cell)
        invalid = np.where(cell.is_judged, ~cell.is_valid, np.nan)
        inconsistency = metrics.inconsistency(cell)
        return Scored(cell, agreement.mean(-1), inconsistency, lead.mean(-1), invalid.mean(-1))

    def robust(self, scores: Floats, signed: bool = True) -> Interval | None:
        """Every decision rests on this interval, as every p-value of the results does."""
        means, clusters = by_comparison(scores), self._table.comparisons.cluster
        # Scores that lie within a protocol which stopped early are as uncertain as its look.
        known = np.flatnonzero(~np.isnan(means))
        stopped = (self._table.cells[name] for name in self._options.looks)
        widths = [cell.widening for cell in stopped if np.isin(known, cell.comparisons).all()]
        return robust_interval(means, clusters, signed=signed, widening=max(widths, default=1))

    def is_positive(self, scores: Floats) -> bool:
        """Whether the mean of `scores`, which may pass 1, is shown to be above zero."""
        found = self.robust(scores / np.nanmax(np.abs(scores), initial=1))
        return found is not None and found.low > 0

    def measure(self, scores: Floats, signed: bool = True, reach: int = 1) -> Measure | None:
        """The mean of `scores`, which lie within `reach` of zero."""
        if (found := self.robust(scores / reach, signed)) is None:
            return None
        measure = Measure(
            reach * found.value, reach * found.low, reach * found.high, found.n, found.p
        )
        if self._options.intervals == "bootstrap":
            means = by_comparison(scores)
            ends = bootstrap_interval(means[~np.isnan(means)], self._options.seed)
            measure.low, measure.high = ends or (None, None)
        return measure

    def both(self, scores: Floats, signed: bool = True, reach: int = 1) -> Both:
        agreement, inconsistency = (self.measure(metric, signed, reach) for metric in scores)
        return Both(agreement, inconsistency)

    def contrast(self, one: Scored, other: Scored) -> Both:
        """`one` minus `other`, exactly as a contrast of the results is worked out."""
        sides = zip(one.scores, other.scores, strict=True)
        return self.both(np.array([by_comparison(a) - by_comparison(b) for a, b in sides]))


def turned(measure: Measure | None) -> Measure | None:
    """The same difference, taken the other way round."""
    if measure is None:
        return None
    low, high = (None if end is None else 0 - end for end in (measure.high, measure.low))
    return replace(measure, value=0 - measure.value, low=low, high=high)


def mean_of(scores: Floats) -> float:
    """The mean over comparisons, or 0 if there are none."""
    means = by_comparison(scores)
    return float(np.nansum(means) / max(np.sum(~np.isnan(means)), 1))
