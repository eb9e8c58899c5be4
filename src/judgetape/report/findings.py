"""Results in plain sentences. Only an interval that exists and has width is ever put into words."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from judgetape.analysis.claims import evaluate_claim
from judgetape.analysis.intervals import FEWEST_COMPARISONS
from judgetape.analysis.metrics import HEADLINE
from judgetape.analysis.results import POOLED, Contrast, Estimate, Results
from judgetape.core.text import counted, one_line
from judgetape.report.tables.numbers import ResultRow, Value, number_of
from judgetape.report.tables.table import judge_name

SUGGESTIVE = "These may be chance."
_UNCLEAR = "shows no clear difference in"
_VERBS = {"lower": "lowers", "higher": "raises"}
_NOUNS = {"agreement": "agreement", "inconsistency": "order inconsistency"}
_NOTABLE_LOSS = 0.05
"""A sentence says so if more than this share of its comparisons was left out."""


class Sentence(NamedTuple):
    parts: Sequence[Value]
    is_clear: bool = True

    @property
    def text(self) -> str:
        return "".join(map(str, self.parts))


class Finding(NamedTuple):
    headline: str
    details: dict[str, list[Sentence]]
    """For each judge, with the intervals."""
    kind: str = "finding"


def findings_of(results: Results) -> list[Finding]:
    """The contrasts that show a direction, then the other contrasts, then the levels."""
    by_pair: dict[tuple[str, str], list[Contrast]] = defaultdict(list)
    for row in filter(_is_headline, results.contrast_rows):
        by_pair[row.protocol, row.reference].append(row)
    contrasts = [rows for rows in by_pair.values() if any(map(_has_width, rows))]
    contrasts.sort(key=lambda rows: not any(map(_direction, rows)))
    levels = [row for row in results.estimate_rows if row.dataset == POOLED]
    return [*map(_contrast, contrasts), *_levels(levels), *_position(levels)]


def unworded(results: Results) -> str:
    """Why some of the headline numbers have no sentence, if any has none."""
    rows: list[ResultRow] = [*results.estimate_rows, *results.contrast_rows]
    causes = Counter(
        "whose interval has no width, as every comparison scored the same"
        if row.low is not None
        else f"with fewer than {FEWEST_COMPARISONS} comparisons, and so no interval"
        for row in rows
        if _is_headline(row) and not _has_width(row)
    )
    parts = [f"{counted(count, 'pooled result')} {cause}" for cause, count in causes.items()]
    return f"No finding is drawn from {', nor from '.join(parts)}." if parts else ""


def _is_headline(row: ResultRow) -> bool:
    return row.dataset == POOLED and row.metric in HEADLINE


def _has_width(row: ResultRow) -> bool:
    return row.low is not None and row.low != row.high


def _direction(row: Contrast) -> str:
    found = evaluate_claim(row, "above")
    return {"supported": "higher", "contradicted": "lower", "undecided": ""}[found]


def _by_judge(rows: Sequence[ResultRow]) -> dict[str, list[ResultRow]]:
    groups: dict[str, list[ResultRow]] = defaultdict(list)
    for row in rows:
        groups[judge_name(row)].append(row)
    return groups


def _share(count: int, total: int) -> str:
    if total == 1:
        return ""
    if count < total:
        return f" for {count} of {total} judges"
    return " for both judges" if total == 2 else f" for all {total} judges"


def _contrast(rows: Sequence[Contrast]) -> Finding:
    judges = len({row.judge for row in rows})
    worded = list(filter(_has_width, rows))
    moved = Counter((row.metric, way) for row in worded if (way := _direction(row)))
    counts = {
        f"{verb} {_NOUNS[metric]}": moved[metric, way]
        for metric in HEADLINE
        for way, verb in _VERBS.items()
        if moved[metric, way]
    } or {
        f"{_UNCLEAR} {_NOUNS[metric]}": count
        for metric, count in Counter(row.metric for row in worded).items()
    }
    is_uniform = set(counts.values()) == {judges}
    *others, last = (text + ("" if is_uniform else _share(n, judges)) for text, n in counts.items())
    said = f"{', '.join(others)} and {last}" if others else last
    if is_uniform and moved:
        said += _share(judges, judges)
    elif is_uniform:
        said = f"{_UNCLEAR} {' or '.join(dict.fromkeys(_NOUNS[row.metric] for row in worded))}"
    details: dict[str, list[Sentence]] = defaultdict(list)
    for row in worded:
        change = f"is {way}" if (way := _direction(row)) else "shows no clear change"
        parts: list[Value] = [
            f"{row.metric.capitalize()} {change}: ",
            number_of(row),
            f" points{_basis(row)}.",
        ]
        details[judge_name(row)].append(Sentence(parts, bool(way)))
    return Finding(one_line(f"Against {rows[0].reference}, {rows[0].protocol} {said}."), details)


def _level(row: ResultRow) -> list[Value]:
    return [replace(number_of(row), unit="%"), f" under {one_line(row.protocol)}{_basis(row)}"]


def _basis(row: ResultRow) -> str:
    judged = row.n + row.left_out
    is_partial = row.left_out > _NOTABLE_LOSS * judged
    return f" (on only {row.n:,} of {judged:,} comparisons)" if is_partial else ""


def _extremes(rows: Sequence[ResultRow]) -> list[Value]:
    lowest, *others = sorted(rows, key=lambda row: row.value or 0)
    return ["from ", *_level(lowest), " to ", *_level(others[-1])] if others else _level(lowest)


def _levels(rows: Sequence[Estimate]) -> Iterator[Finding]:
    for metric, headline in (
        ("agreement", "How often the verdict is the gold label"),
        ("inconsistency", "How often the verdict changes with the order"),
    ):
        details = {}
        for judge, own in _by_judge([row for row in rows if row.metric == metric]).items():
            if worded := list(filter(_has_width, own)):
                verb = "runs" if len(worded) > 1 else "is"
                others = len(own) - len(worded)
                rest = f", leaving aside {counted(others, 'protocol')}" if others else ""
                details[judge] = [
                    Sentence([f"{metric.capitalize()} {verb} ", *_extremes(worded), f"{rest}."])
                ]
        if details:
            yield Finding(headline, details)


def _position(rows: Sequence[Estimate]) -> Iterator[Finding]:
    # The second answer wins only what is left after ties and invalid verdicts.
    undecided: dict[tuple[str, str], float] = defaultdict(float)
    for row in rows:
        if row.metric in ("tie_rate", "invalid_rate"):
            undecided[row.judge, row.protocol] += row.high or 0
    rates = [row for row in rows if row.metric == "first_position_rate" and _has_width(row)]
    first = [row for row in rates if (row.low or 0) > 0.5]
    second = [row for row in rates if (row.high or 0) + undecided[row.judge, row.protocol] < 0.5]
    for place, biased, lead in (("first", first, ":"), ("second", second, ", the first wins")):
        details = {
            judge: [
                Sentence([f"Under {counted(len(own), 'protocol')}{lead} ", *_extremes(own), "."])
            ]
            for judge, own in _by_judge(biased).items()
        }
        if details:
            yield Finding(
                f"Where the answer shown {place} wins more than half of the time", details
            )
