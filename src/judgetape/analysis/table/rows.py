"""The rows of a judgment table, as people and programs write them, read into judgments."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import product
from typing import Any, Literal, get_args

from judgetape.analysis.metrics import COSTS
from judgetape.analysis.result_rows import POOLED
from judgetape.analysis.table.columns import KNOWN_COLUMNS
from judgetape.core import limits
from judgetape.core.comparison import GoldOrigin, group_name, majority
from judgetape.core.judgment import RATIONALE_LABELS, Judgment, LockAudit
from judgetape.core.text import shortened
from judgetape.core.verdict import (
    ORDERS,
    Choice,
    Order,
    Outcome,
    Position,
    to_canonical,
    to_shown,
)
from judgetape.tabular.cells import (
    flag,
    folded,
    meaning_of,
    number,
    object_cell,
    value_in,
    votes_in,
    whole_number,
)
from judgetape.tabular.column_names import bare_name
from judgetape.tabular.rows import Row
from judgetape.tabular.table_map import label_column, other_cells

VerdictKind = Literal["shown", "canonical"]

DEFAULT_PROTOCOL = "default"
VERDICT_COLUMNS = ("shown_verdict", "canonical_verdict", "verdict")
AUDIT_COLUMNS = LockAudit.__struct_fields__

_DECISION = ("order", *VERDICT_COLUMNS, "gold", "repeat", "outcome", "simulated", "preference")
_KNOWN = frozenset(KNOWN_COLUMNS) - {"votes"}
_COUNTS = (*COSTS, "length_a", "length_b")
_RARE = frozenset(
    {"verdict_label", "cost", "changed", "gold_origin", "preference", "random_label", "votes"}
    | {*RATIONALE_LABELS, *AUDIT_COLUMNS}
)
_ABSENT = (object(),) * len(_DECISION)
_LIKE_AN_ORDER = re.compile(
    r"swap|flip|revers|(?:^|_)(?:order(?:ing)?|position|shown_first)(?:$|_)"
)
_NAME_THEM = "Name other labels with --a-wins, --b-wins, --tie or --no-verdict."
_CHOICES = {"a": Choice.A, "b": Choice.B, "tie": Choice.TIE, "": None}
_VERDICTS: dict[str, Mapping[str, Any]] = {
    "canonical": _CHOICES,
    "shown": {
        **{position.value.lower(): position for position in Position},
        **{"first": Position.FIRST, "second": Position.SECOND, "": None},
    },
}
_ORDERS: dict[str, Order] = {order.lower(): order for order in ORDERS}
_OUTCOMES: dict[str, Outcome] = {outcome: outcome for outcome in get_args(Outcome)}
_ORIGINS: dict[str, GoldOrigin] = {origin: origin for origin in get_args(GoldOrigin)}


class RowReader:
    """Reads the rows of tables into `judgments`. `by` names the columns that slice the results."""

    def __init__(self, verdicts: VerdictKind | None, by: Iterable[str]) -> None:
        self.judgments: list[Judgment] = []
        self.places: list[Row] = []
        """For each judgment, its row without the cells."""
        self._verdicts = verdicts
        self._by = set(map(bare_name, by))
        # A table has few distinct decisions and names, so each is checked once.
        self._decisions: dict[tuple[object, ...], tuple[Any, ...]] = {}
        self._names: dict[str, dict[str, str]] = defaultdict(dict)
        self._spellings: dict[tuple[str, str], tuple[str, Row]] = {}
        self._metadata: dict[tuple[str, str], dict[str, str]] = {}
        self._varying: set[str] = set()
        self._named: dict[str, bool] = {}

    def add_table(self, rows: Iterable[Row], judge: str, is_file: bool) -> None:
        """`judge` is for a table that names none."""
        # Each table may name its judge or not. Without a data set, its ids would match no others.
        self._named = {
            column: is_named for column, is_named in self._named.items() if column == "dataset"
        }
        defaults = {"dataset": POOLED, "judge": judge, "protocol": DEFAULT_PROTOCOL}
        for row in rows:
            names = [self._name_or(row, column, name) for column, name in defaults.items()]
            dataset, judge, protocol = names
            id_ = self._name(row, "comparison_id")
            judgment = Judgment(id_, dataset, judge, protocol, *self._known_decision(row))
            judgment.judge_is_file = is_file and "judge" not in row.cells
            judgment.metadata = self._metadata_of(row, (dataset, id_))
            for column in row.cells.keys() & _COUNTS:
                setattr(judgment, column, whole_number(row, column))
            if value_in(row, "cluster"):
                judgment.cluster = self._name(row, "cluster")
            if not _RARE.isdisjoint(row.cells):
                _read_rare_columns(row, judgment)
            self.judgments.append(judgment)
            self.places.append(row.with_cells({}))

    def finish(self) -> None:
        """A column that differs between a comparison's rows describes its judgments, and not it."""
        for metadata, key in product(self._metadata.values(), self._varying):
            metadata.pop(key, None)

    def _metadata_of(self, row: Row, comparison: tuple[str, str]) -> dict[str, str]:
        """The one dict that all judgments of the comparison share."""
        metadata = self._metadata.setdefault(comparison, {})
        if len(self._metadata) > limits.COMPARISONS:
            raise row.error(f"is past the limit of {limits.COMPARISONS:,} comparisons. Split it.")
        if _KNOWN.issuperset(row.cells):
            return metadata
        cells = {name: cell for name, cell in row.cells.items() if name not in _KNOWN}
        if "votes" in cells and votes_in(row) is not None:
            del cells["votes"]
        values = other_cells(cells, {"metadata", *self._varying})
        if self._by:
            values |= {name: cell for name, cell in cells.items() if bare_name(name) in self._by}
        if str(cells.get("metadata", "{")).startswith("{"):
            values |= object_cell(row, "metadata", "{}")
        for key, value in values.items():
            group = group_name(value)
            first = metadata.setdefault(key, group) if group else group
            if first != group and folded(first) != folded(group):
                if bare_name(key) in self._by:
                    raise row.error(
                        f"{key} is {group!r}, but was {first!r} for the same comparison. Results "
                        "can only be sliced by what is the same in all of a comparison's rows."
                    )
                self._varying.add(key)
        return metadata

    def _name_or(self, row: Row, column: str, default: str) -> str:
        is_named = column in row.cells
        if self._named.setdefault(column, is_named) != is_named:
            raise row.error(f"only some rows have a {column}. Give it in every row, or in none.")
        return self._name(row, column) if is_named else default

    def _known_decision(self, row: Row) -> tuple[Any, ...]:
        typed = tuple(map(row.cells.get, _DECISION, _ABSENT))
        try:
            return self._decisions.get(typed) or self._decisions.setdefault(
                typed, self._decision(row)
            )
        except TypeError:  # A cell holds a list or an object, which cannot be a key.
            return self._decision(row)

    def _name(self, row: Row, column: str) -> str:
        typed = row.text(column)
        if (name := self._names[column].get(typed)) is None:
            if not typed.strip():
                _require(row, column)
                raise row.error(f"{column} is empty. Give one in every row.")
            name = self._names[column][typed] = unicodedata.normalize("NFC", typed.strip())
            # Ids may well differ by letter case alone.
            if column not in ("comparison_id", "cluster"):
                first, where = self._spellings.setdefault((column, folded(name)), (name, row))
                if first != name:
                    raise row.error(
                        f"{column} is {shortened(name)!r}, but was {shortened(first)!r} at "
                        f"{where.place}. Spell it one way, or it would count as two."
                    )
        return name

    def _decision(self, row: Row) -> tuple[Any, ...]:
        """A Judgment's fields from `order` to `simulated`."""
        choice = self._choice(row, order := _order(row))
        gold = _gold(row)
        implied: Outcome = "unreadable" if choice is None else "ok"
        outcome = meaning_of(
            row, "outcome", {**_OUTCOMES, "": implied}, f"Use one of: {', '.join(_OUTCOMES)}."
        )
        if outcome != "ok" and choice is not None:
            raise row.error(
                f"the outcome is {outcome}, but there is a verdict. Empty one or the other."
            )
        repeat = whole_number(row, "repeat")
        return (
            order,
            None if choice is None else to_shown(choice, order),
            choice,
            gold,
            1 if repeat is None else repeat,
            implied if outcome == "ok" else outcome,
            flag(row, "simulated"),
        )

    def _choice(self, row: Row, order: Order) -> Choice | None:
        kinds = zip(VERDICT_COLUMNS, ("shown", "canonical", self._verdicts), strict=True)
        found: dict[str, Choice | None] = {}
        for column, kind in kinds:
            if kind and column in row.cells:
                remedy = f"Use A, B or tie, or leave it empty if there was none.\n{_NAME_THEM}"
                verdict = meaning_of(row, column, _VERDICTS[kind], remedy)
                is_position = isinstance(verdict, Position)
                found[column] = to_canonical(verdict, order) if is_position else verdict
        if not found and "verdict" in row.cells:
            raise row.error(
                "a column called verdict is ambiguous.\nPass --verdicts shown if A means the "
                "answer that was shown first, or --verdicts canonical if A is the same answer "
                "in both orders."
            )
        if (
            not any(found.values())
            and (preference := number(row, "preference", most=1)) is not None
        ):
            return Choice.TIE if preference == 0.5 else Choice.A if preference > 0.5 else Choice.B
        if not found and "preference" in row.cells:
            return None
        if not found:
            _require(row, "shown_verdict or canonical_verdict")
        if len(set(found.values())) > 1:
            said = " and ".join(f"{column} {row.text(column).strip()!r}" for column in found)
            raise row.error(
                f"{said} disagree in order {order}.\nIn order BA the answer shown first is B. "
                "Correct the row, or keep only the column that is right."
            )
        return next(iter(found.values()))


