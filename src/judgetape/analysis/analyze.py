"""From judgments to estimates and paired contrasts: pooled, by data set and by slice."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, Unpack

import numpy as np
from msgspec import structs

from judgetape.analysis.arrays import INVALID, UNLABELLED, Comparisons, Floats, VerdictTable
from judgetape.analysis.contrasts import (
    CellName,
    choose_contrasts,
    counterpart,
    in_order,
    protocols_by_judge,
)
from judgetape.analysis.leaders import leaders_of
from judgetape.analysis.metrics import HEADLINE, METRICS
from judgetape.analysis.notes import cautions, design_notes, origin_notes
from judgetape.analysis.options import AnalysisOptions, Options
from judgetape.analysis.panels import panel_judgments
from judgetape.analysis.result_rows import (
    POOLED,
    Contrast,
    Estimate,
    JudgeContrast,
    SameVerdict,
    Slice,
    SliceContrast,
    Validity,
)
from judgetape.analysis.results import Results
from judgetape.analysis.robust import holm
from judgetape.analysis.scores import CellScores, difference, same_verdicts, score_cell
from judgetape.analysis.slices import groupings
from judgetape.analysis.summaries import Grouping, Groups, or_none, summaries
from judgetape.analysis.win_rates import WinRates, uncorrected_notes
from judgetape.core.errors import spelled
from judgetape.core.judgment import Judgment
from judgetape.core.text import listed

_REASONS = ("missing", "unreadable", "refused", "truncated", "rejected")
"""Why a comparison is left out. Where several apply, the last one is reported."""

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
    table = verdict_table(judgments, options)
    cells = {name: score_cell(cell) for name, cell in table.cells.items()}
    judges = protocols_by_judge(cells)
    first = options.reference_judge or next(name for name in judges if name not in options.panels)
    options = replace(options, reference_judge=spelled(first, judges, "judge"))
    datasets = _datasets(table.comparisons, said)

    estimates: list[Estimate] = []
    validity: list[Validity] = []
    for (judge, protocol), cell in cells.items():
        groups = Groups(datasets, cell.comparisons, cell.clusters)
        for dataset, fields in summaries(cell, groups, options, POOLED):
            estimates.append(Estimate(judge=judge, protocol=protocol, dataset=dataset, **fields))
        validity += _validity(judge, protocol, cell, groups)
    slicings = groupings(table.comparisons, options.by)
    slices = list(_slices(cells, slicings, options))
    contrasts = list(_protocol_contrasts(cells, datasets, options, said))
    judge_contrasts = list(_judge_contrasts(cells, datasets, options, said))
    tests = _adjust(estimates, contrasts, judge_contrasts)
    rates = WinRates(table, options)
    win_rates = list(rates.rows(datasets))
    said += design_notes(table.comparisons, options)
    said += [*cautions(estimates, validity), *uncorrected_notes(win_rates)]
    sides = _sides([*contrasts, *judge_contrasts])
    results = Results(
        list(table.judgments),
        options,
        notes=tuple(dict.fromkeys(said)),
        origin_notes=origins,
        estimate_rows=estimates,
        contrast_rows=contrasts,
        judge_contrast_rows=judge_contrasts,
        slice_rows=slices,
        slice_contrast_rows=list(_slice_contrasts(cells, judge_contrasts, slicings, options)),
        validity_rows=validity,
        win_rate_rows=win_rates,
        win_rate_slice_rows=list(rates.slices(slicings)),
        win_rate_contrast_rows=[row for pair in sides for row in rates.contrasts(*pair, datasets)],
        same_verdict_rows=list(_same_verdicts(table, _sides(judge_contrasts), datasets, options)),
        leaders=list(leaders_of(cells, tests)),
    )
    # This fills the cached property, which would otherwise build the same arrays again.
    vars(results)["verdicts"] = table
    return results


def verdict_table(judgments: Sequence[Judgment], options: Options) -> VerdictTable:
    """The judgments as arrays, with the panels' majority verdicts added."""
    panels = panel_judgments(judgments, options.panels, needs_all=bool(options.looks))
    return VerdictTable([*judgments, *panels], options.invalid, options.widening)


