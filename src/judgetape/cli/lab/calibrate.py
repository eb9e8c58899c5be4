"""`judgetape calibrate`: the simulated judges that could have given some results."""

from pathlib import Path
from typing import Any

import click

from judgetape.cli.lab import options as lab
from judgetape.cli.results import output
from judgetape.cli.studies.options import is_study
from judgetape.core.errors import CheckFailed, InputError


@click.command("calibrate")
@click.argument("source", type=click.Path(path_type=Path))
@click.option("--judge", metavar="NAME", help="Fit this judge, if SOURCE has several.")
@click.option("--dataset", metavar="NAME", help="Fit only this data set.  [default: all, pooled]")
@click.option(
    "--as",
    "likenesses",
    multiple=True,
    metavar="NAME=PROTOCOL",
    callback=lambda _, option, texts: dict(lab.pairs(option, texts)),
    help="Treat the table's protocol NAME as this built-in protocol or file. Repeatable.",
)
@lab.set_option
@click.option(
    "-o",
    "--output",
    "preset",
    type=click.Path(path_type=Path, dir_okay=False),
    help="Write a typical good fit as a preset, such as mine.toml.",
)
@click.option(
    "--starts",
    type=int,
    metavar="N",
    help="Refit to this many resamples, to see how far fits vary.  [default: 24]",
)
@output.json_option
@output.verdicts_option
@lab.seed_option
@lab.workers_option
@lab.scheduler_option
def command(
    source: Path,
    judge: str | None,
    dataset: str | None,
    likenesses: dict[str, str],
    fixed: dict[str, float],
    preset: Path | None,
    as_json: bool,
    verdicts: Any,
    workers: int | None,
    scheduler: str | None,
    **options: Any,
) -> None:
    """Fit a simulated judge, and give its parameters' ranges.

    SOURCE is a recorded study, a table of verdicts, or a table of published rates with the
    columns protocol, metric, value and, if it is known, n. The command makes no call. It exits with
    1 if no simulated judge fits.

    \b
    Example:
      judgetape calibrate study.toml --judge claude -o claude.toml
    """
    from judgetape.analysis.result_rows import POOLED
    from judgetape.core.files import write_text
    from judgetape.lab.calibration.calibrate import calibrate
    from judgetape.lab.calibration.observed import from_figures, from_judgments
    from judgetape.lab.calibration.targets import holds_targets, read_targets
    from judgetape.lab.workers import Workers
    from judgetape.protocols.protocol import load_protocol
    from judgetape.report.terminal.calibration import calibration_text

    if preset:
        _check_output(preset, source)
    like = {name: load_protocol(file) for name, file in likenesses.items()}
    if is_study(source) or not holds_targets(source):
        results, protocols = lab.recorded(source, verdicts)
        seen = from_judgments(results.verdicts, judge, dataset or POOLED, protocols, like)
        origins = results.origin_notes
    else:
        seen = from_figures(read_targets(source), judge, dataset or POOLED, like)
        origins = []
    calibration = calibrate(
        seen,
        set=fixed,
        workers=Workers(workers, scheduler, lab.show_progress),
        **{name: value for name, value in options.items() if value is not None},
    )
    calibration.notes.extend(origins)
    click.echo(calibration.to_json().encode() if as_json else calibration_text(calibration))
    if calibration.verdict == "nothing fits":
        raise CheckFailed(f"Nothing fits{f', so {preset} was not written' if preset else ''}.")
    if preset:
        write_text(preset, calibration.preset())
        click.echo(f"Wrote {preset}. Use it as `preset` in a study, or with --preset.", err=True)


def _check_output(path: Path, source: Path) -> None:
    """Studies and protocols are TOML too, and none may be lost to a slip of -o."""
    from judgetape.core.settings import read_toml
    from judgetape.simulation.parameters import load_preset
    from judgetape.study.definition import study_file

    if path.suffix.lower() != ".toml":
        raise InputError(f"{path}: a preset's name must end in .toml.")
    if path.exists():
        try:
            load_preset(str(path), Path(), "-o")
        except InputError:
            raise InputError(f"{path}: exists, and is not a preset. Choose another -o.") from None
        if is_study(source):
            study = study_file(source)
            used = (judge.get("preset", "") for judge in read_toml(study)["judges"].values())
            if path.resolve() in {(study.parent / name).resolve() for name in used}:
                raise InputError(f"{path}: is a preset of the study being read. Choose another -o.")