def _read_rare_columns(row: Row, judgment: Judgment) -> None:
    judgment.verdict_label = row.text("verdict_label")
    judgment.cost = number(row, "cost")
    judgment.preference = number(row, "preference", most=1)
    judgment.random_label = "random_label" in row.cells and flag(row, "random_label")
    judgment.votes = votes_in(row) or {}
    if "gold" not in row.cells:
        judgment.gold = majority(judgment.votes)
    if value_in(row, "changed"):
        judgment.changed = flag(row, "changed")
    if "gold_origin" in row.cells:
        remedy = "Use synthetic or model-labelled, or leave it empty."
        judgment.gold_origin = meaning_of(row, "gold_origin", _ORIGINS, remedy)
    if _has_all(row, RATIONALE_LABELS):
        judgment.labels = tuple(flag(row, label) for label in RATIONALE_LABELS)
        judgment.labels_simulated = flag(row, "labels_simulated")
    if _has_all(row, AUDIT_COLUMNS):
        shares = number(row, "copied_share", most=1) or 0.0, number(row, "length_ratio") or 0.0
        judgment.audit = LockAudit(flag(row, "names_winner"), *shares)


def _has_all(row: Row, columns: Sequence[str]) -> bool:
    """Whether a group of columns, which only means something whole, is filled in."""
    if row.cells.keys().isdisjoint(columns):
        return False
    empty = [column for column in columns if not value_in(row, column)]
    if empty and len(empty) < len(columns):
        raise row.error(f"has no {', '.join(empty)}. Give all of {', '.join(columns)}, or none.")
    return not empty


