"""The tables of a diagnosis: the parts of each lock's loss, its variants, and its curve."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict
from typing import Any, NamedTuple

from judgetape.analysis.results import Results
from judgetape.core.text import one_line
from judgetape.diagnosis.measures import Diagnosis, LockDiagnosis, Measure
from judgetape.report.sections.diagnosis_words import SYMPTOM_NAMES, number, title_of
from judgetape.report.tables.marks import marks_of
from judgetape.report.tables.numbers import Number
from judgetape.report.tables.table import Column, Line, Table

_LEVELS = (Column("Agreement (%)", "agreement"), Column("Inconsistency (%)", "inconsistency"))


class _Row(NamedTuple):
    lock: LockDiagnosis
    label: str
    protocol: str
    measures: Sequence[Measure | None]
    group: str = ""
    """In place of the judge and the lock."""


def diagnosis_tables(diagnosis: Diagnosis, results: Results) -> list[Table]:
    """Those that have a number, in the order of reading."""
    locks = diagnosis.locks
    marks = marks_of(results, any(lock.simulated for lock in locks))
    tables = [
        _table(
            "lock-loss",
            "Where the lock's loss arises",
            "The parts add up to the whole. A part below zero is one on which the lock does "
            "better than its reference.",
            [
                Column("Agreement lost (points)", "agreement_lost", 0),
                Column("Inconsistency added (points)", "inconsistency_added", 0),
            ],
            (row for lock in locks for row in _parts(lock)),
            marks,
        ),
        _table(
            "lock-variants",
            "Variants, against the lock's verdicts on its whole records",
            "Changed is the share of a variant's verdicts that differ from the lock's.",
            [
                Column("Changed (%)", "changed"),
                Column("Agreement (points)", "agreement", 0),
                Column("Inconsistency (points)", "inconsistency", 0),
            ],
            (
                _Row(lock, trial.variant, trial.variant, [trial.changed, *trial.difference])
                for lock in locks
                for trial in lock.experiments
            ),
            marks,
        ),
        _table(
            "omission-curve",
            "How the lock does as more of its record is left out",
            "Each list item of the evidence record is left out at the first column's chance.",
            [Column("Omitted (%)", "omitted"), *_LEVELS],
            (row for lock in locks for row in _curve(lock)),
            marks,
            plot=(0, 1),
            joined=True,
        ),
        _table(
            "writer-reader",
            "Writer against reader",
            "Each evidence record is decided by its own writer, and by other judges.",
            _LEVELS,
            (row for lock in locks for row in _readers(lock)),
            marks,
        ),
    ]
    return [table for table in tables if table.lines]


def _parts(lock: LockDiagnosis) -> Iterator[_Row]:
    yield _Row(lock, f"all, against {lock.reference}", lock.lock, list(lock.loss))
    for symptom, part in lock.parts.items():
        yield _Row(lock, SYMPTOM_NAMES[symptom], lock.lock, list(part))


def _curve(lock: LockDiagnosis) -> Iterator[_Row]:
    points = [(trial.variant, trial.omit, trial.level) for trial in lock.curve]
    for name, share, level in [(lock.lock, 0.0, lock.level), *points] if points else ():
        if level.inconsistency:
            exact = Measure(share, share, share, level.inconsistency.n)
            yield _Row(lock, name, name, [exact, *level])


def _readers(lock: LockDiagnosis) -> Iterator[_Row]:
    others = [
        (trial.reader, trial.variant, trial.level)
        for trial in lock.experiments
        if trial.role == "reader"
    ]
    for reader, name, level in [(lock.judge, lock.lock, lock.level), *others] if others else ():
        yield _Row(lock, f"read by {reader}", name, list(level), f"written by {title_of(lock)}")


def _table(
    name: str,
    title: str,
    caption: str,
    columns: Sequence[Column],
    given: Iterable[_Row],
    marks: Sequence[str],
    **looks: Any,
) -> Table:
    rows = [row for row in given if any(row.measures)]
    # With no labels there is no agreement, and so no column for it.
    kept = [at for at in range(len(columns)) if any(row.measures[at] for row in rows)]
    lines = [
        Line(
            row.group or title_of(row.lock),
            one_line(row.label),
            [_entry(row.measures[at]) for at in kept],
            row.protocol,
        )
        for row in rows
    ]
    records: list[dict[str, object]] = [
        {
            "judge": row.lock.judge,
            "lock": row.lock.lock,
            "row": row.label,
            "metric": column.metric,
            **asdict(measure),
            "simulated": row.lock.simulated,
        }
        for row in rows
        for column, measure in zip(columns, row.measures, strict=True)
        if measure
    ]
    shown = [columns[at] for at in kept]
    return Table(name, title, caption, shown, lines, records, marks, is_chart=True, **looks)


def _entry(measure: Measure | None) -> Number:
    return Number(measure.value) if measure and measure.low == measure.high else number(measure)
