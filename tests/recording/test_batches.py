import time

import pytest

from judgetape import Study
from judgetape.cassettes.locks import cassette_lock
from tests.support.provider import API_NAMES, Http, error
from tests.support.studies import identity, recorded, start, write_study

pytestmark = pytest.mark.usefixtures("no_waiting")
PROVIDERS = ("messages", "responses")


@pytest.mark.parametrize("api", API_NAMES)
def test_batches_give_what_live_calls_give(cli, provider, tmp_path, api):
    live = cli("record", write_study(tmp_path / "live", provider.judge(api), 3), "--yes", "--json")
    study = write_study(tmp_path / "batch", provider.judge(api), 3)
    cli("record", study, "--yes", "--limit", 1)
    assert cli("record", study, "--yes", "--batch", "--json").stdout == live.stdout
    assert (len(provider.batches), len(provider.requests)) == (2, 2 * 3 * 14)
    assert not list(study.parent.glob("cassette/batches/*"))


@pytest.mark.parametrize("api", PROVIDERS)
def test_errored_and_expired_items_are_asked_again(cli, provider, tmp_path, api):
    troubles = [error(500, type="api_error"), Http(408)]
    too_long = error(400, "prompt is too long", type="invalid_request_error")

    def respond(request):
        if "CONTEXT-2" in request.prompt:
            return too_long
        return troubles.pop() if troubles else None

    provider.respond = respond
    study = write_study(tmp_path, provider.judge(api), 3, protocols=["standard"])
    assert "pairs/q2" in cli("record", study, "--yes", "--batch").stdout
    assert (len(provider.batches), len(provider.requests), len(recorded(study))) == (2, 8, 6)


def test_an_item_that_always_fails_is_left_for_the_next_run(cli, provider, tmp_path):
    provider.respond = lambda request: error(500) if "CONTEXT-0" in request.prompt else None
    study = write_study(tmp_path, provider.judge(), protocols=["standard"])
    assert "2 calls brought no reply" in cli("record", study, "-y", "--batch", exit_code=3).stderr
    assert (len(provider.batches), len(recorded(study))) == (3, 2)


@pytest.mark.parametrize(("api", "resume"), [("messages", ["--batch"]), ("responses", [])])
def test_a_run_killed_while_waiting_submits_nothing_again(cli, provider, tmp_path, api, resume):
    provider.batches_end = False
    study = write_study(tmp_path, provider.judge(api), protocols=["standard"])
    run = start("record", study, "--yes", "--batch")
    while run.poll() is None and not any("batch_0" in it.path for it in provider.other_requests):
        time.sleep(0.01)
    run.kill()
    run.communicate()
    provider.batches_end = True
    cli("record", study, "--yes", *resume)
    assert (len(provider.batches), len(provider.requests), len(recorded(study))) == (1, 4, 4)


@pytest.mark.parametrize("api", PROVIDERS)
def test_a_submission_whose_answer_is_lost_is_found_again(cli, provider, tmp_path, api):
    provider.after_submission = lambda: error(500)
    study = write_study(tmp_path, provider.judge(api), protocols=["standard"])
    cli("record", study, "--yes", "--batch", exit_code=3)
    cli("record", study, "--yes", "--batch")
    assert (len(provider.batches), len(recorded(study))) == (1, 4)


def test_a_batch_that_is_collected_twice_is_stored_once(cli, provider, tmp_path, monkeypatch):
    def interrupt(_):
        raise KeyboardInterrupt

    study = write_study(tmp_path, provider.judge())
    with monkeypatch.context() as patch:
        patch.setattr(
            "judgetape.cassettes.store.Cassette.sync", lambda it: it.appended and interrupt(it)
        )
        cli("record", study, "--yes", "--batch", exit_code=3)
    cli("record", study, "--yes", "--batch")
    assert len(recorded(study)) == len(set(map(identity, recorded(study)))) == 28
    assert len(provider.requests) == 28


def test_the_cap_holds_at_half_price(cli, provider, tmp_path):
    judge = provider.judge(price={"input": 0, "output": 200}, max_tokens=50)
    study = write_study(tmp_path, judge, 10, protocols=["standard"])
    assert (
        "$0.0350 spent" in cli("record", study, "--batch", "--max-cost", 0.037, exit_code=3).stderr
    )
    assert len(provider.requests) == 7


def test_a_large_wave_is_split(provider, tmp_path, monkeypatch):
    monkeypatch.setattr("judgetape.recording.batches.MOST_ITEMS", 3)
    path = write_study(tmp_path, provider.judge(), 4, protocols=["standard"])
    assert len(Study.load(path).record(batch=True).rows) == 8
    assert len(provider.batches) == 3


def test_a_judgment_s_calls_may_go_in_different_batches(provider, tmp_path, monkeypatch):
    """The first reply ends the judgment. The second is stored with its own request all the same."""
    monkeypatch.setattr("judgetape.recording.batches.MOST_BYTES", 1)
    too_long = error(400, "prompt is too long", type="invalid_request_error")
    provider.respond = lambda request: too_long if "ANSWER-0-x" in request.prompt else None
    path = write_study(tmp_path, provider.judge(), 2, protocols=["pointwise-lock"])
    Study.load(path).record(batch=True)
    stored = [line["request"]["body"]["messages"][-1]["content"] for line in recorded(path)]
    assert len(provider.batches) == len(stored) == 2 * 2 + 2 * 3
    assert sorted(stored) == sorted(request.prompt for request in provider.requests)


