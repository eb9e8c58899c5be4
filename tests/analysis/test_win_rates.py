"""Which model is better, by the judge, by the labels and corrected."""

import json

import numpy as np
import pytest

from judgetape import InputError, analyze, write_report
from judgetape.analysis.win_rates import labels_to_settle

WORDS = {1: "A", 0: "B", 0.5: "tie", None: ""}


def table(scores, labels=(), judge="j", models=("x", "y"), **columns):
    """Rows in one order, from the first model's scores. Every third has that model as answer B."""
    rows = []
    for number, score in enumerate(scores):
        label = labels[number] if number < len(labels) else None
        is_b = number % 3 == 0
        verdict, gold = (WORDS[it if it is None or not is_b else 1 - it] for it in (score, label))
        model_a, model_b = models[::-1] if is_b else models
        rows.append(
            {"comparison_id": f"{models}{number}", "judge": judge, "canonical_verdict": verdict}
            | {"gold": gold, "model_a": model_a, "model_b": model_b}
            | {name: column(number) for name, column in columns.items()}
        )
    return rows


# The judge gives x 140 wins in 200. Of 30 labels, 14 + 1 are wins, and it agrees on 14 + 11.
WORKED = table([1] * 18 + [0] * 12 + [1] * 122 + [0] * 48, [1] * 14 + [0] * 4 + [1] + [0] * 11)


def ends(row):
    return row.value, row.low, row.high


def screen(cli, tmp_path, rows, *options):
    (tmp_path / "t.json").write_text(json.dumps(rows))
    return " ".join(cli("analyze", tmp_path / "t.json", *options).stdout.split())


def test_the_worked_value_for_both_models():
    results = analyze(WORKED, random_labels=True)
    row = results.win_rate("j", "default", "x")
    assert (row.method, row.n, row.labelled, row.against) == ("corrected", 200, 30, "y")
    assert ends(row) == pytest.approx((0.56102, 0.42623, 0.70965), abs=1e-5)
    rival = results.win_rate("j", "default", "y")
    assert ends(rival) == pytest.approx((0.43898, 0.29035, 0.57377), abs=1e-5)
    labels = results.win_rate("j", "default", "x", method="labels")
    assert ends(labels) == pytest.approx((0.5, 0.332, 0.668), abs=1e-3)
    judged = results.win_rate("j", "default", "x", method="judge")
    assert (judged.value, judged.bias) == pytest.approx((0.7, 3 / 30))
    assert len(results.win_rates.query("dataset == 'all'")) == 2 * 3


def test_a_judge_that_knows_nothing_leaves_the_labels_interval():
    results = analyze(table([0.5] * 100, [1] * 21 + [0] * 9), random_labels=True)
    corrected, labels = (
        results.win_rate("j", "default", "x", method=it) for it in ("corrected", "labels")
    )
    assert ends(corrected) == pytest.approx(ends(labels))


def test_clusters_enter_as_the_formula_says():
    random = np.random.default_rng(3)
    f, cluster = random.choice([0, 0.5, 1], 90), np.arange(90) % 30
    y = np.where(random.random(40) < 0.8, f[:40], 1)
    rows = table(f.tolist(), y.tolist(), cluster=lambda number: f"c{cluster[number]}")
    z = 1.959964
    ys, fs = np.r_[y, 0, 0, 1, 1], np.r_[f[:40], 0, 1, 0, 1]
    weights = np.r_[np.ones(40), [z**2 / 4] * 4]
    slope, intercept = np.polyfit(fs, ys, 1, w=np.sqrt(weights))
    e, total = ys - intercept - slope * fs, weights.sum()
    u = np.bincount(cluster[:40], e[:40]) / total + slope * np.bincount(cluster, f - f.mean()) / 90
    error = np.sqrt(u @ u + z**2 / 4 * (e[40:] @ e[40:]) / total**2)
    centre = intercept + slope * f.mean()
    row = analyze(rows, random_labels=True).win_rate("j", "default", "x")
    assert (row.low, row.high) == pytest.approx((centre - z * error, centre + z * error))


@pytest.mark.parametrize(
    ("rows", "remedy"), [(WORKED, "--random-labels"), (table([1, 0]), "judgetape label")]
)
def test_no_rate_is_corrected_without_labels_that_are_known_to_be_random(
    cli, tmp_path, rows, remedy
):
    assert "corrected" not in set(analyze(rows).win_rates.method)
    text = screen(cli, tmp_path, rows)
    assert remedy in text and "does not allow for the judge's bias" in text


