"""A simulated judge's parameters: their ranges, presets, and values that differ by data set."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from difflib import get_close_matches
from numbers import Real
from pathlib import Path
from string import digits
from typing import Any

from judgetape.core.errors import InputError, choices
from judgetape.core.files import PathLike
from judgetape.core.settings import read_toml
from judgetape.core.text import printable

BUILT_IN_PRESETS = ("paper-claude", "paper-gpt")
PRESET_FOLDER = Path(__file__).parent / "presets"

HUGE = 1e9
"""The largest value of a parameter that is not a share. It outweighs any evidence."""

_NO_DIGITS = str.maketrans("", "", digits)

ORACLE: Mapping[str, float] = {}


def _ranging(low: float, high: float, neutral: float = 0.0) -> float:
    return field(default=neutral, metadata={"range": (low, high)})


@dataclass(frozen=True, slots=True)
class Parameters:
    """Sizes are in standard deviations of the true margin. The defaults make an oracle."""

    label_noise: float = _ranging(0, HUGE)
    taste: float = _ranging(0, HUGE)
    noise: float = _ranging(0, HUGE)
    structure: float = _ranging(0, HUGE, neutral=1.0)
    position_bias: float = _ranging(-HUGE, HUGE)
    tie_band: float = _ranging(0, HUGE)

    order_effect: float = _ranging(0, HUGE)
    structured_bias: float = _ranging(-HUGE, HUGE)
    reader_bias: float = _ranging(-HUGE, HUGE)
    length_bias: float = _ranging(-HUGE, HUGE)
    misleading: float = _ranging(0, 1)
    # Of made-up comparisons that have no text. A study's answers have lengths of their own.
    longer_preferred: float = _ranging(0, 1, neutral=0.5)

    omission: float = _ranging(0, 1)
    rounding: float = _ranging(0, HUGE)
    flattening: float = _ranging(0, 1)
    framing: float = _ranging(-HUGE, HUGE)
    drift: float = _ranging(0, HUGE)
    reader_noise: float = _ranging(0, HUGE)

    anchoring: float = _ranging(0, 1)
    context_gain: float = _ranging(0, 1)
    repair: float = _ranging(0, 1)

    # Mean output tokens of each kind of call. At 0, a reply's length gives them.
    decision_tokens: float = _ranging(0, HUGE)
    structured_tokens: float = _ranging(0, HUGE)
    record_tokens: float = _ranging(0, HUGE)
    assessment_tokens: float = _ranging(0, HUGE)

    def differences(self, reference: "Parameters") -> dict[str, float]:
        values = {name: getattr(self, name) for name in RANGES}
        return {name: value for name, value in values.items() if value != getattr(reference, name)}


NEUTRAL = Parameters()
RANGES: dict[str, tuple[float, float]] = {
    parameter.name: parameter.metadata["range"] for parameter in fields(Parameters)
}
LOSSES = ("omission", "rounding", "flattening", "framing", "drift", "reader_noise")
"""The ways in which a record loses. With all of them at 0, a lock costs nothing."""


@dataclass(frozen=True)
class JudgeModel:
    base: Parameters = NEUTRAL
    datasets: Mapping[str, Parameters] = field(default_factory=dict)
    """The data sets on which some parameter differs from `base`."""
    description: str = ""

    def on(self, dataset: str) -> Parameters:
        return self.datasets.get(self._spelling(dataset), self.base)

    def digest_fields(self, dataset: str) -> dict[str, float]:
        """All that can change a reply. Neutral values are left out, so a new parameter is free."""
        return self.on(dataset).differences(NEUTRAL)

    def changed(self, values: Mapping[str, Any], place: str) -> "JudgeModel":
        """Set `name` on every data set, even where it differed, and `dataset.name` on that one."""
        everywhere = {
            name: _checked(name, value, place) for name, value in values.items() if "." not in name
        }
        datasets = {name: replace(values, **everywhere) for name, values in self.datasets.items()}
        model = JudgeModel(replace(self.base, **everywhere), datasets, self.description)
        for key, value in values.items():
            dataset, dot, name = key.rpartition(".")
            if dot:
                self._refuse_near_miss(dataset, place)
                change = {name: _checked(name, value, f"{place}: data set {dataset!r}")}
                datasets[model._spelling(dataset)] = replace(model.on(dataset), **change)
        return model

    def _refuse_near_miss(self, dataset: str, place: str) -> None:
        """A mistyped name would make a new data set, and leave the one that was meant as it is."""
        # Names that differ in their digits alone, such as week1 and week2, are meant to differ.
        known = {name.lower().translate(_NO_DIGITS): name for name in self.datasets}
        typed = dataset.lower().translate(_NO_DIGITS)
        if typed not in known and (near := get_close_matches(typed, known, n=1, cutoff=0.88)):
            raise InputError(
                f"{place}: no data set is {dataset!r}. Did you mean {known[near[0]]!r}?"
            )

    def _spelling(self, dataset: str) -> str:
        """A data set that a user calls CoVal is the presets' coval."""
        return next((name for name in self.datasets if name.lower() == dataset.lower()), dataset)


