"""Useless replies stop a run early, and a judge that fails now and then is left alone."""

import json
import random
import shlex

import pytest

from judgetape import RecordingIncomplete, Study
from judgetape.judges.wire.api import Reply
from judgetape.protocols.call import Call
from judgetape.recording.brake import Brake
from judgetape.study.definition import StudyDefinition
from judgetape.study.tape import Pending
from judgetape.study.walk import tasks_on
from tests.support.provider import Http, by_prompt, error
from tests.support.studies import cassette_files, pairs, recorded, write_study

pytestmark = pytest.mark.usefixtures("no_waiting")
STANDARD = {"protocols": ["standard"]}
PROSE = "I like the first one."
TRUNCATED = Reply("truncated", '{"explanation": "Well', "m", 1, 5)
ONLY_THOUGHT = {"content": "", "reasoning_content": json.dumps({"verdict": "A"})}
ways = pytest.mark.parametrize("way", [[], ["--batch"]], ids=["live", "batch"])


def last_command(message):
    return shlex.split(message.splitlines()[-1])[1:]


@ways
@pytest.mark.parametrize(
    ("reply", "shown", "remedy"),
    [
        (PROSE, PROSE, 'structured = "none"'),
        (Reply("refused", "", "m", 1, 1, refusal="I will not."), "I will not.", "another `model`"),
        (TRUNCATED, "Well", "Raise max_tokens from 5"),
        (Reply("truncated", "Well", "m", 1, 2), "Well", "context size"),
        (error(400, "prompt is too long"), "too long", "context size"),
        (
            Http(200, {"choices": [{"message": ONLY_THOUGHT, "finish_reason": "stop"}]}),
            '{"verdict": "A"}',
            "as thinking",
        ),
    ],
    ids=["prose", "refused", "truncated", "context", "rejected", "thought"],
)
def test_a_broken_judge_is_stopped(cli, provider, tmp_path, way, reply, shown, remedy):
    provider.respond = lambda request: reply
    study = write_study(tmp_path, provider.judge(max_tokens=5), 40)
    result = cli("record", study, "--yes", *way, exit_code=3)
    assert shown in result.stderr
    assert remedy in result.stderr
    assert len(recorded(study)) == len(provider.requests) <= 32


def test_a_small_study_with_many_repeats_is_stopped(cli, provider, tmp_path):
    provider.respond = lambda request: PROSE
    cli("record", write_study(tmp_path, provider.judge(), 2, repeats=50), "--yes", exit_code=3)
    assert len(provider.requests) <= 32


@ways
def test_the_second_data_set_is_watched_too(cli, provider, tmp_path, way):
    rows = pairs(20) + pairs(200, dataset="long", context="LONG")
    provider.respond = lambda request: "LONG" in request.prompt and TRUNCATED
    cli(
        "record", write_study(tmp_path, provider.judge(), rows, **STANDARD), "-y", *way, exit_code=3
    )
    assert 9 <= sum("LONG" in request.prompt for request in provider.requests) <= 30


@ways
def test_a_later_stage_is_watched_too(cli, provider, tmp_path, way):
    provider.respond = lambda request: "verdict" in request.schema["properties"] and PROSE
    study = write_study(tmp_path, provider.judge(), 40, protocols=["evidence-lock"])
    assert "stage 'decide'" in cli("record", study, "--yes", *way, exit_code=3).stderr
    assert sum(line["stage"] == "decide" for line in recorded(study)) <= 30


@ways
def test_hard_comparisons_do_not_stop_the_rest(cli, provider, tmp_path, way):
    provider.respond = lambda request: "0-mark" in request.prompt and PROSE
    study = write_study(tmp_path, provider.judge(), 30, **STANDARD)
    assert "6 judgments ended with no verdict" in cli("record", study, "--yes", *way).stderr
    assert len(provider.requests) == 27 * 2 + 3 * 2 * 3


