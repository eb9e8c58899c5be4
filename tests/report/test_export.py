import csv
import json
import os
import random
import shutil
import subprocess
import warnings
from base64 import b64decode
from io import BytesIO
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from matplotlib.collections import PathCollection
from matplotlib.figure import Figure
from matplotlib.font_manager import findSystemFonts
from matplotlib.ft2font import FT2Font

from judgetape import Study, analyze
from judgetape.analysis.analyze import analyze_judgments
from judgetape.api.reports import figures
from judgetape.protocols.protocol import BUILT_IN_PROTOCOLS, load_protocol
from judgetape.report.document import Report
from judgetape.report.export.latex import latex
from judgetape.report.export.table_formats import markdown
from judgetape.report.figures.flow_layout import layers_of
from judgetape.report.tables.numbers import Number
from judgetape.report.tables.table import Column, Line, Table
from tests.support.judgments import judged
from tests.support.reports import OWN_PROTOCOL, Page, recorded_study, write_table
from tests.support.studies import SIMULATED, on_disk, pairs, start, write_study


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
    # Agresti and Coull's interval for 2 of 4, and the same by hand for the scores 1, ½, 0 and ½.
    assert "| standard | 4 | 50.0 [19.8, 80.2] | 50.0 [15.0, 85.0] |" in md
    assert r"standard & 4 & 50.0 [19.8, 80.2] & 50.0 [15.0, 85.0] \\" in tex
    assert "\n'=1+1,standard,all,agreement,4,0.5,0.19" in sheet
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


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not on PATH")
def test_tables_of_any_shape_fit_an_article_and_lose_no_number(tmp_path):
    draw = random.Random(1)
    words = [
        "gpt-4o",
        "meta-llama/Llama-3.1-405B-Instruct-Turbo",
        "W" * 30,
        "(points)",
        r"\&_%~[*]",
    ]

    def name():
        return " ".join(draw.choices([*words, "agreement", "inconsistency"], k=draw.randint(1, 4)))

    def entry():
        return draw.choice(
            [Number(-0.123, -0.456, 1, signed=True), Number(1e6, decimals=0), name()]
        )

    texts = []
    for _ in range(25):
        columns = [Column(name()) for _ in range(draw.randint(1, 9))]
        lines = [
            Line(name(), name(), [entry() for _ in columns]) for _ in range(draw.randint(1, 9))
        ]
        texts.append(latex(Table("t", name(), name(), columns, lines, [], [name()])))
        numbers = [each for line in lines for each in line.entries if isinstance(each, Number)]
        assert texts[-1].count("$-$12.3") + texts[-1].count("1,000,000") == len(numbers)
    head = r"\documentclass{article}\usepackage{booktabs,longtable}\begin{document}"
    (tmp_path / "t.tex").write_text("\\clearpage\n".join([head, *texts, r"\end{document}"]))
    command = ["pdflatex", "-interaction=nonstopmode", "-draftmode", "t.tex"]
    log = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stdout
    assert "Overfull" not in log and "too large" not in log


def test_a_name_is_drawn_in_an_installed_font_that_has_its_script(tmp_path):
    if not any(FT2Font(path).get_char_index(ord("通")) for path in findSystemFonts()):
        pytest.skip("no font for Chinese is installed")
    table = write_table(tmp_path / "t.csv", {("通义千问", "标准"): ["AA", "AB"]})
    with warnings.catch_warnings(action="error"):
        figures(analyze(table))["agreement"].savefig(BytesIO(), format="png")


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
    assert list(drawn) == ["agreement", "contrasts", "position", "other-agreement"]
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


@pytest.mark.parametrize("has_listing", [True, False], ids=["this release", "0.2.0"])
def test_no_file_of_an_earlier_export_stays_and_the_user_s_own_do(tmp_path, has_listing):
    rows = [{"comparison_id": 1, "shown_verdict": "A", "gold": "A", "customer": "Initech"}]
    own = tmp_path / "agreement-notes.md"
    own.write_text("mine")
    Report(analyze(rows, by=["customer"])).export(tmp_path)
    assert b"Initech" in on_disk(tmp_path)
    if not has_listing:
        (tmp_path / ".judgetape-export").unlink(missing_ok=True)
    written = Report(analyze(rows)).with_text("none").export(tmp_path)
    assert set(tmp_path.iterdir()) == {own, *written}
    assert b"Initech" not in on_disk(tmp_path)


def test_an_export_overwrites_no_file_of_the_user_s(cli, tmp_path):
    table = write_table(tmp_path / "t.csv", {("j", "standard"): ["AA"]})
    (tmp_path / "agreement.tex").write_text("mine")
    refusal = cli("report", table, "--export", tmp_path, exit_code=2).stderr
    assert "agreement.tex: was not written by an export" in refusal
    assert (tmp_path / "agreement.tex").read_text() == "mine"


