import hashlib
import runpy
from pathlib import Path
from statistics import mean

import msgspec
import pytest

from judgetape.core.verdict import Choice
from judgetape.data.reader import read_comparisons
from judgetape.data.synthetic import synthetic_comparisons


def test_the_texts_are_frozen():
    # A change here would turn every recording of synthetic comparisons into a miss.
    encoded = msgspec.json.encode(synthetic_comparisons(50))
    assert hashlib.sha256(encoded).hexdigest()[:16] == "3bbe7abeb666881b"


def test_a_larger_number_contains_the_smaller():
    assert synthetic_comparisons(30, 5)[:11] == synthetic_comparisons(11, 5)


def test_no_answer_is_part_of_any_other_text():
    comparisons = [
        each
        for seed, dataset in [(1, "a"), (1, "b"), (2, "a")]
        for each in synthetic_comparisons(50, seed, dataset)
    ]
    everything = "".join(f"{c.context}{c.answer_a}{c.answer_b}{c.rationale}" for c in comparisons)
    assert {everything.count(text) for c in comparisons for text in (c.answer_a, c.answer_b)} == {1}


def test_they_are_balanced_varied_and_marked():
    comparisons = synthetic_comparisons(1000)
    sizes = [len(f"{each.context}{each.answer_a}{each.answer_b}") for each in comparisons]
    assert 3100 < mean(sizes) < 3600
    assert max(sizes) > 5 * min(sizes)
    assert sum(each.gold is Choice.A for each in comparisons) == 500
    assert 200 < sum(isinstance(each.context, tuple) for each in comparisons) < 300
    for each in comparisons:
        assert each.metadata["synthetic"] is True
        assert each.rationale.startswith(each.metadata["names"][each.gold.value])


def test_the_fixtures_script_writes_them(tmp_path, monkeypatch, capsys):
    output = tmp_path / "made.jsonl"
    monkeypatch.setattr("sys.argv", ["generate.py", "-n", "3", "--seed", "0", "-o", str(output)])
    with pytest.raises(SystemExit, match="0"):
        runpy.run_path(str(Path(__file__).parents[2] / "fixtures/generate.py"), run_name="__main__")
    assert read_comparisons(output) == synthetic_comparisons(3, 0)
    assert "synthetic" in capsys.readouterr().err
