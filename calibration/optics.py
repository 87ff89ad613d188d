"""What a bank passes, given where its resonances are: measured line shapes on one bus, over a measured background."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import scipy

from ..physics.rings import bank_drop, round_trip_phase
from ..physics.units import Array


class Lines(NamedTuple):
    """Each ring alone, as (rings, wavelengths)."""

    drop: Array
    phase: Array
    circle: Array  # exp(iθ), which goes once round as the wavelength goes over an FSR, and fastest at the resonance


@dataclass(frozen=True)
class Optics:
    """One bank, or several along a first axis. Rings are in the order of their channels.

    A line is an ideal ring's, times the exponential of a Fourier series in θ. That assumes no cause for its shape,
    and needs few terms for any sum of nearby Lorentzians.
    """

    finesse: Array  # of the ideal line
    group_length_nm: Array
    harmonics: Array  # complex, (rings, terms)
    taken: Array  # what a ring takes from the bus, over what it drops
    bus: Array  # the rings in the order in which light meets them
    axis_nm: Array
    background: Array  # on that axis
    dark: Array

    @classmethod
    def stack(cls, banks: Sequence[Self]) -> Self:
        return cls(*(np.array([getattr(bank, field.name) for bank in banks]) for field in fields(cls)))

    def __getitem__(self, bank: int) -> Self:
        return type(self)(*(getattr(self, field.name)[bank] for field in fields(self)))

    @cached_property
    def fsr_nm(self) -> Array:
        return np.asarray(self.axis_nm.mean(axis=-1, keepdims=True) ** 2 / self.group_length_nm)

    @cached_property
    def width_nm(self) -> Array:
        return np.asarray(self.fsr_nm / self.finesse)

    def lines(self, wavelength_nm: Array, resonance_nm: Array) -> Lines:
        phase = round_trip_phase(wavelength_nm, resonance_nm[..., None], self.group_length_nm[..., None])
        half_width, sine = self._half_width(), np.sin(phase / 2)
        root = half_width * np.cos(phase / 2) + 1j * sine
        circle = root / root.conj()
        return Lines(np.exp(_series(self.harmonics, circle).real) / (1 + (sine / half_width) ** 2), phase, circle)

    def slopes(self, lines: Lines) -> Array:
        """Of the logarithm of each line, against its phase."""
        half_width, sine2 = self._half_width(), np.sin(lines.phase / 2) ** 2
        turning = half_width / (half_width**2 * (1 - sine2) + sine2)
        series = _series(self.harmonics * np.arange(self.harmonics.shape[-1]), lines.circle)
        return np.asarray(-np.sin(lines.phase) / 2 / (half_width**2 + sine2) - series.imag * turning)

    def on_the_bus(self, drop: Array) -> tuple[Array, Array, Array]:
        """What these lines drop together, and its slopes against each ring's drop and through."""
        rings = self.bus.shape[-1]
        met = (self.bus + np.arange(0, self.bus.size, rings).reshape(*self.bus.shape[:-1], 1)).T
        flat = drop.reshape(self.bus.size, -1)
        dropped, *slopes = bank_drop(1 - self.taken.reshape(-1, 1)[met] * flat[met], flat[met])
        by_ring = np.empty((2, *flat.shape))
        by_ring[:, met] = slopes
        return dropped, by_ring[0].reshape(drop.shape), by_ring[1].reshape(drop.shape)

    def dropped(self, wavelength_nm: Array, resonance_nm: Array) -> Array:
        """Without the background."""
        return self.on_the_bus(self.lines(wavelength_nm, resonance_nm).drop)[0]

    def outlines_nm(self, reach_nm: float) -> tuple[Array, Array]:
        """Each line's middle from its resonance, and its width, between its outermost points of half height."""
        middle_nm, offsets_nm = self.axis_nm.mean(), np.linspace(-reach_nm, reach_nm, 2001)
        drop = self.lines(middle_nm + offsets_nm, np.full(self.finesse.shape, middle_nm)).drop
        high = drop > drop.max(axis=-1, keepdims=True) / 2
        low_nm, high_nm = offsets_nm[high.argmax(axis=-1)], -offsets_nm[high[..., ::-1].argmax(axis=-1)]
        return (low_nm + high_nm) / 2, np.maximum(high_nm - low_nm, offsets_nm[1] - offsets_nm[0])

    def background_at(self, wavelength_nm: Array) -> Array:
        axis_nm = self.axis_nm.reshape(-1, self.axis_nm.shape[-1])[0]  # all banks share it
        return np.asarray(scipy.interpolate.CubicSpline(axis_nm, self.background, axis=-1)(wavelength_nm))

    def _half_width(self) -> Array:
        return np.asarray(np.sin(np.pi / 2 / self.finesse)[..., None])


def _series(terms: Array, circle: Array) -> Array:
    total = np.zeros(circle.shape, complex)
    for index in range(terms.shape[-1] - 1, -1, -1):
        total *= circle
        total += terms[..., index, None]
    return total
