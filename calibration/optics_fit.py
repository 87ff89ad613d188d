"""Fits a bank's optics to its sweeps, and finds its resonances in one sweep."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import scipy

from ..physics.units import Array
from .optics import Optics
from .sweeps import Sweep

_HARMONICS = 8
_KNOT_NM = 0.12  # the background follows ripple with a period of four of these or more
_DIM = 0.02  # of the peak: errors count in proportion above this level, and alike below it
_MOST_SWEEPS = 48  # more add little to the shapes
_PEAK, _TAKEN = 0.8, 1.2  # a guess, which only the overlap of two rings can correct


@dataclass(frozen=True)
class Located:
    resonance_nm: Array
    gain: float
    misfit: Array  # RMS around each resonance, without the noise, as a share of the level there
    beside: Array  # the sweep over the model, just beside each laser
    line_mw: Array  # each laser's power, less the broadband light under it


class _Compared:
    """One sweep against the model, in logarithms, whose long tails draw a resonance in from far away."""

    def __init__(self, optics: Optics, sweep: Sweep, resonance_nm: Array, gain: float) -> None:
        axis_nm = optics.axis_nm
        self.optics, self.gain, self._blur = optics, gain, sweep.blur(axis_nm)
        self.lines = optics.lines(axis_nm, resonance_nm)
        dropped, by_drop, by_through = optics.on_the_bus(self.lines.drop)
        self.lit_mw = gain * optics.background * dropped
        self.model_mw = scipy.ndimage.correlate1d(self.lit_mw, self._blur) + optics.dark
        self.clear: Array = np.asarray(~sweep.under_lines(axis_nm).any(axis=0))
        self.clear[[0, 1, -2, -1]] = False  # the blur reaches past the ends
        dim_mw = _DIM * float(sweep.power_mw[self.clear].max())
        seen_mw, expected_mw = (np.maximum(mw + dim_mw, dim_mw / 4) for mw in (sweep.power_mw, self.model_mw))
        self.errors = np.log(seen_mw / expected_mw) * self.clear
        self.rms = float(np.sqrt(np.mean(self.errors[self.clear] ** 2)))
        self._trust = self.clear / np.hypot(1, self.errors / (4 * self.rms + 1e-9))  # a spike must not pull
        self._per_mw = self._trust / expected_mw

        scale = gain * optics.background * self.lines.drop
        self.by_taken = -scale * by_through * optics.taken[:, None]
        self.by_line = scale * by_drop + self.by_taken
        self.by_phase = self.by_line * optics.slopes(self.lines)
        by_resonance = self.by_phase * (2 * np.pi * optics.group_length_nm / resonance_nm**2)[:, None]
        self.own = self.weigh(np.vstack([by_resonance, self.lit_mw]))
        self.wanted = self.errors * self._trust

    def weigh(self, slopes_mw: Array) -> Array:
        return np.asarray(scipy.ndimage.correlate1d(slopes_mw, self._blur) * self._per_mw)

    def solve(self, right: Array) -> Array:
        """For the resonances and the gain's logarithm. The damping holds a ring that the sweep does not show."""
        damping = np.append((self.rms / self.optics.width_nm) ** 2, 1e-9)
        return np.linalg.solve(self.own @ self.own.T + np.diag(damping), right)


def _moved(optics: Optics, resonance_nm: Array, gain: float, step: Array) -> tuple[Array, float]:
    reach_nm = np.maximum(optics.width_nm / 2, 0.05)
    return resonance_nm + np.clip(step[:-1], -reach_nm, reach_nm), gain * float(np.exp(np.clip(step[-1], -1, 1)))


