"""Constants, unit conversions and the array type that the other modules share."""

from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Value = TypeVar("Value", float, Array)

LIGHT_M_PER_S = 299_792_458.0
_NM_THZ = LIGHT_M_PER_S * 1e-3
FWHM_PER_SIGMA = float(np.sqrt(8 * np.log(2)))


def nm_to_thz(wavelength_nm: Value) -> Value:
    return _NM_THZ / wavelength_nm


def thz_to_nm(frequency_thz: Value) -> Value:
    return _NM_THZ / frequency_thz


def sideband_nm(carrier_nm: Value, offset_ghz: float) -> Value:
    """The wavelength `offset_ghz` above the carrier in frequency, and so below it in wavelength."""
    return thz_to_nm(nm_to_thz(carrier_nm) + offset_ghz * 1e-3)


def from_db(level_db: Value) -> Value:
    """A power ratio from decibels, or mW from dBm."""
    ratio: Value = 10.0 ** (level_db / 10)
    return ratio
