"""Verdicts as other tools and people lay them out."""

import json

import pandas as pd
import pytest

from judgetape import analyze
from judgetape.core.errors import InputError
from tests.support.native_sources import write_json_lines

BENCH = {"pair_id": "p", "question": "?", "response_A": "aaa", "response_B": "b", "label": "B>A"}
CHAT = {"question_id": 1, "model_1": "m", "model_2": "n", "judge": ["gpt", "pair"], "turn": 1}


def verdicts(results):
    return [
        (row.judge, row.order, row.canonical_verdict and row.canonical_verdict.value)
        for row in results.rows
    ]


def decided(*decisions):
    judgments = [it and {"judgment": {"judge_model": "o"}, "decision": it} for it in decisions]
    return {"judge_name": "hard", "source": "law", "judgments": judgments}


def test_judgebench_gives_decisions_as_shown():
    rows = [BENCH | {"pair_id": "q"} | decided(None, None), BENCH | decided("A>B", "A>B")]
    results = analyze(rows, format="judgebench")
    assert verdicts(results) == [
        *(("o", "AB", None), ("o", "BA", None)),
        *(("o", "AB", "A"), ("o", "BA", "B")),
    ]
    row = results.rows[-1]
    assert (row.protocol, row.gold.value, row.length_a, row.length_b) == ("hard", "B", 3, 1)
    assert (row.metadata, row.cluster) == ({"source": "law"}, results.rows[0].cluster)


def test_fastchat_gives_winners_that_are_mapped_back_and_may_list_a_pair_either_way():
    one = CHAT | {"g1_winner": "model_1", "g2_winner": "error"}
    other = one | {"model_1": "n", "model_2": "m", "judge": ["claude", "pair"], "g2_winner": "tie"}
    results = analyze([one, other], format="fastchat")
    assert verdicts(results) == [
        *(("gpt", "AB", "A"), ("gpt", "BA", None)),
        *(("claude", "BA", "B"), ("claude", "AB", "tie")),
    ]
    assert {(row.comparison_id, row.gold) for row in results.rows} == {("1/m/n/1", None)}


def test_fastchats_prompts_are_one_protocol_unless_they_compete_and_a_rerun_is_a_repeat():
    row = CHAT | {"g1_winner": "tie", "g2_winner": "tie", "tstamp": 1}
    math = row | {"judge": ["gpt", "math"]}

    def cells(*rows):
        return {(it.protocol, it.repeat) for it in analyze(list(rows), format="fastchat").rows}

    assert cells(row, row | {"turn": 2}, math | {"question_id": 2}) == {("pair", 1)}
    assert cells(row, math) == {("pair", 1), ("math", 1)}
    assert cells(row, row | {"tstamp": 2}) == {("pair", 1), ("pair", 2)}


@pytest.mark.parametrize(
    ("name", "row"),
    [
        ("judgebench", BENCH | decided("A=B")),
        ("fastchat", CHAT | {"g1_winner": "", "g2_winner": ""}),
    ],
)
def test_another_tools_file_is_answered_with_the_option(cli, tmp_path, name, row):
    pd.DataFrame([row]).to_csv(tmp_path / "t.csv")
    for path in (write_json_lines(tmp_path / "t.jsonl", [row]), tmp_path / "t.csv"):
        assert f"Pass --format {name}." in cli("analyze", path, exit_code=2).stderr
        cli("analyze", path, "--format", name)


def test_a_column_for_each_order_with_its_own_names_and_labels(cli, tmp_path):
    (tmp_path / "mine.csv").write_text("Item,Human,Forward,Swapped\nq,1,1,2\nr,2,1,1\ns,2,0,-1\n")
    options = ["--a-wins=1", "--b-wins=2", "--tie=0", "--no-verdict=-1", "--json"]
    for name in ("comparison_id=item", "gold=Human", "verdict_ab=Forward", "verdict_ba=Swapped"):
        options += ["--column", name]
    for kind, agreement in (("shown", 3 / 6), ("canonical", 1 / 6)):
        printed = cli("analyze", tmp_path / "mine.csv", "--verdicts", kind, *options).stdout
        row = next(it for it in json.loads(printed)["estimates"] if it["metric"] == "agreement")
        assert (row["judge"], row["value"], row["n"]) == ("mine", agreement, 3)


