"""Whatever goes wrong while recording, no failure becomes a number and no reply is lost."""

import errno
import json
import signal
import sys
import threading
import time

import pytest

from judgetape import RecordingIncomplete, Study
from judgetape.judges import retry
from judgetape.judges.failures import Failure, Kind
from tests.support.chaos import chaos_run, pings
from tests.support.provider import API_NAMES, Http, by_prompt, delta, error, stream
from tests.support.studies import recorded, start, write_study

STANDARD = {"protocols": ["standard"]}
posix_only = pytest.mark.skipif(sys.platform == "win32", reason="sends POSIX signals")


def test_chaos_changes_no_result(tmp_path):
    outcome = chaos_run(tmp_path, comparisons=4, kills=2, seed=1)
    assert outcome.results == outcome.undisturbed_results
    assert (outcome.kills, outcome.stored, outcome.asked_again) == (2, 4 * 14 * 3, 0)
    assert len(outcome.faults) == 11


def test_a_dead_endpoint_gives_no_metric(cli, provider, tmp_path, no_waiting, monkeypatch):
    monkeypatch.setitem(retry.DEAD_AFTER_SECONDS, Kind.PASSING, 0.05)
    provider.respond = lambda request: error(503)
    study = write_study(tmp_path, provider.judge(), 500)
    result = cli("record", study, "--yes", exit_code=3)
    assert (result.stdout, recorded(study)) == ("", [])
    assert "keeps failing: HTTP 503" in result.stderr
    assert len(provider.requests) < 1000
    cli("replay", study, exit_code=1)


def test_a_server_that_is_down_stops_the_run(cli, provider, tmp_path):
    provider.close()
    result = cli("record", write_study(tmp_path, provider.judge()), "--yes", exit_code=3)
    assert "Check that the server is up" in result.stderr


@pytest.mark.parametrize(
    ("reply", "exit_code", "remedy"),
    [
        (error(429, code="insufficient_quota"), 3, "The quota is spent"),
        (error(429, headers={"retry-after": "86400"}), 3, "wait 86,400 s"),
        (error(403, "Your account has been flagged."), 2, "its account is in order"),
        (error(400, "This organization has been disabled."), 2, "its account is in order"),
        (error(400, code="billing_not_active"), 3, "The quota is spent"),
        (error(401, "bad key"), 2, "Name a key with api_key_env"),
        (error(404, code="model_not_found"), 2, "test-model is unknown or retired"),
        (error(400, "effort 'high' is not supported"), 2, "Change that setting"),
    ],
)
def test_a_fatal_error_stops_the_run_at_once(cli, provider, tmp_path, reply, exit_code, remedy):
    provider.respond = lambda request: reply
    study = write_study(tmp_path, provider.judge(effort="high"), 50)
    result = cli("record", study, "--yes", "--concurrency", 4, exit_code=exit_code)
    assert remedy in result.stderr
    assert len(provider.requests) <= 4
    assert recorded(study) == []


@pytest.mark.parametrize(
    ("api", "settings", "model", "remedy"),
    [
        ("messages", {}, {"lifecycle": "retired"}, "is retired"),
        ("responses", {}, {"shutdown_date": "2020-01-01"}, "is retired"),
        (
            "messages",
            {"thinking_budget": 2048},
            {"capabilities": {"thinking": {"types": {"enabled": {"supported": False}}}}},
            'Use effort = "high"',
        ),
        ("messages", {}, {"max_tokens": 8192}, "Set max_tokens = 8192"),
    ],
)
def test_preflight_stops_before_any_call(cli, provider, tmp_path, api, settings, model, remedy):
    provider.model = Http(200, model)
    study = write_study(tmp_path, provider.judge(api, **settings))
    assert remedy in cli("record", study, "--yes", exit_code=2).stderr
    assert provider.requests == []


@pytest.mark.parametrize("model", [Http(200, b"<html>"), error(500), error(405), Http(200, [])])
def test_a_server_needs_no_models_endpoint(cli, provider, tmp_path, model):
    provider.model = model
    cli("record", write_study(tmp_path, provider.judge(), 1, **STANDARD), "--yes")


