"""What a variant does to a record, and what a study refuses before any call."""

import json
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from judgetape.core.errors import InputError
from judgetape.core.judgment import JudgmentKey
from judgetape.diagnosis.roles import role_of
from judgetape.protocols.call import render_call
from judgetape.protocols.protocol import load_protocol, protocol_of
from judgetape.protocols.variants.edits import Cut, Drop, Edit, Omit, edited
from judgetape.protocols.variants.loading import load_variants
from judgetape.report.figures.flow_layout import diagram_of, layers_of
from judgetape.simulation.flows import Flow

LOCK = load_protocol("evidence-lock")
SCHEMA = LOCK.stages[0].schema
PROSE = protocol_of(
    {
        "name": "prose",
        "stages": [
            {"name": "notes", "sees": ["first", "second"], "prompt": "{{ first }} {{ second }}"},
            {
                "name": "pick",
                "sees": ["notes"],
                "prompt": "{{ notes }}",
                "verdict": {"pattern": r"\[\[(.)\]\]", "labels": {"1": "A", "2": "B"}},
            },
        ],
    },
    "prose",
)
BASES = ("standard", "pointwise-lock", "revisable-lock", "rating")
PROTOCOLS = [LOCK, PROSE, *map(load_protocol, BASES)]


def variants(**table):
    table = {"of": "evidence-lock"} | table
    return load_variants({"v": table}, PROTOCOLS, ["gpt", "claude"], 1, Path("study.toml"))


def record(count):
    criteria = [
        {"name": f"c{at}", "importance": "medium", "evidence_a": "naïve 😀 x", "evidence_b": ""}
        for at in range(count)
    ]
    return json.dumps({"criteria": criteria}, indent=2, ensure_ascii=False)


def kept(share, draws, count=12):
    text = edited(record(count), SCHEMA, [Omit(share)], draws)
    return [item["name"] for item in json.loads(text)["criteria"]]


def test_the_edited_form_is_the_recorded_one_less_what_was_taken():
    assert edited(record(1), SCHEMA, [Drop(["evidence_b", "name"]), Cut(7)], "") == (
        '{\n  "criteria": [\n    {\n      "importance": "medium",\n'
        '      "evidence_a": "naïve 😀"\n    }\n  ]\n}'
    )
    assert '"medium"' in edited(record(1), SCHEMA, [Cut(1)], "")
    assert edited(record(3), SCHEMA, [Cut(999)], "") == record(3)
    assert edited("free text", None, [Cut(4)], "") == "free"


@given(st.floats(0, 1), st.floats(0, 1), st.text(max_size=5))
def test_a_larger_share_omits_what_a_smaller_one_does(one, other, draws):
    fewer, more = kept(max(one, other), draws), kept(min(one, other), draws)
    assert fewer == [name for name in more if name in fewer]


def test_items_are_omitted_with_the_chance_that_is_given():
    # 4,000 draws have a standard error of 0.007.
    assert len(kept(0.25, "x", 4000)) / 4000 == pytest.approx(0.75, abs=0.025)
    assert (len(kept(0, "x")), len(kept(1, "x"))) == (12, 0)
    assert kept(0.5, "x") != kept(0.5, "y")


def test_a_swap_omits_by_the_draws_of_the_record_that_it_reads():
    """Worked apart from the product: an item stays if the first six bytes of the SHA-256 of
    `1/q7/AB/2/STAGE/criteria/INDEX` are at least half their range. Recordings depend on this."""
    (variant,) = variants(of="pointwise-lock", swap=True, omit=0.5)
    criteria = [{"name": str(at), "importance": "low", "evidence": ""} for at in range(8)]
    records = dict.fromkeys(("assess-first", "assess-second"), json.dumps({"criteria": criteria}))
    shown = variant.shown(records, JudgmentKey("gpt", "v", "pairs", "q7", "BA", 2))
    assert {
        slot: "".join(item["name"] for item in json.loads(text)["criteria"])
        for slot, text in shown.items()
    } == {"assess-first": "01367", "assess-second": "46"}


