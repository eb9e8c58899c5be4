"""`judgetape sample`: turn a data set into comparisons."""

from collections.abc import Callable, Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from judgetape.data.pool import DrawnComparisons
    from judgetape.data.table_source import TableLayout

_PUBLISHED = ("helpsteer3", "feedbackqa", "coval", "llmbar", "judgebench", "pandalm")
_ANY_TABLE = ("context", "id", "rationale", "system", "cluster", "input", "keep", "drop")
_LABELS = {"a_wins": "A", "b_wins": "B", "tie": "tie"}
_OPTIONS_OF = {
    "table": (*_ANY_TABLE, "answer_a", "answer_b", "label", "winner_columns", *_LABELS),
    "chosen-rejected": (*_ANY_TABLE, "chosen", "rejected"),
}
_ANSWERS = {"table": ("answer_a", "answer_b"), "chosen-rejected": ("chosen", "rejected")}
_FILE = click.Path(path_type=Path, dir_okay=False)
_TABLE_OPTIONS = {
    "--context COLUMN": "Take the question or conversation from this column. Repeat the option to "
    "join several.  [default: context, prompt or question]",
    "--system COLUMN": "Take the system prompt from this column, or give '' for none.  "
    "[default: system]",
    "--answer-a COLUMN": "Take answer A from this column.  "
    "[default: answer_a, response_a or conversation_a]",
    "--answer-b COLUMN": "Take answer B from this column.  "
    "[default: answer_b, response_b or conversation_b]",
    "--label COLUMN": "Take the gold label from this column, or give '' for none. Repeat the "
    "option to take the majority of several.  [default: gold, label or winner]",
    "--a-wins LABEL": "This label means that A won. Repeatable.  [default: A, model_a]",
    "--b-wins LABEL": "This label means that B won. Repeatable.  [default: B, model_b]",
    "--tie LABEL": "This label means a tie. Repeatable.  [default: tie, tie (bothbad)]",
    "--winner-columns FIRST,SECOND,TIE": "Take the gold label from these columns of 0 and 1, in "
    "place of --label.",
    "--chosen COLUMN": "Take the better answer from this column.  [default: chosen]",
    "--rejected COLUMN": "Take the worse answer from this column.  [default: rejected]",
    "--id --item id COLUMN": "Take each pair's id from this column. Rows that share an id are "
    "then votes, and the majority wins. Repeat the option to join columns, or give '' to make ids "
    "from the texts.  [default for table: the column id, which must be unique]",
    "--rationale COLUMN": "Take people's reasons for the label from this column.  "
    "[default: rationale]",
    "--cluster COLUMN": "Treat the pairs that share a value in this column as not independent.  "
    "[default: cluster]",
    "--input COLUMN": "Keep this column as a text that prompts may show, such as a reference "
    "answer. NAME=COLUMN renames it. Repeatable.",
    "--keep COLUMN": "Keep this column as metadata, even if it seems to name a rater. Repeatable.",
    "--drop COLUMN": "Leave this column out of the metadata. Repeatable.",
}


class _Sources(click.Choice[str]):
    def get_invalid_choice_message(self, value: Any, ctx: click.Context | None) -> str:
        remedy = "For a file of your own, run: judgetape sample table --from FILE"
        return f"{super().get_invalid_choice_message(value, ctx)}\n{remedy}"


def _table_options(command: Callable[..., None]) -> Callable[..., None]:
    for flags, meaning in reversed(_TABLE_OPTIONS.items()):
        *names, metavar = flags.split()
        command = click.option(*names, metavar=metavar, multiple=True, help=meaning)(command)
    return command


def _layout(source: str, options: dict[str, tuple[str, ...]]) -> "TableLayout":
    from judgetape.data.table_source import TableLayout

    given = {name: values for name, values in options.items() if values}
    for name in given.keys() - set(_OPTIONS_OF.get(source, ())):
        takers = " or ".join(taker for taker, names in _OPTIONS_OF.items() if name in names)
        raise click.UsageError(f"{_flag(name)} is for {takers}, not {source}.")
    words = {word: given.pop(name) for name, word in _LABELS.items() if name in given}
    columns = {job: list(filter(None, names)) for job, names in given.items()}
    answers = _ANSWERS.get(source, ())
    if source == "chosen-rejected" or columns.keys() & set(answers):
        columns["answers"] = [[name, *columns.pop(name, ())][-1] for name in answers]
    if flags := columns.get("winner_columns"):
        columns["winner_columns"] = [name.strip() for name in ",".join(flags).split(",")]
        if len(columns["winner_columns"]) < 2 or columns.get("label"):
            raise click.UsageError("--winner-columns takes FIRST,SECOND,TIE, and no --label.")
    renamed = (text.partition("=") for text in columns.pop("input", ()))
    inputs = {name: column or name for name, _, column in renamed}
    return TableLayout(columns, words, inputs, source == "chosen-rejected", bool(columns.get("id")))


def _flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"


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
    if unlabelled := sum(pair.gold is None for pair in drawn.comparisons):
        yield f"Kept {counted(unlabelled, 'comparison')} with no label."
    if keys := dict.fromkeys(key for pair in drawn.comparisons for key in pair.groups):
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
@_table_options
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
    from judgetape.core.errors import InputError
    from judgetape.core.seed import DEFAULT_SEED
    from judgetape.core.text import counted, printable
    from judgetape.data.paper_sources import PAPER_SOURCES
    from judgetape.data.reader import write_comparisons
    from judgetape.data.sampling import sample
    from judgetape.data.synthetic import synthetic_comparisons
    from judgetape.data.table_source import BENCHMARKS, table_source
    from judgetape.tabular.column_names import advising
    from judgetape.tabular.rows import stem_of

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
        reader = (PAPER_SOURCES | BENCHMARKS).get(source) or table_source(layout)
        flags = " and ".join(f"{_flag(name)} COLUMN" for name in _ANSWERS.get(source, ()))
        remedy = f"Or say what the table calls them, as in --context COLUMN, {flags}."
        with advising(remedy) if flags else nullcontext():
            drawn = sample(reader, dataset, files, n, seed, revision, keep_ties)
        comparisons, notes = drawn.comparisons, list(_account(drawn, reader.unit, n))
    write_comparisons(output, comparisons, None if force else "Choose another -o, or pass --force.")
    notes.append(f"Wrote {counted(len(comparisons), 'comparison')} to {output} (seed {seed}).")
    click.echo(printable("\n".join(notes)), err=True)
