"""A table as Markdown, LaTeX or CSV. Names stay text in each."""

import re
from collections.abc import Callable, Iterable

from judgetape.report.sheets import Sheet
from judgetape.tabular.csv_rows import csv_text

_NUMBERS = re.compile(r"[-+]?[\d.,]+(?: \[[-+]?[\d.]+, [-+]?[\d.]+\])?")
# Markup, and what would turn an address into a link.
_MARKDOWN_SPECIAL = re.compile(r"[\\`*_\[\]<>|&~$#^{}@]|:(?=\S)|(?<=www)\.", re.IGNORECASE)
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
    }
)
_MOST_LINES_IN_A_FLOAT = 36
_MOST_PLAIN_COLUMNS = 4


def _caption(sheet: Sheet) -> str:
    cells = (cell for line in sheet.lines if not isinstance(line, str) for cell in line[1:])
    has_intervals = any("[" in cell for cell in cells)
    return sheet.caption + (" Brackets hold 95% intervals." if has_intervals else "")


def _markdown_text(text: str) -> str:
    return text if _NUMBERS.fullmatch(text) else _MARKDOWN_SPECIAL.sub(r"\\\g<0>", text)


def markdown(sheet: Sheet) -> str:
    def row(cells: Iterable[str]) -> str:
        return f"| {' | '.join(cells)} |"

    others = len(sheet.header) - 1
    grid = [
        row(map(_markdown_text, sheet.header)),
        row([":--", *["--:"] * others]),
        *(
            row([f"**{_markdown_text(line.strip())}**", *[""] * others])
            if isinstance(line, str)
            else row(map(_markdown_text, line))
            for line in sheet.lines
        ),
    ]
    marks = (f"**{_markdown_text(mark)}**" for mark in sheet.marks)
    return "\n\n".join([f"**{sheet.title}.** {_caption(sheet)}", *marks, "\n".join(grid)]) + "\n"


def _latex_text(text: str) -> str:
    if _NUMBERS.fullmatch(text):
        return text.replace("-", "$-$")
    return re.sub("-(?=-)", "-{}", text.translate(_LATEX))


def latex(sheet: Sheet) -> str:
    width = len(sheet.header)
    columns = "{l" + "r" * (width - 1) + "}"
    marks = "".join(rf" \textbf{{{_latex_text(mark)}}}" for mark in sheet.marks)
    caption = (
        rf"\caption{{{_latex_text(f'{sheet.title}. {_caption(sheet)}')}{marks}}}"
        rf"\label{{tab:{sheet.name}}}"
    )
    names = list(map(_latex_text, sheet.header))
    size = r"\small"
    if width > _MOST_PLAIN_COLUMNS:
        size += r"\setlength{\tabcolsep}{3pt}"
        names = [r"\shortstack[r]{" + name.replace(" ", r"\\") + "}" for name in names]
    head = [r"\toprule", " & ".join(names) + r" \\", r"\midrule"]
    body = [
        rf"\multicolumn{{{width}}}{{l}}{{\textit{{{_latex_text(line)}}}}} \\"
        if isinstance(line, str)
        else r"\quad " + " & ".join(map(_latex_text, line)) + r" \\"
        for line in sheet.lines
    ]
    if len(body) > _MOST_LINES_IN_A_FLOAT:
        lines = [
            r"% Needs \usepackage{booktabs,longtable}",
            *("{" + size, rf"\begin{{longtable}}{columns}"),
            *(caption + r" \\", *head, r"\endfirsthead", *head, r"\endhead"),
            *(*body, r"\bottomrule", r"\end{longtable}", "}"),
        ]
    else:
        lines = [
            r"% Needs \usepackage{booktabs}",
            *(r"\begin{table}", r"\centering" + size, caption, rf"\begin{{tabular}}{columns}"),
            *(*head, *body, r"\bottomrule", r"\end{tabular}", r"\end{table}"),
        ]
    return "\n".join(lines) + "\n"


def csv(sheet: Sheet) -> str:
    # On every row, so that a row that is copied out keeps it.
    note = " ".join(sheet.marks)
    return csv_text([*sheet.records[0], "note"], ([*each.values(), note] for each in sheet.records))


FORMATS: dict[str, Callable[[Sheet], str]] = {"md": markdown, "tex": latex, "csv": csv}
