"""The judgment table: anyone's verdicts in, and ours out."""

import os
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import nullcontext
from itertools import chain
from operator import attrgetter
from pathlib import Path
from typing import Any, Unpack, get_args

from judgetape.analysis.analyze import analyze_judgments
from judgetape.analysis.arrays import ConflictingRows
from judgetape.analysis.options import AnalysisOptions
from judgetape.analysis.results import Results
from judgetape.analysis.table.columns import table_columns
from judgetape.analysis.table.formats import FORMATS, Format, FormatName, mapped_format
from judgetape.analysis.table.rows import RowReader, VerdictKind
from judgetape.core.errors import InputError, choices, spelled
from judgetape.core.files import PathLike
from judgetape.core.judgment import Judgment
from judgetape.tabular.cells import folded
from judgetape.tabular.column_names import advising
from judgetape.tabular.rows import (
    Row,
    Table,
    encoded_rows,
    names_of_files,
    save,
    table_name,
    table_rows,
)
from judgetape.tabular.table_map import Names

_PAIR_KEY = ("comparison_id", "dataset", "judge", "protocol", "repeat")

_NAME_THE_COLUMNS = "Or say what the table calls them, as in --column comparison_id=COLUMN."
_IN_PYTHON = {
    "--column": 'columns={"gold": "human"}',
    "--verdicts": 'verdicts="shown"',
    "--format": 'format="fastchat"',
    "--a-wins": 'labels={"A": "left", "B": "right", "tie": "same", "none": "error"}',
    "--ab": 'labels={"AB": "forward", "BA": "swapped"}',
}


def analyze(
    table: "Table | Sequence[Table]",
    *,
    format: FormatName | None = None,
    columns: Mapping[str, Names] | None = None,
    labels: Mapping[str, Names] | None = None,
    verdicts: VerdictKind | None = None,
    **options: Unpack[AnalysisOptions],
) -> Results:
    """Work out results from verdicts that you already have, from any tool.

    ```python
    results = analyze("verdicts.csv", columns={"gold": "human"}, by=["topic"])
    ```

    Args:
        table: A file's path, a DataFrame or a list of dicts, with a row for each judgment. A list
            of several such tables is read as one. The columns `comparison_id` and either
            `shown_verdict` or `canonical_verdict` are required. `order`, `gold`, `judge`,
            `protocol`, `dataset`, `cluster`, `length_a`, `length_b` and `repeat` are optional.
            `Results.judgments` describes them all. Other columns are metadata.
        format: "judgebench", "fastchat" or "alpaca-eval", to read that tool's own files.
        columns: The table's own name for each of the columns above, as in `{"gold": "human"}`.
        labels: The table's own words for "A", "B", "tie", "none" (no verdict) and the orders "AB"
            and "BA", as in `{"A": "left", "B": "right"}`.
        verdicts: Whether a column that is called just `verdict` is "shown" or "canonical".
        **options: The fields of `Options`, such as `reference`, `reference_judge`, `by`, `panels`,
            `intervals`, `invalid` and `seed`.
    """
    if verdicts not in (None, *get_args(VerdictKind)):
        raise InputError(f"verdicts={verdicts!r}: {choices(str(verdicts), get_args(VerdictKind))}")
    chosen = format and spelled(format, FORMATS, "format")
    if chosen and (columns or labels or verdicts):
        raise InputError(f"The format {chosen} has its own columns and labels. Give it alone.")
    form = FORMATS[chosen] if chosen else mapped_format(columns or {}, labels or {})
    by = options.get("by") or ()
    reader = RowReader(verdicts, [by] if isinstance(by, str) else by)
    try:
        for name, judge, part in _named(table):
            with nullcontext() if chosen else advising(_NAME_THE_COLUMNS):
                rows = form.rows(_rows(part, name, form, is_mapped=bool(columns)))
                reader.add_table(rows, judge, is_file=isinstance(part, str | os.PathLike))
    except InputError as error:
        # A traceback shows an error's notes, and the command does not.
        for option, argument in _IN_PYTHON.items():
            if option in str(error):
                error.add_note(f"In Python, {option} is an argument of analyze, as in {argument}.")
        raise
    reader.finish()
    judgments = reader.judgments
    if form.finish:
        form.finish(judgments)
    try:
        results = analyze_judgments(judgments, **options)
        if any(row.left_out or row.one_order for row in results.validity_rows):
            _refuse_split_pairs(judgments)
    except ConflictingRows as conflict:
        places = _places(*(reader.places[index] for index in conflict.rows))
        raise InputError(f"{places} {conflict.problem}") from None
    return results


def _named(table: Any) -> Iterator[tuple[str, str, Table]]:
    """Each table, with its name in errors and the name of its judge if it gives none."""
    is_several = isinstance(table, list | tuple) and any(
        isinstance(part, str | os.PathLike | list) or hasattr(part, "columns") for part in table[:1]
    )
    parts = table if is_several else [table]
    paths = [Path(part) for part in parts if isinstance(part, str | os.PathLike)]
    if doubled := [path for path, n in Counter(map(Path.resolve, paths)).items() if n > 1]:
        raise InputError(f"{doubled[0]}: is named twice. Name each file once.")
    names = iter(names_of_files(paths))
    for number, part in enumerate(parts, 1):
        if isinstance(part, str | os.PathLike):
            yield "", next(names), part
        elif is_several:
            yield f"Table {number}", f"judge {number}", part
        else:
            yield "", "judge", part


def _rows(table: Table, name: str, form: Format, is_mapped: bool) -> Iterator[Row]:
    marks = sorted(mark for other in FORMATS.values() for mark in other.marks)
    rows = table_rows(table, (*form.columns, *marks), name)
    if (first := next(rows, None)) is None:
        raise InputError(f"{table_name(table, name)}: holds no judgments. Is this the right table?")
    for option, other in FORMATS.items():
        if other is not form and not is_mapped and other.marks <= first.cells.keys():
            raise first.error(f"this looks like {other.title}'s output. Pass --format {option}.")
    return chain([first], rows)


def _places(one: Row, two: Row) -> str:
    if one.path == two.path:
        return f"{one.path}: {one.unit}s {one.line} and {two.line}"
    return f"{one.place} and {two.place}"


def _refuse_split_pairs(judgments: Sequence[Judgment]) -> None:
    """A name that is typed in two ways would leave a comparison out, as two lone orders."""
    lone: dict[tuple[Any, ...], int] = {}
    for index, key in enumerate(map(attrgetter(*_PAIR_KEY), judgments)):
        if lone.pop(key, None) is None:
            lone[key] = index
    alike: dict[tuple[str, ...], tuple[tuple[Any, ...], int]] = {}
    for key, index in lone.items():
        other_key, other = alike.setdefault(tuple(map(folded, key)), (key, index))
        if judgments[other].order != judgments[index].order:
            field, one, two = next(
                found
                for found in zip(_PAIR_KEY, other_key, key, strict=True)
                if found[1] != found[2]
            )
            raise ConflictingRows(
                (other, index),
                f"look like the two orders of one comparison, but {field} is {one!a} in one and "
                f"{two!a} in the other.\nSpell it in one way.",
            )


def write_judgments(path: PathLike, judgments: Sequence[Judgment]) -> None:
    """Write a table that `analyze` reads back, in the format of its suffix: CSV by default."""
    columns = table_columns(judgments)
    rows = zip(*columns.values(), strict=True)
    save({Path(path): encoded_rows(Path(path), list(columns), rows, default_suffix=".csv")})
