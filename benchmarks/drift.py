"""The false alarms and the power of `drift`, with simulated judges: python -m benchmarks.drift."""

from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec
import numpy as np

from judgetape import Study
from judgetape.analysis.drift import changes_in
from judgetape.api.study import definition_of
from judgetape.data.synthetic import synthetic_comparisons
from judgetape.recording.record import RecordOptions, record
from judgetape.study.replay import replay

JUDGE = {"provider": "simulated", "label_noise": 0.6, "taste": 0.5, "noise": 0.3, "tie_band": 0.05}
PLANTED = (
    ("position_lead", {"position_bias": 0.3}),
    ("longer_rate", {"length_bias": 0.3}),
    ("agreement", {"noise": 1.2}),
    ("agreement", {"taste": 1.2}),
)


def study_in(folder: Path, seed: int, **changed: float) -> Study:
    models = {"metadata": {"model_a": "v1", "model_b": "v2"}}
    rows = [
        {name: row[name] for name in ("id", "context", "answer_a", "answer_b", "gold")} | models
        for row in msgspec.to_builtins(synthetic_comparisons(100, seed))
    ]
    judges = {"j": JUDGE | changed}
    return Study(data=rows, judges=judges, protocols=["standard"], cassette=folder, seed=seed)


def judgments_of(study: Study, **repeats: int) -> list:
    definition = replace(definition_of(study), **repeats)
    record(definition, RecordOptions(progress=False))
    return list(replay(definition, audit=False).rows)


def false_alarm(seed: int) -> bool:
    with TemporaryDirectory() as folder:
        study = study_in(Path(folder, "cassette"), seed)
        judgments_of(study)
        return study.drift(progress=False).has_drifted


def planted(seed: int, metric: str, changed: dict[str, float]) -> tuple[bool, float, float]:
    """A simulated judge's settings are in its requests, so the changed one is another study."""
    with TemporaryDirectory() as folder:
        stored = judgments_of(study_in(Path(folder, "stored"), seed))
        later = study_in(Path(folder, "fresh"), seed, **changed)
        changes = changes_in(stored + judgments_of(later, repeats=2, first_repeat=2), "wrong")
    (change,) = (change for change in changes if change.metric == metric)
    return any(change.has_moved for change in changes), change.value, change.detectable


if __name__ == "__main__":
    print(f"unchanged: {sum(map(false_alarm, range(500)))} alarms in 500 trials")
    for metric, changed in PLANTED:
        power, size, claimed = np.mean([planted(seed, metric, changed) for seed in range(100)], 0)
        print(f"{changed}: {metric} {size:+.3f}, found in {power:.0%}, could miss {claimed:.3f}")
