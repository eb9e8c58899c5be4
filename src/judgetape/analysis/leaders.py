"""Which judge is the best, and which the most biased, where the evidence allows it."""

from collections.abc import Iterator, Mapping

import numpy as np

from judgetape.analysis.contrasts import line_ups
from judgetape.analysis.result_rows import Leader
from judgetape.analysis.robust import ALPHA, robust_interval
from judgetape.analysis.scores import CellScores, difference

_METRICS = ("agreement", "position_lead", "length_lead")


def leaders_of(cells: Mapping[tuple[str, str], CellScores], tests: int) -> Iterator[Leader]:
    """A judge leads if it is ahead of every other, each time on the comparisons that both share.

    Its weakest result must pass Bonferroni's correction for the report's other `tests`.
    """
    for name, protocols in line_ups(cells).items():
        for metric in _METRICS:
            rivals = {
                judge: cell
                for judge, protocol in protocols.items()
                if metric in (cell := cells[judge, protocol]).scores
                and not np.isnan(cell.scores[metric]).all()
            }
            if len(rivals) < 2:
                continue
            values = {
                judge: float(np.nanmean(cell.scores[metric])) for judge, cell in rivals.items()
            }
            first, *others = sorted(rivals, key=lambda judge: -abs(values[judge]))
            worst = 0.0
            for judge in others:
                worst = max(worst, _p_of_lead(rivals[first], rivals[judge], metric, values[first]))
                if worst * max(tests, 1) >= ALPHA:
                    break
            else:
                yield Leader(
                    name, metric, first, protocols[first], len(rivals), worst * max(tests, 1)
                )


def _p_of_lead(one: CellScores, other: CellScores, metric: str, value: float) -> float:
    """Of the test that `one` lies further from zero. 1 if it does not, on what the two share."""
    paired = difference(one, other, [metric])
    less = paired.scores[metric]
    # A bias is the larger only if it also exceeds the other's mirror image.
    margins = [less] if metric == "agreement" else [less / 2, paired.minuends[metric] - less / 2]
    tests = [
        robust_interval(np.sign(value) * margin, paired.clusters, signed=True) for margin in margins
    ]
    return max(test.p or 0.0 if test and test.value > 0 else 1.0 for test in tests)
