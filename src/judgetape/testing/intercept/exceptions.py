"""A call that ended in an exception, such as a timeout: how it is stored and raised again."""

import sys
from contextlib import suppress
from functools import cache, reduce
from typing import Any

from judgetape.judges.wire.api import Json

_PLAIN = (str, int, float, bool, type(None))


class Unanswered(Exception):
    """The caller gave this call up while it was recorded, so replay lets it give up again."""

    def __init__(self, seconds: float) -> None:
        super().__init__("While this call was recorded, its task was cancelled before a reply.")
        self.seconds = seconds


def described(error: BaseException) -> Json:
    kinds = [kind for kind in type(error).__mro__ if issubclass(kind, Exception)]
    raised: Json = {
        "types": [f"{kind.__module__}:{kind.__qualname__}" for kind in kinds],
        "message": str(error),
    }
    if all(type(argument) in _PLAIN for argument in error.args):
        raised["arguments"] = list(error.args)
    if type(number := getattr(error, "errno", None)) is int:
        raised["errno"] = number
    return raised


def cancelled_after(seconds: float) -> Json:
    return {"types": [], "message": "cancelled before a reply", "seconds": round(seconds, 3)}


def rebuilt(raised: Json) -> Exception:
    """An exception of the recorded class, with the recorded message. Nothing is imported."""
    if "seconds" in raised:
        return Unanswered(raised["seconds"])
    kind = next(filter(None, map(_loaded, raised["types"])), Exception)
    message = raised["message"]
    with suppress(Exception):
        error = kind(*raised["arguments"])
        if str(error) == message:
            return error
    # Its class wants objects that are gone, such as the connection.
    base: type = kind
    error = _stand_in(base)(message)
    if "errno" in raised:
        error.errno = raised["errno"]  # type: ignore[attr-defined]
    return error


def _loaded(name: str) -> type[Exception] | None:
    module, _, path = name.partition(":")
    found: Any = reduce(
        lambda owner, step: getattr(owner, step, None), path.split("."), sys.modules.get(module)
    )
    return found if isinstance(found, type) and issubclass(found, Exception) else None


@cache
def _stand_in(kind: type[Exception]) -> type[Exception]:
    members = {
        "__module__": kind.__module__,
        "__init__": BaseException.__init__,
        "__str__": BaseException.__str__,
        "__repr__": BaseException.__repr__,
        "__reduce__": lambda error: (rebuilt, (described(error),)),
    }
    return type(kind.__name__, (kind,), members)
