import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import click

from judgetape.cli.results.output import json_option, print_results
from judgetape.cli.studies.options import (
    batch_option,
    limit_option,
    load_study,
    shard_option,
    study_argument,
)
from judgetape.cli.studies.plan import retry_option, reuse_option
from judgetape.core.errors import InputError, RecordingIncomplete
from judgetape.core.text import printable

if TYPE_CHECKING:
    from judgetape.recording.plan import Plan


@click.command()
@study_argument
@click.option("--yes", "-y", is_flag=True, help="Make paid calls without asking.")
@click.option(
    "--max-cost", type=float, metavar="USD", help="Spend at most this many US dollars in this run."
)
@click.option(
    "--concurrency",
    type=int,
    default=8,
    show_default=True,
    metavar="N",
    help="Make at most this many calls at once, over all judges.",
)
@batch_option
@limit_option
@shard_option
@reuse_option
@retry_option
@click.option("--allow-invalid", is_flag=True, help="Go on even if many replies give no verdict.")
@click.option("--allow-truncated", is_flag=True, help="Go on even if many replies are truncated.")
@json_option
def command(
    path: Path,
    yes: bool,
    max_cost: float | None,
    concurrency: int,
    batch: bool,
    limit: int | None,
    shard: tuple[int, int] | None,
    reuse: bool | None,
    retry_invalid: bool,
    allow_invalid: bool,
    allow_truncated: bool,
    as_json: bool,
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

    def confirm(plan: "Plan") -> None:
        from judgetape.report.terminal.plan import plan_text

        click.echo(plan_text(plan), err=True)
        if not yes and max_cost is None:
            _ask()

    study = load_study(path, limit, shard)
    options = RecordOptions(
        concurrency,
        max_cost,
        batch,
        allow_truncated,
        confirm=confirm,
        retry_invalid=retry_invalid,
        allow_invalid=allow_invalid,
        reuse=reuse,
        yes=yes,
    )
    try:
        added = record(study, options)
    except WhoseReplies as question:
        if not _has_terminal():
            raise
        added = record(study, replace(options, reuse=_is_same_judge(question.doubts)))
    if added or as_json:
        print_results(replay(study), as_json=as_json)
    else:
        click.echo(f"Nothing to record. For the results:\n  {study.command('replay')}", err=True)


def _has_terminal() -> bool:
    return bool(sys.stdin and sys.stdin.isatty())


def _is_same_judge(doubts: Sequence[object]) -> bool:
    click.echo(printable("\n".join(map(str, doubts))), err=True)
    question = "Is it the same judge (reuse its replies), or another (make fresh calls)?"
    try:
        answer = click.prompt(question, type=click.Choice(["reuse", "fresh"], False), err=True)
    except click.Abort:
        raise RecordingIncomplete("No call was made.") from None
    return bool(answer == "reuse")


def _ask() -> None:
    if not _has_terminal():
        raise InputError(
            "These calls may cost money, and there is no terminal to ask on.\n"
            "Pass --yes, or set a cap with --max-cost USD."
        )
    try:
        is_agreed = click.confirm("Make these calls?", err=True)
    except click.Abort:
        is_agreed = False
    if not is_agreed:
        raise RecordingIncomplete("No call was made.")
