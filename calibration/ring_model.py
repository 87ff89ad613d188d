"""The map from weights to voltages by one model of the whole chip, inverted for all rings at once."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from ..physics.units import Array, sideband_nm
from .errors import Unreachable
from .heaters import Heaters
from .optics import Optics
from .weight_map import WeightMap

_FLANK_POINTS, _TOLERANCE, _TURNS = 1500, 1e-5, 200


class Limits(NamedTuple):
    max_volts: float
    max_total_mw: float
    load_ohms: float


@dataclass(frozen=True)
class RingModel(WeightMap):
    """A ring goes by the channel that it serves. `heater` is its place in its bank's `evs_outputs`."""

    channels_nm: Array
    lines_nm: Array  # where the lasers really are
    park_nm: float
    heater: Array
    optics: Optics
    heaters: Heaters
    laser: Array  # each line's power, over that of the broadband light in one step
    limits: Limits

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> Self:
        optics, heaters, limits = Optics(**data["optics"]), Heaters(**data["heaters"]), Limits(*data["limits"])
        return replace(cls(**data), optics=optics, heaters=heaters, limits=limits)

    def shifted(self, by_nm: Array) -> Self:
        """The model of a chip whose resonances have drifted by this much."""
        moved = replace(self, heaters=self.heaters.shifted(by_nm))
        vars(moved).update({key: value for key, value in vars(self).items() if key != "heaters"})  # what is cached
        return moved

    def transmission(self, resonances_nm: Array, sideband_ghz: float = 0.0) -> Array:
        light_nm, scale = self._light(sideband_ghz)
        return np.asarray(scale * self.optics.dropped(light_nm, resonances_nm))

    @cached_property
    def parked_transmission(self) -> Array:
        return self.transmission(np.broadcast_to(self.lines_nm + self.park_nm, self.heater.shape))

    @cached_property
    def unit(self) -> Array:
        """Each bank's weakest peak in the terms of its optics, with the other rings wherever they cost it most."""
        on_nm, alone = self.lines_nm + self._flanks[1][0][..., -1], np.eye(self.lines_nm.size, dtype=bool)
        peaks = [self.optics.dropped(self.lines_nm, np.where(row, on_nm, on_nm + self.park_nm)) for row in alone]
        least = np.minimum(np.diagonal(peaks, axis1=0, axis2=2), self.optics.dropped(self.lines_nm, on_nm))
        return np.asarray((least * self.optics.background_at(self.lines_nm)).min(axis=-1))

    @property
    def offset_volts(self) -> Array:
        """The voltages that put every ring on its channel."""
        return self.heaters.volts(self.heaters.needed_v2(self.lines_nm + self._flanks[1][0][..., -1]))

    def resonances_nm(self, weights: Array, parked: Array, sideband_ghz: float, blue: Array | None = None) -> Array:
        """Where the rings must be, each one's effect on the other channels included. NaN where there is no such place.

        A ring sits to the red of its light, or where `blue` says so, to the blue.
        """
        light_nm, scale = self._light(sideband_ghz)
        wanted, (keys, (red_nm, blue_nm), peak, rows) = self.commanded(weights) / scale, self._flanks
        own, alone = wanted, np.arange(light_nm.size)
        for _ in range(_TURNS):
            own = np.minimum(np.maximum(own, 0), peak)
            detuning_nm = np.interp(rows + own, keys[0], red_nm.ravel())
            if blue is not None:
                detuning_nm = np.where(blue, np.interp(rows + own, keys[1], blue_nm.ravel()), detuning_nm)
            resonances_nm = light_nm + np.where(parked, self.park_nm, detuning_nm)
            dropped, by_drop, by_through = self.optics.on_the_bus(self.optics.lines(light_nm, resonances_nm).drop)
            errors = np.where(parked, 0, wanted - dropped)
            if np.abs(errors).max() < _TOLERANCE:
                return resonances_nm
            slopes = by_drop[:, alone, alone] - self.optics.taken * by_through[:, alone, alone]
            own = own + errors / np.maximum(slopes, 0.5)
        return np.where(np.abs(errors) < 10 * _TOLERANCE, resonances_nm, np.nan)

    def volts_for(self, resonances_nm: Array) -> Array:
        volts, obstacle = self._place(resonances_nm)
        if obstacle:
            raise Unreachable(obstacle[2])
        return volts

    def _to_volts(self, weights: Array, parked: Array, sideband_ghz: float) -> Array:
        volts, obstacle = self._place(self.resonances_nm(weights, parked, sideband_ghz))
        if not obstacle:
            return volts
        bank, channel, reason = obstacle

        def reachable(weight: float) -> bool:
            trial, free = weights.astype(float), parked.copy()
            trial[bank, channel], free[bank, channel] = weight, False
            return not self._place(self.resonances_nm(trial, free, sideband_ghz))[1]

        inside = [weight for weight in np.linspace(0, 1, 101) if reachable(weight)]
        found = f"it can be from {inside[0]:.2f} to {inside[-1]:.2f}" if inside else "none from 0 to 1 can be reached"
        asked = "parking" if parked[bank, channel] else f"the weight {weights[bank, channel]:g}"
        raise Unreachable(
            f"bank {bank}, channel {channel}: {asked} is out of reach, since {reason}. "
            f"With the others as given, {found}"
        )

    def _place(self, resonances_nm: Array) -> tuple[Array, tuple[int, int, str] | None]:
        """The voltages, and if they will not do, the bank and channel most to blame, and why."""
        for bank, channel in np.argwhere(np.isnan(resonances_nm)):
            return resonances_nm, (bank, channel, f"no position of ring {self.heater[bank, channel]} passes that much")
        drive_v2 = self.heaters.needed_v2(resonances_nm)
        volts, limits = self.heaters.volts(drive_v2), self.limits
        if volts.min() < 0:
            worst, reason = drive_v2.argmin(), "{} would have to be cooled"
        elif volts.max() > (most := min(limits.max_volts, self.heaters.table_volts[-1])):
            worst, reason = drive_v2.argmax(), f"{{}} needs more than max_volts, {most:g}"
        elif (total_mw := 1e3 * np.sum(volts**2) / limits.load_ohms) > limits.max_total_mw:
            bank, channel = divmod(int((resonances_nm - self.lines_nm).argmax()), volts.shape[1])
            worst = bank * volts.shape[1] + self.heater[bank, channel]
            reason = f"{total_mw:.0f} mW in all is over max_total_mw, {limits.max_total_mw:g}"
        else:
            return volts, None
        bank, ring = divmod(int(worst), volts.shape[1])
        return volts, (bank, list(self.heater[bank]).index(ring), reason.format(f"ring {ring} of bank {bank}"))

    def _light(self, sideband_ghz: float) -> tuple[Array, Array]:
        """Its wavelengths, and the transmission there of a bank that drops all."""
        if sideband_ghz not in self._lights:
            light_nm = sideband_nm(self.lines_nm, sideband_ghz) if sideband_ghz else self.lines_nm
            self._lights[sideband_ghz] = light_nm, self.optics.background_at(light_nm) / self.unit[:, None]
        return self._lights[sideband_ghz]

    @cached_property
    def _lights(self) -> dict[float, tuple[Array, Array]]:
        return {}

    @cached_property
    def _flanks(self) -> tuple[Array, Array, Array, Array]:
        """Each line's red and blue flank from parking up to its peak, as tables of detuning against drop.

        A ring's drop is raised by its number, `rows`, so that one table serves all. A doublet's valley is skipped.
        """
        optics, middle_nm = self.optics, self.lines_nm.mean()
        half_nm = optics.width_nm[..., None] / 2
        detuning_nm = half_nm * np.tan(np.arctan(self.park_nm / half_nm) * np.linspace(1, -1, _FLANK_POINTS))
        drop = optics.lines(middle_nm - detuning_nm, np.full(self.heater.shape, middle_nm)).drop
        rows = 4.0 * np.arange(self.heater.size).reshape(self.heater.shape)
        keys, tables_nm = [], []
        for side in (slice(None), slice(None, None, -1)):
            levels = np.maximum.accumulate(drop[..., side], axis=-1)
            top = np.minimum(np.arange(_FLANK_POINTS), levels.argmax(axis=-1)[..., None])
            levels[..., 0] = 0  # so that no drop falls between two rings' tables
            keys.append((rows[..., None] + levels).ravel())
            tables_nm.append(np.take_along_axis(detuning_nm[..., side], top, -1))
        return np.array(keys), np.array(tables_nm), drop.max(axis=-1), rows
