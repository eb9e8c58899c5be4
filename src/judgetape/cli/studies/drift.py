"""`judgetape drift`: whether a study's judges still behave as its cassette does."""

from functools import partial
from pathlib import Path
from typing import Any

import click

from judgetape.cli.results.output import json_option
from judgetape.cli.studies.asking import confirm_plan, summarise_step
from judgetape.cli.studies.options import (
    batch_option,
    concurrency_option,
    load_study,
    max_cost_option,
    study_argument,
    yes_option,
)
from judgetape.core.errors import CheckFailed


@click.command()
@study_argument
@click.option(
    "-n",
    type=click.IntRange(min=1),
    default=100,
    show_default=True,
    metavar="N",
    help="Judge this many of the recorded comparisons afresh.",
)
@yes_option
@max_cost_option
@concurrency_option
@batch_option
@json_option
def command(path: Path, as_json: bool, **given: Any) -> None:
    """Ask afresh, and fail if a judge has changed.

    STUDY is a study file, or a folder that holds a study.toml. The command makes a sample of the
    recorded judgments twice more, and exits with 1 if the new verdicts differ from the stored ones
    by more than chance, or if a server names a new model. It shows the cost and asks before it
    spends anything. Its calls go into a folder beside the cassette, which stays as it is.

    \b
    Example:
      judgetape drift study.toml -n 100 --max-cost 5
    """
    from judgetape.api.drift import DriftOptions, drift

    confirm = partial(confirm_plan, yes=given["yes"], max_cost=given["max_cost"])
    options = DriftOptions(confirm=confirm, **given)
    study = load_study(path)
    report = drift(study, options)
    click.echo(report.to_json().encode() if as_json else report.text())
    summarise_step(f"judgetape drift {'failed' if report.has_drifted else 'passed'}", str(report))
    if report.has_drifted:
        raise CheckFailed(
            f"{study.path}: a judge no longer behaves as its cassette does.\n"
            "To measure it as it is now, give the study a new `cassette` folder, and record."
        )
