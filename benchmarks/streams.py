"""What `record` costs when replies come as a provider streams them, and when answers are long."""

import json
import sys
import threading
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from shutil import rmtree
from tempfile import mkdtemp
from unittest.mock import patch

import numpy as np

import judgetape
from benchmarks.process import JUDGETAPE, Cost, measured
from benchmarks.workload import CALLS_A_COMPARISON, MODELS, remote_judges, respond
from judgetape.data.reader import write_comparisons
from judgetape.data.synthetic import synthetic_comparisons
from tests.support.provider import Http, Provider, Request
from tests.support.studies import pairs, write_study

EVENTS = 2000
CALLS = (14, 126)
PEER_CALLS = (14, 56)
ROUNDS = 3
CONCURRENCY = 8
ANSWER_CHARACTERS = 100_000
LONG_CALLS = (1_400, 5_600)

_MODELS = MODELS | {"chat": MODELS["responses"]}
_HTTPX2_ALONE = """
import sys, httpx2
from concurrent.futures import ThreadPoolExecutor
url, request, concurrency, calls = sys.argv[1:]
client = httpx2.Client(trust_env=False, timeout=60)
def call(_):
    with client.stream("POST", url, content=request) as answer:
        assert answer.raise_for_status().read()
list(ThreadPoolExecutor(int(concurrency)).map(call, range(int(calls))))
"""

Row = tuple[str, ...]


class _Streamer(Provider):
    """Sends each reply's text in `EVENTS` events, each in its own write."""

    def __init__(self) -> None:
        super().__init__(self._stream)
        self._events: dict[str, list[bytes]] = {}
        self._splitting = threading.Lock()

    def _stream(self, request: Request) -> Http | str:
        if not request.schema:
            return respond(request)
        assert request.body["stream"]
        # Made once for each schema, so that the server is not what the client waits for.
        kind = f"{request.path} {request.schema}"
        with self._splitting:
            if kind not in self._events:
                with patch(f"{request.api.__module__}.pieces", _pieces):
                    whole = self.whole(request, respond(request)).body
                self._events[kind] = [event + b"\n\n" for event in whole.split(b"\n\n")[:-1]]
        return Http(200, iter(self._events[kind]), {"content-type": "text/event-stream"})


def _pieces(text: str) -> list[str]:
    return [text[len(text) * at // EVENTS : len(text) * (at + 1) // EVENTS] for at in range(EVENTS)]


def _study(scratch: Path, server: Provider, api: str, calls: int) -> Path:
    folder = Path(mkdtemp(dir=scratch))
    # This is one judge, and so half of a comparison's calls.
    comparisons = synthetic_comparisons(2 * calls // CALLS_A_COMPARISON)
    write_comparisons(folder / "data.jsonl", comparisons)
    path: Path = write_study(folder, server.judge(api, model=_MODELS[api]), data=["data.jsonl"])
    return path


def _record(scratch: Path, server: Provider, api: str, calls: int) -> Cost:
    study = _study(scratch, server, api, calls)
    return measured(JUDGETAPE, "record", study, "--yes", "--concurrency", CONCURRENCY)


def _read_alone(server: Provider, calls: int) -> Cost:
    """Make the server's last call again and again."""
    last = server.requests[-1]
    asked = (server.url + last.path, json.dumps(last.body), CONCURRENCY, calls)
    return measured(sys.executable, "-c", _HTTPX2_ALONE, *asked)


def _peer(scratch: Path, server: Provider, api: str, python: Path, calls: int) -> Cost:
    folder = _study(scratch, server, api, calls).parent
    script = Path(__file__).with_name("inspect_peer.py")
    protocols = Path(judgetape.__path__[0], "protocols/builtin")
    homes = dict.fromkeys(("INSPECT_CACHE_DIR", "XDG_DATA_HOME", "XDG_CACHE_HOME"), str(folder))
    return measured(python, script, folder, protocols, server.url, api, environment=homes)


def _a_call(runs: list[Callable[[int], Cost]], sizes: tuple[int, int], rounds: int) -> list[float]:
    """Each run's CPU seconds a call, from the difference between two sizes, so with no start-up.

    The runs take turns, and the quickest round counts, since other work only ever adds time.
    """
    seconds = np.min([[[run(it).cpu for it in sizes] for run in runs] for _ in range(rounds)], 0)
    return [float(large - small) / (sizes[1] - sizes[0]) for small, large in seconds]


def _met(is_met: bool) -> str:
    return "met" if is_met else "MISSED"


def streams(scratch: Path, peer_python: Path) -> Iterator[Row]:
    for api in _MODELS:
        with _Streamer() as server:
            recording = partial(_record, scratch, server, api)
            ours, floor = _a_call([recording, partial(_read_alone, server)], CALLS, ROUNDS)
            (peer,) = _a_call([partial(_peer, scratch, server, api, peer_python)], PEER_CALLS, 1)
        yield (
            f"`record`, {EVENTS:,} events a reply, {api.title()}",
            f"{ours * 1e3:.1f} ms a call",
            f"httpx2 alone {floor * 1e3:.1f} ms; inspect-ai {peer * 1e3:.0f} ms",
            f"{ours / floor:.2f} times; {ours / peer:.2f} of it",
            f"1.15 times: {_met(ours <= 1.15 * floor)}; a sixth: {_met(ours <= peer / 6)}",
        )


def long_answers(scratch: Path) -> Iterator[Row]:
    """The study holds its comparisons. Memory may grow by those, and not by their calls."""
    for way, options in (("live", ()), ("in batches", ("--batch",))):
        small, large = (_record_long(scratch, calls, options) for calls in LONG_CALLS)
        added = (LONG_CALLS[1] - LONG_CALLS[0]) // CALLS_A_COMPARISON * 2 * ANSWER_CHARACTERS / 1e6
        yield (
            f"`record` {way}, 100 kB answers, {LONG_CALLS[0]:,} and {LONG_CALLS[1]:,} calls",
            f"{small:.0f} and {large:.0f} MB",
            f"the added comparisons hold {added:.0f} MB",
            f"{(large - small) / added:.1f} times that",
            f"growth of twice that: {_met(large - small <= 2 * added)}",
        )


def _record_long(scratch: Path, calls: int, options: tuple[str, ...]) -> float:
    rows = pairs(calls // CALLS_A_COMPARISON)
    for row in rows:
        for side in ("answer_a", "answer_b"):
            row[side] = (f"{row[side]} and so on. " * ANSWER_CHARACTERS)[:ANSWER_CHARACTERS]

    def forgetful(request: Request) -> str:
        server.requests.clear()
        return respond(request)

    with Provider(forgetful) as server:
        study = write_study(scratch / "long", remote_judges(server), rows)
        cost = measured(JUDGETAPE, "record", study, "--yes", *options)
    rmtree(study.parent)
    return cost.megabytes
