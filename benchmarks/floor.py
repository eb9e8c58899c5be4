"""The commands that read the cassette of the demo or of a hosted study, as multiples of the floor.

The floor F is the CPU time to read, decode and hash each line of that cassette once. A command's
time is that of its whole process, start-up included.
"""

import time
from collections import defaultdict
from collections.abc import Iterator
from hashlib import sha256
from pathlib import Path
from statistics import median

import msgspec

from benchmarks.process import JUDGETAPE, measured
from benchmarks.rows import Row, met
from benchmarks.sdk import SDKS, sdk_floor
from benchmarks.workload import fill_cassette, remote_judges, study_of
from tests.support.provider import Provider

CALLS, ROUNDS = 42_000, 5
TARGETS = {
    "check study.toml": 2.5,
    "replay study.toml": 3,
    "report study.toml -o report.html": 5,
    "cassette verify study.toml": 4,
    "cassette verify FOLDER": 4,
    "cassette stats study.toml": 2,
    "cassette stats FOLDER": 2,
}


def floor_of(cassette: Path) -> float:
    start = time.process_time()
    for path in cassette.glob("*.jsonl"):
        with path.open("rb") as lines:
            for line in lines:
                msgspec.json.decode(line)
                sha256(line).digest()
    return time.process_time() - start


def floor(scratch: Path) -> Iterator[Row]:
    measured(JUDGETAPE, "demo", demo := scratch / "demo")
    with Provider() as server:
        hosted = study_of(scratch / "floor-hosted", CALLS, remote_judges(server))
    fill_cassette(hosted)
    for name, cassette in (
        ("demo", demo / "simulated-cassette"),
        ("hosted", hosted.parent / "cassette"),
    ):
        yield from _rows(name, cassette)


def _rows(name: str, cassette: Path) -> Iterator[Row]:
    folder = cassette.parent
    measured(JUDGETAPE, "check", folder, "--update")
    times: dict[str, list[float]] = defaultdict(list)
    # They take turns, so that a busy spell of the machine slows them all alike.
    for _ in range(ROUNDS):
        times["SDK"].append(min(map(sdk_floor, SDKS)) * CALLS)
        for words in TARGETS:
            times["F"].append(floor_of(cassette))
            arguments = words.replace("FOLDER", cassette.name).split()
            times[words].append(measured(JUDGETAPE, *arguments, cwd=folder).cpu)
    seconds = {work: median(taken) for work, taken in times.items()}
    for words, target in TARGETS.items():
        ours, ratio = f"{seconds[words]:.2f} s", seconds[words] / seconds["F"]
        verdict = f"{target} F: {met(ratio <= target)}"
        yield f"{name}: `{words}`", ours, f"F {seconds['F']:.2f} s", f"{ratio:.1f} F", verdict
        if words.startswith("check"):
            faster = seconds["SDK"] / seconds[words]
            verdict = f"12 times: {met(faster >= 12)}"
            peer = f"SDK floor {seconds['SDK']:.1f} s"
            yield "the same", ours, peer, f"{faster:.1f} times faster", verdict
