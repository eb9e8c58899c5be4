"""Each kind of pipeline bug is planted in turn, and selfcheck must name it."""

import copy
from pathlib import Path

import numpy as np
import pytest

from judgetape.analysis import analyze, summaries
from judgetape.core.verdict import Choice, Position, to_canonical
from judgetape.protocols import call as calls
from judgetape.protocols.inputs import sources_shown
from judgetape.protocols.protocol import STARTER_PROTOCOLS
from judgetape.study import playback, tape, walk
from tests.support.studies import MINE, SIMULATED, pairs, write_study


def not_mapped_back(patch):
    patch.setattr(walk, "to_canonical", lambda shown, order: Choice(shown.value))


def mapped_twice(patch):
    def twice(shown, order):
        return to_canonical(Position(to_canonical(shown, order).value), order)

    patch.setattr(walk, "to_canonical", twice)


def not_swapped(patch):
    patch.setattr(walk, "sources_shown", lambda comparison, *_: sources_shown(comparison, "AB"))


def sources_leaked(patch):
    def leaking(stage, known):
        call = calls.render_call(stage, known)
        return calls.Call(
            stage,
            1,
            {name: text + known["first"] * stage.decides for name, text in call.inputs.items()},
        )

    patch.setattr(tape, "render_call", leaking)


def invalid_as_tie(patch, is_affected=lambda stage: True):
    def lenient(call, *reply):
        reading = calls.read_reply(call, *reply)
        is_bad_verdict = call.stage.decides and reading.outcome != "ok"
        is_tie = is_bad_verdict and is_affected(call.stage)
        return calls.Reading("ok", "", Position.TIE) if is_tie else reading

    patch.setattr(tape, "read_reply", lenient)


def invalid_as_tie_behind_a_lock(patch):
    invalid_as_tie(patch, lambda stage: "first" not in stage.sees)


def pointwise_shared(patch):
    def of_either_order(stored, key, entries_of=playback.Playback.entries_of):
        return [*entries_of(stored, key._replace(order="AB")), *entries_of(stored, key)]

    def by_request_alone(own, stage, attempt, digest, judge):
        return next((entry for entry in own._entries if entry.digest == digest), None)

    patch.setattr(playback.Playback, "entries_of", of_either_order)
    patch.setattr(tape.Tape, "_reply", by_request_alone)


def judgments_resampled(patch):
    def over_judgments(values, seed, interval=summaries.bootstrap_interval):
        return interval(np.concatenate([np.floor(values), np.ceil(values)]), seed)

    patch.setattr(summaries, "bootstrap_interval", over_judgments)


def comparisons_counted_twice(patch):
    real = summaries.bootstrap_interval
    patch.setattr(
        summaries, "bootstrap_interval", lambda values, seed: real(values.repeat(2), seed)
    )


def paired_by_rank(patch):
    def sorting(*given, real=analyze.score_cell):
        cell = real(*given)
        cell.scores["agreement"].sort()
        return cell

    patch.setattr(analyze, "score_cell", sorting)


def unpaired(patch):
    def out_of_step(one, other, *given, real=analyze.difference):
        shifted = copy.deepcopy(other)
        shifted.scores["agreement"][:] = np.roll(other.scores["agreement"], 10)
        return real(one, shifted, *given)

    patch.setattr(analyze, "difference", out_of_step)


@pytest.mark.parametrize(
    ("plant", "diagnosis"),
    [
        (not_mapped_back, "not swapped back"),
        (mapped_twice, "swapped back twice"),
        (not_swapped, "This points to answers that are not swapped."),
        (sources_leaked, "a human rationale that leaks into a prompt"),
        (invalid_as_tie, "This points to an invalid reply that is counted as a tie"),
        (pointwise_shared, "This points to calls that are shared between orders"),
        (judgments_resampled, "This points to resampling judgments in place of comparisons"),
        (invalid_as_tie_behind_a_lock, "This points to an invalid reply that is counted as a tie"),
        (comparisons_counted_twice, "This points to resampling judgments in place of comparisons"),
        (paired_by_rank, "This points to an unpaired contrast"),
        (unpaired, "This points to an unpaired contrast"),
    ],
)
def test_a_planted_bug_is_found(cli, tmp_path, monkeypatch, plant, diagnosis):
    study = write_study(tmp_path, SIMULATED, protocols=["evidence-lock", "pointwise-lock"])
    plant(monkeypatch)
    assert diagnosis in " ".join(cli("selfcheck", study, exit_code=1).stdout.split())


