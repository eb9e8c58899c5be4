"""`judgetape simulate`: ask a simulated judge "what if"."""

from pathlib import Path
from typing import Any

import click

from judgetape.cli.lab import options as lab
from judgetape.cli.results import output
from judgetape.core import limits


def _grid(
    _: click.Context, option: click.Parameter, texts: tuple[str, ...]
) -> dict[str, list[float]]:
    return {name: _steps(text) for name, text in lab.pairs(option, texts)}


def _steps(text: str) -> list[float]:
    if ":" not in text:
        return [lab.number(part) for part in text.split(",")]
    *ends, steps = map(lab.number, text.split(":"))
    if len(ends) != 2 or not steps.is_integer() or not 2 <= steps <= limits.GRID_POINTS:
        raise click.BadParameter(
            f"{text!r} is not FROM:TO:STEPS. STEPS counts the values, from 2 to "
            f"{limits.GRID_POINTS:,}, so 0:0.5:6 gives 0, 0.1 … 0.5."
        )
    first, last = ends
    # Rounding makes the value 0.3 the one that --set gives, and not 0.30000000000000004.
    return [round(first + (last - first) * step / (steps - 1), 12) for step in range(int(steps))]


@click.command("simulate")
@lab.preset_option
@lab.set_option
@click.option(
    "--vary",
    multiple=True,
    metavar="K=FROM:TO:STEPS",
    callback=_grid,
    help="Sweep the parameter K over STEPS values, or over a list as in K=0,0.1,0.5. Repeat "
    "the option for a grid.",
)
@click.option(
    "--protocol",
    "protocols",
    multiple=True,
    metavar="NAME_OR_FILE",
    help="Simulate this protocol. Repeatable.  [default: standard, structured, evidence-lock "
    "and pointwise-lock]",
)
@lab.variant_option
@click.option(
    "--study",
    type=click.Path(path_type=Path),
    help="Simulate this study's protocols and variants. Its judges and data are not used.",
)
@output.reference_option
@click.option(
    "-n",
    type=int,
    metavar="N",
    help="Simulate this many comparisons at each point.  [default: 100000]",
)
@click.option("--shapley", is_flag=True, help="Split each lock's loss among its mechanisms.")
@output.json_option
@click.option("--csv", "as_csv", is_flag=True, help="Print CSV, with values as fractions.")
@lab.plot_option
@lab.seed_option
@click.option(
    "--judge", metavar="NAME", help="Make the same random draws as a study's judge of this name."
)
@lab.workers_option
@lab.scheduler_option
def command(
    fixed: dict[str, float],
    as_json: bool,
    as_csv: bool,
    plot: Path | None,
    study: Path | None,
    **options: Any,
) -> None:
    """Ask a simulated judge "what if", in seconds.

    A simulated judge is a small statistical model, whose numbers say nothing of any real one. With
    no preset and no parameters, it is always right.

    \b
    These parameters are 0 without a preset, except that structure is 1:
      perceiving   label_noise, taste, noise, structure
      deciding     position_bias, structured_bias, reader_bias, tie_band
      habits       order_effect, length_bias, misleading
      losses       omission, rounding, flattening, framing, drift, reader_noise
      remedies     anchoring, context_gain, repair
    A name such as coval.omission sets a parameter for one data set.

    \b
    Example:
      judgetape simulate --preset paper-claude --vary omission=0:0.5:6
    """
    from judgetape.lab.sweep import simulate
    from judgetape.report.terminal.lab import simulation_text

    if as_json and as_csv:
        raise click.UsageError("Choose one of --json and --csv.")
    if plot and len(options["vary"]) > 2:
        raise click.UsageError("--plot shows one or two varied parameters. Use --csv for more.")
    if study:
        from judgetape.study.definition import StudyDefinition

        options["protocols"] = (*StudyDefinition.load(study).protocols, *options["protocols"])
    given = {name: value for name, value in options.items() if value not in (None, ())}
    simulation = simulate(set=fixed, progress=lab.show_progress, **given)
    if as_csv:
        click.echo(simulation.to_csv().encode(), nl=False)
    else:
        click.echo(simulation.to_json().encode() if as_json else simulation_text(simulation))
    if plot:
        from judgetape.report.figures.lab import simulation_figure
        from judgetape.report.figures.style import save_figure

        save_figure(simulation_figure(simulation), plot)
