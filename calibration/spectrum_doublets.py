"""Whether two modes close together are one ring's doublet, or two rings."""

import numpy as np

from ..physics.units import Array
from .spectrum_combs import Combs, find_combs
from .spectrum_modes import Mode

_USUAL_SPLIT_NM, _MOST_SPLIT_NM = 0.2, 0.6
_MOST_SPLIT_WIDTHS = 15


def sort_modes(modes: list[Mode], span_nm: tuple[float, float]) -> tuple[list[list[Mode]], list[list[int]]]:
    """The one or two modes of each resonance, and the resonances of each ring."""
    # Where the lines fade towards an end of the band, further orders may be lost in the noise.
    faint = 0.2 * max(mode.height for mode in modes)
    low, high = (
        end.centre_nm if end.height < faint else nm for end, nm in zip((modes[0], modes[-1]), span_nm, strict=True)
    )

    def combs_of(groups: list[list[Mode]]) -> Combs:
        return find_combs(*measure_nm(groups), (low, high))

    groups, wide = _paired(modes, _USUAL_SPLIT_NM), _paired(modes, _MOST_SPLIT_NM)
    combs = combs_of(groups)
    # Two rings keep their distance from order to order, and a doublet's modes do not.
    if len(wide) < len(groups):
        wide_combs = combs_of(wide)
        if wide_combs.cost + len(wide_combs.rings) + 1 < combs.cost and not wide_combs.shared:
            groups, combs = wide, wide_combs
    if any(len(groups[index]) > 1 for index in combs.shared):
        parts = ([[mode] for mode in group] if n in combs.shared else [group] for n, group in enumerate(groups))
        groups = [group for part in parts for group in part]
        combs = combs_of(groups)
    return groups, combs.rings


def measure_nm(groups: list[list[Mode]]) -> tuple[Array, Array, Array]:
    """Each resonance's centre, width and splitting."""
    table = np.array([np.mean([(mode.centre_nm, mode.width_nm) for mode in group], axis=0) for group in groups])
    return table[:, 0], table[:, 1], np.array([group[-1].centre_nm - group[0].centre_nm for group in groups])


def _paired(modes: list[Mode], most_nm: float) -> list[list[Mode]]:
    """Each mode alone, or with its twin: a like one close by, with no third near them."""
    gaps = np.diff([-np.inf, *(mode.centre_nm for mode in modes), np.inf])
    groups: list[list[Mode]] = []
    for index, mode in enumerate(modes):
        gap, other = gaps[index], modes[index - 1]
        width_nm = (mode.width_nm + other.width_nm) / 2
        if (
            gap < min(most_nm * (1.5 if gap < 1.5 * width_nm else 1), _MOST_SPLIT_WIDTHS * width_nm)
            and min(gaps[index - 1], gaps[index + 1]) > 2 * gap
            and 0.4 < mode.width_nm / other.width_nm < 2.5
        ):
            groups[-1].append(mode)
        else:
            groups.append([mode])
    return groups
