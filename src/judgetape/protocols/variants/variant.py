"""A variant as a protocol: its base's earlier stages, which it never buys, and one of its own."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from judgetape.core.judgment import JudgmentKey
from judgetape.protocols.asking import Showing, ask_in_turn
from judgetape.protocols.call import Reading
from judgetape.protocols.protocol import Protocol, Stage
from judgetape.protocols.variants.edits import Edit, edited, importance_fields

_OTHER_ORDER = {"AB": "BA", "BA": "AB"}


@dataclass(frozen=True, eq=False, kw_only=True)
class Variant(Protocol):
    """`stages` holds the base's own earlier stages, and then the variant's deciding stage."""

    base: Protocol
    edits: tuple[Edit, ...] = ()
    swap: bool = False
    decide_as: str | None = None
    """The protocol whose deciding prompt it uses, if that is not its base."""
    seed: int = 0

    def decide(self, showing: Showing) -> Reading | None:
        """Borrow the base's records, edit them, and ask once."""
        assert showing.base
        records = showing.base.records()
        if any(stage.name not in records for stage in self.stages[:-1]):
            # The record is still to come, or its failure ends the variant as it ended the base.
            return showing.base.ending
        known = {**showing.sources, **records, **self.shown(records, showing.key)}
        return next(iter(ask_in_turn(showing.tape, self.own_stages, known)), None)

    @property
    def root(self) -> Protocol:
        return self.base

    @property
    def own_stages(self) -> tuple[Stage, ...]:
        return (self.decision,)

    @property
    def decider(self) -> str | None:
        """The judge that reads the record, if that is not the base's reader."""
        return None if self.decision.judge == self.base.decision.judge else self.decision.judge

    @cached_property
    def record_stages(self) -> dict[str, Stage]:
        """For each record that the deciding call sees, by name, the stage that wrote its text."""
        seen = {stage.name: stage for stage in records_seen(self)}
        if self.swap:
            first, second = assessments(self)
            seen[first.name], seen[second.name] = second, first
        return seen

    def base_key(self, key: JudgmentKey) -> JudgmentKey:
        """The judgment whose record the judgment `key` reads.

        An order says which answer the deciding call meets first. So a swap in order BA reads the
        assessments of order AB, and its verdict is mapped to an answer like any other.
        """
        order = _OTHER_ORDER[key.order] if self.swap else key.order
        return key._replace(protocol=self.base.name, order=order)

    def shown(self, records: Mapping[str, str], key: JudgmentKey) -> dict[str, str]:
        """What the deciding call of `key` is given, from the `records` of its base."""
        # No name of a judge, data set or protocol: a rename must not draw, and so buy, anew.
        judgment = f"{self.seed}/{key.comparison}/{self.base_key(key).order}/{key.repeat}"
        return {
            name: edited(records[stage.name], stage.schema, self.edits, f"{judgment}/{stage.name}")
            for name, stage in self.record_stages.items()
        }


def records_seen(protocol: Protocol) -> list[Stage]:
    """The stages whose records the deciding call sees, in the order of its `sees`."""
    earlier = {stage.name: stage for stage in protocol.stages[:-1]}
    return [earlier[name] for name in protocol.decision.sees if name in earlier]


def weight_fields(protocol: Protocol) -> list[str]:
    """The fields in which its records say how much each criterion matters."""
    return sorted(importance_fields(*(stage.schema for stage in records_seen(protocol))))


def has_record(protocol: Protocol) -> bool:
    """Whether `protocol` can be a variant's base."""
    return bool(protocol.stages) and protocol.decision.decides and bool(records_seen(protocol))


def answers_covered(protocol: Protocol) -> dict[str, frozenset[str]]:
    """For each stage, which of "first" and "second" reach it, directly or through records."""
    covered: dict[str, frozenset[str]] = {}
    for stage in protocol.stages:
        inherited = (covered.get(name, frozenset()) for name in stage.sees)
        seen = frozenset(protocol.sides[name] for name in stage.sees if name in protocol.sides)
        covered[stage.name] = seen.union(*inherited)
    return covered


def assessments(protocol: Protocol) -> list[Stage]:
    """The first answer's record and the second's, if the decision rests on just such a pair."""
    covered = answers_covered(protocol)
    about = [stage for stage in records_seen(protocol) if covered[stage.name]]
    about.sort(key=lambda stage: sorted(covered[stage.name]))
    return about if [covered[stage.name] for stage in about] == [{"first"}, {"second"}] else []
