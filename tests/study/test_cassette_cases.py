"""Faults that users of other record/replay tools have met."""

import json
import random
import shutil
import time
from collections import Counter
from pathlib import Path

import pytest

from judgetape import CassetteMiss, InputError, Study
from judgetape.cassettes.recording import digest_of, encode_request
from judgetape.core.verdict import Position
from judgetape.judges.wire.api import Reply
from judgetape.protocols import call as call_module
from judgetape.protocols import protocol as protocol_module
from judgetape.protocols.call import Call, render_call
from judgetape.protocols.labelling import labelling_protocol, labelling_sources
from judgetape.study.definition import StudyDefinition
from judgetape.study.playback import traces_behind
from tests.support.provider import at_random, by_prompt, error
from tests.support.studies import (
    SIMULATED,
    cassette_files,
    edit_cassette,
    identity,
    pairs,
    recorded,
    start,
    write_study,
)

STANDARD = {"protocols": ["standard"]}


def decision(verdict, explanation=""):
    return json.dumps({"explanation": explanation, "verdict": verdict})


def keep_lines(study, wanted):
    for path in cassette_files(study):
        lines = path.read_bytes().splitlines(keepends=True)
        path.write_bytes(b"".join(line for line in lines if wanted(json.loads(line))))


def test_ab_is_no_reply_to_ba(cli, provider, tmp_path):
    study = write_study(tmp_path, provider.judge(), **STANDARD)
    cli("record", study, "--yes")
    keep_lines(study, lambda line: line["order"] == "AB")
    message = cli("replay", study, exit_code=1).stderr
    assert "comparison pairs/q0, order BA, stage decide, attempt 1" in message
    assert "Also missing: 1 other call." in message
    assert f"judgetape record {study}" in message


def test_concurrent_calls_keep_their_own_replies(provider, tmp_path):
    def echo(request):
        time.sleep(random.random() / 50)
        return decision("A", request.prompt)

    provider.respond = echo
    path = write_study(tmp_path, provider.judge(), 25, **STANDARD)
    Study.load(path).record(concurrency=50)
    write_study(tmp_path, provider.judge(), pairs(25)[::-1], **STANDARD)
    traces = traces_behind(
        StudyDefinition.load(path), {("pairs", f"q{number}") for number in range(25)}
    )
    assert len(traces) == 50
    assert all(trace.ending.text == trace.played[0].call.prompt for trace in traces)


def test_repeats_are_separate_draws(provider, tmp_path):
    asked = Counter()

    def in_turn(request):
        asked[request.prompt] += 1
        return decision("ABA"[asked[request.prompt] - 1])

    provider.respond = in_turn
    path = write_study(tmp_path, provider.judge(), 1, repeats=3, **STANDARD)
    Study.load(path).record(concurrency=1)
    table = Study.load(path).replay().judgments
    assert list(table[table.order == "AB"].shown_verdict) == ["A", "B", "A"]
    with pytest.raises(CassetteMiss, match="repeat 4"):
        Study.load(write_study(tmp_path, provider.judge(), 1, repeats=4, **STANDARD)).replay()


def test_identical_pointwise_requests_keep_a_reply_for_each_order(provider, tmp_path):
    provider.respond = at_random
    path = write_study(tmp_path, provider.judge(), 1, protocols=["pointwise-lock"])
    Study.load(path).record()
    ab, ba = traces_behind(StudyDefinition.load(path), {("pairs", "q0")})
    assert ab.played[0].entry.digest == ba.played[1].entry.digest
    assert ab.records()["assess-first"] != ba.records()["assess-second"]


@pytest.mark.parametrize(
    ("change", "shown"),
    [
        ({"model": "other"}, ['"test-model"', '"other"']),
        ({"effort": "low"}, ["reasoning_effort", "(absent)", '"low"']),
        ({"max_tokens": 7}, ["max_tokens", "7"]),
        ({"context": "CONTEXT-0-word"}, ["CONTEXT-0-mark", "CONTEXT-0-word"]),
    ],
)
def test_a_miss_shows_the_change(cli, provider, tmp_path, change, shown):
    cli("record", write_study(tmp_path, provider.judge(), 1), "--yes")
    if "context" in change:
        study = write_study(tmp_path, provider.judge(), pairs(1, **change))
    else:
        study = write_study(tmp_path, provider.judge(**change), 1)
    message = cli("replay", study, exit_code=1).stderr
    assert all(text in message for text in shown), message
    assert "13 other calls" in message
    assert sum(row.stale for row in Study.load(study).plan().rows) == 14


