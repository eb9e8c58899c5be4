"""Which protocols are set against which."""

from collections.abc import Iterable, Sequence
from functools import partial

from judgetape.core.errors import InputError, spelled

Pair = tuple[str, str]
"""A protocol and its reference."""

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
