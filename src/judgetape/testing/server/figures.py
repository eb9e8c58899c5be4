"""The true figures of the judges that are served, for a pipeline's own to be held against."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from judgetape.judges.simulated import simulated_among
from judgetape.simulation.flows import load_flows
from judgetape.simulation.verdicts import SimulatedPairs
from judgetape.simulation.world import numbered_keys
from judgetape.study.definition import StudyDefinition

_COMPARISONS = 500_000
"""Enough for a standard error under 0.1 points."""
_AT_A_TIME = 20_000


class TrueFigures(NamedTuple):
    """A simulated judge's true figures as fractions, when it sees both answers and decides."""

    agreement: float
    """The share of verdicts that equal the gold label."""
    inconsistency: float
    """The share of comparisons whose verdict changes when the answers swap places."""
    first_shown: float
    """The share of verdicts for the answer that was shown first."""
    ties: float
    """The share of verdicts that are ties."""


def true_figures(study: StudyDefinition, name: str) -> TrueFigures:
    judge, (flow,) = simulated_among(study.roster)[name], load_flows("standard")
    shares = Counter(judge.parameters.on(comparison.dataset) for comparison in study.comparisons)
    figures = np.zeros(len(TrueFigures._fields))
    starts = range(0, _COMPARISONS, _AT_A_TIME)
    for start in starts:
        pairs = SimulatedPairs(
            numbered_keys(judge.seed, "", range(start, start + _AT_A_TIME)), name
        )
        for parameters, count in shares.items():
            leading, trailing = (
                pairs.verdicts(parameters, flow, is_leading) for is_leading in (True, False)
            )
            both, as_shown = np.array([leading, trailing]), np.array([leading, -trailing])
            events = (both == 1, leading != trailing, as_shown == 1, both == 0)
            figures += np.array([event.mean() for event in events]) * count
    return TrueFigures(*(figures / (shares.total() * len(starts))).tolist())
