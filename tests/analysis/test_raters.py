"""People against people and against the judge, and agreement on whole clusters."""

import numpy as np
import pytest

from judgetape.analysis.analyze import analyze_judgments
from tests.support.judgments import judged

METRICS = ("rater_agreement", "agreement_with_raters", "agreement_beyond_raters")


def with_raters(rows):
    results = analyze_judgments(rows)
    return [results.estimate("j", "standard", metric) for metric in METRICS]


def test_votes_of_a_a_and_b_give_a_third_and_two_thirds():
    found = with_raters(judged("AA", votes={"A": 2, "B": 1}))
    assert [row.value for row in found] == pytest.approx([1 / 3, 2 / 3, 1 / 3])


def test_both_rest_on_the_comparisons_with_two_raters_and_a_judgment():
    rows = judged("AB A? A.", dataset="two", votes={"A": 1, "tie": 1})
    rows += judged("AA", dataset="one", votes={"A": 1}) + judged("AA", dataset="none")
    assert [(row.n, row.value) for row in with_raters(rows)] == [(2, 0), (2, 0.25), (2, 0.25)]


def test_a_judge_as_accurate_as_the_raters_scores_as_they_do():
    """Each is right 80% of the time, so two of them agree on 0.8² + 0.2² = 68%."""
    rows = []
    for number, (judge, *raters) in enumerate(np.random.default_rng(0).random((3000, 4)) < 0.8):
        votes = {"A": int(sum(raters)), "B": 3 - int(sum(raters))}
        (row,) = judged("A." if judge else "B.", votes=votes)
        row.comparison_id = str(number)
        rows.append(row)
    people, judge, gap = with_raters(rows)
    assert (people.value, judge.value) == pytest.approx((0.68, 0.68), abs=0.02)
    assert gap.low < 0 < gap.high


def test_the_share_of_clusters_in_which_every_pair_is_right():
    clusters = {"all right": "AA AA AA", "one order": "AA AB AA", "alone": "AA", "none": "AA ??"}
    rows = [
        row
        for name, verdicts in clusters.items()
        for row in judged(verdicts, dataset=name, cluster=name)
    ]
    row = analyze_judgments(rows).estimate("j", "standard", "all_pairs_agreement")
    assert (row.value, row.clusters, row.n) == (pytest.approx(2 / 4), 4, 9)
    # Agresti and Coull's interval for 2 of 4.
    assert (row.low, row.high) == pytest.approx((0.15, 0.85), abs=0.001)
    excluding = analyze_judgments(rows, invalid="exclude")
    assert excluding.estimate("j", "standard", "all_pairs_agreement").value == pytest.approx(2 / 3)
    assert "all_pairs_agreement" not in set(analyze_judgments(judged("AA AA")).estimates.metric)
