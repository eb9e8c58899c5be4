"""How often the intervals cover the truth, and how often findings are false or missed.

Run `python -m benchmarks.error_rates [FOLDER]`, where the folder holds LLMBar's verdicts as the
judgment tables judgments.csv and mtbench.csv. Without it, coverage is skipped.
"""

import sys
from collections.abc import Iterator
from itertools import combinations, product
from pathlib import Path
from time import process_time

import numpy as np
import pandas as pd

from judgetape.analysis.analyze import analyze_judgments
from judgetape.analysis.robust import Sums, robust_from_sums
from judgetape.core.judgment import Judgment
from judgetape.core.verdict import ORDERS, Choice, to_shown
from judgetape.report.sections.findings import findings_of

SIZES = (5, 10, 30, 100, 500)
SAMPLES = 4_000
REPORTS = 1_000

_PROTOCOLS = ("standard", "structured", "evidence-lock", "pointwise-lock", "p5", "p6", "p7")
_CHOICES = {1: Choice.A, 0: Choice.TIE, -1: Choice.B}
_SHOWN = {(code, at): to_shown(it, at) for code, it in _CHOICES.items() for at in ORDERS}


def real_scores(folder: Path) -> Iterator[tuple[str, pd.Series]]:
    """Each level and contrast of the real judges, scored here and indexed by cluster."""
    llmbar, mtbench = (pd.read_csv(folder / name) for name in ("judgments.csv", "mtbench.csv"))
    other = llmbar.shown_verdict.map({"A": "B", "B": "A"})
    llmbar["canonical_verdict"] = llmbar.shown_verdict.where(llmbar.order == "AB", other)
    table = pd.concat([llmbar.assign(cluster=llmbar.comparison_id), mtbench.assign(dataset="mt")])
    keys = ["cluster", "comparison_id", "gold"]
    for _, own in table.astype({"comparison_id": str}).groupby(["dataset", "judge"]):
        scores = []
        for _, cell in own.groupby("protocol"):
            wide = cell.pivot(index=keys, columns="order", values="canonical_verdict").dropna()
            right = wide.eq(wide.index.get_level_values("gold"), axis=0).mean(axis=1)
            scores.append(pd.DataFrame({"right": right, "flips": 1.0 * (wide.AB != wide.BA)}))
        for metric in ("right", "flips"):
            yield from (("levels", each[metric]) for each in scores)
            for one, two in combinations(scores, 2):
                yield "contrasts", (one[metric] - two[metric]).dropna()


def coverage(folder: Path) -> pd.DataFrame:
    """Each distribution is a population, from which whole clusters are drawn."""
    random, rows = np.random.default_rng(1), []
    for kind, scores in real_scores(folder):
        kinds = scores.groupby("cluster").agg(["sum", "count"]).value_counts(normalize=True)
        total, size = np.array(kinds.index.tolist()).T
        terms = np.array([size > 0, size, total, total**2, total * size, size**2])
        for clusters in SIZES:
            drawn = random.multinomial(clusters, kinds.to_numpy(), SAMPLES)
            found = robust_from_sums(Sums(*terms @ drawn.T), signed=kind == "contrasts")
            covers = (found.low <= scores.mean()) & (scores.mean() <= found.high)
            rows.append((kind, clusters, 100 * covers.mean()))
    frame = pd.DataFrame(rows, columns=["kind", "clusters", "covered"])
    return frame.groupby(["kind", "clusters"]).covered.agg(["count", "mean", "min"])


def study(
    random: np.random.Generator,
    judges: int,
    protocols: int,
    n: int,
    ties: float = 0.05,
    lead: float = 0,
    groups: int = 0,
) -> list[Judgment]:
    """Judges and protocols that are all alike, on comparisons of unlike difficulty.

    A verdict is a tie with the chance `ties`, and names the first answer blindly with `lead`.
    """
    gold, skill = random.choice([1, -1], n), random.beta(2, 0.6, n)
    lengths = random.integers(1, 999, (n, 2)).tolist()
    metadata = [{"topic": str(index % groups)} if groups else {} for index in range(n)]
    golds, rows = [_CHOICES[code] for code in gold.tolist()], []
    for judge, protocol, order in product(range(judges), _PROTOCOLS[:protocols], ORDERS):
        codes, habit = np.where(random.random(n) < skill, gold, -gold), random.random(n)
        codes = np.select([habit < ties, habit < ties + lead], [0, 1 - 2 * (order == "BA")], codes)
        rows += [
            Judgment(
                *(str(index), "all", f"j{judge}", protocol, order),
                *(_SHOWN[code, order], _CHOICES[code], golds[index]),
                length_a=lengths[index][0],
                length_b=lengths[index][1],
                metadata=metadata[index],
            )
            for index, code in enumerate(codes.tolist())
        ]
    return rows


def share_with_finding(reports: int, words: str = "", **design: float) -> float:
    random, found = np.random.default_rng(2), 0
    for _ in range(reports):
        findings = findings_of(analyze_judgments(study(random, **design), by=()))
        found += any(it.kind == "finding" and words in it.headline for it in findings)
    return found / reports


def main() -> None:
    for folder in sys.argv[1:]:
        print(coverage(Path(folder)).round(1))
    found = share_with_finding(
        REPORTS, "shown first", judges=1, protocols=1, n=350, ties=0.16, lead=0.1
    )
    print(f"A position lead of 0.1, with 16% ties, is found in {found:.1%} of studies of 350.")
    for judges, protocols in ((1, 2), (2, 4), (2, 7)):
        found = share_with_finding(REPORTS, judges=judges, protocols=protocols, n=200)
        print(f"With no effect, {found:.1%} of {judges} x {protocols} reports have a finding.")
    for judges, groups in ((12, 50), (12, 200), (50, 50), (50, 200)):
        rows = study(np.random.default_rng(3), judges, 1, 4_200, groups=groups)
        start = process_time()
        slices = analyze_judgments(rows, by=["topic"]).slice_rows
        print(
            f"{len(rows):,} judgments, {len(slices):,} slice rows: {process_time() - start:.2f} s"
        )


if __name__ == "__main__":
    main()
