"""What a test signal tells of the taps. Its traces are (taps, inputs, samples), each for a weight of 1 on one ring."""

from dataclasses import dataclass

import numpy as np
import scipy

from ..physics.signals import sample
from ..physics.units import Array
from .errors import CalibrationError

_WEAKEST = 0.1  # of the strongest gain
_REACH = 2  # of the receiver's filter, in input samples to each side
LEVELS = np.linspace(0, 1, 129)  # at which a modulator's curve is kept
PILOT_QUIET = 0.5


@dataclass(frozen=True)
class Sounding:
    arrivals: Array  # when each ring gives the signal's first sample, less its tap's number, in input samples
    gains: Array  # volts for an input of 1 at a weight of 1; negative where something inverts
    noise_v: float  # of a received sample, as the traces were averaged
    receiver: Array  # the filter that gives a sample, on a grid of `fine` points for each
    fine: int
    telling: Array  # which points of the traces hold the signal
    responses: Array | None = None  # each input's received level against `LEVELS`, from 0 to 1
    distortion: float = 0.0  # what is left in the received levels beside noise, RMS

    @property
    def late(self) -> Array:
        """Of each tap."""
        return np.asarray(self.arrivals.mean(axis=1))

    @property
    def inputs_late(self) -> Array:
        """Against the earliest."""
        return np.asarray(self.arrivals.mean(axis=0) - self.arrivals.mean(axis=0).min())

    @property
    def bends(self) -> Array:
        """Each response's RMS distance from its best straight line."""
        assert self.responses is not None
        line = np.polynomial.polynomial.polyfit(LEVELS, self.responses.T, 1)
        return np.asarray(np.std(self.responses - line[1][:, None] * LEVELS, axis=1))


