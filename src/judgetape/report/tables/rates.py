"""The tables of estimates and contrasts: which numbers are set side by side."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from msgspec.structs import asdict

from judgetape.analysis import metrics
from judgetape.analysis.metrics import HEADLINE
from judgetape.analysis.results import POOLED, Contrast, Results
from judgetape.core.judgment import RATIONALE_LABELS
from judgetape.core.text import one_line
from judgetape.report.tables.marks import marks_of
from judgetape.report.tables.numbers import Number, ResultRow, number_of, whole
from judgetape.report.tables.table import Column, Line, Table, judge_name, label_name

EXPLORATORY = "model-labelled, exploratory"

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


def _by_protocol(row: ResultRow) -> tuple[str, str]:
    reference = f", against {row.reference}" if isinstance(row, Contrast) else ""
    return judge_name(row) + reference, row.protocol


def _by_dataset(row: ResultRow) -> tuple[str, str]:
    reference = f" against {row.reference}" if isinstance(row, Contrast) else ""
    label = "pooled" if row.dataset == POOLED else row.dataset
    return f"{judge_name(row)}: {row.protocol}{reference}", label


def _column(metric: str, is_contrast: bool) -> Column:
    name = _TITLES.get(metric) or label_name(metric).capitalize()
    if metric not in metrics.COSTS:
        name += " (points)" if is_contrast or metric == "excess_inconsistency" else " (%)"
    return Column(name, metric, 0.0 if is_contrast else _NEUTRAL.get(metric))


def _entry(row: ResultRow | None) -> Number:
    # The audit's six intervals would fit no page. They are in its records.
    is_bare = row is not None and row.metric in metrics.AUDIT
    return replace(number_of(row), low=None, high=None) if is_bare else number_of(row)


def rate_tables(results: Results) -> dict[str, Table]:
    """Those that the results have numbers for, by name."""
    tables: dict[str, Table] = {}

    def add(
        name: str,
        title: str,
        caption: str,
        wanted: Sequence[str],
        among: Iterable[ResultRow],
        place: Callable[[ResultRow], tuple[str, str]] = _by_protocol,
        is_chart: bool = True,
    ) -> None:
        if not (rows := [row for row in among if row.metric in wanted]):
            return
        is_contrast, is_labelled = isinstance(rows[0], Contrast), rows[0].model_labelled
        # Keyed by data set too, since one may be called "pooled".
        placed: dict[tuple[str, ...], dict[str, ResultRow]] = defaultdict(dict)
        for row in rows:
            placed[*place(row), row.protocol, row.dataset][row.metric] = row
        present = [metric for metric in wanted if any(metric in own for own in placed.values())]
        shows_left_out = is_contrast and any(row.left_out for row in rows)
        columns = [Column("n"), *[Column("Left out")] * shows_left_out]
        columns += [_column(metric, is_contrast) for metric in present]
        lines = []
        for (group, label, protocol, dataset), own in placed.items():
            first = next(own[metric] for metric in present if metric in own)
            entries = [whole(first.n), *[whole(first.left_out)] * shows_left_out]
            entries += [_entry(own.get(metric)) for metric in present]
            lines.append(
                Line(one_line(group), one_line(label), entries, protocol, dataset != POOLED)
            )
        records = list(map(asdict, rows))
        marks = marks_of(results, any(row.simulated for row in rows), is_labelled)
        stacked = ("Points" if is_contrast else "%") if is_labelled else ""
        tables[name] = Table(
            name, title, caption, columns, lines, records, marks, is_chart, stacked
        )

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
            if pooled := tables.get(name):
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
        is_chart=False,
    )
    labelled = "A model compared each explanation with the rationale of the gold label."
    add("rationale", f"Rationale analysis ({EXPLORATORY})", labelled, RATIONALE_LABELS, estimates)
    add(
        "rationale-contrasts",
        f"Rationale contrasts ({EXPLORATORY})",
        paired,
        RATIONALE_LABELS,
        contrasts,
    )
    add(
        "audit",
        "Lock audit",
        "What the records let through to a deciding call that saw neither answer. A record leaks "
        f"if it seems to name a winner, or over {metrics.LEAKING_COPIED_SHARE:.0%} of it is copied "
        "from the sources. A named winner is found by rules for English wording. They miss about "
        "a third of the ways to name one, so a rate of zero proves nothing.",
        metrics.AUDIT,
        estimates,
        is_chart=False,
    )
    return tables
