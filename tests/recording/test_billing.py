"""The cap against what a server bills. Its rates are the providers' list prices, typed in here."""

import random
import re
import time
from datetime import UTC, datetime
from urllib.parse import parse_qsl, urlsplit

import pytest

from judgetape import InputError, RecordingIncomplete, Study
from judgetape.judges.wire import APIS
from judgetape.judges.wire.api import Reply
from tests.support.provider import Http, Provider, by_prompt, error
from tests.support.studies import pairs, recorded, write_study

GPT, OPUS = "gpt-5.5", "claude-opus-5-6"
# US dollars for a million tokens in and out.
RATES = {
    (GPT, "default"): (5, 30),
    (GPT, "flex"): (2.5, 15),
    (GPT, "priority"): (12.5, 75),
    (OPUS, "standard"): (4, 20),
    (OPUS, "fast"): (8, 40),
}
SENT, LIMIT = 200, 2000
DEAR = {"price": {"input": 0, "output": 30_000}}


class Biller(Provider):
    """It serves the tier that is asked for, or else `tier`. With `markup` it states each cost."""

    def __init__(self, tier=None, markup=None, faults=0, seed=0):
        super().__init__(self._billed)
        self.tier, self.markup, self.faults = tier, markup, faults
        self.rng = random.Random(seed)
        self.bills = []

    def rates(self, model, tier):
        return RATES[model, tier]

    def _billed(self, request):
        body, is_claude = request.body, request.api.name == "messages"
        asked = body.get("speed") or body.get("service_tier")
        tier = self.tier or asked or ("standard" if is_claude else "default")
        fault = self.rng.choice((429, 504, 200)) if self.rng.random() < self.faults else None
        if fault == 429:
            return error(429, "Resource Unavailable")
        rate_in, rate_out = self.rates(body["model"], tier)
        bill = (SENT * rate_in + LIMIT * rate_out) / 1e6 * (self.markup or 1)
        self.bills.append(bill)
        if fault:
            return error(504) if fault == 504 else Http(200, b'{"id": ', cut=True)
        reply = request.api.reply_body(Reply("ok", by_prompt(request), "m", SENT, LIMIT), "1")
        if self.markup:
            reply["usage"]["cost"] = bill
        elif is_claude:
            reply["usage"]["speed"] = tier
        else:
            reply["service_tier"] = tier
        return Http(200, reply)


def study_at(server, folder, api="chat", comparisons=40, study=None, **settings):
    model = OPUS if api == "messages" else GPT
    judge = server.judge(api, **{"model": model, "max_tokens": LIMIT, **settings})
    return write_study(folder, judge, comparisons, **{"protocols": ["standard"], **(study or {})})


@pytest.mark.parametrize(
    ("api", "body"),
    [
        ("chat", {"service_tier": "priority"}),
        ("responses", {"service_tier": "priority"}),
        ("messages", {"speed": "fast"}),
    ],
)
def test_the_cap_holds_at_a_dearer_tier(cli, tmp_path, api, body):
    with Biller() as server:
        run = cli(
            "record", study_at(server, tmp_path, api, body=body), "--max-cost", 1, exit_code=3
        )
    assert 0.75 < sum(server.bills) <= 1
    said = float(re.findall(r"\$([\d.]+) spent", run.stderr)[-1])
    assert said == pytest.approx(sum(server.bills), abs=0.00501)


def test_a_dearer_tier_with_no_list_price_cannot_be_capped(cli, provider, tmp_path):
    study = study_at(provider, tmp_path, model="gpt-5-nano", body={"service_tier": "priority"})
    assert "is unknown" in cli("record", study, "--max-cost", 1, exit_code=2).stderr


def test_a_stated_cost_is_counted_and_raises_what_is_set_aside(cli, tmp_path):
    with Biller(markup=3) as server:
        study = study_at(server, tmp_path)
        run = cli("record", study, "--max-cost", 1, "--concurrency", 1, exit_code=3)
    assert 0.7 < sum(server.bills) <= 1
    assert "charges 3.00 times the price" in run.stderr


