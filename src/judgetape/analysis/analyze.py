"""From judgments to estimates and paired contrasts: pooled, by data set and by slice."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, Unpack

import numpy as np
from msgspec import structs

from judgetape.analysis import metrics
from judgetape.analysis.arrays import REASONS, Comparisons, arrays_of
from judgetape.analysis.cell_scores import CellScores, difference, score_cell
from judgetape.analysis.contrasts import (
    Pair,
    choose_contrasts,
    counterpart,
    in_order,
    protocols_by_judge,
)
from judgetape.analysis.intervals import Floats
from judgetape.analysis.leaders import leaders_of
from judgetape.analysis.notes import cautions, design_notes, listed, origin_notes
from judgetape.analysis.options import AnalysisOptions, Options
from judgetape.analysis.panels import panel_judgments
from judgetape.analysis.results import (
    POOLED,
    Contrast,
    Estimate,
    JudgeContrast,
    Results,
    Slice,
    Validity,
)
from judgetape.analysis.robust import holm
from judgetape.analysis.scores import UNLABELLED
from judgetape.analysis.slices import groupings
from judgetape.analysis.summaries import Grouping, Sample
from judgetape.core.errors import spelled
from judgetape.core.judgment import Judgment

_Cells = Mapping[tuple[str, str], CellScores]
"""By judge and protocol."""


def analyze_judgments(
    judgments: Sequence[Judgment], *, notes: Sequence[str] = (), **given: Unpack[AnalysisOptions]
) -> Results:
    """Estimate every metric for each judge, protocol and data set. `Options` explains `given`."""
    options = Options(**given)
    origins = list(origin_notes(judgments, options))
    said = [*origins, *notes]
    if not judgments:
        return Results([], options, (*said, "There are no judgments."), origins)
    rows = [*judgments, *panel_judgments(judgments, options.panels)]
    columns, comparisons = arrays_of(rows)
    judges = protocols_by_judge(columns)
    beside_valid = options.invalid == "wrong" and any(not row.canonical_verdict for row in rows)
    cells = {
        (judge, protocol): score_cell(columns[judge, protocol], options.invalid, beside_valid)
        for judge, protocols in judges.items()
        for protocol in protocols
    }
    first = options.reference_judge or next(name for name in judges if name not in options.panels)
    options = replace(options, reference_judge=spelled(first, judges, "judge"))
    scopes, slicings = _scopes(comparisons, said), groupings(comparisons, options.by)

    estimates: list[Estimate] = []
    validity: list[Validity] = []
    for name, cell in cells.items():
        sample = Sample(cell, scopes)
        estimates += (Estimate(*name, at, *it) for at, it in sample.summaries(options, POOLED))
        validity += _validity(name, cell, sample)
    slices = [Slice(*fields) for fields in _slices(cells, slicings, options)]
    contrasts = list(_protocol_contrasts(cells, scopes, options, said))
    judge_contrasts = list(_judge_contrasts(cells, scopes, options, said))
    tests = _adjust(estimates, contrasts, judge_contrasts)
    said += [*design_notes(comparisons, options), *cautions(estimates, validity)]
    return Results(
        rows,
        options,
        tuple(dict.fromkeys(said)),
        origins,
        estimates,
        contrasts,
        judge_contrasts,
        slices,
        validity,
        list(leaders_of(cells, tests)),
    )


def _scopes(comparisons: Comparisons, notes: list[str]) -> Grouping:
    """The pool and each data set: the `dataset` of the results' rows."""
    names, dataset = list(comparisons.datasets), comparisons.dataset
    if names == [POOLED]:
        return Grouping(names, dataset[None])
    if POOLED in names:
        name = POOLED
        while name in names:
            name += " (data set)"
        names[names.index(POOLED)] = name
        notes.append(f"The data set {POOLED!r} is shown as {name!r}: {POOLED!r} pools them.")
    return Grouping([POOLED, *names], np.array([0 * dataset, dataset + 1]))


def _slices(
    cells: _Cells, slicings: Mapping[str, Grouping], options: Options
) -> Iterator[tuple[Any, ...]]:
    """Each slice's fields."""
    for key, grouping in slicings.items():
        for name, cell in cells.items():
            for group, summary in Sample(cell, grouping).summaries(options, None):
                yield *name, POOLED, *summary, None, key, group


def _protocol_contrasts(
    cells: _Cells, scopes: Grouping, options: Options, notes: list[str]
) -> Iterator[Contrast]:
    protocols = in_order(protocol for _, protocol in cells)
    pairs = _pairs(protocols, options)
    judges = protocols_by_judge(cells)
    for judge, own in judges.items():
        for pair in pairs:
            if set(pair) <= set(own):
                one, other = (cells[judge, protocol] for protocol in pair)
                for fields in _differences(one, other, scopes, options):
                    yield Contrast(judge, *pair, *fields)
            elif pair[0] in own and len(own) > 1:
                notes.append(f"Judge {judge} has no judgments under {pair[1]} to contrast with.")
    is_default = options.reference is None and options.contrasts is None
    unpaired = {name for own in judges.values() if len(own) > 1 for name in own}
    unpaired -= {name for pair in pairs for name in pair}
    if is_default and unpaired and "standard" not in map(str.lower, protocols):
        notes.append(
            "No protocol is called standard, so there is no reference to contrast the others "
            "with. Name one with --reference."
        )


