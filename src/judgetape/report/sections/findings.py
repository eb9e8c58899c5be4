"""Results as sentences to quote: each names its judge and protocol, with a size and an interval.

Only a result that passes Holm's correction is worded as a finding. A result that would nearly
repeat a sentence goes into that sentence's details.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Literal, NamedTuple, TypeVar, get_args

from judgetape.analysis.metrics import METRICS
from judgetape.analysis.result_rows import POOLED, Contrast, Estimate, JudgeContrast
from judgetape.analysis.results import Results
from judgetape.analysis.robust import ALPHA
from judgetape.core.text import counted, listed
from judgetape.report.blocks import Block, Facts, Paragraph, Section
from judgetape.report.tables.numbers import ResultRow, Value, number_of, percent
from judgetape.report.tables.rows import against
from judgetape.report.tables.table import judge_name

Kind = Literal["finding", "suggestive", "unclear", "level"]
_Row = TypeVar("_Row", bound=ResultRow)

_SUGGESTIVE = (
    "A suggestive result has an interval that leaves out zero, but does not pass the correction "
    "for the number of results that were looked at. It may be chance."
)
_NOUNS = {
    "agreement": "agreement",
    "inconsistency": "order inconsistency",
    "invalid_rate": "invalid rate",
}
# By metric, and by whether the lead is above zero. A judge that ignores length can differ from
# labels that do not, so it "favours" no length.
_BIASES = {
    ("position_lead", True): "The answer shown first {} favoured by",
    ("position_lead", False): "The answer shown second {} favoured by",
    ("length_lead", True): "The longer answer {} picked more often than in the gold labels by",
    ("length_lead", False): "The longer answer {} picked less often than in the gold labels by",
}
_SUPERLATIVES = {
    "agreement": "the highest agreement",
    "position_lead": "the largest position bias",
    "length_lead": "the largest length lead",
}
_MOST_NAMED = 3
_NOTABLE_LOSS = 0.05
"""A sentence says so if more than this share of its comparisons was left out."""


class Finding(NamedTuple):
    parts: list[Value]
    kind: Kind
    rows: list[ResultRow]
    """Those that the sentence rests on, and their neighbours."""

    @property
    def headline(self) -> str:
        return "".join(map(str, self.parts))


def findings_section(results: Results) -> Section:
    found: dict[Kind, list[Block]] = defaultdict(list)
    for parts, kind, rows in findings_of(results):
        lead = ["Suggestive: "] * (kind == "suggestive")
        blocks: list[Block] = [Paragraph([*lead, *parts])]
        if kind != "level":
            details = {
                judge_name(group[0]): [*map(_detail, group)] for group in _grouped(rows, judge_name)
            }
            blocks.append(Section("The numbers", [Facts(details)], reach="all", is_folded=True))
        found[kind].append(Section("", blocks))
    blocks = found["finding"]
    if found["suggestive"]:
        caveat = Section("", [Paragraph(_SUGGESTIVE, "muted")], reach="all")
        blocks.append(Section("", [*found["suggestive"], caveat], "suggestive"))
    blocks += [*found["unclear"], Section("", found["level"], "levels", reach="page")]
    if missing := unworded(results):
        blocks.append(Paragraph(missing, "caution"))
    return Section("Findings", blocks, "findings", "Findings", reach="glance")


def findings_of(results: Results) -> list[Finding]:
    """What is established, then what is suggestive, then what is unclear, and then the levels."""
    levels = [row for row in results.estimate_rows if row.dataset == POOLED and row.n]
    protocols = _grouped(_tested(results.contrast_rows), lambda row: row.protocol)
    judges = _grouped(_tested(results.judge_contrast_rows), lambda row: row.judge)
    found = [
        *(finding for rows in protocols for finding in _contrasts(rows)),
        *_leaders(results, levels),
        *_biases(levels),
        *(finding for rows in judges for finding in _contrasts(rows)),
        *_levels(levels),
    ]
    for finding in found:
        if any(row.simulated for row in finding.rows):
            finding.parts.append(" (Simulated.)")
    return sorted(found, key=lambda finding: get_args(Kind).index(finding.kind))


def unworded(results: Results) -> str:
    """Why some judges and protocols have no sentence, if any has none."""
    cells = [row for row in results.validity_rows if row.dataset == POOLED]
    empty = [
        f"{row.judge} under {row.protocol}" for row in cells if row.left_out == row.comparisons
    ]
    return f"No comparison counts for {listed(empty)}." if empty else ""


def _tested(rows: Iterable[_Row]) -> list[_Row]:
    tested = (row for row in rows if row.metric in _NOUNS and row.p_adjusted is not None)
    return [row for row in tested if row.metric != "invalid_rate" or _kind(row) != "unclear"]


def _grouped(rows: Iterable[_Row], key: Callable[[_Row], Hashable]) -> list[list[_Row]]:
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


def _size(row: ResultRow) -> list[Value]:
    """Such as "-3.0 points [-4.6, -1.3]"."""
    number, judged = number_of(row), row.n + row.left_out
    is_partial = row.left_out > _NOTABLE_LOSS * judged
    return [
        replace(number, unit=" points" if number.signed else "%"),
        f", on only {row.n:,} of {judged:,} comparisons" if is_partial else "",
    ]


def _named(rows: Sequence[_Row], name: Callable[[_Row], str]) -> list[Value]:
    """The rows with their sizes, as in "a (size) and b (size)". Of many, just the largest."""
    largest = rows if len(rows) <= _MOST_NAMED else sorted(rows, key=_magnitude)[: _MOST_NAMED - 1]
    items: list[list[Value]] = [[f"{name(row)} (", *_size(row), ")"] for row in largest]
    if others := len(rows) - len(largest):
        items.append([f"{others:,} more"])
    parts = items[0]
    for item in items[1:]:
        parts += [" and " if item is items[-1] else ", ", *item]
    return parts


def _magnitude(row: ResultRow) -> float:
    return -abs(row.value or 0)


def _cell(row: ResultRow) -> str:
    return f"{row.judge} under {row.protocol}"


def _contrasts(rows: Sequence[Contrast]) -> Iterator[Finding]:
    """One protocol against its references for each judge, or one judge under each protocol.

    Against a second reference, only what the first did not show gets a sentence. Nor does a
    suggestive result get one where a finding says the same of another judge or protocol.
    """
    said: list[Contrast] = []

    def is_new(row: Contrast) -> bool:
        alike = (old for old in said if (old.metric, _is_up(old)) == (row.metric, _is_up(row)))
        return all(_cell(old) != _cell(row) and _kind(old) == _kind(row) for old in alike)

    sentences: list[tuple[Kind, list[Contrast]]] = []
    by_reference = _grouped(rows, against)
    for kind in ("finding", "suggestive"):
        for candidates in by_reference:
            if new := [row for row in candidates if _kind(row) == kind and is_new(row)]:
                sentences.append((kind, new))
                said += new
    sentences = sentences or [("unclear", by_reference[0])]
    worded = {id(row) for _, group in sentences for row in group}
    others = [row for row in rows if id(row) not in worded]
    for kind, subjects in sentences:
        yield Finding(_difference(subjects, kind), kind, [*subjects, *others])
        others = []


def _difference(rows: Sequence[Contrast], kind: Kind) -> list[Value]:
    first, is_judge = rows[0], isinstance(rows[0], JudgeContrast)
    reference = against(first).removeprefix(" against ")
    parts: list[Value] = [f"Against {reference}, {first.judge if is_judge else first.protocol} "]
    in_turn = sorted(rows, key=lambda row: list(_NOUNS).index(row.metric))
    for group in _grouped(in_turn, lambda row: (row.metric, kind != "unclear" and _is_up(row))):
        if kind == "unclear":
            verb = "shows no clear difference in"
        elif is_judge:
            verb = f"{'has' if kind == 'finding' else 'may have'} "
            verb += "higher" if _is_up(group[0]) else "lower"
        else:
            verb = "raise" if _is_up(group[0]) else "lower"
            verb = f"{verb}s" if kind == "finding" else f"may {verb}"
        parts += [
            " It " * (len(parts) > 1),
            f"{verb} {_NOUNS[group[0].metric]} {'under' if is_judge else 'for'} ",
            *_named(group, lambda row: row.protocol if is_judge else row.judge),
            ".",
            # Were this left to the details, the sentence would blame the verdicts that were given.
            _from_invalid(group[0]) if len(group) == 1 and kind != "unclear" else "",
        ]
    return parts


def _from_invalid(row: Contrast) -> str:
    """How much of a gap comes from missing verdicts."""
    if row.value is None or row.among_valid is None:
        return ""
    return (
        f" Missing verdicts account for {percent(row.value - row.among_valid, True)} points: where "
        f"neither lacks one, the gap is {percent(row.among_valid, True)}."
    )


def _detail(row: ResultRow) -> Paragraph:
    """A contrast's two levels are those on the comparisons that both share."""
    subject = f"{METRICS[row.metric].title} under {row.protocol}{against(row)}"
    parts: list[Value] = [f"{subject}: ", *_size(row)]
    if isinstance(row, Contrast):
        parts.append(f", {percent(row.level)}% against {percent(row.reference_level)}%")
    is_open = row.p_adjusted is not None and _kind(row) != "finding"
    parts.append(f" ({_kind(row)})." if is_open else ".")
    if isinstance(row, Contrast):
        parts.append(_from_invalid(row))
    return Paragraph(parts, "muted" if is_open else "plain")


