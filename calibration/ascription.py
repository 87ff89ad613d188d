"""Which resonance a heater moves, and which channel each ring should serve, from rough broadband spectra."""

from collections.abc import Sequence

import numpy as np
import scipy

from ..physics.units import Array
from .resonances import Track, find_resonances

SIGHTINGS = 3  # any two lie on some line
_LEAD = 0.4  # over any other line, in votes; a clear sighting is worth about 1
_CREEP = 0.08  # about the most that another ring moves, as a share of the heater's own


class ColdBank:
    """A bank's spectrum with its own heaters off, on an even axis of more than two FSRs."""

    def __init__(self, axis_nm: Array, power_mw: Array, rough_fsr_nm: float) -> None:
        self._axis_nm, self._step_nm = axis_nm, float(axis_nm[1] - axis_nm[0])
        self.group_length_nm, envelope = _repeat(axis_nm, np.maximum(power_mw, 0), rough_fsr_nm)
        self._envelope_mw = envelope * np.max((power_mw / envelope)[envelope > envelope.max() / 4])
        self.level = power_mw / self._envelope_mw
        self.width_nm = float(np.percentile(find_resonances(axis_nm, self.level).width_nm, 40))

    def follow(
        self, powers_mw: Sequence[Array], drives_v2: Array, starts_nm: Array, nominal: float
    ) -> tuple[Track, bool]:
        """The line from a cold resonance along which a heater brings the most new light, and whether it stands out.

        Light counts as new only where no resonance can have crept, so rings may start on top of each other,
        and a spectrum in which this one has landed on another is simply not a sighting.
        """
        axis_nm, gains = self._axis_nm, []
        for power_mw, drive in zip(powers_mw, drives_v2, strict=True):
            steps = min(round(_CREEP * nominal * drive / self._step_nm), round(2 * self.width_nm / self._step_nm))
            crept = scipy.ndimage.maximum_filter1d(self.level, steps + 1, origin=steps // 2)
            gains.append(np.clip(power_mw / self._envelope_mw - crept, 0, 1))
        # A laser line can hide one order of a narrow resonance, but not the next.
        orders_nm = 1 / (1 / starts_nm + np.array([[-1], [0], [1]]) / self.group_length_nm)
        starts_nm = starts_nm[np.interp(orders_nm, axis_nm, self.level, 0, 0).max(axis=0) > 0.2]
        slopes = np.arange(0.45 * nominal, 1.7 * nominal, max(self.width_nm / 6, 0.01) / drives_v2.max())
        if not starts_nm.size:
            return Track(0.0, nominal, 0), False
        along = [
            np.interp(starts_nm[:, None] + slopes * v2, axis_nm, gain, 0, 0)
            for v2, gain in zip(drives_v2, gains, strict=True)
        ]
        votes = np.sqrt(along).sum(axis=0)
        row, column = np.unravel_index(votes.argmax(), votes.shape)

        seen = []
        for drive, gain, power_mw in zip(drives_v2, np.array(along)[:, row, column], powers_mw, strict=True):
            peaks = find_resonances(axis_nm, power_mw / self._envelope_mw)
            line_nm = starts_nm[row] + slopes[column] * drive
            if gain > 0.25 and peaks.wavelength_nm.size:
                peak_nm = peaks.wavelength_nm[peaks.nearest(line_nm)]
                seen.append((drive, peak_nm if abs(peak_nm - line_nm) < self.width_nm / 3 else line_nm))
        rival = votes[:, np.abs(slopes - slopes[column]) * drives_v2.mean() > self.width_nm + 0.1].max(initial=0)
        if len(seen) < SIGHTINGS:
            return Track(float(starts_nm[row]), float(slopes[column]), len(seen)), False
        at_v2, at_nm = np.transpose([(0, starts_nm[row]), *seen])
        slope, start_nm = np.polyfit(at_v2, at_nm, 1)
        return Track(float(start_nm), float(slope), len(seen)), bool(votes.max() > rival + _LEAD)

    def misses_nm(self, power_mw: Array, expected_nm: Array, slack_nm: float, *, arrived: bool) -> Array:
        """How far each ring is from where it was expected, if all of them may be off together by `slack_nm`.

        On the way, a ring that is too near another to be seen apart is taken to be off as all are. Once they have
        `arrived`, each must have a peak of its own, and NaN marks one that has none.
        """
        axis_nm, level, middle_nm = self._axis_nm, self.broadened(power_mw), self._axis_nm.mean()
        expected_nm, shifts_nm = self.order_near(expected_nm, middle_nm), np.linspace(-slack_nm, slack_nm, 81)
        shift_nm = shifts_nm[np.interp(expected_nm + shifts_nm[:, None], axis_nm, level).sum(axis=1).argmax()]
        expected_nm = expected_nm + shift_nm
        peaks_nm, fsr_nm = find_resonances(axis_nm, level).wavelength_nm, middle_nm**2 / self.group_length_nm
        period_nm = axis_nm[np.abs(axis_nm - middle_nm) < fsr_nm / 2]
        darkest_nm = period_nm[np.interp(period_nm, axis_nm, level).argmin()]  # so that no peak counts twice
        peaks_nm = peaks_nm[
            np.abs(peaks_nm - darkest_nm - np.sign(middle_nm - darkest_nm + 1e-6) * fsr_nm / 2) < fsr_nm / 2
        ]
        distances_nm = self.order_near(peaks_nm, expected_nm[:, None]) - expected_nm[:, None]
        rings, peaks = scipy.optimize.linear_sum_assignment(np.sqrt(np.abs(distances_nm)))
        own_nm = np.full(expected_nm.size, np.nan)
        own_nm[rings] = distances_nm[rings, peaks]
        if not arrived:
            gaps_nm = np.abs(self.order_near(expected_nm, expected_nm[:, None]) - expected_nm[:, None])
            apart = (gaps_nm < 1.5 * self.width_nm + 0.15).sum(axis=1) == 1
            own_nm = np.where(apart & (np.abs(own_nm) < 0.5), own_nm, 0)
        return np.asarray(shift_nm + own_nm)

    def differs(self, power_mw: Array) -> bool:
        """Whether a resonance has moved by more than creeping."""
        return bool(np.abs(self.broadened(power_mw) - self.broadened(self.level * self._envelope_mw)).max() > 0.25)

    def broadened(self, power_mw: Array) -> Array:
        """Without the envelope, and with a doublet or a narrow line blurred into one peak that is easy to hit."""
        return np.asarray(scipy.ndimage.gaussian_filter1d(power_mw / self._envelope_mw, 0.04 / self._step_nm))

    def order_near(self, resonance_nm: Array, near_nm: Array | float) -> Array:
        """Each ring's resonance that is nearest to this wavelength."""
        orders = np.rint((1 / resonance_nm - 1 / near_nm) * self.group_length_nm)
        return np.asarray(1 / (1 / resonance_nm - orders / self.group_length_nm))


def _repeat(axis_nm: Array, power_mw: Array, rough_fsr_nm: float) -> tuple[float, Array]:
    """Resonances repeat evenly in 1/λ. Gives that period as a group length, and the envelope that dims each repeat."""
    per_nm, step = np.linspace(1 / axis_nm[-1], 1 / axis_nm[0], 4 * axis_nm.size, retstep=True)
    root = np.sqrt(np.interp(1 / per_nm, axis_nm, power_mw))
    lags = np.arange(*(round(share * rough_fsr_nm / axis_nm.mean() ** 2 / step) for share in (0.87, 1.13)))
    lag = max(lags, key=lambda n: root[n:] @ root[:-n] / np.linalg.norm(root[n:]) / np.linalg.norm(root[:-n]))
    root = scipy.ndimage.gaussian_filter1d(root, lag / 40) + 1e-3 * root.max()
    terms = np.linspace(-1, 1, root.size)[:, None] ** [1, 2]
    trust = root[lag:] * root[:-lag]
    ratios = 2 * np.log(root[lag:] / root[:-lag])
    amounts = np.linalg.lstsq((terms[lag:] - terms[:-lag]) * trust[:, None], ratios * trust)[0]
    return float(1 / (lag * step)), np.exp(np.interp(1 / axis_nm, per_nm, terms @ amounts))


def assignments(cold_nm: Array, places_nm: Array, group_length_nm: float) -> list[tuple[Array, Array]]:
    """Ways to give each ring a place: which one, and the resonance that is to go there. The coolest comes first.

    Heaters only shift to the red, and no way is cooler than one in which no ring overtakes another. So there is one way
    for each turn of the rings along the comb of places, and the first few of these would need some ring cooled.
    """
    turns = (1 / places_nm[0] - 1 / cold_nm) * group_length_nm
    rank, rings = np.argsort(np.argsort(turns % 1)), cold_nm.size
    ways = []
    for offset in range(3 * rings):
        orders, place = np.divmod(rank + offset, rings)
        ways.append((place, 1 / (1 / cold_nm + (np.floor(turns) + orders) / group_length_nm)))
    return ways
