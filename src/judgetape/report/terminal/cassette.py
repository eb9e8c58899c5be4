"""What `cassette stats`, `verify` and `tidy` print."""

from collections import Counter, defaultdict

from judgetape.core.judgment import JudgmentKey
from judgetape.core.text import counted, one_line, printable
from judgetape.maintenance.inspection import Stats, Verification
from judgetape.report.tables.numbers import amount
from judgetape.report.terminal.layout import heading, paragraph, table

_MOST_LISTED = 5
_KINDS = {
    "damage": (
        "Damaged",
        "Restore the file from version control, or delete the line and record that call again.",
    ),
    "secrets": ("Secrets", "Revoke the key. Delete the line, and record that call again."),
    "stale": ("Stale calls", "Their requests have changed. Record them, or undo the change."),
    "torn": ("Torn last lines", "A crash cut each short, at the cost of that call. Run tidy."),
    "duplicates": (
        "Calls with several replies",
        "They share an identity and a digest. Replay always plays the same one.",
    ),
    "unused": ("Unused calls", "Once the study lacks no call, tidy --prune drops them."),
}


def stats_text(stats: Stats) -> str:
    rows: list[list[str] | str] = []
    judge = ""
    for group in stats.groups:
        if group.judge != judge:
            judge = group.judge
            rows.append(judge + " (simulated)" * group.simulated)
        counts = (group.calls, group.rejected, group.input_tokens, group.output_tokens)
        name = group.protocol or "use_cassette" + " (simulated)" * group.simulated
        rows.append([name, *map(amount, counts)])
    size = f"{stats.bytes / 1e6:,.1f} MB" if stats.bytes > 1e5 else f"{stats.bytes / 1e3:.0f} kB"
    title = f"{counted(stats.calls, 'call')} in {counted(stats.files, 'file')}, {size}"
    header = ["", "calls", "rejected", "input tokens", "output tokens"]
    notes = []
    if unmetered := sum(group.unmetered for group in stats.groups):
        notes.append(f"The tokens of {counted(unmetered, 'call')} are unknown, and not counted.")
    if models := [f"{model} ({count:,})" for model, count in stats.models.items() if model]:
        notes.append(f"Models: {', '.join(models)}.")
    if stats.first and stats.last:
        notes.append(f"Recorded from {stats.first[:10]} to {stats.last[:10]}.")
    if stats.used is not None:
        notes.append(
            f"The study plays {stats.used:,} and lacks {stats.missing:,}. "
            f"Stale: {stats.stale:,}. Unused: {stats.unused:,}."
        )
    for batch in stats.batches:
        notes.append(
            f"Not collected yet: a batch of {counted(batch.calls, 'call')} for judge "
            f"{one_line(batch.judge)}, submitted on {batch.submitted[:10]}."
        )
    if stats.batches:
        notes.append("Run judgetape record to collect a batch. It is not bought again.")
    top = table(title, header, rows) if rows else heading(title)
    return "\n\n".join(filter(None, [top, "\n".join(map(paragraph, notes))]))


def verification_text(found: Verification, has_study: bool) -> str:
    parts = []
    for name, (title, remedy) in _KINDS.items():
        if places := getattr(found, name):
            more = len(places) - _MOST_LISTED
            lines = [
                *places[:_MOST_LISTED],
                *[f"and {more:,} more (--json lists all)"] * (more > 0),
            ]
            listed = "\n".join(f"  {printable(line)}" for line in lines)
            parts.append(f"{heading(f'{title}: {len(places):,}')}\n{listed}\n{paragraph(remedy)}")
    if found.missing:
        parts.append(f"The study lacks {counted(found.missing, 'call')}.")
    if found.calls_saved:
        parts.append(saved_text(found.calls_saved))
    ending = f"Checked {counted(found.calls, 'call')}"
    ending += f" in {found.cassettes:,} cassettes" * (found.cassettes > 1)
    if found.is_sound:
        ending += ": no damage, no secrets" + ", none stale" * has_study
    return "\n\n".join([*parts, f"{ending}."])


def saved_text(calls: int) -> str:
    return f"The study is whole. Stopping early saved {counted(calls, 'call')}."


def pruning_text(keys: list[JudgmentKey]) -> str:
    """What `tidy --prune` would drop: a line for each judge and protocol, and for each data set."""
    cells = Counter((key.judge, key.protocol) for key in keys)
    lines = [
        f"{', '.join(cell)}: {counted(calls, 'call')}" for cell, calls in sorted(cells.items())
    ]
    ids: dict[str, set[str]] = defaultdict(set)
    for key in keys:
        ids[key.dataset].add(key.comparison)
    for dataset, names in sorted(ids.items()):
        listed = ", ".join(sorted(names)[:_MOST_LISTED]) + ", …" * (len(names) > _MOST_LISTED)
        lines.append(f"{counted(len(names), 'comparison')} of {dataset}: {listed}")
    title = f"The study does not use {counted(len(keys), 'call')}, which --prune would drop:"
    return "\n".join([title, *(f"  {one_line(line)}" for line in lines)])
