"""What to tell a user whose judge cannot go on. Each remedy names the key that mends the fault."""

import re
from urllib.parse import urlsplit

from judgetape.core.errors import InputError, JudgetapeError, RecordingIncomplete
from judgetape.core.verdict import Outcome
from judgetape.judges.failures import TOO_LONG, Failure, Kind
from judgetape.judges.hosted.settings import HostedSettings
from judgetape.judges.wire import APIS
from judgetape.judges.wire.api import correction_in
from judgetape.protocols.call import Call

_USE_CHAT = 'Most other servers speak only Chat well: set api = "chat".'
_WITHOUT_LOGPROBS = "Use another judge for it, or a protocol without `probabilities`."
_UNKNOWN = r"unsupported|not support|unknown|unrecognized|not permitted|extra_forbidden|instead"
_COUNTS_THE_REPLY = re.compile(r"max_\w*tokens|\d (output tokens|in the (completion|output))")
_THOUGHTS = re.compile(r"'(reasoning_content|reasoning|thinking)': ['\"\[]")


def choose_another(settings: HostedSettings) -> str:
    example = settings.facts.current_model
    return f"Set `model` to a current one{f', such as {example}' if example else ''}."


def why_no_logprobs(settings: HostedSettings) -> str | None:
    """The end of a sentence, if this judge is known to give no log-probabilities."""
    if not settings.facts.gives_logprobs:
        return f"{settings.provider} gives none that judgetape can read. {_WITHOUT_LOGPROBS}"
    is_openais = settings.at_provider and settings.provider in ("openai", "azure")
    if is_openais and settings.effort not in (None, "none"):
        return f'{settings.model} gives none while it reasons. Set effort = "none".'
    return None


def fatal_error(failure: Failure, settings: HostedSettings, place: str) -> JudgetapeError:
    """The error that ends a run in which this judge cannot go on."""
    cause = f"{place}: {settings.server_url} answered {failure}"
    if remedy := _MENDED_BY_USERS.get(failure.kind):
        return InputError(f"{cause}\n{remedy(failure, settings)}")
    if failure.kind is Kind.QUOTA:
        return RecordingIncomplete(f"{cause}\nThe quota is spent. Add credit or raise the limit.")
    if failure.retry_after:
        return RecordingIncomplete(f"{cause}\nIt asks us to wait {failure.retry_after:,.0f} s.")
    if failure.timed_out and failure.status is None:
        return RecordingIncomplete(f"{place}: {settings.server_url} keeps failing: {failure}")
    advice = {
        Kind.PASSING: "Check that the server is up.",
        Kind.RATE_LIMIT: "Check the account's rate limits. A lower max_tokens may fit within them.",
        Kind.CROWDED: settings.facts.more_context,
    }.get(failure.kind, "Check this judge's settings against that message.")
    return RecordingIncomplete(f"{place}: {settings.server_url} keeps failing: {failure}\n{advice}")


def _for_key(failure: Failure, settings: HostedSettings) -> str:
    variables = list(filter(None, (settings.key_variable, *settings.headers_env.values())))
    if not variables:
        remedy = "Name a key with api_key_env, or a header that holds one with headers_env."
    else:
        remedy = f"Check the key in {' and '.join(variables)}."
    return remedy if failure.status == 401 else f"{remedy} Check that its account is in order too."


def _for_model(failure: Failure, settings: HostedSettings) -> str:
    said = str(failure.body).lower()
    if settings.facts.routes and "parameter" in said:
        return (
            f"No host of {settings.model} honours all of this judge's settings. Take out "
            '`temperature` or `effort`, or set structured = "none".'
        )
    if not settings.at_sdk_maker and not re.search("model|deployment", said):
        remedy = _USE_CHAT if _is_stray_responses(settings) else "Check `base_url` and `api`."
        if settings.api_name != "messages" and not urlsplit(settings.url).path:
            remedy = f"Most servers need a `base_url` that ends in /v1. {remedy}"
        return f"That server has no {APIS[settings.api_name].path} at this address. {remedy}"
    remedy = "Check `model`, `api` and `base_url` against what that server offers."
    if settings.at_sdk_maker:
        remedy = choose_another(settings)
    elif _is_stray_responses(settings):
        remedy = f"{remedy} {_USE_CHAT}"
    return f"{settings.model} is unknown or retired there. {remedy}"


