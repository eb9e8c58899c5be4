"""A table as Markdown, LaTeX or CSV. Names stay text in each."""

import re
from collections.abc import Callable, Iterable

from judgetape.report.tables.numbers import NO_VALUE, Number, Value
from judgetape.report.tables.table import Table
from judgetape.tabular.csv_rows import csv_text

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


def _caption(table: Table) -> str:
    entries = (entry for line in table.lines for entry in line.entries)
    has_intervals = any(isinstance(entry, Number) and entry.interval() for entry in entries)
    return table.caption + (" Brackets hold 95% intervals." if has_intervals else "")


def _markdown_text(text: Value) -> str:
    return str(text) if isinstance(text, Number) else _MARKDOWN_SPECIAL.sub(r"\\\g<0>", text)


def markdown(table: Table) -> str:
    def row(cells: Iterable[str]) -> str:
        return f"| {' | '.join(cells)} |"

    others = len(table.header) - 1
    grid = [
        row(map(_markdown_text, table.header)),
        row([":--", *["--:"] * others]),
        *(
            row([f"**{_markdown_text(line.strip())}**", *[""] * others])
            if isinstance(line, str)
            else row(map(_markdown_text, line))
            for line in table.grid
        ),
    ]
    marks = (f"**{_markdown_text(mark)}**" for mark in table.marks)
    return "\n\n".join([f"**{table.title}.** {_caption(table)}", *marks, "\n".join(grid)]) + "\n"


def _latex_text(text: Value) -> str:
    if isinstance(text, Number):
        return NO_VALUE if text.value is None else str(text).replace("-", "$-$")
    return re.sub("-(?=-)", "-{}", text.translate(_LATEX))


def latex(table: Table) -> str:
    width = len(table.header)
    columns = "{l" + "r" * (width - 1) + "}"
    marks = "".join(rf" \textbf{{{_latex_text(mark)}}}" for mark in table.marks)
    caption = (
        rf"\caption{{{_latex_text(f'{table.title}. {_caption(table)}')}{marks}}}"
        rf"\label{{tab:{table.name}}}"
    )
    names = list(map(_latex_text, table.header))
    size = r"\small"
    if width > _MOST_PLAIN_COLUMNS:
        size += r"\setlength{\tabcolsep}{3pt}"
        names = [r"\shortstack[r]{" + name.replace(" ", r"\\") + "}" for name in names]
    head = [r"\toprule", " & ".join(names) + r" \\", r"\midrule"]
    body = [
        rf"\multicolumn{{{width}}}{{l}}{{\textit{{{_latex_text(line)}}}}} \\"
        if isinstance(line, str)
        else r"\quad " + " & ".join(map(_latex_text, line)) + r" \\"
        for line in table.grid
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


def csv(table: Table) -> str:
    # On every row, so that a row that is copied out keeps it.
    note = " ".join(table.marks)
    return csv_text([*table.records[0], "note"], ([*each.values(), note] for each in table.records))


FORMATS: dict[str, Callable[[Table], str]] = {"md": markdown, "tex": latex, "csv": csv}
