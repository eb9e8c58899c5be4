import json
import re
from hashlib import sha256

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec import structs

from judgetape import simulate
from judgetape.core.errors import InputError
from judgetape.core.judgment import JudgmentKey
from judgetape.core.verdict import Choice
from judgetape.protocols.protocol import BUILT_IN_PROTOCOLS, load_protocol
from judgetape.protocols.rules import record_parser
from judgetape.protocols.schema import completed
from judgetape.simulation.flows import Flow
from judgetape.simulation.judge import CallIdentity, Question, TextIdentity, answer, check_protocol
from judgetape.simulation.notes import find_records, read_record
from judgetape.simulation.parameters import HUGE, ORACLE, model_from
from judgetape.simulation.verdicts import SimulatedPairs
from judgetape.simulation.world import numbered_keys
from tests.support.simulated_calls import judged, numbered, scores

CLAUDE = model_from("paper-claude", {})
RECORD, DECIDE = (stage.schema for stage in load_protocol("evidence-lock").stages)
TEXT = {"type": "string"}

# A rubric, assessments in the other order, a summary, and a stage that sees one answer only.
TANGLE = {
    "rubric": ["context"],
    "two": ["rubric", "second"],
    "one": ["rubric", "first"],
    "summary": ["two", "one"],
    "against": ["first", "two"],
    "decide": ["context", "two", "one", "summary", "against"],
}


def own_protocol(folder, stages, properties='notes = { type = "string" }'):
    tables = []
    for name, sees in stages.items():
        schema = properties
        if name == "decide":
            schema = 'verdict = { type = "string", enum = ["A", "B", "tie"] }'
        prompt = " ".join(f"{{{{ {each} }}}}" for each in sees)
        tables.append(
            f'[[stages]]\nname = "{name}"\nsees = {json.dumps(sees)}\nprompt = "{prompt}"\n'
            f'schema = {{ type = "object", properties = {{ {schema} }} }}\n'
        )
    (folder / "own.toml").write_text("\n".join(tables))
    return load_protocol("own.toml", folder)


@pytest.fixture(params=[*BUILT_IN_PROTOCOLS, "own"])
def protocol(request, tmp_path):
    return (
        own_protocol(tmp_path, TANGLE) if request.param == "own" else load_protocol(request.param)
    )


def sourced(comparison, schema=RECORD, decides=False, **inputs):
    shown = {"first": comparison.answer_a, "second": comparison.answer_b} | inputs
    return Question(comparison, TextIdentity("sim", "call"), schema, decides, shown)


def locked_verdict(inputs, model=None):
    question = Question(None, TextIdentity("sim", "call"), DECIDE, True, inputs)
    return json.loads(answer(model or model_from(None, {}), 1, [question])[0].text)["verdict"]


def test_the_two_paths_agree_verdict_for_verdict(protocol):
    by_text = scores(CLAUDE, protocol, numbered(1500, "coval"))
    sample = SimulatedPairs(numbered_keys(1, "coval", range(1500)), "sim")
    for leads, verdicts in by_text.items():
        assert verdicts == sample.verdicts(CLAUDE.on("coval"), Flow.of(protocol), leads).tolist()
        assert 0.55 < verdicts.count(1) / 1500 < 0.85


@pytest.mark.parametrize(
    ("table", "leading", "trailing"),
    [(ORACLE, 1, 1), ({"position_bias": HUGE}, 1, -1), ({"tie_band": HUGE}, 0, 0)],
)
def test_judges_with_known_answers(protocol, table, leading, trailing):
    found = scores(model_from(None, table), protocol, numbered(40))
    assert found == {True: [leading] * 40, False: [trailing] * 40}


def test_swapping_answers_and_label_changes_no_reply(protocol):
    comparisons = numbered(20)
    swapped = [
        structs.replace(
            each,
            answer_a=each.answer_b,
            answer_b=each.answer_a,
            gold=Choice.B if each.gold is Choice.A else Choice.A,
        )
        for each in comparisons
    ]
    after = judged(CLAUDE, protocol, swapped)
    for (index, order), readings in judged(CLAUDE, protocol, comparisons).items():
        assert readings == after[index, order[::-1]]


def test_the_text_decides_and_not_the_order_of_the_call():
    comparison = numbered(2)[1]
    identity = CallIdentity(JudgmentKey("sim", "standard", "mine", "1", "BA", 1), "decide", 1)
    unswapped = structs.replace(sourced(comparison, DECIDE, True), identity=identity)
    assert json.loads(answer(model_from(None, {}), 1, [unswapped])[0].text)["verdict"] == "A"
    with pytest.raises(InputError, match="neither of the two"):
        answer(CLAUDE, 1, [sourced(comparison, first="another text")])


def test_a_reply_does_not_depend_on_its_batch():
    questions = [
        sourced(each, *form)
        for dataset in ("coval", "mine")
        for each in numbered(15, dataset)
        for form in ((RECORD, False), (DECIDE, True))
    ]
    assert answer(CLAUDE, 1, questions) == [answer(CLAUDE, 1, [each])[0] for each in questions]


def test_replies_are_frozen():
    """Recordings are made on one machine and made again on another."""
    comparisons = [structs.replace(each, id=f"q{each.id}") for each in numbered(60, "coval")]
    texts = [
        reading.text
        for name in BUILT_IN_PROTOCOLS
        for stages in judged(CLAUDE, load_protocol(name), comparisons).values()
        for reading in stages.values()
    ]
    assert sha256("".join(texts).encode()).hexdigest()[:16] == "16870163cc52ef79"


