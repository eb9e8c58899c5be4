"""A stored reply is played by itself only for the judge that gave it."""

import json
import os
import random
import subprocess
import sys
from collections import Counter

import pytest

from judgetape import CassetteMiss, FunctionJudge, InputError, Scorer, Study
from tests.support.provider import Provider, filled
from tests.support.studies import pairs, start, write_study

pytestmark = pytest.mark.usefixtures("no_waiting")

LONGER = "def score(context, answer):\n    return len(answer)\n"
SHORTER = LONGER.replace("len", "-len")
ROWS = [row | {"answer_a": row["answer_a"] + " and more", "gold": "A"} for row in pairs(3)]


@pytest.fixture(autouse=True)
def own_modules(monkeypatch):
    """A study's folder stays on the path, where another test's absent module would be found."""
    monkeypatch.setattr(sys, "path", sys.path.copy())
    monkeypatch.delitem(sys.modules, "scorers", raising=False)


def scorer_study(folder, source=LONGER, name="score", version="1"):
    folder.mkdir(exist_ok=True)
    (folder / "scorers.py").write_bytes(source.encode())
    judge = {"provider": "python", "scorer": f"scorers:{name}", "version": version}
    return write_study(folder, judge, ROWS)


def agreement(study):
    return Study.load(study).replay().estimate("judge", "score", "agreement").value


def test_two_local_servers_do_not_share_replies(cli, provider, tmp_path):
    with Provider() as other:
        base = write_study(tmp_path, {"base": provider.judge(model="default")}, name="base.toml")
        tuned = write_study(tmp_path, {"tuned": other.judge(model="default")}, name="tuned.toml")
        cli("record", base, "--yes")
        asked = cli("record", tuned, "--yes", exit_code=2).output
        assert all(word in asked for word in ("'tuned'", "'base'", "--reuse", "--fresh"))
        assert json.loads(cli("plan", tuned, "--json").stdout)["calls"] == len(provider.requests)
        assert "--reuse" in cli("replay", tuned, exit_code=1).output
        assert not other.requests
        cli("record", tuned, "--yes", "--fresh")
        assert len(other.requests) == len(provider.requests)


def test_another_decider_is_not_given_the_first_ones_replies(provider, tmp_path):
    def study(decider):
        judges = {name: provider.judge(model="default") for name in ("writer", decider)}
        variants = {"read": {"of": "evidence-lock", "decider": decider}}
        return Study.load(
            write_study(tmp_path, judges, protocols=["evidence-lock"], variants=variants)
        )

    study("base").record()
    lacking = {(row.judge, row.protocol): row.calls for row in study("tuned").plan().rows}
    assert lacking["tuned", "read"] == 2 * 2 * 2
    assert study("tuned").plan(reuse=True).calls == 0


def test_reuse_does_not_guess_between_two_judges(cli, provider, tmp_path):
    def study(*names):
        return write_study(tmp_path, {name: provider.judge() for name in names})

    cli("record", study("base", "tuned"), "--yes")
    said = cli("record", study("new"), "--reuse", exit_code=2).output
    assert "'base', 'tuned'" in said
    cli("cassette", "rename", tmp_path / "cassette", "--judge", "tuned", "new")
    cli("replay", study("new"))


@pytest.mark.skipif(os.name != "posix", reason="needs a pseudo-terminal")
def test_a_terminal_is_asked(cli, provider, tmp_path):
    cli("record", write_study(tmp_path, {"old": provider.judge()}), "--yes")
    bought = len(provider.requests)
    keyboard, terminal = os.openpty()
    os.write(keyboard, b"reuse\n")
    run = start("record", write_study(tmp_path, {"new": provider.judge()}), stdin=terminal)
    _, said = run.communicate(timeout=100)
    os.close(keyboard), os.close(terminal)
    assert (run.returncode, len(provider.requests)) == (0, bought)
    assert "Is it the same judge" in said


