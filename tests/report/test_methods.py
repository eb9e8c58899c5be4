"""The methods say what the cassette holds, and their command gives the same results."""

import json
import shlex
from pathlib import Path

import pytest

from judgetape import Scorer, Study, write_report
from tests.support.reports import Page, text_of
from tests.support.studies import SIMULATED, edit_cassette, pairs, write_study


def methods_of(cli, *arguments):
    cli("report", *arguments, "-o", "r.html", "--export", "out", "--only", "methods,results")
    page = Page(Path("r.html"))
    return text_of(page.by_id("methods")), page.by_id("methods").find("pre").text, page


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_models_settings_dates_and_data_come_from_what_was_stored(cli, provider, tmp_path):
    origin = {"repository": "lab/prefs", "revision": "abc123", "seed": 7}
    judge = provider.judge("chat") | {"temperature": 0.3, "body": {"user": "PRIVATE"}}
    rows = pairs(2, metadata={"provenance": origin})
    study = write_study(tmp_path, judge, rows, protocols=["standard"])
    cli("record", study, "--yes")
    days = iter(["2026-03-01", "2026-03-09", "2026-03-04", "2026-03-04"])

    def restamp(line):
        line["provenance"]["time"] = f"{(day := next(days))}T10:00:00.000+00:00"
        line["response"]["body"]["model"] = "snapshot-2" if day == "2026-03-09" else "snapshot-1"

    edit_cassette(study, restamp)
    said, _, _ = methods_of(cli, study)
    for words in (
        "2 comparisons, from pairs (2; from lab/prefs, at revision abc123, drawn with seed 7)",
        "answered 4 calls from 2026-03-01 to 2026-03-09",
        "served as snapshot-1 (3 calls) and snapshot-2 (1 call)",
        *("temperature = 0.3", "user = PRIVATE", "counts as wrong", "robust", "by judgetape 0."),
    ):
        assert words in said
    assert "CONTEXT" not in said and "127.0.0.1" not in said and str(tmp_path) not in said
    assert "snapshot-1 (3 calls)" in (tmp_path / "out/methods.tex").read_text()
    public, command, _ = methods_of(cli, study, "--no-text")
    assert "temperature = 0.3" in public and "PRIVATE" not in public and "pairs.jsonl" not in public
    assert command == "judgetape replay STUDY --all"


def test_a_study_s_command_gives_the_results_on_the_page(cli, tmp_path):
    rows = pairs(6, metadata={"my topic": "law"})
    study = write_study(tmp_path, {"a": SIMULATED, "b": SIMULATED}, rows, "my study.toml")
    Study.load(study).record(progress=False)
    options = "--by 'my topic' --reference structured --panel jury=a,b --reference-judge b --paper"
    options += " --margin 3.5 --invalid exclude --limit 4 --random-labels"
    _, command, page = methods_of(cli, study, *shlex.split(options))
    assert json.loads(cli(*shlex.split(command)[1:], "--json").stdout) == page.json("results")


def test_a_table_s_command_gives_the_results_on_the_page(cli, tmp_path):
    (tmp_path / "t.csv").write_text("Item,Said,Human\n1,left,left\n2,right,left\n3,oops,right\n")
    options = "--column comparison_id=Item --column shown_verdict=Said --column gold=Human"
    options += " --a-wins left --b-wins right --no-verdict oops --seed 0"
    said, command, page = methods_of(cli, "t.csv", *options.split())
    assert "1 of 3 judgments is invalid" in said and "in one order" in said
    assert json.loads(cli(*shlex.split(command)[1:], "--json").stdout) == page.json("results")


def test_a_study_in_code_is_replayed_in_python_and_a_scorer_s_texts_are_no_settings(tmp_path):
    scorer = Scorer(lambda _, answer: len(answer), version="v7")
    study = Study(data=pairs(2), judges={"long": scorer}, cassette=tmp_path / "cassette")
    study.record(progress=False)
    write_report(study, tmp_path / "r.html", invalid="exclude")
    said = text_of(Page(tmp_path / "r.html").by_id("methods"))
    assert "version = v7" in said and "mark" not in said
    assert said.endswith("study.replay(invalid='exclude')")
