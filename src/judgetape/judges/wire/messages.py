"""Anthropic's Messages API."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress

from judgetape.core.verdict import Outcome
from judgetape.judges.wire.api import (
    Api,
    Decoding,
    Json,
    NotAReply,
    Reply,
    count,
    is_error,
    pieces,
    stated_cost,
    tier_in,
    turns,
    without_none,
)
from judgetape.judges.wire.streams import decoded

# Any other reason, such as schema_enforcement_failed, leaves text that must be discarded.
_OUTCOMES: dict[str, Outcome] = {
    "": "ok",
    "end_turn": "ok",
    "stop_sequence": "ok",
    "tool_use": "ok",
    "max_tokens": "truncated",
    "model_context_window_exceeded": "truncated",
    "pause_turn": "truncated",
    "refusal": "refused",
}
_STOPS = {"truncated": "max_tokens", "refused": "refusal"}


class Messages(Api):
    name = "messages"
    path = "/v1/messages"
    limit_fields = ("max_tokens",)

    def request_body(
        self, decoding: Decoding, prompt: str, schema: Json | None, system: str | None = None
    ) -> Json:
        thinking: Json | None = None
        if decoding.thinking_budget is not None:
            thinking = {"type": "enabled", "budget_tokens": decoding.thinking_budget}
        elif decoding.effort is not None:
            thinking = {"type": "adaptive"}
        reply_format = schema and {"type": "json_schema", "schema": schema}
        return without_none(
            model=decoding.model,
            max_tokens=decoding.max_tokens,
            thinking=thinking,
            temperature=decoding.temperature,
            output_config=without_none(effort=decoding.effort, format=reply_format) or None,
            system=system,
            messages=turns(prompt),
        )

    def _read(self, body: Json) -> Reply:
        stop, usage = body.get("stop_reason") or "", body.get("usage")
        if not (stop or body["content"]):
            raise NotAReply("the message has no stop reason")
        uncached = count(usage, "input_tokens")
        cached = count(usage, "cache_read_input_tokens")
        written = count(usage, "cache_creation_input_tokens")
        return Reply(
            _OUTCOMES.get(stop, "unreadable"),
            "".join([block["text"] for block in body["content"] if block["type"] == "text"]),
            body.get("model") or "",
            None if uncached is None else uncached + (cached or 0) + (written or 0),
            count(usage, "output_tokens"),
            count(usage, "output_tokens_details", "thinking_tokens"),
            cached,
            written,
            stop=stop,
            tier=tier_in(usage, "speed"),
            cost=stated_cost(usage),
        )

    def _is_output(self, event: Json) -> bool:
        return event.get("type") in ("content_block_start", "content_block_delta")

    def _fold(self, events: Iterable[Json]) -> Json | None:
        message: Json = {}
        blocks: dict[int, Json] = {}
        texts: dict[tuple[int, str], list[str]] = defaultdict(list)
        for event in events:
            kind = event.get("type")
            if kind == "content_block_delta":
                for field, value in event["delta"].items():
                    if field != "type" and isinstance(value, str):
                        texts[event["index"], field].append(value)
                    elif field == "citation":
                        block = blocks[event["index"]]
                        block["citations"] = [*(block.get("citations") or ()), value]
            elif kind == "content_block_start":
                blocks[event["index"]] = event["content_block"]
            elif kind == "message_start":
                message = event["message"]
            elif kind == "message_delta":
                message.update(event["delta"])
                message["usage"] = (message.get("usage") or {}) | without_none(
                    **event.get("usage") or {}
                )
            elif kind == "message_stop":
                break
            elif is_error(event) and not message.get("stop_reason"):
                raise NotAReply("the stream held an error", event)
        else:
            # After its stop reason, a stream has nothing more to tell.
            if not message.get("stop_reason"):
                return None
        for (index, field), parts in texts.items():
            block = blocks.setdefault(index, {"type": field})
            block[field] = (block.get(field) or "") + "".join(parts)
            if field == "partial_json":
                with suppress(ValueError):
                    block["input"] = decoded(block[field].encode(errors="surrogatepass"))
                    del block[field]
        return {**message, "content": list(blocks.values())}

    def reply_body(self, reply: Reply, reply_id: str) -> Json:
        return {
            "id": f"msg_{reply_id}",
            "type": "message",
            "role": "assistant",
            "model": reply.model,
            "content": [{"type": "text", "text": reply.text}] if reply.text else [],
            "stop_reason": _STOPS.get(reply.outcome, "end_turn"),
            "stop_sequence": None,
            "usage": {"input_tokens": reply.input_tokens, "output_tokens": reply.output_tokens},
        }

    def events_of(self, body: Json) -> Iterator[Json]:
        usage = {**body["usage"], "output_tokens": 0}
        opening: Json = {**body, "content": [], "stop_reason": None, "usage": usage}
        yield {"type": "message_start", "message": opening}
        for index, block in enumerate(body["content"]):
            empty = {"type": "text", "text": ""}
            yield {"type": "content_block_start", "index": index, "content_block": empty}
            for piece in pieces(block["text"]):
                delta = {"type": "text_delta", "text": piece}
                yield {"type": "content_block_delta", "index": index, "delta": delta}
            yield {"type": "content_block_stop", "index": index}
        ending = {"stop_reason": body["stop_reason"], "stop_sequence": None}
        yield {"type": "message_delta", "delta": ending, "usage": body["usage"]}
        yield {"type": "message_stop"}
