"""A context and two answers, from answers that may be whole conversations."""

import re
from itertools import chain, takewhile

from judgetape.core.comparison import Turn
from judgetape.data.cells import Context

_SPEAKER = re.compile(r"\n\n(Human|Assistant): ?")
_ROLES = {"Human": "user", "Assistant": "assistant"}
_LIKE_A_HEADING = re.compile(r"^(?=\\*\[[^\]\n]{1,20}\]\s*$)", re.MULTILINE)

Turns = tuple[Turn, ...]


def transcript(text: str) -> Context:
    """The turns of a "Human: … Assistant: …" transcript, as Anthropic's HH-RLHF has them."""
    before, *parts = _SPEAKER.split("\n\n" + text.lstrip())
    if before or not parts:
        return text
    return tuple(Turn(_ROLES[who], said) for who, said in zip(parts[::2], parts[1::2], strict=True))


def alternating(prompts: list[str], replies: list[str]) -> Turns:
    pairs = zip(prompts, replies, strict=True)
    return tuple(chain.from_iterable((Turn("user", q), Turn("assistant", a)) for q, a in pairs))


def _as_turns(context: Context) -> Turns:
    return (Turn("user", context),) if isinstance(context, str) else context


def joined(prompt: Context, shared: Turns) -> Context:
    """The prompt, then the turns that both answers start with. Those often repeat the prompt."""
    if not shared:
        return prompt
    said = {"", *(turn.content.strip() for turn in shared)}
    return (*(turn for turn in _as_turns(prompt) if turn.content.strip() not in said), *shared)


def with_system(system: str, context: Context) -> Context:
    turns = _as_turns(context)
    if not system.strip() or any(turn.content.strip() == system.strip() for turn in turns):
        return context
    return (Turn("system", system), *(turns if context else ()))


def split(a: Turns, b: Turns) -> tuple[Turns, str, str]:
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
