"""`judgetape sample`: turn a data set into comparisons."""

from collections.abc import Callable, Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from judgetape.cli.studies.asking import say

if TYPE_CHECKING:
    from judgetape.data.pool import DrawnComparisons
    from judgetape.data.table_source import TableLayout

_PUBLISHED = ("helpsteer3", "feedbackqa", "coval", "llmbar", "judgebench", "pandalm")
_ANY_TABLE = ("context", "id", "rationale", "system", "cluster", "input", "keep", "drop")
_LABELS = {"a_wins": "A", "b_wins": "B", "tie": "tie"}
_OPTIONS_OF = {
    "table": (*_ANY_TABLE, "answer_a", "answer_b", "label", "winner_columns", *_LABELS),
    "chosen-rejected": (*_ANY_TABLE, "chosen", "rejected"),
    "outputs": ("context", "id", "cluster", "input", "keep", "drop", "answer", "model"),
}
_ANSWERS = {
    "table": ("answer_a", "answer_b"),
    "chosen-rejected": ("chosen", "rejected"),
    "outputs": ("answer",),
}
_MOST_NAMED = 10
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
    "--tie LABEL": "This label means a tie, and '' makes one of an empty cell. Repeatable.  "
    "[default: tie, tie (bothbad)]",
    "--winner-columns FIRST,SECOND,TIE": "Take the gold label from these columns of 0 and 1, in "
    "place of --label.",
    "--chosen COLUMN": "Take the better answer from this column.  [default: chosen]",
    "--rejected COLUMN": "Take the worse answer from this column.  [default: rejected]",
    "--answer COLUMN": "Take each file's outputs from this column.  "
    "[default: output, response, completion or the like]",
    "--model NAME": "Give the model of the first file this name, and repeat it for the second.  "
    "[default: the files' names]",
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


def _layout(source: str, options: dict[str, tuple[str, ...]], later_turns: bool) -> "TableLayout":
    from judgetape.data.table_source import TableLayout

    given = {name: values for name, values in options.items() if values}
    for name in given.keys() - set(_OPTIONS_OF.get(source, ())):
        takers = " or ".join(taker for taker, names in _OPTIONS_OF.items() if name in names)
        raise click.UsageError(f"{_flag(name)} is for {takers}, not {source}.")
    words = {word: given.pop(name) for name, word in _LABELS.items() if name in given}
    columns = {job: list(filter(None, names)) for job, names in given.items()}
    answers = _ANSWERS.get(source, ())
    if source == "chosen-rejected" or (source == "table" and columns.keys() & set(answers)):
        columns["answers"] = [[name, *columns.pop(name, ())][-1] for name in answers]
    if flags := columns.get("winner_columns"):
        columns["winner_columns"] = [name.strip() for name in ",".join(flags).split(",")]
        if len(columns["winner_columns"]) < 2 or columns.get("label"):
            raise click.UsageError("--winner-columns takes FIRST,SECOND,TIE, and no --label.")
    renamed = (text.partition("=") for text in columns.pop("input", ()))
    inputs = {name: column or name for name, _, column in renamed}
    is_chosen, are_votes = source == "chosen-rejected", bool(columns.get("id"))
    columns.pop("model", None)
    return TableLayout(columns, words, inputs, is_chosen, are_votes, later_turns)


def _models(files: tuple[Path, ...], names: tuple[str, ...]) -> dict[Path, str]:
    from judgetape.tabular.rows import names_of_files

    if len({path.resolve() for path in files}) != 2 or len(files) != 2:
        raise click.UsageError("outputs joins two files. Give each with --from.")
    if names and not len(names) == len({name.strip() for name in names} - {""}) == 2:
        raise click.UsageError("Give --model twice, with a name for each file's model.")
    return dict(zip(files, names or names_of_files(files), strict=True))


