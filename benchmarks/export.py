"""`report --export` of a tiny study and of one with many judges, beside the released version."""

from collections.abc import Iterator
from itertools import cycle
from pathlib import Path

from benchmarks.process import JUDGETAPE, Cost, measured
from benchmarks.rows import Row, met
from benchmarks.workload import CALLS_A_COMPARISON, study_of

# Its judges, its comparisons, and the rounds of which the quickest counts.
STUDIES = {"a tiny study": (2, 3, 2), "50 judges": (50, 30, 1)}


def export(scratch: Path, released: Path) -> Iterator[Row]:
    as_released = {"PYTHONPATH": str(released)}
    for name, (judges, comparisons, rounds) in STUDIES.items():
        presets = zip(range(judges), cycle(("paper-claude", "paper-gpt")))
        roster = {f"judge-{at}": {"provider": "simulated", "preset": it} for at, it in presets}
        study = study_of(scratch / f"export-{judges}", comparisons * CALLS_A_COMPARISON, roster)
        # Both versions can read what the released one records.
        measured(JUDGETAPE, "record", study, environment=as_released)
        new, old = study.with_name("new"), study.with_name("old")
        command = (JUDGETAPE, "report", study, "--export")
        turns = [
            (measured(*command, new), measured(*command, old, environment=as_released))
            for _ in range(rounds)
        ]
        ours, theirs = map(min, zip(*turns, strict=True))
        yield (
            f"`report --export` of {name}",
            _described(ours, new),
            f"0.1.0 {_described(theirs, old)}",
            f"{ours.cpu / theirs.cpu:.2f} of it, and {ours.wall / theirs.wall:.2f} in wall time",
            f"half: {met(ours.cpu <= theirs.cpu / 2)}",
        )


def _described(cost: Cost, folder: Path) -> str:
    return f"{cost.cpu:.1f} s, {cost.megabytes:.0f} MB, {len(list(folder.glob('*.png')))} figures"