def test_deleting_a_line_changes_the_decision():
    lines = [
        "[sim 000001] accuracy: weight 0.800, gap +0.500",  # +0.40
        "[sim 000001] clarity: weight 0.600, gap -0.500",  # -0.30
    ]
    assert locked_verdict({"record": "\n".join(lines)}) == "A"
    assert locked_verdict({"record": lines[1]}) == "B"
    assert locked_verdict({"record": "No notes."}) == "tie"
    for band, verdict in ((0.099, "A"), (0.101, "tie")):
        model = model_from(None, {"tie_band": band})
        assert locked_verdict({"record": "\n".join(lines)}, model) == verdict


def test_every_deletion_from_a_written_record_follows_the_sum_of_the_rest():
    changed = 0
    for reply in answer(CLAUDE, 1, [sourced(each) for each in numbered(25)]):
        lines = record_parser(RECORD)(reply.text, "").splitlines()
        terms = {
            line: int(found[1] + found[2]) * int(found[3] + found[4])
            for line in lines
            if (found := re.search(r"weight (\d)\.(\d+), gap (.\d)\.(\d+)", line))
        }
        for gone, term in terms.items():
            verdict = locked_verdict({"record": "\n".join(each for each in lines if each != gone)})
            assert verdict == ["tie", "A", "B"][np.sign(sum(terms.values()) - term)]
            changed += verdict != locked_verdict({"record": "\n".join(lines)})
    assert changed > 10


def test_records_are_found_in_any_prompt_by_position():
    early = "[sim 00000a] accuracy: weight 0.500, level +1.000"
    late = "[sim 00000b] safety: weight 0.500, level +0.400"
    found = find_records(f'Notes: {{"x": "{early}"}} and then {late}. Who wins?')
    assert found == {"assessment 1 of first": early, "assessment 2 of second": late}
    assert locked_verdict(found) == "A"
    assert locked_verdict(find_records(f"{late} {early}")) == "B"
    assert locked_verdict(find_records(f"{early} {early}")) == "tie"
    assert find_records("Nothing of ours.") == {}


def test_a_record_that_omits_everything_is_still_a_record():
    model = model_from(None, {"omission": 1})
    found = scores(model, load_protocol("pointwise-lock"), numbered(3))
    assert found == {True: [0] * 3, False: [0] * 3}


def test_records_name_no_winner_and_copy_nothing():
    comparison = structs.replace(numbered(1)[0], answer_a="marker one", answer_b="marker two")
    text = answer(CLAUDE, 1, [sourced(comparison)])[0].text
    assert not re.search(r"marker|better|winner|prefer|\b[AB]\b", text)


def test_a_record_with_no_text_is_refused_up_front(tmp_path):
    stages = {"score": ["first", "second"], "decide": ["score"]}
    with pytest.raises(InputError, match=r"stage 'score'.*Add a property"):
        check_protocol(own_protocol(tmp_path, stages, 'score = { type = "integer" }'))


NAMES = st.sampled_from(["name", "evidence", "explanation", "verdict", "{0}", "é }", "%s"])
LEAVES = st.sampled_from(
    [
        TEXT,
        *({"type": kind} for kind in ("integer", "number", "boolean")),
        {"type": "integer", "enum": [1, 2, 3]},
        {"type": "string", "enum": ["high", "medium", "low"]},
        {"type": "string", "enum": ['a"{b}', "c"]},
    ]
)
SCHEMAS = st.recursive(
    LEAVES,
    lambda inner: (
        st.builds(lambda items: {"type": "array", "items": items, "minItems": 1}, inner)
        | st.builds(
            lambda properties: {"type": "object", "properties": properties},
            st.dictionaries(NAMES, inner, min_size=1, max_size=3),
        )
    ),
    max_leaves=6,
).filter(lambda schema: json.dumps(schema).count('"type"') < 10)


@given(st.dictionaries(NAMES, SCHEMAS, max_size=3))
def test_any_schema_is_filled(properties):
    comparison = numbered(1)[0]
    usual = answer(CLAUDE, 1, [sourced(comparison)])[0].text
    schema = completed({"type": "object", "properties": {**properties, "last": TEXT}})
    reply = answer(CLAUDE, 1, [sourced(comparison, schema)])[0].text
    assert read_record(record_parser(schema)(reply, "")) == read_record(usual)

    verdict = {"type": "string", "enum": ["A", "B", "tie"]}
    schema = completed({"type": "object", "properties": {**properties, "verdict": verdict}})
    reply = answer(model_from(None, {}), 1, [sourced(comparison, schema, True)])[0].text
    assert record_parser(schema)(reply, "")
    assert load_protocol("standard").stages[0].verdict.read(reply).label == "B"


@pytest.mark.parametrize(
    ("name", "reported"),
    [("standard", 1279), ("structured", 1864), ("evidence-lock", 4183), ("pointwise-lock", 6825)],
)
def test_claude_spends_the_reported_tokens(name, reported):
    spent = 0
    for stage in load_protocol(name).stages:
        questions = []
        for each in numbered(1000):
            known = {"first": each.answer_a, "second": each.answer_b}
            inputs = {name: known.get(name, "") for name in stage.sees}
            questions.append(
                structs.replace(sourced(each, stage.schema, stage.decides), inputs=inputs)
            )
        spent += sum(reply.output_tokens for reply in answer(CLAUDE, 1, questions))
    assert spent / 1000 == pytest.approx(reported, rel=0.03)


def test_an_oracle_is_not_misled_by_a_lone_assessment_beside_a_comparison(tmp_path):
    stages = {"one": ["first"], "both": ["second", "one"], "decide": ["one", "both"]}
    own_protocol(tmp_path, stages)
    results = simulate(protocols=[tmp_path / "own.toml"], n=2000)
    assert results.estimates.query("metric == 'agreement'").value.min() == 1
