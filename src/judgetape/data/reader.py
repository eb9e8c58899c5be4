"""Files of comparisons."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import msgspec

from judgetape.core import limits
from judgetape.core.comparison import Comparison
from judgetape.core.errors import InputError
from judgetape.core.text import shortened
from judgetape.core.verdict import Choice
from judgetape.data.cells import required_text, text_or_turns
from judgetape.tabular.json_rows import parse_json
from judgetape.tabular.rows import Row, read_rows, write_rows
from judgetape.tabular.text_files import place

_REQUIRED = ("id", "context", "answer_a", "answer_b", "gold")
_COLUMNS = (*_REQUIRED, "dataset", "rationale", "metadata")
_REQUIRED_SET = frozenset(_REQUIRED)
_GOLD = {"A": Choice.A, "B": Choice.B}


def dataset_name(path: Path) -> str:
    """The file's stem: "pairs" for pairs.jsonl and for pairs.jsonl.gz."""
    return Path(path.stem).stem if path.suffix.lower() == ".gz" else path.stem


def check_count(count: int, where: object) -> None:
    if count > limits.COMPARISONS:
        raise InputError(
            f"{where}: is past the limit of {limits.COMPARISONS:,} comparisons. Use fewer."
        )


def _metadata(row: Row) -> dict[str, Any]:
    metadata = row.cells.get("metadata")
    if isinstance(metadata, str) and metadata.lstrip().startswith("{"):
        metadata = parse_json(metadata, row.path, row.line)
    elif metadata is None or (isinstance(metadata, str) and not metadata.strip()):
        metadata = {}
    if not isinstance(metadata, dict):
        raise row.error('metadata must be a JSON object, such as {"topic": "law"}, or empty.')
    names = metadata.get("names")
    if names is not None and not (
        isinstance(names, dict) and type(names.get("A")) is type(names.get("B")) is str
    ):
        raise row.error(
            "metadata's names must say what the rationale calls each answer, "
            'as in {"A": "Response 1", "B": "Response 2"}.'
        )
    return metadata


def _comparison(row: Row, dataset: str) -> Comparison:
    if not row.cells.keys() >= _REQUIRED_SET:
        row.require(*_REQUIRED)
    if not (id_ := row.text("id").strip()):
        raise row.error("id is empty. Give each comparison an id of its own.")
    if not (gold := _GOLD.get(row.text("gold").strip().upper())):
        raise row.error(
            f"gold is {shortened(row.text('gold'))!r}, but must be A or B. "
            "`judgetape sample table` converts other labels, and drops ties."
        )
    return Comparison(
        id_,
        text_or_turns(row, "context"),
        required_text(row, "answer_a"),
        required_text(row, "answer_b"),
        gold,
        row.text("dataset").strip() or dataset,
        row.text("rationale"),
        _metadata(row),
    )


def read_comparisons(path: Path) -> list[Comparison]:
    """The comparisons of a file, in its order. There is at least one."""
    dataset = dataset_name(path)
    comparisons: list[Comparison] = []
    lines: dict[tuple[str, str], int] = {}
    spellings: dict[str, str] = {}
    for row in read_rows(path, _COLUMNS):
        comparison = _comparison(row, dataset)
        spelling = spellings.setdefault(comparison.dataset.casefold(), comparison.dataset)
        if spelling != comparison.dataset:
            raise row.error(
                f"the data set {shortened(comparison.dataset)!r} was {shortened(spelling)!r} on an "
                "earlier line. Spell it one way, or it would count as two."
            )
        key = comparison.dataset, comparison.id
        if key in lines:
            raise row.error(
                f"the id {shortened(comparison.id)!r} is already used at "
                f"{place(path, lines[key])}. Ids must be unique within a data set."
            )
        lines[key] = row.line
        comparisons.append(comparison)
        check_count(len(comparisons), path)
    if not comparisons:
        raise InputError(f"{path}: has no comparisons. Add some, or check the path.")
    return comparisons


def write_comparisons(path: Path, comparisons: Iterable[Comparison]) -> None:
    """Write JSON Lines, or the format that the file's name asks for."""
    rows = (msgspec.to_builtins(comparison).values() for comparison in comparisons)
    write_rows(path, _COLUMNS, rows, default_suffix=".jsonl")
