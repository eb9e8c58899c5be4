"""Where a lock's loss comes from: Shapley values over switching each mechanism off."""

from dataclasses import replace
from math import comb

from msgspec import Struct

from judgetape.analysis.metrics import HEADLINE
from judgetape.analysis.result_rows import POOLED
from judgetape.core.errors import InputError
from judgetape.lab.counting import Design, Doubles, Quantity, tally
from judgetape.lab.workers import Workers
from judgetape.simulation.parameters import LOSSES, JudgeModel


class Share(Struct, frozen=True):
    """A protocol's shares add up to its figure less that of the same protocol with no loss."""

    judge: str
    protocol: str
    mechanism: str
    dataset: str
    metric: str
    n: int
    value: float
    simulated: bool = True


def shapley_values(worth: Doubles) -> list[Doubles]:
    """`worth[s]` is the outcome when the players whose bits are set in `s` take part."""
    players = len(worth).bit_length() - 1
    values = [worth[0] * 0 for _ in range(players)]
    for player in range(players):
        for others in range(len(worth)):
            if not others >> player & 1:
                gain = worth[others | 1 << player] - worth[others]
                values[player] += gain / (players * comb(players - 1, others.bit_count()))
    return values


def loss_shares(model: JudgeModel, experiment: Design, workers: Workers) -> list[Share]:
    flows = tuple(flow for flow in experiment.flows if len(flow.stages) > 1)
    if not flows:
        raise InputError(
            "No protocol here passes a record on, so there is no loss to split. "
            "Add one, such as evidence-lock."
        )
    models = [
        model.changed({name: 0 for bit, name in enumerate(LOSSES) if not on >> bit & 1}, "Shapley")
        for on in range(2 ** len(LOSSES))
    ]
    locks = replace(experiment, flows=flows, cells=tuple(Quantity(flow.name) for flow in flows))
    values = shapley_values(tally(models, locks, workers).means())
    n = experiment.size(POOLED)
    return [
        Share(experiment.judge, flow.name, name, POOLED, metric, n, float(value[cell, column]))
        for cell, flow in enumerate(flows)
        for name, value in zip(LOSSES, values, strict=True)
        for column, metric in enumerate(HEADLINE)
    ]
