"""Finds each ring in broadband light, and the offset voltage that brings it to its channel."""

from dataclasses import dataclass

import numpy as np

from ..calibration.errors import CalibrationError
from ..calibration.resonances import Peaks, find_resonances, track
from ..drivers.errors import BadReading
from ..lab import RadarBench, Run
from ..physics.units import Array
from .monitor import cold_change, read_spectrum, survey_axis_nm, view

REST_WIDTHS = 0.55  # how far red of its channel a ring sits for an average weight, in linewidths
_LEVELS, _LEAST_FOUND = 11, 6  # of a heater's survey
_ROOM_NM = 0.6  # a ring must be heated this far at least, since it cannot be cooled
_ROOM_PER_COLD_BANK_NM = 0.4  # and further, while banks that will warm it are still cold
_PLACED_NM, _TRIES, _ROUNDS = 0.015, 12, 8
_DISTURBED_WIDTHS = 0.2  # a bank that the others have shifted further than this is placed again


@dataclass(frozen=True)
class Offsets:
    """Arrays lead with (banks, rings), except the spectra: (banks, wavelengths)."""

    rest_v2: Array
    nm_per_v2: Array
    width_nm: Array
    peak: Array  # relative to the bank's weakest
    unheated_nm: Array
    unheated_mw: Array
    placed_mw: Array
    settings: int


