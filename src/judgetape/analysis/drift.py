"""Whether a judge still behaves as it did, from one stored verdict and two fresh ones.

If the judge has not changed, the three draws of a judgment are exchangeable. Then every score here
has the mean 0, however noisy the judge is. The scores are tested together, by Holm's method.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from statistics import NormalDist

import numpy as np
from msgspec import Struct

from judgetape.analysis.arrays import Cell, Floats, VerdictTable, by_comparison
from judgetape.analysis.metrics import METRICS, preference_for_a
from judgetape.analysis.options import InvalidRule
from judgetape.analysis.robust import ALPHA, POWER, holm, robust_interval
from judgetape.analysis.win_rates import WIN_RATE, matches
from judgetape.core.judgment import Judgment

VERDICTS = "changed_verdicts"
_METRICS = ("agreement", "position_lead", "longer_rate", "tie_rate", "invalid_rate")
_FEWEST_MEETINGS = 10
"""Of two models. Fewer could show no change, and would only blunt the other tests."""


class Change(Struct):
    """How one measure of one judge, under one protocol, has moved. Values are fractions.

    `judge` and `protocol` name them. For a win rate, `model` and `against` are the two models.
    `value` is the measure's `fresh` value less its `stored` one, on `n` comparisons. `low` and
    `high` are the ends of its 95% interval.
    """

    judge: str
    protocol: str
    metric: str
    """A metric's name, "win_rate" or "changed_verdicts".

    For the last, `stored` is how often two fresh verdicts differ, which is the judge's own noise,
    and `fresh` is how often a fresh verdict differs from the stored one.
    """
    model: str | None
    against: str | None
    n: int
    stored: float
    fresh: float
    value: float
    low: float
    high: float
    p_adjusted: float = 1
    """The p-value after Holm's correction, over all the changes of this run."""
    has_moved: bool = False
    """Whether `p_adjusted` is below 0.05."""
    detectable: float = 1
    """About the smallest true change that this run would find four times in five."""


def changes_in(judgments: Sequence[Judgment], invalid: InvalidRule) -> list[Change]:
    """Each judgment comes as three repeats, and the first is the stored one."""
    tested: list[tuple[Change, float, int]] = []
    for (judge, protocol), cell in VerdictTable(judgments, invalid).cells.items():
        for metric, models, stored, fresh in _scores(cell):
            # A lead lies in [-1, 1], so a change in it spans twice as much as one in a rate.
            span = 2 if metric in METRICS and METRICS[metric].unit.is_signed else 1
            differences = fresh - stored
            if found := robust_interval(differences / span, cell.clusters, signed=True):
                known = ~np.isnan(differences)
                means = float(stored[known].mean()), float(fresh[known].mean())
                ends = span * found.value, span * found.low, span * found.high
                change = Change(judge, protocol, metric, *models, found.n, *means, *ends)
                tested.append((change, found.p or 0, span))
    for (change, _, span), p in zip(tested, holm([p for _, p, _ in tested]), strict=True):
        change.p_adjusted, change.has_moved = p, p < ALPHA
        change.detectable = _detectable(change, span, len(tested))
    return [change for change, *_ in tested]


def _scores(cell: Cell) -> Iterator[tuple[str, tuple[str | None, str | None], Floats, Floats]]:
    """Each measure, with its two scores for each comparison."""
    draws = [
        replace(cell, verdicts=cell.verdicts[:, [n]], rows=cell.rows[:, [n]]) for n in range(3)
    ]
    stored, one, other = (draw.verdicts for draw in draws)
    differs = by_comparison(np.array([stored != one, stored != other], float).mean(axis=0))
    yield VERDICTS, (None, None), by_comparison((one != other).astype(float)), differs
    for name in _METRICS:
        scores = [
            by_comparison(s) for draw in draws if (s := METRICS[name].score(draw)) is not None
        ]
        if len(scores) == len(draws):
            yield name, (None, None), scores[0], (scores[1] + scores[2]) / 2
    met = matches(cell.table.comparisons)
    for_a = np.array([by_comparison(preference_for_a(draw)) for draw in draws])
    wins = met.for_model(for_a, cell.comparisons)
    for number, models in enumerate(met.pairs):
        if (is_theirs := met.pair[cell.comparisons] == number).sum() >= _FEWEST_MEETINGS:
            theirs = np.where(is_theirs, wins, np.nan)
            yield WIN_RATE, models, theirs[0], theirs[1:].mean(axis=0)


def _detectable(change: Change, span: float, tests: int) -> float:
    """The d that lies z standard errors from 0, where the error grows with d itself.

    A change of d flips that share of verdicts, one order at a time, which adds d / 2n to the
    variance. Without this term, a judge that has no noise would seem to hide nothing.
    """
    normal = NormalDist()
    z = normal.inv_cdf(1 - ALPHA / 2 / tests) + normal.inv_cdf(POWER)
    error = (change.high - change.low) / span / 2 / normal.inv_cdf(1 - ALPHA / 2)
    added = z**2 / (4 * change.n)
    return span * min(added + float(np.hypot(added, z * error)), 1)
