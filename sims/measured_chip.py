"""A chip that has a stored ring calibration's lines and heaters, in place of drawn ones."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy

from ..physics import rings
from ..physics.units import Array
from .chip import Chip, ChipDesign
from .noise import Noise
from .settings import RadarTwinSettings

_EDGE_NM = 0.2  # of the measured background, where little light held the fit


@dataclass(frozen=True)
class MeasuredChip:
    """As a calibration by the model stores it. Arrays of rings are (banks, channels)."""

    lines_nm: Array
    laser: Array
    finesse: Array
    group_length_nm: Array
    harmonics: Array
    taken: Array
    bus: Array
    axis_nm: Array
    background: Array
    cold_nm: Array
    nm_per_v2: Array
    table_volts: Array
    table_v2: Array

    @classmethod
    def from_data(cls, data: dict[str, Any], shape: tuple[int, int]) -> "MeasuredChip":
        parts = data | data["optics"] | data["heaters"]
        chip, count = cls(*(np.asarray(parts[name]) for name in cls.__annotations__)), shape[0] * shape[1]
        shapes = dict.fromkeys(("axis_nm", "background"), (shape[0], *chip.axis_nm.shape[-1:])) | {
            "lines_nm": shape[1:],
            "harmonics": (*shape, *chip.harmonics.shape[-1:]),
            "nm_per_v2": (count, count),
            "table_volts": (chip.table_volts.size,),
            "table_v2": (count, chip.table_volts.size),
        }
        for name, values in vars(chip).items():
            if values.shape != shapes.get(name, shape) or not np.isfinite(values).all():
                raise ValueError(f"{name} is not {shapes.get(name, shape)} finite numbers")
        if (np.sort(chip.bus) != np.arange(shape[1])).any() or (np.diff(chip.axis_nm) <= 0).any():
            raise ValueError("bus or axis_nm is out of order")
        return chip

    @property
    def channel_power(self) -> Array:
        return np.asarray((self.laser / self.laser.mean(axis=1, keepdims=True)).mean(axis=0))


class CopiedChip(Chip):
    """Temperature, settling and faults act on it as on any other."""

    def __init__(self, measured: MeasuredChip, design: ChipDesign, settings: RadarTwinSettings, noise: Noise) -> None:
        super().__init__(design, settings, noise)
        self._measured, self.channels_nm, self._cold_nm = measured, measured.lines_nm, measured.cold_nm
        axis_nm = measured.axis_nm[0]
        self._known_nm = axis_nm[0] + _EDGE_NM, axis_nm[-1] - _EDGE_NM
        known = (axis_nm >= self._known_nm[0]) & (axis_nm <= self._known_nm[1])
        # A calibration does not know a bank's absolute loss, so the best of each is taken as none.
        level = measured.background / measured.background[:, known].max(axis=1, keepdims=True)
        self._background = scipy.interpolate.CubicSpline(axis_nm, level, axis=1)

    def passed(self, resonances_nm: Array, wavelength_nm: Array, banks: slice = slice(None)) -> Array:
        chip = self._measured

        def along_bus(values: Array) -> Array:
            """As (rings, banks, 1)."""
            return np.take_along_axis(values[banks], chip.bus[banks], axis=1).T[..., None]

        phase = rings.round_trip_phase(wavelength_nm, along_bus(resonances_nm), along_bus(chip.group_length_nm))
        half_width = np.sin(np.pi / 2 / along_bus(chip.finesse))
        turn = np.exp(2j * np.arctan2(np.sin(phase / 2), half_width * np.cos(phase / 2)))
        series = np.zeros(turn.shape, complex)
        for term in np.moveaxis(chip.harmonics, -1, 0)[::-1]:
            series = series * turn + along_bus(term)
        drop = np.exp(series.real) / (1 + (np.sin(phase / 2) / half_width) ** 2)
        dropped = rings.bank_drop(1 - along_bus(chip.taken) * drop, drop)[0]
        return np.asarray(dropped * self._background(np.clip(wavelength_nm, *self._known_nm))[banks])

    def _shift_nm(self, volts: Array, connected: Array | bool) -> Array:
        chip, given = self._measured, (volts.ravel()[self.leads] * connected).ravel()
        drive_v2 = [np.interp(v, chip.table_volts, table) for v, table in zip(given, chip.table_v2, strict=True)]
        beyond = np.maximum(given / chip.table_volts[-1], 1) ** 2  # past the table, a plain resistor
        return np.asarray((chip.nm_per_v2 @ (drive_v2 * beyond)).reshape(volts.shape))
