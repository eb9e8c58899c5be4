import json
import threading

import pytest

from judgetape import RecordingIncomplete, Study
from judgetape.judges.wire.api import Reply
from tests.support.provider import Http, by_prompt, delta, stream
from tests.support.studies import SIMULATED, pairs, recorded, write_study

STANDARD = {"protocols": ["standard"]}
# A reply of 1,000 tokens costs one cent.
PRICED = {"price": {"input": 0, "output": 10}, "max_tokens": 1000}


def plan(cli, study, *options):
    return json.loads(cli("plan", study, "--json", *options).stdout)


def test_paid_calls_need_consent(cli, provider, tmp_path):
    study = write_study(tmp_path, provider.judge())
    message = cli("record", study, exit_code=2).stderr
    assert "28 calls to make" in message
    assert "Pass --yes, or set a cap" in message
    assert provider.requests == provider.other_requests == []


@pytest.mark.parametrize(("typed", "exit_code", "calls"), [("y\n", 0, 28), ("\n", 3, 0)])
def test_a_terminal_is_asked(cli, provider, tmp_path, monkeypatch, typed, exit_code, calls):
    monkeypatch.setattr("click.testing._NamedTextIOWrapper.isatty", lambda self: True)
    cli("record", write_study(tmp_path, provider.judge()), input=typed, exit_code=exit_code)
    assert len(provider.requests) == calls


def test_an_unknown_price_is_never_zero(cli, provider, tmp_path):
    study = write_study(tmp_path, provider.judge())
    assert plan(cli, study)["cost"] is None
    assert "unknown" in cli("plan", study).stdout
    assert "price of test-model" in cli("record", study, "--max-cost", 5, exit_code=2).stderr


def test_a_cap_needs_a_longest_reply(cli, provider, tmp_path):
    study = write_study(tmp_path, provider.judge(price=PRICED["price"]))
    assert "Set max_tokens" in cli("record", study, "--max-cost", 5, exit_code=2).stderr


def test_the_list_price_is_used(cli, tmp_path):
    study = write_study(tmp_path, {"provider": "anthropic", "model": "claude-sonnet-4-6"})
    row = plan(cli, study)["rows"][0]
    for end in (0, 1):
        by_hand = (3 * row["input_tokens"][end] + 15 * row["output_tokens"][end]) / 1e6
        assert row["cost"][end] == pytest.approx(by_hand, rel=0.01)
    halved = [cost / 2 for cost in plan(cli, study)["cost"]]
    assert plan(cli, study, "--batch")["cost"] == pytest.approx(halved)


def test_a_pilot_is_reused_and_sharpens_the_plan(cli, provider, tmp_path):
    study = write_study(tmp_path, provider.judge(**PRICED), 10)
    assert not any(row["from_usage"] for row in plan(cli, study)["rows"])
    cli("record", study, "--yes", "--limit", 3)
    after = plan(cli, study)
    assert [row["recorded"] for row in after["rows"]] == [6, 6, 12, 18]
    assert [row["missing"] for row in after["rows"]] == [14, 14, 28, 42]
    truth = 98 * 50 * 10 / 1e6
    assert after["cost"] == pytest.approx([0.9 * truth, 1.1 * truth])
    cli("record", study, "--yes")
    assert len(provider.requests) == 140
    assert "Nothing to record" in cli("record", study).stderr


@pytest.mark.parametrize("tokens", [1000, 400])
def test_the_cap_holds_with_64_calls_in_flight(provider, tmp_path, tokens):
    all_in_flight = threading.Event()

    def respond(request):
        if provider.in_flight == 64:
            all_in_flight.set()
        all_in_flight.wait(20)
        return Reply("ok", by_prompt(request), "m", 100, tokens)

    provider.respond = respond
    study = Study.load(write_study(tmp_path, provider.judge(**PRICED), 200, **STANDARD))
    with pytest.raises(RecordingIncomplete, match=r"cap of \$0\.7"):
        study.record(max_cost=0.705, concurrency=64)
    assert provider.most_in_flight == 64
    assert 0.705 - 0.01 < len(provider.requests) * tokens * 10 / 1e6 <= 0.705
    assert len(recorded(study.path)) == len(provider.requests)


@pytest.mark.parametrize("cut", [Http(200, b"", {"content-type": "text/event-stream"}), Http(504)])
def test_a_call_that_is_cut_off_counts_against_the_cap(cli, provider, tmp_path, no_waiting, cut):
    provider.respond = lambda request: cut
    study = write_study(tmp_path, provider.judge(**PRICED), 20)
    cli("record", study, "--max-cost", 0.055, exit_code=3)
    assert len(provider.requests) == 5


