"""Sampled signals: filters, delays and interpolation."""

import numpy as np
from scipy.ndimage import map_coordinates

from .units import Array


def low_pass(frequency_hz: Array, bandwidth_hz: float) -> Array:
    """Amplitude response of a Gaussian filter that is 3 dB down at `bandwidth_hz`."""
    return np.asarray(np.exp2(-0.5 * (frequency_hz / bandwidth_hz) ** 2))


def delay_and_sum(spectra: Array, frequency_hz: Array, weights: Array, delays_s: Array) -> Array:
    """The spectrum that the combiner gives: every tap weights every channel, then delays their sum.

    `spectra` is (channels, frequencies) and `weights` is (taps, channels).
    """
    return np.asarray(((weights @ spectra) * np.exp(-2j * np.pi * np.outer(delays_s, frequency_hz))).sum(0))


def analytic(spectrum: Array, points: int) -> Array:
    """The analytic signal of a real one, from its `rfft`. Its magnitude is the envelope."""
    one_sided = np.zeros(points, complex)
    one_sided[1 : points // 2] = 2 * spectrum[1 : points // 2]
    return np.fft.ifft(one_sided)


def sample(signal: Array, index: Array, *, periodic: bool = False) -> Array:
    """Cubic interpolation of a signal at fractional indices."""
    mode = "grid-wrap" if periodic else "nearest"
    return np.asarray(map_coordinates(signal, index[None], order=3, mode=mode))  # type: ignore[call-overload]


def rounded(signal: Array, codes: int, cycles_per_sample: float) -> Array:
    """A signal from -1 to 1 in steps of 1 / `codes`, with the rounding errors kept away from about that frequency.

    They pass a filter with a notch there, whose whole-number taps keep the result whole. That takes two codes of room.
    """
    from scipy.signal import lfilter

    notch = [1, -round(2 * np.cos(2 * np.pi * cycles_per_sample)), 1] if cycles_per_sample else [1, -1]
    return np.asarray(lfilter(notch, [1], np.rint(lfilter([1], notch, signal * (codes - 2)))) / codes)
