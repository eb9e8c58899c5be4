"""Pick, from a set of results, the figures of the one judge that is to be modelled."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from msgspec import structs

from judgetape.analysis.intervals import FEWEST_COMPARISONS
from judgetape.analysis.results import Estimate
from judgetape.core.errors import InputError, spelled
from judgetape.lab.counting import METRICS
from judgetape.protocols.protocol import BUILT_IN_PROTOCOLS, Protocol
from judgetape.simulation.verdicts import Flow, load_flows

ASSUMED_SIZE = 1500
"""Comparisons behind a figure that comes with no n."""


class Observed(NamedTuple):
    rows: list[Estimate]
    flows: tuple[Flow, ...]
    notes: list[str]


def one_judge(estimates: Sequence[Estimate], judge: str | None) -> str:
    names = list(dict.fromkeys(row.judge for row in estimates))
    if not names:
        raise InputError("There are no judgments to work from.")
    if judge is None and len(names) > 1:
        raise InputError(f"There are several judges. Choose with --judge: {', '.join(names)}.")
    return names[0] if judge is None else spelled(judge, names, "judge")


def observed(
    estimates: Sequence[Estimate],
    judge: str | None,
    dataset: str,
    protocols: Sequence[Protocol],
    like: Mapping[str, Flow],
) -> Observed:
    judge = one_judge(estimates, judge)
    rows = [row for row in estimates if row.judge == judge and row.metric in METRICS]
    dataset = spelled(dataset, [row.dataset for row in rows], "data set")
    judged = [row for row in rows if row.dataset == dataset]
    rows = [row for row in judged if row.value is not None]
    names = list(dict.fromkeys(row.protocol for row in rows))
    if not names:
        raise InputError(f"Judge {judge} has no comparison with valid verdicts in both orders.")
    flows = {name: load_flows(name)[0] for name in names if name.lower() in BUILT_IN_PROTOCOLS}
    stand_ins = {spelled(name, names, "protocol"): flow for name, flow in like.items()}
    flows |= {
        each.name: Flow.of(each) for each in protocols if each.name in set(names) - stand_ins.keys()
    }
    flows |= stand_ins
    unknown = ", ".join(name for name in names if name not in flows)
    if not flows:
        raise InputError(
            f"Nothing says what the calls of these protocols see: {unknown}. Say which built-in "
            f"protocol or protocol file each is like, as in --as {names[0]}=standard."
        )
    notes = [f"Left out, as no --as says what they are like: {unknown}."] if unknown else []
    lost = {
        row.protocol: f"{row.left_out:,} of {row.n + row.left_out:,} under {row.protocol}"
        for row in judged
        if row.left_out and (row.protocol in flows or not row.n)
    }
    if lost:
        notes.append(f"Comparisons left out as invalid or missing: {', '.join(lost.values())}.")
    rows = [row for row in rows if row.protocol in flows]
    if not all(row.n for row in rows):
        notes.append(f"A figure with no n is taken to rest on {ASSUMED_SIZE:,} comparisons.")
    rows = [structs.replace(row, n=row.n or ASSUMED_SIZE) for row in rows]
    if min(row.n for row in rows) < FEWEST_COMPARISONS:
        notes.append(f"Below {FEWEST_COMPARISONS} comparisons, the ranges are only a rough guide.")
    return Observed(rows, tuple(flow._replace(name=name) for name, flow in flows.items()), notes)
