"""Count a sweep's verdicts chunk by chunk, so that memory does not grow with the comparisons."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from judgetape.analysis import metrics
from judgetape.analysis.arrays import A, VerdictArray, by_comparison
from judgetape.analysis.metrics import HEADLINE
from judgetape.analysis.result_rows import POOLED
from judgetape.core.errors import InputError
from judgetape.lab.workers import Workers
from judgetape.simulation.flows import Flow
from judgetape.simulation.parameters import JudgeModel, Parameters
from judgetape.simulation.verdicts import Picks, SimulatedPairs
from judgetape.simulation.world import numbered_keys

Doubles = NDArray[np.float64]
States = NDArray[np.int8]

METRICS = (*HEADLINE, "tie_rate", "first_position_rate")
LEADING, TRAILING = np.array(list(product((-1, 0, 1), repeat=2))).T
_IN_EACH_STATE = VerdictArray(
    np.stack([LEADING, TRAILING], axis=-1)[:, None].astype(np.int8),
    gold=np.full(len(LEADING), A, np.int8),
)
_SCORES = (metrics.agreement, metrics.inconsistency, metrics.tie_rate, metrics.first_position_rate)
STATE_METRICS = np.transpose([by_comparison(score(_IN_EACH_STATE)) for score in _SCORES])
"""A comparison's METRICS in each state: its verdicts when the preferred answer leads and trails."""

MOST_COMPARISONS = 10**10

STATES = len(STATE_METRICS)
OWN, OTHER = np.divmod(np.arange(STATES**2), STATES)
"""The two states in each pattern: a comparison's under a protocol, and under its reference."""
CHUNK = 8192
"""Comparisons at a time: few enough to stay in the processor's cache."""
_POINTS_A_TASK = 128
_TASKS = 240


class Quantity(NamedTuple):
    """A protocol's own figures or, with a reference, their paired differences from it."""

    protocol: str
    reference: str | None = None


@dataclass(frozen=True)
class Design:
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
    experiment: Design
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


def state_of(leading: Picks, trailing: Picks) -> States:
    return leading * np.int8(3) + trailing + np.int8(4)


class _Job(NamedTuple):
    experiment: Design
    dataset: str
    numbers: range
    first_point: int
    points: list[Parameters]


def tally(
    models: Sequence[JudgeModel],
    experiment: Design,
    workers: Workers,
) -> Moments:
    """Sums of quarters are exact, so how the work is split changes no digit."""
    blocks = range(0, len(models), _POINTS_A_TASK)
    chunks = experiment.size(POOLED) * len(blocks) // CHUNK
    stride = CHUNK * (1 + chunks // _TASKS)
    tasks = []
    for (dataset, size), first in product(experiment.sizes.items(), blocks):
        points = [model.on(dataset) for model in models[first : first + _POINTS_A_TASK]]
        for start in range(0, size, stride):
            numbers = range(size)[start : start + stride]
            tasks.append(_Job(experiment, dataset, numbers, first, points))
    sums = np.zeros(
        (len(experiment.sizes), 2, len(models), len(experiment.cells), len(METRICS) + 1)
    )
    by_dataset = dict(zip(experiment.sizes, sums, strict=True))
    # Making the draws costs about as much as three more points.
    judgments = 2 * experiment.size(POOLED) * len(experiment.flows) * (len(models) + 3)
    for part, task in zip(workers.map(_sums, tasks, judgments), tasks, strict=True):
        by_dataset[task.dataset][:, task.first_point : task.first_point + len(task.points)] += part
    return Moments(experiment, sums)


def _sums(task: _Job) -> Doubles:
    experiment = task.experiment
    counts = np.zeros((len(task.points), len(experiment.cells), STATES**2), np.int64)
    for start in range(0, len(task.numbers), CHUNK):
        keys = numbered_keys(experiment.seed, task.dataset, task.numbers[start : start + CHUNK])
        sample = SimulatedPairs(keys, experiment.judge)
        for parameters, point_counts in zip(task.points, counts, strict=True):
            found = states(sample, parameters, experiment.flows)
            for (protocol, reference), cell_counts in zip(
                experiment.cells, point_counts, strict=True
            ):
                joint = found[protocol] * np.int8(STATES)
                if reference is not None:
                    joint += found[reference]
                cell_counts += np.bincount(joint, minlength=STATES**2)
    swaps = {flow.name for flow in experiment.flows if flow.change and flow.change.swapped}
    values = np.array([_scores(cell, cell.protocol in swaps) for cell in experiment.cells])
    sums: Doubles = np.einsum("pcs,kcsm->kpcm", counts, np.array([values, values**2]))
    return sums


def _scores(cell: Quantity, is_swap: bool) -> Doubles:
    """Each pattern's METRICS or their differences, and then the share of verdicts that changed."""
    scores = STATE_METRICS[OWN] - (STATE_METRICS[OTHER] if cell.reference else 0)
    leading, trailing = (TRAILING, LEADING) if is_swap else (LEADING, TRAILING)
    changed = np.mean([LEADING[OWN] != leading[OTHER], TRAILING[OWN] != trailing[OTHER]], axis=0)
    return np.column_stack([scores, changed])
