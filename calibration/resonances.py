"""Finding resonances in drop spectra, and following them as a heater is turned up."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import scipy

from ..physics.units import Array

_MATCH_NM = 0.12


@dataclass(frozen=True)
class Peaks:
    wavelength_nm: Array
    width_nm: Array

    def nearest(self, wavelength_nm: Array) -> Array:
        """The index of the peak nearest to each wavelength."""
        return np.asarray(np.searchsorted((self.wavelength_nm[1:] + self.wavelength_nm[:-1]) / 2, wavelength_nm))


@dataclass(frozen=True)
class Track:
    """A resonance that moves in a straight line with the heater's drive, V²."""

    start_nm: float
    nm_per_v2: float
    found: int  # in this many of the spectra


def find_resonances(wavelength_nm: Array, power: Array) -> Peaks:
    """Peaks of an evenly sampled spectrum, each centred between its half-height points."""
    step_nm = wavelength_nm[1] - wavelength_nm[0]
    middle, width, _, _ = locate_peaks(power, 0.15 * power.max(), 0.03 / step_nm)
    return Peaks(wavelength_nm[0] + middle * step_nm, width * step_nm)


def locate_peaks(
    level: Array, prominence: float | Array, width: float | tuple[float, float], reach: int | None = None
) -> tuple[Array, Array, Array, Array]:
    """The middle, width, prominence and top sample of each peak, in samples. Its foot is sought within `reach`."""
    window, flat = (2 * reach + 1, (1, reach)) if reach else (None, None)  # a longer plateau has no foot in reach
    top, found = scipy.signal.find_peaks(level, prominence=prominence, width=width, wlen=window, plateau_size=flat)
    return (found["left_ips"] + found["right_ips"]) / 2, found["widths"], found["prominences"], top


def track(spectra: Sequence[Peaks], drives_v2: Array, starts_nm: Array, slopes: Array) -> Track:
    """The line, among these starts and slopes, that passes through a peak in the most spectra.

    Voting, unlike following a peak from sweep to sweep, is not misled where resonances cross.
    """

    def misses_nm(peaks: Peaks, expected_nm: Array) -> Array:
        return np.asarray(peaks.wavelength_nm[peaks.nearest(expected_nm)] - expected_nm)

    match_nm = max(_MATCH_NM, 0.4 * float(np.median(spectra[0].width_nm)))  # broad peaks pull on each other
    votes = np.zeros((starts_nm.size, slopes.size))
    for peaks, drive in zip(spectra, drives_v2, strict=True):
        votes += np.exp(-0.5 * (misses_nm(peaks, starts_nm[:, None] + slopes * drive) / match_nm) ** 2)
    row, column = np.unravel_index(votes.argmax(), votes.shape)
    line_nm = starts_nm[row] + slopes[column] * drives_v2
    misses = np.array([misses_nm(peaks, nm) for peaks, nm in zip(spectra, line_nm, strict=True)])
    return Track(float(starts_nm[row]), float(slopes[column]), int(np.sum(np.abs(misses) < 1.5 * match_nm)))
