import json

import numpy as np
import pytest

from judgetape.analysis.robust import robust_interval
from judgetape.lab.counting import STATE_METRICS, states
from judgetape.lab.power import Effect, plan_power, simulated_effect, spread_of
from judgetape.simulation.flows import load_flows
from judgetape.simulation.parameters import model_from
from judgetape.simulation.verdicts import SimulatedPairs
from judgetape.simulation.world import numbered_keys


def detection_rate(judge, protocols, size, studies=500):
    """How many fresh studies' intervals, as the analysis gives them, leave out zero."""
    parameters, flows = model_from("paper-claude", judge).base, load_flows(protocols)
    differences = []
    for batch in range(studies // 50):
        sample = SimulatedPairs(numbered_keys(batch, "fresh", range(50 * size)), "another")
        one, other = (STATE_METRICS[it, 0] for it in states(sample, parameters, flows).values())
        differences += np.split(one - other, 50)
    intervals = [robust_interval(each, signed=True) for each in differences]
    return np.mean([each.low > 0 or each.high < 0 for each in intervals])


def test_the_size_for_80_percent_detects_the_effect_that_often():
    judge, protocols = {"omission": 0.1}, ("evidence-lock", "standard")
    needed = plan_power(simulated_effect("paper-claude", judge, *protocols)).needed
    assert needed.calls == needed.comparisons * 6
    assert 0.75 <= detection_rate(judge, protocols, needed.comparisons) <= 0.85
    assert (
        0.02
        <= detection_rate({"structure": 1}, ("structured", "standard"), needed.comparisons)
        <= 0.08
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
    """The variance is 0.12 × 0.88 × 100/99. The robust interval adds two differences, of 1 and -1,
    so 80% power needs 0.12·n − 1.96·√(0.1067·n + 2) ≥ 0.8416·√(0.1067·n), and n is 68.6."""
    plan = json.loads(cli("power", pilot, "--json").stdout)
    needed = plan["needed"]["comparisons"]
    assert plan["at_face_value"] == pytest.approx(69, abs=1) and 80 < needed < 100
    assert plan["needed"]["calls"] == needed * 6 and not plan["measured"]["simulated"]
    text = cli("power", pilot, "--effect", 6, "--plot", tmp_path / "power.png").stdout
    assert "includes a margin" in " ".join(text.split()) and (tmp_path / "power.png").exists()


@pytest.mark.parametrize("chances", [(0.01, 0.03, 0.92, 0.03, 0.01), (0.03, 0.12, 0.7, 0.12, 0.03)])
def test_few_pilots_of_30_lead_to_a_study_far_short_of_its_power(chances):
    random, values = np.random.default_rng(1), np.linspace(-1, 1, 5)
    deviation, short = np.sqrt(chances @ values**2), 0
    for _ in range(40):
        spreads = spread_of(random.choice(values, 30, p=chances), np.arange(30))
        pilot = Effect("j", "a", "b", "agreement", 30, 0, -1, 1, *spreads, None, False)
        size = plan_power(pilot, effect=0.02).needed.comparisons
        # 60% power takes an effect of 1.96 + 0.253 standard errors.
        short += 0.02 * np.sqrt(size) / deviation < 2.213
    assert short <= 3


def test_clusters_that_move_together_count_as_one():
    differences = np.random.default_rng(1).choice([-1, 0, 0, 1], 50)
    alone = spread_of(differences, np.arange(50))
    together = spread_of(np.repeat(differences, 4), np.repeat(np.arange(50), 4))
    assert together == pytest.approx((2 * alone[0], 2 * alone[1], 4))


def test_a_variant_s_record_is_bought_once(cli):
    variant = ("--variant", 'half={of="evidence-lock", omit=0.5}', "--protocol", "half")
    found = cli("power", "--set", "noise=0.3", *variant, "--reference", "evidence-lock", "--json")
    assert json.loads(found.stdout)["measured"]["calls"] == 6


def test_no_effect_gets_no_size(cli):
    assert (
        "cannot size a study"
        in cli("power", "--set", "noise=0.3", "--protocol", "structured").stdout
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
