"""Results with nothing in them that a user or a model wrote, for a report that may be published."""

from collections import defaultdict
from dataclasses import replace

from msgspec import structs

from judgetape.analysis.notes import cautions
from judgetape.analysis.results import Results
from judgetape.core.text import counted


def without_text(results: Results) -> Results:
    """Numbers stand in for ids and for the values of metadata. No result changes.

    The names of judges, protocols, data sets and metadata's keys stay, as no table can be read
    without them.
    """
    numbers: dict[tuple[str, str], int] = {}
    rows = [
        structs.replace(
            row,
            comparison_id=str(
                numbers.setdefault((row.dataset, row.comparison_id), len(numbers) + 1)
            ),
            cluster="",
            metadata={},
            verdict_label="",
        )
        for row in results.rows
    ]
    keys = {key for row in results.rows for key in row.metadata}
    groups: dict[str, dict[str, int]] = defaultdict(dict)
    slices = [
        row
        if row.by in ("length", "dataset") and row.by not in keys
        else structs.replace(
            row, group=f"group {groups[row.by].setdefault(row.group, len(groups[row.by]) + 1)}"
        )
        for row in results.slice_rows
    ]
    # Only notes that are known to quote nothing are kept, so that no new kind of note can leak.
    safe = {*results.origin_notes, *cautions(results.estimate_rows, results.validity_rows)}
    notes = [note for note in results.notes if note in safe]
    if others := len(results.notes) - len(notes):
        notes.append(f"This report leaves out {counted(others, 'note')} that may quote the data.")
    return replace(results, rows=rows, slice_rows=slices, notes=tuple(notes))
