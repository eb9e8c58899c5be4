from pathlib import Path
from typing import Any

import click

from judgetape.cli.results import output
from judgetape.cli.studies.options import limit_option, load_study, shard_option, study_argument


@click.command()
@study_argument
@output.json_option
@output.all_option
@click.option(
    "--judgments",
    type=click.Path(path_type=Path, dir_okay=False),
    metavar="FILE",
    help="Also write the judgment table, as .csv or .jsonl.",
)
@output.analysis_options
@output.paper_option
@output.margin_option
@limit_option
@shard_option
def command(
    path: Path,
    as_json: bool,
    judgments: Path | None,
    everything: bool,
    paper: bool,
    margin: float,
    limit: int | None,
    shard: tuple[int, int] | None,
    **options: Any,
) -> None:
    """Work out a study's results from its cassette, with no key.

    STUDY is a study file, or a folder that holds a study.toml. The command makes no call, and exits
    with 1 if the cassette lacks one that the study needs, or if a judge has no valid verdict.

    \b
    Examples:
      judgetape replay study.toml
      judgetape replay study.toml --all --by category --reference-judge gpt
    """
    from judgetape.study.check import require_verdicts
    from judgetape.study.replay import replay

    study = load_study(path, limit, shard)
    if judgments:
        study.guard_output(judgments)
    # One screen shows no audit and no unasked slices. It still needs the costs, whose contrasts
    # are among the tests that a finding is corrected for.
    is_whole = as_json or everything or bool(judgments)
    given = output.given_options(options, paper)
    if not is_whole:
        given.setdefault("by", study.by or ())
    results = replay(study, audit=is_whole, costs=True, **given)
    if judgments:
        from judgetape.analysis.table.files import write_judgments

        write_judgments(judgments, results.rows)
    output.print_results(
        results, as_json=as_json, paper=paper, margin=margin, everything=everything
    )
    require_verdicts(study, results)
