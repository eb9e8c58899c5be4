"""Verdicts and scores weighed by their probabilities, from every kind of judge."""

import gzip
import json
import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from judgetape import FunctionJudge, InputError, RecordingIncomplete, Reply, Study
from judgetape.protocols.call import read_reply
from judgetape.testing.server import serving
from tests.protocols.test_reading import stage
from tests.support.asking import showing
from tests.support.provider import Http, delta, error, stream
from tests.support.studies import SIMULATED, pairs, write_study

BRACKETS = {"pattern": r"\[\[(A|B|tie)\]\]", "probabilities": True}
LETTERS = {"pattern": "([mM])", "labels": {"m": "A", "M": "B"}}


def tokens(*parts):
    """Each part is a certain token, or the chance of each alternative with the drawn one first."""
    listed = []
    for part in parts:
        chances = part if isinstance(part, dict) else {part: 1}
        top = [{"token": text, "logprob": math.log(chance)} for text, chance in chances.items()]
        listed.append(top[0] | {"top_logprobs": top})
    return listed


def read(own, *parts, text=None, outcome="ok"):
    listed = tokens(*parts)
    text = text or "".join(token["token"] for token in listed)
    return read_reply(showing(own), outcome, text, chances=listed)


def protocol(**keys):
    prompt = "{{ context }} m: {{ first }} M: {{ second }} End with [[A]] or [[B]]."
    table = {"name": "decide", "sees": ["context", "first", "second"], "prompt": prompt}
    return {"name": "mine", "stages": [table | keys]}


def recorded(folder, judge, protocols=("verdict-only",), data=None):
    study = Study(
        data=data or pairs(1), judges={"j": judge}, protocols=list(protocols), cassette=folder / "c"
    )
    return study.record(progress=False).rows


def preferences(rows):
    return [row.preference for row in rows]


@pytest.mark.parametrize(
    ("parts", "text", "expected"),
    [
        (["[[", {"A": 0.6, "B": 0.2, "The": 0.2}, "]]"], None, 0.75),
        (["[[", {"B": 0.5, "tie": 0.4, "A": 0.1}, "]]"], None, 0.3),
        (["[[", {"A": 0.4, " A": 0.1, "a": 0.1, "B]]": 0.2, "Both": 0.2}, "]]"], None, 0.75),
        (["So", {" [[A": 0.3, " [[B": 0.1, " B": 0.6}, "]]"], None, 0.75),
        (["[[", {"t": 0.5, "A": 0.5}, "ie", "]]"], None, 0.75),
        ([{"A": 0.1, "B": 0.9}, " wins: [[", {"A": 0.9, "B": 0.1}, "]]. A", "!"], None, 0.9),
        (["[[", {"A": 0.1, "B": 0.9}, "]]?", "[[", {"A": 0.8, "B": 0.2}, "]]"], "[[A]]", 0.8),
        (["\\xf0", "\\x9f", "[[", {"B": 0.8, "A": 0.2}, "]]"], "😀[[B]]", 0.2),
    ],
)
def test_the_labels_shares_at_the_verdicts_token(parts, text, expected):
    reading = read(stage(verdict=BRACKETS), *parts, text=text)
    assert reading.preference == pytest.approx(expected)


def test_labels_that_start_alike_are_weighed_where_they_part():
    labels = {"Output (a)": "A", "Output (b)": "B"}
    own = stage(verdict={"pattern": r"(Output \(.\))", "labels": labels, "probabilities": True})
    reading = read(own, {"Output": 0.9, "B": 0.1}, " (", {"b": 0.7, "a": 0.3}, ")")
    assert reading.preference == pytest.approx(0.3)
    with pytest.raises(InputError, match="no one token tells them apart"):
        stage(
            verdict=BRACKETS | {"pattern": "(.+)", "labels": {"A>B": "A", "A<B": "B", "=": "tie"}}
        )


