"""Asking a sample of a study's recorded judgments afresh, in a cassette of their own."""

import random
import time
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from itertools import groupby
from pathlib import Path

from judgetape.analysis.drift import changes_in
from judgetape.cassettes.store import Cassette
from judgetape.core.comparison import Comparison
from judgetape.core.errors import InputError
from judgetape.core.files import writing
from judgetape.core.judgment import Judgment
from judgetape.protocols.variants.variant import Variant
from judgetape.recording.options import RecordOptions
from judgetape.recording.record import record
from judgetape.report.drift import DriftReport
from judgetape.study.definition import StudyDefinition
from judgetape.study.judgments import JudgmentMaker
from judgetape.study.playback import Playback
from judgetape.study.replay import replay

DEFAULT_SAMPLE = 100
_FRESH_DRAWS = 2
_UNFINISHED = "unfinished"
"""The folder of a run until it ends, so that the same command resumes it."""
_RESUMED_WITHIN_SECONDS = 3 * 24 * 3600
"""Older replies no longer show how the judge behaves now. A batch can take a day."""


@dataclass(frozen=True)
class DriftOptions(RecordOptions):
    n: int = DEFAULT_SAMPLE
    allow_invalid: bool = True
    """A judge that has stopped giving verdicts has drifted, and the run is to say so."""
    explains_invalid: bool = False
    reuse: bool | None = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if type(self.n) is not int or self.n < 1:
            raise InputError(f"n is a number of comparisons, 1 or more, and not {self.n!r}.")

    def command(self, study: StudyDefinition, *more: str) -> str:
        size = f"{'--n' if study.in_code else '-n'} {self.n}" * (self.n != DEFAULT_SAMPLE)
        return study.command("drift", size, *self.spending_options())


class _Recorded:
    """What a cassette holds of a study."""

    def __init__(self, study: StudyDefinition) -> None:
        self.judgments: dict[tuple[str, str], list[Judgment]] = {}
        """Those of each comparison that has all of them, by its data set and id."""
        self.models: dict[str, set[str]] = defaultdict(set)
        """For each judge, the names that its server gave."""
        maker = JudgmentMaker(study.roster, audit=False, costs=False)
        with Cassette(study.cassette) as cassette:
            traces = Playback(study, cassette).traces()
            for name, group in groupby(traces, lambda trace: trace.task.key.full_id):
                of_comparison = list(group)
                for played in (played for trace in of_comparison for played in trace.played):
                    self.models[played.judge].update(filter(None, [played.reply.model]))
                if all(trace.is_finished for trace in of_comparison):
                    self.judgments[name] = list(map(maker.judgment, of_comparison))

    def of(self, comparisons: Iterable[Comparison]) -> list[Judgment]:
        return [row for pair in comparisons for row in self.judgments[pair.full_id]]


def drift(study: StudyDefinition, options: DriftOptions) -> DriftReport:
    # Variants and labels are experiments on a verdict, and would only add to the cost.
    protocols = [protocol for protocol in study.protocols if not isinstance(protocol, Variant)]
    plain = replace(study.only(study.comparisons), protocols=protocols, labeller=None, repeats=1)
    stored = _Recorded(plain)
    recorded = [pair for pair in study.comparisons if pair.full_id in stored.judgments]
    if not recorded:
        replay(study)  # It raises the miss, which says what to record.
    runs = study.cassette.with_name(f"{study.cassette.name}-drift")
    unfinished = runs / _UNFINISHED
    if unfinished.exists() and time.time() - unfinished.stat().st_mtime > _RESUMED_WITHIN_SECONDS:
        _put_away(unfinished)
    earlier = sum(run.name != _UNFINISHED for run in runs.glob("*/"))
    # Each run has a sample of its own, so that one unlucky stored draw does not alarm every time.
    rng = random.Random(f"{study.seed} {earlier}")
    sample = rng.sample(recorded, len(recorded))[: options.n]
    again = replace(
        plain,
        comparisons=sample,
        cassette=unfinished,
        repeats=_FRESH_DRAWS,
        # A simulated judge's noise follows from the repeat's number.
        first_repeat=study.repeats + 1 + _FRESH_DRAWS * earlier,
        pilot_of=len(study.comparisons),
        whole=None,
    )
    record(again, options)
    fresh = _Recorded(again)
    changes = changes_in([*stored.of(sample), *fresh.of(sample)], study.invalid)
    models = {
        judge: (sorted(stored.models[judge]), sorted(names))
        for judge, names in fresh.models.items()
        if stored.models[judge] and not names <= stored.models[judge]
    }
    simulated = {row.judge for row in fresh.of(sample) if row.simulated}
    return DriftReport(len(sample), changes, models, _put_away(again.cassette), simulated)


def _put_away(run: Path) -> Path:
    """Name a run's folder after the time at which it ended, so that the next run asks afresh."""
    ended = datetime.now(UTC).strftime("%Y-%m-%dT%H%M%S.%f")[:-3]
    with writing(run):
        return run.rename(run.with_name(ended))
