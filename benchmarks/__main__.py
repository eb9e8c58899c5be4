"""Print the benchmark tables as Markdown. Name sections to run only those."""

import sys
import time
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import openai

import judgetape
from benchmarks.analysis import analysis_seconds
from benchmarks.process import JUDGETAPE, Cost, measured, median_of
from benchmarks.sdk import SDKS, pytest_start, replay_seconds, sdk_floor
from benchmarks.sweep import SWEEPS, sweep_seconds
from benchmarks.workload import fill_cassette, remote_judges, respond, study_of
from judgetape.api.study import definition_of
from judgetape.testing.server import serving
from tests.support.provider import Provider

PAPER_CALLS = 42_000
PEER_CALLS = (168, 1_680)
PEER_PYTHON = Path(".venv-peers/bin/python").absolute()
SIMULATED = {
    name: {"provider": "simulated", "preset": name} for name in ("paper-claude", "paper-gpt")
}

COMMANDS = (
    "check .",
    "plan .",
    "replay . --judgments table.csv",
    "analyze table.csv",
    "report . -o report.html",
    "report . --export paper",
    "show . coval/s000001",
    "selfcheck .",
    "cassette stats .",
    "cassette verify .",
    "cassette tidy .",
    "cassette export . calls.yaml",
)

Row = tuple[str, ...]


def _met(is_met: bool) -> str:
    return "met" if is_met else "MISSED"


