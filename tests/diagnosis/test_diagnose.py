import json
import tomllib
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from benchmarks.planted_faults import FAULTS, VARIANTS, study_of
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
LOCK = "evidence-lock"
BOTH = ["writer", "reader"]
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


def diagnosed(rows, **options):
    return diagnose(analyze_judgments(rows, **options), PROTOCOLS, ["j", "k"])


def lock_of(cases, **keys):
    (lock,) = diagnosed(rows_of(cases, **keys)).locks
    return lock


def values(both):
    return tuple(it and round(it.value, 9) for it in (both.agreement, both.inconsistency))


def test_a_loss_worked_by_hand():
    cases = [
        *["AA AB AB"] * 3,  # to the first-shown answer
        "AA BA AA",  # to the second: it and one of those three are chance
        "AA BB BB",  # wrong every time
        "AA ?A AA",
        *["AA AA AA"] * 4,
    ]
    lock = lock_of(cases)
    assert (values(lock.loss), lock.loss.agreement.n) == ((0.35, 0.5), 10)
    assert {symptom: values(part) for symptom, part in lock.parts.items()} == {
        "unsteady": (0.1, 0.2),
        "position": (0.1, 0.2),
        "steady": (0.1, None),
        "missing": (0.05, 0.1),
    }
    assert (lock.invalid.value, lock.experiment("again").changed.value) == (1 / 20, 1 / 20)
    (lock,) = diagnosed(rows_of(cases), invalid="exclude").locks
    assert (lock.loss.agreement.value, lock.invalid.value) == (pytest.approx(3 / 9), 1 / 20)


PAIR = st.text("ABt?", min_size=2, max_size=2)


@given(st.lists(st.tuples(PAIR, PAIR, PAIR).map(" ".join), min_size=1, max_size=12))
def test_the_parts_add_up_to_the_loss(cases):
    lock = lock_of([*cases, "AA AA AA"])
    parts = zip(*map(values, lock.parts.values()), strict=True)
    assert [sum(filter(None, each)) for each in parts] == pytest.approx(values(lock.loss), abs=1e-8)


@given(st.lists(st.tuples(PAIR, PAIR), min_size=1, max_size=12))
def test_protocols_that_judge_alike_leave_every_part_at_zero(verdicts):
    cases = [f"{a} {b} {b}" for pair in verdicts for a, b in (pair, pair[::-1])]
    lock = lock_of([*cases, "AA AA AA"])
    assert not any(value for part in lock.parts.values() for value in values(part))
    assert lock.blames == lock.symptoms == []


@pytest.mark.parametrize(
    ("faults", "symptoms"),
    [
        (["AA AB AA", "AA BA AA"], ["unsteady"]),
        (["AA AB AB", "AA BA BA"], ["unsteady"]),
        # A guess is wrong twice as often as it flips one way, and that is no steady error.
        (["AA AB", "AA BA", "AA BB", "AA AA"], ["unsteady"]),
        (["AA BA BA", "AA BA BA"], ["position"]),
        (["AA BB BB", "AA AA AA"], ["steady"]),
        # As many flips as before, but they now fall where the reference was right.
        (["AA AB AB", "AB BB BB"], ["steady"]),
        (["AA BB", "AA BB", "AA AB", "AA AB"], ["steady", "position"]),
    ],
)
def test_a_symptom_alone_blames_neither_stage(faults, symptoms):
    sound = " ".join(["AA"] * len(faults[0].split()))
    lock = lock_of(faults * 20 + [sound] * 100)
    assert (lock.symptoms, lock.blames, lock.evidence) == (symptoms, BOTH, [])


