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
@click.option("--port", type=int, default=8765, show_default=True, help="0 takes a free one.")
@click.option("--host", default="127.0.0.1", show_default=True, help="There is no access control.")
@click.option(
    "--verdict-format",
    default="{explanation} [[{verdict}]]",
    show_default=True,
    help="The reply to a request that has no schema. It may hold {score_a} and {score_b}, or "
    "{score}, in place of {verdict}.",
)
@click.option(
    "--verdicts",
    default="A,B,tie",
    show_default=True,
    metavar="NAMES",
    help="What to call the first answer, the second, and any tie.",
)
@click.option(
    "--score-range",
    metavar="LOW,HIGH",
    callback=_range,
    help="The scale of scores, where a request does not give it.",
)
@click.option("--latency", type=float, default=0, metavar="SECONDS", help="Delay each reply.")
@click.option(
    "--rate-limits", type=float, default=0, metavar="SHARE", help="Answer 429 this often."
)
@click.option("--truncations", type=float, default=0, metavar="SHARE", help="Truncate this often.")
@click.option("--refusals", type=float, default=0, metavar="SHARE", help="Refuse this often.")
def command(path: Path, verdicts: str, **options: Any) -> None:
    """Serve simulated judges behind the providers' APIs.

    Point your own pipeline at the server, and compare its figures with the true ones that are
    printed at the start.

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
