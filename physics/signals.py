"""Sampled signals: filters, delays and interpolation."""

import math
from functools import lru_cache

import numpy as np
import scipy
from numpy.typing import DTypeLike

from .units import Array

_SPLINE_REACH = 11  # samples, beyond which one adds under a millionth to a cubic spline


def low_pass(frequency_hz: Array, bandwidth_hz: float) -> Array:
    """Amplitude response of a Gaussian filter that is 3 dB down at `bandwidth_hz`."""
    return np.asarray(np.exp2(-0.5 * (frequency_hz / bandwidth_hz) ** 2))


def delay_responses(frequency_hz: Array, delays_s: Array, dtype: DTypeLike = complex) -> Array:
    """exp(-2πj f d) as (delays, frequencies), for evenly spaced frequencies.

    Each is a coarse step times a fine one, since a product costs far less than an exponential.
    """
    width, turn = math.isqrt(frequency_hz.size), -2j * np.pi * delays_s[:, None]
    coarse = np.exp(turn * frequency_hz[::width]).astype(dtype)
    fine = np.exp(turn * (frequency_hz[:width] - frequency_hz[0])).astype(dtype)
    return np.reshape(coarse[:, :, None] * fine[:, None], (delays_s.size, -1))[:, : frequency_hz.size]


def delay_and_sum(spectra: Array, frequency_hz: Array, weights: Array, delays_s: Array) -> Array:
    """The spectrum that the combiner gives: every tap weights every channel, then delays their sum.

    `spectra` is (channels, frequencies) and `weights` is (taps, channels). The result has the spectra's precision.
    """
    taps = weights.astype(spectra.dtype) @ spectra
    taps *= delay_responses(frequency_hz, delays_s, spectra.dtype)
    return np.asarray(taps.sum(axis=0))


def analytic(spectrum: Array, points: int) -> Array:
    """The analytic signal of a real one, from its `rfft`. Its magnitude is the envelope."""
    one_sided = np.zeros(points, spectrum.dtype)
    one_sided[1 : points // 2] = 2 * spectrum[1 : points // 2]
    return scipy.fft.ifft(one_sided, overwrite_x=True)


def sample(signal: Array, index: Array) -> Array:
    """Cubic interpolation of a signal at fractional indices."""
    return np.asarray(scipy.ndimage.map_coordinates(signal, index[None], order=3, mode="nearest"))


def sample_filtered(signal: Array, index: Array, kernel: Array, step: float) -> Array:
    """The sum of `sample` at points `step` apart around each index, weighted by `kernel`, without taking each.

    Between two samples that sum is a cubic in the index: exactly so for a whole step, and otherwise very nearly.
    """
    by_power = _cubics(tuple(kernel), round(step, 9))
    reach = len(by_power) // 2
    before = np.floor(index).astype(int).clip(0, signal.size - 1)
    padded = np.concatenate([np.full(reach, signal[0]), signal, np.full(reach, signal[-1])])
    cubic = np.lib.stride_tricks.sliding_window_view(padded, 2 * reach + 1)[before] @ by_power
    share = (index - before).clip(0, 1)
    return np.asarray(((cubic[..., 0] * share + cubic[..., 1]) * share + cubic[..., 2]) * share + cubic[..., 3])


@lru_cache(4)
def _cubics(kernel: tuple[float, ...], step: float) -> Array:
    """What each sample near an index adds to that cubic's coefficients."""
    offsets, nodes = (np.arange(len(kernel)) - len(kernel) // 2) * step, np.array([0, 0.3, 0.7, 1])
    reach = math.ceil(-offsets[0]) + _SPLINE_REACH
    impulse = np.eye(1, 4 * reach + 1, 2 * reach)[0]
    points = nodes[:, None, None] + np.arange(3 * reach, reach - 1, -1)[:, None] + offsets
    return np.linalg.solve(np.vander(nodes), sample(impulse, points) @ np.array(kernel)).T


def sample_periodic(spectrum: Array, index: Array) -> Array:
    """`sample` for a periodic signal, from its `rfft`, in which the spline's own filter is a mere division."""
    angle = np.arange(spectrum.size, dtype=spectrum.real.dtype) * (np.pi / (spectrum.size - 1))
    spline = scipy.fft.irfft(spectrum * (3 / (2 + np.cos(angle))))
    return np.asarray(
        scipy.ndimage.map_coordinates(spline, index[None], float, order=3, mode="grid-wrap", prefilter=False)
    )


def rounded(signal: Array, codes: int, cycles_per_sample: float) -> Array:
    """A signal from -1 to 1 in steps of 1 / `codes`, with the rounding errors kept away from about that frequency.

    They pass a filter with a notch there, whose whole-number taps keep the result whole. That takes two codes of room.
    """
    notch = [1, -round(2 * np.cos(2 * np.pi * cycles_per_sample)), 1] if cycles_per_sample else [1, -1]
    return np.asarray(
        scipy.signal.lfilter(notch, [1], np.rint(scipy.signal.lfilter([1], notch, signal * (codes - 2)))) / codes
    )