def shared_shift_nm(optics: Optics, sweep: Sweep, expected_nm: Array, most_nm: float) -> float:
    """How far all resonances are off together, to the nearest step, if that is more than one."""
    axis_nm, step_nm = optics.axis_nm, float(optics.axis_nm[1] - optics.axis_nm[0])
    model, reach = optics.background * optics.dropped(axis_nm, expected_nm), int(most_nm / step_nm)
    lag = int(np.correlate(np.pad(sweep.without_lines(axis_nm), reach), model).argmax()) - reach
    return lag * step_nm if abs(lag) > 1 else 0.0


def locate(optics: Optics, sweep: Sweep, resonance_nm: Array) -> Located:
    """From a start within about a linewidth."""
    axis_nm = optics.axis_nm
    gain = float(sweep.without_lines(axis_nm).sum() / (optics.background @ optics.dropped(axis_nm, resonance_nm)))
    for _ in range(20):
        compared = _Compared(optics, sweep, resonance_nm, gain)
        step = compared.solve(compared.own @ compared.wanted)
        resonance_nm, gain = _moved(optics, resonance_nm, gain, step)
        if np.abs(step[:-1] / optics.width_nm).max() < 2e-3 and abs(step[-1]) < 2e-3:  # the next would be its square
            break
    left = compared.errors - step @ compared.own

    def mean(values: Array, around_nm: Array, reach_nm: Array | float) -> Array:
        near = compared.clear * (np.abs(axis_nm[:, None] - around_nm) < reach_nm).T
        return np.asarray(near @ values / np.maximum(near.sum(axis=1), 1))

    # Noise is not alike two steps apart, and a wrong shape is.
    misfit = np.sqrt(np.maximum(mean(left * np.roll(left, 2), resonance_nm, 2 * optics.width_nm + 0.2), 0))
    beside = np.exp(mean(left, sweep.lines_nm, sweep.hidden_nm + np.clip(optics.width_nm / 2, 0.03, 0.1)))
    line_mw = sweep.under_lines(axis_nm) @ (sweep.power_mw - compared.model_mw)
    return Located(resonance_nm, gain, misfit, beside, line_mw)


def ideal_optics(axis_nm: Array, width_nm: Array, group_length_nm: Array | float, bus: Array) -> Optics:
    harmonics = np.zeros((width_nm.size, _HARMONICS + 1), complex)
    harmonics[:, 0] = np.log(_PEAK)
    same = np.ones(width_nm.size)
    finesse, flat = axis_nm.mean() ** 2 / group_length_nm / width_nm, np.ones(axis_nm.size)
    return Optics(finesse, group_length_nm * same, harmonics, _TAKEN * same, bus, axis_nm, flat, np.zeros(()))


def leash_nm(ideal: Optics) -> Array:
    """How far a fit may move a ring from where it was expected. While their shapes are wrong, two could swap."""
    return np.asarray(np.maximum(ideal.width_nm / 4, 0.15))


