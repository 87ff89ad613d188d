"""The map from weights to voltages by one transmission-voltage curve for each ring."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..physics.units import Array, sideband_nm
from .errors import CalibrationError
from .weight_map import WeightMap


def falling_flank(volts: Array, transmission: Array) -> tuple[Array, Array]:
    """Ascending transmission and its drive in V², from the far end of a curve back to its peak."""
    peak = int(transmission.argmax())
    return np.minimum.accumulate(transmission[peak:])[::-1], volts[peak:][::-1] ** 2


@dataclass(frozen=True)
class RingCurves(WeightMap):
    """Arrays lead with (banks, rings). Transmission is relative to the bank's weakest peak.

    A curve starts before the ring's resonance meets its channel, and ends where the ring is parked,
    half way to the next channel.
    """

    channels_nm: Array
    volts: Array
    transmission: Array
    full_scale_mw: Array  # each channel's reading at a transmission of 1
    nm_per_v2: Array
    rest_volts: Array  # where the other rings were while a curve was measured
    parking_v2: Array  # (banks, rings, banks, rings): the drive that the first gains when the second parks

    def __post_init__(self) -> None:
        if not all(np.isfinite(array).all() for array in vars(self).values()):
            raise CalibrationError("the curves hold values that are not numbers")
        for bank, ring in np.argwhere(self.transmission.argmax(axis=-1) == 0):
            raise CalibrationError(
                f"bank {bank}, ring {ring}: its curve missed the peak; check its heater, and for drift"
            )
        for bank, ring in np.argwhere(self.transmission.min(axis=-1) > 0.4):
            raise CalibrationError(
                f"bank {bank}, ring {ring}: its channel stays bright when it is parked; check its heater"
            )

    @cached_property
    def parked_transmission(self) -> Array:
        return np.asarray(self.transmission.min(axis=-1))

    @property
    def offset_volts(self) -> Array:
        """The voltage that puts each ring on its channel."""
        return np.take_along_axis(self.volts, self.transmission.argmax(axis=-1)[..., None], -1)[..., 0]

    def _to_volts(self, weights: Array, parked: Array, sideband_ghz: float) -> Array:
        targets, drive_v2 = self.commanded(weights), np.zeros(self.shape)
        for ring, flank in self._flanks.items():
            drive_v2[ring] = np.interp(targets[ring], *flank)
        drive_v2 += self._offsets_v2(parked, sideband_ghz)
        drive_v2[parked] = self.volts[parked, -1] ** 2
        for bank, index in np.argwhere(drive_v2 < 0):
            raise CalibrationError(f"bank {bank}, ring {index} would have to be cooled for this weight and sideband")
        return np.sqrt(drive_v2)

    def _offsets_v2(self, parked: Array, sideband_ghz: float) -> Array:
        """The change of each offset voltage that a sideband and parked rings call for, whatever the weights."""
        offsets_v2 = (sideband_nm(self.channels_nm, sideband_ghz) - self.channels_nm) / self.nm_per_v2
        offsets_v2 -= self.parking_v2[:, :, parked].sum(axis=-1)
        # These changes warm or cool the other rings in their turn, as parking does.
        coupling = (self.parking_v2 / (self.volts[..., -1] ** 2 - self.rest_volts**2))[~parked][:, ~parked]
        offsets_v2[~parked] = np.linalg.solve(np.eye(len(coupling)) + coupling, offsets_v2[~parked])
        return np.asarray(offsets_v2)

    @cached_property
    def _flanks(self) -> dict[tuple[int, ...], tuple[Array, Array]]:
        return {ring: falling_flank(self.volts[ring], self.transmission[ring]) for ring in np.ndindex(self.shape)}
