"""Finding a study's comparison, and the order of its answers, within anyone's prompt."""

import html
import json
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from judgetape.core.comparison import Comparison
from judgetape.core.errors import InputError
from judgetape.core.verdict import Choice
from judgetape.protocols.template import QUOTE_TAG
from judgetape.simulation.world import preferred_choice
from judgetape.testing.server.wording import PASTED, Wording

# A text is indexed by _STRIDE overlapping pieces, so looking at every _STRIDE-th place of a prompt
# meets one of them. The cost of a look-up then does not grow with the study.
_PIECE = 32
_STRIDE = 16
_SHORT = _PIECE + _STRIDE
_TINY = 12
"""A text shorter than this, such as "B" or "Yes", may as well be part of the instructions."""
_MOST_PLACES = 200

_OPENS = re.compile(r"""(?:^|[\n:>\])=]|\\n)[ \t]*[\\"'`]*\Z""")
_CLOSES = re.compile(
    r"""[\\"']+(?:,\s*[\\"']+[\w -]+[\\"']+:|})|[\\"'`]*[ \t]*(?:\Z|[\r\n<\[]|\\n)"""
)

_Span = tuple[int, int]


class Recognised(NamedTuple):
    comparison: Comparison
    has_context: bool
    answers: list[str]
    """Those that the prompt holds, in its order."""
    is_order_clear: bool
    spans: list[_Span]
    """Where each of its texts first stands, tiny ones apart."""
    end: int
    places: Mapping[int, list[_Span]]
    """Everywhere that each text stands: 0 is the request, and 1 and 2 are the answers."""

    def wording(self, prompt: str) -> Wording:
        spans = sorted(span for spans in self.places.values() for span in spans)
        starts = [0, *(end for _, end in spans)]
        between = {
            stop: prompt[start:stop] for start, (stop, _) in zip(starts, spans, strict=False)
        }
        answers = sorted(self.places[which][0] for which in (1, 2) if which in self.places)
        text = PASTED.join([*between.values(), prompt[starts[-1] :]])
        return Wording(text, [between[start] for start, _ in answers])

    def rank(self) -> tuple[int, ...]:
        covered = sum(end - start for start, end in self.spans)
        return len(self.answers) + self.has_context, self.has_context, self.end, covered

    def is_part_of(self, other: "Recognised") -> bool:
        """As "Solve riddle 1" is of "Solve riddle 12"."""
        return bool(set(self.spans) - set(other.spans)) and all(
            any(low <= start and end <= high for low, high in other.spans)
            for start, end in self.spans
        )


class Recogniser:
    def __init__(self, comparisons: Sequence[Comparison]) -> None:
        self._comparisons = comparisons
        self._owners: dict[str, list[int]] = defaultdict(list)
        for index, comparison in enumerate(comparisons):
            answers = (*_spellings(comparison.answer_a), *_spellings(comparison.answer_b))
            # A tiny answer alone never makes a match, and hundreds of comparisons may share it.
            telling = (spelling for spelling in answers if len(spelling) >= _TINY)
            for spelling in (*_spellings(_request_in(comparison)), *telling):
                self._owners[spelling].append(index)
        self._short = [text for text in self._owners if len(text) < _SHORT]
        self._by_piece: dict[str, list[tuple[str, int]]] = defaultdict(list)
        for text in self._owners.keys() - self._short:
            middle = (len(text) - _SHORT) // 2
            for offset in range(middle, middle + _STRIDE):
                self._by_piece[text[offset : offset + _PIECE]].append((text, offset))

    def find(self, prompt: str) -> Recognised | None:
        present = [text for text in self._short if text in prompt]
        for start in range(0, len(prompt), _STRIDE):
            alike = self._by_piece.get(prompt[start : start + _PIECE], ())
            present += [text for text, offset in alike if prompt.startswith(text, start - offset)]
        candidates = {index for text in present for index in self._owners[text]}
        tried = (_match(self._comparisons[index], prompt) for index in sorted(candidates))
        matches = [match for match in tried if match.has_context or match.spans]
        matches = [match for match in matches if not any(map(match.is_part_of, matches))]
        if not matches:
            return None
        best = max(matches, key=Recognised.rank)
        # Worked examples come before the case that is to be judged, even if that is not whole.
        while later := [
            match for match in matches if match.spans and max(match.spans)[0] >= best.end
        ]:
            best = max(later, key=Recognised.rank)
        for other in matches if best.answers else ():
            if other.rank() == best.rank() and _best_first(other) != _best_first(best):
                raise InputError(
                    f"The prompt fits comparisons {best.comparison.id} and {other.comparison.id} "
                    "alike. Show the context and both answers, or serve a study with just one."
                )
        if not best.is_order_clear:
            raise InputError(
                f"The order of the answers of comparison {best.comparison.id} is unclear, as one "
                "stands on both sides of the other. Show each once, on lines of its own."
            )
        return best


