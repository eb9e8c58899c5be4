"""Figures that were computed apart from this project, from other people's real verdicts."""

import json

import pytest


def analysed(cli, *arguments):
    return json.loads(cli("analyze", *arguments, "--json").stdout)


def find(rows, metric, judge, **wanted):
    wanted |= {"metric": metric, "dataset": "all"}
    (row,) = (it for it in rows if judge in it["judge"] and wanted.items() <= it.items())
    return row


def ends(*figures):
    return pytest.approx(dict(zip(("value", "low", "high"), figures, strict=True)), abs=5e-5)


def interval(row):
    return {name: row[name] for name in ("value", "low", "high")}


def test_mt_bench_shares_questions(cli, shared):
    rows = analysed(cli, shared / "data/llmbar/mtbench.csv")["estimates"]
    row = find(rows, "agreement", "GPT-4", protocol="Vanilla_NoRules")
    assert (row["n"], row["clusters"], interval(row)) == (200, 75, ends(0.81, 0.7374, 0.8524))


def test_fastchat_has_no_labels(cli, shared):
    files = sorted(shared.glob("data/verdicts/fastchat-*"))
    row = find(analysed(cli, *files, "--format", "fastchat")["estimates"], "inconsistency", "")
    assert (row["n"], row["clusters"], interval(row)) == (160, 80, ends(0.125, 0.0793, 0.2050))


def test_judgebench(cli, shared):
    files = sorted(shared.glob("data/verdicts/judgebench-*"))
    found = analysed(cli, *files, "--format", "judgebench")
    rows = found["estimates"]
    assert interval(find(rows, "agreement", "o1")) == ends(0.7271, 0.6876, 0.7618)
    for row, expected, p in (
        (find(rows, "position_lead", "o1"), ends(0.1114, 0.0603, 0.1613), 0.000017),
        (find(rows, "length_lead", "Skywork"), ends(-0.0329, -0.0948, 0.0294), 0.302),
        (find(found["judge_contrasts"], "agreement", "o1"), ends(0.08, 0.0272, 0.1319), 0.0029),
    ):
        assert (interval(row), row["p"]) == (expected, pytest.approx(p, rel=0.03))
    names = ("voted_agreement", "both_orders_agreement", "inconsistency", "decisive_agreement")
    for judge, expected in {
        "o1": (230 / 350, 203 / 350, 110 / 350, 509 / 656, 0.4860),
        "Skywork": (225 / 350, 225 / 350, 3 / 350, 453 / 700, 0.2949),
    }.items():
        values = [find(rows, name, judge)["value"] for name in (*names, "kappa")]
        assert values == pytest.approx(expected, abs=5e-5)
