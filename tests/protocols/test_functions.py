"""Protocols in Python: every inner call is recorded, counted and paid for once."""

import gzip
import itertools
import json
import random
import re
import time
from collections import Counter

import pytest

from judgetape import FunctionJudge, InputError, RecordingIncomplete, Reply, Study, simulate
from tests.support.studies import SIMULATED, pairs, recorded, start, write_study

pytestmark = pytest.mark.usefixtures("no_waiting")

MODULE = r"""
QUICK = {
    "name": "quick",
    "prompt": "{{ context }}\nA: {{ first }}\nB: {{ second }}\nEnd with [[A]] or [[B]].",
    "verdict": {"pattern": r"\[\[([AB])\]\]"},
    "max_tokens": 50,
}
CAREFUL = QUICK | {"name": "careful", "prompt": QUICK["prompt"] + " Others said: {{ opinions }}"}


def cascade(case):
    votes = [case.ask(QUICK, judge="cheap") for _ in range(3)]
    if len({vote.verdict for vote in votes}) == 1:
        return votes[0]
    return case.ask(CAREFUL, opinions="\n\n".join(vote.text for vote in votes))
"""
exec(MODULE, defined := {})
QUICK, CAREFUL, cascade = (defined[name] for name in ("QUICK", "CAREFUL", "cascade"))
DOLLARS_A_CALL = {"cheap": (100 * 1 + 10 * 2) / 1e6, "dear": (100 * 30 + 10 * 60) / 1e6}


@pytest.fixture
def cascade_study(provider, tmp_path):
    rng = random.Random(0)

    def respond(request):
        text = f"Because {rng.random()}. [[{rng.choice('AAAB')}]]"
        return Reply("ok", text, request.body["model"], 100, 10)

    def write(size=12):
        provider.respond = respond
        (tmp_path / "my_protocols.py").write_text(MODULE)
        cheap = provider.judge(model="cheap", price={"input": 1, "output": 2}, protocols=[])
        dear = provider.judge(model="dear", price={"input": 30, "output": 60})
        judges = {"dear": dear, "cheap": cheap}
        return write_study(tmp_path, judges, size, protocols=["my_protocols:cascade"])

    return write


def in_code(tmp_path, protocol, ask, rows=None, **keys):
    judges = {"judge": FunctionJudge(ask, version="1")}
    return Study(
        data=rows or pairs(2), judges=judges, protocols=protocol, cassette=tmp_path, **keys
    )


@pytest.mark.parametrize("way", [[], ["--batch"]])
def test_a_cascade_reports_what_the_server_counted(cli, provider, cascade_study, way):
    path = cascade_study()
    cli("record", path, "--max-cost", 5, *way)
    served = Counter(request.body["model"] for request in provider.requests)
    study = Study.load(path)
    judgments = study.replay().judgments
    assert served["cheap"] == 12 * 2 * 3 and 0 < served["dear"] < 12 * 2
    assert set(judgments.judge) == {"dear"} and set(judgments.protocol) == {"cascade"}
    assert judgments.calls.sum() == served.total()
    billed = sum(DOLLARS_A_CALL[model] * count for model, count in served.items())
    assert judgments.cost.sum() == pytest.approx(billed)
    calls = study.calls()
    assert Counter(calls.answered_by) == served
    assert set(calls.stage) == {"quick", "quick#2", "quick#3", "careful"}
    assert "quick#3" in cli("show", path, "q0").stdout
    cli("report", path, "-o", path.parent / "report.html")


def test_killed_half_way_it_buys_nothing_twice(cli, provider, cascade_study):
    path, respond = cascade_study(), provider.respond

    def until_killed(request):
        if len(provider.requests) == 40:
            run.kill()
            time.sleep(0.1)
        return respond(request)

    provider.respond = until_killed
    run = start("record", path, "--yes", "--concurrency", 1)
    run.communicate(timeout=100)
    assert len(recorded(path)) == 39
    cli("record", path, "--yes")
    assert len(provider.requests) - 1 == len(recorded(path)) == len(Study.load(path).calls())


