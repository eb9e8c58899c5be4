"""Reports and figures, as Python programs ask for them."""

from pathlib import Path
from typing import TYPE_CHECKING

from judgetape.analysis.cell_scores import InvalidRule
from judgetape.analysis.claims import DEFAULT_MARGIN
from judgetape.analysis.results import Results
from judgetape.core.errors import InputError
from judgetape.core.files import PathLike
from judgetape.report.document import Report, check_page_name
from judgetape.report.figures.collection import Figures

if TYPE_CHECKING:
    from judgetape.api.study import Study


def write_report(
    source: "Study | Results",
    path: PathLike,
    *,
    reference: str | None = None,
    invalid: InvalidRule | None = None,
    paper: bool = False,
    margin: float = DEFAULT_MARGIN,
) -> Report:
    """Write the page of `source` to `path`, and return the report, which a notebook displays.

    `reference` and `invalid` are those of `Study.replay`. `paper` tests the paper's claims, in
    which "close" means within the fraction `margin`.
    """
    check_page_name(Path(path))
    report = _report_of(source, reference, invalid, margin if paper else None)
    report.write(path)
    return report


def figures(source: "Study | Results") -> Figures:
    """The matplotlib figures of the report of `source`, by name. `flow` needs a study."""
    return _report_of(source).figures()


def _report_of(
    source: "Study | Results",
    reference: str | None = None,
    invalid: InvalidRule | None = None,
    margin: float | None = None,
) -> Report:
    if isinstance(source, Results):
        if reference or invalid:
            raise InputError(
                "These results are already computed. Give `reference` and `invalid` to "
                "`analyze` or `replay`, or pass the study itself."
            )
        return Report(source, margin=margin)
    from judgetape.api.study import Study, definition_of

    if not isinstance(source, Study):
        raise InputError(
            f"A report is made of a Study or of Results, and not of a {type(source).__name__}. "
            "Use Study.load(path) or analyze(table)."
        )
    results = source.replay(reference=reference, invalid=invalid or "exclude")
    return Report(results, definition_of(source), margin=margin)
