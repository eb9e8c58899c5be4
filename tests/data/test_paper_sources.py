import hashlib
import random

import pytest
from msgspec.structs import replace

from judgetape.core.comparison import Turn
from judgetape.core.verdict import Choice
from tests.support import native_sources as native

ROWS = {
    "helpsteer3": native.helpsteer3_rows,
    "feedbackqa": native.feedbackqa_rows,
    "coval": native.coval_rows,
}
FOUR = {"D": "d", "C": "c", "B": "b", "A": "a"}


def ranked(each):
    return (each.answer_a, each.answer_b)[:: 1 if each.gold is Choice.A else -1]


def name_of_winner(each):
    return each.metadata["names"][each.gold.value]


def without_metadata(comparisons):
    return [replace(each, metadata={}) for each in comparisons]


def preference(score, first="x", second="y", ratings=()):
    return {
        "context": [{"role": "user", "content": "?"}],
        "response1": first,
        "response2": second,
        "overall_preference": score,
        "individual_preference": [
            {"score": each, "reasoning": f"said {each}", "rater": native.RATER_ID}
            for each in ratings
        ],
    }


def passage(text, *ratings):
    return {
        "question": "?",
        "passage": {"reference": {"section_content": text}},
        "rating": ratings,
        "feedback": [f"about {text}"] * len(ratings),
    }


@pytest.mark.parametrize("source", ROWS)
def test_native_files_convert_with_counts_and_provenance(sample, tmp_path, source):
    path = native.write_native_sources(tmp_path, 60, ties=4)[source]
    comparisons, said = sample(source, path, "--revision", "v2")
    assert len(comparisons) == 60
    assert "Read 64 " in said
    assert "Dropped 4: " in said
    assert 18 <= sum(each.gold is Choice.A for each in comparisons) <= 42
    assert {each.dataset for each in comparisons} == {source}
    assert all(each.rationale for each in comparisons)
    assert native.RATER_ID not in repr(comparisons)
    assert comparisons[0].metadata["provenance"] == {
        "seed": 20260803,
        "revision": "v2",
        "files": [{"name": path.name, "sha256": hashlib.sha256(path.read_bytes()).hexdigest()}],
    }


@pytest.mark.parametrize("source", ROWS)
def test_a_sample_depends_on_the_seed_but_not_on_row_order(sample, source):
    rows = list(ROWS[source](40))
    large = without_metadata(sample(source, rows, "-n", 20)[0])
    random.Random(0).shuffle(rows)
    assert without_metadata(sample(source, rows, "-n", 8)[0]) == large[:8]
    other, _ = sample(source, rows, "-n", 20, "--seed", 0)
    assert {each.id for each in other} != {each.id for each in large}


@pytest.mark.parametrize("source", ROWS)
def test_another_schema_fails_clearly(sample, source):
    _, said = sample(source, [{"prompt": "?", "chosen": "x"}], exit_code=2)
    assert "rows.jsonl, line 1: is not a row of" in said


@pytest.mark.parametrize(
    ("score", "gold"), [(-3, "A"), (-2, "A"), (-1, "A"), (1, "B"), (2, "B"), (3, "B")]
)
def test_helpsteer3_negative_means_the_first_response(sample, score, gold):
    [each], _ = sample("helpsteer3", [preference(score, ratings=(score, 0, -score))])
    assert (each.answer_a, each.answer_b, each.gold.value) == ("x", "y", gold)
    assert each.context == (Turn("user", "?"),)
    assert each.rationale == f"said {score}"
    assert each.metadata["names"] == {"A": "Response 1", "B": "Response 2"}


@pytest.mark.parametrize("score", [4, None, "better", 0.5])
def test_helpsteer3_refuses_an_unknown_score(sample, score):
    assert "overall_preference" in sample("helpsteer3", [preference(score)], exit_code=2)[1]


def test_repeats_count_once_and_contradictions_not_at_all(sample):
    rows = [preference(-1), preference(2, "y", "x"), preference(-1, ratings=[-1])]
    rows += [preference(1, "p", "q"), preference(1, "q", "p"), preference(1, "same", "same")]
    comparisons, said = sample("helpsteer3", rows)
    assert [ranked(each) for each in comparisons] == [("x", "y")]
    assert said.splitlines()[:4] == [
        "Read 6 rows: 1 usable.",
        "Dropped 1: identical answers.",
        "Dropped 2: repeated.",
        "Dropped 2: repeated with different labels.",
    ]
    assert without_metadata(sample("helpsteer3", rows[::-1])[0]) == without_metadata(comparisons)


def test_a_pair_that_another_row_calls_a_tie_has_no_strict_label(sample):
    rows = [preference(-1), preference(0, "y", "x"), preference(1, "p", "q")]
    assert [ranked(each) for each in sample("helpsteer3", rows)[0]] == [("q", "p")]


def test_feedbackqa_compares_mean_ratings(sample):
    rows = [
        passage("middle", "Excellent", "Bad"),
        passage("best", "Acceptable", "Acceptable"),
        passage("worst", *["Could be Improved"] * 3, "Acceptable"),
    ]
    for seed in range(6):
        [each], _ = sample("feedbackqa", rows, "--seed", seed)
        assert ranked(each) == ("best", "worst")
        assert f"{name_of_winner(each)} (Acceptable): about best" in each.rationale
        assert "middle" not in each.rationale


def test_feedbackqa_lets_the_seed_break_ties_but_never_pairs_a_text_with_itself(sample):
    def drawn(*rows):
        return {ranked(sample("feedbackqa", list(rows), "--seed", s)[0][0]) for s in range(10)}

    tied = passage("p", "Excellent"), passage("q", "Excellent")
    assert drawn(*tied, passage("r", "Bad")) == {("p", "r"), ("q", "r")}
    assert drawn(*tied, passage("p", "Bad")) == {("q", "p")}


def test_feedbackqa_refuses_an_unknown_rating(sample):
    assert (
        "line 1: unknown rating 'OK'" in sample("feedbackqa", [passage("p", "OK")], exit_code=2)[1]
    )


def test_coval_takes_only_a_pair_that_more_than_half_rank_alike(sample):
    # Only C over D has two votes of three.
    row = native.coval_row("p", "?", FOUR, ["C>A=B=D", "A=B=C>D", "D=B=A=C"])
    for seed in range(6):
        [each], _ = sample("coval", [row], "--seed", seed)
        assert (each.id, ranked(each), name_of_winner(each)) == ("p", ("c", "d"), "Response C")
        assert set(each.rationale.split("\n\n")) == {"On balance, C>A=B=D.", "On balance, A=B=C>D."}


@pytest.mark.parametrize("rankings", [["A>B>C>D", "A=B=C=D"], ["A>B>C>D", "D>C>B>A"], []])
def test_coval_half_is_no_majority(sample, rankings):
    _, said = sample("coval", [native.coval_row("p", "?", FOUR, rankings)], exit_code=2)
    assert "1 prompt dropped: no strict majority" in said


@pytest.mark.parametrize("ranking", ["A>B>C>E", "A>A>B>C", "A<B", ""])
def test_coval_refuses_a_ranking_that_it_cannot_read(sample, ranking):
    _, said = sample("coval", [native.coval_row("p", "?", FOUR, [ranking])], exit_code=2)
    assert "line 1: cannot read the ranking" in said