def _best_first(found: Recognised) -> tuple[str, str]:
    answers = found.comparison.answer_a, found.comparison.answer_b
    return answers if preferred_choice(found.comparison) is Choice.A else answers[::-1]


def _request_in(comparison: Comparison) -> str:
    context = comparison.context
    return context if isinstance(context, str) else "".join(turn.content for turn in context[-1:])


def _spellings(text: str) -> list[str]:
    """As pipelines paste a text: plain, in JSON once or twice, in a dict, or escaped for HTML."""
    if not text.strip():
        return [f"<{QUOTE_TAG}>\n{text}\n</{QUOTE_TAG}>"]
    text = text.strip()
    once = _in_json(text)
    twice = (again for spelling in once for again in _in_json(spelling))
    in_json = (*once, *twice, repr(text)[1:-1])
    in_xml = html.escape(text, quote=False)
    as_jinja_does = in_xml.replace('"', "&#34;").replace("'", "&#39;")
    return list(dict.fromkeys((text, *in_json, html.escape(text), in_xml, as_jinja_does)))


def _in_json(text: str) -> list[str]:
    flags = (False,) if text.isascii() else (False, True)
    return [json.dumps(text, ensure_ascii=flag)[1:-1] for flag in flags]


def _match(comparison: Comparison, prompt: str) -> Recognised:
    texts = [_request_in(comparison), comparison.answer_a, comparison.answer_b]
    if is_one_answer := texts[1].strip() == texts[2].strip():
        texts[2] = texts[1]
    earlier_turns = () if isinstance(comparison.context, str) else comparison.context[:-1]
    texts += [turn.content for turn in earlier_turns]
    places: dict[int, list[_Span]] = {}
    # The longest first, so that a text which another one quotes is not found inside it.
    for which in sorted(range(len(texts)), key=lambda which: -len(texts[which].strip())):
        taken: list[_Span] = []
        for other, spans in places.items():
            if texts[other].strip() == texts[which].strip():
                del spans[1:]
            taken += spans
        if spans := _free_places(texts[which], prompt, taken):
            places[which] = spans
    shown = sorted(
        (which for which in (1, 2) if which in places), key=lambda which: places[which][0]
    )
    return Recognised(
        comparison,
        has_context=0 in places,
        answers=[texts[which] for which in shown],
        is_order_clear=is_one_answer or shown == sorted(shown, key=lambda which: places[which][-1]),
        spans=[spans[0] for spans in places.values() if spans[0][1] - spans[0][0] >= _TINY],
        end=max((spans[-1][1] for spans in places.values()), default=0),
        places=places,
    )


def _free_places(text: str, prompt: str, taken: list[_Span]) -> list[_Span]:
    free: list[_Span] = []
    # One spelling can lie within a longer one, as that of a text which starts with a quote does.
    for spelling in sorted(_spellings(text), key=len, reverse=True):
        used = [*taken, *free]
        free += [
            (start, end)
            for start, end in _places(spelling, prompt)
            if all(end <= other[0] or start >= other[1] for other in used)
        ]
    free.sort()
    if len(text.strip()) >= _SHORT:
        return free
    # "4" or "Yes" can be anywhere in a prompt. It is an answer where it stands by itself.
    apart = [
        (start, end)
        for start, end in free
        if _OPENS.search(prompt, max(0, start - 16), start) and _CLOSES.match(prompt, end)
    ]
    return apart or (free if len(free) == 1 and len(text.strip()) >= _TINY else [])


def _places(text: str, prompt: str) -> Iterator[_Span]:
    start = -1
    for _ in range(_MOST_PLACES):
        if (start := prompt.find(text, start + 1)) < 0:
            return
        yield start, start + len(text)
