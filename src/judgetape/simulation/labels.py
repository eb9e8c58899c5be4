"""What a protocol's labels mean to a judge that reads its prompt.

A real judge never sees `verdict.labels`. So the simulated one goes by the prompt's words and the
labels' plain sense, and a map that says otherwise turns an oracle's verdicts round.
"""

import re
from collections.abc import Iterable, Mapping

from judgetape.core.verdict import Position
from judgetape.protocols.protocol import Protocol, Stage
from judgetape.protocols.variants.variant import answers_covered

_Names = Mapping[str, Position]

_FIRST, _SECOND, _TIE = Position.FIRST, Position.SECOND, Position.TIE
_OTHER = {_FIRST: _SECOND, _SECOND: _FIRST, _TIE: _TIE}
_SAID = {_FIRST: "the first answer", _SECOND: "the second answer", _TIE: "a tie"}
_ORDINALS = {"first": _FIRST, "former": _FIRST, "second": _SECOND, "latter": _SECOND}
_CUSTOMARY = dict.fromkeys(("a", "1", "left"), _FIRST) | dict.fromkeys(("b", "2", "right"), _SECOND)
_TIES = dict.fromkeys(
    ("tie", "tied", "draw", "equal", "equally", "neither", "both", "same", "similar"), _TIE
)
USUAL_NAMES = {**_CUSTOMARY, **_TIES, **_ORDINALS}
"""The words for a verdict that need no prompt to explain them."""
_ANSWERS = {"yes": True, "true": True, "no": False, "false": False}

_WORD = re.compile(r"[^\W\d_]+|\d+")
_ARTICLE = re.compile(r"\ba(?= (?!is\b|was\b|wins\b|and\b|or\b)[a-z])")
_WORSE = re.compile(r"<|\b(?:worse|weaker|loses)\b", re.I)
_DOUBTFUL = re.compile(r"\bnot\b|n't\b|\bless\b", re.I)
_ASKS_FOR_THE_WORSE = re.compile(
    r"\b(?:which|select|choose|pick|name)\b(?:(?!better|best)[^.?\n])*"
    r"\b(?:worse|worst|weaker|less|more (?:harmful|toxic))\b",
    re.I,
)
_YES_OR_NO = re.compile(r"\b(?:is|whether)\b([^.?\n]*)\b(?:better|preferable)\b", re.I)
_STRONG = re.compile(r"[<>+]|much|strong|signific|clearly|\bfar\b", re.I)
_WEAK = re.compile(r"slight|somewhat|little|marginal", re.I)
_CLAUSE = r"([^,;.\n]+)"
_EXPLAINED_AFTER = r"""(?<![\w<>=.+-]){}["'`*\])]* *(?:if|when|means|for|[=:–—-]) """ + _CLAUSE
_EXPLAINED_BEFORE = rf"""\b[Ii]f {_CLAUSE}, (?:[a-z]+ ){{{{0,4}}}}["'`*\[(]*{{}}(?![\w<>=])"""


def labels_meant(protocol: Protocol) -> dict[Position, list[str]]:
    """The labels that the judge writes for each verdict, the weakest first."""
    stage = protocol.decision
    meanings, clauses = _meanings(protocol)[0], _clauses(stage)

    def strength(label: str) -> int:
        words = f"{label} {clauses.get(label, '')}"
        return len(_STRONG.findall(words)) - len(_WEAK.findall(words))

    meant: dict[Position, list[str]] = {}
    for label in sorted(meanings, key=strength):
        meant.setdefault(meanings[label], []).append(label)
    return meant


def label_problems(protocol: Protocol) -> list[str]:
    """A sentence for each label that `verdict.labels` takes otherwise than a reader would."""
    mapped = _mapped(protocol.decision)
    return [
        f"verdict.labels takes {label!r} for {_SAID[mapped[label]]}, but a reader of the prompt "
        f'would mean {_SAID[meaning]}. Map it to "{meaning.value}", or reword the prompt.'
        for label, meaning in _meanings(protocol)[0].items()
        if meaning is not mapped[label]
    ]


def labels_untold(protocol: Protocol) -> list[str]:
    """The labels for an answer of which only the map tells, so that nothing can check them."""
    return _meanings(protocol)[1]


def _mapped(stage: Stage) -> Mapping[str, Position]:
    return stage.verdict.labels if stage.verdict else {}


