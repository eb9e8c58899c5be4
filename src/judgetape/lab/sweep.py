"""`simulate`: the figures that a simulated judge gives, at one point or over a grid."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from html import escape
from itertools import product
from typing import TYPE_CHECKING, Any

import msgspec
import numpy as np

from judgetape.analysis.contrasts import choose_contrasts
from judgetape.analysis.metrics import HEADLINE
from judgetape.analysis.result_rows import POOLED
from judgetape.analysis.results import SIMULATED_WARNING, frame_of
from judgetape.analysis.robust import Sums, robust_from_sums
from judgetape.core import limits
from judgetape.core.errors import InputError
from judgetape.core.files import PathLike
from judgetape.core.json_text import json_text
from judgetape.core.seed import DEFAULT_SEED
from judgetape.lab.counting import METRICS, Design, Moments, Quantity, even_sizes, tally
from judgetape.lab.shapley import Share, loss_shares
from judgetape.lab.workers import Progress, Workers
from judgetape.protocols.protocol import PAPER_PROTOCOLS, Protocol
from judgetape.simulation.flows import distinct, load_flows, with_variants
from judgetape.simulation.labels import label_problems
from judgetape.simulation.parameters import JudgeModel, model_from
from judgetape.tabular.csv_rows import csv_text

if TYPE_CHECKING:
    import pandas as pd

DEFAULT_SIZE = 100_000

_FIGURE_COLUMNS = ("dataset", "metric", "n", "value", "low", "high", "simulated")


@dataclass(frozen=True, repr=False)
class Simulation:
    """What `simulate` returns: the DataFrames `estimates`, `contrasts` and `shapley`.

    An interval shows how far a figure may lie from the model's true one, because only a finite
    number of comparisons was simulated.
    """

    model: JudgeModel
    grid: Mapping[str, Sequence[float]]
    """The values of each varied parameter. The last one varies fastest."""
    tally: Moments
    shares: Sequence[Share] = ()
    notes: tuple[str, ...] = ()
    """Sentences to read with the numbers, such as the preset's description."""

    @property
    def experiment(self) -> Design:
        return self.tally.experiment

    def rows(self, *, contrasts: bool, pooled_only: bool = False) -> Iterator[dict[str, Any]]:
        experiment = self.experiment
        datasets = (
            [POOLED] if pooled_only or len(experiment.sizes) == 1 else [POOLED, *experiment.sizes]
        )
        figures = {name: self._figures(name, signed=contrasts) for name in datasets}
        cells = self._cells(contrasts)
        for point, values in enumerate(product(*self.grid.values())):
            varied = dict(zip(self.grid, values, strict=True))
            for (names, places), dataset in product(cells, datasets):
                n = experiment.size(dataset)
                for metric, place in places.items():
                    value, low, high = figures[dataset][point][place[0]][place[1]]
                    figure = (dataset, metric, n, value, low, high, True)
                    yield {
                        **varied,
                        "judge": experiment.judge,
                        **names,
                        **dict(zip(_FIGURE_COLUMNS, figure, strict=True)),
                    }

    def _figures(self, dataset: str, signed: bool) -> Any:
        """Each value with the ends of its interval, by point, cell and metric."""
        n, means = self.experiment.size(dataset), self.tally.means(dataset)
        sums = Sums.independent(n, n * means, n * (self.tally.deviations(dataset) ** 2 + means**2))
        found = robust_from_sums(sums, signed=signed)
        return np.stack([means, found.low, found.high], axis=-1).tolist()

    def _cells(self, contrasts: bool) -> list[tuple[dict[str, Any], dict[str, tuple[int, int]]]]:
        """The names in each row, and for each of its metrics the cell and column in the tally."""
        cells = self.experiment.cells
        bases = {flow.name: flow.change.base for flow in self.experiment.flows if flow.change}
        found = []
        for index, cell in enumerate(cells):
            if bool(cell.reference) == contrasts:
                places = {
                    metric: (index, at)
                    for at, metric in enumerate(HEADLINE if contrasts else METRICS)
                }
                if (
                    not contrasts
                    and (pair := (cell.protocol, bases.get(cell.protocol, ""))) in cells
                ):
                    places["changed"] = (cells.index(pair), len(METRICS))
                found.append((cell._asdict() if contrasts else {"protocol": cell.protocol}, places))
        return found

    @cached_property
    def estimates(self) -> "pd.DataFrame":
        """The value of each `metric`, for each point of the sweep, `protocol` and `dataset`.

        Each varied parameter has a column, and `judge` is the judge's name. `value` rests on `n`
        comparisons, and its 95% interval runs from `low` to `high`. `simulated` is always true.
        """
        return frame_of(self.rows(contrasts=False), self._columns("protocol"))

    @cached_property
    def contrasts(self) -> "pd.DataFrame":
        """The differences between protocols, with the columns of `estimates` and `reference`.

        Here `value` is the figure of `protocol` minus that of `reference`.
        """
        return frame_of(self.rows(contrasts=True), self._columns("protocol", "reference"))

    @cached_property
    def shapley(self) -> "pd.DataFrame":
        """Each lock's loss, split among its causes. It is empty without `shapley=True`.

        `value` is the part of the change in `metric` that falls to one `mechanism`. `judge`,
        `protocol`, `dataset`, `n` and `simulated` are as in `estimates`.
        """
        return frame_of(map(msgspec.structs.asdict, self.shares), Share.__struct_fields__)

    def to_json(self) -> str:
        """Return the three tables as JSON, with the notes and the seed."""
        document = {
            "estimates": list(self.rows(contrasts=False)),
            "contrasts": list(self.rows(contrasts=True)),
            **({"shapley": self.shares} if self.shares else {}),
            "notes": self.notes,
            "simulated": True,
            "seed": self.experiment.seed,
        }
        return json_text(document)

    def to_csv(self) -> str:
        """Return the three tables as one CSV text.

        The row of a contrast has a `reference`, and that of a Shapley value has a `mechanism`.
        """
        columns = self._columns("protocol", "reference", *(["mechanism"] if self.shares else []))
        shares = map(msgspec.structs.asdict, self.shares)
        parts = (self.rows(contrasts=False), self.rows(contrasts=True), shares)
        return csv_text(columns, (map(row.get, columns) for part in parts for row in part))

    def _columns(self, *names: str) -> list[str]:
        return [*self.grid, "judge", *names, *_FIGURE_COLUMNS]

    def __repr__(self) -> str:
        return (
            f"<Simulation of {self.experiment.size(POOLED):,} comparisons: see .estimates and "
            f".contrasts. {SIMULATED_WARNING}>"
        )

    def _repr_html_(self) -> str:
        pooled = self.estimates[self.estimates.dataset == POOLED]
        table = pooled[pooled.metric.isin(HEADLINE)].to_html(index=False, max_rows=60)
        notes = "".join(f"<p>{escape(note)}</p>" for note in self.notes)
        return f"<p><strong>{SIMULATED_WARNING}</strong></p>{table}{notes}"


