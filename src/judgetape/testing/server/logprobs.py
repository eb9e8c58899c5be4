"""Log probabilities that agree with a reply: its verdict is likeliest, and the rest is certain."""

import math
import re
from collections.abc import Mapping

from judgetape.core.verdict import Position
from judgetape.judges.wire.api import Json
from judgetape.simulation.world import UNIT

_TOKEN = re.compile(r"\w+|\s+|[^\w\s]")
_LEAST_GAP = 0.01


def logprobs_of(
    texts: Mapping[Position | None, str], said: Position | None, lean: float, top: int
) -> list[Json]:
    """`texts` has the reply as each verdict would word it. The odds grow with the judge's lean."""
    tokens = {verdict: _TOKEN.findall(text) for verdict, text in texts.items()}
    own = tokens.pop(said)
    strength = abs(lean) / UNIT**2
    rivals: dict[int, dict[str, float]] = {}
    for verdict, other in tokens.items():
        pairs = enumerate(zip(own, other, strict=False))
        if (at := next((at for at, (one, two) in pairs if one != two), None)) is not None:
            gap = 1 if said is Position.TIE else strength * (2 if verdict is Position.TIE else 4)
            rivals.setdefault(at, {})[other[at]] = -min(max(gap, _LEAST_GAP), 100)
    entries = []
    for at, token in enumerate(own):
        logits = {token: 0.0} | rivals.get(at, {})
        total = math.log(sum(map(math.exp, logits.values())))
        ranked = [
            {"token": text, "logprob": logits[text] - total, "bytes": list(text.encode())}
            for text in sorted(logits, key=logits.__getitem__, reverse=True)
        ]
        entries.append(ranked[0] | {"top_logprobs": ranked[:top]})
    return entries