def test_a_long_table_with_a_flag_for_the_swap_and_an_id_in_two_columns():
    rows = [{"q": 1, "pair": "x", "swapped": flag, "pick": "left"} for flag in (False, True)]
    columns = {"comparison_id": ["q", "pair"], "shown_verdict": "pick"}
    with pytest.raises(InputError, match="--column order=swapped"):
        analyze(rows, columns=columns)
    labels = {"A": "left", "AB": False, "BA": True}
    results = analyze(rows, columns=columns | {"order": "swapped"}, labels=labels)
    assert verdicts(results) == [("judge", "AB", "A"), ("judge", "BA", "B")]
    assert results.rows[0].comparison_id == "1/x"


def test_a_label_under_another_name_is_not_taken_for_none():
    rows = [{"comparison_id": "q", "shown_verdict": "A", "human_label": "B"}]
    with pytest.raises(InputError, match="--column gold=human_label"):
        analyze(rows)
    assert analyze(rows, columns={"gold": ""}).rows[0].gold is None


def test_several_files_are_one_table_and_a_conflict_names_both(tmp_path):
    row = {"comparison_id": "q", "shown_verdict": "A", "gold": "A"}
    one, two = (write_json_lines(tmp_path / f"{name}.jsonl", [row]) for name in ("one", "two"))
    assert verdicts(analyze([one, two])) == [("one", "AB", "A"), ("two", "AB", "A")]
    write_json_lines(two, [row | {"comparison_id": "r"}, row | {"gold": "B"}])
    with pytest.raises(InputError, match=r"one.jsonl, line 1 and .*two.jsonl, line 2 give"):
        analyze([one, two])
    with pytest.raises(InputError, match="named twice"):
        analyze([one, one])


def test_only_what_describes_a_comparison_is_its_metadata():
    row = {"comparison_id": "q", "shown_verdict": "A", "Topic": "law", "annotator": "Zed"}
    rows = [row | {"order": order, "seconds": n} for n, order in enumerate(("AB", "BA"))]
    assert [each.metadata for each in analyze(rows).rows] == [{"topic": "law"}] * 2
    with pytest.raises(InputError, match="row 1: seconds is '1', but was '0'"):
        analyze(rows, by=["seconds"])


def test_the_real_files_give_their_published_counts(shared):
    folder = shared / "data" / "verdicts"
    bench = analyze(sorted(folder.glob("judgebench-*")), format="judgebench")
    first = [row.shown_verdict.value for row in bench.rows if row.protocol == "arena_hard"]
    assert [first.count(verdict) for verdict in ("A", "B", "tie")] == [367, 289, 44]
    chat = analyze(sorted(folder.glob("fastchat-*")), format="fastchat")
    found = chat.estimate("gpt-4", "pair", "inconsistency")
    assert (found.value, found.n, len({row.cluster for row in chat.rows})) == (0.125, 160, 80)


def test_a_program_is_told_the_argument_behind_an_option():
    rows = [{"comparison_id": 1, "order": "AB", "verdict": "A", "gold": "A"}]
    with pytest.raises(InputError, match=r'In Python, --verdicts .* verdicts="shown"'):
        analyze(rows)
    assert len(analyze(rows, verdicts="shown").rows) == 1


