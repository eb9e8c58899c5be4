"""The judgment table: anyone's verdicts in, and ours out."""

import os
from bisect import bisect_right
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
from judgetape.analysis.results import POOLED, Results
from judgetape.analysis.table.columns import table_columns
from judgetape.analysis.table.formats import FORMATS, FormatName, refuse_other_format
from judgetape.analysis.table.layout import translated, verdict_map
from judgetape.analysis.table.metadata import MetadataReader
from judgetape.analysis.table.rows import RowReader, VerdictKind
from judgetape.core import limits
from judgetape.core.errors import InputError, choices, spelled
from judgetape.core.files import PathLike
from judgetape.core.judgment import Judgment
from judgetape.tabular.cells import folded
from judgetape.tabular.column_names import advising
from judgetape.tabular.rows import Row, Table, names_of_files, table_name, table_rows, write_rows
from judgetape.tabular.table_map import Names, TableMap

_PAIR_KEY = ("comparison_id", "dataset", "judge", "protocol", "repeat")
_FORMAT_MARKS = sorted(mark for form in FORMATS.values() for mark in form.marks)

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
        format: "judgebench" or "fastchat", to read that tool's own files.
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
    by = options.get("by") or ()
    reading = _Reading(chosen, verdict_map(columns or {}, labels or {}), verdicts, by)
    try:
        for name, judge, part in _named(table):
            with nullcontext() if chosen else advising(_NAME_THE_COLUMNS):
                reading.add(part, name, judge)
        judgments = reading.finish()
    except InputError as error:
        # A traceback shows an error's notes, and the command does not.
        for option, argument in _IN_PYTHON.items():
            if option in str(error):
                error.add_note(f"In Python, {option} is an argument of analyze, as in {argument}.")
        raise
    try:
        results = analyze_judgments(judgments, **options)
        if any(row.left_out or row.one_order for row in results.validity_rows):
            _refuse_split_pairs(judgments)
    except ConflictingRows as conflict:
        raise InputError(f"{reading.places(*conflict.rows)} {conflict.problem}") from None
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


class _Reading:
    """The judgments of several tables, and where each came from."""

    def __init__(
        self, format: str | None, layout: TableMap, verdicts: VerdictKind | None, by: Sequence[str]
    ) -> None:
        self._format = format
        self._layout = layout
        self._read = RowReader(verdicts, default_dataset=POOLED)
        self._metadata = MetadataReader([by] if isinstance(by, str) else by)
        self._judgments: list[Judgment] = []
        self._lines: list[int] = []
        self._first_rows: dict[int, Row] = {}

    def add(self, table: Table, name: str, judge: str) -> None:
        form = FORMATS[self._format] if self._format else None
        header = form.columns if form else self._layout.header
        rows = table_rows(table, (*header, *_FORMAT_MARKS), name)
        if (first := next(rows, None)) is None:
            raise InputError(
                f"{table_name(table, name)}: holds no judgments. Is this the right table?"
            )
        if not self._layout.named:
            refuse_other_format(first, self._format)
        self._first_rows[len(self._lines)] = first
        is_file = isinstance(table, str | os.PathLike)
        rows = chain([first], rows)
        for row in form.rows(rows) if form else translated(self._layout, rows):
            judgment = self._read(row, judge)
            judgment.judge_is_file = is_file and "judge" not in row.cells
            judgment.metadata = self._metadata(row, (judgment.dataset, judgment.comparison_id))
            self._judgments.append(judgment)
            self._lines.append(row.line)
            if len(self._metadata) > limits.COMPARISONS:
                raise row.error(
                    f"is past the limit of {limits.COMPARISONS:,} comparisons. Split it."
                )

    def finish(self) -> list[Judgment]:
        self._metadata.finish()
        if self._format and (finish := FORMATS[self._format].finish):
            finish(self._judgments)
        return self._judgments

    def places(self, *indices: int) -> str:
        starts = list(self._first_rows)
        one, two = (self._first_rows[starts[bisect_right(starts, at) - 1]] for at in indices)
        first, second = (self._lines[at] for at in indices)
        if one is two:
            return f"{one.path}: {one.unit}s {first} and {second}"
        return f"{one.path}, {one.unit} {first} and {two.path}, {two.unit} {second}"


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
    write_rows(Path(path), list(columns), rows, default_suffix=".csv")
