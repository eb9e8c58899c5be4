"""What a stage can see of a comparison, in one order.

Inputs named `NAME_a` and `NAME_b` belong to answers A and B. A stage sees them as `first_NAME` and
`second_NAME`, which swap with the answers. Every other input is the same in both orders.
"""

from collections.abc import Iterable, Mapping

from judgetape.core.comparison import Comparison
from judgetape.core.verdict import Order
from judgetape.protocols.template import context_text

SIDES = ("first", "second")


def sources_shown(
    comparison: Comparison, order: Order, inputs: Iterable[str] = ()
) -> dict[str, str]:
    """The context, the answers and the `inputs` that a protocol needs, by their slots' names."""
    first, second = comparison.answer_a, comparison.answer_b
    if order == "BA":
        first, second = second, first
    sources = {"context": context_text(comparison.context), "first": first, "second": second}
    for name in inputs:
        sources[name] = comparison.inputs[stored_name(name, order, comparison.inputs)]
    return sources


def stored_name(slot: str, order: Order, inputs: Mapping[str, str]) -> str:
    """Which of `inputs` fills `slot`: in the order BA, `turn_b` fills `first_turn`."""
    side, _, name = slot.partition("_")
    if side in SIDES and _is_pair(name, inputs):
        return f"{name}_{order[SIDES.index(side)].lower()}"
    return slot


def visible_inputs(inputs: Mapping[str, str]) -> list[str]:
    """The names by which a stage can see `inputs`."""
    slots = (_slot_in_order_ab(name, inputs) for name in inputs)
    return list(dict.fromkeys(slots))


def check_slot(slot: str, inputs: Mapping[str, str]) -> None:
    """Raise ValueError if `slot` would show an answer's input without swapping it."""
    if _slot_in_order_ab(slot, inputs) != slot:
        name = slot[:-2]
        raise ValueError(
            f"{name}_a and {name}_b belong to the two answers, and must swap with them. In place "
            f"of {slot!r}, see first_{name} and second_{name}."
        )
    if slot in inputs and (paired := stored_name(slot, "AB", inputs)) != slot:
        raise ValueError(f"{slot!r} names both an input and, by its side, {paired!r}. Rename one.")


def _slot_in_order_ab(stored: str, inputs: Mapping[str, str]) -> str:
    name, _, answer = stored.rpartition("_")
    if answer in ("a", "b") and _is_pair(name, inputs):
        return f"{SIDES['ab'.index(answer)]}_{name}"
    return stored


def _is_pair(name: str, inputs: Mapping[str, str]) -> bool:
    return f"{name}_a" in inputs and f"{name}_b" in inputs
