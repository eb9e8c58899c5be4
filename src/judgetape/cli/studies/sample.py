"""`judgetape sample`: turn a data set into comparisons."""

from collections.abc import Callable, Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

if TYPE_CHECKING:
    from judgetape.data.pool import DrawnComparisons

_PUBLISHED = ("helpsteer3", "feedbackqa", "coval", "llmbar", "judgebench", "pandalm")
_ANY_TABLE = ("context", "id", "rationale", "system", "cluster", "inputs", "keep", "drop")
_LABELS = ("a_wins", "b_wins", "tie")
_OPTIONS_OF = {
    "table": (*_ANY_TABLE, "answer_a", "answer_b", "label", "winner_columns", *_LABELS),
    "chosen-rejected": (*_ANY_TABLE, "chosen", "rejected"),
}
_ANSWERS = {"table": ("answer_a", "answer_b"), "chosen-rejected": ("chosen", "rejected")}
_FILE = click.Path(path_type=Path, dir_okay=False)
_F = TypeVar("_F", bound=Callable[..., Any])


class _Sources(click.Choice[str]):
    def get_invalid_choice_message(self, value: Any, ctx: click.Context | None) -> str:
        remedy = "For a file of your own, run: judgetape sample table --from FILE"
        return f"{super().get_invalid_choice_message(value, ctx)}\n{remedy}"


def _column(flags: str, meaning: str) -> Callable[[_F], _F]:
    return click.option(*flags.split(), metavar="COLUMN", multiple=True, help=meaning)


def _labels(flag: str, meaning: str) -> Callable[[_F], _F]:
    return click.option(flag, metavar="LABEL", multiple=True, help=meaning)


def _layout(source: str, options: dict[str, tuple[str, ...]]) -> dict[str, Any]:
    """The column options that were given, as fields of a TableLayout."""
    given: dict[str, Any] = {}
    for name, values in options.items():
        if values and name not in _OPTIONS_OF.get(source, ()):
            takers = " or ".join(each for each, names in _OPTIONS_OF.items() if name in names)
            flag = name.replace("_", "-").replace("inputs", "input")
            raise click.UsageError(f"--{flag} is for {takers}, not {source}.")
        if values:
            given[name] = values if name in _LABELS else tuple(filter(None, values))
    if given.keys() & set(answers := _ANSWERS.get(source, ())):
        given["answers"] = tuple((name, *given.pop(name, ()))[-1] for name in answers)
    if flags := given.get("winner_columns"):
        given["winner_columns"] = tuple(name.strip() for name in ",".join(flags).split(","))
        if len(given["winner_columns"]) < 2 or given.get("label"):
            raise click.UsageError("--winner-columns takes FIRST,SECOND,TIE, and no --label.")
    parts = [each.partition("=") for each in given.get("inputs", ())]
    inputs = tuple((name, column or name) for name, _, column in parts)
    return given | {"inputs": inputs, "votes": bool(given.get("id"))}


def _account(drawn: "DrawnComparisons", unit: str, n: int | None) -> Iterator[str]:
    from judgetape.core.text import counted, shortened

    total = drawn.usable + sum(drawn.dropped.values())
    yield f"Read {counted(total, unit)}: {drawn.usable:,} usable."
    for reason, count in drawn.dropped.items():
        yield f"Dropped {count:,}: {reason}."
    if "tie" in drawn.dropped:
        yield "--keep-ties keeps the ties."
    if "repeated with different labels" in drawn.dropped and unit == "row":
        yield "If the rows of a table are raters' votes, --item COLUMN takes their majority."
    if unlabelled := sum(each.gold is None for each in drawn.comparisons):
        yield f"Kept {counted(unlabelled, 'comparison')} with no label."
    if keys := dict.fromkeys(key for each in drawn.comparisons for key in each.groups):
        yield f"Kept as metadata: {shortened(', '.join(keys), 400)}."
    if drawn.withheld:
        yield f"Not kept, since they may name a rater (--keep does): {', '.join(drawn.withheld)}."
    if n and n > drawn.usable:
        yield f"The sample is smaller than the {n:,} that you asked for."


