"""From a study's judgments to the account of each judge's locks."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations

from judgetape.analysis.results import Results
from judgetape.diagnosis.loss import name_causes, split_loss
from judgetape.diagnosis.measures import Both, Crossing, Diagnosis, Experiment, LockDiagnosis
from judgetape.diagnosis.roles import locks_among, reference_for, role_of, variants_of
from judgetape.diagnosis.scores import Scorebook, Scored
from judgetape.protocols.protocol import Protocol
from judgetape.protocols.variants.edits import Omit
from judgetape.protocols.variants.variant import Variant

_Readings = Mapping[tuple[str, str], Scored]
"""One lock's verdicts, by the judge that wrote the record and the judge that read it."""


def diagnose(
    results: Results,
    protocols: Sequence[Protocol],
    judges: Sequence[str] | None = None,
    reference: str | None = None,
) -> Diagnosis:
    """Diagnose each lock among `protocols`, for each of `judges`: by default, for all.

    `reference` names the protocol against which a loss is measured. By default it is
    `structured`, else `standard`, else the first whose deciding call sees both answers.
    """
    book = Scorebook(results.verdicts)
    judges = judges or list(dict.fromkeys(judge for judge, _ in results.verdicts.cells))
    accounts: list[LockDiagnosis] = []
    crossings: list[Crossing] = []
    for lock in locks_among(protocols):
        against = reference_for(lock, protocols, reference)
        readings: dict[tuple[str, str], Scored] = {}
        for judge in judges:
            if own := book.scored(judge, lock.name):
                variants = {
                    variant: verdicts
                    for variant in variants_of(lock, protocols)
                    if (verdicts := book.scored(judge, variant.name))
                }
                accounts.append(_account(book, judge, lock.name, own, against, variants))
                readings[judge, judge] = own
                for variant, verdicts in variants.items():
                    if variant.decider and role_of(variant, judge) == "reader":
                        readings[judge, variant.decider] = verdicts
        crossings += _crossings(book, lock.name, judges, readings)
    accounts.sort(key=lambda account: judges.index(account.judge))
    name_causes(accounts)
    return Diagnosis(accounts, crossings)


def _account(
    book: Scorebook,
    judge: str,
    lock: str,
    own: Scored,
    reference: str | None,
    variants: Mapping[Variant, Scored],
) -> LockDiagnosis:
    again = next((its for it, its in variants.items() if role_of(it, judge) == "again"), None)
    direct = book.scored(judge, reference) if reference else None
    loss, parts = split_loss(book, own, direct, again) if direct else (Both(None, None), {})
    experiments = []
    for variant, verdicts in variants.items():
        role, changed = role_of(variant, judge), verdicts.changed
        beyond = changed - again.changed if again and role != "again" else None
        experiments.append(
            Experiment(
                variant.name,
                role,
                variant.description,
                book.measure(changed, signed=False),
                None if beyond is None else book.measure(beyond),
                book.both(verdicts.scores, signed=False),
                book.both(verdicts.scores - own.scores),
                next((edit.value for edit in variant.edits if isinstance(edit, Omit)), 0.0),
                variant.decider or judge,
            )
        )
    return LockDiagnosis(
        judge,
        lock,
        reference if direct else None,
        any(each.simulated for each in (own, *variants.values())),
        book.both(own.scores, signed=False),
        book.measure(own.lead),
        book.measure(direct.lead) if direct else None,
        loss,
        parts,
        experiments,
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
