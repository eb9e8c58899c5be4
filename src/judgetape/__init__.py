"""Record, replay and simulate pairwise LLM-judge studies."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from judgetape.analysis.results import Results as Results
    from judgetape.analysis.table.files import analyze as analyze
    from judgetape.api.study import Study as Study
    from judgetape.core.errors import CassetteMiss as CassetteMiss
    from judgetape.core.errors import CheckFailed as CheckFailed
    from judgetape.core.errors import InputError as InputError
    from judgetape.core.errors import JudgetapeError as JudgetapeError
    from judgetape.core.errors import RecordingIncomplete as RecordingIncomplete
    from judgetape.lab.sweep import simulate as simulate
    from judgetape.report.document import figures as figures
    from judgetape.report.document import write_report as write_report
    from judgetape.testing.intercept.draws import draw as draw
    from judgetape.testing.intercept.sdk_cassette import use_cassette as use_cassette

# Loaded on first use: the command and the pytest plugin must start without NumPy or an SDK.
_HOMES = {
    "CassetteMiss": "core.errors",
    "CheckFailed": "core.errors",
    "InputError": "core.errors",
    "JudgetapeError": "core.errors",
    "RecordingIncomplete": "core.errors",
    "Results": "analysis.results",
    "Study": "api.study",
    "analyze": "analysis.table.files",
    "draw": "testing.intercept.draws",
    "figures": "report.document",
    "simulate": "lab.sweep",
    "use_cassette": "testing.intercept.sdk_cassette",
    "write_report": "report.document",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'judgetape' has no attribute {name!r}")
    return getattr(import_module(f"judgetape.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
