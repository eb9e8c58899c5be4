"""`judgetape power`: the size of study that would detect a contrast."""

from pathlib import Path
from typing import Any

import click

from judgetape.cli.lab import options as lab
from judgetape.cli.results import output


@click.command("power")
@click.argument("pilot", required=False, type=click.Path(path_type=Path))
@lab.preset_option
@lab.set_option
@lab.variant_option
@click.option(
    "--protocol",
    default="evidence-lock",
    show_default=True,
    metavar="NAME_OR_FILE",
    help="Test this protocol.",
)
@click.option(
    "--reference",
    default="standard",
    show_default=True,
    metavar="NAME_OR_FILE",
    help="Contrast it with this protocol.",
)
@click.option(
    "--metric",
    default="agreement",
    show_default=True,
    metavar="M",
    help="Detect a difference in agreement or in inconsistency.",
)
@click.option("--judge", metavar="NAME", help="Use this judge, if PILOT has several.")
@click.option(
    "--power",
    type=float,
    default=0.8,
    show_default=True,
    metavar="P",
    help="Aim for this chance of detecting the difference.",
)
@click.option(
    "--effect",
    type=float,
    metavar="POINTS",
    help="Detect a difference of this many percentage points.  [default: the measured one]",
)
@output.json_option
@output.verdicts_option
@lab.plot_option
@lab.seed_option
def command(
    pilot: Path | None,
    preset: str | None,
    fixed: dict[str, float],
    variants: dict[str, Any],
    judge: str | None,
    power: float,
    effect: float | None,
    as_json: bool,
    verdicts: Any,
    plot: Path | None,
    seed: int,
    **contrast: str,
) -> None:
    """Find how many comparisons it takes to detect a difference.

    The difference between two protocols is detected if its 95% interval leaves out zero. Its size
    and spread come from PILOT, which is a recorded study or a table of verdicts. Without PILOT,
    they come from the simulated judge that --preset and --set describe.

    \b
    Example:
      judgetape power study.toml --protocol evidence-lock --effect 2
    """
    from judgetape.core.json_text import json_text
    from judgetape.lab.power import pilot_effect, plan_power, simulated_effect
    from judgetape.report.terminal.lab import power_text

    if (pilot is None) == (preset is None and not fixed) or (pilot and variants):
        raise click.UsageError("Give either a PILOT, or a simulated judge with --preset or --set.")
    if pilot:
        results, protocols = lab.recorded(pilot, verdicts)
        measured = pilot_effect(results, protocols, judge, **contrast)
    else:
        measured = simulated_effect(preset, fixed, seed=seed, variants=variants, **contrast)
    plan = plan_power(measured, power, None if effect is None else effect / 100)
    click.echo(json_text(plan).encode() if as_json else power_text(plan))
    if plot and plan.needed:
        from judgetape.report.figures.lab import power_figure
        from judgetape.report.figures.style import save_figure

        save_figure(power_figure(plan, plan.needed), plot)
    elif plot:
        click.echo("There is no curve to plot.", err=True)
