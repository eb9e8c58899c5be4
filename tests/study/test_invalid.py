"""A judge must gain nothing by giving no verdict on the hard cases."""

import json
import re

import pytest

from judgetape import CheckFailed, Study
from judgetape.analysis.analyze import analyze_judgments
from judgetape.testing.plugin.study_fixture import SharedWork, StudyUnderTest
from tests.support.judgments import judged
from tests.support.studies import write_study

HARD = range(70, 100)
MINE = """
[[stages]]
name = "decide"
sees = ["context", "first", "second"]
prompt = "MINE {{ context }} {{ first }} {{ second }}"
verdict.pattern = '"verdict": "([AB])"'
"""


def answer(request):
    """On the 30 hard cases of 100, `quitter` gives up, and any other model gets 20 wrong."""
    prompt, model = request.prompt, request.body["model"]
    number = int(re.search(r"CONTEXT-(\d+)", prompt)[1])
    if model == "mute" or (model == "quitter" and number in HARD):
        return "I cannot say."
    picks_a = (number % 2 == 0) != (number in HARD[:20])
    a_leads = prompt.index("-x-mark") < prompt.index("-y-mark")
    return json.dumps({"explanation": "", "verdict": "A" if picks_a == a_leads else "B"})


@pytest.fixture
def write(provider, tmp_path):
    provider.respond = answer

    def write(*models, size=100, **keys):
        judges = {model: provider.judge(model=model) for model in models}
        return write_study(tmp_path, judges, size, protocols=["standard"], attempts=1, **keys)

    return write


def test_the_judge_that_gives_up_ranks_last(cli, write):
    path = write("steady", "quitter")
    cli("record", path, "--yes", "--allow-invalid")
    results = Study.load(path).replay()
    assert results.estimate("steady", "standard").value == 0.8
    assert results.estimate("quitter", "standard").value == 0.7
    assert results.estimate("quitter", "standard", "valid_agreement").value == 1
    assert results.judge_contrast("quitter", "standard", "invalid_rate").value == 0.3
    shown = " ".join(cli("replay", path).stdout.split())
    assert re.search(r"quitter standard 100 70\.0 \[.*?\] 0\.0 \[.*?\] 70 100\.0 ", shown)
    assert (
        "Missing verdicts account for -10.0 points: where neither lacks one, the gap is 0.0"
        in shown
    )

    def agreement(*options):
        rows = json.loads(cli("replay", path, "--json", *options).stdout)["estimates"]
        return next(row["value"] for row in rows if row["judge"] == "quitter")

    assert (agreement(), agreement("--invalid", "exclude")) == (0.7, 1)
    cli("check", path, "--update")
    write("steady", "quitter", invalid="exclude")
    assert (agreement(), agreement("--invalid", "wrong")) == (1, 0.7)

    assert "follow the baseline" in " ".join(cli("check", path).stdout.split())
    baseline = path.with_name("study.baseline.json")
    assert json.loads(baseline.read_text())["invalid"] == "wrong"
    cli("check", path, "--update")
    assert json.loads(baseline.read_text())["invalid"] == "exclude"


def test_an_older_baselines_treatment_makes_no_claim_hold(cli, write):
    path = write("quitter", invalid="exclude")
    cli("record", path, "--yes", "--allow-invalid")
    cli("check", path, "--update")
    write("quitter", claims={"good": {"above": 0.9}})
    message = cli("check", path, exit_code=1).stderr
    assert "70.0%" in message and "differ from" not in message


def test_a_claim_counts_an_invalid_judgment_as_wrong(cli, provider, tmp_path):
    provider.respond = lambda request: (
        "I cannot say."
        if re.search(r"MINE.*CONTEXT-\d?[05]-", request.prompt, re.S)
        else answer(request)
    )
    (tmp_path / "mine.toml").write_text(MINE)
    path = write_study(
        tmp_path, provider.judge(), 60, protocols=["standard", "mine.toml"], attempts=1
    )
    cli("record", path, "--yes", "--allow-invalid")
    study = StudyUnderTest(path, SharedWork(None), may_record=False)
    study.assert_claim("mine", "below")
    study.assert_claim("standard", "above", "mine")
    with pytest.raises(CheckFailed):
        study.assert_claim("mine", "close", margin=0.1)


def test_a_judge_with_no_valid_verdict_fails(cli, write):
    path = write("steady", "mute", size=2)
    cli("record", path, "--yes", "--allow-invalid", exit_code=3)
    for command in (["replay"], ["replay", "--json"], ["check", "--update"]):
        assert "no valid verdict for mute" in cli(*command, path, exit_code=1).stderr
    assert not path.with_name("study.baseline.json").exists()
    with pytest.raises(CheckFailed, match="no valid verdict"):
        Study.load(path).replay()
    assert "I cannot say." in cli("record", path, exit_code=3).stderr

    write("steady", size=2)
    cli("check", path, "--update")
    write("steady", "mute", size=2)
    assert "no valid verdict" in cli("check", path, exit_code=1).stderr


def test_a_data_set_on_which_a_judge_always_fails_scores_nothing():
    results = analyze_judgments(judged("AA AA", dataset="easy") + judged("?? ??", dataset="hard"))
    scores = [results.estimate("j", "standard", dataset=name).value for name in ("all", "hard")]
    assert scores == [0.5, 0]
