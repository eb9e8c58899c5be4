"""A study, as Python programs hold it."""

import os
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, Unpack

from judgetape.analysis.options import AnalysisOptions
from judgetape.analysis.results import Results
from judgetape.api.calls import calls_frame
from judgetape.core.errors import InputError
from judgetape.core.files import PathLike
from judgetape.core.text import counted
from judgetape.recording.plan import Plan, plan_of
from judgetape.study.check import check, require_verdicts
from judgetape.study.definition import StudyDefinition
from judgetape.study.replay import replay
from judgetape.study.settings import as_in_a_file

if TYPE_CHECKING:
    import pandas as pd

    from judgetape.report.diagnosis import DiagnosisReport
    from judgetape.report.drift import DriftReport


class Study:
    """Comparisons, judges and protocols, with the cassette that holds their calls.

    ```python
    study = Study.load("study.toml")
    study = Study(data="pairs.jsonl", judges={"sim": {"provider": "simulated"}})
    ```

    The constructor's `keys` are those of a study file, and only `data` and `judges` are required.
    Paths start from the working folder.

    - `data` is a DataFrame, a list of dicts, a path, or a list of DataFrames and paths. Each row
      has `id`, `context`, `answer_a`, `answer_b` and, where there is a label, `gold`.
    - `judges` is a dict of judges by name. Each is a `FunctionJudge`, a `Scorer`, another `Judge`,
      or a dict such as `{"provider": "openai", "model": "gpt-5.5"}`.
    - `protocols` lists built-in names, paths of protocol files, dicts with such a file's keys, and
      functions that take a `Case`.
    - `cassette` is the folder of recorded calls, and `baseline` is the file that `check` reads.
    - `labels` lists the paths of filled sheets from `judgetape label`, one for each rater.
    - `repeats` is how many times each judgment is made.
    - `attempts` is how many times a call is made while its reply is truncated, refused or
      unreadable.
    - `seed` is the seed of simulated judges and of the bootstrap.
    - `panels` adds judges that take a majority vote: `{"jury": {"judges": ["a", "b", "c"]}}`.
    - `variants` adds experiments on stored records: `{"again": {"of": "evidence-lock"}}`.
    - `claims` states the study's questions: `{"good": {"metric": "agreement", "above": 0.7}}`.
    - `stop_early=True` records a judge's protocol only until the claims on it are settled.
    - `labeller` is the judge that labels the other judges' explanations, by name or as a dict.
    - `contrasts`, `intervals`, `invalid`, `random_labels`, `by` and `reference_judge` are as in
      `replay`.
    """

    def __init__(self, **keys: Any) -> None:
        tables = _tables(keys.pop("data")) if "data" in keys else {}
        settings = as_in_a_file(keys) | ({"data": list(tables)} if tables else {})
        in_memory = {name: table for name, table in tables.items() if table is not None}
        self._definition = StudyDefinition.of(settings, Path("study"), in_memory)

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Read the study file at `path`. If `path` is a folder, read its `study.toml`."""
        return cls._holding(StudyDefinition.load(path))

    @classmethod
    def _holding(cls, definition: StudyDefinition) -> Self:
        study = cls.__new__(cls)
        study._definition = definition
        return study

    def __repr__(self) -> str:
        study = self._definition
        protocols = ", ".join(protocol.name for protocol in study.protocols)
        return (
            f"<Study {study.file or 'in code'}{study.selection}: "
            f"{counted(len(study.comparisons), 'comparison')}; "
            f"judges {', '.join(study.judges)}; protocols {protocols}>"
        )

    @property
    def path(self) -> Path:
        """The path of the study file. A study that is built in code has only the name `study`."""
        return self._definition.path

    def pilot(self, limit: int) -> Self:
        """Return a study of the first `limit` comparisons, taken from the data sets in turn.

        It shares this study's cassette, so the full study reuses its calls.
        """
        return self._holding(self._definition.pilot(limit))

    def shard(self, index: int, count: int) -> Self:
        """Return part `index` of `count`, to split a recording over machines.

        Parts count from 1. Copy the files of their cassettes into one folder afterwards.
        """
        return self._holding(self._definition.shard(index, count))

    def plan(self, *, batch: bool = False, reuse: bool = False) -> Plan:
        """Count the calls that `record` would make, and estimate their cost. This needs no key.

        Print the plan to see it as a table. With `batch`, it uses the prices of the batch APIs.
        With `reuse`, it plans for `record(reuse=True)`.
        """
        return plan_of(self._definition, batch, reuse=bool(reuse))

    def record(
        self,
        *,
        concurrency: int = 8,
        max_cost: float | None = None,
        batch: bool = False,
        reuse: bool | None = None,
        retry_invalid: bool = False,
        allow_invalid: bool = False,
        allow_truncated: bool = False,
        progress: bool = True,
        confirm: Callable[[Plan], None] | None = None,
    ) -> Results:
        """Make the calls that the cassette lacks, and return the results.

        A plan that may cost over $10 raises `InputError`, unless `max_cost` or `confirm` is given.
        If the run stops early, it raises `RecordingIncomplete`, and calling it again resumes.

        Args:
            concurrency: The most calls to make at once, over all judges.
            max_cost: The most that this run may spend, in US dollars.
            batch: Use the providers' batch APIs, which cost half as much and can take a day.
            reuse: What to do if missing calls are stored under another judge's name, or for an
                earlier text of the judge's function. True takes those replies, and False makes new
                calls. By default it raises `InputError` before any call.
            retry_invalid: Also ask again where a judgment ended with no verdict.
            allow_invalid: Go on even if many replies give no verdict. By default the run stops.
            allow_truncated: Go on even if many replies are truncated.
            progress: Report progress to standard error.
            confirm: A function that is given the plan before any paid call. It raises an exception
                to decline.
        """
        from judgetape.recording.record import RecordOptions, record

        options = RecordOptions(
            concurrency,
            max_cost,
            batch,
            allow_truncated,
            progress,
            confirm,
            reuse=reuse,
            retry_invalid=retry_invalid,
            allow_invalid=allow_invalid,
        )
        record(self._definition, options)
        return self.replay()

    def replay(self, *, audit: bool = True, **options: Unpack[AnalysisOptions]) -> Results:
        """Work out the results from the cassette alone. A missing call raises `CassetteMiss`.

        `options` are the fields of `Options`. They replace the study's own choices, for this replay
        alone. These are the usual ones:

        - `reference` is the protocol that the others are contrasted with, and `reference_judge` is
          the judge. `contrasts` lists (protocol, reference) pairs instead.
        - `by` lists the keys to slice by, and `panels` gives each panel's judges under its name.
        - `intervals` is "robust" or "bootstrap".
        - `invalid="exclude"` leaves out a comparison that has an invalid judgment. By default that
          judgment counts as wrong.
        - `random_labels=True` says that the labels are a random sample, and so corrects win rates.

        `audit=False` saves time by skipping the lock audit and the costs in dollars. If a judge has
        no valid verdict under a protocol, this raises `CheckFailed`.
        """
        return require_verdicts(self._definition, replay(self._definition, audit=audit, **options))

    def diagnose(self, **options: Unpack[AnalysisOptions]) -> "DiagnosisReport":
        """Find each lock's loss, its symptom and the stage to blame. Print the result.

        `options` are as in `replay`, and `reference` is the protocol against which the loss is
        measured. By default it is `structured` if the study has it, then `standard`, and then the
        first protocol whose deciding call sees both answers.
        """
        from judgetape.api.diagnosis import diagnose_study

        return diagnose_study(self._definition, **options)

    def drift(
        self,
        n: int = 100,
        *,
        concurrency: int = 8,
        max_cost: float | None = None,
        batch: bool = False,
        progress: bool = True,
        confirm: Callable[[Plan], None] | None = None,
    ) -> "DriftReport":
        """Judge `n` recorded comparisons afresh, twice, and report whether a judge has changed.

        Print the report, or test its `has_drifted`. The calls go into a folder beside the cassette,
        which stays as it is. `concurrency`, `max_cost`, `batch`, `progress` and `confirm` are as in
        `record`.
        """
        from judgetape.api.drift import DriftOptions, drift

        options = DriftOptions(
            concurrency, max_cost, batch, progress=progress, confirm=confirm, n=n
        )
        return drift(self._definition, options)

    def calls(self) -> "pd.DataFrame":
        """Return a DataFrame with a row for each recorded call. Missing calls are left out.

        - `judge`, `protocol`, `dataset`, `comparison_id`, `order` and `repeat` name the judgment,
          as in `Results.judgments`. `stage` and `attempt` name the call within it.
        - `answered_by` is the judge that replied. It differs from `judge` for a labeller's call, or
          for a variant that has another judge decide.
        - `model` is the model that the server named, and `simulated` marks a simulated reply.
        - `system` and `prompt` are the messages, and `reply` is the text that came back.
        - `outcome` is "ok", "truncated", "refused", "unreadable" or "rejected".
        - `record` is what a stage passed on, and `explanation` is a deciding call's reasoning.
        - `verdict_label` is the judge's own word for its verdict. `shown_verdict` is the position
          that this word means, and `canonical_verdict` is the answer that stood there.
        - `score` is the number that a scoring stage gave.
        - `input_tokens`, `output_tokens` and `reasoning_tokens` count the call's tokens. They are
          missing if the server did not report them.
        """
        return calls_frame(self._definition)

    def check(self, *, update: bool = False) -> Results:
        """Replay the study, and raise `CheckFailed` if a claim does not hold or a result has moved.

        With `update`, write the results to the baseline instead. Either way they are returned.
        """
        return check(self._definition, update)


def _tables(data: Any) -> dict[str, Any]:
    """Each table by the name that messages give it. A path is such a name, with no table."""
    is_several = isinstance(data, list | tuple) and data and not isinstance(data[0], Mapping)
    tables: dict[str, Any] = {}
    for number, table in enumerate(data if is_several else [data], 1):
        if isinstance(table, str | os.PathLike):
            if os.fspath(table) in tables:
                raise InputError(f"study: data: {table} is given twice. Take one out.")
            tables[os.fspath(table)] = None
        elif isinstance(table, Iterable) and not isinstance(table, Mapping | bytes):
            tables[f"data[{number - 1}]" if is_several else "data"] = table
        else:
            raise InputError(
                f"study: data: is a {type(table).__name__}. Give a DataFrame, a list with a dict "
                "for each comparison, or the paths of data files."
            )
    return tables


def definition_of(study: Study) -> StudyDefinition:
    return study._definition
