"""Writing each figure and table in each of its formats."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from judgetape.core.files import replacing, write_text
from judgetape.report.content import Content
from judgetape.report.export.latex import latex
from judgetape.report.export.table_formats import csv, markdown
from judgetape.report.figures.collection import figures_of
from judgetape.report.figures.fonts import lean_fonts
from judgetape.report.figures.style import figure_bytes, png_from

_FIGURE_FORMATS = ("svg", "pdf", "png")
_TABLE_FORMATS = {"md": markdown, "tex": latex, "csv": csv}


def export(content: Content, folder: Path, guard: Callable[[list[Path]], None]) -> list[Path]:
    """`guard` is shown every path before any is written."""
    texts = {folder / "results.json": content.json() + "\n"} | {
        folder / f"{name}.{suffix}": write(table)
        for name, table in content.tables.items()
        for suffix, write in _TABLE_FORMATS.items()
    }
    figures = figures_of(content)
    pictures = [folder / f"{name}.{suffix}" for name in figures for suffix in _FIGURE_FORMATS]
    paths = sorted([*texts, *pictures])
    guard(paths)
    for path, text in texts.items():
        write_text(path, text)
    # A PNG is made outside the interpreter's lock, so the next figure is drawn meanwhile.
    with lean_fonts() as use_lean_fonts, ThreadPoolExecutor(1) as writer:
        writes = []
        for name, figure in figures.items():
            use_lean_fonts(figure)
            svg, pdf = figure_bytes(figure, "svg"), figure_bytes(figure, "pdf")
            writes.append(writer.submit(_write_figure, folder, name, svg, pdf))
    for write in writes:
        write.result()
    return paths


def _write_figure(folder: Path, name: str, svg: bytes, pdf: bytes) -> None:
    for suffix, picture in zip(_FIGURE_FORMATS, (svg, pdf, png_from(pdf)), strict=True):
        with replacing(folder / f"{name}.{suffix}") as stream:
            stream.write(picture)