def load_judge_model(table: Mapping[str, Any], folder: Path, place: str) -> JudgeModel:
    """Read a study's `[judges.x]`, less `provider`: a `preset`, parameters, and `datasets`."""
    keys = dict(table)
    model = load_preset(keys.pop("preset"), folder, place) if "preset" in keys else JudgeModel()
    return model.changed(_flat(keys, place, "preset"), place)


def model_from(preset: PathLike | None, values: Mapping[str, Any]) -> JudgeModel:
    """The judge that a command's or a function's arguments describe."""
    model = JudgeModel() if preset is None else load_preset(str(preset), Path(), "preset")
    return model.changed(values, "set")


def load_preset(name_or_path: object, folder: Path, place: str) -> JudgeModel:
    if isinstance(name_or_path, str) and name_or_path.lower() in BUILT_IN_PRESETS:
        path = PRESET_FOLDER / f"{name_or_path.lower()}.toml"
    elif isinstance(name_or_path, str) and name_or_path.lower().endswith(".toml"):
        path = folder / name_or_path
    else:
        raise InputError(
            f"{place}: unknown preset {name_or_path!r}. "
            f"{choices(str(name_or_path), BUILT_IN_PRESETS)} Or give the path of a .toml file."
        )
    table = read_toml(path)
    model = JudgeModel(description=str(table.pop("description", "")))
    return model.changed(_flat(table, str(path), "description"), str(path))


def preset_text(model: JudgeModel, comments: Mapping[str, str]) -> str:
    """The file that `load_preset` reads back. `comments` are by parameter."""
    lines = [f"description = {_quoted(model.description)}", ""]
    changed = model.base.differences(NEUTRAL)
    for name in RANGES:
        if name in changed or name in comments:
            comment = f"  # {comments[name]}" if name in comments else ""
            lines.append(f"{name} = {getattr(model.base, name)!r}".removesuffix(".0") + comment)
    for dataset, parameters in model.datasets.items():
        lines += ["", f"[datasets.{_quoted(dataset)}]"]
        lines += [
            f"{name} = {value!r}" for name, value in parameters.differences(model.base).items()
        ]
    return "\n".join(lines) + "\n"


def _quoted(text: str) -> str:
    return json.dumps(printable(text), ensure_ascii=False)


def _flat(table: dict[str, Any], place: str, other_key: str) -> dict[str, Any]:
    """Turn `[datasets.coval] omission` into `coval.omission`."""
    datasets = table.pop("datasets", {})
    for name in table:
        if name not in RANGES:
            valid = [other_key, *RANGES, "datasets"]
            raise InputError(f"{place}: unknown parameter {name!r}. {choices(name, valid)}")
    if not isinstance(datasets, dict) or not all(isinstance(t, dict) for t in datasets.values()):
        raise InputError(
            f"{place}: datasets must hold a table for each data set, "
            "as in datasets.coval.omission = 0.2."
        )
    return table | {
        f"{dataset}.{name}": value
        for dataset, values in datasets.items()
        for name, value in values.items()
    }


def _checked(name: str, value: Any, place: str) -> float:
    if name not in RANGES:
        raise InputError(f"{place}: unknown parameter {name!r}. {choices(name, RANGES)}")
    low, high = RANGES[name]
    is_number = isinstance(value, Real) and not isinstance(value, bool)
    if not (is_number and low <= value <= high):
        raise InputError(f"{place}: {name} must be a number from {low:,.0f} to {high:,.0f}.")
    return float(value)
