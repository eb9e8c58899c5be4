"""Checks that cost nothing, made before the first paid call, and the remedy for each failure."""

from datetime import UTC, datetime
from typing import Any
from urllib.parse import quote

import httpx2
import tenacity

from judgetape.core.errors import InputError, JudgetapeError, RecordingIncomplete
from judgetape.judges.failures import Failure, Kind
from judgetape.judges.hosted.client import CONNECT_SECONDS, Client
from judgetape.judges.hosted.credentials import key_variable
from judgetape.judges.judge import RemoteJudge

_CURRENT_MODELS = {"anthropic": "claude-sonnet-5-6", "openai": "gpt-5.5-2026-04-23"}


def preflight(client: Client, place: str) -> None:
    judge = client.judge
    settings = judge.settings
    prefix = "/v1" if settings.provider == "anthropic" else ""
    path = f"{prefix}/models/{quote(settings.model, safe='')}"
    # Three tries that each time out still end within the minute.
    ask = tenacity.Retrying(
        retry=tenacity.retry_if_exception(lambda error: getattr(error, "status", 0) is None),
        stop=tenacity.stop_after_attempt(3),
        wait=tenacity.wait_fixed(0.5),
        reraise=True,
    )
    try:
        model = ask(client.get, path, timeout=httpx2.Timeout(CONNECT_SECONDS)).json()
    except ValueError:
        return
    except Failure as failure:
        # Another server may have no such endpoint, and a key may be barred from this one alone.
        is_final = settings.at_provider and failure.kind is Kind.MODEL
        if failure.status is None or is_final or _is_wrong_key(failure, judge):
            raise fatal_error(failure, judge, place) from None
        return
    problem = _problem_with(model, judge) if isinstance(model, dict) else None
    if problem:
        raise InputError(f"{place}: {problem}")


def _is_wrong_key(failure: Failure, judge: RemoteJudge) -> bool:
    return failure.status == 401 and judge.settings.at_provider and "scope" not in str(failure)


def _problem_with(model: dict[str, Any], judge: RemoteJudge) -> str | None:
    settings = judge.settings
    shutdown = str(model.get("shutdown_date") or "9999")[:10]
    if model.get("lifecycle") == "retired" or shutdown < datetime.now(UTC).date().isoformat():
        return f"the model {settings.model} is retired.\n{_choose_another(judge)}"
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


def _choose_another(judge: RemoteJudge) -> str:
    example = _CURRENT_MODELS[judge.settings.provider]
    return f"Set `model` to a current one, such as {example}."


def fatal_error(failure: Failure, judge: RemoteJudge, place: str) -> JudgetapeError:
    """The error that ends a run in which `judge` cannot go on."""
    cause = f"{place}: {judge.base_url} answered {failure}"
    if failure.kind is Kind.KEY:
        variable = key_variable(judge)
        remedy = f"Check the key in {variable}." if variable else "Name a key with api_key_env."
        return InputError(f"{cause}\n{remedy}")
    if failure.kind is Kind.MODEL:
        remedy = "Check `model`, `api` and `base_url` against what that server offers."
        if judge.settings.at_provider:
            remedy = _choose_another(judge)
        return InputError(f"{cause}\n{judge.settings.model} is unknown or retired there. {remedy}")
    if failure.kind is Kind.SETTING:
        return InputError(f"{cause}\nChange that setting, or the model, in the study file.")
    if failure.kind is Kind.QUOTA:
        return RecordingIncomplete(f"{cause}\nThe quota is spent. Add credit or raise the limit.")
    if failure.retry_after:
        return RecordingIncomplete(f"{cause}\nIt asks us to wait {failure.retry_after:,.0f} s.")
    remedy = {
        Kind.PASSING: "Check that the server is up.",
        Kind.RATE_LIMIT: "Check the account's rate limits. A lower max_tokens may fit within them.",
    }.get(failure.kind, "Check this judge's settings against that message.")
    return RecordingIncomplete(f"{place}: {judge.base_url} keeps failing: {failure}\n{remedy}")
