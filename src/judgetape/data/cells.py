"""The parts of a comparison, from the cells in which files hold them."""

import re
from typing import Any

from judgetape.core.comparison import Turn
from judgetape.core.json_rows import parse_json
from judgetape.core.rows import Row

Context = str | tuple[Turn, ...]

_MESSAGES_AS_JSON = re.compile(r'\s*\[\s*\{\s*"(?:role|content)"\s*:')


def _turn(row: Row, column: str, message: Any) -> Turn:
    match message:
        case {"role": str(role), "content": str(content)} if role.strip():
            return Turn(role, content)
    raise row.error(
        f'each message in {column} must be {{"role": text, "content": text}}. Correct it.'
    )


def text_or_turns(row: Row, column: str) -> Context:
    value = row.cells.get(column)
    # A table has no lists, so there a conversation is JSON within a cell.
    if not row.json and isinstance(value, str) and _MESSAGES_AS_JSON.match(value):
        value = parse_json(value, row.path, row.line)
    if isinstance(value, list):
        return tuple([_turn(row, column, message) for message in value])
    return row.text(column)


def answer(row: Row, column: str) -> str:
    """An answer may be empty, as a model's sometimes is, but not missing."""
    if row.cells.get(column) is None:
        row.require(column)
        raise row.error(f'{column} is null. Give its text, or "" for an empty answer.')
    return row.text(column)