@pytest.mark.parametrize(
    ("source", "name"),
    [
        (SHORTER, "score"),
        (LONGER + SHORTER.replace("score", "other"), "other"),
        (LONGER + SHORTER.replace("score", "other") + "score = other\n", "score"),
    ],
)
def test_an_edited_function_is_not_given_its_old_replies(cli, tmp_path, source, name):
    study = scorer_study(tmp_path)
    cli("record", study, "--yes")
    cli("check", study, "--update")
    scorer_study(tmp_path, source, name)
    assert "has changed" in cli("check", study, exit_code=1).output
    cli("record", study, "--yes", exit_code=2)
    cli("record", study, "--yes", "--fresh")
    assert agreement(study) == 0
    (tmp_path / "scorers.py").unlink()
    assert agreement(study) == 0
    assert agreement(scorer_study(tmp_path)) == 1


def test_a_reused_reply_follows_a_renamed_data_set(cli, tmp_path):
    cli("record", scorer_study(tmp_path), "--yes")
    for number in range(4):
        source = LONGER.replace("(answer)", f"(answer) + {number}")
        cli("record", scorer_study(tmp_path, source), "--reuse")
    judge = {"provider": "python", "scorer": "scorers:score", "version": "1"}
    study = write_study(tmp_path, judge, [row | {"dataset": "renamed"} for row in ROWS])
    for number in range(4):
        (tmp_path / "scorers.py").write_text(LONGER.replace("(answer)", f"(answer) + {number}"))
        assert agreement(study) == 1


def test_a_judge_that_stays_is_no_rival_to_a_renamed_one(cli, provider, tmp_path):
    def study(name, dataset):
        judges = {"base": provider.judge(), name: provider.judge()}
        return write_study(tmp_path, judges, pairs(2, dataset=dataset))

    cli("record", study("tuned", "old"), "--yes")
    bought = len(provider.requests)
    cli("record", study("new", "renamed"), "--reuse")
    assert len(provider.requests) == bought


def test_fresh_calls_are_not_mixed_with_those_of_an_earlier_release(cli, tmp_path, monkeypatch):
    with monkeypatch.context() as earlier_release:
        earlier_release.setattr("judgetape.study.marks.Marks.of", lambda *_: {})
        cli("record", scorer_study(tmp_path), "--yes", "--limit", "2")
    cli("record", scorer_study(tmp_path), "--yes")
    said = cli("record", scorer_study(tmp_path, SHORTER), "--yes", "--fresh", exit_code=2).output
    assert "`version`" in said
    study = scorer_study(tmp_path, SHORTER, version="2")
    cli("record", study, "--yes")
    assert agreement(study) == 0


def test_a_harmless_edit_is_reused_and_a_new_version_is_not_asked_about(cli, tmp_path):
    cli("record", scorer_study(tmp_path), "--yes")
    study = scorer_study(tmp_path, LONGER.replace("return len(answer)", "raise SystemExit"))
    cli("record", study, "--reuse")
    assert agreement(study) == 1
    cli("record", scorer_study(tmp_path, SHORTER, version="2"), "--yes")
    assert agreement(study) == 0


@pytest.mark.parametrize(
    "source",
    [
        LONGER.replace("\n", "\r\n"),
        "\ufeffimport absent_library\n\n\ndef other():\n    pass\n\n\n" + LONGER,
        "if True:\n" + "".join(f"    {line}\n" for line in LONGER.splitlines()),
        "syntax of a later Python\n" + LONGER,
    ],
)
def test_what_is_not_the_functions_own_text_does_not_matter(cli, tmp_path, source):
    cli("record", scorer_study(tmp_path), "--yes")
    assert agreement(scorer_study(tmp_path, source)) == 1


def test_a_function_is_followed_into_the_module_that_defines_it(cli, tmp_path):
    (tmp_path / "defined_here.py").write_text(LONGER)
    study = scorer_study(tmp_path, "from defined_here import score\n")
    cli("record", study, "--yes")
    (tmp_path / "defined_here.py").write_text(SHORTER)
    cli("replay", study, exit_code=1)
    assert "restart Python" in cli("record", study, "--yes", "--fresh", exit_code=2).output


