"""Whether a record gives the winner away, by rules for English wording.

Saying that an answer is better on one criterion is evidence, which a record is for. Only an
overall preference counts. The rules read one sentence at a time, in lower case, with "@" in place
of each mention of an answer.
"""

import re
from functools import cache

_NOUN = r"(?:answer|response|assistant|reply|output|candidate|submission|one)"
_MENTION = re.compile(
    rf"\b(?:{_NOUN} (?:\([ab12]\)|[12]\b|@)|the (?:first|second|other) {_NOUN}\b|this {_NOUN}\b"
    r"|the (?:former|latter)\b|the (?:first|second)(?= is\b| wins|[.,;]|$))"
)
_LETTER = re.compile(
    r"[AB](?<!\w.)(?![\w-])(?<!plan .)(?<!vitamin .)(?<!team .)(?<!player .)(?<!type .)"
    r"(?<!option .)(?<! an .)(?<! a .)"
)

_DEGREE = r"(?:(?:\w+ly|much|far|thus|therefore|still|so|just|the|a|overall|also) ){0,3}"
_IS = rf"(?: {_DEGREE}(?:is|was|seems|remains|looks|(?:would|must|has to) be)|['’]s)"
_ENDS = (
    r"(?: overall| of the two| in the end| by [\w ]{1,20})?\s*"
    r"(?:[.;:!)]|,(?! while @| whereas @)|$|because|since)"
)
_CHOICE = rf"(?:{_NOUN}|choice|option|pick)"

_BETTER = "better|best|stronger|superior|preferable|preferred|worse|weaker|inferior|poorer"
_GOOD = "helpful|useful|convincing|suitable|appropriate|effective|satisfying|compelling|successful"
_RANKED = rf"(?:{_BETTER}|(?:more|less) (?:{_GOOD}))"
_WINS = "wins|win|won|prevails|triumphs|loses|lose"
_LEADS = "ahead|top|edge|advantage|lead|nod|upper"
_BEATS = "outperforms|beats|surpasses|outshines|outclasses|outranks|trumps|dominates|edges"
_CHOOSE = "prefer|choose|pick|select|favor|favour|recommend|rank|endorse"
_CHOSEN = "chosen|selected|preferred|picked|favored|favoured|recommended|ranked|rejected"
_VERDICT = "winner|verdict|decision|pick|choice|vote|preference|recommendation|victory|win|nod"
_TILTS = "favors|favours|tips|tip|tilts|points|leans|lean|swings"
_CONTEST = r"(?:the|this) (?:comparison|match-?up|pair|head-to-head)"
_WOULD = r"(?:['’]d| would| will| should| must| ought to)"
_CHOOSER = rf"(?:\b(?:i|we){_WOULD}? |\b(?:user|reader|judge|people|anyone)s?{_WOULD} |[:,] |^)"
_SCORE = r"\d+(?:\.\d)?(?:/\d+| out of \d+| points)"

