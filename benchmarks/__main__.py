"""Print the benchmark tables as Markdown. Name sections to run only those."""

import subprocess
import sys
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.features import SCENARIOS, SIZES, rows_of
from benchmarks.floor import floor
from benchmarks.functions import functions
from benchmarks.importing import importing
from benchmarks.peers import Bench
from benchmarks.rows import Row
from benchmarks.streams import long_answers, streams
from benchmarks.workload import respond
from tests.support.provider import Provider

PEER_PYTHON = Path(".venv-peers/bin/python").absolute()
RELEASED = "2e8ca05"
"""Version 0.1.0, by which two targets are set."""

_TARGETS = ("work", "judgetape", "peer or floor", "ratio", "target")
_SCALING = ("work", *(f"{size:,} comparisons" for size in SIZES), "growth")
_OF_BENCH = (
    *("check", "large", "record", "simulated", "latency", "analyze", "help", "sdk", "serve"),
    *("calibrate", "sweep"),
)

Sections = dict[str, Callable[[], Iterator[Row]]]


def _tables(scratch: Path, server: Provider) -> dict[Row, Sections]:
    @cache
    def released() -> Path:
        subprocess.run(["git", "clone", "-q", ".", scratch / "released"], check=True)
        subprocess.run(["git", "-C", scratch / "released", "checkout", "-q", RELEASED], check=True)
        subprocess.run([sys.executable, "-m", "compileall", "-q", scratch / "released"], check=True)
        return scratch / "released" / "src"

    bench = Bench(scratch, server, PEER_PYTHON)
    return {
        _TARGETS: {
            "floor": lambda: floor(scratch),
            "functions": lambda: functions(scratch),
            "streams": lambda: streams(scratch, PEER_PYTHON),
            "long_answers": lambda: long_answers(scratch),
            "importing": lambda: importing(scratch, released()),
            **{name: getattr(bench, name) for name in _OF_BENCH},
        },
        _SCALING: {each.__name__: partial(rows_of, each, scratch) for each in SCENARIOS},
    }


def main(wanted: list[str]) -> None:
    with TemporaryDirectory() as scratch, Provider(respond) as server:
        tables = _tables(Path(scratch), server)
        known = [name for sections in tables.values() for name in sections]
        if not set(wanted) <= set(known):
            sys.exit(f"The sections are: {', '.join(known)}.")
        for header, sections in tables.items():
            chosen = [rows for name, rows in sections.items() if name in wanted or not wanted]
            if chosen:
                print(f"\n| {' | '.join(header)} |\n{'|---' * len(header)}|")
            for rows in chosen:
                for row in rows():
                    print(f"| {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
