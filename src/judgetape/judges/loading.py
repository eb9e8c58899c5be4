"""From a study's table for a judge to a judge of the kind that it names."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import AfterValidator, model_validator

from judgetape.core.errors import InputError, choices
from judgetape.judges.hosted.judge import HostedJudge
from judgetape.judges.hosted.settings import HostedSettings
from judgetape.judges.judge import Judge
from judgetape.judges.providers import PROVIDERS
from judgetape.judges.python.importing import NamedFunction
from judgetape.judges.python.judges import FunctionJudge, FunctionSettings, Scorer
from judgetape.judges.simulated import SimulatedJudge, simulated_among
from judgetape.simulation.parameters import load_judge_model


def _checked_name(text: str) -> str:
    module, _, name = text.partition(":")
    if not all(part.isidentifier() for part in f"{module}.{name}".split(".")) or ".py:" in text:
        raise ValueError('write it as "module:name", such as "my_judge:ask" for my_judge.py.')
    return text


_Name = Annotated[str, AfterValidator(_checked_name)]


class PythonTable(FunctionSettings):
    provider: str
    function: _Name | None = None
    scorer: _Name | None = None

    @model_validator(mode="after")
    def _name_one_function(self) -> Self:
        if (self.function is None) == (self.scorer is None):
            raise ValueError(
                'give either function = "module:name", which answers prompts, or '
                'scorer = "module:name", which scores one answer.'
            )
        if self.scorer and self.max_tokens:
            raise ValueError("max_tokens: a scorer writes no text. Take it out.")
        return self


def load_judge(table: Judge | Mapping[str, Any], seed: int, folder: Path, place: str) -> Judge:
    if isinstance(table, Judge):
        return table
    if callable(table):
        raise InputError(
            f'{place}: is a bare function. Give FunctionJudge(function, version="1") if it answers '
            'prompts, or Scorer(function, version="1") if it scores an answer.'
        )
    if not isinstance(table, Mapping):
        raise InputError(f'{place}: should be a table with a provider, such as "simulated".')
    if "protocols" in table:
        others = {key: value for key, value in table.items() if key != "protocols"}
        judge = load_judge(others, seed, folder, place)
        judge.protocols = table["protocols"]
        return judge
    table = {
        key: value.lower() if key in ("provider", "api", "effort") and type(value) is str else value
        for key, value in table.items()
    }
    provider = str(table.get("provider", ""))
    if provider in PROVIDERS:
        return HostedJudge(HostedSettings.checked(table, place))
    if provider == "python":
        return _python_judge(PythonTable.checked(table, place), folder)
    if provider != "simulated":
        cause = f"unknown provider {provider!r}" if provider else "provider is missing"
        known = [*PROVIDERS, "simulated", "python"]
        raise InputError(f"{place}: {cause}. {choices(provider, known)}")
    del table["provider"]
    return SimulatedJudge(load_judge_model(table, folder, place), seed)


def _python_judge(table: PythonTable, folder: Path) -> Judge:
    module, _, name = (table.function or table.scorer or "").partition(":")
    settings = table.model_dump(exclude_none=True, exclude={"provider", "function", "scorer"})
    kind = FunctionJudge if table.function else Scorer
    return kind(NamedFunction(module, name, folder.resolve()), **settings)


def share_world(
    labeller: Judge, judges: Mapping[str, Judge], datasets: set[str], is_bare: bool, place: str
) -> None:
    """A simulated labeller must see the simulated judges' world. A bare one is given theirs."""
    simulated = list(simulated_among(judges).values())
    if not isinstance(labeller, SimulatedJudge) or not simulated:
        return
    if is_bare:
        labeller.parameters = simulated[0].parameters
    for dataset in datasets:
        if len({judge.parameters.on(dataset).label_noise for judge in (labeller, *simulated)}) > 1:
            raise InputError(
                f"{place}: it and the simulated judges differ in label_noise, so it would label "
                "from another world than theirs. Give them all the same."
            )
