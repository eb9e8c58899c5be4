"""Options and printing that the commands which give results share."""

from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from judgetape.analysis.results import Results


def _checked_margin(context: click.Context, option: click.Parameter, points: float) -> float:
    if not 0 < points <= 100:
        raise click.BadParameter("give percentage points, above 0 and up to 100.")
    return points


json_option = click.option(
    "--json", "as_json", is_flag=True, help="Print JSON, with values as fractions."
)
reference_option = click.option(
    "--reference",
    metavar="PROTOCOL",
    help="Contrast every protocol with this one.  [default: standard]",
)
invalid_option = click.option(
    "--invalid",
    type=click.Choice(["exclude", "wrong"], case_sensitive=False),
    default="exclude",
    show_default=True,
    help="Leave out a comparison that has an invalid verdict, or count the verdict as wrong.",
)
verdicts_option = click.option(
    "--verdicts",
    type=click.Choice(["shown", "canonical"], case_sensitive=False),
    help="What A means in a column called just `verdict`: the first shown, or answer A.",
)
paper_option = click.option(
    "--paper",
    is_flag=True,
    help="Test the paper's claims, beside its figures (reported in v1, later withdrawn).",
)
margin_option = click.option(
    "--margin",
    type=float,
    default=2.0,
    show_default=True,
    metavar="POINTS",
    callback=_checked_margin,
    help='With --paper: the most that two protocols differ if they "stay close".',
)


def print_results(
    results: "Results", *, as_json: bool = False, paper: bool = False, margin: float = 2.0
) -> None:
    """Print tables or JSON on standard output. `margin` is in points, as `--margin` gives it."""
    from judgetape.report.content import Content
    from judgetape.report.terminal.results import results_text

    content = Content(results, margin=margin / 100 if paper else None)
    # JSON as bytes, since it is UTF-8 whatever the locale is.
    click.echo(content.json().encode() if as_json else results_text(content))
