"""Judgments as the columns of a table, for a file or a DataFrame."""

from collections.abc import Sequence
from operator import attrgetter
from typing import Any

from judgetape.analysis.metrics import COSTS
from judgetape.core.judgment import RATIONALE_LABELS, Judgment, LockAudit

MAIN_COLUMNS = (
    *("comparison_id", "dataset", "judge", "protocol", "order"),
    *("shown_verdict", "canonical_verdict", "gold", "repeat", "outcome", "simulated", *COSTS),
)


def table_columns(judgments: Sequence[Judgment]) -> dict[str, list[Any]]:
    """Plain values by column. The optional columns are there only if they hold something."""
    columns = {name: list(map(attrgetter(name), judgments)) for name in MAIN_COLUMNS}
    for name in ("shown_verdict", "canonical_verdict", "gold"):
        columns[name] = [verdict and verdict.value for verdict in columns[name]]
    if any(row.gold_origin for row in judgments):
        columns["gold_origin"] = [row.gold_origin for row in judgments]
    if any(row.labels for row in judgments):
        for index, name in enumerate(RATIONALE_LABELS):
            columns[name] = [row.labels and row.labels[index] for row in judgments]
        columns["labels_simulated"] = [row.labels and row.labels_simulated for row in judgments]
    if any(row.audit for row in judgments):
        for name in LockAudit.__struct_fields__:
            columns[name] = [row.audit and getattr(row.audit, name) for row in judgments]
    return columns