class OffsetSearch:
    def __init__(self, run: Run, bench: RadarBench) -> None:
        self._run, self._bench, self._config = run, bench, bench.config
        banks, rings = self._config.shape
        self._channels_nm, self._axis_nm = np.array(self._config.channels_nm), survey_axis_nm(bench.config)
        self._drive_v2, self._width_nm, self._peak, self._unheated_nm = np.zeros((4, banks, rings))
        self._tuning = np.zeros((banks, rings, rings))  # nm of each resonance per V² of each heater in its bank
        self._unheated_mw, self._placed_mw = np.zeros((2, banks, self._axis_nm.size), np.float32)
        self._cold_volts = np.zeros((banks, banks, rings))
        self._cold_steps = [0] * banks
        self._others_v2 = np.zeros(banks)  # the other banks' total drive when each was last placed
        self._settings = 0

    def search(self) -> Offsets:
        banks, rings = self._config.shape
        self._run.stage("Finding the rings", banks * (rings * (_LEVELS + 2) + 9))
        for bank in range(banks):
            self._survey(bank)
            room_nm = _ROOM_NM + _ROOM_PER_COLD_BANK_NM * min(banks - 1 - bank, 2)
            self._move(bank, (self._channels_nm - self._unheated_nm[bank]) % self._config.chip.fsr_nm, room_nm)
            self._place(bank)
        self._settle()
        own = np.diagonal(self._tuning, axis1=1, axis2=2).copy()
        return Offsets(
            self._drive_v2,
            own,
            self._width_nm,
            self._peak,
            self._unheated_nm,
            self._unheated_mw,
            self._placed_mw,
            self._settings,
        )

    def _survey(self, bank: int) -> None:
        """Turn up each heater alone. The resonance that runs is its own; the others creep."""
        chip, rings = self._config.chip, self._channels_nm.size
        nominal = chip.nm_per_mw * 1e3 / self._bench.evs.load_ohms
        levels_v2 = np.linspace(0, min(1.1 * chip.fsr_nm / nominal, 0.999 * self._bench.evs.max_volts**2), _LEVELS)
        self._cold_volts[bank] = np.sqrt(self._drive_v2)  # with the banks before it already placed
        self._unheated_mw[bank], unheated = self._sweep(bank, np.zeros(rings))
        self._cold_steps[bank] = self._run.steps_done
        self._width_nm[bank] = np.median(unheated.width_nm)
        starts_nm = self._channels_nm.mean() + np.arange(-chip.fsr_nm - 0.3, 0.3, 0.02)
        sweeps = []
        for ring, alone in enumerate(np.eye(rings)):
            powers_mw, peaks = zip(*(self._sweep(bank, alone * level) for level in levels_v2[1:]), strict=True)
            sweeps.append([unheated, *peaks])
            moved = np.abs(powers_mw - self._unheated_mw[bank]).max() > 0.2 * self._unheated_mw[bank].max()
            own = track(sweeps[ring], levels_v2, starts_nm, nominal * np.arange(0.5, 1.6, 0.002))
            if not moved or own.found < _LEAST_FOUND:
                raise CalibrationError(
                    f"bank {bank}, ring {ring}: no resonance follows EVS output "
                    f"{self._config.banks[bank].evs_outputs[ring]} at about {chip.nm_per_mw:g} nm/mW; "
                    "check the heater, evs_outputs, chip.nm_per_mw and the monitor fibre"
                )
            self._unheated_nm[bank, ring], self._tuning[bank, ring, ring] = own.start_nm, own.nm_per_v2
        for ring, heater in np.argwhere(~np.eye(rings, dtype=bool)):
            starts_nm = self._unheated_nm[bank, ring] + np.linspace(-0.06, 0.06, 7)
            creep = track(sweeps[heater], levels_v2, starts_nm, nominal * np.arange(0, 0.12, 0.001))
            self._tuning[bank, ring, heater] = creep.nm_per_v2

    def _move(self, bank: int, shifts_nm: Array, room_nm: float) -> float:
        """Shift the resonances, and give the longest step. A ring left too little heat takes its next order."""
        tuning, own = self._tuning[bank], np.diag(self._tuning[bank])
        drive_v2 = self._drive_v2[bank] + np.linalg.solve(tuning, shifts_nm)
        for _ in range(2 * own.size):
            if (drive_v2 * own).min() >= room_nm:
                break
            shortest = np.eye(own.size)[np.argmin(drive_v2 * own)]
            drive_v2 += np.linalg.solve(tuning, shortest * self._config.chip.fsr_nm)
        parked_volts = np.sqrt(np.maximum(drive_v2, 0) + self._config.spacing_nm / 2 / own)
        if parked_volts.max() > self._bench.evs.max_volts:
            raise CalibrationError(
                f"bank {bank}, ring {parked_volts.argmax()} needs {parked_volts.max():.2f} V to pass its channel, "
                f"which is over max_volts, {self._bench.evs.max_volts:g}. Either that is too low, or a heater is open"
            )
        step_nm = float(np.abs(tuning @ (drive_v2 - self._drive_v2[bank])).max())
        self._drive_v2[bank] = drive_v2
        return step_nm

    def _settle(self) -> None:
        """Placing a bank warms the others, so go back and forth until none is left disturbed."""
        order = list(range(self._others_v2.size))
        nm_per_v2: list[float] = []  # how far the others' drive was seen to shift a bank
        for _ in range(_ROUNDS):
            order.reverse()
            settled = True
            for bank in order:
                change_v2 = abs(self._drive_of_others(bank) - self._others_v2[bank])
                shift_nm = change_v2 * np.median(nm_per_v2) if nm_per_v2 else np.inf
                if change_v2 and shift_nm > _DISTURBED_WIDTHS * self._width_nm[bank].min():
                    nm_per_v2.append(self._place(bank) / change_v2)
                    settled = False
            if settled:
                return
        raise CalibrationError("the banks warm each other too much to be placed one at a time")

    def _drive_of_others(self, bank: int) -> float:
        return float(np.delete(self._drive_v2, bank, axis=0).sum())

    def _locate(self, bank: int, power_mw: Array) -> Array:
        """Roughly where each ring is, in the order nearest its channel: where a nudge changes the spectrum."""
        nudges_v2 = np.diag(self._width_nm[bank] / np.diag(self._tuning[bank]))
        changes = np.abs([self._sweep(bank, self._drive_v2[bank] + nudge)[0] - power_mw for nudge in nudges_v2])
        near = np.abs(self._axis_nm - self._channels_nm[:, None]) < self._config.chip.fsr_nm / 2
        return np.asarray(self._axis_nm[(changes * near).argmax(axis=1)] - self._width_nm[bank] / 2)

    def _place(self, bank: int) -> float:
        """Steer the rings to where they rest, then measure their peaks. Gives how far off they were."""
        off_nm, lost = [], True
        for _ in range(_TRIES):
            power_mw, peaks = self._sweep(bank, self._drive_v2[bank])
            nearest = peaks.nearest(self._locate(bank, power_mw) if lost else self._channels_nm)
            self._width_nm[bank] = np.minimum(peaks.width_nm[nearest], self._config.spacing_nm / 3)
            errors_nm = self._channels_nm + REST_WIDTHS * self._width_nm[bank] - peaks.wavelength_nm[nearest]
            off_nm.append(abs(float(np.median(errors_nm))))
            step_nm = self._move(bank, errors_nm, 0.8 * _ROOM_NM)
            if step_nm < _PLACED_NM:
                break
            # After a long step, the peak nearest a channel may be another ring's.
            lost = step_nm > self._config.spacing_nm / 3
        else:
            ring = np.abs(errors_nm).argmax()
            raise CalibrationError(
                f"bank {bank}, ring {ring} does not settle on {self._channels_nm[ring]:g} nm; check its heater"
            )
        self._others_v2[bank] = self._drive_of_others(bank)
        back_v2 = np.linalg.solve(self._tuning[bank], REST_WIDTHS * self._width_nm[bank])
        self._placed_mw[bank], _ = self._sweep(bank, self._drive_v2[bank] - back_v2)
        near = np.abs(self._axis_nm - self._channels_nm[:, None]) < 0.05
        heights = (self._placed_mw[bank] * near).max(axis=1)
        self._peak[bank] = heights / heights.min()
        return off_nm[0]

    def check_drift(self, bank: int) -> None:
        """On a resume, compare the unheated resonances. Name the bank in view: moving the fibre changes levels."""

        def complaint() -> str:
            now_mw = self._step(bank, self._cold_volts[bank])
            return cold_change(bank, self._axis_nm, self._unheated_mw[bank], now_mw, self._run.check_tolerance)

        self._run.check_drift(complaint, self._cold_steps[bank])

    def _step(self, bank: int, volts: Array) -> Array:
        def measure() -> Array:
            view(bank, self._bench, volts, "broadband")
            power_mw = read_spectrum(self._bench)
            if not 0 < find_resonances(self._axis_nm, power_mw).wavelength_nm.size <= 6 * self._channels_nm.size:
                raise BadReading(f"bank {bank} shows no resonances; check the broadband source and the monitor fibre")
            return power_mw

        return self._run.step("spectrum", measure, bank=bank, volts=volts)

    def _sweep(self, bank: int, bank_v2: Array) -> tuple[Array, Peaks]:
        volts = np.sqrt(self._drive_v2)
        volts[bank] = np.sqrt(bank_v2)

        if self._unheated_mw[bank].any():
            self.check_drift(bank)
        power_mw = self._step(bank, volts)
        self._settings += 1
        return power_mw, find_resonances(self._axis_nm, power_mw)