@click.command("sample")
@click.argument(
    "source",
    metavar="SOURCE",
    type=_Sources([*_PUBLISHED, *_OPTIONS_OF, "synthetic"], case_sensitive=False),
)
@click.option("--from", "files", type=_FILE, multiple=True, help="Read this file. Repeatable.")
@click.option(
    "-n",
    type=click.IntRange(min=1),
    metavar="N",
    help="Take this many comparisons.  [default: all]",
)
@click.option("--seed", type=int, metavar="S", help="Seed the random draws.  [default: 20260803]")
@click.option(
    "-o", "--output", type=_FILE, required=True, help="Write the comparisons to this file."
)
@click.option(
    "--dataset",
    metavar="NAME",
    help="Give the data set this name.  [default: SOURCE, or for your own rows the name of "
    "the output]",
)
@click.option(
    "--revision",
    metavar="REV",
    help="Download this branch, tag or commit from the Hugging Face hub.",
)
@click.option("--keep-ties", is_flag=True, help="Keep the pairs whose label is a tie.")
@click.option("--force", is_flag=True, help="Replace the output even if it holds something else.")
@_column(
    "--context",
    "Take the question or conversation from this column. Repeat the option to join "
    "several.  [default: context, prompt or question]",
)
@_column(
    "--system", "Take the system prompt from this column, or give '' for none.  [default: system]"
)
@_column(
    "--answer-a",
    "Take answer A from this column.  [default: answer_a, response_a or conversation_a]",
)
@_column(
    "--answer-b",
    "Take answer B from this column.  [default: answer_b, response_b or conversation_b]",
)
@_column(
    "--label",
    "Take the gold label from this column, or give '' for none. Repeat the option to "
    "take the majority of several.  [default: gold, label or winner]",
)
@_labels("--a-wins", "This label means that A won. Repeatable.  [default: A, model_a]")
@_labels("--b-wins", "This label means that B won. Repeatable.  [default: B, model_b]")
@_labels("--tie", "This label means a tie. Repeatable.  [default: tie, tie (bothbad)]")
@click.option(
    "--winner-columns",
    metavar="FIRST,SECOND,TIE",
    multiple=True,
    help="Take the gold label from these columns of 0 and 1, in place of --label.",
)
@_column("--chosen", "Take the better answer from this column.  [default: chosen]")
@_column("--rejected", "Take the worse answer from this column.  [default: rejected]")
@_column(
    "--id --item id",
    "Take each pair's id from this column. Rows that share an id are then votes, and "
    "the majority wins. Repeat the option to join columns, or give '' to make ids from "
    "the texts.  [default for table: the column id, which must be unique]",
)
@_column(
    "--rationale", "Take people's reasons for the label from this column.  [default: rationale]"
)
@_column(
    "--cluster",
    "Treat the pairs that share a value in this column as not independent.  [default: cluster]",
)
@_column(
    "--input inputs",
    "Keep this column as a text that prompts may show, such as a reference answer. "
    "NAME=COLUMN renames it. Repeatable.",
)
@_column("--keep", "Keep this column as metadata, although its name suggests a rater. Repeatable.")
@_column("--drop", "Leave this column out of the metadata. Repeatable.")
def command(
    source: str,
    files: tuple[Path, ...],
    n: int | None,
    seed: int | None,
    output: Path,
    dataset: str | None,
    revision: str | None,
    keep_ties: bool,
    force: bool,
    **options: Any,
) -> None:
    """Turn a data set into comparisons.

    \b
    SOURCE is one of:
      helpsteer3, feedbackqa, coval  downloaded, unless you give --from
      llmbar, judgebench, pandalm    other benchmarks, in their own formats
      table                          your rows, with two answers and a label
      chosen-rejected                your rows, with the better answer marked
      synthetic                      made-up texts, for simulated judges

    A larger sample contains every smaller one, so it reuses their recorded calls.
    Your other columns are kept as metadata, except those that name a rater.

    \b
    Example:
      judgetape sample table --from votes.csv --label Winner \\
          --a-wins left --b-wins right -o pairs.jsonl
    """
    from dataclasses import replace

    from judgetape.core.errors import InputError
    from judgetape.core.seed import DEFAULT_SEED
    from judgetape.core.text import counted, printable
    from judgetape.data.reader import write_comparisons
    from judgetape.data.sampling import sample
    from judgetape.data.sources import PUBLISHED, table
    from judgetape.data.sources.layout import TableLayout
    from judgetape.data.synthetic import synthetic_comparisons
    from judgetape.tabular.column_names import advising
    from judgetape.tabular.rows import OtherContent, stem_of

    layout = _layout(source, options)
    seed = DEFAULT_SEED if seed is None else seed
    dataset = (dataset or "").strip() or (stem_of(output) if source in _OPTIONS_OF else source)
    if output.exists() and any(path.exists() and path.samefile(output) for path in files):
        raise InputError(f"{output}: is also an input, and would be lost. Choose another -o.")
    if source == "synthetic":
        if n is None or files or revision:
            raise click.UsageError("synthetic needs -n, and takes no --from or --revision.")
        comparisons = synthetic_comparisons(n, seed, dataset)
        notes = ["These are synthetic: the texts mean nothing, and suit simulated judges only."]
    else:
        base = TableLayout() if source == "table" else table.CHOSEN_REJECTED
        reader = PUBLISHED.get(source) or table.table_source(replace(base, **layout))
        flags = " and ".join(f"--{it.replace('_', '-')} COLUMN" for it in _ANSWERS.get(source, ()))
        remedy = f"Or say what the table calls them, as in --context COLUMN, {flags}."
        with advising(remedy) if flags else nullcontext():
            drawn = sample(reader, dataset, files, n, seed, revision, keep_ties)
        comparisons, notes = drawn.comparisons, list(_account(drawn, reader.unit, n))
    try:
        write_comparisons(output, comparisons, overwrite=force)
    except OtherContent as error:
        raise InputError(f"{error} Choose another -o, or replace it with --force.") from None
    notes.append(f"Wrote {counted(len(comparisons), 'comparison')} to {output} (seed {seed}).")
    click.echo(printable("\n".join(notes)), err=True)
