"""Every feature through the command, Python and pytest, on a tiny input and on two large ones.

A scenario makes its files for a number of comparisons, and then names the processes to time. They
run in its order, so that each may use what those before it wrote.
"""

import random
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from shutil import rmtree

import pandas as pd

from benchmarks.process import JUDGETAPE, Cost, measured
from benchmarks.rows import Row
from benchmarks.sdk import fill
from benchmarks.workload import (
    CALLS_A_COMPARISON,
    fill_cassette,
    remote_judges,
    respond,
    study_of,
)
from judgetape.data.reader import write_comparisons
from judgetape.data.synthetic import synthetic_comparisons
from tests.support.provider import Provider
from tests.support.studies import write_study

SIZES = (30, 450, 4_500)

Way = tuple[str, tuple[object, ...]]
"""What is timed, and its process."""

_SIMULATED = {"provider": "simulated", "preset": "paper-claude"}
_VARIANTS = {
    "again": {"of": "evidence-lock"},
    "unweighted": {"of": "evidence-lock", "drop": ["importance"]},
    "omit": {"of": "evidence-lock", "omit": [0.25, 0.5]},
    "with-sources": {"of": "evidence-lock", "decide_as": "record-with-sources"},
    "swapped": {"of": "pointwise-lock", "swap": True},
}
_STUDY_TEST = "def test_it(judgetape_study):\n    judgetape_study('study.toml').check()\n"
_OWN_JUDGES = """
import pandas as pd
from judgetape import FunctionJudge, Scorer, Study

def ask(messages, schema):
    return "It is the fuller answer. " * 40 + f"[[{'AB'[len(messages[-1]['content']) % 2]}]]"

def length(context, answer):
    return len(answer)

judges = {"long": Scorer(length, version="1"), "sim": {"provider": "simulated"}}
judges |= {name: FunctionJudge(ask, version=name) for name in ("one", "two")}
study = Study(
    data=pd.read_json("data.jsonl", lines=True),
    judges=judges,
    protocols=["free-text"],
    panels={"jury": {"judges": ["one", "two", "sim"]}},
)
"""
_CASCADE = r"""
QUICK = {
    "name": "quick",
    "prompt": "{{ context }} A: {{ first }} B: {{ second }} End with [[A]] or [[B]].",
    "verdict": {"pattern": r"\[\[([AB])\]\]"},
}

def cascade(case):
    votes = [case.ask(QUICK) for _ in range(2)]
    return votes[0] if votes[0].verdict == votes[1].verdict else case.ask(QUICK)
"""
_PIPELINE_TESTS = """
import os, pytest
from benchmarks.rows import Row
from benchmarks.sdk import asker

ask = asker("openai")

@pytest.mark.judgetape("cassette", {options})
@pytest.mark.parametrize("first", range(0, {calls}, 5))
def test_pipeline(first):
    for number in range(first, first + 5):
        ask(number)
"""


def _command(words: str) -> Way:
    return f"`{words}`", (JUDGETAPE, *words.split())


def _python(name: str, program: str) -> Way:
    return f"Python: {name}", (sys.executable, "-c", program)


def _pytest(name: str, *arguments: str) -> Way:
    return f"pytest: {name}", (sys.executable, "-m", "pytest", "-q", *arguments)


def _with_data(folder: Path, size: int, judges: dict[str, object], **settings: object) -> None:
    write_comparisons(folder / "data.jsonl", synthetic_comparisons(size, dataset="mine"))
    write_study(folder, judges, data=["data.jsonl"], **settings)


