"""What stopping early saves, and how often it settles a claim falsely.

Run `python -m benchmarks.stopping`. Every judge here is simulated.
"""

import tempfile
from collections.abc import Iterator
from itertools import product
from pathlib import Path

import numpy as np

from judgetape import Study
from judgetape.analysis.analyze import verdict_table
from judgetape.analysis.claims import tested
from judgetape.analysis.options import Options
from judgetape.analysis.result_rows import ClaimResult
from judgetape.api.study import definition_of
from judgetape.core.judgment import Judgment
from judgetape.core.verdict import ORDERS, Choice, to_shown
from judgetape.scaffold import write_demo
from judgetape.study.looks import Looks

SEEDS = 20
STUDIES = 2000
SIZE = 500

_LOCKS = ("evidence-lock", "pointwise-lock")
_SHOWN = {(choice, order): to_shown(choice, order) for choice in Choice for order in ORDERS}


def paper_claims(folder: Path) -> str:
    """Both locks lose agreement and gain inconsistency, under both presets."""
    write_demo(folder, 500)
    sides = {"agreement": {"below": 0}, "inconsistency": {"above": 0}}
    claims = {
        f"{lock} {metric}": {"protocol": lock, "reference": "standard", "metric": metric, **side}
        for lock, (metric, side) in product(_LOCKS, sides.items())
    }
    presets = ("paper-claude", "paper-gpt")
    shares, holds = [], []
    for seed in range(SEEDS):
        with tempfile.TemporaryDirectory() as cassette:
            study = Study(
                data=sorted((folder / "data").glob("*.jsonl")),
                judges={name: {"provider": "simulated", "preset": name} for name in presets},
                protocols=["standard", *_LOCKS],
                claims=claims,
                stop_early=True,
                seed=seed,
                cassette=cassette,
            )
            results = study.record(progress=False)
        made = sum(row.calls or 0 for row in results.rows)
        shares.append(made / (made + results.calls_saved))
        holds += [row.status == "holds" for row in results.claim_rows]
    return (
        f"The paper's claims, on {len(definition_of(study).comparisons):,} comparisons: "
        f"{np.mean(shares):.1%} of the calls, and {np.mean(holds):.1%} of the claims hold."
    )


def stops(cluster_size: int, difference: float, seed: int) -> Iterator[ClaimResult]:
    """Studies of two protocols, whose agreement truly differs by `difference`.

    A cluster is hard or easy for both, and also suits one of them more than the other.
    """
    rows = [
        {"id": str(n), "context": str(n // cluster_size), "answer_a": "a", "answer_b": "b"}
        for n in range(SIZE)
    ]
    study = definition_of(
        Study(
            data=[row | {"gold": "A"} for row in rows],
            judges={"j": {"provider": "simulated"}},
            protocols=["standard", "structured"],
            claims={"worse": {"protocol": "structured", "reference": "standard", "below": 0}},
            stop_early=True,
        )
    )
    random, (claim,) = np.random.default_rng(seed), study.claims
    for _ in range(STUDIES):
        ease, suits = random.uniform(-0.15, 0.15, (2, SIZE // cluster_size)).repeat(cluster_size, 1)
        chances = {"standard": 0.7 + ease, "structured": 0.7 + ease + suits + difference}
        luck = random.random((2, SIZE, 2))
        # The two orders of a comparison mostly go the same way.
        luck = np.where(random.random((2, SIZE, 1)) < 0.8, luck[..., :1], luck)
        looks, judgments = Looks(study), []
        for comparisons, cells in looks.steps():
            for comparison, (judge, protocol), at in product(comparisons, cells, (0, 1)):
                n, order = int(comparison.id), ORDERS[at]
                is_right = luck[int(protocol == "standard"), n, at] < chances[protocol][n]
                choice = Choice.A if is_right else Choice.B
                names = (comparison.id, "data", judge, protocol, order)
                row = Judgment(*names, _SHOWN[choice, order], choice, Choice.A)
                row.cluster = str(n // cluster_size)
                judgments.append(row)
                looks.add_judgment(row)
        options = Options(looks=looks.last)
        yield looks.settled.get(claim) or tested(claim, verdict_table(judgments, options), options)


def main() -> None:
    for cluster_size, difference in product((1, 5), (0, -0.1)):
        found = list(stops(cluster_size, difference, seed=cluster_size))
        settled = np.mean([row.status != "undecided" for row in found])
        covered = np.mean([(row.low or 0) <= difference <= (row.high or 0) for row in found])
        share = np.mean([row.n for row in found]) / SIZE
        print(
            f"Clusters of {cluster_size}, a difference of {difference:+.0%}: {settled:.1%} are "
            f"settled, {covered:.1%} cover the truth, with {share:.0%} of the calls.",
            flush=True,
        )
    with tempfile.TemporaryDirectory() as folder:
        print(paper_claims(Path(folder)))


if __name__ == "__main__":
    main()
