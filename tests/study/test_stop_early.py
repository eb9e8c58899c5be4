"""With stop_early, a study buys calls only until its claims are settled, and is then whole."""

import json
import random
import re
import time

import pytest

from judgetape import FunctionJudge, RecordingIncomplete, Study
from judgetape.analysis.robust import Z_BY_LOOK, robust_interval
from judgetape.study.definition import StudyDefinition
from tests.support.provider import error
from tests.support.studies import identity, pairs, recorded, start, write_study

pytestmark = pytest.mark.usefixtures("no_waiting")
LOSSY = {"provider": "simulated", "omission": 0.9}
LOSES = {"protocol": "evidence-lock", "reference": "standard", "below": 0}
GOOD = {"good": {"above": 0.7}}


def shown(prompt):
    number, first = re.search(r"ANSWER-(\d+)-(\w)", prompt).groups()
    return int(number), first


def reply(prompt, is_right):
    number, first = shown(prompt)
    verdict = "A" if (first == "xy"[number % 2]) == is_right else "B"
    return json.dumps({"explanation": "So it is.", "verdict": verdict})


def mostly_right(request):
    return reply(request.prompt, shown(request.prompt)[0] % 7 != 0)


def hosted(provider, folder, **keys):
    provider.respond = mostly_right
    keys = {"protocols": ["standard"], "claims": GOOD, "stop_early": True, **keys}
    return write_study(folder, provider.judge(), 300, **keys)


def test_the_worked_example(tmp_path):
    """In each tenth, 3 comparisons differ by -1, 18 by -1/2 and 6 by +1/2."""

    def judge(wrong_orders):
        def ask(messages, schema):
            number, first = shown(prompt := messages[-1]["content"])
            return reply(prompt, "xy".index(first) >= wrong_orders(places[number] % 150))

        return FunctionJudge(ask, "1")

    judges = {
        "new": judge(lambda place: 2 if place < 3 else place < 21),
        "old": judge(lambda place: 21 <= place < 27),
    }
    claims = {"worse": {"judge": "new", "reference_judge": "old", "below": 0}}
    keys = {"protocols": ["standard"], "claims": claims, "stop_early": True}
    study = Study(data=pairs(1500), judges=judges, cassette=tmp_path / "c", **keys)
    order = study._definition.in_turn()
    places = {int(comparison.id[1:]): place for place, comparison in enumerate(order)}
    results = study.record()
    (row,) = results.claim_rows
    assert (row.status, row.look, row.n) == ("holds", 2, 300)
    assert (row.low, row.high) == pytest.approx((-0.1050, -0.0142), abs=1e-4)
    assert (len(results.rows), results.calls_saved) == (300 * 4, 1200 * 4)
    # Every other result has the same boundary, 3.152.
    other = results.judge_contrast("old", "standard")
    assert (other.low, other.high) == pytest.approx((0.0142, 0.1050), abs=1e-4)


def test_the_worked_first_look_is_undecided():
    differences = [-1] * 3 + [-0.5] * 18 + [0.5] * 6 + [0] * 123
    found = robust_interval(differences, signed=True, widening=Z_BY_LOOK[0] / 1.959964)
    assert (found.low, found.high) == pytest.approx((-0.1333, 0.0149), abs=1e-4)


def test_the_stop_is_the_same_however_the_replies_come(cli, provider, tmp_path):
    def run(name, *options, respond=mostly_right):
        study, provider.requests = hosted(provider, tmp_path / name), []
        provider.respond = respond
        results = cli("record", study, "--yes", "--json", *options).stdout
        return results, sorted(map(identity, recorded(study))), len(provider.requests)

    def jittery(request):
        time.sleep(random.random() / 100)
        return mostly_right(request)

    results, calls, bought = expected = run("one", "--concurrency", 1)
    (claim,) = json.loads(results)["claims"]
    assert claim["status"] == "holds"
    assert bought == len(calls) == 2 * claim["n"] == 60 * claim["look"] < 600
    assert run("many", "--concurrency", 64, respond=jittery) == expected
    assert run("batches", "--batch") == expected

    study, provider.requests = hosted(provider, tmp_path / "killed"), []
    provider.respond = jittery
    process = start("record", study, "--yes")
    while len(provider.requests) < 70 and process.poll() is None:
        time.sleep(0.005)
    process.kill()
    process.communicate()
    assert cli("record", study, "--yes", "--json").stdout == results
    assert sorted(map(identity, recorded(study))) == calls


def test_a_call_with_no_reply_holds_up_the_next_look(provider, tmp_path):
    study = hosted(provider, tmp_path)
    first = StudyDefinition.load(study).in_turn()[0].context
    provider.respond = lambda request: error(400, "odd") if first in request.prompt else None
    with pytest.raises(RecordingIncomplete, match="2 calls brought no reply"):
        Study.load(study).record()
    assert len(provider.requests) == 60


def test_turning_it_off_records_the_rest_and_on_again_loses_nothing(cli, provider, tmp_path):
    study = hosted(provider, tmp_path)
    cli("record", study, "--yes", "--limit", 5)
    stopped = cli("record", study, "--yes", "--json").stdout
    cli("record", hosted(provider, tmp_path, stop_early=False), "--yes")
    assert len(provider.requests) == len(recorded(study)) == 600
    assert cli("replay", hosted(provider, tmp_path), "--json").stdout == stopped
    cli("cassette", "tidy", "--prune", "--yes", study)
    assert len(recorded(study)) == 600


