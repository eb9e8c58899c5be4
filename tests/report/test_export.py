import csv
import json
import os
from base64 import b64decode
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from matplotlib.collections import PathCollection
from matplotlib.figure import Figure

from judgetape import Study, analyze
from judgetape.api.reports import figures
from judgetape.protocols.protocol import BUILT_IN_PROTOCOLS, load_protocol
from judgetape.report.document import Report
from judgetape.report.export.table_formats import latex, markdown
from judgetape.report.figures.flow import layers_of
from judgetape.report.tables.numbers import Number
from judgetape.report.tables.table import Column, Line, Table
from tests.support.reports import OWN_PROTOCOL, recorded_study, write_table
from tests.support.studies import SIMULATED, pairs, start, write_study


def table_named(name):
    return Table(
        "t", "Title", "Caption.", [Column("n")], [Line(f"{name} x", name, [Number(-0.01)])], [], []
    )


def test_the_same_cassette_gives_the_same_bytes_and_each_file_its_marks(cli, tmp_path):
    rows = pairs(2, metadata={"labels": "model-labelled"})
    study = write_study(tmp_path, SIMULATED, rows, protocols=["standard", "evidence-lock"])
    Study.load(study).record(progress=False)
    one, two = tmp_path / "one", tmp_path / "two"
    cli("report", study, "-o", one / "r.html", "--export", one)
    elsewhere = os.environ | {"PYTHONHASHSEED": "7", "TZ": "Asia/Tokyo", "COLUMNS": "33"}
    other = start("report", study, "-o", two / "r.html", "--export", two, env=elsewhere)
    assert other.communicate()[1] == ""
    written = {path.name: path.read_bytes() for path in one.iterdir()}
    assert written == {path.name: path.read_bytes() for path in two.iterdir()}
    assert written["flow.pdf"].startswith(b"%PDF") and written["tokens.png"].startswith(b"\x89PNG")
    for name in ("agreement.svg", "tokens.svg", "contrasts.md", "cost.tex", "audit.csv"):
        assert b"SIMULATED" in written[name] and b"model-labelled" in written[name], name
    replayed = json.loads(cli("replay", study, "--json").stdout)
    assert json.loads(written["results.json"]) == replayed
    first = next(csv.DictReader(written["contrasts.csv"].decode().splitlines()))
    assert float(first["value"]) == replayed["contrasts"][0]["value"]


def test_a_hand_worked_table_in_every_format(cli, tmp_path):
    table = write_table(tmp_path / "t.csv", {("=1+1", "standard"): ["AA", "AB", "BB", "At"]})
    cli("report", table, "--export", tmp_path / "out")
    md, tex, sheet = (
        (tmp_path / f"out/agreement.{suffix}").read_text() for suffix in ("md", "tex", "csv")
    )
    assert "| standard | 4 | 50.0 | 50.0 |" in md
    assert r"standard & 4 & 50.0 & 50.0 \\" in tex
    assert "\n'=1+1,standard,all,agreement,4,0.5,,," in sheet
    assert "SIMULATED" not in md + tex + sheet


@given(st.text("ab1 \\`*_[]()<>|&~$#!:/.;-", min_size=1).map(str.strip).filter(bool))
def test_any_name_stays_text_in_markdown(name):
    tokens = MarkdownIt().enable(["table", "strikethrough"]).parse(markdown(table_named(name)))
    *_, label, number = (token for token in tokens if token.type == "inline")
    assert [(part.type, part.content) for part in label.children] == [("text", name)]
    assert number.content == "-1.0"


def test_a_name_stays_text_in_latex():
    escaped = (
        r"\textbackslash{}input\{x\} 5\% \& \$a\_b\textasciicircum{}c\$ \#1 "
        r"\textasciitilde{} {[}{*}{]} a-{}-b"
    )
    assert rf"{escaped} & $-$1.0 \\" in latex(table_named(r"\input{x} 5% & $a_b^c$ #1 ~ [*] a--b"))


@pytest.mark.parametrize("name", [*BUILT_IN_PROTOCOLS, "own.toml"])
def test_a_flow_draws_just_what_each_stage_sees(name, tmp_path):
    (tmp_path / "own.toml").write_text(OWN_PROTOCOL)
    protocol = load_protocol(name, tmp_path)
    layers = layers_of(protocol)
    drawn = {n.name: set(n.inputs) for layer in layers[1:] for n in layer.values() if n.width}
    assert drawn == {stage.name: set(stage.sees) for stage in protocol.stages}
    for above, layer in pairwise(layers):
        assert all(set(node.inputs) <= above.keys() for node in layer.values())
        for left, right in pairwise(layer.values()):
            assert left.x + left.width / 2 < right.x - right.width / 2


def test_figures_plot_the_results_and_display_in_a_notebook(tmp_path):
    cells = {("j", "standard"): ["AA", "AB"], ("j", "lock"): ["BB", "BA"]}
    drawn = figures(analyze(write_table(tmp_path / "t.csv", cells)))
    assert list(drawn) == ["agreement", "contrasts", "position"]
    assert all(isinstance(figure, Figure) for figure in drawn.values())
    (points,) = drawn["agreement"].axes[0].findobj(PathCollection)
    assert list(points.get_offsets()[:, 0]) == [75, 25]
    assert drawn["contrasts"]._repr_png_().startswith(b"\x89PNG")
    assert b"<svg" in b64decode(drawn._repr_html_().split("base64,")[1].split('"')[0])


def test_a_study_has_every_figure_and_the_rationale_s_is_marked(tmp_path_factory):
    drawn = figures(Study.load(recorded_study(tmp_path_factory.getbasetemp())))
    assert {"flow", "contrasts-by-dataset", "rationale-contrasts", "tokens"} <= drawn.keys()
    assert "model-labelled" in drawn["rationale"].get_supxlabel()
    assert "model-labelled" not in drawn["agreement"].get_supxlabel()


@pytest.mark.parametrize(("rule", "mark"), [("exclude", "up to 3 of 4"), ("wrong", "as wrong")])
def test_figures_and_tables_say_what_became_of_invalid_verdicts(tmp_path, rule, mark):
    table = write_table(tmp_path / "t.csv", {("j", "standard"): ["AA", "A-", "--", "-B"]})
    report = Report(analyze(table, invalid=rule))
    assert mark in report.figures()["agreement"].get_supxlabel()
    assert mark in latex(report.tables["agreement"])


def test_flips_stand_beside_order_inconsistency(tmp_path):
    study = write_study(tmp_path, SIMULATED, pairs(2), protocols=["standard"], repeats=2)
    panels = figures(Study.load(study).record(progress=False))["repeats"].axes
    assert [axes.get_title().split(" (")[0] for axes in panels if axes.axison] == [
        "Same-order flips",
        "Order inconsistency",
        "Excess inconsistency",
    ]
