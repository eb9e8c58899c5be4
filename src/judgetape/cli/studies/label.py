"""`judgetape label`: a random sample of a study's comparisons, for people to label."""

from pathlib import Path

import click

from judgetape.cli.studies.asking import say
from judgetape.cli.studies.options import study_argument


@click.command("label")
@study_argument
@click.option(
    "-n",
    "size",
    type=click.IntRange(min=1),
    default=60,
    show_default=True,
    metavar="N",
    help="Draw this many comparisons. A larger sample starts with every smaller one.",
)
@click.option(
    "--skip",
    type=click.IntRange(min=0),
    default=0,
    metavar="K",
    help="Leave out the first K of them, which are labelled already.",
)
@click.option(
    "-o",
    "--output",
    type=click.Path(path_type=Path, dir_okay=False),
    required=True,
    help="Write the sheet to this .csv file, or a page that saves it to this .html file.",
)
def command(path: Path, size: int, skip: int, output: Path) -> None:
    """Draw a random sample for people to label.

    Labels on a random sample correct a judge's win rate for its bias. The sheet hides the models
    and the judge's verdicts, and the seed decides which answer is on the left. List each rater's
    filled sheet under the study's key `labels`. That costs no call.

    \b
    Examples:
      judgetape label study.toml -n 60 -o labels.csv
      judgetape label study.toml -n 100 --skip 60 -o more.html
    """
    import json
    import os

    from judgetape.core.errors import InputError
    from judgetape.core.settings import read_toml
    from judgetape.core.text import counted
    from judgetape.data.sheets import encoded_sheet, is_blank_sheet, sheet_rows
    from judgetape.study.definition import StudyDefinition, study_file
    from judgetape.tabular.rows import save

    if output.suffix.lower() not in (".csv", ".tsv", ".html", ".htm"):
        raise InputError(f"{output}: a sheet is written as .csv, which Excel opens, or as .html.")
    # The draw must not depend on sheets that are still to come, or that have gone stale.
    keys = read_toml(path := study_file(path))
    keys.pop("labels", None)
    study = StudyDefinition.of(keys, path)
    study.guard_output(output)
    rows = sheet_rows(study.comparisons, study.seed)[skip:size]
    if not rows:
        most = min(size, len(study.comparisons))
        raise InputError(f"--skip {skip} leaves none of the sample's {most:,}. Skip fewer.")
    if output.suffix.lower() in (".html", ".htm"):
        from judgetape.report.page.labelling import is_labelling_page, labelling_page

        sheet = output.with_suffix(".csv")
        content, is_spare = labelling_page(rows, sheet.name).encode(), is_labelling_page(output)
        task = f"Open it in a browser, label each pair, and save the sheet as {sheet}."
    else:
        sheet = output
        content, is_spare = encoded_sheet(output, rows), is_blank_sheet(output)
        task = "Under `winner`, give left, right or tie. Start at the top, and skip no row."
    remedy = "Choose another -o. To draw only further rows, add --skip."
    save({output: content}, None if is_spare else remedy)
    listed = json.dumps(Path(os.path.relpath(sheet, path.parent)).as_posix(), ensure_ascii=False)
    drawn = f"{counted(len(rows), 'comparison')} of {len(study.comparisons):,}"
    then = f"Then list it at the top of {path}, as in: labels = [{listed}]"
    say(f"Wrote {drawn} to {output}.\n{task}\n{then}")
