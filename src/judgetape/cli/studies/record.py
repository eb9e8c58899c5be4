from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import click

from judgetape.cli.results.output import json_option, print_results
from judgetape.cli.studies.asking import confirm_plan, has_terminal, is_same_judge
from judgetape.cli.studies.options import (
    batch_option,
    concurrency_option,
    limit_option,
    load_study,
    max_cost_option,
    retry_option,
    reuse_option,
    shard_option,
    study_argument,
    yes_option,
)


@click.command()
@study_argument
@yes_option
@max_cost_option
@concurrency_option
@batch_option
@limit_option
@shard_option
@reuse_option
@retry_option
@click.option("--allow-invalid", is_flag=True, help="Go on even if many replies give no verdict.")
@click.option("--allow-truncated", is_flag=True, help="Go on even if many replies are truncated.")
@json_option
def command(
    path: Path, limit: int | None, shard: tuple[int, int] | None, as_json: bool, **given: Any
) -> None:
    """Make the calls that the cassette lacks.

    STUDY is a study file, or a folder that holds a study.toml. The command shows the cost and asks
    before it spends anything. You can stop it at any time, and the same command resumes. Try ten
    comparisons first, and then record the rest under a cap.

    \b
    Example:
      judgetape record study.toml --limit 10
      judgetape record study.toml --max-cost 50
    """
    from judgetape.recording.record import RecordOptions, WhoseReplies, record
    from judgetape.study.replay import replay

    study = load_study(path, limit, shard)
    confirm = partial(confirm_plan, yes=given["yes"], max_cost=given["max_cost"])
    options = RecordOptions(confirm=confirm, **given)
    try:
        added = record(study, options)
    except WhoseReplies as question:
        if not has_terminal():
            raise
        added = record(study, replace(options, reuse=is_same_judge(question.doubts)))
    if added or as_json:
        print_results(replay(study), as_json=as_json)
    else:
        click.echo(f"Nothing to record. For the results:\n  {study.command('replay')}", err=True)
