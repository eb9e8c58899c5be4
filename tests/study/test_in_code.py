"""A study that is built in code, and users' protocols from end to end."""

import random
import re
from pathlib import Path

import pandas as pd
import pytest

from judgetape import CassetteMiss, CheckFailed, FunctionJudge, InputError, Reply, Study
from tests.support.provider import API_NAMES
from tests.support.studies import SIMULATED, pairs, write_study

LOCK = {
    "name": "lock",
    "stages": [
        {
            "name": "notes",
            "sees": ["first", "second", "reference"],
            "system": "Right: {{ reference }}",
            "prompt": "A: {{ first }} B: {{ second }}",
            "quote": False,
            "max_tokens": 30,
            "keep_truncated": True,
        },
        {
            "name": "decide",
            "sees": ["notes"],
            "prompt": "Decide: {{ notes }}",
            "quote": False,
            "verdict": {"pattern": r"<(\d)>", "labels": {"1": "A", "2": "B"}},
        },
    ],
}
# An input that has a stage's name or a source's must not stand in for it.
ROWS = pairs(6, inputs={"reference": "REF", "notes": "STRAY", "first": "STRAY"})


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def study_of(**keys):
    return Study(
        **{"data": pairs(4), "judges": {"judge": SIMULATED}, "protocols": "standard"} | keys
    )


def test_every_form_of_data_replays_a_study_files_recording(tmp_path):
    rows = pairs(4, dataset="d")
    expected = Study.load(write_study(tmp_path, SIMULATED, rows, protocols="standard")).record()
    frame = pd.DataFrame(rows)
    for data in (rows, iter(rows), frame, (frame[:1], frame[1:]), Path("pairs.jsonl")):
        results = study_of(data=data, cassette=Path("cassette"), protocols=("standard",)).replay()
        assert results.to_json() == expected.to_json()


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"protocol": "standard"}, "Did you mean 'protocols'"),
        ({"data": []}, "has no comparisons"),
        ({"data": None}, "Give a DataFrame"),
        ({"data": pairs(1) * 2}, "the id 'q0' is already used"),
        ({"data": [pairs(1), pairs(1)]}, r"data\[1\]: the id 'q0'"),
        ({"protocols": [3]}, "each must be a built-in name"),
        ({"protocols": [LOCK]}, "the input 'reference'"),
        ({"protocols": [{"name": "x", "stages": [{}]}]}, r"table 1: stages\[1\].name is missing"),
        ({"panels": {"jury": {"judges": ["judge", "jugde"]}}}, "Did you mean 'judge'"),
        ({"panels": {"judge": {"judges": ["judge", "judge"]}}}, "panels"),
        ({"reference_judge": "jugde"}, "reference_judge: There is no judge"),
        ({"by": "topic"}, "by: .*topic"),
    ],
)
def test_it_has_the_checks_of_a_file(keys, message):
    with pytest.raises(InputError, match=message):
        study_of(**keys)


def test_its_messages_advise_python():
    study = study_of()
    with pytest.raises(CassetteMiss) as missed:
        study.shard(1, 1).replay()
    study.record()
    with pytest.raises((InputError, CheckFailed)) as unchecked:
        study.check()
    assert "study.shard(1, 1).record()" in str(missed.value)
    assert "study.check(update=True)" in str(unchecked.value)
    assert "judgetape " not in f"{missed.value} {unchecked.value}"


def test_the_calls_say_what_was_asked_and_answered():
    def ask(messages, schema):
        if len(messages) == 2:
            return Reply("truncated", "<think>Hm.</think> Both are")
        return "The second. <2>"

    study = study_of(data=ROWS[:1], judges={"mine": FunctionJudge(ask, "1")}, protocols=LOCK)
    assert study.calls().empty
    results = study.record()
    notes, decision = study.calls().query("order == 'BA'").itertuples()
    assert (notes.system, notes.prompt) == ("Right: REF", "A: ANSWER-0-y-mark B: ANSWER-0-x-mark")
    assert (notes.reply, notes.record) == ("<think>Hm.</think> Both are", "Both are")
    assert (decision.prompt, decision.explanation) == ("Decide: Both are", "The second. <2>")
    assert (decision.shown_verdict, decision.canonical_verdict) == ("B", "A")
    assert list(results.judgments.verdict_label) == [decision.verdict_label] * 2 == ["2", "2"]


def test_a_panel_follows_its_majority_and_makes_no_call():
    judges = {
        name: FunctionJudge(lambda *_, said=said: f"[[{said}]]", name)
        for name, said in (("a", "A"), ("b", "B"), ("c", "B"))
    }
    panels = {"three": {"judges": ["a", "b", "c"]}, "two": {"judges": ["a", "b"]}}
    study = study_of(judges=judges, panels=panels, protocols="free-text")
    verdicts = study.record().judgments.groupby("judge").shown_verdict.agg(set)
    assert (verdicts["three"], verdicts["two"]) == ({"B"}, {"tie"})
    assert len(study.calls()) == 3 * 4 * 2


@pytest.mark.parametrize("api", API_NAMES)
def test_free_text_in_a_capped_batch_equals_live(cli, provider, tmp_path, no_waiting, api):
    def respond(request):
        assert request.schema is None
        rng = random.Random(request.prompt)
        if request.prompt.startswith("A:"):
            return Reply("truncated", f"Notes {rng.random()}", "test-model", 100, 30)
        level = rng.choice(["A>>B", "A=B", "B>A"])
        return f"<{rng.randint(1, 2)}> [[{level}]] [[{rng.randint(1, 9)}]]"

    provider.respond = respond
    judge = provider.judge(api, max_tokens=500, price={"input": 3, "output": 15})
    keys = {"data": ROWS, "judges": {"judge": judge}, "protocols": [LOCK, "five-level", "rating"]}
    live = Study(**keys, cassette="live").record().judgments
    assert not provider.batches
    batched = Study(**keys, cassette="batched").record(batch=True, max_cost=1).judgments
    assert provider.batches
    assert len(provider.requests) == 2 * 6 * 2 * (2 + 1 + 2)
    assert set(live.outcome) == {"ok"}
    assert set(live.shown_verdict) == {"A", "B", "tie"}
    pd.testing.assert_frame_equal(
        *(it.drop(columns="cost", errors="ignore") for it in (live, batched))
    )
    capped = [str(it.body) for it in provider.requests if it.prompt.startswith("A:")]
    assert all("Right: REF" in body and "tokens': 30" in body for body in capped)


def test_a_printed_plan_is_a_table_whose_advice_is_python(tmp_path):
    judges = {"gpt": {"provider": "openai", "model": "no-such-model"}}
    rows = [{"id": 1, "context": "2 + 2?", "answer_a": "4", "answer_b": "5"}]
    study = Study(data=rows, judges=judges, protocols=["standard"], cassette=tmp_path / "cassette")
    printed = " ".join(str(study.plan()).split())
    assert "gpt standard 0 0 2 " in printed
    assert "`study.pilot(10).record()`" in printed
    assert not re.search(r"--[a-z]", printed)
