"""What simulate, calibrate and power share."""

import sys
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from judgetape.cli.studies.options import is_study
from judgetape.core.seed import DEFAULT_SEED

if TYPE_CHECKING:
    from judgetape.analysis.results import Results
    from judgetape.analysis.table.rows import VerdictKind
    from judgetape.protocols.protocol import Protocol

_VARIANT_EXAMPLE = """'half={of = "evidence-lock", omit = 0.5}'"""


def pairs(option: click.Parameter, texts: tuple[str, ...]) -> Iterator[tuple[str, str]]:
    seen = set()
    for text in texts:
        name, _, value = (part.strip() for part in text.partition("="))
        if not name or not value:
            raise click.BadParameter(f"{text!r} is not of the form {option.metavar}.")
        if name in seen:
            raise click.BadParameter(f"{name!r} is given twice.")
        seen.add(name)
        yield name, value


def number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise click.BadParameter(f"{text!r} is not a number, such as 0.25.") from None


def _values(_: click.Context, option: click.Parameter, texts: tuple[str, ...]) -> dict[str, float]:
    return {name: number(value) for name, value in pairs(option, texts)}


def _variants(_: click.Context, option: click.Parameter, texts: tuple[str, ...]) -> dict[str, Any]:
    tables = {}
    for name, keys in pairs(option, texts):
        try:
            tables[name] = tomllib.loads(f"table = {keys}")["table"]
        except tomllib.TOMLDecodeError:
            raise click.BadParameter(
                f"{keys!r} is no TOML table. Write one such as {_VARIANT_EXAMPLE}."
            ) from None
    return tables


def _plot_path(_: click.Context, __: click.Parameter, path: Path | None) -> Path | None:
    if path is not None:
        from judgetape.report.figures.style import figure_format

        figure_format(path)
    return path


preset_option = click.option(
    "--preset",
    metavar="P",
    help="Take the simulated judge's parameters from paper-claude, paper-gpt or a file.",
)
set_option = click.option(
    "--set",
    "fixed",
    multiple=True,
    metavar="K=V",
    callback=_values,
    help="Fix one of the simulated judge's parameters, as in omission=0.2. Repeatable.",
)
variant_option = click.option(
    "--variant",
    "variants",
    multiple=True,
    metavar="NAME=TABLE",
    callback=_variants,
    help=f"Add a variant, as in {_VARIANT_EXAMPLE}. Repeatable.",
)
seed_option = click.option(
    "--seed",
    type=click.IntRange(0, 2**32 - 1),
    default=DEFAULT_SEED,
    metavar="S",
    help=f"Seed the random draws.  [default: {DEFAULT_SEED}]",
)
plot_option = click.option(
    "--plot",
    type=click.Path(path_type=Path, dir_okay=False),
    callback=_plot_path,
    help="Also draw the result, as .svg, .pdf or .png.",
)
workers_option = click.option(
    "--workers",
    type=click.IntRange(1, 1024),
    metavar="N",
    help="Use this many processes.  [default: all cores if the work is large]",
)
scheduler_option = click.option(
    "--scheduler", metavar="ADDRESS", help="Run on this Dask cluster, with the same results."
)


def show_progress(done: int, tasks: int) -> None:
    if sys.stderr.isatty():
        text = f"Simulating: {done / tasks:4.0%}"
        click.echo(f"\r{text if done < tasks else ' ' * len(text)}\r", nl=False, err=True)


def recorded(path: Path, verdicts: "VerdictKind | None") -> tuple["Results", list["Protocol"]]:
    """The results of a study or a judgment table, and a study's protocols."""
    if not is_study(path):
        from judgetape.analysis.table.files import analyze

        return analyze(path, verdicts=verdicts), []
    from judgetape.study.definition import StudyDefinition
    from judgetape.study.replay import replay

    study = StudyDefinition.load(path)
    return replay(study, audit=False), list(study.protocols)
