"""Sheets from `label`, filled in as people and Excel fill them, and the answer that they give."""

import csv
import json
import random
import re

import pandas as pd
import pytest

from judgetape import Study
from judgetape.core.errors import InputError
from tests.support.native_sources import write_json_lines
from tests.support.studies import SIMULATED, pairs, write_study

MODELS = {"gold": None, "model_a": "old-model", "model_b": "new-model"}


def rows_of(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def fill(sheet, mark, rows=range(1000), to=None):
    """Give the win to the answer that holds `mark`, in some of the rows."""
    table = rows_of(sheet)
    for place, row in enumerate(table):
        if place in rows:
            row["winner"] = next((side for side in ("left", "right") if mark in row[side]), "tie")
    pd.DataFrame(table).to_csv(to or sheet, index=False)


@pytest.fixture
def drawn(cli, tmp_path):
    """Draw a sheet, and give a function that replays the recorded study with some sheets."""

    def draw(comparisons=None, size=12):
        def study(**settings):
            rows = comparisons or pairs(30, **MODELS)
            return write_study(tmp_path, SIMULATED, rows, protocols=["standard"], **settings)

        cli("record", study())
        cli("label", study(labels=["a.csv"]), "-n", size, "-o", tmp_path / "a.csv")
        return lambda *sheets, **keys: Study.load(study(labels=list(sheets), **keys)).replay()

    return draw


def labels(results):
    return {row.comparison_id: row for row in results.rows if row.gold}


def test_a_sheet_is_blind_and_a_larger_one_starts_with_it(cli, drawn, tmp_path):
    drawn()
    small = rows_of(tmp_path / "a.csv")
    assert list(small[0]) == ["id", "context", "left", "right", "winner"]
    assert {"-x-" in row["left"] for row in small} == {True, False}
    assert "model" not in str(small)
    cli("label", tmp_path, "-n", 20, "-o", tmp_path / "a.csv")
    cli("label", tmp_path, "-n", 20, "--skip", 12, "-o", tmp_path / "b.csv")
    assert rows_of(tmp_path / "a.csv") == small + rows_of(tmp_path / "b.csv")


def test_a_filled_sheet_is_never_overwritten(cli, drawn, tmp_path):
    drawn()
    fill(tmp_path / "a.csv", "-y-", [0])
    before = (tmp_path / "a.csv").read_bytes()
    for name in ("a.csv", "pairs.jsonl"):
        cli("label", tmp_path, "-o", tmp_path / name, exit_code=2)
    assert (tmp_path / "a.csv").read_bytes() == before


def test_raters_sheets_are_votes_and_cost_no_call(drawn, tmp_path):
    replay = drawn()
    fill(tmp_path / "a.csv", "-x-", range(4), tmp_path / "ann.csv")
    fill(tmp_path / "a.csv", "-y-", range(2), tmp_path / "bo.csv")
    fill(tmp_path / "a.csv", "-y-", range(10), tmp_path / "cy.csv")
    results = replay("ann.csv", "bo.csv", "cy.csv")
    found = [labels(results)[row["id"]] for row in rows_of(tmp_path / "a.csv")[:10]]
    assert [(row.gold.value, row.votes) for row in found[::2]] == [
        ("B", {"A": 1, "B": 2}),
        ("tie", {"A": 1, "B": 1}),
        *[("B", {"B": 1})] * 3,
    ]
    assert all(row.random_label for row in found)
    assert "ann" not in results.judgments.to_csv()


def test_selfcheck_keeps_to_its_own_labels(cli, drawn, tmp_path):
    replay = drawn(size=30)
    fill(tmp_path / "a.csv", "-y-")
    replay("a.csv")
    assert "FAIL" not in cli("selfcheck", tmp_path).stdout


def test_a_sheet_with_a_gap_gives_no_corrected_rate(drawn, tmp_path):
    replay = drawn()
    fill(tmp_path / "a.csv", "-y-", [0, 1, 3, 4])
    results = replay("a.csv")
    assert set(results.win_rates.method) == {"judge", "labels"}
    assert "skip 1 row" in str(results.notes)
    fill(tmp_path / "a.csv", "-y-", [2])
    assert "corrected" in set(replay("a.csv").win_rates.method)


def test_a_sheet_that_excel_has_changed_reads_as_a_clean_one(drawn, tmp_path):
    typed = [("007", "=1+1", "- two\r\n"), ("1-2", "1/2", "0.50"), ("é", "true", "x" * 40_000)]
    saved = {"007": 7, "1-2": "02-Jan", "1/2": "2-Jan", "0.50": 0.5, "true": True}
    rows = [
        {"id": id_, "context": f"Why {id_}?", "answer_a": a, "answer_b": b} for id_, a, b in typed
    ]
    replay = drawn(rows)
    sheet = pd.DataFrame(rows_of(tmp_path / "a.csv"))
    assert not sheet.map(lambda cell: cell.startswith(("=", "-"))).any(axis=None)
    a_is_left = sheet.left.isin(["'=1+1", "1/2", "true"])
    sheet["winner"] = a_is_left.map({True: "Left ", False: "RIGHT"})
    sheet = sheet.map(lambda cell: saved.get(cell, cell[:32_767]))[::-1]
    sheet.to_excel(tmp_path / "back.xlsx", startrow=1)
    sheet.to_csv(tmp_path / "back.csv", sep=";", lineterminator="\r\n", encoding="utf-8-sig")
    for name in ("back.xlsx", "back.csv"):
        found = {
            id_: (row.gold.value, row.random_label) for id_, row in labels(replay(name)).items()
        }
        assert found == dict.fromkeys(("007", "1-2", "é"), ("A", True))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: text.replace("-y-mark", "-y-older"), "has other answers in the study"),
        (lambda text: re.sub(r"(?m)^q\d+", "gone", text), "is not in the study"),
        (lambda text: text.replace(",left\n", ",A\n"), "winner is 'A'"),
        (lambda text: text + text, "Give each rater a sheet"),
    ],
)
def test_a_sheet_that_does_not_fit_is_refused(drawn, tmp_path, change, message):
    replay = drawn()
    fill(sheet := tmp_path / "a.csv", "-y-")
    sheet.write_text(change(sheet.read_text()))
    with pytest.raises(InputError, match=rf"a.csv, line \d+: .*{message}"):
        replay("a.csv")


