"""The `judgetape` command: finds a subcommand, and turns errors into exit codes."""

from importlib import import_module
from typing import Any

import click

from judgetape.core.errors import JudgetapeError
from judgetape.core.text import printable

# Each is the attribute `command` of the module with its name, listed in the order of use.
_COMMANDS = {
    **dict.fromkeys(("demo", "init", "sample", "plan", "record", "replay", "check"), "studies"),
    **dict.fromkeys(("analyze", "report"), "results"),
    **dict.fromkeys(("show", "diagnose"), "studies"),
    **dict.fromkeys(("simulate", "calibrate", "power"), "lab"),
    **dict.fromkeys(("selfcheck", "serve"), "testing"),
    "cassette": "studies",
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        module = import_module(f"judgetape.cli.{_COMMANDS[cmd_name]}.{cmd_name}")
        command: click.Command = module.command
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except JudgetapeError as error:
            click.echo(printable(str(error)), err=True)
            ctx.exit(error.exit_code)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="judgetape")
def main() -> None:
    """Record, replay and simulate pairwise LLM-judge studies.

    Exit status: 0 done; 1 a check failed or replay missed; 2 bad input or usage; 3 recording is
    incomplete and can be resumed.

    \b
    Example:
      judgetape init my-study
      judgetape replay my-study/study.toml
    """
