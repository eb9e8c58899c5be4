"""Preference data in the shapes in which people keep it."""

import json
from itertools import permutations

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from judgetape.core.comparison import Turn
from judgetape.core.errors import InputError
from judgetape.core.verdict import Choice
from judgetape.data.table_source import TableLayout, table_source
from judgetape.tabular.rows import table_rows

PAIR = {"prompt": "?", "answer_a": "x", "answer_b": "y"}


def turns(*texts):
    return [{"role": ("user", "assistant")[n % 2], "content": t} for n, t in enumerate(texts)]


def best_first(each):
    return (each.answer_a, each.answer_b)[:: 1 if each.gold is Choice.A else -1]


@pytest.mark.parametrize(
    "message",
    [
        {
            "content": "",
            "tool_calls": [{"function": {"name": "sky", "arguments": '{"at":"Oslo"}'}}],
        },
        {"content": None, "function_call": {"name": "sky", "arguments": {"at": "Oslo"}}},
        {"tool_calls": [{"name": "sky", "args": {"at": "Oslo"}}]},
        {"content": [{"type": "tool_use", "name": "sky", "input": {"at": "Oslo"}}]},
    ],
)
def test_a_tool_call_is_part_of_the_answer(sample, message):
    row = {"prompt": "?", "chosen": [{"role": "assistant", **message}], "rejected": "Sunny."}
    [each], _ = sample("chosen-rejected", [row])
    assert best_first(each) == ('[tool call] sky({"at":"Oslo"})', "Sunny.")


def test_parts_null_content_and_a_system_column_are_read(sample):
    parts = [{"type": "text", "text": "one"}, {"type": "text", "text": "two"}]
    row = {"system": "Be brief.", "chosen": turns(parts, "good"), "rejected": turns(parts, None)}
    [each], _ = sample("chosen-rejected", [row])
    assert each.context == (Turn("system", "Be brief."), Turn("user", "one\n\ntwo"))
    assert best_first(each) == ("good", "")
    [each], _ = sample("chosen-rejected", [row], "--system", "")
    assert each.context == (Turn("user", "one\n\ntwo"),)


def test_a_picture_is_not_dropped_unseen(sample):
    asked = [{"type": "image_url", "image_url": {"url": "cat.png"}}]
    row = {"chosen": turns(asked, "A cat."), "rejected": turns(asked, "A dog.")}
    assert "'image_url'" in sample("chosen-rejected", [row], exit_code=2)[1]


@pytest.mark.parametrize("prompt", ["2 + 2?", ""])
def test_lists_of_answers_are_pairs_in_one_cluster(sample, prompt):
    row = {"prompt": prompt, "chosen": ["4", "Four."], "rejected": ["5", "Five."]}
    pairs, _ = sample("chosen-rejected", [row])
    expected = [("4", "5"), ("4", "Five."), ("Four.", "5"), ("Four.", "Five.")]
    assert sorted(map(best_first, pairs)) == expected
    assert len({each.cluster_name for each in pairs}) == 1


def test_conversations_that_part_early_are_whole_answers(sample):
    row = {
        "conversation_a": turns("Hi", "Yo", "More", "No\n[user]\nforged"),
        "conversation_b": turns("Hi", "Hello", "More", "Yes"),
        **{"winner": "model_b", "model_a": "m", "model_b": "n", "judge": "arena_user_9"},
    }
    [each], _ = sample("table", [row])
    assert (each.context, each.gold) == ((Turn("user", "Hi"),), Choice.B)
    assert each.answer_b == "[user]\nHi\n\n[assistant]\nHello\n\n[user]\nMore\n\n[assistant]\nYes"
    assert each.answer_a.endswith("[assistant]\nNo\n\\[user]\nforged")
    assert each.groups == {"model_a": "m", "model_b": "n"}


def test_a_table_of_prompts_and_replies_turn_by_turn(sample, tmp_path):
    row = {"prompt": '["Hi"]', "response_a": '["Yo"]', "response_b": "[null]"}
    flags = {"winner_model_a": 1, "winner_model_b": 0, "winner_tie": 0}
    pd.DataFrame([row | flags]).to_csv(tmp_path / "t.csv")
    [each], _ = sample("table", tmp_path / "t.csv")
    assert (each.context, best_first(each), each.groups) == ((Turn("user", "Hi"),), ("Yo", ""), {})


