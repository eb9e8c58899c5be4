"""Functions as judges, in code and from a study file."""

import inspect
import os
import sys
import threading
import time
from fractions import Fraction

import numpy as np
import pytest

from judgetape import (
    CassetteMiss,
    FunctionJudge,
    InputError,
    RecordingIncomplete,
    Reply,
    Scorer,
    Study,
)
from tests.support.studies import SIMULATED, pairs, start, write_study

ROWS = [
    {"id": 1, "context": "q1", "answer_a": "long answer", "answer_b": "short", "gold": "A"},
    {"id": 2, "context": "q2", "answer_a": "long answer", "answer_b": "short", "gold": "B"},
    {"id": 3, "context": "q3", "answer_a": "tiny", "answer_b": "much longer", "gold": "B"},
    {"id": 4, "context": "q4", "answer_a": "same", "answer_b": "size", "gold": "A"},
]


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())


def study_of(judge, protocols="free-text", data=ROWS, name="mine"):
    return Study(data=data, judges={name: judge}, protocols=protocols)


def length(context, answer):
    return len(answer)


def first(messages, schema):
    return {"verdict": "A"} if schema else "[[A]]"


def test_a_scorer_stands_under_score_beside_judges_that_take_prompts():
    judges = {"long": Scorer(length, version="1"), "first": FunctionJudge(first, version="1")}
    study = Study(data=ROWS, judges=judges, protocols=["standard", "free-text"])
    assert study.plan().cost is None
    results = study.record()
    assert {(row.judge, row.protocol) for row in results.rows} == {
        *[("long", "score"), ("first", "standard"), ("first", "free-text")]
    }
    assert results.estimate("long", "score").value == 0.5
    assert results.estimate("long", "score", "tie_rate").value == 0.25
    assert results.estimate("first", "free-text", "inconsistency").value == 1
    assert {(row.input_tokens, row.cost) for row in results.rows} == {(None, None)}
    assert not results.simulated


def test_a_function_is_given_the_messages_and_a_schema_that_it_cannot_spoil():
    seen = []

    def ask(messages, schema):
        seen.append(([each["role"] for each in messages], schema and schema.pop("type")))
        return first(messages, schema)

    study_of(FunctionJudge(ask, "1"), ["standard", "free-text"]).record()
    assert sorted(seen, key=str) == [(["system", "user"], None)] * 8 + [(["user"], "object")] * 8


def test_a_new_version_is_a_miss_and_the_same_one_is_never_called():
    study_of(Scorer(length, "1")).record()
    results = study_of(Scorer(lambda *_: 1 / 0, "1")).record(reuse=True)
    assert results.estimate("mine", "score").value == 0.5
    with pytest.raises(CassetteMiss, match=r"(?s)version.*study\.pilot\(2\)\.record\(\)"):
        study_of(Scorer(length, "2")).pilot(2).replay()


@pytest.mark.parametrize("holder", [int, Fraction], ids=["a number", "an object"])
def test_another_function_does_not_inherit_a_removed_judges_scores(holder):
    def scorer(sign):
        return Scorer(lambda context, answer: sign * len(answer), "1")

    study_of(scorer(holder(1)), name="long").record()
    results = study_of(scorer(holder(-1)), name="short").record(reuse=False)
    assert results.rows[0].shown_verdict.value == "B"


def test_a_renamed_function_keeps_its_calls():
    def score(context, answer):
        asked.append(answer)
        return len(answer)

    asked, sides = [], ("answer_a", "answer_b")
    for name in ("old", "new"):
        study_of(Scorer(score, "1"), name=name).record(reuse=True)
    assert len(asked) == len({(row["context"], row[it]) for row in ROWS for it in sides})


@pytest.mark.parametrize("error", [ZeroDivisionError("oops"), SystemExit("oops")])
def test_a_raise_is_a_failed_call_with_one_traceback(capsys, error):
    def score(context, answer):
        if context in broken:
            raise error
        asked.append(context)
        return len(answer)

    broken, asked = {"q1", "q3"}, []
    study = study_of(Scorer(score, "1"))
    with pytest.raises(RecordingIncomplete, match="oops") as raised:
        study.record()
    shown = capsys.readouterr().err + str(raised.value)
    assert shown.count("Traceback") == shown.count("raise error") == 1
    assert "judgetape record" not in shown
    assert set(study.calls().comparison_id) == {"2", "4"}
    broken, asked = set(), []
    assert study.record().estimate("mine", "score").value == 0.5
    assert set(asked) == {"q1", "q3"}


def test_a_key_in_an_error_is_not_shown(capsys, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "a-made-up-key")
    with pytest.raises(RecordingIncomplete, match="KeyError") as raised:
        study_of(Scorer(lambda *_: {}[os.environ["OPENAI_API_KEY"]], "1")).record()
    assert "a-made-up-key" not in capsys.readouterr().err + str(raised.value)


