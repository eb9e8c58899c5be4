"""Whole studies through the real SDKs."""

import json
import subprocess
import sys

import pytest

from judgetape import RecordingIncomplete, Study
from judgetape.judges.wire.api import Reply
from tests.support.provider import API_NAMES, by_prompt
from tests.support.studies import MINE, SIMULATED, on_disk, pairs, recorded, write_study

KEY = "sk-test-key-that-must-not-be-stored"


@pytest.mark.parametrize("api", API_NAMES)
def test_record_then_replay_with_the_server_gone(cli, provider, tmp_path, monkeypatch, api):
    monkeypatch.setenv("MY_KEY", KEY)
    study = write_study(tmp_path, provider.judge(api, api_key_env="MY_KEY"), 3)
    live = cli("record", study, "--yes", "--json").stdout

    assert len(provider.requests) == 3 * 14
    assert {request.headers["authorization"] for request in provider.requests} == {f"Bearer {KEY}"}
    bodies = [json.dumps(request.body) for request in provider.requests]
    deciding = [body for body in bodies if '"verdict"' in body]
    locked = [body for body in deciding if "A record of criteria" in body]
    assert (len(deciding), len(locked)) == (3 * 8, 3 * 4)
    assert not any("-mark" in body for body in locked)
    assert not any("RATIONALE" in body or "gold" in body for body in bodies)
    assert KEY.encode() not in on_disk(tmp_path)

    provider.close()
    monkeypatch.delenv("MY_KEY")
    assert cli("replay", study, "--json").stdout == live


def test_the_gold_label_changes_no_request(cli, provider, tmp_path):
    cli("record", write_study(tmp_path, provider.judge(), pairs(2, gold="A")), "--yes")
    cli("replay", write_study(tmp_path, provider.judge(), pairs(2, gold="B", rationale="other")))


@pytest.mark.parametrize(
    ("api", "settings", "sent"),
    [
        (
            "messages",
            {"thinking_budget": 4096},
            {"thinking": {"type": "enabled", "budget_tokens": 4096}, "max_tokens": 32_000},
        ),
        ("messages", {"effort": "high"}, {"thinking": {"type": "adaptive"}}),
        ("responses", {"effort": "high"}, {"reasoning": {"effort": "high"}, "store": False}),
        (
            "chat",
            {"effort": "low"},
            {"reasoning_effort": "low", "store": None, "max_tokens": None},
        ),
        ("chat", {"stream": False, "max_tokens": 99}, {"stream": None, "max_tokens": 99}),
    ],
)
def test_settings_reach_the_server(cli, provider, tmp_path, api, settings, sent):
    study = write_study(tmp_path, provider.judge(api, **settings), 1, protocols=["standard"])
    cli("record", study, "--yes")
    assert {name: provider.requests[0].body.get(name) for name in sent} == sent


def test_a_judge_that_prefers_one_answer_is_scored_by_hand(provider, tmp_path):
    def prefers_y(request):
        y_leads = request.prompt.find("-y-") < request.prompt.find("-x-")
        return json.dumps({"explanation": "", "verdict": "A" if y_leads else "B"})

    provider.respond = prefers_y
    path = write_study(tmp_path, provider.judge(), 3, protocols=["standard"])
    results = Study.load(path).record()
    assert list(results.judgments.shown_verdict) == ["B", "A"] * 3
    assert set(results.judgments.canonical_verdict) == {"B"}
    assert results.estimate("judge", "standard").value == pytest.approx(1 / 3)
    assert results.estimate("judge", "standard", "inconsistency").value == 0
    assert results.estimate("judge", "standard", "output_tokens").value == 50
    assert not results.simulated


