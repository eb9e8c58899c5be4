"""A table of judgments as arrays, by comparison, repeat and order.

Every number that is worked out from verdicts starts from here. A verdict is coded as the sign of
answer A's lead, so a simulated margin becomes one with `np.sign`.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from operator import attrgetter
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from judgetape.analysis.contrasts import CellName, protocols_by_judge
from judgetape.analysis.options import InvalidRule
from judgetape.core.errors import InputError
from judgetape.core.judgment import RATIONALE_LABELS, Judgment, JudgmentKey, LockAudit
from judgetape.core.text import one_line, shortened
from judgetape.core.verdict import ORDERS, Choice

A, TIE, B = 1, 0, -1
INVALID = 2
"""A judgment with no verdict. It never equals a gold label."""
MISSING = 3
"""No judgment at all."""
UNLABELLED = 4
"""In place of a gold label."""

Codes = NDArray[np.int8]
Counts = NDArray[np.intp]
Flags = NDArray[np.bool_]
Floats = NDArray[np.float64]

_CODES = {"A": A, "tie": TIE, "B": B}
_LETTERS = {None: None} | {choice: choice.value for choice in Choice}
_VERDICT_CODES = {None: INVALID} | {choice: _CODES[choice.value] for choice in Choice}
_MOST_PADDING = 5_000_000
"""Places in the arrays, beyond ten for each judgment, that uneven repeats may leave empty."""


@dataclass(frozen=True, eq=False)
class VerdictArray:
    """Verdicts with their gold labels, and which of them count."""

    verdicts: Codes
    """By comparison, repeat and order (AB, then BA): A, TIE, B, INVALID or MISSING."""
    gold: Codes
    """By comparison: A, TIE, B or UNLABELLED."""
    invalid: InvalidRule = "wrong"

    @cached_property
    def is_judged(self) -> Flags:
        return np.asarray(self.verdicts != MISSING)

    @cached_property
    def is_valid(self) -> Flags:
        return np.abs(self.verdicts) <= 1

    @cached_property
    def one_order(self) -> bool:
        """Whether no comparison was judged in both orders, so that single verdicts count."""
        return not np.any(self.is_judged[..., 0] & self.is_judged[..., 1])

    @cached_property
    def keeps_invalid(self) -> bool:
        """With no valid verdict at all nothing counts, since only failures would be measured."""
        return self.invalid == "wrong" and bool(self.is_valid.any())

    @cached_property
    def counts(self) -> Flags:
        """Which judgments count. If the judge saw both orders, the two count or drop together."""
        kept = self.is_judged if self.keeps_invalid else self.is_valid
        return kept if self.one_order else kept & kept[..., ::-1]

    def counted(self, scores: NDArray[Any]) -> Floats:
        """`scores`, which has one for each judgment, with NaN for those that do not count."""
        return np.where(self.counts, scores, np.nan)

    def paired(self, scores: NDArray[Any]) -> Floats:
        """`scores`, which has one for each repeat, with NaN unless both of its orders count."""
        return np.where(self.counts[..., 0] & self.counts[..., 1], scores, np.nan)

    def treating(self, invalid: InvalidRule) -> Self:
        """The same verdicts under another treatment of invalid judgments."""
        return replace(self, invalid=invalid)


@dataclass(frozen=True, eq=False, kw_only=True)
class Cell(VerdictArray):
    """One judge's verdicts under one protocol, with the judgments behind them."""

    table: "VerdictTable"
    comparisons: Counts
    """Each comparison's number in `table.comparisons`."""
    rows: Counts
    """Shaped like `verdicts`: each judgment's index in `table.judgments`, or -1."""
    widening: float = 1
    """What its standard errors are multiplied by. It is above 1 in a study that stops early."""

    @property
    def clusters(self) -> Counts:
        return self.table.comparisons.cluster[self.comparisons]

    def values(self, field: str) -> Floats | None:
        """A field of each judgment, with NaN where it is unknown. None if it always is."""
        column = self.table.column(field)
        if column is None or np.isnan(found := column[self.rows]).all():
            return None
        return found

    def marked(self, field: str) -> Flags:
        """By comparison: whether a field such as `simulated` is true of any of its judgments."""
        flags = self.values(field)
        if flags is None:
            return np.zeros(len(self.comparisons), bool)
        return np.asarray((flags == 1).any(axis=(1, 2)))


class ConflictingRows(InputError):
    """Two rows cannot both be right. A reader that knows their lines can name those instead."""

    def __init__(self, rows: tuple[int, int], problem: str) -> None:
        super().__init__(f"Rows {rows[0] + 1} and {rows[1] + 1} {problem}")
        self.rows = rows
        self.problem = problem


