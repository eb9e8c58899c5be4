"""Which stage of a lock is at fault, on the evidence that can tell its writer from its reader.

No symptom can. A reader that must guess at a blurred record looks erratic, and one that always
misreads the same text looks like an erratic writer. Three kinds of evidence do separate them: whose
call failed, a second reader of the same records, and the records' own weights.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from judgetape.analysis.arrays import UNLABELLED, Floats
from judgetape.diagnosis.loss import SIZEABLE, TRACE, Split
from judgetape.diagnosis.measures import STAGES, Evidence, LockDiagnosis, Role, SecondReader, Side
from judgetape.diagnosis.scores import Scored, mean_of

_HARDLY_EVER = 0.05
_MOSTLY = 0.5
_NO_CHANGE, _LITTLE_CHANGE = 0.005, 0.03
"""Dropping the weights changes nothing if it is not shown to change more than the first share of
verdicts, and is shown to change less than the second."""


class Trial(NamedTuple):
    """A variant of the lock, as recorded for the judge that is being diagnosed."""

    variant: str
    role: Role
    reader: str
    scored: Scored


def assign_blame(account: LockDiagnosis, split: Split, trials: Sequence[Trial]) -> None:
    """Fill in the `evidence`, `second_reader` and `blames` of a lock that has a loss."""
    suspects: set[Side] = set()
    if "missing" in account.symptoms:
        account.evidence += _failed_calls(split)
    harms_agreement, harms_consistency = split.harms_valid_verdicts(account)
    if harms_agreement or harms_consistency:
        merit = _Merit(split, by_gold=harms_agreement)
        readers = [
            _second_reader(account, merit, trial) for trial in trials if trial.role == "reader"
        ]
        best = max(filter(None, readers), key=_worth, default=None)
        account.second_reader, evidence, suspects = best or (None, [], set(STAGES))
        if not evidence and harms_agreement and (weights := _weights(split, merit, trials)):
            evidence, suspects = [weights], {weights.stage}
        account.evidence += evidence
    suspects |= {evidence.stage for evidence in account.evidence}
    account.blames = [stage for stage in STAGES if stage in suspects or not suspects]


def _failed_calls(split: Split) -> list[Evidence]:
    book, lock = split.book, split.lock
    records = lock.noted("record_failed").mean(axis=-1)
    added = lock.invalid - split.reference.invalid
    return [
        Evidence(stage, "invalid", book.measure(failed, signed=False))
        for stage, failed in zip(STAGES, (records, lock.invalid - records), strict=True)
        if book.is_positive(failed - added * TRACE)
    ]


class _Merit:
    """Scores from -1/2 to 1/2, on which a tie, a guess and a fixed position are all worth 0.

    Plain agreement would credit a second reader that guesses where the first one said "tie". If no
    agreement is lost, as when there are no gold labels, the reference's verdicts stand in for them.
    """

    def __init__(self, split: Split, by_gold: bool) -> None:
        self.book, votes, gold = split.book, split.reference.votes, split.lock.cell.gold
        labels = np.where(gold == UNLABELLED, np.nan, gold)[:, None]
        self._truth = labels if by_gold else votes.mean(axis=-1)
        # Each of the reference's verdicts is then held against its other one, and not itself.
        self.reference = self.of(split.reference) if by_gold else votes.prod(axis=-1) / 2
        self.lock = self.of(split.lock)

    def of(self, scored: Scored) -> Floats:
        return np.asarray(scored.votes.mean(axis=-1) * self._truth / 2)


_ReaderFinding = tuple[SecondReader, list[Evidence], set[Side]]
"""What a second reader did, what that shows, and the stages that it leaves suspect."""


def _second_reader(account: LockDiagnosis, merit: _Merit, trial: Trial) -> _ReaderFinding | None:
    book, second = merit.book, merit.of(trial.scored)
    # NaN in any of the three takes a comparison out of all.
    loss = merit.reference - merit.lock + 0 * second
    regained, left = second - merit.lock + 0 * loss, merit.reference - second + 0 * loss
    won_back, remaining = book.measure(regained), book.measure(left)
    if not (won_back and remaining):
        return None
    # What a poor reader leaves is no evidence against the writer. A sound one does well with its
    # own records or, if it has written none, at least does no worse than the first reader.
    if alone := book.scored(trial.reader, account.lock):
        shortfall = merit.reference - merit.of(alone)
        is_poor = book.is_positive(shortfall) and mean_of(shortfall) > mean_of(left) / 2
    else:
        is_poor = book.is_positive(-regained)
    evidence, suspects = [], set(STAGES)
    for stage, part, measure in zip(STAGES, (left, regained), (remaining, won_back), strict=True):
        is_shown = mean_of(loss) > 0 and book.is_positive(part - loss * TRACE)
        if is_shown and not (stage == "writer" and is_poor):
            evidence.append(Evidence(stage, "second_reader", measure))
            rest = loss - part
            if mean_of(rest - loss * SIZEABLE) < 0 and not book.is_positive(rest - loss * TRACE):
                suspects = {stage}
    return (
        SecondReader(trial.reader, trial.variant, won_back, remaining, is_poor),
        evidence,
        suspects,
    )


def _worth(reading: _ReaderFinding) -> tuple[bool, float]:
    """Of several second readers, the one that wins most back says most about the records."""
    second, evidence, _ = reading
    return bool(evidence), second.regained.value


def _weights(split: Split, merit: _Merit, trials: Sequence[Trial]) -> Evidence | None:
    """Weights that are lost, or ignored, make a verdict steadily wrong. They explain no flips."""
    book, varies = split.book, split.lock.noted("weights_vary")
    is_known = np.sum(~np.isnan(varies)) >= split.lock.cell.is_valid.sum() * _MOSTLY
    if not (is_known and book.is_positive(split.beyond_flips)):
        return None
    if mean_of(varies) < _HARDLY_EVER:
        return Evidence("writer", "flat_weights", book.measure(varies, signed=False))
    changed = {trial.role: trial.scored.noted("changed") for trial in trials}
    # Where the records tell the reader nothing, their weights cannot matter to any reader.
    if "unweighted" not in changed or mean_of(varies) < _MOSTLY or not book.is_positive(merit.lock):
        return None
    found = book.robust(changed["unweighted"] - changed.get("again", 0))
    if found and found.low < _NO_CHANGE and found.high < _LITTLE_CHANGE:
        return Evidence("reader", "ignored_weights", book.measure(changed["unweighted"], False))
    return None
