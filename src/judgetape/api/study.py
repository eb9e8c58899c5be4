"""A study, as the commands and Python programs use it."""

from collections.abc import Callable
from dataclasses import replace

from judgetape.analysis.analyze import analyze_judgments
from judgetape.analysis.cell_scores import InvalidRule
from judgetape.analysis.results import SIMULATED_WARNING, Results
from judgetape.cassettes.store import Cassette
from judgetape.core.errors import CheckFailed
from judgetape.recording.plan import Plan, make_plan
from judgetape.study.baseline import baseline_of, drift, read_baseline, write_baseline
from judgetape.study.definition import StudyDefinition
from judgetape.study.replay import replay
from judgetape.study.trace import Trace, traces_of


class Study(StudyDefinition):
    """Make one with `Study.load(path)`."""

    def plan(self, *, batch: bool = False) -> Plan:
        """The calls that are recorded, stale and missing, with their tokens and cost."""
        with Cassette(self.cassette) as cassette:
            return make_plan(self, cassette, batch)

    def record(
        self,
        *,
        concurrency: int = 8,
        max_cost: float | None = None,
        batch: bool = False,
        allow_truncated: bool = False,
        progress: bool = True,
        confirm: Callable[[Plan], None] | None = None,
    ) -> Results:
        """Make the missing calls, then replay. This spends money without asking: see `plan`."""
        from judgetape.recording.record import RecordOptions, record

        record(
            self, RecordOptions(concurrency, max_cost, batch, allow_truncated, progress, confirm)
        )
        return self.replay()

    def replay(
        self, *, reference: str | None = None, invalid: InvalidRule = "exclude", audit: bool = True
    ) -> Results:
        """The results, from the cassette alone. A call that is not in it raises CassetteMiss."""
        judgments, notes = replay(self, audit)
        return analyze_judgments(
            judgments,
            seed=self.seed,
            reference=reference,
            contrasts=self.contrasts,
            invalid=invalid,
            notes=notes,
        )

    def check(self, *, update: bool = False) -> Results:
        """Replay, and raise CheckFailed unless the results are those of the baseline.

        The lock audit is left out: it is a heuristic that a later release may improve.
        """
        if not update and not self.baseline.exists():
            raise CheckFailed(
                f"{self.baseline}: there is no baseline. To write one from the cassette:\n"
                f"  {self.command('check')} --update"
            )
        # Even for an update, so that no other kind of file is ever overwritten.
        old = read_baseline(self.baseline) if self.baseline.exists() else None
        results = self.replay(audit=False)
        new = baseline_of(results)
        if update:
            write_baseline(self.baseline, new)
        elif old and (changes := drift(old, new)):
            lines = [
                f"{self.path}: the results differ from {self.baseline}.",
                *([SIMULATED_WARNING] if old.simulated or new.simulated else []),
                *changes,
                f"If this change is meant:\n  {self.command('check')} --update",
            ]
            raise CheckFailed("\n".join(lines))
        return results

    def traces(self, comparisons: set[tuple[str, str]]) -> list[Trace]:
        """The calls behind some comparisons, each given as (data set, id)."""
        chosen = [each for each in self.comparisons if (each.dataset, each.id) in comparisons]
        with Cassette(self.cassette) as cassette:
            return list(traces_of(replace(self, comparisons=chosen), cassette))
