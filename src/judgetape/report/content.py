"""What a report is made from."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from judgetape.analysis.results import Results
from judgetape.paper.claims import PaperComparison, compare_with_paper

if TYPE_CHECKING:
    from judgetape.diagnosis.measures import Diagnosis
    from judgetape.study.definition import StudyDefinition


@dataclass
class CallSummary:
    """What the cassette says of the calls that one judge answered."""

    total: int = 0
    is_simulated: bool = False
    days: set[str] = field(default_factory=set)
    models: Counter[str] = field(default_factory=Counter)
    """As the replies name them, which may not be as they were asked for."""
    hosts: Counter[str] = field(default_factory=Counter)
    settings: dict[str, list[Any]] = field(default_factory=dict)
    """The values that each setting of its requests took, by a name such as "reasoning.effort"."""


@dataclass(frozen=True, repr=False)
class Content:
    results: Results
    """The results that the report shows."""
    study: "StudyDefinition | None" = None
    """With it come the protocols' flows, the diagnosis, and the calls in the explorer."""
    margin: float | None = None
    """With it, the paper's claims are tested, and "close" means within this fraction."""
    is_public: bool = False
    """Whether the report must hold nothing that a user or a model wrote."""
    read_from: Sequence[Path] = ()
    """The judgment tables behind the results."""
    given: Mapping[str, Any] = field(default_factory=dict)
    """The keywords with which the results were computed. @private"""
    calls: Mapping[str, CallSummary] = field(default_factory=dict)
    """By the judge that answered them. @private"""

    @cached_property
    def paper(self) -> PaperComparison | None:
        """The results beside the paper's, if a `margin` is given."""
        return None if self.margin is None else compare_with_paper(self.results, self.margin)

    @cached_property
    def diagnosis(self) -> "Diagnosis | None":
        """The diagnosis of the study's locks, from the same `results`. None if it has no lock."""
        if self.study is None:
            return None
        # Imported here, so that `check` and `analyze` start without it.
        from judgetape.diagnosis.account import diagnose

        found = diagnose(self.results, self.study.protocols, self.study.judges)
        return found if found.locks else None

    def json(self) -> str:
        """Return what `--json` prints."""
        return self.results.to_json(**({"paper": self.paper} if self.paper else {}))
