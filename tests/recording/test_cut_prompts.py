"""A server that cuts a prompt to its context and says nothing gives no verdict."""

import pytest

from judgetape import RecordingIncomplete, Study
from judgetape.judges.wire.api import Reply
from tests.support.provider import Http, by_prompt
from tests.support.studies import pairs, write_study

PROSE = "The second answer is clearer, and it gives the reason for each of its steps. "
"""Seventeen tokens in the common tokenizers."""
CODE = "result_table[row_index].append(compute(left_value,right_value))\n"
BARE = """
[[stages]]
name = "decide"
sees = ["context", "first", "second"]
prompt = "{{ context }}{{ first }}{{ second }}"
quote = false
schema.type = "object"
schema.properties.verdict = { type = "string", enum = ["A", "B"] }
"""


def judged(folder, judge, prompt):
    """The two judgments of one comparison whose prompt is `prompt` and two letters."""
    rows = pairs(1, context=prompt, answer_a="x", answer_b="y")
    study = write_study(folder, judge, rows, protocols=["bare.toml"])
    (folder / "bare.toml").write_text(BARE)
    try:
        return Study.load(study).record().rows
    except RecordingIncomplete as error:
        assert "This one is rejected" in str(error)
        return None


def of_tokens(text, tokens):
    """At four characters a token."""
    return (text * tokens)[: round(tokens) * 4 - 3] + "."


def keeping(window, kept=None, written=5):
    def respond(request):
        tokens = len(request.prompt) // 4
        read = tokens if tokens <= window else kept or window
        return Reply("ok", by_prompt(request), "m", read, written)

    return respond


def as_ollama(provider, window):
    route = provider.route
    loaded = {"models": [{"name": "test-model:latest", "context_length": window}]}
    provider.route = lambda method, path, *rest: (
        Http(200, loaded) if path == "/api/ps" else route(method, path, *rest)
    )
    return {"provider": "ollama", "model": "test-model", "base_url": f"{provider.url}/v1"}


@pytest.mark.parametrize(("api", "way"), [("chat", []), ("messages", ["--batch"])])
def test_a_cut_prompt_gives_no_verdict(cli, provider, tmp_path, no_waiting, api, way):
    provider.respond = keeping(4096)
    rows = pairs(3)
    rows[0]["context"] = PROSE * 440
    judge = provider.judge(api, price={"input": 100, "output": 0})
    study = write_study(tmp_path, judge, rows, protocols=["standard"])
    message = cli("record", study, "--yes", *way, exit_code=3).stderr
    assert "it read 4,096 tokens" in message
    assert "OLLAMA_CONTEXT_LENGTH" in message
    cut = Study.load(study).replay().rows[:2]
    assert [(row.outcome, row.input_tokens) for row in cut] == [("rejected", 4096)] * 2
    cli("cassette", "verify", study)

    provider.respond = keeping(32768)
    cli(*message.splitlines()[-1].split()[1:])
    assert {row.outcome for row in Study.load(study).replay().rows} == {"ok"}
    assert len(provider.requests) == 6 + 2


@pytest.mark.parametrize(
    ("text", "window", "kept", "times"),
    [
        *[(PROSE, 4096, None, 1.01), (PROSE, 4096, None, 1.15), (CODE, 4096, None, 2)],
        *[(CODE, 1024, None, 1.05), (CODE, 5000, None, 1.05), (CODE, 4096, 2050, 1.05)],
    ],
    ids=range(6),
)
def test_a_slight_cut_is_seen(provider, tmp_path, text, window, kept, times):
    provider.respond = keeping(window, kept)
    assert judged(tmp_path, provider.judge(), of_tokens(text, round(window * times))) is None


def test_a_whole_prompt_of_a_round_length_costs_one_test(provider, tmp_path):
    provider.respond = keeping(32768)
    rows = judged(tmp_path, provider.judge(), of_tokens(PROSE, 4096))
    assert [row.outcome for row in rows] == ["ok", "ok"]
    counted = [len(request.prompt) // 4 for request in provider.requests]
    assert (sorted(counted)[:2], len(counted)) == ([4096, 4096], 3)
    assert sum(row.input_tokens for row in rows) == sum(counted)


@pytest.mark.parametrize(
    ("tokens", "written", "is_whole"), [(700, 70, True), (700, 80, False), (790, 1, False)]
)
def test_ollama_tells_its_window(provider, tmp_path, tokens, written, is_whole):
    provider.respond = keeping(777, written=written)
    assert bool(judged(tmp_path, as_ollama(provider, 777), of_tokens(CODE, tokens))) == is_whole


@pytest.mark.parametrize(("thought", "is_whole"), [(3500, True), (3900, False)])
def test_ollama_drops_a_prompt_that_does_not_fit_beside_the_thinking(
    provider, tmp_path, thought, is_whole
):
    def respond(request):
        tokens = len(request.prompt) // 4
        if request.body.get("max_tokens"):
            return keeping(4096)(request)
        # The usage is that of the second pass, which holds the thinking and what else fits.
        read = tokens + thought if tokens + thought <= 4096 else thought
        body = request.api.reply_body(Reply("ok", by_prompt(request), "m", read, 9), "1")
        body["choices"][0]["message"]["reasoning"] = of_tokens(PROSE, thought)
        return Http(200, body)

    provider.respond = respond
    assert bool(judged(tmp_path, as_ollama(provider, 4096), of_tokens(PROSE, 400))) == is_whole


def reporting(tokens, cached, prompt):
    """A server that counts `prompt` so, and more for a longer one."""

    def respond(request):
        more = len(request.prompt) - len(prompt) - 2
        reply = Reply("ok", by_prompt(request), "m", tokens and tokens + max(more, 0), 5)
        body = request.api.reply_body(reply, "1")
        body["usage"]["prompt_tokens_details"] = {"cached_tokens": cached}
        return Http(200, body)

    return respond


@pytest.mark.parametrize(
    ("prompt", "tokens", "cached", "is_whole"),
    [
        (PROSE * 280, 4095, 4090, False),
        (PROSE * 250, 2050, None, False),
        (PROSE * 440, 4010, None, False),
        (PROSE * 40, 258, None, False),
        ("这个回答更清楚，而且说明了每一步的理由。" * 700, 4096, None, False),
        ("Второй ответ яснее, и он объясняет каждый шаг. " * 600, 4096, None, False),
        (PROSE * 240, 4096, None, True),
        (PROSE * 440, None, None, True),
        (PROSE * 440, 0, None, True),
        (PROSE * 440, 100, None, True),
        (PROSE * 440, 2048, 5400, True),
        (PROSE * 440, 3000, 4400, True),
        (PROSE * 110 + " " * 50_000 + "\n\t" * 3000, 2048, None, True),
        (PROSE * 110 + "-" * 10_000, 2048, None, True),
        ("internationalization " * 2048, 2048, None, True),
        ("a " * 8000, 4010, None, True),
        ("中华人民共和国" * 2000, 4000, None, True),
    ],
    ids=range(17),
)
def test_only_a_count_below_any_tokenizers_shows_a_cut_by_itself(
    provider, tmp_path, prompt, tokens, cached, is_whole
):
    provider.respond = reporting(tokens, cached, prompt)
    assert bool(judged(tmp_path, provider.judge(), prompt)) == is_whole
