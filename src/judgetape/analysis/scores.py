"""Each comparison's score on each metric: in one cell, or as the difference between two."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from judgetape.analysis.arrays import Cell, Counts, Flags, Floats, by_comparison
from judgetape.analysis.metrics import METRICS


@dataclass(frozen=True)
class Scores:
    """Each array has an entry for each of `comparisons`."""

    comparisons: Counts
    clusters: Counts
    scores: dict[str, Floats]
    """By metric, with repeats and orders averaged. NaN where the comparison does not count."""
    simulated: Flags
    labels_simulated: Flags
    widening: float
    """What standard errors are multiplied by. It is above 1 in a study that stops early."""


@dataclass(frozen=True)
class CellScores(Scores):
    cell: Cell

    @property
    def has_invalid(self) -> Flags:
        return self.scores["invalid_rate"] > 0


@dataclass(frozen=True)
class Difference(Scores):
    """One cell's scores minus another's, for each comparison that either has."""

    minuends: dict[str, Floats]
    """The first cell's scores, where the comparison counts in both."""
    has_invalid: Flags
    """Whether either cell has an invalid judgment of the comparison."""


def score_cell(cell: Cell, wanted: Iterable[str] = METRICS) -> CellScores:
    """On each of the `wanted` metrics that applies to it."""
    found = {name: METRICS[name].score(cell) for name in wanted}
    return CellScores(
        cell.comparisons,
        cell.clusters,
        {name: by_comparison(scores) for name, scores in found.items() if scores is not None},
        cell.marked("simulated"),
        cell.marked("labels_simulated"),
        cell.widening,
        cell,
    )


def same_verdicts(one: Cell, other: Cell) -> Scores:
    """How often two cells give the same verdict in the same order and repeat.

    An invalid judgment matches nothing, unless its treatment leaves it out.
    """
    shared, mine, theirs = np.intersect1d(one.comparisons, other.comparisons, True, True)
    repeats = min(one.verdicts.shape[1], other.verdicts.shape[1])
    here, there = (mine, slice(repeats)), (theirs, slice(repeats))
    is_same = (one.verdicts[here] == other.verdicts[there]) & one.is_valid[here]
    scores = np.where(one.counts[here] & other.counts[there], is_same, np.nan)
    return Scores(
        shared,
        one.clusters[mine],
        {"same_verdict": by_comparison(scores)},
        one.marked("simulated")[mine] | other.marked("simulated")[theirs],
        np.zeros(len(shared), bool),
        max(one.widening, other.widening),
    )


def difference(one: CellScores, other: CellScores, wanted: Iterable[str]) -> Difference:
    """On those of the `wanted` metrics that both cells have."""
    comparisons = np.flatnonzero(np.bincount(np.concatenate([one.comparisons, other.comparisons])))
    size, kept = len(comparisons), np.arange(len(comparisons))
    places = [comparisons.searchsorted(cell.comparisons) for cell in (one, other)]
    if one.widening != other.widening:
        # One stopped early. What the other judged after that is not missing from the pair.
        kept = np.intersect1d(places[0], places[1])
        comparisons = comparisons[kept]

    def lined_up(first: NDArray[Any], second: NDArray[Any], absent: Any) -> NDArray[Any]:
        both = np.full((2, size), absent)
        both[0, places[0]], both[1, places[1]] = first, second
        return both[:, kept]

    def either(first: Flags, second: Flags) -> Flags:
        return np.asarray(lined_up(first, second, False).any(axis=0))

    sides = {
        metric: lined_up(one.scores[metric], other.scores[metric], np.nan)
        for metric in wanted
        if metric in one.scores and metric in other.scores
    }
    return Difference(
        comparisons,
        one.cell.table.comparisons.cluster[comparisons],
        {metric: first - second for metric, (first, second) in sides.items()},
        either(one.simulated, other.simulated),
        either(one.labels_simulated, other.labels_simulated),
        max(one.widening, other.widening),
        minuends={metric: first + 0 * second for metric, (first, second) in sides.items()},
        has_invalid=either(one.has_invalid, other.has_invalid),
    )
