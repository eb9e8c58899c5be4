"""The properties of a caller's schema that state a verdict or a score, and their values."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import msgspec

from judgetape.core.errors import InputError
from judgetape.core.verdict import Position
from judgetape.judges.wire.api import Json
from judgetape.testing.server.schemas import options_in
from judgetape.testing.server.wording import OTHER, Wording, range_in, words_of

Path = tuple[str | None, ...]
"""Property names from the root. None steps into an array."""
Values = Mapping[Position, Any]
"""A property's value for each verdict. One that cannot say "tie" has none for it."""

FIRST, SECOND, TIE = Position
USUAL_WORDS = tuple(position.value for position in Position)

_VERDICT = (
    "verdict|winner|loser|choice|chosen|rejected|prefer|better|worse|best|worst|decision|select"
)
_VERDICT_NAME = re.compile(f"{_VERDICT}|rank|wins")
_TEXT_VERDICT_NAME = re.compile(
    rf"(?:final|overall)?(?:{_VERDICT})(?:ence|red|ion|ed)?"
    "(?:answer|response|output|model|option|assistant|candidate)?"
)
_LAST_RESORT_NAME = re.compile("(?:final)?(?:answer|result|label|judge?ment|outcome)")
_LOSING_NAME = re.compile("loser|worse|worst|rejected")
_LOWER_IS_BETTER = re.compile(
    "rank|error|mistake|penalt|toxic|halluc|violat|harm(?!less)|^in(?:c|a)"
)
_IN_BRACKETS = re.compile(r"\[\[([^][]{1,20})]]")
_TIE_VALUES = ("c", "0", "3", "none")
_SCORE_NAME = re.compile("score|rating|grade|quality|points|correct|pass")
_BESIDE_THE_POINT = re.compile("confiden|certain|importan|weight|difficult|sever|count|length|^id$")


class Leaf(NamedTuple):
    path: Path
    schema: Json

    @property
    def name(self) -> str:
        return next(part for part in reversed(self.path) if part is not None)

    @property
    def key(self) -> str:
        return "".join(words_of(self.name))

    @property
    def is_text(self) -> bool:
        return self.schema["type"] == "string" and "enum" not in self.schema

    @property
    def is_listed(self) -> bool:
        """Whether it is said once for each item of a list, and not once for the whole reply."""
        return None in self.path[:-1]

    def steps(self, usual: tuple[float, float] | None) -> Sequence[Any] | None:
        """Its values from the lowest to the highest, if they have an order."""
        kind, options = self.schema["type"], self.schema.get("enum")
        if options:
            by_word = {str(option).lower(): option for option in options}
            for words in (("no", "yes"), ("false", "true"), ("n", "y"), ("fail", "pass")):
                if by_word.keys() >= set(words):
                    return [by_word[word] for word in words]
            with suppress(TypeError, ValueError):
                return sorted(options, key=float) if len(options) > 1 else None
            return None
        if kind == "boolean":
            return [False, True]
        if kind not in ("integer", "number"):
            return None
        low, high = range_in(self.schema.get("description", "")) or usual or (None, None)
        grain = 1 if kind == "integer" else 0.01
        low = self.schema.get("minimum", self._past("exclusiveMinimum", grain, low))
        high = self.schema.get("maximum", self._past("exclusiveMaximum", -grain, high))
        if low is None or high is None or low >= high:
            return None
        if kind == "integer":
            return range(math.ceil(low), math.floor(high) + 1)
        return [round(low + (high - low) * step / 1000, 6) for step in range(1001)]

    def _past(self, bound: str, grain: float, otherwise: float | None) -> float | None:
        return float(self.schema[bound] + grain) if bound in self.schema else otherwise


def leaves_of(schema: Json, path: Path = ()) -> Iterator[Leaf]:
    if schema["type"] == "array":
        yield from leaves_of(schema["items"], (*path, None))
    elif schema["type"] != "object" and path[-2:] != (None, None):
        yield Leaf(path, schema)
    for name, inner in schema.get("properties", {}).items():
        yield from leaves_of(inner, (*path, name))


