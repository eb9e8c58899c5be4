"""A row's context, answers and inputs, where a text may be a conversation or a list of answers."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from itertools import chain, product, takewhile
from typing import Any, NamedTuple

import msgspec

from judgetape.core.comparison import Turn, group_name
from judgetape.core.text import shortened
from judgetape.tabular.cells import list_or_value, object_cell, written_out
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


_SPEAKER = re.compile(r"\n\n(Human|Assistant): ?")
_LIKE_A_HEADING = re.compile(r"^(?=\\*\[[^\]\n]{1,20}\]\s*$)", re.MULTILINE)

Turns = tuple[Turn, ...]


class PairTexts(NamedTuple):
    context: Context
    answer_a: str
    answer_b: str
    later_turns: Mapping[str, str] = {}
    """As inputs."""
    places: tuple[int, int] | None = None
    """Where the answers stand in the row's lists, from 1."""


def texts_of(
    row: Row, context: Sequence[str], answers: Sequence[str], later_turns: bool
) -> Iterable[PairTexts]:
    """The pairs of a row. With `later_turns`, a conversation's answer is its first reply."""
    split = partial(_split_at_first_reply, row) if later_turns else _split
    if sides := _turn_by_turn(row, context, answers):
        return [split(*sides)]
    lists = [_texts(row.cells.get(name)) for name in answers]
    if not any(lists):
        return [_one_pair(row, context, answers, split)]
    asked = context_in(row, context)
    chosen, rejected = (
        enumerate(texts or [required_text(row, name)], 1)
        for texts, name in zip(lists, answers, strict=True)
    )
    return (PairTexts(asked, a, b, places=(i, j)) for (i, a), (j, b) in product(chosen, rejected))


def joined_text(row: Row, columns: Sequence[str]) -> str:
    texts = list(map(row.text, columns))
    return texts[0] if len(texts) == 1 else "\n\n".join(filter(str.strip, texts))


def with_system(system: str, context: Context) -> Context:
    turns = _as_turns(context)
    if not system.strip() or any(turn.content.strip() == system.strip() for turn in turns):
        return context
    return (Turn("system", system), *(turns if context else ()))


def context_in(row: Row, columns: Sequence[str]) -> Context:
    row.require(*columns or ["context or prompt"])
    return text_or_turns(row, columns[0]) if len(columns) == 1 else joined_text(row, columns)


def _texts(value: object) -> list[str]:
    """`value` if it is a list of texts, and otherwise an empty list."""
    if isinstance(value, list) and all(isinstance(text, str | None) for text in value):
        return [text or "" for text in value]
    return []


def _turn_by_turn(row: Row, context: Sequence[str], answers: Sequence[str]) -> list[Turns]:
    """Two conversations, if the row has a list of prompts and a list of each side's replies."""
    if len(context) != 1 or not (prompts := _texts(list_or_value(row, context[0]))):
        return []
    sides = [_texts(list_or_value(row, name)) for name in answers]
    if any(len(replies) != len(prompts) for replies in sides):
        return []
    exchanges = (zip(prompts, replies, strict=True) for replies in sides)
    return [
        tuple(chain(*((Turn("user", prompt), Turn("assistant", reply)) for prompt, reply in side)))
        for side in exchanges
    ]


def _one_pair(
    row: Row,
    context: Sequence[str],
    answers: Sequence[str],
    split: Callable[[Turns, Turns], PairTexts],
) -> PairTexts:
    a, b = (text_or_turns(row, column) for column in answers)
    has_context = any(column in row.cells for column in context)
    if isinstance(a, str) and isinstance(b, str):
        if has_context or not all(transcripts := (_transcript(a), _transcript(b))):
            return PairTexts(context_in(row, context), a, b)
        a, b = transcripts
    a, b = _as_turns(a, "assistant"), _as_turns(b, "assistant")
    if not (a and b and a[-1].role.lower() == b[-1].role.lower() == "assistant"):
        raise row.error(f"{' and '.join(answers)} must each end with an assistant message.")
    texts = split(a, b)
    shared = _as_turns(texts.context)
    if not (has_context or len(a) == len(b) == 1):
        return texts._replace(context=shared or "")
    prompt = context_in(row, context)
    # The turns that both answers start with often repeat the prompt.
    said = {"", *(turn.content.strip() for turn in shared)}
    earlier = (turn for turn in _as_turns(prompt) if turn.content.strip() not in said)
    return texts._replace(context=(*earlier, *shared) if shared else prompt)


def _transcript(text: str) -> Turns:
    """The turns of a "Human: … Assistant: …" transcript, as Anthropic's HH-RLHF has them."""
    before, *parts = _SPEAKER.split("\n\n" + text.lstrip())
    roles = ("user" if speaker == "Human" else "assistant" for speaker in parts[::2])
    return () if before else tuple(map(Turn, roles, parts[1::2]))


def _as_turns(said: Context, role: str = "user") -> Turns:
    return (Turn(role, said),) if isinstance(said, str) else said


def _split(a: Turns, b: Turns) -> PairTexts:
    """The turns that both start with, and the answers.

    Those are the last replies or, if the two part earlier, the whole conversations.
    """
    if a[:-1] == b[:-1]:
        return PairTexts(a[:-1], a[-1].content, b[-1].content)
    shared = takewhile(lambda turns: turns[0] == turns[1], zip(a[:-1], b[:-1], strict=False))
    return PairTexts(tuple(turn for turn, _ in shared), as_text(a), as_text(b))


def _split_at_first_reply(row: Row, a: Turns, b: Turns) -> PairTexts:
    """The later turns become the inputs prompt_2, answer_2_a, answer_2_b, prompt_3 and so on."""
    roles = [turn.role.lower() for turn in a]
    first = roles.index("assistant")
    rounds = (len(a) - first) // 2
    is_regular = roles[first + 1 :] == ["user", "assistant"] * rounds
    if not (is_regular and roles == [turn.role.lower() for turn in b] and a[:first] == b[:first]):
        raise row.error(
            "--later-turns needs two conversations that start alike, and then have the same "
            "number of prompts, each with one reply."
        )
    inputs = {}
    for number, at in enumerate(range(first + 1, len(a), 2), 2):
        if a[at] == b[at]:
            inputs[f"prompt_{number}"] = a[at].content
        for side, turns in (("a", a), ("b", b)):
            if a[at] != b[at]:
                inputs[f"prompt_{number}_{side}"] = turns[at].content
            inputs[f"answer_{number}_{side}"] = turns[at + 1].content
    return PairTexts(a[:first], a[first].content, b[first].content, inputs)


def as_text(turns: Context) -> str:
    """Each turn under its speaker. A line of a turn's own that looks like that gets a backslash."""
    if isinstance(turns, str):
        return turns
    escaped = (_LIKE_A_HEADING.sub(r"\\", turn.content) for turn in turns)
    return "\n\n".join(f"[{turn.role}]\n{text}" for turn, text in zip(turns, escaped, strict=True))
