"""`judgetape report`: one page to send, and figures and tables for a paper."""

from pathlib import Path
from typing import Any

import click

from judgetape.cli.results import output
from judgetape.cli.studies.options import is_study, limit_option, load_study
from judgetape.core.text import counted, printable


@click.command("report")
@click.argument("path", metavar="STUDY_OR_TABLE", type=click.Path(path_type=Path))
@click.option(
    "-o",
    "--output",
    "page",
    type=click.Path(path_type=Path, dir_okay=False),
    metavar="FILE.html",
    help="Write the page here.",
)
@click.option(
    "--export",
    "folder",
    type=click.Path(path_type=Path, file_okay=False),
    metavar="DIR",
    help="Write figures (SVG, PDF, PNG) and tables (Markdown, LaTeX, CSV) here.",
)
@output.reference_option
@output.invalid_option
@output.verdicts_option
@click.option("--seed", type=int, metavar="S", help="Decides a table's resamples.")
@output.paper_option
@output.margin_option
@limit_option
def command(
    path: Path,
    page: Path | None,
    folder: Path | None,
    paper: bool,
    margin: float,
    limit: int | None,
    **options: Any,
) -> None:
    """Write the results as one page that needs no network.

    A study is a .toml file or its folder. Any other file is read as a judgment table.
    """
    if not page and not folder:
        raise click.UsageError("Say where to write: -o FILE.html, --export DIR, or both.")
    from judgetape.analysis.results import SIMULATED_WARNING
    from judgetape.analysis.table.files import analyze
    from judgetape.report.document import Report, check_page_name
    from judgetape.report.terminal.layout import paragraph

    if page:
        check_page_name(page)
    options = {name: value for name, value in options.items() if value is not None}
    fraction = margin / 100 if paper else None
    if is_study(path):
        if misplaced := sorted(options.keys() & {"verdicts", "seed"}):
            raise click.UsageError(
                f"--{misplaced[0]} is for a judgment table, and this is a study."
            )
        from judgetape.study.replay import replay

        study = load_study(path, limit)
        report = Report(replay(study, **options), study, margin=fraction)
    elif limit:
        raise click.UsageError("--limit is for a study, and this is a judgment table.")
    else:
        report = Report(analyze(path, **options), table=path, margin=fraction)
    if page:
        report.write(page)
        click.echo(printable(f"The report is {page}."))
    if folder:
        click.echo(printable(f"Wrote {counted(len(report.export(folder)), 'file')} to {folder}."))
    for note in report.results.notes:
        click.echo(paragraph(f"Note: {note}"))
    if report.results.simulated:
        click.echo(paragraph(SIMULATED_WARNING))
