import json
import re
from pathlib import Path

import pytest

from judgetape.lab.calibration.space import SEARCHED
from judgetape.simulation.parameters import model_from
from tests.support.reports import write_table

TRUTH = {"label_noise": 0.4, "taste": 0.6, "noise": 0.3, "omission": 0.25, "flattening": 0.4}
FIXED = [
    "structure=1",
    "tie_band=0",
    "position_bias=0",
    "framing=0",
    "rounding=0",
    "reader_noise=0",
    "order_effect=0",
    "reader_bias=0",
    "misleading=0",
]
QUICK = ["--starts", 10, "--workers", 1, *(word for each in FIXED for word in ("--set", each))]


def test_ranges_hold_a_known_judge_and_the_preset_runs_in_a_study(cli, tmp_path):
    cli("sample", "synthetic", "-n", 600, "-o", tmp_path / "pairs.jsonl")
    study, preset = tmp_path / "study.toml", tmp_path / "fit.toml"
    head = (
        'data = ["pairs.jsonl"]\nprotocols = ["standard", "evidence-lock"]\n'
        '[judges.sim]\nprovider = "simulated"\n'
    )
    study.write_text(head + "".join(f"{name} = {value}\n" for name, value in TRUTH.items()))
    cli("record", study)
    found = json.loads(cli("calibrate", study, *QUICK, "-o", preset, "--json").stdout)
    spreads = {each["parameter"]: each for each in found["parameters"]}
    for name, value in TRUTH.items():
        assert spreads[name]["low"] <= value <= spreads[name]["high"]
    assert spreads["noise"]["high"] - spreads["noise"]["low"] < 0.3
    assert spreads["omission"]["status"] == "narrowed"
    assert spreads["drift"]["status"] == spreads["repair"]["status"] == "no evidence"
    assert found["simulated"]
    assert model_from(preset, {}).base.omission == spreads["omission"]["value"]
    study.write_text(head + 'preset = "fit.toml"\n')
    assert "SIMULATED" in cli("record", study).stdout
    assert "The text and labels of 600 comparisons are synthetic." in found["notes"]
    assert "preset of the study" in cli("calibrate", study, "-o", preset, exit_code=2).stderr
    assert "600 comparisons are synthetic" in cli("power", study).stdout


def lock_study(cli, folder, size, **planted):
    cli("sample", "synthetic", "-n", size, "-o", folder / "pairs.jsonl")
    (folder / "study.toml").write_text(
        'data = ["pairs.jsonl"]\nprotocols = ["structured", "evidence-lock"]\n'
        '[variants.again]\nof = "evidence-lock"\n[judges.shaky]\nprovider = "simulated"\n'
        + "".join(f"{name} = {value}\n" for name, value in planted.items())
    )
    cli("record", folder)
    return folder / "study.toml"


def test_the_tutorial_s_fault_is_in_its_range(cli, tmp_path):
    study, preset = lock_study(cli, tmp_path, 60, noise=0.1, reader_noise=1.5), tmp_path / "f.toml"
    found = json.loads(cli("calibrate", study, "--workers", 1, "-o", preset, "--json").stdout)
    (own,) = (each for each in found["parameters"] if each["parameter"] == "reader_noise")
    assert 0 < own["low"] < 1.5 < own["high"] and not own["open_above"]
    # Of the 18 rates, three are tie rates, and this judge never ties.
    assert len(found["figures"]) == 18 and "fits to 15 rates" in preset.read_text()


def test_a_range_that_reaches_the_edge_of_the_search_is_open_ended(cli, tmp_path):
    study, preset = lock_study(cli, tmp_path, 100, reader_noise=50), tmp_path / "fit.toml"
    fixed = [word for each in FIXED if "reader_noise" not in each for word in ("--set", each)]
    arguments = ("calibrate", study, "--starts", 10, "--workers", 1, *fixed)
    spreads = {
        it["parameter"]: it for it in json.loads(cli(*arguments, "--json").stdout)["parameters"]
    }
    assert spreads["reader_noise"]["open_above"] and not spreads["reader_noise"]["open_below"]
    # A share cannot pass 1, so that end is closed.
    assert spreads["flattening"]["high"] == 1 and not spreads["flattening"]["open_above"]
    for text in (cli(*arguments, "-o", preset).stdout, preset.read_text()):
        assert re.search(r"^reader_noise .* 4\.\d\d or more", text, re.MULTILINE)