def _pairs(protocols: Sequence[str], options: Options) -> list[Pair]:
    variants = [pair for pair in options.bases.items() if set(pair) <= set(protocols)]
    chosen = choose_contrasts(protocols, options.reference, options.contrasts)
    return list(dict.fromkeys([*chosen, *variants]))


def _judge_contrasts(
    cells: _Cells, scopes: Grouping, options: Options, notes: list[str]
) -> Iterator[JudgeContrast]:
    reference, judges = options.reference_judge or "", protocols_by_judge(cells)
    unmet = set(judges) - {reference}
    for (judge, protocol), cell in cells.items():
        if judge != reference and (met := counterpart(protocol, judges[reference])):
            unmet.discard(judge)
            for fields in _differences(cell, cells[reference, met], scopes, options):
                whole: tuple[Any, ...] = (*fields, reference)
                yield JudgeContrast(judge, protocol, met, *whole)
    if unmet:
        notes.append(
            f"The reference judge {reference} shares no protocol with {listed(sorted(unmet))}. "
            "To set them against each other, name another with --reference-judge."
        )


def _differences(
    one: CellScores, other: CellScores, scopes: Grouping, options: Options
) -> Iterator[tuple[Any, ...]]:
    """A contrast's fields, from `dataset` to `among_valid`."""
    has_invalid = one.invalid.any() or other.invalid.any()
    paired = difference(one, other, [*metrics.CONTRASTED, *["invalid_rate"] * bool(has_invalid)])
    sample = Sample(paired, scopes)
    levels = sample.means(np.array(list(paired.minuends.values()))).T.ravel().tolist()
    valid = np.where(paired.has_invalid, np.nan, list(paired.scores.values()))
    rows = zip(
        sample.summaries(options, POOLED), levels, sample.means(valid).T.ravel(), strict=True
    )
    for (dataset, summary), level, among_valid in rows:
        metric, _, value, *_ = summary
        both = (None, None) if value is None else (level, level - value)
        is_split = has_invalid and options.invalid == "wrong" and metric in metrics.HEADLINE
        is_known = is_split and not np.isnan(among_valid)
        yield dataset, *summary, None, *both, float(among_valid) if is_known else None


def _adjust(*tables: list[Any]) -> int:
    """Give every pooled test its `p_adjusted`, as one family. Returns how many there are."""
    family = [
        (rows, index)
        for rows in tables
        for index, row in enumerate(rows)
        if row.p is not None and row.dataset == POOLED
    ]
    adjusted = holm([rows[index].p for rows, index in family])
    for (rows, index), p_adjusted in zip(family, adjusted, strict=True):
        rows[index] = structs.replace(rows[index], p_adjusted=p_adjusted)
    return len(family)


def _validity(name: tuple[str, str], cell: CellScores, sample: Sample) -> Iterator[Validity]:
    is_out, is_labelled = ~cell.counts, cell.gold != UNLABELLED
    invalid = sample.totals(cell.invalid.T)
    has_reason = cell.reason == np.arange(len(REASONS))[:, None]
    # Where there is no valid verdict at all, every comparison is left out.
    is_live = sample.has_verdicts
    reasons = np.where(is_live, sample.totals(has_reason & is_out), sample.totals(has_reason))
    right = np.where(is_live, sample.totals(np.nan_to_num(cell.scores["agreement"])), 0)
    labelled = sample.totals(is_labelled)
    unknown = np.where(is_live, sample.totals(is_labelled & is_out), labelled)
    judgments, simulated = sample.totals(cell.judgments), sample.totals(cell.simulated)
    for at, dataset in enumerate(sample.names):
        bounds = [right[at], right[at] + unknown[at]]
        if_wrong, if_right = (float(it / labelled[at]) if labelled[at] else None for it in bounds)
        yield Validity(
            *name,
            dataset,
            judgments=int(judgments[at]),
            invalid_judgments=int(invalid[:, at].sum()),
            outcomes=_by_reason(invalid[:, at]),
            comparisons=int(sample.sizes[at]),
            left_out=int(reasons[:, at].sum()),
            reasons=_by_reason(reasons[:, at]),
            agreement_if_wrong=if_wrong,
            agreement_if_right=if_right,
            simulated=bool(simulated[at]),
            one_order=cell.one_order,
        )


def _by_reason(tally: Floats) -> dict[str, int]:
    return {reason: int(count) for reason, count in zip(REASONS, tally, strict=True) if count}
