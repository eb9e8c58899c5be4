"""The argument and options that the commands on a study share."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from judgetape.study.definition import StudyDefinition


def _parsed_shard(
    _: click.Context, __: click.Parameter, text: str | None
) -> tuple[int, int] | None:
    if text is None:
        return None
    index, _slash, count = text.partition("/")
    try:
        return int(index), int(count)
    except ValueError:
        raise click.BadParameter("write it as I/N, such as 1/4.") from None


study_argument = click.argument("path", metavar="STUDY", type=click.Path(path_type=Path))
limit_option = click.option(
    "--limit",
    type=click.IntRange(min=1),
    metavar="N",
    help="Use only the first N comparisons, as a pilot whose calls the full study reuses.",
)
shard_option = click.option(
    "--shard",
    metavar="I/N",
    callback=_parsed_shard,
    help="Split the comparisons into N parts, and use only part I, as in 1/4.",
)
batch_option = click.option(
    "--batch",
    is_flag=True,
    help="Use the providers' batch APIs, which cost half as much and can take a day.",
)
retry_option = click.option(
    "--retry-invalid", is_flag=True, help="Also ask again where a judgment has no verdict."
)
reuse_option = click.option(
    "--reuse/--fresh",
    default=None,
    help="If a judge was renamed or its function edited: take its stored replies, or call anew.",
)
yes_option = click.option("--yes", "-y", is_flag=True, help="Make paid calls without asking.")
max_cost_option = click.option(
    "--max-cost", type=float, metavar="USD", help="Spend at most this many US dollars in this run."
)
concurrency_option = click.option(
    "--concurrency",
    type=int,
    default=8,
    show_default=True,
    metavar="N",
    help="Make at most this many calls at once, over all judges.",
)
plain_json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def is_study(path: Path) -> bool:
    """Whether `path` names a study. Any other path is read as a judgment table."""
    return path.is_dir() or path.suffix.lower() == ".toml"


def load_study(
    path: Path, limit: int | None = None, shard: tuple[int, int] | None = None
) -> "StudyDefinition":
    from judgetape.study.definition import StudyDefinition

    study = StudyDefinition.load(path)
    study = study.pilot(limit) if limit else study
    return study.shard(*shard) if shard else study
