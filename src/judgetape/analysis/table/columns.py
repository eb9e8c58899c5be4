"""Judgments as the columns of a table, for a file or a DataFrame."""

from collections.abc import Sequence
from operator import attrgetter
from typing import Any

from judgetape.analysis.metrics import COSTS
from judgetape.core.judgment import RATIONALE_LABELS, Judgment, LockAudit
from judgetape.tabular.column_names import bare_name, snake_name
from judgetape.tabular.table_map import is_kept

MAIN_COLUMNS = (
    *("comparison_id", "dataset", "judge", "protocol", "order"),
    *("shown_verdict", "canonical_verdict", "gold", "repeat", "outcome", "simulated", *COSTS),
)
_OPTIONAL = (
    *("gold_origin", "cluster", "length_a", "length_b", "verdict_label", "cost", "changed"),
    "preference",
)
KNOWN_COLUMNS = (
    *(*MAIN_COLUMNS, "verdict", *_OPTIONAL, "votes", "random_label"),
    *(*RATIONALE_LABELS, "labels_simulated", *LockAudit.__struct_fields__),
)


def table_columns(judgments: Sequence[Judgment]) -> dict[str, list[Any]]:
    """Plain values by column. The optional columns are there only if they hold something."""
    columns = {name: list(map(attrgetter(name), judgments)) for name in MAIN_COLUMNS}
    for name in ("shown_verdict", "canonical_verdict", "gold"):
        columns[name] = [verdict and verdict.value for verdict in columns[name]]
    for name in _OPTIONAL:
        values = list(map(attrgetter(name), judgments))
        if not set(values) <= {None, ""}:
            columns[name] = values
    if any(row.votes for row in judgments):
        columns["votes"] = [dict(row.votes) or None for row in judgments]
    if any(row.random_label for row in judgments):
        columns["random_label"] = [row.random_label for row in judgments]
    if any(row.labels for row in judgments):
        for index, name in enumerate(RATIONALE_LABELS):
            columns[name] = [row.labels and row.labels[index] for row in judgments]
        columns["labels_simulated"] = [row.labels and row.labels_simulated for row in judgments]
    if any(row.audit for row in judgments):
        for name in LockAudit.__struct_fields__:
            columns[name] = [row.audit and getattr(row.audit, name) for row in judgments]
    return columns | _metadata_columns(judgments)


def _metadata_columns(judgments: Sequence[Judgment]) -> dict[str, list[Any]]:
    """A column for each key. Keys that would not read back from one share the column `metadata`."""
    shared = {id(row.metadata): row.metadata for row in judgments}
    taken = set(map(bare_name, (*KNOWN_COLUMNS, "metadata", "")))
    columns: dict[str, list[Any]] = {}
    nested = []
    for key in dict.fromkeys(key for metadata in shared.values() for key in metadata):
        if bare_name(key) in taken or "verdict" in key or not is_kept(snake_name(key)):
            nested.append(key)
        else:
            taken.add(bare_name(key))
            columns[key] = [row.metadata.get(key) for row in judgments]
    if nested:
        objects = {
            at: {key: groups[key] for key in nested if key in groups}
            for at, groups in shared.items()
        }
        columns["metadata"] = [objects[id(row.metadata)] for row in judgments]
    return columns
