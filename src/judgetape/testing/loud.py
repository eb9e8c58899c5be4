"""Making a miss heard, through an SDK's retries and through code that catches everything."""

import sys
from functools import cache, wraps
from typing import Any

from judgetape.core.errors import JudgetapeError
from judgetape.testing.tape import Tape


def raised_loudly(tape: Tape, error: JudgetapeError) -> JudgetapeError:
    """`error` as it is to be raised inside an SDK. The tape remembers it."""
    if sdk_error := getattr(sys.modules.get("anthropic"), "AnthropicError", None):
        # That SDK retries any other exception, and then reports a connection error.
        kind: type = type(error)
        error = _also(kind, sdk_error)(str(error))
    tape.errors.append(error)
    return error


def raise_swallowed(tape: Tape, ending: BaseException | None = None) -> None:
    """Raise the first error that the caller's code caught, unless the block ends in one."""
    errors = [error for error in tape.errors if not hasattr(error, "was_expected")]
    tape.errors.clear()
    if errors and ending not in errors and isinstance(ending, Exception | None):
        errors[0].add_note(
            f"The code under the cassette caught this error ({len(errors):,} in all), so what it "
            "computed cannot be trusted."
        )
        raise errors[0]


@cache
def _also(ours: type[JudgetapeError], theirs: type[Exception]) -> type[JudgetapeError]:
    members = {"__module__": ours.__module__, "__reduce__": lambda error: (ours, error.args)}
    return type(ours.__name__, (ours, theirs), members)


@cache
def let_tests_expect_errors() -> None:
    """What `pytest.raises` takes was expected, not swallowed. pytest has no hook to say so."""
    raises = sys.modules["pytest"].RaisesExc
    real_exit = raises.__exit__

    @wraps(real_exit)
    def noting_exit(self: Any, kind: Any, error: Any, traceback: Any) -> Any:
        __tracebackhide__ = True
        is_taken = real_exit(self, kind, error, traceback)
        if is_taken and isinstance(error, JudgetapeError):
            error.__dict__["was_expected"] = True
        return is_taken

    raises.__exit__ = noting_exit
