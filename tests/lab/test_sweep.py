import csv
import json
import subprocess
import sys
import tracemalloc
from math import acos, pi, sqrt

import numpy as np
import pytest

from judgetape.lab import counting
from judgetape.lab.shapley import shapley_values
from judgetape.lab.sweep import simulate
from judgetape.paper.withdrawn_figures import REPORTED
from judgetape.protocols.protocol import BUILT_IN_PROTOCOLS
from judgetape.report.figures.lab import simulation_figure


def pooled(simulation):
    rows = simulation.rows(contrasts=False, pooled_only=True)
    return {(row["protocol"], row["metric"]): row["value"] for row in rows}


@pytest.mark.parametrize("name", REPORTED)
def test_presets_meet_the_reported_figures(name):
    simulation, reported = simulate(f"paper-{name}", n=300_000), REPORTED[name]
    found = pooled(simulation)
    for metric in ("agreement", "inconsistency"):
        for protocol, figure in getattr(reported, metric).items():
            assert found[protocol, metric] == pytest.approx(figure, abs=0.005)
    effects = simulation.contrasts.set_index(["protocol", "reference", "metric", "dataset"]).value
    for dataset, effect in reported.lock_effects.items():
        assert effects["evidence-lock", "standard", "agreement", dataset] == pytest.approx(
            effect, abs=0.01
        )


@pytest.mark.parametrize(("h", "t", "n"), [(0.6, 0.5, 0.3), (0, 0, 1), (1.5, 1, 0.1)])
def test_closed_forms(h, t, n):
    found = pooled(simulate(label_noise=h, taste=t, noise=n, protocols="standard", n=300_000))
    agreement = 1 - acos(1 / sqrt((1 + h**2) * (1 + t**2 + n**2))) / pi
    inconsistency = acos((1 + t**2) / (1 + t**2 + n**2)) / pi
    assert found["standard", "agreement"] == pytest.approx(agreement, abs=0.0025)
    assert found["standard", "inconsistency"] == pytest.approx(inconsistency, abs=0.0025)


def test_a_lossless_lock_equals_structured():
    judge = {"label_noise": 0.5, "taste": 0.7, "structure": 0.6, "position_bias": 0.1}
    locks = {"protocols": ["evidence-lock", "pointwise-lock"], "reference": "structured"}
    exact = simulate(set=judge, tie_band=0.05, **locks).contrasts
    assert len(exact) == 4 and not exact.value.any() and (exact.high < 1e-4).all()
    assert simulate(set=judge, noise=0.5, **locks).contrasts.value.abs().max() < 0.004


def test_each_remedy_at_full_strength_undoes_its_loss():
    def agreement(protocol, **judge):
        return pooled(simulate(protocols=protocol, n=20_000, **judge))[protocol, "agreement"]

    for protocol, loss, remedy, strong, weak in (
        ("revisable-lock", "omission", "repair", 1, 0),
        ("record-with-context", "flattening", "context_gain", 1, 0),
        ("record-with-sources", "omission", "anchoring", 0, 1),
    ):
        assert agreement(protocol, **{loss: 0.6, remedy: strong}) == 1
        unhelped = agreement("evidence-lock", **{loss: 0.6})
        assert agreement(protocol, **{loss: 0.6, remedy: weak}) == pytest.approx(unhelped, abs=0.01)
        assert unhelped < 0.95


def test_the_largest_values_overflow_nothing():
    judge = dict.fromkeys(("label_noise", "taste", "noise", "structure", "drift", "framing"), 1e9)
    with np.errstate(all="raise"):
        found = pooled(simulate(set=judge, rounding=0.002, protocols=BUILT_IN_PROTOCOLS, n=5000))
    assert found["pointwise-lock", "agreement"] == pytest.approx(0.5, abs=0.03)


def test_a_grid_point_equals_a_run_of_its_own_however_work_is_split(monkeypatch):
    alone = simulate("paper-gpt", omission=0.3, taste=0.5, n=5000).estimates
    monkeypatch.setattr(counting, "CHUNK", 700)
    monkeypatch.setattr(counting, "_POINTS_A_TASK", 3)
    grid = simulate("paper-gpt", vary={"taste": [0.2, 0.5], "omission": [0, 0.3]}, n=5000).estimates
    point = grid.query("taste == 0.5 and omission == 0.3").reset_index(drop=True)
    assert point.drop(columns=["taste", "omission"]).equals(alone)


def test_workers_need_no_main_guard_and_change_nothing(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "from judgetape.lab.sweep import simulate\n"
        "print(simulate('paper-gpt', n=3000, workers=2).to_json())\n"
    )
    done = subprocess.run([sys.executable, script], capture_output=True, text=True, check=True)
    assert done.stdout.strip() == simulate("paper-gpt", n=3000, workers=1).to_json()


