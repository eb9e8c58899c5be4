"""Comparisons from and to files, and from a program's own rows."""

import os
from collections.abc import Sequence
from operator import attrgetter
from pathlib import Path
from typing import Any

import msgspec

from judgetape.core import limits
from judgetape.core.comparison import Comparison, majority
from judgetape.core.errors import InputError
from judgetape.core.text import shortened
from judgetape.core.verdict import Choice
from judgetape.data.texts import inputs_of, released_context, required_text, text_or_turns
from judgetape.tabular.cells import object_cell, votes_in
from judgetape.tabular.rows import Row, Table, encoded_rows, save, stem_of, table_name, table_rows
from judgetape.tabular.table_map import label_column, other_cells

_REQUIRED = ("id", "context", "answer_a", "answer_b")
_ALWAYS_WRITTEN = (*_REQUIRED, "gold", "dataset", "rationale", "metadata")
_COLUMNS = (*_ALWAYS_WRITTEN, "inputs", "cluster", "votes")
_REQUIRED_SET, _COLUMN_SET = frozenset(_REQUIRED), frozenset(_COLUMNS)
_GOLD = {"A": Choice.A, "B": Choice.B, "TIE": Choice.TIE, "": None}


def check_count(count: int, where: object) -> None:
    if count > limits.COMPARISONS:
        raise InputError(
            f"{where}: is past the limit of {limits.COMPARISONS:,} comparisons. Use fewer."
        )


def _metadata(row: Row, has_votes: bool) -> dict[str, Any]:
    metadata = object_cell(row, "metadata", '{"topic": "law"}')
    names = metadata.get("names")
    if names is not None and not (
        isinstance(names, dict) and type(names.get("A")) is type(names.get("B")) is str
    ):
        raise row.error(
            "metadata's names must say what the rationale calls each answer, "
            'as in {"A": "Response 1", "B": "Response 2"}.'
        )
    used = _COLUMN_SET if has_votes else _COLUMN_SET - {"votes"}
    return metadata if row.cells.keys() <= used else other_cells(row.cells, used) | metadata


def _gold(row: Row) -> Choice | None:
    if "gold" not in row.cells and (misnamed := label_column(row)):
        raise row.error(
            f"found no gold, but {misnamed} looks like the label. Rename it to gold, or convert "
            f"the file with `judgetape sample table --label {misnamed}`. If the comparisons have "
            "no labels, add an empty gold."
        )
    if (typed := row.text("gold").strip().upper()) not in _GOLD:
        raise row.error(
            f"gold is {shortened(row.text('gold'))!r}, but must be A, B or tie, or empty if there "
            "is no label. `judgetape sample table` converts other labels."
        )
    return _GOLD[typed]


def _comparison(row: Row, dataset: str) -> Comparison:
    if not row.cells.keys() >= _REQUIRED_SET:
        row.require(*_REQUIRED)
    if not (id_ := row.text("id").strip()):
        raise row.error("id is empty. Give each comparison an id of its own.")
    votes = votes_in(row)
    comparison = Comparison(
        id_,
        context := text_or_turns(row, "context"),
        required_text(row, "answer_a"),
        required_text(row, "answer_b"),
        _gold(row) if "gold" in row.cells or not votes else majority(votes),
        row.text("dataset").strip() or dataset,
        row.text("rationale"),
        _metadata(row, has_votes=votes is not None),
        inputs_of(row),
        row.text("cluster").strip(),
        released_context(row, context),
        votes or {},
    )
    texts = comparison.context, comparison.answer_a, comparison.answer_b, comparison.inputs
    if not (row.json or any(texts)):
        raise row.error(
            "the context and both answers are empty, so there is nothing to judge. If the row is "
            "a sum or a remark, delete it."
        )
    return comparison


def read_comparisons(table: Table, dataset: str = "", name: str = "") -> list[Comparison]:
    """The comparisons of a file, a DataFrame or a list of dicts, in order. There is at least one.

    A row that names no data set is in `dataset`: by default the file's stem, or "data". Errors
    call a table that is no file `name`.
    """
    source = table_name(table, name)
    dataset = dataset or (stem_of(source) if isinstance(table, str | os.PathLike) else "data")
    comparisons: list[Comparison] = []
    lines: dict[tuple[str, str], int] = {}
    spellings: dict[str, str] = {}
    for row in table_rows(table, _COLUMNS, name):
        comparison = _comparison(row, dataset)
        spelling = spellings.setdefault(comparison.dataset.casefold(), comparison.dataset)
        if spelling != comparison.dataset:
            raise row.error(
                f"the data set {shortened(comparison.dataset)!r} was {shortened(spelling)!r} on an "
                f"earlier {row.unit}. Spell it one way, or it would count as two."
            )
        key = comparison.dataset, comparison.id
        if key in lines:
            raise row.error(
                f"the id {shortened(comparison.id)!r} is already used at "
                f"{source}, {row.unit} {lines[key]}. Ids must be unique within a data set."
            )
        lines[key] = row.line
        comparisons.append(comparison)
        check_count(len(comparisons), source)
    if not comparisons:
        raise InputError(f"{source}: has no comparisons. Add some, or check the path.")
    return comparisons


def encoded_comparisons(path: Path, comparisons: Sequence[Comparison]) -> bytes:
    """As JSON Lines, or in the format that the file's name asks for."""
    columns = [
        column
        for column in _COLUMNS
        if column in _ALWAYS_WRITTEN or any(map(attrgetter(column), comparisons))
    ]
    rows = map(msgspec.to_builtins, map(attrgetter(*columns), comparisons))
    return encoded_rows(path, columns, rows, ".jsonl")


def write_comparisons(
    path: Path, comparisons: Sequence[Comparison], remedy: str | None = None
) -> None:
    """With a `remedy`, a file that holds anything else is not replaced."""
    save({path: encoded_comparisons(path, comparisons)}, remedy)
