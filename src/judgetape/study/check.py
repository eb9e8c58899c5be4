"""Holding a study's results to its baseline."""

from collections.abc import Callable

from judgetape.analysis.options import IntervalMethod
from judgetape.analysis.results import SIMULATED_WARNING, Results
from judgetape.core.errors import CheckFailed
from judgetape.study.baseline import ConflictedBaseline, baseline_of, read_baseline, write_baseline
from judgetape.study.definition import StudyDefinition
from judgetape.study.drift import drift
from judgetape.study.replay import replay


def check(
    study: StudyDefinition,
    update: bool = False,
    replayed: Callable[[IntervalMethod], Results] | None = None,
) -> Results:
    """The lock audit is left out: it is a heuristic that a later release may improve.

    Intervals are computed by the baseline's method, and by the study's for an update.
    `replayed` stands in for the replay, where that is shared with other checks.
    """
    if not update and not study.baseline.exists():
        raise CheckFailed(
            f"{study.baseline}: there is no baseline. To write one from the cassette:\n"
            f"  {study.command('check', '--update')}"
        )
    try:
        # Even for an update, so that no other kind of file is ever overwritten.
        old = read_baseline(study.baseline) if study.baseline.exists() else None
    except ConflictedBaseline as conflict:
        if not update:
            raise ConflictedBaseline(
                f"{conflict} To write it afresh from the merged cassette:\n"
                f"  {study.command('check', '--update')}"
            ) from None
        old = None
    method = old.intervals if old and not update else study.intervals
    results = replayed(method) if replayed else replay(study, audit=False, intervals=method, by=())
    new = baseline_of(results)
    if update:
        write_baseline(study.baseline, new)
    elif old and (changes := drift(old, new)):
        lines = [
            f"{study.path}: the results differ from {study.baseline}.",
            *([SIMULATED_WARNING] if old.simulated or new.simulated else []),
            *changes,
            f"If this change is meant:\n  {study.command('check', '--update')}",
        ]
        raise CheckFailed("\n".join(lines))
    return results
