"""Which model is better: by the judge, by the labels, and by the judge corrected with labels.

The correction is prediction-powered inference with a tuned weight (PPI++; Angelopoulos, Duchi and
Zrnic, arXiv 2311.01453). Four imaginary labels make its interval hold in small samples.
"""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from msgspec import structs

from judgetape.analysis.arrays import (
    UNLABELLED,
    Cell,
    Comparisons,
    Counts,
    Flags,
    Floats,
    VerdictTable,
    by_comparison,
    ratio,
)
from judgetape.analysis.contrasts import CellName
from judgetape.analysis.metrics import preference_for_a
from judgetape.analysis.options import Options
from judgetape.analysis.result_rows import POOLED, WinRate, WinRateContrast, WinRateSlice
from judgetape.analysis.robust import Z_95, Robust
from judgetape.analysis.slices import ABOUT_THE_ANSWER, writers
from judgetape.analysis.summaries import Grouping, Groups, or_none

WIN_RATE = "win_rate"

_IMAGINARY_LABELS, _IMAGINARY_SCORES = np.array([[[0], [0], [1], [1]], [[0], [1], [0], [1]]])
_IMAGINARY_WEIGHT = Z_95**2 / 4
_FEWEST_ADVISED = 30
"""An estimate from fewer labels is too unsteady to promise that fewer will do."""


class Matches(NamedTuple):
    """Which two models met in each comparison."""

    pairs: list[tuple[str, str]]
    """Each model and its rival. The model is the one that more often wrote answer B."""
    pair: Counts
    """Each comparison's index in `pairs`, or -1 unless it names two different models."""
    model_is_a: Flags

    def for_model(self, of_a: Floats, comparisons: Counts) -> Floats:
        """Scores of answer A in these `comparisons`, as those of their pair's model."""
        return np.where(self.model_is_a[comparisons], of_a, 1 - of_a)

    def within(self, grouping: Grouping) -> Grouping:
        """Each group split by pair. A part's name is the group's, the model's and its rival's."""
        is_member = (grouping.members >= 0) & (self.pair >= 0)
        keys = (grouping.members * len(self.pairs) + self.pair)[is_member]
        used, index = np.unique(keys, return_inverse=True)
        members = np.full(is_member.shape, -1)
        members[is_member] = index
        parts = (divmod(key, len(self.pairs)) for key in used.tolist())
        return Grouping([(grouping.names[at], *self.pairs[pair]) for at, pair in parts], members)


def matches(comparisons: Comparisons) -> Matches:
    names, (of_a, of_b), _ = writers(comparisons)
    earlier, later = np.minimum(of_a, of_b), np.maximum(of_a, of_b)
    met = (earlier >= 0) & (earlier != later)
    used, index = np.unique((earlier * len(names) + later)[met], return_inverse=True)
    later_is_b = of_b[met] == later[met]
    later_leads = 2 * np.bincount(index, later_is_b) >= np.bincount(index)
    pair, model_is_a = np.full(len(met), -1), np.zeros(len(met), bool)
    pair[met], model_is_a[met] = index, later_is_b != later_leads[index]
    ends = (divmod(key, len(names)) for key in used.tolist())
    pairs = [
        (names[second], names[first]) if is_reversed else (names[first], names[second])
        for (first, second), is_reversed in zip(ends, later_leads, strict=True)
    ]
    return Matches(pairs, pair, model_is_a)