def fit_optics(ideal: Optics, sweeps: Sequence[Sweep], expected_nm: Array) -> tuple[Optics, list[Located]]:
    """Gauss-Newton on all that the sweeps share, with each one's resonances and gain eliminated.

    The background stands still while the rings move over it, which is what tells it from their shapes.
    """
    layout = _Layout(ideal, float(np.median([sweep.without_lines(ideal.axis_nm).max() for sweep in sweeps])))
    values, optics, before = np.zeros(len(layout.prior)), ideal, np.inf
    fitted = sweeps[:_MOST_SWEEPS]
    found = (locate(ideal, sweep, nm) for sweep, nm in zip(fitted, expected_nm, strict=False))
    states = [(item.resonance_nm, item.gain) for item in found]
    lows_nm, highs_nm = expected_nm - leash_nm(ideal), expected_nm + leash_nm(ideal)
    for _ in range(25):
        states = [(np.clip(nm, lows_nm[n], highs_nm[n]), gain) for n, (nm, gain) in enumerate(states)]
        normal, right, eliminated, squares = np.zeros(layout.prior.shape), np.zeros(values.size), [], []
        for sweep, state in zip(fitted, states, strict=True):
            compared = _Compared(optics, sweep, *state)
            shared = layout.slopes(compared)
            coupling = compared.own @ shared.T
            solved = compared.solve(np.column_stack([coupling, compared.own @ compared.wanted]))
            normal += shared @ shared.T - coupling.T @ solved[:, :-1]
            right += shared @ compared.wanted - coupling.T @ solved[:, -1]
            eliminated.append(solved)
            squares.append(compared.rms**2)
        # While the misfit is large, the prior counts for more, and keeps the early steps modest.
        variance = max(float(np.mean(squares)), 3e-4**2)
        step = np.linalg.solve(normal + variance * layout.prior, right - variance * layout.prior @ values)
        values = values + (step := step / max(1, 2 * np.abs(step).max()))
        optics = layout.optics(values)
        own_steps = (solved[:, -1] - solved[:, :-1] @ step for solved in eliminated)
        states = [_moved(optics, *state, own) for state, own in zip(states, own_steps, strict=True)]
        if abs(variance / before - 1) < 0.02:
            break
        before = variance
    moved_nm = np.array([nm for nm, _ in states]) - expected_nm[: len(states)]
    starts_nm = expected_nm + np.median(moved_nm, axis=0)
    starts_nm[: len(states)] = expected_nm[: len(states)] + moved_nm
    return optics, [locate(optics, sweep, nm) for sweep, nm in zip(sweeps, starts_nm, strict=True)]


class _Layout:
    """The shared unknowns as departures from the ideal: ring by ring, then the background and the dark."""

    def __init__(self, ideal: Optics, peak_mw: float) -> None:
        self._ideal, self._peak_mw = ideal, peak_mw
        axis_nm = ideal.axis_nm
        knots_nm = axis_nm[0] + _KNOT_NM * np.arange(-3, np.ptp(axis_nm) // _KNOT_NM + 5)
        self._splines = scipy.interpolate.BSpline.design_matrix(axis_nm, knots_nm, 3).toarray().T
        orders = np.arange(1, _HARMONICS + 1)
        # The peak, cosines, sines, `taken` and the FSR. The first sine only shifts a line, so it is held.
        spreads = np.concatenate([[0.1], 0.5 / orders, [0.01], 0.5 / orders[1:], [0.2, 0.02]])
        same = np.eye(len(self._splines))
        bends = np.diff(same, 3, axis=0) / 0.02
        self.prior = scipy.linalg.block_diag(
            np.diag(np.tile(spreads, ideal.bus.size) ** -2), bends.T @ bends + same, [1e3]
        )

    def optics(self, values: Array) -> Optics:
        ideal, (rings, background, dark) = self._ideal, np.split(values, [-len(self._splines) - 1, -1])
        rings = rings.reshape(ideal.bus.size, -1)
        harmonics = ideal.harmonics + rings[:, : _HARMONICS + 1]
        harmonics[:, 1:] -= 1j * rings[:, _HARMONICS + 1 : -2]
        return replace(
            ideal,
            harmonics=harmonics,
            taken=ideal.taken * np.exp(rings[:, -2]),
            group_length_nm=ideal.group_length_nm * np.exp(rings[:, -1]),
            background=np.exp(background @ self._splines),
            dark=np.asarray(self._peak_mw * dark[0]),
        )

    def slopes(self, compared: _Compared) -> Array:
        lines, by_line = compared.lines, compared.by_line[:, None]
        terms = by_line * np.cumprod(np.repeat(lines.circle[:, None], _HARMONICS, axis=1), axis=1)
        by_fsr = compared.by_phase * lines.phase
        rings = np.concatenate([by_line, terms.real, terms.imag, compared.by_taken[:, None], by_fsr[:, None]], axis=1)
        dark = np.full(compared.lit_mw.size, self._peak_mw)
        return compared.weigh(np.vstack([*rings, self._splines * compared.lit_mw, dark]))
