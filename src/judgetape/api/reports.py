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
    from judgetape.report.figures.collection import Figures


def write_report(
    source: "Study | Results",
    path: PathLike,
    *,
    text: TextRule = "fit",
    paper: bool = False,
    margin: float = DEFAULT_MARGIN,
    **options: Unpack[AnalysisOptions],
) -> Report:
    """Write the page of `source` to `path`, and return the report, which a notebook displays.

    `source` is a `Study`, or the `Results` of `analyze` or of a replay.

    `text` says which sources and replies the page holds: those that `"fit"` within 25 MB, `"all"`,
    or `"none"`, which also puts numbers in place of ids and of the values of metadata. `paper`
    tests the paper's claims, in which "close" means within the fraction `margin`. `options` are
    those of `Study.replay`, such as `reference`, `reference_judge`, `by` and `intervals`.
    """
    check_page_name(Path(path))
    report = _report_of(source, options, margin if paper else None, text != "none").with_text(text)
    report.write(path)
    return report


def figures(source: "Study | Results", **options: Unpack[AnalysisOptions]) -> "Figures":
    """The matplotlib figures of the report of `source`, by name.

    `source` is a `Study` or `Results`. Only a study has the figure "flow", which shows what each
    call sees. `options` are those of `Study.replay`.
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
    given = cast(AnalysisOptions, {name: it for name, it in options.items() if it is not None})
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