def _flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def _account(drawn: "DrawnComparisons", unit: str, n: int | None) -> Iterator[str]:
    from judgetape.core.text import counted, shortened

    total = drawn.usable + sum(drawn.dropped.values())
    yield f"Read {counted(total, unit)}: {drawn.usable:,} usable."
    for reason, count in drawn.dropped.items():
        names = sorted(drawn.named.get(reason, ()))
        listed = ", ".join(repr(shortened(name, 40)) for name in names[:_MOST_NAMED])
        more = ", …" * (len(names) > _MOST_NAMED)
        yield f"Dropped {count:,}: {reason}{f': {listed}{more}' if names else ''}."
    if "no strict majority" in drawn.dropped and unit == "row":
        yield "--keep-split keeps the pairs with no majority. Dropping them overstates agreement."
    if same := sum(
        pair.answer_a == pair.answer_b and not pair.inputs for pair in drawn.comparisons
    ):
        yield f"Kept {counted(same, 'comparison')} in which both answers are the same."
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
    "-o",
    "--output",
    type=_FILE,
    required=True,
    help="Write the comparisons to this .jsonl, .json, .csv or .tsv file. Add .gz to compress it.",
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
@click.option(
    "--keep-split", is_flag=True, help="Keep the pairs whose votes have no majority, with no label."
)
@click.option(
    "--later-turns",
    is_flag=True,
    help="Take two conversations' first replies as the answers, and keep the rest as inputs.",
)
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
    keep_split: bool,
    later_turns: bool,
    force: bool,
    **options: Any,
) -> None:
    """Turn a data set into comparisons.

    \b
    SOURCE is one of:
      helpsteer3, feedbackqa, coval  every split, from the hub or --from
      llmbar, judgebench, pandalm    other benchmarks, in their own formats
      table                          your rows, with two answers and a label
      chosen-rejected                your rows, with the better answer marked
      outputs                        two files, each with one model's outputs
      synthetic                      made-up texts, for simulated judges

    A larger sample contains every smaller one, so it reuses their recorded calls.
    Your other columns are kept as metadata, except those that name a rater.
    A pair that occurs twice is kept once, or not at all if its labels disagree.

    \b
    Examples:
      judgetape sample outputs --from v1.jsonl --from v2.jsonl -o pairs.jsonl
      judgetape sample table --from votes.csv --label Winner \\
          --a-wins left --b-wins right -o pairs.jsonl
    """
    from judgetape.core.errors import InputError
    from judgetape.core.seed import DEFAULT_SEED
    from judgetape.core.text import counted
    from judgetape.data.outputs import outputs_source
    from judgetape.data.paper_sources import PAPER_SOURCES
    from judgetape.data.reader import write_comparisons
    from judgetape.data.sampling import sample
    from judgetape.data.synthetic import synthetic_comparisons
    from judgetape.data.table_source import BENCHMARKS, table_source
    from judgetape.tabular.column_names import advising
    from judgetape.tabular.rows import stem_of

    layout = _layout(source, options, later_turns)
    if later_turns and source not in ("table", "chosen-rejected"):
        raise click.UsageError(f"--later-turns is for table or chosen-rejected, not {source}.")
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
        notes = []
        if source == "outputs":
            reader = outputs_source(layout, _models(files, options["model"]), notes)
        else:
            reader = (PAPER_SOURCES | BENCHMARKS).get(source) or table_source(layout)
        flags = " and ".join(f"{_flag(name)} COLUMN" for name in _ANSWERS.get(source, ()))
        remedy = f"Or say what the table calls them, as in --context COLUMN, {flags}."
        with advising(remedy) if flags else nullcontext():
            drawn = sample(reader, dataset, files, n, seed, revision, keep_ties, keep_split)
        comparisons, notes = drawn.comparisons, [*notes, *_account(drawn, reader.unit, n)]
    write_comparisons(output, comparisons, None if force else "Choose another -o, or pass --force.")
    notes.append(f"Wrote {counted(len(comparisons), 'comparison')} to {output} (seed {seed}).")
    say("\n".join(notes), err=True)
