"""The three APIs' formats, in both directions, as pure functions that need no SDK."""

from judgetape.judges.wire.api import Api
from judgetape.judges.wire.chat import Chat
from judgetape.judges.wire.messages import Messages
from judgetape.judges.wire.responses import Responses

APIS: dict[str, Api] = {api.name: api for api in (Messages(), Responses(), Chat())}


def api_at(path: str) -> Api | None:
    """The API that a request to this URL path speaks."""
    return next((api for api in APIS.values() if path.rstrip("/").endswith(api.path)), None)
