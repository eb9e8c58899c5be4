"""From a cassette to results. Every number that a study gives starts here."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Unpack

from judgetape.analysis.analyze import analyze_judgments
from judgetape.analysis.claims import is_known_from_verdicts, tested
from judgetape.analysis.options import AnalysisOptions
from judgetape.analysis.results import Results
from judgetape.cassettes.store import Cassette
from judgetape.core.judgment import Judgment
from judgetape.core.text import counted
from judgetape.protocols.variants.variant import Variant
from judgetape.study.claims import spelled_out
from judgetape.study.definition import StudyDefinition
from judgetape.study.judgments import JudgmentMaker
from judgetape.study.misses import miss_error
from judgetape.study.playback import Playback
from judgetape.study.tape import Pending
from judgetape.study.walk import Trace

_MOST_IDS_LISTED = 20


def replay(
    study: StudyDefinition,
    *,
    audit: bool = True,
    costs: bool | None = None,
    on_trace: Callable[[Trace], None] | None = None,
    **options: Unpack[AnalysisOptions],
) -> Results:
    """The study's results, with `options` in place of the study's own.

    Without `audit` they lack the audit of the locks and, unless `costs` is true, the costs in
    dollars. No baseline holds either.

    `on_trace` is handed each finished trace, so that no caller follows the cassette twice.
    """
    if (random_labels := options.get("random_labels", study.random_labels)) != study.random_labels:
        # This decides whether a claim on a win rate is about the corrected one.
        study = replace(study, random_labels=random_labels)
        claims = [found for claim in study.claims for found in spelled_out(claim, study)]
        study = replace(study, claims=claims)
    costs = audit if costs is None else costs
    if not all(map(is_known_from_verdicts, study.claims)):
        audit = costs = True
    maker = JudgmentMaker(study.roster, audit, costs)
    judgments: list[Judgment] = []
    served: dict[str, Counter[str]] = defaultdict(Counter)
    hosts: dict[str, Counter[str]] = defaultdict(Counter)
    unlabelled, missing = 0, Counter[tuple[str, str]]()
    first_miss: Pending | None = None
    without_tool_calls = 0
    with Cassette(study.cassette) as cassette:
        playback = Playback(study, cassette)
        for trace in playback.traces():
            if not trace.is_finished:
                first_miss = first_miss or next(iter(trace.pending), None)
                missing[trace.task.key.full_id] += len(trace.stages_left())
                continue
            if on_trace:
                on_trace(trace)
            for played in trace.played:
                served[played.judge][played.reply.model] += 1
                if played.reply.host:
                    hosts[played.judge][played.reply.host] += 1
            judgments.append(maker.judgment(trace))
            shown = trace.task.comparison
            without_tool_calls += shown.released_context == shown.context != ()
            unlabelled += bool(trace.labels and trace.labels.outcome != "ok")
        if first_miss:
            raise miss_error(study, playback, first_miss, missing)
    notes = [*_mixed(served, "model"), *_mixed(hosts, "host"), *_rejections(judgments)]
    notes += study.label_notes
    if without_tool_calls:
        notes.append(
            f"An earlier release recorded {counted(without_tool_calls, 'judgment')} without "
            "showing the judge some tool calls. To judge those comparisons again, convert the "
            "data with `judgetape sample table --keep-ties`, and record."
        )
    if unlabelled:
        notes.append(f"The labeller gave no usable reply for {counted(unlabelled, 'judgment')}.")
    looks = playback.looks
    given = _options_of(study) | options
    if study.stop_early:
        # No bootstrap allows for the looks, so not even `--paper` gets one.
        given |= {"looks": looks.last, "intervals": "robust"}
    results = analyze_judgments(judgments, notes=notes, **given)
    results.claim_rows.extend(
        looks.settled.get(claim) or tested(claim, results.verdicts, results.options)
        for claim in study.claims
    )
    if not study.stop_early:
        return results
    said = looks.note()
    return replace(
        results,
        notes=(said, *results.notes),
        origin_notes=[said, *results.origin_notes],
        calls_saved=looks.calls_saved,
    )


def _options_of(study: StudyDefinition) -> AnalysisOptions:
    return {
        "seed": study.seed,
        "contrasts": study.contrasts,
        "bases": {
            protocol.name: protocol.base.name
            for protocol in study.protocols
            if isinstance(protocol, Variant)
        },
        "intervals": study.intervals,
        "invalid": study.invalid,
        "random_labels": study.random_labels,
        "first_protocol": study.protocols[0].name,
        "by": study.by,
        "panels": study.panels,
        "reference_judge": study.reference_judge or study.judges[0],
        "pilot": (len(study.comparisons), study.pilot_of) if study.pilot_of else None,
    }


def _mixed(served: dict[str, Counter[str]], kind: str) -> Iterable[str]:
    for judge, models in served.items():
        named = [f"{model} ({count:,})" for model, count in sorted(models.items()) if model]
        if len(named) > 1:
            yield f"The replies of {judge} came from more than one {kind}: {', '.join(named)}."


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
