"""What `diagnose` says of a study's locks, as a part of its report."""

from typing import NamedTuple

from judgetape.diagnosis.account import diagnose
from judgetape.report.content import Content
from judgetape.report.tables.diagnosis import diagnosis_tables
from judgetape.report.tables.diagnosis_words import diagnosis_sentences
from judgetape.report.tables.table import Table


class Account(NamedTuple):
    paragraphs: dict[str, list[str]]
    """Under a title for each judge and lock. The first is the conclusion."""
    tables: dict[str, Table]


def account_of(content: Content) -> Account:
    """It is empty without a study that has a lock."""
    if content.study is None:
        return Account({}, {})
    results = content.results
    diagnosis = diagnose(results.rows, content.study.protocols, content.study.judges)
    tables = diagnosis_tables(diagnosis, results)
    return Account(diagnosis_sentences(diagnosis), {table.name: table for table in tables})
