"""What the judges that speak one of the three APIs have in common."""

from collections.abc import Hashable
from typing import Any

import msgspec

from judgetape.cassettes.recording import encode_request
from judgetape.core.comparison import Comparison
from judgetape.judges.judge import Judge
from judgetape.judges.wire.api import Api, Reply
from judgetape.protocols.protocol import Stage
from judgetape.protocols.step import Call

_PROMPT_MARK = "\0prompt\0"


class WireJudge(Judge):
    def __init__(self, api: Api) -> None:
        self.api = api
        self._forms: dict[Hashable, tuple[bytes, bytes]] = {}

    def _form_key(self, stage: Stage, comparison: Comparison) -> Hashable:
        """All that a request depends on besides its prompt."""
        return stage

    def encoded_request(self, call: Call, comparison: Comparison) -> bytes:
        """What lies around the prompt is encoded only once."""
        key = self._form_key(call.stage, comparison)
        form = self._forms.get(key)
        if form is None:
            marked = super().encoded_request(Call(call.stage, 1, _PROMPT_MARK), comparison)
            head, _, tail = marked.rpartition(encode_request(_PROMPT_MARK))
            form = self._forms[key] = head, tail
        return msgspec.json.encode(call.prompt).join(form)

    def read(self, body: Any) -> Reply:
        return self.api.read(body)
