"""Writing each figure and table in each of its formats, in place of any earlier export."""

import re
from collections.abc import Callable
from pathlib import Path

from judgetape.core.errors import InputError
from judgetape.core.files import reading, write_text, writing
from judgetape.report.blocks import Block, tables_in
from judgetape.report.content import Content
from judgetape.report.export.latex import latex
from judgetape.report.export.table_formats import csv, markdown
from judgetape.report.figures.charts import colours_of
from judgetape.report.figures.results import figures_of
from judgetape.report.figures.style import save_figure

_FIGURE_FORMATS = ("svg", "pdf", "png")
_TABLE_FORMATS = {"md": markdown, "tex": latex, "csv": csv}
_SLICES = re.compile(rf"slices-\w+\.({'|'.join([*_FIGURE_FORMATS, *_TABLE_FORMATS])})")
_LISTING = ".judgetape-export"
"""Names the files of an export, so that the next one can tell them from the user's own."""


def export(
    content: Content, blocks: list[Block], folder: Path, guard: Callable[[list[Path]], None]
) -> list[Path]:
    """`guard` is shown every path before any is written."""
    texts = {folder / "results.json": content.json() + "\n"} | {
        folder / f"{name}.{suffix}": write(table)
        for name, table in tables_in(blocks).items()
        for suffix, write in _TABLE_FORMATS.items()
    }
    figures = figures_of(blocks, colours_of(content))
    pictures = [folder / f"{name}.{suffix}" for name in figures for suffix in _FIGURE_FORMATS]
    paths = sorted([*texts, *pictures, folder / _LISTING])
    earlier = _earlier_export(folder, paths)
    guard([*paths, *earlier])
    if in_the_way := [path for path in paths if path.exists() and path not in earlier]:
        raise InputError(
            f"{in_the_way[0]}: was not written by an export, and would be overwritten. "
            "Move it, or export to another folder."
        )
    for path in earlier.difference(paths):
        with writing(path):
            path.unlink()
    write_text(folder / _LISTING, "".join(f"{path.name}\n" for path in paths))
    for path, text in texts.items():
        write_text(path, text)
    for name, figure in figures.items():
        for suffix in _FIGURE_FORMATS:
            save_figure(figure, folder / f"{name}.{suffix}")
    return paths


def _earlier_export(folder: Path, wanted: list[Path]) -> set[Path]:
    """The files in `folder` that an export wrote."""
    present = {path.name: path for path in folder.glob("*") if path.is_file()}
    with reading(folder):
        if _LISTING in present:
            names = present[_LISTING].read_text("utf-8").splitlines()
        elif "results.json" in present and b'"validity"' in present["results.json"].read_bytes():
            # Exports up to 0.2.0 have no listing. Only their slices hold the data's own words.
            slices = filter(_SLICES.fullmatch, present)
            names = [*(path.name for path in wanted), *slices]
        else:
            names = []
    return {present[name] for name in names if name in present}
