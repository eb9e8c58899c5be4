"""Sentences that are to be read with the numbers."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from judgetape.analysis.arrays import UNLABELLED, Comparisons
from judgetape.analysis.options import Options
from judgetape.analysis.result_rows import POOLED, Estimate, Validity
from judgetape.core.judgment import Judgment
from judgetape.core.text import counted, listed

MODEL_LABELLED = "The rationale analysis is model-labelled and exploratory."


def origin_notes(judgments: Sequence[Judgment], options: Options) -> Iterator[str]:
    """On a pilot, and on any gold labels that no person gave."""
    if options.pilot:
        yield "This is a pilot: the first {:,} of {:,} comparisons.".format(*options.pilot)
    marked = {
        (row.gold_origin, row.dataset, row.comparison_id) for row in judgments if row.gold_origin
    }
    subjects = {"synthetic": "The text and labels", "model-labelled": "The gold labels"}
    for origin, count in sorted(Counter(origin for origin, *_ in marked).items()):
        yield f"{subjects[origin]} of {counted(count, 'comparison')} are {origin}."


def design_notes(comparisons: Comparisons, options: Options) -> Iterator[str]:
    total, unlabelled = len(comparisons.gold), int(np.sum(comparisons.gold == UNLABELLED))
    if unlabelled == total:
        yield "No comparison has a gold label, so there is no agreement."
    elif unlabelled:
        yield (
            f"There is no gold label for {unlabelled:,} of {total:,} comparisons. They count in "
            "every metric that needs none."
        )
    if options.intervals == "bootstrap" and (found := len(np.unique(comparisons.cluster))) < total:
        yield (
            f"The bootstrap takes the {total:,} comparisons as independent, but they fall into "
            f"{counted(found, 'cluster')}. The robust intervals allow for that."
        )
    for name, members in options.panels.items():
        yield f"The panel {name} is the majority of {listed(members)}. Its cost is theirs together."


def cautions(estimates: Sequence[Estimate], validity: Sequence[Validity]) -> Iterator[str]:
    pooled = [row for row in validity if row.dataset == POOLED]
    if single := [f"{row.judge} under {row.protocol}" for row in pooled if row.one_order]:
        opening = "Each" if len(single) == len(pooled) else f"For {listed(single)}, each"
        yield (
            f"{opening} comparison was judged in one order only, so position bias is mixed into "
            "the rates."
        )
    if any(row.reasons.get("missing") for row in pooled):
        yield "Comparisons that were judged in one order only are left out: each needs AB and BA."
    if any(row.model_labelled for row in estimates):
        yield MODEL_LABELLED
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
