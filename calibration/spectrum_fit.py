"""Resonances, Q, extinction and FSR from the spectrum of a drop or through port."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

import numpy as np

from ..drivers.errors import InputError
from ..physics.units import Array
from .spectrum_combs import comb_fsr_nm
from .spectrum_doublets import measure_nm, sort_modes
from .spectrum_modes import Mode, find_modes
from .spectrum_search import binned

Port = Literal["drop", "through"]
_SIGNS: dict[Port, int] = {"drop": 1, "through": -1}


@dataclass(frozen=True)
class Resonance:
    wavelength_nm: float
    width_nm: float  # FWHM, of each mode of a doublet
    q: float
    extinction_db: float
    splitting_nm: float  # 0 unless it is a doublet
    ring: int


@dataclass(frozen=True)
class SpectrumFit:
    resonances: tuple[Resonance, ...]
    port: Port | None  # None if it was not given and nothing was found
    ring_fsr_nm: tuple[float | None, ...]
    fitted: Array  # power at each wavelength; NaN away from the resonances

    @property
    def fsr_nm(self) -> float | None:
        """The median over the rings that show more than one order."""
        known = [fsr_nm for fsr_nm in self.ring_fsr_nm if fsr_nm]
        return float(np.median(known)) if known else None


def fit_resonances(wavelength_nm: Array, power: Array, port: Port | None = None) -> SpectrumFit:
    """Fit linear power at ascending wavelengths. Without `port`, peaks and dips are both tried."""
    wavelength_nm, power = np.asarray(wavelength_nm, float), np.asarray(power, float)
    if port not in (None, *_SIGNS):
        raise InputError(f"the port must be drop or through, not {port!r}")
    if wavelength_nm.ndim != 1 or power.shape != wavelength_nm.shape:
        raise InputError("a spectrum needs one power for each wavelength")
    if not np.isfinite([wavelength_nm, power]).all() or np.any(np.diff(wavelength_nm, prepend=0) <= 0):
        raise InputError("a spectrum needs finite powers at positive, ascending wavelengths")
    scale = np.abs(power).max(initial=0) or 1.0
    power = power / scale
    found = {name: find_modes(wavelength_nm, power, sign) for name, sign in _SIGNS.items() if port in (None, name)}
    best = max(found, key=lambda name: sum(mode.height / (mode.misfit + 0.03) for mode in found[name]))
    if not found[best]:
        return SpectrumFit((), port, (), np.full(power.size, np.nan))

    groups, combs = sort_modes(found[best], (wavelength_nm[0], wavelength_nm[-1]))
    centres_nm, widths_nm, splittings_nm = measure_nm(groups)
    resonances = []
    for ring, comb in enumerate(combs):
        edges_nm = [wavelength_nm[0], *centres_nm[comb], wavelength_nm[-1]]
        for order, index in enumerate(comb):
            group, centre_nm, width_nm = groups[index], float(centres_nm[index]), float(widths_nm[index])
            extinction_db = _extinction_db(wavelength_nm, power, group, edges_nm[order : order + 3])
            splitting_nm = float(splittings_nm[index])
            resonances.append(Resonance(centre_nm, width_nm, centre_nm / width_nm, extinction_db, splitting_nm, ring))
    return SpectrumFit(
        tuple(sorted(resonances, key=lambda item: item.wavelength_nm)),
        best,
        tuple(comb_fsr_nm(centres_nm[comb]) for comb in combs),
        scale * _curve(wavelength_nm, found[best]),
    )


def _extinction_db(wavelength_nm: Array, power: Array, group: list[Mode], edges_nm: list[float]) -> float:
    """A dip's depth below its background, or a peak's height over the valleys between it and its ring's next."""
    lines, width_nm = group[0].lines, group[0].width_nm
    across_nm = np.linspace(group[0].centre_nm - width_nm / 4, group[-1].centre_nm + width_nm / 4, 41)
    start, middle, stop = np.searchsorted(wavelength_nm, edges_nm)
    if lines.sign < 0:
        passed = lines.power(across_nm) / lines.background(across_nm)
        # The fit cannot tell depths below its own error; there, the lowest sample says more.
        low, high = np.searchsorted(wavelength_nm, across_nm[[0, -1]])
        lowest = power[max(low - 1, 0) : high + 1].min() / lines.background(across_nm).mean()
        error = lines.misfit / lines.scale
        return float(-10 * np.log10(max(passed.min() if passed.min() > 3 * error else min(lowest, 3 * error), 1e-6)))
    top = lines.power(across_nm).max()
    sides = [side for side in (power[start:middle], power[middle : stop + 1]) if side.size]
    valleys = np.array([binned(side, max(side.size // 20, 1)).min() for side in sides])
    return float(np.mean(10 * np.log10(top / np.maximum(valleys, 1e-6 * top))))


def _curve(wavelength_nm: Array, modes: list[Mode]) -> Array:
    fitted = np.full(wavelength_nm.size, np.nan)
    borders_nm = [-np.inf, *((a.centre_nm + b.centre_nm) / 2 for a, b in pairwise(modes)), np.inf]
    for index, mode in enumerate(modes):
        lines = mode.lines
        low = max(borders_nm[index], lines.middle_nm - lines.half_span_nm)
        high = min(borders_nm[index + 1], lines.middle_nm + lines.half_span_nm)
        part = slice(*np.searchsorted(wavelength_nm, [low, high]))
        fitted[part] = lines.power(wavelength_nm[part])
    return fitted
