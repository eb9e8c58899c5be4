"""Reading any stored response: a study's, or one that a user's own code received."""

from judgetape.cassettes.recording import Response
from judgetape.judges.wire.api import Api, Reply


def whole_body(api: Api, response: Response) -> object:
    """The JSON of a reply, streamed or not."""
    if response.text is None:
        return response.body
    return api.body_of(response.text.encode(), response.headers.get("content-type", ""))


def reply_in(api: Api | None, response: Response) -> Reply | None:
    """The model's reply, or None for an error's status or a request to some other endpoint.

    NotAReply is raised for a stream that was cut, and for an error within an HTTP 200.
    """
    if api is None or response.status >= 300:
        return None
    body = whole_body(api, response)
    # A background request is answered with a ticket, which is all the reply that it gets.
    is_ticket = isinstance(body, dict) and body.get("status") in ("queued", "in_progress")
    return None if is_ticket else api.read(body)
