"""A report of a study or of results: one page, figures, and files for a paper."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING, Self, Unpack, get_args

from judgetape.analysis.options import AnalysisOptions
from judgetape.core.errors import InputError, choices
from judgetape.core.files import PathLike, reading, write_text
from judgetape.report.blocks import Block, tables_in
from judgetape.report.content import Content
from judgetape.report.figures.charts import colours_of
from judgetape.report.outline import outline
from judgetape.report.page.html import GENERATOR, TextRule, WrittenPage, page_of
from judgetape.report.page.public import without_text
from judgetape.report.tables.table import Table

if TYPE_CHECKING:
    from judgetape.report.figures.results import Figures
    from judgetape.report.page.texts import Texts
    from judgetape.study.definition import StudyDefinition
    from judgetape.study.walk import Trace


@dataclass(frozen=True, repr=False)
class Report(Content):
    """The report that `write_report` returns. A notebook displays it as the page."""

    texts: "Texts | None" = None
    """The sources and replies behind the cases."""
    text_rule: TextRule = "fit"

    @classmethod
    def of_study(
        cls,
        study: "StudyDefinition",
        margin: float | None = None,
        keeps_texts: bool = True,
        **options: Unpack[AnalysisOptions],
    ) -> Self:
        """Replay the study once, for both its results and its texts."""
        from judgetape.report.calls import CallLog
        from judgetape.report.page.texts import Texts
        from judgetape.study.replay import replay

        texts, log = Texts() if keeps_texts else None, CallLog()

        def note(trace: "Trace") -> None:
            log.add(trace)
            if texts:
                texts.add(trace)

        results = replay(study, on_trace=note, **options)
        return cls(results, study, margin, given=options, calls=log.by_judge, texts=texts)

    def with_text(self, rule: TextRule) -> Self:
        """The same report, holding the texts that fit its page, all of them, or none."""
        if rule not in get_args(TextRule):
            raise InputError(f"text={rule!r}: {choices(str(rule), get_args(TextRule))}")
        if rule == "none":
            return replace(self, results=without_text(self.results), texts=None, is_public=True)
        return replace(self, text_rule=rule)

    @cached_property
    def blocks(self) -> list[Block]:
        """What the report says, before it is rendered. @private"""
        return outline(self)

    @cached_property
    def tables(self) -> dict[str, Table]:
        """Every table that the results have numbers for, and those of the diagnosis."""
        return tables_in(self.blocks)

    @cached_property
    def page(self) -> WrittenPage:
        source = ", ".join(path.name for path in self.read_from)
        if self.study and self.study.file:
            source = self.study.file.name + self.study.selection
        source = "" if self.is_public else source
        return page_of(self, self.blocks, source, self.texts, self.text_rule)

    @property
    def html(self) -> str:
        """The page, as HTML text."""
        return self.page.html

    def figures(self) -> "Figures":
        """Return the matplotlib figures, in a dict by name."""
        from judgetape.report.figures.results import figures_of

        return figures_of(self.blocks, colours_of(self))

    def write(self, path: PathLike) -> None:
        """Write the page to `path`. It is one HTML file that needs no network."""
        path = Path(path)
        check_page_name(path)
        self._guard([path])
        write_text(path, self.html)

    def export(
        self, folder: PathLike, only: Iterable[str] = (), formats: Iterable[str] = ()
    ) -> list[Path]:
        """Write figures, tables and prose into `folder`, and return the paths of the files.

        They replace any earlier export in that folder.

        Args:
            folder: Where to write. It is made if need be.
            only: What to write, as in `["methods", "agreement.pdf", "slices-*"]`. By default, all.
            formats: Which of "svg", "pdf", "png", "md", "tex", "csv" and "json". By default, all.
        """
        from judgetape.report.export.files import chosen, files_of, write_export

        files = chosen(files_of(self, self.blocks), only, formats)
        return write_export(files, Path(folder), self._guard)

    def _guard(self, paths: Iterable[Path]) -> None:
        for path in paths:
            if self.study:
                self.study.guard_output(path)
            if path.exists() and any(map(path.samefile, self.read_from)):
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