def make_pilot(size: int) -> Array:
    """Random levels, for timing, gain and blur. Then a third that ramps so slowly as to show the modulator alone."""
    ramp = 1 - np.abs(np.linspace(-1, 1, size // 3))
    return np.append(np.random.default_rng(0).permutation(np.linspace(0, 1, size - ramp.size)), ramp)


def sound_pulse(traces: Array, per_sample: int, period: float) -> Sounding:
    """From one pulse of height 1, which repeats every `period` input samples."""
    margin, traces = 2 * per_sample, traces - np.median(traces, axis=-1, keepdims=True)
    sign = 1 if traces.max() > -traces.min() else -1  # the receiver may invert
    (late, gains), traces = np.zeros((2, *traces.shape[:2])), sign * traces
    telling, spread_v = np.zeros(traces.shape[-1], bool), np.median(np.abs(traces), axis=-1)
    for (tap, channel), top in np.ndenumerate(margin + traces[..., margin:-margin].argmax(axis=-1)):
        volts, near = traces[tap, channel], np.arange(top - per_sample, top + per_sample + 1)
        if volts[top] > 12 * spread_v[tap, channel]:
            centre = np.average(near, weights=np.maximum(volts[near] - 0.3 * volts[top], 0))
            late[tap, channel], gains[tap, channel] = centre / per_sample - tap, sample(volts, np.array([centre]))[0]
            telling[top - margin : top + margin] = True
    _require_all(gains)
    late = late[0, 0] + (late - late[0, 0] + period / 2) % period - period / 2
    return Sounding(late, sign * gains, float(1.05 * spread_v.mean()), np.ones(1), per_sample, telling)


def sound_pilot(traces: Array, per_sample: int, pilot: Array, lead: int) -> Sounding:
    """From the pilot, after `lead` quiet samples or about that.

    The receiver's filter is the one that best gives its levels back. It undoes the blur of the AWG, the detectors
    and the scope, and averages the noise over each sample.
    """
    fine, wanted = per_sample // 2, pilot - PILOT_QUIET
    traces = traces - traces[..., : lead * per_sample // 2].mean(axis=-1, keepdims=True)
    points = (np.arange(pilot.size)[:, None] * fine + np.arange(-_REACH * fine, _REACH * fine + 1)) * 2
    late, rough = np.zeros((2, *traces.shape[:2]))
    seen = np.zeros((*late.shape, *points.shape))
    for ring in np.ndindex(late.shape):
        first = arrival(traces[ring], per_sample, pilot)
        late[ring] = first / per_sample - ring[0]
        seen[ring] = sample(traces[ring], (first + points).ravel()).reshape(points.shape)
        middle = seen[ring][:, _REACH * fine]
        if middle.any() and abs(np.corrcoef(middle, wanted)[0, 1]) > 0.3:
            rough[ring] = middle @ wanted / (wanted @ wanted)
    _require_all(rough)
    rows = seen.reshape(-1, points.shape[1])
    normal = rows.T @ rows
    normal += 1e-5 * normal.max() * np.eye(len(normal))  # a quiet bench must not let it blow up what the pilot lacks
    receiver = np.linalg.solve(normal, rows.T @ (rough[..., None] * wanted).ravel())
    received = seen @ receiver
    gains = (received - received.mean(axis=-1, keepdims=True)) @ wanted / (wanted.var() * wanted.size)

    levels = (received * gains[..., None]).sum(axis=0) / (gains**2).sum(axis=0)[:, None]
    ramp = slice(2 * _REACH - pilot.size // 3, -2 * _REACH)
    curves = np.array([np.polynomial.Legendre.fit(pilot[ramp], row[ramp], 4)(LEVELS) for row in levels])
    quiet = np.lib.stride_tricks.sliding_window_view(traces[..., : lead * per_sample // 2 : 2], receiver.size, -1)
    noise_v = float(np.std(quiet @ receiver) / np.sqrt(2))  # each trace is the difference of two
    responses = (curves - curves[:, :1]) / (curves[:, -1:] - curves[:, :1])
    left = np.mean((np.var(received - gains[..., None] * wanted, axis=-1) - 2 * noise_v**2) / gains**2)
    telling = np.ones(traces.shape[-1], bool)
    return Sounding(late, gains, noise_v, receiver, fine, telling, responses, float(np.sqrt(max(left, 0))))


def arrival(trace: Array, per_sample: int, pilot: Array) -> float:
    """The point of a trace at which the pilot's first level stands."""
    random = pilot[: pilot.size - pilot.size // 3]
    template = blended(random - random.mean(), np.arange((random.size - 1) * per_sample) / per_sample)
    likeness = abs(
        scipy.signal.correlate(trace[: trace.size - pilot.size // 3 * per_sample] - trace.mean(), template, "valid")
    )
    top = int(np.clip(likeness.argmax(), 4, likeness.size - 5))
    near = np.linspace(top - 1, top + 1, 2001)
    return float(
        near[scipy.interpolate.CubicSpline(np.arange(top - 4, top + 5), likeness[top - 4 : top + 5])(near).argmax()]
    )


def blended(levels: Array, index: Array) -> Array:
    """Levels (last axis) at fractional indices. Each eases into the next, which keeps the signal's band narrow."""
    before = np.minimum(index.astype(int), levels.shape[-1] - 2)
    share = np.sin(np.pi / 2 * np.minimum(index - before, 1)) ** 2
    return np.asarray(levels[..., before] + share * np.diff(levels)[..., before])


def straightened(drives: Array, responses: Array) -> Array:
    """Each input's drive against `LEVELS`, given what the present one was seen to give."""
    for channel in np.flatnonzero(np.diff(responses).min(axis=1) <= 0):
        raise CalibrationError(
            f"the modulator of input {channel} turns back within its range; lower playback_vpp, or check its bias"
        )
    pairs = zip(responses, drives, strict=True)
    return np.array([scipy.interpolate.CubicSpline(response, drive)(LEVELS).clip(-1, 1) for response, drive in pairs])


def _require_all(gains: Array) -> None:
    for tap, channel in np.argwhere(abs(gains) <= _WEAKEST * abs(gains).max()):  # only its warmth on another ring shows
        raise CalibrationError(
            f"no test signal comes through bank {tap} on input {channel}; check its heater, laser and cables. "
            "The ring may also have drifted: run `lightloop calibrate drift`"
        )
