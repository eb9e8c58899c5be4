"""The `judgetape` command: finds a subcommand, and turns errors into exit codes."""

import atexit
import gc
import os
from importlib import import_module
from typing import Any

import click

from judgetape.core.errors import JudgetapeError

# Each command is the attribute `command` of the module with its name, in the package beside it.
_JOBS = {
    "Start a study": {"demo": "studies", "init": "studies", "sample": "studies"},
    "Collect verdicts and labels": {"plan": "studies", "record": "studies", "label": "studies"},
    "Read the results": {
        "replay": "studies",
        "analyze": "results",
        "report": "results",
        "show": "studies",
        "diagnose": "studies",
    },
    "Guard the results": {"check": "studies", "drift": "studies", "cassette": "studies"},
    "Work with simulated judges": {
        "simulate": "lab",
        "calibrate": "lab",
        "power": "lab",
        "selfcheck": "testing",
        "serve": "testing",
    },
}
_COMMANDS = {name: package for job in _JOBS.values() for name, package in job.items()}
_RARE_OPTIONS = (
    *("--concurrency", "--retry-invalid", "--allow-invalid", "--allow-truncated", "--shard"),
    *("--intervals", "--all-text", "--revision", "--keep-split", "--force", "--starts", "--host"),
    *("--seed", "--workers", "--scheduler", "--paper", "--margin"),
)
"""The help of any command lists these last, in this order."""

_OBJECTS_BETWEEN_COLLECTIONS = 10_000


class _Commands(click.Group):
    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        """Run as a process of its own, which may be tuned as a caller's may not."""
        # Otherwise NumPy's idle threads spin for a tenth of a second after each piece of work.
        os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")
        # A replay keeps nearly all that it makes, so frequent searches for garbage find nothing.
        gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
        atexit.register(gc.freeze)
        return super().__call__(*args, **kwargs)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        module = import_module(f"judgetape.cli.{_COMMANDS[cmd_name]}.{cmd_name}")
        command: click.Command = module.command
        command.params.sort(key=_rarity)
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, _COMMANDS))
        for job, names in _JOBS.items():
            commands = ((name, self.get_command(ctx, name)) for name in names)
            with formatter.section(job):
                formatter.write_dl(
                    [
                        (name.ljust(width), command.get_short_help_str(200))
                        for name, command in commands
                        if command
                    ]
                )

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except JudgetapeError as error:
            click.echo(str(error), err=True)
            ctx.exit(error.exit_code)


def _rarity(parameter: click.Parameter) -> int:
    rare = [name for name in parameter.opts if name in _RARE_OPTIONS]
    return _RARE_OPTIONS.index(rare[0]) if rare else -1


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="judgetape")
def main() -> None:
    """Record, replay and simulate pairwise LLM-judge studies.

    A study has models judge which of two answers is better. judgetape stores each call in a folder
    called a cassette, and works out every result from there, with no key.

    A command exits with 1 if a check fails or the cassette lacks a call, with 2 on bad input or
    usage, and with 3 if a recording is incomplete and can be resumed.

    \b
    Example:
      judgetape init my-study
      judgetape replay my-study/study.toml
    """
