"""Data as people have it, judges side by side, slices and panels."""

import pytest

from judgetape.analysis.analyze import analyze_judgments
from judgetape.core.errors import InputError
from tests.support.judgments import judged


def values(rows, **options):
    found = analyze_judgments(rows, **options).estimate_rows
    return {row.metric: (row.n, row.value) for row in found if row.dataset == "all"}


def test_a_tie_is_right_against_a_tie():
    found = values(judged("tt tA AB AA", gold="tie"))
    assert (found["agreement"], found["both_orders_agreement"]) == ((4, 3 / 8), (4, 1 / 4))
    assert (found["voted_agreement"], found["decisive_agreement"]) == ((4, 2 / 4), (3, 0))


def test_unlabelled_comparisons_count_where_no_label_is_needed():
    rows = judged("AA AB", dataset="x") + judged("AB AB BB", dataset="y", gold=None)
    assert (values(rows)["agreement"], values(rows)["inconsistency"]) == ((2, 0.75), (5, 0.6))
    results = analyze_judgments(rows[4:])
    assert results.estimate("j", "standard").value is None
    assert (results.validity_rows[0].left_out, results.validity_rows[0].agreement_if_wrong) == (
        0,
        None,
    )
    assert "No comparison has a gold label" in results.notes[0]


def test_one_order_gives_agreement_and_a_note():
    rows = judged("A. .A B. A. ?.")
    found = values(rows)
    assert (found["agreement"], found["inconsistency"]) == ((5, 0.6), (0, None))
    assert "position_lead" not in found
    assert "position bias is mixed" in analyze_judgments(rows).notes[0]


def test_kappa_by_hand():
    # Agreement is 5/8, and chance is 1/2 x 4/8 + 1/2 x 3/8.
    rows = judged("AA AB", dataset="x") + judged("BB At", dataset="y", gold="B")
    assert values(rows)["kappa"][1] == pytest.approx((5 / 8 - 7 / 16) / (1 - 7 / 16))


def test_length_lead_is_beyond_the_labels_and_slices_follow():
    rows = judged("AA At", dataset="x", length_a=9, length_b=1)
    rows += judged("BB AB", dataset="y", length_a=1, length_b=9)
    rows += judged("BB", dataset="z", length_a=5, length_b=5)
    found = values(rows)
    assert found["longer_rate"] == (4, (1 + 0.75 + 1 + 0.5) / 4)
    assert found["length_lead"] == (4, (0 - 0.25 + 1 + 0.5) / 4)
    slices = analyze_judgments(rows).slice_rows
    assert {row.group: row.value for row in slices if row.metric == "agreement"} == {
        "preferred is longer": 0.75,
        "preferred is shorter": 0.25,
        "equal length": 0,
    }


def test_a_less_accurate_lock_is_not_less_often_right_for_the_wrong_reason():
    rows = judged("AA " * 40) + judged("AA BB " * 20, "lock")
    for row in rows:
        row.labels = (False,) * 5 + (row.canonical_verdict is row.gold,)
    results = analyze_judgments(rows)
    assert results.contrast("j", "lock", metric="right_for_wrong_reason").value == -0.5
    assert results.contrast("j", "lock", metric="wrong_reason_when_right").value == 0


def test_tokens_are_contrasted_and_a_variant_meets_its_base():
    rows = judged("AA " * 100, "base", output_tokens=100)
    rows += judged("AA " * 100, "again", output_tokens=350, changed=False)
    rows[-1].changed = True
    results = analyze_judgments(rows, bases={"again": "base"})
    row = results.contrast("j", "again", "base", "output_tokens")
    assert 200 < row.low < row.value == row.high == 250
    assert results.estimate("j", "again", "changed").value == 0.005
    assert results.notes == ()
    pilot = analyze_judgments(rows[2:], bases={"again": "base"})
    row = pilot.contrast("j", "again", "base", "output_tokens")
    assert (row.n, row.value, row.low, row.high, row.p) == (99, 250, None, None, None)