def _leaders(results: Results, levels: Sequence[Estimate]) -> Iterator[Finding]:
    """Of two judges, their contrast already says which is the better."""
    by_name = {(row.judge, row.protocol, row.metric): row for row in levels}
    led: dict[tuple[str, str, int], dict[str, Estimate]] = defaultdict(dict)
    for leader in results.leaders:
        if leader.judges > 2 or leader.metric != "agreement":
            row = by_name[leader.judge, leader.protocol, leader.metric]
            led[leader.metric, leader.judge, leader.judges][row.protocol] = row
    for (metric, judge, judges), by_protocol in led.items():
        rows = list(by_protocol.values())
        subject = f"Of {counted(judges, 'judge')}, {judge} has {_SUPERLATIVES[metric]} under "
        yield Finding([subject, *_named(rows, lambda row: row.protocol), "."], "finding", [*rows])


def _biases(levels: Sequence[Estimate]) -> Iterator[Finding]:
    """Each judge is named once for a bias, under the protocol that shows it most."""
    for (metric, is_up), words in _BIASES.items():
        leads = (row for row in levels if row.metric == metric and _is_up(row) == is_up)
        shown = [row for row in leads if _kind(row) != "unclear"]
        shown.sort(key=lambda row: (_kind(row) != "finding", _magnitude(row)))
        by_judge = _grouped(shown, lambda row: row.judge)
        for kind, verb in (("finding", "is"), ("suggestive", "may be")):
            if judges := [group for group in by_judge if _kind(group[0]) == kind]:
                named = _named([group[0] for group in judges], _cell)
                rows: list[ResultRow] = [row for group in judges for row in group]
                yield Finding([f"{words.format(verb)} ", *named, "."], _kind(rows[0]), rows)


def _levels(levels: Sequence[Estimate]) -> Iterator[Finding]:
    """Under each judge's first protocol: the others may rest on other comparisons."""
    for metric, words in (
        ("agreement", "Agreement with the gold label is "),
        ("inconsistency", "Order inconsistency is "),
    ):
        by_judge = _grouped((row for row in levels if row.metric == metric), judge_name)
        if rows := [group[0] for group in by_judge]:
            parts: list[Value] = [words]
            for row in rows[:_MOST_NAMED]:
                parts += [*_size(row), f" for {_cell(row)}", "; "]
            parts[-1] = ". The tables have the other judges." if rows[_MOST_NAMED:] else "."
            yield Finding(parts, "level", [*rows])
