"""Randomness as a function of the seed and the time, so that the clock is all there is to save."""

from zlib import crc32

import numpy as np

from ..physics.units import Array

_WALK_STEP_S = 10.0


class Noise:
    def __init__(self, seed: int) -> None:
        self._seed = seed

    def stream(self, name: str, index: int = 0) -> np.random.Generator:
        return np.random.default_rng([self._seed, crc32(name.encode()), index])

    def at(self, name: str, time_s: float) -> np.random.Generator:
        return self.stream(name, max(round(time_s * 1e6), 0))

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
