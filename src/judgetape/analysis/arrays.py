"""Judgments as arrays, checked for rows that contradict each other."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from operator import attrgetter

import numpy as np
from numpy.typing import NDArray

from judgetape.analysis import metrics
from judgetape.analysis.intervals import Counts, Floats
from judgetape.analysis.scores import INVALID, TIE, A, B, Verdicts
from judgetape.core.errors import InputError
from judgetape.core.judgment import RATIONALE_LABELS, Judgment, JudgmentKey, LockAudit
from judgetape.core.verdict import Choice

REASONS = ("missing", "unreadable", "refused", "truncated", "rejected")
"""Why a comparison is left out. Where several apply, the last one is reported."""

Flags = NDArray[np.bool_]


class ConflictingRows(InputError):
    """Two rows cannot both be right. A reader that knows their lines can name those instead."""

    def __init__(self, rows: tuple[int, int], problem: str) -> None:
        super().__init__(f"Rows {rows[0] + 1} and {rows[1] + 1} {problem}")
        self.rows = rows
        self.problem = problem


@dataclass(frozen=True)
class JudgmentArrays:
    """One judge's judgments under one protocol, sorted by comparison, repeat and order."""

    comparison: Counts
    """Numbered across the whole table, with each data set in a range of its own."""
    repeat: Counts
    verdict: Verdicts
    gold: Verdicts
    reason: Counts
    """An invalid judgment's index in REASONS."""
    simulated: Flags
    labels_simulated: Flags
    measures: dict[str, Floats]
    """Costs, labels and audit findings, by metric. NaN where unknown."""


def arrays_of(
    judgments: Sequence[Judgment],
) -> tuple[dict[tuple[str, str], JudgmentArrays], dict[str, range]]:
    """The columns of each judge and protocol, and the comparison numbers of each data set."""
    judge, _ = _numbered(judgments, "judge")
    protocol, protocols = _numbered(judgments, "protocol")
    dataset, datasets = _numbered(judgments, "dataset")
    name, names = _numbered(judgments, "comparison_id")
    repeat, _ = _numbered(judgments, "repeat")
    _, first_row, comparison = np.unique(
        dataset * len(names) + name, return_index=True, return_inverse=True
    )
    cell = judge * len(protocols) + protocol
    is_ba = np.array([row.order == "BA" for row in judgments])
    verdict, gold = _coded(judgments, "canonical_verdict"), _coded(judgments, "gold")
    order = np.lexsort((is_ba, repeat, comparison, cell))
    _refuse_duplicates(judgments, order, (cell, comparison, repeat, is_ba))
    _refuse_two_labels(judgments, gold, first_row[comparison])

    reason = np.zeros(len(judgments), dtype=np.intp)
    for index in np.flatnonzero(verdict == INVALID).tolist():
        outcome = judgments[index].outcome
        reason[index] = REASONS.index("unreadable" if outcome == "ok" else outcome)
    simulated = np.array([row.simulated for row in judgments], dtype=bool)
    labels_simulated = np.array([row.labels_simulated for row in judgments], dtype=bool)
    measures = _measures(judgments)

    cells = {}
    for rows in np.split(order, np.flatnonzero(np.diff(cell[order])) + 1):
        own = {metric: values[rows] for metric, values in measures.items()}
        cells[judgments[rows[0]].judge, judgments[rows[0]].protocol] = JudgmentArrays(
            comparison[rows],
            repeat[rows],
            verdict[rows],
            gold[rows],
            reason[rows],
            simulated[rows],
            labels_simulated[rows],
            {metric: values for metric, values in own.items() if not np.isnan(values).all()},
        )
    edges = np.searchsorted(dataset[first_row], np.arange(len(datasets) + 1))
    return cells, {name: range(*span) for name, span in zip(datasets, pairwise(edges), strict=True)}


def _numbered(judgments: Sequence[Judgment], field: str) -> tuple[Counts, list[str]]:
    """A field's values as their ranks, which do not depend on the order of the rows."""
    values = list(map(attrgetter(field), judgments))
    distinct = sorted(set(values))
    rank = {value: index for index, value in enumerate(distinct)}
    return np.fromiter(map(rank.__getitem__, values), np.intp, len(values)), distinct


def _coded(judgments: Sequence[Judgment], field: str) -> Verdicts:
    a, b = Choice.A, Choice.B
    codes = [
        A if choice is a else B if choice is b else INVALID if choice is None else TIE
        for choice in map(attrgetter(field), judgments)
    ]
    return np.array(codes, dtype=np.int8)


def _measures(judgments: Sequence[Judgment]) -> dict[str, Floats]:
    measures = {}
    for metric in metrics.COSTS:
        values = list(map(attrgetter(metric), judgments))
        if any(value is not None for value in values):
            measures[metric] = np.array(values, dtype=np.float64)
    findings = LockAudit.__struct_fields__
    groups: list[tuple[str, tuple[str, ...], Callable[..., tuple[float, ...]]]] = [
        ("labels", RATIONALE_LABELS, tuple),
        ("audit", findings, attrgetter(*findings)),
    ]
    for field, names, unpack in groups:
        values = list(map(attrgetter(field), judgments))
        known = [index for index, value in enumerate(values) if value is not None]
        if known:
            table = np.full((len(judgments), len(names)), np.nan)
            table[known] = [unpack(values[index]) for index in known]
            measures.update(zip(names, table.T, strict=True))
    return measures


def _refuse_duplicates(
    judgments: Sequence[Judgment], order: Counts, keys: Sequence[Verdicts]
) -> None:
    twins = np.flatnonzero(np.all([np.diff(key[order]) == 0 for key in keys], axis=0))
    if len(twins):
        first, second = (int(index) for index in order[twins[0] : twins[0] + 2])
        row = judgments[first]
        key = JudgmentKey(
            row.judge, row.protocol, row.dataset, row.comparison_id, row.order, row.repeat
        )
        raise ConflictingRows(
            (first, second),
            f"are both for {key}.\nRemove one or, if the judge was asked again, number them in "
            "a `repeat` column.",
        )


def _refuse_two_labels(judgments: Sequence[Judgment], gold: Verdicts, first_row: Counts) -> None:
    differing = np.flatnonzero(gold != gold[first_row])
    if len(differing):
        first, second = int(first_row[differing[0]]), int(differing[0])
        row = judgments[first]
        raise ConflictingRows(
            (first, second),
            f"give comparison {row.dataset}/{row.comparison_id} different gold labels, "
            f"{row.gold.value} and {judgments[second].gold.value}.\nGold names the answer, not "
            "its position, so it is the same in both orders. Different comparisons need "
            "different ids or data sets.",
        )
