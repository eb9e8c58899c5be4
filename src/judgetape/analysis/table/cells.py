"""The single values of a judgment table, as people and programs write them."""

import re
from collections.abc import Mapping, Sequence
from typing import TypeVar

from judgetape.core.text import shortened
from judgetape.tabular.rows import Row

Meaning = TypeVar("Meaning")

_FLAGS = {
    **dict.fromkeys(("true", "yes", "1", "1.0"), True),
    **dict.fromkeys(("false", "no", "0", "0.0", ""), False),
}
# A spreadsheet may group thousands, and a data frame with gaps writes 12 as 12.0.
_WHOLE_NUMBER = re.compile(r"([0-9]{1,15}|[1-9][0-9]{0,2}(?:[,'\s][0-9]{3}){1,4})(?:[.,]00?)?")
# R writes 100000 as 1e+05.
_WITH_EXPONENT = re.compile(r"[0-9](?:\.[0-9]+)?[eE]\+?0?[0-9]")


def value_in(row: Row, column: str) -> str:
    """A cell that is not a name. R writes NA where it has no value."""
    text = row.text(column).strip()
    return "" if text == "NA" else text


def meaning_of(row: Row, column: str, meanings: Mapping[str, Meaning], remedy: str) -> Meaning:
    text = value_in(row, column)
    if text.lower() not in meanings:
        raise row.error(f"{column} is {repr(shortened(text)) if text else 'empty'}. {remedy}")
    return meanings[text.lower()]


def flag(row: Row, column: str) -> bool:
    return meaning_of(row, column, _FLAGS, "Use true or false.")


def whole_number(row: Row, column: str) -> int | None:
    cell = row.cells.get(column)
    if type(cell) is int and 0 <= cell < 10**15:
        return cell
    if type(cell) is str and cell.isdecimal() and len(cell) < 16:
        return int(cell)
    if not (text := value_in(row, column)):
        return None
    if _WITH_EXPONENT.fullmatch(text):
        text = f"{float(text):.15g}"
    if not (found := _WHOLE_NUMBER.fullmatch(text)):
        raise row.error(
            f"{column} is {shortened(text)!r}. Use a whole number, 0 or more, in plain digits."
        )
    return int(re.sub(r"\D", "", found[1]))


def share(row: Row, column: str, most: float) -> float:
    text = row.text(column).strip().removeprefix("$")
    try:
        if 0 <= (value := float(text.replace(",", "."))) <= most:
            return value
    except ValueError:
        pass
    raise row.error(f"{column} is {shortened(text)!r}. Use a number, such as 0.25.")


def has_all(row: Row, columns: Sequence[str]) -> bool:
    """Whether a group of columns, which only means something whole, is filled in."""
    if row.cells.keys().isdisjoint(columns):
        return False
    empty = [column for column in columns if not value_in(row, column)]
    if empty and len(empty) < len(columns):
        raise row.error(f"has no {', '.join(empty)}. Give all of {', '.join(columns)}, or none.")
    return not empty
