import re

from judgetape.analysis.analyze import analyze_judgments
from judgetape.report.sections.findings import findings_of, unworded
from tests.support.judgments import judged

RIGHT_ON_62 = "AA " * 62 + "BB " * 38
RIGHT_ON_50 = "AA " * 50 + "BB " * 50


def analysed(cells, **options):
    rows = [row for (judge, protocol), own in cells.items() for row in judged(own, protocol, judge)]
    return analyze_judgments(rows, **options)


def worded(cells, kind="finding", **options):
    found = findings_of(analysed(cells, **options))
    return [finding.headline for finding in found if finding.kind == kind]


def bare(sentences):
    """Without their intervals."""
    return [re.sub(r" \[.*?\]", "", sentence) for sentence in sentences]


def test_a_contrast_names_its_judge_and_protocols_with_its_size_and_interval():
    cells = {("j", "standard"): RIGHT_ON_62, ("j", "lock"): RIGHT_ON_50}
    # Bonett and Price: -12/102, with a standard error of 0.0348.
    assert worded(cells) == [
        "Against standard, lock lowers agreement for j (-12.0 points [-18.6, -4.9])."
    ]
    assert "[-18.6, -4.9], 50.0% against 62.0%." in " ".join(str(analysed(cells)).split())


def test_a_result_that_fails_the_correction_is_only_suggestive():
    cells = {("j", "standard"): RIGHT_ON_62, ("j", "lock"): "AA " * 56 + "BB " * 44}
    assert worded(cells) == []
    assert bare(worded(cells, "suggestive")) == [
        "Against standard, lock may lower agreement for j (-6.0 points)."
    ]


def test_judges_that_disagree_are_named_apart_and_set_against_each_other():
    cells = {
        **{("down", "standard"): RIGHT_ON_62, ("down", "lock"): RIGHT_ON_50},
        **{("up", "standard"): RIGHT_ON_50, ("up", "lock"): RIGHT_ON_62},
    }
    assert bare(worded(cells)) == [
        "Against standard, lock lowers agreement for down (-12.0 points). "
        "It raises agreement for up (+12.0 points).",
        "Against down, up has lower agreement under standard (-12.0 points). "
        "It has higher agreement under lock (+12.0 points).",
    ]


def test_no_sentence_nearly_repeats_another():
    """The lock loses against two references, and for the judge k it is only suggestive."""
    cells = {(judge, name): RIGHT_ON_62 for judge in "jk" for name in ("standard", "structured")}
    cells |= {("j", "evidence-lock"): "AA " * 30 + "BB " * 70}
    cells |= {("k", "evidence-lock"): "AA " * 56 + "BB " * 44}
    sentences = bare(finding.headline for finding in findings_of(analysed(cells)))
    assert [sentence for sentence in sentences if ", evidence-lock " in sentence] == [
        "Against standard, evidence-lock lowers agreement for j (-32.0 points)."
    ]


def test_of_many_judges_the_largest_effects_are_named():
    cells = {(f"j{lost}", "standard"): "AA " * 100 for lost in (20, 50, 30, 40)}
    cells |= {(f"j{n}", "lock"): "BB " * n + "AA " * (100 - n) for n in (20, 50, 30, 40)}
    assert bare(worded(cells))[0] == (
        "Against standard, lock lowers agreement for j50 (-50.0 points), j40 (-40.0 points) "
        "and 2 more."
    )


def test_an_interval_across_zero_gives_no_direction():
    (found,) = worded({("j", "standard"): "AA AB " * 20, ("j", "lock"): "AB AA " * 20}, "unclear")
    assert found.startswith(
        "Against standard, lock shows no clear difference in agreement for j (0.0 points [-"
    )


def test_a_judge_that_ignores_length_is_not_said_to_favour_one():
    """It always picks the first answer, and the gold label is always the longer."""
    rows = judged("AB " * 60, length_a=90, length_b=10)
    found = bare(each.headline for each in findings_of(analyze_judgments(rows)))
    assert [headline for headline in found if "longer" in headline or "shorter" in headline] == [
        "The longer answer is picked less often than in the gold labels by j under standard "
        "(-50.0 points)."
    ]


def test_ties_neither_hide_position_bias_nor_pass_for_it():
    cells = {"first": "AB tt tt ", "second": "BA tt tt ", "ties": "tt AA AA "}
    found = bare(worded({(judge, "p"): own * 20 for judge, own in cells.items()}))
    assert [headline for headline in found if "favour" in headline] == [
        "The answer shown first is favoured by first under p (+33.3 points).",
        "The answer shown second is favoured by second under p (-33.3 points).",
    ]
    assert worded({("j", "p"): "?? AA " * 20}, invalid="wrong") == []


def test_the_best_and_the_most_biased_judge_are_named():
    found = worded({("a", "p"): "AA " * 60, ("b", "p"): "AB AA " * 30, ("c", "p"): "BB AA " * 30})
    assert "Of 3 judges, a has the highest agreement under p (100.0%)." in bare(found)
    assert "Of 3 judges, b has the largest position bias under p (+50.0 points)." in bare(found)


def test_a_scorer_is_named_only_under_the_protocol_that_it_ran():
    cells = {(judge, name): "BB AA " * 30 for judge in "ab" for name in ("standard", "structured")}
    found = bare(worded(cells | {("scorer", "score"): "AA " * 60}))
    assert "Of 3 judges, scorer has the highest agreement under score (100.0%)." in found


def test_two_levels_side_by_side_rest_on_the_same_comparisons():
    cells = {("j", "standard"): RIGHT_ON_62, ("j", "lock"): "AA " * 45 + "BB " * 15 + "?A " * 40}
    assert bare(worded(cells, invalid="exclude"))[0].startswith(
        "Against standard, lock lowers agreement for j (-25.0 points, on only 60 of 100 "
        "comparisons). It raises invalid rate"
    )
    printed = " ".join(str(analysed(cells, invalid="exclude")).split())
    assert "on only 60 of 100 comparisons, 75.0% against 100.0%." in printed


def test_a_cell_without_numbers_is_named():
    assert unworded(analyze_judgments(judged("??"))) == "No comparison counts for j under standard."
    assert unworded(analyze_judgments(judged("AA"))) == ""
