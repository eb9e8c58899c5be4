"""Every metric: how it scores verdicts, and how it is estimated and shown.

To add one, write its score and add a `Metric` to `METRICS`. It then appears in the results, in
baselines and in the table of its topic.
"""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Literal, NamedTuple

import numpy as np

from judgetape.analysis.arrays import (
    INVALID,
    TIE,
    UNLABELLED,
    A,
    B,
    Cell,
    Floats,
    VerdictArray,
    by_comparison,
    ratio,
)
from judgetape.core.judgment import RATIONALE_LABELS

LEAKING_COPIED_SHARE = 0.5
"""A record leaks if it names a winner, or if more of it than this is copied from the sources."""

Topic = Literal[
    "headline", "validity", "position", "length", "model", "other-agreement", "kappa", "changed",
    "repeats", "cost", "rationale", "audit", "audit-agreement", "clusters", "raters", "two-judges",
]  # fmt: skip
Score = Callable[[Cell], Floats | None]
GroupMeans = Callable[[Floats], Floats]


class Unit(NamedTuple):
    decimals: int | None = None
    """None for a fraction, which is written in percent or in points."""
    is_signed: bool = False
    """Whether scores lie in [-1, 1], where a rate's lie in [0, 1]."""
    is_descriptive: bool = False
    """Whether a level only describes the run, and so has no interval."""


RATE, POINTS, SHARE = Unit(), Unit(is_signed=True), Unit(is_descriptive=True)
TOKENS, CALLS, DOLLARS = (Unit(decimals, is_descriptive=True) for decimals in (0, 2, 5))


@dataclass(frozen=True)
class Metric:
    name: str
    title: str
    unit: Unit
    topic: Topic
    """Metrics of one topic share a table."""
    score: Score
    """Scores by comparison, and perhaps by repeat and order, with NaN where one does not count.

    None if the metric does not apply to the cell. An estimate is the mean over comparisons.
    """
    _: KW_ONLY
    is_contrasted: bool = False
    is_tested: bool = False
    """Whether it is zero for a judge without some bias, and so has a p-value."""
    is_sided: bool = False
    """Whether it scores answer A, and is turned round for the slice of B's writer."""
    neutral: float | None = None
    """Where no effect lies, for a rate."""
    weight: Callable[[Cell], Floats] | None = None
    """Each comparison's weight in the mean, if they differ."""
    chance: Callable[[Cell, GroupMeans], Floats] | None = None
    """Each group's score by chance alone, if the estimate is put on a scale where that is 0."""


def agreement(cell: VerdictArray) -> Floats:
    """By judgment: 1 if the verdict is the gold label. A tie is right only against a tie."""
    gold = cell.gold[:, None, None]
    return cell.counted(np.where(gold == UNLABELLED, np.nan, cell.verdicts == gold))


def inconsistency(cell: VerdictArray) -> Floats:
    """By repeat: 1 if the verdict changes with the order. A tie against A is a change."""
    return cell.paired(cell.verdicts[..., 0] != cell.verdicts[..., 1])


def tie_rate(cell: VerdictArray) -> Floats:
    return cell.counted(cell.verdicts == TIE)


def first_position_rate(cell: VerdictArray) -> Floats:
    """By judgment: 1 if the answer that was shown first won."""
    return cell.counted(cell.verdicts == np.array([A, B]))


def position_lead(cell: VerdictArray) -> Floats:
    """By judgment: 1 if the answer that was shown first won, and -1 if the second did."""
    return cell.counted(np.where(cell.is_valid, cell.verdicts * np.array([A, B]), 0))


def lead_of_a(cell: VerdictArray) -> Floats:
    """By comparison, from -1 to 1. An invalid judgment picks neither answer, and is left out."""
    return by_comparison(cell.counted(np.where(cell.is_valid, cell.verdicts, np.nan)))


