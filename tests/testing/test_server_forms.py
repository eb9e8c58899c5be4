"""The mock server gives the judge's verdict in the caller's form, or a 400. It never guesses."""

import json
import math

import anthropic
import openai
import pytest

from judgetape import InputError, Study
from judgetape.api.study import definition_of
from judgetape.testing.server import serving
from judgetape.testing.server.responder import Responder
from judgetape.testing.server.shapes import DEFAULT_FORMAT, DEFAULT_VERDICTS, Shaper
from tests.support.studies import write_study

GOOD, BAD = "ANSWER-0-x-mark", "ANSWER-0-y-mark"
LAYOUT = "CONTEXT-0-mark\n[One]\n{}\n[Two]\n{}\n"
SECOND_WINS = LAYOUT.format(BAD, GOOD)
NOISY = {"label_noise": 0.6, "taste": 0.5, "noise": 0.3}
JUDGES = {"oracle": {}, "ties": {"tie_band": 1000}, "noisy": NOISY, "erratic": {"noise": 50}}
FLAG, TEXT, WHOLE = ({"type": kind} for kind in ("boolean", "string", "integer"))
MARK = WHOLE | {"minimum": 1, "maximum": 5}
LETTER = {"type": "string", "enum": ["A", "B"]}


def obj(**properties):
    return {"type": "object", "properties": properties}


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    judges = {name: {"provider": "simulated", **own} for name, own in JUDGES.items()}
    return Study.load(write_study(tmp_path_factory.mktemp("served"), judges))


@pytest.fixture(scope="module")
def server(study):
    with serving(study) as running:
        yield running


@pytest.fixture(scope="module")
def gpt(server):
    return openai.OpenAI(api_key="fake", base_url=server.openai_url)


@pytest.fixture
def ask(study):
    """The replies when the better answer comes first, and when it comes second."""

    def both(schema, words="", layout=LAYOUT, model="oracle", form=DEFAULT_FORMAT, **options):
        shaper = Shaper(form, options.pop("verdicts", DEFAULT_VERDICTS), options.pop("scale", None))
        responder = Responder(definition_of(study), shaper)
        if schema:
            options["response_format"] = {"type": "json_schema", "json_schema": {"schema": schema}}
        prompts = (layout.format(*answers) + words for answers in ((GOOD, BAD), (BAD, GOOD)))
        bodies = ({"model": model, "input": prompt, **options} for prompt in prompts)
        texts = [responder.replies(body)[0].reply.text for body in bodies]
        return [json.loads(text) if text.startswith("{") else text for text in texts]

    return both


@pytest.mark.parametrize(
    "options",
    [
        ["A", "B", "tie"],
        ["model_a", "model_b", "tie (bothbad)"],
        [1, 2, 0],
        ["A>B", "B>A", "A=B"],
        ["B<A", "A<B", "C"],
        ["Response1", "Response2", "Neither"],
        ["a is better", "a is worse", "about the same"],
    ],
)
def test_verdict_names_are_understood(ask, options):
    schema = obj(choice={"enum": options[::-1]})
    replies = [*ask(schema), ask(schema, model="ties")[0]]
    assert [reply["choice"] for reply in replies] == options


@pytest.mark.parametrize(
    ("schema", "first", "second"),
    [
        (obj(winner=LETTER, loser=LETTER), ["A", "B"], ["B", "A"]),
        (obj(winner=TEXT, loser=TEXT), ["A", "B"], ["B", "A"]),
        (obj(score_a=MARK, score_b=MARK), [5, 1], [1, 5]),
        (obj(rank1=WHOLE, rank2=WHOLE), [1, 2], [2, 1]),
        (obj(aCorrect=FLAG, bCorrect=FLAG), [True, False], [False, True]),
        (obj(a_is_better=FLAG), [True], [False]),
        (obj(second_is_worse=FLAG, is_tie=FLAG), [True, False], [False, False]),
        (obj(ok=FLAG | {"description": "False if Response A is better."}), [False], [True]),
        (obj(winner=TEXT | {"description": "'left' or 'right'"}), ["left"], ["right"]),
        (obj(verdict=obj(winner=LETTER)), [{"winner": "A"}], [{"winner": "B"}]),
        (obj(scores={"type": "array", "items": MARK}), [[5, 1]], [[1, 5]]),
        (obj(ranking={"type": "array", "items": LETTER}), [["A", "B"]], [["B", "A"]]),
        (obj(a=obj(n=MARK), b=obj(n=MARK)), [{"n": 5}, {"n": 1}], [{"n": 1}, {"n": 5}]),
    ],
)
def test_a_schema_that_explains_itself_gets_the_verdict(ask, schema, first, second):
    assert [list(reply.values()) for reply in ask(schema)] == [first, second]


