"""Results with nothing in them that a user or a model wrote, for a report that may be published."""

from collections import defaultdict
from collections.abc import Hashable
from dataclasses import replace

from msgspec import structs

from judgetape.analysis.notes import cautions
from judgetape.analysis.results import Results
from judgetape.analysis.slices import NO_VALUE
from judgetape.core.text import counted


def without_text(results: Results) -> Results:
    """Numbers stand in for ids, clusters and the values of metadata. No result changes.

    The names of judges, protocols, data sets and metadata's keys stay, as no table can be read
    without them.
    """
    seen: dict[Hashable, dict[Hashable, int]] = defaultdict(dict)

    def number(kind: Hashable, name: Hashable) -> str:
        return str(seen[kind].setdefault(name, len(seen[kind]) + 1))

    rows = [
        structs.replace(
            row,
            comparison_id=number("id", (row.dataset, row.comparison_id)),
            cluster=row.cluster and number("cluster", row.cluster),
            metadata={},
            verdict_label="",
        )
        for row in results.rows
    ]
    in_our_words = {"length", "dataset"} - {key for row in results.rows for key in row.metadata}
    slices = [
        row
        if row.by in in_our_words or row.group == NO_VALUE
        else structs.replace(row, group=f"group {number(('by', row.by), row.group)}")
        for row in results.slice_rows
    ]
    # Only notes that are known to quote nothing are kept, so that no new kind of note can leak.
    safe = {*results.origin_notes, *cautions(results.estimate_rows, results.validity_rows)}
    notes = [note for note in results.notes if note in safe]
    if others := len(results.notes) - len(notes):
        notes.append(f"This report leaves out {counted(others, 'note')} that may quote the data.")
    return replace(results, rows=rows, slice_rows=slices, notes=tuple(notes))
