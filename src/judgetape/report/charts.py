"""Which numbers a report sets side by side. The page, the figures and the tables all draw these."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from matplotlib.ticker import MaxNLocator

from judgetape.analysis import metrics
from judgetape.analysis.results import POOLED, SIMULATED_WARNING, Contrast, Estimate, Results
from judgetape.core.judgment import RATIONALE_LABELS
from judgetape.report.terminal.layout import one_line
from judgetape.report.terminal.results import judge_name, label_name

Row = Estimate | Contrast

HEADLINE = ("agreement", "inconsistency")

_MODEL_LABELLED = "The rationale analysis is model-labelled and exploratory."
_TITLES = {
    "inconsistency": "Order inconsistency",
    "first_position_rate": "First-shown answer wins",
    "tie_rate": "Ties",
    "repeat_flip_rate": "Same-order flips",
    "reasoning_tokens": "Of which reasoning",
    "names_winner": "Names a winner",
    "copied_share": "Copied",
    "length_ratio": "Length to sources",
    "leak_rate": "Leaks",
}
_NEUTRAL = {"first_position_rate": 50.0, "excess_inconsistency": 0.0}


class Line(NamedTuple):
    label: str
    protocol: str
    cells: dict[str, Row]
    """By metric."""


@dataclass(frozen=True)
class Chart:
    """Lines under their groups' headings, with a panel or a column for each metric."""

    name: str
    title: str
    caption: str
    metrics: Sequence[str]
    groups: dict[str, list[Line]]
    rows: Sequence[Row]
    marks: Sequence[str]

    @property
    def is_contrast(self) -> bool:
        return isinstance(self.rows[0], Contrast)

    @property
    def size(self) -> int:
        return sum(map(len, self.groups.values()))

    def heading(self, metric: str) -> str:
        name = _TITLES.get(metric) or label_name(metric).capitalize()
        if metric in metrics.COSTS:
            return name
        is_difference = self.is_contrast or metric == "excess_inconsistency"
        return f"{name} ({'points' if is_difference else '%'})"

    def neutral(self, metric: str) -> float | None:
        """Where no effect lies on the metric's axis, in percent."""
        return 0.0 if self.is_contrast else _NEUTRAL.get(metric)

    def ticks(self, metric: str) -> list[float]:
        """Round percentages. The first and the last take in every interval."""
        own = [row for row in self.rows if row.metric == metric]
        ends = [100 * end for row in own for end in span(row) or ()]
        if (neutral := self.neutral(metric)) is not None:
            ends.append(neutral)
        low, high = min(ends, default=0), max(ends, default=100)
        if high - low < 0.1:
            low, high = (low - 5, high) if high > 95 else (low, high + 5)
        ticks = MaxNLocator(5, steps=[1, 2, 5, 10]).tick_values(low, high)
        return [round(float(tick), 6) + 0.0 for tick in ticks]


def span(row: Row) -> tuple[float, float, float] | None:
    """Low, value and high. Without an interval all three are the value."""
    if row.value is None:
        return None
    if row.low is None or row.high is None:
        return row.value, row.value, row.value
    return row.low, row.value, row.high


def marks_of(results: Results, simulated: bool, model_labelled: bool = False) -> list[str]:
    """What must travel with a figure or a table when it leaves the report."""
    return [
        *([SIMULATED_WARNING] if simulated else []),
        *([_MODEL_LABELLED] if model_labelled else []),
        *results.origin_notes,
        *_invalid_marks(results),
    ]


def _invalid_marks(results: Results) -> Iterator[str]:
    cells = [row for row in results.validity_rows if row.dataset == POOLED]
    if results.invalid == "wrong" and any(row.invalid_judgments for row in cells):
        yield "An invalid verdict counts as wrong."
    if partial := [row for row in cells if row.left_out]:
        worst = max(partial, key=lambda row: row.left_out / row.comparisons)
        yield (
            "Rates leave out comparisons that lack a valid verdict: up to "
            f"{worst.left_out:,} of {worst.comparisons:,} for one judge and protocol."
        )


