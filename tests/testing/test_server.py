"""The mock judge server, through the real SDKs."""

import html
import json
from pathlib import Path
from typing import Literal

import anthropic
import openai
import pytest
from markupsafe import escape
from pydantic import BaseModel, Field

from judgetape import InputError, Study
from judgetape.core.comparison import Comparison
from judgetape.core.judgment import RATIONALE_LABELS
from judgetape.core.verdict import Choice
from judgetape.data.reader import read_comparisons
from judgetape.protocols.protocol import BUILT_IN_PROTOCOLS
from judgetape.testing.server import serving
from judgetape.testing.server.recognise import Recogniser
from tests.support.provider import API_NAMES
from tests.support.replication import replicate
from tests.support.studies import write_study

FIXTURES = Path(__file__).parents[2] / "fixtures/comparisons.jsonl"
ORACLE = {"provider": "simulated"}
PAIR = "CONTEXT-0-mark\nOne: ANSWER-0-y-mark\nTwo: ANSWER-0-x-mark"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    judges = {"oracle": ORACLE, "first": {**ORACLE, "position_bias": 1000}}
    with serving(write_study(tmp_path_factory.mktemp("served"), judges)) as running:
        yield running


def judge_at(server, api):
    if api == "messages":
        return {"provider": "anthropic", "model": "any", "base_url": server.anthropic_url}
    return {"provider": "openai", "api": api, "model": "any", "base_url": server.openai_url}


def test_an_oracle_is_right_on_every_fixture_under_every_protocol(tmp_path):
    with serving(write_study(tmp_path, ORACLE, data=[str(FIXTURES)])) as server:
        settings = {"data": [str(FIXTURES)], "protocols": list(BUILT_IN_PROTOCOLS)}
        path = write_study(tmp_path, judge_at(server, "chat"), **settings)
        results = Study.load(path).record()
    assert [results.estimate("judge", name).value for name in BUILT_IN_PROTOCOLS] == [1] * 7
    assert all(row.simulated for row in results.estimate_rows)


def test_the_whole_replication_runs_against_it(tmp_path):
    results = replicate(tmp_path, size=2)
    labelled = [row for row in results["estimates"] if row["metric"] in RATIONALE_LABELS]
    assert {row["n"] for row in labelled if row["dataset"] == "all"} == {6}
    assert all(row["simulated"] for row in results["estimates"])


@pytest.mark.parametrize("api", API_NAMES)
def test_faults_are_injected_and_survived(tmp_path, api):
    faults = {"rate_limits": 0.1, "truncations": 0.1, "refusals": 0.1, "latency": 0.001}
    with serving(write_study(tmp_path, ORACLE, 12), **faults) as server:
        path = write_study(tmp_path, judge_at(server, api), 12, protocols=["standard"], attempts=1)
        results = Study.load(path).record(concurrency=1)
    assert set(results.judgments.outcome) == {"ok", "truncated", "refused"}
    assert results.estimate("judge", "standard", "valid_agreement").value == 1


def test_the_sdks_own_stream_helpers_read_it(server):
    messages = [{"role": "user", "content": [{"type": "text", "text": PAIR}]}]
    claude = anthropic.Anthropic(api_key="fake", base_url=server.anthropic_url)
    gpt = openai.OpenAI(api_key="fake", base_url=server.openai_url)
    with claude.messages.stream(model="oracle", max_tokens=99, messages=messages) as stream:
        assert stream.get_final_text().endswith("[[B]]")
    with gpt.responses.stream(model="first", input=PAIR) as stream:
        assert stream.get_final_response().output_text.endswith("[[A]]")
    with gpt.chat.completions.stream(model="oracle", messages=messages) as stream:
        completion = stream.get_final_completion()
    assert completion.choices[0].message.content.endswith("[[B]]")
    assert completion.model == "judgetape-simulated/oracle"
    assert [model.id for model in gpt.models.list()] == ["oracle", "first"]


def test_it_replies_in_the_callers_schema(server):
    class Point(BaseModel):
        text: str
        weight: float | None

    class Ruling(BaseModel):
        points: list[Point]
        reasoning: str
        confidence: Literal["low", "high"]
        winner: Literal["response_1", "response_2", "draw"]

    gpt = openai.OpenAI(api_key="fake", base_url=server.openai_url)
    ruling = gpt.responses.parse(model="oracle", input=PAIR, text_format=Ruling).output_parsed
    assert ruling.winner == "response_2"


def test_a_verdict_format_can_be_configured(tmp_path):
    options = {"verdict_format": "Output ({verdict})", "verdicts": ("a", "b", "=")}
    with serving(write_study(tmp_path, ORACLE), **options) as server:
        gpt = openai.OpenAI(api_key="fake", base_url=server.openai_url)
        assert gpt.responses.create(model="m", input=PAIR).output_text == "Output (b)"


def test_a_prompt_without_the_answers_is_an_error_not_a_verdict(server):
    gpt = openai.OpenAI(api_key="fake", base_url=server.openai_url)
    with pytest.raises(openai.BadRequestError, match="neither of the answers"):
        gpt.responses.create(model="oracle", input="Which is better?")
    with pytest.raises(openai.BadRequestError, match="neither of the answers"):
        gpt.responses.create(model="oracle", input="CONTEXT-0-mark\nWhich is better?")