def hosted(folder: Path, size: int) -> Iterator[Way]:
    """Two hosted judges under the paper's four protocols: 28 calls a comparison"""
    with Provider(respond) as server:
        study = study_of(folder, size * CALLS_A_COMPARISON, remote_judges(server))
    yield "`plan .`, with nothing recorded", (JUDGETAPE, "plan", ".")
    fill_cassette(study)
    (folder / "test_it.py").write_text(_STUDY_TEST)
    yield from map(
        _command,
        (
            *("check . --update", "check .", "plan .", "record ."),
            *("replay . --judgments table.csv", "analyze table.csv", "report . -o report.html"),
            *("report . -o public.html --no-text", "show . coval/s000001", "selfcheck ."),
            *("cassette stats .", "cassette verify .", "cassette show .", "cassette tidy ."),
        ),
    )
    load = "from judgetape import Study; study = Study.load('.'); study."
    yield _python("`replay().estimates`", f"{load}replay().estimates")
    yield _python("`calls()`", f"{load}calls()")
    yield _pytest("`judgetape_study(…).check()`")
    study.write_text(study.read_text().replace('{"messages" =', '{"renamed" ='))
    yield "`record . --reuse`, after a judge is renamed", (JUDGETAPE, "record", ".", "--reuse")
    yield "`check . --update`, after that", (JUDGETAPE, "check", ".", "--update")


def versions(folder: Path, size: int) -> Iterator[Way]:
    """Two models' outputs, a simulated judge, labels and a claim: 2 calls a comparison"""
    comparisons = list(synthetic_comparisons(size, dataset="mine"))
    for model, side in (("v1", "answer_a"), ("v2", "answer_b")):
        rows = [{"prompt": str(it.context), "output": getattr(it, side)} for it in comparisons]
        pd.DataFrame(rows).to_json(folder / f"{model}.jsonl", orient="records", lines=True)
    yield _command("sample outputs --from v1.jsonl --from v2.jsonl -o pairs.jsonl")
    yield from map(
        _command, ("init . --data pairs.jsonl", "record .", "label . -n 30 -o page.html")
    )
    yield _command("label . -n 30 -o labels.csv")
    sheet, study = pd.read_csv(folder / "labels.csv"), folder / "study.toml"
    sheet.assign(winner=random.Random(0).choices(["left", "right"], k=30)).to_csv(
        folder / "labels.csv", index=False
    )
    # A claim that holds for any labels, so that `check` passes.
    study.write_text(f'labels = ["labels.csv"]\n{study.read_text()}'.replace("0.45", "0.01"))
    yield from map(_command, ("check . --update", "report . --export paper", "drift . -n 30"))
    load = "from judgetape import Study; study = Study.load('.'); study."
    yield _python("`replay().win_rates`", f"{load}replay().win_rates")
    yield _python("`drift(30)`", f"{load}drift(30)")
    yield _pytest("the test that `init` writes")


def stopping(folder: Path, size: int) -> Iterator[Way]:
    """A claim with `stop_early`, beside a cascade in Python that no claim needs"""
    (folder / "mine.py").write_text(_CASCADE)
    protocols = ["standard", "evidence-lock", "mine:cascade"]
    claim = {"protocol": "evidence-lock", "reference": "standard", "below": 0}
    judge = _SIMULATED | {"omission": 0.8}
    _with_data(folder, size, judge, protocols=protocols, stop_early=True, claims={"loss": claim})
    (folder / "test_it.py").write_text(_STUDY_TEST)
    yield from map(_command, ("plan .", "record .", "check . --update"))
    yield _python(
        "`replay().claims`", "import judgetape; judgetape.Study.load('.').replay().claims"
    )
    yield _pytest("`judgetape_study(…).check()`")


def batches(folder: Path, size: int) -> Iterator[Way]:
    """The same judges under `evidence-lock`: 8 calls a comparison"""
    with Provider(respond) as server:
        _with_data(folder, size, remote_judges(server), protocols=["evidence-lock"])
        yield _command("record . --yes --batch")


def variants(folder: Path, size: int) -> Iterator[Way]:
    """A simulated judge with three protocols and six variants: 24 calls a comparison"""
    protocols = ["structured", "evidence-lock", "pointwise-lock"]
    _with_data(folder, size, _SIMULATED, protocols=protocols, variants=_VARIANTS)
    yield from map(
        _command,
        (
            *("record .", "diagnose .", "calibrate . --workers 1"),
            *("power . --reference structured", "report . -o report.html"),
        ),
    )
    yield _python("`diagnose()`", "from judgetape import Study; print(Study.load('.').diagnose())")


