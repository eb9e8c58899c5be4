"""From a cassette to results. Every number that a study gives starts here."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable

from judgetape.analysis.analyze import analyze_judgments
from judgetape.analysis.audit.records import audit_lock
from judgetape.analysis.cell_scores import InvalidRule
from judgetape.analysis.results import Results
from judgetape.cassettes.store import Cassette
from judgetape.core.judgment import Judgment
from judgetape.core.text import counted
from judgetape.core.verdict import to_canonical
from judgetape.protocols.labelling import labels_in
from judgetape.protocols.step import Reading
from judgetape.study.definition import StudyDefinition
from judgetape.study.misses import Renames, miss_error
from judgetape.study.trace import Pending, Trace, traces_of

_MOST_IDS_LISTED = 20


def replay(
    study: StudyDefinition,
    *,
    reference: str | None = None,
    invalid: InvalidRule = "exclude",
    audit: bool = True,
    on_trace: Callable[[Trace], None] | None = None,
) -> Results:
    """`on_trace` is handed each finished trace, so that no caller follows the cassette twice."""
    judgments: list[Judgment] = []
    served: dict[str, Counter[str]] = defaultdict(Counter)
    unlabelled = missing = 0
    first_miss: Pending | None = None
    with Cassette(study.cassette) as cassette:
        renames = Renames(study, cassette)
        for trace in traces_of(study, cassette):
            if trace.ending is None:
                # A variant that waits has no pending call, but it comes after its base.
                first_miss = first_miss or trace.pending[0]
                missing += trace.calls_left()
                renames.look_for(trace.pending)
                continue
            if on_trace:
                on_trace(trace)
            for played in trace.played:
                served[played.judge][played.reply.model] += 1
            if trace.task.to_label is None:
                judgments.append(_judgment(trace, trace.ending, audit and not missing))
            elif trace.ending.outcome == "ok":
                _label(judgments[-1], trace, trace.ending)
            else:
                unlabelled += 1
        if first_miss:
            raise miss_error(study, cassette, first_miss, missing, renames)
    notes = [*_mixed_models(served), *_rejections(judgments)]
    if unlabelled:
        notes.append(f"The labeller gave no usable reply for {counted(unlabelled, 'judgment')}.")
    return analyze_judgments(
        judgments,
        seed=study.seed,
        reference=reference,
        contrasts=study.contrasts,
        invalid=invalid,
        notes=notes,
    )


def _judgment(trace: Trace, ending: Reading, audit: bool) -> Judgment:
    task, shown = trace.task, ending.verdict
    replies = [played.reply for played in trace.calls]
    judgment = Judgment(
        comparison_id=task.comparison.id,
        dataset=task.comparison.dataset,
        judge=task.key.judge,
        protocol=task.key.protocol,
        order=task.order,
        shown_verdict=shown,
        canonical_verdict=None if shown is None else to_canonical(shown, task.order),
        gold=task.comparison.gold,
        repeat=task.key.repeat,
        outcome=ending.outcome,
        simulated=trace.simulated,
        gold_origin=task.comparison.gold_origin,
        calls=len(replies),
        input_tokens=_total([reply.input_tokens for reply in replies]),
        output_tokens=_total([reply.output_tokens for reply in replies]),
        reasoning_tokens=_total([reply.reasoning_tokens for reply in replies]),
    )
    if audit and shown is not None and task.protocol.is_locked and not trace.base:
        records = trace.records()
        seen = [records[name] for name in task.protocol.stages[-1].sees if name in records]
        judgment.audit = audit_lock(seen, trace.sources) if seen else None
    return judgment


def _label(judgment: Judgment, trace: Trace, ending: Reading) -> None:
    judgment.labels = labels_in(ending.text, judgment.canonical_verdict is judgment.gold)
    judgment.labels_simulated = trace.simulated


def _total(counts: list[int | None]) -> int | None:
    return None if None in counts else sum(filter(None, counts))


def _mixed_models(served: dict[str, Counter[str]]) -> Iterable[str]:
    for judge, models in served.items():
        named = [f"{model} ({count:,})" for model, count in sorted(models.items()) if model]
        if len(named) > 1:
            yield f"The replies of {judge} came from more than one model: {', '.join(named)}."


def _rejections(judgments: list[Judgment]) -> Iterable[str]:
    rejected: dict[str, set[str]] = defaultdict(set)
    for judgment in judgments:
        if judgment.outcome == "rejected":
            rejected[judgment.judge].add(f"{judgment.dataset}/{judgment.comparison_id}")
    for judge, names in rejected.items():
        more = len(names) - _MOST_IDS_LISTED
        yield (
            f"The provider of {judge} rejected {counted(len(names), 'comparison')} as too long or "
            f"filtered: {', '.join(sorted(names)[:_MOST_IDS_LISTED])}"
            + (f" and {more:,} more, which the judgment table lists." if more > 0 else ".")
        )
