import json

import pandas as pd
import pytest

from judgetape.core import limits
from judgetape.core.comparison import Comparison, Turn
from judgetape.core.errors import InputError
from judgetape.core.verdict import Choice
from judgetape.data.reader import read_comparisons, write_comparisons
from judgetape.data.synthetic import synthetic_comparisons
from tests.support.native_sources import write_json_lines

ROW = {"id": "q1", "context": "Why?", "answer_a": "x", "answer_b": "y", "gold": "A"}


def test_the_data_set_defaults_to_the_stem_and_other_columns_are_ignored(tmp_path):
    path = write_json_lines(tmp_path / "my.pairs.jsonl.gz", [ROW | {"gold": " b", "rater": "Z"}])
    assert read_comparisons(path) == [Comparison("q1", "Why?", "x", "y", Choice.B, "my.pairs")]


def test_a_byte_order_mark_changes_nothing(tmp_path):
    (tmp_path / "p.jsonl").write_text(json.dumps(ROW), encoding="utf-8-sig")
    expected = Comparison("q1", "Why?", "x", "y", Choice.A, "p")
    assert read_comparisons(tmp_path / "p.jsonl") == [expected]


def test_true_and_numbers_are_read_as_text(tmp_path):
    path = write_json_lines(tmp_path / "p", [ROW | {"id": 7, "answer_a": True, "answer_b": 4.5}])
    [read] = read_comparisons(path)
    assert (read.id, read.answer_a, read.answer_b) == ("7", "true", "4.5")


def test_words_for_nothing_and_leading_zeros_are_kept(tmp_path):
    (tmp_path / "p.csv").write_text("id,context,answer_a,answer_b,gold\n007,NA,null,None,A\n")
    expected = Comparison("007", "NA", "null", "None", Choice.A, "p")
    assert read_comparisons(tmp_path / "p.csv") == [expected]


def test_a_conversation_saved_by_pandas_is_a_conversation(tmp_path):
    row = ROW | {"context": [{"role": "user", "content": "It's\nlate"}]}
    pd.DataFrame([row]).to_csv(tmp_path / "p.csv")
    assert read_comparisons(tmp_path / "p.csv")[0].context == (Turn("user", "It's\nlate"),)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"gold": "both"}, "gold is 'both', but must be A, B or tie"),
        ({"gold": 1}, "gold is '1'"),
        ({"id": " "}, "id is empty"),
        ({"id": "q1"}, r"the id 'q1' is already used at .*p.jsonl, line 1"),
        ({"answer_a": None}, "answer_a is null"),
        ({"context": None}, "context is null"),
        ({"answer_b": ["y"]}, "answer_b holds a list"),
        ({"context": [{"role": "user"}]}, "each message in context"),
        ({"metadata": [1]}, "metadata must be a JSON object"),
        ({"metadata": {"names": ["x", "y"]}}, "metadata's names must"),
        ({"dataset": "P"}, "the data set 'P' was 'p'"),
    ],
)
def test_a_bad_row_is_refused_with_its_line(tmp_path, change, message):
    path = write_json_lines(tmp_path / "p.jsonl", [ROW, ROW | {"id": "q2"} | change])
    with pytest.raises(InputError, match=f"p.jsonl, line 2: {message}"):
        read_comparisons(path)


def test_two_data_sets_may_share_an_id(tmp_path):
    path = write_json_lines(tmp_path / "p.jsonl", [ROW, ROW | {"dataset": "other"}])
    assert [each.dataset for each in read_comparisons(path)] == ["p", "other"]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([], "has no comparisons"),
        ([{"id": "1", "prompt": "?"}], "found no context, answer_a, answer_b"),
        ([ROW | {"id": n} for n in range(3)], "past the limit of 2 comparisons"),
    ],
)
def test_an_unusable_file_is_refused(tmp_path, monkeypatch, rows, message):
    monkeypatch.setattr(limits, "COMPARISONS", 2)
    with pytest.raises(InputError, match=message):
        read_comparisons(write_json_lines(tmp_path / "p.jsonl", rows))