def test_the_plan_foretells_later_calls_from_a_pilot(provider, cascade_study):
    study = Study.load(cascade_study(120))
    assert study.plan().calls == 120 * 2 * 3
    assert "not known until" in " ".join(str(study.plan()).split())
    study.pilot(40).record(progress=False)
    plan, before = study.plan(), len(provider.requests)
    study.record(progress=False)
    served = Counter(request.body["model"] for request in provider.requests[before:])
    (dear,) = (row for row in plan.rows if row.judge == "dear")
    assert 0 < dear.further.low < served["dear"] < dear.further.high < 80 * 2
    billed = sum(DOLLARS_A_CALL[model] * count for model, count in served.items())
    assert plan.cost.low < billed < plan.cost.high


def test_the_cap_holds_for_a_later_stage(provider, cascade_study):
    with pytest.raises(RecordingIncomplete, match="cap"):
        Study.load(cascade_study(40)).record(max_cost=0.05, progress=False)
    assert sum(DOLLARS_A_CALL[request.body["model"]] for request in provider.requests) <= 0.05


def test_a_change_of_logic_fails_check_and_a_new_name_costs_nothing(cli, provider, cascade_study):
    path = cascade_study()
    cli("record", path, "--yes")
    cli("check", path, "--update")
    module = path.parent / "my_protocols.py"
    module.write_text(MODULE.replace("return votes[0]", 'return "B"'))
    assert "differ" in cli("check", path, exit_code=1).output
    module.write_text(MODULE.replace("def cascade", "def renamed"))
    path.write_text(path.read_text().replace(":cascade", ":renamed"))
    assert Study.load(path).plan().calls == 0


def test_a_renamed_helper_is_asked_about_and_keeps_its_calls(tmp_path):
    def study(helper):
        def delegating(case):
            return case.ask(CAREFUL, opinions=case.ask(QUICK, judge=helper).text)

        judges = {"main": FunctionJudge(ask, "1"), helper: FunctionJudge(ask, "1", protocols=[])}
        return Study(data=pairs(2), judges=judges, protocols=delegating, cassette=tmp_path)

    def ask(messages, schema):
        asked.append(1)
        return "[[A]]"

    asked = []
    study("cheap").record()
    with pytest.raises(InputError, match="'small' lacks are stored under the name 'cheap'"):
        study("small").record()
    study("small").record(reuse=True)
    assert len(asked) == 2 * 2 * 2


def test_a_swapped_ask_speaks_of_the_cases_own_order(tmp_path):
    def both(case):
        here, there = case.ask(QUICK), case.swapped.ask(QUICK)
        assert (here.verdict, here.preference) == (there.verdict, there.preference)
        return there

    def prefers_x(messages, schema):
        asked.append(prompt := messages[-1]["content"])
        return "[[A]]" if prompt.index("-x-") < prompt.index("-y-") else "[[B]]"

    asked = []
    judgments = in_code(tmp_path, both, prefers_x).record().judgments
    assert (set(judgments.canonical_verdict), list(judgments.calls)) == ({"A"}, [1] * 4)
    assert len(asked) == len(set(asked)) == 4


def test_an_unusable_reply_can_be_tested_and_otherwise_ends_the_judgment(tmp_path):
    def careful(case):
        return "tie" if not case.ask(QUICK).ok else "A"

    def careless(case):
        try:
            return case.ask(QUICK).verdict
        except BaseException:
            return "A"

    def ask(messages, schema):
        return "No idea." if "CONTEXT-0" in messages[-1]["content"] else "[[A]]"

    rows = in_code(tmp_path, [careful, careless], ask, attempts=2).record().judgments
    first = rows[rows.comparison_id == "q0"]
    assert list(first.outcome) == ["ok", "ok", "unreadable", "unreadable"]
    assert (list(first.shown_verdict[:2]), set(first.calls)) == (["tie", "tie"], {2})


