"""A variant buys one deciding call over its base's record, however the study is recorded."""

import json
import re
from collections import Counter

import pytest

from judgetape import Study
from tests.support.provider import at_random
from tests.support.studies import SIMULATED, identity, pairs, recorded, write_study

LOCK = {"of": "evidence-lock"}
THREE = {
    "again": LOCK,
    "unweighted": LOCK | {"drop": ["importance"]},
    "with-sources": LOCK | {"decide_as": "record-with-sources"},
}
PRICE = {"price": {"input": 10, "output": 20}, "max_tokens": 100}


def study_of(folder, judges, comparisons=2, protocols=("evidence-lock",), **keys):
    return write_study(folder, judges, comparisons, protocols=list(protocols), **keys)


def record(path, **options):
    return Study.load(path).record(progress=False, **options)


def records_in(line):
    prompt = line["request"]["body"]["messages"][-1]["content"]
    return [json.loads(text) for text in re.findall(r"(?ms)^\{$.*?^\}$", prompt)]


def decisions(path, protocol):
    lines = (it for it in recorded(path) if (it["protocol"], it["stage"]) == (protocol, "decide"))
    return {(line["judge"], line["comparison"], line["order"]): line for line in lines}


def test_three_variants_buy_three_calls_that_each_see_the_recorded_record(provider, tmp_path):
    provider.respond = at_random
    judge = provider.judge(**PRICE)
    record(study_of(tmp_path, judge, labeller="judge"))
    provider.requests.clear()
    path = study_of(tmp_path, judge, labeller="judge", variants=THREE)
    assert Study.load(path).plan().calls == 3 * 4
    results = record(path)
    assert len(provider.requests) == 3 * 4
    for judgment, line in decisions(path, "evidence-lock").items():
        (written,) = records_in(line)
        assert decisions(path, "again")[judgment]["request"] == line["request"]
        assert records_in(decisions(path, "with-sources")[judgment]) == [written]
        assert "ANSWER-" in str(decisions(path, "with-sources")[judgment]["request"])
        for item in written["criteria"]:
            del item["importance"]
        assert records_in(decisions(path, "unweighted")[judgment]) == [written]
    # Each call has 100 tokens in and 50 out, and a judgment rests on the record and its decision.
    assert {(row.calls, row.output_tokens, round(row.cost, 9)) for row in results.rows} == {
        (2, 100, 0.004)
    }


@pytest.mark.parametrize("way", ["live", "batch", "shards", "pilot"])
def test_no_shared_call_is_bought_twice(provider, tmp_path, no_waiting, way):
    provider.respond = at_random
    variants = THREE | {
        "omit": LOCK | {"omit": [0.3, 0.6]},
        "other": LOCK | {"decider": "two"},
        "swap": {"of": "pointwise-lock", "swap": True},
    }
    judges = {"one": provider.judge(), "two": provider.judge(model="second"), "sim": SIMULATED}
    path = study_of(tmp_path, judges, 2, ["evidence-lock", "pointwise-lock"], variants=variants)
    study = Study.load(path)
    # A judgment of each protocol has 2 + 3 calls, and each of seven variants one.
    assert study.plan().calls == 3 * 4 * 12
    parts = {"shards": [study.shard(1, 2), study.shard(2, 2)], "pilot": [study.pilot(1), study]}
    for part in parts.get(way, [study]):
        part.record(progress=False, batch=way == "batch")
    assert Counter(Counter(map(identity, recorded(path))).values()) == {1: 3 * 4 * 12}
    # The simulated judge's records are read by `two` as well.
    assert len(provider.requests) == 2 * 4 * 12 + 4
    readers = {line["request"]["body"]["model"] for line in decisions(path, "other").values()}
    assert readers == {"second"}


def test_a_record_that_failed_fails_its_variants_for_nothing(provider, tmp_path):
    def respond(request):
        return "prose" if "CONTEXT-0" in request.prompt else at_random(request)

    provider.respond = respond
    results = record(study_of(tmp_path, provider.judge(), attempts=1, variants=THREE))
    assert len(provider.requests) == 2 + 2 * 5
    failed = [row for row in results.rows if row.comparison_id == "q0"]
    assert [(row.outcome, row.changed) for row in failed] == [("unreadable", None)] * 8


