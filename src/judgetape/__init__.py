"""Record, replay and simulate pairwise LLM-judge studies.

```python
from judgetape import Study

study = Study.load("study.toml")
study.record()  # makes the calls that the cassette lacks, which may cost money
print(study.replay().estimates)  # needs no key
```

| to do this | use |
|---|---|
| run a study | `Study`, which gives `Results` |
| get results from another tool's verdicts | `analyze` |
| write a page, or draw figures | `write_report`, `figures` |
| judge with your own code | `FunctionJudge`, `Scorer`, or a subclass of `Judge` |
| record and replay your own HTTP calls | `use_cassette`, `draw` |
| ask a simulated judge "what if" | `simulate` |
| test your pipeline against a mock server | `judgetape.testing.server.serving` |

This page has the names that you import. The objects that they return are on the page `returned`,
and those that a subclass of `Judge` meets are on the page `subclassing`. The terms are defined in
the manual, on its page of concepts.
"""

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
    from judgetape.testing.intercept.sdk_cassette import use_cassette as use_cassette
    from judgetape.testing.intercept.sent import draw as draw

# Loaded on first use: the command and the pytest plugin must start without NumPy or an SDK.
# The API reference lists them in this order.
_HOMES = {
    "Study": "api.study",
    "Results": "analysis.results",
    "analyze": "analysis.table.files",
    "write_report": "api.reports",
    "figures": "api.reports",
    "use_cassette": "testing.intercept.sdk_cassette",
    "draw": "testing.intercept.sent",
    "simulate": "lab.sweep",
    "FunctionJudge": "judges.python.judges",
    "Scorer": "judges.python.judges",
    "Reply": "judges.wire.api",
    "Judge": "judges.judge",
    "Connection": "judges.judge",
    "Answer": "judges.judge",
    "Price": "judges.prices",
    "JudgetapeError": "core.errors",
    "InputError": "core.errors",
    "CassetteMiss": "core.errors",
    "CheckFailed": "core.errors",
    "RecordingIncomplete": "core.errors",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'judgetape' has no attribute {name!r}")
    return getattr(import_module(f"judgetape.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
