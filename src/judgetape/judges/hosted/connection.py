"""A hosted judge while it records. Only recording imports this."""

from msgspec.structs import replace

from judgetape.core.errors import JudgetapeError
from judgetape.judges.failures import Failure
from judgetape.judges.hosted.batches import BATCHES_BY_SDK
from judgetape.judges.hosted.client import Client
from judgetape.judges.hosted.credentials import headers_for, key_for
from judgetape.judges.hosted.cuts import ReplyInspector
from judgetape.judges.hosted.preflight import preflight
from judgetape.judges.hosted.remedies import fatal_error
from judgetape.judges.hosted.settings import HostedSettings
from judgetape.judges.judge import Answer, Connection, JudgeCall
from judgetape.judges.wire.api import finding_in
from judgetape.protocols.call import Call


class HostedConnection(Connection):
    def __init__(self, settings: HostedSettings, place: str) -> None:
        self._settings = settings
        self._client = Client(settings, key_for(settings, place), headers_for(settings, place))
        self._inspector = ReplyInspector(self._client)
        if settings.facts.has_batches:
            self.batches = BATCHES_BY_SDK[settings.facts.sdk.module](self._client)
        try:
            preflight(self._client, place)
        except BaseException:
            self.close()
            raise

    def answer(self, asked: JudgeCall) -> Answer:
        # A prompt that holds an earlier reply is a new one in each repeat.
        holds_reply = any(stage.name in asked.call.stage.sees for stage in asked.protocol.stages)
        return self._client.send(asked.request, self.repeats > 1 and not holds_reply)

    def reviewed(self, call: Call, answer: Answer) -> Answer:
        if answer.status != 200 or finding_in(answer.body):
            return answer
        found = self._inspector.finding(call, answer.body)
        if found is None:
            return answer
        status = 400 if found.outcome == "rejected" else 200
        return replace(answer, body=found.beside(answer.body), status=status)

    def explain(self, failure: Failure, place: str) -> JudgetapeError:
        return fatal_error(failure, self._settings, place)

    def close(self) -> None:
        self._client.sdk.close()
