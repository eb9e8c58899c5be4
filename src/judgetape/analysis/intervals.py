"""The paper's intervals: the percentile bootstrap, for a mean of per-comparison scores.

An interval is a function of the values, as a multiset, and the seed. Random numbers come from
`RandomState`, whose streams NumPy has frozen.
"""

import math
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike

from judgetape.analysis.arrays import Counts, Floats
from judgetape.core.seed import DEFAULT_SEED

RESAMPLES = 10_000
FEWEST_COMPARISONS = 30
"""Below this a percentile interval covers the truth far less often than it claims."""

# Where the 2.5th and 97.5th percentiles fall among the sorted resamples, and the ranks around them.
_PLACES = np.array([0.025, 0.975]) * (RESAMPLES - 1)
_RANKS = np.array([[math.floor(place), math.ceil(place)] for place in _PLACES]).ravel()

_MOST_STEPS = 256


def bootstrap_interval(values: ArrayLike, seed: int = DEFAULT_SEED) -> tuple[float, float] | None:
    """The 95% interval of the mean of `values`, one for each comparison. None for too few.

    For a paired contrast, pass the differences.
    """
    scores = np.asarray(values, dtype=np.float64)
    if len(scores) < FEWEST_COMPARISONS:
        return None
    # Rounding makes 2/3 - 1/3 and 1/3 - 0 one value.
    distinct, counts = np.unique(scores.round(12), return_counts=True)
    if len(distinct) == 1:
        only = float(scores.min())
        return only, only
    step = np.diff(distinct).min()
    steps = (distinct - distinct[0]) / step
    if steps[-1] <= _MOST_STEPS and np.abs(steps - steps.round()).max() < 1e-7:
        totals = _ranked_totals(steps.round().astype(np.intp), counts, seed)
        ranked = distinct[0] + step * totals / len(scores)
    else:
        ranked = _ranked_means(distinct, counts, seed)
    # Rounding keeps an end that is exactly zero from falling a hair to one side of it.
    low, high = (round(float(end), 9) + 0.0 for end in np.interp(_PLACES, _RANKS, ranked))
    return low, high


def _ranked_totals(steps: Counts, counts: Counts, seed: int) -> Counts:
    """The resamples' totals at _RANKS, for whole-number values, as nearly all scores scale to.

    A resample's total is a sum of n independent draws, so its exact distribution is an n-fold
    convolution. Each resample is one uniform number put through that distribution's inverse. As
    the inverse keeps order, only the uniform numbers at _RANKS need to go through it.
    """
    n = int(counts.sum())
    # By Hoeffding's inequality, a total lies further than this from its mean once in 10^17.
    reach = math.ceil(steps[-1] * math.sqrt(20 * n))
    lowest = int(steps @ counts) - reach
    size = 1 << (2 * reach).bit_length()
    one_draw = np.zeros(size)
    one_draw[steps] = counts / n
    chances = np.roll(np.fft.irfft(np.fft.rfft(one_draw) ** n, size), -lowest)
    return np.asarray(lowest + np.searchsorted(chances.cumsum(), _ranked_uniforms(seed)))


@lru_cache(maxsize=16)
def _ranked_uniforms(seed: int) -> Floats:
    return np.asarray(np.sort(_random(seed).random_sample(RESAMPLES))[_RANKS])


def _ranked_means(distinct: Floats, counts: Counts, seed: int) -> Floats:
    """The resamples' means at _RANKS, for any values: a resample is a multinomial draw."""
    n, random, batch = int(counts.sum()), _random(seed), 250
    totals = [
        (random.multinomial(n, counts / n, size=batch) * distinct).sum(axis=1)
        for _ in range(RESAMPLES // batch)
    ]
    return np.asarray(np.sort(np.concatenate(totals))[_RANKS] / n)


def _random(seed: int) -> "np.random.RandomState":
    return np.random.RandomState(seed % 2**32)
