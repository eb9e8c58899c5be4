"""The experiment to run next: the one that would narrow the losses most for its calls."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from msgspec import Struct

from judgetape.analysis.metrics import HEADLINE
from judgetape.core.errors import InputError
from judgetape.lab.calibration.figures import Figure, figures_of
from judgetape.lab.calibration.observed import Observed
from judgetape.lab.calibration.problem import Problem, Trial, least_errors, whitening_of
from judgetape.lab.calibration.space import SEARCHED
from judgetape.lab.counting import Doubles
from judgetape.protocols.protocol import BUILT_IN_PROTOCOLS, Protocol
from judgetape.protocols.variants.loading import load_variants
from judgetape.protocols.variants.variant import records_seen
from judgetape.simulation.flows import Flow, load_flows
from judgetape.simulation.parameters import LOSSES, NEUTRAL
from judgetape.simulation.replies import importance_fields

MORE = "twice the comparisons"
WORTH_RUNNING = 0.1
"""The least narrowing that is worth a study."""

_VARIANTS: Mapping[str, Mapping[str, Any]] = {
    "again": {},
    "unweighted": {},
    "with-sources": {"decide_as": "record-with-sources"},
    "half-omitted": {"omit": 0.5},
}
_TWIN_BIASES = {"framing": 0.15, "reader_bias": 0.3}
"""Either can nearly undo the other, so how far the fits wander along that ridge is chance. The
advice takes them to be in doubt by this much."""


class Option(Struct, frozen=True):
    """An experiment that could be added, on as many comparisons as were observed."""

    name: str
    calls: int
    """For each comparison in each order."""
    narrowing: float
    """The share by which it would shrink the sum of the losses' ranges."""
    narrows: list[str]
    """The losses that gain most."""
    variant: dict[str, Any] | None = None
    """Its table in a study file, if it is a variant."""


class Forecast(Struct, frozen=True):
    """The least and the most that the good fits predict."""

    protocol: str
    observed: bool
    agreement: tuple[float, float]
    inconsistency: tuple[float, float]
    simulated: bool = True


class Candidate(NamedTuple):
    flow: Flow
    variant: dict[str, Any] | None = None


def candidates(seen: Observed, protocols: Sequence[Protocol]) -> list[Candidate]:
    """The built-in protocols, and the usual variants of the observed locks, not yet observed."""
    locks = [each for each, flow in zip(protocols, seen.flows, strict=True) if _is_lock(each, flow)]
    found = [*_variants(locks, protocols), *map(Candidate, load_flows(BUILT_IN_PROTOCOLS))]
    return [
        each
        for each in found
        if all(each.flow.name != flow.name and each.flow[1:] != flow[1:] for flow in seen.flows)
    ]


def _is_lock(protocol: Protocol, flow: Flow) -> bool:
    return protocol.is_locked and not flow.change and flow.passes_a_record


def _variants(locks: Sequence[Protocol], protocols: Sequence[Protocol]) -> Iterator[Candidate]:
    for lock in locks[:2]:
        for word, keys in _VARIANTS.items():
            name = word if lock is locks[0] else f"{lock.name}-{word}"
            table = {"of": lock.name, **keys}
            if word == "unweighted":
                table["drop"] = sorted(
                    {
                        name
                        for stage in records_seen(lock)
                        for name in importance_fields(stage.schema)
                    }
                )
            with suppress(InputError):
                (variant,) = load_variants({name: table}, protocols, (), 0, Path())
                yield Candidate(Flow.of(variant, trust_labels=True), table)


