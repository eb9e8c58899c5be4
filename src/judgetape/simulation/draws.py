"""Random draws as a function of identity. Recordings depend on every bit, so this is frozen.

A draw is 16 bits of a hash, looked up in a table of quantiles. It is the same in any batch, on any
platform and under any NumPy, none of which a random generator's stream promises.
"""

from functools import cache, lru_cache
from hashlib import blake2b
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Keys = NDArray[np.uint64]

_LEVELS = 1 << 16


@lru_cache(maxsize=4096)
def key_of(*parts: str | int) -> int:
    text = "".join(f"{len(str(part))}:{part}" for part in parts)
    return int.from_bytes(blake2b(text.encode(errors="surrogatepass"), digest_size=8).digest())


def mixed(keys: Keys) -> Keys:
    """SplitMix64's finaliser: keys that differ in any bit become unrelated."""
    keys = keys ^ (keys >> np.uint64(30))
    keys *= 0xBF58476D1CE4E5B9
    keys ^= keys >> 27
    keys *= 0x94D049BB133111EB
    keys ^= keys >> 31
    return keys


def portable(values: NDArray[np.float64]) -> Floats:
    """Drop the last digits, in which platforms' logarithms and powers differ."""
    return (np.rint(values * 2**20) / 2**20).astype(np.float32)


@cache
def _quantiles(distribution: str) -> Floats:
    shares = (np.arange(_LEVELS) + 0.5) / _LEVELS
    if distribution == "normal":
        lower = np.array(list(map(NormalDist().inv_cdf, shares[: _LEVELS // 2].tolist())))
        return portable(np.concatenate([lower, -lower[::-1]]))
    return portable(-np.log(shares) if distribution == "exponential" else shares)


@cache
def _offsets(purpose: str, rows: int) -> Keys:
    return np.array([[key_of(purpose, word)] for word in range(-(-rows // 4))], np.uint64)


class Draws:
    """A column of draws for each key. They are kept, so that the points of a sweep share them."""

    def __init__(self, keys: Keys, salt: Keys | int) -> None:
        self.keys = mixed(keys ^ np.asarray(salt, np.uint64))
        self._made: dict[str, Floats] = {}

    def normal(self, purpose: str, rows: int = 1) -> Floats:
        return self._drawn("normal", purpose, rows)

    def uniform(self, purpose: str, rows: int = 1) -> Floats:
        return self._drawn("uniform", purpose, rows)

    def exponential(self, purpose: str, rows: int = 1) -> Floats:
        return self._drawn("exponential", purpose, rows)

    def _drawn(self, distribution: str, purpose: str, rows: int) -> Floats:
        if purpose not in self._made:
            words = mixed(self.keys + _offsets(purpose, rows)).astype("<u8", copy=False)
            quarters = words.view("<u2").reshape(len(words), -1, 4).transpose(0, 2, 1)
            levels = quarters.reshape(4 * len(words), -1)[:rows]
            self._made[purpose] = _quantiles(distribution).take(levels)
        return self._made[purpose]