@pytest.mark.parametrize("gold", [Choice.A, None])
@pytest.mark.parametrize(
    ("faults", "with_its_own", "blames", "shown"),
    [
        (["AA AB AA"], "AA", ["reader"], ["reader"]),
        (["AA AB AB"], "AA", ["writer"], ["writer"]),
        (["AA AB AB"], None, ["writer"], ["writer"]),
        (["AA AB AB", "AA AB AA"], "AA", BOTH, BOTH),
        # The second reader does as badly with its own records, so it may share the fault.
        (["AA AB AB"], "AB", BOTH, []),
        # It does worse than the first, and nothing shows that it can read at all.
        (["AA AB BB"], None, BOTH, []),
        # It guesses, or says "tie", where the record left the first to go by position.
        (["AA AB AA", "AA AB BB", "AA AB tt"], "AA", ["writer"], ["writer"]),
    ],
)
def test_a_second_reader_tells_the_stages_apart(faults, with_its_own, blames, shown, gold):
    cases = faults * 40 + ["AA AA AA"] * 100
    rows = rows_of(cases, ["structured", "evidence-lock", "by-k"], gold=gold)
    if with_its_own:
        own = [with_its_own] * 40 * len(faults) + ["AA"] * 100
        rows += rows_of(own, ["evidence-lock"], "k", gold)
    lock = diagnosed(rows).locks[0]
    assert (lock.blames, [found.stage for found in lock.evidence]) == (blames, shown)


def test_weights_that_cannot_matter_do_not_blame_the_reader():
    # Every record is blank, so the reader says "tie" with the weights and without them.
    rows = rows_of(["AA tt tt tt"] * 200)
    for row in rows:
        row.weights_vary = True
    assert diagnosed(rows).locks[0].blames == BOTH


def test_a_lock_with_no_valid_record_is_blamed_on_its_writer():
    rows = rows_of(["AA ??"] * 20)
    for row in rows:
        row.record_failed = row.outcome != "ok"
    ((loss, _, blame),) = diagnosis_sentences(diagnosed(rows)).values()
    assert "adds 100.0 points" in loss and blame.startswith(
        "Blame: The writer. The evidence record"
    )


@pytest.fixture(scope="module")
def planted(tmp_path_factory):
    """Each fault's diagnosis, with a second reader and without one."""
    faults = [*FAULTS["writer"], *FAULTS["reader"], "sound"]
    folder = tmp_path_factory.mktemp("planted")
    study = study_of(faults, 300, 3, folder, variants=VARIANTS)
    results = study.record(progress=False, allow_invalid=True)
    free = [protocol for protocol in PROTOCOLS if protocol.name in COLUMNS]
    diagnoses = study.diagnose().diagnosis, diagnose(results, free, faults)
    return [{lock.judge: lock for lock in diagnosis.locks} for diagnosis in diagnoses]


@pytest.mark.parametrize(
    ("stage", "fault"), [(stage, fault) for stage, faults in FAULTS.items() for fault in faults]
)
def test_a_planted_fault_is_never_blamed_on_the_other_stage(planted, stage, fault):
    with_second, without = planted
    shows_for_free = fault in ("flattens", "garbles", "unweighted", "hasty", "mute")
    assert with_second[fault].blames == [stage]
    assert without[fault].blames == ([stage] if shows_for_free else BOTH)
    assert with_second["sound"].blames == []


def test_one_screen_ends_in_the_experiment_that_settles_it(cli, tmp_path):
    sound = {"provider": "simulated", "noise": 0.1}
    judges = {"shaky": sound | {"reader_noise": 3}, "drifting": sound | {"drift": 3}, "ok": sound}
    protocols = ["structured", "evidence-lock", "pointwise-lock", "revisable-lock"]
    variants = {"again": {"of": "evidence-lock"}}
    path = write_study(tmp_path, judges, 40, protocols=protocols, variants=variants)
    cli("record", path)
    printed = cli("diagnose", path).stdout
    assert len(printed.splitlines()) <= 30 and printed.count("[variants.") == 1
    assert "The writer or the reader" in printed and "again" not in printed
    found = json.loads(cli("diagnose", path, "--json").stdout)
    best = found["next"]
    assert best["table"]["decider"] != "shaky" and best["calls"] == 3 * 80
    agains = [(it["name"], it["table"]["of"]) for it in found["offers"] if it["role"] == "again"]
    assert agains == [(f"{lock}-again", lock) for lock in protocols[2:]]