def _by_protocol(row: Row) -> tuple[str, str]:
    reference = f", against {row.reference}" if isinstance(row, Contrast) else ""
    return judge_name(row) + reference, row.protocol


def _by_dataset(row: Row) -> tuple[str, str]:
    reference = f" against {row.reference}" if isinstance(row, Contrast) else ""
    label = "pooled" if row.dataset == POOLED else row.dataset
    return f"{judge_name(row)}: {row.protocol}{reference}", label


def charts_of(results: Results) -> dict[str, Chart]:
    """Every chart that the results have numbers for, by name."""
    charts: dict[str, Chart] = {}

    def add(
        name: str,
        title: str,
        caption: str,
        wanted: Sequence[str],
        among: Iterable[Row],
        place: Callable[[Row], tuple[str, str]] = _by_protocol,
    ) -> None:
        rows = [row for row in among if row.metric in wanted]
        groups: dict[str, dict[str, Line]] = {}
        for row in rows:
            group, label = map(one_line, place(row))
            # Keyed by data set too, since one may be called "pooled".
            line = groups.setdefault(group, {}).setdefault(
                f"{row.protocol}\n{row.dataset}", Line(label, row.protocol, {})
            )
            line.cells[row.metric] = row
        if rows:
            present = [metric for metric in wanted if any(row.metric == metric for row in rows)]
            lines = {group: list(own.values()) for group, own in groups.items()}
            marks = marks_of(results, any(row.simulated for row in rows), rows[0].model_labelled)
            charts[name] = Chart(name, title, caption, present, lines, rows, marks)

    estimates = [row for row in results.estimate_rows if row.dataset == POOLED]
    contrasts = [row for row in results.contrast_rows if row.dataset == POOLED]
    levels = (
        "Agreement is how often the verdict is the gold label, over both orders; a tie is a miss. "
        "Order inconsistency is how often the verdict changes when the answers swap places."
    )
    paired = (
        "Each protocol minus its reference, on the comparisons that count in both. An interval "
        "that reaches zero leaves the direction open."
    )
    add("agreement", "Agreement and order inconsistency", levels, HEADLINE, estimates)
    add("contrasts", "Paired contrasts", paired, HEADLINE, contrasts)
    if len({row.dataset for row in results.validity_rows} - {POOLED}) > 1:
        for name, rows in (
            ("agreement", results.estimate_rows),
            ("contrasts", results.contrast_rows),
        ):
            if pooled := charts.get(name):
                title = f"{pooled.title}, by data set"
                add(f"{name}-by-dataset", title, pooled.caption, HEADLINE, rows, _by_dataset)
    has_ties = any(row.value for row in estimates if row.metric == "tie_rate")
    add(
        "position",
        "Position bias and ties",
        "Each answer is shown first once, so a judge that ignores position picks the first in half "
        "of the judgments that are not ties."
        + ("" if has_ties else " No verdict that counts here is a tie."),
        ("first_position_rate", "tie_rate") if has_ties else ("first_position_rate",),
        estimates,
    )
    if any(row.metric in metrics.REPEATS for row in estimates):
        add(
            "repeats",
            "Sampling noise",
            "A same-order flip is a change of verdict when the same judgment is made again. The "
            "excess is the order inconsistency beyond that: 0 for a judge that ignores position.",
            ("repeat_flip_rate", "inconsistency", "excess_inconsistency"),
            estimates,
        )
    add(
        "cost",
        "Cost of a judgment",
        "Means, with retries and invalid judgments included.",
        metrics.COSTS,
        estimates,
    )
    labelled = "A model compared each explanation with the rationale of the gold label."
    add("rationale", "Rationale analysis", labelled, RATIONALE_LABELS, estimates)
    add("rationale-contrasts", "Rationale contrasts", paired, RATIONALE_LABELS, contrasts)
    add(
        "audit",
        "Lock audit",
        "What the records let through to a deciding call that saw neither answer. A record leaks "
        f"if it seems to name a winner, or over {metrics.LEAKING_COPIED_SHARE:.0%} of it is copied "
        "from the sources.",
        metrics.AUDIT,
        estimates,
    )
    return charts
