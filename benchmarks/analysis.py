"""`analyze` beside scipy.stats.bootstrap, in one process, on the same intervals."""

from time import process_time

import numpy as np
import pandas as pd
from scipy import stats

from judgetape import analyze


def analysis_seconds(judgments: pd.DataFrame) -> tuple[float, float, int]:
    """Ours for everything, scipy's for agreement and inconsistency alone, and their number."""
    start = process_time()
    results = analyze(judgments, intervals="bootstrap")
    ours = process_time() - start

    table = judgments.assign(hit=judgments.canonical_verdict == judgments.gold)
    groups = table.groupby(["judge", "protocol", "dataset", "comparison_id"])
    scores = {
        "agreement": groups.hit.mean(),
        "inconsistency": groups.canonical_verdict.nunique() - 1,
    }
    samples = []
    for row in (*results.estimate_rows, *results.contrast_rows):
        if row.metric in scores:
            own = scores[row.metric][row.judge]
            values = own[row.protocol] - (own[row.reference] if hasattr(row, "reference") else 0)
            samples.append((row, (values if row.dataset == "all" else values[row.dataset]).values))
    start = process_time()
    intervals = [
        stats.bootstrap((values,), np.mean, n_resamples=10_000, method="percentile", batch=500)
        for _, values in samples
    ]
    theirs = process_time() - start
    for (row, _), interval in zip(samples, intervals, strict=True):
        np.testing.assert_allclose((row.low, row.high), interval.confidence_interval, atol=0.006)
    return ours, theirs, len(samples)