def test_text_and_data_are_the_whole_reply_and_stay_text(tmp_path):
    properties = {"why": {"type": "string"}, "verdict": {"type": "string", "enum": ["A", "B"]}}
    stage = {"name": "s", "prompt": "{{ first }}{{ second }}"}
    stage |= {"schema": {"type": "object", "properties": properties}}
    written = '{"why": "{{ context }}", "verdict": "B"}'

    def twice(case):
        said = case.ask(stage)
        assert (said.text.strip(), said.data) == (written, json.loads(written))
        return case.ask(CAREFUL, opinions=said.data["why"])

    study = in_code(
        tmp_path, twice, lambda _, schema: f"<think>?</think>{written}" if schema else "[[A]]"
    )
    study.record()
    assert "\n{{ context }}\n" in study.calls().prompt[1]


def raises(case):
    return {}[case.ask(QUICK).verdict]


def no_verdict(case):
    return case.ask(QUICK).text


def compares_the_ask(case):
    return "A" if case.ask(QUICK) == "A" else "B"


def endless(case):
    while case.ask(QUICK).ok:
        pass


def unsteady(case, counter=itertools.count()):  # noqa: B008
    return case.ask(CAREFUL, opinions=next(counter))


def tosses_a_coin(case, coin=itertools.cycle("AB")):  # noqa: B008
    return next(coin) if case.ask(QUICK).ok else "tie"


@pytest.mark.parametrize(
    ("protocol", "message", "most_calls"),
    [
        (raises, r"test_functions.py, line \d+: .* raised KeyError", 2),
        (no_verdict, "returned '\\[\\[A\\]\\]', which is no verdict", 2),
        (compares_the_ask, "Compare its `.verdict`", 0),
        (endless, "more than 100 times", 2 * 2 * 100),
        (unsteady, "asked for something else", 0),
        (tosses_a_coin, "gave another verdict", 2),
        (lambda case: "A", "def NAME", 0),
    ],
)
def test_a_faulty_function_stops_the_run(tmp_path, protocol, message, most_calls):
    asked = []
    with pytest.raises(InputError, match=message):
        study = in_code(tmp_path, protocol, lambda *_: asked.append(1) or "[[A]]", pairs(50))
        study.record(concurrency=1)
    stored = sum(len(file.read_text().splitlines()) for file in tmp_path.glob("*.jsonl"))
    assert stored == len(asked) <= most_calls


@pytest.mark.parametrize("batch", [False, True])
def test_one_judgment_finds_out_whether_a_long_function_ends(provider, tmp_path, batch):
    def long(case):
        return [case.ask(QUICK).verdict for _ in range(12)][-1]

    def record(protocol):
        judges, folder = {"judge": provider.judge()}, tmp_path / protocol.__name__
        study = Study(data=pairs(10), judges=judges, protocols=protocol, cassette=folder)
        return study.record(batch=batch, progress=False)

    provider.respond = lambda request: "[[A]]"
    assert record(long).judgments.calls.sum() == len(provider.requests) == 20 * 12
    provider.requests.clear()
    with pytest.raises(InputError, match="more than 100 times"):
        record(endless)
    assert len(provider.requests) <= 18 * 11 + 2 * 100


@pytest.mark.parametrize(
    ("stage", "keywords", "message"),
    [
        (CAREFUL, {}, "nothing fills the slot 'opinions'"),
        (CAREFUL, {"opinion": "x"}, "Did you mean 'opinions'"),
        (CAREFUL, {"opinions": ["x"]}, "was given a list"),
        (QUICK | {"prompt": "{{ gold }}"}, {}, "nothing fills the slot 'gold'"),
        (QUICK | {"sees": ["first"]}, {}, "`sees`"),
        (QUICK | {"name": "quick#2"}, {}, "name"),
        (QUICK, {"judge": "jugde"}, "Did you mean 'judge'"),
        ("standard", {}, "not valid"),
    ],
)
def test_a_faulty_ask_is_refused_before_any_call(tmp_path, stage, keywords, message):
    def mine(case):
        return case.ask(stage, **keywords)

    with pytest.raises(InputError, match=message):
        in_code(tmp_path, mine, lambda *_: 1 / 0).plan()


