"""What is known of the one judge that is to be modelled: its verdicts, or just some figures."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from judgetape.analysis.contrasts import in_order
from judgetape.analysis.results import POOLED, Estimate
from judgetape.core.errors import InputError, spelled
from judgetape.core.judgment import Judgment
from judgetape.core.text import counted
from judgetape.core.verdict import Choice
from judgetape.lab.calibration.figures import LONGER, UNKNOWN, Figure, figures_of, scores_of
from judgetape.lab.counting import Doubles, States, state_of
from judgetape.protocols.protocol import (
    BUILT_IN_PROTOCOLS,
    STARTER_PROTOCOLS,
    Protocol,
    load_protocol,
)
from judgetape.simulation.flows import Flow

ASSUMED_SIZE = 1500
"""Comparisons behind a figure that comes with no n."""

_FEW = 30
_NO_VERDICT = 9


@dataclass(frozen=True)
class Observed:
    judge: str
    simulated: bool
    flows: tuple[Flow, ...]
    figures: tuple[Figure, ...]
    values: Doubles
    sizes: Doubles
    """The comparisons behind each figure."""
    notes: list[str]
    states: Mapping[str, States] = field(default_factory=dict)
    """Each comparison's, by protocol, with a column for each repeat. Empty for bare figures."""
    clusters: NDArray[np.intp] | None = None
    longer_preferred: float | None = None


def one_judge(judges: Iterable[str], judge: str | None) -> str:
    names = list(dict.fromkeys(judges))
    if not names:
        raise InputError("There are no judgments to work from.")
    if judge is None and len(names) > 1:
        raise InputError(f"There are several judges. Choose with --judge: {', '.join(names)}.")
    return names[0] if judge is None else spelled(judge, names, "judge")


def from_figures(
    estimates: Sequence[Estimate], judge: str | None, dataset: str, like: Mapping[str, Protocol]
) -> tuple[Observed, list[Protocol]]:
    judge = one_judge((row.judge for row in estimates), judge)
    rows = [row for row in estimates if row.judge == judge]
    dataset = spelled(dataset, [row.dataset for row in rows], "data set")
    rows = [row for row in rows if row.dataset == dataset]
    known, notes = _known([row.protocol for row in rows], (), like)
    rows = [row for row in rows if row.protocol in known]
    if not all(row.n for row in rows):
        notes.append(f"A rate with no n is taken to rest on {ASSUMED_SIZE:,} comparisons.")
    figures = tuple(Figure(row.protocol, row.metric) for row in rows)
    values, sizes = np.array([(row.value, row.n or ASSUMED_SIZE) for row in rows], float).T
    flows = tuple(map(_flow, known.values()))
    seen = Observed(judge, rows[0].simulated, flows, figures, values, sizes, notes + _few(sizes))
    return seen, list(known.values())


def from_judgments(
    judgments: Sequence[Judgment],
    judge: str | None,
    dataset: str,
    protocols: Sequence[Protocol],
    like: Mapping[str, Protocol],
) -> tuple[Observed, list[Protocol]]:
    judge = one_judge((row.judge for row in judgments), judge)
    rows = [row for row in judgments if row.judge == judge]
    dataset = spelled(dataset, [POOLED, *dict.fromkeys(row.dataset for row in rows)], "data set")
    rows = [row for row in rows if dataset in (POOLED, row.dataset)]
    known, notes = _known([row.protocol for row in rows], protocols, like)
    labelled = [row for row in rows if row.gold is Choice.A or row.gold is Choice.B]
    if unlabelled := len(_comparisons(rows)) - len(_comparisons(labelled)):
        notes.append(
            f"The fit leaves out {counted(unlabelled, 'comparison')} with no preferred answer."
        )
    states, clusters, lost = _states([row for row in labelled if row.protocol in known])
    known = {name: each for name, each in known.items() if (states.get(name, _NONE) >= 0).any()}
    if not known:
        raise InputError(
            f"Judge {judge} has no comparison with a preferred answer and valid verdicts in both "
            "orders. A fit needs labels of A or B, and both orders."
        )
    if lost:
        notes.append(
            f"The fit leaves out comparisons that lack a valid verdict: {', '.join(lost)}."
        )
    flows = tuple(map(_flow, known.values()))
    longer = states[LONGER][states[LONGER] != UNKNOWN]
    figures = list(figures_of(flows, has_lengths=bool(len(longer))))
    scores = scores_of(states, figures)
    counts = ~np.isnan(scores)
    kept = counts.sum(axis=1) > 0
    repeats = len(clusters) / len(_comparisons(row for row in labelled if row.protocol in states))
    sizes = np.ceil(counts.sum(axis=1)[kept] / repeats)
    seen = Observed(
        judge,
        any(row.simulated for row in rows),
        flows,
        tuple(figure for figure, is_kept in zip(figures, kept, strict=True) if is_kept),
        np.nanmean(scores[kept], axis=1),
        sizes,
        notes + _few(sizes),
        states,
        clusters,
        float(np.mean(longer > 0)) if len(longer) else None,
    )
    return seen, list(known.values())