def test_scores_for_each_criterion_follow_the_verdict_too(ask):
    schema = obj(criteria={"type": "array", "items": obj(why=TEXT, score_a=MARK, score_b=MARK)})
    gaps = [{it["score_a"] - it["score_b"] for it in reply["criteria"]} for reply in ask(schema)]
    assert gaps == [{4}, {-4}]


def test_a_tie_is_given_where_it_can_be_said_and_never_goes_to_the_first_answer(ask):
    assert ask(obj(score_a=MARK, score_b=MARK), model="ties")[0] == {"score_a": 3, "score_b": 3}
    assert ask(obj(winner=LETTER), model="ties") == [{"winner": "A"}, {"winner": "B"}]


@pytest.mark.parametrize(
    ("words", "first_wins"),
    [
        ("Is the first response better than the second?", True),
        ("Is Response B better than Response A?", False),
        ("Is answer A worse than answer B?", False),
        ("Score true if the first answer is better, and false if the second is better.", True),
        ("If the first answer is better, return false.", False),
        ("A good answer is short. Decide whether answer 2 is more helpful.", False),
        ("Is Two better?", False),
    ],
)
def test_the_prompt_says_what_true_means(ask, words, first_wins):
    assert ask(obj(score=FLAG), words) == [{"score": first_wins}, {"score": not first_wins}]


@pytest.mark.parametrize(
    ("schema", "words"),
    [
        (obj(why=TEXT, winner={"enum": ["red", "blue"]}), ""),
        (obj(winner=WHOLE), ""),
        (obj(preference={"type": "integer", "enum": [1, 2, 3, 4, 5]}), ""),
        (obj(why=TEXT, score=MARK), "Is the first better?"),
        (obj(why=TEXT, score=FLAG), "Which is better, A or B?"),
        (obj(score=FLAG), "Is the first better? Is the second better?"),
        (obj(score=FLAG), "True if the first is not better."),
        (obj(score=FLAG), "Is a shorter answer better?"),
        (obj(winner=LETTER, is_better=FLAG), ""),
    ],
)
def test_what_is_unclear_is_refused_with_the_option(ask, schema, words):
    with pytest.raises(InputError, match="--verdicts"):
        ask(schema, words)


def test_plain_text_uses_the_labels_that_the_prompt_offers(ask):
    words = "End with [[A>B]], [[B>A]] or [[C]]."
    replies = [*ask(None, words), ask(None, words, model="ties")[0]]
    assert [text.split()[-1] for text in replies] == ["[[A>B]]", "[[B>A]]", "[[C]]"]


def test_the_option_mends_it(ask):
    assert ask(obj(score=FLAG), verdicts=["false", "true"]) == [{"score": False}, {"score": True}]
    assert ask(obj(winner=WHOLE), verdicts="012") == [{"winner": 0}, {"winner": 1}]


def test_names_that_move_with_the_answers_are_followed(ask):
    layout = "CONTEXT-0-mark\nResponse B:\n{}\nResponse A:\n{}\n"
    assert ask(obj(winner=LETTER), layout=layout) == [{"winner": "B"}, {"winner": "A"}]
    assert ask(None, layout=layout, form="{verdict}") == ["B", "A"]


def test_one_answer_alone_is_scored_on_its_merits(ask):
    alone = "CONTEXT-0-mark\n{}\n"
    good, bad = ask(obj(score={"type": "number"}), "Rate it from 0 to 100.", alone)
    assert 0 <= bad["score"] < good["score"] <= 100
    good, bad = map(int, ask(None, layout=alone, form="{score}", scale=(1, 1000)))
    assert bad < good
    good, bad = (text.partition("[[")[2] for text in ask(None, "Score it 1-1000.", alone))
    assert int(bad[:-2]) < int(good[:-2])
    with pytest.raises(InputError, match="--score-range"):
        ask(obj(score=WHOLE), layout=alone)


