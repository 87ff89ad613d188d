"""What drivers take and give."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ..physics.units import Array
from .errors import InputError


@dataclass(frozen=True)
class Waveform:
    """Samples from -1 to 1, which span `amplitude_vpp` around `offset_v` at the output."""

    samples: Array
    amplitude_vpp: float
    offset_v: float = 0.0


@dataclass(frozen=True)
class Trace:
    """Evenly spaced voltages, timed from the trigger."""

    volts: Array
    start_s: float
    step_s: float

    @property
    def time_s(self) -> Array:
        return self.start_s + self.step_s * np.arange(self.volts.size)


@dataclass(frozen=True)
class Segments:
    """One trace for each trigger. `volts` is (segments, points), and `triggered_s` counts from the first."""

    volts: Array
    start_s: Array
    step_s: float
    triggered_s: Array

    @property
    def time_s(self) -> Array:
        """From each segment's own trigger."""
        return np.asarray(self.start_s[:, None] + self.step_s * np.arange(self.volts.shape[1]))


@dataclass(frozen=True)
class Spectrum:
    """Power within the resolution bandwidth, against ascending vacuum wavelength."""

    wavelength_nm: Array
    power_mw: Array
    resolution_nm: float

    def band_power_mw(self, centres_nm: ArrayLike, width_nm: float) -> Array:
        """The total power in a band around each centre."""
        nm, mw, centres_nm = self.wavelength_nm, self.power_mw, np.asarray(centres_nm)
        reach_nm = width_nm / 2 - max(nm[1] - nm[0], nm[-1] - nm[-2])
        if not (width_nm > 0 and np.all((centres_nm - reach_nm >= nm[0]) & (centres_nm + reach_nm <= nm[-1]))):
            raise InputError(f"each band must have a width, and lie within the sweep, {nm[0]:.2f} to {nm[-1]:.2f} nm")
        integral = np.append(0, np.cumsum(np.diff(nm) * (mw[1:] + mw[:-1]) / 2))
        below, above = np.interp([centres_nm - width_nm / 2, centres_nm + width_nm / 2], nm, integral)
        return np.asarray((above - below) / self.resolution_nm)


@dataclass(frozen=True)
class Passband:
    """A flat band of a spectral filter. With no `port`, it goes to the driver's."""

    centre_thz: float
    width_ghz: int
    phase_rad: float = 0.0
    attenuation_db: float = 0.0
    port: int | None = None
