from pathlib import Path

import click

from judgetape.cli.studies.options import (
    batch_option,
    limit_option,
    load_study,
    plain_json_option,
    retry_option,
    reuse_option,
    shard_option,
    study_argument,
)


@click.command()
@study_argument
@limit_option
@shard_option
@batch_option
@retry_option
@reuse_option
@plain_json_option
def command(
    path: Path,
    limit: int | None,
    shard: tuple[int, int] | None,
    batch: bool,
    retry_invalid: bool,
    reuse: bool | None,
    as_json: bool,
) -> None:
    """Show the calls to make, and what they may cost.

    STUDY is a study file, or a folder that holds a study.toml. The command needs no key and makes
    no call.

    \b
    Examples:
      judgetape plan study.toml
      judgetape plan study.toml --batch
    """
    from judgetape.recording.plan import plan_of
    from judgetape.report.terminal.plan import plan_text

    plan = plan_of(load_study(path, limit, shard), batch, retry_invalid, bool(reuse))
    click.echo(plan.to_json().encode() if as_json else plan_text(plan))
