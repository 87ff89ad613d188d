"""Where a spectrum may hold resonances: peaks at every scale, each weighed against its surroundings."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.ndimage import percentile_filter, uniform_filter1d

from ..physics.units import Array
from .resonances import locate_peaks

MIN_Q = 200  # anything broader is the couplers' envelope
_WIDEST, _REACH = 12, 40  # in bins; a wider peak is left to the next scale
_SIGMAS = 6.0
_STANDS_OUT = 8.0
_RANGE = 2e-3  # below the tallest line, for those that do not stand out


@dataclass(frozen=True)
class _Candidate:
    centre_nm: float
    width_nm: float
    height: float
    contrast: float  # height over the brighter of its top and its foot
    stands_out: bool  # from what else happens nearby at its own scale


def binned(values: Array, size: int) -> Array:
    return np.asarray(values[: values.size // size * size].reshape(-1, size).mean(axis=1))


def find_candidates(wavelength_nm: Array, power: Array, sign: int) -> tuple[Array, Array, Array]:
    """Clear peaks (`sign` 1) or dips (-1), which of them stand out, and faint ones that may overlap them.

    Each is a row of centre, width and height, in ascending order.
    """
    clear: list[_Candidate] = []
    faint: list[_Candidate] = []
    narrowest = 0.0
    while power.size >= 12:
        found = list(_at_one_scale(wavelength_nm, power, sign, narrowest))
        clear = _joined(clear, [item for item in found if item.stands_out or item.contrast > 0.25], True)
        faint = _joined(faint, found, False)
        wavelength_nm, power, narrowest = binned(wavelength_nm, 2), binned(power, 2), 2.5
    least = _RANGE * max((item.height for item in clear), default=0)
    clear = [item for item in clear if item.stands_out or item.height > least]
    return _table(clear), np.array([item.stands_out for item in clear], bool), _table(faint)


def _table(found: list[_Candidate]) -> Array:
    return np.array([(item.centre_nm, item.width_nm, item.height) for item in found]).reshape(-1, 3)


def _at_one_scale(wavelength_nm: Array, power: Array, sign: int, narrowest: float) -> Iterator[_Candidate]:
    noise = _local_noise(power)
    least = np.maximum(_SIGMAS * noise, 0.01 * np.abs(power)) + 1e-12
    samples = np.arange(power.size)
    for middle, width, height, top in zip(
        *locate_peaks(sign * power, least, (narrowest, _WIDEST), _REACH), strict=True
    ):
        near = slice(max(top - _REACH, 0), top + _REACH + 1)
        left_nm, right_nm = np.interp([middle - width / 2, middle + width / 2], samples[near], wavelength_nm[near])
        bright = power[top] if sign > 0 else power[top] + height
        if bright <= 0 or (right_nm - left_nm) * MIN_Q > left_nm:
            continue
        if width < 2.5 and not _has_flanks(sign * power, top, noise[top]):
            continue
        contrast = height / bright
        stands_out = contrast > 0.05 and _salience(power, top, width, height, sign) > _STANDS_OUT
        yield _Candidate((left_nm + right_nm) / 2, right_nm - left_nm, height, contrast, stands_out)


def _local_noise(power: Array) -> Array:
    """The deviation of single samples, from differences of so high an order that lines hardly enter them."""
    rough = np.abs(np.diff(power, 4)) / np.sqrt(70)
    return np.pad(percentile_filter(rough, 68, min(101, rough.size), mode="reflect"), 2, mode="edge")


def _has_flanks(level: Array, top: int, noise: float) -> bool:
    """A glitch of one or two samples has none."""
    usual = np.median(level[max(top - 8, 0) : top + 9])
    return bool(min(level[top - 1], level[top + 1]) - usual > max(2.5 * noise, 0.01 * (level[top] - usual)))


def _salience(power: Array, top: int, width: float, height: float, sign: int) -> float:
    """A peak's height, in deviations of the bumps of its own width around it, on the rougher side."""
    lag = max(round(width), 1)
    start = max(top - 40 * lag - 40, 0)
    near = uniform_filter1d(power[start : top + 40 * lag + 41], max(lag // 2, 1))
    at = top - start
    # Ripple grows with the light and noise does not; a root suits both, and tames the tails of speckle.
    root = np.maximum(near, 0) ** (0.3 if sign > 0 else 0.7)
    # Measured from the usual level nearby, since noise can put a peak's feet anywhere.
    usual = np.median(power[max(top - 8 * lag, 0) : top + 8 * lag + 1])
    if sign > 0 and usual > power[top] / 2:  # a dip may be shallow, but a drop port is dark between its peaks
        return 0.0
    height = min(height, max(sign * (power[top] - usual), 0))
    ends = np.maximum([power[top], power[top] - sign * height], 0) ** (0.3 if sign > 0 else 0.7)
    # A second lag, since ripple whose period is the first would pass unseen.
    middle = np.arange(lag, root.size - lag)
    bumps = np.abs([root[middle] - (root[middle - n] + root[middle + n]) / 2 for n in (lag, -(-lag // 2))]).T
    if sign < 0:  # ripple where the envelope is low would be larger here
        bumps *= np.clip(max(usual, 0) ** 0.7 / (root[middle, None] + 1e-12), 1, 3)
    sides = [side for side in (slice(max(at - 3 * lag, 0)), slice(at + lag, None)) if len(bumps[side]) >= 8 * lag]
    if not sides:
        return 0.0
    # A clipped floor is flat, but that says nothing of the noise that rises from it.
    above = (near[lag:-lag] > near.min() + 1e-9 * height) & (near[lag:-lag] > 0)
    samples = [bumps[side][above[side]] if above[side].sum() > 2 * lag else bumps[side] for side in sides]
    clutter = max(np.partition(side, len(side) * 2 // 3, axis=0)[len(side) * 2 // 3].max() for side in samples)
    doubt = 1.3 if width < 3.5 and sign > 0 else 1  # few samples leave the tails of noise unaveraged
    return float(abs(ends[0] - ends[1]) / (doubt * clutter + 1e-12))


def _joined(finer: list[_Candidate], coarser: list[_Candidate], whole: bool) -> list[_Candidate]:
    """Add the peaks that are not a blurred view of those already found.

    Where small peaks crown a large one, as a doublet's do, keep either the `whole` or its crowns.
    """
    centres_nm = np.array([item.centre_nm for item in finer])
    added, crowns = [], set()
    for item in coarser:
        first, last = np.searchsorted(centres_nm, item.centre_nm + np.array([-0.6, 0.6]) * item.width_nm)
        inner = finer[first:last]
        area = sum(part.height * part.width_nm for part in inner)
        if area < 0.2 * item.height * item.width_nm and (whole or len(inner) < 2):
            added.append(item)
            crowns |= {part for part in inner if part.height < 0.5 * item.height}
    return sorted([item for item in finer if item not in crowns] + added, key=lambda item: item.centre_nm)