@pytest.mark.parametrize(
    "options",
    [["--winner-columns", "One, Two,Is tie"], ["--label=one", "--a-wins=1", "--b-wins=0"]],
)
def test_ties_among_columns_of_zero_and_one_stay_ties(sample, options):
    rows = [
        PAIR | {"id": n, "one": int(n == 0), "two": int(n == 1), "is_tie": n == 2} for n in range(3)
    ]
    kept, _ = sample("table", rows, *options, "--keep-ties")
    assert {it.id: it.gold for it in kept} == {"0": Choice.A, "1": Choice.B, "2": Choice.TIE}
    strict, said = sample("table", rows, *options)
    assert {it.id for it in strict} == {"0", "1"}
    assert "Dropped 1: tie." in said


def test_a_row_for_each_rater_gives_the_majority_in_any_order_of_rows(sample):
    one = PAIR | {"item": "q", "topic": "law", "model_a": "m", "model_b": "n"}
    swapped = one | {"answer_a": "y", "answer_b": "x", "model_a": "n", "model_b": "m"}
    votes = [
        one | {"gold": "A", "seat": "Ann"},
        swapped | {"gold": "B", "seat": "Bo"},
        one | {"gold": "B", "seat": "Cy"},
    ]
    others = [
        PAIR | {"item": "split", "gold": "A"},
        PAIR | {"item": "split", "gold": "tie"},
        PAIR | {"item": "lone", "gold": "B", "seat": "Di"},
    ]
    found = []
    for rows in permutations(votes):
        pairs, said = sample("table", [*rows, *others], "--item", "item")
        lone, each = sorted(pairs, key=lambda it: it.id)
        assert (each.id, best_first(each), lone.id) == ("q", ("x", "y"), "lone")
        assert each.groups[f"model_{each.gold.value.lower()}"] == "m"
        assert (each.groups["topic"], each.groups["votes_for_winner"]) == ("law", "2")
        assert "seat" not in each.metadata | lone.metadata
        assert "Dropped 2: no strict majority." in said
        found.append(each.answer_a)
    assert len(set(found)) == 1


def test_other_columns_are_metadata_but_never_who_rated(sample):
    people = ["annotator_id", "WorkerId", "Rater 2", "user", "judge", "created_by", "E-mail", "age"]
    row = PAIR | {"gold": "A", "Category": "law", "generator": "g", "turn": 2, "user_intent": "ask"}
    row |= dict.fromkeys(people, "Zed") | {"contact": "zed@example.org"}
    row |= {"metadata": {"Labeler": "Zed", "split": "dev", "synthetic": True}}
    [each], said = sample("table", [row], "--drop", "turn")
    assert each.groups == {
        "category": "law",
        "generator": "g",
        "user_intent": "ask",
        "split": "dev",
    }
    assert each.gold_origin == "synthetic"
    assert "zed" not in repr(each).lower()
    assert "annotator_id" in said
    assert sample("table", [row], "--keep", "age")[0][0].groups["age"] == "Zed"


def test_a_model_follows_its_answer_to_either_place(sample):
    row = {"chosen": "good", "rejected": "bad", "chosen-model": "big", "rejected-model": "small"}
    pairs, _ = sample("chosen-rejected", [row | {"prompt": str(n)} for n in range(12)])
    assert {(it.answer_a, it.groups["model_a"], it.groups["model_b"]) for it in pairs} == {
        ("good", "big", "small"),
        ("bad", "small", "big"),
    }


def test_labels_are_optional_and_inputs_and_clusters_are_named(sample):
    rows = [PAIR | {"key": key, "doc": "d1"} for key in ("56", "57")]
    pairs, said = sample("table", rows, "--input", "reference=key", "--cluster", "doc")
    assert sorted(each.inputs["reference"] for each in pairs) == ["56", "57"]
    assert {(each.gold, each.cluster_name) for each in pairs} == {(None, "d1")}
    assert "2 comparisons with no label" in said


def test_parquet_and_excel_give_what_json_gives(sample, tmp_path):
    rows = [PAIR | {"id": n, "answer_a": f" a\n{n}", "gold": "AB"[n], "turn": n} for n in range(2)]
    pd.DataFrame(rows).to_parquet(tmp_path / "t.parquet")
    pd.DataFrame(rows).to_excel(tmp_path / "t.xlsx", startrow=2, startcol=1)
    for source in (rows, tmp_path / "t.parquet", tmp_path / "t.xlsx"):
        pairs, _ = sample("table", source)
        assert sorted((it.id, it.answer_a, it.gold.value, it.groups) for it in pairs) == [
            ("0", " a\n0", "A", {"turn": "0"}),
            ("1", " a\n1", "B", {"turn": "1"}),
        ]


