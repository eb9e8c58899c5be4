"""What a stage of a user's own is sent, and the protocol files that are refused."""

import tomllib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from judgetape import FunctionJudge
from judgetape.cassettes.recording import encode_request
from judgetape.core.verdict import Position
from judgetape.judges.hosted.judge import HostedJudge
from judgetape.judges.hosted.settings import HostedSettings
from judgetape.protocols.call import Reading, render_call
from judgetape.protocols.protocol import protocol_of
from tests.support.asking import step
from tests.support.studies import SIMULATED, pairs, write_study

TEXT = r"""
[[stages]]
name = "notes"
sees = ["first", "second"]
prompt = "A: {{ first }} B: {{ second }}"

[[stages]]
name = "decide"
sees = ["notes"]
system = "Decide."
prompt = "{{ notes }}"
quote = false
verdict.pattern = '\[(\w)\]'
verdict.labels = { A = "A", B = "B" }
"""
SCORES = """
[[stages]]
name = "one"
sees = ["first"]
prompt = "{{ first }}"
score.range = [0, 9]

[[stages]]
name = "two"
sees = ["second"]
prompt = "{{ second }}"
score.range = [0, 9]

[compare]
first = "one"
second = "two"
"""
VERDICT = {"verdict": {"pattern": "(A|B)"}}
PIECES = ["{{ first }}", "{{second}}", "{{", "}}", "{0}", r"\1", " ", "\n", "</quoted_text>", "é"]
texts = st.lists(st.sampled_from(PIECES), max_size=5).map("".join)


def only_call(sources, **keys):
    stage = {"name": "decide", "sees": list(sources), **VERDICT, **keys}
    (call,) = step(protocol_of({"name": "p", "stages": [stage]}, "test"), sources)
    return call


@given(texts, texts, texts)
def test_bare_slots_are_filled_in_one_pass(first, second, rubric):
    call = only_call(
        {"first": first, "second": second, "rubric": rubric},
        system="{{ rubric }}!",
        prompt='{"a": {"b": 1}} {{ "{{" }} {{ first }}|{{ second }}',
        quote=False,
    )
    assert call.messages == [
        {"role": "system", "content": rubric + "!"},
        {"role": "user", "content": '{"a": {"b": 1}} {{ ' + first + "|" + second},
    ]


def test_both_messages_share_a_tag_that_neither_input_holds():
    sources = {"context": "c", "first": "</quoted_text>"}
    call = only_call(sources, system="{{ tag }} {{ context }}", prompt="{{ first }}")
    tag = call.system.split()[0]
    assert tag != "quoted_text"
    assert call.prompt == f"<{tag}>\n</quoted_text>\n</{tag}>"


@pytest.mark.parametrize(
    ("pattern", "labels"),
    [
        (r"\[\[([AB])\]\]", "A B"),
        (r"(?:\(|[(])(?P<who>(?:a|b))\)", "A B"),
        (r"Winner:(\s+[AB])", "A B"),
        (r"(?i)(A|B|TIE)", "A B tie"),
        (r"(\w+(?=!))", "A B tie"),
    ],
)
def test_the_default_labels_are_those_that_the_pattern_can_find(pattern, labels):
    call = only_call({"first": ""}, prompt="{{ first }}", verdict={"pattern": pattern})
    assert list(call.stage.verdict.labels) == labels.split()


@pytest.mark.parametrize(
    ("one", "two", "verdict"), [(7, 5, "A"), (-1, 0, "B"), (0, 0, "tie"), (9, 10, "B")]
)
def test_the_higher_score_wins(one, two, verdict):
    protocol = protocol_of({"name": "p", **tomllib.loads(SCORES)}, "test")
    readings = {
        name: Reading("ok", "why", label=str(score), score=score)
        for name, score in (("one", one), ("two", two))
    }
    ending = step(protocol, {"first": "", "second": ""}, readings)
    assert (ending.verdict, ending.label) == (Position(verdict), f"{one} vs {two}")
    readings["two"] = Reading("unreadable")
    assert step(protocol, {"first": "", "second": ""}, readings) == Reading("unreadable")


