"""A table as LaTeX that fits the text width of the `article` class. Names stay text.

No typesetter is at hand, so widths are estimated from above, in ems of Computer Modern. A table
that is too wide first wraps its headings and labels, and then is cut into blocks of columns.
"""

import re
import textwrap
from collections.abc import Iterator, Sequence
from math import ceil
from typing import NamedTuple

from rich.cells import cell_len

from judgetape.core.text import one_line
from judgetape.report.blocks import Section, Verbatim
from judgetape.report.export.table_formats import caption_of, prose_in
from judgetape.report.tables.numbers import NO_VALUE, Number, Value
from judgetape.report.tables.table import Table

_LATEX = str.maketrans(
    {
        **{character: f"\\{character}" for character in "#$%&_{}"},
        # After the end of a row, these would be read as its options.
        **{character: f"{{{character}}}" for character in "[]*"},
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
        **{"−": "$-$", "≤": r"$\le$", "≥": r"$\ge$", "κ": r"$\kappa$"},
    }
)
_EMS = {
    **dict.fromkeys(" .,:;[]!'il", 0.34),
    **dict.fromkeys("()fjrst", 0.42),
    **dict.fromkeys("0123456789acegoz/$", 0.51),
    **dict.fromkeys("bdhknpquvxy_", 0.57),
    **dict.fromkeys("MW—…", 1.05),
}
_OTHER_EMS = 0.85
_TEXT_WIDTH = 35.5
"""Of `article`, in ems of its small size. It is 37.3 at 10 points, and 35.6 at 12."""
_GAP, _INDENT = 0.8, 1.0
_NARROWEST_LABELS, _WIDEST_COLUMN = 8.0, 12.0
_MOST_LINES_IN_A_FLOAT = 34


class _Column(NamedTuple):
    place: int
    heading: list[str]
    width: float


def _ems(value: Value) -> float:
    return sum(_EMS.get(letter) or _OTHER_EMS * cell_len(letter) for letter in str(value))


def _text(value: Value) -> str:
    if isinstance(value, Number):
        return NO_VALUE if value.value is None else str(value).translate(_MINUS)
    return re.sub("-(?=-)", "-{}", value.translate(_LATEX))


_MINUS = str.maketrans({"-": "$-$", "%": r"\%", "$": r"\$"})


def _within(value: Value, width: float, ragged: str = "right") -> str:
    """On one line if it fits. Otherwise wrapped, even within a long name."""
    if isinstance(value, Number) or _ems(value) <= width:
        return _text(value)
    return rf"\parbox[t]{{{width:.1f}em}}{{\ragged{ragged} {_breakable(value, width)}\strut}}"


def _breakable(text: str, width: float = _TEXT_WIDTH / 2) -> str:
    """A word that is wider than `width` may be broken."""
    words = (
        r"\hspace{0pt}".join(map(_text, re.findall(r"[^-_/.]{1,5}[-_/.]?|.", word)))
        if _ems(word) > width
        else _text(word)
        for word in text.split(" ")
    )
    return " ".join(words)


def _columns(table: Table, wraps: bool) -> Iterator[_Column]:
    rows = [row for row in table.grid if not isinstance(row, str)]
    for place, name in enumerate(table.header[1:], 1):
        width = max(
            (
                _ems(entry) if isinstance(entry, Number) else min(_ems(entry), _WIDEST_COLUMN)
                for entry in (row[place] for row in rows)
            ),
            default=0,
        )
        heading = [name]
        if wraps:
            longest = min(max(map(len, name.split()), default=1), 16)
            heading = textwrap.wrap(name, max(longest, int(width / 0.5))) or [""]
        yield _Column(place, heading, max(width, *map(_ems, heading)))


def _taken(columns: Sequence[_Column]) -> float:
    return _INDENT + sum(column.width + _GAP for column in columns)


def _blocks(table: Table) -> list[list[_Column]]:
    labels = max((_ems(row[0]) for row in table.grid if not isinstance(row, str)), default=0)
    plain = list(_columns(table, wraps=False))
    if labels + _taken(plain) <= _TEXT_WIDTH:
        return [plain]
    blocks: list[list[_Column]] = [[]]
    for column in _columns(table, wraps=True):
        if min(labels, _NARROWEST_LABELS) + _taken([*blocks[-1], column]) > _TEXT_WIDTH:
            blocks.append([])
        blocks[-1].append(column)
    return blocks