@pytest.mark.parametrize("options", [{}, {"invalid": "exclude"}, {"intervals": "bootstrap"}])
@pytest.mark.parametrize("reference", ["standard", "structured"])
def test_the_loss_is_the_results_own_contrast(options, reference):
    cases = ["AA AA AB", "AA A? BB", "AB AA ?A", "BB AA AA", "AA AA AA"] * 8
    rows = rows_of(cases, ["standard", "structured", "evidence-lock"])
    results = analyze_judgments(rows, reference=reference, **options)
    (lock,) = diagnose(results, [load_protocol("standard"), *BASES], ["j"]).locks
    lost, added = lock.loss
    for metric, figures in (
        ("agreement", (-lost.value, -lost.high, -lost.low)),
        ("inconsistency", (added.value, added.low, added.high)),
    ):
        row = results.contrast("j", "evidence-lock", reference, metric)
        assert figures == pytest.approx((row.value, row.low, row.high), abs=1e-12)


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
    printed = cli("diagnose", path, "--all").stdout
    assert 'Add "structured"' in " ".join(printed.split())
    offers = json.loads(cli("diagnose", path, "--json").stdout)["offers"]
    # Six calls of the real judge, each of 100 tokens in and 50 out.
    assert (offers[1]["name"], offers[1]["calls"]) == ("again", 12)
    assert offers[1]["cost"][0] < 6 * 0.15 < offers[1]["cost"][1] < 2 * 6 * 0.15
    lines = printed[printed.index("# This ") : printed.index("Add that")]
    assert len(tomllib.loads(lines)["variants"]) == len(offers) == 11
    path.write_text(path.read_text() + lines)
    assert Study.load(path).plan().calls == sum(offer["calls"] for offer in offers)
    Study.load(path).record(progress=False, confirm=lambda plan: None)
    printed = cli("diagnose", path, "--all").stdout
    assert "[variants.again" not in printed and printed.startswith("SIMULATED")
    assert cli("diagnose", path).stdout.count("SIMULATED") == 1
    assert "as more of its record is left out" in printed and "read by sim" in printed


def test_a_judge_that_only_reads_is_offered_and_each_judge_has_its_own_reference(tmp_path):
    judges = {
        "shaky": {"provider": "simulated", "reader_noise": 3, "protocols": ["standard", LOCK]},
        "other": {"provider": "simulated", "protocols": ["structured"]},
        "spare": {"provider": "simulated", "noise": 0.1, "protocols": []},
    }
    variants = {"by-other": {"of": LOCK, "decider": "other"}}
    protocols = ["standard", "structured", LOCK]
    study = Study.load(write_study(tmp_path, judges, 40, protocols=protocols, variants=variants))
    study.record(progress=False)
    (lock,) = study.diagnose().diagnosis.locks
    assert (lock.reference, lock.blames) == ("standard", ["reader"])
    del judges["other"]
    report = Study.load(write_study(tmp_path, judges, 40, protocols=protocols[::2])).diagnose()
    assert (report.next.table["decider"], report.next.calls) == ("spare", 80)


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
    printed = " ".join(cli("diagnose", path, "--all").stdout.split())
    assert f"A second reading of the same record changes {changed:.1%}" in printed
    assert "More comparisons would tell most" in printed
    assert "SIMULATED" not in printed and "model-labelled" in printed


def test_a_lock_that_stopped_early_has_its_looks_interval_and_its_whole_price(tmp_path):
    claims = {"loses": {"protocol": "evidence-lock", "reference": "structured", "below": 0}}
    keys = {"protocols": ["structured", "evidence-lock"], "claims": claims, "stop_early": True}
    judge = {"provider": "simulated", "omission": 0.9}
    study = Study.load(write_study(tmp_path, judge, 200, **keys))
    contrast = study.record(progress=False).contrast("judge", "evidence-lock", "structured")
    assert contrast.n < 200
    report = study.diagnose()
    assert f"[{-100 * contrast.high:.1f}, {-100 * contrast.low:.1f}]" in " ".join(
        str(report).split()
    )
    again = next(offer for offer in report.offers if offer.role == "again")
    write_study(tmp_path, judge, 200, **keys, variants={again.name: again.table})
    assert again.calls == Study.load(tmp_path).plan().calls
