"""OpenAI's Chat Completions API, which most other servers speak too."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

import msgspec

from judgetape.core.verdict import Outcome
from judgetape.judges.wire.api import (
    SCHEMA_NAME,
    Api,
    Decoding,
    Json,
    NotAReply,
    Reply,
    count,
    decoded_event,
    pieces,
    turns,
    without_none,
)

# Compatible servers have many words for a normal end, so any other reason is left to the parser.
_OUTCOMES: dict[str, Outcome] = {
    "length": "truncated",
    "model_length": "truncated",
    "content_filter": "refused",
}
_FAILURES = (None, "", "error", "abort", "insufficient_system_resource")


class Chat(Api):
    name = "chat"
    path = "/chat/completions"
    stream_options = {"stream": True, "stream_options": {"include_usage": True}}  # noqa: RUF012

    def request_body(
        self, decoding: Decoding, prompt: str, schema: Json | None, system: str | None = None
    ) -> Json:
        # OpenAI's reasoning models refuse the older name, and some other servers ignore the newer.
        limit = "max_completion_tokens" if decoding.at_provider else "max_tokens"
        return without_none(
            model=decoding.model,
            **{limit: decoding.max_tokens},
            reasoning_effort=decoding.effort,
            temperature=decoding.temperature,
            store=False,
            response_format=schema
            and {
                "type": "json_schema",
                "json_schema": {"name": SCHEMA_NAME, "strict": True, "schema": schema},
            },
            messages=turns(prompt, system),
        )

    def _read(self, body: Json) -> Reply:
        choice, usage = body["choices"][0], body.get("usage")
        stop, message = choice["finish_reason"], choice["message"]
        if stop in _FAILURES or choice.get("error"):
            raise NotAReply(f"the reply's finish reason is {stop}", choice)
        text, refusal = message.get("content") or "", message.get("refusal") or ""
        if isinstance(text, list):
            text = "".join(part["text"] for part in text if part["type"] == "text")
        prompt, output = count(usage, "prompt_tokens"), count(usage, "completion_tokens")
        if prompt and output is not None:
            # Some servers bill for reasoning, but count it in the total alone.
            output = max(output, (count(usage, "total_tokens") or 0) - prompt)
        return Reply(
            "refused" if refusal else _OUTCOMES.get(stop, "ok"),
            text,
            body.get("model") or "",
            prompt,
            output,
            count(usage, "completion_tokens_details", "reasoning_tokens"),
            count(usage, "prompt_tokens_details", "cached_tokens"),
            count(usage, "prompt_tokens_details", "cache_write_tokens"),
            refusal,
            stop,
        )

    def _fold(self, events: Iterable[bytes]) -> Json | None:
        body: Json = {}
        texts: dict[str, list[str]] = defaultdict(list)
        stop, ended = None, False
        for data in events:
            if data == b"[DONE]":
                ended = True
                break
            chunk = decoded_event(data)
            for choice in chunk.pop("choices", None) or ():
                stop = choice.get("finish_reason") or stop
                for field, value in (choice.get("delta") or {}).items():
                    if field != "role" and isinstance(value, str):
                        texts[field].append(value)
            body.update({field: value for field, value in chunk.items() if value})
        # Not every server sends [DONE]. Usage comes last, so it shows a whole stream too.
        if stop is None or not (ended or body.get("usage")):
            return None
        message = {"role": "assistant"} | {field: "".join(parts) for field, parts in texts.items()}
        choice = {"index": 0, "message": message, "finish_reason": stop}
        return {**body, "object": "chat.completion", "choices": [choice]}

    def reply_body(self, reply: Reply, reply_id: str) -> Json:
        message: Json = {"role": "assistant", "content": reply.text}
        if reply.outcome == "refused":
            message.update(content=None, refusal=reply.refusal)
        stop = "length" if reply.outcome == "truncated" else "stop"
        return {
            "id": f"chatcmpl-{reply_id}",
            "object": "chat.completion",
            "created": 0,
            "model": reply.model,
            "choices": [{"index": 0, "message": message, "finish_reason": stop}],
            "usage": {
                "prompt_tokens": reply.input_tokens,
                "completion_tokens": reply.output_tokens,
                "total_tokens": (reply.input_tokens or 0) + (reply.output_tokens or 0),
            },
        }

    def events_of(self, body: Json) -> Iterator[Json]:
        (choice,) = body["choices"]
        field = "refusal" if "refusal" in choice["message"] else "content"
        chunk = {**body, "object": "chat.completion.chunk", "usage": None}
        deltas = [
            {"role": "assistant"},
            *({field: bit} for bit in pieces(choice["message"][field])),
        ]
        for delta in deltas:
            yield {**chunk, "choices": [{"index": 0, "delta": delta, "finish_reason": None}]}
        ending = {"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]}
        yield {**chunk, "choices": [ending]}
        yield {**chunk, "choices": [], "usage": body["usage"]}

    def stream_of(self, body: Json) -> bytes:
        events = [*map(msgspec.json.encode, self.events_of(body)), b"[DONE]"]
        return b"".join(b"data: %s\n\n" % event for event in events)