def test_a_public_report_names_no_judge_after_its_file(cli, tmp_path):
    files = [tmp_path / "initech-run.csv", tmp_path / "globex-run.csv", tmp_path / "gpt.csv"]
    for path, verdict in zip(files, "AB", strict=False):
        path.write_text(f"comparison_id,shown_verdict,gold\n1,{verdict},A\n2,A,A\n")
    files[2].write_text("comparison_id,judge,shown_verdict,gold\n1,gpt,B,A\n2,gpt,B,A\n")
    out, jury = tmp_path / "out", "jury=initech-run,globex-run,gpt"
    cli("report", *files, "--panel", jury, "--no-text", "-o", out / "r.html", "--export", out)
    everything = on_disk(out) + json.dumps(Page(out / "r.html").unpacked()).encode()
    assert b"initech" not in everything and b"globex" not in everything
    estimates = json.loads((out / "results.json").read_text())["estimates"]
    agreement = {row["judge"]: row["value"] for row in estimates if row["metric"] == "agreement"}
    assert agreement == {"judge 1": 1, "judge 2": 0.5, "gpt": 0, "jury": 0.5}


def test_an_export_can_be_chosen_by_name_and_by_format(cli, tmp_path):
    cells = {("j", "standard"): ["AA", "AB"], ("j", "lock"): ["BB", "BA"]}
    table, out = write_table(tmp_path / "t.csv", cells), tmp_path / "out"

    def exported(*options):
        cli("report", table, "--export", out, *options)
        return {path.name for path in out.glob("[!.]*")}

    assert exported("--only", "agreement,methods", "--as", "PDF", "--as", "tex") == {
        *("agreement.pdf", "agreement.tex", "methods.tex")
    }
    assert exported("--only", "contrasts.csv", "--only", "*agreement.md") == {
        *("contrasts.csv", "agreement.md", "other-agreement.md")
    }
    assert exported("--as", "json") == {"results.json"}
    written = Report(analyze(table)).export(out, only="findings", formats=["md"])
    assert out / "findings.md" in written and len(list(out.glob("[!.]*"))) == 1
    for options, cause in [
        (("--only", "agrement"), "Did you mean 'agreement'?"),
        (("--as", "docx"), "There is no format 'docx'"),
        (("--only", "findings", "--as", "png"), "comes only as md, tex"),
    ]:
        assert cause in cli("report", table, "--export", out, *options, exit_code=2).stderr
    assert (out / "findings.md").exists()


@pytest.mark.parametrize("count", [9, 30])
def test_no_two_protocols_share_a_colour_and_many_are_numbered(count):
    rows = [row for n in range(count) for row in judged("AA AB", f"p{n:02}", output_tokens=n + 1)]
    (axes,) = figures(analyze_judgments(rows))["tokens"].axes
    (points,) = axes.findobj(PathCollection)
    assert len(set(map(tuple, points.get_facecolors()))) == count
    assert [text.get_text() for text in axes.texts] == [str(n + 1) for n in range(count)]


def test_prose_is_exported_whole_with_its_marks_and_its_names_as_text(cli, tmp_path):
    rows = pairs(3, dataset=r"50% \input{x} *b*")
    study = write_study(tmp_path, SIMULATED, rows, claims={"fair": {"above": 0.01}})
    Study.load(study).record(progress=False)
    out, names = tmp_path / "out", ("claims", "findings", "diagnosis", "methods")
    cli("report", study, "--export", out, "--only", ",".join(names))
    assert all("SIMULATED" in (out / f"{name}.md").read_text() for name in names)
    claims = list(csv.DictReader((out / "claims.csv").read_text().splitlines()))
    assert [(row["name"], row["n"], row["note"][:9]) for row in claims] == [
        ("fair", "3", "SIMULATED")
    ] * 4
    assert "agreement under standard is " in (out / "claims.md").read_text()
    assert r"50% \input{x} *b*" in MarkdownIt().render((out / "methods.md").read_text())
    assert r"50\% \textbackslash{}input\{x\}" in (out / "methods.tex").read_text()
    if shutil.which("pdflatex"):
        body = "".join(rf"\input{{{name}}}" for name in names)
        (out / "all.tex").write_text(
            rf"\documentclass{{article}}\begin{{document}}{body}\end{{document}}"
        )
        command = ["pdflatex", "-interaction=nonstopmode", "-draftmode", "all.tex"]
        subprocess.run(command, cwd=out, capture_output=True, check=True)
