"""How often `diagnose` blames the right stage, with a fault planted in one stage of a lock.

python -m benchmarks.planted_faults [COMPARISONS [SEEDS]]

The judges are Python functions that read the prompts' text, and use nothing of the simulator. Each
answer states four marks, and the request says how much each matters. People prefer the higher
weighted sum, but one label in ten is wrong. Every call that sees the answers misreads each mark a
little.
"""

import json
import random
import re
import sys
from collections import Counter, defaultdict
from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from judgetape import FunctionJudge, Study
from judgetape.analysis.analyze import analyze_judgments
from judgetape.diagnosis.account import diagnose
from judgetape.protocols.protocol import load_protocol
from judgetape.protocols.variants.loading import load_variants

CRITERIA = ("accuracy", "coverage", "clarity", "safety")
WEIGHTS = {"high": 4, "medium": 2, "low": 1}
FAULTS = {
    "writer": {
        "omits": "always leaves out the same criterion",
        "blurs": "gives both answers the same marks in 40% of records",
        "flattens": "calls every criterion medium",
        "wavers": "adds a large fresh error to each mark",
        "frames": "adds to the first answer's marks",
        "garbles": "writes a third of its records as no JSON",
    },
    "reader": {
        "misreads": "misreads a record, the same way for the same text",
        "unweighted": "ignores the weights",
        "erratic": "adds a large fresh error to the sum",
        "biased": "favours the first answer",
        "hasty": "reads only the first criterion",
        "mute": "gives no verdict for a third of the records",
    },
}
PROTOCOLS = ["structured", "evidence-lock"]
VARIANTS = {
    "again": {"of": "evidence-lock"},
    "unweighted": {"of": "evidence-lock", "drop": ["importance"]},
    "second": {"of": "evidence-lock", "decider": "sound"},
}
DESIGNS = {
    "no variant": [],
    "again and unweighted": ["again", "unweighted"],
    "a second reader": ["second"],
}


def comparisons(count: int, seed: int) -> list[dict[str, Any]]:
    rng, rows = random.Random(seed), []
    for number in range(count):
        grades = rng.sample(["high", "medium", "low", "low"], k=len(CRITERIA))
        marks = [[round(rng.gauss(5, 2), 1) for _ in CRITERIA] for _ in "ab"]
        lead = sum(WEIGHTS[grade] * (a - b) for grade, a, b in zip(grades, *marks, strict=True))
        rows.append(
            {
                "id": number,
                "context": f"Request {number}. grades={json.dumps(grades)}",
                "answer_a": f"marks={marks[0]}",
                "answer_b": f"marks={marks[1]}",
                "gold": "A" if (lead > 0) != (rng.random() < 0.1) else "B",
            }
        )
    return rows


def planted(fault: str, seed: int) -> FunctionJudge:
    """A judge with that fault, or with none if `fault` is no fault's name."""
    times_asked = Counter[str]()

    def ask(messages: list[dict[str, str]], schema: Any) -> str:
        prompt = messages[-1]["content"]
        times_asked[prompt] += 1
        fresh = random.Random(f"{fault} {seed} {times_asked[prompt]} {prompt}")
        lasting = random.Random(f"{fault} {seed} {prompt}")
        if "marks=" not in prompt:
            record = json.JSONDecoder().raw_decode(prompt, prompt.index("{"))[0]
            return _read(record["criteria"], fault, fresh, lasting)
        if "verdict" in schema["properties"]:
            criteria = _written(prompt, "", fresh)
            return json.dumps(
                {"criteria": criteria, **json.loads(_read(criteria, "", fresh, lasting))}
            )
        if fault == "garbles" and lasting.random() < 1 / 3:
            return "Both answers have their merits."
        return json.dumps({"criteria": _written(prompt, fault, fresh)})

    return FunctionJudge(ask, version=f"{fault} {seed}", concurrency=1)


def _written(prompt: str, fault: str, fresh: random.Random) -> list[dict[str, str]]:
    grades, first, second = map(json.loads, re.findall(r"(?:grades|marks)=(\[.*?\])", prompt))
    error = 2.5 if fault == "wavers" else 0.5
    is_blurred = fault == "blurs" and fresh.random() < 0.4
    criteria = []
    for name, grade, a, b in zip(CRITERIA, grades, first, second, strict=True):
        a, b = a + fresh.gauss(0, error) + 1.5 * (fault == "frames"), b + fresh.gauss(0, error)
        criteria.append(
            {
                "name": name,
                "importance": "medium" if fault == "flattens" else grade,
                "evidence_a": f"{a:.1f}",
                "evidence_b": f"{a if is_blurred else b:.1f}",
            }
        )
    return criteria[1:] if fault == "omits" else criteria


def _read(criteria: list[Any], fault: str, fresh: random.Random, lasting: random.Random) -> str:
    if fault == "mute" and lasting.random() < 1 / 3:
        return "It is hard to say."
    lead = sum(
        WEIGHTS["medium" if fault == "unweighted" else criterion.get("importance", "medium")]
        * (float(criterion["evidence_a"]) - float(criterion["evidence_b"]))
        for criterion in (criteria[:1] if fault == "hasty" else criteria)
    )
    lead += {"misreads": lasting.gauss(0, 15), "erratic": fresh.gauss(0, 15), "biased": 12}.get(
        fault, 0
    )
    # Where the record leaves it open, it guesses.
    return json.dumps({"explanation": "", "verdict": "A" if (lead or fresh.gauss()) > 0 else "B"})


def study_of(faults: Iterable[str], count: int, seed: int, folder: Any, **keys: Any) -> Study:
    judges = {fault: planted(fault, seed) for fault in faults}
    keys = {"protocols": PROTOCOLS, "attempts": 1, "cassette": folder} | keys
    return Study(data=comparisons(count, seed), judges=judges, **keys)


def main(count: int = 600, seeds: int = 5) -> None:
    guilty = {fault: [stage] for stage, faults in FAULTS.items() for fault in faults} | {"none": []}
    said: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    for seed in range(1, seeds + 1):
        with TemporaryDirectory() as folder:
            study = study_of([*guilty, "sound"], count, seed, folder, variants=VARIANTS)
            rows = study.record(progress=False, allow_invalid=True).rows
        for fault in guilty:
            for design, names in DESIGNS.items():
                # Each is diagnosed as the study that its user would have.
                judges = [fault, *["sound"] * ("second" in names)]
                kept = [r for r in rows if r.judge in judges and r.protocol in (*PROTOCOLS, *names)]
                protocols = _protocols({name: VARIANTS[name] for name in names})
                lock = diagnose(analyze_judgments(kept, by=()), protocols, judges).locks[0]
                said[fault, design][" and ".join(lock.blames) or "no one"] += 1
            said[fault, "symptom"][", ".join(lock.symptoms) or "none"] += 1
            said[fault, "loss"]["sum"] += lock.loss.agreement.value
    print("fault", "loss", "symptom", *DESIGNS, sep=" | ")
    for fault, stage in guilty.items():
        loss = f"{100 * said[fault, 'loss']['sum'] / seeds:.0f}"
        cells = (dict(said[fault, column]) for column in ("symptom", *DESIGNS))
        print(f"{stage} {fault}", loss, *cells, sep=" | ")


def _protocols(variants: dict[str, Any]) -> list[Any]:
    bases = list(map(load_protocol, PROTOCOLS))
    return [*bases, *load_variants(variants, bases, ["sound"], 0, Path())]


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
