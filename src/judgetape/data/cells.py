"""The parts of a comparison, from the cells in which files hold them."""

import re
from typing import Any

import msgspec

from judgetape.core.comparison import Turn, group_name
from judgetape.core.text import shortened
from judgetape.tabular.cells import object_cell, written_out
from judgetape.tabular.rows import Row

Context = str | tuple[Turn, ...]

_MESSAGES = re.compile(r"""\s*\[\s*\{\s*(["'])(?:role|content)\1\s*:""")
_SHAREGPT_ROLES = {"human": "user", "gpt": "assistant"}
_TEXT_PARTS = ("text", "input_text", "output_text")
_THINKING_PARTS = ("thinking", "redacted_thinking", "reasoning")


def _tool_call(row: Row, column: str, call: Any) -> str:
    if isinstance(call, dict):
        call = call.get("function") or call
    if not (isinstance(call, dict) and isinstance(name := call.get("name"), str)):
        raise row.error(f"a tool call in {column} has no name. Correct it.")
    given = (call.get(key) for key in ("arguments", "input", "args", "parameters"))
    arguments = next((value for value in given if value is not None), "")
    text = arguments if isinstance(arguments, str) else msgspec.json.encode(arguments).decode()
    return f"[tool call] {name}({text})"


def _content(row: Row, column: str, content: Any) -> str:
    """A message's content, or one part of it, in OpenAI's or Anthropic's form."""
    match content:
        case None | str():
            return content or ""
        case list():
            return "\n\n".join(filter(None, (_content(row, column, part) for part in content)))
        case {"text": str(text)} if (content.get("type") or "text") in _TEXT_PARTS:
            return text
        case {"type": "refusal", "refusal": str(text)}:
            return text
        case {"type": "tool_use" | "tool_call" | "function_call"}:
            return _tool_call(row, column, content)
        case {"type": "tool_result"}:
            return f"[tool result] {_content(row, column, content.get('content'))}"
        case {"type": str(kind)} if kind in _THINKING_PARTS:
            return ""  # Whoever gave the label did not see it either.
        case {"type": str(kind)}:
            raise row.error(
                f"a message in {column} has a part of the type {shortened(kind)!r}, and judges "
                "are shown only text. Describe it in words, or leave the row out."
            )
    raise row.error(f"a message's content in {column} must be text, or a list of text parts.")


def _turn(row: Row, column: str, message: Any) -> Turn:
    match message:
        case {"role": str(role), "content": str(content)} if len(message) == 2 and role.strip():
            return Turn(role, content)
        case {"role": str(role)} if role.strip():
            calls = message.get("tool_calls") or message.get("function_call") or []
            calls = calls if isinstance(calls, list) else [calls]
            said = [message.get("content"), message.get("refusal")]
            if calls or "content" in message:
                said += [_tool_call(row, column, call) for call in calls]
                return Turn(role, _content(row, column, said))
        case {"from": str(role), "value": str(content)} if role.strip():
            return Turn(_SHAREGPT_ROLES.get(role, role), content)
    raise row.error(
        f'each message in {column} must be {{"role": text, "content": text}}. Correct it.'
    )


def _messages(row: Row, column: str) -> list[Any] | None:
    value = row.cells.get(column)
    # A table has no lists, so there a conversation is written out within a cell.
    if not row.json and isinstance(value, str) and _MESSAGES.match(value):
        value = written_out(row, column)
    if isinstance(value, dict) and "role" in value:
        return [value]
    return value if isinstance(value, list) else None


def text_or_turns(row: Row, column: str) -> Context:
    """A text or a conversation, with each tool call spelled out in its message."""
    if (messages := _messages(row, column)) is None:
        return required_text(row, column)
    return tuple([_turn(row, column, message) for message in messages])


def released_context(row: Row, context: Context) -> tuple[Turn, ...]:
    """The context as releases up to 0.2.0 read it, or nothing if they read it as we do."""
    if isinstance(context, str):
        return ()
    released = tuple(
        Turn(turn.role, said) if isinstance(said := message.get("content"), str) else turn
        for turn, message in zip(context, _messages(row, "context") or (), strict=True)
    )
    return () if released == context else released


def required_text(row: Row, column: str) -> str:
    """It may be empty, as a model's answer sometimes is, but not missing."""
    if row.cells.get(column) is None:
        row.require(column)
        raise row.error(f'{column} is null. Give its text, or "" if it is empty.')
    return row.text(column)


def inputs_of(row: Row) -> dict[str, str]:
    inputs = object_cell(row, "inputs", '{"reference": "56"}')
    if not inputs:
        return inputs
    for name, value in inputs.items():
        if isinstance(value, dict | list):
            raise row.error(f"the input {shortened(name)!r} is a list or an object. Give text.")
    return {
        name: value if isinstance(value, str) else group_name(value)
        for name, value in inputs.items()
        if value is not None
    }
