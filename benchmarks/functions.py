"""What Python costs: a protocol as a function beside the same as a file, and a function judge."""

import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from statistics import median

from benchmarks.rows import Row, met
from judgetape import FunctionJudge, Study
from judgetape.data.synthetic import synthetic_comparisons

COMPARISONS, ROUNDS = 2500, 5
NOTES = {"name": "notes", "prompt": "{{ context }} A: {{ first }} B: {{ second }} Take notes."}
DECIDE = {
    "name": "decide",
    "prompt": "{{ notes }} End with [[A]] or [[B]].",
    "verdict": {"pattern": r"\[\[([AB])\]\]"},
}
AS_FILE = {
    "name": "lock",
    "stages": [NOTES | {"sees": ["context", "first", "second"]}, DECIDE | {"sees": ["notes"]}],
}


def lock(case):
    return case.ask(DECIDE, notes=case.ask(NOTES).text)


def _cpu(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def functions(scratch: Path) -> Iterator[Row]:
    rows = [
        {"id": it.id, "context": str(it.context), "answer_a": it.answer_a, "answer_b": it.answer_b}
        | {"gold": it.gold.value}
        for it in synthetic_comparisons(COMPARISONS)
    ]
    judges = {"judge": FunctionJudge(lambda messages, schema: "The first. [[A]]", version="1")}
    as_file, as_function = (
        Study(data=rows, judges=judges, protocols=protocol, cassette=scratch / "functions")
        for protocol in (AS_FILE, lock)
    )
    a_call = _cpu(lambda: as_file.record(progress=False)) / (4 * COMPARISONS) * 1000
    work = f"`record` of {4 * COMPARISONS:,} calls to a trivial function judge"
    yield work, f"{a_call:.2f} ms a call", "", "", f"0.3 ms: {met(a_call <= 0.3)}"
    # Without the audit, which only the file would get.
    replays = [partial(study.replay, audit=False) for study in (as_function, as_file)]
    times = [[_cpu(replay) for replay in replays] for _ in range(ROUNDS)]
    ours, file = (median(column) for column in zip(*times, strict=True))
    ratio = ours / file
    work, peer = "`replay` of a two-stage protocol in Python", f"as a file {file:.2f} s"
    yield work, f"{ours:.2f} s", peer, f"{ratio:.2f} times", f"1.3 times: {met(ratio <= 1.3)}"
