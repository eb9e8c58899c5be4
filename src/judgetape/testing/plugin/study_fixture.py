"""A study as a test holds it: replayed once a run, however many tests and workers ask."""

import os
import pickle
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from hashlib import sha256
from pathlib import Path
from typing import Any, Unpack

from filelock import FileLock

from judgetape.analysis.claim_sentences import unmet_claims
from judgetape.analysis.claims import (
    DEFAULT_MARGIN,
    MOST_LEFT_OUT,
    Expectation,
    expecting,
    lost_comparisons,
    tested,
)
from judgetape.analysis.options import AnalysisOptions
from judgetape.analysis.result_rows import POOLED
from judgetape.analysis.results import Results
from judgetape.core.errors import CheckFailed, JudgetapeError
from judgetape.core.files import reading, replacing
from judgetape.core.json_text import texts_in
from judgetape.core.settings import read_toml
from judgetape.core.text import printable
from judgetape.recording.record import RecordOptions, record
from judgetape.study.check import check, require_verdicts
from judgetape.study.claims import spelled_out
from judgetape.study.definition import StudyDefinition, study_file
from judgetape.study.replay import replay
from judgetape.testing.intercept.shelf import state_of


class SharedWork:
    """Answers, by a key that covers all their input. `folder` is shared by a run's workers."""

    def __init__(self, folder: Path | None) -> None:
        self._folder = folder
        self._answers: dict[str, Any] = {}

    def once(self, key: str, work: Callable[[], Any], share: bool = True) -> Any:
        __tracebackhide__ = True
        if key not in self._answers:
            self._answers[key] = self._from_any_worker(key, work) if share else _outcome_of(work)
        answer = self._answers[key]
        if isinstance(answer, JudgetapeError):
            raise type(answer)(printable(str(answer)))
        return answer

    def _from_any_worker(self, key: str, work: Callable[[], Any]) -> Any:
        if self._folder is None:
            return _outcome_of(work)
        self._folder.mkdir(parents=True, exist_ok=True)
        path = self._folder / sha256(key.encode()).hexdigest()
        with FileLock(path.with_suffix(".lock")):
            if path.exists():
                return pickle.loads(path.read_bytes())
            answer = _outcome_of(work)
            with replacing(path) as stream:
                pickle.dump(answer, stream)
            return answer


def _outcome_of(work: Callable[[], Any]) -> Any:
    try:
        return work()
    except JudgetapeError as error:
        return error


class StudyUnderTest:
    """A study, as the pytest fixture `judgetape_study` gives it.

    ```python
    def test_the_numbers_have_not_moved(judgetape_study):
        judgetape_study("study.toml").check()
    ```

    The fixture takes a path that starts from the test file's folder, and `path` is the study file
    that it found. The study is replayed again whenever one of its files has changed.
    """

    def __init__(
        self, path: Path, work: SharedWork, may_record: bool, max_cost: float | None = None
    ) -> None:
        __tracebackhide__ = True
        self.path = study_file(path)
        self._work = work
        study, inputs = self._loaded()
        if may_record:
            options = RecordOptions(max_cost=max_cost, progress=False)
            work.once(
                f"record {inputs} {state_of(study.cassette)}", partial(record, study, options)
            )

    @property
    def results(self) -> Results:
        """The results of a replay, as `Study.replay` gives them."""
        __tracebackhide__ = True
        study, _ = self._loaded()
        return require_verdicts(study, self._replay(audit=True))

    def check(self) -> Results:
        """Return the results. Fail the test unless they match the baseline and all claims hold."""
        __tracebackhide__ = True
        study, _ = self._loaded()
        try:
            return check(study, replayed=partial(self._replay, False))
        except JudgetapeError as error:
            raise type(error)(printable(str(error))) from None

    def assert_claim(
        self,
        protocol: str,
        expects: Expectation,
        reference: str = "standard",
        *,
        metric: str = "agreement",
        judge: str | None = None,
        dataset: str = POOLED,
        margin: float = DEFAULT_MARGIN,
        most_left_out: float = MOST_LEFT_OUT,
    ) -> None:
        """Fail the test unless the 95% interval of `protocol` minus `reference` supports a claim.

        Args:
            protocol: The protocol that the claim is about.
            expects: Where the whole interval must lie: "below" zero, "above" it, or "close" to it.
            reference: The protocol that is subtracted.
            metric: The metric that the claim is about.
            judge: The judge that the claim is about. By default it must hold for every judge.
            dataset: The data set that the claim is about. By default all are pooled.
            margin: How far from zero still counts as "close", as a fraction.
            most_left_out: For a study with `invalid = "exclude"`: the test also fails if more than
                this share of the comparisons is left out, as the rest cannot speak for them all.
        """
        __tracebackhide__ = True
        study, _ = self._loaded()
        names = {"protocol": protocol, "reference": reference, "dataset": dataset}
        claims = spelled_out(
            expecting(expects, margin, judge=judge or "", metric=metric, **names), study
        )
        results = self.results
        rows = [tested(claim, results.verdicts, results.options) for claim in claims]
        unmet = unmet_claims(rows)
        for claim in claims:
            lost, judged = lost_comparisons(claim, results.verdicts, results.options)
            if lost > most_left_out * judged:
                unmet.append(
                    f"It is undecided for {claim.judge}, as invalid verdicts leave out {lost:,} of "
                    f"{judged:,} comparisons. `judgetape replay --all` gives the causes, and "
                    "`most_left_out` the share that may be."
                )
        if unmet:
            raise CheckFailed(f"{self.path}: " + "\n".join(unmet))

    def _loaded(self) -> tuple[StudyDefinition, str]:
        __tracebackhide__ = True
        inputs = _fingerprint(self.path)
        load = partial(StudyDefinition.load, self.path)
        return self._work.once(f"load {inputs}", load, share=False), inputs

    def _replay(self, audit: bool, **options: Unpack[AnalysisOptions]) -> Results:
        __tracebackhide__ = True
        study, inputs = self._loaded()
        key = f"replay {audit} {options} {inputs} {state_of(study.cassette)}"
        results: Results = self._work.once(key, partial(replay, study, audit=audit, **options))
        # A copy has DataFrames of its own, so a test that edits one leaves the next test's alone.
        return replace(results)


def _fingerprint(path: Path) -> str:
    """Covers the study file and every file that it names: data, protocols and presets."""
    digest = sha256(bytes(path.absolute()))
    for file in (path, *(path.parent / text for text in texts_in(read_toml(path)))):
        if os.path.isfile(file):  # noqa: PTH113 (Path.is_file raises on an overlong name)
            with reading(file):
                digest.update(sha256(file.read_bytes()).digest())
    return digest.hexdigest()
