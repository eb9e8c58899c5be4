"""`judgetape report`: one page to send, and figures and tables for a paper."""

from pathlib import Path
from typing import Any

import click

from judgetape.cli.results import output
from judgetape.cli.results.analyze import table_options, with_labels
from judgetape.cli.studies.asking import say
from judgetape.cli.studies.options import is_study, limit_option, load_study
from judgetape.core.text import counted

_FOR_TABLES = {
    "format": "--format",
    "columns": "--column",
    "labels": "An option such as --a-wins",
    "verdicts": "--verdicts",
    "seed": "--seed",
}


@click.command("report")
@click.argument(
    "paths", metavar="STUDY_OR_TABLE...", nargs=-1, required=True, type=click.Path(path_type=Path)
)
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
    help="Write figures, tables, the findings and the methods here, in place of an earlier export.",
)
@click.option(
    "--only",
    metavar="NAME",
    multiple=True,
    help="Export only this, as in agreement, methods, contrasts.pdf or 'slices-*'. Repeatable.",
)
@click.option(
    "--as",
    "formats",
    metavar="FORMAT",
    multiple=True,
    help="Export only as svg, pdf, png, md, tex, csv or json. Repeatable.",
)
@click.option(
    "--no-text",
    is_flag=True,
    help="Leave out all sources, replies, ids and metadata, for a report that may be published.",
)
@click.option("--all-text", is_flag=True, help="Hold every text, even past 25 MB.")
@output.analysis_options
@table_options
@click.option("--seed", type=int, metavar="S", help="Decides a table's resamples.")
@output.paper_option
@output.margin_option
@limit_option
def command(
    paths: tuple[Path, ...],
    page: Path | None,
    folder: Path | None,
    only: tuple[str, ...],
    formats: tuple[str, ...],
    no_text: bool,
    all_text: bool,
    paper: bool,
    margin: float,
    limit: int | None,
    **options: Any,
) -> None:
    """Write the results as one page that needs no network.

    A study is a .toml file or its folder. Any other files are read as judgment tables, as
    `analyze` reads them.

    \b
    Examples:
      judgetape report study.toml -o report.html
      judgetape report study.toml -o public.html --no-text
      judgetape report verdicts.csv --by category --export paper
      judgetape report study.toml --export paper --only agreement,methods --as pdf,tex
    """
    if no_text and all_text:
        raise click.UsageError("Give --no-text or --all-text, and not both.")
    if (only or formats) and not folder:
        raise click.UsageError("--only and --as choose what is exported. Add --export DIR.")
    if not page and not folder:
        raise click.UsageError("Say where to write: -o FILE.html, --export DIR, or both.")
    from judgetape.analysis.results import SIMULATED_WARNING
    from judgetape.analysis.table.files import analyze
    from judgetape.report.document import Report, check_page_name
    from judgetape.report.terminal.layout import paragraph

    if page:
        check_page_name(page)
    options = output.given_options(with_labels(options), paper)
    fraction = margin / 100 if paper else None
    if any(map(is_study, paths)):
        if len(paths) > 1:
            raise click.UsageError("A report is of one study, or of judgment tables alone.")
        if misplaced := [flag for name, flag in _FOR_TABLES.items() if name in options]:
            raise click.UsageError(f"{misplaced[0]} is for a judgment table, and this is a study.")
        study = load_study(paths[0], limit)
        report = Report.of_study(study, fraction, bool(page) and not no_text, **options)
    elif limit:
        raise click.UsageError("--limit is for a study, and this is a judgment table.")
    else:
        report = Report(analyze(paths, **options), read_from=paths, margin=fraction, given=options)
    notes = report.results.notes
    report = report.with_text("none" if no_text else "all" if all_text else "fit")
    if page:
        report.write(page)
        say(f"The report is {page}.")
        if left_out := report.page.left_out:
            lost = f"To keep it small, it lacks the texts of {counted(left_out, 'comparison')}."
            click.echo(paragraph(f"{lost} --all-text includes them."))
    if folder:
        written = [path for path in report.export(folder, only, formats) if path.suffix]
        say(f"Wrote {counted(len(written), 'file')} to {folder}.")
    for note in notes:
        click.echo(paragraph(f"Note: {note}"))
    if report.results.simulated:
        click.echo(paragraph(SIMULATED_WARNING))
