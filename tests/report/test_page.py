import json
import re
import shutil

import pytest

from judgetape import InputError, Study, analyze
from judgetape.api.reports import write_report
from tests.support.reports import MARKUP, Page, recorded_study, text_of, write_table
from tests.support.studies import SIMULATED, on_disk, write_study


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    return recorded_study(tmp_path_factory.getbasetemp())


@pytest.fixture(scope="module")
def reported(study, cli, tmp_path_factory):
    path = tmp_path_factory.mktemp("page") / "report.html"
    options = ("--paper", "--reference", "structured")
    cli("report", study, "-o", path, *options)
    return Page(path), json.loads(cli("replay", study, "--json", *options).stdout)


def forest_rows(page, names=("agreement", "contrasts", "position", "length", "rationale")):
    for figure in page.root.iterfind(".//figure[@data-exhibit]"):
        is_wanted = figure.get("data-exhibit").startswith(names)
        for table in figure.iterfind(".//table[@data-metric]") if is_wanted else ():
            for heading, *rows in table.iterfind("tbody"):
                for row in rows:
                    yield table, text_of(heading), row


def test_the_embedded_results_are_those_of_replay(reported):
    page, replayed = reported
    assert page.json("results") == replayed


def test_every_visible_number_and_mark_is_that_of_replay(reported):
    page, replayed = reported
    expected = {
        (row["protocol"], row.get("reference"), row["dataset"], row["metric"]): row
        for row in replayed["estimates"] + replayed["contrasts"]
    }
    seen = set()
    for table, heading, (label, plot, number, n) in forest_rows(page):
        protocol, reference = re.fullmatch(
            r"sim \(simulated\)(?:: (\S+))?(?:,? against (\S+))?", heading
        ).groups()
        dataset = label.text.replace("pooled", "all") if protocol else "all"
        key = (protocol or label.text, reference, dataset, table.get("data-metric"))
        row = expected[key]
        shown = [float(each) for each in re.findall(r"[-+]?[\d.]+", text_of(number))]
        assert shown == pytest.approx(
            [100 * row[end] for end in ("value", "low", "high")], abs=0.051
        )
        assert int(n.text) == row["n"]
        low, *_, high = (float(tick.text) for tick in table.iterfind("thead//text"))
        along = float(plot.find(".//circle").get("cx").rstrip("%")) / 100
        assert low + along * (high - low) == pytest.approx(100 * row["value"], abs=0.02)
        seen.add(key)
    assert seen >= {key for key in expected if key[3] in ("agreement", "inconsistency")}
    assert seen >= {key for key in expected if key[2:] == ("all", "shortcut")}


def test_judges_are_ranked_on_the_page_and_suggestive_results_are_set_apart(cli, tmp_path):
    # Against the first, the second loses 6 of 40, which passes its own test and not Holm's.
    wrong = {"first": 0, "second": 6, "third": 30}
    cells = {(name, "p"): ["BB"] * n + ["AA"] * (40 - n) for name, n in wrong.items()}
    options = ("--reference-judge", "first", "--intervals", "robust", "-o", tmp_path / "r.html")
    cli("report", write_table(tmp_path / "t.csv", cells), *options)
    page = Page(tmp_path / "r.html")
    shown = [(row[0].text, text_of(row[2]).split()[0]) for *_, row in forest_rows(page, "ranking")]
    values = ["100.0", "85.0", "25.0", "reference", "-15.0", "-75.0"]
    assert shown == list(zip([*wrong, *wrong], values, strict=True))
    assert "second" in text_of(page.by_id("suggestive"))
    assert "third" not in text_of(page.by_id("suggestive"))


def test_a_lock_s_diagnosis_is_on_the_page_with_its_curve(tmp_path):
    variants = {"omit": {"of": "evidence-lock", "omit": [0.5, 1.0]}}
    protocols = ["structured", "evidence-lock"]
    study = Study.load(write_study(tmp_path, SIMULATED, 10, protocols=protocols, variants=variants))
    results = study.record(progress=False)
    report = write_report(study, tmp_path / "r.html")
    page = Page(tmp_path / "r.html")
    assert "Against structured, on 10 comparisons" in text_of(page.by_id("diagnosis"))
    drawn = [each.get("data-exhibit") for each in page.root.iterfind(".//*[@data-exhibit]")]
    assert sorted(drawn) == sorted(report.tables)
    curve = page.root.find(".//*[@data-exhibit='omission-curve']")
    low, *_, high = (float(it.text) for it in curve.iterfind(".//text[@text-anchor='end']"))
    points = [each.split(",") for each in curve.find(".//polyline").get("points").split()]
    assert [float(x) for x, _ in points] == [50, 245, 440]
    levels = [results.estimate("judge", it).value for it in (protocols[1], "omit-0.5", "omit-1")]
    read = [(low + (260 - float(y)) / 250 * (high - low)) / 100 for _, y in points]
    assert read == pytest.approx(levels, abs=0.001)


def test_the_cost_table_holds_the_calls_that_each_protocol_makes(reported):
    cells = reported[0].by_id("cost").iterfind(".//td[@data-name='Calls']")
    assert [cell.text for cell in cells] == ["1.00", "1.00", "2.00", "3.00"]


