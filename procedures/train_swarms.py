"""The two methods that close a particle swarm on the bench's readings."""

from collections.abc import Generator
from dataclasses import asdict

import numpy as np
import scipy

from ..calibration.circuit_fit import Survey
from ..physics.units import Array
from .circuit_design import Weights, design, standard
from .pso import CircleSwarm, Swarm
from .train_method import ITERATION, Method, Search, Trial

_PARTICLES, _BATCH_PER_CLASS = 16, 4
_PAPER_WEIGHTS_RAD = (0.0, np.pi)
_ASSUMED_JITTER_RAD = 0.1
_SCOUTS, _SCOUTING_SHARE, _CHECKS_SHARE = 3, 0.44, 0.04  # of the readings
_SCOUT_SOFTNESS, _FINE_SOFTNESS = 0.3, 0.25  # as a share of a typical mode's amplitude
_FINE_SPREAD_RAD = 0.25, 0.15  # of a weight, and of a feature's phase at one standard deviation
_PATIENCE, _LEAST_GAIN = 3, 0.04


class Paper(Method):
    """The published recipe."""

    def search(self) -> Search:
        task = self.task
        classes, available, _ = task.training.shape
        # Each feature's range over the training rows becomes 0 to 2π.
        low, span = task.training.min(axis=(0, 1)), np.ptp(task.training, axis=(0, 1))
        scale = 2 * np.pi / np.where(span > 0, span, np.inf)
        labels = np.repeat(np.arange(classes), _BATCH_PER_CLASS)
        swarm = Swarm(_PARTICLES, task.ideal.path_rad.shape, _PAPER_WEIGHTS_RAD, task.rng)
        for _ in range(task.iterations):
            batch = task.training[labels, task.rng.integers(available, size=labels.size)]
            yield from _try(self, [Weights(phases_rad, low, scale) for phases_rad in swarm.ask()], batch, labels)
            swarm.tell(self.errors[-1])
        return Weights(swarm.best, low, scale)


class Pso(Method):
    """Path phases only shift the best weights, so the ideal circuit's best scales are a good start on any bench."""

    def search(self) -> Search:
        task = self.task
        start = task.keep("design", lambda: asdict(design(task.ideal, task.training, _ASSUMED_JITTER_RAD, task.rng)))
        return (yield from swarm_from(self, Weights(**start)))


def swarm_from(method: Method, start: Weights) -> Search:
    """Three swarms scout the whole circle on the classes' means. One then tunes weights and scales on typical rows."""
    task, rng = method.task, method.task.rng
    (layers, modes), classes = start.phases_rad.shape, len(task.training)
    origin, per_unit = standard(task.training)
    weights, scales = layers * (modes - 1), start.rad_per_unit * task.training.std(axis=(0, 1))
    budget, spent, level_mw = (1 - _CHECKS_SHARE) * task.iterations * ITERATION, 0, 0.0

    def decode(position: Array) -> Weights:
        """A position has the steps from mode to mode, since a layer's common phase does nothing."""
        phases_rad = np.pad(position[:weights].reshape(layers, -1).cumsum(axis=1), ((0, 0), (1, 0)))
        change = position[weights:] if position.size > weights else 0
        return Weights(phases_rad % (2 * np.pi), origin, (scales + change) * per_unit)

    def fly(swarm: CircleSwarm, rows: Array, softness: float, until: float) -> Generator[Trial, Survey, bool]:
        """Tells whether it converged before the readings ran out."""
        nonlocal spent, level_mw
        labels, losses = np.repeat(np.arange(classes), len(rows) // classes), []
        while spent + _PARTICLES * len(rows) <= until:
            powers_mw = yield from _try(method, list(map(decode, swarm.ask())), rows, labels)
            spent, level_mw = spent + _PARTICLES * len(rows), level_mw or float(powers_mw.mean())
            logits = np.sqrt(np.abs(powers_mw) / level_mw) / softness
            swarm.tell(
                (scipy.special.logsumexp(logits, axis=-1) - logits[:, np.arange(labels.size), labels]).mean(axis=1)
            )
            losses.append(swarm.loss)
            if len(losses) > _PATIENCE and losses[-1] > (1 - _LEAST_GAIN) * losses[-1 - _PATIENCE] - 1e-3:
                return True
        return False

    scouts = []
    for count in range(1, _SCOUTS + 1):
        positions = rng.uniform(0, 2 * np.pi, (_PARTICLES, weights))
        if count == 1:
            positions[0] = np.diff(start.phases_rad).ravel()
        scouts.append(CircleSwarm(positions, rng))
        until = max(budget * _SCOUTING_SHARE * count / _SCOUTS, _PARTICLES * classes)
        yield from fly(scouts[-1], task.training.mean(axis=1), _SCOUT_SOFTNESS, until)
    centre = np.append(min(scouts, key=lambda scout: scout.loss).centre(4), 0 * scales)
    spread = np.repeat(_FINE_SPREAD_RAD, (weights, scales.size))
    swarm = CircleSwarm(rng.normal(centre, spread, (_PARTICLES, centre.size)), rng)
    rows = task.keep("batch", lambda: np.concatenate([_typical(rows, per_unit, rng) for rows in task.training]))
    method.summary["converged"] = yield from fly(swarm, rows, _FINE_SOFTNESS, budget)
    return decode(swarm.centre(6) if np.isfinite(swarm.loss) else centre)


def _try(method: Method, particles: list[Weights], rows: Array, labels: Array) -> Generator[Trial, Survey, Array]:
    """Every particle on the same rows. Gives the class modes' powers as (particles, rows, classes)."""
    settings = np.concatenate([particle.encode(rows) for particle in particles])
    readings = yield Trial("reading", settings, np.tile(labels, len(particles)))
    powers_mw = readings.powers_mw[:, : len(method.task.training)].reshape(len(particles), len(rows), -1)
    method.errors.append(np.mean(powers_mw.argmax(axis=-1) != labels, axis=1))
    return powers_mw


def _typical(rows: Array, per_unit: Array, rng: np.random.Generator) -> Array:
    """The centres of a class's clusters. One fixed batch keeps the losses of all iterations comparable."""
    from sklearn.cluster import KMeans

    if len(distinct := np.unique(rows, axis=0)) <= _BATCH_PER_CLASS:
        return np.resize(distinct, (_BATCH_PER_CLASS, rows.shape[1]))
    members = KMeans(_BATCH_PER_CLASS, n_init=1, random_state=rng.integers(2**31)).fit_predict(rows * per_unit)
    return np.array([rows[members == cluster].mean(axis=0) for cluster in range(_BATCH_PER_CLASS)])
