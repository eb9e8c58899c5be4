"""`judgetape show`: the calls behind one comparison."""

from pathlib import Path

import click

from judgetape.cli.studies.options import load_study, study_argument
from judgetape.core.errors import spelled


@click.command("show")
@study_argument
@click.argument("name", metavar="ID")
@click.option("--dataset", metavar="NAME", help="Look in this data set, if several have the id.")
@click.option(
    "--judge", "judges", multiple=True, metavar="NAME", help="Show only this judge. Repeatable."
)
@click.option(
    "--protocol",
    "protocols",
    multiple=True,
    metavar="NAME",
    help="Show only this protocol or variant. Repeatable.",
)
@click.option(
    "--order",
    type=click.Choice(["AB", "BA"], case_sensitive=False),
    metavar="AB|BA",
    help="Show only this order. In AB, answer A comes first.",
)
@click.option("--no-prompts", is_flag=True, help="Print the replies alone.")
def command(
    path: Path,
    name: str,
    dataset: str | None,
    judges: tuple[str, ...],
    protocols: tuple[str, ...],
    order: str | None,
    no_prompts: bool,
) -> None:
    """Print one comparison's prompts and replies.

    STUDY is a study file, or a folder that holds a study.toml. ID is the comparison's id, or
    DATASET/ID.

    \b
    Example:
      judgetape show study.toml s000003 --protocol evidence-lock --order AB
    """
    from judgetape.report.terminal.calls import calls_text, find_comparison
    from judgetape.study.playback import traces_behind

    study = load_study(path)
    if dataset is not None:
        dataset = spelled(
            dataset, (comparison.dataset for comparison in study.comparisons), "data set"
        )
    judges = tuple(spelled(judge, study.judges, "judge") for judge in judges)
    protocols = tuple(
        spelled(given, (protocol.name for protocol in study.protocols), "protocol")
        for given in protocols
    )
    comparison = find_comparison(study, name, dataset)
    traces = [
        trace
        for trace in traces_behind(study, {comparison.full_id})
        if (not judges or trace.task.key.judge in judges)
        and (not protocols or trace.task.key.protocol in protocols)
        and order in (None, trace.task.order)
    ]
    click.echo(calls_text(study, traces, prompts=not no_prompts))
