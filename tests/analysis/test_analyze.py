import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from judgetape.analysis.analyze import analyze_judgments
from judgetape.core.errors import InputError
from judgetape.core.judgment import LockAudit
from judgetape.core.verdict import Choice
from tests.support.judgments import judged

PAPER = ("standard", "structured", "evidence-lock", "pointwise-lock")
OTHER_ANSWER = {Choice.A: Choice.B, Choice.B: Choice.A}


def values(judgments, **options):
    rows = analyze_judgments(judgments, **options).estimate_rows
    return {row.metric: row.value for row in rows if row.dataset == "all"}


def pairs(protocols, **options):
    rows = [row for protocol in protocols for row in judged("AA", protocol)]
    contrasts = analyze_judgments(rows, **options).contrast_rows
    return {(row.protocol, row.reference) for row in contrasts}


@pytest.mark.parametrize(
    ("verdicts", "expected"),
    [
        ("AA", (1, 0, 0, 0.5, 0, 1, 1, 1)),
        ("BB", (0, 0, 0, 0.5, 0, 0, 0, 0)),
        ("AB", (0.5, 1, 0, 1, 1, 0, 0, 0.5)),
        ("BA", (0.5, 1, 0, 0, -1, 0, 0, 0.5)),
        ("tA", (0.5, 1, 0.5, 0, -0.5, 0, 1, 1)),
        ("tt", (0, 0, 1, 0, 0, 0, 0, None)),
    ],
)
def test_one_comparison(verdicts, expected):
    names = (
        *("agreement", "inconsistency", "tie_rate", "first_position_rate", "position_lead"),
        *("both_orders_agreement", "voted_agreement", "decisive_agreement"),
    )
    rest = {"invalid_rate": 0, "kappa": None}
    assert values(judged(verdicts)) == dict(zip(names, expected, strict=True)) | rest


def test_equal_outcomes_give_equal_intervals_and_no_contrast():
    outcomes = "AA " * 60 + "AB " * 15 + "BB " * 25
    results = analyze_judgments(judged(outcomes) + judged(outcomes, "other")[::-1])
    one, other = results.estimate("j", "standard"), results.estimate("j", "other")
    assert one.low < one.value == 0.675 < one.high
    assert (one.low, one.high) == (other.low, other.high)
    contrast = results.contrast("j", "other")
    assert contrast.value == 0 < contrast.high == -contrast.low


def test_a_contrast_is_paired():
    rows = judged("AA " * 62 + "BB " * 38, "other") + judged("AA " * 50 + "BB " * 50)
    contrast = analyze_judgments(rows).contrast("j", "other")
    assert contrast.value == 0.12
    assert (contrast.low, contrast.high) == pytest.approx((0.06, 0.19), abs=0.011)


def test_the_comparison_is_the_unit_so_identical_repeats_add_nothing():
    once = analyze_judgments(judged("AA BB " * 20)).estimate("j", "standard")
    assert analyze_judgments(judged("AA/AA/AA BB/BB/BB " * 20)).estimate("j", "standard") == once
    # 40 coin tosses have a standard error of 0.079; 80 would have 0.056.
    assert once.high - once.low == pytest.approx(2 * 1.96 * 0.079, abs=0.03)


def test_left_out_comparisons_are_counted_explained_and_bounded():
    results = analyze_judgments(judged("AA AA AB BB A? rc .A ?r"), invalid="exclude")
    row, validity = results.estimate("j", "standard"), results.validity_rows[0]
    assert (row.n, row.left_out, row.value) == (4, 4, 2.5 / 4)
    assert validity.reasons == {"missing": 1, "unreadable": 1, "refused": 1, "truncated": 1}
    assert validity.outcomes == {"unreadable": 2, "refused": 2, "truncated": 1}
    assert (validity.agreement_if_wrong, validity.agreement_if_right) == (2.5 / 8, 6.5 / 8)