def own_judges(folder: Path, size: int) -> Iterator[Way]:
    """A DataFrame, two functions, a scorer, a simulated judge and a panel: 10 calls a comparison"""
    _with_data(folder, size, _SIMULATED)
    yield _python("`record()`", f"{_OWN_JUDGES}print(study.record())")
    yield _python("`replay()`", f"{_OWN_JUDGES}print(study.replay())")


def tables(folder: Path, size: int) -> Iterator[Way]:
    """Another tool's verdicts, of 12 judges on 20 topics: 24 rows a comparison"""
    draws = random.Random(0)
    rows = [
        (number, f"judge-{judge}", order, draws.choice("AB"), "AB"[number % 2], f"t{number % 20}")
        for number in range(size)
        for judge in range(12)
        for order in ("AB", "BA")
    ]
    columns = ["comparison_id", "judge", "order", "shown_verdict", "gold", "topic"]
    table = pd.DataFrame(rows, columns=columns)
    table.to_csv(folder / "v.csv", index=False)
    table.to_parquet(folder / "v.parquet")
    table.to_excel(folder / "v.xlsx", index=False)
    votes = [
        (each.context, each.answer_a, each.answer_b, "left", f"t{number % 20}")
        for number, each in enumerate(synthetic_comparisons(size, dataset="mine"))
    ]
    columns = ["prompt", "answer_a", "answer_b", "winner", "topic"]
    pd.DataFrame(votes, columns=columns).to_csv(folder / "votes.csv", index=False)
    yield from map(
        _command,
        (
            "analyze v.csv --by topic --panel jury=judge-0,judge-1,judge-2",
            *("analyze v.parquet", "analyze v.xlsx", "report v.csv --by topic -o report.html"),
            "sample table --from votes.csv --a-wins left --b-wins right -o pairs.jsonl",
        ),
    )
    program = "import judgetape, pandas; judgetape.analyze(pandas.read_parquet('v.parquet')).slices"
    yield _python("`analyze(frame).slices`", program)


def pipeline(folder: Path, size: int) -> Iterator[Way]:
    """Marked tests that share a cassette: a test of five SDK calls for each comparison"""
    fill(folder / "cassette", "openai", 5 * size)
    (folder / "pytest.ini").write_text(f"[pytest]\npythonpath = {Path.cwd()}\n")
    for name, options in {
        "replay": "",
        "with `ignore` and `normalize`": "ignore=['max_tokens'], normalize=lambda body: body",
    }.items():
        test = _PIPELINE_TESTS.format(calls=5 * size, options=options)
        (folder / "test_pipeline.py").write_text(test)
        yield _pytest(name)
    yield _command("cassette verify cassette")


Scenario = Callable[[Path, int], Iterator[Way]]
SCENARIOS: tuple[Scenario, ...] = (
    *(versions, stopping, hosted, batches, variants, own_judges, tables, pipeline),
)


def _growth(tiny: float, large: float, tenfold: float) -> str:
    """Over the tiny input's cost, which is nearly all start-up."""
    return f"{(tenfold - tiny) / (large - tiny):.0f}" if large > 1.2 * tiny else ""


def rows_of(scenario: Scenario, scratch: Path) -> Iterator[Row]:
    costs: dict[str, list[Cost]] = {}
    for size in SIZES:
        folder = scratch / f"{scenario.__name__}-{size}"
        folder.mkdir()
        for name, command in scenario(folder, size):
            costs.setdefault(name, []).append(measured(*command, cwd=folder))
        rmtree(folder)
    yield f"**{scenario.__doc__}**", *[""] * (len(SIZES) + 1)
    for name, own in costs.items():
        cells = (f"{cost.cpu:.2f} s, {cost.megabytes:.0f} MB" for cost in own)
        yield name, *cells, _growth(*(cost.cpu for cost in own))
