import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from judgetape.cli.studies.options import study_argument
from judgetape.core.text import printable


@click.command()
@study_argument
@click.option("--port", type=int, default=8765, show_default=True, help="0 takes a free one.")
@click.option("--host", default="127.0.0.1", show_default=True, help="There is no access control.")
@click.option(
    "--verdict-format",
    default="{explanation} [[{verdict}]]",
    show_default=True,
    help="The reply to a request that has no schema.",
)
@click.option(
    "--verdicts",
    default="A,B,tie",
    show_default=True,
    metavar="NAMES",
    help="What to call the first answer, the second, and a tie.",
)
@click.option("--latency", type=float, default=0, metavar="SECONDS", help="Delay each reply.")
@click.option(
    "--rate-limits", type=float, default=0, metavar="SHARE", help="Answer 429 this often."
)
@click.option("--truncations", type=float, default=0, metavar="SHARE", help="Truncate this often.")
@click.option("--refusals", type=float, default=0, metavar="SHARE", help="Refuse this often.")
def command(path: Path, verdicts: str, **options: Any) -> None:
    """Serve simulated judges behind the providers' APIs."""
    from judgetape.testing.server import serving

    names = [name.strip() for name in verdicts.split(",")]
    with suppress(KeyboardInterrupt), serving(path, verdicts=names, **options) as server:
        click.echo(
            "Serving SIMULATED judges. Ctrl-C stops.\n"
            f"  Anthropic base_url: {server.anthropic_url}\n"
            f"  OpenAI base_url:    {server.openai_url}\n"
            f"  Models: {printable(', '.join(server.models))} (any other name gets the first)"
        )
        while True:
            time.sleep(3600)
