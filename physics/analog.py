"""Convolutions that stay in the analog domain: taps on continuous signals, and an electro-optic nonlinearity."""

import numpy as np
import scipy

from .signals import low_pass
from .units import Array


def ring_activation(signal: Array, drive: float) -> Array:
    """Light passed by a ring modulator that rests on resonance. Both it and `signal` are 1 at full scale.

    The junction conducts one way only, and detunes the ring's Lorentzian notch by `drive` half widths at full scale.
    """
    detuning = drive * np.maximum(signal, 0)
    return np.asarray(detuning**2 / (1 + detuning**2) * (1 + drive**-2))


def tapped(signals: Array, weight: Array, spacing: int) -> Array:
    """Taps `spacing` points apart, on (scenes, inputs, points). Nothing is dropped: a stride is the ADC's affair."""
    points, weight = signals.shape[2] - (weight.shape[2] - 1) * spacing, weight.astype(signals.dtype)
    taps = (weight[:, :, tap] @ signals[:, :, tap * spacing :][:, :, :points] for tap in range(weight.shape[2]))
    return np.asarray(sum(taps))


def band_limited(signals: Array, step_s: float, bandwidth_hz: float) -> Array:
    """Through a Gaussian filter, along the last axis, with silence before and after."""
    size = scipy.fft.next_fast_len(2 * signals.shape[-1], real=True)
    spectra = scipy.fft.rfft(signals, size)
    spectra *= low_pass(scipy.fft.rfftfreq(size, step_s), bandwidth_hz)
    return scipy.fft.irfft(spectra, size)[..., : signals.shape[-1]]