def test_the_manual_lists_the_searched_ranges():
    manual = (Path(__file__).parents[2] / "docs/appendix/methods.md").read_text()
    rows = re.findall(r"^\| (\S+) to (\S+) \| (.*) \|$", manual.replace("−", "-"), re.MULTILINE)
    listed = {
        name: (float(low), float(high))
        for low, high, names in rows
        for name in re.findall(r"`(\w+)`", names)
    }
    assert listed == {name: searched.limits for name, searched in SEARCHED.items()}


def test_gpt_4_s_real_verdicts(cli, shared):
    arguments = ("calibrate", shared / "data/llmbar/judgments.csv", "--judge", "gpt-4")
    assert "=standard" in cli(*arguments, exit_code=2).stderr
    text = cli(*arguments, "--as", "vanilla=standard", "--starts", 10, "--workers", 1).stdout
    assert "untestable" in text and "SIMULATED" not in text
    assert max(map(len, text.splitlines())) <= 80


def test_it_says_when_nothing_fits(cli, tmp_path):
    """A judge that changes its mind on 40% of comparisons is right on 80% at most."""
    targets = tmp_path / "targets.csv"
    targets.write_text(
        "Protocol;Metric;Value\nStandard;Agreement;95%\nStandard;inconsistency;0,4\n"
    )
    result = cli("calibrate", targets, *QUICK, "-o", tmp_path / "fit.toml", exit_code=1)
    assert "Nothing fits" in result.stdout and not (tmp_path / "fit.toml").exists()


def test_one_figure_and_no_free_parameter(cli, tmp_path):
    targets = tmp_path / "targets.csv"
    targets.write_text("protocol,metric,value,n\nstandard,agreement,0.75,400\n")
    rest = ("--set", "label_noise=1", "--set", "taste=0", "--set", "noise=0")
    text = cli("calibrate", targets, *QUICK, *rest).stdout
    assert "The model fits" in text and "1 degree of freedom" in " ".join(text.split())


def test_more_parameters_than_figures_is_untestable(cli, tmp_path):
    targets = tmp_path / "targets.csv"
    targets.write_text("protocol,metric,value,n\nstandard,agreement,0.75,400\n")
    found = json.loads(cli("calibrate", targets, "--json").stdout)
    assert (found["verdict"], found["fits"], found["degrees_of_freedom"]) == ("untestable", None, 0)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("standard,agreement,75.3,", "fraction such as"),
        ("standard,agreemnt,0.7,", "Did you mean 'agreement'"),
        ("standard,agreement,0.7,many", "n must be"),
        ("standard,agreement,0.7,\nstandard,agreement,0.8,", "same rate as"),
    ],
)
def test_bad_targets_name_the_cause(cli, tmp_path, rows, message):
    (tmp_path / "targets.csv").write_text(f"protocol,metric,value,n\n{rows}\n")
    assert message in cli("calibrate", tmp_path / "targets.csv", exit_code=2).stderr


def test_a_study_is_never_overwritten_by_a_preset(cli, tmp_path):
    study = tmp_path / "study.toml"
    study.write_text('data = ["pairs.jsonl"]\n')
    assert "is not a preset" in cli("calibrate", study, "-o", study, exit_code=2).stderr


def test_it_says_which_comparisons_it_had_to_leave_out(cli, tmp_path):
    cells = {("j", "standard"): ["AA", "AA", "AB", "-A"] * 10, ("j", "structured"): ["--"] * 40}
    fitted = cli("calibrate", write_table(tmp_path / "t.csv", cells), "--json")
    (note, *_) = json.loads(fitted.stdout)["notes"]
    assert note.endswith("10 of 40 under standard, 40 of 40 under structured.")
