"""Which model is better: the answer in sentences, and the tables of win rates."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from msgspec import structs

from judgetape.analysis.result_rows import POOLED, WinRate, WinRateContrast
from judgetape.analysis.results import Results
from judgetape.analysis.win_rates import labels_to_settle
from judgetape.core.text import counted, one_line
from judgetape.report.blocks import Block, Facts, Paragraph, Section, Verbatim
from judgetape.report.tables.marks import marks_of
from judgetape.report.tables.numbers import Number, Value, whole
from judgetape.report.tables.rates import MANY_LOOKS, slice_name
from judgetape.report.tables.rows import against
from judgetape.report.tables.table import Column, Line, Table, judge_name

_MOST_ANSWERS, _MOST_PAIRS = 3, 20
_METHODS = {"judge": "by the judge", "labels": "by the labels", "corrected": "corrected"}
_CAPTION = (
    "The share of comparisons that the first model wins, with a tie as half. A corrected rate "
    "takes the judge's bias out, by labels on a random sample."
)
_UNCORRECTED = "The interval of a judge's own rate does not allow for the judge's bias."

_ByMethod = dict[str, WinRate]


def has_two_models(results: Results) -> bool:
    return len({row.model for row in results.win_rate_rows}) == 2


def win_rate_blocks(results: Results) -> Iterator[Block]:
    if not (pairs := _pairs_that_matter(results)):
        return
    rows = [row for row in results.win_rate_rows if (row.model, row.against) in pairs]
    pooled = [row for row in rows if row.dataset == POOLED]
    pooled.sort(key=lambda row: pairs[row.model, row.against])
    yield _answers(results, pooled)

    caption = _CAPTION
    if len(pairs) > _MOST_PAIRS:
        caption += f" These are the {_MOST_PAIRS} pairs that met most often, of {len(pairs):,}."

    def table(name: str, title: str, among: Sequence[Any], place: Any, **looks: Any) -> Table:
        shown = [row for row in among if pairs[row.model, row.against] < _MOST_PAIRS]
        return _table(results, name, title, caption, among, shown, place, **looks)

    has_labels = any(row.labelled for row in pooled)
    place = _by_method if has_labels else _by_pair
    yield table("win-rates", "Win rates", pooled, place, short="Win rates")
    detail = {"under": "win-rates", "cautions": [_UNCORRECTED, MANY_LOOKS]}
    if len({row.dataset for row in rows} - {POOLED}) > 1:
        parts = [row for row in rows if row.dataset != POOLED]
        title = "Win rates, by data set (exploratory)"
        by_dataset = _by_part(lambda row: row.dataset)
        yield table("win-rates-by-dataset", title, parts, by_dataset, short="By data set", **detail)
    slices = [row for row in results.win_rate_slice_rows if (row.model, row.against) in pairs]
    for number, key in enumerate(dict.fromkeys(row.by for row in slices), 1):
        yield table(
            f"win-rates-by-{slice_name(key, number)}",
            f"Win rates, by {one_line(key)} (exploratory)",
            [row for row in slices if row.by == key],
            _by_part(lambda row: row.group),
            short=f"By {one_line(key)}",
            reach="screen" if len(pairs) == 1 else "all",
            **detail,
        )
    yield from _contrasts(results, pairs)


def _pairs_that_matter(results: Results) -> dict[tuple[str, str], int]:
    """Each pair, one way round, with its place in the order of how often it met."""
    met: dict[tuple[str, str], int] = {}
    for row in results.win_rate_rows:
        if (row.against, row.model) not in met:
            pair = row.model, row.against
            met[pair] = max(met.get(pair, 0), row.n + row.left_out)
    return {pair: place for place, pair in enumerate(sorted(met, key=lambda pair: -met[pair]))}


def _answers(results: Results, pooled: Iterable[WinRate]) -> Section:
    """The first few judges, protocols and pairs, from the reference judge on."""
    found: dict[tuple[str, ...], _ByMethod] = defaultdict(dict)
    for row in sorted(pooled, key=lambda row: row.judge != results.options.reference_judge):
        found[row.judge, row.protocol, row.model, row.against][row.method] = row
    labellers = "the labels" if any(row.gold_origin for row in results.rows) else "people"
    wanted_labels = []
    by_verdict: dict[str, dict[str, list[Paragraph]]] = defaultdict(dict)
    for rates in list(found.values())[:_MOST_ANSWERS]:
        judged, labels = rates["judge"], rates.get("labels")
        # Once every comparison has a label, there is nothing left for the judge to add.
        best = labels if labels and not labels.left_out else rates.get("corrected", judged)
        said = [*_evidence(best, judged), *_bias(judged, labellers)]
        subject = f"{judge_name(judged)} under {judged.protocol}"
        by_verdict[_verdict(best)][subject] = [Paragraph(said)]
        if best.method == "corrected" and not _ranked(best) and (more := labels_to_settle(best)):
            wanted_labels.append((best.labelled + more, best.labelled))
    blocks: list[Block] = [Section(title, [Facts(about)]) for title, about in by_verdict.items()]
    if (others := len(found) - _MOST_ANSWERS) > 0:
        ranking = "" if has_two_models(results) else " They are rates of pairs, and no ranking."
        blocks.append(Paragraph(f"The full results have {others:,} more.{ranking}", "muted"))
    # Without `random_labels`, the labels are the start of the sample that `label` draws.
    # A pilot holds only some of them.
    is_drawn = not (results.options.random_labels or results.options.pilot)
    if wanted_labels and has_two_models(results) and is_drawn:
        command = "judgetape label STUDY -n {} --skip {} -o more.csv".format(*min(wanted_labels))
        blocks.append(Verbatim(f"{command}  # draws the further labels"))
    return Section("Which model is better?", blocks, "answer", "Which model?", reach="screen")


def _ranked(row: WinRate) -> tuple[str, str] | None:
    """The better model and the worse, if the interval tells."""
    if row.low is None or row.high is None or row.low <= 0.5 <= row.high:
        return None
    return (row.model, row.against) if row.low > 0.5 else (row.against, row.model)


def _verdict(best: WinRate) -> str:
    if ranked := _ranked(best):
        wording = (
            "The judge prefers {} to {}." if best.method == "judge" else "{} is better than {}."
        )
        return wording.format(*ranked)
    if best.method == "judge":
        return f"The judge has no clear preference between {best.model} and {best.against}."
    return f"Neither {best.model} nor {best.against} is clearly better."


def _evidence(best: WinRate, judged: WinRate) -> Iterator[Value]:
    """The rate that can best be trusted, and then the judge's own."""
    if best.value is None:
        yield "No comparison has valid verdicts."
        return
    labels = counted(best.labelled, "label")
    basis = {
        "judge": f" of {counted(best.n, 'comparison')}.",
        "labels": f" by {labels}.",
        "corrected": f", corrected by {labels}.",
    }
    yield from (f"{best.model} wins ", _percent(best), basis[best.method])
    if best.method == "corrected" and not _ranked(best):
        if more := labels_to_settle(best):
            yield f" At that rate, about {counted(more, 'more label')} would show which is better."
        else:
            yield " At that rate, labelling the rest would not show which is better."
    if judged.value is not None:
        if best is not judged:
            yield from (" The judge alone gives ", _percent(judged), ".")
        yield " That interval does not allow for the judge's bias"
        lost = counted(judged.left_out, "comparison")
        yield f", and leaves out {lost} with a missing verdict." if judged.left_out else "."


