"""Prompts and replies that a server cut short and said nothing of. Only its usage shows them.

What is found is noted beside the reply as it is stored, so replay never weighs it again.
"""

import json
import re

from judgetape.judges.wire.api import Finding, Reply
from judgetape.protocols.step import Call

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


def cut_in(reply: Reply, call: Call, token_limit: int | None) -> Finding | None:
    """`token_limit` is the one that was sent."""
    if _is_prompt_cut(reply, call.system + call.prompt):
        return Finding(
            "rejected",
            f"The server cut the prompt to its context: it read {reply.input_tokens:,} tokens of "
            f"at least {len(_PIECE.findall(call.system + call.prompt)):,}.",
        )
    if reply.outcome == "ok" and token_limit and _is_reply_cut(reply, call, token_limit):
        return Finding("truncated", f"The reply stopped at the limit of {token_limit:,} tokens.")
    return None


def _is_prompt_cut(reply: Reply, prompt: str) -> bool:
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
