import json

import numpy as np
import pytest

from judgetape.analysis.intervals import bootstrap_interval
from judgetape.lab.counting import STATE_METRICS, states
from judgetape.lab.power import plan_power, simulated_effect
from judgetape.simulation.parameters import model_from
from judgetape.simulation.verdicts import SimulatedPairs, load_flows
from judgetape.simulation.world import numbered_keys


def detection_rate(judge, protocols, size, studies=1000):
    """How many fresh studies' intervals, as the analysis gives them, leave out zero."""
    parameters, flows = model_from("paper-claude", judge).base, load_flows(protocols)
    differences = []
    for batch in range(studies // 50):
        sample = SimulatedPairs(numbered_keys(batch, "fresh", range(50 * size)), "another")
        one, other = (STATE_METRICS[it, 0] for it in states(sample, parameters, flows).values())
        differences += np.split(one - other, 50)
    intervals = [bootstrap_interval(each, seed) for seed, each in enumerate(differences)]
    return np.mean([low > 0 or high < 0 for low, high in intervals])


def test_the_size_for_80_percent_detects_the_effect_that_often():
    judge, protocols = {"omission": 0.1}, ("evidence-lock", "standard")
    needed = plan_power(simulated_effect("paper-claude", judge, *protocols)).needed
    assert needed.calls == needed.comparisons * 6
    assert 0.75 <= detection_rate(judge, protocols, needed.comparisons) <= 0.85
    assert (
        0.03
        <= detection_rate({"structure": 1}, ("structured", "standard"), needed.comparisons)
        <= 0.07
    )


@pytest.fixture
def pilot(tmp_path):
    """100 comparisons: both protocols right on 50, only the first on 12, neither on 38."""
    rows = [
        f"{n},j,{protocol},{order},{'A' if n < right else 'B'},A"
        for protocol, right in (("evidence-lock", 62), ("standard", 50))
        for n in range(100)
        for order in ("AB", "BA")
    ]
    path = tmp_path / "pilot.csv"
    path.write_text("comparison_id,judge,protocol,order,canonical_verdict,gold\n" + "\n".join(rows))
    return path


def test_a_pilot_by_hand(cli, pilot, tmp_path):
    """The variance is 0.12 × 0.88 × 100/99, and (1.96 + 0.8416)² × that / 0.12² is 58.1."""
    plan = json.loads(cli("power", pilot, "--json").stdout)
    assert (plan["needed"]["comparisons"], plan["needed"]["calls"]) == (59, 59 * 6)
    assert not plan["measured"]["simulated"]
    text = cli("power", pilot, "--effect", 6, "--plot", tmp_path / "power.png").stdout
    assert "233 comparisons and 1,398 calls" in text and (tmp_path / "power.png").exists()


def test_no_effect_gets_no_size(cli):
    assert (
        "no size to give" in cli("power", "--set", "noise=0.3", "--protocol", "structured").stdout
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--power 80", "such as 0.8"),
        ("--effect 0", "effect must be"),
        ("--metric ties", "agreement, inconsistency"),
        ("--protocol standard", "against itself"),
        ("--protocol structured", "evidence-lock, standard"),
        ("--preset paper-gpt", "either"),
    ],
)
def test_bad_options_name_the_cause(cli, pilot, options, message):
    assert message in cli("power", pilot, *options.split(), exit_code=2).stderr
