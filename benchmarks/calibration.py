"""How often the ranges of `calibrate` hold a known judge's parameters.

python -m benchmarks.calibration planted [STUDIES]   one loss each
python -m benchmarks.calibration ranges              a Claude-like judge, with and without variants
"""

import sys
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import product
from pathlib import Path
from time import process_time
from typing import Any

from judgetape.analysis.arrays import VerdictTable
from judgetape.core.judgment import Judgment
from judgetape.core.verdict import ORDERS, Choice, to_shown
from judgetape.lab.calibration.calibrate import calibrate
from judgetape.lab.calibration.observed import from_judgments
from judgetape.lab.calibration.result import Calibration
from judgetape.lab.workers import Workers
from judgetape.protocols.protocol import Protocol
from judgetape.simulation.flows import load_flows, with_variants
from judgetape.simulation.parameters import load_judge_model
from judgetape.simulation.verdicts import SimulatedPairs
from judgetape.simulation.world import numbered_keys

SIZE = 1500
PROTOCOLS = ["standard", "structured", "evidence-lock"]
VARIANTS = {
    "again": {"of": "evidence-lock"},
    "unweighted": {"of": "evidence-lock", "drop": ["importance"]},
    "with-sources": {"of": "evidence-lock", "decide_as": "record-with-sources"},
}
LOSSLESS = {"label_noise": 0.45, "taste": 0.7, "noise": 0.27, "structure": 0.83}
# The least of each that costs the paper's 3.6 points of agreement or 8.0 of inconsistency.
PLANTED = {"reader_noise": 0.46, "omission": 0.145, "flattening": 0.8, "framing": 0.142}


def from_arrays(judge: Mapping[str, Any], seed: int) -> list[Judgment]:
    """The verdicts that a recorded study would give, in a hundredth of its time."""
    flows = load_flows(with_variants(PROTOCOLS, VARIANTS))
    model = load_judge_model(judge, Path(), "The benchmark")
    pairs = SimulatedPairs(numbered_keys(seed, "data", range(SIZE)), "sim")
    choices = {1: Choice.A, 0: Choice.TIE, -1: Choice.B}
    return [
        Judgment(str(n), "data", "sim", flow.name, order, to_shown(said, order), said, Choice.A)
        for flow, both in zip(flows, pairs.in_both_orders(model.base, flows), strict=True)
        for order, verdicts in zip(ORDERS, both, strict=True)
        for n, said in enumerate(map(choices.__getitem__, verdicts.tolist()))
    ]


def fitted(rows: Sequence[Judgment], protocols: Sequence[Protocol], seed: int) -> Calibration:
    seen = from_judgments(VerdictTable(rows), None, "all", protocols, {})
    return calibrate(seen, seed=seed, workers=Workers(1))


def planted(studies: str = "10") -> None:
    protocols, counts = with_variants(PROTOCOLS, VARIANTS), Counter[str]()
    for seed, (loss, size) in product(range(100, 100 + int(studies)), PLANTED.items()):
        fit = fitted(from_arrays(LOSSLESS | {loss: size}, seed), protocols, seed)
        counts["studies"] += 1
        counts["fits"] += fit.verdict == "fits"
        for spread in fit.spreads:
            if spread.parameter in PLANTED:
                kind = "planted" if spread.parameter == loss else "absent"
                counts[kind] += 1
                counts[f"{kind} and held"] += (
                    spread.low <= size * (kind == "planted") <= spread.high
                )
    print(dict(counts))


def ranges() -> None:
    rows = from_arrays({"preset": "paper-claude"}, seed=1)
    for names, seed in product(([], ["again", "unweighted"]), range(5)):
        protocols = with_variants(PROTOCOLS, {name: VARIANTS[name] for name in names})
        start = process_time()
        fit = fitted([row for row in rows if row.protocol in (*PROTOCOLS, *names)], protocols, seed)
        (own,) = (each for each in fit.spreads if each.parameter == "flattening")
        print(
            f"variants {names}, seed {seed}: flattening {own.low:.2f} to {own.high:.2f}; "
            f"{process_time() - start:.1f} s",
            flush=True,
        )


if __name__ == "__main__":
    commands: dict[str, Any] = {"planted": planted, "ranges": ranges}
    if len(sys.argv) < 2 or sys.argv[1] not in commands:
        sys.exit(__doc__)
    commands[sys.argv[1]](*sys.argv[2:])
