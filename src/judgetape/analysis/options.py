"""The choices that an analysis takes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, TypedDict, get_args

from judgetape.analysis.contrasts import Pair
from judgetape.core.errors import InputError, choices
from judgetape.core.seed import DEFAULT_SEED

InvalidRule = Literal["exclude", "wrong"]
IntervalMethod = Literal["robust", "bootstrap"]


@dataclass(frozen=True)
class Options:
    reference: str | None = None
    """Every protocol is contrasted with this one. By default it is `standard`, if there is one."""
    contrasts: Sequence[Pair] | None = None
    """(protocol, reference) pairs that replace the default ones."""
    bases: Mapping[str, str] = field(default_factory=dict)
    """Each variant's base protocol, with which it is always contrasted."""
    reference_judge: str | None = None
    """Every judge is set against this one. By default it is the first by name."""
    panels: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """Each panel's judges."""
    by: Sequence[str] | None = None
    """The keys to slice by. None gives the built-in slices that the data allows."""
    intervals: IntervalMethod = "robust"
    invalid: InvalidRule = "exclude"
    seed: int = DEFAULT_SEED
    """Decides the bootstrap's resamples."""
    pilot: tuple[int, int] | None = None
    """If these are only a study's first comparisons: how many, and of how many."""

    def __post_init__(self) -> None:
        for name, kind in (("invalid", InvalidRule), ("intervals", IntervalMethod)):
            if (value := getattr(self, name)) not in get_args(kind):
                raise InputError(f"{name}={value!r}: {choices(str(value), get_args(kind))}")


class AnalysisOptions(TypedDict, total=False):
    """The fields of `Options`, as keywords that a caller passes on."""

    reference: str | None
    contrasts: Sequence[Pair] | None
    bases: Mapping[str, str]
    reference_judge: str | None
    panels: Mapping[str, Sequence[str]]
    by: Sequence[str] | None
    intervals: IntervalMethod
    invalid: InvalidRule
    seed: int
    pilot: tuple[int, int] | None