_NONE = np.empty(0, np.int8)


def _comparisons(rows: Iterable[Judgment]) -> set[tuple[str, str]]:
    return {(row.dataset, row.comparison_id) for row in rows}


def _few(sizes: Doubles) -> list[str]:
    return [f"Below {_FEW} comparisons, the ranges are only a rough guide."] * int(
        sizes.min() < _FEW
    )


def _flow(protocol: Protocol) -> Flow:
    """A real judge has read the prompt better than we can, so its labels are taken as mapped."""
    return Flow.of(protocol, trust_labels=True)


def _known(
    present: Iterable[str], protocols: Sequence[Protocol], like: Mapping[str, Protocol]
) -> tuple[dict[str, Protocol], list[str]]:
    """The protocols that can be simulated, with variants last, and notes on the rest."""
    names = in_order(present)
    built_in = (*BUILT_IN_PROTOCOLS, *STARTER_PROTOCOLS)
    stand_ins = {name: load_protocol(name) for name in names if name.lower() in built_in}
    stand_ins |= {each.name: each for each in protocols if each.name in names}
    stand_ins |= {spelled(name, names, "protocol"): each for name, each in like.items()}
    unknown = ", ".join(name for name in names if name not in stand_ins)
    if not stand_ins:
        raise InputError(
            f"Nothing says what the calls of these protocols see: {unknown}. Say which built-in "
            f"protocol or protocol file each is like, as in --as {names[0]}=standard."
        )
    notes = (
        [f"The fit leaves out these protocols, which need an --as: {unknown}."] if unknown else []
    )
    flows, refusals = {}, []
    for name in filter(stand_ins.__contains__, names):
        try:
            flows[name] = _flow(stand_ins[name])
        except InputError as error:
            refusals.append(str(error))
    if not flows:
        raise InputError(refusals[0])
    ranked = sorted(flows, key=lambda name: _rank(flows[name]))
    known = {name: replace(stand_ins[name], name=name) for name in ranked}
    return known, notes + [f"The fit leaves one protocol out. {refusal}" for refusal in refusals]


def _rank(flow: Flow) -> tuple[bool, ...]:
    """The plainest protocol comes first, since the others are paired with it."""
    return bool(flow.change), len(flow.stages) > 1, flow.stages[-1].structured


def _states(rows: Sequence[Judgment]) -> tuple[dict[str, States], NDArray[np.intp], list[str]]:
    """Each protocol's states, each column's cluster, and what each protocol lost, in words."""
    firsts = {(row.dataset, row.comparison_id, row.repeat): row for row in rows}
    column = {key: index for index, key in enumerate(sorted(firsts))}
    verdicts = {
        name: np.full((2, len(column)), -_NO_VERDICT, np.int8)
        for name in dict.fromkeys(row.protocol for row in rows)
    }
    for row in rows:
        said, trails = row.canonical_verdict, (row.order == "AB") != (row.gold is Choice.A)
        verdicts[row.protocol][int(trails), column[row.dataset, row.comparison_id, row.repeat]] = (
            _NO_VERDICT if said is None else 0 if said is Choice.TIE else 2 * (said is row.gold) - 1
        )
    states, lost = {}, []
    for name, own in verdicts.items():
        is_valid, judged = (abs(own) <= 1).all(axis=0), (own != -_NO_VERDICT).any(axis=0).sum()
        states[name] = np.where(is_valid, state_of(*own), np.int8(UNKNOWN))
        if judged > is_valid.sum():
            lost.append(f"{judged - is_valid.sum():,} of {judged:,} under {name}")
    leads = np.array([_length_lead(firsts[key]) for key in column], np.int8)
    states[LONGER] = np.where(leads, state_of(leads, leads), np.int8(UNKNOWN))
    numbers: dict[object, int] = {}
    clusters = [numbers.setdefault(firsts[key].cluster or key[:2], len(numbers)) for key in column]
    return states, np.array(clusters, np.intp), lost


def _length_lead(row: Judgment) -> int:
    if row.length_a is None or row.length_b is None or row.length_a == row.length_b:
        return 0
    return 1 if (row.length_a > row.length_b) == (row.gold is Choice.A) else -1
