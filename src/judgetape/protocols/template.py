"""Prompt templates: text with {{ slots }}, filled in one pass so that no input becomes syntax.

Recordings depend on how an input is quoted and how a conversation is set out, so both are frozen.
"""

import json
import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from hashlib import sha256

from judgetape.core.comparison import Turn

QUOTE_TAG = "quoted_text"
_TURN_TAG = "chat_turn"

TAG_SLOT = "tag"
"""Stands for the name of the tag that quotes this prompt's inputs."""

_BRACES = '"{{"'
"""In a slot, as in Jinja, this stands for the two braces themselves."""

_SLOT = re.compile(r'\{\{\s*("\{\{"|[^{}\s]+)\s*\}\}')
_QUOTATION = re.compile(f"<({QUOTE_TAG}(?:_[0-9a-f]{{12}})?)>\n")


class Template:
    def __init__(self, source: str, quotes: bool = True) -> None:
        self.quotes = quotes
        """Whether each input is set between tags. Otherwise a slot takes the bare text."""
        self._parts = _SLOT.split(source)
        self.slots = tuple(name for name in self._parts[1::2] if name not in (TAG_SLOT, _BRACES))
        """The inputs that it names, in the order of their appearance."""
        for text in self._parts[::2]:
            if "{{" in text:
                raise ValueError(
                    "has a {{ that opens no slot. Write slots as {{ name }}, and the braces "
                    'themselves as {{ "{{" }}.'
                )
            if quotes and QUOTE_TAG in text:
                raise ValueError(f"spells out {QUOTE_TAG}. Write {{{{ tag }}}} in its place.")
        if not quotes and TAG_SLOT in self._parts[1::2]:
            raise ValueError("has {{ tag }}, but with quote = false there is no tag. Take it out.")
        self._usual_form = self._form(QUOTE_TAG)

    def render(self, inputs: Mapping[str, str]) -> str:
        """The tag follows from all of `inputs`, so a stage's two messages have the same one."""
        tag = unused_tag(QUOTE_TAG, inputs.values()) if self.quotes else QUOTE_TAG
        parts = self._usual_form.copy() if tag is QUOTE_TAG else self._form(tag)
        for at in range(1, len(parts), 2):
            parts[at] = inputs[parts[at]]
        return "".join(parts)

    def _form(self, tag: str) -> list[str]:
        """All the text that lies around the inputs, with each input's name at an odd place."""
        before, after = (f"<{tag}>\n", f"\n</{tag}>") if self.quotes else ("", "")
        fixed = {TAG_SLOT: tag, _BRACES: "{{"}
        form = self._parts[:1]
        for name, text in zip(self._parts[1::2], self._parts[2::2], strict=True):
            if name in fixed:
                form[-1] += fixed[name] + text
            else:
                form[-1:] = form[-1] + before, name, after + text
        return form

    def with_slots(self, texts: Mapping[str, str]) -> "Template":
        """This template with each slot in `texts` replaced by its text, which may hold slots."""
        parts = self._parts.copy()
        parts[1::2] = [texts.get(name, f"{{{{ {name} }}}}") for name in parts[1::2]]
        return Template("".join(parts), self.quotes)

    def words_before(self, slot: str) -> list[str]:
        """At each place of `slot`, the template's own text since the slot before it."""
        return [
            self._parts[at - 1] for at in range(1, len(self._parts), 2) if self._parts[at] == slot
        ]

    def inputs_in(self, prompt: str) -> dict[str, str]:
        """Read the quoted inputs back out of a rendered prompt, as a judge finds them there."""
        opening = _QUOTATION.search(prompt)
        if opening is None or not self.quotes:
            return {}
        tag = opening[1]
        quotations = prompt.split(f"\n</{tag}>")[:-1]
        texts = [quotation.rpartition(f"<{tag}>\n")[2] for quotation in quotations]
        return dict(zip(self.slots, texts, strict=True))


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