_RULES = (
    # Each rule has the words that it cannot match without, since looking those up is far faster
    # than trying every rule on every sentence.
    (
        f"{_BETTER}|{_GOOD}",
        rf"@{_IS} {_DEGREE}{_RANKED}(?: {_CHOICE})?(?: (?:than|to) @)?{_ENDS}"
        rf"|(?:@ (?:is |as )?|(?:\b(?:it|this){_IS}|\b(?:makes|making) (?:it|this)) |^|, and )"
        rf"{_DEGREE}the (?:\w+ly )?{_RANKED} (?:overall )?(?:{_NOUN}\b|choice{_ENDS}|of the two)"
        rf"|{_RANKED} {_CHOICE}(?: overall| here)?(?::|{_IS}) {_DEGREE}@{_ENDS}"
        rf"|@ (?:does|did|performs|fares|gives|provides|offers) {_DEGREE}{_RANKED}"
        rf"(?: job| {_NOUN})?(?: than @)?{_ENDS}"
        rf"|(?:better|best) (?:served by|off with) @|@ (?:serves|helps) the user {_RANKED}",
    ),
    (
        f"{_WINS}|takes|carries",
        rf"@ (?:should |would |must |deserves (?:to |the ))?{_DEGREE}"
        rf"(?:{_WINS}|takes (?:it|the win)|carries the day)(?: \w+ly| out| (?:to|over) @)?{_ENDS}"
        rf"|\b(?:{_WINS}|takes) {_CONTEST}|{_NOUN}(?: that)? should (?:win|lose)",
    ),
    (
        _LEADS,
        rf"@ {_DEGREE}(?:is|comes out|pulls|has|holds|gets|takes|earns) {_DEGREE}"
        rf"(?:slight |clear )?(?:on )?(?:{_LEADS})(?: hand| (?:of|over) @)?{_ENDS}"
        rf"|(?:edge|advantage|nod)(?::| goes to| lies with| to) @{_ENDS}",
    ),
    (_BEATS, rf"\b(?:{_BEATS})(?: out)? @{_ENDS}|@ {_DEGREE}edges (?:it|ahead){_ENDS}"),
    (
        "winner|loser|victor|winning|losing",
        rf"@(?:{_IS}| as| emerges as)? {_DEGREE}(?:the|my) (?:\w+ )?(?:winner|loser|victor)\b"
        rf"|@ cannot be the winner|(?:(?:@|\bit|\bthis){_IS} |^)the (?:winning|losing) {_NOUN}",
    ),
    (
        _VERDICT,
        rf"\b(?:{_VERDICT})(?::|{_IS}| goes to| is for| to) {_DEGREE}@{_ENDS}"
        rf"|@{_IS} (?:my|our|the (?:\w+ ){{0,2}})\s?(?:pick|choice|preference){_ENDS}",
    ),
    (
        f"{_CHOOSE}|go|side|lean|vote|opt",
        rf"{_CHOOSER}{_DEGREE}(?:{_CHOOSE}|(?:go|side) with|lean towards?|(?:vote|opt) for) "
        rf"@(?!['’])|\bthe {_NOUN} to (?:{_CHOOSE}|go with){_ENDS}|@ is the way to go",
    ),
    (
        _CHOSEN,
        rf"(?:{_NOUN}|@)(?: that)? (?:should|must|ought to|is to|deserves to) (?:not )?{_DEGREE}be "
        rf"(?:{_CHOSEN})|@ is {_DEGREE}(?:{_CHOSEN})(?: over @)?{_ENDS}",
    ),
    (
        "rank|ranks|ranked|rate|place|put",
        r"\b(?:rank|rate|place|put)s? @ (?:above|below|over|first|higher|ahead of)"
        r"|@ (?:is )?rank(?:s|ed) (?:above|below|first|higher|lower)",
    ),
    (
        f"{_TILTS}|favor|favour",
        rf"(?:evidence|balance|scales?|criteria|comparison) {_DEGREE}"
        rf"(?:{_TILTS}|favou?r)(?: to| towards?)? @|in @['’]s favou?r|in favou?r of @",
    ),
    (
        "happier|satisfied|rather",
        rf"(?:happier|more satisfied) with @|{_WOULD} rather \w+ @",
    ),
    ("score|scores|total|rating", rf"(?:total|final|overall)[\w ]{{0,8}}:? @ ?[:=]? ?{_SCORE}"),
    (">", rf"@ >+ @{_ENDS}"),
)
# Beside these words, any comparison that involves an answer is an overall one.
_OF_THE_WHOLE = (
    r"overall(?! (?!@|the\b|i\b|it\b|than|better|stronger|superior|winner)\w)|on balance(?! \w+s\b)"
    r"|on the whole|all in all|all things considered|taken together|in (?:conclusion|sum|the end)"
    r"|ultimately|all told|as a whole|(?:weighing|considering) (?:everything|all|it all)"
    r"|(?:across|on) (?:all|every|most)(?: of)?(?: the)? (?:criteri|count)|of the two"
)
_COMPARES = (
    rf"\b(?:{_RANKED}(?! (?!{_CHOICE}|than|to|overall|suited|job|of|because|despite|and|by)\w)"
    rf"|{_WINS}|{_BEATS}|ahead|on top|the edge|favou?rs|prefer)\b"
)
_OF_ONE_CRITERION = (
    r"^(?:on|for|in|regarding|as (?:for|to)|when it comes to|with (?:respect|regard) to|judged) "
    r"(?!(?:that|this|these) reason|short|my )[\w -]{1,40}?(?:,| @)|\bhere,? @|-wise\b"
    r"|\b(?:this|that) (?:criterion|point|respect|dimension|aspect|front|measure)"
)
# What comes before the words, if they report an answer's view, withhold one, or rate one part.
_DISOWNED = (
    r"\b(?:whether|neither|nor"
    r"|(?:say|claim|state|argue|conclude|assert|report|find)s(?! why| how))\b"
    r"(?:(?!, so |, making |;).)*$|@['’]s \w+ (?:is|are) $"
)

