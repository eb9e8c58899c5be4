"""Two files of one model's outputs each, joined by `sample outputs`."""

import pandas as pd
import pytest

from judgetape.core.comparison import Turn
from judgetape.data.reader import read_comparisons
from tests.support.native_sources import write_json_lines


@pytest.fixture
def join(cli, tmp_path):
    def run(old, new, *options, exit_code=0):
        paths = [
            write_json_lines(tmp_path / f"{name}.jsonl", rows) if isinstance(rows, list) else rows
            for name, rows in (("v1", old), ("v2", new))
        ]
        files = [word for path in paths for word in ("--from", path)]
        output = tmp_path / "pairs.jsonl"
        command = ("sample", "outputs", *files, "-o", output, "--force", *options)
        said = cli(*command, exit_code=exit_code).stderr
        return [] if exit_code else read_comparisons(output), said

    return run


def texts(pairs):
    return sorted((pair.context, pair.answer_a, pair.answer_b) for pair in pairs)


def outputs(*rows):
    return [{"prompt": prompt, "output": output} for prompt, output in rows]


def test_files_of_any_format_and_order_are_joined_by_id(join, tmp_path):
    old = [
        {"ID": n, "Question": f"q{n}", "Response": f"old {n}", "answer": "key"} for n in range(3)
    ]
    pd.DataFrame(old).to_excel(tmp_path / "base.xlsx")
    (tmp_path / "tuned.csv").write_text("id;completion\n2.0;new 2\n7;new 7\n0;new 0\n")
    pairs, said = join(tmp_path / "base.xlsx", tmp_path / "tuned.csv", "--input=reference=answer")
    assert texts(pairs) == [("q0", "old 0", "new 0"), ("q2", "old 2", "new 2")]
    assert {pair.id for pair in pairs} == {"0", "2"}
    assert (pairs[0].groups, pairs[0].gold) == ({"model_a": "base", "model_b": "tuned"}, None)
    assert pairs[0].inputs == {"reference": "key"}
    assert "1: no answer from base: '7'." in said
    assert "1: no answer from tuned: '1'." in said


def test_repeats_are_joined_only_where_that_needs_no_guess(join):
    old = outputs(("copy", "a"), ("copy", "a"), ("retry", "a"), ("two", "a"), ("two", "b"))
    new = outputs((" copy\n", "x"), ("retry", "x"), ("retry", "y"), ("two", "x"), ("two", "y"))
    pairs, said = join(old, new)
    assert [context for context, *_ in texts(pairs)] == ["copy", "two", "two"]
    assert {pair.answer_b for pair in pairs if pair.context == "two"} == {"x", "y"}
    assert "more different answers in one file: 'retry'." in said
    assert texts(join(old[::-1], new)[0]) == texts(pairs)


def test_the_same_answer_is_kept_since_it_is_a_tie_and_a_null_is_not(join):
    pairs, said = join(outputs(("p", "4"), ("q", "5")), outputs(("p", "4"), ("q", None)))
    assert texts(pairs) == [("p", "4", "4")]
    assert "no answer from v2: 'q'" in said


def test_ids_that_are_only_row_numbers_never_pair_different_prompts(join):
    old = [{"id": n, "prompt": prompt, "output": f"{prompt}1"} for n, prompt in enumerate("pq")]
    new = [{"id": n, "prompt": prompt, "output": f"{prompt}2"} for n, prompt in enumerate("qp")]
    assert "different prompts" in join(old, new, "--id=id", exit_code=2)[1]
    assert texts(join(old, new)[0]) == [("p", "p1", "p2"), ("q", "q1", "q2")]


def test_an_empty_prompt_is_taken_from_the_other_file(join):
    old, new = ([{"id": 1, "prompt": prompt, "output": f"{prompt}!"}] for prompt in ("", "p"))
    assert texts(join(old, new)[0]) == [("p", "!", "p!")]


def test_logged_chats_lose_a_system_prompt_that_differs_and_the_models_own_columns(join):
    def logged(system, reply, seconds):
        said = zip(("system", "user", "assistant"), (system, "Hi", reply), strict=True)
        messages = [{"role": role, "content": content} for role, content in said]
        return [{"messages": messages, "topic": "chat", "seconds": seconds}]

    [pair], _ = join(
        logged("Be terse.", "Yo", 1), logged("Be kind.", "Hello", 2), "--model=m", "--model=n"
    )
    assert texts([pair]) == [((Turn("user", "Hi"),), "Yo", "Hello")]
    assert pair.groups == {"topic": "chat", "model_a": "m", "model_b": "n"}


@pytest.mark.parametrize(
    ("new", "message"),
    [
        ([], "v2.jsonl: has no rows"),
        ([{"prompt": "p", "said": "x"}], "--answer COLUMN"),
        ([{"output": "x"}], "line 1: has no prompt"),
    ],
)
def test_a_file_that_cannot_be_joined_is_refused(join, new, message):
    assert message in join(outputs(("p", "x")), new, exit_code=2)[1]
