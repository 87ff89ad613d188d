"""Convolutions that stay in the analog domain: taps on continuous signals, and an electro-optic nonlinearity."""

import numpy as np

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
    points = signals.shape[2] - (weight.shape[2] - 1) * spacing
    taps = (weight[:, :, tap] @ signals[:, :, tap * spacing :][:, :, :points] for tap in range(weight.shape[2]))
    return np.asarray(sum(taps))


def band_limited(signals: Array, step_s: float, bandwidth_hz: float) -> Array:
    """Through a Gaussian filter, along the last axis, with silence before and after."""
    points = signals.shape[-1]
    response = low_pass(np.fft.rfftfreq(2 * points, step_s), bandwidth_hz)
    return np.fft.irfft(np.fft.rfft(signals, 2 * points) * response)[..., :points]
