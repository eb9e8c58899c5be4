from pathlib import Path

import click

from judgetape.cli.studies.asking import summarise_step
from judgetape.cli.studies.options import load_study, study_argument
from judgetape.core.errors import JudgetapeError
from judgetape.core.text import printable


@click.command()
@study_argument
@click.option("--update", is_flag=True, help="Accept the results, and write them as the baseline.")
def command(path: Path, update: bool) -> None:
    """Fail if a claim does not hold, or a study's results differ from its baseline.

    STUDY is a study file, or a folder that holds a study.toml. The baseline is a file of the
    results that you have accepted. The command replays the study, so it needs no key. It exits with
    1 if a claim fails or is undecided, if a number has moved, or if the cassette lacks a call.

    \b
    Examples:
      judgetape check study.toml
      judgetape check study.toml --update
    """
    from judgetape.report.content import Content
    from judgetape.report.terminal.blocks import results_text
    from judgetape.study.check import check

    study = load_study(path)
    try:
        tables = results_text(Content(check(study, update)))
    except JudgetapeError as error:
        summarise_step("judgetape check failed", str(error))
        raise
    ending = f"{'Wrote' if update else 'The results match'} {printable(str(study.baseline))}."
    click.echo(f"{tables}\n\n{ending}")
    summarise_step("judgetape check passed", f"{click.unstyle(tables)}\n\n{ending}")
