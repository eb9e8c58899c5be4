"""Real rows, against labels that are worked out here without the product's code."""

import json

import pandas as pd


def load(path):
    text = path.read_text(encoding="utf-8")
    return json.loads(text) if path.suffix == ".json" else [*map(json.loads, text.splitlines())]


def triples(comparisons):
    return sorted((each.answer_a, each.answer_b, each.gold.value) for each in comparisons)


def test_llmbar(sample, shared):
    path = shared / "data/llmbar/dataset.json"
    expected = [(row["output_1"], row["output_2"], " AB"[row["label"]]) for row in load(path)]
    assert len(expected) == 100
    assert triples(sample("llmbar", path)[0]) == sorted(expected)


def test_helpsteer3(sample, shared):
    path = shared / "data/helpsteer3/card_examples.jsonl"
    expected = [(row["response1"], row["response2"], "A") for row in load(path)]
    assert triples(sample("helpsteer3", path)[0]) == sorted(expected)


def test_judgebench(sample, shared):
    path = shared / "data/other/judgebench.jsonl"
    expected = [(row["response_A"], row["response_B"], row["label"][0]) for row in load(path)]
    assert triples(sample("judgebench", path)[0]) == sorted(expected)


def test_pandalm(sample, shared):
    path = shared / "data/other/pandalm.json"
    expected = {
        str(row["idx"]): letter
        for row in load(path)
        for vote, letter in ((1, "A"), (2, "B"))
        if [row[f"annotator{n}"] for n in (1, 2, 3)].count(vote) >= 2
    }
    comparisons = {each.id: each for each in sample("pandalm", path)[0]}
    assert {id_: each.gold.value for id_, each in comparisons.items()} == expected
    assert "true" in (comparisons["157"].answer_a, comparisons["157"].answer_b)


def test_feedbackqa(sample, shared):
    valid, test = (shared / f"data/feedbackqa/feedback_{split}.json" for split in ("valid", "test"))
    scale = ["Bad", "Could be Improved", "Acceptable", "Excellent"]
    rows = pd.json_normalize(load(valid) + load(test))
    rows["score"] = rows.rating.explode().map(scale.index).groupby(level=0).mean()
    questions = {q: g for q, g in rows.groupby("question") if g.score.nunique() > 1}
    comparisons, said = sample("feedbackqa", valid, "--from", test)
    assert sorted(each.context for each in comparisons) == sorted(questions)
    assert "Read 63 questions: 60 usable.\nDropped 3: tie." in said
    for each in comparisons:
        group = questions[each.context]
        texts = group["passage.reference.section_content"]
        winner, loser = (each.answer_a, each.answer_b)[:: 1 if each.gold.value == "A" else -1]
        assert winner in set(texts[group.score == group.score.max()])
        assert loser in set(texts[group.score == group.score.min()])
