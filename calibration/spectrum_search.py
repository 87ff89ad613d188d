"""Where a spectrum may hold resonances: peaks at every scale, each weighed against its surroundings."""

import numpy as np
import scipy

from ..physics.units import Array
from .resonances import locate_peaks

MIN_Q = 200  # anything broader is the couplers' envelope
_WIDEST, _REACH = 12, 40  # in bins; a wider peak is left to the next scale
_SIGMAS = 6.0
_STANDS_OUT = 8.0
_RANGE = 2e-3  # below the tallest line, for those that do not stand out
_AT_ONCE = 200  # peaks, so that their surroundings stay in the processor's cache


def binned(values: Array, size: int) -> Array:
    return np.asarray(values[: values.size // size * size].reshape(-1, size).mean(axis=1))


def find_candidates(wavelength_nm: Array, power: Array, sign: int) -> tuple[Array, Array, Array]:
    """Clear peaks (`sign` 1) or dips (-1), which of them stand out, and faint ones that may overlap them.

    Each is a row of centre, width and height, in ascending order.
    """
    clear = faint = np.empty((0, 4))
    narrowest = 0.0
    while power.size >= 12:
        found, is_clear = _at_one_scale(wavelength_nm, power, sign, narrowest)
        clear, faint = _joined(clear, found[is_clear], True), _joined(faint, found, False)
        wavelength_nm, power, narrowest = _halved(wavelength_nm), _halved(power), 2.5
    clear = clear[(clear[:, 3] > 0) | (clear[:, 2] > _RANGE * clear[:, 2].max(initial=0))]
    return clear[:, :3], clear[:, 3] > 0, faint[:, :3]


def _halved(values: Array) -> Array:
    """As `binned` by 2, whose mean over so short an axis is ten times slower."""
    return np.asarray((values[:-1:2] + values[1::2]) / 2)


def _at_one_scale(wavelength_nm: Array, power: Array, sign: int, narrowest: float) -> tuple[Array, Array]:
    """Each peak's centre, width, height and whether it stands out; and which peaks are clear."""
    noise, level = _local_noise(power), sign * power
    least = np.maximum(_SIGMAS * noise, 0.01 * np.abs(power)) + 1e-12
    middle, width, height, top = locate_peaks(level, least, (narrowest, _WIDEST), _REACH)
    left_nm, right_nm = np.interp([middle - width / 2, middle + width / 2], np.arange(power.size), wavelength_nm)
    bright = power[top] if sign > 0 else power[top] + height  # the brighter of its top and its foot
    kept = (bright > 0) & ((right_nm - left_nm) * MIN_Q <= left_nm)
    narrow = width < 2.5
    kept[narrow] &= _has_flanks(level, top[narrow], noise[top[narrow]])

    stands_out, lags = np.zeros(top.size, bool), np.maximum(width.round().astype(int), 1)
    doubtful = kept & (height > 0.05 * bright)
    for lag in np.unique(lags[doubtful]):
        alike = np.flatnonzero(doubtful & (lags == lag))
        for some in np.array_split(alike, alike.size // _AT_ONCE + 1):
            stands_out[some] = _stand_out(power, top[some], width[some], height[some], sign, int(lag))
    found = np.column_stack([(left_nm + right_nm) / 2, right_nm - left_nm, height, stands_out])
    return found[kept], (stands_out | (height > 0.25 * bright))[kept]


def _local_noise(power: Array) -> Array:
    """The deviation of single samples, from differences of so high an order that lines hardly enter them."""
    rough = np.abs(np.diff(power, 4)) / np.sqrt(70)
    return np.pad(scipy.ndimage.percentile_filter(rough, 68, min(101, rough.size), mode="reflect"), 2, mode="edge")


def _around(values: Array, top: Array, reach: int) -> tuple[Array, Array]:
    """A row of the samples within reach of each top, and which of them exist. Those beyond an end are mirrored."""
    at = top[:, None] + np.arange(-reach, reach + 1)
    exists = (at >= 0) & (at < values.size)
    at[~exists] = -1 - at[~exists] % values.size
    return values[at], exists


def _usual(values: Array, top: Array, reach: int) -> Array:
    """The median within reach of each top."""
    near, exists = _around(values, top, reach)
    ranked, count = np.sort(np.where(exists, near, np.inf)), exists.sum(axis=1)
    return np.asarray(ranked[np.arange(top.size), [(count - 1) // 2, count // 2]].mean(axis=0))


def _has_flanks(level: Array, top: Array, noise: Array) -> Array:
    """A glitch of one or two samples has none."""
    usual = _usual(level, top, 8)
    flank = np.minimum(level[top - 1], level[top + 1])
    return np.asarray(flank - usual > np.maximum(2.5 * noise, 0.01 * (level[top] - usual)))


def _stand_out(power: Array, top: Array, width: Array, height: Array, sign: int, lag: int) -> Array:
    """Which peaks, all about `lag` wide, are far taller than most bumps of that width on either side of them."""
    reach = 40 * lag + 40
    near, exists = _around(power, top, reach)
    near = scipy.ndimage.uniform_filter1d(near, max(lag // 2, 1))
    # Ripple grows with the light and noise does not; a root suits both, and tames the tails of speckle.
    exponent = 0.3 if sign > 0 else 0.7
    root = np.maximum(near, 0) ** exponent
    # Measured from the usual level nearby, since noise can put a peak's feet anywhere.
    usual = _usual(power, top, 8 * lag)
    height = np.clip(sign * (power[top] - usual), 0, height)
    ends = np.maximum([power[top], power[top] - sign * height], 0) ** exponent
    doubt = np.where((width < 3.5) & (sign > 0), 1.3, 1)  # few samples leave the tails of noise unaveraged
    low = ((np.abs(ends[0] - ends[1]) / _STANDS_OUT - 1e-12) / doubt)[:, None]

    def shifted(values: Array, by: int = 0) -> Array:
        return values[:, lag + by : values.shape[1] - lag + by]

    if sign < 0:  # ripple where the envelope is low would be larger here
        low = low / np.clip(np.maximum(usual, 0)[:, None] ** exponent / (shifted(root) + 1e-12), 1, 3)
    # A second lag, since ripple whose period is the first would pass unseen.
    are_low = [np.abs(shifted(root) - (shifted(root, -n) + shifted(root, n)) / 2) < low for n in (lag, -(-lag // 2))]
    # A clipped floor is flat, but that says nothing of the noise that rises from it.
    floor = np.maximum(near.min(axis=1, where=exists, initial=np.inf) + 1e-9 * height, 0)
    known = shifted(exists, -lag) & shifted(exists, lag)
    above = known & (shifted(near) > floor[:, None])
    judged, calm = np.zeros(top.size, bool), np.ones(top.size, bool)
    for side in (np.s_[:, : reach - 3 * lag], np.s_[:, reach + lag :]):
        long = known[side].sum(axis=1) >= 8 * lag
        counted = np.where(above[side].sum(axis=1, keepdims=True) > 2 * lag, above[side], known[side])
        fewest = np.min([(counted & is_low[side]).sum(axis=1) for is_low in are_low], axis=0)
        judged |= long
        calm &= ~long | (fewest > counted.sum(axis=1) * 2 // 3)
    # A dip may be shallow, but a drop port is dark between its peaks.
    return np.asarray(judged & calm & ((sign < 0) | (usual <= power[top] / 2)))


def _joined(finer: Array, coarser: Array, whole: bool) -> Array:
    """Add the peaks that are not a blurred view of those already found.

    Where small peaks crown a large one, as a doublet's do, keep either the `whole` or its crowns.
    """
    centre_nm, width_nm, height, _ = coarser.T
    first, last = np.searchsorted(finer[:, 0], [centre_nm - 0.6 * width_nm, centre_nm + 0.6 * width_nm])
    count = last - first
    outer = np.repeat(np.arange(len(coarser)), count)  # each pair of a coarse peak and a fine one within it
    inner = np.arange(outer.size) + (last - count.cumsum())[outer]
    area = np.bincount(outer, finer[inner, 1] * finer[inner, 2], len(coarser))
    added = (area < 0.2 * height * width_nm) & (whole | (count < 2))
    crowns = inner[added[outer] & (finer[inner, 2] < 0.5 * height[outer])]
    joined = np.vstack([np.delete(finer, crowns, axis=0), coarser[added]])
    return joined[joined[:, 0].argsort(kind="stable")]