def preference_for_a(cell: Cell) -> Floats:
    """By judgment: the chance that A is better, or else 1, 0 or ½. NaN with no verdict."""
    stated, implied = cell.values("preference"), (cell.verdicts + 1) / 2
    chances = implied if stated is None else np.where(np.isnan(stated), implied, stated)
    return np.where(cell.is_valid, chances, np.nan)


def _with_labels(score: Score) -> Score:
    return lambda cell: score(cell) if np.any(cell.gold != UNLABELLED) else None


def _in_both_orders(score: Score) -> Score:
    return lambda cell: None if cell.one_order else score(cell)


def _valid_agreement(cell: Cell) -> Floats | None:
    differs = cell.table.has_invalid and cell.invalid == "wrong"
    return agreement(cell.treating("exclude")) if differs else None


def _invalid_rate(cell: Cell) -> Floats:
    return np.where(cell.is_judged, cell.verdicts == INVALID, np.nan)


def _both_orders_agreement(cell: Cell) -> Floats:
    right = agreement(cell)
    return right[..., 0] * right[..., 1]


def _voted_agreement(cell: Cell) -> Floats:
    is_won = np.sign(lead_of_a(cell)) == cell.gold
    return np.where(np.isnan(by_comparison(agreement(cell))), np.nan, is_won)


def _decisive_agreement(cell: Cell) -> Floats:
    return np.where(cell.verdicts == TIE, np.nan, agreement(cell))


def _decisive_share(cell: Cell) -> Floats:
    return 1 - by_comparison(tie_rate(cell))


def _all_pairs_agreement(cell: Cell) -> Floats | None:
    """Whether every labelled comparison of the cluster is right, in both orders of a repeat."""
    is_labelled = cell.gold != UNLABELLED
    _, cluster = np.unique(cell.clusters, return_inverse=True)
    if np.bincount(cluster, is_labelled).max() < 2:
        return None
    right = agreement(cell)
    # NaN, for a comparison that does not count, passes through np.minimum to its whole cluster.
    pairs = (np.fmin if cell.one_order else np.minimum)(right[..., 0], right[..., 1])
    worst = np.ones((cluster.max() + 1, pairs.shape[1]))
    with np.errstate(invalid="ignore"):
        np.minimum.at(worst, cluster[is_labelled], pairs[is_labelled])
    return np.where(is_labelled[:, None], worst[cluster], np.nan)


def _share_of_cluster(cell: Cell) -> Floats:
    _, cluster = np.unique(cell.clusters, return_inverse=True)
    return 1 / np.maximum(np.bincount(cluster, cell.gold != UNLABELLED), 1)[cluster]


def _with_raters(score: Callable[[Floats, Floats], Floats]) -> Score:
    """A score made of how often the judge, and how often another rater, agrees with a rater.

    No rater is scored against a majority, which would include that rater's own vote.
    """

    def scored(cell: Cell) -> Floats | None:
        if (votes := cell.table.comparisons.votes) is None:
            return None
        votes = votes[cell.comparisons]
        raters = votes.sum(axis=1)
        if raters.max() < 2:
            return None
        people = ratio((votes * (votes - 1)).sum(axis=1), raters * (raters - 1))
        shares = [by_comparison(cell.counted(cell.verdicts == kind)) for kind in (A, TIE, B)]
        judge = ratio((np.transpose(shares) * votes).sum(axis=1), raters)
        return np.where(np.isnan(judge + people), np.nan, score(judge, people))

    return scored


def _chance_agreement(cell: Cell, means: GroupMeans) -> Floats:
    """The agreement if verdicts and labels were independent. NaN where all labels are alike."""
    counts = np.where(np.isnan(by_comparison(agreement(cell))), np.nan, 1)
    labels = means(np.array([cell.gold == kind for kind in (A, TIE, B)]) * counts)
    shares = [by_comparison(cell.counted(cell.verdicts == kind)) for kind in (A, TIE, B)]
    chance = (means(np.array(shares) * counts) * labels).sum(axis=0)
    return np.where(labels.max(axis=0) < 1, chance, np.nan)


