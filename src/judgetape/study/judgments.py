"""From a finished trace to its row of the judgment table."""

import json
import re
from collections.abc import Mapping, Sequence
from functools import cache, lru_cache

from judgetape.analysis.audit.records import audit_lock
from judgetape.core.comparison import Comparison
from judgetape.core.judgment import Judgment, LockAudit
from judgetape.core.verdict import Choice, Position, to_canonical
from judgetape.judges.judge import Judge
from judgetape.protocols.labelling import labels_in
from judgetape.protocols.protocol import Protocol
from judgetape.protocols.variants.variant import weight_fields
from judgetape.study.tape import Played
from judgetape.study.walk import Trace, is_simulated


class JudgmentMaker:
    def __init__(self, roster: Mapping[str, Judge], audit: bool, costs: bool) -> None:
        """The `audit` of a lock and the `costs` in dollars are slow to work out."""
        self._audit, self._costs = audit, costs
        self._price = cache(lambda judge: roster[judge].price())
        self._comparison: Comparison | None = None

    def judgment(self, trace: Trace) -> Judgment:
        task, comparison, ending = trace.task, trace.task.comparison, trace.ending
        assert ending
        if comparison is not self._comparison:
            self._comparison = comparison
            self._cluster, self._groups = comparison.cluster_name, comparison.groups
            self._origin = comparison.gold_origin
        calls = trace.calls
        sent: int | None = 0
        received: int | None = 0
        thought: int | None = 0
        for played in calls:
            reply = played.reply
            sent = _plus(sent, reply.input_tokens)
            received = _plus(received, reply.output_tokens)
            thought = _plus(thought, reply.reasoning_tokens)
        choice, of_base = trace.choice, trace.base and trace.base.choice
        judgment = Judgment(
            comparison_id=comparison.id,
            dataset=comparison.dataset,
            judge=task.key.judge,
            protocol=task.key.protocol,
            order=task.order,
            shown_verdict=ending.verdict,
            canonical_verdict=choice,
            gold=comparison.label,
            votes=comparison.votes,
            random_label=comparison.random_label,
            repeat=task.key.repeat,
            outcome=ending.outcome,
            simulated=trace.simulated,
            gold_origin=self._origin,
            calls=len(calls),
            input_tokens=sent,
            output_tokens=received,
            reasoning_tokens=thought,
            audit=_audit(trace) if self._audit and choice else None,
            cluster=self._cluster,
            length_a=len(comparison.answer_a),
            length_b=len(comparison.answer_b),
            metadata=self._groups,
            verdict_label=ending.label,
            cost=self._cost(calls) if self._costs else None,
            changed=choice is not of_base if choice and of_base else None,
        )
        if not choice:
            judgment.record_failed = not any(played.call.stage.decides for played in calls)
        elif judgment.audit:
            judgment.weights_vary = _weights_vary(trace)
        if (preference := ending.preference) is not None:
            is_a_first = to_canonical(Position.FIRST, task.order) is Choice.A
            judgment.preference = preference if is_a_first else 1 - preference
        if trace.labels and trace.labels.outcome == "ok":
            judgment.labels = labels_in(trace.labels.text, choice is comparison.gold)
            labelling = (played for played in trace.played if played.is_label)
            judgment.labels_simulated = any(
                is_simulated(played, task.study) for played in labelling
            )
        return judgment

    def _cost(self, calls: Sequence[Played]) -> float | None:
        """The dollars with no discount for a batch or an hour, so that protocols compare alike."""
        total = 0.0
        for played in calls:
            price = self._price(played.judge)
            cost = price.of_reply(played.reply) if price else played.reply.cost
            if cost is None:
                return None
            total += cost
        return total


def _audit(trace: Trace) -> LockAudit | None:
    protocol = trace.task.protocol
    # A variant's record is its base's, and is audited there.
    if trace.base or not protocol.is_locked:
        return None
    records = trace.records()
    seen = [records[name] for name in protocol.seen_last if name in records]
    return audit_lock(seen, trace.sources) if seen else None


def _weights_vary(trace: Trace) -> bool | None:
    protocol, records = trace.task.protocol, trace.records()
    found = [
        weights
        for pattern in _weight_patterns(protocol)
        for name in protocol.seen_last
        if len(weights := pattern.findall(records.get(name, ""))) > 1
    ]
    return any(len(set(weights)) > 1 for weights in found) if found else None


@lru_cache(maxsize=64)
def _weight_patterns(protocol: Protocol) -> list[re.Pattern[str]]:
    """A record is passed on as indented JSON, in which each field has a line of its own."""
    names = (json.dumps(name, ensure_ascii=False) for name in weight_fields(protocol))
    return [re.compile(rf" {re.escape(name)}: ([^\n,\[{{]+),?\n") for name in names]


def _plus(total: int | None, count: int | None) -> int | None:
    return None if total is None or count is None else total + count