def _head(columns: Sequence[_Column]) -> list[str]:
    stacks = (r"\\".join(rf"\strut {_text(line)}" for line in column.heading) for column in columns)
    names = (
        rf"\shortstack[r]{{{stack}}}" if len(column.heading) > 1 else _text(column.heading[0])
        for column, stack in zip(columns, stacks, strict=True)
    )
    return [r"\toprule", " & ".join(["", *names]) + r" \\", r"\midrule"]


def _body(table: Table, columns: Sequence[_Column]) -> Iterator[tuple[str, int]]:
    """Each row, and about how many lines it takes."""
    room = _TEXT_WIDTH - _taken(columns)
    for row in table.grid:
        if isinstance(row, str):
            # With no width of its own, so that a long heading cannot stretch the last column.
            text = rf"\makebox[0pt][l]{{\itshape {_within(row, _TEXT_WIDTH)}}}"
            if row:
                yield text + r" \\*", ceil(_ems(row) / _TEXT_WIDTH)
        else:
            cells = [
                _within(row[0], room),
                *(_within(row[column.place], column.width, "left") for column in columns),
            ]
            yield r"\quad " + " & ".join(cells) + r" \\", max(1, ceil(_ems(row[0]) / room))


def latex(table: Table) -> str:
    marks = "".join(rf" \textbf{{{_breakable(mark)}}}" for mark in table.marks)
    words = _breakable(f"{table.title}. {caption_of(table)}")
    label = re.sub(r"[^A-Za-z0-9-]", "-", table.name)
    caption = rf"\caption{{{words}{marks}}}\label{{tab:{label}}}"
    size = rf"\small\setlength{{\tabcolsep}}{{{_GAP / 2}em}}"
    blocks = [
        (_preamble(table, block), _head(block), list(_body(table, block)))
        for block in _blocks(table)
    ]
    height = len(caption) // 70 + sum(4 + sum(n for _, n in body) for *_, body in blocks)
    if height <= _MOST_LINES_IN_A_FLOAT + 8:
        lines = [r"% Needs \usepackage{booktabs}", r"\begin{table}", r"\centering" + size]
        lines += [r"\setlength{\belowcaptionskip}{0.5em}", caption]
        for columns, head, body in blocks:
            lines += [rf"\begin{{tabular}}{columns}", *head, *(row for row, _ in body)]
            lines += [r"\bottomrule", r"\end{tabular}\par\smallskip"]
        lines.append(r"\end{table}")
    else:
        lines = [r"% Needs \usepackage{booktabs,longtable}", "{" + size]
        for place, (columns, head, body) in enumerate(blocks):
            # Each longtable takes a number, and these are all one table.
            lines += [r"\addtocounter{table}{-1}"] if place else []
            lines += [rf"\begin{{longtable}}{columns}", *([] if place else [caption + r" \\"])]
            lines += [*head, r"\endfirsthead", *head, r"\endhead", *(row for row, _ in body)]
            lines += [r"\bottomrule", r"\end{longtable}"]
        lines.append("}")
    if re.search("[^\0-\u017f\u2010-\u2026]", "".join(lines)):
        lines.insert(1, "% A name here needs XeLaTeX or LuaLaTeX, and a font that has its script.")
    return "\n".join(lines) + "\n"


def latex_prose(section: Section, marks: Sequence[str]) -> str:
    parts = []
    for block in prose_in(section):
        if isinstance(block, Section):
            level = "section" if block is section else "subsection"
            parts.append(rf"\{level}*{{{_text(one_line(block.title))}}}")
        elif isinstance(block, Verbatim):
            # Not a verbatim environment, which a line of the text could end.
            lines = r"\par ".join(_breakable(one_line(line)) for line in block.text.split("\n"))
            parts.append(rf"\begin{{flushleft}}\ttfamily {lines}\end{{flushleft}}")
        else:
            parts.append("".join(map(_text, block.parts)))
    return "\n\n".join([*parts, *(rf"\textbf{{{_text(mark)}}}" for mark in marks)]) + "\n"


def _preamble(table: Table, columns: Sequence[_Column]) -> str:
    """The labels' column is widened until the table is as wide as its longest group heading."""
    headings = max((_ems(row) for row in table.grid if isinstance(row, str)), default=0)
    labels = max((_ems(row[0]) for row in table.grid if not isinstance(row, str)), default=0)
    spare = min(headings, _TEXT_WIDTH) - labels - _taken(columns)
    pad = rf"@{{\hspace{{{_GAP + spare:.1f}em}}}}" if spare > 0 else ""
    return f"{{@{{}}l{pad}{'r' * len(columns)}@{{}}}}"