class Bench:
    def __init__(self, scratch: Path, server: Provider) -> None:
        self.scratch = scratch
        self.server = server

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
                PEER_PYTHON,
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
            "`check` of 42,000 calls",
            f"{cost.cpu:.2f} s, {cost.megabytes:.0f} MB",
            f"SDK floor {floor:.1f} s; inspect-ai's cache {cached * PAPER_CALLS:.0f} s",
            f"{floor / cost.cpu:.1f} and {cached * PAPER_CALLS / cost.cpu:.0f} times faster",
            f"6 times, under 300 MB: {_met(floor >= 6 * cost.cpu and cost.megabytes < 300)}",
        )
        idle = median_of(5, JUDGETAPE, "record", self.paper)
        yield (
            "`record` with nothing left to do",
            f"{idle.cpu:.2f} s",
            f"`check` {cost.cpu:.2f} s",
            f"{idle.cpu / cost.cpu:.2f} of it",
            f"no slower: {_met(idle.cpu <= cost.cpu)}",
        )

    def large(self) -> Iterator[Row]:
        cost = median_of(3, JUDGETAPE, "check", self.recorded("large", 10 * PAPER_CALLS))
        ratio = cost.cpu / self.paper_check.cpu
        yield (
            "`check` of 420,000 calls",
            f"{cost.cpu:.1f} s, {cost.megabytes:.0f} MB",
            f"42,000 calls {self.paper_check.cpu:.2f} s",
            f"{ratio:.1f} times the time",
            f"11 times, under 1 GB: {_met(ratio <= 11 and cost.megabytes < 1000)}",
        )

    def record(self) -> Iterator[Row]:
        peer = self.peer("live")
        for calls in (PAPER_CALLS // 10, PAPER_CALLS):
            study = self.study(f"live-{calls}", calls)
            each = measured(JUDGETAPE, "record", study, "--yes", "--concurrency", 16).cpu / calls
            self.server.requests.clear()
            yield (
                f"`record` of {calls:,} calls on loopback",
                f"{each * 1e3:.2f} ms a call",
                f"inspect-ai {peer * 1e3:.1f} ms",
                f"{each / peer:.2f} of it",
                f"a quarter: {_met(each <= peer / 4)}",
            )

    def simulated(self) -> Iterator[Row]:
        study = study_of(self.scratch / "simulated", PAPER_CALLS, SIMULATED)
        each = measured(JUDGETAPE, "record", study).cpu / PAPER_CALLS
        yield (
            "`record` of 42,000 simulated calls",
            f"{each * 1e3:.2f} ms a call",
            f"SDK floor {self.floor * 1e3:.2f} ms",
            f"{each / self.floor:.2f} of it",
            f"no more: {_met(each <= self.floor)}",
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
            f"15%: {_met(wall <= 1.15 * ideal)}",
        )

    def analyze(self) -> Iterator[Row]:
        judgments = judgetape.Study.load(self.paper).replay(audit=False).judgments
        ours, theirs, intervals = analysis_seconds(judgments)
        yield (
            "`analyze` of 24,000 judgments, in process",
            f"{ours:.2f} s",
            f"scipy {theirs:.1f} s for {intervals} of its intervals",
            f"{theirs / ours:.0f} times faster",
            f"10 times: {_met(theirs >= 10 * ours)}",
        )

    def help(self) -> Iterator[Row]:
        ours = median_of(21, JUDGETAPE, "--help").cpu
        floor = median_of(21, sys.executable, "-c", "import click").cpu
        yield (
            "`--help`",
            f"{ours * 1e3:.0f} ms",
            f"`import click` {floor * 1e3:.0f} ms",
            f"{ours / floor:.1f} times",
            f"3 times: {_met(ours <= 3 * floor)}",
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
                    f"1.5 times: {_met(ours <= 1.5 * floor)}",
                )
        (self.scratch / "empty").mkdir()
        ours, floor = pytest_start(self.scratch / "empty", runs=21)
        yield (
            "pytest's start with the plugin",
            f"{ours * 1e3:.0f} ms",
            f"without it {floor * 1e3:.0f} ms",
            f"{ours / floor - 1:.0%} more",
            f"under 10%: {_met(ours < 1.1 * floor)}",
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
        yield ("a call to `serve`, with its client", *(f"{each * 1e3:.1f} ms" for each in costs))

    def sweep(self) -> Iterator[Row]:
        for name in SWEEPS:
            ours, floor = sweep_seconds(name)
            yield (
                f"`simulate` at 100 points of {name}",
                f"{ours * 1e9:.0f} ns a judgment",
                f"12 normals {floor * 1e9:.0f} ns",
                f"{ours / floor:.2f} of it",
                f"no more: {_met(ours <= floor)}",
            )

    def commands(self) -> Iterator[Row]:
        """Every other way in, on a tiny study and on a paper-sized one."""
        folders = [self.recorded("tiny", 84).parent, self.paper.parent]
        for folder in folders:
            test = "def test_it(judgetape_study):\n    judgetape_study('study.toml').check()\n"
            (folder / "test_it.py").write_text(test)
        program = "from judgetape import Study; Study.load('.').replay().estimates"
        ways: dict[str, tuple[object, ...]] = {
            f"`{words}`": (JUDGETAPE, *words.split()) for words in COMMANDS
        }
        ways["`Study.load(…).replay().estimates`"] = (sys.executable, "-c", program)
        ways["pytest, with `judgetape_study(…).check()`"] = (sys.executable, "-m", "pytest")
        for name, command in ways.items():
            costs = (measured(*command, cwd=folder) for folder in folders)
            yield (name, *(f"{cost.cpu:.2f} s, {cost.megabytes:.0f} MB" for cost in costs))


_TABLES = {
    ("work", "judgetape", "peer or floor", "ratio", "target"): (
        *("check", "large", "record", "simulated", "latency", "analyze", "help", "sdk", "sweep"),
    ),
    ("work", "84 calls", "42,000 calls"): ("commands", "serve"),
}


def main(wanted: list[str]) -> None:
    with TemporaryDirectory() as scratch, Provider(respond) as server:
        bench = Bench(Path(scratch), server)
        for header, sections in _TABLES.items():
            chosen = [section for section in sections if section in wanted or not wanted]
            if chosen:
                print(f"\n| {' | '.join(header)} |\n{'|---' * len(header)}|")
            for section in chosen:
                for row in getattr(bench, section)():
                    print(f"| {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
