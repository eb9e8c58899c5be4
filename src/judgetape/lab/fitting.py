"""Least squares from one start: the parameters whose simulated figures meet some targets."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np

from judgetape.analysis.results import POOLED
from judgetape.lab.counting import METRICS, Doubles, Experiment, KeptPairs, Quantity, tally
from judgetape.lab.workers import Workers
from judgetape.simulation.parameters import JudgeModel

SEARCHED: dict[str, tuple[float, float]] = {
    "label_noise": (0, 1.5),
    "taste": (0, 2.5),
    "noise": (0, 1.5),
    "structure": (0.3, 1.7),
    "position_bias": (-1.5, 1.5),
    "tie_band": (0, 1),
    "omission": (0, 0.8),
    "rounding": (0, 2.5),
    "flattening": (0, 1),
    "framing": (-0.5, 0.5),
    "drift": (0, 1),
    "reader_noise": (0, 1),
    "anchoring": (0, 1),
    "context_gain": (0, 1),
    "repair": (0, 1),
}
"""Where fits look. This is all that the model's story makes plausible, and some more."""

_STEP = 0.015
"""Of a searched range. Rates move in jumps, so a slope shows only over a real distance."""
_MOST_KEPT = 50_000
"""Comparisons whose draws a fit keeps, at about 1 kB each."""


class Target(NamedTuple):
    cell: Quantity
    metric: str
    value: float
    dataset: str = POOLED


@dataclass(frozen=True)
class Problem:
    """A position gives each free parameter's place in its searched range, from 0 to 1."""

    model: JudgeModel
    free: tuple[str, ...]
    """Names, or dataset.name."""
    targets: tuple[Target, ...]
    experiment: Experiment
    whitening: Doubles
    """Turns the misses into independent errors of size 1."""

    def values_at(self, position: Doubles) -> dict[str, float]:
        low, high = self._bounds()
        return dict(zip(self.free, (low + position * (high - low)).tolist(), strict=True))

    def position_of(self, values: Mapping[str, float]) -> Doubles:
        low, high = self._bounds()
        position: Doubles = (np.array([values[name] for name in self.free]) - low) / (high - low)
        return position

    def model_at(self, position: Doubles) -> JudgeModel:
        return self.model.changed(self.values_at(position), "The fit")

    def figures(self, positions: Sequence[Doubles], kept: KeptPairs | None = None) -> Doubles:
        """By position and target. Every position meets the same draws."""
        counted = tally(
            [self.model_at(each) for each in positions], self.experiment, Workers(1), kept
        )
        means = {name: counted.means(name) for name in {each.dataset for each in self.targets}}
        return np.transpose(
            [
                means[dataset][:, self.experiment.cells.index(cell), METRICS.index(metric)]
                for cell, metric, _, dataset in self.targets
            ]
        )

    def errors(self, figures: Doubles) -> Doubles:
        return (figures - [target.value for target in self.targets]) @ self.whitening.T

    def _bounds(self) -> Doubles:
        return np.reshape([SEARCHED[name.rpartition(".")[2]] for name in self.free], (-1, 2)).T


class Start(NamedTuple):
    problem: Problem
    position: Doubles
    jolt: Doubles | float = 0.0
    """Added to the errors, to stand for another sample of the same size."""
    pull: Doubles | float = 1.0
    """Toward `aim`. At 1, it settles what the targets leave open, and little else."""
    aim: Doubles | None = None
    """None means the start itself."""
    evaluations: int = 15
    measure_every: int = 3
    """Steps between measurements of the slopes, which take a simulation for each parameter."""


def fit(start: Start) -> Doubles:
    from scipy import optimize

    problem = start.problem
    if not problem.free:
        return start.position
    aim = start.position if start.aim is None else start.aim

    kept: KeptPairs | None = {} if problem.experiment.size(POOLED) <= _MOST_KEPT else None

    @cache
    def errors_at(*position: float) -> Doubles:
        return problem.errors(problem.figures([np.array(position)], kept)[0])

    def residuals(position: Doubles) -> Doubles:
        return np.append(errors_at(*position) + start.jolt, start.pull * (position - aim))

    trail: list[tuple[Doubles, Doubles]] = []

    def slopes(position: Doubles) -> Doubles:
        errors = errors_at(*position)
        if len(trail) % start.measure_every:
            # Broyden's update: the last slopes, corrected by what the last step showed.
            before, known = trail[-1]
            move = position - before
            surprise = errors - errors_at(*before) - known @ move
            known = known + np.outer(surprise, move) / (move @ move)
        else:
            steps = np.where(position + _STEP <= 1, _STEP, -_STEP)
            nearby = problem.errors(problem.figures(list(position + np.diag(steps)), kept))
            known = (nearby - errors).T / steps
        trail.append((position.copy(), known))
        return np.vstack([known, start.pull * np.eye(len(position))])

    found: Doubles = optimize.least_squares(  # type: ignore[operator]
        residuals, start.position, slopes, (0, 1), ftol=0.01, xtol=1e-3, max_nfev=start.evaluations
    ).x
    return found
