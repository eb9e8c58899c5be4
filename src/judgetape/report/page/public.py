"""Results with nothing in them that a user or a model wrote, for a report that may be published."""

from collections import defaultdict
from collections.abc import Hashable
from dataclasses import fields, replace
from itertools import count
from typing import Any

from msgspec import Struct, structs

from judgetape.analysis.notes import cautions
from judgetape.analysis.results import Results
from judgetape.analysis.slices import NO_VALUE
from judgetape.analysis.win_rates import uncorrected_notes
from judgetape.core.text import counted


def without_text(results: Results) -> Results:
    """Numbers stand in for ids, clusters and the values of metadata. No result changes.

    The names of judges, protocols, data sets and metadata's keys stay, as no table can be read
    without them.
    """
    seen: dict[Hashable, dict[Hashable, int]] = defaultdict(dict)

    def number(kind: Hashable, name: Hashable) -> str:
        return str(seen[kind].setdefault(name, len(seen[kind]) + 1))

    # Only notes that are known to quote nothing are kept, so that no new kind of note can leak.
    others = len(set(results.notes) - set(_safe_notes(results)))
    results = _without_file_names(results)
    notes = _safe_notes(results)
    if others:
        notes.append(f"This report leaves out {counted(others, 'note')} that may quote the data.")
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

    def numbered(row: Any) -> Any:
        """The names of models are values of metadata too."""
        models = [key for key in ("model", "against") if getattr(row, key, "")]
        names = {key: f"model {number('model', getattr(row, key).casefold())}" for key in models}
        if hasattr(row, "by") and row.by not in in_our_words and row.group != NO_VALUE:
            names["group"] = f"group {number(('by', row.by), row.group)}"
        if hasattr(row, "name"):
            names["name"] = number("claim", row.name)
        return structs.replace(row, **names)

    tables = ("slice", "slice_contrast", "win_rate", "win_rate_slice", "win_rate_contrast", "claim")
    hidden: dict[str, Any] = {
        f"{table}_rows": list(map(numbered, getattr(results, f"{table}_rows"))) for table in tables
    }
    return replace(results, rows=rows, notes=tuple(notes), **hidden)


def _safe_notes(results: Results) -> list[str]:
    return [
        *results.origin_notes,
        *cautions(results.estimate_rows, results.validity_rows),
        *uncorrected_notes(results.win_rate_rows),
    ]


def _without_file_names(results: Results) -> Results:
    """A judge that is named after its table's file becomes "judge 1", and so on."""
    marked = dict.fromkeys(row.judge for row in results.rows if row.judge_is_file)
    # A panel's rows are copies of a member's.
    files = [name for name in marked if name not in results.options.panels]
    if not files:
        return results
    taken = {row.judge for row in results.validity_rows}
    free = (name for number in count(1) if (name := f"judge {number}") not in taken)
    new_names = dict(zip(files, free, strict=False))

    def renamed(judge: Any) -> Any:
        return new_names.get(judge, judge)

    def renamed_row(row: Struct) -> Struct:
        keys = {"judge", "reference_judge"}.intersection(row.__struct_fields__)
        return structs.replace(row, **{key: renamed(getattr(row, key)) for key in keys})

    tables: dict[str, Any] = {
        field.name: list(map(renamed_row, rows))
        for field in fields(results)
        if isinstance(rows := getattr(results, field.name), list)
        if rows and isinstance(rows[0], Struct)
    }
    options = replace(
        results.options,
        reference_judge=renamed(results.options.reference_judge),
        panels={name: list(map(renamed, jury)) for name, jury in results.options.panels.items()},
    )
    return replace(results, options=options, **tables)
