"""The explorer's data: a bounded selection of cases, the telling ones first.

A case is one judge's judgments of one comparison.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, zip_longest
from typing import TYPE_CHECKING, Any, NamedTuple

import msgspec

from judgetape.analysis.results import Results
from judgetape.core.judgment import Judgment, JudgmentKey
from judgetape.core.text import one_line
from judgetape.protocols.quoting import context_text

if TYPE_CHECKING:
    from judgetape.core.comparison import Comparison
    from judgetape.study.definition import StudyDefinition
    from judgetape.study.trace import Played

MOST_JUDGMENTS_WITH_CALLS = 2_400
MOST_JUDGMENTS = 16_000
MOST_BYTES = 6_000_000
MOST_CHARACTERS = 20_000
"""Of one source or reply."""

Json = dict[str, Any]


class _Name(NamedTuple):
    dataset: str
    id: str
    judge: str


class _Standing(NamedTuple):
    """How a case went under one protocol."""

    wrong: int = 0
    all_right: bool = False
    flipped: bool = False
    invalid: int = 0


_Case = dict[str, _Standing]
_Filter = Callable[[_Case], int]
"""How strongly a case shows something. Zero if it does not."""

_UNJUDGED = _Standing()


def explorer_data(
    results: Results, study: "StudyDefinition | None", protocols: Sequence[str]
) -> Json:
    judged: dict[_Name, dict[str, list[Judgment]]] = defaultdict(lambda: defaultdict(list))
    for row in results.rows:
        judged[_Name(row.dataset, row.comparison_id, row.judge)][row.protocol].append(row)
    cases = {
        name: {protocol: _standing(rows) for protocol, rows in judged[name].items()}
        for name in sorted(judged)
    }
    matches = {
        title: found
        for title, strength in _filters(results, study, protocols)
        if (found := {name: shown for name, case in cases.items() if (shown := strength(case))})
    }
    room = MOST_JUDGMENTS_WITH_CALLS if study else MOST_JUDGMENTS
    chosen = []
    for name in dict.fromkeys(chain(_in_turn(map(_strongest_first, matches.values())), cases)):
        if room <= 0:
            break
        chosen.append(name)
        room -= sum(map(len, judged[name].values()))

    calls, sources = _recorded(study, chosen) if study else ({}, {})
    embedded: list[Json] = []
    room = MOST_BYTES
    for name in chosen:
        rows = [row for protocol in protocols for row in judged[name].get(protocol, ())]
        case = {
            "dataset": one_line(name.dataset),
            "id": one_line(name.id),
            "judge": one_line(name.judge),
            "simulated": any(row.simulated for row in rows),
            "gold": rows[0].gold,
            "filters": [index for index, found in enumerate(matches.values()) if name in found],
            "sources": sources.get(name[:2]),
            "judgments": [_judgment(row, calls) for row in sorted(rows, key=_sequence)],
        }
        if (size := len(script_json(case).encode())) <= room:
            embedded.append(case)
            room -= size
    embedded.sort(key=lambda case: min(case["filters"], default=len(matches)))
    return {
        "total": len(cases),
        "protocols": list(map(one_line, protocols)),
        "filters": [
            {"title": one_line(title), "total": len(found)} for title, found in matches.items()
        ],
        "cases": embedded,
    }


def script_json(value: object) -> str:
    """JSON that no text within it can close a script element with."""
    return msgspec.json.encode(value).decode().replace("<", "\\u003c")


def _sequence(row: Judgment) -> tuple[int, str]:
    return row.repeat, row.order


def _standing(rows: Sequence[Judgment]) -> _Standing:
    valid = [row for row in rows if row.canonical_verdict is not None]
    wrong = sum(row.canonical_verdict is not row.gold for row in valid)
    verdicts = {(row.repeat, row.canonical_verdict) for row in valid}
    flipped = len(verdicts) > len({row.repeat for row in valid})
    invalid = len(rows) - len(valid)
    return _Standing(wrong, not wrong and not invalid, flipped, invalid)


def _filters(
    results: Results, study: "StudyDefinition | None", protocols: Sequence[str]
) -> Iterator[tuple[str, _Filter]]:
    def lost(losers: Sequence[str], winner: str) -> _Filter:
        return lambda case: (
            case.get(winner, _UNJUDGED).all_right
            and sum(case.get(loser, _UNJUDGED).wrong for loser in losers)
        )

    def flipped(among: Sequence[str]) -> _Filter:
        return lambda case: sum(case.get(protocol, _UNJUDGED).flipped for protocol in among)

    if study:
        locks = [protocol.name for protocol in study.protocols if protocol.is_locked]
    else:
        locks = [name for name in protocols if name.lower() in ("evidence-lock", "pointwise-lock")]
    structured = [name for name in protocols if name.lower() == "structured"]
    if structured and len(locks) > 1:
        yield f"A lock wrong, {structured[0]} right", lost(locks, structured[0])
    pairs = [(lock, name) for lock in locks for name in structured]
    pairs += [(row.protocol, row.reference) for row in results.contrast_rows]
    for protocol, reference in dict.fromkeys(pairs):
        yield f"{protocol} wrong, {reference} right", lost([protocol], reference)
    yield "Flipped with the order", flipped(protocols)
    if len(protocols) > 1:
        for protocol in protocols:
            yield f"Flipped under {protocol}", flipped([protocol])
    yield "Wrong under every protocol", lambda case: all(each.wrong for each in case.values())
    yield "Has an invalid judgment", lambda case: sum(each.invalid for each in case.values())


def _in_turn(queues: Iterable[Iterable[_Name]]) -> Iterator[_Name]:
    return filter(None, chain.from_iterable(zip_longest(*queues)))


def _strongest_first(found: dict[_Name, int]) -> Iterator[_Name]:
    """Judges and data sets take turns, so that none is crowded out."""
    queues: dict[tuple[str, str], list[_Name]] = defaultdict(list)
    for name, _ in Counter(found).most_common():
        queues[name.dataset, name.judge].append(name)
    return _in_turn(queues.values())


def _clipped(text: str) -> str:
    if (over := len(text) - MOST_CHARACTERS) <= 0:
        return text
    return f"{text[:MOST_CHARACTERS]}\n[{over:,} more characters: `judgetape show` prints them]"


def _recorded(
    study: "StudyDefinition", chosen: Sequence[_Name]
) -> tuple[dict[JudgmentKey, list[Json]], dict[tuple[str, str], Json]]:
    """The calls behind each judgment of the chosen cases, and their comparisons' sources."""
    from judgetape.study.trace import traces_behind

    calls: dict[JudgmentKey, list[Json]] = defaultdict(list)
    comparisons = {}
    for trace in traces_behind(study, {name[:2] for name in chosen}):
        task = trace.task
        calls[task.key] += (_call(played, task.to_label is not None) for played in trace.played)
        comparisons[task.key.dataset, task.key.comparison] = task.comparison
    return calls, {name: _sources(comparison) for name, comparison in comparisons.items()}


