"""From each comparison's scores to values and intervals, for many groups of comparisons at once."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from judgetape.analysis import metrics
from judgetape.analysis.cell_scores import CellScores, Difference, Scored
from judgetape.analysis.intervals import Counts, Floats, bootstrap_interval
from judgetape.analysis.options import Options
from judgetape.analysis.robust import Sums, robust_from_sums
from judgetape.analysis.scores import VERDICTS, ratio

_ROUNDING = 1e-12
"""A mean this near to zero is zero: thirds that cancel leave a remainder."""


class Grouping(NamedTuple):
    names: Sequence[str]
    members: Counts
    """Each comparison's index in `names`, or -1. With a second row, it is in two groups."""
    sides: Floats | None = None
    """For groups that are the answers' writers: which answer, A or B, is the group's own."""


Summary = tuple[Any, ...]
"""The fields that estimates and contrasts share, in their order from `metric` to `p`."""


class Sample:
    """Scored comparisons, lined up by group and then by cluster. Empty groups are left out."""

    def __init__(self, scored: Scored, grouping: Grouping) -> None:
        self._scored, self._grouping = scored, grouping
        members = grouping.members[:, scored.comparisons]
        layer, at = np.nonzero(members >= 0)
        order = np.lexsort((scored.clusters[at], members[layer, at]))
        self._layer, self._at = layer[order], at[order]
        group = members[self._layer, self._at]
        opens_group = np.diff(group, prepend=-1) != 0
        opens_cluster = opens_group | (np.diff(scored.clusters[self._at], prepend=-1) != 0)
        self._groups, self._clusters = np.flatnonzero(opens_group), np.flatnonzero(opens_cluster)
        self.names = [grouping.names[index] for index in group[self._groups].tolist()]
        self.sizes = np.diff(self._groups, append=len(group))

    def totals(self, values: NDArray[Any]) -> Floats:
        """For each group, from a value for each comparison along the last axis."""
        return self._by_group(values[..., self._at])

    def means(self, values: Floats) -> Floats:
        return ratio(self.totals(np.nan_to_num(values)), self.totals(~np.isnan(values)))

    @property
    def has_verdicts(self) -> bool:
        """False if a judge has no valid verdict at all, so that there is nothing to measure."""
        return bool(self._scored.has_verdict.any(axis=1).all())

    def summaries(self, options: Options, pooled: str | None) -> Iterator[tuple[str, Summary]]:
        """Each group's name with each metric's summary. All but `pooled` are exploratory."""
        if not self.names:
            return
        scored = self._scored
        names, values = self._scores()
        is_difference = isinstance(scored, Difference)
        n, clusters, value, low, high, p = self._figures(names, values)
        if options.intervals == "bootstrap":
            self._resample(names, values, low, high, options.seed)
        if isinstance(scored, CellScores) and "decisive_agreement" in names:
            kappa = self._kappa(scored, value[0], low[0], high[0])
            place = names.index("decisive_agreement") + 1
            names.insert(place, "kappa")
            n, clusters, value, low, high, p = (
                np.insert(table, place, row, axis=0)
                for table, row in zip(
                    (n, clusters, value, low, high, p),
                    (n[0], clusters[0], *kappa, np.nan),
                    strict=True,
                )
            )
        if not is_difference:
            low[np.isin(names, metrics.DESCRIPTIVE)] = np.nan
            p[~np.isin(names, metrics.LEADS)] = np.nan
        high[np.isnan(low)] = np.nan
        is_label = np.isin(names, metrics.RATIONALE)[:, None]
        simulated = self.totals(scored.simulated) + is_label * self.totals(scored.labels_simulated)
        exploratory = is_label | np.array([name != pooled for name in self.names])
        columns = (
            *(np.array(names)[:, None], n, *map(_or_none, (value, low, high)), self.sizes - n),
            *(simulated > 0, is_label, exploratory, clusters, _or_none(p)),
        )
        flat = (np.broadcast_to(column, n.shape).T.ravel().tolist() for column in columns)
        groups = (name for name in self.names for _ in names)
        yield from zip(groups, zip(*flat, strict=True), strict=True)

    def _by_group(self, members: NDArray[Any]) -> Floats:
        return np.asarray(np.add.reduceat(members, self._groups, -1, np.float64))

    def _scores(self) -> tuple[list[str], Floats]:
        """The metrics, and a row of the members' scores for each."""
        scored, sides = self._scored, self._grouping.sides
        rows = {metric: values[self._at] for metric, values in scored.scores.items()}
        if sides is not None and isinstance(scored, CellScores) and "decisive_agreement" in rows:
            own = sides[self._layer, scored.comparisons[self._at]]
            rows["model_lead"] = scored.leaning[self._at] * own
        names, values = list(rows), np.array(list(rows.values()))
        if not self.has_verdicts:
            values[~np.isin(names, (*metrics.AMOUNTS, "invalid_rate"))] = np.nan
        return names, values

    def _figures(self, names: list[str], values: Floats) -> tuple[NDArray[Any], ...]:
        """n, clusters, value, low, high and p, each with a row for each metric."""
        scored, known = self._scored, ~np.isnan(values)
        weights, filled = known.astype(np.float64), np.where(known, values, 0)
        if isinstance(scored, CellScores) and "decisive_agreement" in names:
            # A ratio of totals: a comparison weighs as much as it has verdicts that are not ties.
            row = names.index("decisive_agreement")
            weights[row] = np.where(known[row], 1 - scored.shares[1, self._at], 0)
        totals, sizes = (
            np.add.reduceat(each, self._clusters, -1) for each in (filled * weights, weights)
        )
        sums = Sums.of_clusters(totals, sizes, self._clusters.searchsorted(self._groups))
        value = ratio(sums.total, sums.n)
        value[np.abs(value) < _ROUNDING] = 0
        # An amount has no bounds of its own, so the largest one that was seen stands in.
        reach = np.maximum.reduceat(np.abs(filled), self._groups, -1)
        reach[~np.isin(names, metrics.DESCRIPTIVE)] = 1
        reach[reach == 0] = np.nan
        sums = sums._replace(
            total=sums.total / reach,
            total_squares=sums.total_squares / reach**2,
            products=sums.products / reach,
        )
        signed = np.isin(names, metrics.SIGNED)[:, None] | isinstance(scored, Difference)
        found = robust_from_sums(sums, signed=signed)
        low, high = np.minimum(found.low * reach, value), np.maximum(found.high * reach, value)
        n, clusters = self._by_group(known).astype(np.intp), sums.clusters.astype(np.intp)
        return n, clusters, value, low, high, found.p

    def _resample(
        self, names: list[str], values: Floats, low: Floats, high: Floats, seed: int
    ) -> None:
        """Put the paper's intervals in place of the robust ones, for plain means of scores."""
        for row, metric in enumerate(names):
            if metric not in (*metrics.DESCRIPTIVE, "decisive_agreement"):
                for group, own in enumerate(np.split(values[row], self._groups[1:])):
                    ends = bootstrap_interval(own[~np.isnan(own)], seed)
                    low[row, group], high[row, group] = ends or (np.nan, np.nan)

    def _kappa(self, cell: CellScores, *agreement: Floats) -> list[Floats]:
        """Agreement and its interval, on the scale where chance is 0. It needs unlike labels."""
        counts = np.where(np.isnan(cell.scores["agreement"]), np.nan, 1)
        labels = self.means(np.array([cell.gold == kind for kind in VERDICTS[:3]]) * counts)
        chance = (self.means(cell.shares * counts) * labels).sum(axis=0)
        room = np.where(labels.max(axis=0) < 1, 1 - chance, np.nan)
        return [np.maximum((each - chance) / room, -1) for each in agreement]


def _or_none(values: Floats) -> NDArray[Any]:
    objects = values.astype(object)
    objects[np.isnan(values)] = None
    return objects