@pytest.mark.parametrize("api", API_NAMES)
def test_a_rejected_comparison_does_not_stop_the_others(cli, provider, tmp_path, api):
    too_long = error(400, "prompt is too long", code="context_length_exceeded")
    provider.respond = lambda request: too_long if "CONTEXT-0" in request.prompt else None
    study = write_study(tmp_path, provider.judge(api), 3)
    assert "pairs/q0" in cli("record", study, "--yes").stdout
    cli("record", study, "--yes")
    assert len(provider.requests) == 10 + 2 * 14
    assert Study.load(study).replay(invalid="exclude").estimate("judge", "standard").left_out == 1


def test_an_unexplained_refusal_is_neither_stored_nor_retried(cli, provider, tmp_path):
    provider.respond = lambda it: error(400, "odd") if "CONTEXT-0" in it.prompt else None
    study = write_study(tmp_path, provider.judge(), 3, **STANDARD)
    assert "pairs/q0" in cli("record", study, "--yes", exit_code=3).stderr
    assert (len(provider.requests), len(recorded(study))) == (6, 4)


def test_retry_after_is_honoured_and_the_tries_are_bounded():
    class Waits(list):
        wait = list.append

    def always_limited():
        raise Failure(Kind.RATE_LIMIT, "slow down", retry_after=30)

    waits = Waits()
    with pytest.raises(Failure):
        retry.with_retries(always_limited, waits)
    assert len(set(waits)) == retry.TRIES - 1
    assert all(30 <= wait <= 34 for wait in waits)


def test_rate_limits_lower_the_concurrency(provider, tmp_path, no_waiting):
    def four_at_a_time(request):
        return error(429) if provider.in_flight > 4 else time.sleep(0.02)

    provider.respond = four_at_a_time
    Study.load(write_study(tmp_path, provider.judge(), 50, **STANDARD)).record(concurrency=32)
    # With no brake, nearly all of 32 workers would be refused again and again.
    assert len(provider.requests) < 100 + 100


def test_a_full_disk_costs_only_the_calls_in_flight(provider, tmp_path, monkeypatch):
    def write_all(stream, line):
        stream.write(line if len(provider.requests) <= 5 else line[:100])
        if len(provider.requests) > 5:
            raise OSError(errno.ENOSPC, "No space left on device")

    study = Study.load(write_study(tmp_path, provider.judge()))
    with monkeypatch.context() as patch, pytest.raises(RecordingIncomplete, match="No space left"):
        patch.setattr("judgetape.cassettes.store.write_all", write_all)
        study.record(concurrency=1)
    study.record()
    assert len(provider.requests) == 28 + 1