def _repeat_flip_rate(cell: Cell) -> Floats | None:
    """The share of pairs of repeats, in one order, whose verdicts differ."""
    if cell.one_order or cell.is_judged.any(axis=2).sum(axis=1).max() < 2:
        return None
    kinds = (A, TIE, B, INVALID)
    tallies = np.array([(cell.counts & (cell.verdicts == kind)).sum(axis=1) for kind in kinds])
    repeats = tallies.sum(axis=0)
    return by_comparison(ratio(repeats**2 - (tallies**2).sum(axis=0), repeats * (repeats - 1)))


def _excess_inconsistency(cell: Cell) -> Floats | None:
    flips = _repeat_flip_rate(cell)
    return None if flips is None else by_comparison(inconsistency(cell)) - flips


def _leaning(cell: Cell) -> Floats:
    """How often the judge picks answer A, less whether the label does. A tie counts half."""
    return np.where(cell.gold == UNLABELLED, np.nan, (lead_of_a(cell) - cell.gold) / 2)


def _towards_longer(cell: Cell, of_a: Callable[[Cell], Floats]) -> Floats | None:
    """A signed score of answer A, as that of the longer answer. Equal lengths have none."""
    longer = cell.table.comparisons.longer[cell.comparisons]
    is_unequal = np.abs(longer) == 1
    return np.where(is_unequal, of_a(cell) * longer, np.nan) if is_unequal.any() else None


def _longer_rate(cell: Cell) -> Floats | None:
    lead = _towards_longer(cell, lead_of_a)
    return None if lead is None else (1 + lead) / 2


def _of_every_judgment(field: str) -> Score:
    return lambda cell: cell.values(field)


def _of_those_that_count(field: str) -> Score:
    return lambda cell: None if (values := cell.values(field)) is None else cell.counted(values)


def _wrong_reason_when_right(cell: Cell) -> Floats | None:
    labels = cell.values("right_for_wrong_reason")
    return None if labels is None else np.where(agreement(cell) == 1, labels, np.nan)


def _leak_rate(cell: Cell) -> Floats | None:
    named, copied = cell.values("names_winner"), cell.values("copied_share")
    if named is None or copied is None:
        return None
    # NaN, for a judgment that was not audited, passes through np.maximum.
    return cell.counted(np.maximum(named, copied > LEAKING_COPIED_SHARE))


def _agreement_by_leak(cell: Cell, leaking: bool) -> Floats | None:
    if (leaks := _leak_rate(cell)) is None:
        return None
    either = leaks if cell.one_order else np.maximum(leaks, leaks[..., ::-1])
    return np.where(either == leaking, agreement(cell), np.nan)


def _amount(name: str, title: str, unit: Unit, is_contrasted: bool = False) -> Metric:
    """A mean for one judgment, invalid ones included: they were paid for."""
    return Metric(name, title, unit, "cost", _of_every_judgment(name), is_contrasted=is_contrasted)


def _rationale(name: str, score: Score) -> Metric:
    title = name.replace("_", " ").capitalize()
    return Metric(name, title, RATE, "rationale", score, is_contrasted=True)


def _finding(name: str, title: str, unit: Unit) -> Metric:
    return Metric(name, title, unit, "audit", _of_those_that_count(name))


