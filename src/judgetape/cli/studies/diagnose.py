"""`judgetape diagnose`: a lock's loss, its symptom, and the stage to blame."""

from pathlib import Path
from typing import Any

import click

from judgetape.cli.results.output import given_options, invalid_option, json_option
from judgetape.cli.studies.options import limit_option, load_study, study_argument


@click.command("diagnose")
@study_argument
@click.option(
    "--reference",
    metavar="PROTOCOL",
    help="Measure the loss against this protocol.  [default: structured, else standard]",
)
@invalid_option
@click.option(
    "--intervals",
    type=click.Choice(["robust", "bootstrap"], case_sensitive=False),
    help="Compute the 95% intervals by this method.  [default: the study's]",
)
@click.option("--all", "everything", is_flag=True, help="Print every lock, table and experiment.")
@json_option
@limit_option
def command(path: Path, everything: bool, as_json: bool, limit: int | None, **options: Any) -> None:
    """Find out why a lock judges worse than a single call.

    In a lock, a writer makes an evidence record, and a reader decides from that alone. This
    command gives the loss, its symptom, and the stage to blame where the evidence tells the two
    apart. It makes no call. It ends with the experiment that would tell most, and its cost.

    \b
    Example:
      judgetape diagnose study.toml
    """
    from judgetape.api.diagnosis import diagnose_study

    report = diagnose_study(load_study(path, limit), **given_options(options))
    click.echo(report.to_json().encode() if as_json else report.text(everything))
