"""Prompts and replies that a server cut short, and passed off as whole.

A server that cuts a prompt reports its context window as the prompt's length. But a whole prompt
can have just that length, so a count that looks like a window is put to a test: the prompt is sent
again with a few more words, and if the count does not grow, the server is cutting.

What is found is noted beside the reply as it is stored, so replay never weighs it again.
"""

import json
import re
import threading
from contextlib import suppress
from dataclasses import replace
from functools import partial

from msgspec import structs

from judgetape.cassettes.recording import encode_request
from judgetape.judges.failures import Failure
from judgetape.judges.hosted.bodies import stored_body
from judgetape.judges.hosted.client import Client
from judgetape.judges.hosted.settings import HostedSettings
from judgetape.judges.retry import with_retries
from judgetape.judges.wire.api import Correction, Json, Reply
from judgetape.judges.wire.chat import NORMAL_ENDS
from judgetape.protocols.call import Call

_HAN = "\u3400-\u9fff"
# Scripts that are written without spaces: Thai to Myanmar, kana, and Han.
_UNSPACED = f"\u0e00-\u109f\u3000-\u30ff{_HAN}"
_UNSPACED_CHARACTER = re.compile(f"[{_UNSPACED}]")
_MARK = ",.;:!?"
_LETTERS = rf"[^\s\d{_UNSPACED}{_MARK}]++"
# A tokenizer needs at least a token for each word, short number, and mark that ends a word.
_PIECE = re.compile(
    rf"[{_HAN}]{{2}}|[\u3000-\u30ff{_HAN}]{{1,4}}|[{_UNSPACED}]{{1,6}}|\d{{1,3}}"
    rf"|{_LETTERS}(?:[{_MARK}]++{_LETTERS})*|(?<=\w)[{_MARK}](?=\s)"
)

_SMALLEST_CONTEXT = 256
_SMALLEST_ODD_CONTEXT = 1500
_MOST_CHARACTERS_A_TOKEN = 5.5
_FEWEST_BYTES_A_TOKEN = 2
_MORE_WORDS = " and so on" * 8
_SHORTEST_REPLY = 16
"""The Responses API takes no lower limit."""


class ReplyInspector:
    """Checks one judge's replies as they come, and remembers what it learns of the server."""

    def __init__(self, client: Client) -> None:
        self._client, self._settings = client, client.settings
        self._window: int | None = None
        self._is_full_at: dict[int, bool] = {}
        self._longest_prompt = 0
        self._probe_tokens = 0
        self._lock = threading.Lock()

    def correction(self, call: Call, body: Json) -> Correction | None:
        """What to note beside `body`, or None if the server's word on it can stand."""
        reply = self._client.api.read(body)
        with self._lock:
            self._probe_tokens = 0
            loss, probed = self._loss(call, reply, body), self._probe_tokens
        found = Correction("rejected", loss) if loss else _early_end(reply, call, self._settings)
        if not probed:
            return found
        return structs.replace(
            found or Correction(reply.outcome, reply.refusal), probe_tokens=probed
        )

    def _loss(self, call: Call, reply: Reply, body: Json) -> str | None:
        """How the server lost a part of the prompt, if it did."""
        read, written = reply.input_tokens or 0, reply.output_tokens or 0
        cut = f"The server cut the prompt to its context: it read {read:,} tokens."
        prompt = call.system + call.prompt
        if _is_undercounted(reply, prompt):
            return cut
        if self._settings.at_provider and self._settings.facts.key_variable:
            # A hosted provider refuses a prompt that is too long.
            return None
        is_ollama = self._settings.provider == "ollama" or "fp_ollama" in body.values()
        if is_ollama and self._window is None:
            self._window = _ollama_window(self._client)
        if self._window and read >= self._window:
            return cut
        if self._window and read + written > self._window:
            return (
                f"The reply overran the context of {self._window:,} tokens, so the server "
                "dropped a part of the prompt to go on."
            )
        if self._may_be_a_window(read) and _may_have(read, prompt):
            if read not in self._is_full_at:
                with suppress(Failure):
                    self._is_full_at[read] = self._count(call, _MORE_WORDS) == read
            if read not in self._is_full_at:
                return f"The prompt's {read:,} tokens may fill the context. A test of that failed."
            if self._is_full_at[read]:
                return cut
        self._longest_prompt = max(self._longest_prompt, read)
        if is_ollama and call.stage.schema and not self._fits_with(call, _thinking_in(body)):
            # Ollama lets the model think freely, and then asks it again under the schema.
            return (
                "The prompt and the thinking overran the context, so the server drops the prompt."
            )
        return None

    def _may_be_a_window(self, tokens: int) -> bool:
        if self._window:
            return 0 <= tokens - self._window // 2 <= 4
        if tokens > _SMALLEST_ODD_CONTEXT and _is_context_size(tokens):
            return True
        steps = (500, 256) if tokens > 2048 else (512,)
        is_round = any(tokens % step in (0, step - 1) for step in steps)
        return is_round and tokens >= max(self._longest_prompt, _SMALLEST_CONTEXT)

    def _fits_with(self, call: Call, thinking: str) -> bool:
        prompt = call.system + call.prompt
        if not thinking or not _may_have(self._window or 2048, prompt + thinking):
            return True
        try:
            tokens, more = self._count(call, thinking), self._count(call, thinking + _MORE_WORDS)
        except Failure:
            return False
        return 0 < tokens < more < (self._window or more + 1)

    def _count(self, call: Call, more: str) -> int:
        """The server's count of the prompt with `more` text. It is 0 if the server refuses it."""
        limit = _SHORTEST_REPLY + (self._settings.thinking_budget or 0)
        stage = replace(call.stage, max_tokens=limit)
        body = stored_body(self._settings, stage, call.prompt + more, call.system)
        request = encode_request({"body": body})
        answer = with_retries(partial(self._client.send, request), tries=3)
        tokens = answer.status == 200 and self._client.api.read(answer.body).input_tokens
        self._probe_tokens += tokens or 0
        return tokens or 0


