"""The modes in a spectrum: its candidates, fitted a few at a time, and kept if they look like resonances."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ..physics.units import Array
from .spectrum_lines import Lines, fit_lines
from .spectrum_overlap import is_sound, structure, with_hidden_lines
from .spectrum_search import binned, find_candidates

_MOST_TOGETHER = 8
_WINDOW = 3.0  # widths on either side
_MIN_FINESSE = 1.8  # below it, a ring cannot be told from fringes; twice this if coarsely sampled
_FAIR, _GOOD, _CLOSE = 0.2, 0.03, 0.015  # misfits


@dataclass(frozen=True)
class Mode:
    centre_nm: float
    width_nm: float
    height: float
    misfit: float  # RMS over its height, without the noise
    lines: Lines  # the fit that it is part of


def find_modes(wavelength_nm: Array, power: Array, sign: int) -> list[Mode]:
    """Peaks (`sign` 1) or dips (-1), ascending.

    A line counts if it stands out from its surroundings. Lines that crowd each other cannot, and noise can mimic a few
    of them, so those count only if most of the spectrum's have the shape of resonances.
    """
    clear, stands_out, faint = find_candidates(wavelength_nm, power, sign)
    if 0 < 20 * stands_out.sum() < len(clear):  # among so many, a small one may stand out by chance
        stands_out &= clear[:, 2] > np.percentile(clear[:, 2], 90)
    if not len(clear):
        return []
    spectrum, span_nm = _Spectrum(wavelength_nm, power, sign, clear, faint), wavelength_nm[-1] - wavelength_nm[0]
    modes, left = [], np.ones(len(clear), bool)
    for first, last in _even_runs(clear, span_nm):
        orders, fsr_nm = spectrum.fit_orders(first, last), np.ptp(clear[first:last, 0]) / (last - first - 1)
        if len(orders) > (last - first) / 2:
            left[first:last] = False
            samples = np.ptp(np.searchsorted(wavelength_nm, clear[first:last, 0])) / (last - first - 1)
            if fsr_nm / np.median([mode.width_nm for mode in orders]) > _MIN_FINESSE * (1 if samples > 12 else 2):
                modes += [mode for mode in orders if mode.width_nm < fsr_nm]

    crowded, explained, tried, count = [], 0.0, 0.0, 0
    for first, last in sorted(_groups(clear, left), key=lambda group: -clear[slice(*group), 2].max()):
        own, salient = clear[first:last], stands_out[first:last]
        if not salient.any() and count > 20 and explained < tried / 2:
            continue
        found = [mode for mode in spectrum.fit_group(first, last) if mode.misfit < _FAIR]
        if len(found) > 2 * len(own):  # a trough full of ripple breaks up like this too
            found = [mode for mode in found if sign > 0 or _unlike_ripple(mode)]
        for mode in found:
            if np.any(salient & (np.abs(own[:, 0] - mode.centre_nm) < own[:, 1] + mode.width_nm / 2)):
                modes.append(mode)
            elif mode.misfit < (_FAIR if len(modes) > 2 else 2 * _GOOD):
                crowded.append(mode)
        good = [mode.centre_nm for mode in found if mode.misfit < _GOOD]
        fits = np.any(np.abs(own[:, :1] - good) < own[:, 1:2], axis=1)
        explained, tried, count = explained + own[fits, 2].sum(), tried + own[:, 2].sum(), count + len(own)
    deep = [mode for mode in crowded if _unlike_ripple(mode)]
    mostly = explained > 0.6 * tried and len(modes) + len(deep) > len(crowded) - len(deep)
    if deep and mostly and _convincing(modes + deep, span_nm):
        # Where rings shade each other, the fitted background is too rough to judge a few of them.
        least = 0.3 * min(mode.height for mode in deep)
        modes += [mode for mode in crowded if mode.height > least]
    return sorted(modes, key=lambda mode: mode.centre_nm)


def _unlike_ripple(mode: Mode) -> bool:
    """Whether a line is deep, or else well apart from its neighbours."""
    lines = mode.lines
    x = lines.middle_nm + lines.half_span_nm * np.linspace(-1, 1, 200)
    power, background = lines.power(x), float(lines.background(np.array(mode.centre_nm)))
    if lines.sign > 0:
        lowest = -0.1 if lines.centre_nm.size == 1 else -np.inf  # a Gaussian hump needs a floor below zero
        top = lines.power(np.array([mode.centre_nm]))[0]
        return bool(lowest < background / mode.height < 0.4 and power.min() < 0.3 * top)
    gaps_nm = np.sort(np.abs(lines.centre_nm - mode.centre_nm))[1:]
    depth = 1 - lines.power(np.array([mode.centre_nm]))[0] / min(background, power.max()) if background > 0 else 0
    return bool((depth > 0.55 or np.all(gaps_nm > 3 * mode.width_nm)) and np.any(power > 0.85 * lines.background(x)))


def _convincing(modes: list[Mode], span_nm: float) -> bool:
    """Whether these could be one chip's rings, or a close-up of one. The bumps of smoothed noise differ more."""
    widths_nm = [mode.width_nm for mode in sorted(modes, key=lambda mode: mode.centre_nm)]
    if all(mode.misfit < _CLOSE for mode in modes):
        return len(modes) > 1 or 30 * sum(widths_nm) > span_nm
    return len(modes) > 3 and bool(np.median(np.abs(np.diff(np.log(widths_nm)))) < 0.2)


