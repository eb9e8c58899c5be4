"""The three APIs as a server sees them: what a request asks for, and a reply in its form.

judges/wire has the plain replies. What only this server sends is added here: tool calls, several
choices and logprobs.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import msgspec

from judgetape.core.errors import InputError
from judgetape.judges.wire.api import Api, Json, Reply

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


class Served(NamedTuple):
    reply: Reply
    tool: str | None = None
    """The tool whose arguments the reply's text is."""

    @property
    def called(self) -> str | None:
        return None if self.reply.outcome == "refused" else self.tool


def body_of(api: Api, served: Sequence[Served], name: str) -> Json:
    body = api.reply_body(served[0].reply, name)
    _EXTENDERS[api.name](api, body, served, name)
    return body


def stream_of(api: Api, body: Json, served: Sequence[Served]) -> bytes:
    first, *others = served
    if api.name == "chat" and (others or first.called or first.reply.logprobs):
        events = [*map(msgspec.json.encode, _chat_events(body)), b"[DONE]"]
        return b"".join(b"data: %s\n\n" % event for event in events)
    if not first.called:
        return api.stream_of(body)
    calling = _tool_use_events if api.name == "messages" else _function_call_events
    return b"".join(
        b"event: %s\ndata: %s\n\n" % (event["type"].encode(), msgspec.json.encode(event))
        for event in calling(api, body, first.reply.text)
    )


def _chat(api: Api, body: Json, served: Sequence[Served], name: str) -> None:
    body["choices"] = []
    for index, draw in enumerate(served):
        choice = api.reply_body(draw.reply, name)["choices"][0] | {"index": index}
        if draw.called:
            function = {"name": draw.called, "arguments": draw.reply.text}
            call = {"id": f"call_{name}_{index}", "type": "function", "function": function}
            choice["message"].update(content=None, tool_calls=[call])
            if draw.reply.outcome == "ok":
                choice["finish_reason"] = "tool_calls"
        body["choices"].append(choice)
    spent = sum(draw.reply.output_tokens or 0 for draw in served)
    usage = body["usage"]
    usage.update(completion_tokens=spent, total_tokens=usage["prompt_tokens"] + spent)


def _messages(api: Api, body: Json, served: Sequence[Served], name: str) -> None:
    if tool := served[0].called:
        is_whole = served[0].reply.outcome == "ok"
        arguments = msgspec.json.decode(served[0].reply.text) if is_whole else {}
        block = {"type": "tool_use", "id": f"toolu_{name}", "name": tool, "input": arguments}
        body.update(content=[block], stop_reason="tool_use" if is_whole else body["stop_reason"])


def _responses(api: Api, body: Json, served: Sequence[Served], name: str) -> None:
    if tool := served[0].called:
        call = {"type": "function_call", "id": f"fc_{name}", "call_id": f"call_{name}"}
        call |= {"name": tool, "arguments": served[0].reply.text, "status": body["status"]}
        body["output"] = [call]


_EXTENDERS = {"chat": _chat, "messages": _messages, "responses": _responses}


def _chat_events(body: Json) -> Iterator[Json]:
    chunk = {**body, "object": "chat.completion.chunk", "usage": None}
    for choice in body["choices"]:
        delta = dict(choice["message"])
        if "tool_calls" in delta:
            delta["tool_calls"] = [{"index": 0, **call} for call in delta["tool_calls"]]
        for step in (
            {"delta": {"role": delta.pop("role")}},
            {"delta": delta, "logprobs": choice.get("logprobs")},
            {"delta": {}, "finish_reason": choice["finish_reason"]},
        ):
            yield {**chunk, "choices": [{"index": choice["index"], "finish_reason": None} | step]}
    yield {**chunk, "choices": [], "usage": body["usage"]}


def _tool_use_events(api: Api, body: Json, arguments: str) -> Iterator[Json]:
    opening, *ending = api.events_of(body | {"content": []})
    yield opening
    empty = body["content"][0] | {"input": {}}
    yield {"type": "content_block_start", "index": 0, "content_block": empty}
    delta = {"type": "input_json_delta", "partial_json": arguments}
    yield {"type": "content_block_delta", "index": 0, "delta": delta}
    yield {"type": "content_block_stop", "index": 0}
    yield from ending


def _function_call_events(api: Api, body: Json, arguments: str) -> Iterator[Json]:
    (item,) = body["output"]
    within = {"item_id": item["id"], "output_index": 0}
    empty = item | {"arguments": "", "status": "in_progress"}
    events: list[tuple[str, Json]] = [
        ("created", {"response": body | {"status": "in_progress", "output": [], "usage": None}}),
        ("output_item.added", {"output_index": 0, "item": empty}),
        ("function_call_arguments.delta", within | {"delta": arguments}),
        ("function_call_arguments.done", within | {"name": item["name"], "arguments": arguments}),
        ("output_item.done", {"output_index": 0, "item": item}),
        (body["status"], {"response": body}),
    ]
    for number, (kind, fields) in enumerate(events):
        yield {"type": f"response.{kind}", "sequence_number": number, **fields}
