"""Slices: comparisons grouped by their metadata, their answers' lengths or who wrote them."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from judgetape.analysis.arrays import TIE, A, B, Comparisons, Counts
from judgetape.analysis.summaries import Grouping
from judgetape.core.comparison import WRITERS
from judgetape.core.errors import InputError, choices
from judgetape.tabular.cells import folded
from judgetape.tabular.column_names import bare_name

MOST_GROUPS = 1_000
NO_VALUE = "(none)"


def check_keys(by: Sequence[str] | None, metadata: Iterable[Mapping[str, Any]]) -> None:
    """Refuse a key that neither the comparisons' `metadata` nor a built-in slice has."""
    if by:
        known = {key for groups in metadata for key in groups}
        for key in by:
            if (name := _spelled(key, known)) not in known and "model" in name:
                _need_writers(name, known)


def groupings(comparisons: Comparisons, by: Sequence[str] | None) -> dict[str, Grouping]:
    """For each key of `by` or, without it, for each built-in key that the data has a use for."""
    known = {key for row in comparisons.judgments for key in row.metadata}
    found = {}
    if by is None:
        for key in ABOUT_THE_ANSWER:
            with suppress(InputError):
                if len((grouping := _BUILT_IN[key](comparisons, known)).names) > 1:
                    found[key] = grouping
        return found
    for key in (_spelled(typed, known) for typed in ([by] if isinstance(by, str) else by)):
        found[key] = (
            _by_key(comparisons, key) if key in known else _BUILT_IN[key](comparisons, known)
        )
    return found


def _spelled(typed: str, known: set[str]) -> str:
    names = [*sorted(known), *(key for key in _BUILT_IN if key not in known)]
    alike = (name for name in names if bare_name(name) == bare_name(typed))
    if (found := typed if typed in names else next(alike, None)) is None:
        raise InputError(f"There is no key {typed!r} to slice by. {choices(typed, names)}")
    return found


def _values(comparisons: Comparisons, key: str) -> tuple[Counts, list[str]]:
    values = [row.metadata.get(key) for row in comparisons.judgments]
    if values.count(None) == len(values):
        return np.full(len(comparisons), -1), []
    texts = [None if value is None else str(value).strip() or None for value in values]
    # A value that is typed in several ways is one group, under its commonest spelling.
    usual: dict[str, str] = {}
    by_use = sorted(Counter(filter(None, texts)).items(), key=lambda use: (-use[1], use[0]))
    spelling = {text: usual.setdefault(folded(text), text) for text, _ in by_use}
    found, names = comparisons.fact(
        [text and spelling[text] for text in texts],
        f"values of {key}",
        "A key to slice by describes the comparison, so it is the same in all its rows.",
    )
    return found, names


def _within_limit(key: str, names: Sequence[str]) -> Sequence[str]:
    if len(names) > MOST_GROUPS:
        raise InputError(
            f"{key} has {len(names):,} different values, and the limit for slices is "
            f"{MOST_GROUPS:,}. Slice by a key that has fewer."
        )
    return names


def _by_key(comparisons: Comparisons, key: str) -> Grouping:
    found, names = _values(comparisons, key)
    members = np.where(found < 0, len(names), found)
    return Grouping([*_within_limit(key, names), NO_VALUE], members[None])


def _by_dataset(comparisons: Comparisons, known: set[str]) -> Grouping:
    return Grouping(comparisons.datasets, comparisons.dataset[None])


def _by_length(comparisons: Comparisons, known: set[str]) -> Grouping:
    gold, longer = comparisons.gold, comparisons.longer
    is_strict = np.abs(gold) == 1
    kinds = {
        "preferred is longer": is_strict & (longer == gold),
        "preferred is shorter": is_strict & (longer == -gold),
        "equal length": is_strict & (longer == TIE),
    }
    if not (kinds := {name: flags for name, flags in kinds.items() if flags.any()}):
        raise InputError(
            "Slices by length need comparisons that have a preferred answer, and both answers' "
            "lengths. In a judgment table those are the columns gold, length_a and length_b."
        )
    return Grouping(list(kinds), np.select(list(kinds.values()), range(len(kinds)), -1)[None])


def _need_writers(key: str, known: set[str]) -> None:
    if not known.issuperset(WRITERS):
        raise InputError(
            f"Slices by {key} need to know who wrote each answer. Give the data the columns "
            f"{' and '.join(WRITERS)}."
        )


def writers(comparisons: Comparisons) -> Grouping:
    """A row for the answers A, and one for the answers B."""
    sides = [_values(comparisons, key) for key in WRITERS]
    names = sorted({name for _, spellings in sides for name in spellings})
    rank = {name: index for index, name in enumerate(names)}
    members = [np.array([*map(rank.get, spellings), -1])[at] for at, spellings in sides]
    return Grouping(names, np.array(members))


def _by_model(comparisons: Comparisons, known: set[str]) -> Grouping:
    """A comparison is in the slice of each model that wrote one of its answers."""
    _need_writers("model", known)
    names, members, _ = writers(comparisons)
    _within_limit("model", names)
    is_same = members[0] == members[1]
    members[1, is_same] = -1
    return Grouping(names, members, np.where(is_same, np.nan, [[A], [B]]))


def _by_preferred_model(comparisons: Comparisons, known: set[str]) -> Grouping:
    _need_writers("preferred_model", known)
    names, members, _ = writers(comparisons)
    _within_limit("model", names)
    preferred = np.select([comparisons.gold == A, comparisons.gold == B], list(members), -1)
    return Grouping(names, preferred[None])


ABOUT_THE_ANSWER = ("length", "model", "preferred_model")
"""These slices follow from the label or the writers, so a win rate within one means nothing."""

_BUILT_IN: dict[str, Callable[[Comparisons, set[str]], Grouping]] = {
    "length": _by_length,
    "model": _by_model,
    "preferred_model": _by_preferred_model,
    "dataset": _by_dataset,
}
