"""Fits the frequency circuit's equations to readings at known settings."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

import numpy as np
import scipy

from ..physics.circuit import Circuit, wrapped
from ..physics.units import Array

_STARTS_FOR_SMALL, _STARTS_FOR_LARGE, _SMALL_PHASES = 48, 6, 12
_PRIOR = 0.05 / 0.2  # a reading's error over how far a level or a drive is expected to be from nominal
_NUDGE = 1e-6
_FARTHEST = 10.0  # from the start, in radians or logs, so that no trial overflows

_Back = Callable[[Array], Array]


@dataclass(frozen=True)
class Survey:
    """Settings as (readings, layers, modes), and the powers of the circuit's outputs."""

    phases_rad: Array
    passed: Array
    powers_mw: Array

    def __add__(self, other: "Survey") -> "Survey":
        return Survey.joined([self, other])

    def __getitem__(self, readings: slice) -> "Survey":
        return Survey(*(part[readings] for part in vars(self).values()))

    @classmethod
    def joined(cls, surveys: Iterable["Survey"]) -> "Survey":
        return cls(*map(np.concatenate, zip(*(vars(survey).values() for survey in surveys), strict=True)))

    @classmethod
    def unblocked(cls, phases_rad: Array, powers_mw: Array) -> "Survey":
        return cls(phases_rad, np.ones(phases_rad.shape, bool), powers_mw)


def is_small(circuit: Circuit) -> bool:
    """Whether many starts find its phases without help."""
    return circuit.path_rad[:, 1:].size <= _SMALL_PHASES


def survey_size(circuit: Circuit) -> int:
    """How many random settings identify it."""
    return 20 if is_small(circuit) else 4 * circuit.path_rad.size


