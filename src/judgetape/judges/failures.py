"""What a provider's error means for the run."""

import re
import time
from collections.abc import Mapping
from email.utils import parsedate_to_datetime
from enum import Enum, auto
from typing import Any

from judgetape.core.text import shortened


class Kind(Enum):
    """Why a call failed, which decides what recording does next."""

    PASSING = auto()
    """The fault is temporary, so the call is tried again."""
    RATE_LIMIT = auto()
    """A rate limit was reached. The call is tried again, with fewer calls at once."""
    CROWDED = auto()
    """The calls in flight did not fit together into the server's memory."""
    BAD_SAMPLE = auto()
    """The model wrote a reply, and the server withheld it. Another may pass."""
    REJECTED = auto()
    """This prompt will never be taken."""
    UNEXPLAINED = auto()
    """Refused for a reason that we cannot place, so it is neither retried nor stored."""
    QUOTA = auto()
    """The account's quota or credit is spent, so the run stops."""
    KEY = auto()
    """The key or the account was refused, so the run stops."""
    MODEL = auto()
    """The server does not know the model or the address, so the run stops."""
    SETTING = auto()
    """One of the judge's settings was refused, so the run stops."""


FATAL_KINDS = (Kind.QUOTA, Kind.KEY, Kind.MODEL, Kind.SETTING)
"""These would meet every other call of the judge too."""


class Failure(Exception):
    """A call that brought no reply, as in `Failure(Kind.PASSING, "the server is busy")`.

    `kind` decides what happens next, and `cause` is the message. `status` and `body` are those of
    the server's answer, if there was one. `retry_after` is the seconds to wait before another try.
    `maybe_billed` counts the call against a cap on cost. A call that `timed_out` is tried
    only three times, since the model was at work on it. The cause and the body must hold no secret.
    """

    def __init__(
        self,
        kind: Kind,
        cause: str,
        *,
        status: int | None = None,
        body: Any = None,
        retry_after: float = 0,
        maybe_billed: bool = False,
        timed_out: bool = False,
    ) -> None:
        super().__init__(cause)
        self.kind = kind
        self.status = status
        self.body = body
        self.retry_after = retry_after
        self.maybe_billed = maybe_billed
        self.timed_out = timed_out


_QUOTA = re.compile(
    "insufficient_quota|credit_balance_exhausted|spend_limit_(reached|exceeded)|billing_error"
    "|billing_hard_limit|credit balance is too low|reached your specified .{0,20}usage limits"
    "|billing_not_active|usage_limit_exceeded|insufficient.(balance|credits)"
    r"|spend(ing)?.cap\b|credits? (are|is|has been|have been) (depleted|exhausted|used up)"
)
_RATE_LIMIT = re.compile("rate.?limit|too.many.requests|resource.exhausted|tokens per min")
_OVERLOAD = re.compile("overloaded|at capacity|slow_down|(service|temporarily).unavailable")
_CROWDED = re.compile("context size has been exceeded")
_BAD_SAMPLE = re.compile("json_validate_failed|output blocked by content filter")
_BARRED = re.compile(
    r"(account|organi[sz]ation|project|workspace|api.key)[\w ]{0,24}"
    r"(flagged|suspended|disabled|deactivated|terminated|banned|blocked)"
)
TOO_LONG = re.compile(
    r"(prompt|input|request|string|message)s? (is |was )?too (long|large)|request_too_large"
    r"|string_above_max_length|context.(length|window|size|limit)|maximum model length"
    r"|input token count.{0,40}exceeds"
)
_FILTERED = re.compile(
    r"content.(filter|policy|management)|invalid_prompt|bio_policy|policy_violation|flagged"
)
# A 403 bars the caller, unless it says that it is about this prompt.
_PROMPT_FLAGGED = re.compile(r"(input|prompt|content|message) (was|has been) flagged|flagged_input")
_CONTEXT_LENGTH = re.compile(r"maximum context length is (\d{1,9})")
_KEY = re.compile(r"(valid|incorrect).api.key|api.key.(is.)?(invalid|not.valid|expired)")
_MODEL = re.compile(
    r"model_not_found|(invalid|unknown|not a valid) model"
    r"|model.{0,80}(not found|does not exist|retired|deprecated)"
)
_SETTING = re.compile(
    r"unsupported|not support|unknown.parameter|unrecognized|not permitted|must be verified|effort"
    r"|unknown (name|field)|extra_forbidden"
    r"|thinking|reasoning|temperature|logprobs|max_\w*tokens|schema|(?<![a-z])(format|stream|store\b)"
)
_WAIT = re.compile(r"(?:try again|retry) (?:in|after) ((?:\d{1,9}(?:\.\d+)? ?[a-z]+ ?){1,3})")
_WAIT_PART = re.compile(r"([\d.]+) ?(ms|milli|s|m|h)")
_SECONDS = {"ms": 0.001, "milli": 0.001, "s": 1, "m": 60, "h": 3600}
# A gateway that gave up waiting leaves the model at work.
_GAVE_UP = (504, 524)