_RULES_BY_CUE: dict[bytes, list[str]] = {}
for _cues, _rule in _RULES:
    for _cue in _cues.encode().split(b"|"):
        _RULES_BY_CUE.setdefault(_cue, []).append(_rule)
_CUES = frozenset(_RULES_BY_CUE)
_LETTERS_ONLY = re.sub(rb"[^a-z>]", b" ", bytes(range(256)))
_REACH = 120
"""The most characters of a sentence that are read on each side of a cue."""

_OVERALL_HEADING = re.compile(
    r"(?i)(?:(?:overall|final)[ _]?)?"
    r"(?:verdict|winner|preference|preferred|recommendation|decision)"
    r"(?:[ _](?:answer|response))?|overall(?:[ _](?:quality|assessment|judge?ment))?"
    r"|better[ _](?:answer|response)|bottom[ _]line"
)
_BARE_PREFERENCE = rf"@\W*$|{_DEGREE}(?:{_RANKED}|{_CHOSEN}|{_WINS}|winner)\b"

# Most runs need few of the patterns, and none is compiled before it is needed.
_pattern = cache(re.compile)


def names_winner(written: str, lowered: str, source: str) -> bool:
    """Whether a sentence of `written` prefers an answer, other than by quoting the sources.

    `lowered` is `written` in lower case, position for position. `source` is in lower case too.
    """
    for (start, stop), rules in _sentences_with_cues(written, lowered).items():
        sentence = written[start:stop]
        if _prefers(_plain(sentence), rules) and not _is_quoted(sentence, rules, source):
            return True
    return False


is_overall = _OVERALL_HEADING.fullmatch
"""Whether the name of a field or a criterion, such as "Overall", is about the whole decision."""


def is_bare_preference(text: str) -> bool:
    """Whether `text` says no more than "A" or "Better" does."""
    return bool(_pattern(_BARE_PREFERENCE).match(_plain(text[:_REACH])))


def _plain(sentence: str) -> str:
    return _MENTION.sub("@", _LETTER.sub("@", sentence.replace("@", "")).lower()).strip()


def _prefers(sentence: str, rules: set[str]) -> bool:
    if "@" in sentence and _pattern(_OF_THE_WHOLE).search(sentence):
        found = _pattern(_COMPARES).search(sentence)
        if found and not _pattern(_DISOWNED).search(sentence, 0, found.start()):
            return True
    return any(
        (found := _pattern(rule).search(sentence))
        and not _pattern(_OF_ONE_CRITERION).search(sentence, 0, found.end())
        and not _pattern(_DISOWNED).search(sentence, 0, found.start())
        for rule in rules
    )


def _is_quoted(sentence: str, rules: set[str], source: str) -> bool:
    """Whether the preference is gone once the words that stand in the sources are taken out."""
    parts = re.split(r'["“”]', sentence)
    unquoted = [part for part in parts if part.strip(" .,;:!\n").lower() not in source]
    return len(unquoted) < len(parts) and not _prefers(_plain(" ".join(unquoted)), rules)


def _sentences_with_cues(written: str, lowered: str) -> dict[tuple[int, int], set[str]]:
    """The ends of each sentence that some rule might match, with those rules."""
    words = b" %b " % lowered.encode("ascii", "replace").translate(_LETTERS_ONLY)
    stops = written.replace("\n", ".")
    rules: dict[tuple[int, int], set[str]] = {}
    for cue in _CUES.intersection(words.split()):
        spaced = b" %b " % cue
        at = words.find(spaced)
        while at >= 0:
            earliest, latest = max(at - _REACH, 0), at + _REACH
            start = stops.rfind(".", earliest, at) + 1 or earliest
            stop = stops.find(".", at, latest) + 1 or latest
            rules.setdefault((start, stop), set()).update(_RULES_BY_CUE[cue])
            at = words.find(spaced, stop)
    return rules
