"""One judge under one protocol: which comparisons count, and each one's score on each metric."""

from dataclasses import dataclass

import numpy as np

from judgetape.analysis import metrics, scores
from judgetape.analysis.arrays import REASONS, Flags, JudgmentArrays
from judgetape.analysis.intervals import Counts, Floats
from judgetape.analysis.options import InvalidRule as InvalidRule
from judgetape.analysis.scores import INVALID, Verdicts, ratio
from judgetape.core.judgment import RATIONALE_LABELS, LockAudit


@dataclass(frozen=True)
class CellScores:
    """Each array has an entry for each comparison that the cell has any judgment of."""

    comparisons: Counts
    scores: dict[str, Floats]
    """By metric, with repeats averaged. NaN where the comparison does not count."""
    judgments: Counts
    invalid: Counts
    """Invalid judgments, in a column for each of REASONS."""
    reason: Counts
    """Why the comparison is left out, if it is: an index in REASONS."""
    simulated: Flags
    labels_simulated: Flags


def score_cell(rows: JudgmentArrays, invalid: InvalidRule) -> CellScores:
    comparisons, owner = np.unique(rows.comparison, return_inverse=True)
    size = len(comparisons)

    def average(values: Floats, at: Counts) -> Floats:
        """The mean, within each comparison, of the known values that stand for rows `at`."""
        known = ~np.isnan(values)
        owners = owner[at[known]]
        return ratio(np.bincount(owners, values[known], size), np.bincount(owners, None, size))

    def count(flags: Flags) -> Counts:
        return np.bincount(owner[flags], minlength=size)

    # Rows are sorted and distinct, so a repeat's AB row stands just before its BA row.
    is_invalid = rows.verdict == INVALID
    is_paired = (np.diff(rows.comparison) == 0) & (np.diff(rows.repeat) == 0)
    if invalid == "exclude":
        is_paired &= ~is_invalid[:-1] & ~is_invalid[1:]
    pairs = np.flatnonzero(is_paired)
    ab, ba = rows.verdict[pairs], rows.verdict[pairs + 1]
    agreement = scores.agreement(ab, ba, rows.gold[pairs])
    everything, counted = np.arange(len(owner)), np.concatenate([pairs, pairs + 1])

    found = {
        "agreement": average(agreement, pairs),
        "inconsistency": average(scores.inconsistency(ab, ba), pairs),
        "tie_rate": average(scores.tie_rate(ab, ba), pairs),
        "first_position_rate": average(scores.first_position_rate(ab, ba), pairs),
        "invalid_rate": average(is_invalid.astype(np.float64), everything),
    }
    if np.any((np.diff(rows.comparison) == 0) & (np.diff(rows.repeat) != 0)):
        flips = (_flip_rate(ab, owner[pairs], size) + _flip_rate(ba, owner[pairs], size)) / 2
        found["repeat_flip_rate"] = flips
        found["excess_inconsistency"] = found["inconsistency"] - flips
    for metric in (*metrics.COSTS, *RATIONALE_LABELS, *LockAudit.__struct_fields__):
        if metric in rows.measures:
            at = everything if metric in metrics.COSTS else counted
            found[metric] = average(rows.measures[metric][at], at)
    if "names_winner" in rows.measures:
        copied = rows.measures["copied_share"]
        # NaN, for a judgment that was not audited, passes through np.maximum.
        leaks = np.maximum(rows.measures["names_winner"], copied > metrics.LEAKING_COPIED_SHARE)
        pair_leaks = np.maximum(leaks[pairs], leaks[pairs + 1])
        found["leak_rate"] = average(leaks[counted], counted)
        for metric, kept in (("agreement_with_leak", 1), ("agreement_without_leak", 0)):
            found[metric] = average(np.where(pair_leaks == kept, agreement, np.nan), pairs)

    reason = np.zeros(size, dtype=np.intp)
    np.maximum.at(reason, owner, rows.reason)
    if invalid == "wrong":
        # Where no pair was kept, an order is missing, whatever the other one's outcome.
        reason[np.isnan(found["agreement"])] = REASONS.index("missing")
    return CellScores(
        comparisons,
        found,
        judgments=np.bincount(owner),
        invalid=np.column_stack(
            [count(is_invalid & (rows.reason == index)) for index in range(len(REASONS))]
        ),
        reason=reason,
        simulated=count(rows.simulated) > 0,
        labels_simulated=count(rows.labels_simulated) > 0,
    )


def _flip_rate(verdicts: Verdicts, owners: Counts, size: int) -> Floats:
    tallies = [np.bincount(owners[verdicts == kind], minlength=size) for kind in scores.VERDICTS]
    return scores.flip_rate(np.array(tallies))
