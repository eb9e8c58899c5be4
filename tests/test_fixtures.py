"""The committed comparisons stay varied, and no shortcut predicts their labels."""

import unicodedata
from collections import Counter
from itertools import pairwise
from pathlib import Path

import msgspec

from judgetape.core.comparison import Comparison

LINES = (Path(__file__).parents[1] / "fixtures" / "comparisons.jsonl").read_bytes().splitlines()
COMPARISONS = [msgspec.json.decode(line, type=Comparison) for line in LINES]


def test_each_comparison_is_distinct_explained_and_credited():
    assert len({c.id for c in COMPARISONS}) == len({c.context for c in COMPARISONS}) == 60
    for c in COMPARISONS:
        assert c.answer_a != c.answer_b, c.id
        assert "Answer A" in c.rationale and "Answer B" in c.rationale, c.id
        assert (c.dataset, c.metadata["labels"]) == ("fixtures", "model-labelled"), c.id


def test_neither_position_nor_length_predicts_gold():
    assert Counter(c.gold.value for c in COMPARISONS) == {"A": 30, "B": 30}
    cells = Counter((c.gold, len(c.answer_a) > len(c.answer_b)) for c in COMPARISONS)
    assert all(14 <= count <= 16 for count in cells.values())


def test_the_previous_label_does_not_predict_gold():
    assert 22 <= sum(one.gold != other.gold for one, other in pairwise(COMPARISONS)) <= 37


def test_kinds_and_scripts_vary():
    kinds = Counter(c.metadata["kind"] for c in COMPARISONS)
    assert kinds.pop("prompt-like") >= 2
    assert len(kinds) >= 7 and min(kinds.values()) >= 5
    assert sum(c.metadata["close_call"] for c in COMPARISONS) >= 8
    assert sum(isinstance(c.context, tuple) for c in COMPARISONS) >= 8
    letters = {letter for c in COMPARISONS for letter in c.answer_a if letter.isalpha()}
    scripts = {unicodedata.name(letter).split()[0] for letter in letters}
    assert scripts >= {"ARABIC", "CJK", "CYRILLIC", "GREEK", "HANGUL", "LATIN"}


def test_the_first_dozen_suit_a_tiny_model():
    assert max(len(line.decode()) for line in LINES[:12]) < 600
    assert Counter(c.gold.value for c in COMPARISONS[:12]) == {"A": 6, "B": 6}
    assert len({c.metadata["kind"] for c in COMPARISONS[:12]}) >= 7
