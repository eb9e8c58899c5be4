"""The explorer's filters. A case is one judge's judgments of one comparison.

A filter gives each of a judge's cases a strength, by which the list is ranked. Zero leaves it out.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from judgetape.analysis.arrays import INVALID, TIE, UNLABELLED, A, B, Cell, Counts, Flags
from judgetape.report.content import Content

Cells = dict[str, Cell]
"""One judge's verdicts by protocol, each over all the comparisons."""

Filter = Callable[[Cells], NDArray[Any] | int]


def filters_of(content: Content, protocols: Sequence[str]) -> Iterator[tuple[str, Filter]]:
    """Each with its title, the most telling first."""
    results, study = content.results, content.study
    if study:
        bases = results.options.bases
        locks = [
            protocol.name
            for protocol in study.protocols
            if protocol.is_locked and protocol.name not in bases
        ]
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
        yield f"Changed by {variant}", _summed(_changed, [variant])
    yield "The judges disagree", _disputed(content)
    yield "Flipped with the order", _summed(lambda cell: _varies(cell, axis=2), protocols)
    for protocol in protocols if len(protocols) > 1 else ():
        yield f"Flipped under {protocol}", _summed(lambda cell: _varies(cell, axis=2), [protocol])
    yield "Changed between repeats", _summed(lambda cell: _varies(cell, axis=1), protocols)
    yield "Wrong under every protocol", lambda cells: np.all([*map(_wrong, cells.values())], axis=0)
    yield "Has an invalid judgment", _summed(_invalid, protocols)
    yield "Lacks a judgment", lambda cells: sum(~_is_whole(cells, name) for name in cells)


def _summed(count: Callable[[Cell], NDArray[Any]], protocols: Iterable[str]) -> Filter:
    return lambda cells: sum(count(cells[name]) for name in protocols if name in cells)


def _tally(flags: Flags) -> Counts:
    """From a flag for each judgment, a count for each comparison."""
    return np.asarray(flags.sum(axis=(1, 2)))


def _wrong(cell: Cell) -> Counts:
    gold = cell.gold[:, None, None]
    return _tally(cell.is_valid & (cell.verdicts != gold) & (gold != UNLABELLED))


def _invalid(cell: Cell) -> Counts:
    return _tally(cell.verdicts == INVALID)


def _changed(cell: Cell) -> Counts:
    changed = cell.values("changed")
    return _tally(np.zeros_like(cell.is_valid) if changed is None else changed == 1)


def _varies(cell: Cell, axis: int) -> Flags:
    """Whether two valid verdicts differ only by their repeat (axis 1) or their order (axis 2)."""
    kinds = sum((cell.verdicts == kind).any(axis=axis) for kind in (A, TIE, B))
    return np.asarray(np.any(np.greater(kinds, 1), axis=1))


def orders_run(cells: Cells) -> Flags:
    """For AB and BA, whether the judge was ever run in that order."""
    return np.asarray(np.any([cell.is_judged.any(axis=(0, 1)) for cell in cells.values()], axis=0))


def _is_whole(cells: Cells, protocol: str) -> Flags:
    """Whether it was judged, and each of its repeats has every order."""
    is_judged = cells[protocol].is_judged
    repeats = is_judged.any(axis=2).sum(axis=1)
    return np.asarray((repeats > 0) & (_tally(is_judged) == repeats * orders_run(cells).sum()))


def _lost(losers: Sequence[str], winner: str) -> Filter:
    def strength(cells: Cells) -> NDArray[Any] | int:
        if (cell := cells.get(winner)) is None:
            return 0
        misses = _tally(cell.is_judged & (cell.verdicts != cell.gold[:, None, None]))
        return np.where(_is_whole(cells, winner) & (misses == 0), _summed(_wrong, losers)(cells), 0)

    return strength


def _disputed(content: Content) -> Filter:
    """Counts the verdicts that another judge, asked the same, does not share."""
    table = content.results.verdicts
    # Judges that each have one protocol, as other tools' judges do, are compared across them.
    shares_protocols = len(table.cells) > len({judge for judge, _ in table.cells})
    kinds = np.array([A, TIE, B])[:, None, None, None]
    given: dict[str, Flags] = {}
    for judge, protocol in table.cells:
        question = protocol if shares_protocols else ""
        given[question] = given.get(question, False) | (
            table.aligned(judge, protocol).verdicts == kinds
        )
    is_split = {question: flags.sum(axis=0) > 1 for question, flags in given.items()}
    return lambda cells: sum(
        _tally(cell.is_valid & is_split[protocol if shares_protocols else ""])
        for protocol, cell in cells.items()
    )
