"""A study's claims: checked against what it has, and spelled out for each judge and protocol."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Self

from msgspec.structs import replace
from pydantic import Field, model_validator

from judgetape.analysis.claims import metric_of
from judgetape.analysis.contrasts import CellName, counterpart, line_ups, protocols_by_judge
from judgetape.analysis.metrics import METRICS, Metric
from judgetape.analysis.result_rows import POOLED, Claim
from judgetape.analysis.win_rates import WIN_RATE
from judgetape.core.comparison import WRITERS, Comparison
from judgetape.core.errors import InputError, spelled
from judgetape.core.settings import Settings
from judgetape.protocols.variants.variant import Variant
from judgetape.tabular.cells import folded

if TYPE_CHECKING:
    from judgetape.study.definition import StudyDefinition

_BOUNDS = ("above", "below", "within")


class ClaimTable(Settings):
    metric: str = "agreement"
    judge: str = ""
    protocol: str = ""
    dataset: str = POOLED
    reference: str = ""
    reference_judge: str = ""
    model: str = ""
    against: str = ""
    above: float | None = None
    below: float | None = None
    within: float | None = Field(None, gt=0)

    @model_validator(mode="after")
    def _has_one_bound(self) -> Self:
        if sum(getattr(self, key) is not None for key in _BOUNDS) != 1:
            raise ValueError("give exactly one of above, below and within, as in above = 0.45.")
        return self


def claims_of(tables: Mapping[str, ClaimTable], study: "StudyDefinition") -> list[Claim]:
    """The claims of a study file: one for each judge and protocol that each table covers."""
    claims = []
    for name, table in tables.items():
        try:
            claims += spelled_out(Claim(name=name, **table.model_dump()), study)
        except InputError as error:
            raise InputError(f"{study.path}: claims.{name}: {error}") from None
    return claims


def spelled_out(claim: Claim, study: "StudyDefinition") -> list[Claim]:
    """Raises `InputError` if the study could not answer `claim`, so that no call is made for it."""
    judges = protocols_by_judge(recorded_cells(study))
    protocols = dict.fromkeys(name for names in judges.values() for name in names)
    datasets = [POOLED, *dict.fromkeys(comparison.dataset for comparison in study.comparisons)]
    known: dict[str, tuple[str, Iterable[str]]] = {
        "metric": ("metric", [*(name for name in METRICS if not METRICS[name].is_sided), WIN_RATE]),
        "dataset": ("data set", datasets),
        "judge": ("judge", judges),
        "reference_judge": ("judge", judges),
        "protocol": ("protocol", protocols),
        "reference": ("protocol", protocols),
    }
    names = {
        key: spelled(getattr(claim, key), list(among), kind)
        for key, (kind, among) in known.items()
        if getattr(claim, key) or key in ("metric", "dataset")
    }
    claim = replace(claim, **names)
    _check_metric(claim, metric_of(claim))
    comparisons = [pair for pair in study.comparisons if claim.dataset in (POOLED, pair.dataset)]
    matches = _for_each_rival(claim, comparisons, study) if claim.model else [claim]
    found = [concrete for match in matches for concrete in _for_each_cell(match, judges)]
    if not found:
        raise InputError(
            "no judge follows the protocols that it names, or it sets one against itself."
        )
    for concrete in found:
        if lack := _lack(concrete, comparisons, study):
            raise InputError(f"{claim.metric} needs {lack}. Add that, or name another `metric`.")
    return found


def recorded_cells(study: "StudyDefinition") -> dict[CellName, set[CellName]]:
    """For each judge or panel under each protocol, the cells whose calls its verdicts rest on."""
    cells = {
        (judge, protocol.name): {(judge, protocol.name), (judge, protocol.root.name)}
        for judge, protocol in study.cells
    }
    for panel, members in study.panels.items():
        for name, seated in line_ups([cell for cell in cells if cell[0] in members]).items():
            if len(seated) == len(members):
                cells[panel, name] = {part for seat in seated.items() for part in cells[seat]}
    return cells


def _for_each_rival(
    claim: Claim, comparisons: Sequence[Comparison], study: "StudyDefinition"
) -> list[Claim]:
    rivals: dict[str, dict[str, bool]] = defaultdict(dict)
    spellings: dict[str, str] = {}
    for comparison in comparisons:
        names = (comparison.groups.get(key, "").strip() for key in WRITERS)
        one, other = (spellings.setdefault(folded(name), name) for name in names)
        is_sampled = bool(comparison.label and (comparison.random_label or study.random_labels))
        if one and other and one != other:
            for model, rival in ((one, other), (other, one)):
                rivals[model][rival] = rivals[model].get(rival, False) or is_sampled
    if not rivals:
        raise InputError(
            f"no comparison names its two models, as {' and '.join(WRITERS)} in its metadata."
        )
    model = spelled(claim.model, list(rivals), "model")
    met = rivals[model]
    return [
        replace(claim, model=model, against=rival, method="corrected" if is_corrected else "judge")
        for rival in (
            [spelled(claim.against, list(met), "rival")] if claim.against else sorted(met)
        )
        for is_corrected in [met[rival] and not claim.is_contrast]
    ]


def _for_each_cell(claim: Claim, judges: Mapping[str, list[str]]) -> Iterator[Claim]:
    for judge in [claim.judge] if claim.judge else judges:
        for protocol in judges[judge]:
            other = judges[claim.reference_judge or judge]
            reference = claim.reference
            if claim.reference_judge and not reference:
                reference = counterpart(protocol, other) or ""
            concrete = replace(claim, judge=judge, protocol=protocol, reference=reference)
            is_sound = reference in other and len(set(concrete.cells)) == 2
            if claim.protocol in ("", protocol) and (is_sound or not claim.is_contrast):
                yield concrete


def _check_metric(claim: Claim, metric: Metric) -> None:
    if (claim.model or claim.against) and metric.name != WIN_RATE:
        raise InputError('`model` and `against` go with metric = "win_rate".')
    if metric.name == WIN_RATE and not claim.model:
        raise InputError('say whose win rate it is, as in model = "v2".')
    if metric.topic == "two-judges" and not claim.is_contrast:
        raise InputError(f"{metric.name} needs `reference_judge` or `reference`. Add one.")
    if claim.is_contrast and (metric.weight or metric.chance):
        raise InputError(f"{metric.name} has no paired difference. Take the reference out.")
    if metric.unit.is_descriptive:
        if not claim.is_contrast:
            raise InputError(
                f"only a difference in {metric.name} has an interval. Add `reference` or "
                "`reference_judge`."
            )
    elif any(abs(getattr(claim, key) or 0) > 1 for key in _BOUNDS):
        raise InputError("a bound is a fraction. Write 0.45 for 45%, and 0.05 for 5 points.")


def _lack(claim: Claim, comparisons: Sequence[Comparison], study: "StudyDefinition") -> str | None:
    """What the study would need to have a number for the claim."""
    metric = metric_of(claim)
    named = {name for _, name in claim.cells}
    protocols = [protocol for protocol in study.protocols if protocol.name in named]
    uses_gold = metric.name.endswith(("agreement", "kappa", "length_lead"))
    uses_gold &= metric.topic != "raters"
    needs = {
        "comparisons with gold labels": uses_gold and not any(pair.label for pair in comparisons),
        "comparisons with several raters' votes": metric.topic == "raters"
        and not any(pair.votes for pair in comparisons),
        "a `labeller`": metric.topic == "rationale" and not study.labeller,
        "`repeats` of 2 or more": metric.topic == "repeats" and study.repeats < 2,
        "a variant as its `protocol`": metric.topic == "changed"
        and not all(isinstance(protocol, Variant) for protocol in protocols),
        "a lock as its `protocol`": metric.topic.startswith("audit")
        and not all(protocol.is_locked for protocol in protocols),
    }
    return next((need for need, is_lacking in needs.items() if is_lacking), None)
