"""The frequency bench, open: phases in, the modes' powers out."""

from dataclasses import replace

import numpy as np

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
        self.shape = (len(config.layers), len(config.inputs_thz))
        self._modes_thz = np.array(config.classes_thz + config.inputs_thz)
        self._tones = tones(config, self.awg.sample_rate_hz)

    def read(self, phases_rad: Array) -> Array:
        """Give each layer's modes these phases, and return each class mode's power in mW.

        The sweep begins after every filter has settled.
        """
        if np.shape(phases_rad) != self.shape or not np.isfinite(phases_rad).all():
            raise InputError(f"phases must be finite, with the shape {self.shape}")
        config = self.config
        check_resolution(config, self.osa)
        self.awg.confirm()  # what someone has turned off stays off
        if self.awg.play(self._tones) or self._starts is None:
            before, self._starts = self._starts, self.awg.starts
            if before not in (None, self._starts):
                self._starts = None
                raise self._lock_lost()
            self.clock.sleep(config.reference.lock_s)
        for layer, shaper, phases in zip(config.layers, self.filters, phases_rad.tolist(), strict=True):
            modes = zip(config.inputs_thz, phases, strict=True)
            shaper.load([Passband(thz, layer.passband_ghz, phase) for thz, phase in modes], wait=False)
        for shaper in self.filters:
            shaper.wait_settled()

        spacing_thz = config.spacing_ghz * 1e-3
        start_nm, stop_nm = span_nm(config)
        spectrum = self.osa.sweep(start_nm, stop_nm)
        self.awg.confirm()
        spacing_nm = start_nm * spacing_thz / float(self._modes_thz.max())
        powers_mw = spectrum.band_power_mw(thz_to_nm(self._modes_thz), spacing_nm / 2)
        # The floor may be an offset or noise about zero, so take its RMS, in the darkest gap between modes.
        squared = replace(spectrum, power_mw=spectrum.power_mw**2)
        gaps = squared.band_power_mw(thz_to_nm(self._modes_thz + spacing_thz / 2), spacing_nm / 8)
        floor_mw = np.sqrt(gaps.min() * spectrum.resolution_nm / (spacing_nm / 8))
        if not powers_mw.max() * spectrum.resolution_nm / (spacing_nm / 2) > 2 * floor_mw:
            raise BadReading(f"{config.osa} sees no modes above its floor; check the laser and the fibres")
        return powers_mw[: len(config.classes_thz)]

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