def _require(row: Row, column: str) -> None:
    if column not in row.cells:
        raise row.error(
            f"found no {column}. The row has: {shortened(', '.join(row.cells), 200)}.\n"
            f"Say which column it is, as in --column {column.split()[0]}=COLUMN."
        )


def _order(row: Row) -> Order:
    if "order" in row.cells:
        remedy = (
            "Use AB if answer A was shown first, else BA, or name other labels with --ab and --ba."
        )
        return meaning_of(row, "order", _ORDERS, remedy)
    if misnamed := next(filter(_LIKE_AN_ORDER.search, row.cells), None):
        raise row.error(
            f"found no order. If {misnamed} tells it, pass --column order={misnamed}.\n"
            "If each order has a verdict column of its own, pass --column shown_verdict_ab=COLUMN "
            "and --column shown_verdict_ba=COLUMN, or canonical in place of shown if A is the same "
            "answer in both. If answer A always came first, pass --column order=."
        )
    return "AB"


def _gold(row: Row) -> Choice | None:
    if "gold" not in row.cells and (misnamed := label_column(row, unless="preference")):
        raise row.error(
            f"found no gold. If {misnamed} is the human label, pass --column gold={misnamed}. "
            "If there is none, pass --column gold=."
        )
    remedy = f"Use A, B or tie, or leave it empty if there is no label.\n{_NAME_THEM}"
    return meaning_of(row, "gold", _CHOICES, remedy)
