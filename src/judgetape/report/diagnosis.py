"""What `judgetape diagnose` and `Study.diagnose` give."""

from collections.abc import Sequence
from dataclasses import dataclass

from judgetape.analysis.results import Results
from judgetape.core.json_text import json_text
from judgetape.diagnosis.measures import Diagnosis
from judgetape.diagnosis.offers import Offer
from judgetape.report.blocks import Paragraph, Section
from judgetape.report.sections.diagnosis import diagnosis_blocks, offers_section
from judgetape.report.sections.diagnosis_words import diagnosis_sentences
from judgetape.report.tables.marks import marks_of
from judgetape.report.terminal.blocks import blocks_text
from judgetape.study.definition import StudyDefinition


@dataclass(frozen=True, repr=False)
class DiagnosisReport:
    """What `Study.diagnose` returns. `print` shows what `judgetape diagnose --all` does."""

    study: StudyDefinition
    results: Results
    """The study's results, from which the diagnosis was made."""
    diagnosis: Diagnosis
    """The measures and the causes, for each judge and lock."""
    offers: Sequence[Offer]
    """The useful variants that the study lacks."""

    def __str__(self) -> str:
        return self.text(tables=True)

    __repr__ = __str__

    def text(self, tables: bool) -> str:
        """Return the diagnosis in sentences. With `tables`, all its numbers follow in tables."""
        marks, first = list(map(Paragraph, self._marks())), int(self.results.simulated)
        blocks = [
            Section("", marks[:first], reach="screen"),
            *diagnosis_blocks(self.diagnosis, self.results),
            *offers_section(self.study, self.offers),
            Section("", marks[first:], reach="screen"),
        ]
        return blocks_text(blocks, everything=tables)

    def to_json(self) -> str:
        """Return the JSON that `judgetape diagnose --json` prints, with values as fractions."""
        return json_text(
            {
                "simulated": self.results.simulated,
                "locks": self.diagnosis.locks,
                "crossings": self.diagnosis.crossings,
                "sentences": diagnosis_sentences(self.diagnosis),
                "offers": self.offers,
                "notes": self._marks(),
            }
        )

    def _marks(self) -> list[str]:
        return marks_of(self.results, self.results.simulated)
