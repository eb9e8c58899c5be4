"""A diagnosis as blocks: the same ones for the page and for `judgetape diagnose`."""

import json
import re
import textwrap
from collections.abc import Iterator, Sequence

from judgetape.analysis.results import Results
from judgetape.core.text import counted
from judgetape.diagnosis.account import diagnose
from judgetape.diagnosis.measures import Diagnosis
from judgetape.diagnosis.offers import Offer
from judgetape.recording.budget import dollars
from judgetape.report.blocks import Block, Paragraph, Section, Verbatim
from judgetape.report.sections.diagnosis_tables import diagnosis_tables
from judgetape.report.sections.diagnosis_words import diagnosis_sentences
from judgetape.study.definition import StudyDefinition

_INTRODUCTION = (
    "A lock is a protocol whose deciding call sees a record in place of the answers. This account "
    "is measured on the recorded verdicts. `judgetape diagnose STUDY` prints it, and offers any "
    "experiments that are missing."
)
_METHOD = (
    "Brackets hold 95% intervals. These numbers show on which comparisons the lock does worse. "
    "That points to a cause, but does not prove it."
)


def diagnosis_section(study: StudyDefinition, results: Results) -> Iterator[Section]:
    """The report's section, if the study has a lock."""
    diagnosis = diagnose(results, study.protocols, study.judges)
    if diagnosis.locks:
        blocks = [Paragraph(_INTRODUCTION, "muted"), *diagnosis_blocks(diagnosis, results)]
        yield Section("Diagnosis of the lock", blocks, "diagnosis", "Diagnosis")


def diagnosis_blocks(diagnosis: Diagnosis, results: Results) -> Iterator[Block]:
    for title, (conclusion, *evidence) in diagnosis_sentences(diagnosis).items():
        blocks: list[Block] = [Paragraph(conclusion)]
        if evidence:
            blocks.append(Section("The evidence", list(map(Paragraph, evidence)), is_folded=True))
        yield Section(title, blocks, reach="screen")
    yield from diagnosis_tables(diagnosis, results)
    yield Section("", [Paragraph(_METHOD, "muted")], reach="screen")


def offers_section(study: StudyDefinition, offers: Sequence[Offer]) -> Iterator[Section]:
    if not offers:
        return
    where = "the study's `variants`" if study.in_code else study.path
    blocks: list[Block] = [
        Paragraph(
            "A variant reuses the records that the lock has written, and makes only a new deciding "
            f"call. Add those that you want to {where}:"
        )
    ]
    for offer in offers:
        said = f"This {offer.purpose}. It takes {counted(offer.calls, 'call')} ({_cost(offer)})."
        comment = textwrap.wrap(said, 80, initial_indent="# ", subsequent_indent="# ")
        blocks.append(Verbatim("\n".join([*comment, *_written(offer, study.in_code)])))
    blocks.append(Verbatim(f"Then record them:\n  {study.command('record')}"))
    yield Section("Variants that would tell more", blocks, reach="screen")


def _cost(offer: Offer) -> str:
    if offer.simulated:
        return "simulated and free"
    return f"about {' to '.join(map(dollars, offer.cost))}" if offer.cost else "cost unknown"


def _written(offer: Offer, in_code: bool) -> list[str]:
    if in_code:
        return [f"{offer.name!r}: {offer.table!r},"]
    # These values, as JSON, are TOML too.
    name = offer.name if re.fullmatch(r"[A-Za-z0-9_-]+", offer.name) else _json(offer.name)
    return [f"[variants.{name}]", *(f"{key} = {_json(it)}" for key, it in offer.table.items())]


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)
