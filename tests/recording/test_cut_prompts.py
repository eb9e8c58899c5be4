"""A server that cuts a prompt to its context and says nothing gives no verdict."""

import pytest

from judgetape import Study
from judgetape.judges.hosted.cuts import cut_in
from judgetape.judges.wire.api import Reply
from judgetape.protocols.protocol import load_protocol
from judgetape.protocols.step import Call
from tests.support.provider import by_prompt
from tests.support.studies import pairs, write_study

PROSE = "The second answer is clearer, and it gives the reason for each of its steps. "
"""Seventeen tokens in the common tokenizers."""
STAGE = load_protocol("standard").stages[0]


def is_cut(prompt, tokens, cached=None):
    reply = Reply("ok", "{}", "m", tokens, 5, cached_tokens=cached)
    return cut_in(reply, Call(STAGE, 1, prompt), None) is not None


@pytest.mark.parametrize(("api", "way"), [("chat", []), ("messages", ["--batch"])])
def test_a_cut_prompt_gives_no_verdict(cli, provider, tmp_path, no_waiting, api, way):
    context = 4096
    provider.respond = lambda it: Reply(
        "ok", by_prompt(it), "m", min(len(it.prompt) // 4, context), 5
    )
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

    context = 32768
    cli(*message.splitlines()[-1].split()[1:])
    assert {row.outcome for row in Study.load(study).replay().rows} == {"ok"}
    assert len(provider.requests) == 6 + 2


@pytest.mark.parametrize(
    ("prompt", "tokens", "cached"),
    [
        (PROSE * 280, 4096, None),
        (PROSE * 280, 4095, 4090),
        (PROSE * 250, 2050, None),
        (PROSE * 440, 4000, None),
        (PROSE * 40, 258, None),
        ("这个回答更清楚，而且说明了每一步的理由。" * 700, 4096, None),
        ("Второй ответ яснее, и он объясняет каждый шаг. " * 600, 4096, None),
    ],
    ids=range(7),
)
def test_a_cut_is_seen(prompt, tokens, cached):
    assert is_cut(prompt, tokens, cached)


@pytest.mark.parametrize(
    ("prompt", "tokens", "cached"),
    [
        (PROSE * 240, 4096, None),
        (PROSE * 440, None, None),
        (PROSE * 440, 0, None),
        (PROSE * 440, 100, None),
        (PROSE * 440, 2048, 5400),
        (PROSE * 440, 3000, 4400),
        (PROSE * 110 + " " * 50_000 + "\n\t" * 3000, 2048, None),
        (PROSE * 110 + "-" * 10_000, 2048, None),
        ("internationalization " * 2048, 2048, None),
        ("a " * 8000, 4010, None),
        ("中华人民共和国" * 2000, 4000, None),
    ],
    ids=range(11),
)
def test_an_honest_server_is_believed(prompt, tokens, cached):
    assert not is_cut(prompt, tokens, cached)