def test_an_edit_that_others_do_not_know_is_never_taken_for_no_change():
    class First(Edit):
        key, description = "first", "with only its first criterion"

        def objection(self, schemas):
            return None

        def keeps_item(self, index, draws):
            return index == 0

    variant = replace(variants()[0], edits=(First(True),))
    key = JudgmentKey("gpt", "v", "pairs", "q7", "AB", 1)
    assert variant.shown({"record": record(3)}, key) == {"record": record(1)}
    assert role_of(variant, "gpt") == "other"
    with pytest.raises(InputError, match="cannot run first = True"):
        Flow.of(variant)


def test_lists_make_a_series():
    series = variants(omit=[0.25, 1], decider=["gpt", "Claude"], cut=80)
    assert [(each.name, each.edits, each.decider) for each in series] == [
        ("v-0.25-gpt", (Omit(0.25), Cut(80)), "gpt"),
        ("v-0.25-Claude", (Omit(0.25), Cut(80)), "claude"),
        ("v-1-gpt", (Omit(1), Cut(80)), "gpt"),
        ("v-1-Claude", (Omit(1), Cut(80)), "claude"),
    ]


@pytest.mark.parametrize(
    ("base", "expected"),
    [
        ("evidence-lock", ["RECORD"]),
        ("revisable-lock", ["REVISE"]),
        ("prose", ["NOTES"]),
        ("pointwise-lock", ["ASSESS-FIRST", "ASSESS-SECOND"]),
    ],
)
def test_another_prompt_gets_the_records_that_the_base_decided_from(base, expected):
    (variant,) = variants(of=base, decide_as="record-with-sources")
    names = ("context", "first", "second", *(stage.name for stage in variant.stages))
    prompt = render_call(variant.stages[-1], {name: name.upper() for name in names}).prompt
    quoted = [part.partition("\n")[0] for part in prompt.split("<quoted_text>\n")[1:]]
    assert quoted == ["CONTEXT", "FIRST", "SECOND", *expected]


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ({"of": "evidence-lok"}, "no protocol 'evidence-lok'. Did you mean 'evidence-lock'"),
        ({"of": "v"}, "is a variant itself"),
        ({"of": "standard"}, "none to reuse"),
        ({"of": "rating"}, "none to reuse"),
        ({"drop": ["importants"]}, "no field 'importants'. Did you mean 'importance'"),
        ({"drop": ["verdict"]}, "no field 'verdict'"),
        ({"dorp": ["importance"]}, "Did you mean 'drop'"),
        ({"omit": 50}, "omit.*less than or equal to 1"),
        ({"omit": []}, "at least 1 item"),
        ({"omit": [0.5, 0.5]}, "'v-0.5' is taken"),
        ({"cut": -1}, "cut.*greater than or equal to 0"),
        ({"cut": list(range(51))}, "more than 50 variants"),
        ({"swap": True}, "nothing to swap"),
        ({"of": "prose", "omit": 0.5}, "is free text"),
        ({"decider": "gtp"}, "no judge 'gtp'"),
        ({"decide_as": "standard"}, "takes no record"),
        ({"decide_as": "pointwise-lock"}, "takes 2 records of one answer"),
        ({"decide_as": "nothing"}, "Unknown protocol"),
    ],
)
def test_a_variant_that_cannot_work_is_refused(table, cause):
    with pytest.raises(InputError, match=f"study.toml: variants.v: .*{cause}"):
        variants(**table)


@pytest.mark.parametrize(
    ("protocol", "texts"),
    [
        (
            lambda: variants(drop="importance", decider="gpt")[0],
            ["record\n(reused)", "drop\nimportance", "decide by\ngpt", "A, B or tie"],
        ),
        (lambda: PROSE, ["notes", "pick", "A or B"]),
        (lambda: load_protocol("reference-guided"), ["reference", "decide", "A, B or tie"]),
    ],
)
def test_a_flow_shows_what_is_reused_edited_and_given(protocol, texts):
    assert [box.text for box in diagram_of(protocol()).boxes[3:]] == texts


def test_in_a_flow_an_edited_record_reaches_the_decision_only_through_its_edits():
    (variant,) = variants(of="pointwise-lock", cut=9, swap=True)
    assert [len(layer) for layer in layers_of(variant)] == [3, 2, 1, 1, 1]


def test_a_flow_of_scores_ends_in_their_comparison():
    kinds = [(box.kind, box.text) for box in diagram_of(load_protocol("rating")).boxes[3:]]
    assert [kind for kind, _ in kinds] == ["call", "call", "decision", "ending"]
    assert kinds[2][1] == "higher\nscore"