@pytest.mark.parametrize("field", ["judge", "dataset"])
def test_a_rename_keeps_the_recordings(cli, provider, tmp_path, field):
    cli("record", write_study(tmp_path, {"judge": provider.judge(), "sim": SIMULATED}), "--yes")
    judges = {"new" if field == "judge" else "judge": provider.judge(), "sim": SIMULATED}
    study = write_study(
        tmp_path, judges, pairs(2, dataset="new" if field == "dataset" else "pairs")
    )
    old = "judge" if field == "judge" else "pairs"
    assert bool(plan(cli, study)["doubts"]) == bool(plan(cli, study)["calls"]) == (field == "judge")
    cli("cassette", "rename", study, f"--{field}", old, "new")
    cli("replay", study)


@pytest.mark.parametrize(
    "usage",
    [
        None,
        {"prompt_tokens": 0, "completion_tokens": 0},
        {"prompt_tokens": 10, "completion_tokens": 0},
        {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 1010},
    ],
)
def test_usage_that_leaves_tokens_out_cannot_pass_the_cap(cli, provider, tmp_path, usage):
    def respond(request):
        body = request.api.reply_body(Reply("ok", by_prompt(request), "m"), "1")
        return Http(200, body | {"usage": usage})

    provider.respond = respond
    study = write_study(tmp_path, provider.judge(**PRICED), 20, **STANDARD)
    cli("record", study, "--max-cost", 0.055, exit_code=3)
    assert len(provider.requests) == 5


def test_one_reply_without_usage_does_not_hide_what_is_spent(cli, provider, tmp_path):
    tokens = [1000, None]
    provider.respond = lambda request: Reply("ok", by_prompt(request), "m", 100, tokens.pop())
    study = write_study(tmp_path, provider.judge(**PRICED), 1, **STANDARD)
    assert "over $0.0100 spent" in cli("record", study, "--yes").stderr


LIMIT = {"code": "rate_limit_exceeded", "message": "Please try again in 2ms."}
TURNED_AWAY = {
    "responses": stream(
        {"type": "response.created", "response": {}},
        {"type": "response.failed", "response": {"status": "failed", "error": LIMIT}},
    ),
    "messages": stream(
        {"type": "message_start", "message": {"content": []}},
        {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}},
    ),
    "chat": stream(delta(role="assistant", content=""), {"error": {"code": 429, "message": "No"}}),
}


def every_other(provider, fault):
    provider.respond = lambda request: len(provider.requests) % 2 and fault


@pytest.mark.parametrize("api", TURNED_AWAY)
def test_a_call_that_is_turned_away_costs_nothing(cli, provider, tmp_path, no_waiting, api):
    every_other(provider, TURNED_AWAY[api])
    study = write_study(tmp_path, provider.judge(api, **PRICED), 5, **STANDARD)
    # Ten replies of 50 tokens, and room for one worst case.
    said = cli("record", study, "--max-cost", 0.0151, "--concurrency", 1).stderr
    assert "0 failed, $0.0050 spent\n" in said


@pytest.mark.parametrize("ending", [[], [{"error": LIMIT}]])
def test_spent_includes_what_failed_calls_may_have_cost(
    cli, provider, tmp_path, no_waiting, ending
):
    every_other(provider, stream(delta(content="The first"), *ending))
    study = write_study(tmp_path, provider.judge(**PRICED), 2, **STANDARD)
    said = cli("record", study, "--yes", "--concurrency", 1).stderr
    assert "up to $0.0420 spent, with $0.0400 that may have been billed for 4 failed" in said


@pytest.mark.parametrize("batch", [[], ["--batch"]])
def test_a_stages_limit_is_sent_planned_and_capped(cli, provider, tmp_path, no_waiting, batch):
    stage = {
        "name": "decide",
        "sees": ["first", "second"],
        "system": "Be brief.",
        "prompt": "{{ first }} or {{ second }}?",
        "max_tokens": 100,
        "verdict": {"pattern": "([AB])", "labels": {"A": "A", "B": "B"}},
    }
    provider.respond = lambda request: "A"
    study = Study(
        data=pairs(2),
        judges={"judge": provider.judge(price=PRICED["price"])},
        protocols=[{"name": "brief", "stages": [stage]}],
        cassette=str(tmp_path / "cassette"),
    )
    assert study.plan().cost.high == pytest.approx(4 * 100 * 10 / 1e6)
    study.record(max_cost=0.004, batch=bool(batch))
    body = provider.requests[0].body
    assert (body["max_tokens"], body["messages"][0]["content"]) == (100, "Be brief.")
    assert "response_format" not in body