def _for_setting(failure: Failure, settings: HostedSettings) -> str:
    said = str(failure.body).lower()

    def names(pattern: str) -> bool:
        return bool(re.search(rf"(?<![a-z_])({pattern})(?![a-z_])", said))

    for field in settings.body:
        if names(re.escape(field.lower())):
            return f"Change {field} in the judge's `body`, or take it out."
    if "logprobs" in said:
        if _is_stray_responses(settings):
            return _USE_CHAT
        return f'A reasoning model may give probabilities with effort = "none". {_WITHOUT_LOGPROBS}'
    if names("max_[a-z_]*tokens|maximum context length"):
        return _for_limit(said, settings)
    for field in ("store", "stream_options"):
        if names(field):
            return f"Set {_omitting(field, settings)}. The recordings are kept."
    if names("stream|streaming") and settings.streams:
        return "Set stream = false. The recordings are kept."
    if names("json_schema|json_object|response_format|schema|format|structured outputs?"):
        has_json_mode = settings.enforced == "schema" and APIS[settings.api_name].json_mode
        return f'Set structured = "{"json" if has_json_mode else "none"}" for this judge.'
    for key, words in (
        ("temperature", "temperature"),
        ("thinking_budget", "thinking|budget_tokens"),
        ("effort", "(reasoning_)?effort|reasoning|thinking"),
    ):
        if getattr(settings, key) is not None and names(words):
            return f"Change that setting: take `{key}` out of the judge, or give it another value."
    if _is_stray_responses(settings):
        return _USE_CHAT
    return "Change that setting, or the model. `omit` leaves a field out, and `body` adds one."


def _for_limit(said: str, settings: HostedSettings) -> str:
    field = settings.limit_field
    if field is None or not re.search(_UNKNOWN, said):
        return "Set `max_tokens` to a number that this model allows."
    if settings.api_name != "chat":
        return f"Set {_omitting(field, settings)}, and replies will have no limit."
    other = "max_completion_tokens" if field == "max_tokens" else "max_tokens"
    return f"Set {_omitting(field, settings)}, and the limit is sent as {other}."


def _omitting(field: str, settings: HostedSettings) -> str:
    return "omit = [{}]".format(", ".join(f'"{name}"' for name in (*settings.omit, field)))


def _is_stray_responses(settings: HostedSettings) -> bool:
    return settings.api_name == "responses" and not settings.at_sdk_maker


_MENDED_BY_USERS = {Kind.KEY: _for_key, Kind.MODEL: _for_model, Kind.SETTING: _for_setting}


def _more_context(settings: HostedSettings) -> str:
    if settings.at_provider and settings.facts.key_variable:
        return "Use a model that has a longer context, or shorten those comparisons."
    return settings.facts.more_context


def remedy_for_reply(
    settings: HostedSettings, call: Call, outcome: Outcome, body: object
) -> str | None:
    """For a reply that gave no verdict, what is known of this server. None leaves the usual."""
    found, limit = correction_in(body), settings.limit_for(call.stage.max_tokens)
    if outcome == "rejected" and (found or TOO_LONG.search(said := str(body).lower())):
        if limit and not found and _COUNTS_THE_REPLY.search(said):
            return (
                f"The prompt and max_tokens must fit into the context together, so lower "
                f"max_tokens from {limit:,}. Or else: {_more_context(settings)}"
            )
        return _more_context(settings)
    if outcome == "unreadable" and found and found.finish_reason:
        return (
            f"If {found.finish_reason!r} is this server's word for a normal end, list it in the "
            "judge's `finish_reasons`."
        )
    if outcome == "truncated":
        written = APIS[settings.api_name].read(body).output_tokens
        if limit is None:
            return "The server's own limit cut it. Set max_tokens, or raise the server's context."
        if written and written < 0.9 * limit:
            return (
                f"It was cut at {written:,} tokens, short of max_tokens. {_more_context(settings)}"
            )
    if outcome == "unreadable" and call.stage.alternatives:
        reply = APIS[settings.api_name].read(body)
        if reply.outcome == "ok" and not reply.logprobs:
            remedy = _USE_CHAT if _is_stray_responses(settings) else _WITHOUT_LOGPROBS
            return f"The server sent no log-probabilities. {remedy}"
    if outcome != "unreadable" or call.stage.schema is None:
        return None
    if _is_stray_responses(settings):
        return f"This server may ignore the schema on the Responses API. {_USE_CHAT}"
    if _THOUGHTS.search(str(body)) and not APIS[settings.api_name].read(body).text.strip():
        return (
            "The server filed the whole reply as thinking, which is never read as an answer. "
            'Set structured = "none", or switch the model\'s thinking off.'
        )
    if settings.enforced == "schema":
        return (
            'The server does not enforce the schema. Set structured = "none", which shows the '
            "schema to the model, or use another server or `model`."
        )
    return 'Set structured = "schema" if the server has it, or use a stronger `model`.'
