"""Anyone's table of verdicts, as rows of a judgment table: its own names and labels translated."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from judgetape.analysis.metrics import COSTS
from judgetape.analysis.table.columns import KNOWN_COLUMNS
from judgetape.analysis.table.rows import VERDICT_COLUMNS
from judgetape.core.comparison import WRITERS
from judgetape.core.errors import InputError, spelled
from judgetape.core.verdict import ORDERS
from judgetape.tabular.cells import plain_word
from judgetape.tabular.rows import Row
from judgetape.tabular.table_map import Names, TableMap, joined_name

_EITHER_ORDER = [f"{name}_{order.lower()}" for name in VERDICT_COLUMNS for order in ORDERS]
_JOBS = (*KNOWN_COLUMNS, *_EITHER_ORDER, *WRITERS)
_MAY_BE_NONE = {"gold": "", "order": "AB"}
_JOINED = ("comparison_id", "cluster", "judge", "protocol", "dataset")


def verdict_map(columns: Mapping[str, Names], labels: Mapping[str, Names]) -> TableMap:
    named = {spelled(job, _JOBS, "column"): names for job, names in columns.items()}
    table = TableMap(named, labels, {job: [job] for job in _JOBS})
    for job, names in table.named.items():
        if len(names) > 1 and job not in _JOINED:
            raise InputError(f"{job} takes one column, and not {', '.join(names)}.")
    return table


def translated(table: TableMap, rows: Iterable[Row]) -> Iterator[Row]:
    """The rows in our columns and words, with one judgment in each."""
    words = dict.fromkeys(("gold", *VERDICT_COLUMNS), table.verdicts) | {"order": table.orders}
    words = {column: meanings for column, meanings in words.items() if meanings}
    for typed in rows:
        whole = _renamed(table, typed) if table.named else typed
        is_long = whole.cells.keys().isdisjoint(_EITHER_ORDER)
        for row in (whole,) if is_long else _row_for_each_order(whole):
            for column in words.keys() & row.cells.keys():
                row.cells[column] = words[column].get(plain_word(text := row.text(column)), text)
            yield row


def _cells(row: Row) -> dict[str, Any]:
    """A number's own digits are found in the row's JSON, which a changed row cannot use."""
    return {
        name: row.text(name) if type(cell) is float else cell for name, cell in row.cells.items()
    }


def _renamed(table: TableMap, row: Row) -> Row:
    cells = _cells(row)
    for job, columns in table.named.items():
        row.require(*columns)
        cells.pop(job, None)
        # A cluster's column, and the parts of a joined name, such as two models, stay metadata.
        if len(columns) == 1 and job != "cluster":
            cells.pop(columns[0], None)
    for job, columns in table.named.items():
        if columns or job in _MAY_BE_NONE:
            cells[job] = joined_name(row, columns) if columns else _MAY_BE_NONE[job]
    return row.with_cells(cells)


def _row_for_each_order(row: Row) -> Iterator[Row]:
    """A row with a verdict for each order, as two. Any other column may come in twos as well."""
    cells = _cells(row)
    # A cost or a verdict for the whole row belongs to neither order.
    shared = {
        name: value
        for name, value in cells.items()
        if name not in (*COSTS, "cost", *VERDICT_COLUMNS) and not name.endswith(("_ab", "_ba"))
    }
    for order in ORDERS:
        suffix = f"_{order.lower()}"
        of_order = {name[:-3]: value for name, value in cells.items() if name.endswith(suffix)}
        if not of_order.keys().isdisjoint(VERDICT_COLUMNS):
            yield row.with_cells(shared | of_order | {"order": order})