def test_a_stated_cost_needs_no_price(cli, tmp_path):
    with Biller(markup=1) as server:
        server.rates = lambda *_: (0, 100)
        study = study_at(server, tmp_path, comparisons=2, model="unlisted")
        assert "$0.80 spent" in cli("record", study, "--yes").stderr
    assert [row.cost for row in Study.load(study).replay().rows] == [0.2] * 4


@pytest.mark.parametrize(
    ("usage", "cost"),
    [
        ({"cost": {"request_cost": 0.2, "total_cost": 0.25}}, 0.25),
        ({"cost": 0.05, "is_byok": True, "cost_details": {"upstream_inference_cost": 1}}, 1.05),
        ({"cost": 0.05, "is_byok": False, "cost_details": {"upstream_inference_cost": 1}}, 0.05),
        ({"cost": 0}, None),
        ({"cost": -1}, None),
    ],
)
def test_the_forms_of_a_stated_cost(usage, cost):
    body = {"choices": [{"message": {"content": "A"}, "finish_reason": "stop"}], "usage": usage}
    assert APIS["chat"].read(body).cost == cost


@pytest.mark.parametrize("seed", range(24))
def test_what_is_billed_passes_the_cap_only_by_unforeseen_calls_in_flight(
    tmp_path, capsys, no_waiting, seed
):
    rng = random.Random(seed)
    api, settings, habits = [
        ("chat", {"body": {"service_tier": "priority"}}, {}),
        ("messages", {"body": {"speed": "fast"}}, {}),
        ("responses", {"tier": "flex"}, {}),
        ("chat", {"tier": "flex"}, {"tier": "default"}),
        ("chat", {}, {"markup": 0.5}),
        # Nothing foretells these three.
        ("responses", {}, {"tier": "priority"}),
        ("chat", {}, {"markup": rng.uniform(1.5, 6)}),
        ("chat", {"price": {"input": 0, "output": 0}}, {"markup": 1}),
    ][seed % 8]
    cap, concurrency = rng.uniform(0.2, 2), rng.choice((1, 3, 8))
    with Biller(**habits, faults=rng.choice((0, 0.2)), seed=seed) as server:
        study = Study.load(study_at(server, tmp_path, api, 60, **settings))
        with pytest.raises(RecordingIncomplete, match="at the cap"):
            study.record(max_cost=cap, concurrency=concurrency, progress=False)
    if sum(server.bills) > cap:
        assert seed % 8 >= 5
        assert sum(server.bills[:-concurrency]) <= cap
        assert "passed" in capsys.readouterr().err
    assert server.bills


def test_a_run_that_passes_its_cap_says_so_though_it_ends_well(tmp_path, capsys):
    with Biller(markup=100) as server:
        server.respond = lambda request: time.sleep(0.2) or server._billed(request)
        Study.load(study_at(server, tmp_path, comparisons=1)).record(max_cost=1, progress=False)
    assert "The cap of $1.00 was passed: up to $12.20 is spent" in capsys.readouterr().err


def test_the_cap_holds_when_peak_hours_begin(cli, tmp_path, monkeypatch):
    class Clock(datetime):
        @classmethod
        def now(cls, tz=None):
            return datetime.fromtimestamp(time.time(), tz)

    def rates(*_):
        is_peak = len(server.bills) >= 3
        monkeypatch.setattr(time, "time", lambda: peak + 1 if is_peak else peak - 1)
        return (1.32, 3.96) if is_peak else (0.66, 1.98)

    peak = datetime(2027, 1, 4, 1, tzinfo=UTC).timestamp()
    monkeypatch.setattr(time, "time", lambda: peak - 1)
    monkeypatch.setattr("genai_prices.data_snapshot.datetime", Clock)
    with Biller() as server:
        server.rates = rates
        judge = {"provider": "deepseek", "model": "deepseek-v4-pro", "structured": "schema"}
        study = study_at(server, tmp_path, **judge)
        run = cli("record", study, "--max-cost", 0.1, "--concurrency", 1, exit_code=3)
    assert 0.08 < sum(server.bills) <= 0.1
    assert f"${sum(server.bills):.4f} spent" in run.stderr


