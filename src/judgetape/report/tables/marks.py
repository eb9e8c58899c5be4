"""The cautions that go wherever a number goes."""

from collections.abc import Iterator

from judgetape.analysis.intervals import FEWEST_COMPARISONS, RESAMPLES
from judgetape.analysis.notes import MODEL_LABELLED
from judgetape.analysis.result_rows import POOLED
from judgetape.analysis.results import SIMULATED_WARNING, Results


def marks_of(
    results: Results, simulated: bool, model_labelled: bool = False, invalid: bool = True
) -> list[str]:
    """What must travel with a figure or a table when it leaves the report.

    Without `invalid`, the table does not follow the results' treatment of invalid judgments.
    """
    return [
        *([SIMULATED_WARNING] if simulated else []),
        *([MODEL_LABELLED] if model_labelled else []),
        *results.origin_notes,
        *(_invalid_marks(results) if invalid else ()),
    ]


def method_note(results: Results) -> str:
    """How the intervals and the findings came about."""
    method = (
        "The 95% intervals are robust ones, which allow for small samples and for comparisons "
        "that share a question."
        if results.options.intervals == "robust"
        else f"The 95% intervals come from {RESAMPLES:,} resamples of comparisons, with seed "
        f"{results.seed}. Below {FEWEST_COMPARISONS} comparisons there is none."
    )
    return (
        f"{method} Each interval stands for itself. A finding must also pass Holm's correction for "
        "all the pooled contrasts and leads together. Data sets and slices are exploratory."
    )


def _invalid_marks(results: Results) -> Iterator[str]:
    cells = [row for row in results.validity_rows if row.dataset == POOLED]
    if results.invalid == "wrong" and any(row.invalid_judgments for row in cells):
        yield "An invalid verdict counts as wrong."
    if partial := [row for row in cells if row.left_out]:
        worst = max(partial, key=lambda row: row.left_out / row.comparisons)
        yield (
            "Rates leave out comparisons that lack a valid verdict: up to "
            f"{worst.left_out:,} of {worst.comparisons:,} for one judge and protocol."
        )
