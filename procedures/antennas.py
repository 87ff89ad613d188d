"""The antennas, as the first layer's signals."""

from collections.abc import Mapping, Sequence

import numpy as np

from ..calibration import CalibrationError
from ..calibration.soundings import Sounding, sound_pulse
from ..drivers.data import Waveform
from ..lab import RadarBench
from ..lab.config_benches import ChipLayer
from ..physics.echoes import pulse_envelope
from ..physics.units import Array
from .feeds import Present, Signal

_QUIET_S = 4e-9  # before every echo
_MOST_APART_PS = 400  # a reflector that is 4 cm off centre gives this


class Antennas:
    """Live echoes of scenes, each a target and its angle, in units of the reference reflector's echo.

    It is both the source and the feed.
    """

    gain_change = 0.25  # the room's clutter adds to the reflector's echo with a new phase each time
    test_averages, rounding, copies = 512, 0.0, 1

    def __init__(
        self,
        bench: RadarBench,
        setting: ChipLayer,
        scenes: Sequence[tuple[str, float]],
        samples: int,
        outlines_m: Mapping[str, Array] | None = None,
    ) -> None:
        self._bench, self.setting, self._scenes, self._outlines_m = bench, setting, scenes, outlines_m or {}
        self.count, self.samples = len(scenes), samples
        self.scales, self.factors = np.ones((1, len(bench.config.inputs))), np.ones((1, self.count))
        self.spans: Sequence[tuple[int, int]] = [(n * samples, (n + 1) * samples) for n in range(self.count)]

        spacing_s, rate_hz, pulse = setting.tap_spacing_ps * 1e-12, bench.awg.sample_rate_hz, bench.config.pulse
        duration_s = (samples + 2 * len(bench.config.banks)) * spacing_s + 2 * _QUIET_S
        time_s = np.arange(bench.awg.fit_length(int(duration_s * rate_hz))) / rate_hz - _QUIET_S
        shape = pulse_envelope(time_s, pulse.bandwidth_ghz * 1e9) * np.cos(2e9 * np.pi * pulse.centre_ghz * time_s)
        self._waveforms = {pulse.awg_channel: Waveform(shape, pulse.amplitude_vpp)}
        self._period = time_s.size / rate_hz / spacing_s
        self.quiet, self.per_sample = int(_QUIET_S / spacing_s), round(spacing_s / 25e-12)
        self.test_window = (0.0, int(self._period) + 5)

    def repeat(self, most: int) -> int:
        return 1

    def test_signal(self) -> Present:
        return self._scene("reflector", 0.0)

    def sound(self, traces: Array) -> Sounding:
        found = sound_pulse(traces, self.per_sample, self._period)
        found.arrivals[:] -= (self.samples - 1) / 2  # the reflector stands in the middle of a scene
        if (apart_ps := found.inputs_late.max() * self.setting.tap_spacing_ps) > _MOST_APART_PS:
            raise CalibrationError(
                f"the reflector's echo comes {apart_ps:.0f} ps later on input {found.inputs_late.argmax()}; "
                "centre the reflector, and match the antenna pairs' distances and cables"
            )
        return found

    def signal(self, group: int, first: int, stop: int) -> Signal:
        return Signal(self._scene(*self._scenes[first // self.samples]))

    def _scene(self, target: str, angle_deg: float) -> Present:
        def present() -> None:
            self._bench.wire("antennas")
            self._bench.modulate(self.setting.sideband_ghz)
            self._bench.place(target, angle_deg, self._outlines_m.get(target))
            self._bench.play(self._waveforms)

        return present
