"""From judgments to estimates and paired contrasts, pooled and by data set."""

from collections.abc import Iterator, Sequence
from typing import Any, Unpack

import numpy as np

from judgetape.analysis import metrics
from judgetape.analysis.arrays import REASONS, arrays_of
from judgetape.analysis.cell_scores import CellScores, score_cell
from judgetape.analysis.contrasts import Pair, choose_contrasts, in_order
from judgetape.analysis.intervals import Counts, Floats, bootstrap_interval, mean
from judgetape.analysis.options import AnalysisOptions, Options
from judgetape.analysis.results import POOLED, Contrast, Estimate, Results, Validity, origin_notes
from judgetape.core.judgment import RATIONALE_LABELS, Judgment

_Scopes = dict[str, range]
"""The comparison numbers behind each `dataset` of the results."""


def analyze_judgments(
    judgments: Sequence[Judgment],
    *,
    notes: Sequence[str] = (),
    **given: Unpack[AnalysisOptions],
) -> Results:
    """Estimate every metric for each judge, protocol and data set.

    `contrasts` are (protocol, reference) pairs that replace the default ones. Every protocol is
    also set against `reference`, if one is named.
    """
    options = Options(**given)
    seed, invalid = options.seed, options.invalid
    reference, contrasts = options.reference, options.contrasts
    rows, said = list(judgments), [*origin_notes(judgments), *notes]
    if not rows:
        return Results(rows, [], [], [], (*said, "There are no judgments."), seed, invalid)
    columns, datasets = arrays_of(rows)
    cells = {key: score_cell(own, invalid) for key, own in columns.items()}
    scopes = _scopes(datasets, said)
    judges = list(dict.fromkeys(judge for judge, _ in cells))
    protocols = in_order(protocol for _, protocol in cells)
    pairs = choose_contrasts(protocols, reference, contrasts)
    if reference is None and contrasts is None and len(protocols) > 1:
        said += _no_reference(protocols)

    estimates: list[Estimate] = []
    differences: list[Contrast] = []
    validity: list[Validity] = []
    for judge in judges:
        for protocol in protocols:
            if cell := cells.get((judge, protocol)):
                estimates += _estimates(judge, protocol, cell, scopes, seed)
                validity += _validity(judge, protocol, cell, scopes)
        for pair in pairs:
            one, other = (cells.get((judge, protocol)) for protocol in pair)
            if one and other:
                differences += _contrasts(judge, pair, one, other, scopes, seed)
            elif one:
                said.append(f"Judge {judge} has no judgments under {pair[1]} to contrast with.")
    said += _cautions(estimates, validity)
    return Results(
        rows, estimates, differences, validity, tuple(dict.fromkeys(said)), seed, invalid
    )


def _scopes(datasets: _Scopes, notes: list[str]) -> _Scopes:
    scopes = {POOLED: range(max(span.stop for span in datasets.values()))}
    for name, span in datasets.items():
        if name == POOLED and len(datasets) > 1:
            while name in datasets:
                name += " (data set)"
            notes.append(f"The data set {POOLED!r} is shown as {name!r}: {POOLED!r} pools them.")
        scopes[name] = span
    return scopes


def _part(comparisons: Counts, span: range) -> slice:
    return slice(*comparisons.searchsorted([span.start, span.stop]))


def _has_verdicts(cell: CellScores, part: slice) -> bool:
    """Without one valid verdict, even `invalid="wrong"` would only measure the failures."""
    return bool(cell.invalid[part].sum() < cell.judgments[part].sum())


def _summary(
    metric: str, values: Floats, judged: int, sources: Sequence[tuple[CellScores, slice]], seed: int
) -> dict[str, Any]:
    """The fields that estimates and contrasts share."""
    values = values[~np.isnan(values)]
    needs_verdicts = metric not in (*metrics.COSTS, "invalid_rate")
    if needs_verdicts and not all(_has_verdicts(cell, part) for cell, part in sources):
        values = values[:0]
    interval = None if metric in metrics.DESCRIPTIVE else bootstrap_interval(values, seed)
    low, high = interval or (None, None)
    is_label = metric in RATIONALE_LABELS
    return {
        "metric": metric,
        "n": len(values),
        "value": mean(values),
        "low": low,
        "high": high,
        "left_out": judged - len(values),
        "simulated": any(
            cell.simulated[part].any() or (is_label and cell.labels_simulated[part].any())
            for cell, part in sources
        ),
        "model_labelled": is_label,
        "exploratory": is_label,
    }


