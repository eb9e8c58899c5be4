"""One scheduler serves live, batched and simulated judges, alone and together."""

from collections import Counter

import pytest

from judgetape import Study
from judgetape.recording import scheduler
from judgetape.study.walk import Walk
from tests.support.studies import SIMULATED, identity, recorded, write_study

pytestmark = pytest.mark.usefixtures("no_waiting")


@pytest.mark.parametrize("way", ["live", "batch", "simulated"])
def test_a_judgment_of_two_stages_is_followed_once(provider, tmp_path, monkeypatch, way):
    followed = Counter()

    def walk(tasks, stored):
        followed.update(task.key for task in tasks)
        return Walk(tasks, stored)

    monkeypatch.setattr(scheduler, "Walk", walk)
    judge = SIMULATED if way == "simulated" else provider.judge()
    study = write_study(tmp_path, judge, 20, protocols=["evidence-lock"])
    Study.load(study).record(batch=way == "batch")
    assert list(followed.values()) == [1] * 40
    assert len(recorded(study)) == 80


@pytest.mark.parametrize("held_bytes", [0, 20_000, scheduler.MOST_HELD_BYTES])
def test_the_three_ways_hand_work_to_each_other(provider, tmp_path, monkeypatch, held_bytes):
    """Also when there is no room to hold the walks that wait for a batch."""

    def recording(name, **options):
        judges = {
            "batched": provider.judge("messages"),
            "live": provider.judge(provider="cerebras"),
            "free": SIMULATED,
        }
        variants = {"other": {"of": "evidence-lock", "decider": "batched"}}
        settings = {"protocols": ["evidence-lock"], "variants": variants, "labeller": "live"}
        study = write_study(tmp_path / name, judges, 12, **settings)
        return Study.load(study).record(**options).to_json(), recorded(study)

    expected, _ = recording("live")
    provider.requests = []
    monkeypatch.setattr(scheduler, "MOST_HELD_BYTES", held_bytes)
    results, lines = recording("mixed", batch=True)
    assert results == expected
    assert len(set(map(identity, lines))) == len(lines)
    # Of each judgment's four calls, only a simulated judge's own two are not sent.
    assert len(provider.requests) == len(lines) - 2 * 24 == 10 * 24


def test_a_broken_judge_is_stopped_though_its_walks_were_dropped(
    cli, provider, tmp_path, monkeypatch
):
    monkeypatch.setattr(scheduler, "MOST_HELD_BYTES", 0)
    provider.respond = lambda request: "I like the first one."
    cli("record", write_study(tmp_path, provider.judge(), 40), "--yes", "--batch", exit_code=3)
    assert len(provider.requests) == 30
