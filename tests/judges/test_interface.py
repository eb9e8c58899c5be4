"""A judge that is made of public names alone gets all that a built-in one does."""

import json
from dataclasses import replace

import pytest

from judgetape import (
    Answer,
    CassetteMiss,
    Connection,
    Judge,
    Price,
    RecordingIncomplete,
    Reply,
    Study,
    write_report,
)
from judgetape.recording.plan import plan_of
from judgetape.recording.record import RecordOptions, record
from judgetape.study.definition import StudyDefinition
from judgetape.study.replay import replay
from tests.support.studies import SIMULATED, identity, recorded, write_study


class AlwaysFirst(Judge, Connection):
    model = "always-first"
    token_limit = 1000

    def __init__(self, version=1):
        self.version = version
        self.prompts = []

    def request(self, call, comparison):
        return {"prompt": call.prompt, "version": self.version}

    def connect(self, place):
        return self

    def answer(self, asked):
        self.prompts.append(asked.call.prompt)
        return Answer({"said": "A"})

    def read(self, body):
        return Reply("ok", json.dumps({"verdict": body["said"]}), self.model, 10, 1000)

    def price(self):
        return Price.per_million(input=0, output=10)


@pytest.fixture
def study_of(tmp_path, monkeypatch):
    write_study(tmp_path, SIMULATED, 3)
    monkeypatch.chdir(tmp_path)
    return lambda judge: Study(data="pairs.jsonl", judges={"mine": judge}, protocols="standard")


def test_it_is_planned_recorded_replayed_and_reported(study_of, cli, tmp_path):
    judge = AlwaysFirst()
    plan = study_of(judge).plan()
    assert (plan.paid_calls, plan.cost.high) == (6, pytest.approx(0.06))
    study_of(judge).record()
    assert len(judge.prompts) == 6

    idle = AlwaysFirst()
    results = study_of(idle).record()
    assert idle.prompts == []
    assert results.estimate("mine", "standard", "agreement").value == 0.5
    assert results.estimate("mine", "standard", "inconsistency").value == 1
    assert not results.simulated
    assert "always-first" in write_report(study_of(idle), tmp_path / "report.html").html
    assert "Checked 6 calls" in cli("cassette", "verify", "cassette").stdout
    with pytest.raises(CassetteMiss, match="version"):
        study_of(AlwaysFirst(version=2)).replay()


def test_it_is_held_to_the_cap_and_gets_no_batch_discount(study_of):
    judge = AlwaysFirst()
    assert study_of(judge).plan(batch=True).cost.high == pytest.approx(0.06)
    with pytest.raises(RecordingIncomplete, match="cap"):
        study_of(judge).record(max_cost=0.045, batch=True)
    assert len(judge.prompts) == 4


def test_without_a_price_its_cost_is_unknown(study_of):
    judge = AlwaysFirst()
    judge.price = lambda: None
    assert study_of(judge).plan().cost is None


@pytest.mark.parametrize("batch", [False, True])
@pytest.mark.parametrize(("writer", "reader"), [("sim", "hosted"), ("hosted", "sim")])
def test_each_call_goes_to_the_judge_that_it_names(
    provider, tmp_path, no_waiting, writer, reader, batch
):
    judges = {"sim": SIMULATED, "hosted": provider.judge()}
    path = write_study(tmp_path, judges, 3, protocols=["evidence-lock"])
    study = StudyDefinition.load(path)
    (lock,) = study.protocols
    shared = replace(lock, stages=(lock.stages[0], replace(lock.stages[1], judge=reader)))
    study = replace(study, judges=[writer], protocols=[shared])
    assert {row.judge: row.calls for row in plan_of(study).rows} == {writer: 6, reader: 6}
    record(study, RecordOptions(batch=batch))
    lines = recorded(path)
    assert len(provider.requests) == 6
    assert len(set(map(identity, lines))) == len(lines) == 12
    hosted_stage = lock.stages[reader == "hosted"].name
    assert {line["stage"] for line in lines if "url" in line["request"]} == {hosted_stage}
    assert {(row.judge, row.calls) for row in replay(study).rows} == {(writer, 2)}


def test_a_study_shows_only_what_is_meant_for_users(study_of):
    shown = {name for name in dir(study_of(AlwaysFirst())) if not name.startswith("_")}
    assert shown == {
        "load",
        "path",
        "pilot",
        "shard",
        "plan",
        "record",
        "drift",
        "replay",
        "check",
        "calls",
        "diagnose",
    }