def _estimates(
    judge: str, protocol: str, cell: CellScores, scopes: _Scopes, seed: int
) -> Iterator[Estimate]:
    for dataset, span in scopes.items():
        part = _part(cell.comparisons, span)
        if judged := len(cell.comparisons[part]):
            for metric, values in cell.scores.items():
                summary = _summary(metric, values[part], judged, [(cell, part)], seed)
                yield Estimate(judge, protocol, dataset, **summary)


def _contrasts(
    judge: str, pair: Pair, one: CellScores, other: CellScores, scopes: _Scopes, seed: int
) -> Iterator[Contrast]:
    shared, in_one, in_other = np.intersect1d(
        one.comparisons, other.comparisons, assume_unique=True, return_indices=True
    )
    differences = {
        metric: one.scores[metric][in_one] - other.scores[metric][in_other]
        for metric in metrics.CONTRASTED
        if metric in one.scores and metric in other.scores
    }
    for dataset, span in scopes.items():
        part = _part(shared, span)
        sources = [(cell, _part(cell.comparisons, span)) for cell in (one, other)]
        if judged := sum(len(cell.comparisons[own]) for cell, own in sources) - len(shared[part]):
            for metric, values in differences.items():
                summary = _summary(metric, values[part], judged, sources, seed)
                yield Contrast(judge, *pair, dataset, **summary)


def _validity(judge: str, protocol: str, cell: CellScores, scopes: _Scopes) -> Iterator[Validity]:
    for dataset, span in scopes.items():
        part = _part(cell.comparisons, span)
        agreement, reasons = cell.scores["agreement"][part], cell.reason[part]
        if not len(agreement):
            continue
        is_out = np.isnan(agreement) | (not _has_verdicts(cell, part))
        yield Validity(
            judge,
            protocol,
            dataset,
            judgments=int(cell.judgments[part].sum()),
            invalid_judgments=int(cell.invalid[part].sum()),
            outcomes=_by_reason(cell.invalid[part].sum(axis=0)),
            comparisons=len(agreement),
            left_out=int(is_out.sum()),
            reasons=_by_reason(np.bincount(reasons[is_out], minlength=len(REASONS))),
            agreement_if_wrong=mean(np.where(is_out, 0, agreement)) or 0.0,
            agreement_if_right=mean(np.where(is_out, 1, agreement)) or 0.0,
            simulated=bool(cell.simulated[part].any()),
        )


def _by_reason(tally: Counts) -> dict[str, int]:
    return {reason: int(count) for reason, count in zip(REASONS, tally, strict=True) if count}


def _no_reference(protocols: Sequence[str]) -> Iterator[str]:
    if "standard" not in map(str.lower, protocols):
        yield (
            "No protocol is called standard, so there is no reference to contrast the others "
            "with. Name one with --reference."
        )


def _cautions(estimates: Sequence[Estimate], validity: Sequence[Validity]) -> Iterator[str]:
    if any(row.reasons.get("missing") for row in validity):
        yield "Comparisons that were judged in one order only are left out: each needs AB and BA."
    if any(row.model_labelled for row in estimates):
        yield "The rationale analysis is model-labelled and exploratory."
    leaks = [
        f"{row.value:.1%} for {row.judge} under {row.protocol}"
        for row in estimates
        if row.metric == "leak_rate" and row.dataset == POOLED and row.value
    ]
    if leaks:
        yield (
            "A lock that leaks is not the paper's lock. The audit flags records that seem to name "
            f"a winner, or mostly copy the sources: {'; '.join(leaks)}."
        )
