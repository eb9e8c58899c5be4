"""The commands that read a cassette, as multiples of the floor: python -m benchmarks.floor

The floor F is the CPU time to read, decode and hash each line of the demo's cassette once. A
command's time is that of its whole process, start-up included.
"""

import argparse
import tempfile
import time
from hashlib import sha256
from pathlib import Path
from statistics import median

import msgspec

from benchmarks.process import JUDGETAPE, measured

CASSETTE = "simulated-cassette"


def floor_of(cassette: Path) -> float:
    start = time.process_time()
    for path in cassette.glob("*.jsonl"):
        with path.open("rb") as lines:
            for line in lines:
                msgspec.json.decode(line)
                sha256(line).digest()
    return time.process_time() - start


def compare(demo: Path | None, rounds: int, scratch: Path) -> None:
    # An installed package has its bytecode, so no timed run should have to compile any.
    compiled = {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(scratch / "bytecode")}
    if demo is None:
        measured(JUDGETAPE, "demo", demo := scratch / "demo")
    measured(JUDGETAPE, "demo", tiny := scratch / "tiny", "-n", 10, environment=compiled)
    commands = {
        "check": ("check", "study.toml"),
        "replay": ("replay", "study.toml"),
        "cassette verify": ("cassette", "verify", CASSETTE),
        "cassette stats": ("cassette", "stats", CASSETTE),
        "report -o": ("report", "study.toml", "-o", scratch / "report.html"),
    }
    for folder in (tiny, demo):
        if not (folder / "study.baseline.json").exists():
            measured(JUDGETAPE, *commands["check"], "--update", environment=compiled, cwd=folder)
    for arguments in commands.values():
        measured(JUDGETAPE, *arguments, environment=compiled, cwd=tiny)

    seconds: dict[str, list[float]] = {name: [] for name in ("floor", *commands)}
    # They take turns, so that a busy spell of the machine slows them all alike.
    for _ in range(rounds):
        for name, arguments in commands.items():
            seconds["floor"].append(floor_of(demo / CASSETTE))
            cost = measured(JUDGETAPE, *arguments, environment=compiled, cwd=demo)
            seconds[name].append(cost.cpu)
    floor = median(seconds["floor"])
    print(f"{'':16}{'median CPU':>11}{'':9}  range")
    for name, times in seconds.items():
        middle, spread = median(times), f"{min(times):.2f} to {max(times):.2f} s"
        print(f"{name:16}{middle:9.2f} s{middle / floor:7.1f} F  {spread}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--demo", type=Path, help="a folder that `judgetape demo` has written")
    parser.add_argument("--rounds", type=int, default=3, help="the times that each command runs")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        compare(options.demo, options.rounds, Path(scratch))


if __name__ == "__main__":
    main()
