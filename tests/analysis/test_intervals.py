import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from judgetape.analysis.intervals import bootstrap_interval


def drawn(values, chances, n, seed=1):
    return np.random.RandomState(seed).choice(values, n, p=chances)


SAMPLES = {
    "agreement": drawn([0, 0.5, 1], [0.2, 0.1, 0.7], 500),
    "rare": drawn([0, 1], [0.97, 0.03], 200),
    "contrast": drawn([-1, -0.5, 0, 0.5, 1], [0.05, 0.1, 0.75, 0.07, 0.03], 500),
    "thirds": drawn([0, 1 / 3, 1 / 2, 1], [0.2, 0.3, 0.1, 0.4], 300),
    "on no grid": drawn([0, 0.1, 2**-0.5, 1], [0.6, 0.2, 0.1, 0.1], 300),
}


@pytest.mark.parametrize("values", SAMPLES.values(), ids=SAMPLES)
def test_agrees_with_scipy(values):
    theirs = stats.bootstrap((values,), np.mean, n_resamples=10_000, method="percentile", rng=0)
    # A 2.5th percentile of 10,000 resamples errs by 0.027 standard errors, or by a step.
    allowed = 4 * 0.027 * 2**0.5 * theirs.standard_error + np.diff(np.unique(values)).min() / len(
        values
    )
    assert bootstrap_interval(values) == pytest.approx(theirs.confidence_interval, abs=allowed)


@pytest.mark.parametrize(("n", "ones"), [(30, 1), (100, 12), (1500, 1130), (1_000_000, 80_000)])
def test_a_rate_has_the_binomial_percentiles(n, ones):
    low, high = bootstrap_interval(np.arange(n) < ones)
    exact = stats.binom(n, ones / n)
    assert exact.ppf(0.02) <= round(low * n) <= exact.ppf(0.03)
    assert exact.ppf(0.97) <= round(high * n) <= exact.ppf(0.98)


@pytest.mark.parametrize(
    ("values", "chances"),
    [
        ([0, 0.5, 1], [0.19, 0.11, 0.70]),
        ([0, 1], [0.9, 0.1]),
        ([-1, -0.5, 0, 0.5, 1], [0.04, 0.11, 0.76, 0.07, 0.02]),
    ],
    ids=["agreement", "inconsistency", "contrast"],
)
def test_covers_the_truth_in_95_percent_of_studies_of_500(values, chances):
    truth = np.dot(values, chances)
    intervals = map(bootstrap_interval, drawn(values, chances, (2000, 500)))
    assert 0.93 <= np.mean([low <= truth <= high for low, high in intervals]) <= 0.97


def test_there_is_no_interval_below_30():
    assert bootstrap_interval([0, 1] * 14 + [1]) is None
    assert bootstrap_interval([0, 1] * 15) is not None


def test_the_seed_decides_the_resamples():
    assert len({bootstrap_interval(SAMPLES["contrast"], seed) for seed in (-1, 0, 1, 2, 2**70)}) > 1


def test_intervals_are_pinned_so_that_no_upgrade_moves_a_baseline():
    assert bootstrap_interval(SAMPLES["contrast"]) == (-0.075, -0.009)
    assert bootstrap_interval(SAMPLES["on no grid"]) == (0.172278442, 0.255425316)


@given(
    st.lists(st.integers(-6, 6).map(lambda sixths: sixths / 6), min_size=30, max_size=60),
    st.randoms(use_true_random=True),
)
def test_holds_the_mean_whatever_the_order(values, random):
    shuffled = random.sample(values, len(values))
    low, high = bootstrap_interval(values)
    assert (low, high) == bootstrap_interval(shuffled)
    assert min(values) - 1e-9 <= low <= high <= max(values) + 1e-9
    assert low - 1e-9 <= np.mean(values) <= high + 1e-9
