"""A hosted judge while it records. Only recording imports this."""

from datetime import UTC, datetime
from functools import partial
from typing import Any
from urllib.parse import quote

import httpx2
from msgspec.structs import replace

from judgetape.core.errors import InputError, JudgetapeError
from judgetape.judges.failures import Failure, Kind
from judgetape.judges.hosted.batches import BATCHES_BY_SDK
from judgetape.judges.hosted.client import CONNECT_SECONDS, Client
from judgetape.judges.hosted.credentials import headers_for, key_for
from judgetape.judges.hosted.cuts import ReplyInspector
from judgetape.judges.hosted.remedies import choose_another, fatal_error
from judgetape.judges.hosted.settings import HostedSettings
from judgetape.judges.judge import Answer, Connection, JudgeCall
from judgetape.judges.retry import with_retries
from judgetape.judges.wire.api import correction_in
from judgetape.protocols.call import Call


class HostedConnection(Connection):
    def __init__(self, settings: HostedSettings, place: str) -> None:
        self._settings = settings
        self._client = Client(settings, key_for(settings, place), headers_for(settings, place))
        self._inspector = ReplyInspector(self._client)
        if settings.facts.has_batches:
            self.batches = BATCHES_BY_SDK[settings.facts.sdk.module](self._client)
        try:
            _preflight(self._client, place)
        except BaseException:
            self.close()
            raise

    def answer(self, asked: JudgeCall) -> Answer:
        # A prompt that holds an earlier reply is a new one in each repeat.
        holds_reply = any(stage.name in asked.call.stage.sees for stage in asked.protocol.stages)
        return self._client.send(asked.request, self.repeats > 1 and not holds_reply)

    def reviewed(self, call: Call, answer: Answer) -> Answer:
        if answer.status != 200 or correction_in(answer.body):
            return answer
        found = self._inspector.correction(call, answer.body)
        if found is None:
            return answer
        status = 400 if found.outcome == "rejected" else 200
        return replace(answer, body=found.beside(answer.body), status=status)

    def explain(self, failure: Failure, place: str) -> JudgetapeError:
        return fatal_error(failure, self._settings, place)

    def close(self) -> None:
        self._client.sdk.close()


def _preflight(client: Client, place: str) -> None:
    """Checks that cost nothing, made before the first paid call."""
    settings = client.settings
    path = f"{settings.facts.sdk.models_path}/{quote(settings.model, safe='')}"
    ask = partial(client.get, path, timeout=httpx2.Timeout(CONNECT_SECONDS))
    try:
        # Three tries that each time out still end within the minute.
        model = with_retries(ask, tries=3).json()
    except ValueError:
        return
    except Failure as failure:
        # Another server may have no such endpoint, and a key may be barred from this one alone.
        is_final = settings.at_sdk_maker and failure.kind is Kind.MODEL
        if failure.status is None or is_final or _is_wrong_key(failure, settings):
            raise fatal_error(failure, settings, place) from None
        return
    problem = _problem_with(model, settings) if isinstance(model, dict) else None
    if problem:
        raise InputError(f"{place}: {problem}")


def _is_wrong_key(failure: Failure, settings: HostedSettings) -> bool:
    return failure.status == 401 and settings.at_provider and "scope" not in str(failure)


def _problem_with(model: dict[str, Any], settings: HostedSettings) -> str | None:
    shutdown = str(model.get("shutdown_date") or "9999")[:10]
    if model.get("lifecycle") == "retired" or shutdown < datetime.now(UTC).date().isoformat():
        return f"the model {settings.model} is retired.\n{choose_another(settings)}"
    if settings.thinking_budget and _lacks_thinking(model, "enabled"):
        return f'{settings.model} takes no thinking_budget.\nUse effort = "high" in its place.'
    if settings.effort and not settings.thinking_budget and _lacks_thinking(model, "adaptive"):
        return (
            f"{settings.model} has no adaptive thinking.\nUse thinking_budget in place of effort."
        )
    most = model.get("max_tokens")
    if isinstance(most, int) and 0 < most < (settings.token_limit or 0):
        return f"{settings.model} writes at most {most:,} tokens.\nSet max_tokens = {most}."
    return None


def _lacks_thinking(model: dict[str, Any], kind: str) -> bool:
    try:
        return model["capabilities"]["thinking"]["types"][kind]["supported"] is False
    except (KeyError, TypeError):
        return False
