"""Options and printing that the commands which give results share."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from judgetape.analysis.results import Results


def _checked_margin(context: click.Context, option: click.Parameter, points: float) -> float:
    if not 0 < points <= 100:
        raise click.BadParameter("give percentage points, above 0 and up to 100.")
    return points


def _panels(
    context: click.Context, option: click.Parameter, texts: tuple[str, ...]
) -> dict[str, list[str]] | None:
    panels: dict[str, list[str]] = {}
    for text in texts:
        name, _, members = (part.strip() for part in text.partition("="))
        if not name or not members or name in panels:
            raise click.BadParameter("give each its own name and its judges, as jury=a,b,c.")
        panels[name] = [member.strip() for member in members.split(",")]
    return panels or None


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
    type=click.Choice(["wrong", "exclude"], case_sensitive=False),
    help="Count an invalid judgment as wrong, or leave its comparison out.  [default: wrong]",
)
verdicts_option = click.option(
    "--verdicts",
    type=click.Choice(["shown", "canonical"], case_sensitive=False),
    help="Say what A means in a column that is called just `verdict`: the answer that was "
    "shown first (shown), or always answer A (canonical).",
)
paper_option = click.option(
    "--paper",
    is_flag=True,
    help="Test the claims of the Evidence Lock paper, and show its figures (reported in v1, "
    "later withdrawn).",
)
margin_option = click.option(
    "--margin",
    type=float,
    default=2.0,
    show_default=True,
    metavar="POINTS",
    callback=_checked_margin,
    help="With --paper, count two protocols as close if they differ by at most this many "
    "percentage points.",
)
all_option = click.option(
    "--all", "everything", is_flag=True, help="Print every table, and not only the main one."
)
_ANALYSIS_OPTIONS = (
    reference_option,
    click.option(
        "--reference-judge",
        metavar="NAME",
        help="Contrast every judge with this one.  [default: the first]",
    ),
    click.option(
        "--by",
        metavar="KEY",
        multiple=True,
        callback=lambda context, option, keys: keys or None,
        help="Also give results for each value of a metadata key, or of length, model or "
        "preferred_model. Repeatable.",
    ),
    click.option(
        "--panel",
        "panels",
        metavar="NAME=A,B,C",
        multiple=True,
        callback=_panels,
        help="Add a judge whose verdict is the majority of these judges'. Repeatable.",
    ),
    click.option(
        "--intervals",
        type=click.Choice(["robust", "bootstrap"], case_sensitive=False),
        help="Compute the 95% intervals by this method.  [default: robust, or bootstrap with "
        "--paper]",
    ),
    invalid_option,
    click.option(
        "--random-labels",
        is_flag=True,
        default=None,
        help="Say that the labelled comparisons are a random sample, to get corrected win rates.",
    ),
)


def analysis_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the options whose values `given_options` hands to `replay` or `analyze`."""
    for option in reversed(_ANALYSIS_OPTIONS):
        command = option(command)
    return command


def given_options(options: dict[str, Any], paper: bool = False) -> dict[str, Any]:
    """Those that the user gave. The paper's claims are tested by its method, unless one is."""
    given = {name: value for name, value in options.items() if value is not None}
    return {"intervals": "bootstrap", **given} if paper else given


def print_results(
    results: "Results",
    *,
    as_json: bool = False,
    paper: bool = False,
    margin: float = 2.0,
    everything: bool = False,
) -> None:
    """Print tables or JSON on standard output. `margin` is in points, as `--margin` gives it."""
    from judgetape.report.content import Content
    from judgetape.report.terminal.blocks import results_text

    content = Content(results, margin=margin / 100 if paper else None)
    # JSON as bytes, since it is UTF-8 whatever the locale is.
    click.echo(content.json().encode() if as_json else results_text(content, everything))
