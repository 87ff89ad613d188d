"""The radar bench's physics: from the AWG, through the chip, to the scope and the OSA."""

import math
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy

from ..physics import echoes, modulators, signals
from ..physics.units import FWHM_PER_SIGMA, Array, from_db, sideband_nm
from .awg_outputs import AwgOutputs, crossing
from .chip import Chip, ChipDesign
from .instruments.evs import EvsTwin
from .measured_chip import CopiedChip, MeasuredChip
from .ports import AWG_BANDWIDTH_HZ, Physics, Signal, Surroundings
from .scene import Scene
from .settings import RadarTwinSettings

_GRID_HZ = 60e9  # the slowest grid that holds the modulators' harmonics
_ECHO_DRIVE_PER_V = 8.0  # from the AWG's peak volts to the modulator's phase, off the reference reflector
_AMPLIFIER_LIMIT = 1.6  # the receivers compress towards this phase
_LASER_MW, _BROADBAND_MW_PER_NM = 0.05, 0.05  # at the monitor tap


@dataclass(frozen=True)
class RadarWiring:
    chip: ChipDesign
    heater_outputs: Array  # the EVS output of each ring
    driven_by: dict[int, int]  # the AWG channel of each driven wavelength, in the antennas' order
    transmit_channel: int
    sync_channel: int
    fixed_delays_ps: tuple[float, ...]
    scope_channel: int
    scope_trigger: str
    measured: MeasuredChip | None = None  # the chip to copy, if it is not drawn


@dataclass(frozen=True)
class _Modulated:
    """One period of each channel's power, as a spectrum, and the wavelength that carries it.

    Spectra have single precision, which is twice as fast and errs by a thousandth of the least noise.
    """

    spectra: Array
    frequency_hz: Array
    rate_hz: float
    wavelength_nm: Array


