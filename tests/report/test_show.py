import pytest

from judgetape import Study
from tests.support.reports import recorded_study
from tests.support.studies import SIMULATED, write_study


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    return recorded_study(tmp_path_factory.getbasetemp())


def margined(text):
    return "\n".join(f"  | {line}" for line in text.split("\n"))


def test_it_prints_what_the_provider_was_sent_and_what_it_replied(cli, provider, tmp_path):
    replies = iter(["No \x1b[2Jidea.\nVerdict: A"])
    path = write_study(tmp_path, provider.judge(), 1, protocols=["standard"])
    provider.respond = lambda request: next(replies, '{"verdict": "A"}')
    Study.load(path).record(progress=False, concurrency=1)
    shown = cli("show", path, "q0").stdout
    assert all(margined(request.prompt) in shown for request in provider.requests)
    assert "Reply (unreadable" in shown and "decide, attempt 2" in shown
    assert "  | No \\x1b[2Jidea.\n  | Verdict: A\n" in shown
    assert 'Verdict: A (right). The judge said "A".' in shown
    assert 'Verdict: B (wrong). The judge said "A".' in shown
    assert "SIMULATED" not in shown


def test_filters_narrow_it_and_a_lock_s_decision_sees_no_answer(cli, study):
    options = ("--protocol", "Evidence-Lock", "--judge", "sim", "--order", "ba")
    shown = cli("show", study, "two/q3", *options).stdout
    assert shown == cli("show", study, "q3", "--dataset", "two", *options).stdout
    assert [line for line in shown.splitlines() if line.startswith("==")] == [
        "== sim (simulated), evidence-lock, order BA",
        "== That judgment, model-labelled by sim (simulated)",
    ]
    _, record, decision, _ = shown.split("\n-- ")
    assert record.index("ANSWER-3-y") < record.index("ANSWER-3-x")
    assert "ANSWER-3" not in decision
    assert shown.startswith("SIMULATED") and shown.count("SIMULATED") == 1
    assert "Prompt:" not in cli("show", study, "two/q3", "--no-prompts").stdout


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["q3"], "is in 2 data sets: one, two. Choose one with --dataset"),
        (["Q29"], "Its ids include 'q29'"),
        (["q3", "--dataset", "on"], "Did you mean 'one'?"),
        (["one/q3", "--judge", "simm"], "Did you mean 'sim'?"),
        (["one/q3", "--protocol", "lock"], "Use one of: standard"),
    ],
)
def test_a_wrong_name_is_explained(cli, study, arguments, cause):
    assert cause in cli("show", study, *arguments, exit_code=2).stderr


def test_a_partly_recorded_study_shows_what_there_is(cli, tmp_path):
    Study.load(write_study(tmp_path, SIMULATED, protocols=["standard"])).record(progress=False)
    path = write_study(tmp_path, SIMULATED, protocols=["standard", "evidence-lock"])
    shown = cli("show", path, "q1").stdout
    assert (shown.count("\nReply ("), shown.count("\nNot recorded.\n")) == (2, 2)
    assert "at least 4 calls" in shown and "judgetape record" in shown
