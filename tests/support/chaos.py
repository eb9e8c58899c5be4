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
from tests.support.provider import API_NAMES, Http, Provider, by_prompt, delta, error, stream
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


def _faults(provider, request):
    """Each way in which a call may bring no reply."""
    whole = provider.whole(request)
    half = whole.body[: len(whole.body) // 2]
    limit = {"code": "rate_limit_exceeded", "message": "Please try again in 10ms."}
    crowd = {"code": 500, "message": "Context size has been exceeded."}
    overload = stream({"type": "error", "error": {"type": "overloaded_error"}})
    return {
        "429": error(429, headers={"retry-after-ms": "10"}, type="rate_limit_error"),
        "500": error(500, type="api_error"),
        "529": error(529, type="overloaded_error"),
        "stream ends early": Http(200, half, whole.headers),
        "connection drops": Http(200, half, whole.headers, cut=True),
        "HTML page": Http(200, b"<html>Please wait</html>", {"content-type": "text/html"}),
        "rate limit in a stream": stream({"type": "error", "error": limit}),
        "overload in a stream": overload,
        "overload after output": Http(200, half + b"\n\n" + overload.body, whole.headers),
        "crowded cache": stream({"error": crowd}),
        "only pings": Http(200, pings(), whole.headers),
    }


def pings():
    while True:
        yield b": ping\n\n"
        time.sleep(0.05)


def _oddly_whole(provider, request, rng):
    """A whole reply in one of the forms that servers really send."""
    whole = provider.whole(request)
    forms = [whole, Http(200, whole.body, whole.headers, cut=True)]
    if request.api.name == "chat":
        text, usage = by_prompt(request), {"usage": {"prompt_tokens": 100, "completion_tokens": 50}}
        thought = {"type": "thinking", "thinking": [{"type": "text", "text": "Hm \ud83d"}]}
        parts = [
            delta(content=[thought, {"type": "text", "text": text[:9]}]),
            delta(content=text[9:]),
        ]
        model = {"model": request.body["model"]}
        forms += [
            stream(*parts, model | usage, done=True),
            stream(*parts, delta("stop") | model | usage),
        ]
    return rng.choice(forms)


def _what_is_asked(body):
    return body["model"], (body.get("messages") or body["input"])[0]["content"]


def _stored(study):
    return Counter(_what_is_asked(line["request"]["body"]) for line in recorded(study))


def chaos_run(folder, comparisons, kills, seed):
    rng, faults = random.Random(seed), Counter()
    with Provider() as provider:
        judges = {api: provider.judge(api, model=api, timeout=3) for api in API_NAMES}
        calm = write_study(folder / "calm", judges, comparisons)
        undisturbed = Study.load(calm).record(progress=False).to_json()
        needed = _stored(calm)
        study = write_study(folder / "chaos", judges, comparisons)
        answered = []

        def respond(request):
            if rng.random() < FAULT_SHARE:
                kinds = list(_faults(provider, request).items())
                kind, fault = kinds[faults.total() % len(kinds)]
                faults[kind] += 1
                return fault
            answered.append(_what_is_asked(request.body))
            return _oddly_whole(provider, request, rng)

        provider.respond, provider.requests = respond, []
        killed = asked_again = 0
        while True:
            allowed, answered[:] = needed - _stored(study), []
            run = start("record", study, "--yes", "--concurrency", 16)
            if killed < kills:
                moment = rng.randint(1, needed.total() // (kills + 1))
                while len(answered) < moment and run.poll() is None:
                    time.sleep(0.005)
                rng.choice([run.kill, run.terminate])()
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
