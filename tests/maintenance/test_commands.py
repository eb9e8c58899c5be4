import json
import os
import shlex
import shutil
import signal
import sys
from itertools import count

import pytest

from judgetape import CassetteMiss, Study, use_cassette
from judgetape.cassettes.locks import cassette_lock
from judgetape.cassettes.store import Cassette
from judgetape.maintenance import renaming, tidying
from judgetape.study.definition import StudyDefinition
from tests.conftest import ROOT
from tests.support.provider import at_random, by_prompt, error
from tests.support.sdk_calls import ask, client_for
from tests.support.studies import (
    SIMULATED,
    cassette_files,
    edit_cassette,
    on_disk,
    pairs,
    recorded,
    write_study,
)

TWO = ["standard", "evidence-lock"]
"""One call and two for each order, so six for each comparison."""


def record(folder, judges=SIMULATED, comparisons=2, **settings):
    path = write_study(folder, judges, comparisons, **{"protocols": TWO, **settings})
    Study.load(path).record(progress=False)
    return path


@pytest.fixture
def study(tmp_path):
    return record(tmp_path)


def verified(cli, path, exit_code=0):
    return json.loads(cli("cassette", "verify", path, "--json", exit_code=exit_code).stdout)


def test_stats(cli, provider, tmp_path):
    path = record(tmp_path, provider.judge())
    write_study(tmp_path, provider.judge(), 1, protocols=TWO)
    stats = json.loads(cli("cassette", "stats", path, "--json").stdout)
    assert [stats[name] for name in ("calls", "files", "used", "unused")] == [12, 2, 6, 6]
    assert stats["bytes"] == sum(file.stat().st_size for file in cassette_files(path))
    assert stats["models"] == {"test-model": 12}
    words = cli("cassette", "stats", tmp_path / "cassette").output.split()
    assert words[words.index("standard") :][1:5] == ["4", "0", "400", "200"]


def test_simulated_calls_are_marked(cli, study):
    assert "judge (simulated)" in cli("cassette", "stats", study).output


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda line: line["request"]["body"].update(model="other"), "does not have the digest"),
        (lambda line: line["response"]["body"].update(created=1), "not the one that was recorded"),
        (lambda line: line["response"]["body"].pop("choices"), "not the one that was recorded"),
        (lambda line: line.pop("stage"), "stage"),
    ],
)
def test_verify_finds_damage_in_every_file(cli, study, change, cause):
    edit_cassette(study, lambda line: None)
    assert "no damage" in cli("cassette", "verify", study).output
    edit_cassette(study, change, forge=False)
    damage = verified(cli, study, exit_code=1)["damage"]
    assert all(cause in line for line in damage)
    assert {line.partition(",")[0] for line in damage} == {f.name for f in cassette_files(study)}


@pytest.mark.parametrize(
    ("text", "is_secret"),
    [
        ("key:\nsk-ant-api03-" + "Ab1" * 12, True),
        ("Bearer " + "a1" * 12, True),
        ("a-value-from-the-environment", True),
        ("Set it to sk-" + "X" * 20, False),
        ("Bearer YOUR_API_KEY_1_GOES_RIGHT_HERE", False),
        ("sk-" + "x" * 30 + " and sk-" + "Ab1" * 12, True),
        ("a task-specific-and-rather-long-name-2", False),
    ],
)
def test_verify_finds_secrets_and_does_not_show_them(cli, tmp_path, monkeypatch, text, is_secret):
    path = record(tmp_path, comparisons=pairs(1, context=text), protocols=["standard"])
    monkeypatch.setenv("OPENAI_API_KEY", "a-value-from-the-environment")
    said = cli("cassette", "verify", path, exit_code=int(is_secret)).output
    assert ("Secrets: 2" in said) == is_secret
    assert text[-20:] not in said


def test_verify_tells_stale_from_unused(cli, study, tmp_path):
    write_study(tmp_path, SIMULATED, pairs(1, context="changed"), protocols=TWO)
    found = verified(cli, study, exit_code=1)
    assert (len(found["stale"]), len(found["unused"]), found["missing"]) == (6, 6, 6)
    assert all("pairs/q0" in line for line in found["stale"])
    assert verified(cli, tmp_path / "cassette")["stale"] == []


