"""OpenAI's Responses API."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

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

_LAST_EVENTS = ("response.completed", "response.incomplete", "response.failed")
_NO_OUTPUT = ("response.created", "response.queued", "response.in_progress", "response.failed")


class Responses(Api):
    name = "responses"
    path = "/responses"
    limit_fields = ("max_output_tokens",)
    json_mode = {"text": {"format": {"type": "json_object"}}}  # noqa: RUF012

    def request_body(
        self, decoding: Decoding, prompt: str, schema: Json | None, system: str | None = None
    ) -> Json:
        reply_format = {"type": "json_schema", "name": SCHEMA_NAME, "strict": True}
        return without_none(
            model=decoding.model,
            max_output_tokens=decoding.max_tokens,
            reasoning=decoding.effort and {"effort": decoding.effort},
            temperature=decoding.temperature,
            store=False,
            text=schema and {"format": {**reply_format, "schema": schema}},
            input=turns(prompt, system),
        )

    def logprob_fields(self, alternatives: int) -> Json:
        return {"include": ["message.output_text.logprobs"], "top_logprobs": alternatives}

    def _read(self, body: Json) -> Reply:
        stop, usage = body.get("status") or "", body.get("usage")
        if stop not in ("completed", "incomplete", "") or body.get("error"):
            raise NotAReply(f"the response's status is {stop}", body)
        parts = [
            part
            for item in body["output"]
            if item["type"] == "message" and item.get("phase") != "commentary"
            for part in item["content"]
        ]
        refusals = [part["refusal"] for part in parts if part["type"] == "refusal"]
        outcome: Outcome = "refused" if refusals else "ok"
        if stop == "incomplete":
            stop = (body.get("incomplete_details") or {}).get("reason") or stop
            outcome = "refused" if stop == "content_filter" else "truncated"
        return Reply(
            outcome,
            "".join([part["text"] for part in parts if part["type"] == "output_text"]),
            body.get("model") or "",
            count(usage, "input_tokens"),
            count(usage, "output_tokens"),
            count(usage, "output_tokens_details", "reasoning_tokens"),
            count(usage, "input_tokens_details", "cached_tokens"),
            count(usage, "input_tokens_details", "cache_write_tokens"),
            "".join(refusals),
            stop,
            tier_in(body),
            stated_cost(usage),
            logprobs=[token for part in parts for token in part.get("logprobs") or ()] or None,
        )

    def _is_output(self, event: Json) -> bool:
        kind = event.get("type") or ""
        return kind.startswith("response.") and kind not in _NO_OUTPUT

    def _fold(self, events: Iterable[Json]) -> Json | None:
        items: list[Json] = []
        logprobs: dict[str, list[Json]] = defaultdict(list)
        for event in events:
            kind = event.get("type")
            if kind == "response.output_item.done":
                items.append(event["item"])
            elif kind == "response.output_text.delta" and event.get("logprobs"):
                logprobs[event.get("item_id", "")] += event["logprobs"]
            elif kind in _LAST_EVENTS:
                # Some gateways leave out of the last event what they have already sent.
                body: Json = event["response"]
                output = body.get("output") or items
                for item in output if logprobs else ():
                    if item.get("id") in logprobs and not item["content"][-1].get("logprobs"):
                        item["content"][-1]["logprobs"] = logprobs[item["id"]]
                return {**body, "output": output}
            elif is_error(event):
                raise NotAReply("the stream held an error", event)
        return None

    def reply_body(self, reply: Reply, reply_id: str) -> Json:
        truncated = reply.outcome == "truncated"
        status = "incomplete" if truncated else "completed"
        part: Json = {"type": "output_text", "text": reply.text, "annotations": []}
        part |= without_none(logprobs=reply.logprobs)
        if reply.outcome == "refused":
            part = {"type": "refusal", "refusal": reply.refusal}
        message = {"id": f"msg_{reply_id}", "type": "message", "role": "assistant"}
        return {
            "id": f"resp_{reply_id}",
            "object": "response",
            "created_at": 0,
            "model": reply.model,
            "status": status,
            "error": None,
            "incomplete_details": {"reason": "max_output_tokens"} if truncated else None,
            "output": [{**message, "status": status, "content": [part]}],
            "parallel_tool_calls": True,
            "tool_choice": "auto",
            "tools": [],
            "usage": {
                "input_tokens": reply.input_tokens,
                "input_tokens_details": {"cached_tokens": 0},
                "output_tokens": reply.output_tokens,
                "output_tokens_details": {"reasoning_tokens": reply.reasoning_tokens or 0},
                "total_tokens": (reply.input_tokens or 0) + (reply.output_tokens or 0),
            },
        }

    def events_of(self, body: Json) -> Iterator[Json]:
        (item,) = body["output"]
        (part,) = item["content"]
        field = "refusal" if part["type"] == "refusal" else "text"
        opening: Json = {**body, "status": "in_progress", "output": [], "usage": None}
        empty_item = {**item, "status": "in_progress", "content": []}
        within = {"item_id": item["id"], "output_index": 0, "content_index": 0}
        of_text = {**within, "logprobs": []}
        events: list[tuple[str, Json]] = [
            ("created", {"response": opening}),
            ("output_item.added", {"output_index": 0, "item": empty_item}),
            ("content_part.added", {**within, "part": {**part, field: ""}}),
            *((f"{part['type']}.delta", {**of_text, "delta": bit}) for bit in pieces(part[field])),
            (f"{part['type']}.done", {**of_text, field: part[field]}),
            ("content_part.done", {**within, "part": part}),
            ("output_item.done", {"output_index": 0, "item": item}),
            (body["status"], {"response": body}),
        ]
        for number, (kind, fields) in enumerate(events):
            yield {"type": f"response.{kind}", "sequence_number": number, **fields}
