"""The explorer's index: every case with its verdicts and filters, the telling ones first."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from itertools import chain, count
from operator import attrgetter
from typing import Any, NamedTuple

from msgspec import Struct

from judgetape.core.judgment import Judgment
from judgetape.core.verdict import ORDERS, Choice
from judgetape.protocols.variants.variant import Variant
from judgetape.report.content import Content
from judgetape.report.page.filters import Standing, disputes_among, filters_of, standing_of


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
    rows = content.results.rows
    judged: dict[tuple[str, str, str], dict[str, list[Judgment]]] = {}
    for row in rows:
        own = judged.setdefault((row.dataset, row.comparison_id, row.judge), {})
        own.setdefault(row.protocol, []).append(row)
    judges = _judges(rows, protocols)
    for panel, members in content.results.options.panels.items():
        judges[panel]["members"] = members
    variants = _variants(content)
    filters = dict(filters_of(content.results, content.study, protocols))

    is_disputed = disputes_among(rows)
    cases, ranks = [], []

    @cache
    def shown_by(*case: tuple[str, Standing]) -> tuple[list[int], tuple[int, int]]:
        """The places of the filters that hold a case, and its rank."""
        by_protocol = dict(case)
        strengths = [shows(by_protocol) for shows in filters.values()]
        found = [place for place, strength in enumerate(strengths) if strength]
        return found, (found[0], -strengths[found[0]]) if found else (len(filters), 0)

    for (dataset, comparison, judge), own in judged.items():
        orders = len(judges[judge]["orders"])
        found, rank = shown_by(
            *(
                (name, standing_of(own.get(name, ()), orders, is_disputed))
                for name in judges[judge]["protocols"]
            )
        )
        judgments = list(map(_judgment, chain.from_iterable(own.values())))
        gold = next(iter(own.values()))[0].gold
        cases.append(IndexedCase(judge, dataset, comparison, gold, found, judgments))
        ranks.append(rank)

    # A filter that holds no case is not offered.
    used = sorted({place for case in cases for place in case.filters})
    places, titles = dict(zip(used, count())), list(filters)
    for each in cases:
        each.filters = [places[place] for place in each.filters]
    offered = [titles[place] for place in used]
    return CaseIndex(judges, list(protocols), variants, offered, _ranked(cases, ranks))


def _ranked(cases: list[IndexedCase], ranks: list[tuple[int, int]]) -> list[IndexedCase]:
    """Among equals, judges and data sets take turns, so that none is crowded out."""
    turns: dict[object, count[int]] = defaultdict(count)
    keys = [
        (rank, next(turns[rank, case.dataset, case.judge]), place)
        for place, (case, rank) in enumerate(zip(cases, ranks, strict=True))
    ]
    return [cases[place] for *_, place in sorted(keys)]


def _judges(rows: Sequence[Judgment], protocols: Sequence[str]) -> dict[str, dict[str, Any]]:
    ran = {(row.judge, row.protocol) for row in rows}
    orders = {(row.judge, row.order) for row in rows}
    simulated = {row.judge for row in rows if row.simulated}
    return {
        judge: {
            "protocols": [name for name in protocols if (judge, name) in ran],
            "orders": [order for order in ORDERS if (judge, order) in orders],
            "simulated": judge in simulated,
        }
        for judge in sorted({judge for judge, _ in ran})
    }


def _variants(content: Content) -> dict[str, dict[str, Any]]:
    return {
        each.name: {"base": each.base.name, "about": each.description, "swap": each.swap}
        for each in (content.study.protocols if content.study else ())
        if isinstance(each, Variant)
    }


_judgment = attrgetter(
    "protocol", "order", "repeat", "shown_verdict", "canonical_verdict", "outcome", "verdict_label"
)
