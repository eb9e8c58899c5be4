"""What a provider's error means for the run."""

import re
import time
from collections.abc import Mapping
from email.utils import parsedate_to_datetime
from enum import Enum, auto
from typing import Any

from judgetape.core.text import shortened


class Kind(Enum):
    PASSING = auto()
    """Worth another try."""
    RATE_LIMIT = auto()
    REJECTED = auto()
    """This prompt will never be taken."""
    UNEXPLAINED = auto()
    """Refused for a reason that we cannot place, so it is neither retried nor stored."""
    QUOTA = auto()
    KEY = auto()
    MODEL = auto()
    SETTING = auto()


FATAL_KINDS = (Kind.QUOTA, Kind.KEY, Kind.MODEL, Kind.SETTING)
"""These would meet every other call of the judge too."""


class Failure(Exception):
    """A call that brought no reply. Its text and body hold no secret."""

    def __init__(
        self,
        kind: Kind,
        cause: str,
        *,
        status: int | None = None,
        body: Any = None,
        retry_after: float = 0,
        maybe_billed: bool = False,
    ) -> None:
        super().__init__(cause)
        self.kind = kind
        self.status = status
        self.body = body
        self.retry_after = retry_after
        self.maybe_billed = maybe_billed


_QUOTA = re.compile(
    "insufficient_quota|credit_balance_exhausted|spend_limit_(reached|exceeded)|billing_error"
    "|billing_hard_limit|credit balance is too low|reached your specified .{0,20}usage limits"
)
_REJECTED = re.compile(
    r"(prompt|input|request|string|message)s? (is |was )?too (long|large)|request_too_large"
    r"|string_above_max_length|context.(length|window|size|limit)|maximum model length"
    r"|content.(filter|policy|management)|invalid_prompt|bio_policy|policy_violation|flagged"
)
_CONTEXT_LENGTH = re.compile(r"maximum context length is (\d{1,9})")
_KEY = re.compile(r"(valid|incorrect).api.key|api.key.(is.)?(invalid|not.valid|expired)")
_MODEL = re.compile(
    r"model_not_found|(invalid|unknown|not a valid) model"
    r"|model.{0,80}(not found|does not exist|retired|deprecated)"
)
_SETTING = re.compile(
    r"unsupported|not support|unknown.parameter|unrecognized|not permitted|must be verified|effort"
    r"|thinking|reasoning|temperature|max_\w*tokens|schema|(?<![a-z])(format|stream|store\b)"
)
# A gateway that gave up waiting leaves the model at work.
_MAYBE_BILLED = (200, 504, 524)


def failure_from(
    status: int, body: Any, headers: Mapping[str, str] | None = None, token_limit: int | None = None
) -> Failure:
    """Classify an error. `status` is 200 for one that came inside a stream or a body."""
    error = body[0] if isinstance(body, list) and body else body
    is_json = isinstance(error, dict)
    while isinstance(error, dict) and error.get("error"):
        error = error["error"]
    message = error.get("message") if isinstance(error, dict) else None
    cause = shortened(" ".join(str(message or error or "no reason given").split()), 300)
    return Failure(
        _kind(status, str(error)[:4000].lower(), is_json, token_limit or 0),
        f"HTTP {status}: {cause}",
        status=status,
        body=body,
        retry_after=_retry_after(headers or {}),
        maybe_billed=status in _MAYBE_BILLED,
    )


def _kind(status: int, error: str, is_json: bool, token_limit: int) -> Kind:
    if status == 402 or _QUOTA.search(error):
        return Kind.QUOTA
    if status == 429 or "rate_limit" in error:
        return Kind.RATE_LIMIT
    if status in (408, 409) or status >= 500:
        return Kind.PASSING
    if (context := _CONTEXT_LENGTH.search(error)) and int(context[1]) <= token_limit:
        # No prompt is short enough.
        return Kind.SETTING
    if is_json and (status == 413 or (status != 401 and _REJECTED.search(error))):
        return Kind.REJECTED
    if status == 200:
        return Kind.PASSING
    if status in (404, 405, 410) or 300 <= status < 400 or _MODEL.search(error):
        return Kind.MODEL
    if status in (401, 403) or _KEY.search(error):
        return Kind.KEY
    return Kind.SETTING if _SETTING.search(error) else Kind.UNEXPLAINED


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
