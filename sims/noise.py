"""Randomness as a function of the seed and the time, so that the clock is all there is to save."""

from copy import deepcopy
from functools import lru_cache
from typing import Any
from zlib import crc32

import numpy as np

from ..physics.units import Array

_WALK_STEP_S, _STRETCH = 10.0, 256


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
    """It is drawn in stretches, and keeps only how each began, so that a long run does not fill the memory."""

    def __init__(self, rng: np.random.Generator, rms_in_an_hour: float, shape: tuple[int, ...] = ()) -> None:
        self._step = rms_in_an_hour * np.sqrt(_WALK_STEP_S / 3600)
        self._starts: dict[int, tuple[np.random.Generator, Array]] = {0: (rng, np.zeros(shape))}
        self._stretch = lru_cache(2)(self._draw)

    def at(self, time_s: float) -> Array:
        steps, share = divmod(max(time_s, 0.0) / _WALK_STEP_S, 1)
        number, index = divmod(int(steps), _STRETCH)
        for earlier in range(len(self._starts) - 1, number):
            self._stretch(earlier)
        path = self._stretch(number)
        return np.asarray((1 - share) * path[index] + share * path[index + 1])

    def _draw(self, number: int) -> Array:
        rng, start = deepcopy(self._starts[number])
        path = np.concatenate([start[None], rng.normal(0, self._step, (_STRETCH, *start.shape))]).cumsum(axis=0)
        self._starts[number + 1] = rng, np.array(path[-1])
        return path
