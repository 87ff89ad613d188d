"""The chip's taps as one source sees them: captures at given weights, and soundings with its test signal."""

from collections import Counter
from collections.abc import Callable
from typing import Any

import numpy as np

from ..calibration import WeightMap
from ..calibration.soundings import Sounding
from ..drivers.data import Trace
from ..drivers.errors import BadReading
from ..lab import RadarBench, Run
from ..physics.signals import sample, sample_filtered
from ..physics.units import Array
from .feeds import Present, Source
from .guard import CHECK

_Keep = Callable[[Array, Callable[[Array], Array]], Any]  # of the scope's voltages, and the index in them of any time


class Taps:
    """Weights are (banks, inputs), and the rings that carry no input are parked. Times are in input samples."""

    sounding: Sounding
    test_traces: Array

    def __init__(
        self, run: Run, bench: RadarBench, rings: WeightMap, source: Source, positions_ps: Array, taken: Counter[str]
    ) -> None:
        self.run, self.bench, self.rings, self.source, self.positions_ps = run, bench, rings, source, positions_ps
        self.shape = (len(bench.config.banks), len(bench.config.inputs))
        self.skew = 0.0  # the share by which the scope's clock runs fast against the AWG's
        self.usual_weight = 0.0  # curves leave crosstalk, so the other rings hold this while one's gain is measured
        self._taken = taken  # captures, by the name of their step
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
        return np.asarray(self.trace(name, self.source.test_signal(), volts, *self.source.test_window), float)

    def trace(
        self,
        name: str,
        present: Present,
        volts: Array,
        first: float,
        length: int,
        keep: Callable[[Array], Any] = np.float32,
    ) -> Any:
        """What `keep` makes of a test signal's voltages, over `length` samples from `first`."""
        source = self.source
        times = first + np.arange(length * source.per_sample) / source.per_sample

        def resampled(seen: Array, index_of: Callable[[Array], Array]) -> Any:
            return keep(sample(seen, index_of(times)))

        return self._capture(name, present, volts, times[[0, -1]], source.test_averages, resampled)

    def read(
        self, present: Present, indices: Array, extent: tuple[int, int], averages: int, weights: Array, **labels: Any
    ) -> Array:
        """Volts above the quiet level, at the moments when these of a signal's samples leave the first tap.

        `extent` is the quiet before it, and its length. `indices` has a row for each copy, and their mean is given.
        """
        found, (quiet, length) = self.sounding, extent
        origin = self.source.test_window[0] + float(found.late.mean())
        # Always to the same end, so that the scope is set up only once.
        window = origin + np.array([-quiet, length + 3 - 1 / found.fine])

        def receive(seen: Array, index_of: Callable[[Array], Array]) -> Array:
            begins, later, ends = index_of(window[0] + np.array([0, 1 / found.fine, 0.75 * quiet]))
            level_v = seen[max(round(begins), 0) : round(ends)].mean() * found.receiver.sum()
            received = sample_filtered(seen, index_of(origin + indices), found.receiver, later - begins)
            return np.asarray(received.mean(axis=0) - level_v, np.float32)

        return np.asarray(
            self._capture("pass", present, self.volts(weights), window, averages, receive, **labels), float
        )

    def _capture(
        self, name: str, present: Present, volts: Array, window: Array, averages: int, keep: _Keep, **labels: Any
    ) -> Any:
        """One step, which stores what `keep` makes of the trace between these two times from the trigger."""
        bench, sample_s = self.bench, self.source.setting.tap_spacing_ps * 1e-12 * (1 + self.skew)
        start_s, stop_s = (window * sample_s).tolist()
        margin_s = 0.01 * (stop_s - start_s)  # a scope rounds its time base

        def take(heat: Array, shots: int) -> Trace:
            bench.light("lasers")
            bench.delay(self.positions_ps.tolist())
            present()
            bench.heat(heat)
            return bench.capture((start_s - margin_s, stop_s + margin_s), shots)

        def measure() -> Any:
            trace = take(volts, averages)
            if _is_flat(trace):  # low weights can give that too, so open every ring
                if _is_flat(take(self.volts(np.ones(self.shape)), max(averages, 256))):
                    raise BadReading("no test signal or input reaches the scope; check the lasers and cables")
                trace = take(volts, averages)
            return keep(trace.volts, lambda times: (times * sample_s - trace.start_s) / trace.step_s)

        before, value = self.run.steps_done, self.run.step(name, measure, volts=volts, **labels)
        self._taken[name] += self.run.steps_done - before  # a resume's drift check is no step
        return value


def _is_flat(trace: Trace) -> bool:
    """Noise differs from one sample to the next as much as it does overall, and a signal does not."""
    volts = trace.volts - trace.volts[0]
    volts -= volts.mean()
    return bool(volts[1:] @ volts[:-1] <= 4.5 * (volts @ volts) / np.sqrt(volts.size))