def options(
    problem: Problem,
    seen: Observed,
    offered: Sequence[Candidate],
    good: Doubles,
    fixed: Mapping[str, float],
) -> list[Option]:
    """Each experiment's worth, the best for its calls first.

    The figures are taken to move in a straight line from one end of each parameter's range to the
    other. Their covariance then gives the ranges that would be left.
    """
    flows = (*seen.flows, *(each.flow for each in offered))
    figures = [*seen.figures, *(it for it in figures_of(flows) if it.protocol not in _names(seen))]
    trial = replace(problem.trial, flows=flows, figures=tuple(figures))
    ends, centre = _ends(problem, good, fixed)
    judge = replace(problem.space.base, **centre)
    slopes = (
        np.reshape(
            [
                trial.values(replace(judge, **{name: high}))
                - trial.values(replace(judge, **{name: low}))
                for name, (low, high) in ends.items()
            ],
            (len(ends), len(figures)),
        ).T
        / 2
    )
    spread, n = trial.spread(judge), np.median(seen.sizes)
    # A loss that acts in no observed protocol is not the question, unless none does.
    losses = [name for name in LOSSES if name in problem.space.free]
    losses = losses or [name for name in LOSSES if name in ends and name != "drift"]
    if not losses:
        return []
    widths = np.array([np.ptp(ends[name]) / np.ptp(SEARCHED[name][:2]) for name in losses])

    def doubts(added: str = "", times: int = 1) -> Doubles:
        rows = [at for at, it in enumerate(figures) if it.protocol in (*_names(seen), added)]
        floors = least_errors([figures[at] for at in rows], np.full(len(rows), n * times))
        white = whitening_of(spread[np.ix_(rows, rows)] / (n * times) + floors) @ slopes[rows]
        left = np.linalg.inv(white.T @ white + np.eye(len(ends))).diagonal()
        own: Doubles = widths * np.sqrt(left[[list(ends).index(name) for name in losses]])
        return own

    before = doubts()

    def option(name: str, calls: int, after: Doubles, table: dict[str, Any] | None) -> Option:
        gains = (before - after) / max(before.sum(), 1e-9)
        most = [losses[at] for at in np.argsort(-gains) if gains[at] >= max(gains.max() / 3, 0.02)]
        return Option(name, calls, float(gains.sum()), most, table)

    found = [
        option(it.flow.name, it.flow.calls, doubts(it.flow.name), it.variant) for it in offered
    ]
    found.append(option(MORE, sum(flow.calls for flow in seen.flows), doubts(times=2), None))
    # A cheap experiment that does far less than another would only put that one off.
    least = max(WORTH_RUNNING, max(each.narrowing for each in found) / 2)
    return sorted(found, key=lambda each: (each.narrowing < least, -each.narrowing / each.calls))


def _names(seen: Observed) -> list[str]:
    return [flow.name for flow in seen.flows]


def _unknown(problem: Problem, fixed: Mapping[str, float]) -> list[str]:
    settled = (*fixed, *problem.space.free, "taste", "length_bias")
    return [name for name in SEARCHED if name not in settled]


def _ends(
    problem: Problem, good: Doubles, fixed: Mapping[str, float]
) -> tuple[dict[str, tuple[float, float]], dict[str, float]]:
    """Each parameter's range and its middle. One with no evidence is near its usual value."""
    lows, highs, centre = (
        problem.space.values_at(it(good, axis=0)) for it in (np.min, np.max, np.median)
    )
    ends = {name: (lows[name], highs[name]) for name in lows}
    for name in _TWIN_BIASES.keys() & ends.keys():
        ends[name] = (centre[name] - _TWIN_BIASES[name], centre[name] + _TWIN_BIASES[name])
    for name in _unknown(problem, fixed):
        low, high, centre[name], *_ = SEARCHED[name]
        reach = (high - low) / 2
        ends[name] = (max(centre[name] - reach, low), min(centre[name] + reach, high))
    return ends, centre


def forecasts(
    problem: Problem,
    seen: Observed,
    offered: Sequence[Candidate],
    good: Doubles,
    fixed: Mapping[str, float],
    random: "np.random.RandomState",
) -> list[Forecast]:
    """A parameter with no evidence could be anything, so the fits run from none of it to much."""
    flows = (*seen.flows, *(each.flow for each in offered))
    figures = tuple(Figure(flow.name, metric) for flow in flows for metric in HEADLINE)
    trial = Trial(flows, figures, problem.trial.seed, 1)
    values = []
    for position, share in zip(good, np.linspace(0, 1, len(good)), strict=True):
        drawn = {
            name: (1 - share) * getattr(NEUTRAL, name) + share * random.uniform(*SEARCHED[name][:2])
            for name in _unknown(problem, fixed)
        }
        values.append(trial.values(replace(problem.space.judge_at(position), **drawn)))
    lows, highs = (it(values, axis=0).reshape(-1, 2).tolist() for it in (np.min, np.max))
    return [
        Forecast(flow.name, flow in seen.flows, (low[0], high[0]), (low[1], high[1]))
        for flow, low, high in zip(flows, lows, highs, strict=True)
    ]
