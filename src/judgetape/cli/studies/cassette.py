from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import click

from judgetape.cli.studies.asking import say
from judgetape.cli.studies.options import plain_json_option
from judgetape.core.errors import CheckFailed, InputError
from judgetape.core.text import counted

if TYPE_CHECKING:
    from judgetape.core.judgment import JudgmentKey
    from judgetape.maintenance.renaming import Field

_cassette_argument = click.argument("path", metavar="CASSETTE", type=click.Path(path_type=Path))
_yaml_argument = click.argument("file", metavar="FILE.yaml", type=click.Path(path_type=Path))


@click.group()
def command() -> None:
    """Inspect, tidy or convert the folders of recorded calls.

    In each command, CASSETTE is a cassette's folder, or a study file that names one.

    \b
    Example:
      judgetape cassette verify tests
    """


@command.command()
@_cassette_argument
@plain_json_option
def stats(path: Path, as_json: bool) -> None:
    """Count calls, tokens, files and uncollected batches.

    CASSETTE is a cassette's folder, or a study file that names one.

    \b
    Example:
      judgetape cassette stats study.toml
    """
    from judgetape.maintenance.inspection import stats_of
    from judgetape.maintenance.target import cassette_at
    from judgetape.report.terminal.cassette import stats_text

    found = stats_of(*cassette_at(path))
    click.echo(_json(found) if as_json else stats_text(found))


@command.command()
@_cassette_argument
@plain_json_option
def verify(path: Path, as_json: bool) -> None:
    """Look for damage, secrets, and stale or unused calls.

    CASSETTE is a study file, a cassette's folder, or any folder with cassettes below it. A call is
    stale if the study's request has changed since it was recorded, so only a study shows stale and
    unused calls. The command exits with 1 if it finds damage, a secret or a stale call.

    \b
    Example:
      judgetape cassette verify study.toml
      judgetape cassette verify tests
    """
    from judgetape.maintenance import inspection
    from judgetape.maintenance.target import cassettes_at
    from judgetape.report.terminal.cassette import verification_text

    cassettes = cassettes_at(path)
    has_study = any(cassettes.values())
    is_named = len(cassettes) == 1 and has_study
    top = next(iter(cassettes)) if is_named else path
    found = inspection.verify(cassettes, top)
    click.echo(_json(found) if as_json else verification_text(found, has_study))
    if not found.is_sound:
        raise CheckFailed(f"{top}: failed the check.")


@command.command()
@_cassette_argument
def show(path: Path) -> None:
    """Print each call's request and reply as readable text.

    CASSETTE is a study file, a cassette's folder, or one file of a cassette. So git can use this
    command to show what a commit changed.

    \b
    Example:
      git config diff.judgetape.textconv "judgetape cassette show"
      echo "**/cassette*/**/*.jsonl* diff=judgetape" >> .gitattributes
    """
    from judgetape.cassettes.file import SUFFIXES
    from judgetape.maintenance.transcript import transcript_of

    if not (path.name.endswith(SUFFIXES) and path.is_file()):
        from judgetape.maintenance.target import cassette_at

        path, _ = cassette_at(path)
    for paragraph in transcript_of(path):
        click.echo(paragraph.encode())