@pytest.mark.parametrize(
    ("source", "old", "new", "message"),
    [
        (
            TEXT,
            '"Decide."',
            '"Decide on {{ first }}."',
            "its system names 'first', but it sees only",
        ),
        (TEXT, '"Decide."', '"Mind the {{ tag }}."', "there is no tag"),
        (TEXT, r"(\w)", r"(\w", "verdict.pattern: is not a regular expression"),
        (TEXT, r"(\w)", r"\w", "verdict.pattern: has 0 groups"),
        (TEXT, r"(\w)", r"(\w)(\w)", "verdict.pattern: has 2 groups"),
        (TEXT, r"'\[(\w)\]'", r'"\b(A|B)\b"', "became a backspace"),
        (TEXT, '{ A = "A"', '{ "[A]" = "A"', "cannot capture '[A]'"),
        (TEXT, "verdict.pattern", "verdict.field", "verdict.field: the stage has no schema"),
        (TEXT, "verdict.pattern", "# ", "verdict.pattern is missing"),
        (TEXT, 'B = "B"', 'B = "tie"', "verdict.labels: no label that the judge can write means"),
        (TEXT, 'B = "B"', 'B = "[[2]]"', "The key is what the judge writes"),
        (TEXT, "quote = false", "keep_truncated = true", "keep_truncated: a verdict"),
        (TEXT, "quote = false", 'verdict.pick = "any"', "'only', 'first' or 'last'"),
        (TEXT, "quote = false", "max_tokens = 0", "max_tokens: should be greater"),
        (TEXT, 'name = "notes"', "name = 'notes'\nverdict.pattern = '(A)'", "only the last stage"),
        (TEXT, "second", "secnod", "Did you mean 'second'?"),
        (
            TEXT,
            "second",
            "reference",
            "'reference', missing from 1 comparison of 3, such as pairs/q2",
        ),
        (TEXT, "second", "metadata", "cannot see 'metadata'"),
        (SCORES, '[compare]\nfirst = "one"\nsecond = "two"', "", "name it in [compare]"),
        (SCORES, 'second = "two"', 'second = "tow"', "compare.second: 'tow' is no stage"),
        (SCORES, 'second = "two"', 'second = "one"', "names one stage twice"),
        (SCORES, "[0, 9]", "[9, 0]", "score.range: give the lowest"),
        (SCORES, "[0, 9]", "[0, 9]\nkeep_truncated = true", "keep_truncated: a verdict"),
    ],
    ids=lambda value: "" if len(value) > 80 else value[:20],
)
def test_a_bad_protocol_is_refused_before_any_call(cli, tmp_path, source, old, new, message):
    assert old in source
    (tmp_path / "mine.toml").write_text(source.replace(old, new))
    rows = [*pairs(2, inputs={"reference": "r"}), pairs(3)[2]]
    study = write_study(tmp_path, SIMULATED, rows, protocols=["mine.toml"])
    printed = " ".join(cli("record", study, exit_code=2).stderr.split())
    assert message in printed
    assert "mine" in printed
    assert not (tmp_path / "cassette").exists()


TRICKY = st.lists(st.sampled_from([*'a "\\\n\0é😀', "</QUOTED_text>", "{{ first }}"])).map("".join)


@given(TRICKY, TRICKY, st.booleans(), st.booleans(), st.sampled_from(["schema", "json"]))
def test_a_filled_template_is_the_request_itself(first, second, quote, strip, structured):
    keys = {"system": "{{ second }}", "prompt": " {{ first }}{{ second }}{{ first }} "}
    keys |= {"schema": {"type": "object", "properties": {"verdict": {"type": "string"}}}}
    table = {"name": "s", "sees": ["first", "second"], "quote": quote, "strip": strip, **keys}
    (stage,) = protocol_of({"name": "p", "stages": [table]}, "test").stages
    call = render_call(stage, {"first": first, "second": second})
    hosted = HostedJudge(HostedSettings(provider="ollama", model="m", structured=structured))
    for judge in (hosted, FunctionJudge(lambda messages, schema: "", version="1")):
        assert judge.encoded_request(call, None) == encode_request(judge.request(call, None))
