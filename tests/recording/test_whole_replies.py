"""A reply that was paid for is bought once, stored whole and read, in whatever form it comes."""

import zlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from judgetape import Study
from judgetape.judges.failures import failure_from
from judgetape.judges.wire import APIS
from judgetape.judges.wire.api import NotAReply, Reply
from judgetape.judges.wire.streams import DONE, events_in
from tests.support.provider import API_NAMES, Http, delta, error, stream
from tests.support.studies import recorded, write_study

CHAT = APIS["chat"]
HEAD, TAIL = '{"explanation": "Fine ', '", "verdict": "A"}'
WHOLE = HEAD + TAIL
USAGE = {"choices": [], "usage": {"prompt_tokens": 9, "completion_tokens": 5}}


def thinking(text):
    return {"type": "thinking", "thinking": [{"type": "text", "text": text}]}


def unstreamed(**choice):
    return Http(200, {"choices": [{"message": {"content": WHOLE}, **choice}]})


def responses(text, tokens):
    return Http(200, APIS["responses"].reply_body(Reply("ok", text, "m", 9, tokens), "1"))


def messages(*texts, **ending):
    return stream(
        {"type": "message_start", "message": {"content": []}},
        {"type": "content_block_start", "index": 0, "content_block": {"type": "text"}},
        *({"type": "content_block_delta", "index": 0, "delta": {"text": it}} for it in texts),
        {"type": "message_delta", "delta": ending},
        {"type": "message_stop"},
    )


def packed_and_dropped(reply):
    packer = zlib.compressobj(wbits=31)
    content = packer.compress(reply.body) + packer.flush(zlib.Z_SYNC_FLUSH)
    return Http(200, content, reply.headers | {"content-encoding": "gzip"}, cut=True)


