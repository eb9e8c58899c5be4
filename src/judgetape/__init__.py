"""Record, replay and simulate pairwise LLM-judge studies."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from judgetape.analysis.results import Results as Results
    from judgetape.analysis.table.files import analyze as analyze
    from judgetape.api.reports import figures as figures
    from judgetape.api.reports import write_report as write_report
    from judgetape.api.study import Study as Study
    from judgetape.core.errors import CassetteMiss as CassetteMiss
    from judgetape.core.errors import CheckFailed as CheckFailed
    from judgetape.core.errors import InputError as InputError
    from judgetape.core.errors import JudgetapeError as JudgetapeError
    from judgetape.core.errors import RecordingIncomplete as RecordingIncomplete
    from judgetape.judges.judge import Answer as Answer
    from judgetape.judges.judge import Connection as Connection
    from judgetape.judges.judge import Judge as Judge
    from judgetape.judges.prices import Price as Price
    from judgetape.judges.python.judges import FunctionJudge as FunctionJudge
    from judgetape.judges.python.judges import Scorer as Scorer
    from judgetape.judges.wire.api import Reply as Reply
    from judgetape.lab.sweep import simulate as simulate
    from judgetape.testing.intercept.draws import draw as draw
    from judgetape.testing.intercept.sdk_cassette import use_cassette as use_cassette

# Loaded on first use: the command and the pytest plugin must start without NumPy or an SDK.
_HOMES = {
    "Answer": "judges.judge",
    "CassetteMiss": "core.errors",
    "CheckFailed": "core.errors",
    "Connection": "judges.judge",
    "FunctionJudge": "judges.python.judges",
    "InputError": "core.errors",
    "Judge": "judges.judge",
    "JudgetapeError": "core.errors",
    "Price": "judges.prices",
    "RecordingIncomplete": "core.errors",
    "Reply": "judges.wire.api",
    "Results": "analysis.results",
    "Scorer": "judges.python.judges",
    "Study": "api.study",
    "analyze": "analysis.table.files",
    "draw": "testing.intercept.draws",
    "figures": "api.reports",
    "simulate": "lab.sweep",
    "use_cassette": "testing.intercept.sdk_cassette",
    "write_report": "api.reports",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'judgetape' has no attribute {name!r}")
    return getattr(import_module(f"judgetape.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
