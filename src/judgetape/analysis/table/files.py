"""The judgment table: anyone's verdicts in, and ours out."""

import os
import unicodedata
from collections.abc import Iterator, Sequence
from operator import attrgetter
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

from judgetape.analysis.analyze import analyze_judgments
from judgetape.analysis.arrays import ConflictingRows
from judgetape.analysis.cell_scores import InvalidRule
from judgetape.analysis.contrasts import Pair
from judgetape.analysis.results import POOLED, Results
from judgetape.analysis.table.columns import MAIN_COLUMNS, table_columns
from judgetape.analysis.table.rows import RowReader, VerdictKind
from judgetape.core import limits
from judgetape.core.errors import InputError, choices
from judgetape.core.files import PathLike
from judgetape.core.judgment import Judgment
from judgetape.core.seed import DEFAULT_SEED
from judgetape.tabular.column_names import ColumnNames
from judgetape.tabular.rows import Row, read_rows, write_rows

if TYPE_CHECKING:
    import pandas as pd

_READ_COLUMNS = (*MAIN_COLUMNS, "verdict")
_PAIR_KEY = ("comparison_id", "dataset", "judge", "protocol", "repeat")


class _FrameRow(Row):
    @property
    def place(self) -> str:
        return f"{self.path}, row {self.line}"


def analyze(
    table: "PathLike | pd.DataFrame",
    *,
    reference: str | None = None,
    contrasts: Sequence[Pair] | None = None,
    invalid: InvalidRule = "exclude",
    verdicts: VerdictKind | None = None,
    seed: int = DEFAULT_SEED,
) -> Results:
    """Results from a judgment table: the path of a CSV or JSON Lines file, or a DataFrame.

    Every protocol is contrasted with `reference`, which is `standard` if there is one.
    `invalid="wrong"` counts an invalid verdict as a miss, and does not leave its comparison out.
    `verdicts` says whether a column called just `verdict` is "shown" or "canonical".
    """
    if verdicts not in (None, *get_args(VerdictKind)):
        raise InputError(f"verdicts={verdicts!r}: {choices(str(verdicts), get_args(VerdictKind))}")
    if isinstance(table, str | os.PathLike):
        source, unit, rows = Path(table), "lines", read_rows(Path(table), _READ_COLUMNS)
    else:
        source = Path("The DataFrame")
        unit, rows = "rows", _frame_rows(table, source)
    read = RowReader(verdicts, default_dataset=POOLED)
    judgments: list[Judgment] = []
    lines: list[int] = []
    comparisons = set()
    for row in rows:
        judgments.append(judgment := read(row))
        lines.append(row.line)
        comparisons.add((judgment.dataset, judgment.comparison_id))
        if len(comparisons) > limits.COMPARISONS:
            raise row.error(f"is past the limit of {limits.COMPARISONS:,} comparisons. Split it.")
    if not judgments:
        raise InputError(f"{source}: holds no judgments. Is this the right table?")
    try:
        results = analyze_judgments(
            judgments, seed=seed, reference=reference, contrasts=contrasts, invalid=invalid
        )
        if any(row.left_out for row in results.validity_rows):
            _refuse_split_pairs(judgments)
    except ConflictingRows as conflict:
        first, second = (lines[index] for index in conflict.rows)
        raise InputError(f"{source}: {unit} {first} and {second} {conflict.problem}") from None
    return results


def _refuse_split_pairs(judgments: Sequence[Judgment]) -> None:
    """A name that is typed in two ways would leave a comparison out, as two lone orders."""
    lone: dict[tuple[Any, ...], int] = {}
    for index, key in enumerate(map(attrgetter(*_PAIR_KEY), judgments)):
        if lone.pop(key, None) is None:
            lone[key] = index
    alike: dict[tuple[str, ...], tuple[tuple[Any, ...], int]] = {}
    for key, index in lone.items():
        other_key, other = alike.setdefault(tuple(map(_folded, key)), (key, index))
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


def _folded(name: object) -> str:
    return "".join(unicodedata.normalize("NFKC", str(name)).casefold().split()).strip(".\0")


def _frame_rows(frame: "pd.DataFrame", source: Path) -> Iterator[Row]:
    """Rows as the text that a file would hold, numbered from 0 as `iloc` numbers them."""
    import pandas as pd

    if not isinstance(frame, pd.DataFrame):
        raise InputError(f"A table is a path or a DataFrame, and not a {type(frame).__name__}.")
    if indexed := [name for name in frame.index.names if name and name not in frame.columns]:
        frame = frame.reset_index(indexed)
    names = ColumnNames(_READ_COLUMNS).names(map(str, frame.columns), str(source))
    texts = frame.astype(object).where(frame.notna(), "").to_numpy().tolist()
    for number, values in enumerate(texts):
        if any(cells := list(map(str, values))):
            yield _FrameRow(source, number, dict(zip(names, cells, strict=True)))


def write_judgments(path: PathLike, judgments: Sequence[Judgment]) -> None:
    """Write a table that `analyze` reads back, in the format of its suffix: CSV by default."""
    columns = table_columns(judgments)
    rows = zip(*columns.values(), strict=True)
    write_rows(Path(path), list(columns), rows, default_suffix=".csv")
