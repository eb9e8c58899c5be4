"""Record, replay and simulate pairwise LLM-judge studies."""

from importlib import import_module
from typing import Any

# Loaded on first use: the command and the pytest plugin must start without NumPy or an SDK.
_HOMES = {
    "InputError": "core.errors",
    "JudgetapeError": "core.errors",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'judgetape' has no attribute {name!r}")
    return getattr(import_module(f"judgetape.{_HOMES[name]}"), name)
