"""Other people's published results, run again through the whole engine."""

import gzip
import json
import re

import pytest

from judgetape import Reply, Scorer, Study
from tests.support.provider import error

LABELS = {"a": "A", "b": "B"}
CHOICE = {"verdict": {"pattern": r"^Output \(([ab])\)", "labels": LABELS}}
PAIR = {"input": "context", "output_1": "first", "output_2": "second"}


def stage(name, texts, slots, **keys):
    prompt = texts["user"].format(**{own: f"{{{{ {ours} }}}}" for own, ours in slots.items()})
    sees = re.findall(r"\{\{ (\S+) \}\}", prompt)
    shown = {"sees": sees, "system": texts["system"], "prompt": prompt}
    return {"name": name, **shown, "quote": False, "strip": True, **keys}


def llmbar_protocols(templates):
    reasoned = {"pattern": r"Output \(([ab])\) is better", "labels": LABELS}
    guided, rating = templates["Metrics_Reference"], templates["Rating"]["Rating"]
    aids = {"auxiliary_input_0": "metrics", "auxiliary_input_1": "reference"}
    stages = {
        "Vanilla": [stage("decide", templates["Vanilla"]["Vanilla"], PAIR, **CHOICE)],
        "CoT": [stage("decide", templates["CoT"]["CoT"], PAIR, verdict=reasoned)],
        "Metrics_Reference": [
            stage("metrics", guided["Metrics"], PAIR, max_tokens=150),
            stage("reference", guided["Reference"], PAIR, max_tokens=384, keep_truncated=True),
            stage("decide", guided["Metrics_Reference"], PAIR | aids, **CHOICE),
        ],
        "Rating": [
            stage(f"rate-{side}", rating, PAIR | {"output": side}, score={"range": [0, 9]})
            for side in ("first", "second")
        ],
    }
    protocols = [{"name": name, "stages": own} for name, own in stages.items()]
    protocols[-1]["compare"] = {"first": "rate-first", "second": "rate-second"}
    return protocols


def lines_of(path):
    with gzip.open(path) as lines:
        return list(map(json.loads, lines))


def test_llmbars_protocols_give_its_figures(shared, provider, tmp_path):
    folder = shared / "data/llmbar"
    known = {(it["system"], it["user"]): it for it in lines_of(folder / "exchanges.jsonl.gz")}

    def respond(request):
        exchange = known.get(tuple(each["content"] for each in request.body["messages"]))
        if exchange is None or "response_format" in request.body:
            return error(400, "unsupported message")
        outcome = "truncated" if exchange["finish_reason"] == "length" else "ok"
        return Reply(outcome, exchange["reply"], "gpt-4")

    provider.respond = respond
    rows = [
        {"id": number, "context": row["input"], "gold": "AB"[row["label"] - 1]}
        | {"answer_a": row["output_1"], "answer_b": row["output_2"]}
        for number, row in enumerate(json.loads((folder / "dataset.json").read_text()))
    ]
    study = Study(
        data=rows,
        judges={"gpt-4": provider.judge(stream=False)},
        protocols=llmbar_protocols(json.loads((folder / "templates.json").read_text())),
        cassette=tmp_path / "cassette",
    )
    results = study.record(progress=False)
    assert len(provider.requests) == 100 * 2 * (1 + 1 + 3 + 2)

    def figures(protocol):
        own = results.judgments.query("protocol == @protocol")
        by_pair = own.assign(right=own.canonical_verdict == own.gold).groupby("comparison_id")
        agreement, ties, changed = (
            100 * results.estimate("gpt-4", protocol, metric).value
            for metric in ("agreement", "tie_rate", "inconsistency")
        )
        # LLMBar gives a tie to the answer that is shown first.
        return pytest.approx(
            (agreement + ties / 2, by_pair.right.all().sum(), 100 - changed - ties)
        )

    assert figures("Vanilla") == (95.5, 93, 95)
    assert figures("CoT") == (94.5, 90, 91)
    assert figures("Metrics_Reference") == (96, 94, 96)
    assert figures("Rating") == (92, 87, 90)


def test_a_reward_models_scores_give_judgebenchs_figures(shared, tmp_path):
    pairs = lines_of(shared / "data/verdicts/judgebench-skywork-27b.jsonl.gz")
    scores = {
        (pair["question"], pair[answer]): score
        for pair in pairs
        for answer, score in zip(
            ("response_A", "response_B"), pair["judgments"][0]["judgment"]["scores"], strict=True
        )
    }
    rows = [
        {"id": pair["pair_id"], "context": pair["question"], "gold": pair["label"][0]}
        | {"answer_a": pair["response_A"], "answer_b": pair["response_B"]}
        for pair in pairs
    ]
    judge = Scorer(lambda context, answer: scores[context, answer], version="1")
    study = Study(data=rows, judges={"skywork": judge}, cassette=tmp_path / "cassette")
    results = study.record(progress=False)
    counts = [
        350 * results.estimate("skywork", "score", metric).value
        for metric in ("agreement", "tie_rate", "inconsistency")
    ]
    assert counts == pytest.approx([225, 3, 0])
