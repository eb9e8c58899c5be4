"""Real recorded replies, served on loopback and read through the real SDKs."""

import json

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from judgetape.cassettes.recording import encode_request
from judgetape.judges.failures import Failure, Kind, failure_from
from judgetape.judges.hosted.client import Client
from judgetape.judges.hosted.settings import HostedSettings
from judgetape.judges.wire import APIS
from judgetape.judges.wire.api import NotAReply, Reply
from tests.support.provider import API_NAMES, Http

KINDS = {"invalid_request_error": Kind.SETTING}


def exchanges(path):
    for document in yaml.safe_load_all(path.read_text()):
        if "then" in document:
            then = document["then"]
            headers = {header["name"].lower(): header["value"] for header in then["header"]}
            yield then["status"], then["body"].encode(), headers["content-type"]
        for interaction in document.get("interactions", ()):
            response = interaction["response"]
            body = response.get("parsed_body") or response["body"]["string"].encode()
            yield response["status"]["code"], body, response["headers"]["content-type"][0]


def test_every_real_reply_is_read_as_expected(shared, provider):
    expectations = json.loads((shared / "wire/expected.json").read_text())
    assert expectations.keys() == {path.name for path in shared.glob("wire/*.yaml")}
    clients = {api: Client(HostedSettings(**provider.judge(api)), None) for api in API_NAMES}
    for name, entries in expectations.items():
        for sent, expected in zip(exchanges(shared / "wire" / name), entries, strict=True):
            served = Http(sent[0], sent[1], {"content-type": sent[2]})
            provider.respond = lambda request, served=served: served
            client, request = clients[expected["api"]], encode_request({"body": {}})
            if name == "compat_openrouter_stream_error.yaml":
                # The SDK raises here, but the error only follows the finish reason "length".
                reply = client.api.read(client.send(request).body)
                assert (reply.outcome, reply.input_tokens) == ("truncated", 43)
                continue
            if expected["outcome"] == "error":
                with pytest.raises(Failure) as raised:
                    client.send(request)
                assert raised.value.status == expected["http_status"], name
                assert raised.value.kind is KINDS.get(expected["error_code"], Kind.MODEL), name
                assert expected["error_code"] in str(raised.value.body), name
                continue
            reply = client.api.read(client.send(request).body)
            uncached = reply.input_tokens - (expected["api"] == "messages" and reply.cached_tokens)
            read = {
                "outcome": reply.outcome,
                "stop": reply.stop,
                "text_length": len(reply.text),
                "text_first_60": reply.text[:60],
                "refusal_length": len(reply.refusal),
                "input_tokens": uncached,
                "output_tokens": reply.output_tokens,
                "reasoning_tokens": reply.reasoning_tokens,
                "cached_tokens": reply.cached_tokens,
            }
            assert read == {field: expected[field] for field in read}, name


@given(st.sampled_from(API_NAMES), st.text(min_size=1, max_size=500), st.data())
def test_a_cut_stream_is_never_a_part_of_a_reply(name, text, data):
    api = APIS[name]
    stream = api.stream_of(api.reply_body(Reply("ok", text, "m", 3, 4), "1"))
    whole = api.read(api.body_of(stream, "text/event-stream"))
    assert (whole.text, whole.input_tokens, whole.output_tokens) == (text, 3, 4)
    cut = stream[: data.draw(st.integers(0, len(stream)))]
    try:
        assert api.read(api.body_of(cut, "text/event-stream")).text == text
    except NotAReply:
        assert len(cut) < len(stream)


def anthropic(kind, message, **more):
    return {"type": "error", "error": {"type": kind, "message": message, **more}}


def openai(code, message="no"):
    return {"error": {"type": "invalid_request_error", "code": code, "message": message}}


@pytest.mark.parametrize(
    ("status", "body", "kind"),
    [
        (429, anthropic("rate_limit_error", "slow down"), Kind.RATE_LIMIT),
        (429, openai("rate_limit_exceeded", "Request too large for this minute"), Kind.RATE_LIMIT),
        (429, openai("insufficient_quota"), Kind.QUOTA),
        (429, openai("credit_balance_exhausted"), Kind.QUOTA),
        (429, openai("project_spend_limit_exceeded"), Kind.QUOTA),
        (
            429,
            anthropic(
                "rate_limit_error", "", details={"error_code": "enforced_spend_limit_reached"}
            ),
            Kind.QUOTA,
        ),
        (529, anthropic("overloaded_error", "Overloaded"), Kind.PASSING),
        (200, anthropic("overloaded_error", "Overloaded"), Kind.PASSING),
        (502, "<html>Bad gateway</html>", Kind.PASSING),
        (
            400,
            anthropic("invalid_request_error", "prompt is too long: 300000 > 200000"),
            Kind.REJECTED,
        ),
        (400, openai("context_length_exceeded"), Kind.REJECTED),
        (400, openai("content_filter"), Kind.REJECTED),
        (200, openai("invalid_prompt"), Kind.REJECTED),
        (400, openai("unsupported_value", "'temperature' does not support 0.2"), Kind.SETTING),
        (400, openai(None, "something odd"), Kind.UNEXPLAINED),
        (400, openai(None, "Blocked upstream. Ask for more information."), Kind.UNEXPLAINED),
        (400, openai(None, "response_format is unavailable"), Kind.SETTING),
        (400, openai(None, "x is not a valid model ID"), Kind.MODEL),
        (400, [openai(400, "API key not valid.")], Kind.KEY),
        (401, openai("invalid_api_key"), Kind.KEY),
    ],
)
def test_synthetic_errors_are_told_apart(status, body, kind):
    assert failure_from(status, body).kind is kind


@pytest.mark.parametrize("name", API_NAMES)
def test_a_stream_is_read_under_the_wrong_content_type(name):
    api = APIS[name]
    stream = api.stream_of(api.reply_body(Reply("ok", "whole", "m", 3, 4), "1"))
    assert api.read(api.body_of(stream, "application/json")).text == "whole"
