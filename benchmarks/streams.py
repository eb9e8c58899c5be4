"""What `record` costs when replies come as a provider streams them, and when answers are long."""

import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from shutil import rmtree
from tempfile import mkdtemp
from unittest.mock import patch

import httpx2
from click.testing import CliRunner

import judgetape
from benchmarks.process import JUDGETAPE, measured
from benchmarks.rows import Row, met
from benchmarks.workload import CALLS_A_COMPARISON, MODELS, remote_judges, respond
from judgetape.cli.main import main
from judgetape.data.reader import write_comparisons
from judgetape.data.synthetic import synthetic_comparisons
from tests.support.provider import Http, Provider, Request
from tests.support.studies import pairs, write_study

EVENTS = 2000
CALLS = (14, 70)
PEER_CALLS = (14, 42)
ROUNDS = 3
CONCURRENCY = 8
ANSWER_CHARACTERS = 100_000
LONG_CALLS = (1_400, 4_200)

_MODELS = MODELS | {"chat": MODELS["responses"]}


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


def _record(study: Path) -> float:
    words = ["record", str(study), "--yes", f"--concurrency={CONCURRENCY}"]
    start = time.process_time()
    run = CliRunner().invoke(main, words, catch_exceptions=False)
    assert run.exit_code == 0, run.output
    return time.process_time() - start


def _read_alone(url: str, request: Request, calls: int) -> float:
    def call(_: int) -> None:
        client.post(url + request.path, json=request.body).raise_for_status()

    start = time.process_time()
    client = httpx2.Client(trust_env=False, timeout=60)
    with client, ThreadPoolExecutor(CONCURRENCY) as pool:
        list(pool.map(call, range(calls)))
    return time.process_time() - start


def _a_call(seconds_for: Callable[[int], float], sizes: tuple[int, int]) -> float:
    """CPU seconds, from the difference between two sizes, so with no start-up."""
    small, large = map(seconds_for, sizes)
    return (large - small) / (sizes[1] - sizes[0])


def _costs(scratch: Path, api: str, peer_python: Path) -> tuple[float, float, float]:
    """Ours, httpx2's and the peer's. The first two take turns in a process of their own."""

    def ours(calls: int) -> float:
        return timed.submit(_record, _study(scratch, server, api, calls)).result()

    def floor(calls: int) -> float:
        return timed.submit(_read_alone, server.url, server.requests[-1], calls).result()

    def peer(calls: int) -> float:
        folder = _study(scratch, server, api, calls).parent
        script = Path(__file__).with_name("inspect_peer.py")
        protocols = Path(judgetape.__path__[0], "protocols/builtin")
        homes = dict.fromkeys(("INSPECT_CACHE_DIR", "XDG_DATA_HOME", "XDG_CACHE_HOME"), str(folder))
        command = (peer_python, script, folder, protocols, server.url, api)
        return measured(*command, environment=homes).cpu

    with _Streamer() as server, ProcessPoolExecutor(1, get_context("spawn")) as timed:
        ours(CALLS[0])
        rounds = [(_a_call(ours, CALLS), _a_call(floor, CALLS)) for _ in range(ROUNDS)]
        middle = sorted(rounds, key=lambda pair: pair[0] / pair[1])[ROUNDS // 2]
        return *middle, _a_call(peer, PEER_CALLS)


def streams(scratch: Path, peer_python: Path) -> Iterator[Row]:
    for api in _MODELS:
        ours, floor, peer = _costs(scratch, api, peer_python)
        yield (
            f"`record`, {EVENTS:,} events a reply, {api.title()}",
            f"{ours * 1e3:.1f} ms a call",
            f"httpx2 alone {floor * 1e3:.1f} ms; inspect-ai {peer * 1e3:.0f} ms",
            f"{ours / floor:.2f} times; {ours / peer:.2f} of it",
            f"1.15 times: {met(ours <= 1.15 * floor)}; a sixth: {met(ours <= peer / 6)}",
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
            f"growth of twice that: {met(large - small <= 2 * added)}",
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
