"""The explorer's filters: what each one asks of a case.

A case is one judge's judgments of one comparison.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from operator import attrgetter
from typing import TYPE_CHECKING, NamedTuple

from judgetape.analysis.results import Results
from judgetape.core.judgment import Judgment
from judgetape.core.verdict import Choice

if TYPE_CHECKING:
    from judgetape.study.definition import StudyDefinition


class Standing(NamedTuple):
    """How a case went under one protocol."""

    wrong: int
    changed: int
    """A variant's verdicts that differ from its base's."""
    disputed: int
    """Verdicts that some other judge does not share."""
    invalid: int
    is_whole: bool
    is_right: bool
    flips_with_order: bool
    flips_with_repeat: bool


Case = dict[str, Standing]
"""By protocol. It has every protocol of its judge, even one that skipped the comparison."""

Filter = Callable[[Case], int]
"""How strongly a case shows something. Zero if it does not."""


def disputes_among(rows: Sequence[Judgment]) -> Callable[[Judgment], bool]:
    """A test of whether another judge, asked the same, gave another valid verdict."""
    ran = {(row.judge, row.protocol) for row in rows}
    # Judges that each have one protocol, as other tools' judges do, are compared across them.
    shares_protocols = len(ran) > len({judge for judge, _ in ran})
    fields = ["dataset", "comparison_id", "order", "repeat", *["protocol"] * shares_protocols]
    question = attrgetter(*fields)
    answers = {(question(row), row.canonical_verdict) for row in rows if row.canonical_verdict}
    disputed = {key for key, n in Counter(key for key, _ in answers).items() if n > 1}
    return lambda row: row.canonical_verdict is not None and question(row) in disputed


def standing_of(
    rows: Sequence[Judgment], orders: int, is_disputed: Callable[[Judgment], bool]
) -> Standing:
    """`orders` is how many orders the judge was run in. Each repeat should have them all."""
    gold = rows[0].gold if rows else None
    return _standing(tuple(map(_outline, rows)), gold, orders, sum(map(is_disputed, rows)))


_outline = attrgetter("repeat", "order", "canonical_verdict", "changed")


# Nearly all cases go in one of a few ways.
@lru_cache(maxsize=4096)
def _standing(
    rows: tuple[tuple[int, str, Choice | None, bool | None], ...],
    gold: Choice | None,
    orders: int,
    disputed: int,
) -> Standing:
    verdicts = {(repeat, order): verdict for repeat, order, verdict, _ in rows if verdict}
    right = sum(verdict is gold for verdict in verdicts.values())
    is_whole = bool(rows) and len(rows) == orders * len({repeat for repeat, *_ in rows})
    varies = len(set(verdicts.values())) > 1
    return Standing(
        wrong=0 if gold is None else len(verdicts) - right,
        changed=[changed for *_, changed in rows].count(True),
        disputed=disputed,
        invalid=len(rows) - len(verdicts),
        is_whole=is_whole,
        is_right=is_whole and right == len(rows),
        flips_with_order=varies and _differ_within(verdicts, 0),
        flips_with_repeat=varies and _differ_within(verdicts, 1),
    )


def _differ_within(verdicts: dict[tuple[int, str], Choice], shared: int) -> bool:
    """Whether two verdicts differ although that part of their keys is the same."""
    distinct = {(key[shared], verdict) for key, verdict in verdicts.items()}
    return len(distinct) > len({key[shared] for key in verdicts})


_NOT_RUN = standing_of((), 2, bool)


def _lost(losers: Sequence[str], winner: str) -> Filter:
    return lambda case: (
        case.get(winner, _NOT_RUN).is_right
        and sum(case.get(loser, _NOT_RUN).wrong for loser in losers)
    )


def _flipped(among: Sequence[str]) -> Filter:
    return lambda case: sum(case[name].flips_with_order for name in among if name in case)


def _changed(variant: str) -> Filter:
    return lambda case: case.get(variant, _NOT_RUN).changed


def filters_of(
    results: Results,
    study: "StudyDefinition | None",
    protocols: Sequence[str],
) -> Iterator[tuple[str, Filter]]:
    """Each with its title, the most telling first."""
    if study:
        bases = results.options.bases
        locks = [each.name for each in study.protocols if each.is_locked and each.name not in bases]
    else:
        locks = [name for name in protocols if name.lower() in ("evidence-lock", "pointwise-lock")]
    structured = [name for name in protocols if name.lower() == "structured"]
    if structured and len(locks) > 1:
        yield f"A lock wrong, {structured[0]} right", _lost(locks, structured[0])
    pairs = [(lock, name) for lock in locks for name in structured]
    pairs += [(row.protocol, row.reference) for row in results.contrast_rows]
    for protocol, reference in dict.fromkeys(pairs):
        yield f"{protocol} wrong, {reference} right", _lost([protocol], reference)
    for variant in dict.fromkeys(row.protocol for row in results.rows if row.changed):
        yield f"Changed by {variant}", _changed(variant)
    yield "The judges disagree", lambda case: sum(it.disputed for it in case.values())
    yield "Flipped with the order", _flipped(protocols)
    if len(protocols) > 1:
        for protocol in protocols:
            yield f"Flipped under {protocol}", _flipped([protocol])
    yield "Changed between repeats", lambda case: sum(it.flips_with_repeat for it in case.values())
    yield "Wrong under every protocol", lambda case: all(it.wrong for it in case.values())
    yield "Has an invalid judgment", lambda case: sum(it.invalid for it in case.values())
    yield "Lacks a judgment", lambda case: sum(not it.is_whole for it in case.values())
