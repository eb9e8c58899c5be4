"""`judgetape diagnose`: what a lock's loss goes with."""

from pathlib import Path

import click

from judgetape.cli.results.output import all_option, json_option
from judgetape.cli.studies.options import limit_option, load_study, study_argument


@click.command("diagnose")
@study_argument
@click.option(
    "--reference",
    metavar="PROTOCOL",
    help="Measure the loss against this protocol.  [default: structured, else standard]",
)
@all_option
@json_option
@limit_option
def command(
    path: Path, reference: str | None, everything: bool, as_json: bool, limit: int | None
) -> None:
    """Say why a lock loses, from the recorded verdicts.

    It splits the loss among the reader's noise, the writer's noise, position and steady error, and
    says what the missing sources and the weights are worth. It makes no call. Where the study
    lacks a useful variant, it prints the lines to add and what they would cost.

    \b
    Example:
      judgetape diagnose study.toml
    """
    from judgetape.api.diagnosis import diagnose_study

    report = diagnose_study(load_study(path, limit), reference)
    click.echo(report.to_json().encode() if as_json else report.text(everything))
