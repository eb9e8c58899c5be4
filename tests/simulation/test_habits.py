"""The four habits of real judges, against closed forms."""

import math
from statistics import NormalDist

import numpy as np
import pytest
from msgspec import structs

from judgetape import simulate
from judgetape.core.verdict import Choice
from judgetape.protocols.protocol import load_protocol
from judgetape.simulation.flows import Flow
from judgetape.simulation.parameters import model_from
from judgetape.simulation.verdicts import SimulatedPairs
from judgetape.simulation.world import numbered_keys
from tests.support.simulated_calls import numbered, scores

PHI = NormalDist().cdf


def rates(metric, **parameters):
    rows = simulate(n=40_000, workers=1, **parameters).estimates
    return rows[rows.metric == metric].set_index("protocol").value


def test_an_order_effect_flips_the_same_comparisons_under_every_protocol():
    """A verdict flips where the effect outweighs the margin: a ratio of normals, so Cauchy."""
    judge, sample = (
        model_from(None, {"order_effect": 0.4}).base,
        numbered_keys(1, "x", range(20_000)),
    )
    flows = [Flow.of(name) for name in ("standard", "evidence-lock")]
    one, other = (a != b for a, b in SimulatedPairs(sample, "j").in_both_orders(judge, flows))
    assert one.mean() == pytest.approx(2 * math.atan(0.4) / math.pi, abs=0.01)
    assert (one == other).all()


@pytest.mark.parametrize(
    ("bias", "moved"),
    [("structured_bias", {"structured"}), ("reader_bias", {"evidence-lock", "pointwise-lock"})],
)
def test_a_bias_acts_in_its_own_kind_of_stage(bias, moved):
    for protocol, rate in rates("first_position_rate", **{bias: 0.5}).items():
        assert rate == pytest.approx(PHI(0.5) if protocol in moved else 0.5, abs=0.01)


def test_misleading_comparisons_take_agreement_below_chance():
    assert np.allclose(rates("agreement", misleading=0.7), 0.3, atol=0.01)
    assert not rates("inconsistency", misleading=0.7).any()


def test_a_pull_toward_length_costs_only_where_the_shorter_is_preferred():
    wrong = 2 * PHI(0.6) - 1
    found = rates("agreement", length_bias=0.6, longer_preferred=0.75)
    assert np.allclose(found, 1 - wrong / 4, atol=0.01)
    padded = [structs.replace(each, answer_b=each.answer_b * 9) for each in numbered(450)]
    said = scores(model_from(None, {"length_bias": 0.6}), load_protocol("standard"), padded)[True]
    by_gold = {
        gold: np.mean([it == 1 for it, each in zip(said, padded, strict=True) if each.gold is gold])
        for gold in (Choice.A, Choice.B)
    }
    assert by_gold == {Choice.A: pytest.approx(1 - wrong, abs=0.08), Choice.B: 1}


def test_text_and_arrays_agree_with_every_habit_on():
    habits = {"order_effect": 0.3, "structured_bias": 0.2, "reader_bias": -0.2, "misleading": 0.2}
    model, sample = model_from("paper-gpt", habits), numbered_keys(1, "mine", range(150))
    for protocol in map(load_protocol, ("structured", "record-with-sources", "pointwise-lock")):
        for leads, said in scores(model, protocol, numbered(150)).items():
            foreseen = SimulatedPairs(sample, "sim").verdicts(model.base, Flow.of(protocol), leads)
            assert said == foreseen.tolist()
