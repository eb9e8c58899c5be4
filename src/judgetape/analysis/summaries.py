"""From each comparison's scores to values and intervals, for many groups of comparisons at once."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from judgetape.analysis.arrays import Counts, Flags, Floats, ratio
from judgetape.analysis.intervals import bootstrap_interval
from judgetape.analysis.metrics import METRICS, Metric
from judgetape.analysis.options import Options
from judgetape.analysis.robust import Robust, Sums, robust_from_sums
from judgetape.analysis.scores import CellScores, Difference, Scores

FEWEST_FOR_AMOUNTS = 100
"""A smaller sample often holds none of the rare, runaway replies that decide a cost's mean."""
_ROUNDING = 1e-12
"""A mean this near to zero is zero: thirds that cancel leave a remainder."""


class Grouping(NamedTuple):
    """Groups of comparisons, such as the data sets."""

    names: Sequence[Any]
    members: Counts
    """Each comparison's index in `names`, or -1. With a second row, it is in two groups."""
    sides: Floats | None = None
    """For groups that are the answers' writers: which answer, A or B, is the group's own."""


class Groups:
    """Comparisons lined up by group and then by cluster. Empty groups are left out."""

    def __init__(self, grouping: Grouping, comparisons: Counts, clusters: Counts) -> None:
        members = grouping.members[:, comparisons]
        layer, at = np.nonzero(members >= 0)
        order = np.lexsort((clusters[at], members[layer, at]))
        layer, self.members = layer[order], at[order]
        """Each member's index in `comparisons`."""
        group = members[layer, self.members]
        opens_group = np.diff(group, prepend=-1) != 0
        opens_cluster = opens_group | (np.diff(clusters[self.members], prepend=-1) != 0)
        self.starts, self._clusters = np.flatnonzero(opens_group), np.flatnonzero(opens_cluster)
        self.names = [grouping.names[index] for index in group[self.starts].tolist()]
        self.sizes = np.diff(self.starts, append=len(group))
        sides = grouping.sides
        self.sides = None if sides is None else sides[layer, comparisons[self.members]]

    def totals(self, values: NDArray[Any]) -> Floats:
        """For each group, from a value for each comparison along the last axis."""
        return np.asarray(np.add.reduceat(values[..., self.members], self.starts, -1, np.float64))

    def means(self, values: Floats) -> Floats:
        return ratio(self.totals(np.nan_to_num(values)), self.totals(~np.isnan(values)))

    def sums(self, values: Floats, weights: Floats) -> Sums:
        """What the robust interval needs, from a value and a weight for each member."""
        totals, sizes = (
            np.add.reduceat(terms, self._clusters, -1) for terms in (values * weights, weights)
        )
        return Sums.of_clusters(totals, sizes, self._clusters.searchsorted(self.starts))

    def robust(self, scores: Floats, widening: float, signed: bool = False) -> Robust:
        """Each group's mean and interval, from a score or NaN for each comparison."""
        values = scores[self.members]
        sums = self.sums(np.nan_to_num(values), 1.0 - np.isnan(values))
        return robust_from_sums(sums, signed=signed, widening=widening)


def summaries(
    scored: Scores, groups: Groups, options: Options, pooled: str | None
) -> Iterator[tuple[str, dict[str, Any]]]:
    """For each group and metric: the group's name, and the fields that all result rows share.

    Every group but `pooled` is exploratory. The arrays below have a row for each metric.
    """
    if not groups.names:
        return
    metrics = [METRICS[name] for name in scored.scores]
    metrics = [metric for metric in metrics if groups.sides is not None or not metric.is_sided]
    values = np.array([scored.scores[metric.name][groups.members] for metric in metrics])
    known = ~np.isnan(values)
    weights = known.astype(np.float64)
    for row, metric in enumerate(metrics):
        if metric.is_sided and groups.sides is not None:
            values[row] *= groups.sides
            weights[row] = known[row] = ~np.isnan(values[row])
        if metric.weight and isinstance(scored, CellScores):
            weights[row] = np.where(known[row], metric.weight(scored.cell)[groups.members], 0)

    def marked(test: Callable[[Metric], bool]) -> Flags:
        return np.array([[test(metric)] for metric in metrics])

    is_difference = isinstance(scored, Difference)
    is_descriptive = marked(lambda metric: metric.unit.is_descriptive)
    filled = np.where(known, values, 0)
    sums = groups.sums(filled, weights)
    value = ratio(sums.total, sums.n)
    value[np.abs(value) < _ROUNDING] = 0
    # An amount has no bounds of its own, so the largest one that was seen stands in.
    reach = np.where(is_descriptive, np.maximum.reduceat(np.abs(filled), groups.starts, -1), 1)
    reach[(reach == 0) | (is_descriptive & (not is_difference))] = np.nan
    signed = marked(lambda metric: is_difference or metric.unit.is_signed)
    if not options.older_intervals:
        reach[is_descriptive & (sums.n < FEWEST_FOR_AMOUNTS)] = np.nan
    widening = scored.widening / sums.unevenness if options.older_intervals else scored.widening
    found = robust_from_sums(sums.divided_by(reach), signed=signed, widening=widening)
    low, high = np.minimum(found.low * reach, value), np.maximum(found.high * reach, value)

    for row, metric in enumerate(metrics):
        if options.intervals == "bootstrap" and not (metric.unit.is_descriptive or metric.weight):
            for group, scores in enumerate(np.split(values[row], groups.starts[1:])):
                ends = bootstrap_interval(scores[~np.isnan(scores)], options.seed)
                low[row, group], high[row, group] = ends or (np.nan, np.nan)
        if metric.chance and isinstance(scored, CellScores):
            chance = metric.chance(scored.cell, groups.means)
            for figures in (value, low, high):
                figures[row] = np.maximum((figures[row] - chance) / (1 - chance), -1)

    n = np.add.reduceat(known, groups.starts, -1, np.intp)
    is_label = marked(lambda metric: metric.topic == "rationale")
    simulated = groups.totals(scored.simulated) + is_label * groups.totals(scored.labels_simulated)
    is_tested = marked(lambda metric: is_difference or metric.is_tested)
    columns = {
        "metric": np.array([[metric.name] for metric in metrics]),
        "n": n,
        "value": or_none(value),
        "low": or_none(low),
        "high": or_none(high),
        "left_out": groups.sizes - n,
        "simulated": simulated > 0,
        "model_labelled": is_label,
        "exploratory": is_label | np.array([name != pooled for name in groups.names]),
        "clusters": sums.clusters.astype(np.intp),
        "p": or_none(np.where(is_tested, found.p, np.nan)),
    }
    flat = (np.broadcast_to(column, n.shape).T.ravel().tolist() for column in columns.values())
    rows = (dict(zip(columns, fields, strict=True)) for fields in zip(*flat, strict=True))
    yield from zip((name for name in groups.names for _ in metrics), rows, strict=True)


def or_none(values: Floats) -> NDArray[Any]:
    """`values` with None in place of NaN, as a row of results has it."""
    objects = values.astype(object)
    objects[np.isnan(values)] = None
    return objects