@posix_only
@pytest.mark.parametrize(
    ("stop", "presses"), [(signal.SIGINT, 1), (signal.SIGINT, 2), (signal.SIGTERM, 1)]
)
def test_ctrl_c_and_sigterm(provider, tmp_path, stop, presses):
    release = threading.Event()
    provider.respond = lambda request: release.wait(30) and by_prompt(request)
    study = write_study(tmp_path, provider.judge(), 10)
    run = start(
        *("record", study, "--yes", "--concurrency", 4),
        # A shell's background jobs inherit an ignored SIGINT.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    while provider.in_flight < 4 and run.poll() is None:
        time.sleep(0.01)
    run.send_signal(stop)
    assert any("Finishing the calls in flight" in line for line in run.stderr)
    if presses == 1:
        release.set()
    else:
        run.send_signal(signal.SIGINT)
    assert run.wait(20) == 3
    release.set()
    assert "Traceback" not in run.communicate()[1]
    assert (len(provider.requests), len(recorded(study))) == (4, 4 if presses == 1 else 0)


@pytest.mark.parametrize(("max_tokens", "exit_code", "stored"), [(4096, 2, 0), (4000, 3, 4)])
def test_a_max_tokens_that_fills_the_context_is_no_fault_of_the_prompts(
    cli, provider, tmp_path, max_tokens, exit_code, stored
):
    provider.respond = lambda request: error(400, "The maximum context length is 4096 tokens.")
    study = write_study(tmp_path, provider.judge(max_tokens=max_tokens), **STANDARD)
    cli("record", study, "--yes", exit_code=exit_code)
    assert len(recorded(study)) == stored


def test_a_comparison_that_always_fails_is_no_dead_server(
    cli, provider, tmp_path, no_waiting, monkeypatch
):
    # Dead after three calls have used up their tries, however fast the machine is.
    monkeypatch.setattr(
        retry.Throttle, "is_dead", lambda self, _: self._failures_in_a_row > 3 * retry.TRIES
    )
    provider.respond = lambda request: error(500) if "CONTEXT-0" in request.prompt else None
    study = write_study(tmp_path, provider.judge(), 3)
    cli("record", study, "--yes", "--concurrency", 1, exit_code=3)
    assert len(recorded(study)) == 2 * 14


def _repeated(chunk):
    return (chunk for _ in pings())


@pytest.mark.parametrize(
    ("api", "chunk"),
    [
        ("chat", b": ping\n\n"),
        ("chat", b"\n"),
        ("chat", stream(delta(content="")).body),
        ("messages", stream({"type": "ping"}).body),
        ("responses", stream({"type": "response.in_progress"}).body),
    ],
)
def test_a_server_that_only_pings_fails_in_time(cli, provider, tmp_path, monkeypatch, api, chunk):
    monkeypatch.setattr(retry, "TRIES", 1)
    provider.respond = lambda _: Http(200, _repeated(chunk), {"content-type": "text/event-stream"})
    study = write_study(tmp_path, provider.judge(api, timeout=0.1), 1, **STANDARD)
    message = cli("record", study, "--yes", exit_code=3).stderr
    assert "`timeout`" in message


def test_a_slow_reply_outlasts_the_timeout(cli, provider, tmp_path):
    def slowly(text):
        for place in range(0, len(text), 4):
            time.sleep(0.1)
            yield stream(delta(content=text[place : place + 4])).body
        yield stream(delta("stop"), done=True).body

    text = json.dumps({"explanation": "slow but sure", "verdict": "A"})
    provider.respond = lambda request: Http(200, slowly(text))
    cli("record", write_study(tmp_path, provider.judge(timeout=0.8), 1, **STANDARD), "--yes")
    assert len(provider.requests) == 2


def test_a_crowded_cache_is_tried_with_fewer_calls(provider, tmp_path, no_waiting):
    crowded = stream({"error": {"code": 500, "message": "Context size has been exceeded."}})
    provider.respond = lambda request: time.sleep(0.01) or (provider.in_flight > 2 and crowded)
    results = Study.load(write_study(tmp_path, provider.judge(), 20, **STANDARD)).record()
    assert {row.outcome for row in results.rows} == {"ok"}
    assert len(provider.requests) < 40 + 25


def test_a_cassette_that_cannot_be_written_costs_no_call(provider, tmp_path, monkeypatch):
    def refuse(*_):
        raise OSError(errno.EROFS, "Read-only file system")

    monkeypatch.setattr("judgetape.cassettes.streams.Streams.create", refuse)
    with pytest.raises(RecordingIncomplete, match="cannot be written"):
        Study.load(write_study(tmp_path, provider.judge())).record()
    assert provider.requests == []


def test_shards_that_overlap_take_turns(provider, tmp_path):
    provider.respond = lambda request: time.sleep(0.02)
    study = Study.load(write_study(tmp_path, provider.judge(), 16, **STANDARD))
    runs = [threading.Thread(target=study.shard(*it).record) for it in ((1, 2), (1, 4), (3, 4))]
    for run in runs:
        run.start()
    for run in runs:
        run.join()
    assert len(provider.requests) == len(study.shard(1, 2).replay().rows) > 0


def test_the_command_for_resuming_keeps_the_options(cli, provider, tmp_path):
    judge = provider.judge(price={"input": 1, "output": 1}, max_tokens=10)
    options = ["--limit", "2", "--max-cost", "0.0001", "--concurrency", "3", "--allow-truncated"]
    message = cli("record", write_study(tmp_path, judge), *options, exit_code=3).stderr
    assert message.split()[-len(options) :] == options
