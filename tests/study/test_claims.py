"""Claims in a study: checked as it loads, tested on its results, and gating `check`."""

import json
import re

import pytest

from judgetape import CheckFailed, FunctionJudge, InputError, Study
from tests.support.studies import SIMULATED, pairs, write_study

MODELS = {"metadata": {"model_a": "v1", "model_b": "v2"}}
NO_WORSE = {"metric": "win_rate", "model": "v2", "above": 0.45}


def choosing(answer_of):
    """A judge that picks `answer_of(comparison's number)`, "x" for A or "y" for B, in any order."""

    def ask(messages, schema):
        number, first = re.search(r"ANSWER-(\d+)-(\w)", messages[-1]["content"]).groups()
        verdict = "A" if first == answer_of(int(number)) else "B"
        return json.dumps({"explanation": "So it is.", "verdict": verdict})

    return FunctionJudge(ask, "1")


def right_unless(is_wrong):
    return choosing(lambda number: "xy"[(number + is_wrong(number)) % 2])


@pytest.fixture
def study_of(tmp_path):
    def study(judges, claims, data=None, **keys):
        keys = {"protocols": ["standard"], "baseline": tmp_path / "b.json", **keys}
        data = data or pairs(100, **MODELS)
        return Study(data=data, judges=judges, claims=claims, cassette=tmp_path / "c", **keys)

    return study


@pytest.mark.parametrize(
    ("bound", "status"),
    [
        ({"above": 0.7}, "holds"),
        ({"above": 0.75}, "undecided"),
        ({"above": 0.9}, "fails"),
        ({"below": 0.9}, "holds"),
        ({"below": 0.7}, "fails"),
    ],
)
def test_only_the_whole_interval_decides(study_of, bound, status):
    results = study_of({"j": right_unless(lambda n: n < 20)}, {"c": bound}).record()
    (row,) = results.claims.itertuples()
    # Agresti and Coull's interval for 80 of 100.
    assert (row.low, row.value, row.high) == pytest.approx((0.7104, 0.8, 0.8674), abs=1e-4)
    assert (row.name, row.judge, row.protocol, row.n) == ("c", "j", "standard", 100)
    assert row.status == status


def test_an_undecided_claim_says_how_many_more_it_needs(study_of):
    results = study_of({"j": right_unless(lambda n: n < 20)}, {"c": {"above": 0.75}}).record()
    # For 80% power, (1.96 + 0.84)² × 0.16 / 0.05² = 502 comparisons in all.
    assert results.claim_rows[0].more == 400
    assert "About 400 more comparisons" in " ".join(str(results).split())


def test_a_claim_that_names_no_judge_must_hold_for_each(study_of):
    judges = {"good": right_unless(lambda n: n < 5), "poor": right_unless(lambda n: n < 60)}
    study = study_of(judges, {"will-do": {"above": 0.7}})
    assert [row.status for row in study.record().claim_rows] == ["holds", "fails"]
    with pytest.raises(CheckFailed, match=r"will-do fails.\n  poor: agreement .* is 40.0%"):
        study.check(update=True)


def test_claims_between_judges_stay_out_of_the_corrected_family(study_of):
    judges = {"cheap": right_unless(lambda n: n < 11), "dear": right_unless(lambda n: n < 10)}
    against = {"judge": "cheap", "reference_judge": "dear"}
    claims = {
        "close": {**against, "within": 0.05},
        "alike": {**against, "metric": "same_verdict", "above": 0.9},
        "same-rate": {**against, "metric": "win_rate", "model": "v2", "within": 0.05},
    }
    results = study_of(judges, claims).record()
    assert [row.value for row in results.claim_rows] == pytest.approx([-0.01, 0.99, 0.01])
    assert {row.status for row in results.claim_rows} == {"holds"}
    assert results.judge_contrast_rows == study_of(judges, {}).replay().judge_contrast_rows


def test_a_win_rate_is_the_corrected_one_if_there_is_one(study_of):
    data = [
        row | ({} if n % 5 == 0 else {"gold": None}) for n, row in enumerate(pairs(100, **MODELS))
    ]
    judges = {"j": choosing(lambda n: "y" if n < 70 else "x")}
    (judged,) = study_of(judges, {"c": NO_WORSE}, data).record().claim_rows
    assert (judged.method, judged.against, judged.value, judged.status) == (
        "judge", "v1", 0.7, "holds"
    )  # fmt: skip
    results = study_of(judges, {"c": NO_WORSE}, data, random_labels=True).replay()
    (row,), rate = results.claim_rows, results.win_rate("j", "standard", "v2", method="corrected")
    assert (row.method, row.low, row.status) == ("corrected", rate.low, "undecided")


