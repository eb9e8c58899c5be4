"""What each protocol and variant is for, told from what it does and not from its name."""

from collections.abc import Sequence

from judgetape.core.errors import spelled
from judgetape.diagnosis.measures import Role
from judgetape.protocols.protocol import Protocol
from judgetape.protocols.variants.edits import Drop, Edit, Omit
from judgetape.protocols.variants.variant import Variant, has_record, weight_fields

_REFERENCES = ("structured", "standard")
"""`structured` writes the same criteria as a lock does, so it differs by the lock alone."""


def variants_of(base: Protocol, protocols: Sequence[Protocol]) -> list[Variant]:
    return [
        protocol
        for protocol in protocols
        if isinstance(protocol, Variant) and protocol.base is base
    ]


def locks_among(protocols: Sequence[Protocol]) -> list[Protocol]:
    """Those that decide from a record without the answers, and any other that has variants."""
    return [
        protocol
        for protocol in protocols
        if not isinstance(protocol, Variant)
        and has_record(protocol)
        and (protocol.is_locked or variants_of(protocol, protocols))
    ]


def references_for(lock: Protocol, protocols: Sequence[Protocol], named: str | None) -> list[str]:
    """The protocols that can measure the lock's loss, the best first."""
    names = [protocol.name for protocol in protocols]
    if named and (found := spelled(named, names, "protocol")) != lock.name:
        return [found]
    direct = [
        other.name
        for other in protocols
        if other is not lock
        and not isinstance(other, Variant)
        and {"first", "second"} <= set(other.seen_last)
    ]
    return [name for name in (*_REFERENCES, *direct) if name in direct]


def reader_of(protocol: Protocol, judge: str) -> str:
    """Who makes the deciding call of one of `judge`'s judgments."""
    return protocol.decision.judge or judge


def role_of(variant: Variant, judge: str) -> Role:
    """A variant that changes several things at once can speak for none of them."""
    sees_more = {"first", "second"} <= set(variant.decision.sees) - set(variant.base.decision.sees)
    changes: list[tuple[object, Role]] = [
        *((True, _role_of_edit(edit, variant.base)) for edit in variant.edits),
        (variant.swap, "swap"),
        (variant.decide_as, "with-sources" if sees_more else "other"),
        (reader_of(variant, judge) != reader_of(variant.base, judge), "reader"),
    ]
    roles = [role for applies, role in changes if applies]
    return "again" if not roles else roles[0] if len(roles) == 1 else "other"


def _role_of_edit(edit: Edit, lock: Protocol) -> Role:
    if isinstance(edit, Drop) and set(edit.value) <= set(weight_fields(lock)):
        return "unweighted"
    return "omit" if isinstance(edit, Omit) else "other"
