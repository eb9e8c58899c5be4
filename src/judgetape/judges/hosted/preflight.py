"""Checks that cost nothing, made before the first paid call."""

from datetime import UTC, datetime
from functools import partial
from typing import Any
from urllib.parse import quote

import httpx2

from judgetape.core.errors import InputError
from judgetape.judges.failures import Failure, Kind
from judgetape.judges.hosted.client import CONNECT_SECONDS, Client
from judgetape.judges.hosted.remedies import choose_another, fatal_error
from judgetape.judges.hosted.settings import HostedSettings
from judgetape.judges.retry import with_retries


def preflight(client: Client, place: str) -> None:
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
