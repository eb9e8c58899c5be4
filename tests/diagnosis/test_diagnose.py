import json
import tomllib
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from judgetape import Study
from judgetape.analysis.analyze import analyze_judgments
from judgetape.core.verdict import Choice
from judgetape.diagnosis.account import diagnose
from judgetape.protocols.protocol import load_protocol
from judgetape.protocols.variants.loading import load_variants
from judgetape.report.sections.diagnosis_words import diagnosis_sentences
from tests.support.judgments import judged
from tests.support.studies import SIMULATED, pairs, recorded, write_study

ROOT = Path(__file__).parents[2]
BASES = [load_protocol("structured"), load_protocol("evidence-lock")]
TABLES = {
    "again": {},
    "unweighted": {"drop": "importance"},
    "sources": {"decide_as": "record-with-sources"},
    "by": {"decider": ["j", "k"]},
}
PROTOCOLS = BASES + load_variants(
    {name: {"of": "evidence-lock", **keys} for name, keys in TABLES.items()},
    BASES,
    ["j", "k"],
    1,
    Path(),
)
COLUMNS = ("structured", "evidence-lock", "again", "unweighted", "sources")


def rows_of(cases, columns=COLUMNS, judge="j", gold=Choice.A):
    """A case such as "AA AB" has each protocol's winners in order AB and in order BA."""
    by_protocol = zip(columns, zip(*map(str.split, cases), strict=True), strict=False)
    rows = (row for name, own in by_protocol for row in judged(" ".join(own), name, judge))
    rows = [replace(row, gold=gold) for row in rows]
    lock = {(row.comparison_id, row.order): row for row in rows if row.protocol == "evidence-lock"}
    for row in rows:
        said, base = row.canonical_verdict, lock[row.comparison_id, row.order].canonical_verdict
        row.changed = said is not base if said and base else None
    return rows


def diagnosed(rows):
    return diagnose(analyze_judgments(rows), PROTOCOLS)


def lock_of(cases, **keys):
    (lock,) = diagnosed(rows_of(cases, **keys)).locks
    return lock


def values(both):
    return tuple(it and round(it.value, 9) for it in (both.agreement, both.inconsistency))


def test_a_loss_worked_by_hand():
    lock = lock_of(
        [
            "AA AB AA",  # the second reading differs
            *["AA AB AB"] * 3,  # to the first-shown answer
            "AA BA BA",  # to the second: it and one of those three are chance
            "AA BB BB",  # wrong every time
            *["AA AA AA"] * 4,
            "AA BB ?A",  # an invalid reading leaves the comparison out
        ]
    )
    assert (values(lock.loss), lock.loss.agreement.n) == ((0.35, 0.5), 10)
    assert {cause: values(part) for cause, part in lock.parts.items()} == {
        "reader_noise": (0.05, 0.1),
        "writer_noise": (0.1, 0.2),
        "position": (0.1, 0.2),
        "steady": (0.1, None),
    }
    assert lock.experiment("again").changed.value == 1 / 20
    assert lock.position_lead.value == pytest.approx(3 / 11)


PAIR = st.text("ABt", min_size=2, max_size=2)


@given(st.lists(st.tuples(PAIR, PAIR, PAIR).map(" ".join), min_size=1, max_size=12))
def test_the_parts_add_up_to_the_loss(cases):
    lock = lock_of(cases)
    parts = zip(*map(values, lock.parts.values()), strict=True)
    assert [sum(filter(None, each)) for each in parts] == pytest.approx(values(lock.loss), abs=1e-8)


@given(st.lists(st.tuples(PAIR, PAIR), min_size=1, max_size=12))
def test_protocols_that_judge_alike_leave_every_part_at_zero(verdicts):
    cases = [f"{a} {b} {b}" for pair in verdicts for a, b in (pair, pair[::-1])]
    lock = lock_of(cases)
    assert not any(value for part in lock.parts.values() for value in values(part))
    assert lock.causes == []


