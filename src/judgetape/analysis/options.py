"""The choices that an analysis takes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, TypedDict, get_args

from judgetape.analysis.contrasts import CellName, Pair
from judgetape.analysis.robust import Z_95, Z_BY_LOOK
from judgetape.core.errors import InputError, choices
from judgetape.core.seed import DEFAULT_SEED

InvalidRule = Literal["wrong", "exclude"]
IntervalMethod = Literal["robust", "bootstrap"]


@dataclass(frozen=True)
class Options:
    """The choices that an analysis takes.

    `Study.replay`, `analyze`, `write_report` and `figures` take these fields as keywords.
    """

    reference: str | None = None
    """Every protocol is contrasted with this one. By default it is "standard", if there is one."""
    contrasts: Sequence[Pair] | None = None
    """The (protocol, reference) pairs to contrast, in place of the default ones."""
    bases: Mapping[str, str] = field(default_factory=dict)
    """The base of each variant, by the variant's name. By default it is the only reference."""
    reference_judge: str | None = None
    """Every judge is contrasted with this one: by default a study's first, or the first by name."""
    panels: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """The judges that vote in each panel, as in `{"jury": ["a", "b", "c"]}`."""
    by: Sequence[str] | None = None
    """The keys to slice by. By default, the built-in slices that the data allows are given."""
    intervals: IntervalMethod = "robust"
    """The method of the intervals, which is "robust" or "bootstrap"."""
    invalid: InvalidRule = "wrong"
    """An invalid judgment counts as wrong ("wrong"), or leaves its comparison out ("exclude")."""
    random_labels: bool = False
    """Whether the labelled comparisons are a random sample, so that they can correct a win rate."""
    seed: int = DEFAULT_SEED
    """The seed of the bootstrap's resamples."""
    pilot: tuple[int, int] | None = None
    """For a pilot, its size and that of the whole study. `Study.pilot` sets this for you."""
    first_protocol: str | None = None
    """The reference where no protocol is "standard". A study sets this to its first."""
    older_intervals: bool = False
    """Whether intervals are as in baselines of formats 1 and 2. `check` sets this for you."""
    looks: Mapping[CellName, int] = field(default_factory=dict)
    """With `stop_early`, the last look of each (judge, protocol). The study sets this for you."""

    def widening(self, cell: CellName) -> float:
        """How many times wider than usual the intervals of `cell` are. @private"""
        return Z_BY_LOOK[self.looks[cell] - 1] / Z_95 if cell in self.looks else 1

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
    random_labels: bool
    seed: int
    first_protocol: str | None
    older_intervals: bool
    pilot: tuple[int, int] | None
    looks: Mapping[CellName, int]
