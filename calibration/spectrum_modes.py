"""The modes in a spectrum: its candidates, fitted a few at a time, and kept if they look like resonances."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ..physics.units import Array
from .spectrum_lines import Lines, fit_lines
from .spectrum_search import MIN_Q, Candidate, binned, find_candidates

_MOST_TOGETHER = 8
_WINDOW = 3.0  # widths on either side


@dataclass(frozen=True)
class Mode:
    centre_nm: float
    width_nm: float
    height: float
    misfit: float  # RMS over its height, without the noise
    stands_out: bool
    lines: Lines  # the fit that it is part of


def find_modes(wavelength_nm: Array, power: Array, sign: int) -> list[Mode]:
    """Peaks (`sign` 1) or dips (-1), ascending."""
    clear, faint = find_candidates(wavelength_nm, power, sign)
    if not clear:
        return []
    table, faint_table = _table(clear), _table(faint)
    modes = []
    for first, last in _groups(table):
        modes += _fit_group(wavelength_nm, power, sign, table, faint_table, first, last, clear[first:last])
    return _credible(sorted(modes, key=lambda mode: mode.centre_nm))


def _table(found: list[Candidate]) -> Array:
    return np.array([(item.centre_nm, item.width_nm, item.height) for item in found])


def _groups(table: Array) -> Iterator[tuple[int, int]]:
    """Runs of overlapping lines. A long run is cut at its widest gaps."""
    gaps = np.diff(table[:, 0]) / (table[1:, 1] + table[:-1, 1])
    first = 0
    while first < len(table):
        ahead = gaps[first : first + _MOST_TOGETHER]
        if np.any(ahead > 2):
            count = int(np.argmax(ahead > 2)) + 1
        else:
            count = ahead.size + 1 if ahead.size < _MOST_TOGETHER else int(np.argmax(ahead[2:])) + 3
        yield first, first + count
        first += count


def _fit_group(
    wavelength_nm: Array,
    power: Array,
    sign: int,
    table: Array,
    faint: Array,
    first: int,
    last: int,
    own: list[Candidate],
) -> list[Mode]:
    centres, widths = table[first:last, 0], table[first:last, 1]
    low, high = np.min(centres - _WINDOW * widths), np.max(centres + _WINDOW * widths)
    # Neighbours that reach into the window are fitted too, but reported by their own group.
    near = table[max(first - 4, 0) : last + 4]
    near = near[(near[:, 0] + 2 * near[:, 1] > low) & (near[:, 0] - 2 * near[:, 1] < high)]
    low, high = min(low, near[0, 0] - near[0, 1]), max(high, near[-1, 0] + near[-1, 1])
    start, stop = np.searchsorted(wavelength_nm, [low, high])
    window = slice(max(start - 3, 0), stop + 3)
    x, y = wavelength_nm[window], power[window]
    inside = faint[slice(*np.searchsorted(faint[:, 0], [low, high]))]
    inside = inside[np.any(np.abs(inside[:, :1] - near[:, 0]) < 1.5 * near[:, 1], axis=1)]
    finest_nm = min(near[:, 1].min(), inside[:, 1].min(initial=np.inf))
    size = max(int(finest_nm / 10 / np.ptp(x) * x.size), -(-x.size // 1500))
    x, y = binned(x, size), binned(y, size)

    lines = _refined(x, y, fit_lines(x, y, sign, near), inside)
    own_low = (table[first - 1, 0] + centres[0]) / 2 if first else -np.inf
    own_high = (table[last, 0] + centres[-1]) / 2 if last < len(table) else np.inf
    left = y - lines.power(x)
    modes = []
    for (centre, width, height), sound in zip(lines.table, _sound(x, y, lines), strict=True):
        if sound and own_low < centre <= own_high:
            around = np.abs(x - centre) < max(_WINDOW * width, 4 * np.ptp(x) / x.size)
            stands_out = any(item.stands_out and abs(item.centre_nm - centre) < item.width_nm + width for item in own)
            modes.append(Mode(centre, width, height, _structure(left[around]) / height, stands_out, lines))
    return modes


def _noise(left: Array) -> float:
    return float(np.sqrt(np.mean(np.diff(left, 2) ** 2) / 6)) if left.size > 2 else 0.0


def _structure(left: Array) -> float:
    """The RMS of what a fit leaves, apart from white noise."""
    if left.size < 3:
        return np.inf
    return float(np.sqrt(max(np.mean(left**2) - _noise(left) ** 2, 0.02 * np.mean(left**2))))


def _sound(x: Array, y: Array, lines: Lines) -> Array:
    """Which lines a ring could give. Fringes fit only with a background that lies beyond the data."""
    centre, width, height = lines.table.T
    background = lines.background(centre)
    if lines.sign > 0:
        possible = background > -0.2 * height
    else:
        possible = (height < 1.5 * background) & (np.max(y / np.maximum(lines.background(x), 1e-30)) > 0.75)
    step_nm = np.ptp(x) / x.size
    sized = (width > 0.2 * step_nm) & (width * MIN_Q < centre) & (width < np.ptp(x) / 2)
    return np.asarray(possible & sized & (height > 0) & (centre > x[0]) & (centre < x[-1]))


def _refined(x: Array, y: Array, lines: Lines, faint: Array) -> Lines:
    """Add lines while that explains much more: first at faint peaks, then by halving those that fit worst."""

    def wanting(fit: Lines) -> bool:
        return fit.misfit > max(0.004 * fit.scale, 1.3 * _noise(y - fit.power(x)))

    def better(guesses: Array) -> Lines | None:
        if 3 * len(guesses) + 8 > x.size or len(guesses) > 3 * _MOST_TOGETHER:
            return None
        trial = fit_lines(x, y, lines.sign, guesses)
        centre, width, height = trial.table.T
        if trial.misfit > 0.6 * lines.misfit or not _sound(x, y, trial).all():
            return None
        apart = np.diff(centre) > 0.3 * (width[1:] + width[:-1])
        close = np.diff(centre) < 1.0 * (width[1:] + width[:-1])
        alike = (np.abs(np.diff(np.log(height))) < np.log(4)) & (np.abs(np.diff(np.log(width))) < np.log(2.5))
        return trial if np.all(apart & (alike | ~close)) and height.min() > 6 * trial.misfit else None

    if len(faint) > lines.centre_nm.size and wanting(lines):
        gaps = np.diff(faint[:, 0])
        widths = np.minimum(np.append(gaps, np.inf), np.append(np.inf, gaps))
        widths = np.maximum(np.minimum(0.7 * widths, lines.width_nm.max()), faint[:, 1])
        heights = 0.7 * np.abs(np.interp(faint[:, 0], x, y - lines.background(x)))
        lines = better(np.column_stack([faint[:, 0], widths, heights])) or lines
    while wanting(lines):
        table, left = lines.table, y - lines.power(x)
        blame = (1 / (1 + ((x - table[:, :1]) / table[:, 1:2]) ** 4)) @ left**2
        worst = int(np.argmax(blame))
        centre, width, height = table[worst]
        halves = [(centre + side * width / 4, 0.6 * width, 0.7 * height) for side in (-1, 1)]
        trial = better(np.vstack([np.delete(table, worst, axis=0), halves]))
        if trial is None:
            break
        lines = trial
    return lines


def _credible(modes: list[Mode]) -> list[Mode]:
    """Lines that stand out, and crowded ones if they and their neighbours have the shape of resonances."""
    misfits = np.array([mode.misfit for mode in modes])
    return [
        mode
        for index, mode in enumerate(modes)
        if mode.misfit < 0.15 and (mode.stands_out or np.median(misfits[max(index - 4, 0) : index + 5]) < 0.025)
    ]
