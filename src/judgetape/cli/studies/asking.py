"""Speaking to the user, and asking before money is spent."""

import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import click

from judgetape.core.errors import InputError, RecordingIncomplete
from judgetape.core.text import printable, shortened

if TYPE_CHECKING:
    from judgetape.recording.plan import Plan

# GitHub drops a summary of over 1 MiB, and a character takes up to four bytes.
_MOST_SUMMARY = 200_000


def say(text: str, err: bool = False) -> None:
    """Print text that may hold a user's or a model's words."""
    click.echo(printable(text), err=err)


def summarise_step(title: str, text: str) -> None:
    """Add to the page that GitHub Actions shows for a step."""
    if not (summary := os.environ.get("GITHUB_STEP_SUMMARY")):
        return
    # An indented block is never read as Markdown, whatever it holds.
    block = "    " + shortened(printable(text), _MOST_SUMMARY).replace("\n", "\n    ")
    try:
        with Path(summary).open("a", encoding="utf-8") as stream:
            stream.write(f"### {title}\n\n{block}\n\n")
    except OSError as error:
        raise InputError(
            f"GITHUB_STEP_SUMMARY: {summary} cannot be written: {error.strerror}."
        ) from None


def has_terminal() -> bool:
    return bool(sys.stdin and sys.stdin.isatty())


def confirm_plan(plan: "Plan", yes: bool, max_cost: float | None) -> None:
    """Show the cost. Unless `yes` or a cap has agreed to it, ask, and raise if the user says no."""
    from judgetape.report.terminal.plan import plan_text

    click.echo(plan_text(plan), err=True)
    if yes or max_cost is not None:
        return
    if not has_terminal():
        raise InputError(
            "These calls may cost money, and there is no terminal to ask on.\n"
            "Pass --yes, or set a cap with --max-cost USD."
        )
    with suppress(click.Abort):
        if click.confirm("Make these calls?", err=True):
            return
    raise RecordingIncomplete("No call was made.")


def is_same_judge(doubts: Sequence[object]) -> bool:
    say("\n".join(map(str, doubts)), err=True)
    question = "Is it the same judge (reuse its replies), or another (make fresh calls)?"
    try:
        answer = click.prompt(question, type=click.Choice(["reuse", "fresh"], False), err=True)
    except click.Abort:
        raise RecordingIncomplete("No call was made.") from None
    return bool(answer == "reuse")