def test_what_needs_a_file_says_so(cli, cascade_study, tmp_path):
    with pytest.raises(InputError, match="needs a protocol file"):
        in_code(tmp_path, cascade, lambda *_: "", variants={"again": {"of": "cascade"}})
    with pytest.raises(InputError, match="needs a protocol file"):
        simulate("paper-gpt", protocols=[cascade])
    assert "protocol file" in cli("simulate", "--protocol", "a:cascade", exit_code=2).output


def test_selfcheck_finds_a_function_that_has_the_verdict_backwards(cli, cascade_study):
    path = cascade_study()
    cli("selfcheck", path)
    backwards = 'return "B" if votes[0].verdict == "A" else "A"'
    (path.parent / "my_protocols.py").write_text(MODULE.replace("return votes[0]", backwards))
    assert "cascade: 0 of the 80" in " ".join(cli("selfcheck", path, exit_code=1).stdout.split())


def test_a_simulated_judge_reads_a_record_from_any_slot(tmp_path):
    def lock(case):
        notes = case.ask({"name": "notes", "prompt": "A: {{ first }} B: {{ second }} Take notes."})
        return case.ask(QUICK | {"prompt": "{{ mine }} End with [[A]] or [[B]]."}, mine=notes.text)

    study = Study(
        data=pairs(20), judges={"j": {"provider": "simulated"}}, protocols=lock, cassette=tmp_path
    )
    assert study.record().estimate("j", "lock").value == 1


def test_a_files_stage_takes_a_judge_and_a_judge_takes_protocols(provider, tmp_path):
    notes = {"name": "notes", "sees": ["first"], "prompt": "{{ first }}", "judge": "helper"}
    decide = QUICK | {"sees": ["notes"], "prompt": "{{ notes }}"}
    provider.respond = lambda request: "[[A]]"
    judges = {
        "main": provider.judge(model="main"),
        "helper": provider.judge(model="helper", protocols=[]),
        "other": SIMULATED | {"protocols": ["standard"]},
    }
    keys = {"protocols": [{"name": "mine", "stages": [notes, decide]}], "cassette": tmp_path}
    study = Study(data=pairs(2), judges=judges, variants={"again": {"of": "mine"}}, **keys)
    rows = study.record().judgments
    cells = {("main", "mine"), ("main", "again"), ("other", "standard")}
    assert set(zip(rows.judge, rows.protocol, strict=True)) == cells
    assert Counter(it.body["model"] for it in provider.requests) == {"helper": 4, "main": 8}


