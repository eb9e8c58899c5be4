import re

import numpy as np
import pytest
from msgspec import structs

from judgetape.core.errors import InputError
from judgetape.core.verdict import Choice, Position
from judgetape.protocols.protocol import STARTER_PROTOCOLS, load_protocol, protocol_of
from judgetape.simulation.flows import Flow
from judgetape.simulation.labels import label_problems, labels_meant, labels_untold
from judgetape.simulation.parameters import HUGE, model_from
from judgetape.simulation.phrases import phrase
from judgetape.simulation.roles import check_protocol
from judgetape.simulation.verdicts import SimulatedPairs
from judgetape.simulation.world import numbered_keys
from tests.support.simulated_calls import judged, numbered, scores

ORACLE, CLAUDE = model_from(None, {}), model_from("paper-claude", {})
AB = "Answer A:\n{{ first }}\nAnswer B:\n{{ second }}\n"
NUMBERED = "<response_1>{{ first }}</response_1>\n<response_2>{{ second }}</response_2>\n"
BOOLEAN = {"type": "object", "properties": {"first_is_better": {"type": "boolean"}}}

# A prompt, a pattern or a schema, and the labels for the first answer, the second and a tie.
CASES = [
    (AB + '"[[A]]" if assistant A is better, "[[C]]" for a tie.', r"\[\[(\w)\]\]", "A", "B", "C"),
    ("# Output (a):\n{{ first }}\n# Output (b):\n{{ second }}", r"(?m)^ ?Output \((a|b)\)", *"ab"),
    (AB, r"(?i)answer\s+([AB]) is better", "A", "B"),
    (AB, r"\b([AB])\b", "A", "B"),
    (AB, r"Verdict:\s*\**(\S+)$", "B<A", "A<B", "A=B"),
    ("Answer A: {{ second }}\nAnswer B: {{ first }}", r"<winner>(.*?)</winner>", "B", "A", "tie"),
    (NUMBERED, r"(?<=Best: )(\d)", "1", "2", "0"),
    (NUMBERED + "Say 1 if response 2 is better, and 2 if response 1 is.", r"^(\d)", "2", "1"),
    ("Model m: {{ first }}\nModel M: {{ second }}", r"^([mM])$", "m", "M"),
    (AB + "If A is better, write UP. If B is better, write DOWN.", "(UP|DOWN)", "UP", "DOWN"),
    (AB + "Write 1 if the first is better, otherwise 0.", r"(\d)\s*$", "1", "0"),
    (AB + "Is answer B better?", "(yes|no)", "no", "yes"),
    (AB, BOOLEAN, "true", "false"),
]


def deciding(prompt, form, *labels):
    stage = {"name": "decide", "sees": ["first", "second"], "prompt": prompt, "quote": False}
    verdict = {"labels": dict(zip(labels, ("A", "B", "tie"), strict=False))}
    if isinstance(form, str):
        stage["verdict"] = verdict | {"pattern": form}
    else:
        stage |= {"schema": form, "verdict": verdict | {"field": "first_is_better"}}
    return protocol_of({"name": "own", "stages": [stage]}, "own.toml")


def rating(sees=(["first"], ["second"]), compare=("one", "two"), **keys):
    stages = [
        {"name": name, "sees": own, "prompt": " ".join(f"{{{{ {it} }}}}" for it in own), **keys}
        for name, own in zip(("one", "two"), sees, strict=True)
    ]
    sides = dict(zip(("first", "second"), compare, strict=True))
    return protocol_of({"name": "own", "stages": stages, "compare": sides}, "own.toml")


def by_arrays(model, protocol, count):
    sample = SimulatedPairs(numbered_keys(1, "mine", range(count)), "sim")
    flow = Flow.of(protocol)
    return {leads: sample.verdicts(model.base, flow, leads).tolist() for leads in (True, False)}


@pytest.mark.parametrize("case", CASES)
def test_an_oracle_is_always_right_and_always_wrong_under_a_reversed_map(case):
    prompt, form, first, second, *tie = case
    right, reversed_ = deciding(*case), deciding(prompt, form, second, first, *tie)
    for protocol, score in ((right, 1), (reversed_, -1)):
        expected = {True: [score] * 12, False: [score] * 12}
        assert scores(ORACLE, protocol, numbered(12)) == expected == by_arrays(ORACLE, protocol, 12)
    assert not label_problems(right) and not labels_untold(right)
    assert len(label_problems(reversed_)) == 2