@command.command()
@_cassette_argument
@click.option(
    "--compress/--no-compress",
    default=None,
    help="Pack the files with zstd, or unpack them.  [default: as they are]",
)
@click.option("--prune", is_flag=True, help="Drop the calls that the study no longer uses.")
@click.option("-y", "--yes", is_flag=True, help="Prune without asking first.")
@click.option(
    "--force", is_flag=True, help="Prune without asking, even if a study may still need the calls."
)
@click.option(
    "--drop-rejected",
    is_flag=True,
    help="Drop rejected prompts, so that the next recording asks them again.",
)
def tidy(
    path: Path, compress: bool | None, prune: bool, yes: bool, force: bool, drop_rejected: bool
) -> None:
    """Merge a cassette's files into a few sorted ones.

    CASSETTE is a cassette's folder, or a study file that names one. No call is dropped unless you
    ask.

    \b
    Example:
      judgetape cassette tidy study.toml --prune
    """
    from judgetape.maintenance.target import cassette_at
    from judgetape.maintenance.tidying import tidy_up
    from judgetape.report.terminal.cassette import pruning_text, saved_text

    folder, study = cassette_at(path)
    if prune and study is None:
        raise InputError(
            f"{path}: only a study knows which calls are unused. Name its file. "
            "For the cassettes of tests, run pytest with --judgetape-prune."
        )

    def confirm(keys: "list[JudgmentKey]") -> None:
        click.echo(pruning_text(keys))
        with suppress(click.Abort):
            if yes or force or click.confirm("Drop them for good?", err=True):
                return
        raise InputError("Nothing was dropped. To drop them without being asked, add --yes.")

    done = tidy_up(folder, compress, study if prune else None, drop_rejected, force, confirm)
    for sharer in done.sharers:
        say(f"{sharer} shares the cassette.")
    if done.calls_saved:
        say(saved_text(done.calls_saved))
    if prune:
        say(f"Dropped {counted(done.pruned, 'unused call')}.")
    if drop_rejected:
        say(f"Dropped {counted(done.rejected, 'rejected call')}.")
    say(f"{folder} holds {counted(done.calls, 'call')} in {counted(done.files, 'file')}.")


@command.command()
@_cassette_argument
@click.option("--judge", nargs=2, metavar="OLD NEW", help="Rename the judge OLD to NEW.")
@click.option("--dataset", nargs=2, metavar="OLD NEW", help="Rename the data set OLD to NEW.")
@click.option(
    "--force",
    is_flag=True,
    help="Rename even if NEW has other replies to the same calls, and keep both.",
)
def rename(
    path: Path, judge: tuple[str, str] | None, dataset: tuple[str, str] | None, force: bool
) -> None:
    """Move the calls of a judge or data set to its new name.

    CASSETTE is a cassette's folder, or a study file that names one.

    \b
    Example:
      judgetape cassette rename study.toml --judge gpt gpt-high
    """
    from judgetape.maintenance import renaming
    from judgetape.maintenance.target import cassette_at

    if not (judge or dataset):
        raise click.UsageError("Give --judge OLD NEW or --dataset OLD NEW.")
    folder, study = cassette_at(path)
    asked: dict[Field, tuple[str, str] | None] = {"judge": judge, "dataset": dataset}
    for field, names in asked.items():
        if names:
            moved = renaming.rename(folder, field, *names, force)
            say(f"Moved {counted(moved, 'call')} from {field} {names[0]!r} to {names[1]!r}.")
    if study and judge and judge[0] in study.judges and judge[1] not in study.judges:
        say(f"Now give the judge that name in {study.path} too.")


@command.command("import")
@_yaml_argument
@_cassette_argument
def import_(file: Path, path: Path) -> None:
    """Add the replies in one of vcrpy's YAML files.

    If CASSETTE is a folder, it gets every reply, for use_cassette to play. If it is a study file,
    the study's cassette gets the replies to the calls that it lacks.

    \b
    Example:
      judgetape cassette import test_judge.yaml cassettes/test_judge
    """
    from judgetape.maintenance.target import cassette_at
    from judgetape.testing.vcr_files.importing import import_yaml

    folder, study = cassette_at(path, must_exist=False)
    done = import_yaml(file, folder, study)
    say(f"Added {counted(done.added, 'call')} to {folder}.")
    if done.failed:
        say(f"Left out {counted(done.failed, 'failed call')}.")
    if done.passed_over:
        cause = "the study has no use for" if study else "it holds already"
        say(f"Left out {counted(done.passed_over, 'call')} that {cause}.")


@command.command()
@_cassette_argument
@_yaml_argument
def export(path: Path, file: Path) -> None:
    """Write the calls as one of vcrpy's YAML files.

    CASSETTE is a cassette's folder, or a study file that names one. For a study, only the calls
    that it uses are written.

    \b
    Example:
      judgetape cassette export cassettes/test_judge calls.yaml
    """
    from judgetape.maintenance.target import cassette_at
    from judgetape.testing.vcr_files.exporting import export_yaml

    say(f"Wrote {counted(export_yaml(*cassette_at(path), file), 'call')} to {file}.")


def _json(value: object) -> bytes:
    from judgetape.core.json_text import json_text

    return json_text(value).encode()
