"""What the page holds for its explorer, read back without a browser."""

import random
from dataclasses import replace
from itertools import product

import pandas as pd
import pytest

from judgetape import Scorer, Study, analyze, write_report
from judgetape.study import walk
from tests.support.reports import Page, text_of, write_table
from tests.support.studies import SIMULATED, pairs, write_study

VERDICTS = {
    "structured": ["AA", "AA", "AA", "AA", "BB", "A-", "A.", ".."],
    "evidence-lock": ["AA", "At", "BB", "A-", "BB", "BB", "BB", "BB"],
}


def filtered(source, tmp_path):
    write_report(source, tmp_path / "r.html")
    index = Page(tmp_path / "r.html").unpacked("explorer-data")[0]
    return index["cases"], {
        title: {(case[0], case[2]) for case in index["cases"] if place in case[4]}
        for place, title in enumerate(index["filters"])
    }


def test_each_filter_holds_the_cases_that_it_names(tmp_path):
    table = write_table(tmp_path / "t.csv", {("j", name): own for name, own in VERDICTS.items()})
    cases, found = filtered(analyze(table), tmp_path)
    assert {title: {name for _, name in own} for title, own in found.items()} == {
        "evidence-lock wrong, structured right": {"q1", "q2"},
        "Flipped with the order": {"q1"},
        "Flipped under evidence-lock": {"q1"},
        "Wrong under every protocol": {"q4"},
        "Has an invalid judgment": {"q3", "q5"},
        "Lacks a judgment": {"q6", "q7"},
    }
    assert [case[2] for case in cases] == ["q2", "q1", "q4", "q3", "q5", "q6", "q7", "q0"]


@pytest.mark.parametrize("seed", range(3))
def test_filters_agree_with_a_table_that_has_gaps_repeats_ties_and_no_labels(tmp_path, seed):
    draw = random.Random(seed)
    labels = {f"q{number}": draw.choice(["A", "A", "B", "tie", ""]) for number in range(120)}
    keys = ["judge", "comparison_id", "protocol", "repeat", "order"]
    table = pd.DataFrame(
        product("jk", labels, ["standard", "x"], [1, 2], ["AB", "BA"]), columns=keys
    )
    table["gold"] = table.comparison_id.map(labels)
    table["canonical_verdict"] = [
        draw.choice([*[it] * 6, "A", "B", "tie", ""]) for it in table.gold
    ]
    table = table.sample(frac=0.75, random_state=seed)
    table.to_csv(tmp_path / "t.csv", index=False)

    def cases(rows, within=(), test=len):
        groups = rows.groupby(["judge", "comparison_id", *within])
        return {key[:2] for key, own in groups if test(own)}

    def differ(rows):
        return rows.canonical_verdict.nunique() > 1

    valid = table[table.canonical_verdict != ""]
    wrong = valid[(valid.gold != "") & (valid.canonical_verdict != valid.gold)]
    standard = table[table.protocol == "standard"]
    imperfect = standard[(standard.gold == "") | (standard.canonical_verdict != standard.gold)]
    right = cases(standard) - cases(imperfect) - cases(standard, ["repeat"], lambda it: len(it) < 2)
    asked = valid.groupby(keys[1:])
    expected = {
        "x wrong, standard right": cases(wrong[wrong.protocol == "x"]) & right,
        "The judges disagree": cases(valid[asked.canonical_verdict.transform("nunique") > 1]),
        "Flipped with the order": cases(valid, ["protocol", "repeat"], differ),
        "Flipped under x": cases(valid[valid.protocol == "x"], ["repeat"], differ),
        "Changed between repeats": cases(valid, ["protocol", "order"], differ),
        "Wrong under every protocol": cases(wrong, test=lambda it: it.protocol.nunique() == 2),
        "Has an invalid judgment": cases(table[table.canonical_verdict == ""]),
        "Lacks a judgment": cases(table, ["protocol", "repeat"], lambda it: len(it) < 2)
        | cases(table, test=lambda it: it.protocol.nunique() < 2),
    }
    everything, found = filtered(analyze(tmp_path / "t.csv"), tmp_path)
    assert {title: found[title] for title in expected} == expected
    assert len(everything) == len(cases(table))