def draw_settings(circuit: Circuit, count: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """Random phases, and which modes pass.

    Mixing is unitary, so among many equal modes no single phase shows in the mean. Blocking some makes each show.
    """
    shape = circuit.path_rad.shape
    phases_rad = rng.uniform(0, 2 * np.pi, (count, *shape))
    if is_small(circuit):
        return phases_rad, np.ones(phases_rad.shape, bool)
    passed = rng.random((2 * count, *shape)) > min(0.35, 1.4 / shape[0])
    ideal = Circuit.ideal(circuit.inputs, circuit.outputs, shape[0])
    light = np.sum([ideal.powers(rng.uniform(0, 2 * np.pi, passed.shape), passed) for _ in range(8)], axis=(0, 2))
    return phases_rad, passed[light.argsort()[::-1][:count]]  # the brighter half, since a dark reading is a fault


def difference(powers: Array, reference: Array) -> float:
    """RMS, as a share, and in amplitude: powers would let the brightest reading's noise rule."""
    return float(np.linalg.norm(_root(powers) - _root(reference)) / np.linalg.norm(_root(reference)))


def misfit(circuit: Circuit, survey: Survey) -> float:
    return difference(circuit.powers(survey.phases_rad, survey.passed), survey.powers_mw)


def identify(ideal: Circuit, survey: Survey, rng: np.random.Generator) -> Circuit:
    """Path phases from many starts, and then with them each mode's amplitude and gain, the drives and the floor."""
    level = survey.powers_mw.mean() / ideal.powers(survey.phases_rad, survey.passed).mean()
    scaled = replace(survey, powers_mw=survey.powers_mw / level)
    fit = _refine(find_phases(replace(ideal, floor=0.003), scaled, rng), scaled)
    return replace(fit, gain=fit.gain * level, floor=float(fit.floor * level))


def find_phases(circuit: Circuit, survey: Survey, rng: np.random.Generator) -> Circuit:
    """Its path phases, wherever they are. All else is kept."""
    small, level = is_small(circuit), float(survey.powers_mw.mean())
    bare = replace(circuit, path_rad=0 * circuit.path_rad, gain=circuit.gain / level, floor=circuit.floor / level)
    settings, measured = survey.phases_rad.astype(np.float32), _root(survey.powers_mw / level).astype(np.float32)

    def errors(steps_rad: Array) -> tuple[Array, Array]:
        powers, back = bare.with_slopes(settings + steps_rad.cumsum(axis=-1)[:, None], survey.passed)
        roots = np.sqrt(powers + 1e-4)
        slopes = back(1 - measured / roots).sum(axis=1)
        return ((roots - measured) ** 2).sum(axis=(1, 2)), slopes[..., ::-1].cumsum(axis=-1)[..., ::-1]

    # In steps from mode to mode, since coupling is local: a wrong step then spoils only its neighbourhood.
    starts = rng.uniform(0, 2 * np.pi, (_STARTS_FOR_SMALL if small else _STARTS_FOR_LARGE, *circuit.path_rad.shape))
    steps_rad = descend(lambda steps_rad, _: errors(steps_rad)[1], starts, 80 if small else 300, 0.4)
    return replace(circuit, path_rad=wrapped(steps_rad[errors(steps_rad)[0].argmin()].cumsum(axis=-1).astype(float)))


def follow_phases(circuit: Circuit, survey: Survey) -> Circuit:
    """Its path phases near where they were, with one factor for the light's level."""

    def moved(values: Array) -> Circuit:
        path_rad = circuit.path_rad + values[1:].reshape(circuit.path_rad.shape)
        return replace(circuit, path_rad=path_rad, gain=circuit.gain * np.exp(values[0]))

    def slopes(now: Circuit, powers: Array, back: _Back, by_power: Array) -> Array:
        return np.append(np.sum(by_power * (powers - now.floor)), back(by_power).sum(axis=0))

    pull = np.full(1 + circuit.path_rad.size, 0.1)  # a layer's common phase is free, and so stays
    return _settle(moved, slopes, pull * survey.powers_mw.mean() ** 0.5, survey)


def equivalent_jitter_rad(circuit: Circuit, share: float, rng: np.random.Generator) -> float:
    """The jitter of every phase that would make readings differ from the fit by this share."""
    phases_rad = rng.uniform(0, 2 * np.pi, (500, *circuit.path_rad.shape))
    shaken = circuit.powers(phases_rad + rng.normal(0, 0.1, phases_rad.shape))
    return 0.1 * share / difference(shaken, circuit.powers(phases_rad))


def descend(slopes_at: Callable[[Array, float], Array], start: Array, steps: int, rate: float) -> Array:
    """Adam, with a rate that falls to nothing. `slopes_at` is also told the share of the steps that is done."""
    values = start.astype(np.float32)
    mean, square = np.zeros_like(values), np.zeros_like(values)
    for step in range(1, steps + 1):
        slopes = slopes_at(values, step / steps)
        mean += 0.15 * (slopes - mean)
        square += 0.03 * (slopes**2 - square)
        pace = rate * min(1, 2 * (1.01 - step / steps)) * (1 - 0.97**step) ** 0.5 / (1 - 0.85**step)
        values -= pace * mean / (np.sqrt(square) + 1e-12)
    return values


def _refine(start: Circuit, survey: Survey) -> Circuit:
    cuts = np.cumsum([start.path_rad.size, start.amplitude.size, start.drive.size, start.gain.size])

    # A drive acts on every mode, and the floor on little. The search is quickest in steps of like effect.
    step = np.repeat([1, 1, start.amplitude.size**-0.5, 1, 3], np.diff(cuts, prepend=0, append=cuts[-1] + 1))

    def build(values: Array) -> Circuit:
        path_rad, *logs = np.split(step * values, cuts)
        amplitude, drive, gain, floor = map(np.exp, logs)
        path_rad = start.path_rad + path_rad.reshape(start.path_rad.shape)
        return Circuit(
            start.inputs, start.outputs, amplitude, path_rad, start.drive * drive, gain, start.floor * floor[0]
        )

    def slopes(now: Circuit, powers: Array, back: _Back, by_power: Array) -> Array:
        nudged = (replace(now, drive=now.drive * (1 + _NUDGE * layer)) for layer in np.eye(now.drive.size))
        by_drive = [np.sum(by_power * (each.powers(survey.phases_rad, survey.passed) - powers)) for each in nudged]
        by_amplitude = back(1j * by_power)[:, 0].sum(axis=0)  # the log of an amplitude is an imaginary phase
        by_gain, by_floor = np.sum(by_power * (powers - now.floor), axis=0), by_power.sum() * now.floor
        by_path = back(by_power).sum(axis=0).ravel()
        return np.asarray(step * np.r_[by_path, by_amplitude, np.divide(by_drive, _NUDGE), by_gain, by_floor])

    pull = np.concatenate([np.full(cuts[0], 1e-3), np.full(cuts[-1] - cuts[0], _PRIOR), [0.05]])
    return _settle(build, slopes, step * pull, survey)


def _settle(
    build: Callable[[Array], Circuit],
    slopes: Callable[[Circuit, Array, _Back, Array], Array],
    pull: Array,
    survey: Survey,
) -> Circuit:
    """Least squares in amplitude, over values that start at zero and are pulled back to it.

    `slopes` turns the cost's slopes in the powers into those in the values. A Jacobian would grow with the cube of
    the modes, and take gigabytes for 64.
    """
    measured = _root(survey.powers_mw)
    unit = float(np.mean(measured**2))  # so that the tolerances suit any level

    def cost(values: Array) -> tuple[float, Array]:
        now = build(values)
        powers, back = now.with_slopes(survey.phases_rad, survey.passed)
        roots = np.sqrt(powers + 1e-12 * unit)
        total = np.sum((roots - measured) ** 2) + np.sum((pull * values) ** 2)
        return total / unit, (slopes(now, powers, back, 1 - measured / roots) + 2 * pull**2 * values) / unit

    bounds = [(-_FARTHEST, _FARTHEST)] * pull.size
    found = scipy.optimize.minimize(
        cost, 0 * pull, jac=True, method="L-BFGS-B", bounds=bounds, options={"ftol": 1e-5, "maxfun": 200}
    )
    return build(found.x)


def _root(powers: Array) -> Array:
    return np.asarray(np.sqrt(np.abs(powers)))
