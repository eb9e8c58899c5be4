"""The default interval, which holds its level for small samples and for clustered ones.

It is a cluster-robust interval around a centre that a few imaginary clusters, at both ends of the
range, pull inwards. For independent yes-or-no scores it is Agresti and Coull's interval, and for
paired ones Bonett and Price's. Everything here works element by element on arrays.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

Z_95 = 1.959964
ALPHA = 0.05
POWER = 0.8
"""The chance of success behind each figure of what a study would need, or could miss."""

Z_BY_LOOK = (3.481, 3.152, 2.951, 2.794, 2.661, 2.545, 2.441, 2.345, 2.257, 2.174)
"""Lan and DeMets' boundaries for ten even looks, which spend 0.05·(k/10)² of error by look k."""
LOOKS = len(Z_BY_LOOK)

_Floats = NDArray[np.float64]
_erfc = np.vectorize(math.erfc, otypes=[np.float64])


class Sums(NamedTuple):
    """All that the interval needs of a sample whose cluster g has n_g scores that total T_g."""

    clusters: Any
    n: Any
    total: Any
    total_squares: Any
    """Σ T_g²"""
    products: Any
    """Σ T_g·n_g"""
    size_squares: Any
    """Σ n_g²"""

    @classmethod
    def independent(cls, n: Any, total: Any, squares: Any) -> Self:
        """Of `n` scores that are each a cluster, with their `total` and that of their `squares`."""
        return cls(n, n, total, squares, total, n)

    @classmethod
    def of_clusters(cls, totals: NDArray[Any], sizes: NDArray[Any], starts: ArrayLike) -> Self:
        """From each cluster's total and size. A sample begins at each of `starts`."""
        terms = (sizes > 0, sizes, totals, totals**2, totals * sizes, sizes**2)
        return cls(*(np.add.reduceat(term, np.asarray(starts), -1, np.float64) for term in terms))

    @property
    def unevenness(self) -> _Floats:
        """What a standard error is multiplied by if a few large clusters outweigh the rest.

        The error then rests on fewer clusters than there are, so it grows as a t quantile does.
        It is 1 until their uneven sizes have halved the clusters' effective number.
        """
        with np.errstate(invalid="ignore", divide="ignore"):
            effective = np.square(self.n) / np.asarray(self.size_squares, np.float64)
        return np.asarray(np.fmax(_t_over_z(effective / 2) / _t_over_z(self.clusters / 4), 1))

    def divided_by(self, scale: Any) -> Self:
        """The sums of the same scores, each divided by `scale`."""
        return self._replace(
            total=self.total / scale,
            total_squares=self.total_squares / scale**2,
            products=self.products / scale,
        )


def _t_over_z(degrees: Any) -> Any:
    """The t distribution's 97.5th percentile over the normal's, by the start of its series."""
    degrees = np.maximum(degrees, 1)
    return 1 + 1.21 / degrees + 1.44 / degrees**2


class Robust(NamedTuple):
    """Each field is NaN where there are no scores."""

    value: _Floats
    low: _Floats
    high: _Floats
    centre: _Floats
    error: _Floats
    """The standard error."""
    clusters: _Floats

    @classmethod
    def around(
        cls, centre: _Floats, error: _Floats, value: _Floats, lowest: ArrayLike, clusters: _Floats
    ) -> Self:
        """The 95% interval, kept between `lowest` and 1, and stretched to hold `value`."""
        low = np.minimum(np.maximum(centre - Z_95 * error, lowest), value)
        high = np.maximum(np.minimum(centre + Z_95 * error, 1), value)
        return cls(value, low, high, centre, error, clusters)

    @property
    def p(self) -> _Floats:
        """For a difference or a lead: the two-sided p-value of the test that it is zero."""
        with np.errstate(invalid="ignore"):
            return np.asarray(_erfc(np.abs(self.centre) / self.error / math.sqrt(2)))


class Interval(NamedTuple):
    value: float
    low: float
    high: float
    p: float | None
    """None for a rate."""
    n: int
    clusters: int


def robust_from_sums(sums: Sums, *, signed: ArrayLike, widening: float | _Floats = 1) -> Robust:
    """The 95% interval of a rate in [0, 1] or, if `signed`, of a difference in [-1, 1].

    `widening` multiplies the standard error, for a study that may stop at any of several looks.
    """
    clusters, n, total, total_squares, products, size_squares = (
        np.asarray(term, dtype=np.float64) for term in sums
    )
    lowest, added = np.where(signed, -1, 0), np.where(signed, 1, Z_95**2 / 2)
    with np.errstate(invalid="ignore", divide="ignore"):
        size = n / clusters
        weight = n + 2 * added * size
        centre = (total + added * size * (lowest + 1)) / weight
        spread = total_squares - 2 * centre * products + centre**2 * size_squares
        spread += added * size**2 * ((1 - centre) ** 2 + (lowest - centre) ** 2)
        error = widening * sums.unevenness * np.sqrt(spread) / weight
        return Robust.around(centre, error, total / n, lowest, clusters)


def robust_interval(
    scores: ArrayLike, clusters: ArrayLike | None = None, *, signed: bool, widening: float = 1
) -> Interval | None:
    """The mean of `scores`, one for each comparison, with its 95% interval. None for no scores.

    `signed` marks differences and leads. `clusters` names each score's cluster, and without it
    they are independent. A score that is NaN does not count.
    """
    values = np.asarray(scores, dtype=np.float64)
    known = ~np.isnan(values)
    if not known.any():
        return None
    names = np.arange(len(values)) if clusters is None else np.asarray(clusters)
    _, owner = np.unique(names[known], return_inverse=True)
    totals, sizes = np.bincount(owner, values[known]), np.bincount(owner)
    found = robust_from_sums(Sums.of_clusters(totals, sizes, [0]), signed=signed, widening=widening)
    value, low, high = (float(column[0]) for column in found[:3])
    return Interval(value, low, high, float(found.p[0]) if signed else None, len(owner), len(sizes))


def holm(p_values: Sequence[float]) -> list[float]:
    """Each p-value, adjusted so that the chance of any false finding among them all is held."""
    order = np.argsort(p_values, kind="stable")
    stepped = np.asarray(p_values)[order] * np.arange(len(order), 0, -1)
    adjusted = np.empty(len(order))
    adjusted[order] = np.minimum(np.maximum.accumulate(stepped), 1)
    return [float(p) for p in adjusted]
