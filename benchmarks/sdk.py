"""Time replay through use_cassette against the SDK floor, and pytest's start with the plugin.

The floor is the same SDK call, answered from a dict by an httpx2.MockTransport. All times are CPU
time. The two sides of each ratio take turns, so that a busy machine slows both alike.
"""

import os
import resource
import subprocess
import sys
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path
from statistics import median
from time import process_time

import anthropic
import httpx2
import msgspec
import openai
from vcr.request import Request

from judgetape import use_cassette
from judgetape.cassettes.store import Cassette
from judgetape.cassettes.tidy import finish
from judgetape.judges.wire import APIS
from judgetape.judges.wire.api import Reply
from judgetape.testing.intercept.rules import Rules
from judgetape.testing.intercept.sent import sent_of
from judgetape.testing.intercept.stored_request import RequestForms
from judgetape.testing.intercept.stored_response import stored_call

SDKS = {"openai": "chat", "anthropic": "messages"}
TURN = 100
"""Calls that one side makes before the other has its turn."""

Ask = Callable[[int], None]


class Floor(httpx2.MockTransport):
    """Holds the method as it is now, so that no cassette intercepts it or adds to its cost."""

    handle_request = httpx2.MockTransport.handle_request


def asker(sdk: str, transport: httpx2.BaseTransport | None = None) -> Ask:
    """A function that makes call number N, with a prompt of 4 KB."""
    kind = openai.OpenAI if sdk == "openai" else anthropic.Anthropic
    http = httpx2.Client(transport=transport, trust_env=False)
    client = kind(api_key="none", base_url="http://127.0.0.1:1", http_client=http)
    create = (client.chat.completions if sdk == "openai" else client.messages).create

    def ask(number: int) -> None:
        prompt = f"Comparison {number}. " + "Which of these answers is better? " * 120
        create(model="bench", max_tokens=999, messages=[{"role": "user", "content": prompt}])

    return ask


def reply_for(sdk: str) -> bytes:
    reply = Reply("ok", "The first answer is more complete. " * 86, "bench", 1000, 750)
    return msgspec.json.encode(APIS[SDKS[sdk]].reply_body(reply, "bench"))


def floor_asker(sdk: str, seen: list[httpx2.Request] | None = None) -> Ask:
    replies = {"POST": reply_for(sdk)}

    def answer(request: httpx2.Request) -> httpx2.Response:
        if seen is not None:
            seen.append(request)
        headers = {"content-type": "application/json"}
        return httpx2.Response(200, headers=headers, content=replies[request.method])

    ask = asker(sdk, Floor(answer))
    ask(0)
    return ask


def seconds_for(ask: Ask, numbers: range) -> float:
    start = process_time()
    for number in numbers:
        ask(number)
    return process_time() - start


def sdk_floor(sdk: str, calls: int = 1000) -> float:
    """CPU seconds for one call of "openai" or "anthropic" that costs nothing to answer."""
    return seconds_for(floor_asker(sdk), range(calls)) / calls


def fill(folder: Path, sdk: str, calls: int) -> None:
    """Store what recording would, from one real request of the SDK."""
    seen: list[httpx2.Request] = []
    floor_asker(sdk, seen)
    (first,) = seen
    headers = {"content-type": ["application/json"]}
    answer = {"status": {"code": 200}, "headers": headers, "body": {"string": reply_for(sdk)}}
    forms, now = RequestForms(Rules()), datetime.now(UTC)
    with Cassette(folder) as cassette:
        for number in range(calls):
            body = first.content.replace(b"Comparison 0.", b"Comparison %d." % number)
            sent = sent_of(Request("POST", str(first.url), body, first.headers))
            cassette.append(stored_call(forms, sent, answer, now).recording("", 1))
    finish(folder)


def replay_and_floor(folder: Path, sdk: str, calls: int) -> tuple[float, float]:
    """CPU seconds a call. Replay plays every stored call, and pays for opening and closing."""
    ask, ask_floor, floor = asker(sdk), floor_asker(sdk), 0.0
    start = process_time()
    with use_cassette(folder) as player:
        for first in range(0, calls, TURN):
            numbers = range(first, min(first + TURN, calls))
            seconds_for(ask, numbers)
            floor += seconds_for(ask_floor, numbers)
    assert player.played == calls
    return (process_time() - start - floor) / calls, floor / calls


def pytest_start(folder: Path, runs: int) -> tuple[float, float]:
    """CPU seconds for a run of one empty test, with the plugin and without it."""
    (folder / "test_empty.py").write_text("def test_empty(): pass\n")
    # Other plugins would hide ours in their own cost. Bytecode is cached, as in an install.
    settings = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTHONDONTWRITEBYTECODE": ""}

    def seconds(*options: str) -> float:
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        command = [sys.executable, "-m", "pytest", "-q", *options]
        subprocess.run(
            command, cwd=folder, env=os.environ | settings, check=True, capture_output=True
        )
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before

    times = [(seconds("-p", "judgetape"), seconds()) for _ in range(runs)]
    with_plugin, without = map(median, zip(*times, strict=True))
    return with_plugin, without


def replay_seconds(folder: Path, sdk: str, calls: int) -> tuple[float, float]:
    fill(folder, sdk, calls)
    runs = [replay_and_floor(folder, sdk, calls) for _ in range(9 if calls <= 1000 else 1)]
    ours, floor = map(median, zip(*runs, strict=True))
    return ours, floor
