"""What a report says, whichever way it is rendered."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from judgetape.analysis.results import Results
from judgetape.paper.claims import PaperComparison, compare_with_paper
from judgetape.report.tables.paper import NOTHING_TO_COMPARE, paper_tables
from judgetape.report.tables.rates import rate_tables
from judgetape.report.tables.table import Table
from judgetape.report.tables.validity import validity_tables

if TYPE_CHECKING:
    from judgetape.study.definition import StudyDefinition


@dataclass(frozen=True, repr=False)
class Content:
    results: Results
    """The results that the report shows."""
    study: "StudyDefinition | None" = None
    """With it come the protocols' flows, and the calls in the explorer."""
    margin: float | None = None
    """With it, the paper's claims are tested, and "close" means within this fraction."""

    @cached_property
    def paper(self) -> PaperComparison | None:
        return None if self.margin is None else compare_with_paper(self.results, self.margin)

    @cached_property
    def tables(self) -> dict[str, Table]:
        """Every table that the results have numbers for, by name."""
        others = [*validity_tables(self.results)]
        others += paper_tables(self.results, self.paper) if self.paper else ()
        return rate_tables(self.results) | {table.name: table for table in others}

    @property
    def notes(self) -> list[str]:
        is_unlike_the_paper = self.paper is not None and not self.paper.figures
        return [*self.results.notes, *[NOTHING_TO_COMPARE] * is_unlike_the_paper]

    def json(self) -> str:
        """What `--json` prints."""
        return self.results.to_json(**({"paper": self.paper} if self.paper else {}))
