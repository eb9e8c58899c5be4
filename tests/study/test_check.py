import json

import pytest

from judgetape import CheckFailed
from judgetape.testing.plugin.study_fixture import SharedWork, StudyUnderTest
from tests.support.studies import SIMULATED, edit_cassette, pairs, write_study

ORACLE = {"provider": "simulated"}


@pytest.fixture
def study(cli, tmp_path):
    path = write_study(tmp_path, ORACLE, 4)
    cli("record", path)
    return path


def flip_one_verdict(line):
    if (line["comparison"], line["protocol"], line["order"]) == ("q2", "standard", "AB"):
        message = line["response"]["body"]["choices"][0]["message"]
        message["content"] = json.dumps({"explanation": "", "verdict": "B"})


def test_only_update_writes_a_baseline(cli, study):
    assert "--update" in cli("check", study, exit_code=1).stderr
    assert not list(study.parent.glob("*.json"))
    cli("check", study, "--update")
    assert "The results match" in cli("check", study).stdout


def test_drift_names_the_numbers_and_the_comparison(cli, study):
    cli("check", study, "--update")
    baseline = study.with_name("study.baseline.json")
    before = baseline.read_text()
    edit_cassette(study, flip_one_verdict)
    message = cli("check", study, exit_code=1).stderr
    # Agresti and Coull's interval for 4 of 4.
    assert "judge, standard, all, agreement\n    1.0000 [0.4540, 1.0000] n=4 -> 0.8750 [" in message
    assert "judge, structured - standard, all, agreement\n    0.0000 [" in message
    assert len(message.splitlines()) < 30
    assert "1 comparison changed" in message
    assert "pairs/q2\n    judge, standard: AA -> BA" in message
    assert baseline.read_text() == before


@pytest.mark.parametrize("field", ["n", "value", "low", "high"])
def test_each_part_of_a_number_is_compared(cli, study, field):
    cli("check", study, "--update")
    path = study.with_name("study.baseline.json")
    baseline = json.loads(path.read_text())
    number = next(row for row in baseline["numbers"] if row[4] == "agreement")
    number[5 + ["n", "value", "low", "high"].index(field)] -= 1 if field == "n" else 1e-6
    path.write_text(json.dumps(baseline))
    assert "1 number moved" in cli("check", study, exit_code=1).stderr


def test_changed_labels_that_cancel_out_are_drift(cli, provider, tmp_path):
    provider.respond = lambda request: '{"verdict": "tie"}'
    study = write_study(tmp_path, provider.judge(), pairs(1, gold="A"), protocols=["standard"])
    cli("record", study, "--yes")
    cli("check", study, "--update")
    write_study(tmp_path, provider.judge(), pairs(1, gold="B"), protocols=["standard"])
    assert "gold: A -> B" in cli("check", study, exit_code=1).stderr


def test_the_order_of_rows_judges_and_protocols_is_no_drift(cli, tmp_path):
    judges, protocols = {"a": SIMULATED, "b": ORACLE}, ["standard", "evidence-lock"]
    study = write_study(tmp_path, judges, 35, protocols=protocols)
    cli("record", study)
    cli("check", study, "--update")
    write_study(
        tmp_path, dict(reversed(judges.items())), pairs(35)[::-1], protocols=protocols[::-1]
    )
    cli("check", study)


def test_update_overwrites_no_other_file(cli, tmp_path):
    study = write_study(tmp_path, ORACLE, baseline="pairs.jsonl")
    cli("record", study)
    assert "is not a whole baseline" in cli("check", study, "--update", exit_code=2).stderr
    assert "belongs to" in cli("replay", study, "--judgments", study, exit_code=2).stderr
    cli("replay", study)


def test_the_step_summary_gets_the_table_or_the_drift(cli, study, monkeypatch):
    summary = study.with_name("summary.md")
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(summary))
    cli("check", study, "--update")
    edit_cassette(study, flip_one_verdict)
    cli("check", study, exit_code=1)
    passed, failed = summary.read_text().split("### ")[1:]
    assert "SIMULATED" in passed
    assert "100.0" in passed
    assert "AA -> BA" in failed
    assert all(line.startswith("    ") for line in failed.strip().splitlines()[2:])


