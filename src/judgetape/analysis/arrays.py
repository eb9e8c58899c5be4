"""Judgments as arrays, checked for rows that contradict each other."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from judgetape.analysis import metrics
from judgetape.analysis.intervals import Counts, Floats
from judgetape.analysis.scores import INVALID, TIE, UNLABELLED, A, B, Verdicts
from judgetape.core.errors import InputError
from judgetape.core.judgment import RATIONALE_LABELS, Judgment, JudgmentKey, LockAudit
from judgetape.core.text import one_line, shortened
from judgetape.core.verdict import Choice

REASONS = ("missing", "unreadable", "refused", "truncated", "rejected")
"""Why a comparison is left out. Where several apply, the last one is reported."""

Flags = NDArray[np.bool_]

_CODES = {"A": A, "B": B, "tie": TIE}
_LETTERS = {None: None} | {choice: choice.value for choice in Choice}
_VERDICT_CODES = {None: INVALID} | {choice: _CODES[choice.value] for choice in Choice}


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
    """Numbered across the whole table."""
    repeat: Counts
    verdict: Verdicts
    reason: Counts
    """An invalid judgment's index in REASONS."""
    simulated: Flags
    labels_simulated: Flags
    measures: dict[str, Floats]
    """Costs, labels and audit findings, by metric. NaN where unknown."""
    among: "Comparisons"


class Comparisons:
    """What a table says of its comparisons. Each array has an entry for each of their numbers."""

    def __init__(self, judgments: Sequence[Judgment]) -> None:
        self.judgments = judgments
        dataset, self.datasets = _numbered(list(map(attrgetter("dataset"), judgments)))
        name, names = _numbered(list(map(attrgetter("comparison_id"), judgments)))
        _, first_row, self.of_row = np.unique(
            dataset * len(names) + name, return_index=True, return_inverse=True
        )
        self.dataset = dataset[first_row]
        gold, labels = self.fact(
            [_LETTERS[row.gold] for row in judgments],
            "gold labels",
            "Gold names the answer, not its position, so it is the same in both orders. "
            "Different comparisons need different ids or data sets.",
        )
        self.gold: Verdicts = np.array([*map(_CODES.get, labels), UNLABELLED], np.int8)[gold]
        cluster, names = self.fact(
            [row.cluster or None for row in judgments], "clusters", "Give it one in all its rows."
        )
        self.cluster = np.where(cluster < 0, len(names) + np.arange(len(cluster)), cluster)
        longer, sides = self.fact(
            list(map(_longer, judgments)),
            "longer answers",
            "length_a is answer A's length in both orders, wherever that answer was shown.",
        )
        self.longer: Floats = np.array([*map(_CODES.get, sides), np.nan], np.float64)[longer]
        """A or B, TIE for equal lengths, and NaN where they are unknown."""

    def fact(
        self, values: Sequence[str | None], name: str, remedy: str
    ) -> tuple[Counts, list[str]]:
        """From a value for each row, each comparison's index among them, or -1 if it has none."""
        of_row, distinct = _numbered(values)
        found = np.full(len(self.dataset), -1)
        np.maximum.at(found, self.of_row, of_row)
        differing = np.flatnonzero((of_row >= 0) & (of_row != found[self.of_row]))
        if len(differing):
            one = int(differing[0])
            number = self.of_row[one]
            other = int(np.argmax((self.of_row == number) & (of_row == found[number])))
            first, second = sorted((one, other))
            row = self.judgments[first]
            raise ConflictingRows(
                (first, second),
                one_line(
                    f"give comparison {row.dataset}/{row.comparison_id} different {name}, "
                    f"{shortened(str(values[first]))} and {shortened(str(values[second]))}."
                )
                + f"\n{remedy}",
            )
        return found, distinct


def arrays_of(
    judgments: Sequence[Judgment],
) -> tuple[dict[tuple[str, str], JudgmentArrays], Comparisons]:
    """The columns of each judge and protocol, and the comparisons that they number."""
    judge, _ = _numbered(list(map(attrgetter("judge"), judgments)))
    protocol, protocols = _numbered(list(map(attrgetter("protocol"), judgments)))
    repeat, _ = _numbered(list(map(attrgetter("repeat"), judgments)))
    comparisons = Comparisons(judgments)
    cell, comparison = judge * len(protocols) + protocol, comparisons.of_row
    is_ba = np.array([row.order == "BA" for row in judgments])
    order = np.lexsort((is_ba, repeat, comparison, cell))
    _refuse_duplicates(judgments, order, (cell, comparison, repeat, is_ba))

    verdict = np.array([_VERDICT_CODES[row.canonical_verdict] for row in judgments], "i1")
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
            reason[rows],
            simulated[rows],
            labels_simulated[rows],
            {metric: values for metric, values in own.items() if not np.isnan(values).all()},
            comparisons,
        )
    return cells, comparisons


def _numbered(values: Sequence[Any]) -> tuple[Counts, list[Any]]:
    """Values as their ranks, which do not depend on the order of the rows. None is -1."""
    distinct = sorted(set(values) - {None})
    rank = {value: index for index, value in enumerate(distinct)} | {None: -1}
    return np.fromiter(map(rank.__getitem__, values), np.intp, len(values)), distinct


def _longer(row: Judgment) -> str | None:
    a, b = row.length_a, row.length_b
    return None if a is None or b is None else "A" if a > b else "B" if a < b else "tie"


def _measures(judgments: Sequence[Judgment]) -> dict[str, Floats]:
    measures = {}
    for metric in (*metrics.AMOUNTS, "changed"):
        values = list(map(attrgetter(metric), judgments))
        if values.count(None) < len(values):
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
            f"are both for {key}.\nIf another column tells their judges or protocols apart, name "
            "it, as in --column judge=COLUMN. If the judge was asked again, number the rows in a "
            "`repeat` column. Otherwise, remove one.",
        )
