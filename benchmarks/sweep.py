"""A judgment's cost in a 100-point sweep on one core, beside NumPy drawing 12 standard normals."""

from collections.abc import Sequence
from time import process_time
from typing import Any

import numpy as np

from judgetape.lab.sweep import simulate
from judgetape.protocols.protocol import BUILT_IN_PROTOCOLS, PAPER_PROTOCOLS

COMPARISONS, POINTS, ROUNDS = 50_000, 100, 3
SWEEPS = {
    "omission, 4 protocols": ({"omission": np.linspace(0, 0.5, POINTS)}, PAPER_PROTOCOLS),
    # Nothing but the draws can be shared between these points.
    "label_noise, 7 protocols": ({"label_noise": np.linspace(0, 1, POINTS)}, BUILT_IN_PROTOCOLS),
}


def twelve_normals() -> float:
    generator, buffer, fills = np.random.default_rng(0), np.empty((10_000, 12)), 200
    start = process_time()
    for _ in range(fills):
        generator.standard_normal(out=buffer)
    return (process_time() - start) / (fills * len(buffer))


def one_judgment(vary: dict[str, Any], protocols: Sequence[str]) -> float:
    start = process_time()
    simulate("paper-claude", vary=vary, protocols=protocols, n=COMPARISONS, workers=1).to_json()
    return (process_time() - start) / (POINTS * COMPARISONS * len(protocols) * 2)


def sweep_seconds(name: str) -> tuple[float, float]:
    rounds = [(one_judgment(*SWEEPS[name]), twelve_normals()) for _ in range(ROUNDS)]
    ours, floor = np.median(rounds, 0)
    return ours, floor
