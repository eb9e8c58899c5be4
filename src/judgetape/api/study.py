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
from judgetape.study.check import check
from judgetape.study.definition import StudyDefinition
from judgetape.study.replay import replay
from judgetape.study.settings import as_in_a_file

if TYPE_CHECKING:
    import pandas as pd

    from judgetape.report.terminal.diagnosis import DiagnosisReport


class Study:
    """Judges, protocols and comparisons, with the cassette that holds their calls.

    It takes every key of a study file, and checks them in the same way. Paths start from the
    working folder. `Study.load` reads a file instead.

    - `data` is a DataFrame, a list of dicts, a path, or a list of DataFrames and paths. Each row
      has `id`, `context`, `answer_a`, `answer_b` and, where there is a label, `gold`.
    - `judges` gives each judge by its name: a dict such as `{"provider": "openai", "model": …}`,
      a `FunctionJudge`, a `Scorer` or another `Judge`.
    - `protocols` lists built-in names, paths of protocol files, and dicts with such a file's keys.
    - `cassette` is the folder of recorded calls, and `baseline` the file that `check` reads.
    - `repeats` is how often each judgment is made, and `attempts` how often a call is tried
      for a readable reply. `seed` decides simulated judges and the bootstrap.
    - `panels` gives judges that are a majority of others: `{"jury": {"judges": ["a", "b", "c"]}}`.
    - `variants` gives experiments on stored records: `{"again": {"of": "evidence-lock"}}`.
    - `labeller` is the judge that labels the other judges' explanations, by name or as a dict.
    - `contrasts`, `intervals`, `by` and `reference_judge` choose the statistics, as in `replay`.
    """

    def __init__(self, **keys: Any) -> None:
        tables = _tables(keys.pop("data")) if "data" in keys else {}
        settings = as_in_a_file(keys) | ({"data": list(tables)} if tables else {})
        in_memory = {name: table for name, table in tables.items() if table is not None}
        self._definition = StudyDefinition.of(settings, Path("study"), in_memory)

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Read the study file `path`, or the study.toml of that folder."""
        return cls._holding(StudyDefinition.load(path))

    @classmethod
    def _holding(cls, definition: StudyDefinition) -> Self:
        study = cls.__new__(cls)
        study._definition = definition
        return study

    def __repr__(self) -> str:
        study = self._definition
        protocols = ", ".join(each.name for each in study.protocols)
        return (
            f"<Study {study.file or 'in code'}{study.selection}: "
            f"{counted(len(study.comparisons), 'comparison')}; "
            f"judges {', '.join(study.judges)}; protocols {protocols}>"
        )

    @property
    def path(self) -> Path:
        """The study file, from whose folder its other paths start. In code it is only a name."""
        return self._definition.path

    def pilot(self, limit: int) -> Self:
        """The study of the first `limit` comparisons, taken from the data sets in turn."""
        return self._holding(self._definition.pilot(limit))

    def shard(self, index: int, count: int) -> Self:
        """Part `index` (from 1) of `count`, for splitting a recording over machines."""
        return self._holding(self._definition.shard(index, count))

    def plan(self, *, batch: bool = False) -> Plan:
        """The calls that are recorded, stale and missing, and their cost, live or in a `batch`."""
        return plan_of(self._definition, batch)

    def record(
        self,
        *,
        concurrency: int = 8,
        max_cost: float | None = None,
        batch: bool = False,
        retry_invalid: bool = False,
        allow_invalid: bool = False,
        allow_truncated: bool = False,
        progress: bool = True,
        confirm: Callable[[Plan], None] | None = None,
    ) -> Results:
        """Make the missing calls, then replay. This spends money without asking: see `plan`.

        Args:
            concurrency: The most calls that are in flight at once, over all judges.
            max_cost: The most that this run may spend, in US dollars.
            batch: Use the providers' batch APIs.
            retry_invalid: Ask again where a judgment ended with no verdict.
            allow_invalid: Go on when many replies give no verdict. By default the run stops.
            allow_truncated: Go on when many replies are truncated.
            progress: Report progress to standard error.
            confirm: A function that is given the plan before any paid call. It raises an
                exception to decline.
        """
        from judgetape.recording.record import RecordOptions, record

        options = RecordOptions(
            concurrency,
            max_cost,
            batch,
            allow_truncated,
            progress,
            confirm,
            retry_invalid=retry_invalid,
            allow_invalid=allow_invalid,
        )
        record(self._definition, options)
        return self.replay()

    def replay(self, *, audit: bool = True, **options: Unpack[AnalysisOptions]) -> Results:
        """The results, from the cassette alone. A call that is not in it raises CassetteMiss.

        `options` take the place of the study's own choices, for this replay alone:

        - `reference` is the protocol, and `reference_judge` the judge, that the others are
          contrasted with. `contrasts` lists (protocol, reference) pairs.
        - `by` lists the keys to slice by, and `panels` gives each panel's judges by its name.
        - `intervals` is "robust" or "bootstrap".
        - With `invalid="wrong"`, an invalid verdict is a miss, and does not leave its comparison
          out.

        `audit` runs the lock audit, and works out the costs in dollars.
        """
        return replay(self._definition, audit=audit, **options)

    def diagnose(self, *, reference: str | None = None) -> "DiagnosisReport":
        """What each lock's loss goes with, from the cassette alone. Print it for the account.

        `reference` is the protocol against which the loss is measured. By default it is
        `structured`, else `standard`, else the first whose deciding call sees both answers.
        """
        from judgetape.api.diagnosis import diagnose_study

        return diagnose_study(self._definition, reference)

    def calls(self) -> "pd.DataFrame":
        """The recorded calls, one in each row. It works while some are still missing, too.

        - `judge`, `protocol`, `dataset`, `comparison_id`, `order` and `repeat` name the judgment,
          as in `Results.judgments`. `stage` and `attempt` name the call within it.
        - `answered_by` is the judge that replied: for a labelling call, say, the labeller.
          `model` is the model that its server named, and `simulated` marks a simulated reply.
        - `system` and `prompt` are the messages, and `reply` is the text that came back.
        - `outcome` is ok, truncated, refused, unreadable or rejected.
        - `record` is what a stage passed on, and `explanation` is a deciding call's reasoning.
        - `verdict_label` is the judge's own word for its verdict. `shown_verdict` is the position
          that it means, and `canonical_verdict` the answer. `score` is a scoring stage's number.
        - `input_tokens`, `output_tokens` and `reasoning_tokens` are missing where unreported.
        """
        return calls_frame(self._definition)

    def check(self, *, update: bool = False) -> Results:
        """Raise CheckFailed unless a replay gives the baseline's results. `update` writes it."""
        return check(self._definition, update)


def _tables(data: Any) -> dict[str, Any]:
    """Each table by the name that messages give it. A path is such a name, with no table."""
    is_several = isinstance(data, list | tuple) and data and not isinstance(data[0], Mapping)
    tables: dict[str, Any] = {}
    for number, each in enumerate(data if is_several else [data], 1):
        if isinstance(each, str | os.PathLike):
            if os.fspath(each) in tables:
                raise InputError(f"study: data: {each} is given twice. Take one out.")
            tables[os.fspath(each)] = None
        elif isinstance(each, Iterable) and not isinstance(each, Mapping | bytes):
            tables[f"data[{number - 1}]" if is_several else "data"] = each
        else:
            raise InputError(
                f"study: data: is a {type(each).__name__}. Give a DataFrame, a list with a dict "
                "for each comparison, or the paths of data files."
            )
    return tables


def definition_of(study: Study) -> StudyDefinition:
    return study._definition
