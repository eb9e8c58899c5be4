"""The API reference is made of docstrings, so they must describe what users meet."""

import inspect
import re

import pytest

import judgetape
from judgetape import Results, Study
from judgetape.testing.server import serving

ROWS = [{"id": 1, "context": "2 + 2?", "answer_a": "4", "answer_b": "5", "gold": "A"}]


def described(*things):
    """The words of their docstrings that stand in backticks, or before the colon of an argument."""
    text = "\n".join(map(inspect.getdoc, things))
    return set(re.findall(r"`(\w+)", text)) | set(re.findall(r"^ +\**(\w+):", text, re.MULTILINE))


def public_callables():
    yield serving
    for thing in (getattr(judgetape, name) for name in judgetape.__all__):
        if inspect.isfunction(thing) or thing in (judgetape.FunctionJudge, judgetape.Scorer):
            yield thing
    for kind in (Study, Results):
        members = inspect.getmembers(kind, inspect.isroutine)
        yield from (it for name, it in members if callable(it) and not name.startswith("_"))


@pytest.mark.parametrize("thing", [*public_callables()], ids=lambda thing: thing.__qualname__)
def test_every_parameter_is_described(thing):
    parameters = inspect.signature(thing).parameters.values()
    named = {each.name for each in parameters if each.kind is not each.VAR_KEYWORD}
    assert named - {"self"} <= described(thing)


def test_every_column_is_described(tmp_path):
    judges = {"sim": {"provider": "simulated"}}
    study = Study(data=ROWS, judges=judges, cassette=tmp_path / "cassette")
    results = study.record(progress=False)
    assert set(study.calls()) <= described(Study.calls)
    for name, builds_on in {
        "judgments": [],
        "validity": [],
        "estimates": [],
        "slices": [Results.estimates],
        "contrasts": [Results.estimates],
        "judge_contrasts": [Results.estimates, Results.contrasts],
    }.items():
        assert set(getattr(results, name)) <= described(getattr(Results, name), *builds_on), name
