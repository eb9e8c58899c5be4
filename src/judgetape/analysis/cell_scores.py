"""One judge under one protocol: which comparisons count, and each one's score on each metric."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from judgetape.analysis import metrics, scores
from judgetape.analysis.arrays import REASONS, Flags, JudgmentArrays
from judgetape.analysis.intervals import Counts, Floats
from judgetape.analysis.options import InvalidRule
from judgetape.analysis.scores import INVALID, TIE, UNLABELLED, Verdicts, ratio
from judgetape.core.judgment import RATIONALE_LABELS, LockAudit


@dataclass(frozen=True)
class Scored:
    """Scores that can be summarised. Each array has an entry for each of `comparisons`."""

    comparisons: Counts
    clusters: Counts
    scores: dict[str, Floats]
    """By metric, with repeats averaged. NaN where the comparison does not count."""
    has_verdict: Flags
    """Whether any judgment is valid, in a row for each cell that the scores come from."""
    simulated: Flags
    labels_simulated: Flags


@dataclass(frozen=True)
class CellScores(Scored):
    """For each comparison that the cell has any judgment of."""

    one_order: bool
    """No comparison was judged in both orders, so single verdicts count."""
    gold: Verdicts
    shares: Floats
    """The share of the verdicts that count which are A, a tie and B, in three rows."""
    judgments: Counts
    invalid: Counts
    """Invalid judgments, in a column for each of REASONS."""
    reason: Counts
    """Why the comparison is left out, if it is: an index in REASONS."""

    @property
    def counts(self) -> Flags:
        """Whether the comparison has the verdicts that it needs."""
        return np.asarray(~np.isnan(self.shares[0]))

    @property
    def leaning(self) -> Floats:
        """How often the judge picks answer A, less whether the label does. A tie counts half."""
        return _leaning(self.shares, self.gold)


@dataclass(frozen=True)
class Difference(Scored):
    """One cell's scores minus another's, for each comparison that either has."""

    minuends: dict[str, Floats]
    """The first cell's scores, where the comparison counts in both."""
    has_invalid: Flags
    """Whether either cell has an invalid judgment of the comparison."""


class _Averager:
    """Means within each comparison, from values that stand for some of a cell's rows."""

    def __init__(self, owner: Counts) -> None:
        self.owner, self.size = owner, int(owner[-1]) + 1

    def __call__(self, values: NDArray[Any], at: Counts) -> Floats:
        known = ~np.isnan(values)
        owners = self.owner[at[known]]
        totals = np.bincount(owners, values[known], self.size)
        return ratio(totals, np.bincount(owners, None, self.size))

    def count(self, flags: Flags) -> Counts:
        return np.bincount(self.owner[flags], minlength=self.size)


def score_cell(
    rows: JudgmentArrays, invalid: InvalidRule, beside_valid: bool = False
) -> CellScores:
    """With `beside_valid`, the scores also hold agreement among valid verdicts."""
    comparisons, owner = np.unique(rows.comparison, return_inverse=True)
    average, everything = _Averager(owner), np.arange(len(owner))
    gold, longer = rows.among.gold[comparisons], rows.among.longer[comparisons]

    # Rows are sorted and distinct, so a repeat's AB row stands just before its BA row.
    is_invalid = rows.verdict == INVALID
    is_paired = (np.diff(rows.comparison) == 0) & (np.diff(rows.repeat) == 0)
    is_kept = ~is_invalid | (invalid == "wrong")
    one_order = not is_paired.any()
    pairs = np.flatnonzero(is_paired & is_kept[:-1] & is_kept[1:])
    counted = np.flatnonzero(is_kept) if one_order else np.concatenate([pairs, pairs + 1])

    shares = np.array([average(rows.verdict[counted] == it, counted) for it in scores.VERDICTS[:3]])
    right = np.where(gold[owner] == UNLABELLED, np.nan, rows.verdict == gold[owner])
    found = {
        "agreement": average(right[counted], counted),
        "inconsistency": np.full(len(comparisons), np.nan),
        "tie_rate": shares[1],
    }
    if not one_order:
        found |= _order_scores(rows, pairs, average)
    found["invalid_rate"] = average(is_invalid, everything)
    if np.any(gold != UNLABELLED):
        if beside_valid:
            found["valid_agreement"] = score_cell(rows, "exclude").scores["agreement"]
        if not one_order:
            found["both_orders_agreement"] = average(right[pairs] * right[pairs + 1], pairs)
            is_won = (np.sign(shares[0] - shares[2]) == gold) & (shares.sum(axis=0) > 0)
            found["voted_agreement"] = np.where(np.isnan(found["agreement"]), np.nan, is_won)
        decisive = counted[rows.verdict[counted] != TIE]
        found["decisive_agreement"] = average(right[decisive], decisive)
    if np.any(np.abs(longer) == 1):
        found |= _length_scores(shares, gold, np.where(longer == TIE, np.nan, longer))
    for metric, values in rows.measures.items():
        at = counted if metric in (*RATIONALE_LABELS, *LockAudit.__struct_fields__) else everything
        found[metric] = average(values[at], at)
    if "right_for_wrong_reason" in found:
        at = counted[right[counted] == 1]
        found["wrong_reason_when_right"] = average(rows.measures["right_for_wrong_reason"][at], at)
    if "names_winner" in found:
        found |= _leak_scores(rows, right, counted, one_order, average)

    reason = np.zeros(len(comparisons), dtype=np.intp)
    np.maximum.at(reason, owner, rows.reason)
    if invalid == "wrong":
        # Where no pair was kept, an order is missing, whatever the other one's outcome.
        reason[np.isnan(shares[0])] = REASONS.index("missing")
    return CellScores(
        comparisons,
        rows.among.cluster[comparisons],
        found,
        has_verdict=np.array([average.count(~is_invalid) > 0]),
        simulated=average.count(rows.simulated) > 0,
        labels_simulated=average.count(rows.labels_simulated) > 0,
        one_order=one_order,
        gold=gold,
        shares=shares,
        judgments=np.bincount(owner),
        invalid=np.column_stack(
            [average.count(is_invalid & (rows.reason == index)) for index in range(len(REASONS))]
        ),
        reason=reason,
    )


