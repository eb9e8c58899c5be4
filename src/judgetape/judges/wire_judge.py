"""What the judges that speak one of the three APIs have in common."""

import re
from collections.abc import Hashable
from typing import Any

import msgspec

from judgetape.cassettes.recording import encode_request
from judgetape.core.comparison import Comparison
from judgetape.judges.judge import Judge
from judgetape.judges.wire.api import Api, Reply
from judgetape.protocols.call import Call
from judgetape.protocols.protocol import Stage

_PROMPT_MARK, _SYSTEM_MARK = "\0prompt\0", "\0system\0"
_MARKS = re.compile(
    b"(%s|%s)" % (re.escape(encode_request(_PROMPT_MARK)), re.escape(encode_request(_SYSTEM_MARK)))
)


class WireJudge(Judge):
    def __init__(self, api: Api) -> None:
        self.api = api
        self._forms: dict[Hashable, list[bytes]] = {}

    def _form_key(self, stage: Stage, comparison: Comparison) -> Hashable:
        """All that a request depends on besides its messages."""
        return stage

    def encoded_request(self, call: Call, comparison: Comparison) -> bytes:
        """What lies around the messages is encoded only once."""
        key = self._form_key(call.stage, comparison), not call.system
        form = self._forms.get(key)
        if form is None:
            marked = Call(call.stage, 1, _PROMPT_MARK, call.system and _SYSTEM_MARK)
            form = self._forms[key] = _MARKS.split(super().encoded_request(marked, comparison))
        if len(form) != (5 if call.system else 3):
            # The judge joins the two messages, or its settings hold one of the marks.
            return super().encoded_request(call, comparison)
        if not call.system:
            return b"".join((form[0], msgspec.json.encode(call.prompt), form[2]))
        parts = form.copy()
        parts[1::2] = [
            msgspec.json.encode(call.prompt if b"prompt" in mark else call.system)
            for mark in form[1::2]
        ]
        return b"".join(parts)

    def read(self, body: Any) -> Reply:
        return self.api.read(body)
