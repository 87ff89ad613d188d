"""The frequency bench, open: phases in, the modes' powers out."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from pydantic import ValidationError

from ..drivers.data import Passband, Waveform
from ..drivers.errors import BadReading, BenchChanged, InputError
from ..physics.units import Array, thz_to_nm
from .bench import Bench, check_resolution
from .config_benches import FrequencyConfig
from .roles import SpectralFilter, SpectrumAnalyser, WaveformSource
from .station import Station

_TONE_PERIOD_S = 16e-9  # whole cycles of any whole GHz, in a length that the AWG accepts


class FrequencyBench(Bench):
    KIND = "frequency"
    _starts: int | None = None  # the AWG's count when the laser was last known to be locked

    def __init__(self, station: Station, config: FrequencyConfig) -> None:
        super().__init__(station)
        self.config = config
        self.awg: WaveformSource = station.instruments[config.awg]
        self.osa: SpectrumAnalyser = station.instruments[config.osa]
        self.filters: list[SpectralFilter] = [station.instruments[layer.filter] for layer in config.layers]
        self.adapt()

    def adapt(
        self,
        inputs_thz: Sequence[float] | None = None,
        classes: int | None = None,
        drives_vpp: Sequence[float] | None = None,
    ) -> None:
        """Use other input modes, only the first class modes, or other drives. The rules of lab.yaml still hold."""
        wanted = self.config.model_dump()
        wanted |= {"inputs_thz": inputs_thz or wanted["inputs_thz"], "classes_thz": wanted["classes_thz"][:classes]}
        for layer, vpp in zip(wanted["layers"], drives_vpp or (), strict=False):
            layer["drive_vpp"] = vpp
        try:
            self.config = config = FrequencyConfig.model_validate(wanted)
        except ValidationError as error:
            reason = error.errors()[0]["msg"].removeprefix("Value error, ")
            raise InputError(f"the frequency bench cannot take these modes or drives: {reason}") from None
        self.shape = (len(config.layers), len(config.inputs_thz))
        self._tones = tones(config, self.awg.sample_rate_hz)
        self.inputs, named = (
            np.rint((np.array(thz) - config.inputs_thz[0]) * 1e3 / config.spacing_ghz).astype(int)
            for thz in (config.inputs_thz, config.classes_thz)
        )
        self.outputs = np.append(named, np.setdiff1d(self.inputs + np.c_[-1:2], named))
        self.outputs_thz = config.inputs_thz[0] + self.outputs * config.spacing_ghz * 1e-3

    def read(self, phases_rad: Array) -> Array:
        """Give each layer's modes these phases, and return each class mode's power in mW.

        The sweep begins after every filter has settled.
        """
        config = self.config
        self._set(self._bands(phases_rad, None))
        return self._sweep(np.array(config.classes_thz + config.inputs_thz), span_nm(config))[: len(config.classes_thz)]

    def read_all(self, phases_rad: Array, passed: Array | None = None) -> Array:
        """The powers of `outputs`: the class modes, the other inputs and their neighbours. One sweep holds them all.

        Where `passed` is false, that filter blocks that mode.
        """
        self._set(self._bands(phases_rad, passed))
        return self._sweep(self.outputs_thz, self._around_nm(self.outputs_thz))

    def read_sideband(self, layer: int, order: int, lit: bool = True) -> float:
        """Send one mode to this layer's modulator, and only this sideband of it on from there. Gives its mW.

        Unless it is `lit`, it may lie under the OSA's floor.
        """
        config = self.config
        near_thz = config.inputs_thz[self.shape[1] // 2] + np.array([0, 1, -1]) * config.spacing_ghz * 1e-3
        carrier_thz, sideband_thz = float(near_thz[0]), float(near_thz[order])
        passes = [carrier_thz if index <= layer else sideband_thz for index in range(self.shape[0])]
        self._set([[Passband(thz, item.passband_ghz)] for thz, item in zip(passes, config.layers, strict=True)])
        return float(self._sweep(near_thz, self._around_nm(near_thz), lit)[order])

    def fingerprint(self) -> dict[str, Any]:
        """All that trained weights and equalised drives depend on. Take it before `adapt`."""
        units = self.identities()
        serials = [units[layer.filter]["serial"].partition("@")[0] for layer in self.config.layers]
        wiring = self.config.model_dump(mode="json", include={"spacing_ghz", "inputs_thz", "classes_thz", "layers"})
        return {"simulated": self.simulated, "filter_serials": serials} | wiring

    def _bands(self, phases_rad: Array, passed: Array | None) -> list[list[Passband]]:
        if np.shape(phases_rad) != self.shape or not np.isfinite(phases_rad).all():
            raise InputError(f"phases must be finite, with the shape {self.shape}")
        passed = np.ones(self.shape, bool) if passed is None else passed
        return [
            [
                Passband(thz, layer.passband_ghz, phase)
                for thz, phase, passes in zip(self.config.inputs_thz, phases, through, strict=True)
                if passes
            ]
            for layer, phases, through in zip(self.config.layers, phases_rad.tolist(), passed, strict=True)
        ]

    def _set(self, bands: list[list[Passband]]) -> None:
        check_resolution(self.config, self.osa)
        self.awg.confirm()  # what someone has turned off stays off
        if self.awg.play(self._tones) or self._starts is None:  # new levels alone do not restart it
            before, self._starts = self._starts, self.awg.starts
            if before is None:
                self.clock.sleep(self.config.reference.lock_s)
            elif before != self._starts:
                self._starts = None
                raise self._lock_lost()
        for shaper, profile in zip(self.filters, bands, strict=True):
            shaper.load(profile, wait=False)
        for shaper in self.filters:
            shaper.wait_settled()

    def _around_nm(self, modes_thz: Array) -> tuple[float, float]:
        margin_thz = 0.6e-3 * self.config.spacing_ghz  # takes in the gap beyond the last mode
        return thz_to_nm(float(modes_thz.max()) + margin_thz), thz_to_nm(float(modes_thz.min()) - margin_thz)

    def _sweep(self, modes_thz: Array, span: tuple[float, float], lit: bool = True) -> Array:
        spacing_thz = self.config.spacing_ghz * 1e-3
        spectrum = self.osa.sweep(*span)
        self.awg.confirm()
        spacing_nm = span[0] * spacing_thz / float(modes_thz.max())
        powers_mw = spectrum.band_power_mw(thz_to_nm(modes_thz), spacing_nm / 2)
        # The floor may be an offset or noise about zero, so take its RMS, in the darkest gap between modes.
        squared = replace(spectrum, power_mw=spectrum.power_mw**2)
        gaps = squared.band_power_mw(thz_to_nm(modes_thz + spacing_thz / 2), spacing_nm / 8)
        floor_mw = np.sqrt(gaps.min() * spectrum.resolution_nm / (spacing_nm / 8))
        if lit and not powers_mw.max() * spectrum.resolution_nm / (spacing_nm / 2) > 2 * floor_mw:
            raise BadReading(f"{self.config.osa} sees no modes above its floor; check the laser and the fibres")
        return powers_mw

    def restore(self) -> None:
        super().restore()
        if self._starts not in (None, self.awg.starts):
            self._starts = None
            raise self._lock_lost()

    def _lock_lost(self) -> BenchChanged:
        return BenchChanged(
            f"{self.config.awg} had stopped, so the laser lost its lock and the circuit's phases are new"
        )


def span_nm(config: FrequencyConfig) -> tuple[float, float]:
    """Every mode, and one spacing more on each side."""
    modes_thz, spacing_thz = config.classes_thz + config.inputs_thz, config.spacing_ghz * 1e-3
    return thz_to_nm(max(modes_thz) + spacing_thz), thz_to_nm(min(modes_thz) - spacing_thz)


def tones(config: FrequencyConfig, rate_hz: float) -> dict[int, Waveform]:
    phase, reference = 2e9 * np.pi * np.arange(round(_TONE_PERIOD_S * rate_hz)) / rate_hz, config.reference
    waveforms = {reference.awg_channel: Waveform(np.sin(reference.frequency_ghz * phase), reference.amplitude_vpp)}
    for layer in config.layers:
        waveforms[layer.awg_channel] = Waveform(np.sin(config.spacing_ghz * phase), layer.drive_vpp)
    return waveforms