CASES = {
    "packed, with a drop at the end": (
        "chat",
        packed_and_dropped(stream(delta("stop", content=WHOLE))),
        "ok",
    ),
    "null finish reason": ("chat", unstreamed(finish_reason=None), "ok"),
    "empty finish reason": ("chat", unstreamed(finish_reason=""), "ok"),
    "no finish reason": ("chat", unstreamed(), "ok"),
    "only [DONE]": ("chat", stream(delta(content=WHOLE), done=True), "ok"),
    "only usage": ("chat", stream(delta("", content=WHOLE), USAGE), "ok"),
    "only a finish reason": ("chat", stream(delta("eos", content=WHOLE)), "ok"),
    "a drop at the end": (
        "chat",
        Http(200, stream(delta("stop", content=WHOLE)).body, cut=True),
        "ok",
    ),
    "an error after length": (
        "chat",
        stream(delta("length", content=HEAD), {"error": {"message": "Token limit reached"}}),
        "truncated",
    ),
    "a lone surrogate": ("chat", stream(delta("stop", content=f"{HEAD}\udc00{TAIL}")), "ok"),
    "an unstreamed one": ("responses", responses(f"{HEAD}\ud83d{TAIL}", 5), "ok"),
    "no stop reason": ("messages", messages(HEAD, "\ud83d", TAIL), "ok"),
    "half an object at the limit": ("responses", responses(HEAD, 20), "truncated"),
    "a whole one at the limit": ("responses", responses(WHOLE, 20), "ok"),
    "half an object below it": ("responses", responses(HEAD, 19), "unreadable"),
    "filtered, with no message": (
        "chat",
        Http(200, {"choices": [{"finish_reason": "content_filter: PROHIBITED_CONTENT"}]}),
        "refused",
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_it_is_bought_once_and_read(provider, tmp_path, case):
    api, reply, outcome = CASES[case]
    provider.respond = lambda request: reply if "CONTEXT-0" in request.prompt else None
    path = write_study(
        tmp_path, provider.judge(api, max_tokens=20), protocols=["standard"], attempts=1
    )
    results = Study.load(path).record(progress=False)
    assert [row.outcome for row in results.rows] == [outcome, outcome, "ok", "ok"]
    assert len(provider.requests) == len(recorded(path)) == 4


@pytest.mark.parametrize(
    ("api", "fault", "outcome"),
    [
        ("chat", error(400, code="json_validate_failed", failed_generation="{ oops"), "unreadable"),
        ("messages", error(400, "Output blocked by content filtering policy"), "refused"),
    ],
)
def test_a_withheld_sample_is_one_attempt(cli, provider, tmp_path, api, fault, outcome):
    provider.respond = lambda request: len(provider.requests) == 1 and fault
    path = write_study(tmp_path, provider.judge(api), 1, protocols=["standard"])
    assert [row.outcome for row in Study.load(path).record().rows] == ["ok", "ok"]
    assert len(provider.requests) == len(recorded(path)) == 3
    assert outcome in cli("show", path, "q0").stdout
    cli("cassette", "verify", path)


def test_a_stream_holds_all_that_the_unstreamed_reply_would():
    call = {"index": 0, "id": "c", "type": "function", "function": {"name": "f", "arguments": "{"}}
    events = stream(
        delta(role="assistant", content="", reasoning_content="Let me "),
        delta(content=[thinking("So ")], reasoning_content="see."),
        delta(content=[thinking("it is A."), {"type": "text", "text": "One \ud83d"}]),
        delta(content="\ude00 two", tool_calls=[call]),
        delta("stop", content=None, tool_calls=[{"index": 0, "function": {"arguments": "}"}}]),
        USAGE,
        done=True,
    )
    body = CHAT.body_of(events.body, "text/event-stream")
    assert body["choices"][0]["message"] == {
        "role": "assistant",
        "content": [thinking("So it is A."), {"type": "text", "text": "One 😀 two"}],
        "reasoning_content": "Let me see.",
        "tool_calls": [call | {"function": {"name": "f", "arguments": "{}"}}],
    }
    assert CHAT.read(body) == Reply("ok", "One 😀 two", "m", 9, 5, stop="stop")


@given(st.sampled_from(API_NAMES), st.text(min_size=1), st.integers(1, 40), st.booleans())
def test_a_stream_may_arrive_in_pieces_of_any_size(name, text, size, has_carriage_returns):
    api, reply = APIS[name], Reply("ok", text, "m", 3, 4)
    content = api.stream_of(api.reply_body(reply, "1"))
    content = content.replace(b"\n", b"\r\n") if has_carriage_returns else content
    chunks = [content[start : start + size] for start in range(0, len(content), size)]
    read = api.read(api.body_from(chunks, "", lambda: None))
    assert (read.text, read.input_tokens, read.output_tokens) == (text, 3, 4)


@given(st.sampled_from([b"\n", b"\r\n", b"\r"]), st.integers(1, 200))
def test_events_are_read_in_every_form_that_the_standard_allows(line_end, size):
    content = (
        b': ping\n\nevent: one\ndata:{"n":1}\nid: 7\n\n\ndata: {"n":\n: between\ndata: 2}\n\n'
        b'data: ping\n\ndata: [DONE]\n\ndata: {"n":3}\n\ndata: {"damaged\n\ndata: {"n":4}\n\n'
    ).replace(b"\n", line_end)
    chunks = [content[start : start + size] for start in range(0, len(content), size)]
    assert list(events_in(chunks)) == [{"n": 1}, {"n": 2}, DONE, {"n": 3}]


@pytest.mark.parametrize(
    "events",
    [
        stream(done=True),
        stream(delta(content=HEAD)),
        stream(delta(content=HEAD) | {"usage": USAGE["usage"]}),
        stream(delta(content=HEAD), {"error": {"message": "lost"}}, done=True),
        stream(delta("error", content=HEAD), done=True),
    ],
)
def test_a_part_is_still_no_reply(events):
    with pytest.raises(NotAReply):
        CHAT.read(CHAT.body_of(events.body, "text/event-stream"))


@pytest.mark.parametrize(
    ("said", "seconds"),
    [
        ("Please try again in 1.5s. Visit", 1.5),
        ("try again in 20ms.", 0.02),
        ("Please try again in 2m59.5s.", 179.5),
        ("Please retry after 6 seconds.", 6),
        ("Try again in a while.", 0),
    ],
)
def test_the_wait_in_a_message_is_honoured(said, seconds):
    body = {"error": {"code": "rate_limit_exceeded", "message": said}}
    assert failure_from(200, body).retry_after == pytest.approx(seconds)
