"""A sheet to be labelled, as one offline page that shows a pair at a time."""

from collections.abc import Sequence
from pathlib import Path

import msgspec

from judgetape.core.files import reading
from judgetape.data.pool import content_id
from judgetape.data.sheets import COLUMNS, SheetRow
from judgetape.report.page.html import asset, policy_for
from judgetape.report.page.packing import script_json
from judgetape.tabular.csv_rows import csv_text

_MARK = '<meta name="generator" content="judgetape label">'


def labelling_page(rows: Sequence[SheetRow], sheet_name: str) -> str:
    """The page saves its labels as the file `sheet_name`."""
    header = csv_text(COLUMNS, [])
    # Each row comes with its line of the sheet, up to the winner, so that one writer guards both.
    lines = (csv_text(COLUMNS, [row.cells]).removeprefix(header)[:-1] for row in rows)
    pairs = [
        {"key": content_id(line), "line": line, "texts": row.texts}
        for row, line in zip(rows, lines, strict=True)
    ]
    sheet = msgspec.json.encode({"name": sheet_name, "header": header, "pairs": pairs}).decode()
    style = "".join(asset(f"{name}.css") for name in ("page", "explorer", "label"))
    script = '"use strict";' + "".join(asset(f"{name}.js") for name in ("text", "search", "label"))
    return asset("label.html").format(
        mark=_MARK,
        policy=policy_for(style, script),
        style=style,
        sheet=script_json(sheet),
        script=script,
    )


def is_labelling_page(path: Path) -> bool:
    """Such a page can be replaced without loss, since its labels are kept in the browser."""
    with reading(path):
        return path.is_file() and _MARK.encode() in path.read_bytes()[:200]