def test_no_label_among_the_alternatives_is_unreadable():
    own, listed = stage(verdict=BRACKETS), tokens("[[", {"A": 0.1, "The": 0.5}, "]]")
    del listed[1]["top_logprobs"][0]
    assert read_reply(showing(own), "ok", "[[A]]", chances=listed).outcome == "unreadable"
    listed[1]["top_logprobs"] += tokens({"B": 0.3})
    reading = read_reply(showing(own), "ok", "[[A]]", chances=listed)
    assert reading.preference == pytest.approx(0.25)


@given(st.floats(0.001, 1), st.floats(0.001, 1), st.text("AB[] \n", max_size=20))
def test_no_other_text_moves_the_preference(first, second, prose):
    own = stage(verdict=BRACKETS | {"pick": "last"})
    reading = read(own, prose + ".", "[[", {"A": first, "B": second}, "]]", " A or B")
    assert reading.preference == pytest.approx(first / (first + second))


@pytest.mark.parametrize(
    ("parts", "expected"),
    [
        ([{"4": 0.5, "5": 0.25, "3": 0.05, "Good": 0.1, "11": 0.1}], (2 + 1.25 + 0.15) / 0.8),
        ([{"9": 0.5, "10": 0.25, "1": 0.25}], 7.25),
        ([{"1": 0.5, "9": 0.5}, "0"], 9.5),
        ([{"9": 0.25, "8": 0.25, "1": 0.5}], 8.5),
        ([{"2": 0.5, "1": 0.5}], 1.5),
    ],
)
def test_a_score_is_the_mean_of_its_alternatives(parts, expected):
    own = stage(False, score={"range": [1, 10], "probabilities": True})
    assert read(own, *parts).score == pytest.approx(expected)


@pytest.mark.parametrize(
    ("keys", "text", "is_read"),
    [
        ({"verdict": LETTERS}, " M", True),
        ({"verdict": LETTERS}, "My", False),
        ({"verdict": {"pattern": r"\[\[(A|B)\]\]"}}, "[[A]]", True),
        ({"verdict": {"pattern": r"(?s).*\[\[(A|B)\]\]"}}, "At first I thought [[A]]", False),
        (
            {"verdict": {"pattern": "(A|AB|B)", "labels": {"A": "A", "AB": "tie", "B": "B"}}},
            "A",
            False,
        ),
        ({"score": {"range": [1, 10]}}, "7", True),
        ({"score": {"range": [1, 10]}}, "1", False),
        ({"score": {"range": [0, 1]}}, "0", False),
    ],
)
def test_one_whole_label_is_read_at_the_token_limit(keys, text, is_read):
    reading = read_reply(showing(stage("verdict" in keys, **keys)), "truncated", text)
    assert reading.outcome == ("ok" if is_read else "truncated")


OBJECT = tokens('{"', "verdict", '":"', {"A": 0.7, "B": 0.1, "tie": 0.2}, '"}')


@pytest.mark.parametrize("streams", [True, False])
@pytest.mark.parametrize("api", ["chat", "responses"])
def test_a_hosted_judges_preference_is_swapped_back(provider, tmp_path, api, streams):
    provider.respond = lambda _: Reply("ok", '{"verdict":"A"}', "m", 9, 5, logprobs=OBJECT)
    rows = recorded(tmp_path, provider.judge(api, stream=streams))
    assert {row.order: row.preference for row in rows} == pytest.approx({"AB": 0.8, "BA": 0.2})
    body = provider.requests[0].body
    assert body["top_logprobs"] == 10
    assert body.get("logprobs") or body["include"] == ["message.output_text.logprobs"]


def test_show_gives_the_chance(cli, provider, tmp_path):
    provider.respond = lambda _: Reply("ok", '{"verdict":"A"}', "m", 9, 5, logprobs=OBJECT)
    study = write_study(tmp_path, provider.judge(), 1, protocols=["verdict-only"])
    cli("record", study, "--yes")
    assert "a chance of 80.0%" in " ".join(cli("show", study, "q0").output.split())