def simulate(
    preset: PathLike | None = None,
    *,
    set: Mapping[str, float] | None = None,
    vary: Mapping[str, Iterable[float]] | None = None,
    protocols: Sequence[Protocol | PathLike] = PAPER_PROTOCOLS,
    variants: Mapping[str, Mapping[str, Any]] | None = None,
    reference: str | None = None,
    n: int = DEFAULT_SIZE,
    shapley: bool = False,
    seed: int = DEFAULT_SEED,
    judge: str = "simulated",
    workers: int | None = None,
    scheduler: str | None = None,
    progress: Progress | None = None,
    **parameters: float,
) -> Simulation:
    """Work out what a simulated judge gives, at one setting or over a grid of settings.

    ```python
    sweep = simulate("paper-gpt", flattening=0.5, vary={"omission": [0, 0.2, 0.4]})
    print(sweep.contrasts)
    ```

    It makes no call and needs no cassette. The manual's page on simulation lists the parameters.

    Args:
        preset: "paper-claude", "paper-gpt", or the path of a preset. Without one, the judge is
            always right, except as the parameters that you give make it wrong.
        set: The values of parameters, by name. A name such as "coval.omission" applies to one data
            set.
        vary: The values to sweep, by parameter. Several parameters make a grid.
        protocols: The protocols to simulate, as built-in names or paths of protocol files.
        variants: Variants as in a study, such as `{"again": {"of": "evidence-lock"}}`.
        reference: The protocol that every other is contrasted with. By default it is "standard".
        n: The number of comparisons that are judged, in both orders, at each point.
        shapley: Whether to split each lock's loss among its mechanisms.
        seed: The seed of every random draw.
        judge: The judge's name. The draws depend on it, as those of a judge in a study do.
        workers: The number of processes. By default, all cores are used if the work is large.
        scheduler: The address of a Dask cluster to run on.
        progress: A function that is called with the number of finished tasks and the total.
        **parameters: More values of parameters, as in `set`.
    """
    fixed = {**(set or {}), **parameters}
    model = model_from(preset, fixed)
    grid = _checked_grid(vary or {}, fixed, model)
    if shapley and grid:
        raise InputError("A Shapley split is of one judge. Set parameters, and vary none.")
    # A value that was set for one data set outlasts a sweep over the rest.
    per_dataset = {key: value for key, value in fixed.items() if "." in key}
    models = [
        model.changed(per_dataset | dict(zip(grid, values, strict=True)), "vary")
        for values in product(*grid.values())
    ]
    chosen = with_variants(protocols, variants or {})
    flows = load_flows(chosen)
    if reference is not None and reference not in (flow.name for flow in flows):
        (added,) = load_flows(reference)
        flows, reference = distinct([added, *flows]), added.name
    names = [flow.name for flow in flows]
    bases = [
        (flow.name, flow.change.base) for flow in flows if flow.change and flow.change.base in names
    ]
    pairs = dict.fromkeys([*choose_contrasts(names, reference, None), *bases])
    cells = (*map(Quantity, names), *(Quantity(*pair) for pair in pairs))
    experiment = Design(flows, cells, even_sizes(models[0], n), judge, seed)
    where = Workers(workers, scheduler, progress)
    shares = loss_shares(model, experiment, where) if shapley else ()
    notes = (*filter(None, [model.description]), *_cautions(chosen))
    return Simulation(model, grid, tally(models, experiment, where), shares, notes)


def _cautions(protocols: Sequence[Protocol]) -> Iterator[str]:
    for protocol in protocols:
        yield from (f"{protocol.name}: {problem}" for problem in label_problems(protocol))
        if unused := [name for name in protocol.inputs if name not in protocol.sides]:
            yield f"{protocol.name}: the model learns nothing from {', '.join(unused)}."


def _checked_grid(
    vary: Mapping[str, Iterable[float]], fixed: Mapping[str, float], model: JudgeModel
) -> dict[str, list[float]]:
    grid: dict[str, list[float]] = {}
    for name, given in vary.items():
        if name in fixed:
            raise InputError(f"{name} is both set and varied. Choose one.")
        values = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else []
        if not values:
            raise InputError(f"vary: {name} needs a list of values, such as [0, 0.1, 0.2].")
        if (points := len(values) * math.prod(map(len, grid.values()))) > limits.GRID_POINTS:
            raise InputError(
                f"The grid has {points:,} points, over the limit of {limits.GRID_POINTS:,}. "
                "Take fewer steps."
            )
        for value in values:
            model.changed({name: value}, "vary")
        grid[name] = list(dict.fromkeys(map(float, values)))
    return grid