class RadarPhysics(Physics):
    def __init__(self, wiring: RadarWiring, settings: RadarTwinSettings, surroundings: Surroundings) -> None:
        self._wiring, self._settings = wiring, settings
        self._clock, noise = surroundings.clock, surroundings.noise
        self._noise = noise
        self.chip, self._scene = Chip(wiring.chip, settings, noise), Scene(settings, noise)
        banks, channels = wiring.heater_outputs.shape
        self._channel_power = 1 + noise.spread("lasers", settings.channel_power_spread, channels)
        if wiring.measured:
            self.chip = CopiedChip(wiring.measured, wiring.chip, settings, noise)
            self._channel_power = wiring.measured.channel_power
        self._lit = np.ones(channels)
        self._bias = noise.spread("bias", settings.bias_spread_rad, channels)
        self._gain_v = settings.full_signal_v * (1 + noise.spread("detectors", settings.detector_spread, banks))
        self._dark_v = noise.spread("dark", settings.dark_spread_v, banks).sum()
        self._loss_db_per_ps = settings.delay_loss_db / 560 * noise.stream("delay loss").choice([-1, 1], banks)
        cables_ps = noise.stream("cables").uniform(30e3, 50e3)
        self._path_ps = noise.spread("paths", settings.path_spread_ps, banks) + wiring.fixed_delays_ps + cables_ps
        self._clock_ratio = 1 + float(noise.spread("clocks", settings.clock_spread, 1)[0])  # the AWG's to the scope's
        self.motors: dict[int, Callable[[], float]] = {}  # the position of each motorised line, by bank
        self._hands: dict[str, Any] = {  # all that the operator can change
            "wiring": "playback",
            "light": "lasers",
            "modulation": "intensity",
            "monitor": 0,
            "moved_s": 0.0,
            "target": None,
            "angle_deg": 0.0,
            "outline_m": None,
            "placed_s": 0.0,
            "knobs_ps": [0.0] * banks,
        }
        self._awg = AwgOutputs({})
        self.range_noise = settings.scope_noise
        self.on_burst: Callable[[], None] = lambda: None
        self._modulated: _Modulated | None = None

    def state(self) -> dict[str, Any]:
        return self._hands

    def restore(self, state: dict[str, Any]) -> None:
        self._hands |= state

    def operate(self, action: str, values: dict[str, Any]) -> None:
        """Do as the operator would."""
        hands, now = self._hands, self._clock.now()
        match action, values:
            case "wiring", {"state": "antennas" | "playback" | "spectrum" as state}:
                hands["wiring"] = state
            case "light", {"source": "lasers" | "broadband" | "both" as source}:
                hands["light"] = source
            case "modulation", {"mode": "intensity" | "upper sideband" | "lower sideband" as mode}:
                hands["modulation"] = mode
            case "monitor", {"bank": int(bank)} if 0 <= bank < len(self._gain_v):
                if bank != hands["monitor"]:  # what is in place already is left alone
                    hands |= {"monitor": bank, "moved_s": now}
            case "delay", {"bank": int(bank), "delay_ps": delay_ps} if 0 <= bank < len(self._gain_v):
                hands["knobs_ps"][bank] = float(delay_ps)
            case "target", {"target": str(target), "angle_deg": angle} if "outline_m" in values or target in (
                *echoes.LETTERS,
                "reflector",
            ):
                placed = {"target": target, "angle_deg": float(angle), "outline_m": values.get("outline_m")}
                if any(hands[key] != value for key, value in placed.items()):
                    hands |= placed | {"placed_s": now}
            case _:
                raise ValueError(f"the radar bench has no action {action} with {values}")
        self._modulated = None

    def darken(self, channels: Collection[int]) -> None:
        """These lasers are off, and the others on. With all of them off, so is the broadband source."""
        self._lit[:] = 1
        self._lit[list(channels)] = 0
        self._modulated = None

    def apply_volts(self, volts: Array) -> None:
        self.chip.heat(self._clock.now(), volts[self._wiring.heater_outputs])

    def apply_awg(self, outputs: dict[int, Signal]) -> None:
        self._awg, self._modulated = AwgOutputs(outputs), None
        if self._awg.once:
            self.on_burst()
            self.apply_awg({})

    def true_weights(self, time_s: float, sideband_ghz: float = 0.0) -> Array:
        """The share of each channel that each bank passed at that time. For scoring only."""
        return self.chip.transmission(time_s, sideband_nm(self.chip.channels_nm, sideband_ghz))

    def true_delays_ps(self) -> Array:
        """Of each tap, now. For scoring only."""
        return np.asarray(self._path_ps + self._lines_ps())

    def floor_weights(self, volts: Array, evs: EvsTwin | None) -> Array:
        """What a perfect model would mean by these heater voltages, and what DAC steps and fast temperature make of it.

        As (2, vectors, banks, channels). For scoring only. A user's own source, with no `evs`, counts as exact.
        """
        rng, outputs, pairs = self._noise.stream("floor"), self._wiring.heater_outputs, []
        for setting in volts:
            asked = np.zeros(evs.outputs if evs else outputs.max() + 1)
            asked[outputs] = setting
            fast_k = rng.normal(0, self._settings.fast_temperature_k) * self._noise.on
            states = zip(evs.exact_and_stepped(asked) if evs else (asked, asked), (0.0, fast_k), strict=True)
            at_nm = [self.chip.settled_nm(given[outputs], kelvin) for given, kelvin in states]
            pairs.append([self.chip.passed(nm, self.chip.channels_nm) for nm in at_nm])
        return np.swapaxes(pairs, 0, 1)

    def spectrum_mw(self, time_s: float, wavelength_nm: Array, resolution_nm: float) -> Array:
        settings, hands, rng = self._settings, self._hands, self._noise.at("osa", time_s)
        true_nm = wavelength_nm - settings.axis_offset_nm - rng.normal(0, settings.axis_jitter_nm)
        bank = slice(hands["monitor"], hands["monitor"] + 1)
        power_mw = np.zeros(true_nm.size)
        if hands["light"] != "lasers" and self._lit.any():
            width = resolution_nm / FWHM_PER_SIGMA / max(true_nm[1] - true_nm[0], 1e-6)
            passed = scipy.ndimage.gaussian_filter1d(self.chip.transmission(time_s, true_nm, bank)[0], min(width, 100))
            level = 1 + rng.normal(0, settings.level_noise, true_nm.size)
            power_mw += _BROADBAND_MW_PER_NM * resolution_nm * passed * level
        if hands["light"] != "broadband":
            lines_nm = self.chip.channels_nm
            lines_mw = _LASER_MW * self._lit * self._channel_power * self.chip.transmission(time_s, lines_nm, bank)[0]
            lines_mw *= 1 + rng.normal(0, settings.level_noise, lines_nm.size)
            # A Gaussian whose equivalent width is the resolution.
            power_mw += lines_mw @ np.exp(-np.minimum(np.pi * ((true_nm - lines_nm[:, None]) / resolution_nm) ** 2, 50))
        fibre_db = self._noise.at("fibre", hands["moved_s"]).uniform(-1, 1) * settings.fibre_spread_db
        floor_mw = from_db(settings.noise_floor_dbm) * resolution_nm / 0.02
        return np.asarray(power_mw * from_db(fibre_db) + floor_mw * rng.normal(1, 1, true_nm.size))

    def period_s(self) -> float:
        return self._awg.samples / self._awg.rate_hz

    def edge_s(self, source: str, level_v: float, slope: str) -> float | None:
        if source == self._wiring.scope_trigger:
            return self._awg.edge_s(self._wiring.sync_channel, level_v, slope)
        if source != f"CHAN{self._wiring.scope_channel}" or not self._awg.volts:
            return None
        light = self._light()
        index = crossing(np.fft.irfft(self._detected(light, self._clock.now())) + self._dark_v, level_v, slope)
        return None if index is None else index / light.rate_hz

    def volts(self, channel: int, time_s: Array, bandwidth_hz: float, shots: int, at_s: float) -> Array:
        settings, awg = self._settings, self._awg
        rng = self._noise.at(f"detectors {channel}", at_s)
        noise_v = rng.normal(0, settings.detector_noise * settings.full_signal_v / math.sqrt(shots), time_s.shape)
        if channel == self._wiring.scope_channel:
            light = self._light()
            spectrum, rate_hz, offset_v = self._detected(light, at_s), light.rate_hz, self._dark_v
        elif f"CHAN{channel}" == self._wiring.scope_trigger and self._wiring.sync_channel in awg.volts:
            spectrum, rate_hz, offset_v = np.fft.rfft(awg.volts[self._wiring.sync_channel]), awg.rate_hz, 0.0
        else:
            return noise_v
        frequency_hz = np.arange(spectrum.size, dtype=np.float32) * (rate_hz / 2 / (spectrum.size - 1))
        spectrum *= signals.low_pass(frequency_hz, bandwidth_hz)
        # Averaging turns jitter into a blur, and leaves a little of it.
        jitter_s = settings.jitter_ps * 1e-12
        spectrum *= np.exp(-2 * (1 - 1 / shots) * (np.pi * jitter_s * frequency_hz) ** 2)
        index = (
            awg.within(time_s * self._clock_ratio + rng.normal(0, jitter_s / math.sqrt(shots), (len(time_s), 1)))
            * rate_hz
        )
        return np.asarray(signals.sample_periodic(spectrum, index) + offset_v + noise_v)

    def _detected(self, light: _Modulated, at_s: float) -> Array:
        """The spectrum of the combiner's output."""
        lines_ps = self._lines_ps()
        gains_v = self._gain_v * from_db(self._loss_db_per_ps * (lines_ps - 280))
        weights = gains_v[:, None] * self.chip.transmission(at_s, light.wavelength_nm)
        return signals.delay_and_sum(light.spectra, light.frequency_hz, weights, (self._path_ps + lines_ps) * 1e-12)

    def _lines_ps(self) -> Array:
        knobs = enumerate(self._hands["knobs_ps"])
        return np.array([self.motors[bank]() if bank in self.motors else knob for bank, knob in knobs])

    def _light(self) -> _Modulated:
        light = self._modulated = self._modulated or self._modulate()
        return light

    def _modulate(self) -> _Modulated:
        settings, hands, carriers_nm = self._settings, self._hands, self.chip.channels_nm
        factor = math.ceil(_GRID_HZ / self._awg.rate_hz)
        points, rate_hz = self._awg.samples * factor, self._awg.rate_hz * factor
        frequency_hz = np.fft.rfftfreq(points, 1 / rate_hz)

        extinction, mode = float(from_db(-settings.extinction_db)), hands["modulation"]
        spectra, wavelength_nm = np.zeros((carriers_nm.size, frequency_hz.size), np.complex64), carriers_nm.copy()
        drives = self._drives(frequency_hz, points, self._awg.samples)
        for channel, bias in enumerate(self._bias.tolist()):
            if (drive := drives.get(channel)) is None:  # steady light
                steady = modulators.intensity(np.zeros(()), bias, extinction) if mode == "intensity" else extinction
                spectra[channel, 0] = points * steady
            elif mode == "intensity":
                spectra[channel] = scipy.fft.rfft(modulators.intensity(scipy.fft.irfft(drive), bias, extinction))
            else:
                envelope = np.abs(signals.analytic(drive, points))
                spectra[channel] = scipy.fft.rfft(modulators.single_sideband(envelope) + extinction)
                if (energy := np.abs(drive) ** 2).any():
                    centre_ghz = np.average(frequency_hz, weights=energy) * 1e-9
                    side = 1 if mode == "upper sideband" else -1
                    wavelength_nm[channel] = sideband_nm(carriers_nm[channel], side * centre_ghz)
        spectra *= (self._lit * self._channel_power * (hands["light"] != "broadband")).astype(np.float32)[:, None]
        spectra *= signals.low_pass(frequency_hz.astype(np.float32), settings.detector_bandwidth_ghz * 1e9)
        return _Modulated(spectra, frequency_hz, rate_hz, wavelength_nm)

    def _drives(self, frequency_hz: Array, points: int, samples: int) -> dict[int, Array]:
        """The spectrum of each driven modulator's phase, by its channel."""
        wiring, hands, band_hz = self._wiring, self._hands, frequency_hz[: samples // 2]

        def played(channel: int, rad_per_v: float) -> Array:
            spectrum = np.zeros(frequency_hz.size, np.complex64)
            if channel in self._awg.volts:
                gain = signals.low_pass(band_hz.astype(np.float32), AWG_BANDWIDTH_HZ) * (rad_per_v * points / samples)
                spectrum[: band_hz.size] = (
                    scipy.fft.rfft(self._awg.volts[channel].astype(np.float32))[: band_hz.size] * gain
                )
            return spectrum

        if hands["wiring"] == "playback":
            return {channel: played(given, np.pi / self._settings.v_pi) for channel, given in wiring.driven_by.items()}
        drives = {}
        if hands["wiring"] == "antennas":
            sent = played(wiring.transmit_channel, _ECHO_DRIVE_PER_V)
            responses = self._scene.responses(
                hands["target"], hands["outline_m"], hands["angle_deg"], hands["placed_s"], band_hz
            )
            for channel, response in zip(wiring.driven_by, responses, strict=False):
                echo = signals.analytic(sent * np.pad(response, (0, sent.size - response.size)), points)
                size = np.abs(echo) / _AMPLIFIER_LIMIT + 1e-12
                drives[channel] = scipy.fft.rfft(echo.real * np.tanh(size) / size)
        return drives
