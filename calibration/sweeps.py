"""Sweeps in broadband and laser light at once. The lasers fix the wavelength axis, and the rest shows the rings."""

from dataclasses import dataclass

import numpy as np

from ..drivers.data import Spectrum
from ..drivers.errors import BadReading
from ..physics.units import FWHM_PER_SIGMA, Array

_HIDDEN_RESOLUTIONS, _HIDDEN_NM = 3.0, 0.02  # to each side of a laser line; the larger counts
LINE_REACH_NM = 0.12  # how far a laser may seem to be from its channel


def _hidden_nm(resolution_nm: float) -> float:
    return max(_HIDDEN_RESOLUTIONS * resolution_nm, _HIDDEN_NM)


@dataclass(frozen=True)
class Sweep:
    """Power in each step of an even axis, on which the lasers' mean wavelength is that of the channels."""

    power_mw: Array
    lines_nm: Array
    resolution_nm: float

    @property
    def hidden_nm(self) -> float:
        return _hidden_nm(self.resolution_nm)

    def under_lines(self, axis_nm: Array) -> Array:
        """The steps that each laser outshines, as (channels, steps)."""
        reach_nm = self.hidden_nm + (axis_nm[1] - axis_nm[0]) / 4
        return np.asarray(np.abs(axis_nm - self.lines_nm[:, None]) < reach_nm)

    def without_lines(self, axis_nm: Array) -> Array:
        clear = ~self.under_lines(axis_nm).any(axis=0)
        return np.asarray(np.interp(axis_nm, axis_nm[clear], self.power_mw[clear]))

    def blur(self, axis_nm: Array) -> Array:
        """Five taps with the second and fourth moments of the OSA's resolution, its sampling and a step together."""
        resolution = self.resolution_nm / (axis_nm[1] - axis_nm[0])
        variance = resolution**2 * (FWHM_PER_SIGMA**-2 + 1 / 48) + 1 / 12
        outer = (3 * variance**2 - variance) / 24
        inner = variance / 2 - 4 * outer
        return np.array([outer, inner, 1 - 2 * (inner + outer), inner, outer])


def refer(spectrum: Spectrum, channels_nm: Array, axis_nm: Array) -> Sweep:
    """Find the lasers in a spectrum, and put it on this axis. Raises if either kind of light is missing."""
    lines_nm = np.array([_line_nm(spectrum, channel_nm) for channel_nm in channels_nm])
    error_nm = float(np.nanmean(lines_nm - channels_nm)) if np.isfinite(lines_nm).any() else 0.0
    power_mw = spectrum.band_power_mw(axis_nm + error_nm, axis_nm[1] - axis_nm[0]).astype(np.float32)
    sweep = Sweep(power_mw, np.where(np.isnan(lines_nm), channels_nm, lines_nm - error_nm), spectrum.resolution_nm)
    rings_mw = sweep.without_lines(axis_nm)
    if not np.median(np.abs(np.diff(rings_mw))) < 0.04 * np.ptp(rings_mw):  # noise gives three times that
        raise BadReading("shows no resonances; check the broadband source and the monitor fibre")
    for channel_nm in channels_nm[np.isnan(lines_nm)]:
        raise BadReading(f"shows no laser above the broadband light within {LINE_REACH_NM} nm of {channel_nm:g} nm")
    return sweep


def _line_nm(spectrum: Spectrum, channel_nm: float) -> float:
    """The centre of what stands far above the light to either side, which a ring does not."""
    reach_nm = _hidden_nm(spectrum.resolution_nm)
    near = slice(*np.searchsorted(spectrum.wavelength_nm, channel_nm + (LINE_REACH_NM + reach_nm) * np.array([-1, 1])))
    nm, mw = spectrum.wavelength_nm[near], spectrum.power_mw[near]
    beside_mw = (np.abs(np.interp(nm - reach_nm, nm, mw)) + np.abs(np.interp(nm + reach_nm, nm, mw))) / 2
    contrast = mw / (beside_mw + np.median(np.abs(mw)) + 1e-30) * (np.abs(nm - channel_nm) <= LINE_REACH_NM)
    if contrast.max() < 2:
        return np.nan
    ends_nm = nm[contrast.argmax()] + np.array([-reach_nm, reach_nm])
    above_mw = (mw - np.interp(nm, ends_nm, np.interp(ends_nm, nm, mw))) * (np.abs(nm - ends_nm.mean()) < reach_nm)
    return float(np.average(nm, weights=np.maximum(above_mw, 0) ** 2))
