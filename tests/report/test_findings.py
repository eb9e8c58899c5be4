import re

from judgetape import analyze
from judgetape.report.findings import findings_of, unworded
from tests.support.reports import write_table

RIGHT_ON_62 = ["AA"] * 62 + ["BB"] * 38
RIGHT_ON_50 = ["AA"] * 50 + ["BB"] * 50


def worded(tmp_path, cells):
    results = analyze(write_table(tmp_path / "t.csv", cells))
    found = {
        finding.headline: {
            judge: " ".join(sentence.text for sentence in sentences)
            for judge, sentences in finding.details.items()
        }
        for finding in findings_of(results)
    }
    return found, unworded(results)


def test_a_contrast_is_worded_with_its_interval_and_one_of_no_width_is_not(tmp_path):
    found, rest = worded(tmp_path, {("j", "standard"): RIGHT_ON_62, ("j", "lock"): RIGHT_ON_50})
    assert list(found) == [
        "Against standard, lock lowers agreement.",
        "How often the verdict is the gold label",
    ]
    sentence = found["Against standard, lock lowers agreement."]["j"]
    assert re.fullmatch(r"Agreement is lower: -12\.0 \[-1[89]\.0, -6\.0\] points\.", sentence)
    assert "3 pooled results whose interval has no width" in rest


def test_judges_that_disagree_or_have_no_interval_are_counted_apart(tmp_path):
    cells = {
        **{("down", "standard"): RIGHT_ON_62, ("down", "lock"): RIGHT_ON_50},
        **{("up", "standard"): RIGHT_ON_50, ("up", "lock"): RIGHT_ON_62},
        **{("few", "standard"): ["AA"] * 29, ("few", "lock"): ["BB"] * 29},
    }
    found, _ = worded(tmp_path, cells)
    headline = (
        "Against standard, lock lowers agreement for 1 of 3 judges "
        "and raises agreement for 1 of 3 judges."
    )
    assert set(found[headline]) == {"down", "up"}


def test_an_interval_across_zero_gives_no_direction(tmp_path):
    one, other = ["AA", "AB"] * 20, ["AB", "AA"] * 20
    found, rest = worded(tmp_path, {("j", "standard"): one, ("j", "lock"): other})
    headline = (
        "Against standard, lock shows no clear difference in agreement or order inconsistency."
    )
    assert found[headline]["j"].startswith("Agreement shows no clear change: 0.0 [-")
    assert rest == ""


def test_too_few_comparisons_give_no_finding(tmp_path):
    found, rest = worded(tmp_path, {("j", "standard"): ["AA"] * 29, ("j", "lock"): ["AB"] * 29})
    assert found == {}
    assert "6 pooled results with fewer than 30 comparisons" in rest


def test_position_bias_is_found_and_ties_do_not_pass_for_it(tmp_path):
    found, _ = worded(
        tmp_path, {("first", "p"): ["AB", "AA"] * 20, ("ties", "p"): ["tt", "AA"] * 20}
    )
    biased = found["Where the answer shown first wins more than half of the time"]
    assert list(biased) == ["first"]
    assert "Under 1 protocol: 75.0% [" in biased["first"]


def test_a_bias_toward_the_second_answer_is_found_too(tmp_path):
    cells = {("second", "p"): ["BA", "AA"] * 20, ("ties", "p"): ["tt", "AA"] * 20}
    found, _ = worded(tmp_path, cells)
    biased = found["Where the answer shown second wins more than half of the time"]
    assert list(biased) == ["second"] and "the first wins 25.0% [" in biased["second"]
    failing = write_table(tmp_path / "t.csv", {("j", "p"): ["--", "AA"] * 20})
    assert "second" not in str(findings_of(analyze(failing, invalid="wrong")))


def test_a_sentence_says_when_it_rests_on_part_of_the_comparisons(tmp_path):
    cells = {("j", "standard"): RIGHT_ON_62, ("j", "lock"): RIGHT_ON_50[:60] + ["-A"] * 40}
    found, _ = worded(tmp_path, cells)
    part = "(on only 60 of 100 comparisons)"
    assert found["Against standard, lock lowers agreement."]["j"].endswith(f"points {part}.")
    assert found["How often the verdict is the gold label"]["j"].endswith(
        f"under standard to 83.3% [73.3, 91.7] under lock {part}."
    )