def test_torn_lines_and_twin_replies_are_reported_and_tidy_keeps_the_twins(cli, provider, tmp_path):
    provider.respond = at_random
    one, other = (record(tmp_path / n, provider.judge(), protocols=["standard"]) for n in "ab")
    (twins,) = cassette_files(other)
    (one.parent / "cassette/shard.jsonl").write_bytes(twins.read_bytes() + b'{"format":1,"ju')
    found = verified(cli, one)
    assert (found["torn"], len(found["duplicates"])) == (["shard.jsonl, line 5"], 4)
    before = Study.load(one).replay().rows
    assert "8 calls in 1 file" in cli("cassette", "tidy", one).output
    cli("cassette", "tidy", one, "--prune", "--yes")
    assert len(recorded(one)) == 4
    assert Study.load(one).replay().rows == before


def test_compressing_and_back_changes_nothing(cli, study, tmp_path):
    before = {path: path.read_bytes() for path in cassette_files(study)}
    rows = Study.load(study).replay().rows
    cli("cassette", "tidy", study, "--compress")
    cli("cassette", "tidy", tmp_path / "cassette")
    assert cassette_files(study) == []
    assert Study.load(study).replay().rows == rows
    cli("cassette", "tidy", study, "--no-compress")
    assert {path: path.read_bytes() for path in cassette_files(study)} == before


def test_only_prune_drops_and_never_a_users_own_calls(cli, study, tmp_path, provider):
    with client_for("chat", provider.url) as client, use_cassette(tmp_path / "cassette", True):
        ask(client, "x")
    write_study(tmp_path, SIMULATED, protocols=["standard"])
    cli("cassette", "tidy", study)
    cli("cassette", "tidy", tmp_path / "cassette", "--prune", exit_code=2)
    assert len(recorded(study)) == 13
    said = cli("cassette", "tidy", study, "--prune", "--yes").output
    assert "does not use 8 calls" in said and "Dropped 8 unused calls" in said
    assert sorted(line["protocol"] for line in recorded(study)) == ["", *["standard"] * 4]


@pytest.mark.parametrize(
    ("judges", "advice"),
    [({"new": SIMULATED}, "lacks 12 calls"), (SIMULATED | {"omission": 0.5}, "lacks 12 calls")],
)
def test_prune_refuses_what_may_still_be_needed(cli, study, tmp_path, judges, advice):
    write_study(tmp_path, judges, protocols=TWO)
    assert advice in cli("cassette", "tidy", study, "--prune", exit_code=2).output
    assert len(recorded(study)) == 12
    cli("cassette", "tidy", study, "--prune", "--force")
    assert recorded(study) == []


def test_prune_keeps_the_calls_of_a_study_that_shares_the_cassette(cli, study, tmp_path):
    other = record(tmp_path / "more", {"other": SIMULATED}, cassette="../cassette")
    write_study(tmp_path, SIMULATED, 1, protocols=TWO)
    (other.parent / "pairs.jsonl").rename(other.parent / "away")
    assert "cannot be read" in cli("cassette", "tidy", study, "--prune", exit_code=2).output
    (other.parent / "away").rename(other.parent / "pairs.jsonl")
    stats = json.loads(cli("cassette", "stats", study, "--json").stdout)
    assert stats["unused"] == len(verified(cli, study)["unused"]) == 6
    assert "shares the cassette" in cli("cassette", "tidy", study, "--prune", "--yes").output
    assert len(recorded(study)) == 6 + 12
    assert len(Study.load(other).replay().rows) == 8


def test_rejected_prompts_can_be_asked_again(cli, provider, tmp_path):
    too_long = error(400, "prompt is too long")
    provider.respond = lambda request: too_long if "CONTEXT-0" in request.prompt else None
    path = record(tmp_path, provider.judge(), protocols=["standard"])
    assert "Dropped 2 rejected" in cli("cassette", "tidy", path, "--drop-rejected").output
    provider.respond, provider.requests = by_prompt, []
    assert {row.outcome for row in Study.load(path).record(progress=False).rows} == {"ok"}
    assert len(provider.requests) == 2


