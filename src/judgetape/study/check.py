"""Holding a study's results to its claims and to its baseline."""

from collections.abc import Callable, Collection
from dataclasses import replace
from functools import partial

from judgetape.analysis.claim_sentences import unmet_claims
from judgetape.analysis.options import AnalysisOptions
from judgetape.analysis.result_rows import POOLED
from judgetape.analysis.results import SIMULATED_WARNING, Results
from judgetape.core.errors import CheckFailed
from judgetape.core.text import listed
from judgetape.study.baseline import (
    Baseline,
    ConflictedBaseline,
    baseline_of,
    read_baseline,
    write_baseline,
)
from judgetape.study.baseline_changes import changes_between
from judgetape.study.definition import StudyDefinition
from judgetape.study.replay import replay


def check(
    study: StudyDefinition,
    update: bool = False,
    replayed: Callable[..., Results] | None = None,
) -> Results:
    """The lock audit is left out: it is a heuristic that a later release may improve.

    Intervals and invalid judgments are treated as the baseline says, or the study for an update.
    `replayed` stands in for the replay, where that is shared with other checks.
    """
    if not update and not study.baseline.exists():
        recording = "" if study.cassette.exists() else f"  {study.command('record')}\n"
        raise CheckFailed(
            f"{study.baseline}: there is no baseline. To write one:\n{recording}"
            f"  {study.command('check', '--update')}"
        )
    try:
        # Even for an update, so that no other kind of file is ever overwritten.
        old = read_baseline(study.baseline) if study.baseline.exists() else None
    except ConflictedBaseline as conflict:
        if not update:
            raise ConflictedBaseline(
                f"{conflict} To write it afresh from the merged cassette:\n"
                f"  {study.command('check', '--update')}"
            ) from None
        old = None
    rules = old if old and not update else study
    options: AnalysisOptions = {
        "intervals": rules.intervals,
        "invalid": rules.invalid,
        "older_intervals": isinstance(rules, Baseline) and rules.format < 3,
    }
    replayed = replayed or partial(replay, study, audit=False, by=())
    results = replayed(**options)
    # A claim is the study's own question, so a baseline's older rules must not answer it.
    if study.claims and list(options.values()) != [study.intervals, study.invalid, False]:
        results = replace(results, claim_rows=replayed().claim_rows)
    # Earlier releases wrote baselines in which a judge failed under only some of its protocols.
    excused = {row.judge for row in results.rows if row.canonical_verdict} if rules is old else ()
    require_verdicts(study, results, excused)
    new = baseline_of(results)
    lines = unmet_claims(results.claim_rows)
    if lines:
        lines[0] = f"{study.path}: {lines[0]}"
    if update:
        write_baseline(study.baseline, new)
        lines += [f"Wrote {study.baseline}, but no baseline makes a claim hold."] * bool(lines)
    elif old and (changes := changes_between(old, new, results.options.bases)):
        lines += [
            f"{study.path}: the results differ from {study.baseline}.",
            *([SIMULATED_WARNING] if old.simulated or new.simulated else []),
            *changes,
            f"If this change is meant:\n  {study.command('check', '--update')}",
        ]
    if lines:
        raise CheckFailed("\n".join(lines))
    has_invalid = any(row.invalid_judgments for row in results.validity_rows)
    if has_invalid and rules.invalid != study.invalid:
        note = (
            f'The tables follow the baseline, which has invalid = "{rules.invalid}". To adopt '
            f'the study\'s "{study.invalid}", run {study.command("check", "--update")}'
        )
        return replace(results, notes=(*results.notes, note))
    return results


def require_verdicts(
    study: StudyDefinition, results: Results, excused: Collection[str] = ()
) -> Results:
    """Fail if a judge, other than the `excused` ones, has no valid verdict under a protocol."""
    failed = [
        f"{row.judge} under {row.protocol}"
        for row in results.validity_rows
        if row.dataset == POOLED and row.invalid_judgments == row.judgments
        if row.judge not in excused
    ]
    if failed:
        raise CheckFailed(
            f"{study.path}: there is no valid verdict for {listed(failed)}.\n"
            f"This shows one of the replies, and the remedy:\n  {study.command('record')}"
        )
    return results
