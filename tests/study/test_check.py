import json

import pytest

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
    assert "judge, standard, all, agreement\n    1.0000 n=4 -> 0.8750 n=4" in message
    assert "judge, structured - standard, all, agreement\n    0.0000 n=4 -> 0.1250 n=4" in message
    assert "1 comparison changed" in message
    assert "pairs/q2\n    judge, standard: AA -> BA" in message
    assert baseline.read_text() == before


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