def test_resume_makes_only_the_calls_that_failed(cli, provider, tmp_path, no_waiting):
    def three_fail(request):
        is_ab = request.prompt.find("-x-") < request.prompt.find("-y-")
        if is_ab and any(f"CONTEXT-{number}-" in request.prompt for number in (0, 1, 2)):
            return error(500)
        return None

    provider.respond = three_fail
    study = write_study(tmp_path, provider.judge(), 10, **STANDARD)
    assert "3 calls brought no reply" in cli("record", study, "--yes", exit_code=3).stderr
    provider.respond, provider.requests = by_prompt, []
    cli("record", study, "--yes")
    assert len(provider.requests) == 3


def test_a_refusal_and_the_verdict_after_it_both_replay(provider, tmp_path):
    refusal = Reply("refused", "", "m", 1, 1, refusal="No.")
    provider.respond = lambda request: refusal if len(provider.requests) == 1 else decision("B")
    path = write_study(tmp_path, provider.judge(), 1, **STANDARD)
    table = Study.load(path).record(concurrency=1).judgments
    assert (list(table.calls), list(table.shown_verdict)) == ([2, 1], ["B", "B"])
    assert len(recorded(path)) == 3


def test_the_tidied_files_do_not_depend_on_arrival(cli, provider, tmp_path):
    listings = []
    for name, rows in (("forward", pairs(6)), ("backward", pairs(6)[::-1])):
        path = write_study(tmp_path / name, provider.judge(), rows)
        Study.load(path).pilot(2).record()
        Study.load(path).record()
        cli("cassette", "tidy", path)
        listings.append(list(map(identity, recorded(path))))
    assert listings[0] == listings[1] == sorted(listings[0])


def test_two_processes_on_one_cassette_lose_nothing_and_buy_nothing_twice(provider, tmp_path):
    provider.respond = lambda request: time.sleep(0.05)
    one = write_study(tmp_path, {"one": provider.judge()}, 5, "one.toml", **STANDARD)
    # Another model, or whichever study began later would take the other for its old name.
    two = write_study(tmp_path, {"two": provider.judge(model="other")}, 5, "two.toml", **STANDARD)
    copy = shutil.copy(two, tmp_path / "copy.toml")
    commands = ([one], [one, "--shard", "1/2"], [two], [copy])
    runs = [start("record", *command, "--yes", "--concurrency", 1) for command in commands]
    assert [(run.communicate(), run.returncode)[1] for run in runs] == [0, 0, 0, 0]
    assert len(recorded(one)) == len(provider.requests) == 20


def test_shards_merge_by_copying(cli, provider, tmp_path):
    whole = write_study(tmp_path / "whole", provider.judge(), 9)
    expected = cli("record", whole, "--yes", "--json").stdout
    merged = write_study(tmp_path / "merged", provider.judge(), 9)
    for index in (1, 2, 3):
        study = write_study(tmp_path / str(index), provider.judge(), 9)
        cli("record", study, "--yes", "--shard", f"{index}/3")
        shutil.copytree(study.parent / "cassette", merged.parent / "cassette", dirs_exist_ok=True)
    assert len(provider.requests) == 2 * 9 * 14
    assert cli("replay", merged, "--json").stdout == expected


def test_two_recordings_of_one_judgment_are_never_mixed(provider, tmp_path):
    provider.respond = at_random
    settings = {"protocols": ["pointwise-lock"]}
    paths = [write_study(tmp_path / name, provider.judge(), 6, **settings) for name in "ab"]
    tables = [Study.load(path).record().judgments for path in paths]

    def interleave(line):
        # By time alone, the first assessment would come from one run and the second from the other.
        line["provenance"]["time"] = "0" if line["stage"] == "assess-first" else "9"

    edit_cassette(paths[1], interleave)
    for file in cassette_files(paths[1]):
        for name in ("a.jsonl", "z.jsonl"):
            copy = Path(shutil.copy(file, paths[0].parent / "cassette" / name))
            assert Study.load(paths[0]).replay().judgments.equals(tables[0])
            copy.unlink()


def test_a_better_parser_reaches_old_verdicts_but_keeps_the_chain(provider, tmp_path, monkeypatch):
    asked = Counter()

    def wrapped_at_first(request):
        asked[request.prompt] += 1
        if "verdict" in request.schema["properties"]:
            return f"So {decision('A')} Done." if asked[request.prompt] == 1 else decision("B")
        return ("So {} Done." if asked[request.prompt] == 1 else "{}").format(at_random(request))

    provider.respond = wrapped_at_first
    path = write_study(tmp_path, provider.judge(), 1, protocols=["evidence-lock"])
    assert set(Study.load(path).record().judgments.shown_verdict) == {"B"}
    monkeypatch.setattr(
        "judgetape.study.tape.read_reply",
        lambda call, outcome, text, *_: call_module.read_reply(
            call, outcome, text.removesuffix("Done.")
        ),
    )
    assert set(Study.load(path).replay().judgments.shown_verdict) == {"A"}