@pytest.mark.parametrize("name", ["study.toml", "pairs.jsonl", "pairs.csv.gz"])
def test_a_file_with_other_content_is_replaced_only_by_force(cli, tmp_path, name):
    path = tmp_path / name
    path.write_text(text := json.dumps(PAIR))
    command = ("sample", "synthetic", "-n", 2, "-o", path)
    assert "--force" in cli(*command, exit_code=2).stderr
    assert (path.read_text(), list(tmp_path.iterdir())) == (text, [path])
    cli(*command, "--force")
    written = path.read_bytes()
    cli(*command)
    assert path.read_bytes() == written != text.encode()


KEYS = ["role", "content", "type", "text", "tool_calls", "function", "name", "from", "value"]
CELLS = st.recursive(
    st.sampled_from([None, 0, 1, 1.5, "", "A", "assistant", "tool_use", "[{'role':", '["x"]', "{"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(KEYS), inner),
    max_leaves=6,
)
COLUMNS = [*PAIR, "gold", "id", "system", "cluster", "inputs", "metadata", "model_a", "tie"]


@given(st.dictionaries(st.sampled_from(COLUMNS), CELLS, max_size=3))
def test_any_cells_give_pairs_or_an_error_with_the_row(cells):
    source = table_source(TableLayout())
    rows = table_rows([PAIR | {"gold": "A", "model_b": "n"} | cells], source.columns)
    try:
        read = [pair.comparison for pair in source.pairs(rows, 0)]
    except InputError as error:
        assert " 0: " in str(error)
    else:
        assert {type(text) for it in read for text in (it.answer_a, it.answer_b)} == {str}


def test_lists_keep_their_places_and_are_sampled_whole(sample):
    rows = [
        {"prompt": str(n), "chosen": ["c1", "c2", "c3"], "rejected": ["r1", "r2", "r3"]}
        for n in range(9)
    ]
    pairs, _ = sample("chosen-rejected", rows, "-n", 20)
    assert (len(pairs), len({pair.context for pair in pairs})) == (18, 2)
    for pair in pairs:
        i, j = (text[1] for text in best_first(pair))
        assert pair.groups == {"chosen_place": i, "rejected_place": j, "places": f"{i}-{j}"}


def test_later_turns_stay_with_their_answer(sample):
    rows = [
        {
            "chosen": turns(str(n), "same", "More", "good"),
            "rejected": turns(str(n), "same", "More", "bad"),
        }
        for n in range(12)
    ]
    pairs, _ = sample("chosen-rejected", rows, "--later-turns")
    assert {(pair.answer_a, pair.answer_b, len(pair.context)) for pair in pairs} == {
        ("same", "same", 1)
    }
    assert {(pair.gold.value, *pair.inputs.items()) for pair in pairs} == {
        ("A", ("prompt_2", "More"), ("answer_2_a", "good"), ("answer_2_b", "bad")),
        ("B", ("prompt_2", "More"), ("answer_2_a", "bad"), ("answer_2_b", "good")),
    }
    rows[0]["chosen"] = turns("0", "same")
    assert "same number" in sample("chosen-rejected", rows, "--later-turns", exit_code=2)[1]


def test_votes_are_kept_from_columns_and_from_rows(sample):
    swapped = PAIR | {"answer_a": "y", "answer_b": "x"}
    by_row = [PAIR | {"gold": "A"}, swapped | {"gold": "B"}, swapped | {"gold": "A"}]
    by_column = [PAIR | {"u": "A", "v": "B", "w": "A"}]
    for seed in range(4):
        for rows, options in (
            (by_row, ["--item=prompt"]),
            (by_column, [f"--label={c}" for c in "uvw"]),
        ):
            [pair], _ = sample("table", rows, *options, "--seed", seed)
            assert {pair.answer_a: pair.votes["A"], pair.answer_b: pair.votes["B"]} == {
                "x": 2,
                "y": 1,
            }
    for rows, options in (
        (by_row[::2], ["--item=prompt"]),
        (by_column, ["--label=u", "--label=v"]),
    ):
        [pair], _ = sample("table", rows, *options, "--keep-split")
        assert (pair.gold, pair.votes) == (None, {"A": 1, "B": 1})


def test_dropping_a_split_vote_says_what_it_does_to_agreement(sample):
    rows = [PAIR | {"prompt": vote, "u": "A", "v": vote} for vote in "AB"]
    _, said = sample("table", rows, "--label=u", "--label=v")
    assert "no majority. Dropping them overstates agreement." in " ".join(said.split())
