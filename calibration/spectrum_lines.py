"""A least-squares fit of overlapping Lorentzian lines, and their background, to a stretch of a spectrum."""

from dataclasses import dataclass

import numpy as np
import scipy

from ..physics.units import Array

_SHARED = 5  # level, its slope, the envelope's slope and curvature, and overlap


@dataclass(frozen=True)
class Lines:
    """Power is envelope × (level ± lines). Where lines y₁ and y₂ meet they give y₁ + y₂ − overlap × y₁y₂.

    That term is exact for the two interfering modes of a doublet, and the first one for rings that shade each other.
    """

    sign: int
    middle_nm: float
    half_span_nm: float
    scale: float
    turns: float  # half the phase from one order to the next, per half span; 0 for a line that does not repeat
    values: Array  # the shared ones, then each line's centre, log of half width, and height
    left: Array  # data less fit, as it was weighted

    @property
    def misfit(self) -> float:
        return float(np.sqrt(np.mean(self.left**2)))

    @property
    def centre_nm(self) -> Array:
        return self.middle_nm + self.half_span_nm * self.values[_SHARED::3]

    @property
    def width_nm(self) -> Array:
        return np.asarray(2 * self.half_span_nm * np.exp(np.clip(self.values[_SHARED + 1 :: 3], -20, 5)))

    @property
    def height(self) -> Array:
        return np.asarray(self.scale * self.values[_SHARED + 2 :: 3] * _envelope(self.values, self.values[_SHARED::3]))

    @property
    def table(self) -> Array:
        """A row of centre, width and height for each line."""
        return np.column_stack([self.centre_nm, self.width_nm, self.height])

    def power(self, wavelength_nm: Array) -> Array:
        x = (wavelength_nm - self.middle_nm) / self.half_span_nm
        return self.scale * _model(self.values, x, self.sign, self.turns)[0]

    def background(self, wavelength_nm: Array) -> Array:
        x = (wavelength_nm - self.middle_nm) / self.half_span_nm
        return np.asarray(self.scale * _envelope(self.values, x) * (self.values[0] + self.values[1] * x))


def fit_lines(wavelength_nm: Array, power: Array, sign: int, guesses: Array, fsr_nm: float = np.inf) -> Lines:
    """Fit peaks (`sign` 1) or dips (-1), from a row of centre, width and height for each.

    With `fsr_nm` a line repeats, as Airy's function: that is for rings whose orders overlap.
    """
    middle_nm, half_span_nm = (wavelength_nm[-1] + wavelength_nm[0]) / 2, np.ptp(wavelength_nm) / 2
    scale, turns = float(np.abs(power).max()), float(np.pi * half_span_nm / fsr_nm)
    x, y = (wavelength_nm - middle_nm) / half_span_nm, power / scale
    centres, widths, heights = guesses.T
    lines = [(centres - middle_nm) / half_span_nm, np.log(widths / 2 / half_span_nm), heights / scale]
    shared = np.array([0, 0, 0, 0, 0.5] if sign > 0 else [1.0, 0, 0, 0, 1])
    start = np.concatenate([shared, np.column_stack(lines).ravel()])
    # Weak pulls settle what the data leave open. A through port's background is all envelope.
    pulls = np.diag([0, 1e-3, 0.02, 10, 0.005] if sign > 0 else [0, 10, 1e-3, 0.02, 0.005])
    pulls = np.pad(pulls, ((0, 0), (0, start.size - _SHARED)))
    held = 1e-5 * np.eye(start.size)[_SHARED:]
    pulls = np.vstack([pulls, held])

    # Ripple is in proportion to the light, so the inside of a dip is the better known part.
    weights = np.ones(x.size) if sign > 0 else 1.2 / (0.2 + np.clip(_model(start, x, sign, turns)[0], 0, 1))

    def misses(values: Array) -> Array:
        return np.concatenate([weights * (_model(values, x, sign, turns)[0] - y), pulls @ (values - start)])

    def slopes(values: Array) -> Array:
        return np.vstack([weights[:, None] * _model(values, x, sign, turns, with_slopes=True)[1], pulls])

    with np.errstate(all="ignore"):
        values = scipy.optimize.leastsq(
            misses, start, Dfun=slopes, full_output=True, ftol=1e-3, xtol=1e-6, maxfev=25, factor=1
        )[0]
    rows = values[_SHARED:].reshape(-1, 3)
    values = np.concatenate([values[:_SHARED], rows[np.argsort(rows[:, 0])].ravel()])
    left = -scale * misses(values)[: x.size] / weights.mean()
    return Lines(sign, float(middle_nm), float(half_span_nm), scale, turns, values, left)


def _envelope(values: Array, x: Array) -> Array:
    return np.asarray(np.exp(np.clip(values[2] * x + values[3] * x**2, -20, 20)))


def _model(values: Array, x: Array, sign: int, turns: float, with_slopes: bool = False) -> tuple[Array, Array]:
    centre, log_width, height = values[_SHARED:].reshape(-1, 3).T[:, :, None]
    half_width = np.exp(np.clip(log_width, -20, 5))
    detuning = (np.sin(turns * (x - centre)) / turns if turns else x - centre) / half_width
    shape = 1 / (1 + detuning**2)
    alone = height * shape
    passed = 1 - values[4] * alone
    before, after = np.ones_like(alone), np.ones_like(alone)
    np.cumprod(passed[:-1], axis=0, out=before[1:])
    running = np.cumsum(alone * before, axis=0)
    envelope = _envelope(values, x)
    power = envelope * (values[0] + values[1] * x + sign * running[-1])
    if not with_slopes:
        return power, power
    np.cumprod(passed[:0:-1], axis=0, out=after[-2::-1] if len(after) > 1 else after[:0])
    by_overlap = -sign * envelope * np.sum(running[:-1] * alone[1:] * after[1:], axis=0)
    by_height = sign * envelope * before * after * shape
    by_detuning = 2 * by_height * alone * detuning
    by_centre = by_detuning / half_width * (np.cos(turns * (x - centre)) if turns else 1)
    lines = np.stack([by_centre, by_detuning * detuning, by_height], axis=1).reshape(-1, x.size)
    return power, np.vstack([envelope, envelope * x, power * x, power * x**2, by_overlap, lines]).T