class Comparisons:
    """What judgments say of their comparisons, which are numbered by data set and then by id."""

    def __init__(self, judgments: Sequence[Judgment]) -> None:
        self.judgments = judgments
        dataset, self.datasets = _numbered(_field(judgments, "dataset"))
        name, names = _numbered(_field(judgments, "comparison_id"))
        _, self.first_row, self.of_row = np.unique(
            dataset * len(names) + name, return_index=True, return_inverse=True
        )
        self.dataset = dataset[self.first_row]
        """Each comparison's index in `datasets`."""
        gold, labels = self.fact(
            list(map(_LETTERS.__getitem__, _field(judgments, "gold"))),
            "gold labels",
            "Gold names the answer, not its position, so it is the same in both orders. "
            "Different comparisons need different ids or data sets.",
        )
        self.gold: Codes = np.array([*map(_CODES.get, labels), UNLABELLED], np.int8)[gold]
        cluster, names = self.fact(
            [row.cluster or None for row in judgments], "clusters", "Give it one in all its rows."
        )
        self.cluster: Counts = np.where(cluster < 0, len(names) + np.arange(len(cluster)), cluster)
        longer, sides = self.fact(
            list(map(_longer, judgments)),
            "longer answers",
            "length_a is answer A's length in both orders, wherever that answer was shown.",
        )
        self.longer: Floats = np.array([*map(_CODES.get, sides), np.nan], np.float64)[longer]
        """A or B, TIE for equal lengths, and NaN where they are unknown."""

    def __len__(self) -> int:
        return len(self.first_row)

    @cached_property
    def names(self) -> list[tuple[str, str]]:
        """Each comparison's data set and id."""
        rows = map(self.judgments.__getitem__, self.first_row.tolist())
        return [(row.dataset, row.comparison_id) for row in rows]

    @cached_property
    def votes(self) -> Counts | None:
        """How many raters said A, a tie and B, in three columns. None if no comparison has any."""
        cast = [self.judgments[row].votes for row in self.first_row.tolist()]
        if not any(cast):
            return None
        return np.array([[votes.get(label, 0) for label in _CODES] for votes in cast], np.intp)

    def fact(
        self, values: Sequence[str | None], name: str, remedy: str
    ) -> tuple[Counts, list[str]]:
        """From a value for each row, each comparison's index among them, or -1 if it has none."""
        of_row, distinct = _numbered(values)
        found = np.full(len(self), -1)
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