def test_a_plan_gives_the_least_and_the_most(cli, provider, tmp_path):
    def plan(**keys):
        judge = provider.judge(price={"input": 1, "output": 1})
        return Study.load(write_study(tmp_path, judge, 100, claims=GOOD, **keys)).plan()

    whole, early = plan(), plan(stop_early=True)
    # The first look, at 10 clusters, is skipped.
    assert (early.least_calls, early.calls) == (20 * 14, 100 * 14)
    assert early.cost == pytest.approx((whole.cost.low / 5, whole.cost.high))
    assert "280 to 1,400 calls" in str(early)


@pytest.fixture(scope="module")
def stopped(cli, tmp_path_factory):
    """`structured` is in no claim, and the clusters hold three comparisons each."""
    rows = [row | {"cluster": f"c{n // 3}"} for n, row in enumerate(pairs(300))]
    claims = {"loses": LOSES, "fair": {"protocol": "standard", "metric": "tie_rate", "below": 0.5}}
    keys = {"protocols": ["standard", "structured", "evidence-lock"], "claims": claims}
    study = write_study(tmp_path_factory.mktemp("stopped"), LOSSY, rows, stop_early=True, **keys)
    return study, cli("record", study)


def test_a_protocol_that_no_claim_needs_is_recorded_in_full(stopped):
    results = Study.load(stopped[0]).replay()
    loses, fair = results.claim_rows
    sizes = [results.estimate("judge", name).n for name in ("standard", "structured")]
    assert sizes == [30 * loses.look, 300]
    assert (fair.look, fair.n, fair.clusters) == (2, 60, 20)
    assert loses.look < 10
    assert results.contrast("judge", "structured").left_out == 0
    assert "Look 2 of 10. Open claims: loses and fair." in stopped[1].stderr


def test_every_command_takes_a_stopped_study_as_whole(cli, stopped):
    study, size = stopped[0], len(recorded(stopped[0]))
    saved = f"saved {300 * 8 - size:,} calls"
    assert "Nothing to record" in cli("record", study).stderr
    assert json.loads(cli("plan", study, "--json").stdout)["calls"] == 0
    cli("report", study, "-o", page := study.with_name("page.html"), "--no-text")
    assert saved in page.read_text()
    cli("report", study, "-o", page)
    cli("diagnose", study)
    assert "robust intervals" in " ".join(cli("replay", study, "--paper").stdout.split())
    for command in (["replay"], ["check", "--update"], ["check"], ["cassette", "verify"]):
        assert saved in " ".join(cli(*command, study).stdout.split())
    assert saved in " ".join(cli("cassette", "tidy", "--prune", study).output.split())
    assert len(recorded(study)) == size


def test_shards_are_refused(cli, stopped):
    assert "take stop_early out" in cli("record", stopped[0], "--shard", "1/2", exit_code=2).stderr


def test_a_variant_and_a_panel_keep_what_they_rest_on_going(tmp_path):
    judges = {
        name: {**LOSSY, "omission": share}
        for name, share in zip("abc", (0.9, 0.8, 0.7), strict=True)
    }
    claims = {
        "jury": {**LOSES, "judge": "jury"},
        "a": {"judge": "a", "protocol": "again", "below": 0.999},
    }
    keys = {
        "protocols": ["standard", "evidence-lock"],
        "variants": {"again": {"of": "evidence-lock"}},
        "panels": {"jury": {"judges": list(judges)}},
    }
    path = write_study(tmp_path, judges, 200, claims=claims, stop_early=True, **keys)
    results = Study.load(path).record()
    sizes = {(row.judge, row.protocol): row.comparisons for row in results.validity_rows}
    assert sizes["b", "again"] == sizes["b", "evidence-lock"] == 200
    assert sizes["a", "again"] == sizes["jury", "again"] == 20
    assert sizes["a", "standard"] == sizes["jury", "evidence-lock"] == results.claim_rows[0].n < 200


def test_a_corrected_win_rate_does_not_stop(tmp_path):
    def sizes(**keys):
        claims = {"c": {"metric": "win_rate", "model": "v2", "above": 0.1}}
        rows = pairs(200, metadata={"model_a": "v1", "model_b": "v2"})
        keys |= {"protocols": ["standard"], "claims": claims, "stop_early": True}
        return Study.load(write_study(tmp_path, LOSSY, rows, **keys)).record().claim_rows[0].n

    assert sizes() < sizes(random_labels=True) == 200


def test_a_win_rate_is_not_settled_on_a_few_clusters_of_its_own(tmp_path):
    """The study has clusters enough for a look, but the two models meet in only four."""
    rows = pairs(200)
    for number, row in enumerate(rows[:100]):
        row |= {"cluster": f"topic {number % 4}", "metadata": {"model_a": "v1", "model_b": "v2"}}
    claims = {"c": {"metric": "win_rate", "model": "v2", "above": 0.01}}
    path = write_study(
        tmp_path, LOSSY, rows, protocols=["standard"], claims=claims, stop_early=True
    )
    (claim,) = Study.load(path).record().claim_rows
    assert (claim.look, claim.n, claim.clusters) == (10, 100, 4)
