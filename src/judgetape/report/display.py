"""Results and plans as `print` and a notebook show them, from the same tables as the commands."""

from collections.abc import Iterator
from html import escape

import click

from judgetape.analysis.results import SIMULATED_WARNING, Results
from judgetape.recording.plan import Plan
from judgetape.report.content import Content
from judgetape.report.findings import findings_of
from judgetape.report.tables.table import Table
from judgetape.report.terminal.plan import plan_text
from judgetape.report.terminal.results import results_text


def plain_text(results: Results) -> str:
    return click.unstyle(results_text(Content(results), everything=True))


def plain_plan(plan: Plan) -> str:
    return click.unstyle(plan_text(plan, in_python=True))


def notebook_html(results: Results) -> str:
    """The findings and the main tables, with the others folded."""
    content = Content(results)
    parts = [f"<p><strong>{SIMULATED_WARNING}</strong></p>"] if results.simulated else []
    found = [finding for finding in findings_of(results) if finding.kind == "finding"]
    parts += [f"<p><strong>{escape(finding.headline)}</strong></p>" for finding in found]
    for name, table in content.tables.items():
        parts.append(
            f"<details{' open' if name in ('agreement', 'contrasts', 'ranking') else ''}>"
            f"<summary>{escape(table.title)}</summary><table>{''.join(_rows(table))}</table>"
            f"<p>{escape(table.caption)}</p></details>"
        )
    return "\n".join(parts + [f"<p>{escape(note)}</p>" for note in content.notes])


def _rows(table: Table) -> Iterator[str]:
    yield f"<tr>{''.join(f'<th>{escape(name)}</th>' for name in table.header)}</tr>"
    for row in table.grid:
        if isinstance(row, str):
            span = len(table.header)
            yield f'<tr><th colspan="{span}" style="text-align:left">{escape(row)}</th></tr>'
        else:
            yield f"<tr>{''.join(f'<td>{escape(str(entry))}</td>' for entry in row)}</tr>"
