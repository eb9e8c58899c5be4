import threading

import pytest
from genai_prices import Usage, calc_price

from judgetape import Price, RecordingIncomplete
from judgetape.judges.hosted.judge import HostedJudge
from judgetape.judges.hosted.settings import HostedSettings
from judgetape.recording.budget import Budget, dollars
from tests.support.studies import pairs, start, write_study


def test_reservations_and_charges_share_the_cap():
    budget = Budget(10)
    assert [budget.try_reserve("a", worst) for worst in (4, 4, 4, 2)] == [True, True, False, True]
    budget.settle("a", 4, 1)
    budget.settle("a", 4, None)
    # 1 is charged, 4 may have been, and 2 is still reserved.
    assert [budget.try_reserve("a", worst) for worst in (3.5, 3)] == [False, True]


def test_a_call_waits_for_room_until_nothing_is_in_flight():
    budget = Budget(10)
    budget.reserve("a", 4)
    budget.reserve("a", 4)
    threading.Timer(0.02, budget.settle, ("a", 4, 1)).start()
    budget.reserve("a", 4)
    budget.settle("a", 4, 3)
    budget.settle("a", 4, 3)
    with pytest.raises(RecordingIncomplete, match=r"cap of \$10.00.*\$7.00.*could cost \$4.00"):
        budget.reserve("a", 4)


def test_small_sums_keep_their_digits():
    assert list(map(dollars, (0, 0.0123, 0.1, 1234.5))) == [
        "$0.00",
        "$0.0123",
        "$0.10",
        "$1,234.50",
    ]


def test_the_worst_case_is_a_token_a_byte_and_the_longest_reply():
    # 9,000 bytes and 1,000 hidden tokens at $3, and 2,000 tokens at $15.
    assert Price.per_million(3, 15).at_worst(b"x" * 9000, 2000) == pytest.approx(0.06)


def test_a_long_prompt_counts_against_the_cap(cli, provider, tmp_path):
    judge = provider.judge(price={"input": 100, "output": 0}, max_tokens=10)
    study = write_study(tmp_path, judge, pairs(1, context="x" * 20_000), protocols=["standard"])
    assert "could cost $2." in cli("record", study, "--max-cost", 2, exit_code=3).stderr
    assert provider.requests == []


@pytest.mark.parametrize("sent", [900, 200_000, 200_001, 400_000])
def test_a_tiered_price_is_the_listed_one(sent):
    price = HostedJudge(HostedSettings(provider="gemini", model="gemini-2.5-pro")).price()
    usage = Usage(input_tokens=sent, output_tokens=700, cache_read_tokens=500)
    listed = calc_price(usage, "gemini-2.5-pro", provider_id="google").total_price
    assert price.cost(sent, 700, 500, 0) == pytest.approx(float(listed))


def test_a_full_disk_is_refused_before_any_call(provider, tmp_path):
    resource = pytest.importorskip("resource")
    study = write_study(tmp_path, provider.judge(), protocols=["standard"])
    # As on a full disk, a file can be made, but it cannot hold a reply.
    run = start(
        "record",
        study,
        "--yes",
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (200, 200)),
    )
    assert "cannot be written" in run.communicate()[1]
    assert (run.returncode, provider.requests) == (3, [])
