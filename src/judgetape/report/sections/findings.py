"""Results in plain sentences. Only one that passes Holm's correction is worded as a finding."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Literal, NamedTuple, TypeVar, get_args

from judgetape.analysis.notes import listed
from judgetape.analysis.results import POOLED, Contrast, Estimate, JudgeContrast, Results
from judgetape.analysis.robust import ALPHA
from judgetape.core.text import counted, one_line
from judgetape.report.blocks import Block, Facts, Paragraph, Section
from judgetape.report.tables.numbers import ResultRow, Value, number_of, percent
from judgetape.report.tables.table import judge_name, label_name

_SUGGESTIVE = (
    "A suggestive result has an interval that leaves out zero, but does not pass the correction "
    "for the number of results that were looked at. It may be chance."
)

Kind = Literal["finding", "suggestive", "unclear", "level"]
_Row = TypeVar("_Row", bound=ResultRow)

_NOUNS = {
    "agreement": "agreement",
    "inconsistency": "order inconsistency",
    "invalid_rate": "invalid rate",
}
_FAVOURED = {
    "position_lead": ("the answer shown first", "the answer shown second"),
    "length_lead": (
        "the longer answer more often than the gold labels do",
        "the longer answer less often than the gold labels do",
    ),
}
_SUPERLATIVES = {
    "agreement": "the highest agreement",
    "position_lead": "the largest position bias",
    "length_lead": "the largest length lead",
}
_NOTABLE_LOSS = 0.05
"""A sentence says so if more than this share of its comparisons was left out."""


class Finding(NamedTuple):
    headline: str
    details: dict[str, list[Paragraph]]
    """For each judge, with the intervals."""
    kind: Kind = "finding"


def findings_section(results: Results) -> Section:
    found: dict[Kind, list[Block]] = defaultdict(list)
    for headline, details, kind in findings_of(results):
        title = f"Suggestive: {headline}" if kind == "suggestive" else headline
        found[kind].append(Section(title, [Facts(details)]))
    blocks = found["finding"]
    if found["suggestive"]:
        caveat = Section("", [Paragraph(_SUGGESTIVE, "muted")], reach="all")
        blocks.append(Section("", [*found["suggestive"], caveat], "suggestive"))
    blocks += [*found["unclear"], Section("", found["level"], reach="page")]
    if missing := unworded(results):
        blocks.append(Paragraph(missing, "caution"))
    return Section("Findings", blocks, "findings", "Findings", reach="glance")


def findings_of(results: Results) -> list[Finding]:
    """What is established, then what is suggestive, then what is unclear, and then the levels."""
    levels = [row for row in results.estimate_rows if row.dataset == POOLED and row.n]
    protocols = _grouped(_tested(results.contrast_rows), lambda it: (it.protocol, it.reference))
    judges = _grouped(_tested(results.judge_contrast_rows), lambda row: row.judge)
    found = [
        *(finding for rows in protocols for finding in _contrasts(rows)),
        *_leaders(results, levels),
        *_biases(levels),
        *(finding for rows in judges for finding in _contrasts(rows)),
        *_levels(levels),
    ]
    return sorted(found, key=lambda finding: get_args(Kind).index(finding.kind))


def unworded(results: Results) -> str:
    """Why some judges and protocols have no sentence, if any has none."""
    cells = [row for row in results.validity_rows if row.dataset == POOLED]
    empty = [f"{it.judge} under {it.protocol}" for it in cells if it.left_out == it.comparisons]
    return one_line(f"No comparison counts for {listed(empty)}.") if empty else ""


def _tested(rows: Iterable[_Row]) -> list[_Row]:
    tested = (row for row in rows if row.metric in _NOUNS and row.p_adjusted is not None)
    return [row for row in tested if row.metric != "invalid_rate" or _kind(row) != "unclear"]


def _grouped(rows: Iterable[_Row], key: Callable[[_Row], object]) -> list[list[_Row]]:
    groups = defaultdict(list)
    for row in rows:
        groups[key(row)].append(row)
    return list(groups.values())


def _kind(row: ResultRow) -> Kind:
    if row.p_adjusted is not None and row.p_adjusted < ALPHA:
        return "finding"
    low, high = row.low or 0, row.high or 0
    return "suggestive" if low < high and (low > 0 or high < 0) else "unclear"


def _is_up(row: ResultRow) -> bool:
    return (row.value or 0) > 0


def _details(
    rows: Sequence[_Row], worded: Callable[[_Row], Paragraph]
) -> dict[str, list[Paragraph]]:
    return {judge_name(own[0]): list(map(worded, own)) for own in _grouped(rows, judge_name)}


def _contrasts(rows: Sequence[Contrast]) -> Iterator[Finding]:
    """One protocol against its reference for each judge, or one judge under each protocol."""
    first = rows[0]
    subject, unit = f"Against {first.reference}, {first.protocol}", "judges"
    if is_judge := isinstance(first, JudgeContrast):
        subject, unit = f"Against {first.reference_judge}, {first.judge}", "protocols"
    total = len({(row.judge, row.protocol) for row in rows})
    kinds: dict[Kind, list[Contrast]] = defaultdict(list)
    for row in rows:
        kinds[_kind(row)].append(row)
    unclear = kinds.pop("unclear", [])
    if not kinds:
        nouns = " or ".join(dict.fromkeys(_NOUNS[row.metric] for row in rows))
        headline = f"{subject} shows no clear difference in {nouns}."
        yield Finding(one_line(headline), _details(rows, _change), "unclear")
    for kind, own in kinds.items():
        if is_judge:
            verb = "has" if kind == "finding" else "may have"
            verbs = (f"{verb} lower", f"{verb} higher")
        else:
            verbs = ("lowers", "raises") if kind == "finding" else ("may lower", "may raise")
        own.sort(key=lambda row: (list(_NOUNS).index(row.metric), _is_up(row)))
        counts = Counter(f"{verbs[_is_up(row)]} {_NOUNS[row.metric]}" for row in own)
        if set(counts.values()) == {total}:
            said = listed(list(counts)) + _share(total, total, unit)
        else:
            said = listed([text + _share(count, total, unit) for text, count in counts.items()])
        shown = [*own, *(unclear if kind == "finding" or len(kinds) == 1 else ())]
        yield Finding(one_line(f"{subject} {said}."), _details(shown, _change), kind)


def _share(count: int, total: int, unit: str) -> str:
    if total == 1:
        return ""
    part = f"{count} of {total}" if count < total else "both" if total == 2 else f"all {total}"
    return f" {'for' if unit == 'judges' else 'under'} {part} {unit}"


def _change(row: Contrast) -> Paragraph:
    """The two levels are those on the comparisons that both share."""
    kind, way = _kind(row), "higher" if _is_up(row) else "lower"
    change = {"finding": f"is {way}", "suggestive": f"may be {way}"}.get(kind)
    under = f" under {one_line(row.protocol)}" if isinstance(row, JudgeContrast) else ""
    parts: list[Value] = [
        f"{label_name(row.metric).capitalize()}{under} {change or 'shows no clear change'}: ",
        number_of(row),
        f" points, {percent(row.level)}% against {percent(row.reference_level)}%{_basis(row)}.",
        _from_invalid(row),
    ]
    return Paragraph(parts, "plain" if kind == "finding" else "muted")


def _from_invalid(row: Contrast) -> str:
    """How much of a gap comes from missing verdicts."""
    if row.value is None or row.among_valid is None:
        return ""
    return (
        f" Missing verdicts account for {percent(row.value - row.among_valid, True)} points: where "
        f"neither lacks one, the gap is {percent(row.among_valid, True)}."
    )


def _basis(row: ResultRow) -> str:
    judged = row.n + row.left_out
    is_partial = row.left_out > _NOTABLE_LOSS * judged
    return f" (on only {row.n:,} of {judged:,} comparisons)" if is_partial else ""


def _measure(row: Estimate) -> Paragraph:
    is_lead = row.metric in _FAVOURED
    parts: list[Value] = [
        f"{row.metric.replace('_', ' ').capitalize()} is ",
        replace(number_of(row), unit="" if is_lead else "%"),
        f"{' points' * is_lead} under {one_line(row.protocol)}{_basis(row)}.",
    ]
    return Paragraph(parts, "muted" if is_lead and _kind(row) != "finding" else "plain")


def _leaders(results: Results, levels: Sequence[Estimate]) -> Iterator[Finding]:
    """Of two judges, their contrast already says which is the better."""
    by_name = {(row.judge, row.protocol, row.metric): row for row in levels}
    led: dict[tuple[str, str, int], dict[str, Estimate]] = defaultdict(dict)
    for it in results.leaders:
        if it.judges > 2 or it.metric != "agreement":
            row = by_name[it.judge, it.protocol, it.metric]
            led[it.metric, it.judge, it.judges][it.line_up] = row
    for (metric, judge, judges), own in led.items():
        where = (
            f" under {listed(list(own), 4)}" if set(own) <= {it.protocol for it in levels} else ""
        )
        headline = f"Of {counted(judges, 'judge')}, {judge} has {_SUPERLATIVES[metric]}{where}."
        yield Finding(one_line(headline), _details(list(dict.fromkeys(own.values())), _measure))


def _biases(levels: Sequence[Estimate]) -> Iterator[Finding]:
    leads = [row for row in levels if row.metric in _FAVOURED and _kind(row) != "unclear"]
    leads.sort(key=lambda row: (list(_FAVOURED).index(row.metric), -abs(row.value or 0)))
    for rows in _grouped(leads, lambda row: (row.metric, _is_up(row), _kind(row))):
        judges, kind = list(dict.fromkeys(row.judge for row in rows)), _kind(rows[0])
        # A judge that ignores length can differ from labels that do not, so it "favours" nothing.
        verb = "pick" if rows[0].metric == "length_lead" else "favour"
        verb = f"may {verb}" if kind == "suggestive" else verb if judges[1:] else f"{verb}s"
        favoured = _FAVOURED[rows[0].metric][not _is_up(rows[0])]
        protocols = list(dict.fromkeys(row.protocol for row in rows))
        judged = {row.protocol for row in levels if row.judge in judges}
        where = ""
        if len(rows) < sum(row.metric == rows[0].metric and row.judge in judges for row in levels):
            is_named = len(protocols) < min(len(judged), 3) and len(judges) == 1
            where = f", under {listed(protocols) if is_named else 'some protocols'}"
        headline = (
            f"{'Judges' if judges[1:] else 'Judge'} {listed(judges)} {verb} {favoured}{where}."
        )
        yield Finding(one_line(headline), _details(rows, _measure), kind)


def _levels(levels: Sequence[Estimate]) -> Iterator[Finding]:
    """Under each judge's first protocol: the others may rest on other comparisons."""
    for metric, headline in (
        ("agreement", "How often the verdict is the gold label"),
        ("inconsistency", "How often the verdict changes with the order"),
    ):
        own = _grouped((row for row in levels if row.metric == metric), judge_name)
        if own:
            yield Finding(headline, _details([rows[0] for rows in own], _measure), "level")
