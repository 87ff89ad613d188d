"""Randomness as a function of the seed and the time, so that the clock is all there is to save."""

from typing import Any
from zlib import crc32

import numpy as np

from ..physics.units import Array

_WALK_STEP_S = 10.0


class _Means:
    def normal(self, mean: float, rms: float, shape: Any = ()) -> Any:
        return np.full(shape, float(mean))[()]

    def uniform(self, low: float, high: float, shape: Any = ()) -> Any:
        return self.normal((low + high) / 2, 0, shape)

    def random(self, shape: Any = ()) -> Any:
        return self.uniform(0, 1, shape)


_MEANS: Any = _Means()


class Noise:
    """Unless it is `on`, all that varies in time takes its mean. A bench's fixed errors remain."""

    def __init__(self, seed: int, on: bool = True) -> None:
        self._seed, self.on = seed, on

    def stream(self, name: str, index: int = 0) -> np.random.Generator:
        return np.random.default_rng([self._seed, crc32(name.encode()), index])

    def at(self, name: str, time_s: float) -> np.random.Generator:
        return self.stream(name, max(round(time_s * 1e6), 0)) if self.on else _MEANS

    def spread(self, name: str, half_width: float, shape: int | tuple[int, ...]) -> Array:
        """Fixed errors, uniform within ±`half_width`."""
        return half_width * self.stream(name).uniform(-1, 1, shape)


class RandomWalk:
    def __init__(self, rng: np.random.Generator, rms_in_an_hour: float, shape: tuple[int, ...] = ()) -> None:
        self._rng = rng
        self._step = rms_in_an_hour * np.sqrt(_WALK_STEP_S / 3600)
        self._path = np.zeros((1, *shape))

    def at(self, time_s: float) -> Array:
        index, share = divmod(max(time_s, 0.0) / _WALK_STEP_S, 1)
        while len(self._path) < index + 2:
            steps = self._rng.normal(0, self._step, self._path.shape)
            self._path = np.concatenate([self._path, self._path[-1] + steps.cumsum(axis=0)])
        return np.asarray((1 - share) * self._path[int(index)] + share * self._path[int(index) + 1])
