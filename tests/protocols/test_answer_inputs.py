"""Inputs named NAME_a and NAME_b belong to the answers, and swap with them."""

import pandas as pd
import pytest

from judgetape import FunctionJudge, InputError, Study
from judgetape.study import walk
from tests.support.studies import SIMULATED, pairs, write_study

TURNS = {"question": "And then?", "turn_a": "later-x", "turn_b": "later-y"}
TWO_TURNS = """
[[stages]]
name = "decide"
sees = ["context", "question", "first", "second", "first_turn", "second_turn"]
quote = false
prompt = '''{{ context }}
Assistant A: {{ first }} {{ question }} {{ first_turn }}
Assistant B: {{ second }} {{ question }} {{ second_turn }}
End with [[A]] or [[B]].'''
verdict.pattern = '\\[\\[(A|B)\\]\\]'
"""


def study_of(folder, text=TWO_TURNS, inputs=TURNS, count=4, others=()):
    rows = pairs(count, inputs=inputs)
    study = write_study(folder, SIMULATED, rows, protocols=[*others, "mine.toml"])
    (folder / "mine.toml").write_text(text)
    return study


def test_each_answer_keeps_its_later_turn_in_both_orders(tmp_path):
    lines = set()

    def ask(messages, schema):
        lines.update(messages[0]["content"].splitlines()[1:3])
        return "[[A]]"

    study_of(tmp_path)
    judges = {"j": FunctionJudge(ask, version="1")}
    keys = {"protocols": [str(tmp_path / "mine.toml")], "cassette": tmp_path / "c"}
    Study(data=pairs(1, inputs=TURNS), judges=judges, **keys).record(progress=False)
    assert lines == {
        f"Assistant {place}: ANSWER-0-{answer}-mark And then? later-{answer}"
        for place in "AB"
        for answer in "xy"
    }


@pytest.mark.parametrize(
    ("text", "inputs", "message"),
    [
        (TWO_TURNS.replace("first_turn", "turn_a"), TURNS, "see first_turn and second_turn"),
        (TWO_TURNS, {"question": "?", "turn_a": "x"}, "two inputs turn_a and turn_b"),
        (TWO_TURNS, TURNS | {"first_turn": "x"}, "Rename one"),
    ],
)
def test_an_input_that_would_not_swap_is_refused(tmp_path, text, inputs, message):
    with pytest.raises(InputError, match=message):
        Study.load(study_of(tmp_path, text, inputs))


def test_an_input_that_only_looks_like_one_of_a_pair_is_plain(tmp_path):
    text = TWO_TURNS.replace("first_turn", "first_name").replace("second_turn", "plan_b")
    inputs = {"question": "?", "first_name": "Ada", "plan_b": "Wait."}
    study = Study.load(study_of(tmp_path, text, inputs))
    study.record(progress=False)
    assert all(prompt.index("Ada") < prompt.index("Wait.") for prompt in study.calls().prompt)


def test_selfcheck_fails_where_later_turns_do_not_swap(cli, tmp_path, monkeypatch):
    study = study_of(tmp_path)
    cli("selfcheck", study)
    text = TWO_TURNS.replace("first_turn", "a_turn").replace("second_turn", "b_turn")
    misnamed = study_of(tmp_path / "other", text, {"question": "?", "a_turn": "x", "b_turn": "y"})
    assert "do not swap" in " ".join(cli("selfcheck", misnamed, exit_code=1).output.split())

    def unswapped(comparison, order, inputs, real=walk.sources_shown):
        return real(comparison, "AB", inputs) | real(comparison, order)

    monkeypatch.setattr(walk, "sources_shown", unswapped)
    assert "does not follow" in " ".join(cli("selfcheck", study, exit_code=1).output.split())


def test_a_probe_that_shows_only_padded_answers_is_no_lock(cli, tmp_path):
    text = TWO_TURNS.replace('"first", "second", ', "")
    text = text.replace("{{ first }}", "").replace("{{ second }}", "")
    study = study_of(tmp_path, text, count=40, others=["standard"])
    cli("selfcheck", study)
    results = Study.load(study).record(progress=False)
    assert results.estimate("judge", "mine").value > 0.6
    assert not any(row.audit for row in results.rows)


def test_people_are_shown_the_later_turns_and_no_other_input(cli, tmp_path):
    inputs = {"prompt_2": "And then?", "answer_2_a": "later-x", "answer_2_b": "later-y"}
    rows = pairs(6, inputs=inputs | {"author_a": "Ada", "author_b": "Bo"})
    study, sheet = (
        write_study(tmp_path, SIMULATED, rows, protocols=["standard"]),
        tmp_path / "l.csv",
    )
    cli("label", study, "-o", sheet)
    table = pd.read_csv(sheet)
    for text in [*table.left, *table.right]:
        answer = "x" if "-x-mark" in text else "y"
        assert text.endswith(f"-mark\n\n[user]\nAnd then?\n\n[assistant]\nlater-{answer}")
    assert "Ada" not in sheet.read_text()
    table.assign(winner=["left" if "later-y" in text else "right" for text in table.left]).to_csv(
        sheet, index=False
    )
    write_study(tmp_path, SIMULATED, rows, protocols=["standard"], labels=["l.csv"])
    assert set(Study.load(study).record(progress=False).judgments.gold) == {"B"}
