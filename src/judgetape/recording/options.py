"""How one run records, and the command that runs it again."""

from collections.abc import Callable
from dataclasses import dataclass
from math import isfinite

from judgetape.core.errors import InputError
from judgetape.core.verdict import Outcome
from judgetape.recording.plan import Plan
from judgetape.study.definition import StudyDefinition

DEFAULT_CONCURRENCY = 8
MOST_CONCURRENCY = 1000


@dataclass(frozen=True)
class RecordOptions:
    concurrency: int = DEFAULT_CONCURRENCY
    """Calls in flight, over all judges."""
    max_cost: float | None = None
    batch: bool = False
    allow_truncated: bool = False
    progress: bool = True
    confirm: Callable[[Plan], None] | None = None
    """Is shown the plan before any paid call, and raises to decline."""
    retry_invalid: bool = False
    allow_invalid: bool = False
    reuse: bool | None = None
    """Whether replies stored under another judge's name are this judge's. None if not yet said."""
    yes: bool = False
    """Whether consent was given on the command line. It is only repeated in advice."""
    explains_invalid: bool = True
    """Whether the run ends with advice on invalid judgments, and fails if none is valid."""

    def __post_init__(self) -> None:
        if not 1 <= self.concurrency <= MOST_CONCURRENCY:
            raise InputError(f"Concurrency must be from 1 to {MOST_CONCURRENCY:,}.")
        if self.max_cost is not None and not (isfinite(self.max_cost) and self.max_cost >= 0):
            raise InputError("The cap on cost must be a number of US dollars, 0 or more.")

    def accepts(self, outcome: Outcome) -> bool:
        """Whether such a reply is no reason to stop, however many there are."""
        is_allowed = self.allow_invalid or (self.allow_truncated and outcome == "truncated")
        return outcome == "ok" or is_allowed

    def spending_options(self) -> list[str]:
        """The options that every command which makes calls takes."""
        given = {
            "--yes": self.yes,
            f"--max-cost {self.max_cost or 0:.12g}": self.max_cost is not None,
            f"--concurrency {self.concurrency}": self.concurrency != DEFAULT_CONCURRENCY,
            "--batch": self.batch,
        }
        return [option for option, is_on in given.items() if is_on]

    def command(self, study: StudyDefinition, *more: str) -> str:
        """The same run again, with `more` options."""
        given = {
            **dict.fromkeys(self.spending_options(), True),
            "--allow-truncated": self.allow_truncated,
            "--allow-invalid": self.allow_invalid,
            "--retry-invalid": self.retry_invalid,
            "--reuse": self.reuse is True,
            "--fresh": self.reuse is False,
        } | dict.fromkeys(more, True)
        return study.command("record", *(option for option, is_on in given.items() if is_on))
