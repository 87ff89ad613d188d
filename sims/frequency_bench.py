"""The frequency bench's physics: a laser's spectrum through filters and phase modulators, GHz by GHz."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy

from ..physics import modulators
from ..physics.units import FWHM_PER_SIGMA, Array, from_db, nm_to_thz
from .clocks import Timeline
from .noise import RandomWalk
from .ports import Physics, Profile, Signal, Surroundings
from .settings import FrequencyTwinSettings

_LASER_MW_PER_GHZ = 4.93e-3  # gives 144 µW in four modes of the default passband
_ORDERS = 6
_CELLS = 256  # of mode spacing, after which the hidden errors repeat


@dataclass(frozen=True)
class FrequencyWiring:
    mode_thz: float  # any one of the modes
    spacing_ghz: int
    reference_ghz: int
    reference_channel: int
    drive_channels: tuple[int, ...]  # one for each layer


def _tone(signal: Signal | None) -> tuple[int, complex]:
    """The strongest tone, in whole GHz and complex peak volts."""
    if signal is None:
        return 0, 0j
    spectrum = np.fft.rfft(signal.volts)
    line = 1 + int(np.abs(spectrum[1:]).argmax())
    return round(line * signal.rate_hz / signal.volts.size * 1e-9), complex(2 * spectrum[line] / signal.volts.size)


class FrequencyPhysics(Physics):
    def __init__(self, wiring: FrequencyWiring, settings: FrequencyTwinSettings, surroundings: Surroundings) -> None:
        self._wiring, self._settings = wiring, settings
        self._clock, noise = surroundings.clock, surroundings.noise
        self._noise = noise
        layers = len(wiring.drive_channels)
        self._amplitude = 1 + noise.spread("modes", settings.amplitude_spread, _CELLS)
        self._gain = 1 + noise.spread("osa gain", settings.mode_gain_spread, _CELLS)
        self._v_pi = settings.v_pi * (1 + noise.spread("v pi", settings.v_pi_spread, layers))
        self._harmonic = 10 ** (settings.second_harmonic_dbc / 20) * np.exp(
            1j * noise.spread("harmonic", np.pi, layers)
        )
        self._drift = RandomWalk(noise.stream("drift"), settings.drift_rad_in_an_hour * noise.on, (layers, _CELLS))
        sigma = settings.filter_resolution_ghz / FWHM_PER_SIGMA
        blur = np.exp(-0.5 * (np.arange(-round(4 * sigma), round(4 * sigma) + 1) / sigma) ** 2)
        self._blur = blur / blur.sum()
        self._profiles: list[Timeline[Profile | None]] = [Timeline(None, 8) for _ in range(layers)]
        self._locked, self._locks, self._able, self.lit = False, 0, True, True
        self._relock()
        self.apply_awg({})

    def state(self) -> dict[str, Any]:
        return {"locked": self._locked, "locks": self._locks}

    def restore(self, state: dict[str, Any]) -> None:
        self._locked, self._locks = state["locked"], state["locks"]
        self._relock()

    def apply_profile(self, layer: int, time_s: float, profile: Profile) -> None:
        self._profiles[layer].set(time_s, profile)

    def hold_lock(self, able: bool) -> None:
        """Whether the laser is able to follow its reference."""
        self._able = able
        self._follow_reference()

    def apply_awg(self, outputs: dict[int, Signal]) -> None:
        ghz, volts = _tone(outputs.get(self._wiring.reference_channel))
        self._referenced = ghz == self._wiring.reference_ghz and abs(volts) > 0.02
        self._follow_reference()
        self._mixers = []
        for channel, v_pi, harmonic in zip(self._wiring.drive_channels, self._v_pi, self._harmonic, strict=True):
            ghz, volts = _tone(outputs.get(channel))
            sidebands = modulators.phase_sidebands(np.pi * abs(volts) / v_pi, _ORDERS, harmonic)
            sine_phase = np.angle(volts) + np.pi / 2
            self._mixers.append((sidebands * np.exp(1j * sine_phase * np.arange(-_ORDERS, _ORDERS + 1)), ghz))

    def spectrum_mw(self, time_s: float, wavelength_nm: Array, resolution_nm: float) -> Array:
        settings, rng = self._settings, self._noise.at("osa", time_s)
        axis_ghz = nm_to_thz(wavelength_nm) * 1e3
        reach_ghz = sum(_ORDERS * step + self._blur.size for _, step in self._mixers)  # all that can mix into view
        grid_ghz = np.arange(int(axis_ghz[-1]) - reach_ghz, int(axis_ghz[0]) + reach_ghz)
        cell = np.rint((grid_ghz - self._wiring.mode_thz * 1e3) / self._wiring.spacing_ghz).astype(int) % _CELLS

        phases = self._path + self._drift.at(time_s) + rng.normal(0, settings.jitter_rad, self._path.shape)
        if not self._locked:
            phases = self._noise.stream("unlocked", round(abs(time_s) * 1e6)).uniform(0, 2 * np.pi, phases.shape)
        field = np.sqrt(_LASER_MW_PER_GHZ * self.lit) * self._amplitude[cell]
        for profiles, phasors, (sidebands, step) in zip(self._profiles, np.exp(1j * phases), self._mixers, strict=True):
            field = modulators.mix(field * phasors[cell] * self._filter(profiles.at(time_s), grid_ghz), sidebands, step)

        loss = from_db(-settings.loss_db)
        level = np.maximum(self._gain * (1 + rng.normal(0, settings.mode_noise, _CELLS)), 0)
        density = np.abs(field) ** 2 * level[cell] * loss
        resolution_ghz = resolution_nm * axis_ghz[0] / wavelength_nm[0]
        if resolution_ghz > 1:  # a finer one changes nothing on this grid
            density = scipy.ndimage.gaussian_filter1d(density, resolution_ghz / np.sqrt(2 * np.pi))
        density = np.interp(axis_ghz, grid_ghz, density)
        density += _LASER_MW_PER_GHZ * loss * from_db(-settings.snr_db) * rng.normal(1, 1, density.size)
        return np.asarray(density * resolution_ghz)

    def _follow_reference(self) -> None:
        was_locked, self._locked = self._locked, self._referenced and self._able
        if self._locked and not was_locked:
            self._locks += 1
            self._relock()

    def _relock(self) -> None:
        shape = (len(self._profiles), _CELLS)
        self._path = self._noise.stream("path", self._locks).uniform(0, self._settings.path_phase_rad, shape)

    def _filter(self, profile: Profile | None, grid_ghz: Array) -> Array:
        if profile is None:
            return np.zeros(grid_ghz.size)
        rows = grid_ghz - profile.start_ghz
        amplitude = profile.amplitude.take(rows, mode="clip") * ((rows >= 0) & (rows < profile.amplitude.size))
        phase = profile.phase_rad.take(rows, mode="clip") % (2 * np.pi)
        amplitude *= from_db(-self._settings.phase_loss_db * phase / (4 * np.pi))
        phase += self._settings.phase_nonlinearity * 2 * np.pi * np.sin(phase / 2)
        return np.convolve(amplitude * np.exp(1j * phase), self._blur, "same")
