"""Count a sweep's verdicts chunk by chunk, so that memory does not grow with the comparisons."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from judgetape.analysis import scores
from judgetape.analysis.metrics import HEADLINE
from judgetape.analysis.results import POOLED
from judgetape.core.errors import InputError
from judgetape.lab.workers import Workers
from judgetape.simulation.parameters import JudgeModel, Parameters
from judgetape.simulation.verdicts import Flow, SimulatedPairs, Verdicts
from judgetape.simulation.world import numbered_keys

Doubles = NDArray[np.float64]
States = NDArray[np.int8]
KeptPairs = dict[tuple[str, range], SimulatedPairs]

METRICS = (*HEADLINE, "tie_rate", "first_position_rate")
_LEADING, _TRAILING = np.array(list(product((-1, 0, 1), repeat=2))).T
STATE_METRICS = np.transpose(
    [
        scores.agreement(_LEADING, _TRAILING, gold=scores.A),
        scores.inconsistency(_LEADING, _TRAILING),
        scores.tie_rate(_LEADING, _TRAILING),
        scores.first_position_rate(_LEADING, _TRAILING),
    ]
)
"""A comparison's METRICS in each state: its verdicts when the preferred answer leads and trails."""

MOST_COMPARISONS = 10**10

_STATES = len(STATE_METRICS)
_DIFFERENCES = (STATE_METRICS[:, None] - STATE_METRICS[None]).reshape(_STATES**2, -1)
_CHUNK = 8192
"""Comparisons at a time: few enough to stay in the processor's cache."""
_POINTS_A_TASK = 128
_TASKS = 240


class Quantity(NamedTuple):
    """A protocol's own figures or, with a reference, their paired differences from it."""

    protocol: str
    reference: str | None = None


@dataclass(frozen=True)
class Experiment:
    flows: tuple[Flow, ...]
    cells: tuple[Quantity, ...]
    sizes: Mapping[str, int]
    """Comparisons in each data set. Their ids are 0, 1, 2 and so on."""
    judge: str
    seed: int

    def size(self, dataset: str) -> int:
        return sum(self.sizes.values()) if dataset == POOLED else self.sizes[dataset]


@dataclass(frozen=True)
class Moments:
    experiment: Experiment
    sums: Doubles
    """By data set, power (values, then their squares), model, cell and metric."""

    def means(self, dataset: str = POOLED) -> Doubles:
        """By model, cell and metric."""
        return self._moment(dataset, 0)

    def deviations(self, dataset: str = POOLED) -> Doubles:
        """Standard deviations between comparisons."""
        return np.sqrt(np.maximum(self._moment(dataset, 1) - self.means(dataset) ** 2, 0))

    def _moment(self, dataset: str, power: int) -> Doubles:
        chosen = [dataset in (name, POOLED) for name in self.experiment.sizes]
        moment: Doubles = self.sums[chosen, power].sum(axis=0) / self.experiment.size(dataset)
        return moment


def even_sizes(model: JudgeModel, n: int) -> dict[str, int]:
    """Share `n` comparisons among the data sets that `model` names, if it names any."""
    names = list(model.datasets) or ["simulated"]
    if POOLED in names:
        raise InputError(
            f"{POOLED!r} names the pooled figures. Leave it out to set a parameter everywhere."
        )
    if not len(names) <= n <= MOST_COMPARISONS or n != int(n):
        raise InputError(f"n must be from {len(names)} to {MOST_COMPARISONS:,} comparisons.")
    return {
        name: (int(n) + len(names) - 1 - index) // len(names) for index, name in enumerate(names)
    }


def states(
    sample: SimulatedPairs, parameters: Parameters, flows: Sequence[Flow]
) -> dict[str, States]:
    """Each comparison's row in STATE_METRICS, by protocol."""
    pairs = sample.in_both_orders(parameters, flows)
    return {flow.name: state_of(*pair) for flow, pair in zip(flows, pairs, strict=True)}


def state_of(leading: Verdicts, trailing: Verdicts) -> States:
    return leading * np.int8(3) + trailing + np.int8(4)


class _Task(NamedTuple):
    experiment: Experiment
    dataset: str
    numbers: range
    first_point: int
    points: list[Parameters]
    kept: KeptPairs | None


def tally(
    models: Sequence[JudgeModel],
    experiment: Experiment,
    workers: Workers,
    kept: KeptPairs | None = None,
) -> Moments:
    """Sums of quarters are exact, so how the work is split changes no digit.

    `kept` carries the draws from one tally of a experiment to the next, in this process.
    """
    blocks = range(0, len(models), _POINTS_A_TASK)
    chunks = experiment.size(POOLED) * len(blocks) // _CHUNK
    stride = _CHUNK * (1 + chunks // _TASKS)
    tasks = []
    for (dataset, size), first in product(experiment.sizes.items(), blocks):
        points = [model.on(dataset) for model in models[first : first + _POINTS_A_TASK]]
        for start in range(0, size, stride):
            numbers = range(size)[start : start + stride]
            tasks.append(_Task(experiment, dataset, numbers, first, points, kept))
    sums = np.zeros((len(experiment.sizes), 2, len(models), len(experiment.cells), len(METRICS)))
    by_dataset = dict(zip(experiment.sizes, sums, strict=True))
    # Making the draws costs about as much as three more points.
    judgments = 2 * experiment.size(POOLED) * len(experiment.flows) * (len(models) + 3)
    for part, task in zip(workers.map(_sums, tasks, judgments), tasks, strict=True):
        by_dataset[task.dataset][:, task.first_point : task.first_point + len(task.points)] += part
    return Moments(experiment, sums)


def _sums(task: _Task) -> Doubles:
    experiment = task.experiment
    counts = np.zeros((len(task.points), len(experiment.cells), _STATES**2), np.int64)
    for start in range(0, len(task.numbers), _CHUNK):
        samples = {} if task.kept is None else task.kept
        chunk = (task.dataset, task.numbers[start : start + _CHUNK])
        if chunk not in samples:
            samples[chunk] = SimulatedPairs(
                numbered_keys(experiment.seed, *chunk), experiment.judge
            )
        sample = samples[chunk]
        for parameters, point_counts in zip(task.points, counts, strict=True):
            found = states(sample, parameters, experiment.flows)
            for (protocol, reference), cell_counts in zip(
                experiment.cells, point_counts, strict=True
            ):
                joint = found[protocol] * np.int8(_STATES)
                if reference is not None:
                    joint += found[reference]
                cell_counts += np.bincount(joint, minlength=_STATES**2)
    own = np.repeat(STATE_METRICS, _STATES, axis=0)
    values = np.array([_DIFFERENCES if cell.reference else own for cell in experiment.cells])
    sums: Doubles = np.einsum("pcs,kcsm->kpcm", counts, np.array([values, values**2]))
    return sums
