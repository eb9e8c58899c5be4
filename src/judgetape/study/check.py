"""Holding a study's results to its baseline."""

from collections.abc import Callable

from judgetape.analysis.results import SIMULATED_WARNING, Results
from judgetape.core.errors import CheckFailed
from judgetape.study.baseline import baseline_of, drift, read_baseline, write_baseline
from judgetape.study.definition import StudyDefinition
from judgetape.study.replay import replay


def check(
    study: StudyDefinition, update: bool = False, replayed: Callable[[], Results] | None = None
) -> Results:
    """The lock audit is left out: it is a heuristic that a later release may improve.

    `replayed` stands in for the replay, where that is shared with other checks.
    """
    if not update and not study.baseline.exists():
        raise CheckFailed(
            f"{study.baseline}: there is no baseline. To write one from the cassette:\n"
            f"  {study.command('check', '--update')}"
        )
    # Even for an update, so that no other kind of file is ever overwritten.
    old = read_baseline(study.baseline) if study.baseline.exists() else None
    results = replayed() if replayed else replay(study, audit=False)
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