# fmt: off
_METRICS = (
    Metric("agreement", "Agreement", RATE, "headline", agreement, is_contrasted=True),
    Metric("inconsistency", "Order inconsistency", RATE, "headline", inconsistency,
           is_contrasted=True),
    Metric("valid_agreement", "Agreement among valid verdicts", RATE, "validity",
           _with_labels(_valid_agreement)),
    Metric("invalid_rate", "Invalid judgments", RATE, "validity", _invalid_rate,
           is_contrasted=True),
    Metric("position_lead", "Position lead", POINTS, "position", _in_both_orders(position_lead),
           is_tested=True),
    Metric("first_position_rate", "First-shown answer wins", RATE, "position",
           _in_both_orders(first_position_rate), neutral=0.5),
    Metric("tie_rate", "Ties", RATE, "position", tie_rate),
    Metric("length_lead", "Length lead", POINTS, "length",
           _with_labels(partial(_towards_longer, of_a=_leaning)), is_tested=True),
    Metric("longer_rate", "Longer answer wins", RATE, "length", _longer_rate, neutral=0.5),
    Metric("model_lead", "Model lead", POINTS, "model", _with_labels(_leaning),
           is_tested=True, is_sided=True),
    Metric("both_orders_agreement", "Both orders right", RATE, "other-agreement",
           _with_labels(_in_both_orders(_both_orders_agreement))),
    Metric("voted_agreement", "Right by vote", RATE, "other-agreement",
           _with_labels(_in_both_orders(_voted_agreement))),
    Metric("decisive_agreement", "Right when not a tie", RATE, "other-agreement",
           _with_labels(_decisive_agreement), weight=_decisive_share),
    Metric("all_pairs_agreement", "Clusters with every pair right", RATE, "clusters",
           _all_pairs_agreement, weight=_share_of_cluster),
    Metric("rater_agreement", "Rater with rater", RATE, "raters",
           _with_raters(lambda judge, people: people)),
    Metric("agreement_with_raters", "Judge with rater", RATE, "raters",
           _with_raters(lambda judge, people: judge)),
    Metric("agreement_beyond_raters", "Judge minus raters", POINTS, "raters",
           _with_raters(lambda judge, people: judge - people), is_tested=True),
    # It takes two cells, so `scores.same_verdicts` scores it.
    Metric("same_verdict", "Same verdict", RATE, "two-judges", lambda cell: None),
    Metric("kappa", "Kappa", Unit(decimals=2), "kappa", _with_labels(agreement),
           chance=_chance_agreement),
    Metric("changed", "Verdicts changed", RATE, "changed", _of_every_judgment("changed")),
    Metric("repeat_flip_rate", "Same-order flips", RATE, "repeats", _repeat_flip_rate),
    Metric("excess_inconsistency", "Excess inconsistency", POINTS, "repeats",
           _excess_inconsistency),
    *(_rationale(name, _of_those_that_count(name)) for name in RATIONALE_LABELS),
    _rationale("wrong_reason_when_right", _wrong_reason_when_right),
    _amount("calls", "Calls", CALLS),
    _amount("input_tokens", "Input tokens", TOKENS, is_contrasted=True),
    _amount("output_tokens", "Output tokens", TOKENS, is_contrasted=True),
    _amount("reasoning_tokens", "Of which reasoning", TOKENS),
    _amount("cost", "US dollars", DOLLARS, is_contrasted=True),
    _finding("names_winner", "Names a winner", RATE),
    _finding("copied_share", "Copied", SHARE),
    _finding("length_ratio", "Length to sources", SHARE),
    Metric("leak_rate", "Leaks", RATE, "audit", _leak_rate),
    Metric("agreement_with_leak", "Agreement with leak", RATE, "audit-agreement",
           partial(_agreement_by_leak, leaking=True)),
    Metric("agreement_without_leak", "Agreement without leak", RATE, "audit-agreement",
           partial(_agreement_by_leak, leaking=False)),
)
# fmt: on
METRICS = {metric.name: metric for metric in _METRICS}


def names_on(topic: Topic) -> tuple[str, ...]:
    """The metrics of a topic, in the order of their table's columns."""
    return tuple(metric.name for metric in _METRICS if metric.topic == topic)


HEADLINE, AMOUNTS = names_on("headline"), names_on("cost")
COSTS = tuple(name for name in AMOUNTS if name != "cost")
"""The amounts that are whole numbers for one judgment."""
