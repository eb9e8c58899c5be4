from pathlib import Path

import click

from judgetape.cli.studies.asking import say
from judgetape.cli.studies.options import load_study
from judgetape.core.errors import CheckFailed
from judgetape.core.text import counted

_MOST_PROBLEMS_SHOWN = 4


@click.command()
@click.argument("path", metavar="[STUDY]", type=click.Path(path_type=Path), required=False)
def command(path: Path | None) -> None:
    """Test a study's protocols on judges with known answers.

    The judges are simulated, so the command needs no key and costs nothing. Run it before you
    record with a protocol of your own: it fails if the protocol's labels are mapped the wrong way
    round. Without STUDY, it tests the built-in protocols.

    \b
    Example:
      judgetape selfcheck study.toml
    """
    from judgetape.testing.selfcheck.checks import selfcheck

    checks = selfcheck(load_study(path) if path else None)
    for check in checks:
        click.echo(f"{'FAIL' if check.problems else 'ok  '}  {check.claim}")
        for problem in check.problems[:_MOST_PROBLEMS_SHOWN]:
            say(f"        {problem}")
        for note in check.notes:
            say(f"        Not checked: {note}")
        if check.problems:
            advice = f"This points to {check.points_to}."
            click.echo(click.wrap_text(advice, initial_indent=" " * 6, subsequent_indent=" " * 6))
    if failed := sum(bool(check.problems) for check in checks):
        raise CheckFailed(f"{counted(failed, 'check')} of {len(checks)} failed.")
    click.echo(f"All {len(checks)} checks passed, on simulated judges.")