def test_functions_in_code_are_known_by_their_source(tmp_path):
    def study(function):
        judges = {"judge": Scorer(function, version="1")}
        return Study(data=ROWS, judges=judges, cassette=str(tmp_path))

    study(lambda context, answer: len(answer)).record()
    assert study(lambda context, answer: len(answer)).plan().calls == 0
    with pytest.raises(InputError, match=r"record\(reuse=False\)"):
        study(lambda context, answer: -len(answer)).record()


def test_a_function_is_known_behind_a_decorator_that_hides_it(tmp_path):
    def logged(function):
        return lambda context, answer: function(context, answer)

    def study(function):
        judges = {"judge": Scorer(logged(function), version="1")}
        return Study(data=ROWS, judges=judges, cassette=tmp_path)

    def longer(context, answer):
        return len(answer)

    study(longer).record()
    study(longer).replay()
    with pytest.raises(CassetteMiss, match="has changed"):
        study(lambda context, answer: -len(answer)).replay()


def test_a_function_with_no_file_is_known_by_its_code(tmp_path):
    def status(sign):
        scorer = f"Scorer(lambda context, answer: {sign}len(answer), version='1')"
        program = f"from judgetape import *; Study(data={ROWS}, judges={{'j': {scorer}}}).record()"
        run = [sys.executable, "-c", program]
        return subprocess.run(run, cwd=tmp_path, capture_output=True).returncode

    assert [status(""), status(""), status("-")] == [0, 0, 1]


def test_a_scorer_is_called_once_for_each_context_and_answer(cli, tmp_path):
    asked = Counter()

    def score(context, answer):
        asked[context, answer] += 1
        return len(answer)

    rows = [
        {"id": f"{q}-{a}-{b}", "context": q, "answer_a": "x" * a, "answer_b": "y" * b, "gold": "A"}
        for q in "pq"
        for a in (4, 5, 6)
        for b in (1, 2, 3)
    ]

    def study(name):
        return Study(data=rows, judges={name: Scorer(score, version="1")}, cassette=str(tmp_path))

    assert study("old").plan().calls == 2 * 6
    study("old").pilot(2).record()
    study("old").record()
    results = study("new").record(reuse=True)
    assert (len(asked), asked.total()) == (12, 12)
    assert results.estimate("new", "score", "agreement").value == 1
    assert study("new").plan().calls == 0


@pytest.mark.parametrize("seed", range(8))
def test_no_judgment_gets_another_judges_reply(tmp_path, seed):
    """Each judge signs its replies. They all get the same requests, from the same function."""
    rng, serial = random.Random(seed), iter(range(10**6))

    def signing(name):
        def ask(messages, schema):
            reply = filled(schema, random.Random(0))
            return json.dumps(reply | {"signed": f"<{name}>", "serial": next(serial)})

        return FunctionJudge(ask, version="1", concurrency=1)

    for _ in range(6):
        rows = [row | {"dataset": rng.choice("xy")} for row in rng.sample(pairs(4), 3)]
        rows += [rows[0] | {"id": "copy"}] * rng.randrange(2)
        names = rng.sample("abc", rng.randint(1, 2))
        study = Study(
            data=rows,
            judges={name: signing(name) for name in names},
            protocols=["evidence-lock"],
            variants={rng.choice(["again", "anew"]): {"of": "evidence-lock"}},
            cassette=str(tmp_path),
        )
        part = rng.choice([study, study.pilot(2), study.shard(1, 1)])
        missing, before = part.plan().calls, next(serial)
        if missing:
            with pytest.raises(CassetteMiss):
                part.replay()
        else:
            part.replay()
        if part.plan().doubts:
            with pytest.raises(InputError):
                part.record(progress=False)
        part.record(reuse=False, progress=False)
        assert next(serial) - before - 1 <= missing
        calls = study.calls()
        assert all(f"<{call.answered_by}>" in call.reply for call in calls.itertuples())
        assert calls.reply.is_unique
