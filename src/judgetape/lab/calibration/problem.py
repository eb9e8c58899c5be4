"""A fit's problem: simulate a judge, and weigh its misses by the figures' sampling error."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np

from judgetape.lab.calibration.figures import LONGER, SCORES, Figure, scores_of
from judgetape.lab.calibration.observed import Observed
from judgetape.lab.calibration.space import Space
from judgetape.lab.counting import CHUNK, STATES, Doubles, States, state_of, states
from judgetape.simulation.flows import Flow
from judgetape.simulation.parameters import Parameters
from judgetape.simulation.verdicts import SimulatedPairs
from judgetape.simulation.world import numbered_keys

_SIMULATED_FOR_EACH = 10
"""Made-up comparisons for each observed one. Their own error is added to the figures'."""
_MANY_CALLS = 10
"""A study with more calls for each judgment is fitted on half as many, to stay quick."""
_MOST_CHUNKS = 4
_LAST_DIGIT = 0.001
_RARE_TIES = 0.005
"""A record that omits everything gives a tie only if no bias is left at all, which no search can
hit. So a rate of ties is held to no more than this."""
_ROUGH = 0.01


@lru_cache(maxsize=_MOST_CHUNKS)
def _pairs(seed: int, chunk: int) -> SimulatedPairs:
    numbers = range(chunk * CHUNK, (chunk + 1) * CHUNK)
    return SimulatedPairs(numbered_keys(seed, "simulated", numbers), "fitting")


def forget_draws() -> None:
    _pairs.cache_clear()


@dataclass(frozen=True)
class MadeUpExperiment:
    """An experiment on made-up comparisons. Every judge meets the same draws."""

    flows: tuple[Flow, ...]
    figures: tuple[Figure, ...]
    seed: int
    chunks: int

    @property
    def size(self) -> int:
        return self.chunks * CHUNK

    def states(self, judge: Parameters) -> dict[str, States]:
        parts = []
        for chunk in range(self.chunks):
            pairs = _pairs(self.seed, chunk)
            leads = pairs.world.length_leads(judge.longer_preferred)
            parts.append(states(pairs, judge, self.flows) | {LONGER: state_of(leads, leads)})
        return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}

    def values(self, judge: Parameters) -> Doubles:
        found = self.states(judge)
        counts: dict[tuple[str, str], Doubles] = {}
        # A figure of one protocol can be read from any pair that the protocol leads.
        led = {figure.protocol: figure.pair for figure in self.figures if figure.reference}
        values = []
        for figure in self.figures:
            pair = (
                led.get(figure.protocol, figure.pair) if figure.reference is None else figure.pair
            )
            if pair not in counts:
                patterns = found[pair[0]] * np.int8(STATES) + found[pair[1]]
                counts[pair] = np.bincount(patterns, minlength=STATES**2) / self.size
            values.append(counts[pair] @ SCORES[figure.metric])
        return np.array(values)

    def spread(self, judge: Parameters) -> Doubles:
        """The covariance of one comparison's scores."""
        return np.atleast_2d(np.cov(scores_of(self.states(judge), self.figures)))


@dataclass(frozen=True)
class Problem:
    space: Space
    trial: MadeUpExperiment
    targets: Doubles
    covariance: Doubles
    """Of the misses, which hold the study's sampling error and the simulation's."""

    @cached_property
    def whitening(self) -> Doubles:
        """Turns the misses into independent errors of size 1."""
        return np.linalg.inv(np.linalg.cholesky(self.covariance)).astype(np.float64)

    def values(self, position: Doubles) -> Doubles:
        return self.trial.values(self.space.judge_at(position))

    def errors(self, position: Doubles) -> Doubles:
        return self.whitening @ (self.values(position) - self.targets)


def rough_problem(
    seen: Observed, base: Parameters, fixed: Mapping[str, float], seed: int
) -> Problem:
    """The figures' true covariance depends on the judge, so a first fit must do without it."""
    is_dear = sum(flow.calls for flow in seen.flows) > _MANY_CALLS
    wanted = _SIMULATED_FOR_EACH / (1 + is_dear) * seen.sizes.max()
    chunks = int(np.clip(np.ceil(wanted / CHUNK), 1, _MOST_CHUNKS))
    trial = MadeUpExperiment(seen.flows, seen.figures, seed, chunks)
    space = _acting(Space.around(base, fixed), trial)
    rates = seen.values * (1 - seen.values)
    covariance = np.diag((rates + 1 / seen.sizes) / seen.sizes + _ROUGH**2)
    return Problem(space, trial, seen.values, covariance)


def _acting(space: Space, trial: MadeUpExperiment) -> Space:
    """`space`, less the parameters that move no figure at all."""
    trial, middle = replace(trial, chunks=1), space.guess
    usual = trial.values(space.judge_at(middle))
    has_lengths = any(figure.reference == LONGER for figure in trial.figures)
    free = [
        name
        for name, step in zip(space.free, np.eye(len(middle)), strict=True)
        if (has_lengths or name != "length_bias")
        and (trial.values(space.judge_at(middle + 0.3 * step)) != usual).any()
    ]
    return replace(space, free=tuple(free))


def covariance_at(problem: Problem, seen: Observed, position: Doubles) -> Doubles:
    """Figures from the same comparisons err together, so their differences are known far better."""
    spread = problem.trial.spread(problem.space.judge_at(position))
    sampling = spread / np.sqrt(np.outer(seen.sizes, seen.sizes))
    if seen.clusters is not None:
        sampling = _with_own_spread(sampling, seen)
    return sampling + spread / problem.trial.size + _least_errors(seen.figures, seen.sizes)


def _least_errors(figures: Sequence[Figure], sizes: Doubles) -> Doubles:
    """No figure is known better than to one comparison, or than to its last printed digit."""
    floors = np.array(
        [_RARE_TIES if figure.metric == "tie_rate" else _LAST_DIGIT for figure in figures]
    )
    return np.diag(sizes**-2.0 + floors**2)


def _with_own_spread(modelled: Doubles, seen: Observed) -> Doubles:
    """Either covariance alone makes too much of a rare pattern that only the other one has."""
    assert seen.clusters is not None
    scores = scores_of(seen.states, seen.figures)
    known = ~np.isnan(scores)
    shares = np.where(known, scores - seen.values[:, None], 0) / known.sum(axis=1, keepdims=True)
    totals = np.array([np.bincount(seen.clusters, row) for row in shares])
    alone = ((shares**2).sum(axis=1) * known.sum(axis=1) / seen.sizes).sum()
    dependence = max((totals**2).sum() / alone, 1) if alone else 1
    # Figures that rest on different comparisons do not err together.
    overlap = known.astype(np.float64) @ known.T
    overlap /= np.sqrt(np.outer(overlap.diagonal(), overlap.diagonal()))
    blended: Doubles = (modelled * overlap * dependence + totals @ totals.T) / 2
    return blended
