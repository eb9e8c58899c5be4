"""Anyone's table of verdicts, as rows of a judgment table: its own names and labels translated."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from msgspec.structs import replace

from judgetape.analysis.metrics import COSTS
from judgetape.analysis.table.columns import KNOWN_COLUMNS
from judgetape.analysis.table.rows import VERDICT_COLUMNS
from judgetape.core.comparison import WRITERS
from judgetape.core.errors import InputError, spelled
from judgetape.core.verdict import ORDERS
from judgetape.tabular.column_names import ColumnNames
from judgetape.tabular.labels import label_meanings, plain_label
from judgetape.tabular.rows import Row

Names = str | Sequence[str]

_EITHER_ORDER = {f"{name}_{order.lower()}": name for name in VERDICT_COLUMNS for order in ORDERS}
_LABELLED = ("gold", *VERDICT_COLUMNS)
_MAY_BE_NONE = {"gold": "", "order": "AB"}
_JOINED = ("comparison_id", "cluster", "judge", "protocol", "dataset")
_LABEL_KINDS = ("A", "B", "tie", "none", "AB", "BA")


def _listed(names: Any) -> list[str]:
    each = names if isinstance(names, list | tuple) else [names]
    return ["" if name is None else str(name) for name in each]


class Layout:
    def __init__(self, columns: Mapping[str, Names], labels: Mapping[str, Names]) -> None:
        known = (*KNOWN_COLUMNS, *_EITHER_ORDER, *WRITERS)
        given = {spelled(name, known, "column"): _listed(own) for name, own in columns.items()}
        self.header = [*(name for own in given.values() for name in own if name), *known]
        spell = ColumnNames(self.header).names
        self._columns = {
            name: [spell([each], "")[0] for each in own if each] for name, own in given.items()
        }
        for name, own in self._columns.items():
            if len(own) > 1 and name not in _JOINED:
                raise InputError(f"{name} takes one column, and not {', '.join(own)}.")
        self.renames = bool(self._columns)
        words = {spelled(kind, _LABEL_KINDS, "label"): _listed(it) for kind, it in labels.items()}
        meanings = label_meanings(*(words.get(kind, ()) for kind in _LABEL_KINDS[:3]))
        self._verdicts = {plain_label(label): "" for label in words.get("none", ())}
        self._verdicts |= {label: choice.value for label, choice in meanings.items()}
        self._orders = {plain_label(it): order for order in ORDERS for it in words.get(order, ())}

    def rows(self, rows: Iterable[Row]) -> Iterator[Row]:
        for row in rows:
            row = self._renamed(row) if self.renames else row
            is_long = row.cells.keys().isdisjoint(_EITHER_ORDER.keys())
            for each in (row,) if is_long else _each_order(row):
                yield self._relabelled(each) if self._verdicts or self._orders else each

    def _renamed(self, row: Row) -> Row:
        cells = {name: _kept(row, name) for name in row.cells}
        for name, own in self._columns.items():
            row.require(*own)
            # The parts of a joined name, such as two models, are still metadata.
            for column in own if len(own) == 1 and name != "cluster" else ():
                cells.pop(column, None)
            cells.pop(name, None)
        for name, own in self._columns.items():
            if own or name in _MAY_BE_NONE:
                parts = [row.text(column).strip() for column in own] or [_MAY_BE_NONE[name]]
                cells[name] = "/".join(parts) if any(parts) else ""
        return replace(row, cells=cells, json="")

    def _relabelled(self, row: Row) -> Row:
        cells = row.cells
        for column in (*_LABELLED, "order"):
            if column in cells:
                words = self._orders if column == "order" else self._verdicts
                cells[column] = words.get(plain_label(typed := row.text(column)), typed)
        return row


def _kept(row: Row, name: str) -> Any:
    """A number's own digits are found in the row's JSON, which a changed row cannot use."""
    return row.text(name) if type(row.cells[name]) is float else row.cells[name]


def _each_order(row: Row) -> Iterator[Row]:
    """A row with a verdict for each order, as two. Any other column may come in twos as well."""
    cells = {name: _kept(row, name) for name in row.cells}
    # A cost or a verdict for the whole row belongs to neither order.
    shared = {
        name: value
        for name, value in cells.items()
        if name not in (*COSTS, "cost", *VERDICT_COLUMNS) and not name.endswith(("_ab", "_ba"))
    }
    for order in ORDERS:
        suffix = f"_{order.lower()}"
        own = {name[:-3]: value for name, value in cells.items() if name.endswith(suffix)}
        if not own.keys().isdisjoint(VERDICT_COLUMNS):
            yield replace(row, cells=shared | own | {"order": order}, json="")
