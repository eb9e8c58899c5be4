"""A report of a study or of results: one page, figures, and files for a paper."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from html import escape
from pathlib import Path

from judgetape.core.errors import InputError
from judgetape.core.files import PathLike, reading, write_text
from judgetape.report.content import Content
from judgetape.report.export.files import export
from judgetape.report.figures.collection import Figures, figures_of
from judgetape.report.page.html import GENERATOR, page_html


@dataclass(frozen=True, repr=False)
class Report(Content):
    """A notebook displays it as the page."""

    @cached_property
    def html(self) -> str:
        return page_html(self)

    def figures(self) -> Figures:
        return figures_of(self)

    def write(self, path: PathLike) -> None:
        """Write the page, which is one file that needs no network."""
        path = Path(path)
        check_page_name(path)
        self._guard([path])
        write_text(path, self.html)

    def export(self, folder: PathLike) -> list[Path]:
        """Write figures as SVG, PDF and PNG, and tables as Markdown, LaTeX and CSV."""
        return export(self, Path(folder), self._guard)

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
