"""What a trained circuit is set to, and the search for that on equations."""

from dataclasses import dataclass, replace

import numpy as np

from ..calibration.circuit_fit import descend, is_small
from ..physics.circuit import Circuit
from ..physics.units import Array

_WIDE, _NARROW = 0.25, 0.05  # the softness of the decision, as a share of a typical mode's amplitude


@dataclass(frozen=True)
class Weights:
    """A phase for each layer and mode, and each feature's own offset and scale. Feature n rides on mode n."""

    phases_rad: Array
    origin: Array
    rad_per_unit: Array

    def encode(self, rows: Array) -> Array:
        """The filters' phases for each row. The first filter carries the features as well as its weights."""
        phases_rad = np.repeat(self.phases_rad[None], len(rows), axis=0)
        phases_rad[:, 0, : self.origin.size] += (rows - self.origin) * self.rad_per_unit
        return phases_rad


def standard(training: Array) -> tuple[Array, Array]:
    """Each feature's mean, and one over its spread; a constant feature gets 0."""
    varies = np.ptp(training, axis=(0, 1)) > 0
    return training.mean(axis=(0, 1)), varies / np.where(varies, training.std(axis=(0, 1)), 1)


def design(circuit: Circuit, training: Array, jitter_rad: float, rng: np.random.Generator) -> Weights:
    """The weights and scales that classify best on these equations, when every phase has this jitter."""
    classes, available, features = training.shape
    origin, per_unit = standard(training)
    rows = ((training - origin) * per_unit).astype(np.float32)
    shape = circuit.path_rad.shape
    typical = circuit.powers(rng.uniform(0, 2 * np.pi, (200, *shape)))[:, :classes].mean()
    gain, floor = circuit.gain[:classes] / typical, circuit.floor / typical + 1e-4
    circuit = replace(circuit, outputs=circuit.outputs[:classes], gain=gain, floor=floor)

    def judge(values: Array, count: int, softness: float, bounded: bool) -> tuple[Array, Array]:
        """`values` are (starts, layers + 1, modes): the weights, then the scales. Gives errors and slopes."""
        labels = np.arange(max(count, 2 * classes)) % classes
        batch, truth = rows[labels, rng.integers(available, size=labels.size)], np.eye(classes, dtype=bool)[labels]
        phases_rad = values[:, None, :-1] + jitter_rad * rng.standard_normal((labels.size, *shape), np.float32)
        phases_rad[:, :, 0, :features] += values[:, None, -1, :features] * batch
        powers, back = circuit.with_slopes(phases_rad)
        roots = np.sqrt(powers)
        shares = np.exp((roots - roots.max(axis=-1, keepdims=True)) / softness)
        shares /= shares.sum(axis=-1, keepdims=True)
        right = shares[:, truth]
        # Cross-entropy finds the basin. Its root then stops rows that are lost anyway from bending the boundary.
        slopes = back((shares - truth) * (np.sqrt(right)[..., None] if bounded else 1) / roots)
        found = np.zeros_like(values)
        found[:, :-1] = slopes.sum(axis=1)
        found[:, -1, :features] = (slopes[:, :, 0, :features] * batch).sum(axis=1)
        return 1 - right.mean(axis=1), found

    def best(values: Array, count: int) -> Array:
        return np.asarray(values[judge(values, 3000, _NARROW, True)[0].argsort()[:count]])

    starts, steps = (64, 150) if is_small(circuit) else (12, 500)
    values = rng.uniform(0, 2 * np.pi, (starts, shape[0] + 1, shape[1]))
    values[:, -1] = rng.normal(0, 0.3, (starts, shape[1]))
    values = descend(lambda values, _: judge(values, 48, _WIDE, False)[1], values, steps, 0.15)
    values = descend(
        lambda values, done: judge(values, 240, _WIDE * (_NARROW / _WIDE) ** min(1, 2 * done), True)[1],
        best(values, starts // 6),
        2 * steps,
        0.04,
    )
    chosen = best(values, 1)[0].astype(float)
    return Weights(chosen[:-1] % (2 * np.pi), origin, chosen[-1, :features] * per_unit)