def _sources(comparison: "Comparison") -> Json:
    return {
        "context": _clipped(context_text(comparison.context)),
        "A": _clipped(comparison.answer_a),
        "B": _clipped(comparison.answer_b),
        "rationale": _clipped(comparison.rationale),
    }


def _call(played: "Played", labels: bool) -> Json:
    stage, reply, reading = played.call.stage, played.reply, played.reading
    is_record = reading.outcome == "ok" and not stage.decides
    about = [f"saw {', '.join(stage.sees)}"]
    if labels:
        about = ["model-labelled", *(["simulated"] if reply.simulated else [])]
    if played.call.attempt > 1:
        about.append(f"attempt {played.call.attempt}")
    return {
        "stage": stage.name,
        "about": " · ".join(about),
        "outcome": reading.outcome,
        "text": _clipped(reading.text if is_record else reply.text or reply.refusal),
    }


def _judgment(row: Judgment, calls: dict[JudgmentKey, list[Json]]) -> Json:
    key = JudgmentKey(
        row.judge, row.protocol, row.dataset, row.comparison_id, row.order, row.repeat
    )
    return {
        "protocol": one_line(row.protocol),
        "order": row.order,
        "repeat": row.repeat,
        "shown": row.shown_verdict,
        "verdict": row.canonical_verdict,
        "outcome": row.outcome,
        "calls": calls.get(key, ()),
    }
