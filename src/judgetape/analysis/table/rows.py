"""One row of a judgment table, as people and programs write it, read into a Judgment."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypeVar, get_args

from judgetape.analysis.metrics import COSTS
from judgetape.core.comparison import GoldOrigin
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
from judgetape.tabular.rows import Row

VerdictKind = Literal["shown", "canonical"]
Meaning = TypeVar("Meaning")

REQUIRED = ("comparison_id", "judge", "protocol", "order", "gold")
VERDICT_COLUMNS = ("shown_verdict", "canonical_verdict", "verdict")
AUDIT_COLUMNS = LockAudit.__struct_fields__

_DECISION = ("order", *VERDICT_COLUMNS, "gold", "repeat", "outcome", "simulated")
_FLAGS = {
    **dict.fromkeys(("true", "yes", "1", "1.0"), True),
    **dict.fromkeys(("false", "no", "0", "0.0", ""), False),
}
_GOLD = {"a": Choice.A, "b": Choice.B}
_VERDICTS: dict[str, Mapping[str, Any]] = {
    "canonical": {**_GOLD, "tie": Choice.TIE, "": None},
    "shown": {
        **{position.value.lower(): position for position in Position},
        **{"first": Position.FIRST, "second": Position.SECOND, "": None},
    },
}
_ORDERS: dict[str, Order] = {order.lower(): order for order in ORDERS}
_OUTCOMES: dict[str, Outcome] = {outcome: outcome for outcome in get_args(Outcome)}
_ORIGINS: dict[str, GoldOrigin] = {origin: origin for origin in get_args(GoldOrigin)}
# A spreadsheet may group thousands, and a data frame with gaps writes 12 as 12.0.
_WHOLE_NUMBER = re.compile(r"([0-9]{1,15}|[1-9][0-9]{0,2}(?:[,'\s][0-9]{3}){1,4})(?:[.,]00?)?")
# R writes 100000 as 1e+05.
_WITH_EXPONENT = re.compile(r"[0-9](?:\.[0-9]+)?[eE]\+?0?[0-9]")


class RowReader:
    """Reads the rows of one table. Its few distinct decisions are each checked once."""

    def __init__(self, verdicts: VerdictKind | None, default_dataset: str) -> None:
        self._verdicts = verdicts
        self._default_dataset = default_dataset
        self._decisions: dict[tuple[object, ...], tuple[Any, ...]] = {}
        self._names: dict[tuple[str, str], str] = {}
        self._spellings: dict[tuple[str, str], tuple[str, Row]] = {}
        self._has_dataset: bool | None = None

    def __call__(self, row: Row) -> Judgment:
        cells = row.cells
        typed = tuple([row.text(column) if column in cells else None for column in _DECISION])
        if (decision := self._decisions.get(typed)) is None:
            row.require(*REQUIRED)
            decision = self._decisions[typed] = self._decision(row)
        if self._has_dataset is None:
            self._has_dataset = "dataset" in cells
        elif self._has_dataset != ("dataset" in cells):
            raise row.error("only some rows have a dataset. Give one in every row, or in none.")
        judgment = Judgment(
            self._name(row, "comparison_id"),
            self._name(row, "dataset") if self._has_dataset else self._default_dataset,
            self._name(row, "judge"),
            self._name(row, "protocol"),
            *decision,
        )
        for column in COSTS:
            if column in cells:
                setattr(judgment, column, _whole_number(row, column))
        if "gold_origin" in cells:
            remedy = "Use synthetic or model-labelled, or leave it empty."
            judgment.gold_origin = _meaning(row, "gold_origin", _ORIGINS, remedy)
        if _has_all(row, RATIONALE_LABELS):
            judgment.labels = tuple(_flag(row, label) for label in RATIONALE_LABELS)
            judgment.labels_simulated = _flag(row, "labels_simulated")
        if _has_all(row, AUDIT_COLUMNS):
            judgment.audit = LockAudit(
                _flag(row, "names_winner"),
                _share(row, "copied_share", most=1),
                _share(row, "length_ratio", most=1e9),
            )
        return judgment

    def _name(self, row: Row, column: str) -> str:
        typed = row.text(column)
        if (name := self._names.get((column, typed))) is None:
            if not typed.strip():
                row.require(column)
                raise row.error(f"{column} is empty. Give one in every row.")
            name = self._names[column, typed] = unicodedata.normalize("NFC", typed.strip())
            # Ids may well differ by letter case alone.
            if column != "comparison_id":
                first, where = self._spellings.setdefault((column, name.casefold()), (name, row))
                if first != name:
                    raise row.error(
                        f"{column} is {shortened(name)!r}, but was {shortened(first)!r} at "
                        f"{where.place}. Spell it one way, or it would count as two."
                    )
        return name

    def _decision(self, row: Row) -> tuple[Any, ...]:
        """A Judgment's fields from `order` to `simulated`."""
        order = _meaning(row, "order", _ORDERS, "Use AB if answer A was shown first, else BA.")
        gold = _meaning(row, "gold", _GOLD, "Use A or B, and drop rows that have no strict label.")
        choice = self._choice(row, order)
        implied: Outcome = "unreadable" if choice is None else "ok"
        outcome = _meaning(
            row, "outcome", {**_OUTCOMES, "": implied}, f"Use one of: {', '.join(_OUTCOMES)}."
        )
        if outcome != "ok" and choice is not None:
            raise row.error(
                f"the outcome is {outcome}, but there is a verdict. Empty one or the other."
            )
        repeat = _whole_number(row, "repeat")
        return (
            order,
            None if choice is None else to_shown(choice, order),
            choice,
            gold,
            1 if repeat is None else repeat,
            implied if outcome == "ok" else outcome,
            _flag(row, "simulated"),
        )

    def _choice(self, row: Row, order: Order) -> Choice | None:
        kinds = zip(VERDICT_COLUMNS, ("shown", "canonical", self._verdicts), strict=True)
        found: dict[str, Choice | None] = {}
        for column, kind in kinds:
            if kind and column in row.cells:
                remedy = "Use A, B or tie, or leave it empty if the judge gave no verdict."
                verdict = _meaning(row, column, _VERDICTS[kind], remedy)
                is_position = isinstance(verdict, Position)
                found[column] = to_canonical(verdict, order) if is_position else verdict
        if not found and "verdict" in row.cells:
            raise row.error(
                "a column called verdict is ambiguous.\nPass --verdicts shown if A means the "
                "answer that was shown first, or --verdicts canonical if A is the same answer "
                "in both orders."
            )
        if not found:
            row.require("shown_verdict or canonical_verdict")
        if len(set(found.values())) > 1:
            said = " and ".join(f"{column} {row.text(column).strip()!r}" for column in found)
            raise row.error(
                f"{said} disagree in order {order}.\nIn order BA the answer shown first is B. "
                "Correct the row, or keep only the column that is right."
            )
        return next(iter(found.values()))


