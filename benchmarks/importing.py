"""`cassette import` and `cassette export` at the paper's size, beside the released version."""

import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks.process import JUDGETAPE, measured
from benchmarks.rows import Row, met
from benchmarks.workload import fill_cassette, remote_judges, study_of
from tests.support.provider import Provider

CALLS = 42_000

_LIBYAML_ALONE = """
import sys, yaml
with open(sys.argv[1], "rb") as file:
    yaml.CSafeLoader(file).raw_parse()
"""


def importing(scratch: Path, released: Path) -> Iterator[Row]:
    with Provider() as server:
        study = study_of(scratch / "exported", CALLS, remote_judges(server))
    fill_cassette(study)
    file = study.with_name("calls.yaml")
    export = measured(JUDGETAPE, "cassette", "export", study, file)
    floor = measured(sys.executable, "-c", _LIBYAML_ALONE, file).cpu
    yield (
        f"`cassette export` of {CALLS:,} calls",
        f"{export.cpu:.1f} s, {export.megabytes:.0f} MB",
        f"libyaml reads the file in {floor:.1f} s",
        f"{export.cpu / floor:.1f} times",
        "none",
    )
    command = (JUDGETAPE, "cassette", "import", file)
    ours = measured(*command, scratch / "imported")
    old = measured(*command, scratch / "imported-before", environment={"PYTHONPATH": str(released)})
    assert all(f"Added {CALLS:,} calls" in cost.output for cost in (ours, old))
    is_met = ours.cpu <= old.cpu / 3 and ours.megabytes < 300
    yield (
        f"`cassette import` of {CALLS:,} calls",
        f"{ours.cpu:.1f} s, {ours.megabytes:.0f} MB",
        f"0.1.0 {old.cpu:.1f} s, {old.megabytes:,.0f} MB; libyaml alone {floor:.1f} s",
        f"{ours.cpu / old.cpu:.2f} of it",
        f"a third, under 300 MB: {met(is_met)}",
    )
