"""Writing the figures, tables and prose that are chosen, in place of any earlier export."""

import re
from collections.abc import Callable, Iterable, Mapping
from fnmatch import fnmatchcase
from functools import lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import asdict

from judgetape.core.errors import InputError, choices, spelled
from judgetape.core.files import reading, replacing, write_text, writing
from judgetape.core.json_text import json_text
from judgetape.report.blocks import Block, Flows, Paragraph, Section, flattened, tables_in
from judgetape.report.content import Content
from judgetape.report.export.latex import latex, latex_prose
from judgetape.report.export.table_formats import csv, markdown, markdown_prose, records_csv
from judgetape.report.figures.charts import colours_of, drawable
from judgetape.report.figures.style import figure_bytes
from judgetape.report.tables.marks import marks_of

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Files = Mapping[str, Callable[[], str | bytes]]
"""By a file's name, what makes its content. So nothing is drawn that is not chosen."""

_FIGURE_FORMATS = ("svg", "pdf", "png")
_TABLE_FORMATS = {"md": markdown, "tex": latex, "csv": csv}
_SLICES = re.compile(rf"slices-\w+\.({'|'.join([*_FIGURE_FORMATS, *_TABLE_FORMATS])})")
_LISTING = ".judgetape-export"
"""Names the files of an export, so that the next one can tell them from the user's own."""


def files_of(content: Content, blocks: list[Block]) -> Files:
    """Every file that the report can be exported as."""
    files: dict[str, Callable[[], str | bytes]] = {"results.json": lambda: content.json() + "\n"}
    if content.diagnosis:
        files["diagnosis.json"] = lambda: json_text(content.diagnosis) + "\n"
    marks = marks_of(content.results, content.results.simulated)
    if claims := content.results.claim_rows:
        files["claims.csv"] = partial(records_csv, list(map(asdict, claims)), marks)
    for block in blocks:
        is_figure = any(isinstance(inner, Flows) for inner in flattened([block]))
        if isinstance(block, Section) and block.short and not is_figure:
            said = " ".join(str(part) for part in block.blocks if isinstance(part, Paragraph))
            unsaid = [mark for mark in marks if mark not in said]
            files[f"{block.name}.md"] = partial(markdown_prose, block, unsaid)
            files[f"{block.name}.tex"] = partial(latex_prose, block, unsaid)
    for name, table in tables_in(blocks).items():
        for suffix, written in _TABLE_FORMATS.items():
            files[f"{name}.{suffix}"] = partial(written, table)
    colours, drawn = colours_of(content), drawable(blocks)

    @lru_cache(1)
    def figure(name: str) -> "Figure":
        from judgetape.report.figures.results import figure_of

        return figure_of(drawn[name], colours)

    def picture(name: str, suffix: str) -> bytes:
        return figure_bytes(figure(name), suffix)

    for name in drawn:
        files |= {f"{name}.{suffix}": partial(picture, name, suffix) for suffix in _FIGURE_FORMATS}
    return files


def chosen(files: Files, only: Iterable[str], formats: Iterable[str]) -> Files:
    """`only` has names, with or without a suffix, which may hold `*`. Empty means all."""
    known = (*_FIGURE_FORMATS, *_TABLE_FORMATS, "json")
    suffixes = [spelled(word.lstrip("."), known, "format") for word in _words(formats)] or known
    kept: set[str] = set()
    for pattern in _words(only) or ["*"]:
        named = [
            name
            for name in files
            if fnmatchcase(name, pattern) or fnmatchcase(name, f"{pattern}.*")
        ]
        if not named:
            names = dict.fromkeys(Path(name).stem for name in files)
            raise InputError(f"This report has no {pattern!r} to export. {choices(pattern, names)}")
        if not (wanted := [name for name in named if Path(name).suffix[1:] in suffixes]):
            offered = ", ".join(dict.fromkeys(Path(name).suffix[1:] for name in named))
            raise InputError(f"{pattern!r} comes only as {offered}. Ask for one of those formats.")
        kept.update(wanted)
    return {name: make for name, make in files.items() if name in kept}


def _words(given: Iterable[str]) -> list[str]:
    """One word, several, or several in one text with commas between them."""
    return ",".join([given] if isinstance(given, str) else given).lower().replace(",", " ").split()


def write_export(files: Files, folder: Path, guard: Callable[[list[Path]], None]) -> list[Path]:
    """`guard` is shown every path before any is written."""
    paths = sorted(folder / name for name in [*files, _LISTING])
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
    for name, make in files.items():
        made = make()
        with replacing(folder / name) as stream:
            stream.write(made.encode() if isinstance(made, str) else made)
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
