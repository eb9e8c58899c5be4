"""The parts of a comparison, from the cells in which files hold them."""

import ast
import re
from typing import Any

import msgspec

from judgetape.core.comparison import Turn
from judgetape.tabular.json_rows import parse_json
from judgetape.tabular.rows import Row

Context = str | tuple[Turn, ...]

_MESSAGES = re.compile(r"""\s*\[\s*\{\s*(["'])(?:role|content)\1\s*:""")


def _turn(row: Row, column: str, message: Any) -> Turn:
    match message:
        case {"role": str(role), "content": str(content)} if role.strip():
            return Turn(role, content)
    raise row.error(
        f'each message in {column} must be {{"role": text, "content": text}}. Correct it.'
    )


def _python_list(row: Row, column: str) -> Any:
    """pandas saves a list as Python prints it."""
    try:
        # The trip through JSON refuses whatever a JSON file could not have held.
        return msgspec.json.decode(msgspec.json.encode(ast.literal_eval(row.text(column).strip())))
    except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
        raise row.error(f"{column} is a broken list of messages. Write it as JSON.") from None


def text_or_turns(row: Row, column: str) -> Context:
    value = row.cells.get(column)
    # A table has no lists, so there a conversation is written out within a cell.
    if not row.json and isinstance(value, str) and (found := _MESSAGES.match(value)):
        is_json = found[1] == '"'
        value = parse_json(value, row.path, row.line) if is_json else _python_list(row, column)
    if isinstance(value, list):
        return tuple([_turn(row, column, message) for message in value])
    return required_text(row, column)


def required_text(row: Row, column: str) -> str:
    """It may be empty, as a model's answer sometimes is, but not missing."""
    if row.cells.get(column) is None:
        row.require(column)
        raise row.error(f'{column} is null. Give its text, or "" if it is empty.')
    return row.text(column)
