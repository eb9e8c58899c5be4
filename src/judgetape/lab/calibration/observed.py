"""What is known of the one judge that is to be modelled: its verdicts, or just some figures."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from judgetape.analysis.arrays import A, Cell, Flags, VerdictTable
from judgetape.analysis.contrasts import in_order
from judgetape.analysis.result_rows import POOLED, Estimate
from judgetape.core.errors import InputError, spelled
from judgetape.core.text import counted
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
) -> Observed:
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
    flows = tuple(known.values())
    return Observed(judge, rows[0].simulated, flows, figures, values, sizes, notes + _few(sizes))


def from_judgments(
    table: VerdictTable,
    judge: str | None,
    dataset: str,
    protocols: Sequence[Protocol],
    like: Mapping[str, Protocol],
) -> Observed:
    judge = one_judge((name for name, _ in table.cells), judge)
    comparisons = table.comparisons
    cells = {name: table.aligned(judge, name) for owner, name in table.cells if owner == judge}
    judged: dict[str, Any] = {name: cell.is_judged.any(axis=(1, 2)) for name, cell in cells.items()}
    is_chosen = np.logical_or.reduce(list(judged.values()))
    present = [comparisons.datasets[at] for at in np.unique(comparisons.dataset[is_chosen])]
    if (dataset := spelled(dataset, [POOLED, *present], "data set")) != POOLED:
        is_chosen &= comparisons.dataset == comparisons.datasets.index(dataset)
    cells = {name: cell for name, cell in cells.items() if judged[name][is_chosen].any()}
    known, notes = _known(cells, protocols, like)
    is_labelled = is_chosen & (np.abs(comparisons.gold) == 1)
    if unlabelled := int(is_chosen.sum() - is_labelled.sum()):
        notes.append(
            f"The fit leaves out {counted(unlabelled, 'comparison')} with no preferred answer."
        )
    states, numbers, lost = _states({name: cells[name] for name in known}, is_labelled, table)
    known = {name: flow for name, flow in known.items() if (states[name] >= 0).any()}
    if not known:
        raise InputError(
            f"Judge {judge} has no comparison with a preferred answer and valid verdicts in both "
            "orders. A fit needs labels of A or B, and both orders."
        )
    if lost:
        notes.append(
            f"The fit leaves out comparisons that lack a valid verdict: {', '.join(lost)}."
        )
    flows = tuple(known.values())
    longer = states[LONGER][states[LONGER] != UNKNOWN]
    figures = list(figures_of(flows, has_lengths=bool(len(longer))))
    scores = scores_of(states, figures)
    counts = ~np.isnan(scores)
    kept = counts.sum(axis=1) > 0
    repeats = len(numbers) / len(np.unique(numbers))
    sizes = np.ceil(counts.sum(axis=1)[kept] / repeats)
    return Observed(
        judge,
        any(cell.marked("simulated")[is_chosen].any() for cell in cells.values()),
        flows,
        tuple(figure for figure, is_kept in zip(figures, kept, strict=True) if is_kept),
        np.nanmean(scores[kept], axis=1),
        sizes,
        notes + _few(sizes),
        states,
        comparisons.cluster[numbers],
        float(np.mean(longer > 0)) if len(longer) else None,
    )


def _few(sizes: Doubles) -> list[str]:
    return [f"Below {_FEW} comparisons, the ranges are only a rough guide."] * int(
        sizes.min() < _FEW
    )


def _known(
    present: Iterable[str], protocols: Sequence[Protocol], like: Mapping[str, Protocol]
) -> tuple[dict[str, Flow], list[str]]:
    """The protocols that can be simulated, with variants last, and notes on the rest."""
    names = in_order(present)
    built_in = (*BUILT_IN_PROTOCOLS, *STARTER_PROTOCOLS)
    stand_ins = {name: load_protocol(name) for name in names if name.lower() in built_in}
    stand_ins |= {
        protocol.name: protocol
        for protocol in protocols
        if protocol.name in names and protocol.stages
    }
    stand_ins |= {spelled(name, names, "protocol"): protocol for name, protocol in like.items()}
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
            # A real judge reads the prompt better than we can, so its labels are taken as mapped.
            flows[name] = Flow.of(stand_ins[name], trust_labels=True)
        except InputError as error:
            refusals.append(str(error))
    if not flows:
        raise InputError(refusals[0])
    ranked = sorted(flows, key=lambda name: _rank(flows[name]))
    known = {name: flows[name]._replace(name=name) for name in ranked}
    return known, notes + [f"The fit leaves one protocol out. {refusal}" for refusal in refusals]


def _rank(flow: Flow) -> tuple[bool, ...]:
    """The plainest protocol comes first, since the others are paired with it."""
    return bool(flow.change), len(flow.stages) > 1, flow.stages[-1].structured


def _states(
    cells: Mapping[str, Cell], is_labelled: Flags, table: VerdictTable
) -> tuple[dict[str, States], NDArray[np.intp], list[str]]:
    """Each protocol's states, each column's comparison, and what each protocol lost, in words."""
    judged: dict[str, Any] = {name: cell.is_judged.any(axis=2) for name, cell in cells.items()}
    numbers, _ = columns = np.nonzero(
        np.logical_or.reduce(list(judged.values())) & is_labelled[:, None]
    )
    gold = table.comparisons.gold[numbers]
    states, lost = {}, []
    for name, cell in cells.items():
        in_ab, in_ba = cell.verdicts[columns].T * gold
        state = np.where(gold == A, state_of(in_ab, in_ba), state_of(in_ba, in_ab))
        is_valid, count = cell.is_valid[columns].all(axis=1), judged[name][columns].sum()
        states[name] = np.where(is_valid, state, np.int8(UNKNOWN))
        if count > is_valid.sum():
            lost.append(f"{count - is_valid.sum():,} of {count:,} under {name}")
    leads = (np.nan_to_num(table.comparisons.longer[numbers]) * gold).astype(np.int8)
    states[LONGER] = np.where(leads, state_of(leads, leads), np.int8(UNKNOWN))
    return states, numbers, lost