@pytest.mark.parametrize("by_comparison", [False, True])
@pytest.mark.parametrize(("share", "trips"), [(0.1, False), (0.5, True)])
def test_one_failure_in_ten_never_trips_it_in_any_order(tmp_path, by_comparison, share, trips):
    path = write_study(tmp_path, {"provider": "simulated"}, 1500, repeats=4, **STANDARD)
    study = StudyDefinition.load(path)
    tasks, rng = (
        [task for it in study.comparisons for task in tasks_on(study, it)],
        random.Random(1),
    )
    hard = {number for number in range(len(tasks)) if rng.random() < share}
    brake, call = Brake(), Call(tasks[0].protocol.stages[0], 1, {})
    brake.expect(tasks)
    asked = [
        Pending(task.key, task.comparison, task.protocol, call, b"", "judge", task, "", {}, {})
        for task in tasks
    ]
    for pending in asked:
        brake.note_asked(pending)
    # The worst order: every failure arrives before any success.
    failed = [call for n, call in enumerate(asked) if (n // 8 if by_comparison else n) in hard]
    assert any(brake.note_reply(pending, False) for pending in failed) is trips


@ways
def test_the_command_that_it_gives_asks_again_and_only_adds(cli, provider, tmp_path, way):
    provider.respond = lambda request: PROSE
    study = write_study(tmp_path, provider.judge(), 1, protocols=["standard", "pointwise-lock"])
    cli("record", study, "--yes", *way, exit_code=3)
    before = {path: path.read_bytes() for path in cassette_files(study)}
    provider.requests = []
    again = last_command(cli("record", study, "--yes", *way, exit_code=3).stderr)
    assert provider.requests == []

    cli(*again, exit_code=3)
    assert len(provider.requests) == 6 * 3
    provider.respond, provider.requests = by_prompt, []
    assert json.loads(cli("plan", study, "--retry-invalid", "--json").stdout)["calls"] == 8
    cli(*again)
    assert "Nothing to record" in cli(*again).stderr
    assert len(provider.requests) == 8
    assert {row.outcome for row in Study.load(study).replay().rows} == {"ok"}
    assert all(path.read_bytes() == content for path, content in before.items())
    assert json.loads(cli("cassette", "verify", study, "--json").stdout)["unused"] == []


def test_asking_again_keeps_a_good_record_and_every_valid_verdict(provider, tmp_path):
    def respond(request):
        is_deciding = "verdict" in request.schema["properties"]
        return is_deciding and len(provider.requests) <= 3 and error(400, "content_filter")

    provider.respond = respond
    study = Study.load(write_study(tmp_path, provider.judge(), 3, protocols=["evidence-lock"]))
    assert [row.outcome for row in study.record(concurrency=1).rows].count("rejected") == 1
    assert {row.outcome for row in study.record(retry_invalid=True).rows} == {"ok"}
    assert len(provider.requests) == 12 + 1


@pytest.mark.parametrize(("option", "reply"), [("truncated", TRUNCATED), ("invalid", PROSE)])
def test_it_can_be_lifted(cli, provider, tmp_path, option, reply):
    provider.respond = lambda request: "CONTEXT-0" not in request.prompt and reply
    study = write_study(tmp_path, provider.judge(), 15, attempts=1, **STANDARD)
    assert f"add --allow-{option}" in cli("record", study, "--yes", exit_code=3).stderr
    cli("record", study, "--yes", f"--allow-{option}")
    assert len(provider.requests) == 30


def test_a_data_set_with_no_verdict_is_no_success(provider, tmp_path):
    rows = pairs(2) + pairs(1, dataset="long", context="LONG")
    provider.respond = lambda request: "LONG" in request.prompt and TRUNCATED
    with pytest.raises(RecordingIncomplete, match="no valid verdict in the data set 'long'"):
        Study.load(write_study(tmp_path, provider.judge(), rows, **STANDARD)).record()