def test_the_judgment_table_gives_the_same_numbers(cli, tmp_path):
    study = write_study(tmp_path, SIMULATED, pairs(35, metadata={"labels": "model-labelled"}))
    cli("record", study)
    replayed = json.loads(cli("replay", study, "--json", "--judgments", tmp_path / "t.csv").stdout)
    analysed = json.loads(cli("analyze", tmp_path / "t.csv", "--json").stdout)
    assert analysed == replayed
    assert analysed["notes"] == ["The gold labels of 35 comparisons are model-labelled."]


def test_an_added_judge_is_one_line(cli, tmp_path):
    study = write_study(tmp_path, {"one": ORACLE}, 4)
    cli("record", study)
    cli("check", study, "--update")
    write_study(tmp_path, {"one": ORACLE, "two": ORACLE}, 4)
    cli("record", study)
    lines = cli("check", study, exit_code=1).stderr.splitlines()
    assert "judge `two` was added; nothing else moved." in lines and len(lines) < 8


def test_check_follows_the_baselines_method_and_update_the_studys(cli, tmp_path):
    study = write_study(tmp_path, SIMULATED, 30, protocols=["standard"], intervals="bootstrap")
    cli("record", study)
    cli("check", study, "--update")
    write_study(tmp_path, SIMULATED, 30, protocols=["standard"])
    assert "bootstrap intervals" in " ".join(cli("check", study).stdout.split())
    cli("check", study, "--update")
    assert json.loads(study.with_name("study.baseline.json").read_text())["intervals"] == "robust"


def test_update_mends_a_merge_conflict(cli, study):
    cli("check", study, "--update")
    baseline = study.with_name("study.baseline.json")
    whole = baseline.read_text()
    baseline.write_text(whole.replace('\n "cells"', '\n<<<<<<< HEAD\n=======\n>>>>>>> b\n "cells"'))
    message = cli("check", study, exit_code=2).stderr
    assert "conflict markers" in message and "--update" in message
    cli("check", study, "--update")
    assert baseline.read_text() == whole


def test_a_claim_fails_on_a_lock_that_is_mostly_invalid(cli, tmp_path):
    def spoil(line):
        if (line["protocol"], line["stage"]) == ("evidence-lock", "decide"):
            is_kept = int(line["comparison"][1:]) < 20
            text = json.dumps({"explanation": "", "verdict": "tie"}) if is_kept else "no verdict"
            line["response"]["body"]["choices"][0]["message"]["content"] = text

    path = write_study(
        tmp_path, ORACLE, 60, protocols=["standard", "evidence-lock"], attempts=1, invalid="exclude"
    )
    cli("record", path)
    edit_cassette(path, spoil)
    study = StudyUnderTest(path, SharedWork(None), may_record=False)
    with pytest.raises(CheckFailed, match=r"invalid verdicts leave out 4\d of 60"):
        study.assert_claim("evidence-lock", "below")
    study.assert_claim("evidence-lock", "below", most_left_out=0.9)


def test_a_miss_after_a_pilot_names_the_pilots_command(cli, tmp_path):
    path = write_study(tmp_path, SIMULATED, 5)
    assert "--limit" not in cli("replay", path, exit_code=1).stderr
    cli("record", path, "--limit", 2)
    assert f"judgetape replay {path} --limit 2" in cli("replay", path, exit_code=1).stderr


def test_the_advice_starts_with_recording_and_a_moved_number_is_listed_once(cli, tmp_path):
    study = write_study(tmp_path, SIMULATED, 30, protocols=["standard"])
    advice = cli("check", study, exit_code=1).output
    assert advice.index("judgetape record") < advice.index("--update")
    cli("record", study)
    cli("check", study, "--update")
    cli("record", write_study(tmp_path, {"provider": "simulated"}, 30, protocols=["standard"]))
    moved = cli("check", study, exit_code=1).output
    assert "standard, all, agreement" in moved
    assert "standard, pairs, agreement" not in moved
