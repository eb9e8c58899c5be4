"""A diagnosis as blocks: the same ones for the page and for `judgetape diagnose`."""

import json
import re
import textwrap
from collections.abc import Iterator, Sequence

from judgetape.analysis.results import Results
from judgetape.core.text import counted
from judgetape.diagnosis.measures import Diagnosis, LockDiagnosis
from judgetape.diagnosis.offers import Offer
from judgetape.recording.budget import dollars
from judgetape.report.blocks import Block, Paragraph, Section, Verbatim
from judgetape.report.sections.diagnosis_tables import diagnosis_tables
from judgetape.report.sections.diagnosis_words import (
    conclusions,
    crossing_sentences,
    details,
    summary,
    title_of,
)
from judgetape.study.definition import StudyDefinition

_INTRODUCTION = (
    "In a lock, a writer makes an evidence record, and a reader decides from that alone. A "
    "stage is blamed only on evidence that tells the two apart. `judgetape diagnose STUDY` names "
    "the experiment that would tell most."
)
_MOST_SUMMARIES = 3
_LOSS_THAT_MATTERS = 0.05


def diagnosis_section(diagnosis: Diagnosis, results: Results) -> Section:
    blocks = [Paragraph(_INTRODUCTION, "muted"), *diagnosis_blocks(diagnosis, results)]
    return Section("Diagnosis of the lock", blocks, "diagnosis", "Diagnosis")


def diagnosis_blocks(diagnosis: Diagnosis, results: Results) -> Iterator[Block]:
    for lock in diagnosis.locks:
        blocks: list[Block] = list(map(Paragraph, conclusions(lock)))
        if more := list(map(Paragraph, details(lock))):
            blocks.append(Section("More detail", more, is_folded=True))
        yield Section(title_of(lock), blocks)
    for title, sentences in crossing_sentences(diagnosis).items():
        yield Section(title, list(map(Paragraph, sentences)))
    yield from diagnosis_tables(diagnosis, results)


def first_screen(diagnosis: Diagnosis) -> Iterator[Block]:
    """The largest loss in full, and a line for each of the next few."""
    ranked = sorted(
        diagnosis.locks,
        key=lambda lock: (-lock.size, -max((loss.value for loss in lock.losses), default=-1)),
    )
    for worst in ranked[:1]:
        yield Section(title_of(worst), list(map(Paragraph, conclusions(worst))))
    losing = [lock for lock in ranked[1:] if lock.blames]
    lines = list(map(summary, losing[:_MOST_SUMMARIES]))
    if more := len(losing[_MOST_SUMMARIES:]):
        lines.append(f"A smaller loss is shown for {more:,} more.")
    if sound := [lock for lock in ranked[1:] if not lock.blames]:
        names = title_of(sound[0]) if len(sound) == 1 else f"{len(sound):,} more"
        lines.append(f"No loss is shown for {names}.")
    yield Section("Other judges and locks", list(map(Paragraph, lines)))


def other_advice(study: StudyDefinition, diagnosis: Diagnosis) -> Iterator[Block]:
    """What to do next where no variant would help."""
    locks = diagnosis.locks
    if any("missing" in lock.symptoms for lock in locks):
        command = study.command("record", "--retry-invalid")
        yield Verbatim(f"Once the invalid replies' cause is mended, ask again:\n  {command}")
    elif any(_leaves_room(lock) for lock in locks):
        yield Paragraph(
            "More comparisons would tell most, since the intervals leave much room. "
            "`judgetape power` says how many it takes."
        )


def _leaves_room(lock: LockDiagnosis) -> bool:
    """Whether a loss that matters, or its stage, may have been missed for want of data."""
    if lock.blames:
        return not lock.evidence
    return any(loss.high is None or loss.high > _LOSS_THAT_MATTERS for loss in lock.losses)


def offers_section(title: str, study: StudyDefinition, offers: Sequence[Offer]) -> Section:
    """What to add to the study, with what each would show and cost."""
    blocks: list[Block] = []
    for offer in offers:
        said = f"This {offer.purpose}. It takes {counted(offer.calls, 'call')} ({_cost(offer)})."
        if offer.new_judge:
            said += (
                f" First add another model as the judge {offer.new_judge!r}, with protocols = []."
            )
        comment = textwrap.wrap(said, 80, initial_indent="# ", subsequent_indent="# ")
        blocks.append(Verbatim("\n".join([*comment, *_written(offer, study.in_code)])))
    if blocks:
        where = "the study's `variants`" if study.in_code else study.path
        blocks.append(Verbatim(f"Add that to {where}, and run: {study.command('record')}"))
    return Section(title, blocks)


def _cost(offer: Offer) -> str:
    if offer.simulated:
        return "simulated and free"
    if not offer.cost:
        return "cost unknown"
    price = " at your judge's price" if offer.new_judge else ""
    return f"about {' to '.join(map(dollars, offer.cost))}{price}"


def _written(offer: Offer, in_code: bool) -> list[str]:
    if in_code:
        return [f"{offer.name!r}: {offer.table!r},"]
    # These values, as JSON, are TOML too.
    name = offer.name if re.fullmatch(r"[A-Za-z0-9_-]+", offer.name) else _json(offer.name)
    return [
        f"[variants.{name}]",
        *(f"{key} = {_json(value)}" for key, value in offer.table.items()),
    ]


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)
