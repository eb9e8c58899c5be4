import pytest

from judgetape.core.comparison import Turn
from judgetape.core.verdict import Choice

ROW = {"context": "?", "answer_a": "x", "answer_b": "y", "gold": "A"}
UNLABELLED = {"context": "?", "answer_a": "x", "answer_b": "y"}
FLAGS = UNLABELLED | {"one": 1, "two": 0, "tie": 0}


def messages(*texts):
    return [{"role": ("user", "assistant")[n % 2], "content": t} for n, t in enumerate(texts)]


def test_options_name_the_columns_and_labels(sample, tmp_path):
    (tmp_path / "votes.csv").write_text(
        "Spring ratings\n\nNo;My Prompt;Left;Right;Winner;Why;Rater\n"
        "007;p;a;b;LEFT ;Left is right;Zed\n8;q;c;d;2.0;;Zed\n9;r;e;f;both;;Zed\n10;s;g;h;;;Zed\n"
    )
    comparisons, said = sample(
        *("table", tmp_path / "votes.csv", "--id", "no", "--context", "my prompt"),
        *("--answer-a", "Left", "--answer-b", "Right", "--label", "winner", "--rationale", "why"),
        *("--a-wins", "left", "--b-wins", "2", "--tie", "both", "--tie", "", "-n", 5),
    )
    first, second = sorted(comparisons, key=lambda each: each.id)
    assert (first.id, first.context, first.answer_a, first.gold) == ("007", "p", "a", Choice.A)
    assert (second.id, second.answer_b, second.gold, second.dataset) == ("8", "d", Choice.B, "out")
    assert first.rationale == "Left is right"
    assert first.metadata["names"] == {"A": "Left", "B": "Right"}
    assert "Zed" not in repr(comparisons)
    assert "Dropped 2: tie." in said
    assert "smaller than the 5" in said


def test_several_labels_are_votes(sample):
    votes = ["BBA", "ABt", "ttA"]
    rows = [ROW | {"id": v} | dict(zip("uvw", v, strict=True)) for v in votes]
    [each], said = sample("table", rows, "--label=u", "--label=v", "--label=w", "--tie=t")
    assert (each.id, each.gold) == ("BBA", Choice.B)
    assert "Dropped 1: no strict majority.\nDropped 1: tie." in said


@pytest.mark.parametrize(
    ("source", "rows", "options", "message"),
    [
        ("table", [ROW, ROW | {"gold": "C"}], [], "line 2: unknown label 'C' in gold"),
        ("table", [UNLABELLED | {"human_choice": "A"}], [], "pass --label human_choice"),
        (
            "table",
            [ROW | {"id": 1}, ROW | {"id": 1, "context": "!"}],
            ["--item=id"],
            "texts differ",
        ),
        ("table", [FLAGS], ["--label=one", "--label=two"], "--winner-columns"),
        ("table", [FLAGS], ["--label=tie", "--a-wins=1", "--b-wins=0"], "--winner-columns"),
        ("table", [FLAGS | {"two": 1}], ["--winner-columns=one,two,tie"], "only one may be 1"),
        ("table", [ROW | {"id": 1}] * 2, [], "line 2: the id '1' is already used at"),
        ("table", [ROW], ["--label", "winner"], "found no winner"),
        ("table", [ROW], ["--context", "prompt"], "found no prompt"),
        ("table", [ROW], ["--rationale", "why"], "found no why"),
        ("table", [ROW], ["--a-wins", "b"], "has two meanings"),
        ("table", [ROW], ["--answer-a", "Answer B"], "named for two jobs"),
        ("table", [], [], "it has no rows"),
        ("llmbar", [ROW], ["--label", "gold"], "--label is for table, not llmbar"),
        ("synthetic", [ROW], ["-n", 1], "takes no --from"),
    ],
)
def test_bad_input_is_refused_and_writes_nothing(sample, tmp_path, source, rows, options, message):
    assert message in sample(source, rows, *options, exit_code=2)[1]
    assert not (tmp_path / "out.jsonl").exists()


def test_one_raters_win_does_not_outlast_anothers_tie(sample):
    rows = [ROW, ROW | {"gold": "tie"}, ROW | {"context": "other"}]
    for ordered in (rows, rows[::-1]):
        [each], said = sample("table", ordered)
        assert each.context == "other"
        assert "Dropped 1: repeated with different labels." in said


def test_a_databases_own_id_is_not_the_column_id(sample):
    [each], _ = sample("table", [ROW | {"_id": {"$oid": "9f"}, "id": "q1"}])
    assert each.id == "q1"
    [each], _ = sample("table", [ROW | {"_id": "9f", "id": "q1"}], "--id", "_id")
    assert each.id == "9f"


def test_an_input_is_never_overwritten(cli, tmp_path):
    path = tmp_path / "pairs.csv"
    path.write_text(text := "context,answer_a,answer_b,gold\n?,x,y,A\n")
    assert "also an input" in cli("sample", "table", "--from", path, "-o", path, exit_code=2).stderr
    assert path.read_text() == text


def test_a_source_that_is_not_on_the_hub_needs_a_file(cli, tmp_path):
    assert "--from FILE" in cli("sample", "llmbar", "-o", tmp_path / "o", exit_code=2).stderr


def test_the_seed_decides_where_the_chosen_answer_goes(sample):
    rows = [{"prompt": f"q{n}", "chosen": "good", "rejected": "bad"} for n in range(200)]
    comparisons, _ = sample("chosen-rejected", rows)
    assert all((each.answer_a == "good") == (each.gold is Choice.A) for each in comparisons)
    assert 75 <= sum(each.gold is Choice.A for each in comparisons) <= 125


@pytest.mark.parametrize(
    "row",
    [
        {"chosen": messages("1", "2", "3", "good"), "rejected": messages("1", "2", "3", "bad")},
        {
            "prompt": "1",
            "chosen": messages("1", "2", "3", "good"),
            "rejected": messages("1", "2", "3", "bad"),
        },
        {
            "prompt": messages("1", "2", "3"),
            "chosen": messages("", "good")[1:],
            "rejected": messages("", "bad")[1:],
        },
        {
            "prompt": "1",
            "chosen": messages("", "2", "3", "good")[1:],
            "rejected": messages("", "2", "3", "bad")[1:],
        },
        {
            "chosen": "\n\nHuman: 1\n\nAssistant: 2\n\nHuman: 3\n\nAssistant: good",
            "rejected": "\n\nHuman: 1\n\nAssistant: 2\n\nHuman: 3\n\nAssistant: bad",
        },
    ],
)
def test_whole_conversations_are_split_into_context_and_answers(sample, row):
    [each], _ = sample("chosen-rejected", [row])
    assert each.context == (Turn("user", "1"), Turn("assistant", "2"), Turn("user", "3"))
    assert (each.answer_a, each.answer_b)[:: 1 if each.gold is Choice.A else -1] == ("good", "bad")
