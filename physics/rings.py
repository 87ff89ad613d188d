"""Add-drop micro-rings, banks of them, and their heaters."""

import numpy as np

from .units import Array


def ring_coefficients(finesse: Array, peak_drop: Array) -> tuple[Array, Array]:
    """Self-coupling and round-trip amplitude of a symmetric ring with this finesse and peak drop."""
    half_width = np.sin(np.pi / (2 * finesse))
    loop = (np.sqrt(half_width**2 + 1) - half_width) ** 2
    coupled = np.sqrt(peak_drop) * (1 - loop)
    round_trip = ((coupled + np.sqrt(coupled**2 + 4 * loop)) / 2) ** 2
    return np.sqrt(loop / round_trip), round_trip


def round_trip_phase(wavelength_nm: Array, resonance_nm: Array, group_length_nm: float | Array) -> Array:
    """Phase from the resonance. The group length is n_g L, so the FSR is λ² over it."""
    return np.asarray(2 * np.pi * group_length_nm * (1 / wavelength_nm - 1 / resonance_nm))


def add_drop(phase: Array, self_coupling: Array, round_trip: Array) -> tuple[Array, Array]:
    """Power transmission to the through and drop ports."""
    r2 = self_coupling**2
    loop = r2 * round_trip
    beat = 2 * loop * np.cos(phase)
    denominator = 1 - beat + loop**2
    return (r2 * (1 + round_trip**2) - beat) / denominator, (1 - r2) ** 2 * round_trip / denominator


def bank(through: Array, drop: Array) -> tuple[Array, Array]:
    """Through and drop power of rings (first axis) on shared buses, added without interference.

    Light dropped by a later ring passes the earlier ones again on its way out.
    """
    passed, dropped = through[-1], drop[-1]
    for ring_through, ring_drop in zip(through[-2::-1], drop[-2::-1], strict=True):
        entering = ring_through / np.maximum(1 - ring_drop * dropped, 1e-12)
        passed, dropped = entering * passed, ring_drop + entering * dropped * ring_through
    return passed, dropped


def bank_drop(through: Array, drop: Array) -> tuple[Array, Array, Array]:
    """The drop of `bank`, and its slopes against each ring's drop and through."""
    dropped = np.zeros(drop.shape[1:])
    entering, returned = np.empty(drop.shape), np.empty(drop.shape)
    for ring in reversed(range(len(drop))):
        entering[ring] = through[ring] / np.maximum(1 - drop[ring] * dropped, 1e-3)
        returned[ring] = entering[ring] * dropped
        dropped = drop[ring] + through[ring] * returned[ring]
    reaching = np.ones(drop.shape)  # there and back
    reaching[1:] = np.cumprod(entering[:-1] ** 2, axis=0)
    return dropped, reaching * (1 + returned**2), reaching * 2 * returned


def heater_power_mw(volts: Array, cold_ohms: Array, rise_per_mw: Array) -> Array:
    """Power in a heater whose resistance is `cold_ohms * (1 + rise_per_mw * power)`."""
    cold_mw = 1e3 * volts**2 / cold_ohms
    return np.asarray(2 * cold_mw / (1 + np.sqrt(1 + 4 * rise_per_mw * cold_mw)))
