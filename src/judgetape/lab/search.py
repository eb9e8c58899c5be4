"""Weigh observed figures by their sampling error, and map the region of fits that meet them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import product

import numpy as np

from judgetape.analysis.results import POOLED, Estimate
from judgetape.core.errors import InputError
from judgetape.lab.counting import METRICS, STATE_METRICS, Doubles, Experiment, Quantity, states
from judgetape.lab.fitting import SEARCHED, Problem, Start, Target, fit
from judgetape.lab.workers import Workers
from judgetape.simulation.parameters import NEUTRAL, model_from
from judgetape.simulation.verdicts import Flow, SimulatedPairs
from judgetape.simulation.world import numbered_keys

_DATASET = "simulated"
_FINAL_SIZE = 100_000
_PROBE_ROUNDS = 3
_RESISTANCE = 7
"""The rise in chi-square at which a parameter has been pushed far enough."""


def problem_of(
    rows: Sequence[Estimate], flows: tuple[Flow, ...], fixed: Mapping[str, float], seed: int
) -> Problem:
    model = model_from(None, fixed)
    if model.datasets:
        raise InputError("A fit is to one set of figures. Choose a data set with --dataset.")
    targets = tuple(Target(Quantity(row.protocol), row.metric, row.value or 0.0) for row in rows)
    sizes = np.array([row.n for row in rows], float)
    size = int(np.clip(5 * sizes.max(), 8192, 32768))
    experiment = Experiment(
        flows, tuple(Quantity(f.name) for f in flows), {_DATASET: size}, "fitting", seed
    )
    rough = np.diag(np.sqrt(np.minimum(sizes, size) * 8))
    problem = Problem(
        model, tuple(each for each in SEARCHED if each not in fixed), targets, experiment, rough
    )
    problem = replace(problem, free=_acting(problem))

    # Figures from the same comparisons err together, so their differences are known far better
    # than each one is. A first, rough fit supplies that covariance.
    beginning = problem.position_of({name: getattr(NEUTRAL, name) for name in problem.free}) + 0.15
    parameters = problem.model_at(fit(Start(problem, beginning))).base
    sample = SimulatedPairs(
        numbered_keys(seed, _DATASET, range(_FINAL_SIZE // 2)), experiment.judge
    )
    scores = {
        flow.name: STATE_METRICS[states(sample, parameters, [flow])[flow.name]] for flow in flows
    }
    between = np.cov([scores[row.protocol][:, METRICS.index(row.metric)] for row in rows])
    covariance = between * (np.outer(sizes, sizes) ** -0.5 + 1 / size)
    # No figure is known better than to one comparison, or than the last printed digit.
    covariance += np.diag(sizes**-2 + 0.001**2)
    return replace(problem, whitening=np.linalg.inv(np.linalg.cholesky(covariance)))


def fit_all(problem: Problem, tasks: Sequence[Start], workers: Workers) -> tuple[Doubles, Doubles]:
    """Each fit's position, and its chi-square against the figures as they were observed."""
    if not tasks:
        return np.empty((0, len(problem.free))), np.empty(0)
    # A fit takes some ten steps, a third of which try every parameter.
    points = len(tasks) * (10 + 3 * len(problem.free))
    judgments = points * 2 * len(problem.experiment.flows) * problem.experiment.size(POOLED)
    found = list(workers.map(fit, tasks, judgments))
    return np.array(found), (problem.errors(problem.figures(found)) ** 2).sum(axis=1)


def widened(
    problem: Problem, good: Doubles, best: float, limit: float, workers: Workers
) -> Doubles:
    """Random starts seldom end at the far ends of a ridge of equally good fits, so go there."""
    edges = list(product(range(len(problem.free)), (-1, 1)))
    for _ in range(_PROBE_ROUNDS):
        edges = [
            (index, way) for index, way in edges if (way * (good[:, index] - 0.5)).max() < 0.48
        ]
        found, misfits = fit_all(problem, [_probe(problem, good, *edge) for edge in edges], workers)
        good = np.vstack([good, found[misfits <= best + limit]])
        edges = [
            edge for edge, misfit in zip(edges, misfits, strict=True) if misfit < best + _RESISTANCE
        ]
    return good


def _probe(problem: Problem, good: Doubles, index: int, way: int) -> Start:
    """Where the figures bind a parameter, this pull takes it some three standard errors out."""
    width = max(np.ptp(good[:, index]), 0.02)
    outermost = good[(way * good[:, index]).argmax()]
    aim, pull = outermost.copy(), np.full(len(outermost), 0.3)
    aim[index] += way * 2 * width
    pull[index] = 2.2 / width
    return Start(problem, outermost, pull=pull, aim=aim, evaluations=10)


def _acting(problem: Problem) -> tuple[str, ...]:
    """The free parameters that move any figure at all."""
    middle = np.full(len(problem.free), 0.3)
    figures = problem.figures([middle, *(middle + 0.6 * np.eye(len(middle)))])
    moves = (figures[1:] != figures[0]).any(axis=1)
    return tuple(name for name, acts in zip(problem.free, moves, strict=True) if acts)


def at_full_size(problem: Problem) -> Problem:
    """The search simulates few comparisons, to be quick. The fit that is kept deserves more."""
    return replace(problem, experiment=replace(problem.experiment, sizes={_DATASET: _FINAL_SIZE}))
