"""Options reach the analysis, and a look-up gives the very row that was named."""

import pytest

from judgetape import InputError, analyze
from judgetape.analysis.analyze import analyze_judgments
from judgetape.analysis.claims import expecting, status_of
from judgetape.analysis.table.files import write_judgments
from tests.support.judgments import judged

ROWS = [
    row
    for protocol, by_dataset in {"standard": "AA AA", "lock": "BB AB", "other": "AB tt"}.items()
    for dataset, verdicts in zip(("one", "two"), by_dataset.split(), strict=True)
    for row in judged(verdicts, protocol, dataset=dataset, gold_origin="model-labelled")
]


def test_a_look_up_heeds_every_name():
    results = analyze_judgments(ROWS)
    assert results.estimate("j", "lock", dataset="two").value == 0.5
    assert results.contrast("j", "other", dataset="one").value == -0.5
    assert results.contrast("j", "other", dataset="two").value == -1
    with pytest.raises(InputError, match="Did you mean 'lock'"):
        results.estimate("j", "lok")


def test_a_tables_options_and_marks_reach_the_results(tmp_path):
    write_judgments(tmp_path / "table", ROWS)
    results = analyze(
        tmp_path / "table", reference="lock", contrasts=[("other", "standard")], seed=5
    )
    assert {(row.protocol, row.reference) for row in results.contrast_rows} == {
        *(("standard", "lock"), ("other", "lock"), ("other", "standard"))
    }
    assert results.seed == 5
    assert "The gold labels of 2 comparisons are model-labelled." in results.notes


@pytest.mark.parametrize(
    ("low", "high", "expects"),
    [(0, 0.1, "above"), (0, 0.1, "below"), (0.02, 0.1, "close"), (-0.1, -0.02, "close")],
)
def test_an_interval_that_touches_the_bound_decides_nothing(low, high, expects):
    assert status_of(expecting(expects), low, high) == "undecided"


def test_validity_is_counted_and_marked_for_each_data_set():
    rows = judged("AA A?", dataset="one") + judged("??", dataset="two", simulated=True, calls=2)
    results = analyze_judgments(rows, invalid="wrong")
    assert [
        (it.judge, it.protocol, it.dataset, it.judgments, it.invalid_judgments, it.simulated)
        for it in results.validity_rows
    ] == [
        ("j", "standard", "all", 6, 3, True),
        ("j", "standard", "one", 4, 1, False),
        ("j", "standard", "two", 2, 2, True),
    ]
    assert results.estimate("j", "standard", dataset="two").value == 0


def test_labels_count_in_both_orders_of_valid_pairs_alone():
    rows = judged("AA A?", labels=(True,) * 6)
    rows[1].labels = (False,) * 6
    row = analyze_judgments(rows, invalid="exclude").estimate("j", "standard", "shortcut")
    assert (row.n, row.value, row.simulated) == (1, 0.5, False)


def test_the_papers_protocols_come_first_in_any_letter_case():
    rows = [row for name in ("a", "Structured", "standard") for row in judged("AA", name)]
    results = analyze_judgments(rows, reference="STANDARD")
    assert list(dict.fromkeys(results.estimates.protocol)) == ["standard", "Structured", "a"]
    assert set(results.contrasts.reference) == {"standard"}


@pytest.mark.parametrize(("other", "is_unpaired"), [("evidence-lock", False), ("mine", True)])
def test_a_missing_reference_is_noted_only_if_a_protocol_has_no_contrast(other, is_unpaired):
    results = analyze_judgments(judged("AA", "structured") + judged("AB", other))
    assert any("no reference" in note for note in results.notes) == is_unpaired
