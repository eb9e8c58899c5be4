"""The API reference is made of docstrings, so they must describe what users meet.

Its build checks every name and parameter. These tests check what no signature shows.
"""

import inspect
import re

import judgetape
from judgetape import Results, Study
from judgetape.analysis import results as rows
from judgetape.analysis.options import AnalysisOptions, Options
from judgetape.lab.sweep import Simulation
from judgetape.study.settings import StudySettings

ROWS = [{"id": 1, "context": "2 + 2?", "answer_a": "4", "answer_b": "5", "gold": "A"}]


def described(*things):
    """The words of their docstrings that stand in backticks."""
    return set(re.findall(r"`(\w+)", "\n".join(map(inspect.getdoc, things))))


def test_every_keyword_is_described():
    assert set(StudySettings.model_fields) <= described(Study)
    assert set(AnalysisOptions.__annotations__) == set(Options.__annotations__)


def test_every_column_of_a_study_is_described(tmp_path):
    study = Study(
        data=[row | {"rationale": "It is right."} for row in ROWS],
        judges={"sim": {"provider": "simulated"}},
        labeller={"provider": "simulated"},
        variants={"again": {"of": "evidence-lock"}},
        cassette=tmp_path / "cassette",
    )
    results = study.record(progress=False)
    assert {"changed", "shortcut", "names_winner"} <= set(results.judgments)
    assert set(study.calls()) <= described(Study.calls)
    assert set(results.judgments) <= described(Results.judgments)
    # The reference's build fails unless each field of these classes is described.
    for name in ("validity", "estimates", "slices", "contrasts", "judge_contrasts"):
        (row_class,) = described(getattr(Results, name))
        assert tuple(getattr(results, name)) == getattr(rows, row_class).__struct_fields__


def test_every_column_of_a_simulation_is_described():
    simulation = judgetape.simulate(n=10, shapley=True, workers=1)
    for name in ("estimates", "contrasts", "shapley"):
        words = described(getattr(Simulation, name), Simulation.estimates)
        assert set(getattr(simulation, name)) <= words, name
