"""`judgetape serve`: simulated judges behind the providers' APIs."""

import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from judgetape.cli.studies.options import study_argument
from judgetape.core.text import one_line


def _range(
    context: click.Context, option: click.Parameter, text: str | None
) -> tuple[float, float] | None:
    if text is None:
        return None
    try:
        low, high = map(float, text.split(","))
    except ValueError:
        raise click.BadParameter("give the lowest score and the highest, as 1,10.") from None
    return low, high


@click.command()
@study_argument
@click.option(
    "--port",
    type=int,
    default=8765,
    show_default=True,
    help="Listen on this port, or on any free one if it is 0.",
)
@click.option(
    "--host",
    default="127.0.0.1",
    show_default=True,
    help="Listen at this address. The server has no access control.",
)
@click.option(
    "--verdict-format",
    default="{explanation} [[{verdict}]]",
    show_default=True,
    help="Reply in this form to a request with no schema. It may hold {score_a} and "
    "{score_b}, or {score}, in place of {verdict}.",
)
@click.option(
    "--verdicts",
    default="A,B,tie",
    show_default=True,
    metavar="NAMES",
    help="Use these words for the first answer, the second and a tie.",
)
@click.option(
    "--score-range",
    metavar="LOW,HIGH",
    callback=_range,
    help="Give scores on this scale, unless a request names its own.",
)
@click.option(
    "--latency", type=float, default=0, metavar="SECONDS", help="Wait this long before each reply."
)
@click.option(
    "--rate-limits",
    type=float,
    default=0,
    metavar="SHARE",
    help="Answer this share of requests with HTTP 429.",
)
@click.option(
    "--truncations", type=float, default=0, metavar="SHARE", help="Cut off this share of replies."
)
@click.option(
    "--refusals",
    type=float,
    default=0,
    metavar="SHARE",
    help="Have the judge refuse this share of requests.",
)
def command(path: Path, verdicts: str, **options: Any) -> None:
    """Serve simulated judges behind the providers' APIs.

    The server plays the simulated judges of STUDY, and prints their true figures as it starts.
    Point your own pipeline at it, and check that the pipeline arrives at those figures.

    \b
    Example:
      judgetape serve study.toml --verdict-format 'Output ({verdict})' --verdicts a,b
    """
    from judgetape.testing.server import serving

    names = [name.strip() for name in verdicts.split(",")]
    with suppress(KeyboardInterrupt), serving(path, verdicts=names, **options) as server:
        lines = [
            "Serving SIMULATED judges. Ctrl-C stops.",
            f"  Anthropic base_url: {server.anthropic_url}",
            f"  OpenAI base_url:    {server.openai_url}",
            f"  Models: {one_line(', '.join(server.models))} (any other name gets the first)",
            "True figures, for a plain verdict in both orders:",
        ]
        for name in server.models:
            true = server.figures(name)
            lines.append(
                f"  {one_line(name)}: agreement {true.agreement:.1%}, inconsistency "
                f"{true.inconsistency:.1%}, first shown {true.first_shown:.1%}, "
                f"ties {true.ties:.1%}"
            )
        click.echo("\n".join(lines))
        while True:
            time.sleep(3600)
