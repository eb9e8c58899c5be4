"""From a study's judgments to the account of each judge's locks."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations

import numpy as np

from judgetape.analysis.results import Results
from judgetape.analysis.robust import holm
from judgetape.diagnosis.blame import Trial, assign_blame
from judgetape.diagnosis.loss import Split
from judgetape.diagnosis.measures import Both, Crossing, Diagnosis, Experiment, LockDiagnosis
from judgetape.diagnosis.roles import locks_among, reader_of, references_for, role_of, variants_of
from judgetape.diagnosis.scores import Scorebook, Scored, turned
from judgetape.protocols.protocol import Protocol
from judgetape.protocols.variants.edits import Omit
from judgetape.protocols.variants.variant import Variant

_Readings = Mapping[tuple[str, str], Scored]
"""One lock's verdicts, by the judge that wrote the record and the judge that read it."""


def diagnose(results: Results, protocols: Sequence[Protocol], judges: Sequence[str]) -> Diagnosis:
    """Diagnose each lock among `protocols` for each of `judges`, under the results' own options."""
    book = Scorebook(results)
    cases: list[tuple[LockDiagnosis, Split | None, list[Trial]]] = []
    crossings: list[Crossing] = []
    for lock in locks_among(protocols):
        references = references_for(lock, protocols, results.options.reference)
        variants = {variant.name: variant for variant in variants_of(lock, protocols)}
        readings: dict[tuple[str, str], Scored] = {}
        for judge in judges:
            if not (scored := book.scored(judge, lock.name)):
                continue
            trials = [
                Trial(name, role_of(variant, judge), reader_of(variant, judge), read)
                for name, variant in variants.items()
                if (read := book.scored(judge, name))
            ]
            reference = next(
                (name for name in references if (judge, name) in results.verdicts.cells), None
            )
            direct = book.scored(judge, reference) if reference else None
            account = LockDiagnosis(
                judge,
                lock.name,
                reference,
                simulated=scored.simulated or any(trial.scored.simulated for trial in trials),
                level=book.both(scored.scores, signed=False),
                position_lead=book.measure(scored.lead),
                experiments=list(_experiments(book, scored, trials, variants)),
            )
            cases.append((account, direct and _measure_loss(account, book, scored, direct), trials))
            readings[judge, reader_of(lock, judge)] = scored
            readings |= {(judge, t.reader): t.scored for t in trials if t.role == "reader"}
        crossings += _crossings(book, lock.name, judges, readings)
    # Corrected together, so a study in which no lock loses anything is blamed one time in twenty.
    losses = [loss for account, *_ in cases for loss in account.losses]
    for loss, adjusted in zip(losses, holm([loss.p or 0.0 for loss in losses]), strict=True):
        loss.p_adjusted = adjusted
    for account, split, trials in cases:
        if split and account.size:
            account.symptoms = split.symptoms(account)
            assign_blame(account, split, trials)
    accounts = sorted((case[0] for case in cases), key=lambda account: judges.index(account.judge))
    return Diagnosis(accounts, crossings)


def _measure_loss(account: LockDiagnosis, book: Scorebook, lock: Scored, direct: Scored) -> Split:
    split, contrast = Split(book, lock, direct), book.contrast(lock, direct)
    account.loss = Both(turned(contrast.agreement), contrast.inconsistency)
    account.parts = split.parts()
    account.reference_position_lead = book.measure(direct.lead)
    if np.nansum(lock.invalid + direct.invalid):
        account.invalid = book.measure(lock.invalid - direct.invalid)
    return split


def _experiments(
    book: Scorebook, lock: Scored, trials: Sequence[Trial], variants: Mapping[str, Variant]
) -> Iterator[Experiment]:
    again = next((trial for trial in trials if trial.role == "again"), None)
    for trial in trials:
        variant, changed = variants[trial.variant], trial.scored.noted("changed")
        beyond = None
        if again and trial.role != "again":
            beyond = book.measure(changed - again.scored.noted("changed"))
        yield Experiment(
            variant.name,
            trial.role,
            variant.description,
            changed=book.measure(changed, signed=False),
            changed_beyond_again=beyond,
            level=book.both(trial.scored.scores, signed=False),
            difference=book.contrast(trial.scored, lock),
            omit=next((edit.value for edit in variant.edits if isinstance(edit, Omit)), 0.0),
            reader=trial.reader,
        )


def _crossings(
    book: Scorebook, lock: str, judges: Sequence[str], readings: _Readings
) -> Iterator[Crossing]:
    readers = {reader for writer, reader in readings if reader != writer}
    for other, judge in combinations([name for name in judges if name in readers], 2):
        square = [(writer, reader) for writer in (judge, other) for reader in (judge, other)]
        if all(cell in readings for cell in square):
            both, writes, reads, neither = (readings[cell].scores for cell in square)
            yield Crossing(
                lock,
                judge,
                other,
                any(readings[cell].simulated for cell in square),
                as_writer=book.both((both + writes - reads - neither) / 2),
                as_reader=book.both((both + reads - writes - neither) / 2),
            )
