"""Which model is better: the answer in sentences, and the tables of win rates."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from msgspec.structs import asdict

from judgetape.analysis.results import POOLED, Results, WinRate, WinRateContrast
from judgetape.analysis.win_rates import labels_to_settle
from judgetape.core.text import counted, one_line
from judgetape.report.blocks import Block, Facts, Paragraph, Section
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

    yield table("win-rates", "Win rates", pooled, _by_pair, short="Win rates")
    detail = {"under": "win-rates", "cautions": [_UNCORRECTED, MANY_LOOKS]}
    if len({row.dataset for row in rows} - {POOLED}) > 1:
        parts = [row for row in rows if row.dataset != POOLED]
        title = "Win rates, by data set (exploratory)"
        place = _by_part(lambda row: row.dataset)
        yield table("win-rates-by-dataset", title, parts, place, short="By data set", **detail)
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
    """With many models, the reference judge's pairs come first."""
    found: dict[tuple[str, ...], _ByMethod] = defaultdict(dict)
    for row in pooled:
        found[row.judge, row.protocol, row.model, row.against][row.method] = row
    answers = sorted(found.values(), key=lambda rates: _rank(rates["judge"], results))
    blocks: list[Block] = [_answer(rates) for rates in answers[:_MOST_ANSWERS]]
    if others := len(answers[_MOST_ANSWERS:]):
        ranking = "" if has_two_models(results) else " These rates are of pairs, and no ranking."
        blocks.append(Paragraph(f"The table of win rates has {others:,} more.{ranking}", "muted"))
    return Section("Which model is better?", blocks, "answer", "Which model?", reach="screen")


def _rank(row: WinRate, results: Results) -> bool:
    return row.judge != results.options.reference_judge


def _answer(rates: _ByMethod) -> Section:
    """From the rate that can best be trusted, and then from the others."""
    judged, labels = rates["judge"], rates.get("labels")
    is_all_labelled = labels and not labels.left_out
    best = labels if labels and is_all_labelled else rates.get("corrected", judged)
    model, rival = best.model, best.against
    if best.low is None or best.high is None:
        return Section(f"No valid verdict compares {model} with {rival}.", [])
    winner = model if best.low > 0.5 else rival if best.high < 0.5 else None
    loser = rival if winner == model else model
    if best is judged:
        verdict = f"The judge prefers {winner} to {loser}"
        verdict = verdict if winner else f"The judge clearly prefers neither {model} nor {rival}"
    else:
        verdict = f"{winner} is better than {loser}"
        verdict = verdict if winner else f"Neither {model} nor {rival} is clearly better"
    basis = {
        "judge": f" of {counted(best.n, 'comparison')}",
        "labels": f" by {counted(best.labelled, 'label')}",
        "corrected": f" once {counted(best.labelled, 'label')} correct the judge",
    }
    said: list[list[Value]] = [[f"{model} wins ", _percent(best), f"{basis[best.method]}."]]
    if best.method == "corrected" and not winner:
        said[0].append(f" {_settling(best)}")
    if best is not judged and judged.value is not None:
        said.append(["The judge alone gives ", _percent(judged), "."])
    if judged.value is not None:
        said[-1].append(" That interval does not allow for the judge's bias.")
    if judged.left_out:
        said[-1].append(f" It leaves out {counted(judged.left_out, 'comparison')} with no verdict.")
    if bias := _bias(judged):
        said.append(bias)
    subject = f"{judge_name(judged)} under {judged.protocol}"
    return Section(f"{verdict}.", [Facts({subject: list(map(Paragraph, said))})])


def _settling(row: WinRate) -> str:
    if more := labels_to_settle(row):
        return f"If that rate held, about {counted(more, 'more label')} would settle it."
    return "At that rate, labelling every comparison would not settle it: that takes more of them."


def _bias(row: WinRate) -> list[Value]:
    if row.bias is None or row.bias_low is None or row.bias_high is None:
        return []
    if row.bias_low <= 0 <= row.bias_high:
        return []
    favourite, ends = row.model, (row.bias, row.bias_low, row.bias_high)
    if row.bias < 0:
        favourite, ends = row.against, (-row.bias, -row.bias_high, -row.bias_low)
    return [
        f"The judge favours {favourite} more than people do, by ",
        Number(*ends, signed=True),
        f" points on {counted(row.labelled, 'labelled comparison')}.",
    ]


def _number(row: WinRate | WinRateContrast) -> Number:
    return Number(row.value, row.low, row.high, isinstance(row, WinRateContrast), n=row.n)


def _percent(row: WinRate) -> Number:
    return replace(_number(row), unit="%")


def _by_pair(row: WinRate) -> tuple[str, str]:
    pair = f"{row.model} against {row.against}"
    return f"{judge_name(row)}: {row.protocol}", f"{pair}, {_METHODS[row.method]}"


def _by_part(part: Callable[[Any], str]) -> Callable[[WinRate], tuple[str, str]]:
    return lambda row: (
        f"{judge_name(row)}: {row.protocol}, {row.model} against {row.against}",
        f"{part(row)}, {_METHODS[row.method]}",
    )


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
    lines = []
    for row in shown:
        group, label = map(one_line, place(row))
        entries = [whole(row.n), whole(row.labelled), _number(row)]
        lines.append(Line(group, label, entries, row.protocol))
    columns = [Column("n"), Column("Labelled"), Column("Win rate (%)", "win_rate", 50)]
    marks = [*marks_of(results, any(row.simulated for row in rows), invalid=False), *cautions]
    records = list(map(asdict, rows))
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
    if lines:
        yield Table(
            "win-rate-contrasts",
            "How far the win rate depends on the judge or protocol",
            "Each judge's or protocol's own win rate minus its reference's, on the comparisons "
            "that have valid verdicts from both.",
            [Column("n"), Column("Difference (points)", "win_rate", 0)],
            lines,
            list(map(asdict, rows)),
            marks_of(results, any(row.simulated for row in rows), invalid=False),
            is_chart=True,
            under="win-rates",
            short="Paired contrasts",
            reach="glance" if len(pairs) == 1 and results.same_verdict_rows else "all",
        )
