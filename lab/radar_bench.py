"""The radar bench, open: its roles, and the changes that need an operator."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

import numpy as np

from ..drivers.data import Spectrum, Trace, Waveform
from ..drivers.errors import InputError
from ..physics.units import Array
from .bench import Bench, check_resolution
from .config_benches import RadarConfig
from .roles import DelayLine, Digitiser, SpectrumAnalyser, VoltageSource, WaveformSource
from .station import Station

Wiring = Literal["antennas", "playback", "spectrum"]
Light = Literal["lasers", "broadband", "both"]

_WIRING = {
    "antennas": "Connect the AWG to the power amplifier, and the receivers to the modulators.",
    "playback": "Connect the AWG to the modulators.",
    "spectrum": "Bias the modulators to pass their carriers; the AWG stays off.",
}
_LIGHT = {"lasers": "the channel lasers alone", "broadband": "the broadband source alone", "both": "both sources"}


class RadarBench(Bench):
    """Each method asks only for what is not so already. At first, nothing is taken to be so."""

    KIND = "radar"

    def __init__(self, station: Station, config: RadarConfig) -> None:
        super().__init__(station)
        self.config = config
        self.awg: WaveformSource = station.instruments[config.awg]
        self.scope: Digitiser = station.instruments[config.scope]
        self.evs: VoltageSource = station.instruments[config.evs]
        self.osa: SpectrumAnalyser = station.instruments[config.osa]
        self.delay_lines: list[DelayLine] = [station.instruments[bank.delay_line] for bank in config.banks]
        self._outputs = np.array([bank.evs_outputs for bank in config.banks])
        if self._outputs.max() >= self.evs.outputs:
            raise InputError(f"radar.banks: evs_outputs must be below {self.evs.outputs}, the outputs of {config.evs}")
        self.awg.mute()  # a killed run may have left it on
        self._arranged: dict[str, dict[str, Any]] = {}
        self._delays_ps: tuple[float, ...] | None = None

    def fingerprint(self) -> dict[str, Any]:
        """All that a ring calibration depends on."""
        return {
            "simulated": self.simulated,
            "radar.chip.name": self.config.chip.name,
            "radar.channels_nm": list(self.config.channels_nm),
            "evs_outputs": self._outputs.tolist(),
            "EVS gain": self.evs.gain,
            "EVS serial number": self.identities()[self.config.evs]["serial"].partition("@")[0],
        }

    def restore(self) -> None:
        super().restore()
        self.clock.sleep(self.config.chip.settle_s)

    def wire(self, state: Wiring) -> None:
        """Change the wiring state, with the AWG off, and take on that state's limit."""
        if self._arranged.get("wiring") != {"state": state}:
            self.awg.max_vpp = 0.0
            self._arrange("wiring", _WIRING[state], muted=True, state=state)
            self._arranged.pop("modulation", None)
            if state != "spectrum":
                self.awg.max_vpp = getattr(self.config.wiring_states, state).max_vpp

    def modulate(self, sideband_ghz: float) -> None:
        mode = "intensity" if sideband_ghz == 0 else "upper sideband" if sideband_ghz > 0 else "lower sideband"
        self._arrange("modulation", f"Bias the modulators for {mode} modulation.", muted=True, mode=mode)

    def light(self, source: Light) -> None:
        self._arrange("light", f"Light the chip with {_LIGHT[source]}.", source=source)

    def monitor(self, bank: int) -> None:
        self._arrange("monitor", f"Move the OSA's fibre to the monitor tap of bank {bank}.", bank=bank)

    def place(self, target: str, angle_deg: float, outline_m: Array | None = None) -> None:
        """The transmitter is off while someone is in front of the antennas. A target of one's own has an outline."""
        what = f"the {'letter' if outline_m is None else 'target'} {target} at {angle_deg:g}°"
        text = f"Put {'the reference reflector' if target == 'reflector' else what} on the turntable."
        shape = {} if outline_m is None else {"outline_m": outline_m.tolist()}
        self._arrange("target", text, muted=True, target=target, angle_deg=angle_deg, **shape)

    def delay(self, positions_ps: Sequence[float]) -> None:
        if tuple(positions_ps) != self._delays_ps:
            self._delays_ps = None
            for line, position_ps in zip(self.delay_lines, positions_ps, strict=True):
                line.move_to(position_ps)
            self._delays_ps = tuple(positions_ps)

    def play(self, waveforms: Mapping[int, Waveform]) -> None:
        self.awg.confirm()  # what someone has turned off stays off
        self.awg.play(waveforms, sync=True)

    def check_heat(self, volts: Array) -> None:
        """Raise if `heat` would refuse these voltages."""
        self.evs.check(self._by_output(volts))

    def heat(self, volts: Array) -> None:
        """Set the heaters, as (banks, rings), and wait for the chip to settle."""
        self.evs.set_volts(self._by_output(volts))
        self.clock.sleep(self.config.chip.settle_s)

    def hold(self) -> None:
        """Leave the heaters on if the bench closes without an error."""
        self._station.held.add(self.config.evs)

    def check_osa(self) -> None:
        """Raise unless the OSA can read the rings."""
        check_resolution(self.config, self.osa)

    def sweep(self, start_nm: float, stop_nm: float) -> Spectrum:
        spectrum = self.osa.sweep(start_nm, stop_nm)
        self.evs.confirm()  # raises if the watchdog let the rings go cold meanwhile
        return spectrum

    def capture(self, window_s: tuple[float, float], least_averages: int = 1) -> Trace:
        if not self.awg.playing:
            raise InputError("a capture needs the AWG's trigger, and the AWG is off; call play() first")
        settings: dict[str, Any] = dict(self.config.capture)
        settings["averages"] = max(settings["averages"], least_averages)
        self.scope.configure(window_s=window_s, **settings)
        trace = self.scope.capture()
        self.awg.confirm()
        self.evs.confirm()
        for line in self.delay_lines:
            line.confirm()
        return trace

    def _by_output(self, volts: Array) -> Array:
        if np.shape(volts) != self._outputs.shape:
            raise InputError(f"heater voltages must have the shape {self._outputs.shape}, not {np.shape(volts)}")
        by_output = np.zeros(self.evs.outputs)
        by_output[self._outputs] = volts
        return by_output

    def _arrange(self, action: str, text: str, *, muted: bool = False, **values: Any) -> None:
        if self._arranged.get(action) == values:
            return
        self._arranged.pop(action, None)
        if muted:
            self.awg.mute()
        self.operator.ask(action, text, **values)
        self._arranged[action] = values
