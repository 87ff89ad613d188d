"""Where the heaters put the resonances: each one's measured response, and the crosstalk matrix."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import scipy

from ..physics.units import Array

_TABLE_POINTS, _BUMPS = 1025, 13
_BUMP = 1e-3  # how far a response may stray from a smooth law, as a share of the drive
_READ_NM = 4e-5  # about how well a sweep places one resonance
_SHARED, _WALK = 2.0, 0.5  # the whole bank's noise in one sweep, and its drift between two, in those units


@dataclass(frozen=True)
class Heaters:
    """A resonance is at `cold_nm + nm_per_v2 @ drive`. A drive is a heater's V², bent as that heater was seen to.

    Rows are the rings by bank and channel, and columns the heaters by bank and place in `evs_outputs`.
    """

    cold_nm: Array
    nm_per_v2: Array
    table_volts: Array
    table_v2: Array  # (heaters, table_volts)

    def drive_v2(self, volts: Array) -> Array:
        flat = volts.reshape(-1, len(self.table_v2))
        columns = zip(flat.T, self.table_v2, strict=True)
        return np.transpose([np.interp(column, self.table_volts, table) for column, table in columns])

    def resonances_nm(self, volts: Array) -> Array:
        """For voltages as (..., banks, rings)."""
        return np.asarray(self.cold_nm + (self.drive_v2(volts) @ self.nm_per_v2.T).reshape(volts.shape))

    def needed_v2(self, resonances_nm: Array) -> Array:
        return np.asarray(self._inverse @ (resonances_nm - self.cold_nm).ravel())

    def volts(self, drive_v2: Array) -> Array:
        """A drive outside the table gives -1 or infinity."""
        rows = zip(drive_v2, self.table_v2, strict=True)
        volts = [np.interp(drive, table, self.table_volts, -1, np.inf) for drive, table in rows]
        return np.reshape(volts, self.cold_nm.shape)

    def shifted(self, by_nm: Array) -> "Heaters":
        moved = replace(self, cold_nm=self.cold_nm + by_nm)
        vars(moved)["_inverse"] = self._inverse
        return moved

    @cached_property
    def _inverse(self) -> Array:
        return np.linalg.inv(self.nm_per_v2)


def fit_heaters(volts: Array, found_nm: Array, max_volts: float) -> tuple[Heaters, Array]:
    """From each bank's settings, (banks, sweeps, banks, rings), and its resonances in them, (banks, sweeps, rings).

    Also gives each ring's RMS misfit in nm. A heater's bends are learned from its own bank, and used for all.
    """
    banks, sweeps, rings = found_nm.shape
    table_volts, flat = np.linspace(0, max_volts, _TABLE_POINTS), volts.reshape(banks, sweeps, -1)
    straight_v2 = np.tile(table_volts**2, (banks * rings, 1))
    heaters = Heaters(np.zeros((banks, rings)), np.zeros((banks * rings,) * 2), table_volts, straight_v2)
    misfit_nm = np.zeros((banks, rings))
    drift = np.array([np.hypot(_jumps_nm(*bank) / _READ_NM, 10) for bank in zip(flat**2, found_nm, strict=True)])
    for turn in range(5):
        for bank in range(banks):
            own = slice(bank * rings, (bank + 1) * rings)
            used = flat[bank, :, own].T
            bends = np.array([_bends(column, column) for column in used]) * (turn > 0)
            bent_v2 = heaters.drive_v2(flat[bank])
            # The bends are solved for afresh, at the last turn's crosstalk.
            so_far_nm = (bent_v2[:, own] - used.T**2) @ heaters.nm_per_v2[own, own].T
            by_bend = np.einsum("rh,hsb->srhb", heaters.nm_per_v2[own, own], bends).reshape(sweeps, rings, -1)
            linear, amounts, drift[bank], misfit_nm[bank] = _solve(
                bent_v2, by_bend, found_nm[bank] + so_far_nm, drift[bank], misfit_nm[bank].mean() * (turn > 1)
            )
            heaters.cold_nm[bank], heaters.nm_per_v2[own] = linear[:, 0], linear[:, 1:]
            for heater, column, amount in zip(range(own.start, own.stop), used, np.split(amounts, rings), strict=True):
                heaters.table_v2[heater] = np.maximum.accumulate(table_volts**2 + _bends(table_volts, column) @ amount)
    return heaters, misfit_nm


def _jumps_nm(drive_v2: Array, found_nm: Array) -> Array:
    """What the heaters leave unexplained of each change of the bank. Least magnitudes keep a jump in one place."""
    changes_v2, changes_nm = np.diff(drive_v2, axis=0), np.diff(found_nm.mean(axis=1))
    left_nm = np.ones(changes_nm.size)
    for _ in range(40):
        trust = np.hypot(left_nm, _READ_NM) ** -0.5
        left_nm = changes_nm - changes_v2 @ np.linalg.lstsq(changes_v2 * trust[:, None], changes_nm * trust)[0]
    return left_nm


def _bends(volts: Array, used: Array) -> Array:
    """What a drive may add to V², each at about its largest: a resistance that rises, and bumps over the range used."""
    centres, pitch = np.linspace(used.min(), used.max(), _BUMPS - 2, retstep=True)
    centres = np.concatenate([centres[:1] - pitch, centres, centres[-1:] + pitch])
    bumps = _BUMP * np.exp(-0.5 * ((volts[:, None] - centres) / (1.1 * pitch)) ** 2)
    return np.asarray(volts[:, None] ** 2 * np.column_stack([0.03 * (volts / used.max()) ** 2, bumps]))


def _solve(
    drive_v2: Array, by_bend: Array, found_nm: Array, drift: Array, misfit_nm: float
) -> tuple[Array, Array, Array, Array]:
    """Least squares for one bank, whose temperature wanders from sweep to sweep and ends at 0.

    A step of that walk is allowed what it was found to be the last time, so a pause or a knock spoils nothing.
    The last `misfit_nm` counts as noise, or the bends would strain to explain it.
    """
    sweeps, rings = found_nm.shape
    mean_v2 = drive_v2.mean(axis=0)
    regressors = np.column_stack([np.ones(sweeps), drive_v2 - mean_v2])
    by_term = np.einsum("rq,st->srqt", np.eye(rings), regressors).reshape(sweeps, rings, -1)
    by_step = np.repeat(np.triu(np.ones((sweeps, sweeps - 1)))[:, None], rings, axis=1)
    design = np.concatenate([by_term, by_bend, by_step, (found_nm - found_nm.mean(axis=0))[..., None]], axis=-1)
    whitened = design - (1 - (1 + rings * _SHARED**2) ** -0.5) * design.mean(axis=1, keepdims=True)
    rows = whitened.reshape(sweeps * rings, -1) / max(_READ_NM, misfit_nm / np.hypot(1, _SHARED))
    spreads = np.concatenate([np.ones(by_term.shape[-1] + by_bend.shape[-1]), _READ_NM * np.hypot(_WALK, drift)])
    rows = np.vstack([rows, scipy.linalg.block_diag(np.diag(1 / spreads), [0.0])])
    triangle = np.asarray(np.linalg.qr(rows, "r"))
    values = np.linalg.solve(triangle[:-1, :-1], triangle[:-1, -1])
    terms, amounts, steps_nm = np.split(values, [by_term.shape[-1], 1 - sweeps])
    linear = terms.reshape(rings, -1).copy()
    linear[:, 0] += found_nm.mean(axis=0) - linear[:, 1:] @ mean_v2
    left_nm = design[..., -1] - design[..., :-1] @ values
    return linear, amounts, steps_nm / _READ_NM, np.sqrt(np.mean(left_nm**2, axis=0))
