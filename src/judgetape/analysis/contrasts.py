"""Which protocols are set against which, and which judges."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import partial

from judgetape.core.errors import InputError, spelled

Pair = tuple[str, str]
"""A protocol and its reference."""
CellName = tuple[str, str]
"""A judge and a protocol."""

PAPER_CONTRASTS: tuple[Pair, ...] = (
    ("structured", "standard"),
    ("evidence-lock", "standard"),
    ("pointwise-lock", "standard"),
    ("evidence-lock", "structured"),
)
_PAPER_ORDER = ("standard", "structured", "evidence-lock", "pointwise-lock")


def in_order(protocols: Iterable[str]) -> list[str]:
    """The paper's protocols as it lists them, then the others by name."""
    rank = {name: index for index, name in enumerate(_PAPER_ORDER)}
    return sorted(set(protocols), key=lambda name: (rank.get(name.lower(), len(rank)), name))


def choose_contrasts(
    protocols: Sequence[str], reference: str | None, contrasts: Sequence[Pair] | None
) -> list[Pair]:
    """Every protocol against the reference, and `contrasts`, which default to the paper's."""
    known = partial(spelled, among=protocols, kind="protocol")
    present = {name.lower() for name in protocols}
    if contrasts is None:
        contrasts = [pair for pair in PAPER_CONTRASTS if set(pair) <= present]
        if reference is None and "standard" in present:
            reference = "standard"
    pairs = [(known(protocol), known(other)) for protocol, other in contrasts]
    for protocol, other in pairs:
        if protocol == other:
            raise InputError(f"A contrast sets {protocol!r} against itself. Name two protocols.")
    if reference is not None:
        reference = known(reference)
        pairs[:0] = [(protocol, reference) for protocol in protocols if protocol != reference]
    return list(dict.fromkeys(pairs))


def protocols_by_judge(cells: Iterable[tuple[str, str]]) -> dict[str, list[str]]:
    """From (judge, protocol) pairs. Judges are sorted by name."""
    found = defaultdict(list)
    for judge, protocol in cells:
        found[judge].append(protocol)
    return {judge: in_order(found[judge]) for judge in sorted(found)}


def counterpart(protocol: str, among: Sequence[str]) -> str | None:
    """Which of a judge's protocols meets another judge's: the same one, or else its only one."""
    return protocol if protocol in among else among[0] if len(among) == 1 else None


def line_ups(cells: Iterable[tuple[str, str]]) -> dict[str, dict[str, str]]:
    """The sets of judges that can be seen side by side, by name, with each judge's protocol."""
    judges = protocols_by_judge(cells)
    several = in_order(
        name for followed in judges.values() if len(followed) > 1 for name in followed
    )
    if not several:
        only = {judge: followed[0] for judge, followed in judges.items()}
        return {"+".join(in_order(only.values())): only}
    return {
        name: {
            judge: met for judge, followed in judges.items() if (met := counterpart(name, followed))
        }
        for name in several
    }