def _datasets(comparisons: Comparisons, notes: list[str]) -> Grouping:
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


def _slices(cells: _Cells, slicings: Mapping[str, Grouping], options: Options) -> Iterator[Slice]:
    for key, grouping in slicings.items():
        for (judge, protocol), cell in cells.items():
            groups = Groups(grouping, cell.comparisons, cell.clusters)
            for group, fields in summaries(cell, groups, options, None):
                yield Slice(
                    judge=judge, protocol=protocol, dataset=POOLED, by=key, group=group, **fields
                )


def _slice_contrasts(
    cells: _Cells,
    contrasts: Sequence[JudgeContrast],
    slicings: Mapping[str, Grouping],
    options: Options,
) -> Iterator[SliceContrast]:
    """The judges' `contrasts` within each slice, for the keys that were asked for."""
    for key, grouping in slicings.items() if options.by else ():
        for one, other in _sides(contrasts):
            for fields in _differences(cells[one], cells[other], grouping, options, HEADLINE):
                fields.update(group=fields["dataset"], dataset=POOLED, exploratory=True)
                yield SliceContrast(
                    judge=one[0],
                    protocol=one[1],
                    reference_judge=other[0],
                    reference=other[1],
                    by=key,
                    **fields,
                )


def _protocol_contrasts(
    cells: _Cells, datasets: Grouping, options: Options, notes: list[str]
) -> Iterator[Contrast]:
    protocols = in_order(protocol for _, protocol in cells)
    variants = [pair for pair in options.bases.items() if set(pair) <= set(protocols)]
    chosen = choose_contrasts(protocols, options.reference, options.contrasts)
    pairs = list(dict.fromkeys([*chosen, *variants]))
    is_default = options.reference is None and options.contrasts is None
    lacks_reference = is_default and "standard" not in map(str.lower, protocols)
    if lacks_reference and (first := options.first_protocol) in protocols:
        paired = {name for pair in pairs if first in pair for name in pair} | {first}
        pairs += [(protocol, str(first)) for protocol in protocols if protocol not in paired]
    if is_default:
        # A variant changes one thing in its base, so any other contrast would mix two causes.
        pairs = [pair for pair in pairs if pair[0] not in options.bases or pair in variants]
    judges = protocols_by_judge(cells)
    for judge, followed in judges.items():
        for protocol, reference in pairs:
            if protocol in followed and reference in followed:
                sides = cells[judge, protocol], cells[judge, reference]
                for fields in _differences(*sides, datasets, options):
                    yield Contrast(judge=judge, protocol=protocol, reference=reference, **fields)
            elif protocol in followed and len(followed) > 1:
                notes.append(f"Judge {judge} has no judgments under {reference} to contrast with.")
    unpaired = {name for followed in judges.values() if len(followed) > 1 for name in followed}
    unpaired -= {name for pair in pairs for name in pair}
    if lacks_reference and unpaired:
        notes.append(
            "No protocol is called standard, so there is no reference to contrast the others "
            "with. Name one with --reference."
        )


def _judge_contrasts(
    cells: _Cells, datasets: Grouping, options: Options, notes: list[str]
) -> Iterator[JudgeContrast]:
    reference, judges = options.reference_judge or "", protocols_by_judge(cells)
    unmet = set(judges) - {reference}
    for (judge, protocol), cell in cells.items():
        if judge != reference and (met := counterpart(protocol, judges[reference])):
            unmet.discard(judge)
            for fields in _differences(cell, cells[reference, met], datasets, options):
                yield JudgeContrast(
                    judge=judge,
                    protocol=protocol,
                    reference=met,
                    reference_judge=reference,
                    **fields,
                )
    if unmet:
        notes.append(
            f"The reference judge {reference} shares no protocol with {listed(sorted(unmet))}. "
            "To set them against each other, name another with --reference-judge."
        )


def _sides(contrasts: Sequence[Contrast]) -> list[tuple[CellName, CellName]]:
    """Each two cells that are set against each other."""
    pairs = (
        ((row.judge, row.protocol), (getattr(row, "reference_judge", row.judge), row.reference))
        for row in contrasts
    )
    return list(dict.fromkeys(pairs))


