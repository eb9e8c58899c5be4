"""Writing each figure and table in each of its formats."""

from collections.abc import Callable
from itertools import chain
from pathlib import Path

from judgetape.core.files import write_text
from judgetape.report.content import Content
from judgetape.report.export.latex import latex
from judgetape.report.export.table_formats import csv, markdown
from judgetape.report.figures.collection import figures_of
from judgetape.report.figures.fonts import lean_fonts
from judgetape.report.figures.style import save_figure

_FIGURE_FORMATS = ("svg", "pdf", "png")
_TABLE_FORMATS = {"md": markdown, "tex": latex, "csv": csv}


def export(content: Content, folder: Path, guard: Callable[[list[Path]], None]) -> list[Path]:
    """`guard` is shown every path before any is written."""
    texts = {folder / "results.json": content.json() + "\n"} | {
        folder / f"{name}.{suffix}": write(table)
        for name, table in content.tables.items()
        for suffix, write in _TABLE_FORMATS.items()
    }
    pictures = {
        figure: [folder / f"{name}.{suffix}" for suffix in _FIGURE_FORMATS]
        for name, figure in figures_of(content).items()
    }
    paths = sorted(chain(texts, *pictures.values()))
    guard(paths)
    for path, text in texts.items():
        write_text(path, text)
    with lean_fonts() as use_lean_fonts:
        for figure, own in pictures.items():
            use_lean_fonts(figure)
            save_figure(figure, *own)
    return paths
