from pathlib import Path
from typing import TYPE_CHECKING

import click

from judgetape.core.errors import CheckFailed, InputError
from judgetape.core.text import counted, printable

if TYPE_CHECKING:
    from judgetape.maintenance.renaming import Field

_cassette_argument = click.argument("path", metavar="CASSETTE", type=click.Path(path_type=Path))
_yaml_argument = click.argument("file", metavar="FILE.yaml", type=click.Path(path_type=Path))
_json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


@click.group()
def command() -> None:
    """Look after cassettes.

    CASSETTE is a cassette's folder, or a study file that names one.
    """


@command.command()
@_cassette_argument
@_json_option
def stats(path: Path, as_json: bool) -> None:
    """Count calls, tokens and files."""
    from judgetape.maintenance.inspection import stats_of
    from judgetape.maintenance.target import cassette_at
    from judgetape.report.terminal.cassette import stats_text

    found = stats_of(*cassette_at(path))
    click.echo(_json(found) if as_json else stats_text(found))


@command.command()
@_cassette_argument
@_json_option
def verify(path: Path, as_json: bool) -> None:
    """Look for damage, secrets, and stale or unused calls.

    Stale and unused calls need a study. Damage, a secret or a stale call gives exit status 1.
    """
    from judgetape.maintenance import inspection
    from judgetape.maintenance.target import cassette_at
    from judgetape.report.terminal.cassette import findings_text

    folder, study = cassette_at(path)
    found = inspection.verify(folder, study)
    click.echo(_json(found) if as_json else findings_text(found, study is not None))
    if not found.is_sound:
        raise CheckFailed(f"{folder}: failed the check.")


@command.command()
@_cassette_argument
@click.option(
    "--compress/--no-compress",
    default=None,
    help="Pack the files with zstd, or unpack them.  [default: as they are]",
)
@click.option("--prune", is_flag=True, help="Drop the calls that the study does not play.")
@click.option("--force", is_flag=True, help="With --prune: even if they may still be needed.")
@click.option("--drop-rejected", is_flag=True, help="Let rejected prompts be asked again.")
def tidy(path: Path, compress: bool | None, prune: bool, force: bool, drop_rejected: bool) -> None:
    """Merge and sort the files. No call is dropped unless you ask."""
    from judgetape.maintenance.target import cassette_at
    from judgetape.maintenance.tidying import tidy_up

    folder, study = cassette_at(path)
    if prune and study is None:
        raise InputError(f"{path}: only a study knows which calls are unused. Name its file.")
    done = tidy_up(folder, compress, study if prune else None, drop_rejected, force)
    for sharer in done.sharers:
        _say(f"{sharer} shares the cassette.")
    if prune:
        _say(f"Dropped {counted(done.pruned, 'unused call')}.")
    if drop_rejected:
        _say(f"Dropped {counted(done.rejected, 'rejected call')}.")
    _say(f"{folder} holds {counted(done.calls, 'call')} in {counted(done.files, 'file')}.")


@command.command()
@_cassette_argument
@click.option("--judge", nargs=2, metavar="OLD NEW", help="A judge's names.")
@click.option("--dataset", nargs=2, metavar="OLD NEW", help="A data set's names.")
@click.option("--force", is_flag=True, help="Even if NEW has other replies to the same calls.")
def rename(
    path: Path, judge: tuple[str, str] | None, dataset: tuple[str, str] | None, force: bool
) -> None:
    """Keep the calls of a judge or data set that was renamed."""
    from judgetape.maintenance import renaming
    from judgetape.maintenance.target import cassette_at

    if not (judge or dataset):
        raise click.UsageError("Give --judge OLD NEW or --dataset OLD NEW.")
    folder, _ = cassette_at(path)
    asked: dict[Field, tuple[str, str] | None] = {"judge": judge, "dataset": dataset}
    for field, names in asked.items():
        if names:
            moved = renaming.rename(folder, field, *names, force)
            _say(f"Moved {counted(moved, 'call')} from {field} {names[0]!r} to {names[1]!r}.")


@command.command("import")
@_yaml_argument
@_cassette_argument
def import_(file: Path, path: Path) -> None:
    """Add the replies in one of vcrpy's YAML files.

    A folder gets them all, for use_cassette. A study gets those that it lacks.
    """
    from judgetape.maintenance.target import cassette_at
    from judgetape.testing.vcr_files.importing import import_yaml

    folder, study = cassette_at(path, must_exist=False)
    done = import_yaml(file, folder, study)
    _say(f"Added {counted(done.added, 'call')} to {folder}.")
    if done.failed:
        _say(f"Left out {counted(done.failed, 'failed call')}.")
    if done.passed_over:
        cause = "the study has no use for" if study else "it holds already"
        _say(f"Left out {counted(done.passed_over, 'call')} that {cause}.")


@command.command()
@_cassette_argument
@_yaml_argument
def export(path: Path, file: Path) -> None:
    """Write the calls as one of vcrpy's YAML files."""
    from judgetape.maintenance.target import cassette_at
    from judgetape.testing.vcr_files.exporting import export_yaml

    _say(f"Wrote {counted(export_yaml(*cassette_at(path), file), 'call')} to {file}.")


def _say(text: str) -> None:
    click.echo(printable(text))


def _json(value: object) -> bytes:
    from judgetape.core.json_text import json_text

    return json_text(value).encode()