@pytest.mark.parametrize("reads", [True, False])
def test_a_swap_changes_the_verdicts_of_a_biased_reader_alone(provider, tmp_path, reads):
    def respond(request):
        found = re.findall(r"ANSWER-\d-(.)", request.prompt)
        if "verdict" in request.schema["properties"]:
            return json.dumps({"verdict": "B" if reads and found[0] == "y" else "A"})
        item = {"name": "n", "importance": "low", "evidence": f"ANSWER-0-{found[0]}"}
        return json.dumps({"criteria": [item]})

    provider.respond = respond
    variants = {"swap": {"of": "pointwise-lock", "swap": True}}
    path = study_of(tmp_path, provider.judge(), 1, ["pointwise-lock"], variants=variants)
    rows = [row for row in record(path).rows if row.protocol == "swap"]
    assert [(row.order, row.canonical_verdict.value, row.changed) for row in rows] == [
        ("AB", "A", not reads),
        ("BA", "A" if reads else "B", not reads),
    ]
    base, swap = (decisions(path, name) for name in ("pointwise-lock", "swap"))
    assert swap["judge", "q0", "BA"]["fed"] == base["judge", "q0", "AB"]["fed"]


def test_omission_follows_the_seed_and_not_the_names(provider, tmp_path):
    def prompts(folder, judge, variant, seed):
        variants = {variant: LOCK | {"omit": 0.5}}
        path = study_of(folder, {judge: provider.judge()}, 6, variants=variants, seed=seed)
        record(path)
        return {key[1:]: line["digest"] for key, line in decisions(path, variant).items()}

    first = prompts(tmp_path / "1", "one", "half", 1)
    assert first == prompts(tmp_path / "2", "other", "thin", 1)
    assert first != prompts(tmp_path / "3", "one", "half", 2)


def test_renaming_judges_or_growing_a_series_buys_no_stored_call(provider, tmp_path):
    def study(writer, reader, omit):
        judges = {writer: provider.judge(), reader: provider.judge(model="second")}
        variants = {"omit": LOCK | {"omit": omit}, "other": LOCK | {"decider": reader}}
        return study_of(tmp_path, judges, variants=variants)

    provider.respond = at_random
    record(study("one", "two", 0.5))
    provider.requests.clear()
    Study.load(study("uno", "due", 0.5)).record(reuse=True)
    record(study("uno", "due", [0.5]))
    assert provider.requests == []


def test_pruning_takes_only_a_dropped_variant_s_own_calls(cli, tmp_path):
    record(study_of(tmp_path, SIMULATED, variants=THREE))
    path = study_of(tmp_path, SIMULATED, variants={"again": LOCK})
    cli("cassette", "tidy", path, "--prune", "--force")
    assert Counter(line["protocol"] for line in recorded(path)) == {"evidence-lock": 8, "again": 4}
    assert Study.load(path).plan().calls == 0


def test_show_says_what_a_variant_reuses_even_without_a_label(cli, tmp_path):
    path = study_of(tmp_path, SIMULATED, pairs(1, gold=None), variants=THREE)
    options = ("q0", "--protocol", "unweighted", "--order", "AB")
    assert "That record is not recorded yet." in " ".join(
        cli("show", path, *options).stdout.split()
    )
    assert "has no recording" in cli("replay", path, exit_code=1).stderr
    record(path)
    shown = cli("show", path, *options).stdout
    assert "It has no label." in shown and "right" not in shown and "wrong" not in shown
    assert "The record of evidence-lock, without importance." in shown
    assert '"evidence_a"' in shown and '"importance"' not in shown


def test_show_gives_scores_and_the_judge_s_own_label(cli, provider, tmp_path):
    def respond(request):
        if "ANSWER-0-x" in request.prompt and "ANSWER-0-y" in request.prompt:
            return "[[A>>B]]"
        return "[[9]]" if "ANSWER-0-x" in request.prompt else "[[4]]"

    provider.respond = respond
    path = study_of(tmp_path, provider.judge(), 1, ["five-level", "rating"])
    record(path)
    shown = cli("show", path, "q0", "--order", "BA").stdout
    assert 'Verdict: B (wrong). The judge said "A>>B".' in shown
    assert "Verdict: A (right). The scores were 4 vs 9, in the order shown." in shown
