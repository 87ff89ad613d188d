"""Sweeps of one bank at a time in broadband and laser light, as steps of a run."""

from typing import Any, NamedTuple

import numpy as np

from ..calibration import CalibrationError, RingModel
from ..calibration.optics_fit import locate, shared_shift_nm
from ..calibration.sweeps import LINE_REACH_NM, Sweep, refer
from ..drivers.errors import BadReading
from ..lab import RadarBench, Run
from ..physics.units import Array
from .monitor import view

_LOST = 0.15  # a misfit that no line shape's error explains


class Sighting(NamedTuple):
    """One bank against its model. Arrays go by channel."""

    transmission: Array  # from where the resonances were, and the level beside each laser
    line_transmission: Array  # from the laser lines alone
    handed_over_s: float
    miss_nm: Array  # how far to the red of the model each resonance was


def by_vector(by_bank: list[list[Sighting]]) -> list[Array]:
    """The first three fields, each as an array that leads with (vectors, banks)."""
    return [np.array([[seen[field] for seen in bank] for bank in by_bank]).swapaxes(0, 1) for field in range(3)]


class Viewer:
    def __init__(self, run: Run, bench: RadarBench) -> None:
        self.run, self.bench = run, bench
        self.settings = 0
        self._channels_nm = np.array(bench.config.channels_nm)

    def sweep(self, name: str, bank: int, volts: Array, axis_nm: Array) -> tuple[Sweep, float]:
        """Also gives when the heaters had settled."""
        bench, margin_nm = self.bench, LINE_REACH_NM + 0.02

        def measure() -> dict[str, Any]:
            view(bank, bench, volts, "both")
            handed_over_s = bench.clock.now()
            spectrum = bench.sweep(round(axis_nm[0] - margin_nm, 2), round(axis_nm[-1] + margin_nm, 2))
            try:
                return {"handed_over_s": handed_over_s, "sweep": refer(spectrum, self._channels_nm, axis_nm)}
            except BadReading as error:
                raise BadReading(f"{bench.config.osa} {error} (bank {bank})") from None

        before, reading = self.run.steps_done, self.run.step(name, measure, bank=bank, volts=volts)
        self.settings += self.run.steps_done - before  # a resume's drift check is no step
        return reading["sweep"], reading["handed_over_s"]

    def sight(self, name: str, model: RingModel, bank: int, volts: Array) -> Sighting:
        """Raises if a ring is not where its heater should have put it, give or take a drift of the whole bank."""
        optics, volts = model.optics[bank], self.bench.evs.nearest(volts)
        sweep, handed_over_s = self.sweep(name, bank, volts, optics.axis_nm)
        resonances_nm = model.heaters.resonances_nm(volts)
        shift_nm = shared_shift_nm(optics, sweep, resonances_nm[bank], 0.8 * model.park_nm)
        found = locate(optics, sweep, resonances_nm[bank] + shift_nm)
        miss_nm = found.resonance_nm - resonances_nm[bank]
        lost = np.maximum(found.misfit / _LOST, np.abs(miss_nm - np.median(miss_nm)) / (model.park_nm / 2))
        if lost.max() > 1:
            raise CalibrationError(
                f"bank {bank}, ring {model.heater[bank, lost.argmax()]} is not at its channel, "
                f"{model.channels_nm[lost.argmax()]:g} nm; check its heater, the fibre and the chip's temperature"
            )
        resonances_nm[bank] = found.resonance_nm
        by_lines = found.line_mw / (found.gain * model.laser[bank] * model.unit[bank])
        return Sighting(model.transmission(resonances_nm)[bank] * found.beside, by_lines, handed_over_s, miss_nm)