def test_a_torn_last_line_costs_that_call(cli, provider, tmp_path):
    study = write_study(tmp_path, provider.judge(), **STANDARD)
    cli("record", study, "--yes")
    (file,) = cassette_files(study)
    file.write_bytes(file.read_bytes()[:-200])
    cli("replay", study, exit_code=1)
    cli("record", study, "--yes")
    assert (len(provider.requests), len(recorded(study))) == (5, 4)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (b'"request":{', b'"request":'),
        (b'"digest":"', b'"digest":"0'),
        (b'"attempt":1', b'"attempt":"1"'),
        (b'"choices"', b'"chaises"'),
    ],
)
def test_damage_names_the_file_and_line(cli, provider, tmp_path, old, new):
    study = write_study(tmp_path, provider.judge(), **STANDARD)
    cli("record", study, "--yes")
    (file,) = cassette_files(study)
    lines = file.read_bytes().splitlines(keepends=True)
    file.write_bytes(b"".join([lines[0], lines[1].replace(old, new), *lines[2:]]))
    for command in (["replay"], ["record", "--yes"]):
        assert (
            f"{file}, line 2: the cassette is damaged" in cli(*command, study, exit_code=2).stderr
        )
    assert len(provider.requests) == 4


def test_a_newer_format_asks_for_an_upgrade(tmp_path):
    study = write_study(tmp_path, SIMULATED)
    Study.load(study).record()
    edit_cassette(study, lambda line: line.update(format=2))
    with pytest.raises(InputError, match="Upgrade judgetape"):
        Study.load(study).replay()


def test_a_cassette_survives_git_on_windows(tmp_path):
    study = write_study(tmp_path, SIMULATED)
    expected = Study.load(study).record().to_json()
    for file in cassette_files(study):
        file.write_bytes(b"\xef\xbb\xbf" + file.read_bytes().replace(b"\n", b"\r\n") + b"\r\n")
    assert Study.load(study).replay().to_json() == expected


def test_no_file_passes_the_size_limit(tmp_path, monkeypatch):
    for module in ("store", "tidy"):
        monkeypatch.setattr(f"judgetape.cassettes.{module}.ROLLOVER_BYTES", 10_000)
    study = write_study(tmp_path, SIMULATED, 5)
    Study.load(study).record()
    assert max(file.stat().st_size for file in cassette_files(study)) <= 10_000
    assert len(recorded(study)) == 70


def test_the_digests_are_pinned(tmp_path):
    """If this fails, paid recordings have become misses. Undo the change, or give it a new name."""
    judges = {
        "budget": {"provider": "anthropic", "model": "m", "thinking_budget": 2048},
        "effort": {"provider": "anthropic", "model": "m", "effort": "high", "temperature": 1},
        "responses": {"provider": "openai", "model": "m", "effort": "high"},
        "chat": {"provider": "openai", "model": "m", "api": "chat", "temperature": 0.5},
        "local": {"provider": "openai", "model": "m", "base_url": "http://localhost:1/v1?k=v"},
        "paper-claude": SIMULATED,
        "paper-gpt": {"provider": "simulated", "preset": "paper-gpt"},
    }
    rows = pairs(1, context=[{"role": "user", "content": 'é 😀 "\\\x7f\x01\u2028</quoted_text>'}])
    names = list(protocol_module.BUILT_IN_PROTOCOLS)
    study = StudyDefinition.load(
        write_study(tmp_path, judges, rows, protocols=names, labeller="chat")
    )
    stages = [stage for protocol in study.protocols for stage in protocol.stages]
    stages += labelling_protocol().stages
    (comparison,) = study.comparisons
    inputs = labelling_sources(comparison, "BA", "because", Position.FIRST)
    inputs |= {stage.name: "a record" for stage in stages}
    digests = {}
    for name, judge in study.roster.items():
        for call in (render_call(stage, inputs) for stage in stages):
            request = judge.request(call, comparison)
            assert judge.encoded_request(call, comparison) == encode_request(request)
        calls = [Call(stage, 1, inputs) for stage in stages]
        requests = [encode_request(judge.request(call, comparison)) for call in calls]
        digests[name] = digest_of(b"".join(requests))[:16]
    assert digests == {
        "budget": "4e9a36fb9bd70715",
        "effort": "90428ae06fb782a7",
        "responses": "7a1f95ac76f62232",
        "chat": "3c45fdc9d9c45d87",
        "local": "e768d34f8317694d",
        "paper-claude": "4acce92df16ec4bc",
        "paper-gpt": "54ea3d9f8de7c432",
    }
