"""What the body of a request asks for, whichever of the three APIs it is for."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from judgetape.core.errors import InputError
from judgetape.judges.wire.api import Json

_MOST_REPLIES = 128
_MOST_LOGPROBS = 20


class ClientRequest(NamedTuple):
    model: str
    prompt: str
    schema: Json | None
    wants_json: bool
    tools: dict[str, Json]
    """The schema of each tool that may be called, by name."""
    must_call: bool
    replies: int
    logprobs: int | None
    """How many alternatives to list for each token, if it wants log probabilities."""


def client_request_in(body: Json) -> ClientRequest:
    if body.get("functions"):
        raise InputError("This server takes `tools`, and not the older `functions`.")
    if (body.get("messages") or [{}])[-1].get("role") == "assistant":
        raise InputError("This server continues no reply. End the messages with the user's.")
    fields = ("system", "instructions", "messages", "input")
    prompt = "\n".join(text for field in fields for text in _texts_in(body.get(field)))
    chat = body.get("response_format") or {}
    holder = body.get("output_config") or body.get("text") or {}
    form = holder.get("format") or body.get("output_format") or chat | chat.get("json_schema", {})
    wants_logprobs = body.get("logprobs") or "message.output_text.logprobs" in (
        body.get("include") or ()
    )
    return ClientRequest(
        body["model"],
        prompt,
        form.get("schema"),
        form.get("type", "text") != "text",
        *_tools(body),
        _number(body, "n", 1, _MOST_REPLIES),
        _number(body, "top_logprobs", 0, _MOST_LOGPROBS) if wants_logprobs else None,
    )


def _number(body: Json, field: str, least: int, most: int) -> int:
    number = least if body.get(field) is None else body[field]
    if type(number) is not int or not least <= number <= most:
        raise InputError(f"{field} must be a whole number from {least} to {most}.")
    return number


def _tools(body: Json) -> tuple[dict[str, Json], bool]:
    functions = (tool.get("function") or tool for tool in body.get("tools") or ())
    tools = {
        function["name"]: schema
        for function in functions
        if (schema := function.get("parameters") or function.get("input_schema"))
    }
    choice = body.get("tool_choice") or "auto"
    choice = {"type": choice} if isinstance(choice, str) else choice
    if name := (choice.get("function") or choice).get("name"):
        if name not in tools:
            raise InputError(f"tool_choice names {name!r}, but no such tool has a schema.")
        return {name: tools[name]}, True
    kind = (choice.get("allowed_tools") or choice).get("mode") or choice["type"]
    return ({}, False) if kind == "none" else (tools, kind in ("required", "any"))


def _texts_in(content: Any) -> Iterator[str]:
    if isinstance(content, str):
        yield content
    elif isinstance(content, list):
        for part in content:
            yield from _texts_in(part)
    elif isinstance(content, dict):
        yield from _texts_in(content.get("content") or content.get("text"))
