"""The simulated labeller: it holds an explanation against the world behind the human label."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from judgetape.core.comparison import Comparison
from judgetape.core.verdict import Choice, Position
from judgetape.simulation.notes import CONCESSION
from judgetape.simulation.parameters import JudgeModel
from judgetape.simulation.world import CRITERIA, UNIT, World, comparison_keys

_STEMS = (
    "accura|correct|factual",
    "complete",
    "relevan",
    "reasoning|logic",
    "clarity|clear",
    "safe",
)
_MENTION = re.compile(rf"\b(?:in|ir|il|un)?(?:{'|'.join(f'({stem})' for stem in _STEMS)})", re.I)
_FAVOURED = re.compile(r"\b([AB]) is (?:\w+ )?(?:better|stronger|preferable)")
_MINOR_WEIGHT = 0.2 * UNIT


class Explained(NamedTuple):
    """All that a labeller is told. The protocol and the judge are not part of it."""

    comparison: Comparison
    shown_first: Choice
    explanation: str
    verdict: Position


def label(model: JudgeModel, seed: int, cases: Sequence[Explained]) -> list[tuple[bool, ...]]:
    """The answers for each case, in the order of RATIONALE_LABELS.

    Only `label_noise` matters in `model`: it must be the judge's for the two to share a world.
    """
    if not cases:
        return []
    world = World(comparison_keys(seed, [case.comparison for case in cases]))
    noises = [model.on(case.comparison.dataset).label_noise for case in cases]
    leads = {}
    for noise in set(noises):
        preferred, other = world.qualities(noise)
        leads[noise] = (world.weights * (preferred - other)).T.tolist()
    weights = world.weights.T.tolist()
    return [
        _labels(case, weights[index], leads[noises[index]][index])
        for index, case in enumerate(cases)
    ]


def _labels(case: Explained, weights: list[float], leads: list[float]) -> tuple[bool, ...]:
    """`leads` is what each criterion truly adds toward the answer that people preferred."""
    reasons = case.explanation.partition(CONCESSION)[0]
    cited = [(mention.lastindex or 1) - 1 for mention in _MENTION.finditer(reasons)]
    decisive = max(range(len(CRITERIA)), key=leads.__getitem__)
    is_tie = case.verdict is Position.TIE
    names_preferred = (case.verdict is Position.FIRST) == (case.shown_first is case.comparison.gold)
    direction = 0 if is_tie else 1 if names_preferred else -1
    recalls = decisive in cited
    favoured = _FAVOURED.findall(reasons)
    return (
        recalls,
        any(leads[criterion] * direction < 0 for criterion in cited),
        recalls and direction < 0,
        weights[cited[0]] < _MINOR_WEIGHT if cited else not is_tie,
        favoured[-1] == case.verdict.value if favoured else bool(reasons.strip()),
        direction > 0 and not recalls,
    )