def test_invalid_wrong_keeps_invalid_verdicts_but_not_missing_orders():
    results = analyze_judgments(judged("AA A? r? t? ?. A."), invalid="wrong")
    assert results.estimate("j", "standard").value == 1.5 / 4
    assert results.estimate("j", "standard", "inconsistency").value == 2 / 4
    assert results.validity_rows[0].reasons == {"missing": 2}


@pytest.mark.parametrize("invalid", ["exclude", "wrong"])
@pytest.mark.parametrize("verdicts", ["?? " * 40, "?. " * 40])
def test_a_cell_with_nothing_valid_is_null(verdicts, invalid):
    results = analyze_judgments(judged(verdicts, "other") + judged("AA " * 40), invalid=invalid)
    document = json.loads(results.to_json())
    rows = [
        row
        for row in document["estimates"] + document["contrasts"]
        if row["protocol"] == "other" and row["metric"] in ("agreement", "inconsistency")
    ]
    found = [(row["n"], row["left_out"], row["value"], row["low"], row["high"]) for row in rows]
    assert found == [(0, 40, None, None, None)] * 8


def test_a_contrast_counts_only_what_both_protocols_have():
    rows = judged("AA ?A BB AA ..") + judged("BB BB B? .. AA", "other")
    contrast = analyze_judgments(rows, invalid="exclude").contrast("j", "other")
    assert (contrast.n, contrast.left_out, contrast.value) == (1, 4, -1)


def test_pooling_weighs_comparisons_and_ids_are_local_to_a_data_set():
    results = analyze_judgments(
        judged("AA AA AA", dataset="x") + judged("AA", dataset="y", gold="B")
    )
    found = [results.estimate("j", "standard", dataset=name).value for name in ("all", "x", "y")]
    assert found == [0.75, 1, 0]


def test_a_data_set_called_all_is_not_taken_for_the_pool():
    results = analyze_judgments(judged("AA", dataset="all") + judged("BB"))
    assert results.estimate("j", "standard").value == 0.5
    assert results.estimate("j", "standard", dataset="all (data set)").value == 1
    assert "all (data set)" in results.notes[0]
    assert len(analyze_judgments(judged("AA", dataset="all")).validity_rows) == 1


def test_repeats_give_the_flip_rate_and_the_excess():
    # AB gives A, A, B: two of its three pairs differ. BA is always B.
    found = values(judged("AB/AB/BB AA/AA/AA"))
    assert found["inconsistency"] == pytest.approx((2 / 3 + 0) / 2)
    assert found["repeat_flip_rate"] == pytest.approx((1 / 3 + 0) / 2)
    assert found["excess_inconsistency"] == pytest.approx(1 / 6)


def test_a_judge_that_ignores_position_has_no_excess():
    coin = ("AA", "AB", "BA", "BB")
    found = values(judged(" ".join(f"{one}/{two}" for one in coin for two in coin)))
    assert (found["repeat_flip_rate"], found["excess_inconsistency"]) == (0.5, 0)


def test_comparisons_weigh_the_same_however_many_repeats_count():
    results = analyze_judgments(judged("AA/AA/AA BB/A?"), invalid="exclude")
    assert results.estimate("j", "standard").value == 0.5
    assert results.estimate("j", "standard", "repeat_flip_rate").n == 1


def test_costs_include_invalid_judgments_and_unknown_is_not_zero():
    rows = judged("AA ??", calls=1)
    rows[2].calls = rows[3].calls = 3
    rows[0].output_tokens = 10
    found = values(rows)
    assert (found["calls"], found["output_tokens"]) == (2, 10)
    assert "input_tokens" not in found


def test_labels_are_marked_and_a_simulated_labeller_marks_only_them():
    rows = judged("AA AA", labels=(True,) * 6, labels_simulated=True)
    rows += judged("AA AA", "other", labels=(False,) * 6)
    rows[-1].labels = (True,) + (False,) * 5
    results = analyze_judgments(rows)
    recall = results.contrast("j", "other", metric="recalls_decisive_criterion")
    assert recall.value == -0.75
    assert recall.model_labelled and recall.exploratory and recall.simulated and results.simulated
    assert not results.contrast("j", "other").simulated


