"""Particle swarm optimisation that asks and is told, and never owns the loop."""

import numpy as np

from ..physics.circuit import wrapped
from ..physics.units import Array

_INERTIA, _PULL = 0.7298, 1.49618  # Clerc and Kennedy's constriction; the paper does not give its own
_CIRCLE_INERTIA, _CIRCLE_PULL = 0.5, 1.5  # settles sooner, since every position costs readings


class Swarm:
    """Minimises within a box, with one best position for the whole swarm."""

    def __init__(
        self, particles: int, shape: tuple[int, ...], bounds: tuple[float, float], rng: np.random.Generator
    ) -> None:
        self._rng, self._bounds = rng, bounds
        self._positions = rng.uniform(*bounds, (particles, *shape))
        self._velocities = (rng.uniform(*bounds, self._positions.shape) - self._positions) / 2
        self._bests, self._best_losses = self._positions.copy(), np.full(particles, np.inf)
        self._leader = 0

    @property
    def best(self) -> Array:
        return np.array(self._bests[self._leader])

    def ask(self) -> Array:
        return self._positions.copy()

    def tell(self, losses: Array) -> None:
        # Batch errors take few values. A tie goes to the newer position, or one lucky batch would rule for good.
        better = losses <= self._best_losses
        self._bests[better], self._best_losses[better] = self._positions[better], losses[better]
        if losses.min() <= self._best_losses.min():
            self._leader = int(losses.argmin())
        own, shared = _PULL * self._rng.random((2, *self._positions.shape))
        self._velocities *= _INERTIA
        self._velocities += own * (self._bests - self._positions) + shared * (self.best - self._positions)
        moved = self._positions + self._velocities
        self._positions = np.clip(moved, *self._bounds)
        self._velocities[moved != self._positions] = 0


class CircleSwarm:
    """Minimises a noisy loss over angles. Every pull takes the short way round, and no position is out of bounds."""

    def __init__(self, positions: Array, rng: np.random.Generator) -> None:
        self._rng, self._positions = rng, positions.copy()
        self._velocities = np.zeros_like(positions)
        self._bests, self._best_losses = positions.copy(), np.full(len(positions), np.inf)

    @property
    def loss(self) -> float:
        """Of the better half, which one lucky reading hardly moves."""
        return float(np.sort(self._best_losses)[: len(self._bests) // 2].mean())

    def centre(self, count: int) -> Array:
        """The mean of the best positions, without any that lie in another valley than the very best."""
        leader, *_ = ranked = self._bests[self._best_losses.argsort()[:count]]
        offsets = wrapped(ranked - leader)
        return np.asarray(leader + offsets[np.abs(offsets).reshape(count, -1).max(axis=1) < 1].mean(axis=0))

    def ask(self) -> Array:
        return self._positions.copy()

    def tell(self, losses: Array) -> None:
        better = losses < self._best_losses
        self._bests[better], self._best_losses[better] = self._positions[better], losses[better]
        own, shared = _CIRCLE_PULL * self._rng.random((2, *self._positions.shape))
        self._velocities *= _CIRCLE_INERTIA
        self._velocities += own * wrapped(self._bests - self._positions)
        self._velocities += shared * wrapped(self._bests[self._best_losses.argmin()] - self._positions)
        self._positions += self._velocities
