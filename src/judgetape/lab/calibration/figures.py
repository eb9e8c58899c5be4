"""The figures that a fit aims at. Each is the mean of a score for a pattern of verdicts.

A pattern is a comparison's two verdicts under one protocol, with its two under another. Means alone
cannot tell a lasting error from a fresh one, but patterns can.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from judgetape.lab.counting import (
    LEADING,
    METRICS,
    OTHER,
    OWN,
    STATE_METRICS,
    STATES,
    TRAILING,
    Doubles,
    States,
)
from judgetape.simulation.flows import Flow

LONGER = ""
"""Stands among the protocols for a judge that always picks the longer answer."""
UNKNOWN = -1
"""The state of a comparison that lacks a valid verdict in either order."""


def _apart(leading: Doubles, trailing: Doubles) -> Doubles:
    distance: Doubles = (abs(LEADING[OWN] - leading) + abs(TRAILING[OWN] - trailing)) / 4
    return distance


SCORES: dict[str, Doubles] = {
    **dict(zip(METRICS, STATE_METRICS[OWN].T, strict=True)),
    "agreement_with_half_ties": (2 + LEADING[OWN] + TRAILING[OWN]) / 4,
    "inconsistent_in_both": STATE_METRICS[OWN, 1] * STATE_METRICS[OTHER, 1],
    "disagreement": _apart(LEADING[OTHER], TRAILING[OTHER]),
    "disagreement_across_orders": _apart(TRAILING[OTHER], LEADING[OTHER]),
    "longer_answer_rate": 1 - _apart(LEADING[OTHER], TRAILING[OTHER]),
}
"""Each metric's score for each pattern. In a disagreement, a tie against a choice counts half."""


class Figure(NamedTuple):
    protocol: str
    metric: str
    reference: str | None = None
    """The other protocol in the pattern, if the metric needs one."""

    @property
    def pair(self) -> tuple[str, str]:
        return self.protocol, self.protocol if self.reference is None else self.reference


def references(flows: Sequence[Flow]) -> dict[str, str]:
    """What each protocol is paired with: a variant with its base, and others with the first."""
    names = [flow.name for flow in flows]
    return {
        flow.name: flow.change.base if flow.change and flow.change.base in names else names[0]
        for flow in flows[1:]
    }


def figures_of(flows: Sequence[Flow], has_lengths: bool = False) -> Iterator[Figure]:
    paired = references(flows)
    for flow in flows:
        name, other, change = flow.name, paired.get(flow.name), flow.change
        if change and change.omit:
            # An emptied record gives a tie, or the first answer under the least bias. No search
            # can find so narrow a ledge, so these figures count both alike.
            yield Figure(name, "agreement_with_half_ties")
        else:
            yield from (Figure(name, metric) for metric in METRICS)
            if other:
                yield Figure(name, "inconsistent_in_both", other)
        if other:
            is_swap = change and change.swapped and other == change.base
            yield Figure(name, "disagreement_across_orders" if is_swap else "disagreement", other)
        if has_lengths and not change:
            yield Figure(name, "longer_answer_rate", LONGER)


def pattern_counts(found: Mapping[str, States], pair: tuple[str, str]) -> Doubles:
    """How many comparisons show each pattern, among those that are known under both."""
    one, other = (found[name] for name in pair)
    patterns = (one * np.int8(STATES) + other)[(one != UNKNOWN) & (other != UNKNOWN)]
    return np.bincount(patterns, minlength=STATES**2).astype(np.float64)


def scores_of(found: Mapping[str, States], figures: Sequence[Figure]) -> Doubles:
    """By figure and comparison. NaN where a verdict is unknown."""
    rows = []
    for figure in figures:
        one, other = (found[name] for name in figure.pair)
        scores = SCORES[figure.metric][one.astype(np.intp) * STATES + other]
        rows.append(np.where((one == UNKNOWN) | (other == UNKNOWN), np.nan, scores))
    return np.array(rows)
