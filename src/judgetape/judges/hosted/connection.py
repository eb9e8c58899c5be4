"""A hosted judge while it records. Only recording imports this."""

from judgetape.core.errors import JudgetapeError
from judgetape.judges.failures import Failure
from judgetape.judges.hosted.batches import BATCHES_BY_SDK
from judgetape.judges.hosted.client import Client
from judgetape.judges.hosted.credentials import key_for
from judgetape.judges.hosted.preflight import preflight
from judgetape.judges.hosted.remedies import fatal_error
from judgetape.judges.hosted.settings import HostedSettings
from judgetape.judges.judge import Answer, Connection, JudgeCall


class HostedConnection(Connection):
    def __init__(self, settings: HostedSettings, place: str) -> None:
        self._client = Client(settings, key_for(settings, place))
        self.batches = BATCHES_BY_SDK[settings.facts.sdk.module](self._client)
        try:
            preflight(self._client, place)
        except BaseException:
            self.close()
            raise

    def answer(self, asked: JudgeCall) -> Answer:
        return self._client.send(asked.request)

    def explain(self, failure: Failure, place: str) -> JudgetapeError:
        return fatal_error(failure, self._client.settings, place)

    def close(self) -> None:
        self._client.sdk.close()
