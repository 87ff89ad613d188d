"""Stored signals from the AWG: predistorted for the modulators, and many inputs to a waveform."""

from collections.abc import Sequence
from functools import cache

import numpy as np
import scipy

from ..calibration import CalibrationError
from ..calibration.soundings import (
    LEVELS,
    PILOT_QUIET,
    Sounding,
    arrival,
    blended,
    make_pilot,
    sound_pilot,
    straightened,
)
from ..drivers.data import Waveform
from ..lab import RadarBench
from ..lab.config_benches import ChipLayer
from ..physics.signals import rounded
from ..physics.units import Array
from .feeds import Present, Signal

_MOST_AWG_SAMPLES = 2**19  # what an M8194A holds; a longer waveform would save no time worth having
_PATHS_S = (-0.1e-6, 2e-6)  # from the trigger to the detectors; the longest is 400 m of fibre
_MOST_APART, _APART_PS = 16, 1.5  # between the inputs: in samples, and what is left alone
_CODES = 127  # to each side, on both AWGs
_PILOT, _LEAD = 1536, 96
_PEDESTAL = 0.04  # of a sideband's power. Its amplitude would have a kink at 0, and so a wide band
_BLOCK = 2**14  # AWG samples that are worked on together, since they stay in the processor's cache
_STRAIGHT = 0.001  # RMS, of the range