@pytest.mark.parametrize("api", API_NAMES)
@pytest.mark.parametrize("outcome", ["truncated", "refused", "unreadable"])
def test_a_bad_record_is_asked_again_and_never_passed_on(provider, tmp_path, api, outcome):
    def respond(request):
        if outcome == "unreadable":
            return "no JSON here"
        return Reply(outcome, by_prompt(request), "m", 1, 1, refusal="No.")

    provider.respond = respond
    path = write_study(tmp_path, provider.judge(api), 1, protocols=["evidence-lock"])
    with pytest.raises(RecordingIncomplete, match="evidence-lock has no valid verdict"):
        Study.load(path).record()
    assert [line["stage"] for line in recorded(path)] == ["record"] * 6
    assert list(Study.load(path).calls().outcome) == [outcome] * 6


def test_replay_imports_no_sdk_and_opens_no_socket(cli, provider, tmp_path):
    study = write_study(tmp_path, {api: provider.judge(api) for api in API_NAMES}, 1)
    cli("record", study, "--yes")
    program = (
        "import sys; from judgetape import Study\n"
        "sys.addaudithook(lambda event, _: event.startswith('socket.') and sys.exit(event))\n"
        f"study = Study.load({str(study)!r})\n"
        "assert len(study.replay(audit=False).rows) == 24 and 'httpx2' not in sys.modules\n"
        # A full replay looks up list prices, and their library imports an HTTP client unasked.
        "assert len(study.replay().rows) == 24\n"
        "assert not {'anthropic', 'openai', 'pandas', 'scipy'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program], check=True, env={"PYTHONHASHSEED": "7"})


def test_a_users_protocol_runs_like_a_built_in_one(provider, tmp_path):
    (tmp_path / "mine.toml").write_text(MINE)
    judges = {"real": provider.judge(), "oracle": {"provider": "simulated"}}
    path = write_study(tmp_path, judges, 4, protocols=["standard", "mine.toml"])
    results = Study.load(path).record()
    assert results.contrast("real", "mine").n == 4
    assert results.estimate("oracle", "mine").value == 1
    assert not results.estimate("real", "mine").simulated


def test_mixed_served_models_are_reported(provider, tmp_path):
    provider.respond = lambda it: Reply(
        "ok", by_prompt(it), f"m-{len(provider.requests) % 2}", 1, 1
    )
    path = write_study(tmp_path, provider.judge(), 1, protocols=["standard"])
    results = Study.load(path).record(concurrency=1)
    assert "more than one model: m-0 (1), m-1 (1)" in " ".join(results.notes)
    provenance = recorded(path)[0]["provenance"]
    assert provenance["request_id"] == "req_test"
    assert provenance["time"].endswith("+00:00")


def test_the_labeller_is_told_the_names_but_not_the_judge_or_protocol(cli, provider, tmp_path):
    rows = pairs(1, metadata={"names": {"A": "Response 1", "B": "Response 2"}})
    rows.append(pairs(2, rationale="")[1])
    judges = {"secret-name": SIMULATED}
    path = write_study(tmp_path, judges, rows, labeller=provider.judge())
    assert Study.load(path).plan().paid_calls == 8
    results = Study.load(path).record()

    prompts = [request.prompt for request in provider.requests]
    assert len(prompts) == 8
    for prompt in prompts:
        x_leads = prompt.find("-x-") < prompt.find("-y-")
        assert f'"first_answer": "Response {1 if x_leads else 2}"' in prompt
        assert f'"people_preferred": "{"first" if x_leads else "second"}_answer"' in prompt
        assert "RATIONALE-0" in prompt
        assert not any(word in prompt for word in ("secret-name", "lock", "structured"))
    row = results.estimate("secret-name", "standard", "shortcut")
    assert (row.n, row.model_labelled, row.exploratory) == (1, True, True)
    assert "model-labelled" in cli("replay", path).stdout


def test_real_comparisons_under_a_simulated_judge(cli, shared, tmp_path):
    study = write_study(tmp_path, SIMULATED)
    source = shared / "data/llmbar/dataset.json"
    cli("sample", "llmbar", "--from", source, "-o", tmp_path / "pairs.jsonl", "--force")
    assert "800 judgments of 100 comparisons" in cli("record", study).stdout
    cli("check", study, "--update")
    assert "SIMULATED" in cli("check", study).stdout
