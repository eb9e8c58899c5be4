"""A stored reply is never bought again because a name changed, and never serves two draws."""

import json
import random

import pytest

from judgetape import FunctionJudge, Study
from tests.support.provider import at_random, error, filled
from tests.support.studies import MINE, cassette_files, pairs, recorded, write_study

pytestmark = pytest.mark.usefixtures("no_waiting")
LOCK = {"protocols": ["evidence-lock"]}


@pytest.fixture
def record(provider, tmp_path):
    """Record, and give the number of calls that were bought and the judges' verdicts."""
    provider.respond = at_random

    def run(judges, rows=3, reuse=True, **settings):
        before = len(provider.requests)
        tables = {name: provider.judge(model=model) for name, model in judges.items()}
        study = Study.load(write_study(tmp_path, tables, rows, **(LOCK | settings)))
        planned, results = study.plan(reuse=reuse).calls, study.record(reuse=reuse, progress=False)
        assert len(provider.requests) - before == planned
        return planned, [row.shown_verdict for row in results.rows]

    return run


def split(rows):
    return [row | {"dataset": f"part-{number}"} for number, row in enumerate(rows)]


@pytest.mark.parametrize(
    ("name", "rows"),
    [
        ("new", pairs(3)),
        ("old", pairs(3, dataset="renamed")),
        ("new", split(pairs(3))),
        ("old", [row | {"id": f"other-{row['id']}"} for row in pairs(3)]),
    ],
)
def test_a_new_name_buys_nothing(record, name, rows):
    settings = {"repeats": 2, "variants": {"again": {"of": "evidence-lock"}}}
    bought, verdicts = record({"old": "m"}, **settings)
    assert bought == 3 * 2 * 2 * 3
    assert record({name: "m"}, rows, reuse=name != "old" or None, **settings) == (0, verdicts)


def test_the_labellers_calls_are_kept_too(record):
    assert record({"old": "m"}, labeller="old")[0] == 18
    assert record({"new": "m"}, labeller="new")[0] == 0


def test_a_name_may_pass_to_another_model(record):
    _, first = record({"judge": "one"})
    _, second = record({"judge": "two"})
    bought, verdicts = record({"a": "one", "b": "two", "judge": "three"})
    assert (bought, verdicts[0:2], verdicts[2:4]) == (12, first[:2], second[:2])


def test_judges_with_the_same_settings_stay_separate_draws(record, tmp_path):
    record({"old": "m"})
    assert record({"a": "m", "b": "m"})[0] == 12
    assert record({"a": "m", "b": "m", "c": "m"})[0] == 12
    assert record({"a": "m", "b": "m", "z": "m"})[0] == 0
    ids = [line["id"] for line in recorded(tmp_path / "study.toml") if line["judge"] in "abz"]
    assert len(set(ids)) == len(ids) == 36


def test_repeats_and_copies_of_a_pair_stay_separate_draws(record):
    rows = pairs(1)
    record({"old": "m"}, rows)
    assert record({"new": "m"}, [*rows, rows[0] | {"id": "copy"}], repeats=2)[0] == 16 - 4


def test_a_renamed_variant_is_kept_but_another_protocol_draws_its_own_record(record):
    record({"judge": "m"}, variants={"half": {"of": "evidence-lock", "omit": 0.5}})
    assert record({"judge": "m"}, variants={"lossy": {"of": "evidence-lock", "omit": 0.5}})[0] == 0
    assert record({"judge": "m"}, protocols=["record-with-sources"])[0] == 12


def test_after_a_split_every_command_finds_the_calls(record, provider, tmp_path):
    _, verdicts = record({"judge": "m"})
    study = Study.load(write_study(tmp_path, provider.judge(model="m"), split(pairs(3)), **LOCK))
    assert (study.plan().renamed, study.plan().calls, study.pilot(1).plan().calls) == (12, 0, 0)
    assert [row.shown_verdict for row in study.replay().rows] == verdicts
    assert len(study.calls()) == 12


@pytest.mark.parametrize("new_id", ["{}", "other-{}"])
def test_comparisons_with_one_deciding_request_keep_their_own(provider, tmp_path, new_id):
    provider.respond = at_random
    variants = {"bare": {"of": "evidence-lock", "omit": 1}}
    for name, ids in (("old", "{}"), ("new", new_id)):
        rows = [row | {"id": ids.format(row["id"])} for row in pairs(8)]
        judges = {name: provider.judge()}
        study = Study.load(write_study(tmp_path, judges, rows, variants=variants, **LOCK))
        bought = len(provider.requests)
        study.record(reuse=True)
    assert len(provider.requests) == bought


@pytest.mark.parametrize(("name", "rows"), [("new", pairs(2)), ("old", split(pairs(2)))])
@pytest.mark.parametrize("batch", [False, True])
def test_a_batch_that_is_out_is_kept(cli, provider, tmp_path, name, rows, batch):
    provider.after_submission = lambda: error(500)
    study = write_study(tmp_path, {"old": provider.judge()}, **LOCK)
    cli("record", study, "--yes", "--batch", exit_code=3)
    provider.after_submission = lambda: None
    Study.load(write_study(tmp_path, {name: provider.judge()}, rows, **LOCK)).record(
        batch=batch, reuse=True
    )
    assert len(provider.requests) == 8


def test_a_name_that_returns_does_not_share_its_replies_with_its_heir(record, cli, tmp_path):
    _, first = record({"old": "m"}, 6)
    assert record({"new": "m"}, 6) == (0, first)
    bought, both = record({"old": "m", "new": "m"}, 6)
    assert bought == 6 * 2 * 2
    assert [it for start in range(0, 24, 4) for it in both[start : start + 2]] == first
    cli("cassette", "tidy", tmp_path / "study.toml", "--prune", "--yes")
    assert record({"old": "m", "new": "m"}, 6) == (0, both)


def test_a_variant_gets_the_verdicts_of_the_function_that_it_names(tmp_path):
    def saying(verdict):
        def ask(messages, schema):
            return json.dumps(filled(schema, random.Random(0)) | {"verdict": verdict})

        return FunctionJudge(ask, version="1")

    for decider, verdict in (("first", "A"), ("never", "tie")):
        table = (
            Study(
                data=pairs(2),
                judges={"first": saying("A"), "never": saying("tie")},
                variants={"read": {"of": "evidence-lock", "decider": decider}},
                cassette=str(tmp_path / "cassette"),
                **LOCK,
            )
            .record(progress=False)
            .judgments
        )
        assert set(table[table.protocol == "read"].shown_verdict) == {verdict}


def test_an_unfinished_protocol_keeps_its_records_under_a_new_name(record, tmp_path):
    for name in ("one", "two"):
        (tmp_path / f"{name}.toml").write_text(MINE)
    record({"judge": "m"}, protocols=["one.toml"])
    study = tmp_path / "study.toml"
    notes = [line for line in recorded(study) if line["stage"] == "notes"]
    (file,) = cassette_files(study)
    file.write_text("".join(f"{json.dumps(line)}\n" for line in notes))
    bought, _ = record({"judge": "m"}, protocols=["two.toml"])
    assert bought == 3 * 2