def _even_runs(table: Array, span_nm: float) -> Iterator[tuple[int, int]]:
    """Runs of broad lines at even steps, too long to be a bank: the orders of a ring of low finesse."""
    gaps = np.diff(table[:, 0])
    if gaps.size < 2:
        return
    breaks = np.flatnonzero(np.abs(np.diff(gaps)) > 0.12 * gaps[1:]) + 1
    taken = 0
    for first, last in zip([0, *breaks], [*breaks, gaps.size], strict=True):
        first = max(first, taken)
        if (count := last - first + 1) < 3:
            continue
        step_nm = float(np.median(gaps[first:last]))
        long = count > _MOST_TOGETHER or (count + 1.5) * step_nm > span_nm
        if long and np.median(table[first : last + 1, 1]) > 0.12 * step_nm:
            taken = last + 1
            yield first, taken


def _groups(table: Array, left: Array) -> Iterator[tuple[int, int]]:
    """Runs of overlapping lines, among those `left`. A long run is cut at its widest gaps."""
    gaps = np.where(left[1:], np.diff(table[:, 0]) / (table[1:, 1] + table[:-1, 1]), np.inf)
    first = 0
    while first < len(table):
        ahead = gaps[first : first + _MOST_TOGETHER]
        if not left[first]:
            first += 1
            continue
        if np.any(ahead > 2):
            count = int(np.argmax(ahead > 2)) + 1
        else:
            count = ahead.size + 1 if ahead.size < _MOST_TOGETHER else int(np.argmax(ahead[2:])) + 3
        yield first, first + count
        first += count


@dataclass(frozen=True)
class _Spectrum:
    wavelength_nm: Array
    power: Array
    sign: int
    clear: Array
    faint: Array

    def fit_orders(self, first: int, last: int) -> list[Mode]:
        """Each of an even run, with its neighbours as its own repeats. Fringes come out as broad as their spacing."""
        run, modes = self.clear[first:last], []
        for line, fsr_nm in zip(run, np.gradient(run[:, 0]), strict=True):
            x, y = self._window(line[0] - 0.7 * fsr_nm, line[0] + 0.7 * fsr_nm, line[1])
            lines = fit_lines(x, y, self.sign, line[None], fsr_nm)
            centre, width, height = lines.table[0]
            if height > 0 and abs(centre - line[0]) < min(width, fsr_nm) / 2:
                modes.append(Mode(centre, width, height, structure(y - lines.power(x)) / line[2], lines))
        return [mode for mode in modes if mode.misfit < 2 * _GOOD]

    def fit_group(self, first: int, last: int) -> list[Mode]:
        centres, widths, heights = self.clear[first:last].T
        low, high = np.min(centres - _WINDOW * widths), np.max(centres + _WINDOW * widths)
        # Neighbours that reach into the window are fitted too, but reported by their own group.
        near = self.clear[max(first - 4, 0) : last + 4]
        near = near[(near[:, 0] + 2 * near[:, 1] > low) & (near[:, 0] - 2 * near[:, 1] < high)]
        own_low = (self.clear[first - 1, 0] + centres[0]) / 2 if first else -np.inf
        own_high = (self.clear[last, 0] + centres[-1]) / 2 if last < len(self.clear) else np.inf
        low = near[0, 0] - near[0, 1] / 2 if near[0, 0] < low else low
        high = near[-1, 0] + near[-1, 1] / 2 if near[-1, 0] > high else high
        first_nm, last_nm = self.wavelength_nm[[0, -1]]
        low = min(low, first_nm) if low - 3 * near[0, 1] < first_nm else low
        high = max(high, last_nm) if high + 3 * near[-1, 1] > last_nm else high
        faint = self.faint[slice(*np.searchsorted(self.faint[:, 0], [low, high]))]
        x, y = self._window(low, high, near[:, 1].min())
        for end in (0, -1):  # a line that the spectrum's end cuts has no peak, but would spoil the fit
            rise = y[end] - y.min() if self.sign > 0 else y.max() - y[end]
            reached = low <= self.wavelength_nm[end] <= high
            if reached and rise > 0.4 * near[end, 2] and abs(near[end, 0] - x[end]) > near[end, 1]:
                line = [x[end], near[end, 1], rise]
                near = np.vstack([near, line] if end else [line, near])
        if x.size < 3 * len(near) + 4 or np.unique(y).size < 5:  # or it is a step or two of a converter
            return []
        lines = with_hidden_lines(x, y, fit_lines(x, y, self.sign, near), faint)
        left, modes = y - lines.power(x), []
        for (centre, width, height), sound in zip(lines.table, is_sound(x, y, lines), strict=True):
            # What the fit added beside the candidates is ripple if it is small, or if the window cuts it.
            nearest = np.argmin(np.abs(centres - centre))
            beside = abs(centres[nearest] - centre) > 1.2 * widths[nearest]
            ripple = height < (0.5 if beside else 0.2) * heights[nearest] or not low < centre - width / 2 < high - width
            if sound and own_low < centre <= own_high and not ripple:
                around = np.abs(x - centre) < max(_WINDOW * width, 4 * np.ptp(x) / x.size)
                seen = min(height, np.ptp(y))  # a wrong fit can cancel tall lines against each other
                modes.append(Mode(centre, width, seen, structure(left[around]) / seen, lines))
        return modes

    def _window(self, low_nm: float, high_nm: float, width_nm: float) -> tuple[Array, Array]:
        """The samples between two wavelengths, averaged to a dozen or two across a line."""
        start, stop = np.searchsorted(self.wavelength_nm, [low_nm, high_nm])
        window = slice(max(start - 3, 0), stop + 3)
        x, y = self.wavelength_nm[window], self.power[window]
        size = max(int(width_nm / 12 / np.ptp(x) * x.size), -(-x.size // 1500))
        return binned(x, size), binned(y, size)
