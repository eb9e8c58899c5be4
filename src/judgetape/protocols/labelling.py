"""The rationale analysis as a one-stage protocol. It alone sees the label and the rationale."""

import json
from dataclasses import replace
from functools import cache
from pathlib import Path

from judgetape.core.comparison import Comparison
from judgetape.core.judgment import RATIONALE_LABELS
from judgetape.core.verdict import Order, Position, to_canonical
from judgetape.protocols.asking import Asker, ask_in_turn
from judgetape.protocols.call import Reading
from judgetape.protocols.inputs import sources_shown
from judgetape.protocols.protocol import SOURCES, Protocol, read_protocol

LABEL_STAGE = "rationale:labels"
"""Its calls are filed with the judgment that they label, under a name that no other can have."""

_PLACES = {"first_answer": Position.FIRST, "second_answer": Position.SECOND}


@cache
def labelling_protocol(labeller: str | None = None) -> Protocol:
    sources = (*SOURCES, "explanation", "verdict", "rationale", "names")
    protocol = read_protocol(Path(__file__).with_name("rationale-labels.toml"), sources, False)
    return replace(
        protocol,
        stages=(replace(protocol.stages[0], name=LABEL_STAGE, judge=labeller, names_judge=True),),
    )


def ask_for_labels(
    tape: Asker, labeller: str, comparison: Comparison, order: Order, judged: Reading
) -> Reading | None:
    """One more ask, after the verdict `judged`. None while its reply is to come."""
    assert judged.verdict
    sources = labelling_sources(comparison, order, judged.text, judged.verdict)
    return next(iter(ask_in_turn(tape, labelling_protocol(labeller).stages, sources)), None)


def labelling_sources(
    comparison: Comparison, order: Order, explanation: str, verdict: Position
) -> dict[str, str]:
    given = comparison.metadata.get("names")
    own_names = {"A": "Answer A", "B": "Answer B"} | (given if isinstance(given, dict) else {})
    names = {place: own_names[to_canonical(shown, order).value] for place, shown in _PLACES.items()}
    preferred = "first" if to_canonical(Position.FIRST, order) is comparison.gold else "second"
    key = {"the_rationale_calls": names, "people_preferred": f"{preferred}_answer"}
    return sources_shown(comparison, order) | {
        "explanation": explanation,
        "verdict": verdict.value,
        "rationale": comparison.rationale,
        "names": json.dumps(key, ensure_ascii=False),
    }


def labels_in(record: str, verdict_is_right: bool) -> tuple[bool, ...]:
    answers = json.loads(record)
    # Whether the verdict is right is a fact that we hold, not a matter of the labeller's opinion.
    answers["right_for_wrong_reason"] &= verdict_is_right
    return tuple(answers[name] for name in RATIONALE_LABELS)
