"""From a cold, unknown bank to one with a ring beside each channel."""

from dataclasses import dataclass

import numpy as np

from ..calibration.ascription import SIGHTINGS, ColdBank, assignments
from ..calibration.errors import CalibrationError
from ..calibration.resonances import Track
from ..calibration.spectrum_fit import fit_resonances
from ..lab.config_benches import RadarConfig
from ..physics.units import Array
from .monitor import cold_change, survey_axis_nm
from .viewer import Viewer

_LEVELS_WIDTHS = np.array([2.5, 5, 8, 11.5, 3.7, 6.5, 15, 19, 9.7, 24])  # a heater's shifts, until its ring is found
_STRIDE_NM, _PLACED_NM, _STRIDES = 2.0, 0.06, 30
_SPARE_NM = 0.4  # of heat, at the bluest setting: for drift, and for other banks that turn out warmer


@dataclass(frozen=True)
class Placed:
    """Arrays go by channel."""

    heater: Array
    nm_per_v2: Array
    resonance_nm: Array
    width_nm: Array
    q: Array
    group_length_nm: float
    cold_nm: Array


def pitch_nm(config: RadarConfig) -> float:
    """The room that a ring has. More than this would only cost heat."""
    return min(config.spacing_nm, 0.3 * config.chip.fsr_nm)


def blue_reach_nm(width_nm: Array | float, spacing_nm: float) -> Array:
    """How far to the blue of its channel a ring is calibrated: its blue flank, at a sideband, and a margin."""
    return np.asarray(np.minimum(0.6 * width_nm + 0.2, 0.3 * spacing_nm))


