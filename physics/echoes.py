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
    """Round-trip delay from the centre, and amplitude, of each facet that a ray reaches."""
    (delays_s,), (amplitudes,) = facet_echoes(outline_m, np.array([angle_deg]))
    return delays_s[amplitudes > 0], amplitudes[amplitudes > 0]


def facet_echoes(outline_m: Array, angles_deg: Array) -> tuple[Array, Array]:
    """The same as (angles, facets), with the amplitude 0 for a facet in shadow.

    Rays travel along +x onto the outline, turned anticlockwise by each angle. A facet returns 0.5 of
    the reference reflector's amplitude when it faces the antenna, and 0.15 when edge on.
    """
    corners = outline_m[:, 0] + 1j * outline_m[:, 1]
    length = np.abs(np.diff(corners))
    along = np.concatenate([[0], np.cumsum(length)])
    facets = np.linspace(0, along[-1], round(along[-1] / _FACET_M) + 1)
    own_edge = np.maximum(np.searchsorted(along, facets) - 1, 0)
    turn = np.exp(1j * np.radians(angles_deg))[:, None]
    points, corners = turn * np.interp(facets, along, corners), turn * corners
    edges = np.diff(corners)
    facing = np.abs(edges[:, own_edge].imag) / length[own_edge]

    # A ray is level with only a few edges, and only those can shade it.
    heights, ends = points.imag[..., None], np.array([corners.imag[:, None, :-1], corners.imag[:, None, 1:]])
    level = (heights > ends.min(axis=0) - 1e-9) & (heights < ends.max(axis=0) + 1e-9)
    view, facet, which = np.unravel_index(np.flatnonzero(level), level.shape)
    point, start, edge = points[view, facet], corners[view, which], edges[view, which]
    with np.errstate(divide="ignore", invalid="ignore"):  # an edge along the rays is never crossed
        share = (point.imag - start.imag) / edge.imag
        in_front = (share >= 0) & (share <= 1) & (start.real + share * edge.real + 1e-6 < point.real)
    amplitudes = 0.15 + 0.35 * facing
    amplitudes[view[in_front], facet[in_front]] = 0
    return 2 * points.real / LIGHT_M_PER_S, amplitudes


def pulse_envelope(time_s: Array, bandwidth_hz: float) -> Array:
    """A Gaussian of height 1 whose power spectrum is `bandwidth_hz` wide at half height."""
    sigma_s = np.sqrt(np.log(2)) / (np.pi * bandwidth_hz)
    return np.asarray(np.exp(-0.5 * (time_s / sigma_s) ** 2))


def echo_power(delays_s: Array, amplitudes: Array, time_s: Array, carrier_hz: float, bandwidth_hz: float) -> Array:
    """Envelope power of sub-echoes (last axis) that add with their RF phase, in single precision for speed."""
    per_s = np.pi * bandwidth_hz / np.sqrt(2 * np.log(2))
    apart = (time_s * per_s).astype(np.float32) - (delays_s * per_s).astype(np.float32)[..., None]
    envelopes = np.exp(-np.minimum(apart * apart, 30))  # smaller numbers are slow
    phase = (-2 * np.pi * carrier_hz * delays_s).astype(np.float32)
    phasors = np.stack([np.cos(phase), np.sin(phase)], axis=-2) * amplitudes[..., None, :].astype(np.float32)
    return np.asarray(np.sum((phasors @ envelopes) ** 2, axis=-2))