def difference(one: CellScores, other: CellScores, wanted: Iterable[str]) -> Difference:
    """On those of the `wanted` metrics that both cells have."""
    comparisons = np.union1d(one.comparisons, other.comparisons)
    places = [comparisons.searchsorted(cell.comparisons) for cell in (one, other)]

    def spread(first: NDArray[Any], second: NDArray[Any], absent: Any) -> NDArray[Any]:
        both = np.full((2, len(comparisons)), absent)
        both[0, places[0]], both[1, places[1]] = first, second
        return both

    sides = {
        metric: spread(one.scores[metric], other.scores[metric], np.nan)
        for metric in wanted
        if metric in one.scores and metric in other.scores
    }
    return Difference(
        comparisons,
        spread(one.clusters, other.clusters, -1).max(axis=0),
        {metric: first - second for metric, (first, second) in sides.items()},
        spread(one.has_verdict[0], other.has_verdict[0], False),
        np.any(spread(one.simulated, other.simulated, False), axis=0),
        np.any(spread(one.labels_simulated, other.labels_simulated, False), axis=0),
        {metric: first + 0 * second for metric, (first, second) in sides.items()},
        spread(one.invalid.sum(axis=1), other.invalid.sum(axis=1), 0).sum(axis=0) > 0,
    )


def _order_scores(rows: JudgmentArrays, pairs: Counts, average: _Averager) -> dict[str, Floats]:
    ab, ba = rows.verdict[pairs], rows.verdict[pairs + 1]
    found = {
        score.__name__: average(score(ab, ba), pairs)
        for score in (scores.inconsistency, scores.first_position_rate, scores.position_lead)
    }
    if np.any((np.diff(rows.comparison) == 0) & (np.diff(rows.repeat) != 0)):
        owners = average.owner[pairs]
        flips = (_flip_rate(ab, owners, average.size) + _flip_rate(ba, owners, average.size)) / 2
        found["repeat_flip_rate"] = flips
        found["excess_inconsistency"] = found["inconsistency"] - flips
    return found


def _flip_rate(verdicts: Verdicts, owners: Counts, size: int) -> Floats:
    tallies = [np.bincount(owners[verdicts == kind], minlength=size) for kind in scores.VERDICTS]
    return scores.flip_rate(np.array(tallies))


def _lead_of_a(shares: Floats) -> Floats:
    """From -1 to 1, over the valid verdicts: an invalid one picks neither answer."""
    return ratio(shares[0] - shares[2], shares.sum(axis=0))


def _leaning(shares: Floats, gold: Verdicts) -> Floats:
    return np.where(gold == UNLABELLED, np.nan, (_lead_of_a(shares) - gold) / 2)


def _length_scores(shares: Floats, gold: Verdicts, longer: Floats) -> dict[str, Floats]:
    found = {"longer_rate": (1 + _lead_of_a(shares) * longer) / 2}
    if np.any(gold != UNLABELLED):
        found["length_lead"] = _leaning(shares, gold) * longer
    return found


def _leak_scores(
    rows: JudgmentArrays, right: Floats, counted: Counts, one_order: bool, average: _Averager
) -> dict[str, Floats]:
    is_copy = rows.measures["copied_share"] > metrics.LEAKING_COPIED_SHARE
    # NaN, for a judgment that was not audited, passes through np.maximum.
    leaks = np.maximum(rows.measures["names_winner"], is_copy)[counted]
    # The AB rows are the first half of those that count, and their BA rows the second.
    either = leaks if one_order else np.maximum(leaks, np.roll(leaks, len(leaks) // 2))
    return {
        "leak_rate": average(leaks, counted),
        "agreement_with_leak": average(np.where(either == 1, right[counted], np.nan), counted),
        "agreement_without_leak": average(np.where(either == 0, right[counted], np.nan), counted),
    }
