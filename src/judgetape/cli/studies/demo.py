from pathlib import Path

import click

from judgetape.cli.results.output import print_results
from judgetape.cli.studies.asking import say
from judgetape.core.errors import InputError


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
    help="Put this many comparisons in each of the three data sets.",
)
def command(folder: Path, size: int) -> None:
    """Run a paper-sized simulated study, with no key.

    It writes the study, its cassette and its report into the folder DIR, which by default is
    judgetape-demo.

    \b
    Example:
      judgetape demo -n 100
    """
    from judgetape.recording.record import RecordOptions, record
    from judgetape.report.document import Report, is_report
    from judgetape.scaffold import write_demo
    from judgetape.study.definition import StudyDefinition

    page = folder / "report.html"
    if page.exists() and not is_report(page):
        raise InputError(f"{page}: is already there, and would be lost. Name another folder.")
    study = StudyDefinition.load(write_demo(folder, size))
    record(study, RecordOptions())
    report = Report.of_study(study)
    report.write(page)
    print_results(report.results)
    say(f"\nThe study is {study.path}.\nThe report is {page}: open it in a browser.")