def test_an_invalid_judgment_is_left_out_and_counts_half_in_the_correction():
    labels = [1, 0, 1, 1]
    results = analyze(table([1, 0, None, 1, 1, None], labels), random_labels=True)
    judged = results.win_rate("j", "default", "x", method="judge")
    assert (judged.value, judged.n, judged.left_out) == (0.75, 4, 2)
    with_ties = analyze(table([1, 0, 0.5, 1, 1, 0.5], labels), random_labels=True)
    assert ends(results.win_rate("j", "default", "x")) == ends(
        with_ties.win_rate("j", "default", "x")
    )


def test_the_answer_leads_the_screen_and_names_the_judges_favourite(cli, tmp_path):
    rows = table([1] * 90 + [0] * 10, [0] * 30 + [1] * 10)
    text = screen(cli, tmp_path, rows, "--random-labels")
    assert "intervals. Which model is better? y is better than x." in text
    assert "The judge favours x more than people do, by +75.0 [" in text


def test_the_labels_that_would_settle_it_do():
    def corrected(labelled):
        scores = ([1] * 5 + [0] * 3 + [1, 0]) * 300
        labels = (([1] * 5 + [0] * 3 + [0, 1]) * 300)[:labelled]
        return analyze(table(scores, labels), random_labels=True).win_rate("j", "default", "x")

    needed = 30 + labels_to_settle(corrected(30))
    assert corrected(10 * round(0.7 * needed / 10)).low < 0.5
    assert corrected(10 * round(1.2 * needed / 10)).low > 0.5
    assert labels_to_settle(corrected(30), threshold=0.595) is None
    one_label = analyze(table([1] * 100, [1]), random_labels=True).win_rate("j", "default", "x")
    assert labels_to_settle(one_label) == 29


def test_data_sets_and_slices_have_their_own_rates():
    columns = {"dataset": lambda at: "de"[at % 2], "topic": lambda at: "law" if at < 2 else "art"}
    results = analyze(table([1, 1, 0, 1, 0, 0], **columns), by=["topic", "model"])
    assert results.win_rate("j", "default", "x", dataset="d").value == pytest.approx(1 / 3)
    slices = results.win_rate_slices.query("model == 'x'")
    assert dict(zip(slices.group, slices.value, strict=True)) == {"law": 1, "art": 0.25}


def test_many_models_give_pairs_and_no_ranking(cli, tmp_path):
    rows = table([1], models=("x", "x"))
    for size in range(1, 31):
        rows += table([1] * size, models=("x", f"m{size}"))
    results = analyze(rows)
    assert len(results.win_rates.query("dataset == 'all'")) == 60
    with pytest.raises(InputError, match="met several"):
        results.win_rate("j", "default", "x")
    assert results.win_rate("j", "default", "m7", "x").value == 0
    text = screen(cli, tmp_path, rows)
    assert "prefers x to m30" in text and "m7" not in text and "27 more" in text


def test_two_judges_are_compared_with_no_labels(cli, tmp_path):
    rows = table([1] * 60 + [0] * 40, judge="dear") + table(
        [1] * 70 + [0] * 29 + [None], judge="frugal"
    )
    results = analyze(rows)
    assert results.same_verdicts.query("dataset == 'all'").value.item() == 0.89
    row = next(it for it in results.win_rate_contrast_rows if it.model == "x")
    assert (row.n, row.reference_judge) == (99, "dear")
    assert (row.value, row.level, row.reference_level) == pytest.approx((10 / 99, 70 / 99, 60 / 99))
    assert 0 < row.low < row.value < row.high
    text = screen(cli, tmp_path, rows)
    assert "same verdict" in text and "89.0 [" in text and "10.1 [" in text


def test_a_public_report_names_no_model(tmp_path):
    rows = [
        row
        for judge in "jk"
        for row in table([1, 0, 1], [1], judge, ("Initech", "Hooli"), topic=lambda at: "Vandelay")
    ]
    results = analyze(rows, by=["topic"], random_labels=True)
    report = write_report(results, tmp_path / "out" / "page.html", text="none")
    report.export(tmp_path / "out" / "export")
    assert (tmp_path / "out" / "export" / "win-rates.svg").exists()
    written = b"".join(path.read_bytes() for path in (tmp_path / "out").rglob("*.*"))
    assert b"model 1 against model 2" in written
    assert not any(name in written for name in (b"Initech", b"Hooli", b"Vandelay"))