def _bias(row: WinRate, labellers: str) -> Iterator[Value]:
    if row.bias is None or row.bias_low is None or row.bias_high is None:
        return
    if row.bias_low > 0:
        favourite, ends = row.model, (row.bias, row.bias_low, row.bias_high)
    elif row.bias_high < 0:
        favourite, ends = row.against, (-row.bias, -row.bias_high, -row.bias_low)
    else:
        return
    yield f" The judge favours {favourite} more than {labellers} do, by "
    yield from (Number(*ends, signed=True), " points.")


def _number(row: WinRate | WinRateContrast) -> Number:
    return Number(row.value, row.low, row.high, isinstance(row, WinRateContrast), n=row.n)


def _percent(row: WinRate) -> Number:
    return replace(_number(row), unit="%")


def _by_pair(row: WinRate) -> tuple[str, str]:
    return f"{judge_name(row)}: {row.protocol}", f"{row.model} against {row.against}"


def _by_method(row: WinRate) -> tuple[str, str]:
    return ", ".join(_by_pair(row)), _METHODS[row.method]


def _by_part(part: Callable[[Any], str]) -> Callable[[WinRate], tuple[str, str]]:
    return lambda row: (", ".join(_by_pair(row)), f"{part(row)}, {_METHODS[row.method]}")


def _table(
    results: Results,
    name: str,
    title: str,
    caption: str,
    rows: Sequence[WinRate],
    shown: Sequence[WinRate],
    place: Callable[[WinRate], tuple[str, str]],
    cautions: Sequence[str] = (_UNCORRECTED,),
    **looks: Any,
) -> Table:
    lines, simulated = [], {(row.judge, row.protocol) for row in rows if row.simulated}
    for row in shown:
        # The labels' own rate is never simulated, but it stands with its judge's other rates.
        placed = structs.replace(row, simulated=(row.judge, row.protocol) in simulated)
        group, label = map(one_line, place(placed))
        entries = [whole(row.n), whole(row.labelled), _number(row)]
        lines.append(Line(group, label, entries, row.protocol))
    columns = [Column("n"), Column("Labelled"), Column("Win rate (%)", "win_rate", 50)]
    marks = [*marks_of(results, any(row.simulated for row in rows), invalid=False), *cautions]
    records = list(map(structs.asdict, rows))
    return Table(name, title, caption, columns, lines, records, marks, is_chart=True, **looks)


def _contrasts(results: Results, pairs: dict[tuple[str, str], int]) -> Iterator[Table]:
    rows = [
        row
        for row in results.win_rate_contrast_rows
        if row.dataset == POOLED and (row.model, row.against) in pairs
    ]
    lines = [
        Line(
            one_line(f"{judge_name(row)}: {row.protocol},{against(row)}"),
            one_line(f"{row.model} against {row.against}"),
            [whole(row.n), _number(row)],
            row.protocol,
        )
        for row in rows
        if pairs[row.model, row.against] < _MOST_PAIRS
    ]
    has_labels = any(row.labelled for row in results.win_rate_rows)
    if lines:
        yield Table(
            "win-rate-contrasts",
            "How far the win rate depends on the judge or protocol",
            "Each judge's or protocol's own win rate minus its reference's, on the comparisons "
            "that have valid verdicts from both.",
            [Column("n"), Column("Difference (points)", "win_rate", 0)],
            lines,
            list(map(structs.asdict, rows)),
            marks_of(results, any(row.simulated for row in rows), invalid=False),
            is_chart=True,
            under="win-rates",
            short="Paired contrasts",
            reach="glance"
            if len(pairs) == 1 and results.same_verdict_rows and not has_labels
            else "all",
        )