def test_judges_meet_under_one_protocol_or_the_references_only_one():
    rows = judged("AA AA BB", judge="b") + judged("BB BB BB", "other", judge="b")
    rows += judged("AA BB ..", "score", judge="a")
    results = analyze_judgments(rows)
    row = results.judge_contrast("b", "standard")
    assert (row.reference_judge, row.reference, row.n, row.value) == ("a", "score", 2, 0.5)
    assert results.judge_contrast("b", "other").value == -0.5
    turned = analyze_judgments(rows, reference_judge="b")
    assert not turned.judge_contrast_rows and "--reference-judge" in turned.notes[0]


def test_a_leader_must_beat_every_other_judge():
    def leaders(**judges):
        rows = [row for name, verdicts in judges.items() for row in judged(verdicts, judge=name)]
        return {it.metric: it.judge for it in analyze_judgments(rows).leaders}

    good, first, second = "AA " * 60, "AB AA " * 30, "BA AA " * 30
    assert leaders(a=good, b=first, c="BB " * 60) == {"agreement": "a", "position_lead": "b"}
    assert leaders(a=good, a2=good, b=first, c=second) == {}


def test_slices_by_metadata_and_by_writer():
    rows = judged("AA BB", dataset="x", metadata={"topic": "Law", "model_a": "m", "model_b": "n"})
    rows += judged("BB", dataset="y", metadata={"topic": "law ", "model_a": "o", "model_b": "m"})
    rows += judged("AA", dataset="z")
    slices = analyze_judgments(rows, by=["Topic", "model"]).slice_rows
    found = {(row.by, row.group, row.metric): (row.n, row.value) for row in slices}
    assert found["topic", "Law", "agreement"] == (3, pytest.approx(1 / 3))
    assert found["topic", "(none)", "agreement"] == (1, 1)
    assert found["model", "n", "model_lead"] == (2, 0.5)
    assert found["model", "m", "model_lead"] == (3, 0)
    assert all(row.exploratory and row.p_adjusted is None for row in slices)


@pytest.mark.parametrize(
    ("votes", "verdicts"),
    [
        (("AB", "AB", "BA"), ["A", "B"]),
        (("At", "Bt", "tA"), ["tie", "tie"]),
        (("AA", "AB", "??"), ["A", None]),
        (("AA", "AB", ".."), ["A"]),
        (("AA", "AB"), ["A", "tie"]),
    ],
)
def test_a_panel_needs_a_majority_of_its_seats(votes, verdicts):
    names = "abc"[: len(votes)]
    rows = [
        row
        for name, own in zip(names, votes, strict=True)
        for row in judged(f"{own} AA", judge=name, calls=1)
    ]
    results = analyze_judgments(rows, panels={"Jury": list(names)})
    own = [row for row in results.rows if row.judge == "Jury"]
    found = [row.canonical_verdict for row in own if row.comparison_id == "q0"]
    assert [verdict and verdict.value for verdict in found] == verdicts
    assert own[-1].calls == len(names)
    assert results.judge_contrast("Jury", "standard").reference_judge == "a"


@pytest.mark.parametrize(
    ("fields", "options", "message"),
    [
        ({}, {"by": ["topik"]}, "Did you mean 'topic'"),
        ({}, {"by": ["length"]}, "length_a"),
        ({}, {"by": ["model"]}, "model_a and model_b"),
        ({"metadata": {"topic": "y"}}, {"by": ["topic"]}, "different values of topic"),
        ({"cluster": "other"}, {}, "different clusters"),
        ({}, {"panels": {"a": ["a", "b"]}}, "a judge's name"),
        ({}, {"panels": {"p": ["a", "a"]}}, "two or more"),
        ({}, {"panels": {"p": ["a", "c"]}}, "'c', which is no judge"),
        ({}, {"reference_judge": "c"}, "no judge 'c'"),
        ({}, {"intervals": "exact"}, "robust, bootstrap"),
    ],
)
def test_refusals(fields, options, message):
    rows = judged("AA", judge="a", cluster="c", metadata={"topic": "x"})
    with pytest.raises(InputError, match=message):
        analyze_judgments(rows + judged("AA", judge="b", **fields), **options)
