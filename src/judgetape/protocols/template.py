"""Prompt templates: text with {{ slots }}, filled in one pass so that no input becomes syntax."""

import re
from collections.abc import Mapping

from judgetape.protocols.quoting import QUOTE_TAG, unused_tag

TAG_SLOT = "tag"
"""Stands for the name of the tag that quotes this prompt's inputs."""

_SLOT = re.compile(r"\{\{\s*([^{}\s]+)\s*\}\}")
_QUOTATION = re.compile(f"<({QUOTE_TAG}(?:_[0-9a-f]{{12}})?)>\n")


class Template:
    def __init__(self, source: str) -> None:
        self._parts = _SLOT.split(source)
        self.slots = tuple(name for name in self._parts[1::2] if name != TAG_SLOT)
        """The inputs that it names, in the order of their appearance."""
        for text in self._parts[::2]:
            if "{{" in text:
                raise ValueError("has a {{ that opens no slot. Write slots as {{ name }}.")
            if QUOTE_TAG in text:
                raise ValueError(f"spells out {QUOTE_TAG}. Write {{{{ tag }}}} in its place.")

    def render(self, inputs: Mapping[str, str]) -> str:
        tag = unused_tag(QUOTE_TAG, inputs.values())
        parts = self._parts.copy()
        parts[1::2] = [
            tag if name == TAG_SLOT else f"<{tag}>\n{inputs[name]}\n</{tag}>"
            for name in parts[1::2]
        ]
        return "".join(parts)

    def inputs_in(self, prompt: str) -> dict[str, str]:
        """Read the inputs back out of a rendered prompt, as a judge finds them there."""
        opening = _QUOTATION.search(prompt)
        if opening is None:
            return {}
        tag = opening[1]
        quotations = prompt.split(f"\n</{tag}>")[:-1]
        texts = [quotation.rpartition(f"<{tag}>\n")[2] for quotation in quotations]
        return dict(zip(self.slots, texts, strict=True))
