import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from judgetape.analysis.analyze import analyze_judgments
from judgetape.analysis.robust import Sums, holm, robust_from_sums, robust_interval
from tests.support.judgments import judged


@pytest.mark.parametrize(
    ("scores", "clusters", "signed", "expected"),
    [
        # The first two are statsmodels' Agresti-Coull intervals.
        ([1] * 30, None, False, (1, 0.8653, 1)),
        ([1] + [0] * 11, None, False, (0.0833, 0, 0.3753)),
        ([-1] * 4 + [0] * 196, None, True, (-0.02, -0.0434, 0.0038)),
        ([1] * 180 + [0] * 180, np.arange(360) // 9, False, (0.5, 0.3520, 0.6480)),
    ],
)
def test_worked_values(scores, clusters, signed, expected):
    found = robust_interval(scores, clusters, signed=signed)
    assert found[:3] == pytest.approx(expected, abs=5e-5)
    assert found.p == (pytest.approx(0.100, abs=5e-4) if signed else None)


@given(st.lists(st.sampled_from([-1, -0.5, 0, 0.5, 1]), min_size=1, max_size=40), st.integers(2, 9))
def test_copies_add_nothing_and_the_test_agrees_with_the_interval(scores, copies):
    found = robust_interval(scores, signed=True)
    copied = robust_interval(scores * copies, list(range(len(scores))) * copies, signed=True)
    assert copied[:4] == pytest.approx(found[:4])
    assert -1 <= found.low <= found.value <= found.high <= 1 and found.low < found.high
    assert (found.p < 0.05) == (found.low > 0 or found.high < 0)
    sums = Sums.independent(len(scores), sum(scores), np.square(scores).sum())
    assert robust_from_sums(sums, signed=True)[:3] == pytest.approx(found[:3])


def test_holm_by_hand():
    assert holm([0.04, 0.01, 0.03, 0.6]) == pytest.approx([0.09, 0.04, 0.09, 0.6])


def test_results_count_clusters_across_data_sets():
    rows = [row for name in "xyz" for row in judged("AA AA AA BB BB BB " * 20, dataset=name)]
    for row in rows:
        row.cluster = str(int(row.comparison_id[1:]) // 3)
    found = analyze_judgments(rows).estimate("j", "standard")
    assert (found.n, found.clusters) == (360, 40)
    assert (found.low, found.high) == pytest.approx((0.3520, 0.6480), abs=5e-5)
    assert "fall into 40 clusters" in analyze_judgments(rows, intervals="bootstrap").notes[0]


def test_pooled_tests_are_one_family_under_either_method():
    rows = judged("AA " * 200) + judged("BB " * 4 + "AA " * 196, "other")
    robust, paper = (analyze_judgments(rows, intervals=it) for it in ("robust", "bootstrap"))
    pooled, part = (robust.contrast("j", "other", dataset=name) for name in ("all", "d"))
    # Two contrasts and two position leads.
    assert (pooled.p, pooled.p_adjusted) == pytest.approx((0.1002, 0.4008), abs=1e-4)
    assert (pooled.level, pooled.reference_level) == pytest.approx((0.98, 1))
    assert part.p_adjusted is None and part.exploratory and not pooled.exploratory
    resampled = paper.contrast("j", "other")
    assert resampled.high < 0 < pooled.high and resampled.p == pooled.p


@pytest.mark.parametrize("sizes", [[20] + [1] * 40, [100] + [1] * 200, [100] + [4] * 50])
@pytest.mark.parametrize("likeness", [0.1, 0.6])
def test_it_holds_where_one_cluster_has_a_third_of_the_comparisons(sizes, likeness):
    random, size, spread = np.random.default_rng(0), np.array(sizes), 1 / likeness - 1
    totals = random.binomial(size, random.beta(0.75 * spread, 0.25 * spread, (4000, len(size))))
    sums = Sums.of_clusters(totals, np.broadcast_to(size, totals.shape), [0])
    found = robust_from_sums(sums, signed=False)
    assert 0.945 <= np.mean((found.low <= 0.75) & (found.high >= 0.75)) <= 0.995
