"""Timing whole processes."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

JUDGETAPE = Path(sys.executable).with_name("judgetape")

# A child's peak memory starts at its parent's, so a small process stands between.
_LAUNCHER = """
import os, subprocess, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(subprocess.Popen(sys.argv[2:]).pid, 0)
wall = time.perf_counter() - start
with open(sys.argv[1], "w") as figures:
    print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss, wall, file=figures)
sys.exit(os.waitstatus_to_exitcode(status))
"""


class Cost(NamedTuple):
    cpu: float
    wall: float
    megabytes: float
    output: str


def measured(
    *command: object, environment: Mapping[str, str] = {}, cwd: Path | None = None
) -> Cost:
    with tempfile.TemporaryDirectory() as scratch:
        figures = Path(scratch, "figures")
        run = subprocess.run(
            [sys.executable, "-S", "-c", _LAUNCHER, figures, *map(str, command)],
            env={**os.environ, **environment},
            cwd=cwd,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
        if run.returncode:
            sys.exit(f"{command} failed:\n{run.stdout[-2000:]}\n{run.stderr[-2000:]}")
        cpu, peak, wall = map(float, figures.read_text().split())
    return Cost(cpu, wall, peak / (1e6 if sys.platform == "darwin" else 1e3), run.stdout)


def median_of(runs: int, *command: object, cwd: Path | None = None) -> Cost:
    return sorted(measured(*command, cwd=cwd) for _ in range(runs))[runs // 2]
