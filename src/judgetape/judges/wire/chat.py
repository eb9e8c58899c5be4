"""OpenAI's Chat Completions API, which most other servers speak too."""

from collections.abc import Iterable, Iterator
from operator import itemgetter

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
    is_error,
    pieces,
    stated_cost,
    tier_in,
    turns,
    without_none,
)
from judgetape.judges.wire.streams import DONE, joined

NORMAL_ENDS = frozenset(
    (
        *("", "stop", "stop_sequence", "stop_token", "eos", "eos_token", "eot", "end", "end_turn"),
        *("end_of_text", "complete", "completed", "finish", "finished", "normal"),
        *("tool_calls", "tool_use", "function_call"),
    )
)
"""Servers' finish reasons for a whole reply. Recording notes any other that is not listed below."""

_OUTCOMES: dict[str, Outcome] = {
    "length": "truncated",
    "model_length": "truncated",
    "max_tokens": "truncated",
    "content_filter": "refused",
    "safety": "refused",
}
_TOTALS = frozenset(("prompt_tokens", "completion_tokens", "total_tokens"))
_OTHER_CACHE_COUNTS = {
    "prompt_cache_hit_tokens": "cached_tokens",
    "cache_read_input_tokens": "cached_tokens",
    "cache_creation_input_tokens": "cache_write_tokens",
}
_FAILURES = ("error", "abort", "insufficient_system_resource")
_has_value = itemgetter(1)


class Chat(Api):
    name = "chat"
    path = "/chat/completions"
    stream_options = {"stream": True, "stream_options": {"include_usage": True}}  # noqa: RUF012
    limit_fields = ("max_tokens", "max_completion_tokens")
    json_mode = {"response_format": {"type": "json_object"}}  # noqa: RUF012

    def request_body(
        self, decoding: Decoding, prompt: str, schema: Json | None, system: str | None = None
    ) -> Json:
        # OpenAI's reasoning models refuse the older name, and some other servers ignore the newer.
        limit = "max_completion_tokens" if decoding.at_sdk_maker else "max_tokens"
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

    def logprob_fields(self, alternatives: int) -> Json:
        return {"logprobs": True, "top_logprobs": alternatives}

    def _read(self, body: Json) -> Reply:
        choice, usage = body["choices"][0], body.get("usage")
        stop = choice.get("finish_reason") or ""
        # A filtered reply may have no message. An error that follows a finish reason is no loss.
        message = choice.get("message") or {} if stop else choice["message"]
        if stop in _FAILURES or (not stop and (body.get("error") or choice.get("error"))):
            cause = f"the reply's finish reason is {stop or None}"
            raise NotAReply(cause, body if body.get("error") else choice)
        text, refusal = message.get("content") or "", message.get("refusal") or ""
        if isinstance(text, list):
            text = "".join(part["text"] for part in text if part.get("type") == "text")
        prompt, output = count(usage, "prompt_tokens"), count(usage, "completion_tokens")
        if prompt and output is not None:
            # Some servers bill for reasoning, but count it in the total alone.
            output = max(output, (count(usage, "total_tokens") or 0) - prompt)
        outcome: Outcome = (
            "ok" if stop == "stop" else _OUTCOMES.get(stop.lower().partition(":")[0], "ok")
        )
        reply = Reply(
            "refused" if refusal else outcome, text, body.get("model") or "", prompt, output
        )
        reply.refusal, reply.stop, reply.tier = refusal, stop, tier_in(body)
        if type(logprobs := choice.get("logprobs")) is dict:
            reply.logprobs = logprobs.get("content")
        if type(host := body.get("provider")) is str:
            reply.host = host
        if type(usage) is dict and not usage.keys() <= _TOTALS:
            reply.cost = stated_cost(usage)
            details = usage.get("prompt_tokens_details")
            reply.reasoning_tokens = count(usage, "completion_tokens_details", "reasoning_tokens")
            reply.cached_tokens = count(details, "cached_tokens")
            reply.cache_write_tokens = count(details, "cache_write_tokens")
            for name in usage.keys() & _OTHER_CACHE_COUNTS.keys():
                field = _OTHER_CACHE_COUNTS[name]
                setattr(reply, field, getattr(reply, field) or count(usage, name))
        return reply

    def _is_output(self, event: Json) -> bool:
        for choice in event.get("choices") or ():
            for field, value in (choice.get("delta") or {}).items():
                if value and field != "role":
                    return True
        return False

    def _fold(self, events: Iterable[Json]) -> Json | None:
        body: Json = {}
        ending: Json = {"index": 0}
        last: Json = {}
        deltas, logprobs = [], []
        has_ended = False
        for chunk in events:
            if has_ended := chunk is DONE:
                break
            rest = chunk.copy()
            choices = rest.pop("choices", None) or ()
            # At many servers, all but its choices is the same as in the chunk before.
            if rest != last:
                if is_error(rest) and not ending.get("finish_reason"):
                    raise NotAReply("the stream held an error", chunk)
                body.update(filter(_has_value, rest.items()))
                last = rest
            for choice in choices:
                deltas.append(choice.pop("delta", None))
                logprobs.append(choice.pop("logprobs", None))
                for field in choice:
                    if choice[field] and not ending.get(field):
                        ending[field] = choice[field]
            # Not every server sends [DONE]. Usage on its own comes last too.
            has_ended = not choices and bool(chunk.get("usage"))
        message = {"role": "assistant", **(joined(deltas) or {})}
        has_content = any(value for field, value in message.items() if field != "role")
        if not (ending.get("finish_reason") or (has_ended and (has_content or "usage" in body))):
            return None
        ending |= without_none(message=message, logprobs=joined(logprobs))
        return {**body, "object": "chat.completion", "choices": [{"finish_reason": None, **ending}]}

    def reply_body(self, reply: Reply, reply_id: str) -> Json:
        message: Json = {"role": "assistant", "content": reply.text}
        if reply.outcome == "refused":
            message.update(content=None, refusal=reply.refusal)
        stop = "length" if reply.outcome == "truncated" else "stop"
        choice: Json = {"index": 0, "message": message, "finish_reason": stop}
        if reply.logprobs:
            choice["logprobs"] = {"content": reply.logprobs, "refusal": None}
        return {
            "id": f"chatcmpl-{reply_id}",
            "object": "chat.completion",
            "created": 0,
            "model": reply.model,
            "choices": [choice],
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
        ending |= without_none(logprobs=choice.get("logprobs"))
        yield {**chunk, "choices": [ending]}
        yield {**chunk, "choices": [], "usage": body["usage"]}

    def stream_of(self, body: Json) -> bytes:
        events = [*map(msgspec.json.encode, self.events_of(body)), b"[DONE]"]
        return b"".join(b"data: %s\n\n" % event for event in events)