def test_a_function_that_always_raises_stops_the_run_early():
    asked = []
    judge = FunctionJudge(lambda *_: asked.append(1) or {}["text"], "1")
    with pytest.raises(RecordingIncomplete, match="KeyError"):
        study_of(judge, data=pairs(300)).record()
    assert len(asked) < 60


@pytest.mark.parametrize("result", [None, "7", float("nan"), float("inf"), [1, 2], np.ones(2)])
def test_a_score_must_be_one_finite_number(result):
    study = study_of(Scorer(lambda *_: result, "1"))
    with pytest.raises(RecordingIncomplete, match="Return one finite number"):
        study.record()
    assert study.calls().empty


@pytest.mark.parametrize("result", [None, 7, b"[[A]]", Reply("fine", "[[A]]"), {"a": object()}])
def test_a_reply_must_be_text(result):
    with pytest.raises(RecordingIncomplete, match="Return the reply's text"):
        study_of(FunctionJudge(lambda *_: result, "1")).record()


def test_an_async_scorer_with_an_array_and_a_tiny_lead():
    async def score(context, answer):
        return np.array([[len(answer) * 1e-300]])

    assert study_of(Scorer(score, "1")).record().estimate("mine", "score").value == 0.5


def test_a_scorer_is_called_by_one_thread_at_a_time():
    busy = threading.Lock()

    def score(context, answer):
        assert busy.acquire(blocking=False)
        time.sleep(0.002)
        busy.release()
        return 1

    assert study_of(Scorer(score, "1")).record().estimate("mine", "score", "tie_rate").value == 1


def test_with_a_price_a_function_is_held_to_the_cap():
    def ask(messages, schema):
        return Reply("ok", "[[A]]", input_tokens=200, output_tokens=1000)

    with pytest.raises(InputError, match="unknown"):
        study_of(FunctionJudge(ask, "1")).record(max_cost=1)
    study = study_of(FunctionJudge(ask, "1", price={"input": 0, "output": 10}, max_tokens=1000))
    with pytest.raises(RecordingIncomplete, match="cap"):
        study.record(max_cost=0.035)
    assert list(study.calls().output_tokens) == [1000] * 3


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: Scorer("length", "1"), "takes a function"),
        (lambda: Scorer(length, ""), "version"),
        (lambda: FunctionJudge(lambda prompt: "", "1"), r"\(messages, schema\)"),
        (lambda: study_of(length), r"Scorer\(function"),
        (lambda: study_of(FunctionJudge(first, "1"), "score"), "Unknown protocol"),
    ],
)
def test_mistakes_in_code(build, message):
    with pytest.raises(InputError, match=message):
        build()


def python(**keys):
    return {"provider": "python", "version": "1", **keys}


def test_only_record_imports_a_study_files_function(tmp_path, cli):
    path = write_study(tmp_path / "own", python(scorer="rewards:length"), ROWS)
    (path.parent / "rewards.py").write_text(inspect.getsource(length))
    cli("record", path, "--yes")
    (path.parent / "rewards.py").write_text("raise SystemExit('imported')")
    out, err = start("replay", path).communicate()
    assert "50.0" in out, err
    in_code = Study(
        data=path.parent / "pairs.jsonl",
        judges={"judge": Scorer(length, "1")},
        cassette="own/cassette",
    )
    assert in_code.replay().estimate("judge", "score").value == 0.5


def test_two_studies_may_each_have_a_module_of_one_name(tmp_path):
    for sign, agreement in (("+", 0.5), ("-", 0.25)):
        path = write_study(tmp_path / sign, python(scorer="random:score"), ROWS)
        (path.parent / "random.py").write_text(f"score = lambda _, answer: {sign}len(answer)")
        assert Study.load(path).record().estimate("judge", "score").value == agreement


@pytest.mark.parametrize(
    ("table", "source", "message"),
    [
        (python(function="absent:ask"), "", "judges.mine.function: absent cannot be imported"),
        (python(function="absent:ask"), "", "Put absent.py in"),
        (python(scorer="own:ask"), "import absent", "Install what it needs"),
        (python(scorer="own:ask"), "def (", "SyntaxError"),
        (python(scorer="own:aks"), "def ask(a, b): pass", "Did you mean 'ask'?"),
        (python(scorer="own:ask"), "ask = 3", "cannot be called"),
        (python(scorer="own:ask"), "def ask(a): pass", "ask(context, answer)"),
        (python(scorer="own.py:ask"), "", '"module:name"'),
        (python(scorer="own.ask"), "", '"module:name"'),
        (python(), "", "give either function"),
        ({"provider": "python", "scorer": "own:ask"}, "", "version is missing"),
    ],
)
def test_a_function_that_cannot_be_used_stops_the_run_before_any_call(
    tmp_path, cli, provider, table, source, message
):
    path = write_study(tmp_path, {"sim": SIMULATED, "paid": provider.judge(), "mine": table})
    (tmp_path / "own.py").write_text(source)
    output = " ".join(cli("record", path, "--yes", exit_code=2).output.split())
    assert "study.toml" in output
    assert message in output
    assert provider.requests == []
