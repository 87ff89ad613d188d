"""What a layer's inputs come from: the AWG's playback, or the antennas."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from ..drivers.data import Waveform
from ..drivers.errors import InputError
from ..lab import RadarBench
from ..lab.config_benches import ChipLayer
from ..physics.echoes import pulse_envelope
from ..physics.units import Array

QUIET_S = 4e-9  # with no signal, before the first sample of every input
_LONGEST_S = 250e-6


@dataclass(frozen=True)
class Stimulus:
    """`present` puts a signal on the chip's inputs. Its rise above the quiet level, times `scales`, is the input."""

    present: Callable[[], None]
    scales: Array


class Feed(Protocol):
    count: int  # of inputs
    samples: int  # in each, with padding
    period_s: float
    gain_change: float  # more than the test pulse's height changes by chance
    pulse_index: float  # the sample at which the test pulse arrives

    def test_pulse(self) -> Stimulus:
        """One sample of height `1 / scale`, on every input at once."""

    def stimuli(self, index: int) -> Iterator[Stimulus]:
        """One input, in as many groups of channels as the chip needs."""


def loop_samples(bench: RadarBench, setting: ChipLayer, samples: int) -> int:
    """The AWG samples that hold an input, the taps' spread and the quiet time. Raises if too many."""
    duration_s = (samples + 2 * len(bench.config.banks)) * setting.tap_spacing_ps * 1e-12 + 2 * QUIET_S
    if duration_s > _LONGEST_S:
        raise InputError(f"an input of {samples:,} samples lasts over {_LONGEST_S * 1e6:g} µs; cut it into several")
    return bench.awg.fit_length(int(duration_s * bench.awg.sample_rate_hz))


class Playback:
    """Stored inputs, as (inputs, channels, samples), each channel scaled to fill the modulators' range."""

    pulse_index, gain_change = 0.0, 0.12
    _EDGE = 0.75  # of a sample's time; sharper edges ring, and softer ones blur
    _PULSE_HEIGHT = 0.6  # a gain measured here splits the error of the modulators' curvature

    def __init__(self, bench: RadarBench, setting: ChipLayer, inputs: Array) -> None:
        self._bench, self._setting, self._inputs = bench, setting, inputs
        self.count, _, self.samples = inputs.shape
        self._time_s = np.arange(loop_samples(bench, setting, self.samples)) / bench.awg.sample_rate_hz
        self.period_s = self._time_s.size / bench.awg.sample_rate_hz

    def test_pulse(self) -> Stimulus:
        pulse = np.full((len(self._bench.config.inputs), 1), self._PULSE_HEIGHT)
        return Stimulus(self._player(pulse), 1 / pulse[:, 0])

    def stimuli(self, index: int) -> Iterator[Stimulus]:
        width = len(self._bench.config.inputs)
        for first in range(0, self._inputs.shape[1], width):
            group = self._inputs[index, first : first + width]
            group = np.pad(group, [(0, width - len(group)), (0, 0)])
            scales = np.abs(group).max(axis=1)
            if self._setting.sideband_ghz:
                scales = np.ptp(np.pad(group, [(0, 0), (0, 1)]), axis=1)
            yield Stimulus(self._player(group / np.where(scales > 0, scales, 1)[:, None]), scales)

    def _player(self, levels: Array) -> Callable[[], None]:
        bench, setting = self._bench, self._setting
        levels = np.pad(levels, [(0, 0), (1, 2)])
        if setting.sideband_ghz:
            # A detector gives a sideband's power, which has no sign: the quiet level rises to make room.
            levels = np.sqrt(levels - levels.min(axis=1, keepdims=True))
        # Each sample is flat in its middle, and blends smoothly into the next over the rest.
        index, phase = np.divmod(self._time_s / (setting.tap_spacing_ps * 1e-12), 1)
        blend = np.sin(np.pi / 2 * np.clip((phase - 0.5) / self._EDGE + 0.5, 0, 1)) ** 2
        before = np.minimum(index.astype(int), levels.shape[1] - 2)
        envelopes = np.clip(levels[:, before] * (1 - blend) + levels[:, before + 1] * blend, -1, 1)  # for rounding
        cycles = round(setting.sideband_ghz * 1e9 * self.period_s)  # whole ones, as the waveform loops
        shapes = envelopes * np.cos(2 * np.pi * cycles * self._time_s / self.period_s)
        inputs = zip(bench.config.inputs, shapes, strict=True)
        waveforms = {item.awg_channel: Waveform(shape, bench.config.playback_vpp) for item, shape in inputs}

        def present() -> None:
            bench.wire("playback")
            bench.modulate(setting.sideband_ghz)
            bench.play(waveforms)

        return present


class Antennas:
    """Live echoes of scenes, each a target and its angle, in units of the reference reflector's echo."""

    gain_change = 0.25  # the room's clutter adds to the reflector's echo with a new phase each time

    def __init__(
        self,
        bench: RadarBench,
        setting: ChipLayer,
        scenes: Sequence[tuple[str, float]],
        samples: int,
        outlines_m: Mapping[str, Array] | None = None,
    ) -> None:
        self._bench, self._setting, self._scenes, self._outlines_m = bench, setting, scenes, outlines_m or {}
        self.count, self.samples, self.pulse_index = len(scenes), samples, (samples - 1) / 2
        time_s = np.arange(loop_samples(bench, setting, samples)) / bench.awg.sample_rate_hz
        self.period_s = time_s.size / bench.awg.sample_rate_hz
        pulse, time_s = bench.config.pulse, time_s - QUIET_S
        shape = pulse_envelope(time_s, pulse.bandwidth_ghz * 1e9) * np.cos(2e9 * np.pi * pulse.centre_ghz * time_s)
        self._waveforms = {pulse.awg_channel: Waveform(shape, pulse.amplitude_vpp)}

    def test_pulse(self) -> Stimulus:
        return self._scene("reflector", 0.0)

    def stimuli(self, index: int) -> Iterator[Stimulus]:
        yield self._scene(*self._scenes[index])

    def _scene(self, target: str, angle_deg: float) -> Stimulus:
        def present() -> None:
            self._bench.wire("antennas")
            self._bench.modulate(self._setting.sideband_ghz)
            self._bench.place(target, angle_deg, self._outlines_m.get(target))
            self._bench.play(self._waveforms)

        return Stimulus(present, np.ones(len(self._bench.config.inputs)))