def _ollama_window(client: Client) -> int:
    """The context of the judge's model, which has just answered and so is loaded. 0 if unknown."""
    settings = client.settings
    names = (settings.model.lower(), f"{settings.model.lower()}:latest")
    with suppress(Failure, ValueError, LookupError, TypeError, AttributeError):
        for model in client.get(settings.server_url.removesuffix("/v1") + "/api/ps").json()[
            "models"
        ]:
            if model["name"].lower() in names:
                return int(model["context_length"])
    return 0


def _thinking_in(body: Json) -> str:
    if "choices" in body:
        return str((body["choices"][0].get("message") or {}).get("reasoning") or "")
    summaries = (part for item in body.get("output", ()) for part in item.get("summary") or ())
    return "".join(part.get("text", "") for part in summaries)


def _may_have(tokens: int, text: str) -> bool:
    """Whether `text` can come to so many `tokens`. Each digit may be one."""
    size = len(text.encode(errors="replace")) + sum(map(str.isdigit, text))
    return size >= tokens * _FEWEST_BYTES_A_TOKEN


def _is_undercounted(reply: Reply, prompt: str) -> bool:
    """Whether the server counts fewer tokens than any tokenizer could."""
    reported = reply.input_tokens or 0
    cached = (reply.cached_tokens or 0) + (reply.cache_write_tokens or 0)
    if _is_context_size(reported) and cached <= reported:
        margin = 0.9 if reported > _SMALLEST_ODD_CONTEXT else 0.75
        return reported < margin * len(_PIECE.findall(prompt))
    # Any other count needs a wide margin. Some gateways leave cached tokens out of it.
    counted = reported + cached
    if reported < _SMALLEST_ODD_CONTEXT or counted * _MOST_CHARACTERS_A_TOKEN > len(prompt):
        return False
    return counted < 0.8 * (len(prompt.split()) + len(_UNSPACED_CHARACTER.findall(prompt)) / 5)


def _is_context_size(tokens: int) -> bool:
    """A server cuts to its context or to half of it, give or take the few tokens that it keeps."""
    power_of_two = 1 << (tokens + 1).bit_length() - 1
    return power_of_two >= _SMALLEST_CONTEXT and tokens - power_of_two <= 3


def _early_end(reply: Reply, call: Call, settings: HostedSettings) -> Correction | None:
    if reply.outcome != "ok":
        return None
    ends = NORMAL_ENDS.union(map(str.lower, settings.finish_reasons))
    if settings.api_name == "chat" and reply.stop.lower() not in ends:
        why = f"Its finish reason is {reply.stop!r}, so it may not be whole."
        return Correction("unreadable", why, reply.stop)
    limit = settings.limit_for(call.stage.max_tokens)
    if limit and _is_reply_cut(reply, call, limit):
        return Correction("truncated", f"The reply stopped at the limit of {limit:,} tokens.")
    return None


def _is_reply_cut(reply: Reply, call: Call, token_limit: int) -> bool:
    if call.stage.schema is None:
        # Other finish reasons can be believed.
        return reply.output_tokens == token_limit and reply.stop in ("completed", "")
    # Some servers count the token that they stopped at.
    if (reply.output_tokens or 0) - token_limit not in (0, 1):
        return False
    answer = reply.text.rpartition("</think>")[2]
    try:
        json.JSONDecoder(strict=False).raw_decode(answer, answer.index("{"))
    except (ValueError, RecursionError):
        return True
    return False
