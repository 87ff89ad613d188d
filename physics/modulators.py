"""Electro-optic modulators. Drive is a phase: π V / V_π."""

import numpy as np
import scipy

from .units import Array

_J1_PEAK = 0.58186522


def intensity(drive: Array, bias_error: float = 0.0, extinction: float = 0.0) -> Array:
    """Power passed by a Mach-Zehnder modulator at quadrature; `extinction` is its lowest value."""
    return np.asarray(extinction + (1 - extinction) * (1 + np.sin(drive + bias_error)) / 2)


def single_sideband(envelope: Array) -> Array:
    """Sideband power of a carrier-suppressed modulator, as a share of the most it can give."""
    return np.asarray((scipy.special.j1(envelope) / _J1_PEAK) ** 2)


def phase_sidebands(drive: float, orders: int, second_harmonic: complex = 0) -> Array:
    """Field amplitudes of orders `-orders..orders` from a phase modulator: J_n(drive) for a pure tone.

    `second_harmonic` is that tone's complex amplitude relative to the fundamental.
    """
    angle = np.linspace(0, 2 * np.pi, 128, endpoint=False)
    phase = drive * np.imag(np.exp(1j * angle) + second_harmonic * np.exp(2j * angle))
    return np.asarray(np.fft.fft(np.exp(1j * phase))[np.arange(-orders, orders + 1)] / angle.size)


def mix(field: Array, sidebands: Array, step: int) -> Array:
    """A field spectrum after a phase modulator whose tone is `step` grid points."""
    mixed = np.zeros(field.size, complex)
    for order, amplitude in enumerate(sidebands, start=-(sidebands.size // 2)):
        shift = order * step
        kept = field.size - abs(shift)
        if kept > 0:
            mixed[max(shift, 0) :][:kept] += amplitude * field[max(-shift, 0) :][:kept]
    return mixed
