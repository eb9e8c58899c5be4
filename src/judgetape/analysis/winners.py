"""Whether a record gives the winner away, by rules for English wording.

Saying that an answer is better on one criterion is evidence, which a record is for. Only an
overall preference counts.
"""

import re
from collections.abc import Iterator

# A mention of either answer. The rules below see each as "@", in a sentence in lower case.
_NOUN = r"(?:answer|response|assistant|reply|output|candidate|one)"
_MENTION = re.compile(
    rf"\b(?:(?i:{_NOUN} (?:\([ab12]\)|[12]\b)|the (?:first|second|other) {_NOUN}\b|this {_NOUN}\b"
    rf"|the (?:former|latter)\b)|(?:(?i:{_NOUN}) )?(?<!plan )(?<!vitamin )(?<!team )(?<!player )"
    r"(?<!type )(?<!option )[AB]\b(?!-))"
)
_DEGREE = r"(?:(?:\w+ly|much|far|thus|therefore|still|so|the|a|overall) ){0,3}"
_BETTER = r"(?:better|best|stronger|superior|preferable|preferred|worse|weaker|inferior)"
_WINS = r"(?:wins|prevails|comes out (?:ahead|on top)|has the edge|takes it)"
_BEATS = r"(?:outperforms|beats|surpasses|edges out|wins over|>)"
_ENDS = r"(?: overall| of the two| in the end)?\s*(?:[.,;:!)]|$|because|since)"

_PREFERENCES = (
    rf"@ (?:is|was|seems|would be) {_DEGREE}{_BETTER}(?: {_NOUN}| choice| option)?"
    rf"(?: (?:than|to) @)?{_ENDS}",
    rf"@ {_DEGREE}{_WINS}{_ENDS}",
    rf" {_BEATS} @{_ENDS}",
    rf"@ (?:is |as )?the (?:\w+ )?(?:winner|loser|{_BETTER} (?:{_NOUN}|choice|of the two))",
    rf"\b(?:winner|verdict|decision|pick|choice|vote|preference|{_BETTER} {_NOUN})"
    rf"(?::| is| would be| goes to) {_DEGREE}@{_ENDS}",
    rf"(?:\b(?:i|we)(?:['’]d| would)? |: |^){_DEGREE}"
    r"(?:prefer|choose|pick|select|favou?r|recommend|go with|lean towards?|vote for) @",
    rf"(?:{_NOUN}|@)(?: that)? should (?:win|be (?:chosen|selected|preferred|picked))",
    rf"evidence {_DEGREE}favou?rs @|in @['’]s favou?r|in favou?r of @",
    r"ranks? @ (?:above|below|over|first|higher than @|ahead of)",
    r"better (?:served by|off with) @",
)
_PREFERENCE = re.compile("|".join(_PREFERENCES))
_OF_THE_WHOLE = re.compile(
    r"overall(?! (?!@|the\b|i\b|better|stronger|superior|winner)\w)|on balance|on the whole"
    r"|all in all|all things considered|taken together|in (?:conclusion|sum)"
)
_COMPARES = re.compile(rf"\b(?:{_BETTER}|{_WINS}|{_BEATS})\b")
_OF_ONE_CRITERION = re.compile(r"^(?:on|for|regarding|in terms of) [\w -]{1,40},|\bhere,? @")

# Each preference holds one of these. Finding them is many times faster than trying every rule.
_CUES = (
    *("better", "best", "stronger", "erior", "prefer", "worse", "weaker", "winner", " win"),
    *("prevails", "comes out", " edge", "takes it", "outperforms", "beats", "surpasses", " > "),
    *("loser", "verdict", "decision", "pick", "choice", "choos", "chosen", "vote", "select"),
    *("favo", "recommend", "go with", " lean ", "rank"),
)
_REACH = 120
"""The most characters of a sentence that are read on each side of a cue."""

_OVERALL_HEADING = re.compile(
    r"(?:(?:overall|final)[ _]?)?(?:verdict|winner|preference|preferred|recommendation|decision)"
    r"(?:[ _](?:answer|response))?|overall(?:[ _](?:quality|assessment|judge?ment))?"
    r"|better[ _](?:answer|response)",
    re.IGNORECASE,
)
_BARE_PREFERENCE = re.compile(rf"@\W*$|{_DEGREE}(?:{_BETTER}|chosen|selected|wins|winner|loses)\b")


def names_winner(written: str, lowered: str, source: str) -> bool:
    """Whether a sentence of `written` prefers an answer, other than by quoting the sources.

    `lowered` is `written` in lower case, position for position. `source` is in lower case too.
    """
    return any(
        _prefers(_plain(sentence)) and not _is_quoted(sentence, source)
        for sentence in _sentences_with_cues(written, lowered)
    )


def is_verdict_entry(heading: str, texts: list[str]) -> bool:
    """Whether a field or criterion such as "Overall" holds a bare preference such as "Better"."""
    return bool(_OVERALL_HEADING.fullmatch(heading)) and any(
        _BARE_PREFERENCE.match(_plain(text[:_REACH])) for text in texts
    )


def _plain(sentence: str) -> str:
    return _MENTION.sub("@", sentence.replace("@", "")).lower().strip()


def _prefers(sentence: str) -> bool:
    if "@" not in sentence:
        return "should" in sentence and bool(_PREFERENCE.search(sentence))
    if _OF_THE_WHOLE.search(sentence) and _COMPARES.search(sentence):
        return True
    found = _PREFERENCE.search(sentence)
    return bool(found and not _OF_ONE_CRITERION.search(sentence, 0, found.start() + 1))


def _is_quoted(sentence: str, source: str) -> bool:
    """Whether the preference is gone once the words that stand in the sources are taken out."""
    parts = re.split(r'["“”]', sentence)
    own = [part for part in parts if part.strip(" .,;:!\n").lower() not in source]
    return len(own) < len(parts) and not _prefers(_plain(" ".join(own)))


def _sentences_with_cues(written: str, lowered: str) -> Iterator[str]:
    seen = set()
    for cue in _CUES:
        at = lowered.find(cue)
        while at >= 0:
            earliest, latest = max(at - _REACH, 0), at + _REACH
            start = max(earliest, *(written.rfind(end, earliest, at) + 1 for end in ".\n"))
            stop = min((written.find(end, at, latest) + 1) or latest for end in ".\n")
            if start not in seen:
                seen.add(start)
                yield written[start:stop]
            at = lowered.find(cue, stop)
