"""What the findings rest on. It names no folder or address, as a page is sent to others."""

from collections import Counter
from collections.abc import Iterator

from judgetape.analysis.intervals import FEWEST_COMPARISONS
from judgetape.analysis.result_rows import POOLED
from judgetape.analysis.results import Results
from judgetape.core.text import counted
from judgetape.report.blocks import Facts, Paragraph, Section
from judgetape.report.content import Content
from judgetape.report.tables.marks import method_note
from judgetape.report.tables.numbers import NO_VALUE, amount
from judgetape.report.tables.paper import NOTHING_TO_COMPARE
from judgetape.report.tables.validity import by_reason

_MOST_DATASETS = 12


def introduction(results: Results) -> str:
    """The sentences that open a report."""
    clusters = {(row.dataset, row.comparison_id): row.cluster for row in results.rows}
    datasets = len({dataset for dataset, _ in clusters})
    count = len({cluster or name for name, cluster in clusters.items()})
    grouped = f" ({counted(count, 'cluster')})" if count < len(clusters) else ""
    return (
        f"{counted(len(results.rows), 'judgment')} of {counted(len(clusters), 'comparison')}"
        f"{grouped} in {counted(datasets, 'data set')}. Brackets hold 95% "
        f"{results.options.intervals} intervals."
    )


def basis_section(content: Content) -> Section:
    results = content.results
    notes = [*results.notes]
    if content.paper and not content.paper.figures:
        notes.append(NOTHING_TO_COMPARE)
    blocks = [
        *_judges(content),
        Section("Comparisons", [_datasets(results)], reach="page"),
        Section("Invalid judgments", [Paragraph(_validity(results))]),
        Section("Intervals", [Paragraph(method_note(results))], reach="all"),
        Section("", list(map(Paragraph, _blanks(results)))),
        Section("", [Paragraph(f"Note: {note}") for note in notes]),
    ]
    return Section("What they rest on", blocks, "basis", reach="screen", is_aside=True)


def _judges(content: Content) -> Iterator[Section]:
    results, study = content.results, content.study
    judges = {row.judge: "" for row in results.validity_rows}
    if study:
        judges |= {name: study.roster[name].model for name in study.judges}
    judges |= {name: f"panel of {len(jury)}" for name, jury in results.options.panels.items()}
    judges |= {row.judge: "simulated" for row in results.validity_rows if row.simulated}
    yield Section("Judges", [_models(judges)], reach="page")
    if study and study.labeller:
        is_simulated = any(row.labels_simulated for row in results.rows)
        model = "simulated" if is_simulated else study.roster[study.labeller].model
        yield Section("Rationale labeller", [_models({study.labeller: model})], reach="page")


def _models(models: dict[str, str]) -> Facts:
    return Facts(
        {
            judge: [Paragraph(model, "caution" if model == "simulated" else "muted")]
            for judge, model in models.items()
        }
    )


def _datasets(results: Results) -> Facts:
    comparisons = {(row.dataset, row.comparison_id) for row in results.rows}
    sizes = sorted(Counter(dataset for dataset, _ in comparisons).items())
    if others := sizes[_MOST_DATASETS:]:
        rest = f"and {counted(len(others), 'more data set')}", sum(size for _, size in others)
        sizes[_MOST_DATASETS:] = [rest]
    return Facts({dataset: [Paragraph(amount(size), "muted")] for dataset, size in sizes})


def invalid_count(results: Results) -> str:
    """How many judgments are invalid, and why, as a sentence without its full stop."""
    cells = (row for row in results.validity_rows if row.dataset == POOLED)
    outcomes = sum((Counter(row.outcomes) for row in cells), Counter[str]())
    if not (invalid := outcomes.total()):
        return "No judgment is invalid"
    return (
        f"{invalid:,} of {len(results.rows):,} judgments {'are' if invalid > 1 else 'is'} invalid "
        f"({by_reason(outcomes)})"
    )


def _validity(results: Results) -> str:
    said = invalid_count(results)
    cells = [row for row in results.validity_rows if row.dataset == POOLED]
    if not any(row.invalid_judgments for row in cells):
        return f"{said}."
    if results.invalid == "wrong":
        return f"{said}, and an invalid verdict counts as wrong."
    worst = max(cells, key=lambda row: row.left_out / row.comparisons)
    return (
        f"{said}. Up to {worst.left_out:,} of {worst.comparisons:,} comparisons are left out, "
        f"for {worst.judge} under {worst.protocol}."
    )


def _blanks(results: Results) -> Iterator[str]:
    """Why the main table lacks a value or an interval, if it does."""
    levels = [row for row in results.estimate_rows if row.dataset == POOLED]
    levels = [row for row in levels if row.metric in ("agreement", "inconsistency")]
    shown = {row.metric for row in levels if row.n}
    if not shown and not results.win_rate_rows:
        shown = {row.metric for row in levels}
    sizes = {row.n for row in levels if row.metric in shown}
    if 0 in sizes:
        yield f'"{NO_VALUE}" means that no comparison counts, so there is no value.'
    if results.options.intervals == "bootstrap" and any(0 < n < FEWEST_COMPARISONS for n in sizes):
        yield f"Below {FEWEST_COMPARISONS} comparisons there is no bootstrap interval."
