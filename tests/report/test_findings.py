from judgetape.analysis.analyze import analyze_judgments
from judgetape.report.sections.findings import findings_of, unworded
from tests.support.judgments import judged

RIGHT_ON_62 = "AA " * 62 + "BB " * 38
RIGHT_ON_50 = "AA " * 50 + "BB " * 50


def worded(cells, kind="finding", **options):
    rows = [row for (judge, protocol), own in cells.items() for row in judged(own, protocol, judge)]
    return {
        finding.headline: {
            judge: " ".join(str(sentence) for sentence in sentences)
            for judge, sentences in finding.details.items()
        }
        for finding in findings_of(analyze_judgments(rows, **options))
        if finding.kind == kind
    }


def test_a_contrast_is_worded_with_its_interval_and_both_levels():
    found = worded({("j", "standard"): RIGHT_ON_62, ("j", "lock"): RIGHT_ON_50})
    assert list(found) == ["Against standard, lock lowers agreement."]
    # Bonett and Price: -12/102, with a standard error of 0.0348.
    assert found["Against standard, lock lowers agreement."]["j"].startswith(
        "Agreement is lower: -12.0 [-18.6, -4.9] points, 50.0% against 62.0%."
    )


def test_a_result_that_fails_the_correction_is_only_suggestive():
    cells = {("j", "standard"): RIGHT_ON_62, ("j", "lock"): "AA " * 56 + "BB " * 44}
    assert worded(cells) == {}
    assert list(worded(cells, "suggestive")) == ["Against standard, lock may lower agreement."]


def test_judges_that_disagree_are_counted_apart_and_set_against_each_other():
    cells = {
        **{("down", "standard"): RIGHT_ON_62, ("down", "lock"): RIGHT_ON_50},
        **{("up", "standard"): RIGHT_ON_50, ("up", "lock"): RIGHT_ON_62},
    }
    assert list(worded(cells)) == [
        "Against standard, lock lowers agreement for 1 of 2 judges "
        "and raises agreement for 1 of 2 judges.",
        "Against down, up has lower agreement under 1 of 2 protocols "
        "and has higher agreement under 1 of 2 protocols.",
    ]


def test_an_interval_across_zero_gives_no_direction():
    found = worded({("j", "standard"): "AA AB " * 20, ("j", "lock"): "AB AA " * 20}, "unclear")
    headline = (
        "Against standard, lock shows no clear difference in agreement or order inconsistency."
    )
    assert found[headline]["j"].startswith("Agreement shows no clear change: 0.0 [-")


def test_a_judge_that_ignores_length_is_not_said_to_favour_one():
    """It always picks the first answer, and the gold label is always the longer."""
    rows = judged("AB " * 60, length_a=90, length_b=10)
    found = [each.headline for each in findings_of(analyze_judgments(rows))]
    assert [headline for headline in found if "longer" in headline or "shorter" in headline] == [
        "Judge j picks the longer answer less often than the gold labels do."
    ]


def test_ties_neither_hide_position_bias_nor_pass_for_it():
    cells = {"first": "AB tt tt ", "second": "BA tt tt ", "ties": "tt AA AA "}
    found = worded({(judge, "p"): own * 20 for judge, own in cells.items()})
    assert [headline for headline in found if "favour" in headline] == [
        "Judge first favours the answer shown first.",
        "Judge second favours the answer shown second.",
    ]
    assert worded({("j", "p"): "?? AA " * 20}, invalid="wrong") == {}


def test_the_best_and_the_most_biased_judge_are_named():
    found = worded({("a", "p"): "AA " * 60, ("b", "p"): "AB AA " * 30, ("c", "p"): "BB AA " * 30})
    assert "Of 3 judges, a has the highest agreement under p." in found
    assert "Of 3 judges, b has the largest position bias under p." in found


def test_two_levels_side_by_side_rest_on_the_same_comparisons():
    lock = "AA " * 45 + "BB " * 15 + "?A " * 40
    found = worded({("j", "standard"): RIGHT_ON_62, ("j", "lock"): lock}, invalid="exclude")
    assert (
        "75.0% against 100.0% (on only 60 of 100 comparisons)."
        in found["Against standard, lock lowers agreement and raises invalid rate."]["j"]
    )


def test_a_cell_without_numbers_is_named():
    assert unworded(analyze_judgments(judged("??"))) == "No comparison counts for j under standard."
    assert unworded(analyze_judgments(judged("AA"))) == ""
