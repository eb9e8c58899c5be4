"""How often a corrected win rate's interval holds the truth, and how wide it is.

Run `python -m benchmarks.win_rates FOLDER`, where the folder holds LLMBar's verdicts as the
judgment tables judgments.csv and mtbench.csv. Answer A stands for one model and B for the other,
and then, where lengths are known, the longer answer and the shorter do.
"""

import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from judgetape import analyze
from judgetape.analysis.arrays import B, Floats, by_comparison
from judgetape.analysis.metrics import preference_for_a
from judgetape.analysis.summaries import Grouping, Groups
from judgetape.analysis.win_rates import corrected

LABELS = (30, 50, 100)
STUDIES = 4_000


def populations(folder: Path) -> Iterator[tuple[Floats, Floats, np.ndarray]]:
    """Each real judge's scores under each protocol, with the labels and the clusters."""
    for name in ("judgments.csv", "mtbench.csv"):
        for cell in analyze(folder / name).verdicts.cells.values():
            scores = by_comparison(np.nan_to_num(preference_for_a(cell), nan=0.5))
            labels = (cell.gold + 1) / 2
            designs = [np.arange(len(labels))]
            if len(set(cell.clusters)) < len(labels):
                designs.append(np.unique(cell.clusters, return_inverse=True)[1])
            is_b_longer = cell.table.comparisons.longer[cell.comparisons] == B
            for clusters in designs:
                yield scores, labels, clusters
                if is_b_longer.any():
                    yield abs(is_b_longer - scores), abs(is_b_longer - labels), clusters


def trial(
    scores: Floats, labels: Floats, clusters: np.ndarray, studies: int, seed: int
) -> Iterator[dict]:
    """A study draws as many clusters as the population has, and labels comparisons at random."""
    random, sizes = np.random.default_rng(seed), np.bincount(clusters)
    drawn = random.integers(len(sizes), size=studies * len(sizes))
    cluster = np.repeat(np.arange(len(drawn)), sizes[drawn])
    study, place = cluster // len(sizes), np.arange(len(cluster)) - cluster.searchsorted(cluster)
    members = np.argsort(clusters)[(sizes.cumsum() - sizes)[drawn[cluster]] + place]
    groups = Groups(Grouping(range(studies), study[None]), np.arange(len(study)), cluster)
    turn = np.argsort(np.argsort(study + random.random(len(study)))) - groups.starts[study]
    judge_alone = groups.robust(scores[members], 1)
    for size in LABELS:
        sample = np.where(turn < size, labels[members], np.nan)
        for method, found in (
            ("corrected", corrected(groups, scores[members], sample)),
            ("labels", groups.robust(sample, 1)),
            ("judge", judge_alone),
        ):
            yield {
                "clustered": len(sizes) < len(labels),
                "method": method,
                "labels": size,
                "covered": np.mean((found.low <= labels.mean()) & (labels.mean() <= found.high)),
                "width": np.mean(found.high - found.low),
            }


def coverage(folder: Path, studies: int = STUDIES) -> pd.DataFrame:
    rows = [
        row
        for seed, population in enumerate(populations(folder))
        for row in trial(*population, studies, seed)
    ]
    return (
        pd.DataFrame(rows)
        .groupby(["clustered", "method", "labels"])
        .agg(
            populations=("covered", "size"),
            mean=("covered", "mean"),
            worst=("covered", "min"),
            width=("width", "mean"),
        )
    )


if __name__ == "__main__":
    print(coverage(Path(sys.argv[1])).round(4).to_string())