def failure_from(
    status: int,
    body: Any,
    headers: Mapping[str, str] | None = None,
    token_limit: int | None = None,
    had_output: bool = False,
) -> Failure:
    """Classify an error. `status` is 200 for one that came inside a stream or a body."""
    error = body[0] if isinstance(body, list) and body else body
    fields = error if isinstance(error, dict) else None
    while isinstance(error, dict) and error.get("error"):
        error = error["error"]
    message = code = None
    if isinstance(error, dict):
        # The model's own words must not pass for the server's.
        fields = error = {
            name: value for name, value in error.items() if name != "failed_generation"
        }
        message, code = error.get("message"), error.get("code")
    cause = shortened(" ".join(str(message or error or "no reason given").split()), 300)
    said = str(error)[:4000].lower()
    # Within a 200, only the error's own code tells a rate limit or an outage.
    meant = int(str(code)) if status == 200 and str(code) in ("402", "429", "503") else status
    kind = _kind(meant, said, fields is not None, token_limit or 0)
    is_turned_away = kind not in (Kind.PASSING, Kind.BAD_SAMPLE) or _OVERLOAD.search(said)
    return Failure(
        kind,
        f"HTTP {status}: {cause}",
        status=status,
        body=body,
        retry_after=_retry_after(headers or {}) or _wait_in(said),
        maybe_billed=had_output or status in _GAVE_UP or (meant == 200 and not is_turned_away),
        timed_out=status in _GAVE_UP,
    )


def _kind(status: int, error: str, is_json: bool, token_limit: int) -> Kind:
    if status == 402 or _QUOTA.search(error):
        return Kind.QUOTA
    if status == 429 or "rate_limit" in error or (status == 200 and _RATE_LIMIT.search(error)):
        return Kind.RATE_LIMIT
    if _CROWDED.search(error):
        return Kind.CROWDED
    if status in (408, 409) or (status >= 500 and status != 501):
        return Kind.PASSING
    if _BAD_SAMPLE.search(error):
        return Kind.BAD_SAMPLE
    if _BARRED.search(error):
        return Kind.KEY
    if (context := _CONTEXT_LENGTH.search(error)) and int(context[1]) <= token_limit:
        # No prompt is short enough.
        return Kind.SETTING
    if is_json and _is_about_the_prompt(status, error):
        return Kind.REJECTED
    if status == 200:
        return Kind.PASSING
    if status in (404, 405, 410, 501) or 300 <= status < 400 or _MODEL.search(error):
        return Kind.MODEL
    if status in (401, 403) or _KEY.search(error):
        return Kind.KEY
    return Kind.SETTING if _SETTING.search(error) else Kind.UNEXPLAINED


def _is_about_the_prompt(status: int, error: str) -> bool:
    if status in (401, 403):
        return status == 403 and bool(_PROMPT_FLAGGED.search(error))
    return status == 413 or bool(TOO_LONG.search(error) or _FILTERED.search(error))


def _wait_in(error: str) -> float:
    """As in "Please try again in 1m2.5s"."""
    parts = _WAIT_PART.findall(found[1]) if (found := _WAIT.search(error)) else ()
    return sum(float(number) * _SECONDS[unit] for number, unit in parts)


def _retry_after(headers: Mapping[str, str]) -> float:
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        try:
            return max(0, float(headers[name]) * unit)
        except (KeyError, ValueError):
            continue
    try:
        return max(0, parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time())
    except (KeyError, ValueError):
        return 0
