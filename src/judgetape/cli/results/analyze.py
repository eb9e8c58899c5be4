"""`judgetape analyze`: results from anyone's verdicts."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from judgetape.cli.results import output

_LABELS = {
    "a_wins": ("A", "This word means A in the table's verdicts and labels."),
    "b_wins": ("B", "This word means B."),
    "tie": ("tie", "This word means a tie."),
    "no_verdict": ("none", "This word means that there is no verdict, or no label."),
    "ab": ("AB", "This word means the order in which answer A came first."),
    "ba": ("BA", "This word means the order in which answer B came first."),
}


def _columns(
    context: click.Context, option: click.Parameter, texts: tuple[str, ...]
) -> dict[str, list[str]] | None:
    columns: dict[str, list[str]] = {}
    for text in texts:
        name, equals, column = text.partition("=")
        if not equals:
            raise click.BadParameter("give our name and then the table's, as gold=human_label.")
        columns.setdefault(name.strip(), []).append(column.strip())
    return columns or None


_TABLE_OPTIONS = (
    click.option(
        "--format",
        type=click.Choice(["judgebench", "fastchat", "alpaca-eval"], case_sensitive=False),
        help="Read the files that this tool writes.",
    ),
    click.option(
        "--column",
        "columns",
        metavar="NAME=COLUMN",
        multiple=True,
        callback=_columns,
        help="Read your COLUMN as the column NAME, as in gold=Human. Repeat a NAME to join "
        "several columns.",
    ),
    output.verdicts_option,
    *(
        click.option(
            f"--{name.replace('_', '-')}",
            metavar="LABEL",
            multiple=True,
            help=f"{text} Repeatable.",
        )
        for name, (_, text) in _LABELS.items()
    ),
)


def table_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the options that say how to read a table. Pass their values through `with_labels`."""
    for option in reversed(_TABLE_OPTIONS):
        command = option(command)
    return command


def with_labels(options: dict[str, Any]) -> dict[str, Any]:
    """The options, with those for labels gathered as `analyze` takes them."""
    labels = {kind: options[name] for name, (kind, _) in _LABELS.items() if options[name]}
    others = {name: value for name, value in options.items() if name not in _LABELS}
    return others | {"labels": labels or None}


@click.command("analyze")
@click.argument(
    "tables",
    metavar="TABLE...",
    nargs=-1,
    required=True,
    type=click.Path(path_type=Path, dir_okay=False),
)
@output.json_option
@output.all_option
@table_options
@output.analysis_options
@click.option(
    "--seed", type=int, metavar="S", help="Seed the bootstrap's resamples.  [default: 20260803]"
)
@output.paper_option
@output.margin_option
def command(
    tables: tuple[Path, ...],
    as_json: bool,
    everything: bool,
    paper: bool,
    margin: float,
    **options: Any,
) -> None:
    """Work out results from a table of verdicts from any tool.

    \b
    Each TABLE is CSV, JSON, Parquet or Excel, with a row for each judgment:
      comparison_id         any text
      shown_verdict         A (shown first), B or tie; empty if invalid
      or canonical_verdict  the same, but A is always answer A
      or preference         the chance that answer A is better, from 0 to 1
      order                 AB, or BA if answer B was shown first
      gold                  the human label: A, B or tie; empty if none
      judge, protocol       by default the file's name, and "default"
      model_a, model_b      who wrote each answer, for win rates
      dataset, cluster, length_a, length_b, repeat, outcome   optional

    A row may instead hold both orders, as shown_verdict_ab and shown_verdict_ba,
    or as canonical_verdict_ab and canonical_verdict_ba. Other columns are
    metadata, for --by.

    \b
    Examples:
      judgetape analyze verdicts.csv --by topic
      judgetape analyze --format judgebench o1-mini.jsonl skywork.jsonl
      judgetape analyze runs.xlsx --column comparison_id=Item --column gold=Human \\
          --column shown_verdict_ab=Forward --column shown_verdict_ba=Swapped \\
          --a-wins 1 --b-wins 2 --tie 0
    """
    from judgetape.analysis.table.files import analyze

    results = analyze(tables, **output.given_options(with_labels(options), paper))
    output.print_results(
        results, as_json=as_json, paper=paper, margin=margin, everything=everything
    )
