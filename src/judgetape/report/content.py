"""What a report is made from."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from judgetape.analysis.results import Results
from judgetape.paper.claims import PaperComparison, compare_with_paper

if TYPE_CHECKING:
    from judgetape.study.definition import StudyDefinition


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

    @cached_property
    def paper(self) -> PaperComparison | None:
        """The results beside the paper's, if a `margin` is given."""
        return None if self.margin is None else compare_with_paper(self.results, self.margin)

    def json(self) -> str:
        """Return what `--json` prints."""
        return self.results.to_json(**({"paper": self.paper} if self.paper else {}))