class SlotFinder:
    """`words` are the server's for the first answer, the second and, if it has three, a tie."""

    def __init__(
        self, wording: Wording, words: Sequence[str], score_range: tuple[float, float] | None
    ) -> None:
        self._wording = wording
        self._are_given = tuple(words) != USUAL_WORDS
        self._words = dict(zip(Position, words, strict=False))
        if wording.is_reversed and [wording.side_of(word) for word in words[:2]] == [SECOND, FIRST]:
            self._words |= {FIRST: words[1], SECOND: words[0]}
        self.score_range = score_range or wording.score_range

    def verdicts(self, leaves: Sequence[Leaf], must_decide: bool) -> dict[Path, Values]:
        """With `must_decide`, a property that might be taken for the verdict gets it, or a 400."""
        found = self._scored_sides(leaves)
        for leaf in leaves:
            if leaf.path not in found and (values := self._named(leaf) or self._stated(leaf)):
                found[leaf.path] = values
        others = [leaf for leaf in leaves if leaf.path not in found and not leaf.is_listed]
        others = [leaf for leaf in others if not _BESIDE_THE_POINT.search(leaf.key)]
        has_verdict = any(leaf.path in found and not leaf.is_listed for leaf in leaves)
        for leaf in others:
            is_named_so = not leaf.is_text and _VERDICT_NAME.search(leaf.key)
            if is_named_so or (must_decide and not has_verdict and _may_be_the_verdict(leaf)):
                if values := self._asked_for(leaf):
                    found[leaf.path] = values
                elif not has_verdict or leaf.schema["type"] == "boolean" or leaf.key == "verdict":
                    raise _unclear(leaf)
        return found

    def words_for_text(self) -> Values:
        """The server's words, or else those that the prompt offers, as in [[A>B]] or [[B>A]]."""
        offered = () if self._are_given else _IN_BRACKETS.findall(self._wording.text)
        return {**self._words, **(self._among(offered) or {})}

    def scores(self, leaves: Sequence[Leaf]) -> dict[Path, Sequence[Any]]:
        """The properties that rate one answer, each with its values from worst to best."""
        found = {}
        for leaf in leaves:
            if leaf.is_text or _BESIDE_THE_POINT.search(leaf.key):
                continue
            if steps := leaf.steps(self.score_range):
                found[leaf.path] = steps[::-1] if _LOWER_IS_BETTER.search(leaf.key) else steps
            elif not leaf.is_listed and _SCORE_NAME.search(leaf.key):
                raise InputError(
                    f"The scale of {leaf.name!r} is unclear. Make it a number with a minimum and "
                    "a maximum, or name the scale to the server, as in --score-range 1,10."
                )
        return found

    def _named(self, leaf: Leaf) -> Values | None:
        """For a property whose value names an answer."""
        if leaf.is_text and not (leaf.path[-1] and _TEXT_VERDICT_NAME.fullmatch(leaf.key)):
            return None
        if leaf.schema["type"] != "string" and not _VERDICT_NAME.search(leaf.key):
            return None
        values = self._in_words(leaf) if leaf.is_text else self._among(leaf.schema.get("enum", ()))
        if values and leaf.path[-1] is None and re.search("rank|order", leaf.key):
            return {side: [values[side], values[OTHER[side]]] for side in OTHER}
        if values and _LOSING_NAME.search(leaf.key):
            return {OTHER.get(side, side): value for side, value in values.items()}
        return values

    def _in_words(self, leaf: Leaf) -> Values:
        if values := self._among(options_in(leaf.schema.get("description", ""))):
            return values
        if self._wording.is_numbered and not self._are_given:
            raise _unclear(leaf)
        return self._words

    def _among(self, options: Sequence[Any]) -> Values | None:
        texts = {str(option): option for option in options}
        values = {side: texts[word] for side, word in self._words.items() if word in texts}
        numbers = {text for text in texts if re.fullmatch(r"-?[0-9.]+", text)}
        # Other numbers count from zero, or are the points of a scale.
        if not values.keys() >= OTHER.keys() and numbers <= {"0", "1", "2", "3"}:
            values = {}
            for text in reversed(texts):
                if side := self._wording.side_of(text):
                    values[side] = texts[text]
        if not values.keys() >= OTHER.keys():
            return None
        rest = (text for text in texts if texts[text] not in values.values())
        ties = [
            text
            for text in rest
            if self._wording.side_of(text) is TIE or text.lower() in _TIE_VALUES
        ]
        return {TIE: texts[ties[0]], **values} if ties else values

    def _stated(self, leaf: Leaf) -> Values | None:
        """For a property such as a_is_better, whose own name or description says what yes means."""
        if leaf.is_text or not (steps := leaf.steps(self.score_range or (0, 1))):
            return None
        words = words_of(leaf.name)
        if len(steps) == 2 and {"tie", "tied", "draw"} & set(words):
            return {FIRST: steps[0], SECOND: steps[0], TIE: steps[1]}
        is_comparative = re.search("better|worse|prefer|wins|won", leaf.key)
        side = self._wording.side_of(leaf.name) if is_comparative else None
        side = side or self._wording.yes_means(leaf.schema.get("description", ""))
        return _graded(steps, side) if side in OTHER else None

    def _scored_sides(self, leaves: Sequence[Leaf]) -> dict[Path, Values]:
        """For properties that come in twos, such as score_a and score_b, and for a list of two."""
        found: dict[Path, Values] = {}
        sided = []
        for leaf in leaves:
            words = [word for part in leaf.path if part for word in words_of(part)]
            sides = [side for word in words if (side := self._wording.side_of(word)) in OTHER]
            usual = self.score_range or ((1, 2) if leaf.schema["type"] == "integer" else (0, 1))
            steps = None if leaf.is_text else leaf.steps(usual)
            if not steps or _BESIDE_THE_POINT.search(leaf.key):
                continue
            if _LOWER_IS_BETTER.search(leaf.key) or _LOSING_NAME.search(leaf.key):
                steps = steps[::-1]
            if len(set(sides)) == 1:
                rest = tuple(word for word in words if self._wording.side_of(word) not in OTHER)
                sided.append((rest, leaf, {TIE: steps[0], **_graded(steps, sides[0])}))
            elif leaf.path[-1] is None and _SCORE_NAME.search(leaf.key):
                low, high = steps[0], steps[-1]
                found[leaf.path] = {FIRST: [high, low], SECOND: [low, high], TIE: [high, high]}
        twins = Counter(rest for rest, _, _ in sided)
        return found | {leaf.path: values for rest, leaf, values in sided if twins[rest] == 2}

    def _asked_for(self, leaf: Leaf) -> Values | None:
        """For a property that only the server's options or the prompt can explain."""
        if leaf.is_text:
            return self._in_words(leaf)
        if leaf.path[-1] is None:
            return None
        if self._are_given:
            with suppress(msgspec.MsgspecError, KeyError):
                kind = {"boolean": bool, "integer": int, "number": float}[leaf.schema["type"]]
                return {
                    side: msgspec.json.decode(word.lower(), type=kind)
                    for side, word in self._words.items()
                }
        if "enum" in leaf.schema and (values := self._among(leaf.schema["enum"])):
            return values
        steps = leaf.steps(None)
        is_yes_or_no = steps and (len(steps) == 2 or (steps[0], steps[-1]) == (0, 1))
        side = self._wording.yes_means(self._wording.text)
        return _graded(steps, side) if steps and is_yes_or_no and side else None


def _may_be_the_verdict(leaf: Leaf) -> bool:
    if leaf.is_text:
        return bool(leaf.path[-1] and _LAST_RESORT_NAME.fullmatch(leaf.key))
    return len(leaf.schema.get("enum", "many")) > 1


def _graded(steps: Sequence[Any], side: Position) -> dict[Position, Any]:
    middle = {TIE: steps[len(steps) // 2]} if len(steps) > 2 else {}
    return {side: steps[-1], OTHER[side]: steps[0], **middle}


def _unclear(leaf: Leaf) -> InputError:
    example = {"boolean": "true,false", "string": "'Response 1,Response 2,tie'"}
    return InputError(
        f"How {leaf.name!r} says which answer is better is unclear. Name its values for the "
        "first answer, the second and any tie to the server, as in "
        f"--verdicts {example.get(leaf.schema['type'], '1,2,0')}."
    )