def _value(row: Row, column: str) -> str:
    """A cell that is not a name. R writes NA where it has no value."""
    text = row.text(column).strip()
    return "" if text == "NA" else text


def _meaning(row: Row, column: str, meanings: Mapping[str, Meaning], remedy: str) -> Meaning:
    text = _value(row, column)
    if text.lower() not in meanings:
        raise row.error(f"{column} is {repr(shortened(text)) if text else 'empty'}. {remedy}")
    return meanings[text.lower()]


def _flag(row: Row, column: str) -> bool:
    return _meaning(row, column, _FLAGS, "Use true or false.")


def _whole_number(row: Row, column: str) -> int | None:
    text = _value(row, column)
    if text.isdecimal() and len(text) < 16:
        return int(text)
    if not text:
        return None
    if _WITH_EXPONENT.fullmatch(text):
        text = f"{float(text):.15g}"
    if not (found := _WHOLE_NUMBER.fullmatch(text)):
        raise row.error(
            f"{column} is {shortened(text)!r}. Use a whole number, 0 or more, in plain digits."
        )
    return int(re.sub(r"\D", "", found[1]))


def _share(row: Row, column: str, most: float) -> float:
    text = row.text(column).strip()
    try:
        if 0 <= (value := float(text.replace(",", "."))) <= most:
            return value
    except ValueError:
        pass
    raise row.error(f"{column} is {shortened(text)!r}. Use a fraction, such as 0.25.")


def _has_all(row: Row, columns: Sequence[str]) -> bool:
    """Whether a group of columns, which only means something whole, is filled in."""
    if row.cells.keys().isdisjoint(columns):
        return False
    empty = [column for column in columns if not _value(row, column)]
    if empty and len(empty) < len(columns):
        raise row.error(f"has no {', '.join(empty)}. Give all of {', '.join(columns)}, or none.")
    return not empty
