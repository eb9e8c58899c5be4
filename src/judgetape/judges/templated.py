"""Encoding a request without rendering its prompt.

Replay hashes every request, and most of a request is the same for each call of its stage. So that
part is encoded once, as a template of bytes, and each input is escaped once for all its calls.
"""

import re
from collections.abc import Hashable
from functools import cached_property, lru_cache
from uuid import uuid4

import msgspec

from judgetape.core.comparison import Comparison
from judgetape.judges.judge import Judge
from judgetape.protocols.call import Call
from judgetape.protocols.stage import Stage
from judgetape.protocols.template import QUOTE_TAG, unused_tag

_MARK = uuid4().hex
_MARKED_SLOT = re.compile(f"{_MARK}([0-9]+);".encode())
_MOST_TEMPLATES = 4096

_Template = tuple[list[bytes], list[tuple[int, str]]]
"""A request's parts, and the place among them of each slot, with its name."""


class TemplatedJudge(Judge):
    """A judge whose `request` holds the text of a call's inputs unchanged."""

    @cached_property
    def _templates(self) -> dict[Hashable, _Template]:
        return {}

    def _template_key(self, stage: Stage, comparison: Comparison) -> Hashable:
        """All that a request depends on besides its inputs."""
        return stage

    def encoded_request(self, call: Call, comparison: Comparison) -> bytes:
        key = self._template_key(call.stage, comparison)
        parts, slots = self._templates.get(key) or self._new_template(key, call.stage, comparison)
        parts = parts.copy()
        for place, name in slots:
            escaped = _escaped(call.inputs[name], call.stage.strip)
            if not escaped:
                return super().encoded_request(call, comparison)
            parts[place] = escaped
        return b"".join(parts)

    def _new_template(self, key: Hashable, stage: Stage, comparison: Comparison) -> _Template:
        marks = {name: f"{_MARK}{number};" for number, name in enumerate(stage.slots)}
        parts = _MARKED_SLOT.split(super().encoded_request(Call(stage, 1, marks), comparison))
        slots = [(place, stage.slots[int(parts[place])]) for place in range(1, len(parts), 2)]
        if len(self._templates) >= _MOST_TEMPLATES:
            self._templates.clear()
        self._templates[key] = parts, slots
        return parts, slots


# The judgments of one comparison come one after another.
@lru_cache(maxsize=32)
def _escaped(text: str, is_stripped: bool) -> bytes:
    """`text` within a JSON string. Empty if it would change the message around it.

    It does so if it holds the quoting tag, is empty, or has white space that `strip` may take.
    """
    if unused_tag(QUOTE_TAG, (text,)) != QUOTE_TAG or (is_stripped and text != text.strip()):
        return b""
    return msgspec.json.encode(text)[1:-1]