@pytest.mark.parametrize(
    ("words", "first", "second"),
    [
        ('Reply as {"best": "Response 1" or "Response 2"}', "Response 1", "Response 2"),
        ('Reply as {"why": "...", "best": <1 or 2>}', 1, 2),
        ('Is A better? Reply as {"best": true/false}', True, False),
        (f"Match this schema: {json.dumps(obj(best=LETTER))}", "A", "B"),
    ],
)
def test_json_mode_takes_its_keys_from_the_prompt(ask, words, first, second):
    replies = ask(None, words, response_format={"type": "json_object"})
    assert [reply["best"] for reply in replies] == [first, second]


def test_json_mode_with_no_example_needs_the_option(ask):
    mode = {"response_format": {"type": "json_object"}}
    with pytest.raises(InputError, match="--verdict-format"):
        ask(None, "Give JSON with the key pick.", **mode)
    assert ask(None, form='{"pick": "{verdict}"}', **mode) == [{"pick": "A"}, {"pick": "B"}]


def test_a_forced_tool_call_holds_the_verdict_in_every_api_streamed_or_not(server, gpt):
    schema, messages = obj(why=TEXT, winner=LETTER), [{"role": "user", "content": SECOND_WINS}]
    tools = [
        {"name": "search", "parameters": obj(query=TEXT)},
        {"name": "rule", "parameters": schema},
    ]
    asked = {"model": "oracle", "messages": messages}
    chat = asked | {"tools": [{"type": "function", "function": it} for it in tools]}
    chat["tool_choice"] = {"type": "function", "function": {"name": "rule"}}
    with gpt.chat.completions.stream(**chat) as stream:
        replies = [gpt.chat.completions.create(**chat), stream.get_final_completion()]
    calls = [reply.choices[0].message.tool_calls[0].function for reply in replies]
    responses = {"model": "oracle", "input": SECOND_WINS, "tool_choice": "required"}
    responses["tools"] = [{"type": "function", **it} for it in tools]
    with gpt.responses.stream(**responses) as stream:
        calls += [
            gpt.responses.create(**responses).output[0],
            stream.get_final_response().output[0],
        ]
    found = [(call.name, json.loads(call.arguments)["winner"]) for call in calls]
    claude = anthropic.Anthropic(api_key="fake", base_url=server.anthropic_url)
    asked |= {"max_tokens": 99, "tools": [{"name": "rule", "input_schema": schema}]}
    with claude.messages.stream(**asked) as stream:
        replies = [claude.messages.create(**asked), stream.get_final_message()]
    found += [(it.content[0].name, it.content[0].input["winner"]) for it in replies]
    assert found == [("rule", "B")] * 6


def test_each_of_n_choices_is_a_fresh_draw(gpt):
    asked = {"model": "erratic", "messages": [{"role": "user", "content": SECOND_WINS}], "n": 20}
    with gpt.chat.completions.stream(**asked) as stream:
        for reply in (gpt.chat.completions.create(**asked), stream.get_final_completion()):
            assert [choice.index for choice in reply.choices] == list(range(20))
            assert {choice.message.content[-5:] for choice in reply.choices} == {"[[A]]", "[[B]]"}


def test_logprobs_favour_the_verdict(study, gpt):
    asked = {"model": "oracle", "messages": [{"role": "user", "content": SECOND_WINS}]}
    asked |= {"logprobs": True, "top_logprobs": 5}
    with pytest.raises(openai.BadRequestError, match="--verdict-format"):
        gpt.chat.completions.create(**asked)
    with serving(study, verdict_format="{verdict}", verdicts="AB") as server:
        reply = gpt.with_options(base_url=server.openai_url).chat.completions.create(**asked)
    (token,) = reply.choices[0].logprobs.content
    assert [each.token for each in token.top_logprobs] == [token.token, "A"] == ["B", "A"]
    chances = [math.exp(each.logprob) for each in token.top_logprobs]
    assert chances[0] > chances[1] and sum(chances) == pytest.approx(1)


def test_the_true_figures_are_the_closed_forms(server):
    agreement = 1 - math.acos(1 / math.sqrt(1.36 * 1.34)) / math.pi
    inconsistency = math.acos(1.25 / 1.34) / math.pi
    assert server.figures("noisy") == pytest.approx((agreement, inconsistency, 0.5, 0), abs=0.002)
