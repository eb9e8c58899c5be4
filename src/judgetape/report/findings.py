"""Results in plain sentences. Only an interval that exists and has width is ever put into words."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from judgetape.analysis.claims import evaluate_claim
from judgetape.analysis.intervals import FEWEST_COMPARISONS
from judgetape.analysis.results import POOLED, Contrast, Estimate, Results
from judgetape.core.text import counted
from judgetape.report.charts import HEADLINE, Row
from judgetape.report.result_tables import interval_text, judge_name
from judgetape.report.terminal import one_line

_VERBS = {"lower": "lowers", "higher": "raises"}
_NOUNS = {"agreement": "agreement", "inconsistency": "order inconsistency"}


class Finding(NamedTuple):
    headline: str
    details: dict[str, str]
    """A sentence with its intervals, for each judge."""


def findings_of(results: Results) -> list[Finding]:
    """The contrasts that show a direction, then the other contrasts, then the levels."""
    by_pair: dict[tuple[str, str], list[Contrast]] = defaultdict(list)
    for row in results.contrast_rows:
        if _is_headline(row) and _has_width(row):
            by_pair[row.protocol, row.reference].append(row)
    contrasts = sorted(by_pair.values(), key=lambda rows: not any(map(_direction, rows)))
    levels = [row for row in results.estimate_rows if row.dataset == POOLED and _has_width(row)]
    return [*map(_contrast, contrasts), *_levels(levels), *_position(levels)]


def unworded(results: Results) -> str:
    """Why some of the headline numbers have no sentence, if any has none."""
    rows: list[Row] = [*results.estimate_rows, *results.contrast_rows]
    causes = Counter(
        "whose interval has no width, as every comparison scored the same"
        if row.low is not None
        else f"with fewer than {FEWEST_COMPARISONS} comparisons, and so no interval"
        for row in rows
        if _is_headline(row) and not _has_width(row)
    )
    parts = [f"{counted(count, 'pooled result')} {cause}" for cause, count in causes.items()]
    return f"No finding is drawn from {', nor from '.join(parts)}." if parts else ""


def _is_headline(row: Row) -> bool:
    return row.dataset == POOLED and row.metric in HEADLINE


def _has_width(row: Row) -> bool:
    return row.low is not None and row.low != row.high


def _direction(row: Contrast) -> str:
    found = evaluate_claim(row, "above")
    return {"supported": "higher", "contradicted": "lower", "undecided": ""}[found]


def _by_judge(rows: Sequence[Row]) -> dict[str, list[Row]]:
    groups: dict[str, list[Row]] = defaultdict(list)
    for row in rows:
        groups[one_line(judge_name(row))].append(row)
    return groups


def _share(count: int, total: int) -> str:
    if total == 1:
        return ""
    if count < total:
        return f" for {count} of {total} judges"
    return " for both judges" if total == 2 else f" for all {total} judges"


def _contrast(rows: Sequence[Contrast]) -> Finding:
    judges = len({row.judge for row in rows})
    moved = Counter((row.metric, way) for row in rows if (way := _direction(row)))
    is_uniform = set(moved.values()) == {judges}
    clauses = [
        f"{verb} {_NOUNS[metric]}{'' if is_uniform else _share(moved[metric, way], judges)}"
        for metric in HEADLINE
        for way, verb in _VERBS.items()
        if moved[metric, way]
    ]
    if not clauses:
        measured = dict.fromkeys(_NOUNS[row.metric] for row in rows)
        clauses = [f"shows no clear difference in {' or '.join(measured)}"]
    said = " and ".join(filter(None, [", ".join(clauses[:-1]), clauses[-1]]))
    said += _share(judges, judges) if is_uniform else ""
    details: dict[str, list[str]] = defaultdict(list)
    for row in rows:
        change = f"is {way}" if (way := _direction(row)) else "shows no clear change"
        details[one_line(judge_name(row))].append(
            f"{row.metric.capitalize()} {change}: {interval_text(row)} points."
        )
    return Finding(
        one_line(f"Against {rows[0].reference}, {rows[0].protocol} {said}."),
        {judge: " ".join(sentences) for judge, sentences in details.items()},
    )


def _level(row: Row) -> str:
    return f"{interval_text(row).replace(' ', '% ', 1)} under {one_line(row.protocol)}"


def _extremes(rows: Sequence[Row]) -> str:
    lowest, *others = sorted(rows, key=lambda row: row.value or 0)
    return f"from {_level(lowest)} to {_level(others[-1])}" if others else _level(lowest)


def _levels(rows: Sequence[Estimate]) -> Iterator[Finding]:
    for metric, headline in (
        ("agreement", "How often the verdict is the gold label"),
        ("inconsistency", "How often the verdict changes with the order"),
    ):
        if judges := _by_judge([row for row in rows if row.metric == metric]):
            details = {
                judge: f"{metric.capitalize()} {'runs' if len(own) > 1 else 'is'} {_extremes(own)}."
                for judge, own in judges.items()
            }
            yield Finding(headline, details)


def _position(rows: Sequence[Estimate]) -> Iterator[Finding]:
    # Ties pull this rate down, so only a rate above one half shows a preference.
    biased = [row for row in rows if row.metric == "first_position_rate" and (row.low or 0) > 0.5]
    if judges := _by_judge(biased):
        details = {
            judge: f"It wins over half of the time under {counted(len(own), 'protocol')}: "
            f"{_extremes(own)}."
            for judge, own in judges.items()
        }
        yield Finding("Where the answer shown first is favoured", details)
