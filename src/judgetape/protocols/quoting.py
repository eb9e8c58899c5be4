"""How material is set into a prompt. Recordings depend on this form, so it is frozen."""

import json
from collections.abc import Iterable
from functools import lru_cache
from hashlib import sha256

from judgetape.core.comparison import Turn

QUOTE_TAG = "quoted_text"
_TURN_TAG = "chat_turn"


def unused_tag(base: str, texts: Iterable[str]) -> str:
    """A tag name that none of `texts` holds, so that none can close its own quotation.

    The texts are never escaped: the judge must see code and markup as they were written.
    """
    # Each tag has an underscore, and most texts have none, which is far quicker to find out.
    clashing = []
    for text in texts:
        if "_" in text and base in text.lower():
            clashing.append(text)
    if not clashing:
        return base
    # A text cannot hold 48 bits of its own hash.
    return f"{base}_{sha256(''.join(sorted(clashing)).encode()).hexdigest()[:12]}"


def context_text(context: str | tuple[Turn, ...]) -> str:
    return context if isinstance(context, str) else _conversation_text(tuple(context))


# The judgments of one comparison come one after another.
@lru_cache(maxsize=1)
def _conversation_text(context: tuple[Turn, ...]) -> str:
    tag = unused_tag(_TURN_TAG, (turn.role + turn.content for turn in context))
    return "\n".join(
        f"<{tag} role={json.dumps(turn.role, ensure_ascii=False)}>\n{turn.content}\n</{tag}>"
        for turn in context
    )
