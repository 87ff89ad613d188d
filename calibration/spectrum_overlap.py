"""Lines that have no clear peak of their own: a doublet's second mode, or a ring that overlaps its neighbours."""

from collections.abc import Iterator

import numpy as np

from ..physics.units import Array
from .spectrum_lines import Lines, fit_lines
from .spectrum_search import MIN_Q

_MOST_LINES = 24


def structure(left: Array) -> float:
    """The RMS of what a fit leaves, apart from white noise."""
    if left.size < 3:
        return np.inf
    # Few samples cannot show that it is all noise.
    return float(np.sqrt(max(np.mean(left**2) - _noise(left) ** 2, np.mean(left**2) / np.sqrt(left.size))))


def is_sound(x: Array, y: Array, lines: Lines) -> Array:
    """Which lines a ring could give. Fringes fit only with a background that lies beyond the data."""
    centre, width, height = lines.table.T
    background = lines.background(centre)
    if lines.sign > 0:
        possible = background > -0.2 * height
    else:
        possible = (height < 1.5 * background) & np.any(y > 0.6 * lines.background(x))
    least = 0.2 if lines.sign > 0 else 0.7  # in samples; a peak's tails show it even between them
    sized = (width > least * np.ptp(x) / x.size) & (width * MIN_Q < centre) & (width < np.ptp(x) / 2)
    shows = lines.sign * (lines.power(centre) - background) > 0.4 * height  # and is not cancelled by another
    return np.asarray(possible & shows & sized & (height > 0) & (centre > x[0]) & (centre < x[-1]))


def with_hidden_lines(x: Array, y: Array, lines: Lines, faint: Array) -> Lines:
    """Add lines for as long as that explains much more."""
    while lines.misfit > max(0.004 * lines.scale, 1.1 * _noise(lines.left)):
        for guesses in _ideas(x, y, lines, faint):
            if 3 * len(guesses) + 8 <= x.size and len(guesses) <= _MOST_LINES:
                trial = fit_lines(x, y, lines.sign, guesses)
                if _improves(x, y, lines, trial):
                    lines = trial
                    break
        else:
            break
    return lines


def _noise(left: Array) -> float:
    return float(np.sqrt(np.mean(np.diff(left, 2) ** 2) / 6))


def _ideas(x: Array, y: Array, lines: Lines, faint: Array) -> Iterator[Array]:
    """Starts with more lines: one at each faint peak, one at an end of the window, or the worst line halved."""
    table, left = lines.table, lines.sign * (y - lines.power(x))
    if len(faint) > len(table):
        gaps = np.diff(faint[:, 0])
        room = np.minimum(np.append(gaps, np.inf), np.append(np.inf, gaps))
        widths = np.maximum(np.minimum(0.7 * room, table[:, 1].max()), faint[:, 1])
        foot = y.min() if lines.sign > 0 else y.max()
        yield np.column_stack([faint[:, 0], widths, 0.8 * np.abs(np.interp(faint[:, 0], x, y) - foot)])
    blame = (1 / (1 + ((x - table[:, :1]) / table[:, 1:2]) ** 4)) @ left**2
    worst = int(np.argmax(blame))
    centre, width, height = table[worst]
    halves = [(centre + side * width / 4, 0.6 * width, 0.7 * height) for side in (-1, 1)]
    yield np.vstack([np.delete(table, worst, axis=0), halves])
    for end, nearest in ((0, table[0]), (-1, table[-1])):
        if left[end] > lines.misfit and abs(nearest[0] - x[end]) > nearest[1] / 2:
            yield np.vstack([table, [x[end], np.median(table[:, 1]), 3 * left[end]]])


def _improves(x: Array, y: Array, lines: Lines, trial: Lines) -> bool:
    # It must explain most of what is not noise, and more than chance would.
    gain = lines.misfit**2 - trial.misfit**2
    if gain < 0.64 * (lines.misfit**2 - _noise(trial.left) ** 2) or x.size * gain < 35 * trial.misfit**2:
        return False
    centre, width, height = trial.table.T
    # A line that the window cuts stands for whatever lies beyond, so it may take any shape.
    whole = (centre - width / 2 > x[0]) & (centre + width / 2 < x[-1])
    if not whole.any() or not is_sound(x, y, trial)[whole].all() or height[whole].min() < 5 * trial.misfit:
        return False
    centre, width, height = trial.table[whole].T
    apart = np.diff(centre) / (width[1:] + width[:-1]) * 2
    alike = (np.abs(np.diff(np.log(height))) < np.log(4)) & (np.abs(np.diff(np.log(width))) < np.log(2.5))
    return bool(np.all((apart > 0.6) & (alike | (apart > 2))))