@pytest.mark.parametrize(
    ("faults", "causes"),
    [
        (["AA AB AA", "AA BA AA"], ["reader_noise"]),
        (["AA AB AB", "AA BA BA"], ["writer_noise"]),
        (["AA AB", "AA BA"], ["noise"]),
        (["AA BA BA", "AA BA BA"], ["position"]),
        (["AA BB BB", "AA AA AA"], ["steady"]),
        (["AA BB BB BB AA", "AA AA AA AA AA"], ["weights"]),
        (["AA BB BB BB AA", *["AA AA AA BB AA"] * 3], ["sources"]),
        (["AA BB BB", "BB AA AA"], []),
        # As many flips as before, but they now fall where the reference was right.
        (["AA AB AB", "AB BB BB"], ["steady"]),
    ],
)
def test_each_pattern_names_its_cause(faults, causes):
    sound = " ".join(["AA"] * len(faults[0].split()))
    assert lock_of(faults * 20 + [sound] * 100).causes == causes


def test_no_labels_leave_inconsistency_and_no_verdicts_leave_nothing():
    lock = lock_of(["AA AB AB"] * 20, gold=None)
    assert (values(lock.loss), lock.causes) == ((None, 1), ["position"])
    (said,) = diagnosis_sentences(diagnosed(rows_of(["AA ?? ??"]))).values()
    assert said == ["No comparison has a valid verdict in both orders, so nothing can be measured."]


def test_a_poor_writer_is_told_from_a_poor_reader():
    # On one comparison of four nobody can use k's record, and on two k misreads any record.
    by_j = rows_of(["AA AA", "AA BB", "AA BB", "AA AA"], ["evidence-lock", "by-k"])
    by_k = rows_of(["BB BB", "BB AA", "BB AA", "AA AA"], ["evidence-lock", "by-j"], "k")
    (crossing,) = diagnosed(by_j + by_k).crossings
    assert (crossing.judge, crossing.other) == ("k", "j")
    assert (crossing.as_writer.agreement.value, crossing.as_reader.agreement.value) == (-0.25, -0.5)


def test_what_is_offered_can_be_pasted_and_costs_what_was_said(cli, provider, tmp_path):
    judges = {"real": provider.judge(price={"input": 1000, "output": 1000}), "sim": SIMULATED}
    path = write_study(tmp_path, judges, 3, protocols=["evidence-lock", "pointwise-lock"])
    Study.load(path).record(progress=False, confirm=lambda plan: None)
    printed = cli("diagnose", path).stdout
    assert 'Add "structured"' in " ".join(printed.split())
    offers = json.loads(cli("diagnose", path, "--json").stdout)["offers"]
    # Six calls of the real judge, each of 100 tokens in and 50 out.
    assert (offers[0]["name"], offers[0]["calls"]) == ("again", 12)
    assert offers[0]["cost"][0] < 6 * 0.15 < offers[0]["cost"][1] < 2 * 6 * 0.15
    lines = printed[printed.index("# This ") : printed.index("Then record")]
    assert len(tomllib.loads(lines)["variants"]) == 11
    path.write_text(path.read_text() + lines)
    assert Study.load(path).plan().calls == sum(offer["calls"] for offer in offers)
    Study.load(path).record(progress=False, confirm=lambda plan: None)
    printed = cli("diagnose", path, "--all").stdout
    assert "[variants." not in printed and printed.startswith("SIMULATED")
    assert cli("diagnose", path).stdout.count("SIMULATED") == 1
    assert "as more of its record is left out" in printed and "Having sim write" in printed


def test_it_needs_a_lock_and_works_with_no_labels(cli, tmp_path):
    path = write_study(tmp_path, SIMULATED, pairs(3, gold=None), protocols=["standard"])
    assert "no lock to diagnose" in cli("diagnose", path, exit_code=2).stderr
    variants = {"omit": {"of": "evidence-lock", "omit": [0.5]}}
    path = write_study(tmp_path, SIMULATED, pairs(3, gold=None), variants=variants)
    Study.load(path).record(progress=False)
    printed = cli("diagnose", path, "--all", "--reference", "Standard").stdout
    assert "Against standard" in printed and "agreement" not in printed.lower()


def test_it_runs_on_a_real_model_s_variants(cli):
    path = ROOT / "cassettes/smollm2/variants.toml"
    said = {}
    for line in recorded(path):
        if line["stage"] == "decide" and line["protocol"] in ("evidence-lock", "again"):
            reply = line["response"]["body"]["choices"][0]["message"]["content"]
            said.setdefault((line["comparison"], line["order"]), set()).add(
                json.loads(reply)["verdict"]
            )
    changed = sum(len(verdicts) > 1 for verdicts in said.values()) / 24
    printed = " ".join(cli("diagnose", path).stdout.split())
    assert f"A second reading of the same record changes {changed:.1%}" in printed
    assert "SIMULATED" not in printed and "model-labelled" in printed