def test_the_built_in_protocols_pass(cli):
    assert "All 12 checks passed" in cli("selfcheck").stdout


def test_a_users_protocol_passes_with_no_key_and_no_call(cli, provider, tmp_path):
    (tmp_path / "mine.toml").write_text(MINE)
    cli("selfcheck", write_study(tmp_path, provider.judge(), protocols=["mine.toml"]))
    assert provider.requests == []
    assert not (tmp_path / "cassette").exists()


def test_a_protocol_that_cannot_be_simulated_is_no_failed_check(cli, provider, tmp_path):
    scoring = MINE.replace('notes = { type = "string" }', 'score = { type = "integer" }')
    (tmp_path / "mine.toml").write_text(scoring)
    study = write_study(tmp_path, provider.judge(), protocols=["mine.toml"])
    assert "no place for any" in cli("selfcheck", study, exit_code=2).stderr


def test_a_protocol_that_forgets_an_answer_fails(cli, tmp_path):
    one_sided = MINE.replace('["first", "second"]', '["first"]').replace("{{second}}", "nothing")
    (tmp_path / "mine.toml").write_text(one_sided)
    study = write_study(tmp_path, SIMULATED, protocols=["mine.toml"])
    assert "FAIL  A judge that is always right" in cli("selfcheck", study, exit_code=1).stdout


BUILT_IN = Path(calls.__file__).with_name("builtin")
FORCED = """
[[stages]]
name = "notes"
sees = ["first", "second", "reference"]
system = "The truth: {{ reference }}"
prompt = "Output (a): {{ first }}\\nOutput (b): {{ second }}"
quote = false
keep_truncated = true

[[stages]]
name = "decide"
sees = ["notes"]
prompt = "{{ notes }} Say Output (a) or Output (b)."
verdict.pattern = '^Output \\((a|b)\\)'
verdict.labels = { a = "A", b = "B" }
"""


def own_study(folder, source, others=()):
    """Its comparisons share one context, and have no label or a tie."""
    (folder / "mine.toml").write_text(source)
    rows = pairs(4, inputs={"reference": "r"}, context="same", gold="tie")
    rows[0]["gold"] = ""
    return write_study(folder, SIMULATED, rows, protocols=["mine.toml", *others])


def test_free_text_scores_and_a_forced_choice_pass(cli, tmp_path):
    printed = cli("selfcheck", own_study(tmp_path, FORCED, STARTER_PROTOCOLS)).stdout
    assert "All 13 checks passed" in printed
    assert "Not checked" not in printed


@pytest.mark.parametrize(
    ("source", "one", "other", "diagnosis"),
    [
        (FORCED, '= "A"', '= "B"', "verdict.labels takes 'a' for the second answer"),
        ("five-level", '"A>B" =', '"B>A" =', "verdict.labels takes 'B>A' for the first answer"),
        ("rating", "\nfirst =", "\nsecond =", "compare.first names 'rate-second'"),
    ],
    ids=["forced", "five-level", "rating"],
)
def test_a_reversed_map_is_caught(cli, tmp_path, source, one, other, diagnosis):
    source = source if source is FORCED else (BUILT_IN / f"{source}.toml").read_text()
    swapped = one.join(part.replace(one, other) for part in source.split(other))
    printed = cli("selfcheck", own_study(tmp_path, swapped), exit_code=1).stdout
    assert diagnosis in printed
    assert printed.count("FAIL") == 2


def test_labels_that_the_prompt_does_not_explain_are_said_to_be_unchecked(cli, tmp_path):
    source = FORCED.replace("a|b", "x|y").replace("{ a =", "{ x =").replace(", b =", ", y =")
    assert "meant by 'x' or 'y'" in cli("selfcheck", own_study(tmp_path, source)).stdout
