"""Finding a study's comparison, and the order of its answers, within anyone's prompt."""

import html
import json
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from judgetape.core.comparison import Comparison
from judgetape.core.errors import InputError
from judgetape.protocols.quoting import QUOTE_TAG

# A text is indexed by _STRIDE overlapping pieces, so looking at every _STRIDE-th place of a prompt
# meets one of them. The cost of a look-up then does not grow with the study.
_PIECE = 32
_STRIDE = 16
_SHORT = _PIECE + _STRIDE
_MOST_PLACES = 200

_OPENS = re.compile(r"""(?:^|[\n:>"'`\])=])[ \t]*\Z""")
_CLOSES = re.compile(r"""[ \t]*(?:\Z|[\r\n<"'`\[])""")

_Span = tuple[int, int]


class Recognised(NamedTuple):
    comparison: Comparison
    has_context: bool
    answers: list[str]
    """Those that the prompt holds, in its order."""
    end: int


class Recogniser:
    def __init__(self, comparisons: Sequence[Comparison]) -> None:
        self._comparisons = comparisons
        self._by_piece: dict[str, list[int]] = defaultdict(list)
        self._short: dict[str, list[int]] = defaultdict(list)
        for index, comparison in enumerate(comparisons):
            for text in (_request_in(comparison), comparison.answer_a, comparison.answer_b):
                for spelling in _spellings(text):
                    if len(spelling) < _SHORT:
                        self._short[spelling].append(index)
                        continue
                    middle = (len(spelling) - _SHORT) // 2
                    for start in range(middle, middle + _STRIDE):
                        self._by_piece[spelling[start : start + _PIECE]].append(index)

    def find(self, prompt: str) -> Recognised | None:
        candidates = {index for text, own in self._short.items() if text in prompt for index in own}
        for start in range(0, len(prompt), _STRIDE):
            candidates.update(self._by_piece.get(prompt[start : start + _PIECE], ()))
        matches = [_match(self._comparisons[index], prompt) for index in sorted(candidates)]
        # Worked examples come before the case that is to be judged, so the last one counts.
        best, is_ambiguous = max(
            matches,
            key=lambda it: (len(it[0].answers) + it[0].has_context, it[0].has_context, it[0].end),
            default=(None, False),
        )
        if best and is_ambiguous:
            raise InputError(
                f"The order of the answers of comparison {best.comparison.id} is unclear, as one "
                "stands on both sides of the other. Show each once, on lines of its own."
            )
        return best if best and best.end else None


def _request_in(comparison: Comparison) -> str:
    context = comparison.context
    return context if isinstance(context, str) else context[-1].content


def _spellings(text: str) -> list[str]:
    """As pipelines paste a text: plain, within JSON, or escaped by a template engine."""
    if not text.strip():
        return [f"<{QUOTE_TAG}>\n{text}\n</{QUOTE_TAG}>"]
    text = text.strip()
    in_json = (json.dumps(text, ensure_ascii=flag)[1:-1] for flag in (False, True))
    return list(dict.fromkeys((text, *in_json, html.escape(text))))


def _match(comparison: Comparison, prompt: str) -> tuple[Recognised, bool]:
    texts = [_request_in(comparison), comparison.answer_a, comparison.answer_b]
    earlier_turns = () if isinstance(comparison.context, str) else comparison.context[:-1]
    texts += [turn.content for turn in earlier_turns]
    places: dict[int, list[_Span]] = {}
    # The longest first, so that a text which another one quotes is not found inside it.
    for which in sorted(range(len(texts)), key=lambda which: -len(texts[which])):
        taken = [spans[0] for spans in places.values()]
        if spans := _free_places(texts[which], prompt, taken):
            places[which] = spans
    shown = sorted((which for which in (1, 2) if which in places), key=lambda it: places[it][0])
    is_ambiguous = (
        len(shown) == 2
        and texts[1] != texts[2]
        and any(
            start > places[shown[1]][0][0] and end - start < _SHORT
            for start, end in places[shown[0]]
        )
    )
    end = max((places[which][0][1] for which in (0, 1, 2) if which in places), default=0)
    return Recognised(comparison, 0 in places, [texts[it] for it in shown], end), is_ambiguous


def _free_places(text: str, prompt: str, taken: list[_Span]) -> list[_Span]:
    free = [
        (start, end)
        for spelling in _spellings(text)
        for start, end in _places(spelling, prompt)
        if all(end <= other[0] or start >= other[1] for other in taken)
    ]
    if len(text.strip()) >= _SHORT:
        return sorted(free)
    # "4" or "Yes" can be anywhere in a prompt. It is an answer where it stands by itself.
    apart = [
        (start, end)
        for start, end in sorted(free)
        if _OPENS.search(prompt[max(0, start - 8) : start]) and _CLOSES.match(prompt, end)
    ]
    on_own_line = [
        (start, end)
        for start, end in apart
        if prompt[start - 1 : start] in "\n" and prompt[end : end + 1] in "\r\n"
    ]
    return on_own_line or apart or (free if len(free) == 1 and len(text) >= _STRIDE else [])


def _places(text: str, prompt: str) -> Iterator[_Span]:
    start = -1
    for _ in range(_MOST_PLACES):
        if (start := prompt.find(text, start + 1)) < 0:
            return
        yield start, start + len(text)