def test_the_audit_splits_agreement_by_leak():
    rows = judged("AA AB BB BB", audit=LockAudit(False, 0.0, 0.5))
    rows[0].audit = LockAudit(True, 0.0, 0.5)
    rows[3].audit = LockAudit(False, 0.8, 0.5)
    found = values(rows)
    assert (found["names_winner"], found["copied_share"], found["leak_rate"]) == (1 / 8, 0.1, 0.25)
    assert (found["agreement_with_leak"], found["agreement_without_leak"]) == (0.75, 0)
    assert "25.0% for j under standard" in analyze_judgments(rows).notes[0]


def test_which_contrasts_are_made():
    four = {(protocol, "standard") for protocol in PAPER[1:]} | {("evidence-lock", "structured")}
    assert pairs(PAPER) == four
    assert pairs([*PAPER, "mine"]) == four | {("mine", "standard")}
    assert pairs(["x", "Y", "z"], reference="y") == {("x", "Y"), ("z", "Y")}
    assert pairs(PAPER, contrasts=[("standard", "structured")]) == {("standard", "structured")}
    assert pairs(["x", "y"]) == set()
    assert "--reference" in analyze_judgments(judged("AA", "x") + judged("AA", "y")).notes[0]


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        (judged("AA") + judged(".B"), {}, "Rows 2 and 3 are both for judge j.*order BA"),
        (judged("AA") + judged("AA", "x", gold="B"), {}, "Rows 1 and 3 .* different gold"),
        (judged("AA"), {"reference": "standrad"}, "Did you mean 'standard'"),
        (judged("AA"), {"contrasts": [("standard", "standard")]}, "against itself"),
        (judged("AA"), {"invalid": "drop"}, "wrong, exclude"),
    ],
)
def test_refusals(rows, options, message):
    with pytest.raises(InputError, match=message):
        analyze_judgments(rows, **options)


def test_frames_and_html():
    rows = judged("AA A?", judge="<b>", simulated=True) + judged("BB BB", "other", judge="<b>")
    results = analyze_judgments(rows, notes=["1 < 2"])
    assert results.judgments["canonical_verdict"].fillna("").tolist()[:4] == ["A", "A", "A", ""]
    assert results.contrasts["value"].tolist() == [-0.75, -0.5, -0.25] * 2
    assert results.estimates["low"].dtype == float
    html = results._repr_html_()
    assert "<b>" not in html
    assert all(text in html for text in ("&lt;b&gt;", "1 &lt; 2", "SIMULATED", "unreadable"))
    assert "no judgments" in analyze_judgments([])._repr_html_()


OUTCOMES = st.lists(st.text("AAABt?.", min_size=2, max_size=2), min_size=45, max_size=50)


@given(OUTCOMES, OUTCOMES, st.randoms(use_true_random=True), st.sampled_from(["exclude", "wrong"]))
def test_row_order_ids_relabelling_and_other_cells_change_nothing(one, other, random, invalid):
    rows = judged(" ".join(one)) + judged(" ".join(other), "other")
    expected = analyze_judgments(rows, invalid=invalid)
    changed = [
        replace(
            row,
            comparison_id=row.comparison_id[::-1],
            order=row.order[::-1],
            canonical_verdict=OTHER_ANSWER.get(row.canonical_verdict, row.canonical_verdict),
            gold=OTHER_ANSWER[row.gold],
        )
        for row in random.sample(rows, len(rows))
    ]
    found = analyze_judgments(judged("AB " * 35, judge="a") + changed, invalid=invalid)
    assert [row for row in found.estimate_rows if row.judge == "j"] == expected.estimate_rows
    assert found.contrast_rows == expected.contrast_rows
