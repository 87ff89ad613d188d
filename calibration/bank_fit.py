"""A bank's optics from a rough start: the fit is begun again from what it found, until that is what it began from."""

from collections.abc import Sequence

import numpy as np

from ..physics.units import Array
from .optics import Optics
from .optics_fit import Located, fit_optics, ideal_optics, leash_nm, shared_shift_nm
from .sweeps import Sweep

_STRAY_NM, _CROSSTALK_NM = 0.03, 0.35


def fit_bank(ideal: Optics, sweeps: Sequence[Sweep], volts: Array, expected_nm: Array) -> tuple[Optics, list[Located]]:
    """`volts` are those of the bank's own heaters, as (sweeps, channels). `ideal.bus` is the order that was listed."""
    listed, regressors = ideal.bus, np.column_stack([volts**2, np.ones(len(volts))])
    shifts_nm = [shared_shift_nm(ideal, *pair, _CROSSTALK_NM) for pair in zip(sweeps, expected_nm, strict=True)]
    expected_nm = expected_nm + np.array(shifts_nm)[:, None]
    for _ in range(4):
        optics, found = fit_optics(ideal, sweeps, expected_nm)
        found_nm, misfit = np.array([item.resonance_nm for item in found]), [item.misfit.max() for item in found]
        good = misfit <= np.percentile(misfit, 80)
        tuning = np.linalg.lstsq(regressors[good], found_nm[good])[0]
        strays_nm = found_nm - regressors @ tuning
        strays_nm -= (others_nm := np.median(strays_nm, axis=1, keepdims=True))  # the other banks' heat
        bus = _chain(tuning[:-1].T / np.maximum(tuning.diagonal(), 1e-9), listed)
        middle_nm, width_nm = optics.outlines_nm(4 * ideal.width_nm.max())
        misshapen = np.maximum(np.abs(middle_nm) / width_nm, np.abs(np.log(width_nm / ideal.width_nm)) / 2)
        expected = np.abs(strays_nm).max() < _STRAY_NM and np.all(np.abs(found_nm - expected_nm) < leash_nm(ideal))
        if expected and np.array_equal(bus, ideal.bus) and misshapen.max() < 0.12:
            break
        ideal = ideal_optics(ideal.axis_nm, width_nm, ideal.group_length_nm, bus)
        expected_nm = regressors @ tuning + others_nm + middle_nm
    return optics, found


def _chain(crosstalk: Array, listed: Array) -> Array:
    """The rings in the order in which they lie, since neighbours warm each other most.

    The listed order stands unless another is clearly better.
    """
    if listed.size < 3:
        return listed
    coupling = np.abs(crosstalk + crosstalk.T) / 2 * (1 - np.eye(listed.size))
    ties = coupling**4
    found = np.argsort(np.linalg.eigh(np.diag(ties.sum(axis=1)) - ties)[1][:, 1])  # the slowest mode runs end to end
    found = max(found, found[::-1], key=lambda order: np.argsort(order) @ np.argsort(listed))
    weakest_found, weakest_listed = (coupling[order[:-1], order[1:]].min() for order in (found, listed))
    return found if weakest_found > 1.5 * weakest_listed + 0.002 else listed
