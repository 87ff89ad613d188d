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
    """A signal from -1 to 1 in steps of 1 / `codes`, with the rounding errors cancelling near that frequency.

    Each error is carried to the next sample or, with a carrier, half a cycle on. That takes one code of room.
    """
    lag = round(0.5 / abs(cycles_per_sample)) if cycles_per_sample else 1
    rows = np.pad(signal * (codes - 1), (0, -signal.size % lag)).reshape(-1, lag)
    signs = (-1.0 if cycles_per_sample else 1.0) ** np.arange(len(rows))[:, None]
    steps = np.diff(np.rint(np.cumsum(signs * rows, axis=0)), axis=0, prepend=0)
    return np.asarray((signs * steps).ravel()[: signal.size] / codes)
