"""Radar echoes of a flat outline seen from its side, as a sum of sub-echoes."""

import numpy as np

from .units import LIGHT_M_PER_S, Array

_ARC = np.radians(np.linspace(45, 315, 28))

# Centre lines of bent strips, 60 cm tall, in metres.
LETTERS: dict[str, Array] = {
    "I": np.array([(0, -0.3), (0, 0.3)]),
    "M": np.array([(-0.25, -0.3), (-0.25, 0.3), (0, -0.05), (0.25, 0.3), (0.25, -0.3)]),
    "L": np.array([(-0.2, 0.3), (-0.2, -0.3), (0.2, -0.3)]),
    "C": 0.3 * np.column_stack([np.cos(_ARC), np.sin(_ARC)]),
}
ANTENNA_ANGLES_DEG = (0.0, 90.0)
_FACET_M = 0.05


def sub_echoes(outline_m: Array, angle_deg: float) -> tuple[Array, Array]:
    """Round-trip delay from the centre, and amplitude, of each facet that a ray reaches.

    Rays travel along +x onto the outline, turned anticlockwise by `angle_deg`. A facet returns 0.5 of
    the reference reflector's amplitude when it faces the antenna, and 0.15 when edge on.
    """
    cos, sin = np.cos(np.radians(angle_deg)), np.sin(np.radians(angle_deg))
    corners = outline_m @ np.array([[cos, sin], [-sin, cos]])
    start, edge = corners[:-1], np.diff(corners, axis=0)
    length = np.hypot(edge[:, 0], edge[:, 1])
    along = np.concatenate([[0], np.cumsum(length)])
    facets = np.linspace(0, along[-1], round(along[-1] / _FACET_M) + 1)
    x, y = (np.interp(facets, along, corners[:, axis]) for axis in (0, 1))
    own_edge = np.maximum(np.searchsorted(along, facets) - 1, 0)
    facing = np.abs(edge[own_edge, 1]) / length[own_edge]

    with np.errstate(divide="ignore", invalid="ignore"):  # an edge along the rays is never crossed
        share = (y[:, None] - start[:, 1]) / edge[:, 1]
        crossings = np.where((share >= 0) & (share <= 1), start[:, 0] + share * edge[:, 0], np.inf)
    lit = x <= crossings.min(axis=1) + 1e-6
    return 2 * x[lit] / LIGHT_M_PER_S, 0.15 + 0.35 * facing[lit]


def pulse_envelope(time_s: Array, bandwidth_hz: float) -> Array:
    """A Gaussian of height 1 whose power spectrum is `bandwidth_hz` wide at half height."""
    sigma_s = np.sqrt(np.log(2)) / (np.pi * bandwidth_hz)
    return np.asarray(np.exp(-0.5 * (time_s / sigma_s) ** 2))


def echo_power(delays_s: Array, amplitudes: Array, time_s: Array, carrier_hz: float, bandwidth_hz: float) -> Array:
    """Envelope power of sub-echoes that add with their RF phase."""
    phasors = amplitudes * np.exp(-2j * np.pi * carrier_hz * delays_s)
    return np.asarray(np.abs(pulse_envelope(time_s[:, None] - delays_s, bandwidth_hz) @ phasors) ** 2)
