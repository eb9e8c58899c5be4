"""Claims about a contrast, each supported, contradicted or left undecided by its interval."""

from operator import attrgetter
from typing import Literal, get_args

from judgetape.analysis.metrics import HEADLINE
from judgetape.analysis.results import Contrast, Estimate, Results
from judgetape.core.errors import InputError, choices

Expectation = Literal["below", "above", "close"]
"""Where a difference lies: below zero, above zero, or within a margin of it."""
Finding = Literal["supported", "contradicted", "undecided"]

DEFAULT_MARGIN = 0.02
MOST_LEFT_OUT = 0.25
"""A claim needs valid verdicts on all but this share of the comparisons."""
_SUBJECT = attrgetter("judge", "protocol", "reference", "dataset")


def evaluate_claim(
    row: Contrast | Estimate, expects: Expectation, margin: float = DEFAULT_MARGIN
) -> Finding:
    """What the row's interval says. `margin` is a fraction, and bears on "close" alone."""
    if expects not in get_args(Expectation):
        raise InputError(
            f"Unknown claim {expects!r}. {choices(str(expects), get_args(Expectation))}"
        )
    if not 0 < margin <= 1:
        raise InputError(f"The margin is a fraction above 0, such as 0.02, and not {margin}.")
    low, high = row.low, row.high
    if low is None or high is None or low == high:
        return "undecided"
    holds, fails = {
        "below": (high < 0, low > 0),
        "above": (low > 0, high < 0),
        "close": (-margin <= low and high <= margin, low > margin or high < -margin),
    }[expects]
    return "supported" if holds else "contradicted" if fails else "undecided"


def lost_comparisons(results: Results, row: Contrast) -> tuple[int, int]:
    """How many comparisons a contrast loses for want of valid verdicts, and of how many."""
    headline = [
        it
        for it in results.contrast_rows
        if it.metric in HEADLINE and _SUBJECT(it) == _SUBJECT(row)
    ]
    # Agreement also lacks those with no label, and inconsistency those of a one-order design.
    fullest = max(headline, key=lambda it: it.n)
    return fullest.left_out, fullest.n + fullest.left_out
