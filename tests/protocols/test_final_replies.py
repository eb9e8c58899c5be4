"""Replies from earlier releases are read as they were then, and need no call that is not stored."""

import pytest

from judgetape.protocols.call import read_reply
from judgetape.protocols.protocol import load_protocol
from tests.support.asking import step

SOURCES = {"context": "c", "first": "x", "second": "y"}


@pytest.mark.parametrize(
    ("text", "is_asked_again"),
    [
        ('<think>Perhaps {"explanation": "e", "verdict": "A"}', False),
        ('{"verdict": "A", "explanation": "e", "verdict": "B"}', False),
        ("<think>Still thinking", True),
        ('<think>Done.</think>{"winner": "A"}', True),
        ('{"verdict": "maybe"}', True),
        ("[1, 2]", True),
    ],
)
def test_no_attempt_is_needed_that_an_old_cassette_lacks(text, is_asked_again):
    protocol = load_protocol("standard")
    (call,) = step(protocol, SOURCES)
    reading = read_reply(call, "ok", text, edition=1)
    assert (reading.outcome, reading.verdict) == ("unreadable", None)
    assert reading.is_final != is_asked_again


@pytest.mark.parametrize(
    ("name", "text", "then", "now"),
    [
        ("standard", '```\n{"verdict": "A"}\n```\nDone.', "unreadable", "ok"),
        ("standard", "{'verdict': 'A'}", "unreadable", "ok"),
        ("free-text", "analysisPerhaps [[A]]", "ok", "unreadable"),
        ("free-text", 'It says "[[A]]".', "ok", "unreadable"),
    ],
)
def test_a_reply_is_read_by_the_rules_that_it_was_recorded_under(name, text, then, now):
    (call,) = step(load_protocol(name), SOURCES | {"first": "[[A]]"})
    assert read_reply(call, "ok", text, edition=1).outcome == then
    assert read_reply(call, "ok", text).outcome == now