def test_simulated_model_labelled_and_withdrawn_figures_say_so(reported):
    page, _ = reported
    assert text_of(page.root.find("body/p")).startswith("SIMULATED")
    assert all("SIMULATED" in text_of(one) for one in page.root.iterfind(".//*[@data-exhibit]"))
    assert "model-labelled" in text_of(page.by_id("rationale"))
    assert "reported in v1, later withdrawn" in text_of(page.by_id("paper-claims"))


def test_the_page_names_no_folder_and_allows_no_request(reported, study):
    page, _ = reported
    policy = page.root.find(".//meta[@http-equiv='Content-Security-Policy']").get("content")
    allowed = {source for rule in policy.split("; ") for source in rule.split()[1:]}
    assert policy.startswith("default-src 'none'")
    assert {source for source in allowed if "sha256" not in source} == {"'none'", "data:"}
    assert str(study.parent) not in text_of(page.root)


def test_names_in_a_table_stay_text(cli, tmp_path):
    cells = {(MARKUP, name): ["AA", "AB", "-A"] * 20 for name in ("standard", MARKUP)}
    cli("report", write_table(tmp_path / "t.csv", cells), "-o", tmp_path / "r.html")
    page = Page(tmp_path / "r.html")
    assert len(page.root.findall(".//script")) == 3
    assert page.root.find(".//img") is None
    assert MARKUP.replace("\x1b", r"\x1b") in text_of(page.by_id("findings"))
    assert "40 of 240 judgments are invalid (40 unreadable)" in text_of(page.by_id("basis"))
    assert "SIMULATED" not in text_of(page.root)


def test_a_table_takes_the_options_of_analyze(cli, shared, tmp_path):
    table = shared / "data/llmbar/judgments.csv"
    options = ("--reference", "vanilla", "--invalid", "wrong", "--seed", 5)
    cli("report", table, "-o", tmp_path / "r.html", *options)
    analysed = json.loads(cli("analyze", table, "--json", *options).stdout)
    assert Page(tmp_path / "r.html").json("results") == analysed


def test_a_table_with_nothing_valid_has_a_page_and_figures_but_no_finding(cli, tmp_path):
    table = write_table(tmp_path / "t.csv", {("j", "standard"): ["--"] * 3})
    cli("report", table, "-o", tmp_path / "r.html", "--export", tmp_path / "out")
    page = Page(tmp_path / "r.html")
    assert page.by_id("findings").find("article") is None
    assert {text_of(row[2]) for _, _, row in forest_rows(page)} == {"-"}


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("study.toml",), "Say where to write"),
        (("study.toml", "-o", "pairs.jsonl"), "must end in .html"),
        (("study.toml", "-o", "cassette/r.html"), "belongs to the study"),
        (("study.toml", "--export", "cassette"), "belongs to the study"),
        (("study.toml", "-o", "r.html", "--verdicts", "shown"), "is for a judgment table"),
        (("agreement.csv", "--export", "."), "is the table that is being read"),
        (("agreement.csv", "-o", "r.html", "--limit", 1), "is for a study"),
        (("nowhere.csv", "-o", "r.html"), "no such file"),
    ],
)
def test_a_refusal_names_its_cause_and_writes_nothing(cli, tmp_path, monkeypatch, arguments, cause):
    Study.load(write_study(tmp_path, SIMULATED, 1, protocols=["standard"])).record(progress=False)
    write_table(tmp_path / "agreement.csv", {("j", "standard"): ["AA"]})
    before = on_disk(tmp_path)
    monkeypatch.chdir(tmp_path)
    assert cause in cli("report", *arguments, exit_code=2).stderr
    assert on_disk(tmp_path) == before


def test_a_study_that_is_not_recorded_is_a_miss(cli, tmp_path):
    cli("report", write_study(tmp_path, SIMULATED), "-o", tmp_path / "r.html", exit_code=1)
    assert not (tmp_path / "r.html").exists()


def test_the_demo_replaces_its_own_report_and_no_other_page(cli, tmp_path):
    page = tmp_path / "demo/report.html"
    assert str(page) in cli("demo", page.parent, "-n", 1).stdout
    assert "(End of " in str(Page(page).unpacked())
    first = page.read_bytes()
    moved = shutil.move(page.parent, tmp_path / "moved")
    cli("demo", moved, "-n", 1)
    page = tmp_path / "moved/report.html"
    assert page.read_bytes() == first
    page.write_text("mine")
    assert "would be lost" in cli("demo", moved, "-n", 1, exit_code=2).stderr
    assert page.read_text() == "mine"


def test_python_writes_results_and_a_notebook_shows_the_page(tmp_path):
    results = analyze(write_table(tmp_path / "t.csv", {("j", "standard"): ["AA", "AB"]}))
    report = write_report(results, str(tmp_path / "r.html"))
    assert Page(tmp_path / "r.html").json("results")["estimates"][0]["value"] == 0.75
    (tmp_path / "cell.html").write_text(report._repr_html_(), "utf-8")
    assert Page(tmp_path / "cell.html").root.get("srcdoc") == (tmp_path / "r.html").read_text(
        "utf-8"
    )
    with pytest.raises(InputError, match="already computed"):
        write_report(results, tmp_path / "r.html", invalid="wrong")
    with pytest.raises(InputError, match=r"Study\.load"):
        write_report("study.toml", tmp_path / "r.html")
