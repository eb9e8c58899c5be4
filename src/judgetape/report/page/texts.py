"""The texts behind the cases: sources, records and replies, packed as the replay passes them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

import msgspec

from judgetape.core.comparison import Comparison
from judgetape.protocols.variants.variant import Variant
from judgetape.report.calls import remarks_on, reply_text
from judgetape.report.page.cases import ComparisonName
from judgetape.report.page.packing import pack_of, packed_line
from judgetape.study.tape import Played
from judgetape.study.walk import Trace

_PACK_CHARACTERS = 250_000
"""Small enough that a case opens at once, without waiting for the others' texts."""


class Texts:
    """Give `add` to a replay. Only one comparison's texts are held unpacked at a time."""

    def __init__(self) -> None:
        self._lines: dict[ComparisonName, bytes] = defaultdict(bytes)
        self._comparison: Comparison | None = None
        self._judgments: list[tuple[Any, ...]] = []

    def add(self, trace: Trace) -> None:
        task, key = trace.task, trace.task.key
        if task.comparison is not self._comparison:
            self._pack()
            self._comparison = task.comparison
        calls = list(_borrowed(trace)) if trace.base else []
        for played in trace.played:
            calls.append(_call(played, trace))
        self._judgments.append((key.judge, key.protocol, key.order, key.repeat, calls))

    def _pack(self) -> None:
        if comparison := self._comparison:
            name = ComparisonName(comparison.dataset, comparison.id)
            self._lines[name] += packed_line([*name, _sources(comparison), self._judgments])
        self._comparison, self._judgments = None, []

    def packs(
        self, names: Iterable[ComparisonName], room: float
    ) -> list[tuple[list[ComparisonName], str]]:
        """Each pack, after the comparisons in it: as many as fit into `room` characters."""
        self._pack()
        groups: dict[int, list[ComparisonName]] = defaultdict(list)
        taken = 0.0
        for name in names:
            if 0 < (size := len(self._lines[name]) * 4 / 3) <= room - taken:
                groups[int(taken / _PACK_CHARACTERS)].append(name)
                taken += size
        return [(held, pack_of(map(self._lines.__getitem__, held))) for held in groups.values()]


def _sources(comparison: Comparison) -> dict[str, Any]:
    return {
        "context": comparison.context,
        "A": comparison.answer_a,
        "B": comparison.answer_b,
        "inputs": comparison.inputs,
        "rationale": comparison.rationale,
        "metadata": comparison.groups,
    }


def _borrowed(trace: Trace) -> Iterator[tuple[Any, ...]]:
    """The records of a variant's base, each with what was left of it if the variant took any."""
    variant = trace.task.protocol
    assert isinstance(variant, Variant)
    shown = trace.records_shown()
    places = {stage.name: place for place, stage in variant.record_stages.items()}
    for played in trace.borrowed:
        name, _, outcome, value = _call(played, trace)
        place, written = places.get(name, name), played.reading.text
        about = f"from {variant.base.name}" + f" · shown in the place of {place}" * (place != name)
        is_edited = outcome == "ok" and variant.edits and shown.get(place, written) != written
        yield name, about, outcome, value, *([_structured(shown[place])] if is_edited else [])


def _call(played: Played, trace: Trace) -> tuple[Any, ...]:
    stage, attempt, reading = played.call.stage, played.call.attempt, played.reading
    about = [] if played.is_label else [f"saw {', '.join(stage.sees)}"]
    about += remarks_on(played, trace.task)
    if attempt > 1:
        about.append(f"attempt {attempt}")
    value: object = reply_text(played)
    if reading.outcome == "ok":
        # A record is shown as it was passed on, and any other reply as it came.
        is_record = not (stage.decides or stage.score)
        value = _structured(reading.text if is_record else reply_text(played) or reading.text)
    return stage.name, " · ".join(about), reading.outcome, value


def _structured(text: str) -> object:
    """A JSON object as itself, which the page sets out as fields. Other text stays a string."""
    if text.startswith("{"):
        try:
            return msgspec.Raw(msgspec.json.format(text, indent=-1))
        except (msgspec.DecodeError, RecursionError):
            pass
    return text
