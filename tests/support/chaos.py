"""Record a study while the server misbehaves and the recorder is killed.

At full size: python -m tests.support.chaos
"""

import random
import tempfile
import time
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from judgetape import Study
from tests.support.provider import API_NAMES, Http, Provider, by_prompt, error
from tests.support.studies import identity, recorded, start, write_study

FAULT_SHARE = 0.2


class Outcome(NamedTuple):
    results: str
    undisturbed_results: str
    kills: int
    requests: int
    stored: int
    asked_again: int
    faults: Counter


def _fault(kind, provider, request):
    whole = provider.whole(request)
    half = whole.body[: len(whole.body) // 2]
    return {
        "429": error(429, headers={"retry-after-ms": "10"}, type="rate_limit_error"),
        "500": error(500, type="api_error"),
        "529": error(529, type="overloaded_error"),
        "stream ends early": Http(200, half, whole.headers),
        "connection drops": Http(200, half, whole.headers, cut=True),
        "HTML page": Http(200, b"<html>Please wait</html>", {"content-type": "text/html"}),
    }[kind]


def _what_is_asked(body):
    return body["model"], (body.get("messages") or body["input"])[0]["content"]


def _stored(study):
    return Counter(_what_is_asked(line["request"]["body"]) for line in recorded(study))


def chaos_run(folder, comparisons, kills, seed):
    rng, faults = random.Random(seed), Counter()
    kinds = ["429", "500", "529", "stream ends early", "connection drops", "HTML page"]
    with Provider() as provider:
        judges = {api: provider.judge(api, model=api) for api in API_NAMES}
        calm = write_study(folder / "calm", judges, comparisons)
        undisturbed = Study.load(calm).record(progress=False).to_json()
        needed = _stored(calm)
        study = write_study(folder / "chaos", judges, comparisons)
        answered = []

        def respond(request):
            if rng.random() < FAULT_SHARE:
                kind = kinds[faults.total() % len(kinds)]
                faults[kind] += 1
                return _fault(kind, provider, request)
            answered.append(_what_is_asked(request.body))
            return by_prompt(request)

        provider.respond, provider.requests = respond, []
        killed = asked_again = 0
        while True:
            allowed, answered[:] = needed - _stored(study), []
            run = start("record", study, "--yes", "--concurrency", 16)
            if killed < kills:
                moment = rng.randint(1, needed.total() // (kills + 1))
                while len(answered) < moment and run.poll() is None:
                    time.sleep(0.001)
                run.kill()
            errors = run.communicate()[1]
            time.sleep(0.1)
            asked_again += (Counter(answered) - allowed).total()
            if run.returncode == 0:
                break
            assert killed < kills or run.returncode == 3, errors
            killed += killed < kills
        stored = len(set(map(identity, recorded(study))))
        assert stored == len(recorded(study))
        results = Study.load(study).replay().to_json()
        return Outcome(
            results, undisturbed, killed, len(provider.requests), stored, asked_again, faults
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        outcome = chaos_run(Path(scratch), comparisons=120, kills=20, seed=20260803)
    print("results equal:", outcome.results == outcome.undisturbed_results)
    print(dict(list(outcome._asdict().items())[2:]))
