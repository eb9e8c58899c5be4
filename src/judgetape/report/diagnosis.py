"""What `judgetape diagnose` and `Study.diagnose` give."""

from collections.abc import Sequence
from dataclasses import dataclass

from judgetape.analysis.results import Results
from judgetape.core.json_text import json_text
from judgetape.diagnosis.measures import Diagnosis
from judgetape.diagnosis.offers import Offer, best_offer
from judgetape.report.blocks import Paragraph, Section
from judgetape.report.sections.diagnosis import (
    diagnosis_blocks,
    first_screen,
    offers_section,
    other_advice,
)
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
    """The loss, symptoms and blame, for each judge and lock."""
    offers: Sequence[Offer]
    """The useful variants that the study lacks."""

    def __str__(self) -> str:
        return self.text(tables=True)

    __repr__ = __str__

    @property
    def next(self) -> Offer | None:
        """The one of `offers` that would tell most, or None if there is no loss to look into."""
        return best_offer(self.diagnosis, self.offers)

    def text(self, tables: bool) -> str:
        """Return one screen. With `tables`, return every lock, table and offer instead."""
        marks, first = list(map(Paragraph, self._marks())), int(self.results.simulated)
        best = [self.next] if self.next else []
        experiment = offers_section("The experiment that would tell most", self.study, best)
        if not best:
            experiment = Section("", list(other_advice(self.study, self.diagnosis)))
        if tables:
            others = [offer for offer in self.offers if offer not in best]
            further = offers_section("Other experiments", self.study, others)
            body = [*diagnosis_blocks(self.diagnosis, self.results), experiment, further]
        else:
            body = [*first_screen(self.diagnosis), experiment]
            marks.append(Paragraph("Brackets hold 95% intervals. For all the numbers, add --all."))
        return blocks_text([Section("", marks[:first]), *body, Section("", marks[first:])], True)

    def to_json(self) -> str:
        """Return the JSON that `judgetape diagnose --json` prints, with values as fractions."""
        return json_text(
            {
                "simulated": self.results.simulated,
                "locks": self.diagnosis.locks,
                "crossings": self.diagnosis.crossings,
                "sentences": diagnosis_sentences(self.diagnosis),
                "next": self.next,
                "offers": self.offers,
                "notes": self._marks(),
            }
        )

    def _marks(self) -> list[str]:
        return marks_of(self.results, self.results.simulated)
