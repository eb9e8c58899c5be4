"""A cell's value as people and programs write it: a word, a flag, a number, a list or an object."""

import ast
import re
import unicodedata
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any, TypeVar

from judgetape.core.errors import InputError
from judgetape.core.text import shortened
from judgetape.tabular.json_rows import parse_json
from judgetape.tabular.object_rows import plain
from judgetape.tabular.rows import Row

Meaning = TypeVar("Meaning")

FLAGS = {
    **dict.fromkeys(("true", "yes", "1", "x"), True),
    **dict.fromkeys(("false", "no", "0", ""), False),
}
"""The words for true and false in every table, in the form that `plain_word` gives."""

_VOTES = {"a": "A", "b": "B", "tie": "tie"}
_WHOLE_WORD = re.compile(r"([+-]?[0-9]+)(?:[.,]0*)?(?:e\+?0+)?")
# A spreadsheet may group thousands, and a data frame with gaps writes 12 as 12.0.
_COUNT = re.compile(r"([0-9]{1,15}|[1-9][0-9]{0,2}(?:[,'\s][0-9]{3}){1,4})(?:[.,]00?)?")
# R writes 100000 as 1e+05.
_WITH_EXPONENT = re.compile(r"[0-9](?:\.[0-9]+)?[eE]\+?0?[0-9]")


def plain_word(word: str) -> str:
    """The form in which labels are matched. A data frame with one gap saves the label 1 as 1.0."""
    word = word.strip().casefold()
    return whole[1] if (whole := _WHOLE_WORD.fullmatch(word)) else word


def folded(name: object) -> str:
    """The same for two ways of typing one name: in letter case, spacing, accents or a full stop."""
    return "".join(unicodedata.normalize("NFKC", str(name)).casefold().split()).strip(".\0")


def value_in(row: Row, column: str) -> str:
    """A cell that is not a name. R writes NA where it has no value."""
    text = row.text(column).strip()
    return "" if text == "NA" else text


def meaning_of(row: Row, column: str, meanings: Mapping[str, Meaning], remedy: str) -> Meaning:
    """What the cell's word means. The keys of `meanings` are plain words."""
    text = value_in(row, column)
    if (word := plain_word(text)) not in meanings:
        raise row.error(f"{column} is {repr(shortened(text)) if text else 'empty'}. {remedy}")
    return meanings[word]


def flag(row: Row, column: str) -> bool:
    return meaning_of(row, column, FLAGS, "Use true or false, or 1 or 0.")


def whole_number(row: Row, column: str) -> int | None:
    cell = row.cells.get(column)
    if cell is None or (type(cell) is int and 0 <= cell < 10**15):
        return cell
    if type(cell) is str and cell.isdecimal() and len(cell) < 16:
        return int(cell)
    if not (text := value_in(row, column)):
        return None
    if _WITH_EXPONENT.fullmatch(text):
        text = f"{float(text):.15g}"
    if not (found := _COUNT.fullmatch(text)):
        raise row.error(
            f"{column} is {shortened(text)!r}. Use a whole number, 0 or more, in plain digits."
        )
    return int(re.sub(r"\D", "", found[1]))


def number(row: Row, column: str, most: float = 1e9) -> float | None:
    """A number from 0 to `most`, with a decimal point or comma. None if the cell is empty."""
    cell = row.cells.get(column)
    if cell is None or (type(cell) is float and 0 <= cell <= most):
        return cell
    if not (text := value_in(row, column).removeprefix("$")):
        return None
    with suppress(ValueError):
        if 0 <= (value := float(text.replace(",", "."))) <= most:
            return value
    limit = f" from 0 to {most:g}" if most < 1e9 else ""
    raise row.error(f"{column} is {shortened(text)!r}. Use a number{limit}, such as 0.25.")


def written_out(row: Row, column: str) -> Any:
    """A list or an object within a table's cell: as JSON, or as pandas prints it."""
    text = row.text(column).strip()
    if not re.match(r"[\[{\s]*'", text):
        return parse_json(text, row.path, row.line)
    try:
        return plain(ast.literal_eval(text))
    except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
        raise row.error(f"{column} is a broken list or object. Write it as JSON.") from None


def list_or_value(row: Row, column: str) -> Any:
    """The cell's value, but a list if its text is one that is written out."""
    value = row.cells.get(column)
    if isinstance(value, str) and value.startswith("["):
        with suppress(InputError):
            return written_out(row, column)
    return value


def object_cell(row: Row, column: str, example: str) -> dict[str, Any]:
    """An object: whole in its cell, as JSON in a table, or spread over columns `column.key`."""
    value = row.cells.get(column)
    if isinstance(value, str):
        value = (
            written_out(row, column) if value.lstrip().startswith("{") else value.strip() or None
        )
    if not isinstance(value, dict | None):
        raise row.error(f"{column} must be a JSON object, such as {example}, or empty.")
    if not (spread := _spread_over(tuple(row.cells), column)):
        return value or {}
    return {name.partition(".")[2]: row.cells[name] for name in spread} | (value or {})


@lru_cache(maxsize=64)
def _spread_over(columns: tuple[str, ...], column: str) -> list[str]:
    return [name for name in columns if name.startswith(f"{column}.")]


def votes_in(row: Row) -> dict[str, int] | None:
    """The column `votes`. None unless it counts A, B and tie: then it is a user's own metadata."""
    cell = row.cells.get("votes")
    if cell not in (None, "") and not str(cell).lstrip().startswith("{"):
        return None
    if not (given := object_cell(row, "votes", "")):
        return {}
    if not _VOTES.keys() >= set(map(str.lower, given)):
        return None
    counts = row.with_cells({_VOTES[label.lower()]: count for label, count in given.items()})
    return {
        label: count for label in sorted(counts.cells) if (count := whole_number(counts, label))
    }
