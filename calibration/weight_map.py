"""What every ring calibration offers: weights from 0 to 1 in, heater voltages out."""

from abc import ABC, abstractmethod

import numpy as np

from ..drivers.errors import InputError
from ..physics.units import Array

# Weights 0 and 1, as shares of the bank's weakest peak. Further out, a line is too flat to invert.
_LEAST_ZERO, _FULL = 0.15, 0.9


class WeightMap(ABC):
    """Transmission is relative to the bank's weakest peak, and arrays are (banks, channels)."""

    @property
    @abstractmethod
    def parked_transmission(self) -> Array:
        """What is left on each channel when its ring is parked, half way to the next."""

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.parked_transmission.shape)

    @property
    def zero(self) -> Array:
        """What each bank still passes at weight 0. It is one level for all rings, so that it subtracts out."""
        return np.asarray(np.maximum(_LEAST_ZERO, 1.3 * self.parked_transmission.max(axis=-1)))

    @property
    def span(self) -> Array:
        return _FULL - self.zero

    def commanded(self, weights: Array) -> Array:
        """The transmission that these weights stand for."""
        return np.asarray(self.zero[:, None] + weights * self.span[:, None])

    def to_volts(self, weights: Array, parked: Array | None = None, sideband_ghz: float = 0.0) -> Array:
        """Voltages for weights from 0 to 1, which act on the light `sideband_ghz` above each carrier."""
        parked = np.zeros(self.shape, bool) if parked is None else parked
        check_weights(weights, parked, self.shape)
        return self._to_volts(np.where(parked, 0, weights), parked, sideband_ghz)

    @abstractmethod
    def _to_volts(self, weights: Array, parked: Array, sideband_ghz: float) -> Array: ...


def check_weights(weights: Array, parked: Array, shape: tuple[int, ...]) -> None:
    if weights.shape != shape or parked.shape != shape:
        found = " by ".join(map(str, weights.shape if weights.shape != shape else parked.shape))
        raise InputError(f"weights must be {shape[0]} rows (banks) by {shape[1]} columns (rings), not {found}")
    for bank, ring in np.argwhere(~((weights >= 0) & (weights <= 1) | parked)):
        raise InputError(f"bank {bank}, ring {ring}: a weight must be from 0 to 1, not {weights[bank, ring]:g}")