@pytest.mark.parametrize("name", ["p.jsonl", "p.json", "p.csv", "p.tsv", "p.jsonl.gz", "p.CSV.gz"])
def test_what_is_written_reads_back_the_same(tmp_path, name):
    awkward = Comparison("-x", "=A1", "- one\r\n- two", "", Choice.B, "d", '"so"')
    comparisons = [*synthetic_comparisons(12), awkward]
    write_comparisons(tmp_path / name, comparisons)
    assert read_comparisons(tmp_path / name) == comparisons


def test_gold_may_be_a_tie_or_absent_but_not_misnamed():
    bare = {key: ROW[key] for key in ("context", "answer_a", "answer_b")}
    rows = [ROW | {"gold": "Tie"}, ROW | {"id": 2, "gold": None}, bare | {"id": 3}]
    assert [each.gold for each in read_comparisons(rows)] == [Choice.TIE, None, None]
    with pytest.raises(InputError, match="row 0: found no gold, but winner looks like the label"):
        read_comparisons([bare | {"id": 1, "Winner": "A"}])


def test_a_data_frame_reads_as_its_files_do(tmp_path):
    talk = [{"role": "user", "content": "Hi"}]
    frame = pd.DataFrame(
        [
            ROW | {"context": talk, "inputs": {"reference": "56"}, "topic": "law", "rater": "Z"},
            ROW | {"id": "q2", "context": talk, "gold": None, "cluster": "c"},
        ]
    )
    asked = (Turn("user", "Hi"),)
    expected = [
        Comparison("q1", asked, "x", "y", Choice.A, "p", "", {"topic": "law"}, {"reference": "56"}),
        Comparison("q2", asked, "x", "y", None, "p", cluster="c"),
    ]
    frame.to_csv(tmp_path / "p.csv")
    frame.to_parquet(tmp_path / "p.parquet")
    frame.to_excel(tmp_path / "p.xlsx")
    write_comparisons(tmp_path / "p.tsv", expected)
    again = pd.read_parquet(tmp_path / "p.parquet").convert_dtypes().set_index("id")
    for table in (frame, again, frame.to_dict("records"), *tmp_path.iterdir()):
        assert read_comparisons(table, "p") == expected


def test_the_same_context_is_one_cluster_and_an_empty_one_is_none():
    changes = [
        {},
        {"context": [{"role": "user", "content": "Why? "}], "answer_a": "z"},
        {"context": "How?"},
        {"context": ""},
        {"context": "", "answer_a": "z"},
        {"context": "", "answer_a": "y", "answer_b": "x"},
        {"cluster": "own"},
    ]
    rows = [ROW | {"id": n} | change for n, change in enumerate(changes)]
    names = [each.cluster_name for each in read_comparisons(rows)]
    assert [names.index(name) for name in names] == [0, 0, 2, 3, 4, 3, 6]


def test_a_tool_call_is_shown_whatever_its_message_says():
    calls = [{"function": {"name": "f", "arguments": "{}"}}]
    talk = [{"role": "assistant", "content": text, "tool_calls": calls} for text in ("Wait.", None)]
    [read] = read_comparisons([ROW | {"context": talk}])
    said = [turn.content for turn in read.context]
    assert said == ["Wait.\n\n[tool call] f({})", "[tool call] f({})"]


def test_a_spreadsheet_s_last_row_is_no_comparison(tmp_path):
    table = "id,context,answer_a,answer_b,gold,votes\nq1,Why?,x,y,A,3\n"
    (tmp_path / "p.csv").write_text(table + "Total,,,,,3")
    assert [read.id for read in read_comparisons(tmp_path / "p.csv")] == ["q1"]
    (tmp_path / "p.csv").write_text(table + "Summe,,,,,3")
    with pytest.raises(InputError, match=r"line 3: .* nothing to judge"):
        read_comparisons(tmp_path / "p.csv")