@pytest.mark.parametrize(
    ("prompt", "labels"),
    [(AB, ["foo", "bar"]), (AB + "Which answer is worse?", ["B", "A"]), (NUMBERED, ["0", "1"])],
)
def test_labels_that_only_the_map_explains_are_named(prompt, labels):
    protocol = deciding(prompt, r"=(\w+)", *labels)
    assert labels_untold(protocol) == labels and not label_problems(protocol)


def test_a_clearer_lead_earns_the_stronger_label():
    protocol = load_protocol("five-level")
    assert labels_meant(protocol)[Position.SECOND] == ["B>A", "B>>A"]
    said = [it["decide"].label for it in judged(ORACLE, protocol, numbered(300)).values()]
    # The true margin is N(0, 1), so it passes 1 in size 31.7% of the time.
    assert np.mean([">>" in label for label in said]) == pytest.approx(0.317, abs=0.07)


def test_a_forced_choice_never_ties():
    found = scores(model_from(None, {"tie_band": HUGE}), deciding(*CASES[1]), numbered(20))
    assert found == {True: [1] * 20, False: [1] * 20}


@pytest.mark.parametrize("name", [name for name in STARTER_PROTOCOLS if "reference" not in name])
def test_text_and_arrays_agree_on_the_starters(name):
    protocol = load_protocol(name)
    assert scores(CLAUDE, protocol, numbered(150)) == by_arrays(CLAUDE, protocol, 150)


@pytest.mark.parametrize(
    "keys",
    [
        {"score": {"range": [0, 9]}},
        {"score": {"pattern": r"Score: (\d)\b", "range": [1, 5]}},
        {"score": {"pattern": r"(-?\d+(?:\.\d)?)"}},
        {
            "score": {"field": "grade"},
            "schema": {
                "type": "object",
                "properties": {"grade": {"type": "integer", "enum": [5, 1, 3]}},
            },
        },
    ],
)
def test_an_oracle_s_scores_may_tie_but_never_err(keys):
    found = scores(ORACLE, rating(**keys), numbered(60))
    assert found == by_arrays(ORACLE, rating(**keys), 60)
    assert -1 not in found[True] and found[True].count(1) > 20
    assert 1 not in scores(ORACLE, rating(compare=("two", "one"), **keys), numbered(20))[True]


def test_what_the_model_cannot_act_on_is_refused_by_name():
    with pytest.raises(InputError, match=r"stage 'one'.*both answers"):
        check_protocol(rating((["first", "second"], ["second"]), score={"range": [1, 5]}))
    with pytest.raises(InputError, match=r"stage 'decide'.*reads 'B'"):
        check_protocol(deciding(AB, "(A|B)(?<!B)", "A", "B"))


@pytest.mark.parametrize(
    "pattern",
    [
        r"(?:Final )?[Vv]erdict\W{2,}(\w+)",
        r"[^\s\d]{2}(X)(?=\.)",
        r"(?:none|is (X))\s+\1",
        "a.(X)+",
    ],
)
def test_a_phrase_matches_its_pattern(pattern):
    assert re.search(pattern, phrase(re.compile(pattern), "X"))[1] == "X"


def test_an_oracle_ties_on_a_tie_label_and_leans_to_neither_answer_without_a_label():
    standard = load_protocol("standard")

    def verdicts(gold):
        comparisons = [structs.replace(each, gold=gold) for each in numbered(200)]
        found = judged(ORACLE, standard, comparisons)
        return [[found[n, order]["decide"].verdict for n in range(200)] for order in ("AB", "BA")]

    assert verdicts(Choice.TIE) == [[Position.TIE] * 200] * 2
    one, other = verdicts(None)
    assert 75 < one.count(Position.FIRST) < 125
    assert all({a, b} == {Position.FIRST, Position.SECOND} for a, b in zip(one, other, strict=True))