def test_a_dask_cluster_changes_nothing(cli):
    distributed = pytest.importorskip("distributed")
    arguments = ("simulate", "--preset", "paper-gpt", "--vary", "drift=0:1:3", "-n", 3000, "--json")
    with distributed.LocalCluster(
        n_workers=2,
        processes=False,
        protocol="tcp://",
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
    ) as cluster:
        remote = cli(*arguments, "--scheduler", cluster.scheduler_address).stdout
        assert cluster.scheduler.n_tasks == 3
    assert remote == cli(*arguments).stdout


def test_memory_is_flat_in_n():
    peaks = []
    for n in (20_000, 20_000, 400_000):
        tracemalloc.start()
        simulate(noise=0.3, protocols="standard", n=n)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.2 * peaks[1]


def test_shapley_values_of_the_glove_game():
    """One left glove and two right ones: only a pair is worth anything."""
    worth = np.array([float(bool(s & 1 and s & 6)) for s in range(8)])
    assert shapley_values(worth) == pytest.approx([2 / 3, 1 / 6, 1 / 6])


def test_shares_add_up_to_the_loss():
    judge = {"taste": 0.5, "omission": 0.2, "flattening": 0.5, "drift": 0.3}
    simulation = simulate(set=judge, protocols="evidence-lock", shapley=True, n=8000)
    lossless = pooled(simulate(taste=0.5, protocols="evidence-lock", n=8000))
    for metric, shares in simulation.shapley.groupby("metric"):
        cell = ("evidence-lock", metric)
        assert shares.value.sum() == pytest.approx(pooled(simulation)[cell] - lossless[cell])
        assert set(shares[shares.value != 0].mechanism) == {"omission", "flattening"}


def test_json_and_csv_hold_the_same_tidy_rows(cli):
    arguments = ("simulate", "--set", "noise=0.3", "--vary", "omission=0:0.4:5", "-n", 500)
    document = json.loads(cli(*arguments, "--json").stdout)
    rows = document["estimates"] + document["contrasts"]
    assert sorted({row["omission"] for row in rows}) == [0, 0.1, 0.2, 0.3, 0.4]
    assert all(row["simulated"] and row["low"] <= row["value"] <= row["high"] for row in rows)
    table = csv.DictReader(cli(*arguments, "--csv").stdout.splitlines())
    assert [float(row["value"]) for row in table] == [row["value"] for row in rows]


@pytest.mark.parametrize(
    ("options", "suffix", "word"),
    [
        (["-n", 20], "png", "by data set"),
        (["--shapley"], "pdf", "all together"),
        (["--vary", "omission=0.5,0"], "svg", "omission"),
        (["--vary", "omission=0:1:2", "--vary", "drift=0.1"], "png", "1, 0.1"),
    ],
)
def test_tables_fit_the_terminal_and_plots_are_written(cli, tmp_path, options, suffix, word):
    plot = tmp_path / f"plot.{suffix}"
    protocols = ("--protocol", "evidence-lock", "--reference", "standard")
    text = cli(
        "simulate", "--preset", "paper-gpt", "-n", 300, *protocols, *options, "--plot", plot
    ).stdout
    assert "SIMULATED" in text and "withdrawn" in text and word in text
    assert max(map(len, text.splitlines())) <= 80
    assert suffix.encode() in plot.read_bytes()[:300].lower()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--set omision=0.1", "label_noise, taste"),
        ("--set omission=2", "from 0 to 1"),
        ("--set omission", "K=V"),
        ("--set omission=lots", "not a number"),
        ("--set all.noise=1", "pooled"),
        ("--vary omission=0:2:3", "from 0 to 1"),
        ("--vary omission=0:1:0.1", "STEPS counts the values"),
        ("--vary omission=0:1", "FROM:TO:STEPS"),
        ("--vary noise=0:1:1000 --vary taste=0:1:1000", "over the limit"),
        ("--vary noise=0:1:2 --set noise=1", "both set and varied"),
        ("--vary noise=0:1:2 --shapley", "vary none"),
        ("--shapley --protocol standard", "no loss to split"),
        ("--protocol lock", "evidence-lock"),
        ("--plot figure.jpg", ".svg, .pdf or .png"),
        ("--json --csv", "one of"),
        ("--scheduler nonsense://x", "scheduler"),
        ("-n 0", "n must be"),
    ],
)
def test_bad_options_name_the_cause(cli, options, message):
    assert message in cli("simulate", *options.split(), exit_code=2).stderr


def test_heat_maps_show_every_protocol_and_only_the_values_tried():
    protocols = ["structured", "evidence-lock", "revisable-lock"]
    grid = simulate(vary={"omission": [0, 1], "noise": [0.5]}, protocols=protocols, n=30)
    panels = simulation_figure(grid).axes
    assert {axes.get_title() for axes in panels} - {""} == set(protocols)
    assert [label.get_text() for label in panels[0].get_yticklabels()] == ["0.5"]


def test_a_notebook_shows_a_marked_table():
    shown = simulate("paper-gpt", n=300)._repr_html_()
    assert shown.startswith("<p><strong>SIMULATED")
    assert shown.count("<td>agreement</td>") == 4
    assert "withdrawn" in shown