def test_a_page_follows_each_judgment_once(cli, tmp_path, monkeypatch):
    study = write_study(tmp_path, SIMULATED, 3, protocols=["evidence-lock"])
    Study.load(study).record(progress=False)
    followed, follow = [], walk.Tape
    monkeypatch.setattr(walk, "Tape", lambda *all: followed.append(all[0].key) or follow(*all))
    cli("report", study, "-o", tmp_path / "r.html")
    assert len(followed) == len(set(followed)) == 6


def test_no_text_leaves_out_all_that_users_wrote_and_no_number(cli, tmp_path):
    rows = pairs(8, inputs={"reference": "INPUT-mark"})
    for number, row in enumerate(rows):
        row |= {"id": f"ID-{number}-mark", "cluster": f"CLUSTER-{number // 2}-mark"}
        row["metadata"] = {"topic": f"TOPIC-{number % 2}-mark", "model_a": "WRITER-mark"}
    study = write_study(tmp_path, SIMULATED, rows, "NAME-mark.toml", protocols=["evidence-lock"])
    Study.load(study).record(progress=False)

    def written(*options):
        cli("report", study, "--by", "topic", "-o", tmp_path / "r.html", *options)
        page = Page(tmp_path / "r.html")
        results = page.json("results") | {"diagnosis": text_of(page.by_id("diagnosis"))}
        return results, text_of(page.root) + str(page.unpacked())

    (whole, with_text), (public, without) = written(), written("--no-text")
    for kind in ("ID", "CONTEXT", "ANSWER", "RATIONALE", "INPUT", "TOPIC", "WRITER", "NAME"):
        assert f"{kind}-" in with_text and f"{kind}-" not in without
    assert "CLUSTER-" not in without
    assert (public["estimates"], public["diagnosis"]) == (whole["estimates"], whole["diagnosis"])
    assert [row["value"] for row in public["slices"]] == [row["value"] for row in whole["slices"]]
    assert {row["group"] for row in public["slices"]} == {"group 1", "group 2"}


def test_no_text_leaves_out_a_note_that_lists_ids(tmp_path):
    results = analyze(write_table(tmp_path / "t.csv", {("j", "standard"): ["AA"]}))
    noted = replace(results, notes=("The provider rejected patient-17.",))
    assert "patient-17" in write_report(noted, tmp_path / "r.html").html
    assert "patient-17" not in write_report(noted, tmp_path / "r.html", text="none").html


def test_scorers_panels_and_free_text_are_cases_like_any_other(tmp_path):
    judges = {"a": SIMULATED, "b": SIMULATED, "long": Scorer(lambda _, it: len(it), version="1")}
    study = Study(
        data=pairs(1, answer_b="[user]\nHi\n\n[assistant]\nBye", inputs={"reference": "REF"}),
        judges=judges,
        protocols=["reference-guided"],
        panels={"jury": {"judges": ["a", "b"]}},
        cassette=tmp_path / "cassette",
    )
    study.record(progress=False)
    write_report(study, tmp_path / "r.html")
    index, _, (*_, sources, judgments) = Page(tmp_path / "r.html").unpacked()
    assert sorted(case[0] for case in index["cases"]) == ["a", "b", "jury", "long"]
    assert index["judges"]["jury"]["members"] == ["a", "b"]
    assert sources["inputs"] == {"reference": "REF"}
    assert sources["B"] == "[user]\nHi\n\n[assistant]\nBye"
    scored = next(calls for judge, *_, calls in judgments if judge == "long")
    assert [float(call[3]) for call in scored] == [15, 26]