@pytest.mark.parametrize(
    ("claim", "said"),
    [
        ({"judge": "jduge", "above": 0.5}, "Did you mean 'judge'"),
        ({"reference": "rating", "below": 0}, "protocol"),
        ({"protocol": "standard", "reference": "standard", "below": 0}, "against itself"),
        ({"dataset": "law", "above": 0.5}, "data set"),
        ({"metric": "agrement", "above": 0.5}, "Did you mean 'agreement'"),
        ({**NO_WORSE, "model": "v3"}, "v1, v2"),
        ({**NO_WORSE, "against": "v2"}, "rival"),
        ({"metric": "win_rate", "above": 0.5}, "whose win rate"),
        ({"model": "v2", "above": 0.5}, "go with"),
        ({"above": 45}, "0.45 for 45%"),
        ({}, "exactly one"),
        ({"above": 0.4, "below": 0.6}, "exactly one"),
        ({"metric": "repeat_flip_rate", "below": 0.1}, "`repeats`"),
        ({"metric": "shortcut", "below": 0.1}, "`labeller`"),
        ({"metric": "output_tokens", "below": 900}, "only a difference"),
    ],
)
def test_a_claim_that_cannot_be_answered_is_refused_before_any_call(
    cli, provider, tmp_path, claim, said
):
    study = write_study(tmp_path, provider.judge(), pairs(4, **MODELS), claims={"mine": claim})
    message = cli("record", study, "--yes", exit_code=2).stderr
    assert "claims.mine" in message
    assert said in message
    assert provider.requests == []


def test_agreement_needs_labels(study_of):
    with pytest.raises(InputError, match="needs comparisons with gold labels"):
        study_of({"j": SIMULATED}, {"c": {"above": 0.5}}, pairs(3, gold=None))


def test_claims_lead_every_report_and_no_update_makes_one_hold(cli, tmp_path, monkeypatch):
    def write(above):
        claims = {"sec<ret>": {"protocol": "standard", "above": above}}
        return write_study(tmp_path, SIMULATED, 60, protocols=["standard"], claims=claims)

    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(summary := tmp_path / "summary.md"))
    study = write(0.3)
    screen = cli("record", study).stdout
    assert screen.index("The claim sec<ret> holds.") < screen.index("Agreement")
    cli("check", study, "--update")
    assert "The claim sec<ret> holds." in summary.read_text()
    cli("report", study, "-o", page := tmp_path / "page.html")
    assert "The claim sec&lt;ret&gt; holds." in page.read_text()
    cli("report", study, "-o", page, "--no-text")
    assert "The claim 1 holds." in page.read_text()

    for options in ([], ["--update"], []):
        assert "not above 99.0%" in cli("check", write(0.99), *options, exit_code=1).stderr
    assert "The claim sec<ret> fails." in summary.read_text()


def test_a_generated_project_fails_a_worse_model(cli, tmp_path):
    for model, words in (("v1", "a full answer"), ("v2", "no")):
        rows = ({"prompt": f"Question {n}", "output": f"{words} {n}"} for n in range(60))
        (tmp_path / f"{model}.jsonl").write_text("\n".join(map(json.dumps, rows)))
    sources = ("--from", tmp_path / "v1.jsonl", "--from", tmp_path / "v2.jsonl")
    cli("sample", "outputs", *sources, "-o", tmp_path / "pairs.jsonl")
    cli("init", tmp_path / "project", "--data", tmp_path / "pairs.jsonl")
    study = tmp_path / "project" / "study.toml"
    (study.parent / "by_length.py").write_text(
        "def score(context, answer):\n    return len(answer)"
    )
    simulated = 'provider = "simulated"\npreset = "paper-claude"'
    scorer = 'provider = "python"\nscorer = "by_length:score"\nversion = "1"'
    study.write_text(study.read_text().replace(simulated, scorer))
    cli("record", study, "--yes")
    for options in (["--update"], []):
        assert "v2-is-no-worse fails" in cli("check", study, *options, exit_code=1).stderr
