import numpy as np

from judgetape.core.judgment import RATIONALE_LABELS
from judgetape.core.verdict import Choice, Position
from judgetape.protocols.protocol import load_protocol
from judgetape.simulation.labeller import Explained, label
from judgetape.simulation.parameters import model_from
from tests.support.simulated_calls import judged, numbered


def rates(model, protocol, count):
    comparisons = numbered(count)
    cases = [
        Explained(comparisons[index], Choice(order[0]), last.text, last.verdict)
        for (index, order), stages in judged(model, load_protocol(protocol), comparisons).items()
        for last in [stages["decide"]]
    ]
    return dict(zip(RATIONALE_LABELS, np.mean(label(model, 1, cases), axis=0), strict=True))


def test_an_oracle_is_right_for_the_right_reason():
    found = rates(model_from(None, {}), "standard", 100)
    assert found["recalls_decisive_criterion"] == found["verdict_follows"] == 1
    assert found["unsupported_claims"] == found["contradiction"] == 0
    assert found["right_for_wrong_reason"] == 0


def test_locks_move_in_the_reported_direction():
    model = model_from("paper-claude", {})
    standard, lock = (rates(model, name, 500) for name in ("standard", "evidence-lock"))
    assert lock["recalls_decisive_criterion"] < standard["recalls_decisive_criterion"] - 0.03
    assert lock["right_for_wrong_reason"] > standard["right_for_wrong_reason"] + 0.02


def test_a_real_model_s_explanation_gets_labels():
    comparison = numbered(2)[1]
    texts = ["", "It is longer.", "Answer B is clearly better: A is inaccurate and unsafe."]
    cases = [Explained(comparison, Choice.A, text, Position.FIRST) for text in texts]
    empty, shallow, contrary = (
        dict(zip(RATIONALE_LABELS, each, strict=True))
        for each in label(model_from(None, {}), 1, cases)
    )
    assert not empty["verdict_follows"]
    assert shallow["shortcut"] and shallow["right_for_wrong_reason"]
    assert not contrary["verdict_follows"]
