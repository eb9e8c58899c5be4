"""The errors that users see. Each message gives the place, the cause and the remedy."""

from collections.abc import Iterable

from judgetape.core.text import one_line, printable


class JudgetapeError(Exception):
    """The base of judgetape's errors. Its message gives the place, the cause and the remedy."""

    exit_code = 2
    """The status with which a command exits after this error."""

    def __str__(self) -> str:
        # Here, because a command, a traceback and pytest each print it in their own way.
        return printable(super().__str__())


class InputError(JudgetapeError):
    """A file, an option or an environment variable cannot be used as it is."""


class CheckFailed(JudgetapeError, AssertionError):
    """The results differ from the baseline, or do not support a claim that a test makes."""

    exit_code = 1
    """A command exits with 1 after this error."""


class CassetteMiss(JudgetapeError):
    """Replay needs a call that the cassette does not hold."""

    exit_code = 1
    """A command exits with 1 after this error."""


class RecordingIncomplete(JudgetapeError):
    """Recording stopped early. The replies that arrived are kept, and the next run resumes."""

    exit_code = 3
    """A command exits with 3 after this error."""


def choices(typed: str, valid: Iterable[str]) -> str:
    """The remedy for an unknown name: the nearest valid one, then all of them."""
    from difflib import get_close_matches

    names = list(valid)
    nearest = get_close_matches(typed.lower(), names, n=1)
    guess = f"Did you mean {nearest[0]!r}? " if nearest else ""
    return f"{guess}Use one of: {one_line(', '.join(names))}."


def spelled(typed: str, among: Iterable[str], kind: str) -> str:
    """The one of `among` that is meant, in whatever letter case it was typed."""
    names = list(dict.fromkeys(among))
    known = {name.lower(): name for name in names} | {name: name for name in names}
    if (found := known.get(typed, known.get(typed.lower()))) is None:
        raise InputError(f"There is no {kind} {typed!r}. {choices(typed, names)}")
    return found
