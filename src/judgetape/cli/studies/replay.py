from pathlib import Path
from typing import Literal

import click

from judgetape.cli.results.output import (
    invalid_option,
    json_option,
    margin_option,
    paper_option,
    print_results,
    reference_option,
)
from judgetape.cli.studies.options import limit_option, load_study, shard_option, study_argument


@click.command()
@study_argument
@json_option
@click.option(
    "--judgments",
    type=click.Path(path_type=Path, dir_okay=False),
    metavar="FILE",
    help="Also write the judgment table, as .csv or .jsonl.",
)
@reference_option
@invalid_option
@paper_option
@margin_option
@limit_option
@shard_option
def command(
    path: Path,
    as_json: bool,
    judgments: Path | None,
    reference: str | None,
    invalid: Literal["exclude", "wrong"],
    paper: bool,
    margin: float,
    limit: int | None,
    shard: tuple[int, int] | None,
) -> None:
    """Give the results from the cassette, with no key."""
    from judgetape.study.replay import replay

    study = load_study(path, limit, shard)
    if judgments:
        study.guard_output(judgments)
    results = replay(study, reference=reference, invalid=invalid)
    if judgments:
        from judgetape.analysis.table.files import write_judgments

        write_judgments(judgments, results.rows)
    print_results(results, as_json=as_json, paper=paper, margin=margin)
