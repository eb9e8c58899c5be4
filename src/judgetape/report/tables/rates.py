"""The tables of estimates and contrasts: which numbers are set side by side."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from typing import Any

from judgetape.analysis.metrics import HEADLINE, LEAKING_COPIED_SHARE, Topic, names_on
from judgetape.analysis.result_rows import POOLED, Slice
from judgetape.analysis.results import Results
from judgetape.analysis.summaries import FEWEST_FOR_AMOUNTS
from judgetape.core.text import one_line
from judgetape.report.tables.judges import agreement_cost_tables, ranking_tables
from judgetape.report.tables.numbers import ResultRow
from judgetape.report.tables.rows import by_part, pooled, rows_table, side_by_side
from judgetape.report.tables.table import Table

EXPLORATORY = "model-labelled, exploratory"

_LEVELS = (
    "Agreement is how often the verdict is the gold label, over both orders. A tie is right only "
    "against a tie. Order inconsistency is how often the verdict changes when the answers swap "
    "places."
)
_VALID = (
    " Agreement among valid verdicts leaves out the comparisons with an invalid judgment, which "
    "flatters a judge that fails on the hard ones."
)
_PAIRED = (
    "Each {} minus its reference, on the comparisons that count in both. An interval that reaches "
    "zero leaves the direction open."
)
MANY_LOOKS = "Exploratory: among many data sets or slices, some differ by chance alone."
_AUDIT_CAVEAT = (
    "A named winner is found by rules for English wording. They miss about a third of the ways to "
    "name one, so a rate of zero proves nothing."
)

# The tables that are just one topic of metrics: each one's title, caption, and further fields.
_TOPICS: dict[Topic, tuple[str, str, dict[str, Any]]] = {
    "length": (
        "Length bias",
        "The length lead is how often the judge picks the longer answer, less how often the gold "
        "label does. A tie counts half, and answers of equal length do not count.",
        {"short": "Length"},
    ),
    "other-agreement": (
        "Agreement by other rules",
        "A comparison is right in both orders, as LLMBar counts, or by the vote of its verdicts, "
        "as JudgeBench counts. The last rule leaves out the verdicts that are ties.",
        {"under": "agreement"},
    ),
    "kappa": (
        "Cohen's kappa",
        "Agreement on a scale where chance is 0 and perfect agreement is 1.",
        {"under": "agreement", "is_chart": False},
    ),
    "clusters": (
        "Agreement by cluster",
        "The share of clusters in which every pair is right in both orders, as RewardBench 2 "
        "counts a prompt with one chosen answer and several rejected ones. n counts the pairs.",
        {"under": "agreement"},
    ),
    "raters": (
        "How well people agree, and how well the judge does",
        "How often two raters of a comparison give the same label, and how often the judge gives "
        "that of one of its raters. Both are on the comparisons with two or more raters.",
        {"short": "Raters", "reach": "glance"},
    ),
    "changed": (
        "What each variant changed",
        "The share of a variant's verdicts that differ from its base's on the whole record.",
        {"short": "Variants"},
    ),
    "cost": (
        "Cost of a judgment",
        "Means, with retries and invalid judgments included.",
        {"short": "Cost", "is_chart": False},
    ),
    "rationale": (
        f"Rationale analysis ({EXPLORATORY})",
        "A model compared each explanation with the rationale of the gold label.",
        {"short": "Rationales"},
    ),
    "audit": (
        "Lock audit",
        "What the evidence records let through to a deciding call that saw neither answer. One "
        f"leaks if it seems to name a winner, or over {LEAKING_COPIED_SHARE:.0%} of it is "
        "copied from the sources.",
        {"cautions": [_AUDIT_CAVEAT], "is_chart": False},
    ),
    "audit-agreement": (
        "Agreement with and without a leak",
        "These are different comparisons, so their gap is not the effect of leaking.",
        {"cautions": [_AUDIT_CAVEAT], "is_chart": False},
    ),
}


def rate_tables(results: Results) -> Iterator[Table]:
    """The tables that the results have numbers for, in the order in which they are read."""
    estimates = pooled(results.estimate_rows)
    table = partial(rows_table, results)

    def topics(*names: Topic) -> Iterator[Table]:
        for name in names:
            title, caption, looks = _TOPICS[name]
            yield from table(name, title, caption, names_on(name), estimates, **looks)

    yield from _headline(results)
    yield from topics("raters")
    yield from ranking_tables(results)
    yield from table(
        "judge-contrasts",
        "Judge against judge",
        _PAIRED.format("judge"),
        HEADLINE,
        pooled(results.judge_contrast_rows),
        under="ranking",
    )
    has_labels = any(row.n for row in estimates if row.metric == "agreement")
    yield from table(
        "same-verdict",
        "How often two judges give the same verdict",
        "On the same comparison in the same order. This needs no labels, and says nothing of which "
        "judge is right.",
        names_on("two-judges"),
        pooled(results.same_verdict_rows),
        short="Same verdict",
        reach="all" if has_labels else "glance",
    )
    yield from _position(results, estimates)
    yield from topics("length", "other-agreement", "clusters", "kappa", "changed")
    yield from _repeats(results, estimates)
    yield from topics("cost")
    yield from table(
        "cost-contrasts",
        "Paired contrasts of cost",
        "For one judgment: each protocol or judge minus its reference. Below "
        f"{FEWEST_FOR_AMOUNTS} comparisons there is no interval, as rare long replies go unseen.",
        names_on("cost"),
        pooled([*results.contrast_rows, *results.judge_contrast_rows]),
        is_chart=False,
        stacked_under="Difference",
        under="cost",
    )
    yield from agreement_cost_tables(results)
    yield from _slices(results)
    yield from topics("rationale")
    yield from table(
        "rationale-contrasts",
        f"Rationale contrasts ({EXPLORATORY})",
        _PAIRED.format("protocol"),
        names_on("rationale"),
        pooled(results.contrast_rows),
        under="rationale",
        short="Paired contrasts",
    )
    yield from topics("audit")
    if any(row.n for row in estimates if row.metric == "agreement_with_leak"):
        yield from topics("audit-agreement")


def _headline(results: Results) -> Iterator[Table]:
    has_parts = len({row.dataset for row in results.validity_rows} - {POOLED}) > 1
    estimates, contrasts = results.estimate_rows, results.contrast_rows
    levels = _LEVELS + _VALID * any(row.metric == "valid_agreement" for row in estimates)
    wanted = (*HEADLINE, "valid_agreement")
    # An empty table shows that nothing counts, unless win rates are all that was asked for.
    keeps_empty = not results.win_rate_rows
    for name, title, caption, rows in (
        ("agreement", "Agreement and order inconsistency", levels, estimates),
        ("contrasts", "Paired contrasts", _PAIRED.format("protocol"), contrasts),
    ):
        table = partial(
            rows_table, results, caption=caption, wanted=wanted, keeps_empty=keeps_empty
        )
        reach = "glance" if name == "agreement" else "all"
        yield from table(name, title, among=pooled(rows), short=name.capitalize(), reach=reach)
        if has_parts:
            yield from table(
                f"{name}-by-dataset",
                f"{title}, by data set (exploratory)",
                among=rows,
                place=by_part,
                cautions=[MANY_LOOKS],
                under=name,
                short="By data set",
            )


def _position(results: Results, estimates: list[ResultRow]) -> Iterator[Table]:
    has_ties = any(row.value for row in estimates if row.metric == "tie_rate")
    yield from rows_table(
        results,
        "position",
        "Position bias and ties",
        "The position lead is the share of verdicts for the answer shown first, less the share for "
        "the second. It is zero for a judge that ignores position, however often it ties."
        + ("" if has_ties else " No verdict that counts here is a tie."),
        [name for name in names_on("position") if has_ties or name != "tie_rate"],
        estimates,
        short="Position",
    )


def _repeats(results: Results, estimates: list[ResultRow]) -> Iterator[Table]:
    flips, *others = names_on("repeats")
    if any(row.metric == flips for row in estimates):
        yield from rows_table(
            results,
            "repeats",
            "Sampling noise",
            "A same-order flip is a change of verdict when the same judgment is made again. The "
            "excess is the order inconsistency beyond that: 0 for a judge that ignores position.",
            (flips, "inconsistency", *others),
            estimates,
            short="Noise",
        )


def slice_name(key: str, number: int) -> str:
    """A table's name is also a file's, so a key stands in it only if it is plain."""
    is_plain = key.isascii() and key.isidentifier() and key.islower() and len(key) < 40
    return key if is_plain else str(number)


def _slices(results: Results) -> Iterator[Table]:
    by_key: dict[str, list[Slice]] = defaultdict(list)
    for row in results.slice_rows:
        by_key[row.by].append(row)
    for number, (key, rows) in enumerate(by_key.items(), 1):
        has_lead = any(row.metric == "model_lead" for row in rows)
        lead = (
            " A model's lead is how often the judge picks that model's answer, less how often the "
            "gold label does."
        )
        yield from rows_table(
            results,
            f"slices-{slice_name(key, number)}",
            f"By {one_line(key)} (exploratory)",
            _LEVELS + lead * has_lead,
            (*HEADLINE, *names_on("model")),
            *(side_by_side(rows) if len({row.judge for row in rows}) > 1 else (rows, by_part)),
            cautions=[MANY_LOOKS],
            short=f"By {one_line(key)}",
            reach="screen" if results.options.by else "all",
        )
        yield from rows_table(
            results,
            f"slices-{slice_name(key, number)}-contrasts",
            f"Judge against judge, by {one_line(key)} (exploratory)",
            _PAIRED.format("judge"),
            HEADLINE,
            *side_by_side([row for row in results.slice_contrast_rows if row.by == key]),
            cautions=[MANY_LOOKS],
            short=f"Judges by {one_line(key)}",
            reach="screen",
        )
