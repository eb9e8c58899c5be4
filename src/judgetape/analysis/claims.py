"""Testing a claim: it holds or fails by its whole interval, and is otherwise undecided.

A claim was stated in advance, so it is tested alone, outside the family that Holm corrects.
"""

import math
from bisect import bisect_left
from collections.abc import Callable, Iterable
from dataclasses import replace
from operator import itemgetter
from statistics import NormalDist
from typing import Any, Literal, get_args

import numpy as np
from msgspec import structs

from judgetape.analysis.arrays import VerdictTable
from judgetape.analysis.metrics import HEADLINE, METRICS, RATE, Metric
from judgetape.analysis.options import Options
from judgetape.analysis.result_rows import POOLED, Claim, ClaimResult, WinRate, WinRateContrast
from judgetape.analysis.robust import POWER, Z_95
from judgetape.analysis.scores import Scores, difference, same_verdicts, score_cell
from judgetape.analysis.summaries import Grouping, Groups, summaries
from judgetape.analysis.win_rates import WIN_RATE, WinRates, labels_to_settle
from judgetape.core.errors import InputError, choices
from judgetape.tabular.cells import folded

Expectation = Literal["below", "above", "close"]
"""Where a difference lies: below zero, above zero, or within a margin of it."""

DEFAULT_MARGIN = 0.02
MOST_LEFT_OUT = 0.25
"""`assert_claim` and `--paper` need valid verdicts on all but this share of the comparisons."""

# `WinRates` scores it, for each pair of models.
_WIN_RATE_METRIC = Metric(WIN_RATE, "Win rate", RATE, "model", lambda _: None, neutral=0.5)

_MOST_NEEDED = 1_000_000
_MEASURED = ("n", "value", "low", "high", "clusters", "left_out", "simulated")


def tested(claim: Claim, table: VerdictTable, options: Options) -> ClaimResult:
    """The result of a claim that names its judge and protocol."""
    fields = _measured(claim, table, options)
    looks = [options.looks[cell] for cell in claim.cells if cell in options.looks]
    found = ClaimResult(
        **structs.asdict(claim),
        **{name: fields[name] for name in _MEASURED if name in fields},
        look=min(looks, default=None),
    )
    status = status_of(claim, found.low, found.high)
    if status != "undecided" or found.value is None:
        return structs.replace(found, status=status)
    line = min(bounds_of(claim), key=lambda bound: abs(bound - (found.value or 0)))
    if claim.method == "corrected":
        return structs.replace(found, more=labels_to_settle(WinRate(**fields), line))
    z = Z_95 * max(map(options.widening, claim.cells))
    return structs.replace(found, more=_more_needed(found, abs(found.value - line), z))


def _measured(claim: Claim, table: VerdictTable, options: Options) -> dict[str, Any]:
    """The fields of the row of results that the claim is about. Empty if nothing counts."""
    if not set(claim.cells) <= table.cells.keys():
        return {}
    is_wanted = np.array([claim.dataset in (POOLED, name) for name in table.comparisons.datasets])
    members = np.where(is_wanted[table.comparisons.dataset], 0, -1)
    wanted = Grouping([claim.dataset], members[None])
    if claim.metric == WIN_RATE:
        return _win_rate(claim, WinRates(table, options), wanted)
    cells = [table.cells[name] for name in claim.cells]
    sides = [score_cell(cell, [claim.metric, "invalid_rate"]) for cell in cells]
    scored: Scores = sides[0]
    if claim.is_difference:
        scored = difference(sides[0], sides[1], [claim.metric])
    elif claim.is_contrast:
        scored = same_verdicts(*cells)
    if claim.metric not in scored.scores:
        return {}
    scored = replace(scored, scores={claim.metric: scored.scores[claim.metric]})
    groups = Groups(wanted, scored.comparisons, scored.clusters)
    return next((fields for _, fields in summaries(scored, groups, options, POOLED)), {})


