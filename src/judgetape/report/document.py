"""A report of a study or of results: one page, figures, and files for a paper."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from html import escape
from itertools import chain, cycle
from pathlib import Path
from typing import TYPE_CHECKING

from matplotlib.figure import Figure

from judgetape.analysis.contrasts import in_order
from judgetape.analysis.results import Results
from judgetape.core.errors import InputError
from judgetape.core.files import PathLike, reading, write_text
from judgetape.paper.claims import PaperComparison, compare_with_paper
from judgetape.report.charts import Chart, charts_of
from judgetape.report.export.table_formats import FORMATS
from judgetape.report.figures.flow import flow_figure
from judgetape.report.figures.results import forest_figure, tokens_figure
from judgetape.report.figures.style import PALETTE, save_figure
from judgetape.report.page.html import GENERATOR, data_uri, page_html
from judgetape.report.sheets import Sheet, sheets_of

if TYPE_CHECKING:
    from judgetape.study.definition import StudyDefinition

_FIGURE_FORMATS = ("svg", "pdf", "png")
_TABLES_ONLY = ("cost", "audit")


class Figures(dict[str, Figure]):
    """Figures by name. A notebook displays them all."""

    def _repr_html_(self) -> str:
        return "".join(
            f'<h4>{name}</h4><img alt="{name}" src="{data_uri(figure)}">'
            for name, figure in self.items()
        )


@dataclass(frozen=True, repr=False)
class Report:
    """A notebook displays it as the page."""

    results: Results
    study: "StudyDefinition | None" = None
    """With it come the protocols' flows, and the calls in the explorer."""
    table: Path | None = None
    """The judgment table that the results were read from."""
    margin: float | None = None
    """With it, the paper's claims are tested, and "close" means within this fraction."""

    @cached_property
    def paper(self) -> PaperComparison | None:
        return None if self.margin is None else compare_with_paper(self.results, self.margin)

    @cached_property
    def charts(self) -> dict[str, Chart]:
        return charts_of(self.results)

    @cached_property
    def sheets(self) -> dict[str, Sheet]:
        return sheets_of(self.results, self.charts, self.paper)

    @cached_property
    def colours(self) -> dict[str, str]:
        """By protocol, in the order in which the results list them."""
        names = [row.protocol for row in self.results.validity_rows]
        names += [protocol.name for protocol in self.study.protocols] if self.study else []
        return dict(zip(in_order(names), cycle(PALETTE)))

    @cached_property
    def html(self) -> str:
        return page_html(self)

    def json(self) -> str:
        """What `--json` prints."""
        return self.results.to_json(**({"paper": self.paper} if self.paper else {}))

    def figures(self) -> Figures:
        drawn = Figures()
        if self.study:
            drawn["flow"] = flow_figure(self.study.protocols, self.colours)
        for name, chart in self.charts.items():
            if name not in _TABLES_ONLY:
                drawn[name] = forest_figure(chart, self.colours)
        if tokens := tokens_figure(self.results, self.colours):
            drawn["tokens"] = tokens
        return drawn

    def write(self, path: PathLike) -> None:
        """Write the page, which is one file that needs no network."""
        path = Path(path)
        check_page_name(path)
        self._guard([path])
        write_text(path, self.html)

    def export(self, folder: PathLike) -> list[Path]:
        """Write figures as SVG, PDF and PNG, and tables as Markdown, LaTeX and CSV."""
        folder = Path(folder)
        texts = {folder / "results.json": self.json() + "\n"} | {
            folder / f"{name}.{suffix}": write(sheet)
            for name, sheet in self.sheets.items()
            for suffix, write in FORMATS.items()
        }
        pictures = {
            figure: [folder / f"{name}.{suffix}" for suffix in _FIGURE_FORMATS]
            for name, figure in self.figures().items()
        }
        paths = sorted(chain(texts, *pictures.values()))
        self._guard(paths)
        for path, text in texts.items():
            write_text(path, text)
        for figure, own in pictures.items():
            save_figure(figure, *own)
        return paths

    def _guard(self, paths: Iterable[Path]) -> None:
        for path in paths:
            if self.study:
                self.study.guard_output(path)
            if self.table and path.exists() and path.samefile(self.table):
                raise InputError(f"{path}: is the table that is being read. Write elsewhere.")

    def __repr__(self) -> str:
        return f"<Report of {self.results!r}>"

    def _repr_html_(self) -> str:
        # In a frame, so that the page's style and script leave the notebook alone.
        return (
            '<iframe title="judgetape report" sandbox="allow-scripts" '
            f'style="width:100%;height:720px;border:0" srcdoc="{escape(self.html)}"></iframe>'
        )


def check_page_name(path: Path) -> None:
    """Call this before long work, so that a wrong suffix costs nothing."""
    if path.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{path}: a report is a web page, so its name must end in .html.")


def is_report(path: Path) -> bool:
    with reading(path), path.open("rb") as stream:
        return GENERATOR.encode() in stream.read(1024)