def test_the_commands_that_a_miss_prints_keep_the_calls(cli, provider, tmp_path):
    path = record(tmp_path, provider.judge())
    before = [row.shown_verdict for row in Study.load(path).replay().rows]
    write_study(tmp_path, {"new name": provider.judge()}, pairs(2, dataset="d"), protocols=TWO)
    with pytest.raises(CassetteMiss) as miss:
        Study.load(path).replay()
    for line in str(miss.value).splitlines():
        if "--reuse" in line:
            assert "Kept 12 calls" in cli(*shlex.split(line)[1:]).output
    cli("cassette", "tidy", path, "--prune", "--yes")
    assert [row.shown_verdict for row in Study.load(path).replay().rows] == before
    assert verified(cli, path)["calls"] == 12


def test_rename_reaches_a_batch_that_is_still_out(cli, provider, tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    path = write_study(tmp_path, provider.judge(), protocols=["standard"])
    with monkeypatch.context() as patch, pytest.raises(Exception, match="Interrupted"):
        patch.setattr("judgetape.recording.batches.BatchedCalls._results", interrupt)
        Study.load(path).record(batch=True, progress=False)
    write_study(tmp_path, {"new": provider.judge()}, protocols=["standard"])
    cli("cassette", "rename", path, "--judge", "judge", "new")
    Study.load(path).record(progress=False)
    assert len(provider.requests) == 4
    assert [line["judge"] for line in recorded(path)] == ["new"] * 4


def test_rename_refuses_what_would_mix_or_lose_replies(cli, provider, tmp_path):
    path = record(tmp_path, dict.fromkeys(("one", "two"), provider.judge()), protocols=["standard"])
    before = recorded(path)

    def refusal(*names):
        return cli("cassette", "rename", path, "--judge", *names, exit_code=2).output

    assert "replies of its own to 4 calls" in refusal("one", "two")
    assert "Did you mean 'one'" in refusal("onee", "three")
    assert "two different names" in refusal("one", "")
    with cassette_lock(tmp_path / "cassette", "record-elsewhere"):
        assert "is recording" in refusal("one", "three")
    assert recorded(path) == before


@pytest.mark.parametrize("name", ["stats", "verify", "tidy"])
def test_what_is_no_cassette_is_refused_and_left_alone(cli, study, tmp_path, name):
    (tmp_path / "data").mkdir()
    shutil.copy(tmp_path / "pairs.jsonl", tmp_path / "data")
    cli("cassette", name, tmp_path / "typo", exit_code=2)
    cli("cassette", name, tmp_path / "pairs.jsonl", exit_code=2)
    cli("cassette", name, tmp_path / "data", exit_code=1 if name == "verify" else 2)
    assert on_disk(tmp_path / "data") == (tmp_path / "pairs.jsonl").read_bytes()


FILE_OPERATIONS = {"open", "write", "flush", "fsync", "replace", "rename", "unlink", "mkdir"}


def is_killed_at(step, work):
    """Run `work` in a child that is sent SIGKILL before its file operation number `step`."""
    if child := os.fork():
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        assert status in (0, -signal.SIGKILL)
        return status != 0
    steps = count()

    def watch(frame, event, function):
        is_one = event == "c_call" and function.__name__ in FILE_OPERATIONS
        if is_one and next(steps) == step:
            os.kill(os.getpid(), signal.SIGKILL)

    status = 1
    try:
        sys.setprofile(watch)
        work()
        status = 0
    finally:
        os._exit(status)


def calls_in(folder):
    with Cassette(folder) as cassette:
        return {(entry.key[1:], entry.stage, entry.id, entry.key.judge) for entry in cassette}


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*multi-threaded:DeprecationWarning")
@pytest.mark.parametrize("job", ["compress", "prune", "rename"])
def test_a_kill_at_any_file_operation_loses_nothing(tmp_path, job):
    path = record(tmp_path, comparisons=2 if job == "prune" else 1)
    write_study(tmp_path, SIMULATED, 1, protocols=TWO)
    design, folder, original = (
        StudyDefinition.load(path),
        tmp_path / "cassette",
        tmp_path / "original",
    )
    cassette_files(path)[0].rename(folder / "shard.jsonl")
    needed = {call[:3] for call in calls_in(folder) if call[0][2] == "q0"}
    shutil.copytree(folder, original)
    work = {
        "compress": lambda: tidying.tidy_up(folder, compress=True),
        "prune": lambda: tidying.tidy_up(folder, prune_for=design),
        "rename": lambda: renaming.rename(folder, "judge", "judge", "new"),
    }[job]

    def files():
        return {each.name: each.read_bytes() for each in folder.iterdir() if each.is_file()}

    work()
    finished = files()
    for step in count():
        shutil.rmtree(folder)
        shutil.copytree(original, folder)
        if not is_killed_at(step, work):
            break
        left = calls_in(folder)
        assert {call[:3] for call in left} >= needed
        if job != "rename" or any(call[3] == "judge" for call in left):
            work()
            assert files() == finished
    assert len(needed) == 6
    assert step > 20


def test_verify_checks_a_whole_tree_and_no_data_file(cli, tmp_path):
    record(tmp_path / "one"), record(tmp_path / "deep/two", comparisons=1)
    found = verified(cli, tmp_path)
    assert (found["cassettes"], found["calls"]) == (2, 18)
    (tmp_path / "one/test_own/test_one").mkdir(parents=True)
    (tmp_path / "one/test_own/test_one/calls.jsonl").write_text("damaged\n")
    for top in (tmp_path, tmp_path / "one"):
        (damage,) = verified(cli, top, exit_code=1)["damage"]
        assert "test_one" in damage


@pytest.mark.parametrize("answer", ["", "n\n"])
def test_prune_says_what_would_go_and_asks(cli, tmp_path, answer):
    path = record(tmp_path, comparisons=4)
    write_study(tmp_path, SIMULATED, 1, protocols=TWO)
    said = cli("cassette", "tidy", path, "--prune", exit_code=2, input=answer).output
    for part in ("18 calls", "judge, standard: 6 calls", "of pairs: q1, q2, q3", "--yes"):
        assert part in said
    assert len(recorded(path)) == 24
    cli("cassette", "tidy", path, "--prune", input="y\n")
    assert len(recorded(path)) == 6


def test_prune_keeps_the_calls_that_variants_play(cli, tmp_path):
    path = write_study(tmp_path, SIMULATED, 2, protocols=TWO)
    plain = path.read_text()
    kept = plain + '\n[variants.again]\nof = "evidence-lock"\n'
    path.write_text(kept + '[variants.cut]\nof = "evidence-lock"\ncut = 9\n')
    Study.load(path).record(progress=False)
    path.write_text(kept)
    assert "Dropped 4 unused" in cli("cassette", "tidy", path, "--prune", "--yes").output
    assert len(Study.load(path).replay().rows) == 12


def test_stats_shows_a_batch_that_is_still_out(cli):
    waiting = ROOT / "tests/released/format-1/waiting"
    (batch,) = json.loads(cli("cassette", "stats", waiting, "--json").stdout)["batches"]
    assert (batch["calls"], batch["batch_ids"]) == (8, ["batch_0"])
    assert "Not collected yet: a batch of 8 calls" in cli("cassette", "stats", waiting).output


def test_show_gives_prompts_and_replies_as_text(cli, provider, tmp_path):
    provider.respond = lambda request: error(503) if request.prompt == "y" else "one\n\x1b[2Jtwo"
    with client_for("chat", provider.url) as client, use_cassette(tmp_path, record=True):
        ask(client, "first\nsecond", stream=True)
        with pytest.raises(Exception, match="503"):
            ask(client, "y")
    cli("cassette", "tidy", tmp_path, "--compress")
    said = cli("cassette", "show", *tmp_path.glob("*.zst")).output
    assert "  user:\n    | first\n    | second\n" in said
    assert "  => 200:\n    | one\n    | \\x1b[2Jtwo\n" in said
    assert "=> 503 (a temporary fault)" in said
    assert cli("cassette", "show", tmp_path).output == said