class VerdictTable:
    """All the judgments, checked for rows that contradict each other, in their `cells`."""

    def __init__(
        self,
        judgments: Sequence[Judgment],
        invalid: InvalidRule = "wrong",
        widening: Callable[[CellName], float] = lambda _: 1,
    ) -> None:
        self.judgments, self.invalid = judgments, invalid
        self.comparisons = Comparisons(judgments)
        self._columns: dict[str, Floats | None] = {}
        self._labels, self._audits = (
            _unless_absent(judgments, name) for name in ("labels", "audit")
        )
        # The last entry here, and in each column, is what the row -1 finds.
        codes = map(_VERDICT_CODES.__getitem__, _field(judgments, "canonical_verdict"))
        self._verdicts = np.array([*codes, MISSING], np.int8)
        self.has_invalid = bool(np.any(self._verdicts == INVALID))

        judge, _ = _numbered(_field(judgments, "judge"))
        protocol, protocols = _numbered(_field(judgments, "protocol"))
        cell = judge * len(protocols) + protocol
        repeat = self._repeats()
        order = np.fromiter(map(ORDERS.index, _field(judgments, "order")), np.intp, len(judgments))
        by_cell = np.argsort(cell, kind="stable")
        name_of = attrgetter("judge", "protocol")
        found = {
            name_of(judgments[members[0]]): self._placed(members, repeat, order)
            for members in np.split(by_cell, np.flatnonzero(np.diff(cell[by_cell])) + 1)
            if len(members)
        }
        self.cells: Mapping[tuple[str, str], Cell] = {
            (judge, protocol): replace(found[judge, protocol], widening=widening((judge, protocol)))
            for judge, protocols in protocols_by_judge(found).items()
            for protocol in protocols
        }
        """By judge and protocol. Each holds just the comparisons that it has a judgment of."""

    def aligned(self, judge: str, protocol: str) -> Cell:
        """That cell over all the comparisons and repeats, so that it lines up with any other."""
        cell, size = self.cells[judge, protocol], len(self.comparisons)
        repeats = max(other.rows.shape[1] for other in self.cells.values())
        rows = np.full((size, repeats, len(ORDERS)), -1)
        rows[cell.comparisons, : cell.rows.shape[1]] = cell.rows
        return replace(self._cell(np.arange(size), rows), widening=cell.widening)

    def column(self, field: str) -> Floats | None:
        """A numeric field, rationale label or audit finding, for each row. None if none has it."""
        if field not in self._columns:
            values: list[Any]
            if field in RATIONALE_LABELS:
                at = RATIONALE_LABELS.index(field)
                values = [labels and labels[at] for labels in self._labels]
            elif field in LockAudit.__struct_fields__:
                values = [audit and getattr(audit, field) for audit in self._audits]
            else:
                values = _unless_absent(self.judgments, field)
            self._columns[field] = np.array([*values, None], np.float64) if values else None
        return self._columns[field]

    def _repeats(self) -> Counts:
        """Each row's rank among its comparison's repeats, which a table may number as it likes."""
        repeat, numbers = _numbered(_field(self.judgments, "repeat"))
        if len(numbers) < 2:
            return repeat
        start = self.comparisons.of_row * len(numbers)
        used, rank = np.unique(start + repeat, return_inverse=True)
        return rank - used.searchsorted(start)

    def _placed(self, members: Counts, repeat: Counts, order: Counts) -> Cell:
        """The cell whose judgments are the rows `own`."""
        comparisons, place = np.unique(self.comparisons.of_row[members], return_inverse=True)
        shape = (len(comparisons), int(repeat[members].max()) + 1, len(ORDERS))
        if np.prod(shape) > 10 * len(members) + _MOST_PADDING:
            raise InputError(
                f"One comparison has {shape[1]:,} repeats, and most have far fewer. Check the "
                "`repeat` column, or analyse that comparison apart."
            )
        rows, places = np.full(shape, -1), (place, repeat[members], order[members])
        rows[places] = members
        if len(overwritten := np.flatnonzero(rows[places] != members)):
            at = overwritten[0]
            raise self._duplicate(*sorted((int(members[at]), int(rows[places][at]))))
        return self._cell(comparisons, rows)

    def _cell(self, comparisons: Counts, rows: Counts) -> Cell:
        verdicts, gold = self._verdicts[rows], self.comparisons.gold[comparisons]
        return Cell(verdicts, gold, self.invalid, table=self, comparisons=comparisons, rows=rows)

    def _duplicate(self, first: int, second: int) -> ConflictingRows:
        row = self.judgments[first]
        key = JudgmentKey(
            row.judge, row.protocol, row.dataset, row.comparison_id, row.order, row.repeat
        )
        return ConflictingRows(
            (first, second),
            f"are both for {key}.\nIf another column tells their judges or protocols apart, name "
            "it, as in --column judge=COLUMN. If the judge was asked again, number the rows in a "
            "`repeat` column. Otherwise, remove one.",
        )


def by_comparison(scores: Floats) -> Floats:
    """Each comparison's mean over its repeats and orders, leaving NaN out. NaN if none is left."""
    if scores.ndim == 1:
        return scores
    # With the long axis last, NumPy sums whole rows at a time.
    places = np.ascontiguousarray(scores.reshape(len(scores), math.prod(scores.shape[1:])).T)
    known = ~np.isnan(places)
    return ratio(np.where(known, places, 0).sum(axis=0), known.sum(axis=0))


def ratio(totals: NDArray[Any], counts: NDArray[Any]) -> Floats:
    """`totals / counts`, and NaN where there is nothing to count."""
    return np.asarray(
        np.divide(totals, counts, out=np.full(counts.shape, np.nan), where=counts > 0)
    )


def _field(judgments: Sequence[Judgment], name: str) -> list[Any]:
    return list(map(attrgetter(name), judgments))


def _unless_absent(judgments: Sequence[Judgment], name: str) -> list[Any]:
    """Each judgment's value of a field, or an empty list if all are None."""
    values = _field(judgments, name)
    return values if any(value is not None for value in values) else []


def _numbered(values: Sequence[Any]) -> tuple[Counts, list[Any]]:
    """Values as their ranks, which do not depend on the order of the rows. None is -1."""
    distinct = sorted(set(values) - {None})
    rank = {value: index for index, value in enumerate(distinct)} | {None: -1}
    return np.fromiter(map(rank.__getitem__, values), np.intp, len(values)), distinct


def _longer(row: Judgment) -> str | None:
    a, b = row.length_a, row.length_b
    return None if a is None or b is None else "A" if a > b else "B" if a < b else "tie"