def test_flex_costs_half_and_is_no_part_of_a_call(cli, tmp_path):
    with Biller() as server:
        full = Study.load(study_at(server, tmp_path, comparisons=2)).plan().cost
        study = study_at(server, tmp_path, comparisons=2, tier="flex")
        assert Study.load(study).plan().cost == pytest.approx(full.times(0.5))
        # Four calls at $0.0305.
        assert "$0.12 spent" in cli("record", study, "--yes").stderr
    assert [request.body["service_tier"] for request in server.requests] == ["flex"] * 4
    assert Study.load(study_at(server, tmp_path, comparisons=2)).plan().calls == 0


@pytest.mark.parametrize(
    ("model", "repeats", "is_cached"),
    [("gpt-5.6-sol", 1, False), ("gpt-6-luna", 1, False), ("gpt-6-luna", 2, True), (GPT, 1, True)],
)
def test_a_cache_write_is_bought_only_to_be_read(
    cli, provider, tmp_path, model, repeats, is_cached
):
    study = study_at(provider, tmp_path, "responses", 1, {"repeats": repeats}, model=model)
    cli("record", study, "--yes")
    sent = [request.body.get("prompt_cache_options") for request in provider.requests]
    assert sent == [None if is_cached else {"mode": "explicit"}] * 2 * repeats
    assert "prompt_cache" not in str(recorded(study))


@pytest.mark.parametrize(
    ("model", "thinks"),
    [("claude-sonnet-5-6", True), ("claude-fable-5", True), ("claude-sonnet-4-6", False)],
)
def test_a_plan_allows_for_thinking_that_was_not_asked_for(model, thinks):
    def most(**settings):
        judge = {"provider": "anthropic", "model": model, **settings}
        return Study(data=pairs(2), judges={"judge": judge}).plan().cost.high

    assert (most() == pytest.approx(most(effort="high"), rel=0.01)) is thinks


def test_python_spends_over_ten_dollars_only_under_a_cap(provider, tmp_path):
    study = Study.load(study_at(provider, tmp_path, comparisons=2, max_tokens=100_000, **DEAR))
    with pytest.raises(InputError, match=r"\$18.00 to \$1,140.00.*\n.*max_cost=1140"):
        study.record()
    assert provider.requests == []
    study.record(max_cost=4000)
    assert len(provider.requests) == 4


def test_python_stops_near_ten_dollars_when_the_plan_was_too_low(tmp_path):
    with Biller(markup=50) as server, pytest.raises(RecordingIncomplete, match="set a cap"):
        Study.load(study_at(server, tmp_path)).record(concurrency=1)
    assert server.bills == [pytest.approx(3.05)] * 4


def test_pytest_spends_over_ten_dollars_only_under_a_cap(pytester, provider):
    study_at(provider, pytester.path, comparisons=2, **DEAR)
    pytester.makepyfile("def test_it(judgetape_study):\n    judgetape_study('study.toml')")
    refused = pytester.runpytest("--judgetape-record")
    refused.stdout.fnmatch_lines(["*--judgetape-max-cost*"])
    assert provider.requests == []
    pytester.runpytest("--judgetape-record", "--judgetape-max-cost=300").assert_outcomes(passed=1)


@pytest.mark.parametrize(("api", "cursor"), [("messages", "after_id"), ("responses", "after")])
def test_a_lost_batch_is_found_behind_hundreds_of_newer_ones(cli, provider, tmp_path, api, cursor):
    def paged(method, path, *rest):
        if method != "GET" or not urlsplit(path).path.endswith("/batches"):
            return route(method, path, *rest)
        newer = [{"id": f"other_{n}", "request_counts": {}} for n in range(250)]
        batches = [*newer, *provider.batches.values()]
        after = dict(parse_qsl(urlsplit(path).query)).get(cursor)
        start = [None, *(batch["id"] for batch in batches)].index(after)
        page = batches[start : start + 100]
        more = start + 100 < len(batches)
        return Http(200, {"data": page, "has_more": more, "last_id": page[-1]["id"]})

    route, provider.route = provider.route, paged
    provider.after_submission = lambda: error(500)
    study = write_study(tmp_path, provider.judge(api), protocols=["standard"])
    cli("record", study, "--yes", "--batch", exit_code=3)
    provider.after_submission = lambda: None
    cli("record", study, "--yes", "--batch")
    assert (len(provider.batches), len(recorded(study))) == (1, 4)
