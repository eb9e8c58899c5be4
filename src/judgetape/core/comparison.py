"""The unit of a study: two answers to one context, and the one that people preferred."""

from typing import Any, Literal

from msgspec import Struct

from judgetape.core.verdict import Choice

GoldOrigin = Literal["", "synthetic", "model-labelled"]
"""Empty where people gave the label."""


class Turn(Struct, frozen=True):
    role: str
    content: str


class Comparison(Struct, frozen=True):
    id: str
    context: str | tuple[Turn, ...]
    answer_a: str
    answer_b: str
    gold: Choice
    """A or B, never a tie."""
    dataset: str
    rationale: str = ""
    metadata: dict[str, Any] = {}
    """`names`, if present, maps "A" and "B" to what the rationale calls those answers."""

    @property
    def gold_origin(self) -> GoldOrigin:
        if self.metadata.get("synthetic") is True:
            return "synthetic"
        return "model-labelled" if self.metadata.get("labels") == "model-labelled" else ""