def test_every_verdict_property_is_filled_and_scores_are_in_range(server):
    class Ruling(BaseModel):
        score: int = Field(ge=1, le=10)
        decision_confidence: Literal["low", "high"]
        style: Literal["A", "B", "tie"]
        overall: Literal["A", "B", "tie"]
        final_verdict: str

    claude = anthropic.Anthropic(api_key="fake", base_url=server.anthropic_url)
    options = {"max_tokens": 99, "messages": [{"role": "user", "content": PAIR}]}
    ruling = claude.messages.parse(model="oracle", output_format=Ruling, **options).parsed_output
    assert (ruling.style, ruling.overall, ruling.final_verdict) == ("B", "B", "B")


def test_a_lock_in_plain_text_works(server):
    gpt = openai.OpenAI(api_key="fake", base_url=server.openai_url)
    record = gpt.responses.create(model="oracle", input=f"{PAIR}\nList the evidence.").output_text
    locked = f"Decide from this: {record.removesuffix('[[B]]')}"
    assert gpt.responses.create(model="oracle", input=locked).output_text.endswith("[[B]]")


@pytest.mark.parametrize(
    "paste",
    [
        "Task: {}\n\n[A]\n{}\n\n[B]\n{}\nSay A, B or tie.".format,
        "<task>{}</task><a>{}</a><b>{}</b>".format,
        lambda *texts: "<t>{}</t><a>{}</a><b>{}</b>".format(*map(escape, texts)),
        lambda *texts: "\n".join(html.escape(text, quote=False) for text in texts),
        lambda *texts: json.dumps(dict(zip(("task", "a", "b"), texts, strict=True))),
        lambda *texts: json.dumps(json.dumps(dict(zip("tab", texts, strict=True)))),
        lambda *texts: json.dumps(
            {"in": "\n".join(json.dumps(it, ensure_ascii=False) for it in texts)}
        ),
        lambda *texts: str(dict(zip("tab", texts, strict=True))),
    ],
)
def test_answers_are_recognised_in_anyones_prompt(paste):
    comparisons = read_comparisons(FIXTURES)
    comparisons.append(Comparison("short", "Is 2 + 2 4 or 44?", "4", "44", Choice.A, "d"))
    comparisons.append(Comparison("within", "Say it.", "Yes, " * 20, "Yes, " * 21, Choice.A, "d"))
    recogniser = Recogniser(comparisons)
    for each in comparisons:
        task = each.context if isinstance(each.context, str) else each.context[-1].content
        for answers in ([each.answer_a, each.answer_b], [each.answer_b, each.answer_a]):
            found = recogniser.find(paste(task, *answers))
            assert (found.comparison, found.answers) == (each, answers)


X, Y, Z = (f"This is the passage that we call {name}." for name in "xyz")
ALIKE = Recogniser(
    [
        Comparison("1", "The first question?", X, Y, Choice.A, "d"),
        Comparison("2", "The second question?", X, Y, Choice.B, "d"),
        Comparison("3", "The first question?", X, Z, Choice.A, "d"),
        Comparison("4", "Solve the riddle 1", "1", "2", Choice.A, "d"),
        Comparison("5", "Solve the riddle 12", "Yes", "No", Choice.A, "d"),
    ]
)


@pytest.mark.parametrize(
    ("lines", "name", "answers"),
    [
        (["The second question?", Y, X], "2", [Y, X]),
        (["Solve the riddle 12 now.", "A: No", "B: Yes", "Say:", "1", "2"], "5", ["No", "Yes"]),
        (["Solve the riddle 1", "2", "1", 'Say "1" or "2".'], "4", ["2", "1"]),
        (["Solve the riddle 1", "1", "2", 'Then say: "1", "2", or "tie".'], "4", ["1", "2"]),
        (["Example:", "The first question?", X, Y, "Solve the riddle 12", "N", "Y"], "5", []),
    ],
)
def test_comparisons_that_are_alike_are_told_apart(lines, name, answers):
    found = ALIKE.find("\n".join(lines))
    assert (found.comparison.id, found.answers) == (name, answers)


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        ([X, Y], "fits comparisons 1 and 2"),
        (["The first question?", X], "fits comparisons 1 and 3"),
        (["Example:", X, "The second question?", Y, X], "order"),
        (["Say:", "1", "2", "Solve the riddle 1", "A: 2", "B: 1"], "order"),
    ],
)
def test_a_prompt_with_two_readings_is_refused(lines, cause):
    with pytest.raises(InputError, match=cause):
        ALIKE.find("\n".join(lines))


def test_tiny_answers_without_their_context_are_not_recognised():
    assert ALIKE.find("Read the record, and say:\n1\n2") is None


def test_a_study_with_no_simulated_judge_cannot_be_served(cli, provider, tmp_path):
    study = write_study(tmp_path, provider.judge())
    assert "has no judge to serve" in cli("serve", study, exit_code=2).stderr
