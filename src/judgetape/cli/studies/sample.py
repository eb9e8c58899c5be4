"""`judgetape sample`: turn a data set into comparisons."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

_PUBLISHED = ("helpsteer3", "feedbackqa", "coval", "llmbar", "judgebench", "pandalm")
_ANY_TABLE = ("context", "id", "rationale")
_OPTIONS_OF = {
    "table": (*_ANY_TABLE, "answer_a", "answer_b", "label", "a_wins", "b_wins", "tie"),
    "chosen-rejected": (*_ANY_TABLE, "chosen", "rejected"),
}
_FILE = click.Path(path_type=Path, dir_okay=False)
_F = TypeVar("_F", bound=Callable[..., Any])


def _column(flag: str, meaning: str, multiple: bool = False) -> Callable[[_F], _F]:
    return click.option(flag, metavar="COLUMN", multiple=multiple, help=meaning)


def _labels(flag: str, meaning: str) -> Callable[[_F], _F]:
    return click.option(flag, metavar="LABEL", multiple=True, help=meaning)


def _layout(source: str, options: dict[str, Any]) -> dict[str, Any]:
    """The column options that were given, as fields of a TableLayout."""
    given = {name: value for name, value in options.items() if value not in (None, ())}
    for name in given:
        if name not in _OPTIONS_OF.get(source, ()):
            takers = " or ".join(each for each, names in _OPTIONS_OF.items() if name in names)
            raise click.UsageError(f"--{name.replace('_', '-')} is for {takers}, not {source}.")
    fields = {"chosen": "answer_a", "rejected": "answer_b"}
    return {fields.get(name, name): value for name, value in given.items()}


@click.command("sample")
@click.argument(
    "source",
    metavar="SOURCE",
    type=click.Choice([*_PUBLISHED, *_OPTIONS_OF, "synthetic"], case_sensitive=False),
)
@click.option("--from", "files", type=_FILE, multiple=True, help="A file to read. Repeatable.")
@click.option("-n", type=click.IntRange(min=1), metavar="N", help="How many. [default: all]")
@click.option("--seed", type=int, metavar="S", help="Decides every draw. [default: 20260803]")
@click.option("-o", "--output", type=_FILE, required=True, help="The file to write.")
@click.option("--dataset", metavar="NAME", help="[default: SOURCE; for yours, the output's stem]")
@click.option("--revision", metavar="REV", help="The hub's branch, tag or commit.")
@_column("--context", "Repeat to join columns. [default: context or prompt]", multiple=True)
@_column("--answer-a", "[default: answer_a]")
@_column("--answer-b", "[default: answer_b]")
@_column("--label", "Repeat for a majority of votes. [default: gold]", multiple=True)
@_labels("--a-wins", "Means that A won. Repeatable. [default: A]")
@_labels("--b-wins", "Means that B won. Repeatable. [default: B]")
@_labels("--tie", "Drops the row. Repeatable. [default: tie]")
@_column("--chosen", "[default: chosen]")
@_column("--rejected", "[default: rejected]")
@_column("--id", "'' makes ids from the texts. [table's default: id]")
@_column("--rationale", "The human rationale. [default: rationale]")
def command(
    source: str,
    files: tuple[Path, ...],
    n: int | None,
    seed: int | None,
    output: Path,
    dataset: str | None,
    revision: str | None,
    **options: Any,
) -> None:
    """Turn a data set into comparisons.

    \b
    SOURCE is one of:
      helpsteer3, feedbackqa, coval  the paper's; from the hub without --from
      llmbar, judgebench, pandalm    other benchmarks, in their own formats
      table                          your rows, with two answers and a label
      chosen-rejected                your rows, with the better answer marked
      synthetic                      made-up texts, for simulated judges

    A larger -n contains the smaller one, so recordings are reused.
    """
    from dataclasses import replace

    from judgetape.core.errors import InputError
    from judgetape.core.seed import DEFAULT_SEED
    from judgetape.core.text import counted, printable
    from judgetape.data.reader import dataset_name, write_comparisons
    from judgetape.data.sampling import sample
    from judgetape.data.sources import PUBLISHED, table
    from judgetape.data.synthetic import synthetic_comparisons

    layout = _layout(source, options)
    seed = DEFAULT_SEED if seed is None else seed
    dataset = (dataset or "").strip() or (dataset_name(output) if source in _OPTIONS_OF else source)
    if output.exists() and any(path.exists() and path.samefile(output) for path in files):
        raise InputError(f"{output}: is also an input, and would be lost. Choose another -o.")
    if source == "synthetic":
        if n is None or files or revision:
            raise click.UsageError("synthetic needs -n, and takes no --from or --revision.")
        comparisons = synthetic_comparisons(n, seed, dataset)
        notes = ["These are synthetic: the texts mean nothing, and suit simulated judges only."]
    else:
        base = table.TableLayout() if source == "table" else table.CHOSEN_REJECTED
        reader = PUBLISHED.get(source) or replace(base, **layout).source()
        drawn = sample(reader, dataset, files, n, seed, revision)
        comparisons = drawn.comparisons
        total = counted(drawn.usable + sum(drawn.dropped.values()), reader.unit)
        notes = [f"Read {total}: {drawn.usable:,} usable."]
        notes += [f"Dropped {count:,}: {reason}." for reason, count in drawn.dropped.items()]
        if n and n > drawn.usable:
            notes.append(f"The sample is smaller than the {n:,} that you asked for.")
    write_comparisons(output, comparisons)
    notes.append(f"Wrote {counted(len(comparisons), 'comparison')} to {output} (seed {seed}).")
    click.echo(printable("\n".join(notes)), err=True)