def test_llmbars_swap_as_published(shared, tmp_path):
    folder = shared / "data" / "llmbar"
    lines = gzip.decompress((folder / "swap.jsonl.gz").read_bytes()).splitlines()
    known = {(it["system"], it["user"]): it["reply"] for it in map(json.loads, lines)}
    templates = json.loads((folder / "templates.json").read_text())["CoT"]
    templates |= json.loads((folder / "swap-template.json").read_text())

    def stage(name, pattern):
        slots = {"input": "context", "output_1": "first", "output_2": "second"}
        slots |= {"explanation_1": "for_first", "explanation_2": "for_second"}
        prompt = templates[name]["user"].format_map({k: f"{{{{ {v} }}}}" for k, v in slots.items()})
        verdict = {"pattern": pattern, "pick": "first", "labels": {"a": "A", "b": "B"}}
        keys = {"system": templates[name]["system"], "quote": False, "strip": True}
        return {"name": name.rpartition("/")[2], "prompt": prompt, "verdict": verdict, **keys}

    reason = stage("CoT", r"[Oo]utput \(([ab])\) is better")
    synthesis = stage("swap_and_synthesize/Swap", r"Output \(([ab])\)")

    def swap(case):
        here, there = case.ask(reason), case.swapped.ask(reason)
        if here.verdict == there.verdict:
            return here
        other = {"a": "b", "b": "a"}
        turned = re.sub(r"(?<=[Oo]utput \()[ab](?=\))", lambda it: other[it[0]], there.text)
        sides = (here.text, turned) if here.verdict == "A" else (turned, here.text)
        return case.ask(synthesis, for_first=sides[0], for_second=sides[1])

    def published(messages, schema):
        asked.append(exchange := tuple(message["content"] for message in messages))
        return known[exchange]

    asked = []
    rows = [
        {"id": number, "context": it["input"], "answer_a": it["output_1"]}
        | {"answer_b": it["output_2"], "gold": "AB"[it["label"] - 1]}
        for number, it in enumerate(json.loads((folder / "dataset.json").read_text()))
    ]
    results = in_code(tmp_path, swap, published, rows).record()
    table = results.judgments
    assert len(asked) == table.calls.sum() == 214
    assert results.estimate("judge", "swap").value == pytest.approx(0.945)
    assert (table.canonical_verdict == table.gold).groupby(table.comparison_id).all().sum() == 93
    assert results.estimate("judge", "swap", "inconsistency").value == pytest.approx(0.03)


def from_the_other_order(case):
    """Only the order BA is careful, and the order AB hangs on what it said."""
    if case.sources["first"] < case.sources["second"]:
        return case.swapped.ask(QUICK)
    return case.ask(CAREFUL, opinions="none")


def test_a_useless_reply_in_the_other_order_is_shown_and_asked_again(tmp_path, capsys):
    is_mended = False

    def ask(messages, schema):
        return "[[A]]" if is_mended or "Others said" in messages[-1]["content"] else "No idea."

    study = in_code(tmp_path, from_the_other_order, ask, attempts=1)
    assert study.record(allow_invalid=True).judgments.canonical_verdict.isna().sum() == 2
    assert "No idea." in capsys.readouterr().err
    is_mended = True
    assert study.record(retry_invalid=True).judgments.canonical_verdict.notna().all()


def test_a_verdict_without_the_data_that_a_function_reads_is_explained(tmp_path):
    fields = {"winner": {"type": "string", "enum": ["A", "B"]}, "why": {"type": "string"}}
    stage = QUICK | {
        "schema": {"type": "object", "properties": fields},
        "verdict": {"field": "winner"},
    }

    def reads_data(case):
        return case.ask(stage).data["winner"]

    with pytest.raises(RecordingIncomplete, match="This one is unreadable"):
        in_code(tmp_path, reads_data, lambda messages, schema: '{"winner": "A"}').record()


def test_functions_that_begin_alike_keep_their_own_replies_when_both_are_renamed(tmp_path):
    rng, prompts = random.Random(0), []

    def ask(messages, schema):
        prompts.append(messages)
        return f"Because {rng.random()}. [[{rng.choice('AB')}]]"

    def replies(*names):
        def on_conflict(case):
            here, there = case.ask(QUICK), case.swapped.ask(QUICK)
            return here if here.verdict == there.verdict else case.ask(CAREFUL, opinions=here.text)

        def always(case):
            return case.ask(CAREFUL, opinions=f"Swapped: {case.swapped.ask(QUICK).text}")

        on_conflict.__name__, always.__name__ = names
        study = in_code(tmp_path, [on_conflict, always], ask, pairs(8))
        study.record()
        calls = study.calls()
        return [sorted(calls.reply[calls.protocol == name]) for name in names]

    before, bought = replies("z", "a"), len(prompts)
    assert replies("conflict", "always") == before
    assert len(prompts) == bought
