"""A row's context and answers, where an answer may be a list or a whole conversation."""

import re
from collections.abc import Iterable, Sequence
from itertools import chain, product, takewhile

from judgetape.core.comparison import Turn
from judgetape.data.cells import Context, required_text, text_or_turns
from judgetape.tabular.cells import list_or_value
from judgetape.tabular.rows import Row

_SPEAKER = re.compile(r"\n\n(Human|Assistant): ?")
_LIKE_A_HEADING = re.compile(r"^(?=\\*\[[^\]\n]{1,20}\]\s*$)", re.MULTILINE)

Turns = tuple[Turn, ...]


def texts_of(
    row: Row, context: Sequence[str], answers: Sequence[str]
) -> Iterable[tuple[str, Context, str, str]]:
    """For each pair of the row: what sets its id apart, its context and its two answers."""
    if sides := _turn_by_turn(row, context, answers):
        return [("", *_split(*sides))]
    lists = [_texts(row.cells.get(name)) for name in answers]
    if not any(lists):
        return [("", *_one_pair(row, context, answers))]
    asked = _context(row, context)
    chosen, rejected = (
        enumerate(texts or [required_text(row, name)], 1)
        for texts, name in zip(lists, answers, strict=True)
    )
    return ((f"/{i}-{j}", asked, a, b) for (i, a), (j, b) in product(chosen, rejected))


def joined_text(row: Row, columns: Sequence[str]) -> str:
    texts = list(map(row.text, columns))
    return texts[0] if len(texts) == 1 else "\n\n".join(filter(str.strip, texts))


def with_system(system: str, context: Context) -> Context:
    turns = _as_turns(context)
    if not system.strip() or any(turn.content.strip() == system.strip() for turn in turns):
        return context
    return (Turn("system", system), *(turns if context else ()))


def _context(row: Row, columns: Sequence[str]) -> Context:
    row.require(*columns or ["context or prompt"])
    return text_or_turns(row, columns[0]) if len(columns) == 1 else joined_text(row, columns)


def _texts(value: object) -> list[str]:
    """Empty unless the value is a list of texts."""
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


def _one_pair(row: Row, context: Sequence[str], answers: Sequence[str]) -> tuple[Context, str, str]:
    a, b = (text_or_turns(row, column) for column in answers)
    has_context = any(column in row.cells for column in context)
    if isinstance(a, str) and isinstance(b, str):
        if has_context or not all(transcripts := (_transcript(a), _transcript(b))):
            return _context(row, context), a, b
        a, b = transcripts
    a, b = _as_turns(a, "assistant"), _as_turns(b, "assistant")
    if not (a and b and a[-1].role.lower() == b[-1].role.lower() == "assistant"):
        raise row.error(f"{' and '.join(answers)} must each end with an assistant message.")
    shared, first, second = _split(a, b)
    if not (has_context or len(a) == len(b) == 1):
        return shared or "", first, second
    prompt = _context(row, context)
    # The turns that both answers start with often repeat the prompt.
    said = {"", *(turn.content.strip() for turn in shared)}
    earlier = (turn for turn in _as_turns(prompt) if turn.content.strip() not in said)
    return (*earlier, *shared) if shared else prompt, first, second


def _transcript(text: str) -> Turns:
    """The turns of a "Human: … Assistant: …" transcript, as Anthropic's HH-RLHF has them."""
    before, *parts = _SPEAKER.split("\n\n" + text.lstrip())
    roles = ("user" if speaker == "Human" else "assistant" for speaker in parts[::2])
    return () if before else tuple(map(Turn, roles, parts[1::2]))


def _as_turns(said: Context, role: str = "user") -> Turns:
    return (Turn(role, said),) if isinstance(said, str) else said


def _split(a: Turns, b: Turns) -> tuple[Turns, str, str]:
    """The turns that both start with, and the answers.

    Those are the last replies or, if the two part earlier, the whole conversations.
    """
    if a[:-1] == b[:-1]:
        return a[:-1], a[-1].content, b[-1].content
    shared = takewhile(lambda turns: turns[0] == turns[1], zip(a[:-1], b[:-1], strict=False))
    return tuple(turn for turn, _ in shared), _written(a), _written(b)


def _written(turns: Turns) -> str:
    """Each turn under its speaker. A line of a turn's own that looks like that gets a backslash."""
    escaped = (_LIKE_A_HEADING.sub(r"\\", turn.content) for turn in turns)
    return "\n\n".join(f"[{turn.role}]\n{text}" for turn, text in zip(turns, escaped, strict=True))
