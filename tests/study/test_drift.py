import json
import os
from itertools import count

import pytest

from judgetape import CassetteMiss, FunctionJudge, InputError, Study
from judgetape.analysis.drift import changes_in
from judgetape.core.judgment import Judgment
from judgetape.core.verdict import Choice
from tests.support.provider import error
from tests.support.studies import SIMULATED, on_disk, pairs, write_study

STANDARD = {"protocols": ["standard"]}


def saying(verdict):
    return json.dumps({"explanation": "", "verdict": verdict})


def right(request):
    """Gold is A, whose text has an x, for the even comparisons."""
    prompt = request.prompt
    is_even = int(prompt.split("CONTEXT-")[1].split("-")[0]) % 2 == 0
    return saying("A" if (prompt.index("-x-mark") < prompt.index("-y-mark")) == is_even else "B")


@pytest.fixture
def study(cli, provider, tmp_path):
    provider.respond = right
    judge = provider.judge("chat", price={"input": 1, "output": 1}, max_tokens=1000)
    path = write_study(
        tmp_path, judge, pairs(40, metadata={"model_a": "v1", "model_b": "v2"}), **STANDARD
    )
    cli("record", path, "--yes")
    provider.requests.clear()
    return path


def test_a_hand_worked_change():
    # Of 50 comparisons, all stored as right, 10 are now wrong in both orders and both draws.
    judgments = [
        Judgment(str(n), "d", "j", "p", order, None, verdict, Choice.A, repeat)
        for n in range(50)
        for order in ("AB", "BA")
        for repeat in (1, 2, 3)
        for verdict in [Choice.B if repeat > 1 and n < 10 else Choice.A]
    ]
    found = {change.metric: change for change in changes_in(judgments, "wrong")}
    # Bonett and Price: (1 - 11) / 52, with a variance of (12 / 52 - (10 / 52)²) / 52.
    agreement = found["agreement"]
    assert (agreement.stored, agreement.fresh) == (1, 0.8)
    assert (agreement.low, agreement.high) == pytest.approx((-0.31196, -0.07266), abs=1e-5)
    assert agreement.p_adjusted == pytest.approx(5 * 0.001631, abs=2e-5)
    assert [name for name in found if found[name].has_moved] == ["changed_verdicts", "agreement"]


def test_an_unchanged_judge_passes_and_each_run_asks_afresh(cli, provider, study):
    before = on_disk(study.parent / "cassette")
    for run in (1, 2):
        said = cli("drift", study, "-n", 10, "--yes")
        assert "No drift found, in 10 comparisons" in said.stdout
        assert "40 calls to make" in said.stderr
        assert len(provider.requests) == 40 * run
    assert on_disk(study.parent / "cassette") == before
    assert len(list((study.parent / "cassette-drift").iterdir())) == 2
    cli("cassette", "verify", study.parent)


@pytest.mark.parametrize(
    ("respond", "moved"),
    [
        (lambda request: saying("A"), {"agreement": -0.5, "position_lead": 1}),
        (lambda request: saying("tie"), {"agreement": -1, "tie_rate": 1}),
        (lambda request: "No verdict.", {"invalid_rate": 1}),
        (
            lambda it: saying("AB"[it.prompt.index("-x-mark") < it.prompt.index("-y-mark")]),
            {"agreement": -0.5, "win_rate": 0.5},
        ),
    ],
)
def test_it_names_what_moved(cli, provider, study, respond, moved):
    provider.respond = respond
    report = json.loads(cli("drift", study, "--yes", "--json", exit_code=1).stdout)
    found = {row["metric"]: row["value"] for row in report["changes"] if row["has_moved"]}
    assert found.pop("changed_verdicts") >= 0.5
    assert (report["n"], found) == (40, moved)


def test_a_new_model_name_is_drift(cli, provider, study):
    def respond(request):
        whole = provider.whole(request, right(request))
        whole.body = whole.body.replace(b"test-model", b"newer-model")
        return whole

    provider.respond = respond
    assert "now names newer-model" in cli("drift", study, "-n", 2, "-y", exit_code=1).stdout


def test_it_asks_before_it_pays_holds_a_cap_and_resumes(cli, provider, study, no_waiting):
    assert "Pass --yes" in cli("drift", study, exit_code=2).stderr
    assert "judgetape drift" in cli("drift", study, "--max-cost", 0, exit_code=3).stderr
    assert not provider.requests
    provider.respond = lambda it: right(it) if len(provider.requests) <= 9 else error(401)
    cli("drift", study, "-n", 10, "-y", "--concurrency", 1, exit_code=2)
    provider.respond, provider.requests = right, []
    cli("drift", study, "-n", 10, "-y")
    assert len(provider.requests) == 40 - 9


def test_a_run_that_was_left_long_ago_starts_again(cli, provider, study, no_waiting):
    provider.respond = lambda it: right(it) if len(provider.requests) <= 9 else error(401)
    cli("drift", study, "-n", 10, "-y", "--concurrency", 1, exit_code=2)
    os.utime(study.parent / "cassette-drift" / "unfinished", (0, 0))
    provider.respond, provider.requests = right, []
    cli("drift", study, "-n", 10, "-y")
    assert len(provider.requests) == 40


def test_a_simulated_judge_draws_anew_and_only_what_is_recorded_is_asked(tmp_path):
    keys = {"protocols": ["evidence-lock"], "variants": {"again": {"of": "evidence-lock"}}}
    study = Study.load(write_study(tmp_path, SIMULATED, 80, **keys))
    with pytest.raises(CassetteMiss, match="record"):
        study.drift()
    study.pilot(60).record(progress=False)
    report = study.drift(progress=False)
    assert (report.n, report.has_drifted) == (60, False)
    assert {change.protocol for change in report.changes} == {"evidence-lock"}
    assert 0 < report.changes[0].stored != report.changes[0].fresh
    assert "SIMULATED" in str(report)
    with pytest.raises(InputError, match="1 or more"):
        study.drift(n=0)


def test_a_function_whose_model_has_changed(tmp_path):
    calls = count()
    judge = FunctionJudge(lambda *_, **__: saying("A" if next(calls) < 60 else "B"), version="1")
    study = Study(data=pairs(30), judges={"mine": judge}, cassette=tmp_path / "c", **STANDARD)
    study.record(progress=False)
    assert "Position lead moved from 100.0 to -100.0" in str(study.drift(progress=False))


def test_a_study_that_stopped_early_is_sampled_where_it_is_recorded(tmp_path):
    claims = {"good": {"above": 0.5}}
    path = write_study(
        tmp_path, {"provider": "simulated"}, 300, claims=claims, stop_early=True, **STANDARD
    )
    study = Study.load(path)
    recorded = len(study.record(progress=False).rows) // 2
    assert study.drift(progress=False).n == recorded < 100


def test_a_protocol_in_python_with_a_second_judge(tmp_path):
    stage = {"name": "ask", "prompt": "{{ first }} {{ second }}", "verdict": {"pattern": "(A|B)"}}
    says = ["A"]

    def borrowed(case):
        return case.ask(stage, judge="helper")

    helper = FunctionJudge(lambda *_, **__: says[0], version="1")
    judges = {"mine": {"provider": "simulated"}, "helper": helper}
    study = Study(data=pairs(30), judges=judges, cassette=tmp_path / "c", protocols=[borrowed])
    study.record(progress=False)
    assert not study.drift(progress=False).has_drifted
    says[0] = "B"
    assert study.drift(progress=False).has_drifted
