"""What drivers take and give."""

from dataclasses import dataclass

import numpy as np

from ..physics.units import Array


@dataclass(frozen=True)
class Waveform:
    """Samples from -1 to 1, which span `amplitude_vpp` at the output."""

    samples: Array
    amplitude_vpp: float


@dataclass(frozen=True)
class Trace:
    """Evenly spaced voltages, timed from the trigger."""

    volts: Array
    start_s: float
    step_s: float


@dataclass(frozen=True)
class Spectrum:
    """Power within the resolution bandwidth, against ascending vacuum wavelength."""

    wavelength_nm: Array
    power_mw: Array
    resolution_nm: float

    def band_power_mw(self, centres_nm: Array, width_nm: float) -> Array:
        """The total power in a band around each centre."""
        nm, mw = self.wavelength_nm, self.power_mw
        integral = np.append(0, np.cumsum(np.diff(nm) * (mw[1:] + mw[:-1]) / 2))
        below, above = np.interp([centres_nm - width_nm / 2, centres_nm + width_nm / 2], nm, integral)
        return np.asarray((above - below) / self.resolution_nm)


@dataclass(frozen=True)
class Passband:
    """A flat band of a spectral filter. Everything outside the bands is blocked."""

    centre_thz: float
    width_ghz: int
    phase_rad: float = 0.0
    attenuation_db: float = 0.0