@pytest.mark.parametrize("name", ["question_id", "comparison_id"])
def test_a_row_of_arenas_labels_is_not_taken_for_the_header(tmp_path, name):
    path = tmp_path / "arena.csv"
    path.write_text(f"{name},winner,human\n1,model_a,model_a\n2,model_b,model_a\n")
    with pytest.raises(InputError, match=r"(?s)human.*--column"):
        analyze(path)
    columns = {"comparison_id": name, "canonical_verdict": "winner", "gold": "human"}
    results = analyze(path, columns=columns, labels={"A": "model_a", "B": "model_b"})
    assert results.estimate("arena", "default", "agreement").value == 0.5


def test_a_preference_stands_with_or_without_a_verdict(tmp_path):
    (tmp_path / "t.csv").write_text("comparison_id;preference\np;0,75\nq;0.5\nr;0\ns;\n")
    rows = analyze(tmp_path / "t.csv").rows
    assert [row.preference for row in rows] == [0.75, 0.5, 0, None]
    assert [verdict for *_, verdict in verdicts(analyze(tmp_path / "t.csv"))] == [
        "A",
        "tie",
        "B",
        None,
    ]
    sampled = {"comparison_id": "p", "shown_verdict": "B", "preference": 0.75}
    assert verdicts(analyze([sampled])) == [("judge", "AB", "B")]
    with pytest.raises(InputError, match=r"preference is '2'.* from 0 to 1"):
        analyze([sampled | {"preference": 2}])


def test_votes_are_counts_of_labels_or_else_a_user_s_own_column():
    row = {"comparison_id": "q", "shown_verdict": "A"}
    [read] = analyze([row | {"votes": '{"b": 2, "Tie": 1, "A": 0}'}]).rows
    assert (read.votes, read.gold.value, read.metadata) == ({"B": 2, "tie": 1}, "B", {})
    assert analyze([row | {"votes": 3}]).rows[0].metadata == {"votes": "3"}


@pytest.mark.parametrize("kind", ["shown_verdict", "canonical_verdict"])
@pytest.mark.parametrize("models", [("model_a", "model_b"), ("Model 1", "Model 2")])
def test_orders_that_only_the_models_tell_apart_are_paired(models, kind):
    names = ("q", *models, kind, "gold")
    # People prefer m. The judge picks m both times on question 1, and the first on question 2.
    rows = [dict(zip(names, row, strict=True)) for row in ("1mnAA", "1nmBB", "2nmAB", "2mnAA")]
    for id_ in (["q", *models], "q"):
        results = analyze(rows, columns={"comparison_id": id_})
        found = [
            results.estimate("judge", "default", name) for name in ("agreement", "inconsistency")
        ]
        assert [(row.n, row.value) for row in found] == [(2, 0.75), (2, 0.5)]
        assert [row.metadata["model_a"] for row in results.rows] == [*"mmnn"]


def test_alpaca_eval_s_scores_run_from_the_first_output_to_the_second():
    row = {"output_1": "x", "output_2": "yy", "generator_1": "m", "generator_2": "n"}
    scores = [1, 2, 1.5, 0, 1.25, None]
    rows = [row | {"instruction": str(n), "preference": score} for n, score in enumerate(scores)]
    read = analyze(rows, format="alpaca-eval").rows
    assert [row.preference for row in read] == [1, 0, 0.5, 0.5, 0.75, None]
    assert (read[0].metadata, read[0].length_b) == ({"model_a": "m", "model_b": "n"}, 2)
    with pytest.raises(InputError, match="Pass --format alpaca-eval"):
        analyze(rows)


@pytest.mark.parametrize(
    ("name", "model", "published"),
    [("v1-phi-2", "phi-2", 0.306633), ("v2-alpaca-7b", "alpaca-7b", 0.025915)],
)
def test_alpaca_eval_s_files_give_their_published_rates(shared, name, model, published):
    results = analyze(shared / f"data/alpacaeval/{name}.json.gz", format="alpaca-eval")
    [rate] = results.win_rates.query("model == @model").value
    assert rate == pytest.approx(published, abs=5e-7)
