from pathlib import Path

import click

from judgetape.cli.output import print_results
from judgetape.core.text import printable


@click.command()
@click.argument(
    "folder", metavar="[DIR]", type=click.Path(path_type=Path), default="judgetape-demo"
)
@click.option(
    "-n",
    "size",
    type=click.IntRange(min=1),
    default=500,
    show_default=True,
    metavar="N",
    help="Comparisons in each of the three data sets.",
)
def command(folder: Path, size: int) -> None:
    """Run a paper-sized simulated study, with no key."""
    from judgetape.study.scaffold import write_demo
    from judgetape.study.study import Study

    study = Study.load(write_demo(folder, size))
    results = study.record()
    print_results(results)
    click.echo(printable(f"\nThe study is {study.path}."))
