"""What replay needs of a judge: the request that a call would send, and a reader of replies."""

from abc import ABC, abstractmethod
from collections.abc import Hashable

import msgspec

from judgetape.cassettes.recording import Response, encode_request, endpoint_of, public_url
from judgetape.core.comparison import Comparison
from judgetape.judges.hosted.settings import RemoteSettings
from judgetape.judges.wire import APIS
from judgetape.judges.wire.api import Api, Decoding, Json, Reply
from judgetape.protocols.protocol import Stage

_PROMPT_MARK = "\0prompt\0"


class Judge(ABC):
    def __init__(self, name: str, api: Api) -> None:
        self.name = name
        self.api = api
        self._forms: dict[Hashable, tuple[bytes, bytes]] = {}

    @abstractmethod
    def _request(self, stage: Stage, comparison: Comparison, prompt: str) -> Json:
        """All that can change the reply."""

    def _form_key(self, stage: Stage, comparison: Comparison) -> Hashable:
        return stage

    def encoded_request(self, stage: Stage, comparison: Comparison, prompt: str) -> bytes:
        """`encode_request` of the request. What lies around the prompt is encoded only once."""
        key = self._form_key(stage, comparison)
        form = self._forms.get(key)
        if form is None:
            marked = encode_request(self._request(stage, comparison, _PROMPT_MARK))
            head, _, tail = marked.rpartition(encode_request(_PROMPT_MARK))
            form = self._forms[key] = head, tail
        return msgspec.json.encode(prompt).join(form)

    def read(self, response: Response) -> Reply:
        if response.status != 200:
            return Reply("rejected", input_tokens=0, output_tokens=0, reasoning_tokens=0)
        return self.api.read(response.body)


class RemoteJudge(Judge):
    def __init__(self, name: str, settings: RemoteSettings) -> None:
        super().__init__(name, APIS[settings.api_name])
        self.settings = settings
        self.base_url = public_url(settings.url).rstrip("/")
        self.url = self.base_url + self.api.path

    def _request(self, stage: Stage, comparison: Comparison, prompt: str) -> Json:
        settings = self.settings
        decoding = Decoding(
            settings.model,
            settings.token_limit,
            settings.thinking_budget,
            settings.effort,
            settings.temperature,
            settings.at_provider,
        )
        body = self.api.request_body(decoding, prompt, stage.schema)
        return {"api": self.api.name, "url": endpoint_of(self.url), "body": body}