def test_tokens_are_gathered_from_a_streams_pieces(provider, tmp_path):
    def respond(request):
        if request.api.name == "chat":
            events = [delta(content=token["token"]) for token in OBJECT]
            for event, token in zip(events, OBJECT, strict=True):
                event["choices"][0]["logprobs"] = {"content": [token]}
            return stream(*events, delta("stop"), done=True)
        body = request.api.reply_body(Reply("ok", '{"verdict":"A"}', "m"), "1")
        piece = {"type": "response.output_text.delta", "item_id": "msg_1"}
        events = [piece | {"logprobs": [token]} for token in OBJECT]
        return stream(*events, {"type": "response.completed", "response": body})

    provider.respond = respond
    for api in ("chat", "responses"):
        rows = recorded(tmp_path / api, provider.judge(api))
        assert preferences(rows) == pytest.approx([0.8, 0.2])


@pytest.mark.parametrize(
    "judge",
    [{"provider": "anthropic"}, {"provider": "groq"}, {"provider": "openai", "effort": "low"}],
)
def test_a_provider_that_has_none_is_refused_before_any_call(tmp_path, judge):
    with pytest.raises(InputError, match="asks for probabilities, but"):
        recorded(tmp_path, judge | {"model": "m"})


def test_a_server_that_ignores_or_refuses_the_request_is_named(provider, tmp_path):
    with pytest.raises(RecordingIncomplete, match="sent no log-probabilities"):
        recorded(tmp_path, provider.judge())
    assert len(provider.requests) == 2
    provider.respond = lambda _: error(400, "logprobs are unavailable with reasoning models")
    with pytest.raises(InputError, match='effort = "none"'):
        recorded(tmp_path / "refused", provider.judge())


def test_a_function_gives_an_sdks_tokens_or_the_labels_chances(tmp_path):
    from openai.types.chat import ChatCompletionTokenLogprob

    listed = list(map(ChatCompletionTokenLogprob.model_validate, OBJECT))
    ways = [{"logprobs": listed}, {"probabilities": {"A": 0.4, "B": 0.1}}]
    for number, way in enumerate(ways):
        reply = Reply("ok", '{"verdict":"A"}', **way)
        judge = FunctionJudge(lambda messages, schema, reply=reply: reply, version="1")
        assert preferences(recorded(tmp_path / str(number), judge)) == pytest.approx([0.8, 0.2])
    with pytest.raises(RecordingIncomplete, match="the function must give them"):
        recorded(tmp_path, FunctionJudge(lambda messages, schema: '{"verdict":"A"}', version="1"))


def assert_they_agree(rows):
    chances = [round(chance, 9) for chance in preferences(rows)]
    sides = ["A" if chance > 0.5 else "B" if chance < 0.5 else "tie" for chance in chances]
    assert sides == [row.canonical_verdict.value for row in rows]
    assert len(set(chances)) > 10


def test_simulated_and_served_probabilities_agree_with_the_verdicts(cli, tmp_path):
    protocols = ["verdict-only", protocol(verdict=BRACKETS)]
    assert_they_agree(recorded(tmp_path, SIMULATED, protocols, pairs(12)))
    study = write_study(tmp_path, SIMULATED, 12, protocols=["verdict-only"])
    cli("selfcheck", study)
    with serving(study) as server:
        for api in ("chat", "responses"):
            judge = {"provider": "openai", "api": api, "model": "m", "base_url": server.openai_url}
            assert_they_agree(recorded(tmp_path / api, judge, protocols, pairs(12)))


def test_alpacaevals_replies_give_its_preferences(shared, provider, tmp_path):
    with gzip.open(shared / "data/alpacaeval/v2-alpaca-7b.json.gz") as file:
        published = [row for row in json.load(file) if row["raw_completion"]]

    def respond(request):
        number = int(request.prompt.split("-")[1])
        return Http(200, {"choices": [published[number]["raw_completion"]]})

    provider.respond = respond
    mine = protocol(max_tokens=1, verdict=LETTERS | {"probabilities": True})
    judgments = recorded(tmp_path, provider.judge(stream=False), [mine], pairs(len(published)))
    assert len(provider.requests) == 2 * len(published) == 2 * 802
    # The file does not say in which order each pair was shown, so it is one of the two.
    chances = preferences(judgments)
    for number, row in enumerate(published):
        assert (
            min(
                abs(2 - chance - row["preference"])
                for chance in chances[2 * number : 2 * number + 2]
            )
            < 1e-6
        )
