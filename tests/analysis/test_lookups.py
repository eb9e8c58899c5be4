"""Options reach the analysis, and a look-up gives the very row that was named."""

import pytest

from judgetape import InputError, analyze
from judgetape.analysis.analyze import analyze_judgments
from judgetape.analysis.claims import evaluate_claim
from judgetape.analysis.results import Contrast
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
    row = Contrast("j", "p", "r", "all", "agreement", 99, (low + high) / 2, low, high)
    assert evaluate_claim(row, expects) == "undecided"
