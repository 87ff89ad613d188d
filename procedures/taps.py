"""The chip's taps, set up for one layer: delays and rings trimmed, and gains measured, with a test pulse."""

import numpy as np

from ..calibration import CalibrationError, RingModel, WeightMap
from ..calibration.flanks import FlankBalance
from ..drivers.data import Trace
from ..drivers.errors import BadReading
from ..lab import RadarBench, Run
from ..lab.config_benches import ChipLayer
from ..physics.signals import sample
from ..physics.units import Array
from .feeds import QUIET_S, Feed, Stimulus
from .guard import CHECK, Change, Guard

_TRIM_ROOM_PS = 80.0  # of a line's travel, kept free for its path's error
_GRID_S = 25e-12
_LONGEST_PATH_S = 2e-6  # from the trigger to the detectors: 400 m of fibre
_PULSE_AVERAGES = 256  # at least; an error here is in every result of the layer
_WEAKEST = 0.1  # of the strongest gain
_CHECK_EVERY = 640
_TRIM_AVERAGES, _TRIM_ROUNDS = 1024, 8
_TRIMMED_WIDTHS = 0.025  # a round that finds less than this leaves a few hundredths of it


class Taps:
    def __init__(self, run: Run, bench: RadarBench, rings: WeightMap, setting: ChipLayer) -> None:
        self._run, self._bench, self.rings, self._setting = run, bench, rings, setting
        self.spacing_s = setting.tap_spacing_ps * 1e-12
        self.shape = (len(bench.config.banks), len(bench.config.inputs))
        self.captures = 0
        self._parked = np.ones(rings.shape, bool)
        self._parked[:, bench.config.driven] = False
        bench.check_heat(self._volts(np.zeros(self.shape)))  # weight 0 takes the most heat
        self._volts(np.ones(self.shape))  # and weight 1 the least: this raises if it is out of reach

        offsets_ps = np.array(bench.config.line_offsets_ps(setting))
        self._travel_ps = np.array([line.travel_ps for line in bench.delay_lines])
        self.positions_ps = offsets_ps + np.clip((self._travel_ps - offsets_ps).min() / 2, 0, _TRIM_ROOM_PS)

    @property
    def alignment_captures(self) -> int:
        return 2 * (self.shape[0] * self.shape[1] + 1)

    def find_pulses(self, feed: Feed, usual_weight: float) -> Array:
        """How late the test pulse comes through each tap.

        Crosstalk makes a ring's gain depend on the others, so they are held at `usual_weight` meanwhile.
        """
        self._feed, self._usual_weight = feed, usual_weight
        return self._time_pulse("test pulse")[0]

    def trim(self) -> Array:
        """Correct a model for drift, by the pulses that were found last. Gives the drift; curves cannot be trimmed."""
        total_nm, stimulus = np.zeros(self.rings.shape), self._feed.test_pulse()
        for _ in range(_TRIM_ROUNDS):
            if not isinstance(model := self.rings, RingModel):
                return total_nm
            balance = FlankBalance(model, self._bench.config.driven, self._setting.sideband_ghz)
            time_s, near, pulses = self._pulses
            traces = [self._capture("trim", stimulus, volts, time_s, _TRIM_AVERAGES, {}) for volts in balance.volts]
            drift_nm = balance.drift_nm(np.array(traces)[:, near], pulses[..., near], total_nm) - total_nm
            self.rings, total_nm = model.shifted(drift_nm), total_nm + drift_nm
            if (far := np.abs(drift_nm) / model.optics.width_nm).max() < _TRIMMED_WIDTHS:
                return total_nm
            if far.max() > 3 * _TRIMMED_WIDTHS:  # so far off, the pulses had the wrong height
                self._time_pulse("test pulse")
        raise CalibrationError(
            f"the rings of bank {far.max(axis=1).argmax()} do not settle on their channels; check the heaters, "
            "and run `lightloop calibrate drift`"
        )

    def align(self, feed: Feed, usual_weight: float) -> Guard[tuple[Array, Array]]:
        """Trim the rings, and the delay lines against the first tap, then measure `gains`, in volts at weight 1.

        Gives a guard that measures delays and gains again.
        """
        late_s = self.find_pulses(feed, usual_weight)
        self.trim()
        trimmed_ps = self.positions_ps - (late_s - late_s[0]) * 1e12
        least_ps, most_ps = 0.1 - trimmed_ps.min(), (self._travel_ps - trimmed_ps).min() - 0.1
        if least_ps > most_ps:
            late_ps = ", ".join(f"{late:.0f}" for late in (late_s - late_s[0]) * 1e12)
            raise CalibrationError(f"the taps are late by {late_ps} ps, too much for their lines; check fixed_delay_ps")
        self.positions_ps = trimmed_ps + np.clip(0, least_ps, most_ps)
        late_s, self.gains = self._time_pulse("test pulse")
        if np.abs(late_s - late_s[0]).max() > self.spacing_s / 8:
            tap = np.abs(late_s - late_s[0]).argmax()
            raise CalibrationError(f"tap {tap} did not follow {self._bench.config.banks[tap].delay_line}")
        self._origin_s = float(late_s.mean()) - self._feed.pulse_index * self.spacing_s
        return Guard(self._run, lambda: self._time_pulse(CHECK), self._compare, (late_s, self.gains), _CHECK_EVERY)

    def read(self, stimulus: Stimulus, weights: Array, indices: Array, **labels: int) -> Array:
        """Volts above the quiet level, at the moments when these input samples leave the first tap."""
        quiet_s = np.arange(-QUIET_S, -QUIET_S / 4, 2 * _GRID_S)
        # Always to the same end, so that the scope is set up only once.
        time_s = np.append(quiet_s, np.append(indices, self._feed.samples + self.shape[0]) * self.spacing_s)
        volts = self._capture("pass", stimulus, self._volts(weights), self._origin_s + time_s, 1, labels)
        return np.asarray(volts[quiet_s.size : -1] - volts[: quiet_s.size].mean())

    def _compare(self, before: tuple[Array, Array], now: tuple[Array, Array]) -> Change:
        moved_s = np.abs((now[0] - now[0][0]) - (before[0] - before[0][0]))  # a reflector is never put back exactly
        moved = f"tap {moved_s.argmax()} has moved by {1e12 * moved_s.max():.0f} ps against the first"
        change = now[1] / before[1] - 1
        tap, channel = np.unravel_index(np.abs(change).argmax(), change.shape)
        changed = f"the gain of bank {tap} on input {channel} has changed by {change[tap, channel]:+.0%}"
        return max(
            (moved_s.max() / (self.spacing_s / 8), moved),
            (
                np.abs(change).max() / self._feed.gain_change,
                f"{changed}; check the heaters, lasers and chip temperature",
            ),
        )

    def _time_pulse(self, name: str) -> tuple[Array, Array]:
        """When the test pulse comes through each tap, less that tap's intended delay, and how high."""
        pulse, period_s = self._feed.test_pulse(), self._feed.period_s
        margin = round(2 * self.spacing_s / _GRID_S)
        time_s = np.arange(round(min(period_s, _LONGEST_PATH_S) / _GRID_S) + 2 * margin) * _GRID_S

        def trace(weights: Array) -> Array:
            return self._capture(name, pulse, self._volts(weights), time_s, _PULSE_AVERAGES, {})

        usual = trace(np.full(self.shape, self._usual_weight))
        late_s, gains = np.zeros((2, *self.shape))
        pulses, around = np.zeros((*self.shape, time_s.size)), np.zeros(time_s.size, bool)
        for tap, channel in np.ndindex(self.shape):
            weights = np.full(self.shape, self._usual_weight)
            weights[tap, channel] = 1
            volts = (trace(weights) - usual) / (1 - self._usual_weight)
            volts -= np.median(volts)
            top = margin + int(volts[margin:-margin].argmax())
            if volts[top] <= 12 * np.median(np.abs(volts)):
                raise _no_pulse(tap, channel)
            pulses[tap, channel], around[top - margin : top + margin] = volts, True
            near = np.arange(top - margin // 2, top + margin // 2 + 1)
            centre = np.average(near, weights=np.maximum(volts[near] - 0.3 * volts[top], 0))
            late_s[tap, channel] = centre * _GRID_S - tap * self.spacing_s
            gains[tap, channel] = sample(volts, np.array([centre]))[0] * pulse.scales[channel]
        for tap, channel in np.argwhere(gains < _WEAKEST * gains.max()):  # only its warmth on another ring shows
            raise _no_pulse(tap, channel)
        self._pulses = time_s, around, pulses
        late_s = late_s[0, 0] + (late_s - late_s[0, 0] + period_s / 2) % period_s - period_s / 2
        return late_s.mean(axis=1), gains

    def _capture(
        self, name: str, stimulus: Stimulus, volts: Array, time_s: Array, averages: int, labels: dict[str, int]
    ) -> Array:
        bench = self._bench

        def take(heat: Array, shots: int) -> Trace:
            bench.light("lasers")
            bench.delay(self.positions_ps.tolist())
            stimulus.present()
            bench.heat(heat)
            return bench.capture((float(time_s[0]), float(time_s[-1])), shots)

        def measure() -> Array:
            trace = take(volts, averages)
            if stimulus.scales.any() and _is_flat(trace):  # low weights can give that too, so open every ring
                if _is_flat(take(self._volts(np.ones(self.shape)), _PULSE_AVERAGES)):
                    raise BadReading("no test pulse or input reaches the scope; check the lasers and cables")
                trace = take(volts, averages)
            return sample(trace.volts, (time_s - trace.start_s) / trace.step_s).astype(np.float32)

        self.captures += name != CHECK
        return self._run.step(name, measure, volts=volts, **labels).astype(float)

    def _volts(self, weights: Array) -> Array:
        by_ring = np.zeros(self.rings.shape)
        by_ring[:, self._bench.config.driven] = weights
        return self.rings.to_volts(by_ring, self._parked, self._setting.sideband_ghz)


def _no_pulse(tap: int, channel: int) -> CalibrationError:
    return CalibrationError(
        f"no test pulse comes through bank {tap} on input {channel}; check its heater, laser and cables. "
        "The ring may also have drifted: run `lightloop calibrate drift`"
    )


def _is_flat(trace: Trace) -> bool:
    """Noise differs from one sample to the next as much as it does overall, and a signal does not."""
    volts = trace.volts - trace.volts[0]
    volts -= volts.mean()
    return bool(volts[1:] @ volts[:-1] <= 4.5 * (volts @ volts) / np.sqrt(volts.size))