def test_a_sheet_that_lost_its_rows_is_not_taken_for_no_labels(drawn, tmp_path):
    replay = drawn()
    (tmp_path / "a.csv").write_text("")
    with pytest.raises(InputError, match="has no rows"):
        replay("a.csv")


def test_two_files_lead_to_the_truth_past_a_judge_that_likes_long_answers(cli, provider, tmp_path):
    rng = random.Random(5)
    new_wins = [number < 135 for number in range(300)]  # 45%
    outputs = {"v1": [], "v2": []}
    for number, wins in enumerate(new_wins):
        padding = " PADDED" * (rng.random() < 0.45)
        for name, is_good, more in (("v1", not wins, ""), ("v2", wins, padding)):
            answer = f"{'GOOD' if is_good else 'POOR'} answer{more}"
            outputs[name].append({"prompt": f"Question {number}", "output": answer})

    def biased(request):
        first = request.prompt.partition("Answer B:")[0]
        mark = "PADDED" if "PADDED" in request.prompt else "GOOD"
        return json.dumps({"explanation": "", "verdict": "A" if mark in first else "B"})

    provider.respond = biased
    files = [write_json_lines(tmp_path / f"{name}.jsonl", rows) for name, rows in outputs.items()]
    cli("sample", "outputs", "--from", files[0], "--from", files[1], "-o", tmp_path / "p.jsonl")
    cli("init", tmp_path / "s", "--data", tmp_path / "p.jsonl")
    study = tmp_path / "s/study.toml"
    judge = f'provider = "openai"\napi = "chat"\nmodel = "m"\nbase_url = "{provider.url}/v1"'
    text = study.read_text().replace('provider = "simulated"\npreset = "paper-claude"', judge)
    study.write_text(text)
    cli("record", study, "--yes")
    cli("label", study, "-n", 100, "-o", tmp_path / "s/labels.csv")
    fill(tmp_path / "s/labels.csv", "GOOD")
    study.write_text(text.replace("# labels =", "labels ="))
    rates = Study.load(study).replay().win_rates.query("model == 'v2' and dataset == 'all'")
    rates = rates.set_index("method")
    assert rates.low["judge"] > 0.6
    assert rates.low["corrected"] < 0.45 < rates.high["corrected"] < 0.6
    assert len(provider.requests) == 600
    assert "v2-is-no-worse" in cli("check", study, "--update", exit_code=1).output
