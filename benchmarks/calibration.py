"""How well `calibrate` and `diagnose` recover known judges, and predict real ones.

python -m benchmarks.calibration planted [STUDIES [AS_TEXT]]   one loss each
python -m benchmarks.calibration ranges              a Claude-like judge, with and without variants
python -m benchmarks.calibration llmbar FILE         LLMBar's judgments, as a judgment table
"""

import sys
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from time import process_time
from typing import Any

from judgetape import Study, analyze
from judgetape.analysis.analyze import analyze_judgments
from judgetape.analysis.arrays import VerdictTable
from judgetape.core.judgment import Judgment
from judgetape.core.verdict import ORDERS, Choice, to_shown
from judgetape.diagnosis.account import diagnose
from judgetape.lab.calibration.calibrate import calibrate
from judgetape.lab.calibration.checks import STATISTICS
from judgetape.lab.calibration.figures import pattern_counts
from judgetape.lab.calibration.observed import from_judgments
from judgetape.lab.calibration.result import Calibration
from judgetape.lab.workers import Workers
from judgetape.protocols.protocol import Protocol, load_protocol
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
# The least of each that costs the paper's 3.6 points of agreement or 8.0 of inconsistency, and
# what `diagnose` calls it.
PLANTED = {
    "reader_noise": (0.46, "reader_noise"),
    "omission": (0.145, "writer_noise"),
    "flattening": (0.8, "weights"),
    "framing": (0.142, "position"),
}


def recorded(judge: Mapping[str, Any], seed: int) -> list[Judgment]:
    data = [
        {"id": n, "context": f"ask {n}", "answer_a": f"x{n}", "answer_b": f"y{n}", "gold": "A"}
        for n in range(SIZE)
    ]
    with TemporaryDirectory() as folder:
        study = Study(
            data=data,
            judges={"sim": {"provider": "simulated", **judge}},
            protocols=PROTOCOLS,
            variants=VARIANTS,
            seed=seed,
            cassette=folder,
        )
        return study.record(progress=False).rows


def from_arrays(judge: Mapping[str, Any], seed: int) -> list[Judgment]:
    """The verdicts that `recorded` gives, in a hundredth of its time."""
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


def _verdicts(rows: Sequence[Judgment]) -> set[object]:
    return {(row.protocol, row.comparison_id, row.order, row.shown_verdict) for row in rows}


def fitted(
    rows: Sequence[Judgment], protocols: Sequence[Protocol], seed: int, **like: Protocol
) -> Calibration:
    seen = from_judgments(VerdictTable(rows), None, "all", protocols, like)
    return calibrate(*seen, seed=seed, workers=Workers(1))


def planted(studies: str = "20", as_text: str = "20") -> None:
    """The first `as_text` studies of each kind are recorded, and held against the arrays."""
    protocols, right = with_variants(PROTOCOLS, VARIANTS), Counter[tuple[str, str]]()
    for seed, loss in product(range(100, 100 + int(studies)), [*PLANTED, "none"]):
        size, word = PLANTED.get(loss, (0, ""))
        judge = LOSSLESS | ({loss: size} if size else {})
        rows = from_arrays(judge, seed)
        if seed < 100 + int(as_text):
            foreseen, rows = _verdicts(rows), recorded(judge, seed)
            assert _verdicts(rows) == foreseen
        said = list(diagnose(analyze_judgments(rows), protocols).locks[0].causes)
        fit = fitted(rows, protocols, seed)
        named = [*fit.causes.needed, *fit.causes.enough[:1]] or ["?"] * fit.causes.needs_more
        hits = {
            "diagnose": said[:1] == ([word] if size else []),
            "calibrate": fit.verdict == "fits" and named == [loss] * bool(size),
        }
        for tool, is_right in {**hits, "both": all(hits.values())}.items():
            right[loss, tool] += is_right
        print(seed, loss, said, fit.verdict, fit.causes, hits, flush=True)
    for (loss, tool), count in right.items():
        print(f"{loss}: {tool} right in {count} of {studies}")


def ranges() -> None:
    rows = from_arrays({"preset": "paper-claude"}, seed=1)
    for names, seed in product(([], ["again", "unweighted"]), range(5)):
        protocols = with_variants(PROTOCOLS, {name: VARIANTS[name] for name in names})
        start = process_time()
        fit = fitted([row for row in rows if row.protocol in (*PROTOCOLS, *names)], protocols, seed)
        (own,) = (each for each in fit.spreads if each.parameter == "flattening")
        print(
            f"variants {names}, seed {seed}: flattening {own.low:.2f} to {own.high:.2f}; "
            f"run next {fit.run_next and fit.run_next.name}; {process_time() - start:.1f} s",
            flush=True,
        )


def llmbar(path: str) -> None:
    like = {"Vanilla": load_protocol("standard"), "CoT": load_protocol("structured")}
    rows = [row for row in analyze(path).rows if row.protocol in like]
    inside = Counter[str]()
    for judge, dataset in sorted({(row.judge, row.dataset) for row in rows}):
        own = [row for row in rows if (row.judge, row.dataset) == (judge, dataset)]
        even, odd = ([row for row in own if int(row.comparison_id[-1]) % 2 == k] for k in (0, 1))
        fit, unseen = (
            fitted(even, (), 1, **like),
            from_judgments(VerdictTable(odd), None, "all", (), like)[0],
        )
        print(judge, dataset, fit.verdict, f"{fit.test.chi_square:.1f}")
        for band in fit.predictions:
            counts = pattern_counts(unseen.states, (band.protocol, band.reference))
            value = float(STATISTICS[band.statistic](counts))
            inside[band.statistic] += band.low <= value <= band.high
            print(f"  {band.statistic}: {value:.3f} in {band.low:.3f} to {band.high:.3f}?")
    print(f"Of 12, inside the band: {dict(inside)}")
    fit = fitted([row for row in rows if row.judge == "PaLM2"], (), 1, **like)
    print("PaLM2 on both data sets:", fit.verdict, fit.contrasts)


if __name__ == "__main__":
    commands: dict[str, Any] = {"planted": planted, "ranges": ranges, "llmbar": llmbar}
    if len(sys.argv) < 2 or sys.argv[1] not in commands:
        sys.exit(__doc__)
    commands[sys.argv[1]](*sys.argv[2:])
