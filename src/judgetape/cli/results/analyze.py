"""`judgetape analyze`: results from anyone's verdicts."""

from pathlib import Path
from typing import Any

import click

from judgetape.cli.results import output


@click.command("analyze")
@click.argument("table", type=click.Path(path_type=Path, dir_okay=False))
@output.json_option
@output.reference_option
@output.invalid_option
@output.verdicts_option
@click.option("--seed", type=int, metavar="S", help="Decides the resamples.  [default: 20260803]")
@output.paper_option
@output.margin_option
def command(table: Path, as_json: bool, paper: bool, margin: float, **options: Any) -> None:
    """Give results from anyone's verdicts.

    \b
    TABLE is CSV or JSON Lines, with a row for each judgment:
      comparison_id, judge, protocol   any text
      order                            AB, or BA if answer B was shown first
      gold                             the human label: A or B
      shown_verdict                    A (shown first), B, tie; empty if invalid
      or canonical_verdict             the same, but A is always answer A
      dataset, repeat, outcome         optional
    """
    from judgetape.analysis.table.files import analyze

    results = analyze(
        table, **{name: value for name, value in options.items() if value is not None}
    )
    output.print_results(results, as_json=as_json, paper=paper, margin=margin)
