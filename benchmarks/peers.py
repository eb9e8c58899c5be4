"""Studies, analysis and `use_cassette`, each beside its peer or floor."""

import sys
import time
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from statistics import median

import openai

import judgetape
from benchmarks.analysis import analysis_seconds
from benchmarks.process import JUDGETAPE, Cost, measured, median_of
from benchmarks.rows import Row, met
from benchmarks.sdk import SDKS, pytest_start, replay_seconds, sdk_floor
from benchmarks.sweep import SWEEPS, sweep_seconds
from benchmarks.workload import fill_cassette, remote_judges, respond, study_of
from judgetape.api.study import definition_of
from judgetape.protocols.protocol import BUILT_IN_PROTOCOLS
from judgetape.testing.server import serving
from tests.support.provider import Provider

PAPER_CALLS = 42_000
PEER_CALLS = (168, 1_680)
SIMULATED = {
    name: {"provider": "simulated", "preset": name} for name in ("paper-claude", "paper-gpt")
}


class Bench:
    def __init__(self, scratch: Path, server: Provider, peer_python: Path) -> None:
        self.scratch = scratch
        self.server = server
        self.peer_python = peer_python

    def study(self, name: str, calls: int) -> Path:
        return study_of(self.scratch / name, calls, remote_judges(self.server))

    def recorded(self, name: str, calls: int) -> Path:
        path = self.study(name, calls)
        fill_cassette(path)
        measured(JUDGETAPE, "check", path, "--update")
        return path

    @cached_property
    def paper(self) -> Path:
        return self.recorded("paper", PAPER_CALLS)

    @cached_property
    def paper_check(self) -> Cost:
        return median_of(5, JUDGETAPE, "check", self.paper)

    @cached_property
    def floor(self) -> float:
        """CPU seconds a call, of the quicker SDK, which makes for the harder target."""
        return min(median(sdk_floor(sdk) for _ in range(5)) for sdk in SDKS)

    def peer(self, mode: str) -> float:
        """CPU seconds a call, from the difference between two sizes, so with no start-up."""
        costs = []
        for calls in PEER_CALLS:
            folder = self.study(f"peer-{mode}-{calls}", calls).parent
            protocols = Path(judgetape.__path__[0], "protocols/builtin")
            command = (
                self.peer_python,
                "benchmarks/inspect_peer.py",
                folder,
                protocols,
                self.server.url,
            )
            homes = ("INSPECT_CACHE_DIR", "XDG_DATA_HOME", "XDG_CACHE_HOME")
            for _ in range(3 if mode == "cached" else 1):
                cost = measured(*command, mode, environment=dict.fromkeys(homes, str(folder)))
            costs.append(cost.cpu)
        return (costs[1] - costs[0]) / (PEER_CALLS[1] - PEER_CALLS[0])

    def check(self) -> Iterator[Row]:
        cost, floor, cached = self.paper_check, self.floor * PAPER_CALLS, self.peer("cached")
        yield (
            "`check` of 42,000 hosted calls",
            f"{cost.cpu:.2f} s, {cost.megabytes:.0f} MB",
            f"SDK floor {floor:.1f} s; inspect-ai's cache {cached * PAPER_CALLS:.0f} s",
            f"{floor / cost.cpu:.1f} and {cached * PAPER_CALLS / cost.cpu:.0f} times faster",
            f"under 300 MB: {met(cost.megabytes < 300)}",
        )
        idle = median_of(5, JUDGETAPE, "record", self.paper)
        yield (
            "`record` with nothing left to do",
            f"{idle.cpu:.2f} s",
            f"`check` {cost.cpu:.2f} s",
            f"{idle.cpu / cost.cpu:.2f} of it",
            f"no slower: {met(idle.cpu <= cost.cpu)}",
        )

    def large(self) -> Iterator[Row]:
        cost = median_of(3, JUDGETAPE, "check", self.recorded("large", 10 * PAPER_CALLS))
        ratio = cost.cpu / self.paper_check.cpu
        yield (
            "`check` of 420,000 calls",
            f"{cost.cpu:.1f} s, {cost.megabytes:.0f} MB",
            f"42,000 calls {self.paper_check.cpu:.2f} s",
            f"{ratio:.1f} times the time",
            f"11 times, under 1 GB: {met(ratio <= 11 and cost.megabytes < 1000)}",
        )

    def record(self) -> Iterator[Row]:
        peer = self.peer("live")
        for calls in (PAPER_CALLS // 10, PAPER_CALLS):
            study = self.study(f"live-{calls}", calls)
            each = measured(JUDGETAPE, "record", study, "--yes", "--concurrency", 16).cpu / calls
            self.server.requests.clear()
            yield (
                f"`record` of {calls:,} calls, each reply in one write",
                f"{each * 1e3:.2f} ms a call",
                f"inspect-ai {peer * 1e3:.1f} ms",
                f"{each / peer:.2f} of it",
                f"a quarter: {met(each <= peer / 4)}",
            )

    def simulated(self) -> Iterator[Row]:
        study = study_of(self.scratch / "simulated", PAPER_CALLS, SIMULATED)
        each = measured(JUDGETAPE, "record", study).cpu / PAPER_CALLS
        yield (
            "`record` of 42,000 simulated calls",
            f"{each * 1e3:.2f} ms a call",
            f"SDK floor {self.floor * 1e3:.2f} ms",
            f"{each / self.floor:.2f} of it",
            f"no more: {met(each <= self.floor)}",
        )

    def latency(self) -> Iterator[Row]:
        calls, seconds, concurrency = 5_040, 0.2, 32
        self.server.respond = lambda request: time.sleep(seconds) or respond(request)
        study = self.study("latency", calls)
        wall = measured(JUDGETAPE, "record", study, "--yes", "--concurrency", concurrency).wall
        self.server.respond = respond
        ideal = calls * seconds / concurrency
        yield (
            "`record` of 5,040 calls of 200 ms, 32 at once",
            f"{wall:.1f} s of wall time",
            f"ideal {ideal:.1f} s",
            f"{wall / ideal - 1:.0%} over",
            f"15%: {met(wall <= 1.15 * ideal)}",
        )

    def analyze(self) -> Iterator[Row]:
        judgments = judgetape.Study.load(self.paper).replay(audit=False).judgments
        ours, theirs, intervals = analysis_seconds(judgments)
        yield (
            "`analyze` of 24,000 judgments, in process",
            f"{ours:.2f} s",
            f"scipy {theirs:.1f} s for {intervals} of its intervals",
            f"{theirs / ours:.0f} times faster",
            f"10 times: {met(theirs >= 10 * ours)}",
        )

    def help(self) -> Iterator[Row]:
        ours = median_of(21, JUDGETAPE, "--help").cpu
        floor = median_of(21, sys.executable, "-c", "import click").cpu
        yield (
            "`--help`",
            f"{ours * 1e3:.0f} ms",
            f"`import click` {floor * 1e3:.0f} ms",
            f"{ours / floor:.1f} times",
            f"3 times: {met(ours <= 3 * floor)}",
        )

    def sdk(self) -> Iterator[Row]:
        for calls in (100, PAPER_CALLS):
            for sdk in SDKS:
                ours, floor = replay_seconds(self.scratch / f"{sdk}-{calls}", sdk, calls)
                yield (
                    f"`use_cassette` with {sdk}, {calls:,} stored calls",
                    f"{ours * 1e3:.2f} ms a call",
                    f"SDK floor {floor * 1e3:.2f} ms",
                    f"{ours / floor:.2f} times",
                    f"1.5 times: {met(ours <= 1.5 * floor)}",
                )
        (self.scratch / "empty").mkdir()
        ours, floor = pytest_start(self.scratch / "empty", runs=21)
        yield (
            "pytest's start with the plugin",
            f"{ours * 1e3:.0f} ms",
            f"without it {floor * 1e3:.0f} ms",
            f"{ours / floor - 1:.0%} more",
            f"under 10%: {met(ours < 1.1 * floor)}",
        )

    def serve(self) -> Iterator[Row]:
        """CPU for the server and its client together, without start-up."""
        costs = []
        for calls in (84, PAPER_CALLS):
            study = judgetape.Study.load(
                study_of(self.scratch / f"serve-{calls}", calls, SIMULATED)
            )
            prompts = [
                f"{it.answer_a}\n\n{it.answer_b}" for it in definition_of(study).comparisons[:3]
            ] * 300
            with serving(study) as server:
                client = openai.OpenAI(api_key="fake", base_url=server.openai_url)
                client.responses.create(model="any", input=prompts[0])
                start = time.process_time()
                for prompt in prompts:
                    client.responses.create(model="any", input=prompt)
                costs.append((time.process_time() - start) / len(prompts))
        yield (
            "a call to `serve` with its client, 1,500 comparisons",
            f"{costs[1] * 1e3:.1f} ms",
            f"3 comparisons {costs[0] * 1e3:.1f} ms",
            f"{costs[1] / costs[0]:.1f} times",
            "none",
        )

    def calibrate(self) -> Iterator[Row]:
        judge = {"sim": SIMULATED["paper-claude"]}
        study = study_of(
            self.scratch / "calibrate", PAPER_CALLS, judge, protocols=BUILT_IN_PROTOCOLS
        )
        measured(JUDGETAPE, "record", study)
        cost = measured(JUDGETAPE, "calibrate", study, "--workers", 1)
        replay = measured(JUDGETAPE, "check", study, "--update").cpu
        yield (
            "`calibrate`, seven protocols, 1,500 comparisons",
            f"{cost.cpu:.1f} s",
            f"`check` of that study {replay:.1f} s",
            f"{cost.cpu / replay:.1f} times",
            f"10 s: {met(cost.cpu <= 10)}",
        )

    def sweep(self) -> Iterator[Row]:
        for name in SWEEPS:
            ours, floor = sweep_seconds(name)
            yield (
                f"`simulate` at 100 points of {name}",
                f"{ours * 1e9:.0f} ns a judgment",
                f"12 normals {floor * 1e9:.0f} ns",
                f"{ours / floor:.2f} of it",
                f"no more: {met(ours <= floor)}",
            )
