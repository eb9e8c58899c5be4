"""Replies that the first release took for answers give no verdict, and ask for no further call."""

import pytest

from judgetape.protocols.protocol import load_protocol
from judgetape.protocols.step import Reading, read_reply, step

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
    (call,) = step(protocol, SOURCES, {}, 3)
    reading = read_reply(call, "ok", text)
    assert (reading.outcome, reading.verdict) == ("unreadable", None)
    after = step(protocol, SOURCES, {call.stage.name: [reading]}, 3)
    assert isinstance(after, Reading) != is_asked_again
