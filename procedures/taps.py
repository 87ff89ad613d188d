"""The chip's taps as one source sees them: captures at given weights, and soundings with its test signal."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..calibration import WeightMap
from ..calibration.soundings import Sounding
from ..drivers.data import Trace
from ..drivers.errors import BadReading
from ..lab import RadarBench, Run
from ..physics.signals import sample
from ..physics.units import Array
from .feeds import Present, Source
from .guard import CHECK


class Taps:
    """Weights are (banks, inputs), and the rings that carry no input are parked. Times are in input samples."""

    sounding: Sounding
    test_traces: Array

    def __init__(self, run: Run, bench: RadarBench, rings: WeightMap, source: Source, positions_ps: Array) -> None:
        self.run, self.bench, self.rings, self.source, self.positions_ps = run, bench, rings, source, positions_ps
        self.shape = (len(bench.config.banks), len(bench.config.inputs))
        self.skew = 0.0  # the share by which the scope's clock runs fast against the AWG's
        self.usual_weight = 0.0  # curves leave crosstalk, so the other rings hold this while one's gain is measured
        self.captures = self.check_captures = 0
        self._parked = np.ones(rings.shape, bool)
        self._parked[:, bench.config.driven] = False
        bench.check_heat(self.volts(np.zeros(self.shape)))  # weight 0 takes the most heat
        self.volts(np.ones(self.shape))  # and weight 1 the least: this raises if it is out of reach

    def volts(self, weights: Array) -> Array:
        by_ring = np.zeros(self.rings.shape)
        by_ring[:, self.bench.config.driven] = weights
        return self.rings.to_volts(by_ring, self._parked, self.source.setting.sideband_ghz)

    def sound(self, name: str = "test signal") -> Sounding:
        """Open each ring in turn. This is kept as `sounding`, unless it is a check."""
        weights = np.full(self.shape, self.usual_weight)
        usual, traces = self.test(name, self.volts(weights)), []
        for ring in np.eye(weights.size, dtype=bool).reshape(-1, *self.shape):
            traces.append((self.test(name, self.volts(np.where(ring, 1, weights))) - usual) / (1 - self.usual_weight))
        self.test_traces = np.reshape(traces, (*self.shape, -1))
        found = self.source.sound(self.test_traces)
        self.telling = found.telling
        if name != CHECK:
            self.sounding = found
        return found

    def test(self, name: str, volts: Array) -> Array:
        source = self.source
        first, length = source.test_window
        times = first + np.arange(length * source.per_sample) / source.per_sample
        return np.asarray(self.capture(name, source.test_signal(), volts, times, source.test_averages), float)

    def read(
        self, present: Present, indices: Array, length: int, averages: int, weights: Array, **labels: Any
    ) -> Array:
        """Volts above the quiet level, at the moments when these of a signal's `length` samples leave the first tap.

        `indices` has a row for each copy of the signal, and their mean is given.
        """
        found, quiet = self.sounding, self.source.quiet
        fine, origin = found.fine, self.source.test_window[0] + float(found.late.mean())
        # Always to the same end, so that the scope is set up only once.
        times = origin + np.arange(-quiet * fine, (length + 3) * fine) / fine

        def receive(volts: Array) -> Array:
            windows = np.lib.stride_tricks.sliding_window_view(volts, found.receiver.size)
            level_v = volts[: quiet * fine * 3 // 4].mean() * found.receiver.sum()
            received = windows[(indices + quiet) * fine - found.receiver.size // 2] @ found.receiver - level_v
            return np.asarray(received.mean(axis=0), np.float32)

        return np.asarray(self.capture("pass", present, self.volts(weights), times, averages, receive, **labels), float)

    def capture(
        self,
        name: str,
        present: Present,
        volts: Array,
        times: Array,
        averages: int,
        keep: Callable[[Array], Any] = np.float32,
        **labels: Any,
    ) -> Any:
        """One step. Of the scope's voltages at these times from the trigger, it stores what `keep` makes of them."""
        bench, time_s = self.bench, times * (self.source.setting.tap_spacing_ps * 1e-12 * (1 + self.skew))
        margin_s = 0.01 * float(time_s[-1] - time_s[0])  # a scope rounds its time base

        def take(heat: Array, shots: int) -> Trace:
            bench.light("lasers")
            bench.delay(self.positions_ps.tolist())
            present()
            bench.heat(heat)
            return bench.capture((float(time_s[0]) - margin_s, float(time_s[-1]) + margin_s), shots)

        def measure() -> Any:
            trace = take(volts, averages)
            if _is_flat(trace):  # low weights can give that too, so open every ring
                if _is_flat(take(self.volts(np.ones(self.shape)), max(averages, 256))):
                    raise BadReading("no test signal or input reaches the scope; check the lasers and cables")
                trace = take(volts, averages)
            return keep(sample(trace.volts, (time_s - trace.start_s) / trace.step_s))

        before, value = self.run.steps_done, self.run.step(name, measure, volts=volts, **labels)
        self.captures += self.run.steps_done - before  # a resume's drift check is no step
        self.check_captures += (self.run.steps_done - before) * (name == CHECK)
        return value


def _is_flat(trace: Trace) -> bool:
    """Noise differs from one sample to the next as much as it does overall, and a signal does not."""
    volts = trace.volts - trace.volts[0]
    volts -= volts.mean()
    return bool(volts[1:] @ volts[:-1] <= 4.5 * (volts @ volts) / np.sqrt(volts.size))
