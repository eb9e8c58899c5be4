"""Inline thinking, which many open models write into a reply's text. It is never the answer."""

import re

from judgetape.protocols.json_objects import MOST_OBJECTS, OBJECT_START, ObjectFinder

_WORDS = "(?:seed:)?(?:think|thinking|thought)"
_OPENING = (
    rf"<{_WORDS}>|\[THINK\]|◁think▷|<\|begin_of_thought\|>|<\|START_THINKING\|>"
    r"|<\|channel\|>analysis<\|message\|>"
)
_CLOSING = (
    rf"</{_WORDS}>|\[/THINK\]|◁/think▷|<\|end_of_thought\|>|<\|END_THINKING\|>"
    r"|<\|channel\|>final[^<]{0,40}(?:<\|constrain\|>[^<]{0,40})?<\|message\|>"
)
_CLOSING_TAG = re.compile(_CLOSING, re.IGNORECASE)
_TAG_OR_OBJECT = re.compile(
    f"(?P<opening>{_OPENING})|{_CLOSING}|(?P<object>{OBJECT_START.pattern})", re.IGNORECASE
)

# A server that drops special tokens leaves the names of gpt-oss's channels run into its text.
_BARE_ANALYSIS = re.compile(r"\s*(?:assistant)?analysis(?=[^\s:,.]|\s+[A-Z])")
_BARE_FINAL = "assistantfinal"
END_TOKEN = re.compile(
    r"<\|(?:return|end|im_end|eot|eot_id|eom_id|endoftext|end_of_text|END_RESPONSE)\|>"
    r"|</s>|<eos>|<end_of_turn>|<\uff5cend▁of▁sentence\uff5c>"
)


def may_hold_tokens(text: str) -> bool:
    """False for nearly every reply, and far quicker than a search for each tag and token."""
    has_tag = "<" in text or "THINK]" in text or "◁" in text
    return has_tag or _BARE_FINAL in text or _BARE_ANALYSIS.match(text) is not None


def without_leaked_tokens(text: str, prompt: str) -> str:
    """`text` as a server should have sent it: with no bare channels, and no token that ends it."""
    is_opened = _BARE_ANALYSIS.match(text)
    if is_opened or (_BARE_FINAL in text and _BARE_FINAL not in prompt):
        thinking, _, text = text.rpartition(_BARE_FINAL)
        # With two such markers, nothing tells which of them the judge quotes from an answer.
        if (is_opened and not thinking) or (_BARE_FINAL in thinking and _BARE_FINAL in prompt):
            return ""
    if ">" in text[-8:]:
        head, opening, tail = text.rpartition("<")
        if END_TOKEN.fullmatch(opening + tail.rstrip()):
            return head
    return text


def without_thinking(text: str, prompt: str = "") -> str:
    """The answer within `text`. A tag that the judge only mentions is part of that answer."""
    if not may_hold_tokens(text):
        return text
    objects, objects_left = ObjectFinder(text), MOST_OBJECTS
    kept: list[str] = []
    start = position = 0
    may_close = True
    while found := _TAG_OR_OBJECT.search(text, position):
        position = found.end()
        if found["object"]:
            objects_left -= 1
            if objects_left >= 0:
                position = objects.end_of(found.start()) or position
        elif _is_code(found):
            continue
        elif not found["opening"]:
            # The chat template opened it, or the thinking itself held an earlier closing tag.
            if start or not _may_be_quoted(found, prompt):
                kept, start = [], position
        elif may_close and (closing := _CLOSING_TAG.search(text, position)):
            kept.append(text[start : found.start()])
            start = position = closing.end()
        elif not _may_be_quoted(found, prompt):
            return "".join([*kept, text[start : found.start()]])
        else:
            may_close = False
    return "".join([*kept, text[start:]])


def _is_code(tag: re.Match[str]) -> bool:
    return tag.string.endswith("`", 0, tag.start()) and tag.string.startswith("`", tag.end())


def _may_be_quoted(tag: re.Match[str], prompt: str) -> bool:
    """Whether the judge may only mention `tag`: it is within a line, and in the prompt too."""
    before = tag.string[max(tag.start() - 80, 0) : tag.start()]
    return bool(before.rpartition("\n")[2].strip()) and tag[0] in prompt