class WinRates:
    """The win rates of a table's cells. There are none unless its comparisons name their models."""

    def __init__(self, table: VerdictTable, options: Options) -> None:
        self._table, self._random_labels = table, options.random_labels
        self.matches = matches(table.comparisons)

    def rows(self, datasets: Grouping, cells: Iterable[CellName] = ()) -> Iterator[WinRate]:
        """For the `cells`, or else for all. A pair's `model` comes before its rival."""
        parts = self.matches.within(datasets)
        for judge, protocol in cells or self._table.cells:
            for dataset, fields in self._rates(self._table.cells[judge, protocol], parts):
                row = WinRate(judge=judge, protocol=protocol, dataset=dataset, **fields)
                yield from (row, _mirrored(row))

    def slices(self, slicings: Mapping[str, Grouping]) -> Iterator[WinRateSlice]:
        for key in (key for key in slicings if key not in ABOUT_THE_ANSWER):
            for row in self.rows(slicings[key]):
                fields: dict[str, Any] = structs.asdict(row) | {"dataset": POOLED}
                yield WinRateSlice(**fields, by=key, group=row.dataset)

    def contrasts(
        self, one: CellName, other: CellName, datasets: Grouping
    ) -> Iterator[WinRateContrast]:
        """The judge's own rate in one cell less that in the other, where both have one."""
        if not self.matches.pairs:
            return
        cells = [self._table.aligned(*name) for name in (one, other)]
        mine, theirs = map(self.by_the_judge, cells)
        groups = Groups(self.matches.within(datasets), cells[0].comparisons, cells[0].clusters)
        found = groups.robust(mine - theirs, max(cell.widening for cell in cells), signed=True)
        counts, levels = groups.totals(~np.isnan(mine - theirs)), groups.means(mine + 0 * theirs)
        simulated = groups.totals(cells[0].marked("simulated") | cells[1].marked("simulated"))
        p_values = found.p
        for at in np.flatnonzero(counts):
            dataset, *pair = groups.names[at]
            for sign, (model, against) in ((1, pair), (-1, pair[::-1])):
                value, level = sign * float(found.value[at]), 0.5 + sign * float(levels[at] - 0.5)
                low, high = sorted(sign * float(end[at]) for end in (found.low, found.high))
                yield WinRateContrast(
                    judge=one[0],
                    protocol=one[1],
                    reference_judge=other[0],
                    reference=other[1],
                    dataset=dataset,
                    metric=WIN_RATE,
                    model=model,
                    against=against,
                    n=int(counts[at]),
                    value=value + 0.0,
                    low=low,
                    high=high,
                    left_out=int(groups.sizes[at] - counts[at]),
                    simulated=bool(simulated[at]),
                    exploratory=dataset != POOLED,
                    clusters=int(found.clusters[at]),
                    p=float(p_values[at]),
                    level=level,
                    reference_level=level - value,
                )

    def by_the_judge(self, cell: Cell) -> Floats:
        """Each comparison's score. An invalid judgment is neither model's fault, and leaves NaN."""
        of_a = by_comparison(cell.treating("exclude").counted(preference_for_a(cell)))
        return self.matches.for_model(of_a, cell.comparisons)

    def _rates(self, cell: Cell, parts: Grouping) -> Iterator[tuple[str, dict[str, Any]]]:
        """For each of the `parts` and each method: the group's name, and a row's fields."""
        if not parts.names or not (groups := Groups(parts, cell.comparisons, cell.clusters)).names:
            return
        judged, widening = self.by_the_judge(cell), cell.widening
        gold = np.where(cell.gold == UNLABELLED, np.nan, (cell.gold + 1) / 2)
        labels = self.matches.for_model(gold, cell.comparisons)
        sampled = np.where(self._random_labels | cell.marked("random_label"), labels, np.nan)
        # The correction needs a score for every comparison, and mends any bias that ½ adds.
        guesses = np.where(cell.is_judged, np.nan_to_num(preference_for_a(cell), nan=0.5), np.nan)
        predicted = self.matches.for_model(by_comparison(guesses), cell.comparisons)

        def count(scores: Floats) -> list[int]:
            return list(map(int, groups.totals(~np.isnan(scores))))

        def figures(found: Robust, names: Sequence[str]) -> list[dict[str, float | None]]:
            by_group = or_none(np.array([found.value, found.low, found.high])).T
            return [dict(zip(names, ends, strict=True)) for ends in by_group]

        methods = {
            "judge": (groups.robust(judged, widening), count(judged), count(judged + labels)),
            "labels": (groups.robust(labels, widening), count(labels), count(labels)),
            "corrected": (
                corrected(groups, predicted, sampled, widening),
                count(predicted),
                count(sampled),
            ),
        }
        rates = {
            name: figures(found[0], ("value", "low", "high")) for name, found in methods.items()
        }
        bias = groups.robust(judged - labels, widening, signed=True)
        biases = figures(bias, ("bias", "bias_low", "bias_high"))
        simulated = groups.totals(cell.marked("simulated"))
        for at, (group, model, against) in enumerate(groups.names):
            for method, (found, n, labelled) in methods.items():
                if method == "judge" or labelled[at]:
                    fields = {
                        "model": model,
                        "against": against,
                        "method": method,
                        "n": n[at],
                        "labelled": labelled[at],
                        "left_out": int(groups.sizes[at]) - n[at],
                        "simulated": bool(simulated[at]) and method != "labels",
                        "clusters": int(found.clusters[at]),
                    }
                    yield (
                        group,
                        fields | rates[method][at] | (biases[at] if method == "judge" else {}),
                    )


