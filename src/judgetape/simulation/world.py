"""The truth behind simulated comparisons, and a judge's lasting view of it.

Arrays have a row for each criterion and a column for each comparison. Weights and values are whole
thousandths, so a record's text holds them exactly and a lossless lock loses not even a last digit.
Only correctly rounded operations are used, in a fixed order, so every platform gets the same bits.
"""

import math
import re
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from judgetape.core.comparison import Comparison
from judgetape.core.verdict import Choice
from judgetape.simulation.draws import Draws, Floats, Keys, key_of, mixed, portable
from judgetape.simulation.parameters import Parameters

CRITERIA = ("accuracy", "completeness", "relevance", "reasoning", "clarity", "safety")
K = len(CRITERIA)
UNIT = 1000
SPREAD = UNIT * math.sqrt(0.5)
"""The standard deviation of one answer's quality, so that a difference has UNIT."""
EQUAL_WEIGHT = round(UNIT / math.sqrt(K))
"""Each criterion's weight when all count alike."""

_NUMBER = re.compile("0|[1-9][0-9]{0,17}")


def numbered_keys(seed: int, dataset: str, numbers: range) -> Keys:
    """The keys of the comparisons whose ids are these numbers, with no need to spell them."""
    ids = np.arange(numbers.start, numbers.stop, dtype=np.uint64)
    return mixed(mixed(ids) ^ np.uint64(key_of(seed, dataset)))


def comparison_keys(seed: int, comparisons: Sequence[Comparison]) -> Keys:
    ids = [int(pair.id) if _NUMBER.fullmatch(pair.id) else key_of(pair.id) for pair in comparisons]
    datasets = [key_of(seed, pair.dataset) for pair in comparisons]
    return mixed(mixed(np.array(ids, np.uint64)) ^ np.array(datasets, np.uint64))


def preferred_choice(comparison: Comparison) -> Choice:
    """The answer that people preferred. Where none was, a coin that follows the id stands in."""
    if comparison.gold is Choice.A or comparison.gold is Choice.B:
        return comparison.gold
    return Choice.A if key_of("unlabelled", comparison.id) & 1 else Choice.B


def length_lead(comparison: Comparison) -> int:
    """1 if the preferred answer is the longer, -1 if it is the shorter, and 0 if neither is."""
    lead = len(comparison.answer_a) - len(comparison.answer_b)
    return ((lead > 0) - (lead < 0)) * (1 if preferred_choice(comparison) is Choice.A else -1)


def total(rows: Floats) -> Floats:
    """Sum over criteria. NumPy's own sum promises no order of additions."""
    result: Floats = rows[0] + rows[1]
    for row in rows[2:]:
        result += row
    return result


def unit_length(weights: Floats) -> Floats:
    """Scale each column to length UNIT. No weight falls to 0, which means left out."""
    scaled = weights * (UNIT / np.sqrt(np.maximum(total(weights * weights), 1e-9)))
    result: Floats = np.maximum(np.rint(scaled, out=scaled), weights > 0, out=scaled)
    return result


def flattened(weights: Floats, flattening: float) -> Floats:
    if not flattening:
        return weights
    return unit_length(_powers(1 - flattening).take(weights.astype(np.intp), mode="clip"))


@lru_cache(maxsize=256)
def _powers(exponent: float) -> Floats:
    return portable(np.append(0, (np.arange(1, UNIT + 1) / UNIT) ** exponent))


class World:
    """Some comparisons. Pairs of arrays hold the answer that people preferred, then the other."""

    def __init__(
        self, keys: Keys, judges: Keys | int = 0, comparisons: Sequence[Comparison] = ()
    ) -> None:
        """Without `comparisons`, they are made up: each has a strict label, and no text."""
        self._comparisons = comparisons
        self._truth = Draws(keys, key_of("world"))
        self._taste = Draws(self._truth.keys, judges)
        self.weights = unit_length(self._truth.exponential("weights", K))
        pair = np.rint(self._truth.normal("qualities", 2 * K) * SPREAD).reshape(2, K, -1)
        # Labels are strict, so no two answers may be exactly as good.
        pair[0, 0] += total(self.weights * (pair[0] - pair[1])) == 0
        tied = [index for index, pair in enumerate(comparisons) if pair.gold is Choice.TIE]
        pair[1][:, tied] = pair[0][:, tied]
        self._pair = pair
        self._margin = total(self.weights * (pair[0] - pair[1]))
        # Neighbouring points of a sweep mostly share these.
        self._views: dict[tuple[float, ...], Floats] = {}
        self._flattened: dict[float, Floats] = {}
        self._leans: dict[float, Floats] = {}

    def qualities(self, label_noise: float) -> Floats:
        slip = self._truth.normal("label")[0] * (label_noise * UNIT**2)
        # Whole numbers swap exactly by arithmetic, which is quicker than choosing.
        change = (self._pair[1] - self._pair[0]) * (self._margin + slip < 0)
        return np.stack([self._pair[0] + change, self._pair[1] - change])

    def lasting_view(self, parameters: Parameters) -> Floats:
        pull, misleading = parameters.length_bias, parameters.misleading
        share = parameters.longer_preferred
        key = (parameters.label_noise, parameters.taste, misleading, pull, share)
        if key not in self._views:
            view = self.qualities(parameters.label_noise)
            if misleading:
                change = (view[1] - view[0]) * (self._truth.uniform("misleading") < misleading)
                view[0] += change
                view[1] -= change
            if parameters.taste:
                taste = self._taste.normal("taste", 2 * K).reshape(2, K, -1)
                view += taste * (parameters.taste * SPREAD)
            if pull:
                bonus = self.weights * (self.length_leads(share) * np.float32(pull / 2))
                view[0] += bonus
                view[1] -= bonus
            self._views = {key: view}
        return self._views[key]

    def length_leads(self, longer_preferred: float) -> NDArray[np.int8]:
        """Each comparison's `length_lead`."""
        if self._comparisons:
            return np.array(list(map(length_lead, self._comparisons)), np.int8)
        is_longer = self._truth.uniform("length")[0] < longer_preferred
        return np.asarray(is_longer.view(np.int8) * np.int8(2) - np.int8(1))

    def order_lean(self, order_effect: float) -> Floats:
        """What this judge adds to each gap toward whichever answer comes first, in every call."""
        if order_effect not in self._leans:
            lean = np.rint(self.weights * (self._taste.normal("order") * order_effect))
            self._leans = {order_effect: lean}
        return self._leans[order_effect]

    def flattened_weights(self, flattening: float) -> Floats:
        if flattening not in self._flattened:
            if len(self._flattened) > 1:
                self._flattened.clear()
            self._flattened[flattening] = flattened(self.weights, flattening)
        return self._flattened[flattening]