class Player:
    """A source whose levels, from 0 to 1, become optical power in proportion. Its test signal is the pilot.

    `drives` is each input's AWG sample against `LEVELS`. Call `locate` before the test signal is used.
    """

    quiet, gain_change, test_averages = 40, 0.12, 256
    test_window: tuple[float, int]

    def __init__(self, bench: RadarBench, setting: ChipLayer, drives: Array | None = None) -> None:
        self._bench, self.setting, self._taps = bench, setting, len(bench.config.banks)
        nominal = np.sqrt(_PEDESTAL + (1 - _PEDESTAL) * LEVELS) if setting.sideband_ghz else 2 * LEVELS - 1
        self.drives = np.tile(nominal, (len(bench.config.inputs), 1)) if drives is None else drives
        self._awg_samples = setting.tap_spacing_ps * 1e-12 * bench.awg.sample_rate_hz  # in each of ours
        self.most_samples = int(_MOST_AWG_SAMPLES / self._awg_samples) - self.quiet - 2 * self._taps - 4 - _MOST_APART
        self._pilot = make_pilot(min(_PILOT, self.most_samples - _LEAD))
        self.per_sample = 2 * int(np.clip(round(setting.tap_spacing_ps / 50), 4, 8))
        # What the AWG's steps leave, as a share of the range. The detector beats them down from around a carrier.
        self.rounding = (0.16 if setting.sideband_ghz else 0.05) / _CODES
        self.waits = np.zeros(len(self.drives))  # of each input, in samples, so that all arrive together
        self._test: Present | None = None

    def beacon(self) -> tuple[Present, int]:
        """The pilot in a loop longer than any path, and a window, in samples, that holds it twice."""
        loop = max(self._pilot.size + _LEAD, round((_PATHS_S[1] - _PATHS_S[0]) / (self.setting.tap_spacing_ps * 1e-12)))
        present, self._loop = self._play_pilot(loop - self._pilot.size)
        return present, 2 * int(self._loop) + self._pilot.size + _LEAD

    def timing(self, trace: Array) -> tuple[float, float]:
        """From the beacon's trace: the path's delay in seconds, and by what share the scope's clock runs fast."""
        size, loop = (self._pilot.size + 16) * self.per_sample, self._loop * self.per_sample
        first = arrival(trace[: int(loop) + size], self.per_sample, self._pilot)
        start = int(first + loop) - 8 * self.per_sample
        again = start + arrival(trace[start : start + size], self.per_sample, self._pilot)
        point_s = self.setting.tap_spacing_ps * 1e-12 / self.per_sample
        return (first * point_s - _PATHS_S[0]) % ((again - first) * point_s) + _PATHS_S[0], (again - first) / loop - 1

    def locate(self, path_s: float) -> None:
        spacing_s = self.setting.tap_spacing_ps * 1e-12
        self.test_window = (path_s / spacing_s - _LEAD, self._pilot.size + 3 * _LEAD // 2 + self._taps)

    def test_signal(self) -> Present:
        self._test = self._test or self._play_pilot(_LEAD)[0]
        return self._test

    def sound(self, traces: Array) -> Sounding:
        return sound_pilot(traces, self.per_sample, self._pilot, _LEAD)

    def straighten(self, sounding: Sounding) -> bool:
        """Correct the drives if the modulators' responses are bent. Tells whether they were."""
        assert sounding.responses is not None
        if bent := sounding.bends.max() > _STRAIGHT:
            self.drives, self._test = straightened(self.drives, sounding.responses), None
        return bool(bent)

    def bring_together(self, sounding: Sounding) -> bool:
        """Make the early inputs wait, if their cables differ. Tells whether they did."""
        late, spacing_ps = sounding.inputs_late, self.setting.tap_spacing_ps
        if apart := late.max() * spacing_ps > _APART_PS:
            self.waits, self._test = self.waits - late - (self.waits - late).min(), None
        if self.waits.max() > _MOST_APART:
            raise CalibrationError(
                f"input {self.waits.argmin()} comes {self.waits.max() * spacing_ps:.0f} ps after the others; "
                f"match their cables to {_MOST_APART * spacing_ps:.0f} ps"
            )
        return bool(apart)

    def play(self, levels: Array, quiet: Array, rest: int = 0) -> tuple[Present, float]:
        """Levels as (inputs, samples), and each input's quiet level. Also gives the loop's length in samples."""
        bench, setting, step = self._bench, self.setting, 512
        wanted = int((levels.shape[1] + max(rest, self.quiet) + self._taps + 4 + self.waits.max()) * self._awg_samples)
        size = bench.awg.fit_length(
            min(step * scipy.fft.next_fast_len(-(-wanted // step)), max(wanted, _MOST_AWG_SAMPLES))
        )
        cycles = round(setting.sideband_ghz * 1e9 * size / bench.awg.sample_rate_hz)  # whole ones, as it loops
        between = np.column_stack([quiet, levels, quiet, quiet])
        inputs = list(zip(bench.config.inputs, between, self.drives, self.waits, strict=True))

        @cache  # and never made for steps that a resume only recalls
        def waveforms() -> dict[int, Waveform]:
            return {
                item.awg_channel: Waveform(self._samples(row, drive, wait, size, cycles), bench.config.playback_vpp)
                for item, row, drive, wait in inputs
            }

        def present() -> None:
            bench.wire("playback")
            bench.modulate(setting.sideband_ghz)
            bench.play(waveforms())

        return present, size / self._awg_samples

    def _samples(self, levels: Array, drive: Array, wait: float, size: int, cycles: int) -> Array:
        """One input's AWG samples: its levels, each eased into the next, predistorted and put on the carrier."""
        samples, slopes = np.empty(size), np.append(np.diff(drive), 0)
        for first in range(0, size, _BLOCK):
            at = np.arange(first, min(first + _BLOCK, size))
            index = np.maximum(at / self._awg_samples - wait, 0)
            start = min(int(index[0]), levels.size - 2)
            step = blended(levels[start : int(index[-1]) + 2], index - start).clip(0, 1) * (LEVELS.size - 1)
            below = step.astype(int)  # LEVELS are even, so there is no need for np.interp's search
            carrier = np.cos((at * cycles % size * (2 * np.pi / size)).astype(np.float32)) if cycles else 1
            samples[first : first + _BLOCK] = (drive[below] + (step - below) * slopes[below]) * carrier
        return rounded(samples, _CODES, cycles / size).astype(np.float32)

    def _play_pilot(self, rest: int) -> tuple[Present, float]:
        inputs = len(self.drives)
        return self.play(np.tile(self._pilot, (inputs, 1)), np.full(inputs, PILOT_QUIET), rest)


class Playback:
    """A feed of stored inputs, as (inputs, channels, samples), with at most `pack` of them to a waveform.

    Each channel's range, 0 included, fills its modulator's. Each input is then enlarged until it reaches that range.
    """

    def __init__(self, player: Player, inputs: Array, taps: int, pack: int | None = None) -> None:
        self._player, self._inputs, self._taps = player, inputs, taps
        self.count, channels, self.samples = inputs.shape
        width = len(player.drives)

        def grouped(extremes: Array) -> Array:
            return np.pad(extremes, [(0, 0), (0, -channels % width)]).reshape(self.count, -1, width).swapaxes(0, 1)

        lows, highs = grouped(np.minimum(inputs.min(axis=2), 0)), grouped(np.maximum(inputs.max(axis=2), 0))
        low, high = lows.min(axis=1, keepdims=True), highs.max(axis=1, keepdims=True)
        self.scales, self._quiet = (high - low)[:, 0], _ratio(-low, high - low)[:, 0]
        self.factors = np.maximum(_ratio(lows, low), _ratio(highs, high)).max(axis=2)
        self.rounding, self.copies, self.quiet, self._pack = player.rounding, 1, player.quiet, pack

    def repeat(self, most: int) -> int:
        """Not under `pack`, which keeps waveforms short. The quiet grows too, or its noise would come to rule."""
        each = self.copies * (self.count * self.samples + self._taps) + self.quiet
        times = 1 if self._pack else min(most, 2 ** max((self._player.most_samples // each).bit_length() - 1, 0))
        self.copies, self.quiet = self.copies * times, self.quiet * times
        return times

    @property
    def spans(self) -> Sequence[tuple[int, int]]:
        room = (self._player.most_samples + self._taps) // self.copies - self._taps
        total, length = self.count * self.samples, min(room, (self._pack or self.count) * self.samples)
        return [(first, min(first + length, total)) for first in range(0, total, length)]

    def signal(self, group: int, first: int, stop: int) -> Signal | None:
        if not (rises := self._rises(group, first, stop)).any():
            return None
        quiet = self._quiet[group]
        return Signal(self._player.play(quiet[:, None] + np.tile(rises, self.copies), quiet, self.quiet)[0], rises)

    def _rises(self, group: int, first: int, stop: int) -> Array:
        width = len(self._player.drives)
        index, at = np.divmod(np.arange(first, min(stop + self._taps - 1, self.count * self.samples)), self.samples)
        values = self._inputs[:, group * width : (group + 1) * width][index, :, at].T
        values = np.pad(values, [(0, width - len(values)), (0, 0)])
        rises = _ratio(values, self.scales[group, :, None] * self.factors[group, index])
        return np.pad(rises, [(0, 0), (0, stop - first + self._taps - index.size)])


def _ratio(above: Array, below: Array) -> Array:
    return np.asarray(above / np.where(below == 0, np.inf, below))
