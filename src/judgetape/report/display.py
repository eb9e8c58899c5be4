"""Results and plans as `print` and a notebook show them, from the same blocks as the commands."""

from collections.abc import Iterator
from html import escape

import click

from judgetape.analysis.results import SIMULATED_WARNING, Results
from judgetape.recording.plan import Plan
from judgetape.report.blocks import Block, Facts, Paragraph, Section, Verbatim, reaches
from judgetape.report.content import Content
from judgetape.report.outline import outline
from judgetape.report.tables.table import Table
from judgetape.report.terminal.blocks import results_text
from judgetape.report.terminal.plan import plan_text


def plain_text(results: Results) -> str:
    return click.unstyle(results_text(Content(results), everything=True))


def plain_plan(plan: Plan) -> str:
    return click.unstyle(plan_text(plan, in_python=True))


def notebook_html(results: Results) -> str:
    """Bare HTML, which takes the notebook's own style. Only the main tables are unfolded."""
    warning = [f"<p><strong>{SIMULATED_WARNING}</strong></p>"] * results.simulated
    blocks = outline(Content(results))
    return "\n".join([*warning, *(part for block in blocks for part in _html(block))])


def _html(block: Block) -> Iterator[str]:
    match block:
        case Paragraph():
            yield f"<p>{escape(str(block))}</p>"
        case Verbatim():
            yield f"<pre>{escape(block.text)}</pre>"
        case Facts():
            lines = (f"{name}: {said}" for name, facts in block.about.items() for said in facts)
            yield f"<ul>{''.join(f'<li>{escape(line)}</li>' for line in lines)}</ul>"
        case Table():
            yield (
                f"<details{' open' * reaches(block, 'screen')}>"
                f"<summary>{escape(block.title)}</summary><table>{''.join(_rows(block))}</table>"
                f"<p>{escape(block.caption)}</p></details>"
            )
        case Section() if reaches(block, "all"):
            yield from [f"<p><strong>{escape(block.title)}</strong></p>"] * bool(block.title)
            for inner in block.blocks:
                yield from _html(inner)


def _rows(table: Table) -> Iterator[str]:
    yield f"<tr>{''.join(f'<th>{escape(name)}</th>' for name in table.header)}</tr>"
    for row in table.grid:
        if isinstance(row, str):
            span = len(table.header)
            yield f'<tr><th colspan="{span}" style="text-align:left">{escape(row)}</th></tr>'
        else:
            yield f"<tr>{''.join(f'<td>{escape(str(entry))}</td>' for entry in row)}</tr>"