def _win_rate(claim: Claim, rates: WinRates, wanted: Grouping) -> dict[str, Any]:
    rows: Iterable[WinRate | WinRateContrast]
    if claim.is_contrast:
        rows = rates.contrasts(claim.cells[0], claim.cells[1], wanted)
    else:
        rows = (row for row in rates.rows(wanted, claim.cells) if row.method == claim.method)
    pair = folded(claim.model), folded(claim.against)
    found = (row for row in rows if (folded(row.model), folded(row.against)) == pair)
    return next(map(structs.asdict, found), {})


def is_known_from_verdicts(claim: Claim) -> bool:
    """Prices and the audit's heuristics change between releases, so a stop cannot rest on them."""
    metric = metric_of(claim)
    return metric.name != "cost" and not metric.topic.startswith("audit")


def metric_of(claim: Claim) -> Metric:
    return _WIN_RATE_METRIC if claim.metric == WIN_RATE else METRICS[claim.metric]


def bounds_of(claim: Claim) -> tuple[float, float]:
    """Where the claim says that its number lies."""
    if claim.within is not None:
        neutral = 0 if claim.is_difference else metric_of(claim).neutral or 0
        return neutral - claim.within, neutral + claim.within
    return (
        -math.inf if claim.above is None else claim.above,
        math.inf if claim.below is None else claim.below,
    )


def status_of(
    claim: Claim, low: float | None, high: float | None
) -> Literal["holds", "fails", "undecided"]:
    """A bootstrap of values that are all alike gives one point, which is no evidence."""
    if low is None or high is None or low == high:
        return "undecided"
    least, most = bounds_of(claim)
    is_on_the_line = claim.within is None and (low == least or high == most)
    if least <= low and high <= most and not is_on_the_line:
        return "holds"
    return "fails" if high < least or low > most else "undecided"


def size_for(power: float, power_at: Callable[[int], float], fewest: int) -> int:
    """The least size, from `fewest` up, at which `power_at` reaches `power`."""
    most = 2 * fewest
    while power_at(most) < power:
        most *= 8
    sizes = range(fewest, most + 1)
    return sizes[bisect_left(sizes, power, key=power_at)]


def chance_to_settle(room: float, error: float) -> float:
    """The chance that an interval clears its line, if it should by `room`, give or take `error`."""
    return NormalDist().cdf(room / error) if error else float(room > 0)


def _more_needed(found: ClaimResult, gap: float, z: float) -> int | None:
    """How many more comparisons would settle a claim whose true value is `gap` from its line."""
    if found.low is None or found.high is None or found.low == found.high:
        return None
    spread = (found.high - found.low) / (2 * z) * math.sqrt(found.n)

    def power_at(n: int) -> float:
        return chance_to_settle(gap - z * spread / math.sqrt(n), spread / math.sqrt(n))

    if power_at(max(_MOST_NEEDED, 2 * found.n)) < POWER:
        return None
    return int(float(f"{size_for(POWER, power_at, found.n + 1) - found.n:.2g}"))


def expecting(expects: Expectation, margin: float = DEFAULT_MARGIN, **subject: Any) -> Claim:
    """The claim that a difference lies below zero, above it, or within `margin` of it."""
    if expects not in get_args(Expectation):
        raise InputError(
            f"Unknown claim {expects!r}. {choices(str(expects), get_args(Expectation))}"
        )
    if not 0 < margin <= 1:
        raise InputError(f"The margin is a fraction above 0, such as 0.02, and not {margin}.")
    bound: dict[str, Any] = {"within": margin} if expects == "close" else {expects: 0}
    return Claim(**subject, **bound)


def lost_comparisons(claim: Claim, table: VerdictTable, options: Options) -> tuple[int, int]:
    """How many comparisons a claim loses for want of valid verdicts, and of how many."""
    found = (_measured(structs.replace(claim, metric=name), table, options) for name in HEADLINE)
    # Agreement also lacks those with no label, and inconsistency those of a one-order design.
    fullest = max(found, key=itemgetter("n"))
    return fullest["left_out"], fullest["n"] + fullest["left_out"]
