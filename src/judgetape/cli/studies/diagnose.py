"""`judgetape diagnose`: the likely causes of a lock's loss."""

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
    """Find out why a lock judges worse than a single call.

    In a lock, one call writes its evidence into a record, and another call reads that record alone
    and decides. This command splits the lock's loss among the reader's noise, the writer's noise,
    position bias and steady error. It makes no call. If a further experiment would tell more, it
    prints the lines to add to STUDY, and what they would cost.

    \b
    Example:
      judgetape diagnose study.toml
    """
    from judgetape.api.diagnosis import diagnose_study

    report = diagnose_study(load_study(path, limit), reference)
    click.echo(report.to_json().encode() if as_json else report.text(everything))
