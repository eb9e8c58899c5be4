from judgetape import Study, analyze
from judgetape.api.study import definition_of
from judgetape.report.page import cases
from tests.support.reports import write_table
from tests.support.studies import SIMULATED, pairs, write_study

VERDICTS = {
    "structured": ["AA", "AA", "AA", "AA", "BB", "A-"],
    "evidence-lock": ["AA", "At", "BB", "A-", "BB", "BB"],
}


def explored(tmp_path):
    table = write_table(tmp_path / "t.csv", {("j", name): own for name, own in VERDICTS.items()})
    return cases.explorer_data(analyze(table), None, list(VERDICTS))


def test_each_filter_holds_the_cases_that_it_names(tmp_path):
    data = explored(tmp_path)
    found = {
        one["title"]: {case["id"] for case in data["cases"] if index in case["filters"]}
        for index, one in enumerate(data["filters"])
    }
    assert found == {
        "evidence-lock wrong, structured right": {"q1", "q2"},
        "Flipped with the order": {"q1"},
        "Flipped under evidence-lock": {"q1"},
        "Wrong under every protocol": {"q4"},
        "Has an invalid judgment": {"q3", "q5"},
    }
    assert [case["id"] for case in data["cases"]] == ["q2", "q1", "q4", "q3", "q5", "q0"]


def test_a_selection_keeps_the_telling_cases_and_the_whole_study_s_counts(tmp_path, monkeypatch):
    monkeypatch.setattr(cases, "MOST_JUDGMENTS", 8)
    data = explored(tmp_path)
    assert [case["id"] for case in data["cases"]] == ["q2", "q1"]
    assert (data["total"], data["filters"][-1]["total"]) == (6, 2)


def test_long_texts_cannot_swell_the_page(tmp_path, monkeypatch):
    monkeypatch.setattr(cases, "MOST_BYTES", 300_000)
    path = write_study(
        tmp_path, SIMULATED, pairs(5, context="<字" * 10_000 + "1234567"), protocols=["standard"]
    )
    study = Study.load(path)
    data = cases.explorer_data(study.record(progress=False), definition_of(study), ["standard"])
    assert len(data["cases"]) == 3
    assert len(cases.script_json(data).encode()) < 300_000
    assert "[7 more characters" in data["cases"][0]["sources"]["context"]