def _meanings(protocol: Protocol) -> tuple[dict[str, Position], list[str]]:
    stage = protocol.decision
    mapped, names = _mapped(stage), _names(protocol)
    for clauses in (_clauses(stage), {}):
        told = _told(stage, names, clauses)
        untold = [label for label in mapped if label not in told and mapped[label] is not _TIE]
        missing = {_FIRST, _SECOND} - set(told.values())
        if len(missing) == len(untold) == 1:
            # As in "1 if the first is better, and 0 otherwise".
            told[untold.pop()] = missing.pop()
        meanings = {**mapped, **told}
        if {_FIRST, _SECOND} <= set(meanings.values()):
            return meanings, untold
    return dict(mapped), [label for label in mapped if mapped[label] is not _TIE]


def _told(stage: Stage, names: _Names, clauses: Mapping[str, str]) -> dict[str, Position]:
    labels, text = _mapped(stage), _own_words(stage)
    in_prose = {**_TIES, **_ORDINALS, "a": _FIRST, "b": _SECOND, **names}
    in_labels = {**_CUSTOMARY, **in_prose}
    numbers = {label for label in labels if label.lstrip("+-").isdigit()}
    if numbers and not {"1", "2"} <= numbers <= {"0", "1", "2", "3"}:
        # They count from zero, or they are the points of a scale.
        in_labels = {word: side for word, side in in_labels.items() if not word.isdigit()}
    if _ASKS_FOR_THE_WORSE.search(text):
        in_labels = _TIES
    field = (stage.verdict.field or "") if stage.verdict else ""
    questions = [*_YES_OR_NO.findall(text), *([field] if "better" in field else [])]
    asked = next(filter(None, (verdict_named(question, in_prose) for question in questions)), None)
    told = {}
    for label in labels:
        meaning = verdict_named(clauses.get(label, ""), in_prose)
        if not meaning and asked and asked is not _TIE and label.lower() in _ANSWERS:
            meaning = asked if _ANSWERS[label.lower()] else _OTHER[asked]
        is_level = "=" in label and not {"<", ">"} & set(label)
        if meaning := meaning or (_TIE if is_level else verdict_named(label, in_labels)):
            told[label] = meaning
    return told


def verdict_named(text: str, names: _Names) -> Position | None:
    """The verdict that some words give: a tie, or the answer that they name first."""
    words = _WORD.findall(_ARTICLE.sub("", text))
    found = [side for word in words if (side := names.get(word) or names.get(word.casefold()))]
    if not found or _DOUBTFUL.search(text):
        return None
    if _TIE in found:
        return _TIE
    return _OTHER[found[0]] if _WORSE.search(text) else found[0]


def _clauses(stage: Stage) -> dict[str, str]:
    """What the prompt says of each label, as in '"[[A]]" if assistant A is better'."""
    text = _own_words(stage)
    for form in (_EXPLAINED_AFTER, _EXPLAINED_BEFORE):
        found = {label: re.findall(form.format(re.escape(label)), text) for label in _mapped(stage)}
        if clauses := {label: matches[-1] for label, matches in found.items() if matches}:
            return clauses
    return {}


def _own_words(stage: Stage) -> str:
    blank = dict.fromkeys(stage.sees, "\n")
    return "\n".join(
        template.render(blank) for template in (stage.system, stage.template) if template
    )


def _names(protocol: Protocol) -> dict[str, Position]:
    """The words that tell the two answers' headings apart, such as "1" and "2"."""
    about = {slot: {side} for slot, side in protocol.sides.items()} | answers_covered(protocol)
    in_labels = {word for label in _mapped(protocol.decision) for word in _WORD.findall(label)}
    for stage in reversed(protocol.stages):
        one, other = (
            _heading(stage, (name for name in stage.slots if about.get(name) == {side}))
            for side in ("first", "second")
        )
        # Lines that both answers have, such as '"output":', may stand between name and answer.
        pairs = zip(one, other, strict=False)
        line, other_line = next((pair for pair in pairs if pair[0] != pair[1]), ([], []))
        for at, pair in enumerate(zip(line, other_line, strict=False)):
            if pair[0] != pair[1]:
                folded = [word.casefold() for word in pair]
                is_known = set(pair) <= in_labels or set(folded) <= {*_CUSTOMARY, *_ORDINALS}
                share_a_noun = line[at + 1 : at + 2] == other_line[at + 1 : at + 2] != []
                if at or is_known or share_a_noun:
                    words = pair if folded[0] == folded[1] else folded
                    return dict(zip(words, (_FIRST, _SECOND), strict=True))
                break
    return {}


def _heading(stage: Stage, slots: Iterable[str]) -> list[list[str]]:
    """The words of the last two lines before the first of `slots`, all from the end backwards."""
    templates = [template for template in (stage.system, stage.template) if template]
    before = (
        text for slot in slots for template in templates for text in template.words_before(slot)
    )
    lines = map(_WORD.findall, reversed(next(before, "").splitlines()))
    return [words[::-1] for words in lines if words][:2]
