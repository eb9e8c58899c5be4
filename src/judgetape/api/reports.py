"""Reports and figures, as Python programs ask for them."""

from pathlib import Path
from typing import TYPE_CHECKING, Unpack, cast

from judgetape.analysis.claims import DEFAULT_MARGIN
from judgetape.analysis.options import AnalysisOptions
from judgetape.analysis.results import Results
from judgetape.core.errors import InputError, choices
from judgetape.core.files import PathLike
from judgetape.report.document import Report, check_page_name
from judgetape.report.page.html import TextRule

if TYPE_CHECKING:
    from judgetape.api.study import Study
    from judgetape.report.figures.results import Figures


def write_report(
    source: "Study | Results",
    path: PathLike,
    *,
    text: TextRule = "fit",
    paper: bool = False,
    margin: float = DEFAULT_MARGIN,
    **options: Unpack[AnalysisOptions],
) -> Report:
    """Write the results as one HTML page, and return the `Report`, which a notebook displays.

    Args:
        source: A `Study`, or the `Results` of `analyze` or of a replay.
        path: The file to write. Its name must end in `.html`.
        text: Which sources and replies the page holds: those that "fit" within 25 MB, "all", or
            "none". With "none", numbers also stand in for ids and for the values of metadata.
        paper: Whether to test the paper's claims.
        margin: With `paper`, how far apart two protocols may be and still count as close, as a
            fraction.
        **options: For a study, the options of `Study.replay`, such as `by` and `intervals`.
    """
    check_page_name(Path(path))
    report = _report_of(source, options, margin if paper else None, text != "none").with_text(text)
    report.write(path)
    return report


def figures(source: "Study | Results", **options: Unpack[AnalysisOptions]) -> "Figures":
    """Return the report's matplotlib figures, in a dict by name.

    `source` is a `Study` or `Results`. Only a study has the figure "flow", which shows what each
    call sees. For a study, `options` are those of `Study.replay`.
    """
    return _report_of(source, options).figures()


def _report_of(
    source: "Study | Results",
    options: AnalysisOptions,
    margin: float | None = None,
    keeps_texts: bool = False,
) -> Report:
    known = list(AnalysisOptions.__annotations__)
    if unknown := [name for name in options if name not in known]:
        raise InputError(f"A report has no option {unknown[0]!r}. {choices(unknown[0], known)}")
    given = cast(
        AnalysisOptions, {name: value for name, value in options.items() if value is not None}
    )
    if isinstance(source, Results):
        if given:
            raise InputError(
                f"These results are already computed. Give `{next(iter(given))}` to "
                "`analyze` or `replay`, or pass the study itself."
            )
        return Report(source, margin=margin)
    from judgetape.api.study import Study, definition_of

    if not isinstance(source, Study):
        raise InputError(
            f"A report is made of a Study or of Results, and not of a {type(source).__name__}. "
            "Use Study.load(path) or analyze(table)."
        )
    if margin is not None:
        given.setdefault("intervals", "bootstrap")
    return Report.of_study(definition_of(source), margin, keeps_texts, **given)