def corrected(groups: Groups, predicted: Floats, labels: Floats, widening: float = 1) -> Robust:
    """Each group's mean label, from the judge's score of every comparison and a sample's labels.

    `labels` is NaN outside the sample. The manual's appendix gives the formulas, in these letters.
    """
    f, y = predicted[groups.members], labels[groups.members]
    is_labelled, y = ~np.isnan(y), np.nan_to_num(y)

    def total(values: Floats) -> Floats:
        return np.asarray(np.add.reduceat(values, groups.starts, dtype=np.float64))

    def weighted(real: Floats, imaginary: Floats) -> Floats:
        return np.asarray(total(real * is_labelled) + _IMAGINARY_WEIGHT * imaginary.sum(axis=0))

    def by_member(values: Floats) -> Floats:
        return np.repeat(values, groups.sizes)

    n, mean_of_all = total(is_labelled), total(f) / groups.sizes
    weight = n + 4 * _IMAGINARY_WEIGHT
    y_mean = weighted(y, _IMAGINARY_LABELS) / weight
    f_mean = weighted(f, _IMAGINARY_SCORES) / weight
    dy, df = y - by_member(y_mean), f - by_member(f_mean)
    imaginary_dy, imaginary_df = _IMAGINARY_LABELS - y_mean, _IMAGINARY_SCORES - f_mean
    slope = weighted(dy * df, imaginary_dy * imaginary_df) / weighted(df**2, imaginary_df**2)
    slope = slope.clip(0, 1)

    centre = y_mean + slope * (mean_of_all - f_mean)
    residual = (dy - by_member(slope) * df) * is_labelled
    influence = residual / by_member(weight)
    influence += by_member(slope / groups.sizes) * (f - by_member(mean_of_all))
    imaginary = _IMAGINARY_WEIGHT * ((imaginary_dy - slope * imaginary_df) ** 2).sum(axis=0)
    whole = groups.sums(influence, np.ones(len(f)))
    variance = whole.total_squares + imaginary / weight**2
    sample = groups.sums(y, is_labelled.astype(np.float64))
    error = widening * sample.unevenness * np.sqrt(variance)
    value = ratio(total((y - by_member(slope) * f) * is_labelled), n) + slope * mean_of_all
    return Robust.around(centre, error, value.clip(0, 1), 0, whole.clusters)


def _mirrored(row: WinRate) -> WinRate:
    """The rival's win rate."""

    def flipped(figure: float | None, total: int) -> float | None:
        return None if figure is None else total - figure

    return structs.replace(
        row,
        model=row.against,
        against=row.model,
        value=flipped(row.value, 1),
        low=flipped(row.high, 1),
        high=flipped(row.low, 1),
        bias=flipped(row.bias, 0),
        bias_low=flipped(row.bias_high, 0),
        bias_high=flipped(row.bias_low, 0),
    )


def labels_to_settle(row: WinRate, threshold: float = 0.5) -> int | None:
    """About how many more labels would take a corrected interval clear of `threshold`.

    That supposes that the estimate stays. None if labelling every comparison would not be enough.
    The variance falls with 1/labels, to what it would be if every comparison had a label.
    """
    if row.value is None or row.low is None or row.high is None or row.labelled >= row.n:
        return None
    now, wanted = ((row.high - row.low) / 2 / Z_95) ** 2, ((row.value - threshold) / Z_95) ** 2
    least = min(row.value * (1 - row.value) / row.n, now)
    if wanted <= least:
        return None
    share = min((wanted - least) / (now - least), 1) if now > least else 1
    imaginary = 4 * _IMAGINARY_WEIGHT
    weight = 1 / ((1 - share) / (row.n + imaginary) + share / (row.labelled + imaginary))
    needed = min(max(math.ceil(weight - imaginary), _FEWEST_ADVISED), row.n)
    return max(needed - row.labelled, 1)


def uncorrected_notes(rows: list[WinRate]) -> Iterator[str]:
    """How to get a corrected rate, if there is none."""
    methods = {row.method for row in rows if row.dataset == POOLED}
    if methods == {"judge"}:
        yield (
            "There is no corrected win rate, as no comparison has a label. To get one, have people "
            "label a random sample, which `judgetape label STUDY -n 60 -o labels.csv` draws. For "
            "a table, put such labels in its column `gold`, and pass --random-labels."
        )
    elif methods == {"judge", "labels"}:
        yield (
            "There is no corrected win rate, as the labels are not known to be a random sample. If "
            "they are one, pass --random-labels, or set random_labels = true in the study. "
            "Otherwise, draw one with `judgetape label`."
        )