class BankSearch:
    """`drive_v2` is every heater's V², and is kept up to date. Banks are searched in order."""

    def __init__(self, viewer: Viewer, drive_v2: Array, bank: int) -> None:
        self._viewer, self._config, self._evs = viewer, viewer.bench.config, viewer.bench.evs
        self._drive_v2, self._bank, self._axis_nm = drive_v2, bank, survey_axis_nm(self._config)
        self._nominal = self._config.chip.nm_per_mw * 1e3 / self._evs.load_ohms
        drive_v2[bank] = 0
        self._cold_v2 = drive_v2.copy()
        self.cold_mw = self._read(drive_v2)
        self._cold_step = viewer.run.steps_done
        self._cold = ColdBank(self._axis_nm, self.cold_mw, self._config.chip.fsr_nm)
        most_v2 = min(0.9 * self._config.chip.fsr_nm / self._nominal, 0.999 * self._evs.max_volts**2)
        levels_v2 = _LEVELS_WIDTHS * max(self._cold.width_nm, 0.15) / self._nominal
        self._levels_v2 = most_v2 - (most_v2 - levels_v2) % (0.85 * most_v2) if levels_v2.max() > most_v2 else levels_v2

    def search(self) -> Placed:
        tracks = [self._follow(ring) for ring in range(self._drive_v2.shape[1])]
        if missing := [ring for ring, track in enumerate(tracks) if track.found < SIGHTINGS]:
            raise CalibrationError(self._diagnose(missing))
        cold_nm, nm_per_v2 = np.array([(track.start_nm, track.nm_per_v2) for track in tracks]).T
        channel, cold_nm, at_nm = self._place(cold_nm, nm_per_v2)
        heater = np.argsort(channel)

        # A line too crowded to be fitted alone keeps the cold spectrum's usual width, until the bank's own fit.
        width_nm, q = np.full(heater.size, self._cold.width_nm), np.full(heater.size, np.nan)
        for item in fit_resonances(self._axis_nm, self.placed_mw, "drop").resonances:
            own = np.abs(at_nm[heater] - item.wavelength_nm) < pitch_nm(self._config) / 4
            width_nm[own], q[own] = np.hypot(item.width_nm, item.splitting_nm), item.q
        length_nm = self._cold.group_length_nm
        return Placed(heater, nm_per_v2[heater], at_nm[heater], width_nm, q, length_nm, cold_nm[heater])

    def check_drift(self) -> None:
        def complaint() -> str:
            now_mw = self._read(self._cold_v2)
            return cold_change(self._bank, self._axis_nm, self.cold_mw, now_mw, self._viewer.run.check_tolerance)

        self._viewer.run.check_drift(complaint, self._cold_step)

    def _follow(self, ring: int) -> Track:
        starts_nm = np.mean(self._config.channels_nm) + np.arange(-0.9, 0.5, 0.001) * self._config.chip.fsr_nm
        powers_mw = []
        for count, level_v2 in enumerate(self._levels_v2, start=1):
            powers_mw.append(self._with(self._bank, ring, level_v2))
            if count >= SIGHTINGS:
                track, clear = self._cold.follow(powers_mw, self._levels_v2[:count], starts_nm, self._nominal)
                if clear:
                    break
        return track

    def _diagnose(self, missing: list[int]) -> str:
        """Try the other banks' heaters, since one that is wired here shows a swap."""
        bank, banks, step_v2 = self._bank, self._config.banks, self._levels_v2[1]

        def named(bank: int, ring: int) -> str:
            return f"EVS output {banks[bank].evs_outputs[ring]} (bank {bank}, ring {ring})"

        def moves_a_ring(other: int, ring: int) -> bool:
            now_v2 = self._drive_v2[other, ring]
            power_mw = self._with(other, ring, now_v2 - step_v2 if now_v2 > step_v2 / 2 else now_v2 + step_v2)
            return self._cold.differs(power_mw)

        others = [(other, ring) for other, ring in np.ndindex(self._drive_v2.shape) if other != bank]
        strays = [named(*heater) for heater in others if moves_a_ring(*heater)]
        silent = "; ".join(
            f"bank {bank}, ring {n}: no resonance follows EVS output {banks[bank].evs_outputs[n]}" for n in missing
        )
        if strays:
            remedy = "the wiring is swapped: correct evs_outputs"
            if len(missing) == self._drive_v2.shape[1]:
                remedy = f"the monitor fibre is on another bank, or {remedy}"
            return f"{silent}. A ring of this bank follows {' and '.join(strays)} instead, so {remedy}"
        return (
            f"{silent}. The heater is dead, or on another output than evs_outputs says, "
            f"or far from chip.nm_per_mw, {self._config.chip.nm_per_mw:g}"
        )

    def _place(self, cold_nm: Array, nm_per_v2: Array) -> tuple[Array, Array, Array]:
        """Walk all rings to their places in strides, learning from each how far the others' heat carries a ring.

        Gives each heater's channel, and its resonance when cold and now. A ring that would be left too little
        heat makes all of them go one channel further.
        """
        config, drive_v2, spacing_nm = self._config, self._drive_v2[self._bank], pitch_nm(self._config)
        places_nm = np.array(config.channels_nm) + spacing_nm / 4
        least_nm = spacing_nm / 4 + blue_reach_nm(self._cold.width_nm, spacing_nm) + _SPARE_NM
        ways = assignments(cold_nm, places_nm, self._cold.group_length_nm)
        moved_nm, creep = np.zeros(cold_nm.size), np.full(cold_nm.size, 0.1)
        for stride in range(_STRIDES):
            while ways:
                channel, start_nm = ways[0]
                left_nm = places_nm[channel] - start_nm - moved_nm
                heat_nm = drive_v2 * nm_per_v2 + left_nm - creep * left_nm.mean()
                if heat_nm.min() > least_nm - (0.2 if stride else 0):
                    break
                ways.pop(0)
            else:
                break
            if np.abs(left_nm).max() < _PLACED_NM:
                return channel, start_nm, start_nm + moved_nm
            self._check_reach((heat_nm + 0.3 * spacing_nm) / nm_per_v2)
            share = 1 / np.ceil(np.abs(left_nm).max() / (_STRIDE_NM if stride else _STRIDE_NM * 0.75))
            drive_v2[:] = np.maximum(drive_v2 + share * (heat_nm / nm_per_v2 - drive_v2), 0)
            if not self._bank:  # the banks to come will be about as warm
                self._drive_v2[1:] = drive_v2.mean()
            self.check_drift()
            self.placed_mw = self._read(self._drive_v2)
            moved_nm += share * left_nm
            slack_nm = min(0.3 * np.abs(share * left_nm).mean() + 0.05, 0.4 * spacing_nm)
            misses_nm = self._cold.misses_nm(self.placed_mw, start_nm + moved_nm, slack_nm, arrived=share == 1)
            moved_nm += np.nan_to_num(misses_nm, nan=0.45 * spacing_nm)  # this draws a hidden ring out
            creep = np.clip((moved_nm - drive_v2 * nm_per_v2) / max(moved_nm.mean(), 1), -0.1, 0.8)
            creep = np.clip(creep, *np.median(creep) + np.array([-0.1, 0.1]))  # the rest is an error in its start
        ring = np.abs(left_nm).argmax()
        raise CalibrationError(
            f"bank {self._bank}, ring {ring} does not settle on {config.channels_nm[channel[ring]]:g} nm; "
            "check its heater, and chip.settle_s"
        )

    def _check_reach(self, needed_v2: Array) -> None:
        if needed_v2.max() > self._evs.max_volts**2:
            raise CalibrationError(
                f"bank {self._bank}, ring {needed_v2.argmax()} needs {needed_v2.max() ** 0.5:.2f} V to pass its "
                f"channel, which is over max_volts, {self._evs.max_volts:g}. Before you raise that, "
                "make sure that no heater is open, and that chip.settle_s is long enough for them"
            )

    def _with(self, bank: int, ring: int, level_v2: float) -> Array:
        drive_v2 = self._drive_v2.copy()
        drive_v2[bank, ring] = np.clip(level_v2, 0, self._evs.max_volts**2)
        self.check_drift()
        return self._read(drive_v2)

    def _read(self, drive_v2: Array) -> Array:
        volts = self._evs.nearest(np.sqrt(drive_v2))
        return self._viewer.sweep("search", self._bank, volts, self._axis_nm)[0].without_lines(self._axis_nm)
