"""Observed beside fitted: the figures, their contrasts, and statistics that no fit aimed at."""

import math
from collections.abc import Callable, Iterator, Sequence
from statistics import NormalDist

import numpy as np
from msgspec import Struct

from judgetape.analysis.arrays import ratio
from judgetape.analysis.metrics import HEADLINE
from judgetape.lab.calibration.figures import (
    SCORES,
    Figure,
    pattern_counts,
    references,
)
from judgetape.lab.calibration.observed import Observed
from judgetape.lab.calibration.problem import Problem
from judgetape.lab.counting import OTHER, OWN, STATE_METRICS, Doubles

_CONTRAST_ALARM_RATE = 0.02
"""For all of a fit's contrasts together."""
_STUDIES_A_FIT = 200
_AGREEMENT, _OTHER_AGREEMENT = STATE_METRICS[OWN, 0], STATE_METRICS[OTHER, 0]


class FittedFigure(Struct, frozen=True):
    protocol: str
    metric: str
    n: int
    observed: float
    fitted: float
    reference: str | None = None


class FittedContrast(Struct, frozen=True):
    protocol: str
    reference: str
    metric: str
    observed: float
    fitted: float
    missed: bool
    """Whether the two differ by more than chance allows."""


class Prediction(Struct, frozen=True):
    """`low` and `high` hold 95% of what the good fits give in a fresh study of this size."""

    protocol: str
    reference: str
    statistic: str
    observed: float | None
    fitted: float
    low: float
    high: float
    held_out: bool
    """False where the statistic follows from figures that were fitted."""


def _mean(counts: Doubles, scores: Doubles) -> Doubles:
    return ratio(np.asarray(counts @ scores), np.asarray(counts.sum(axis=-1)))


def _covariance(counts: Doubles, one: Doubles, other: Doubles) -> Doubles:
    return _mean(counts, one * other) - _mean(counts, one) * _mean(counts, other)


def _paired_variance(counts: Doubles) -> Doubles:
    return _covariance(counts, _AGREEMENT - _OTHER_AGREEMENT, _AGREEMENT - _OTHER_AGREEMENT)


def _correlation(counts: Doubles) -> Doubles:
    own, other = (_covariance(counts, each, each) for each in (_AGREEMENT, _OTHER_AGREEMENT))
    spread = np.asarray(np.sqrt(np.maximum(own * other, 0)))
    return ratio(np.asarray(_covariance(counts, _AGREEMENT, _OTHER_AGREEMENT)), spread)


def _repeat_rate(counts: Doubles) -> Doubles:
    return _mean(counts * STATE_METRICS[OTHER, 1], SCORES["inconsistency"])


STATISTICS: dict[str, Callable[[Doubles], Doubles]] = {
    "paired_variance": _paired_variance,
    "score_correlation": _correlation,
    "wrong_throughout": lambda counts: _mean(counts, 1.0 * (_AGREEMENT + _OTHER_AGREEMENT == 0)),
    "inconsistency_repeat_rate": _repeat_rate,
}
"""Each is a function of the counts of a pair of protocols' patterns."""


def fitted_figures(seen: Observed, fitted: Doubles) -> list[FittedFigure]:
    columns = (seen.figures, seen.sizes.tolist(), seen.values.tolist(), fitted.tolist())
    return [
        FittedFigure(
            figure.protocol, figure.metric, int(n), observed, own, figure.reference or None
        )
        for figure, n, observed, own in zip(*columns, strict=True)
    ]


def fitted_contrasts(problem: Problem, seen: Observed, fitted: Doubles) -> list[FittedContrast]:
    place = {figure: index for index, figure in enumerate(seen.figures)}
    pairs = [
        (name, other, metric)
        for name, other in references(seen.flows).items()
        for metric in HEADLINE
        if Figure(name, metric) in place and Figure(other, metric) in place
    ]
    contrasts = []
    for name, other, metric in pairs:
        signs = np.zeros(len(place))
        signs[[place[Figure(name, metric)], place[Figure(other, metric)]]] = 1, -1
        observed, own = float(signs @ seen.values), float(signs @ fitted)
        if seen.states and (counts := pattern_counts(seen.states, (name, other))).any():
            # As in a report, it rests on the comparisons that count under both.
            scores = STATE_METRICS[:, HEADLINE.index(metric)]
            observed = float(_mean(counts, scores[OWN] - scores[OTHER]))
        allowed = -NormalDist().inv_cdf(_CONTRAST_ALARM_RATE / 2 / len(pairs))
        missed = abs(observed - own) > allowed * math.sqrt(signs @ problem.covariance @ signs)
        contrasts.append(FittedContrast(name, other, metric, observed, own, missed))
    return contrasts


def predictions(
    problem: Problem,
    seen: Observed,
    typical: Doubles,
    likely: Sequence[Doubles],
    random: "np.random.RandomState",
) -> Iterator[Prediction]:
    if not seen.states:
        return
    pairs = [
        (figure.pair, int(n))
        for figure, n in zip(seen.figures, seen.sizes, strict=True)
        if figure.metric == "inconsistent_in_both"
    ]
    found = [problem.trial.states(problem.space.judge_at(it)) for it in (typical, *likely) if pairs]
    for pair, n in pairs:
        chances = np.array([pattern_counts(each, pair) for each in found]) / problem.trial.size
        studies = np.vstack([random.multinomial(n, each, _STUDIES_A_FIT) for each in chances])
        for name, statistic in STATISTICS.items():
            observed, own = (
                float(statistic(it)) for it in (pattern_counts(seen.states, pair), chances[0])
            )
            values = statistic(studies.astype(np.float64))
            if not math.isnan(own) and not np.isnan(values).all():
                low, high = np.nanquantile(values, [0.025, 0.975]).tolist()
                known = None if math.isnan(observed) else observed
                yield Prediction(*pair, name, known, own, low, high, statistic is not _repeat_rate)
