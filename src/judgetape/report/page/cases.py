"""The explorer's index: every case with its verdicts and filters, the telling ones first."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from itertools import compress, count
from math import inf
from operator import attrgetter, itemgetter
from typing import Any, NamedTuple

import numpy as np
from msgspec import Struct

from judgetape.analysis.contrasts import protocols_by_judge
from judgetape.analysis.results import Results
from judgetape.core.verdict import ORDERS, Choice
from judgetape.protocols.variants.variant import Variant
from judgetape.report.content import Content
from judgetape.report.page.filters import Cells, Filter, filters_of, orders_run


class ComparisonName(NamedTuple):
    dataset: str
    id: str


class IndexedCase(Struct, array_like=True, gc=False):
    """The script reads these fields by their places."""

    judge: str
    dataset: str
    id: str
    gold: Choice | None
    filters: list[int]
    judgments: list[tuple[Any, ...]]
    groups: list[str]
    """Such as "topic: law", for each key of the metadata that the results are sliced by."""


class CaseIndex(Struct):
    judges: dict[str, dict[str, Any]]
    protocols: list[str]
    variants: dict[str, dict[str, Any]]
    filters: list[str]
    cases: list[IndexedCase]

    def comparisons(self) -> list[ComparisonName]:
        """The telling ones first."""
        return list(dict.fromkeys(ComparisonName(case.dataset, case.id) for case in self.cases))


def index_of(content: Content, protocols: Sequence[str]) -> CaseIndex:
    results, table = content.results, content.results.verdicts
    filters = dict(filters_of(content, protocols))
    simulated = {row.judge for row in results.validity_rows if row.simulated}
    judges: dict[str, dict[str, Any]] = {}
    ranked: list[tuple[int, int, IndexedCase]] = []
    for judge, followed in sorted(protocols_by_judge(table.cells).items()):
        cells = {name: table.aligned(judge, name) for name in protocols if name in followed}
        judges[judge] = {
            "protocols": list(cells),
            "orders": list(compress(ORDERS, orders_run(cells))),
            "simulated": judge in simulated,
            "members": results.options.panels.get(judge),
        }
        ranked += _cases(results, cells, filters.values())
    # A filter that holds no case is not offered.
    used = sorted({place for *_, case in ranked for place in case.filters})
    places, titles = dict(zip(used, count())), list(filters)
    for *_, case in ranked:
        case.filters = [places[place] for place in case.filters]
    offered = [titles[place] for place in used]
    return CaseIndex(judges, list(protocols), _variants(content), offered, _in_turns(ranked))


def _cases(
    results: Results, cells: Cells, filters: Collection[Filter]
) -> Iterator[tuple[int, int, IndexedCase]]:
    """One judge's cases, each after the number of its first row and its first filter's strength."""
    size = len(results.verdicts.comparisons)
    strengths = np.array([np.broadcast_to(strength(cells), size) for strength in filters], int).T
    rows = np.hstack([cell.rows.reshape(size, -1) for cell in cells.values()])
    keys = dict.fromkeys(row.by for row in results.slice_rows)
    is_case = (rows >= 0).any(axis=1)
    for numbers, by_filter in zip(rows[is_case].tolist(), strengths[is_case].tolist(), strict=True):
        judged = [results.rows[number] for number in numbers if number >= 0]
        first, found = judged[0], list(compress(count(), by_filter))
        name = first.judge, first.dataset, first.comparison_id
        groups = [f"{key}: {first.metadata[key]}" for key in keys if key in first.metadata]
        case = IndexedCase(*name, first.gold, found, list(map(_judgment, judged)), groups)
        yield (
            min(number for number in numbers if number >= 0),
            by_filter[found[0]] if found else 0,
            case,
        )


def _in_turns(ranked: list[tuple[int, int, IndexedCase]]) -> list[IndexedCase]:
    """By filter and strength. Among equals, judges and data sets take turns."""
    turns: dict[object, count[int]] = defaultdict(count)
    keyed = []
    for row, strength, case in sorted(ranked, key=itemgetter(0)):
        rank = case.filters[0] if case.filters else inf, -strength
        keyed.append(((rank, next(turns[rank, case.dataset, case.judge]), row), case))
    return [case for _, case in sorted(keyed, key=itemgetter(0))]


def _variants(content: Content) -> dict[str, dict[str, Any]]:
    return {
        variant.name: {
            "base": variant.base.name,
            "about": "" if content.is_public else variant.description,
            "swap": variant.swap,
            "edits": bool(variant.edits),
        }
        for variant in (content.study.protocols if content.study else ())
        if isinstance(variant, Variant)
    }


_judgment = attrgetter(
    "protocol", "order", "repeat", "shown_verdict", "canonical_verdict", "outcome", "verdict_label"
)