def _same_verdicts(
    table: VerdictTable,
    sides: Sequence[tuple[CellName, CellName]],
    datasets: Grouping,
    options: Options,
) -> Iterator[SameVerdict]:
    for one, other in sides:
        scored = same_verdicts(table.cells[one], table.cells[other])
        groups = Groups(datasets, scored.comparisons, scored.clusters)
        for dataset, fields in summaries(scored, groups, options, POOLED):
            yield SameVerdict(*one, dataset, reference_judge=other[0], reference=other[1], **fields)


def _differences(
    one: CellScores,
    other: CellScores,
    datasets: Grouping,
    options: Options,
    among: Iterable[str] = METRICS,
) -> Iterator[dict[str, Any]]:
    """For each data set and metric, a contrast's fields, less the names of its two sides."""
    has_invalid = one.has_invalid.any() or other.has_invalid.any()
    wanted = [name for name in among if METRICS[name].is_contrasted]
    wanted = [name for name in wanted if has_invalid or name != "invalid_rate"]
    paired = difference(one, other, wanted)
    groups = Groups(datasets, paired.comparisons, paired.clusters)
    valid = np.where(paired.has_invalid, np.nan, list(paired.scores.values()))
    levels, valid_gaps = (
        or_none(groups.means(scores)).T.ravel()
        for scores in (np.array(list(paired.minuends.values())), valid)
    )
    rows = zip(summaries(paired, groups, options, POOLED), levels, valid_gaps, strict=True)
    for (dataset, fields), level, valid_gap in rows:
        if level is not None:
            fields |= {"level": level, "reference_level": level - fields["value"]}
        if has_invalid and options.invalid == "wrong" and fields["metric"] in HEADLINE:
            fields["among_valid"] = valid_gap
        yield fields | {"dataset": dataset}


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


def _validity(judge: str, protocol: str, scored: CellScores, groups: Groups) -> Iterator[Validity]:
    cell, kinds = scored.cell, np.arange(len(_REASONS))[:, None]
    is_invalid = cell.verdicts == INVALID
    outcome = np.zeros(cell.rows.shape, np.intp)
    failed = (cell.table.judgments[row] for row in cell.rows[is_invalid].tolist())
    outcome[is_invalid] = [
        _REASONS.index("unreadable" if row.outcome == "ok" else row.outcome) for row in failed
    ]
    invalid = groups.totals(((outcome == kinds[..., None, None]) & is_invalid).sum(axis=(2, 3)))
    is_out, is_labelled = ~cell.counts.any(axis=(1, 2)), cell.gold != UNLABELLED
    # Where invalid judgments count, only a missing order can leave a comparison out.
    reason = outcome.max(axis=(1, 2)) * (not cell.keeps_invalid)
    reasons = groups.totals((reason == kinds) & is_out)
    right = groups.totals(np.nan_to_num(scored.scores["agreement"]))
    labelled, unknown = groups.totals(is_labelled), groups.totals(is_labelled & is_out)
    judgments = groups.totals(cell.is_judged.sum(axis=(1, 2)))
    simulated = groups.totals(scored.simulated)
    for at, dataset in enumerate(groups.names):
        yield Validity(
            judge=judge,
            protocol=protocol,
            dataset=dataset,
            judgments=int(judgments[at]),
            invalid_judgments=int(invalid[:, at].sum()),
            outcomes=_by_reason(invalid[:, at]),
            comparisons=int(groups.sizes[at]),
            left_out=int(reasons[:, at].sum()),
            reasons=_by_reason(reasons[:, at]),
            agreement_if_wrong=_share(right[at], labelled[at]),
            agreement_if_right=_share(right[at] + unknown[at], labelled[at]),
            simulated=bool(simulated[at]),
            one_order=cell.one_order,
        )


def _share(part: float, whole: float) -> float | None:
    return float(part / whole) if whole else None


def _by_reason(tally: Floats) -> dict[str, int]:
    return {reason: int(count) for reason, count in zip(_REASONS, tally, strict=True) if count}
