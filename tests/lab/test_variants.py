import json

import pytest

from judgetape import Study, simulate
from judgetape.core.errors import InputError
from judgetape.lab.calibration.calibrate import calibrate
from judgetape.lab.calibration.observed import from_judgments
from judgetape.lab.workers import Workers
from judgetape.protocols.protocol import load_protocol
from judgetape.simulation.flows import with_variants
from judgetape.simulation.notes import find_records, read_record

LOCKS = ["evidence-lock", "pointwise-lock"]
EXACT = {
    "again": {"of": "evidence-lock"},
    "unweighted": {"of": "evidence-lock", "drop": ["importance"]},
    "with-sources": {"of": "evidence-lock", "decide_as": "record-with-sources"},
    "swapped": {"of": "pointwise-lock", "swap": True},
}


def recorded(folder, judge, protocols, variants, count):
    data = [
        {"id": n, "context": f"ask {n}", "answer_a": f"x{n}", "answer_b": f"y{n}", "gold": gold}
        for n, gold in enumerate("AB" * (count // 2))
    ]
    judges = {"simulated": {"provider": "simulated", **judge}}
    study = Study(
        data=[row | {"dataset": "simulated"} for row in data],
        judges=judges,
        protocols=protocols,
        variants=variants,
        cassette=folder,
    )
    return study.record(progress=False)


def pooled(results):
    rows = results.estimates.query("dataset == 'all'")
    return rows.set_index(["protocol", "metric"]).value


def test_simulate_gives_what_a_recorded_study_does(tmp_path):
    judge = {"noise": 0.3, "omission": 0.2, "reader_noise": 0.2, "anchoring": 0.5, "drift": 0.2}
    variants = EXACT | {"half": {"of": "evidence-lock", "omit": 0.5}}
    by_text = pooled(recorded(tmp_path, judge, LOCKS, variants, 120))
    by_arrays = pooled(simulate(set=judge, protocols=LOCKS, variants=variants, n=120))
    assert by_arrays["again", "changed"] > 0
    for key, value in by_arrays.items():
        # A study draws the items that it omits in its own way.
        assert by_text[key] == pytest.approx(value, abs=0.12 if key[0] == "half" else 1e-9), key


def test_without_importance_an_oracle_reads_as_if_wholly_flattened():
    found = pooled(simulate(protocols=LOCKS, variants=EXACT, n=5000))
    flat = pooled(simulate(flattening=1, protocols=LOCKS, variants=EXACT, n=5000))
    assert found["unweighted", "agreement"] == flat["evidence-lock", "agreement"] < 0.85
    assert found["again", "changed"] == found["swapped", "changed"] == 0
    assert flat["unweighted", "changed"] == 0


def test_the_mock_server_s_reader_also_misses_a_dropped_importance():
    note = "[sim 00000a] accuracy: weight 0.900, gap +1.000"
    template = load_protocol("evidence-lock").stages[-1].template
    for item, weight in (({"importance": "high"}, 900), ({}, 408)):
        prompt = template.render({"record": json.dumps([item | {"evidence_a": note}])})
        assert read_record(find_records(prompt)["record 1"])[1][0] == weight


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"cut": 80}, "cannot run cut = 80"),
        ({"drop": ["evidence_b"]}, "cannot run drop"),
        ({"decider": "gpt"}, "cannot run decider"),
        ({"decider": ["gpt", "claude"]}, "cannot run decider"),
        ({"drop": ["importence"]}, "Did you mean 'importance'"),
    ],
)
def test_an_edit_beyond_the_arrays_is_refused(keys, message):
    with pytest.raises(InputError, match=message):
        simulate(variants={"mine": {"of": "evidence-lock", **keys}}, n=100)


def test_the_command_takes_a_variant(cli):
    text = cli("simulate", "--variant", 'half={of="evidence-lock", omit=0.5}', "-n", 500).stdout
    assert "changed" in text and "against evidence-lock" in text
    assert "no TOML table" in cli("simulate", "--variant", "half=of", exit_code=2).stderr


def test_two_variants_find_a_planted_flattening_and_a_missed_contrast_is_no_fit(tmp_path):
    judge = {"label_noise": 0.4, "noise": 0.2, "flattening": 0.8}
    names = ["standard", "evidence-lock"]
    variants = {name: EXACT[name] for name in ("again", "unweighted")}
    rows = recorded(
        tmp_path, judge, names, variants | {"cut": {"of": names[1], "cut": 9}}, 400
    ).verdicts
    protocols = with_variants(names, variants | {"cut": {"of": names[1], "cut": 9}})
    seen = from_judgments(rows, None, "all", protocols, {})
    assert "cannot run cut = 9" in seen.notes[0]
    held = dict.fromkeys(("order_effect", "misleading", "tie_band", "rounding", "taste"), 0)
    fit = calibrate(seen, set=held, starts=10, workers=Workers(1))
    (own,) = (each for each in fit.spreads if each.parameter == "flattening")
    assert 0.5 < own.low < 0.8 < own.high
    assert fit.verdict == "fits" and not any(each.missed for each in fit.contrasts)
    assert fit.test.degrees_of_freedom < len(fit.figures) - 5
    lossless = dict.fromkeys(("flattening", "omission", "reader_noise", "framing"), 0)
    refused = calibrate(seen, set=held | lossless, workers=Workers(1))
    assert refused.verdict == "nothing fits" and any(each.missed for each in refused.contrasts)
