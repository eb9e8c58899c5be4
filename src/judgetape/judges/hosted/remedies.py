"""What to tell a user whose judge cannot go on."""

from judgetape.core.errors import InputError, JudgetapeError, RecordingIncomplete
from judgetape.judges.failures import Failure, Kind
from judgetape.judges.hosted.settings import HostedSettings


def choose_another(settings: HostedSettings) -> str:
    return f"Set `model` to a current one, such as {settings.facts.current_model}."


def fatal_error(failure: Failure, settings: HostedSettings, place: str) -> JudgetapeError:
    """The error that ends a run in which this judge cannot go on."""
    cause = f"{place}: {settings.server_url} answered {failure}"
    if failure.kind is Kind.KEY:
        variable = settings.key_variable
        remedy = f"Check the key in {variable}." if variable else "Name a key with api_key_env."
        return InputError(f"{cause}\n{remedy}")
    if failure.kind is Kind.MODEL:
        remedy = "Check `model`, `api` and `base_url` against what that server offers."
        if settings.at_provider:
            remedy = choose_another(settings)
        return InputError(f"{cause}\n{settings.model} is unknown or retired there. {remedy}")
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
    return RecordingIncomplete(f"{place}: {settings.server_url} keeps failing: {failure}\n{remedy}")