def test_the_key_does_not_follow_a_results_url(cli, provider, tmp_path):
    with type(provider)() as elsewhere:
        provider.after_submission = lambda: provider.batches["batch_0"].update(
            results_url=f"{elsewhere.url}/v1/messages/batches/batch_0/results"
        )
        study = write_study(tmp_path, provider.judge("messages"), protocols=["standard"])
        cli("record", study, "--yes", "--batch")
        assert elsewhere.other_requests == []


@pytest.fixture
def waiting_shard(cli, provider, tmp_path, monkeypatch):
    """A study whose first shard was stopped while it waited for its batch."""

    def interrupt(*_):
        raise KeyboardInterrupt

    study = write_study(tmp_path, provider.judge(), 8, protocols=["standard"])
    with monkeypatch.context() as patch:
        patch.setattr("judgetape.judges.hosted.batches._SdkBatches.results", interrupt)
        message = cli("record", study, "-y", "--batch", "--shard", "1/2", exit_code=3).stderr
    assert message.endswith("--shard 1/2 --yes --batch\n")
    return study


def test_a_shard_leaves_another_shards_batch_alone(cli, provider, waiting_shard):
    cli("record", waiting_shard, "--yes", "--batch", "--shard", "2/2")
    assert len(list(waiting_shard.parent.glob("cassette/batches/*"))) == 1
    cli("record", waiting_shard, "--yes", "--batch", "--shard", "1/2")
    assert len(provider.requests) == len(recorded(waiting_shard)) == 16


def test_a_batch_that_another_process_awaits_is_not_bought_again(cli, provider, waiting_shard):
    (ticket,) = waiting_shard.parent.glob("cassette/batches/*")
    with cassette_lock(ticket.parents[1], f"batch-{ticket.stem}"):
        message = cli("record", waiting_shard, "--yes", "--batch", exit_code=3).stderr
    assert "another process is waiting" in message
    assert len(provider.batches) == 1


@pytest.mark.parametrize(("status", "remedy"), [(503, "Keep that file"), (404, "delete that file")])
def test_an_outage_is_no_reason_to_delete_a_ticket(cli, provider, waiting_shard, status, remedy):
    provider.route = lambda *_: error(status)
    assert remedy in cli("record", waiting_shard, "--yes", exit_code=3).stderr


def test_a_full_queue_has_a_remedy(cli, provider, tmp_path):
    full = {"code": "token_limit_exceeded", "message": "Enqueued token limit reached"}
    provider.after_submission = lambda: provider.batches["batch_0"].update(
        status="failed", output_file_id=None, errors={"data": [full]}
    )
    study = write_study(tmp_path, provider.judge())
    assert "--shard I/N" in cli("record", study, "--yes", "--batch", exit_code=3).stderr


@pytest.mark.parametrize("api", PROVIDERS)
@pytest.mark.parametrize(
    "spoil",
    [
        lambda line: line[: len(line) // 2],
        lambda line: b"\xff not JSON",
        lambda line: b"[]",
        lambda line: line[: line.index(b",")] + b', "result": null, "response": 5}',
    ],
)
def test_one_bad_line_costs_one_call(cli, provider, tmp_path, api, spoil):
    def spoil_one():
        name = list(provider.files)[-1]
        first, *rest = provider.files[name].splitlines()
        provider.files[name] = b"\n".join([rest[0], spoil(first), *rest[1:]])
        provider.after_submission = lambda: None

    provider.after_submission = spoil_one
    study = write_study(tmp_path, provider.judge(api), 3, protocols=["standard"])
    assert "billed for 1 failed attempt" in cli("record", study, "--yes", "--batch").stderr
    assert (len(provider.requests), len(recorded(study))) == (7, 6)


def test_the_plan_shows_a_batch_that_is_out(cli, waiting_shard):
    (batch,) = Study.load(waiting_shard).plan().batches
    assert batch.batch_ids == ["batch_0"]
    said = " ".join(cli("plan", waiting_shard).stdout.split())
    assert f"A batch of {batch.calls} calls for judge" in said


def test_a_trial_wave_that_always_fails_ends_the_run(cli, provider, tmp_path):
    provider.respond = lambda request: error(500)
    study = write_study(tmp_path, provider.judge(), 100, protocols=["standard"])
    assert "30 calls brought no reply" in cli("record", study, "-y", "--batch", exit_code=3).stderr
    assert len(provider.batches) == 3


def test_a_pilot_takes_the_place_of_the_trial_wave(cli, provider, tmp_path):
    study = write_study(tmp_path, provider.judge(), 20, protocols=["standard"])
    cli("record", study, "--yes", "--limit", 1)
    cli("record", study, "--yes", "--batch")
    assert (len(provider.batches), len(provider.requests)) == (1, 40)
